/* Parses the declarators of C and C++, and keeps the names that are in scope. */
#include "planner/source/c/parser.h"
#include "planner/source/expression.h"

static const char POINTER_QUALIFIERS[] = "const volatile restrict __restrict __restrict__";

Symbol *c_lookup(const CParser *parser, const char *name)
{
    for (guint index = parser->locals->len; index-- > 0;) {
        Symbol *local = g_ptr_array_index(parser->locals, index);
        if (local->name == name)
            return local;
    }
    Symbol *member = structure_member(parser->structure, name);
    return member ? member : g_hash_table_lookup(parser->unit->globals, name);
}

static SymbolScope scope_of(const CParser *parser, const Specifiers *specifiers)
{
    if (specifiers->is_extern)
        return SCOPE_GLOBAL;
    if (parser->routine)
        return specifiers->is_static || specifiers->is_thread_local ? SCOPE_STATIC : SCOPE_LOCAL;
    if (parser->structure)
        return specifiers->is_static ? SCOPE_GLOBAL : SCOPE_MEMBER;
    return specifiers->is_static ? SCOPE_STATIC : SCOPE_GLOBAL;
}

Symbol *c_declare(CParser *parser, const Specifiers *specifiers, const Declarator *declarator)
{
    const char *name = declarator->name;
    SymbolScope scope = scope_of(parser, specifiers);
    Symbol *symbol = symbol_new(parser->unit, name, declarator->type, scope);
    symbol->position = declarator->position;
    symbol->owner = scope == SCOPE_GLOBAL ? NULL : parser->routine;
    symbol->is_thread_local = specifiers->is_thread_local;
    symbol->is_exported = specifiers->is_extern;
    if (parser->routine) {
        g_ptr_array_add(parser->locals, symbol);
    } else if (parser->structure) {
        symbol->is_class_static = specifiers->is_static;
        g_hash_table_insert(parser->structure->members, (gpointer)name, symbol);
        parser->structure->resists_copying |=
            scope == SCOPE_MEMBER && !type_is_copyable(symbol->type);
    } else {
        const Symbol *earlier = g_hash_table_lookup(parser->unit->globals, name);
        symbol->is_exported |= earlier && earlier->is_exported;
        g_hash_table_insert(parser->unit->globals, (gpointer)name, symbol);
    }
    return symbol;
}

bool c_at_declaration(CParser *parser)
{
    TokenCursor start = parser->cursor;
    TokenCursor *cursor = &parser->cursor;
    while (c_skip_attribute(parser))
        continue;
    bool is_declaration = c_at_type_keyword(parser);
    const Token *first = cursor_peek(cursor, 0);
    if (!is_declaration && first->kind == TOKEN_WORD && !c_lookup(parser, first->text) &&
        !token_is(first, "new delete throw sizeof this not")) {
        c_parse_specifiers(parser);
        bool is_pointer = false;
        while (cursor_accept(cursor, "* & &&") || cursor_accept(cursor, POINTER_QUALIFIERS))
            is_pointer = true;
        if (cursor_at_word(cursor))
            is_declaration = !is_pointer || token_is(cursor_peek(cursor, 1), "= ; , [ ( ) { :");
        else
            is_declaration = g_hash_table_contains(parser->types, first->text) &&
                             cursor_accept(cursor, "(") && cursor_at(cursor, "*");
    }
    parser->cursor = start;
    return is_declaration;
}

const char *c_parse_operator_name(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    g_autoptr(GString) name = g_string_new("operator");
    do
        g_string_append(name, cursor_next(cursor)->text);
    while (!cursor_done(cursor) && !cursor_at(cursor, "( ;"));
    return g_intern_string(name->str);
}

static const Type *parse_pointers(CParser *parser, const Type *type)
{
    TokenCursor *cursor = &parser->cursor;
    for (;;) {
        if (cursor_accept(cursor, "*")) {
            type = type_new(parser->unit, TYPE_POINTER, type);
        } else if (cursor_accept(cursor, "& &&")) {
            Type *reference = type_copy(parser->unit, type);
            reference->is_reference = true;
            type = reference;
        } else if (!cursor_accept(cursor, POINTER_QUALIFIERS) && !cursor_accept(cursor, "...") &&
                   !c_skip_attribute(parser)) {
            return type;
        }
    }
}

static const Type *parse_extents(CParser *parser, const Type *element)
{
    TokenCursor *cursor = &parser->cursor;
    while (c_skip_attribute(parser))
        continue;
    if (!cursor_accept(cursor, "[") || !cursor_descend(cursor))
        return element;
    while (cursor_accept(cursor, POINTER_QUALIFIERS) || cursor_accept(cursor, "static"))
        continue;
    Type *array = type_new(parser->unit, TYPE_ARRAY, NULL);
    array->extent = cursor_at(cursor, "]") ? NULL : c_parse_assignment(parser);
    cursor_expect(cursor, "]");
    array->element = parse_extents(parser, element);
    array->is_const = array->element->is_const;
    cursor_ascend(cursor);
    return array;
}

/* Tells `f(int)` from `v(n)`. */
static bool at_parameters(CParser *parser)
{
    TokenCursor start = parser->cursor;
    TokenCursor *cursor = &parser->cursor;
    if (!cursor_accept(cursor, "("))
        return false;
    bool is_list = parser->unit->dialect == DIALECT_C || cursor_at(cursor, ") ...") ||
                   (!parser->routine && cursor_at_word(cursor) &&
                    !c_lookup(parser, cursor_peek(cursor, 0)->text));
    parser->cursor = start;
    return is_list;
}

static void parse_declared_name(CParser *parser, Declarator *declarator)
{
    TokenCursor *cursor = &parser->cursor;
    cursor_accept(cursor, "::");
    while (cursor_accept(cursor, "~") || cursor_at_word(cursor)) {
        const Token *name = cursor_next(cursor);
        declarator->position = name->position;
        declarator->name = token_is(name, "operator") ? c_parse_operator_name(parser) : name->text;
        c_skip_template_arguments(parser);
        if (!cursor_accept(cursor, "::"))
            return;
        const Type *qualifier = g_hash_table_lookup(parser->types, name->text);
        declarator->qualifier = qualifier ? qualifier->structure : NULL;
    }
}

/* In `(*name)[3]`, what follows the parentheses applies first. */
static Declarator parse_enclosed_declarator(CParser *parser, const Type *type)
{
    TokenCursor *cursor = &parser->cursor;
    size_t inside = cursor->at + 1;
    cursor_skip(cursor);
    if (cursor_at(cursor, "(")) {
        cursor_skip(cursor);
        type = type_plain(TYPE_UNKNOWN);
    }
    type = parse_extents(parser, type);
    size_t after = cursor->at;
    cursor->at = inside;
    Declarator declarator = c_parse_declarator(parser, type);
    cursor->at = after;
    return declarator;
}

Declarator c_parse_declarator(CParser *parser, const Type *type)
{
    TokenCursor *cursor = &parser->cursor;
    Declarator declarator = {.type = parse_pointers(parser, type)};
    if (!cursor_descend(cursor))
        return declarator;
    if (cursor_at(cursor, "(") && token_is(cursor_peek(cursor, 1), "* &")) {
        declarator = parse_enclosed_declarator(parser, declarator.type);
    } else {
        parse_declared_name(parser, &declarator);
        if (declarator.name && at_parameters(parser)) {
            declarator.parameters = cursor->at;
            cursor_skip(cursor);
        } else {
            declarator.type = parse_extents(parser, declarator.type);
        }
    }
    cursor_ascend(cursor);
    return declarator;
}

const Type *c_parse_type(CParser *parser)
{
    return c_parse_declarator(parser, c_parse_specifiers(parser).type).type;
}

void c_parse_parameters(CParser *parser, Routine *routine)
{
    TokenCursor *cursor = &parser->cursor;
    guint outer_locals = parser->locals->len;
    cursor_expect(cursor, "(");
    while (!cursor_done(cursor) && !cursor_accept(cursor, ")")) {
        bool is_none = cursor_at(cursor, "void ...") && token_is(cursor_peek(cursor, 1), ")");
        const Token *first = cursor_peek(cursor, 0);
        Declarator declarator = c_parse_declarator(parser, c_parse_specifiers(parser).type);
        Type *type = type_copy(parser->unit, declarator.type);
        if (type->kind == TYPE_ARRAY && !type->is_reference)
            *type = (Type){.kind = TYPE_POINTER, .element = type->element, .extent = type->extent};
        /* An old-style list has names alone. */
        const char *name = declarator.name ? declarator.name : first->text;
        Symbol *parameter = symbol_new(parser->unit, name, type, SCOPE_PARAMETER);
        parameter->owner = routine;
        parameter->position = first->position;
        if (!is_none) {
            g_ptr_array_add(routine->parameters, parameter);
            g_ptr_array_add(parser->locals, parameter);
        }
        cursor_skip_to(cursor, ", )");
        cursor_accept(cursor, ",");
    }
    g_ptr_array_set_size(parser->locals, (gint)outer_locals);
}

static const Type *deduced_type(CParser *parser, const Type *declared, const Expression *initial)
{
    if (declared->kind != TYPE_UNKNOWN)
        return declared;
    Type *type = type_copy(parser->unit, expression_type(initial));
    if (type->kind == TYPE_ARRAY && !declared->is_reference)
        *type = (Type){.kind = TYPE_POINTER, .element = type->element};
    type->is_reference = declared->is_reference;
    type->is_const = declared->is_const;
    return type;
}

static Statement *declaration_of(CParser *parser, Symbol *symbol, Expression *initial)
{
    Statement *declaration = statement_new(parser->unit, STATEMENT_DECLARATION, symbol->position);
    declaration->routine = parser->routine;
    declaration->symbol = symbol;
    declaration->value = initial;
    symbol->initial = initial;
    if (initial && symbol->type->is_const && symbol->type->kind == TYPE_INTEGER)
        symbol->has_value = expression_constant(initial, &symbol->value);
    return declaration;
}

static Statement *parse_variable(CParser *parser, const Specifiers *specifiers,
                                 const Declarator *declarator)
{
    TokenCursor *cursor = &parser->cursor;
    Symbol *symbol = c_declare(parser, specifiers, declarator);
    Expression *initial = NULL;
    if (cursor_accept(cursor, "=") || (!parser->routine && cursor_accept(cursor, ":")))
        initial = c_parse_assignment(parser);
    else if (cursor_at(cursor, "( {"))
        initial = c_parse_list(parser);
    if (initial && specifiers->is_auto)
        symbol->type = deduced_type(parser, symbol->type, initial);
    return declaration_of(parser, symbol, initial);
}

/* `auto [a, b] = x` declares a nameless variable, and references to its members. */
static void parse_bindings(CParser *parser, const Specifiers *specifiers, StatementList *list)
{
    TokenCursor *cursor = &parser->cursor;
    Declarator whole = {.name = "", .position = cursor_peek(cursor, 0)->position};
    Type *type = type_copy(parser->unit, specifiers->type);
    type->is_reference = cursor_accept(cursor, "& &&");
    whole.type = type;
    TokenCursor names = *cursor;
    cursor_skip(cursor);
    statements_append(list, parse_variable(parser, specifiers, &whole));
    Symbol *source = list->last->symbol;
    const Type *reference = type_copy(parser->unit, &(Type){.is_reference = true});
    while (cursor_accept(&names, "[ ,")) {
        const Token *name = cursor_next(&names);
        Declarator part = {.name = name->text, .position = name->position, .type = reference};
        Expression *member =
            expression_of(parser->unit, EXPRESSION_MEMBER, name->text,
                          expression_name(parser->unit, source, name->position), NULL);
        statements_append(list,
                          declaration_of(parser, c_declare(parser, specifiers, &part), member));
        list->last->symbol->is_binding = true;
    }
}

Statement *c_parse_declaration(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    TextPosition position = cursor_peek(cursor, 0)->position;
    StatementList list = {.block = statement_new(parser->unit, STATEMENT_BLOCK, position)};
    list.block->routine = parser->routine;
    list.block->starts_line = cursor_peek(cursor, 0)->starts_line;
    Specifiers specifiers = c_parse_specifiers(parser);
    if (specifiers.is_auto && token_is(cursor_peek(cursor, cursor_at(cursor, "& &&")), "[")) {
        parse_bindings(parser, &specifiers, &list);
        return list.block;
    }
    while (!cursor_done(cursor) && !cursor_at(cursor, ";")) {
        Declarator declarator = c_parse_declarator(parser, specifiers.type);
        if (!declarator.name)
            cursor->failed = true;
        else if (specifiers.is_typedef)
            g_hash_table_insert(parser->types, (gpointer)declarator.name,
                                (gpointer)declarator.type);
        else if (!declarator.parameters)
            statements_append(&list, parse_variable(parser, &specifiers, &declarator));
        else if (!parser->routine && c_parse_function(parser, &specifiers, &declarator))
            return NULL;
        if (!cursor_accept(cursor, ","))
            break;
    }
    return list.block;
}

void c_parse_using(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const char *name = cursor_next(cursor)->text;
    if (cursor_accept(cursor, "="))
        g_hash_table_insert(parser->types, (gpointer)name, (gpointer)c_parse_type(parser));
    cursor_skip_to(cursor, ";");
    cursor_next(cursor);
}

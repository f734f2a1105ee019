/* Parses the declarations of Fortran, and keeps the names that are in scope. */
#include "planner/source/expression.h"
#include "planner/source/fortran/parser.h"

#include <string.h>

static const char ATTRIBUTES[] = "dimension allocatable pointer target save intent value parameter "
                                 "optional volatile contiguous external intrinsic protected";

typedef struct {
    const Type *type;        /* NULL where the statement gives none */
    const Expression *shape; /* the list in `dimension(...)` */
    bool is_allocatable, is_pointer, is_saved, is_constant, is_input, is_value, is_external;
} Attributes;

void fortran_open_scope(FortranParser *parser, bool is_construct)
{
    FortranScope *scope = unit_allocate(parser->unit, sizeof *scope);
    *scope = (FortranScope){
        .outer = parser->scope,
        .symbols = unit_table(parser->unit),
        .used = unit_table(parser->unit),
        .is_construct = is_construct,
        .saves_all = parser->saves_locals,
        .lacks_declarations = parser->scope && parser->scope->lacks_declarations,
    };
    parser->scope = scope;
}

Symbol *fortran_lookup(const FortranParser *parser, const char *name)
{
    Symbol *symbol = NULL;
    for (const FortranScope *scope = parser->scope; scope && !symbol; scope = scope->outer) {
        symbol = g_hash_table_lookup(scope->symbols, name);
        symbol = symbol ? symbol : g_hash_table_lookup(scope->used, name);
    }
    return symbol;
}

static Symbol *add_symbol(FortranParser *parser, GHashTable *symbols, const Token *name,
                          SymbolScope scope)
{
    bool is_integer = name->text[0] >= 'i' && name->text[0] <= 'n';
    TypeKind implicit = is_integer ? TYPE_INTEGER : TYPE_REAL;
    const Type *type = type_plain(scope == SCOPE_UNKNOWN ? TYPE_UNKNOWN : implicit);
    Symbol *symbol = symbol_new(parser->unit, name->text, type, scope);
    symbol->position = name->position;
    symbol->owner = parser->routine;
    g_hash_table_insert(symbols, (gpointer)name->text, symbol);
    return symbol;
}

Symbol *fortran_variable(FortranParser *parser, const Token *name)
{
    Symbol *symbol = fortran_lookup(parser, name->text);
    if (symbol)
        return symbol;
    FortranScope *scope = parser->scope;
    while (scope->is_construct)
        scope = scope->outer;
    SymbolScope storage = scope->saves_all ? SCOPE_STATIC : SCOPE_LOCAL;
    return add_symbol(parser, scope->symbols, name,
                      scope->lacks_declarations ? SCOPE_UNKNOWN : storage);
}

Symbol *fortran_declare(FortranParser *parser, const Token *name)
{
    if (parser->structure)
        return add_symbol(parser, parser->structure->members, name, SCOPE_MEMBER);
    Symbol *symbol = g_hash_table_lookup(parser->scope->symbols, name->text);
    if (symbol)
        return symbol;
    SymbolScope local = parser->scope->saves_all ? SCOPE_STATIC : SCOPE_LOCAL;
    return add_symbol(parser, parser->scope->symbols, name, parser->routine ? local : SCOPE_GLOBAL);
}

/* Takes `*8`, `(8)` or `(kind=8)`. A kind that has only a name is taken to be of eight bytes. */
static int parse_bytes(FortranParser *parser, const Token *keyword)
{
    enum { DEFAULT_BYTES = 4, WIDE_BYTES = 8, MOST_BYTES = 1 << 24 };
    TokenCursor *cursor = &parser->cursor;
    int parts = token_is(keyword, "complex") ? 2 : 1;
    int usual = token_is(keyword, "character") ? 1 : DEFAULT_BYTES;
    bool is_total = cursor_accept(cursor, "*");
    if (!is_total && !cursor_at(cursor, "("))
        return parts * (token_is(keyword, "double doubleprecision") ? WIDE_BYTES : usual);
    TokenCursor inside = *cursor;
    cursor_skip(cursor);
    while (cursor_accept(&inside, "( kind len ="))
        continue;
    const Token *size = cursor_next(&inside);
    const Symbol *named = fortran_lookup(parser, size->text);
    int64_t bytes =
        named && named->has_value ? named->value : g_ascii_strtoll(size->text, NULL, 10);
    bytes = token_is(size, "real32 int32") ? DEFAULT_BYTES : bytes;
    return (is_total ? 1 : parts) * (int)(bytes > 0 ? MIN(bytes, MOST_BYTES) : WIDE_BYTES);
}

const Type *fortran_parse_type(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *keyword = cursor_peek(cursor, 0);
    if (cursor_at(cursor, "type class procedure") && token_is(cursor_peek(cursor, 1), "(")) {
        const Type *derived = g_hash_table_lookup(parser->types, cursor_peek(cursor, 2)->text);
        cursor_next(cursor);
        cursor_skip(cursor);
        return derived ? derived : type_new(parser->unit, TYPE_STRUCTURE, NULL);
    }
    if (cursor_accept(cursor, "double"))
        cursor_next(cursor);
    else if (!cursor_accept(cursor, "integer real complex logical character doubleprecision"))
        return NULL;
    bool is_integer = token_is(keyword, "integer logical character");
    Type *type = type_copy(parser->unit, type_plain(is_integer ? TYPE_INTEGER : TYPE_REAL));
    type->name = keyword->text;
    type->bytes = parse_bytes(parser, keyword);
    return type;
}

static Expression *parse_shape(FortranParser *parser)
{
    TextPosition position = cursor_peek(&parser->cursor, 0)->position;
    OperandList bounds = {expression_new(parser->unit, EXPRESSION_LIST, NULL, position), NULL};
    fortran_parse_arguments(parser, &bounds);
    return bounds.parent;
}

static void parse_attribute(FortranParser *parser, Attributes *attributes)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *word = cursor_next(cursor);
    attributes->is_allocatable |= token_is(word, "allocatable");
    attributes->is_pointer |= token_is(word, "pointer");
    attributes->is_saved |= token_is(word, "save");
    attributes->is_constant |= token_is(word, "parameter");
    attributes->is_value |= token_is(word, "value");
    attributes->is_external |= token_is(word, "external intrinsic");
    if (!cursor_at(cursor, "("))
        return;
    if (token_is(word, "dimension")) {
        attributes->shape = parse_shape(parser);
        return;
    }
    bool is_one_word = token_is(word, "intent") && token_is(cursor_peek(cursor, 2), ")");
    attributes->is_input |= is_one_word && token_is(cursor_peek(cursor, 1), "in");

    cursor_skip(cursor);
}

/* An array of any rank stands as one dimension, whose extent is its number of elements. */
static void give_shape(FortranParser *parser, Symbol *symbol, const Expression *shape)
{
    Type *array = type_new(parser->unit, TYPE_ARRAY, symbol->type);
    array->is_reference = symbol->type->is_reference;
    int64_t elements = 1;
    bool is_known = true;
    for (const Expression *bound = shape->first; bound; bound = bound->next) {
        bool is_range = bound->kind == EXPRESSION_RANGE && expression_operand_count(bound) == 2;
        const Expression *upper = is_range ? bound->first->next : bound;
        int64_t low = 1;
        int64_t high = 0;
        is_known &= (!is_range || expression_constant(bound->first, &low)) &&
                    expression_constant(upper, &high) &&
                    !__builtin_sub_overflow(high, low, &high) && high < INT64_MAX &&
                    !__builtin_mul_overflow(elements, high + 1, &elements);
        symbol->is_unsized |= expression_is(upper, EXPRESSION_NUMBER, "*");
    }
    array->extent = is_known ? expression_number(parser->unit, elements, shape->position) : NULL;
    symbol->type = array;
}

static void apply_attributes(FortranParser *parser, Symbol *symbol, const Attributes *attributes)
{
    bool is_reference = symbol->type->is_reference && !attributes->is_value;
    Type *type = type_copy(parser->unit, symbol->type);
    if (attributes->type && type->element)
        type->element = attributes->type;
    else if (attributes->type)
        *type = *attributes->type;
    symbol->type = type;
    if (attributes->shape)
        give_shape(parser, symbol, attributes->shape);
    type = type_copy(parser->unit, symbol->type);
    if (attributes->is_pointer)
        *type = (Type){.kind = TYPE_POINTER,
                       .element = type->element ? type->element : symbol->type,
                       .structure = type->structure};
    else if (attributes->is_allocatable && type->element)
        type->kind = TYPE_SEQUENCE;
    type->is_reference = is_reference;
    type->is_const |= attributes->is_constant || attributes->is_input;
    symbol->type = type;
    symbol->is_procedure |= attributes->is_external;
    if (attributes->is_saved && symbol->scope == SCOPE_LOCAL)
        symbol->scope = SCOPE_STATIC;
}

static Symbol *parse_entity(FortranParser *parser, Attributes attributes)
{
    TokenCursor *cursor = &parser->cursor;
    Symbol *symbol = fortran_declare(parser, cursor_next(cursor));
    if (cursor_at(cursor, "("))
        attributes.shape = parse_shape(parser);
    if (cursor_accept(cursor, "*"))
        cursor_skip(cursor);
    if (cursor_accept(cursor, "= =>")) {
        symbol->initial = fortran_parse_expression(parser);
        attributes.is_saved = true;
        symbol->has_value =
            attributes.is_constant && expression_constant(symbol->initial, &symbol->value);
    }
    apply_attributes(parser, symbol, &attributes);
    return symbol;
}

static void parse_entities(FortranParser *parser, Attributes attributes)
{
    TokenCursor *cursor = &parser->cursor;
    while (!cursor_done(cursor) && cursor_accept(cursor, ","))
        parse_attribute(parser, &attributes);
    cursor_accept(cursor, "::");
    for (bool more = true; more && cursor_at_word(cursor); more = cursor_accept(cursor, ",")) {
        parse_entity(parser, attributes);
        cursor->failed = false;
        cursor_skip_to(cursor, ", ;");
    }
}

/* Routines may name a block's members differently, so a member is known by its place. */
static void parse_common(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const char *block = "";
    while (!cursor_done(cursor) && !cursor_at(cursor, ";")) {
        if (cursor_accept(cursor, "/") && cursor_at_word(cursor)) {
            block = cursor_next(cursor)->text;
            cursor_expect(cursor, "/");
        } else if (cursor_at_word(cursor)) {
            guint place = GPOINTER_TO_UINT(g_hash_table_lookup(parser->common_counts, block));
            g_hash_table_insert(parser->common_counts, (gpointer)block,
                                GUINT_TO_POINTER(place + 1));
            g_autofree char *link = g_strdup_printf("/%s/%u", block, place);
            Symbol *member = parse_entity(parser, (Attributes){0});
            member->scope = SCOPE_GLOBAL;
            member->owner = NULL;
            member->link = g_intern_string(link);
            member->is_exported = true;
        } else {
            cursor_next(cursor);
        }
    }
}

/* Takes `data` and `equivalence`, which say something of each variable that they name. */
static void parse_storage_list(FortranParser *parser, bool is_equivalence)
{
    TokenCursor *cursor = &parser->cursor;
    while (!cursor_done(cursor) && !cursor_at(cursor, ";")) {
        const Token *token = cursor_next(cursor);
        Symbol *symbol = token->kind == TOKEN_WORD ? fortran_variable(parser, token) : NULL;
        if (!symbol || symbol->has_value)
            continue;
        symbol->is_overlaid |= is_equivalence;
        if (is_equivalence || symbol->scope != SCOPE_LOCAL)
            continue;
        symbol->scope = SCOPE_STATIC;
        symbol->initial = expression_new(parser->unit, EXPRESSION_LIST, NULL, token->position);
    }
}

static void parse_use(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    if (cursor_at(cursor, ", ::")) {
        cursor_skip_to(cursor, ":: ;");
        cursor_accept(cursor, "::");
    }
    const char *name = cursor_next(cursor)->text;
    GHashTable *module = g_hash_table_lookup(parser->unit->modules, name);
    module = module ? module : parser->modules->find(parser->modules->context, name);
    bool is_intrinsic = g_str_has_prefix(name, "iso_") || g_str_has_prefix(name, "ieee_") ||
                        word_in(name, "omp_lib");
    bool has_only = cursor_accept(cursor, ",") && cursor_accept(cursor, "only");
    parser->scope->lacks_declarations |= !module && !is_intrinsic;
    if (!module)
        return;
    GHashTableIter symbols;
    g_hash_table_iter_init(&symbols, module);
    for (gpointer key, symbol; !has_only && g_hash_table_iter_next(&symbols, &key, &symbol);)
        g_hash_table_insert(parser->scope->used, key, symbol);
    for (cursor_accept(cursor, ":"); cursor_at_word(cursor); cursor_accept(cursor, ",")) {
        const char *local = cursor_next(cursor)->text;
        const char *remote = cursor_accept(cursor, "=>") ? cursor_next(cursor)->text : local;
        g_hash_table_insert(parser->scope->used, (gpointer)local,
                            g_hash_table_lookup(module, remote));
        cursor_skip_to(cursor, ", ;");
    }
}

/* Takes `procedure a, b` in a generic interface, and `procedure :: name => a` in a type. */
static void parse_aliases(FortranParser *parser, const char *generic)
{
    TokenCursor *cursor = &parser->cursor;
    for (; !cursor_done(cursor) && !cursor_at(cursor, ";"); cursor_next(cursor)) {
        if (token_is(cursor_peek(cursor, 1), "=>")) {
            generic = cursor_peek(cursor, 0)->text;
        } else if (generic && cursor_at_word(cursor)) {
            g_ptr_array_add(parser->unit->aliases, (gpointer)generic);
            g_ptr_array_add(parser->unit->aliases, (gpointer)cursor_peek(cursor, 0)->text);
        }
    }
}

static void parse_derived_type(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Type *base = NULL;
    while (cursor_accept(cursor, ",")) {
        if (cursor_at(cursor, "extends"))
            base = g_hash_table_lookup(parser->types, cursor_peek(cursor, 2)->text);
        cursor_skip_to(cursor, ", :: ;");
    }
    cursor_accept(cursor, "::");
    Type *type = type_new(parser->unit, TYPE_STRUCTURE, NULL);
    type->name = cursor_next(cursor)->text;
    type->structure = structure_new(parser->unit, type->name);
    if (base)
        structure_inherit(type->structure, base->structure);
    g_hash_table_insert(parser->types, (gpointer)type->name, type);
    parser->structure = type->structure;
    for (fortran_skip_statement(parser);
         !cursor_done(cursor) && !fortran_accept_pair(cursor, "end", "type");
         fortran_skip_statement(parser)) {
        const Type *member = cursor_at(cursor, "procedure") ? NULL : fortran_parse_type(parser);
        if (member)
            parse_entities(parser, (Attributes){.type = member});
        else if (cursor_accept(cursor, "procedure generic"))
            parse_aliases(parser, NULL);
    }
    parser->structure = NULL;
}

static void parse_save_all(FortranParser *parser)
{
    parser->scope->saves_all = true;
    GHashTableIter symbols;
    g_hash_table_iter_init(&symbols, parser->scope->symbols);
    for (gpointer symbol; g_hash_table_iter_next(&symbols, NULL, &symbol);)
        if (((Symbol *)symbol)->scope == SCOPE_LOCAL)
            ((Symbol *)symbol)->scope = SCOPE_STATIC;
}

static void skip_interface(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const char *generic = cursor_peek(cursor, 0)->text;
    for (int open = 1; open > 0 && !cursor_done(cursor);) {
        fortran_skip_statement(parser);
        if (cursor_accept(cursor, "module procedure"))
            parse_aliases(parser, generic);
        open += cursor_at(cursor, "interface abstract");
        open -= fortran_accept_pair(cursor, "end", "interface");
    }
}

static bool parse_keyword_statement(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *keyword = cursor_peek(cursor, 0);
    Attributes attributes = {0};
    if (cursor_at(cursor, "save") && token_is(cursor_peek(cursor, 1), ";")) {
        parse_save_all(parser);
    } else if (cursor_accept(cursor, "parameter")) {
        cursor_accept(cursor, "(");
        parse_entities(parser, (Attributes){.is_constant = true});
    } else if (cursor_at(cursor, ATTRIBUTES)) {
        parse_attribute(parser, &attributes);
        parse_entities(parser, attributes);
    } else if (cursor_accept(cursor, "common")) {
        parse_common(parser);
    } else if (cursor_accept(cursor, "data equivalence")) {
        parse_storage_list(parser, token_is(keyword, "equivalence"));
    } else if (cursor_accept(cursor, "use")) {
        parse_use(parser);
    } else if (cursor_accept(cursor, "type")) {
        parse_derived_type(parser);
    } else if (cursor_accept(cursor, "interface abstract")) {
        skip_interface(parser);
    } else if (cursor_accept(cursor, "include")) {
        parser->scope->lacks_declarations = true;
    } else {
        return cursor_at(cursor, "implicit public private format namelist import enum enumerator");
    }
    return true;
}

bool fortran_parse_specification(FortranParser *parser)
{
    if (fortran_at_assignment(parser))
        return false;
    const Type *type = fortran_parse_type(parser);
    if (type)
        parse_entities(parser, (Attributes){.type = type});
    else if (!parse_keyword_statement(parser))
        return false;
    fortran_skip_statement(parser);
    return true;
}

void fortran_note_threadprivate(FortranParser *parser, const char *directive)
{
    if (!strstr(directive, "threadprivate"))
        return;
    g_auto(GStrv) names = g_strsplit_set(directive, " ,()", -1);
    GHashTableIter symbols;
    g_hash_table_iter_init(&symbols, parser->scope->symbols);
    for (gpointer value; g_hash_table_iter_next(&symbols, NULL, &value);) {
        Symbol *symbol = value;
        for (char **name = names; *name; name++)
            symbol->is_thread_local |=
                strcmp(*name, symbol->name) == 0 ||
                (**name == '/' && symbol->link && g_str_has_prefix(symbol->link, *name));
    }
}

/* Makes and owns the nodes of a syntax tree. */
#include "planner/source/syntax.h"

#include <string.h>

Unit *unit_new(Dialect dialect)
{
    Unit *unit = g_new0(Unit, 1);
    unit->dialect = dialect;
    unit->blocks = g_ptr_array_new_with_free_func(g_free);
    unit->arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    unit->tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    unit->routines = unit_array(unit);
    unit->loops = unit_array(unit);
    unit->pointed_methods = unit_array(unit);
    unit->globals = unit_table(unit);
    unit->modules = unit_table(unit);
    unit->aliases = unit_array(unit);
    unit->hidden_names = g_array_new(FALSE, FALSE, sizeof(HiddenName));
    unit->guessed_branches = g_array_new(FALSE, FALSE, sizeof(TextPosition));
    return unit;
}

void unit_free(Unit *unit)
{
    g_clear_pointer(&unit->tokens, g_array_unref);
    g_array_unref(unit->hidden_names);
    g_array_unref(unit->guessed_branches);
    g_ptr_array_unref(unit->tables);
    g_ptr_array_unref(unit->arrays);
    g_ptr_array_unref(unit->blocks);
    g_free(unit);
}

void *unit_allocate(Unit *unit, size_t size)
{
    void *block = g_malloc0(size);
    g_ptr_array_add(unit->blocks, block);
    return block;
}

GPtrArray *unit_array(Unit *unit)
{
    GPtrArray *array = g_ptr_array_new();
    g_ptr_array_add(unit->arrays, array);
    return array;
}

GHashTable *unit_table(Unit *unit)
{
    GHashTable *table = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(unit->tables, table);
    return table;
}

bool dialect_is_fortran(Dialect dialect)
{
    return dialect == DIALECT_FORTRAN || dialect == DIALECT_FIXED_FORTRAN;
}

Type *type_new(Unit *unit, TypeKind kind, const Type *element)
{
    return type_copy(unit, &(Type){.kind = kind, .element = element});
}

Type *type_copy(Unit *unit, const Type *type)
{
    Type *copy = unit_allocate(unit, sizeof *copy);
    *copy = *type;
    return copy;
}

const Type *type_plain(TypeKind kind)
{
    static const Type PLAIN[] = {
        {.kind = TYPE_UNKNOWN},
        {.kind = TYPE_INTEGER, .bytes = 4},
        {.kind = TYPE_REAL, .bytes = 8},
        {.kind = TYPE_POINTER},
    };
    return &PLAIN[kind < G_N_ELEMENTS(PLAIN) ? kind : TYPE_UNKNOWN];
}

bool type_is_number(const Type *type)
{
    return type->kind == TYPE_INTEGER || type->kind == TYPE_REAL;
}

bool type_is_copyable(const Type *type)
{
    if (type->kind == TYPE_UNKNOWN || word_in(type->name, "unique_ptr"))
        return false;
    if (type->structure)
        return !type->structure->resists_copying;
    return type->kind == TYPE_POINTER || !type->element || type_is_copyable(type->element);
}

const Type *type_element(const Type *type)
{
    return type->element ? type->element : type_plain(TYPE_UNKNOWN);
}

const Type *type_innermost(const Type *type)
{
    while (type->element && !word_in(type->name, "string"))
        type = type->element;
    return type;
}

Structure *structure_new(Unit *unit, const char *name)
{
    Structure *structure = unit_allocate(unit, sizeof *structure);
    *structure =
        (Structure){.name = name, .members = unit_table(unit), .methods = unit_array(unit)};
    return structure;
}

Symbol *structure_member(const Structure *structure, const char *name)
{
    return structure ? g_hash_table_lookup(structure->members, name) : NULL;
}

bool structure_descends(const Structure *structure, const Structure *ancestor)
{
    while (structure && structure != ancestor)
        structure = structure->base;
    return structure != NULL;
}

void structure_inherit(Structure *structure, const Structure *base)
{
    if (base == structure)
        return;
    GHashTableIter members;
    g_hash_table_iter_init(&members, base->members);
    for (gpointer name, member; g_hash_table_iter_next(&members, &name, &member);)
        g_hash_table_insert(structure->members, name, member);
    if (!structure->base && !structure_descends(base, structure))
        structure->base = base;
    if (!structure->library_base)
        structure->library_base = base->library_base;
    structure->resists_copying |= base->resists_copying;
}

Symbol *symbol_new(Unit *unit, const char *name, const Type *type, SymbolScope scope)
{
    Symbol *symbol = unit_allocate(unit, sizeof *symbol);
    *symbol = (Symbol){.name = name, .type = type, .scope = scope};
    if (scope == SCOPE_GLOBAL || scope == SCOPE_UNKNOWN)
        symbol->link = name;
    return symbol;
}

bool symbol_is_automatic(const Symbol *symbol)
{
    return symbol->scope == SCOPE_LOCAL || symbol->scope == SCOPE_PARAMETER;
}

const void *symbol_identity(const Symbol *symbol)
{
    return symbol->link ? (const void *)symbol->link : symbol;
}

Routine *routine_new(Unit *unit, const char *name, TextPosition position)
{
    Routine *routine = unit_allocate(unit, sizeof *routine);
    *routine = (Routine){
        .name = name,
        .position = position,
        .parameters = unit_array(unit),
        .result_type = type_plain(TYPE_UNKNOWN),
        .unit = unit,
    };
    return routine;
}

const char *routine_fault(const Routine *routine)
{
    while (!routine->fault && routine->host)
        routine = routine->host;
    return routine->fault ? routine->fault : routine->unit->fault;
}

static bool lines_hold(TextPosition start, int end_line, TextPosition position)
{
    return position.file == start.file && position.line >= start.line && position.line <= end_line;
}

bool routine_holds(const Routine *routine, TextPosition position)
{
    return lines_hold(routine->position, routine->end_line, position);
}

bool statement_holds(const Statement *statement, TextPosition position)
{
    return lines_hold(statement->position, statement->end_line, position);
}

Expression *expression_new(Unit *unit, ExpressionKind kind, const char *text, TextPosition position)
{
    Expression *expression = unit_allocate(unit, sizeof *expression);
    *expression = (Expression){.kind = kind, .text = g_intern_string(text), .position = position};
    return expression;
}

Expression *expression_number(Unit *unit, int64_t value, TextPosition position)
{
    Expression *number = expression_new(unit, EXPRESSION_NUMBER, NULL, position);
    number->type = type_plain(TYPE_INTEGER);
    number->value = value;
    number->has_value = true;
    return number;
}

Expression *expression_name(Unit *unit, Symbol *symbol, TextPosition position)
{
    Expression *name = expression_new(unit, EXPRESSION_NAME, symbol->name, position);
    name->spelling = symbol->name;
    name->symbol = symbol;
    return name;
}

Expression *expression_of(Unit *unit, ExpressionKind kind, const char *text, Expression *first,
                          Expression *second)
{
    OperandList operands = {.parent = expression_new(unit, kind, text, first->position)};
    operands_append(&operands, first);
    if (second)
        operands_append(&operands, second);
    return operands.parent;
}

void operands_append(OperandList *list, Expression *operand)
{
    *(list->last ? &list->last->next : &list->parent->first) = operand;
    list->last = operand;
    list->parent->height = MAX(list->parent->height, operand->height + 1);
}

Statement *statement_new(Unit *unit, StatementKind kind, TextPosition position)
{
    Statement *statement = unit_allocate(unit, sizeof *statement);
    *statement = (Statement){.kind = kind, .position = position, .end_line = position.line};
    return statement;
}

void statements_append(StatementList *list, Statement *statement)
{
    *(list->last ? &list->last->next : &list->block->body) = statement;
    list->last = statement;
    statement->parent = list->block;
}

bool statement_is_inside(const Statement *statement, const Statement *ancestor)
{
    while (statement && statement != ancestor)
        statement = statement->parent;
    return statement != NULL;
}

bool word_in(const char *word, const char *words)
{
    if (!word || !*word)
        return false;
    size_t length = strlen(word);
    for (const char *at = strstr(words, word); at; at = strstr(at + 1, word))
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

#include "planner/edits/tasks/tasking.h"

#include "planner/accesses/iteration.h"
#include "planner/source/expression.h"

static void member_clear(void *data)
{
    Member *member = data;
    g_ptr_array_unref(member->shared);
    g_ptr_array_unref(member->copied);
    g_ptr_array_unref(member->rebound);
}

Group *group_new(const Statement *first, bool is_loop)
{
    Group group = {.first = first,
                   .last = first,
                   .is_loop = is_loop,
                   .members = g_array_new(false, false, sizeof(Member)),
                   .atomics = g_ptr_array_new(),
                   .wide_atomics = g_ptr_array_new(),
                   .board_stores = g_ptr_array_new()};
    g_array_set_clear_func(group.members, member_clear);
    return g_memdup2(&group, sizeof group);
}

void group_free(Group *group)
{
    g_array_unref(group->members);
    g_ptr_array_unref(group->atomics);
    g_ptr_array_unref(group->wide_atomics);
    g_ptr_array_unref(group->board_stores);
    g_free(group);
}

void members_append(GArray *members, Member member)
{
    member.shared = g_ptr_array_new();
    member.copied = g_ptr_array_new();
    member.rebound = g_ptr_array_new();
    g_array_append_val(members, member);
}

bool tasking_refuse(Tasking *tasking, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!tasking->refusal)
        tasking->refusal = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

const Trace *tasking_trace(Tasking *tasking, const Statement *statement)
{
    if (!g_hash_table_contains(tasking->traces, statement))
        g_hash_table_insert(tasking->traces, (void *)statement,
                            trace_statement(tasking->sources, statement));
    return g_hash_table_lookup(tasking->traces, statement);
}

const Trace *tasking_trace_value(Tasking *tasking, const Statement *holder, const Expression *value)
{
    if (!g_hash_table_contains(tasking->traces, value)) {
        Statement *alone =
            statement_new(tasking->routine->unit, STATEMENT_EXPRESSION, holder->position);
        alone->routine = holder->routine;
        alone->parent = holder->parent;
        alone->end_line = holder->end_line;
        alone->value = (Expression *)value;
        g_hash_table_insert(tasking->traces, (void *)value,
                            trace_statement(tasking->sources, alone));
    }
    return g_hash_table_lookup(tasking->traces, value);
}

bool tasking_owns(const Tasking *tasking, const Symbol *symbol)
{
    return symbol && symbol_is_automatic(symbol) && !symbol->type->is_reference &&
           routine_holds(tasking->routine, symbol->position);
}

bool is_declaration(const Statement *statement)
{
    return statement->kind == STATEMENT_BLOCK && statement->body &&
           statement->body->kind == STATEMENT_DECLARATION;
}

bool is_simple_statement(const Statement *statement)
{
    return statement->kind == STATEMENT_EXPRESSION || statement->kind == STATEMENT_RETURN ||
           is_declaration(statement);
}

bool is_before(TextPosition first, TextPosition second)
{
    return first.line != second.line ? first.line < second.line : first.column < second.column;
}

TextPosition end_of(const Statement *statement)
{
    return (TextPosition){statement->position.file, statement->end_line, statement->end_column};
}

static void add_expression(const Expression *expression, void *found)
{
    g_ptr_array_add(found, (void *)expression);
}

GPtrArray *expressions_in(const Statement *statement, const Expression *expression)
{
    SyntaxVisitor visitor = {.expression = add_expression, .context = g_ptr_array_new()};
    statement_visit(statement, &visitor);
    expression_visit(expression, &visitor);
    return visitor.context;
}

static void add_statement(const Statement *statement, void *found)
{
    g_ptr_array_add(found, (void *)statement);
}

GPtrArray *statements_in(const Statement *statement)
{
    SyntaxVisitor visitor = {.statement = add_statement, .context = g_ptr_array_new()};
    statement_visit(statement, &visitor);
    return visitor.context;
}

GPtrArray *symbols_in(const Statement *statement, const Expression *expression)
{
    g_autoptr(GPtrArray) all = expressions_in(statement, expression);
    GPtrArray *symbols = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const Expression *name = all->pdata[i];
        if (name->kind == EXPRESSION_NAME && name->symbol &&
            !g_ptr_array_find(symbols, name->symbol, NULL))
            g_ptr_array_add(symbols, name->symbol);
    }
    return symbols;
}

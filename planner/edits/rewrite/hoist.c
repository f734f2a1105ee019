#include "planner/edits/rewrite/hoist.h"

#include "planner/edits/rewrite/spelling.h"
#include "planner/source/expression.h"

#include <string.h>

static bool is_within(const Expression *whole, const Expression *part)
{
    bool is_found = whole == part;
    for (const Expression *operand = whole->first; operand && !is_found; operand = operand->next)
        is_found = is_within(operand, part);
    return is_found;
}

bool hoist_holds(const GPtrArray *calls, const Expression *part)
{
    for (guint index = 0; calls && part && index < calls->len; index++)
        if (is_within(calls->pdata[index], part))
            return true;
    return false;
}

static bool returns_a_value(const Draft *draft, const Expression *call)
{
    bool is_found = false;
    for (guint index = 0; index < draft->trace->entries->len; index++) {
        const RoutineEntry *entry = &g_array_index(draft->trace->entries, RoutineEntry, index);
        if (entry->call != call)
            continue;
        if (!entry->routine->result_type || entry->routine->result_type->is_reference)
            return false;
        is_found = true;
    }
    return is_found;
}

static bool is_spelt_out(const Draft *draft, const Expression *call)
{
    const char *callee = expression_callee(call);
    g_autofree char *text = spelling_of_expression(draft->sources, call);
    return text && callee && strstr(text, callee) && g_str_has_suffix(text, ")");
}

typedef struct {
    const Draft *draft;
    HoistTest *test;
    const void *context;
    GPtrArray *calls;
    bool is_sequenced; /* some part must run before another, or only on a condition */
} Search;

static void search_operands(Search *search, const Expression *expression)
{
    for (const Expression *operand = expression->first; operand; operand = operand->next) {
        search->is_sequenced |=
            operand->kind == EXPRESSION_ASSIGN || expression_is(expression, EXPRESSION_BINARY, ",");
        if (operand != expression->first && (expression->kind == EXPRESSION_CHOICE ||
                                             expression_is(expression, EXPRESSION_BINARY, "&& ||")))
            return;
        if (operand->kind == EXPRESSION_CALL && returns_a_value(search->draft, operand) &&
            is_spelt_out(search->draft, operand) && search->test(operand, search->context))
            g_ptr_array_add(search->calls, (gpointer)operand);
        else if (!operand->macro)
            search_operands(search, operand);
    }
}

GPtrArray *hoist_find(const Draft *draft, const Statement *statement, HoistTest *test,
                      const void *context)
{
    Search search = {draft, test, context, g_ptr_array_new(), false};
    bool evaluates_once = statement->kind == STATEMENT_EXPRESSION ||
                          (statement->kind == STATEMENT_IF && !statement->setup) ||
                          statement->kind == STATEMENT_RETURN;
    if (evaluates_once && statement->value && !statement->value->macro &&
        !dialect_is_fortran(draft->dialect))
        search_operands(&search, statement->value);
    if (search.is_sequenced)
        g_ptr_array_set_size(search.calls, 0);
    return search.calls;
}

char *hoist_write(Draft *draft, const GPtrArray *calls)
{
    GString *declarations = g_string_new(NULL);
    for (guint index = 0; index < calls->len; index++) {
        const Expression *call = calls->pdata[index];
        g_autofree char *stem = g_strconcat(expression_callee(call), "_result", NULL);
        const char *name = draft_name(draft, stem);
        g_autofree char *text = spelling_of_expression(draft->sources, call);
        /* A temporary picks the overload that moves it. */
        bool is_moved = draft->dialect == DIALECT_CXX && !type_is_number(expression_type(call));
        g_autofree char *value = g_strdup_printf(is_moved ? "std::move(%s)" : "%s", name);
        g_string_append_printf(declarations, "%s %s = %s;\n", draft_deduced_type(draft), name,
                               text);
        draft_splice(draft, call->position, call->end.column, value);
    }
    return g_string_free(declarations, FALSE);
}

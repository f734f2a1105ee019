/* Finds, by name alone, the routines that may be running while a loop does. */
#include "planner/edits/hazard/checks.h"
#include "planner/source/expression.h"

Callers callers_of_loop(const Review *review)
{
    Callers callers = {g_hash_table_new(NULL, NULL), false};
    const Routine *home = review->loop->routine;
    while (!home->name && home->host)
        home = home->host;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, (gpointer)home);
    for (guint index = 0; index < pending->len; index++) {
        const Routine *routine = g_ptr_array_index(pending, index);
        if (!routine->name || !g_hash_table_add(callers.names, (gpointer)routine->name))
            continue;
        callers.reach_main |= word_in(routine->name, "main");
        g_ptr_array_extend_and_steal(
            pending, sources_routines_with(review->sources, routine->unit, routine->name));
    }
    return callers;
}

void callers_clear(Callers *callers)
{
    g_clear_pointer(&callers->names, g_hash_table_unref);
}

bool callers_lead_to_loop(const Callers *callers, const Review *review, const Expression *call)
{
    if (call->kind != EXPRESSION_CALL)
        return false;
    const char *name = expression_callee(call);
    if (!name || call->first->symbol || g_hash_table_contains(callers->names, name))
        return true;
    g_autoptr(GPtrArray) named =
        callers->reach_main
            ? NULL
            : sources_routines_named(review->sources, review->loop->routine->unit, name);
    return named && named->len > 0;
}

/* A handle that counts its references puts the count back when it ends, so the optimiser may erase
 * both steps, and a trace may take them for no change. Threads would still lose counts. */
#include "planner/edits/hazard/checks.h"

static bool may_hold(const Type *type, const Structure *wanted, GHashTable *seen)
{
    type = type_innermost(type);
    if (!type->structure)
        return type->kind == TYPE_UNKNOWN;
    if (structure_descends(type->structure, wanted))
        return true;
    if (!g_hash_table_add(seen, type->structure))
        return false;
    GHashTableIter members;
    g_hash_table_iter_init(&members, type->structure->members);
    for (gpointer member; g_hash_table_iter_next(&members, NULL, &member);)
        if (may_hold(((const Symbol *)member)->type, wanted, seen))
            return true;
    return false;
}

void check_counted_copies(const Review *review)
{
    const Routine *constructor = review->trace->counter;
    const GPtrArray *variables = review->trace->variables;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint index = 0; constructor && index < variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(variables, index);
        if (!variable->is_shared || !variable->uses->len ||
            !may_hold(variable->symbol->type, constructor->structure, seen))
            continue;
        review_refuse(review,
                      "copying a `%s` updates what it shares with `%s` (%s): pass it by reference, "
                      "or use `std::shared_ptr`",
                      constructor->name, variable->spelling,
                      review_place(review, constructor->position));
        return;
    }
}

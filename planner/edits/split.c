/* Reads from a loop's text how its iterations divide each array among them. */
#include "planner/edits/split.h"

#include "planner/accesses/iteration.h"
#include "planner/source/update.h"

GArray *splits_of(Sources *sources, const Statement *loop)
{
    GArray *splits = g_array_new(FALSE, FALSE, sizeof(Split));
    Counter counter;
    if (loop->loop != LOOP_RANGE && counter_of_loop(loop, &counter) != COUNTER_FOUND)
        return splits;
    g_autoptr(Trace) trace = trace_loop(sources, loop);
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        Split split = {.array = symbol_identity(variable->symbol)};
        bool is_divided = false;
        for (guint at = 0; variable->is_shared && at < variable->uses->len; at++) {
            const Use *use = traced_use(variable, at);
            split.is_written |= use_writes(use);
            if (use->variation == VARIATION_INDEXED && (!is_divided || use_writes(use)))
                split.stride = use->address.at[1] - use->address.at[0];
            is_divided |= use->variation == VARIATION_INDEXED;
        }
        if (is_divided)
            g_array_append_val(splits, split);
    }
    return splits;
}

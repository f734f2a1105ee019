/* A variable lasts for one iteration if the debug information declares it inside the loop's
 * statement, or in a call that the compiler inlined there. Without debug information, only callees'
 * frames and new allocations are found. */
#include "static/accesses/lifetime.h"

static bool is_declared_inside(const Instance *instance, const LoopStatement *statement,
                               const Variable *variable)
{
    if (variable->depth <= statement->depth)
        return variable->depth == statement->depth && variable->line > statement->line &&
               variable->line <= statement->end_line;
    int instruction, node = cfg_block_at(instance->inlined->contexts[0].cfg,
                                         variable->scope_address, &instruction);
    return statement->line && node >= 0 &&
           instance->forest->position[inlined_block(instance->inlined, 0, node)] >= 0 &&
           loop_contains(instance->forest, instance->loop,
                         inlined_block(instance->inlined, 0, node));
}

const StackObject *lifetime_inner_object(const Instance *instance, const LoopStatement *statement,
                                         const Span *place)
{
    const GArray *objects = instance->graph->stack_objects;
    const StackObject *of_callee = NULL;
    bool has_outer = false;
    for (guint i = 0; i < objects->len; i++) {
        const StackObject *object = &g_array_index(objects, StackObject, i);
        if (!spans_overlap(&object->span, place))
            continue;
        if (!is_declared_inside(instance, statement, &object->variable))
            has_outer |= object->variable.depth <= statement->depth;
        else if (object->variable.depth == statement->depth)
            return object;
        else
            of_callee = object;
    }
    /* An inlined function may build its result in a variable of its caller, which outlasts the
     * iteration. */
    return has_outer ? NULL : of_callee;
}

bool lifetime_is_one_iteration(const Instance *instance, const LoopStatement *statement,
                               const AccessSite *site)
{
    Origin origin = site->origin;
    if (origin.kind != ORIGIN_STACK)
        return origin.kind == ORIGIN_FRESH && range_contains(instance->values, origin.root);
    if (range_contains(instance->values, origin.root))
        return true;
    Span low, high;
    int context = instance->inlined->blocks[site->point.block].context;
    int owner = graph_stack_place(instance->graph, context, origin.root, origin.low, &low);
    return owner > 0 ||
           (owner == 0 &&
            graph_stack_place(instance->graph, context, origin.root, origin.high, &high) == 0 &&
            lifetime_inner_object(instance, statement, &low) &&
            lifetime_inner_object(instance, statement, &high));
}

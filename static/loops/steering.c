/* Computes the backward slice (Weiser, 1981) of a loop's branch conditions and addresses. It stops
 * at values from before the loop, and notes the loads on the way.
 *
 * Gives up at a call that is neither inlined nor pure, and at an unknown instruction. */
#include "static/loops/steering.h"

#include "static/loops/idle_branch.h"
#include "static/loops/linear.h"

typedef struct {
    Steering *steering;
    int head;
    const bool *blocks;
    GArray *pending; /* of ValueId */
    bool *is_met;
} BackwardSlice;

static void meet(BackwardSlice *slice, ValueId id)
{
    if (id != NO_VALUE && id != slice->steering->graph->undefined && !slice->is_met[id])
        g_array_append_val(slice->pending, id);
    slice->is_met[id] = true;
}

static bool has_block(const BackwardSlice *slice, int block)
{
    const LoopForest *forest = slice->steering->graph->inlined->forest;
    return slice->blocks ? slice->blocks[block]
                         : loop_contains(forest, forest->loop_of[slice->head], block);
}

static bool is_in_loop(const BackwardSlice *slice, ValueId id)
{
    return has_block(slice, graph_value(slice->steering->graph, id)->block);
}

static bool add_load(Steering *steering, int block, int instruction)
{
    const InlinedCfg *inlined = steering->graph->inlined;
    const InlinedBlock *inlined_block = &inlined->blocks[block];
    CodeAddress code = graph_code_address(steering->graph, block, instruction);
    g_array_append_val(steering->loads, code.address);
    bool is_in_routine =
        instruction < 0 || (inlined_block->ending == ENDS_IN_CALL &&
                            instruction >= inlined_block->call->instruction_count - 1);
    return !is_in_routine && code.binary == inlined_binary(inlined, 0);
}

/* For a load that graph_finish.c put in place of a header phi. The machine has its value in a
 * register, from before the loop or from the previous iteration. */
static bool add_restored_load(BackwardSlice *slice, ValueId id)
{
    Steering *steering = slice->steering;
    ValueId address = graph_value(steering->graph, id)->arguments[ACCESS_ADDRESS];
    g_array_append_val(steering->inputs, id);
    for (ValueId other = 1; other < (ValueId)steering->graph->values->len; other++) {
        const Value *twin = graph_value(steering->graph, other);
        if (twin->op.opcode == OP_LOAD && twin->arguments[ACCESS_ADDRESS] == address &&
            is_in_loop(slice, other))
            meet(slice, other);
    }
    return !is_in_loop(slice, address);
}

static bool follow(BackwardSlice *slice, ValueId id)
{
    Steering *steering = slice->steering;
    const Value *value = graph_value(steering->graph, id);
    Opcode opcode = value->op.opcode;
    bool is_inside = is_in_loop(slice, id);
    bool is_literal = opcode == OP_LOAD && value->instruction < 0 && value->block == 0;
    if (opcode == OP_CONSTANT || is_literal)
        return true;
    /* A binding at the loop's entry gives the phi's initial value under the phi's own id. */
    if (opcode == OP_PHI && value->block == slice->head) {
        g_array_append_val(steering->inputs, id);
        if (graph_phi_loop(steering->graph, id) != NO_LOOP)
            meet(slice, phi_argument(steering->graph, id, PHI_NEXT));
        return value->op.size <= sizeof(uint64_t);
    }
    /* No binding holds a vector, but it may hold what one was made from. */
    if (opcode == OP_IMAGE || (!is_inside && value->op.size <= sizeof(uint64_t))) {
        g_array_append_val(steering->inputs, id);
        return true;
    }
    if (opcode == OP_INPUT || opcode == OP_ALLOCATE ||
        (!is_inside && (value->is_listed || opcode == OP_LOAD)))
        return false;
    int count;
    const ValueId *arguments = value_arguments(steering->graph, value, &count);
    for (int i = 0; i < count; i++)
        meet(slice, arguments[i]);
    /* An idle branch steers after all where what it picks does. */
    if (opcode == OP_PHI) {
        int above = steering->graph->inlined->forest->dominator[value->block];
        if (idle_branch_join(steering->graph, above) == value->block)
            meet(slice, steering->graph->blocks[above].decider);
    }
    steering->has_only_inputs &= opcode != OP_LOAD;
    return opcode != OP_LOAD ||
           (value->instruction < 0 ? add_restored_load(slice, id)
                                   : add_load(steering, value->block, value->instruction));
}

static bool add_exposed_reads(const BackwardSlice *slice)
{
    Steering *steering = slice->steering;
    const Graph *graph = steering->graph;
    g_autofree bool *is_written = g_new0(bool, graph->slots->len + 1);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < graph->slot_accesses->len; i++) {
            const SlotAccess *access = &g_array_index(graph->slot_accesses, SlotAccess, i);
            const PromotedSlot *slot = graph_slot(graph, access->slot);
            if (!has_block(slice, access->block))
                continue;
            is_written[access->slot] |= access->is_write;
            if (pass && !is_written[access->slot] &&
                (slot->context == NO_CONTEXT || slot->escapes) &&
                !add_load(steering, access->block, access->instruction))
                return false;
        }
    }
    return true;
}

static bool start_at_block(BackwardSlice *slice, int block)
{
    const Graph *graph = slice->steering->graph;
    const InlinedBlock *inlined_block = &graph->inlined->blocks[block];
    if (inlined_block->is_error)
        return true;
    if (inlined_block->ending == ENDS_IN_CALL &&
        (inlined_block->call_kind != CALL_ROUTINE ||
         inlined_block->call->callee.routine->kind != ROUTINE_PURE))
        return false;
    if (idle_branch_join(graph, block) == NO_BLOCK)
        meet(slice, graph->blocks[block].decider);
    for (ValueId id = graph->blocks[block].values.begin; id < graph->blocks[block].values.end;
         id++) {
        const Value *value = graph_value(graph, id);
        if (value->op.opcode == OP_UNKNOWN || value->op.opcode == OP_ORDERED)
            return false;
        if (!value_is_access(value))
            continue;
        if (!value->op.size && !value->arguments[ACCESS_EXTENT])
            return false;
        meet(slice, value->arguments[ACCESS_ADDRESS]);
        meet(slice, value->arguments[ACCESS_EXTENT]);
    }
    return true;
}

Steering *steering_new(const Graph *graph, int head, const bool *blocks)
{
    Steering *steering = g_new(Steering, 1);
    *steering = (Steering){graph_hold(graph), g_array_new(false, false, sizeof(ValueId)),
                           g_array_new(false, false, sizeof(uint64_t)), true};
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(ValueId));
    g_autofree bool *is_met = g_new0(bool, graph->values->len);
    BackwardSlice slice = {steering, head, blocks, pending, is_met};
    bool is_known = add_exposed_reads(&slice);
    for (int block = 0; is_known && block < graph->inlined->block_count; block++)
        is_known = !has_block(&slice, block) || start_at_block(&slice, block);
    for (guint i = 0; is_known && i < pending->len; i++)
        is_known = follow(&slice, g_array_index(pending, ValueId, i));
    if (!is_known)
        g_clear_pointer(&steering, steering_free);
    return steering;
}

void steering_free(Steering *steering)
{
    graph_free(steering->graph);
    g_array_unref(steering->inputs);
    g_array_unref(steering->loads);
    g_free(steering);
}

bool steering_digest(const Steering *steering, Binding *binding, uint64_t *digest)
{
    for (guint i = 0; i < steering->inputs->len; i++) {
        uint64_t bits;
        ValueId id = g_array_index(steering->inputs, ValueId, i);
        const Value *input = graph_value(steering->graph, id);
        bool is_restored = input->op.opcode == OP_LOAD && input->instruction < 0;
        if (!binding_evaluate(binding, id,
                              is_restored ? EVALUATE_BY_RELOADING : EVALUATE_WITH_SLOTS, &bits))
            return false;
        Linear value = linear_constant((int64_t)bits);
        *digest = linear_digest(&value, *digest);
    }
    return true;
}

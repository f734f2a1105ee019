#include "static/loops/idle_branch.h"

enum { MOST_ARM_BLOCKS = 8, MOST_DEPTH = 6 };

typedef struct {
    const Graph *graph;
    int branch;
    int arms[MOST_ARM_BLOCKS], count;
} Diamond;

static int degree(const FlowGraph *flow, int block)
{
    return flow->first[block + 1] - flow->first[block];
}

/* Returns where the straight line from `block` meets another path, or NO_BLOCK. */
static int add_arm(Diamond *diamond, int block)
{
    const InlinedCfg *inlined = diamond->graph->inlined;
    for (; degree(&inlined->predecessors, block) == 1;
         block = inlined->flow.targets[inlined->flow.first[block]]) {
        if (degree(&inlined->flow, block) != 1 || diamond->count == MOST_ARM_BLOCKS)
            return NO_BLOCK;
        diamond->arms[diamond->count++] = block;
    }
    return block;
}

static bool is_made_from(const Graph *graph, ValueId result, ValueId source, int depth)
{
    const Value *value = graph_value(graph, result);
    if (result == source || depth == 0 || value->is_listed || value_is_access(value))
        return result == source;
    int count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    for (int i = 0; i < count; i++)
        if (arguments[i] != NO_VALUE && is_made_from(graph, arguments[i], source, depth - 1))
            return true;
    return false;
}

static bool is_at_hand(const Diamond *diamond, ValueId id)
{
    const Graph *graph = diamond->graph;
    if (id == NO_VALUE || id == graph->undefined)
        return true;
    const Value *value = graph_value(graph, id);
    for (int i = 0; i < diamond->count; i++)
        if (value->block == diamond->arms[i])
            return true;
    return graph->inlined->forest->loop_of[value->block] == NO_LOOP ||
           is_made_from(graph, graph->blocks[diamond->branch].decider, id, MOST_DEPTH);
}

/* A register that one arm clobbers holds nothing that the program uses. */
static bool is_clobbered(const Graph *graph, ValueId phi)
{
    return phi_argument(graph, phi, 0) == graph->undefined ||
           phi_argument(graph, phi, 1) == graph->undefined;
}

static bool only_computes(const Diamond *diamond, int block, bool is_join)
{
    const Graph *graph = diamond->graph;
    for (ValueId id = graph->blocks[block].values.begin; id < graph->blocks[block].values.end;
         id++) {
        const Value *value = graph_value(graph, id);
        if (is_join && (value->op.opcode != OP_PHI || !value->is_live || is_clobbered(graph, id)))
            continue;
        if (value_is_access(value))
            return false;
        int count;
        const ValueId *arguments = value_arguments(graph, value, &count);
        for (int i = 0; value->is_live && i < count; i++)
            if (!is_at_hand(diamond, arguments[i]))
                return false;
    }
    return true;
}

static bool only_spills(const Graph *graph, int block)
{
    IndexRange range = graph->blocks[block].slot_accesses;
    for (int i = range.begin; i < range.end; i++) {
        const PromotedSlot *slot =
            graph_slot(graph, g_array_index(graph->slot_accesses, SlotAccess, i).slot);
        if (slot->context == NO_CONTEXT || slot->escapes)
            return false;
    }
    return true;
}

int idle_branch_join(const Graph *graph, int block)
{
    const InlinedCfg *inlined = graph->inlined;
    if (degree(&inlined->flow, block) != 2 || graph->blocks[block].decider == NO_VALUE)
        return NO_BLOCK;
    Diamond diamond = {.graph = graph, .branch = block};
    const int *targets = &inlined->flow.targets[inlined->flow.first[block]];
    int join = add_arm(&diamond, targets[0]);
    if (join == NO_BLOCK || join != add_arm(&diamond, targets[1]) ||
        degree(&inlined->predecessors, join) != 2 || inlined->forest->dominator[join] != block)
        return NO_BLOCK;
    for (int i = 0; i < diamond.count; i++)
        if (!only_spills(graph, diamond.arms[i]) ||
            !only_computes(&diamond, diamond.arms[i], false))
            return NO_BLOCK;
    return only_computes(&diamond, join, true) ? join : NO_BLOCK;
}

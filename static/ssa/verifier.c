/* The rules are those of Cytron and others, "Efficiently Computing Static Single Assignment Form
 * and the Control Dependence Graph", and the layout that graph.h and inlined_cfg.h promise. It
 * trusts the dominator tree, and cannot tell whether the values are those of the code. */
#include "static/ssa/verifier.h"

static bool is_value(const Graph *graph, ValueId id)
{
    return id > NO_VALUE && id < (ValueId)graph->values->len;
}

static bool is_available_at_end(const Graph *graph, ValueId id, int block)
{
    return is_value(graph, id) &&
           node_dominates(graph->inlined->forest, graph_value(graph, id)->block, block);
}

static const char *phi_flaw(const Graph *graph, ValueId id)
{
    const Value *phi = graph_value(graph, id);
    const FlowGraph *from = &graph->inlined->predecessors;
    int first = from->first[phi->block];
    if (!phi->is_listed || phi->list.count != from->first[phi->block + 1] - first)
        return "a phi does not have one argument for each predecessor";
    if (id > graph->blocks[phi->block].values.begin &&
        graph_value(graph, id - 1)->op.opcode != OP_PHI)
        return "a phi is not at the start of its block";
    for (int i = 0; i < phi->list.count; i++)
        if (!is_available_at_end(graph, phi_argument(graph, id, i), from->targets[first + i]))
            return "a phi's argument does not dominate its predecessor";
    return NULL;
}

static const char *value_flaw(const Graph *graph, ValueId id)
{
    const Value *value = graph_value(graph, id);
    if (value->op.opcode == OP_PHI)
        return phi_flaw(graph, id);
    int count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    for (int i = 0; i < count; i++) {
        if (arguments[i] == NO_VALUE)
            continue;
        if (!is_available_at_end(graph, arguments[i], value->block))
            return "a use is not dominated by its definition";
        if (arguments[i] >= id)
            return "a use precedes its definition";
    }
    return NULL;
}

static const char *header_flaw(const InlinedCfg *inlined, int loop)
{
    const FlowGraph *from = &inlined->predecessors;
    int header = inlined->forest->loops[loop].header;
    const int *sources = &from->targets[from->first[header]];
    bool is_regular = from->first[header + 1] - from->first[header] == 2 &&
                      !loop_contains(inlined->forest, loop, sources[PHI_INITIAL]) &&
                      loop_contains(inlined->forest, loop, sources[PHI_NEXT]);
    return is_regular ? NULL : "a header does not have one entering edge and then one back edge";
}

static const char *block_flaw(const Graph *graph, int block)
{
    const GraphBlock *own = &graph->blocks[block];
    const LoopForest *forest = graph->inlined->forest;
    for (ValueId id = own->values.begin; id < own->values.end; id++)
        if (graph_value(graph, id)->block != block)
            return "a value lies in another block's run";
    if (own->decider && !is_available_at_end(graph, own->decider, block))
        return "a branch is not dominated by its condition";
    for (int i = own->definitions.begin; i < own->definitions.end; i++)
        if (!is_available_at_end(graph, g_array_index(graph->definitions, Definition, i).value,
                                 block))
            return "a variable holds a value that does not dominate it";
    int loop = forest->loop_of[block];
    return loop != NO_LOOP && forest->loops[loop].header == block
               ? header_flaw(graph->inlined, loop)
               : NULL;
}

static bool runs_cover_values(const Graph *graph)
{
    const LoopForest *forest = graph->inlined->forest;
    ValueId next = 0;
    for (int i = 0; i < forest->order_count; i++) {
        IndexRange run = graph->blocks[forest->order[i]].values;
        if (run.begin != next || run.end < run.begin)
            return false;
        next = run.end;
    }
    return next == (ValueId)graph->values->len;
}

char *graph_flaw(const Graph *graph)
{
    if (graph->problem)
        return NULL;
    if (!runs_cover_values(graph))
        return g_strdup("the blocks' runs do not cover the values in order");
    const LoopForest *forest = graph->inlined->forest;
    for (int i = 0; i < forest->order_count; i++) {
        const char *flaw = block_flaw(graph, forest->order[i]);
        if (flaw)
            return g_strdup_printf("block %d: %s", forest->order[i], flaw);
    }
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++) {
        const char *flaw = value_flaw(graph, id);
        if (flaw)
            return g_strdup_printf("v%d: %s", id, flaw);
    }
    return NULL;
}

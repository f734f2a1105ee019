/* Finds the blocks before and after a machine loop, within one iteration of the loop around it,
 * that belong to the same source statement: sibling loops, and stores or calls on its lines. Needs
 * line numbers. */
#include "fuse/evidence/parts.h"

typedef struct {
    const Graph *graph;
    const LoopForest *forest;
    const LoopCopy *copy;
    int loop;
    uint64_t instance; /* of the function that holds the statement */
} PartSearch;

/* The blocks that lead to or from marked ones in one iteration of the loop around. */
static void spread(const PartSearch *search, bool *marks, bool is_forward)
{
    const InlinedCfg *inlined = search->graph->inlined;
    const FlowGraph *edges = is_forward ? &inlined->flow : &inlined->predecessors;
    const Loop *own = &search->forest->loops[search->loop];
    int barrier = own->parent == NO_LOOP ? NO_BLOCK : search->forest->loops[own->parent].header;
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(int));
    for (int block = 0; block < inlined->block_count; block++)
        if (marks[block])
            g_array_append_val(pending, block);
    for (guint i = 0; i < pending->len; i++) {
        int from = g_array_index(pending, int, i);
        for (int edge = edges->first[from]; edge < edges->first[from + 1]; edge++) {
            int to = edges->targets[edge];
            if (marks[to] || (is_forward ? to : from) == barrier || inlined->blocks[to].is_error ||
                search->forest->position[to] < 0 || !loop_contains(search->forest, own->parent, to))
                continue;
            marks[to] = true;
            g_array_append_val(pending, to);
        }
    }
}

/* The line of the statement's own function that an instruction of the root function comes from. */
static int own_line(const PartSearch *search, int block, int instruction)
{
    size_t count, depth = search->copy->statement.depth;
    CodeAddress code = graph_code_address(search->graph, block, instruction);
    const SourceFrame *frames = debug_frames(code.binary, code.address, &count);
    return depth < count && frames[depth].instance == search->instance ? frames[depth].line : 0;
}

/* Whether a value is computed from the loop's own, as is a total that is stored after it. */
static bool comes_from_loop(const PartSearch *search, ValueId id, int depth)
{
    const Value *value = graph_value(search->graph, id);
    if (loop_contains(search->forest, search->loop, value->block))
        return true;
    int count;
    const ValueId *arguments = value_arguments(search->graph, value, &count);
    for (int i = 0; depth > 0 && value->op.opcode != OP_LOAD && i < count; i++)
        if (arguments[i] && comes_from_loop(search, arguments[i], depth - 1))
            return true;
    return false;
}

static bool stores_for_statement(const PartSearch *search, int block)
{
    enum { FOLDING_DEPTH = 10 };
    const Graph *graph = search->graph;
    const InlinedBlock *inlined_block = &graph->inlined->blocks[block];
    const LoopStatement *statement = &search->copy->statement;
    if (inlined_block->context != 0)
        return false;
    for (ValueId id = graph->blocks[block].values.begin; id < graph->blocks[block].values.end;
         id++) {
        const Value *store = graph_value(graph, id);
        if (store->op.opcode != OP_STORE)
            continue;
        int line = own_line(search, block, store->instruction);
        if (line >= statement->line && line <= MAX(statement->end_line, statement->line) &&
            !comes_from_loop(search, store->arguments[ACCESS_VALUE], FOLDING_DEPTH))
            return true;
    }
    bool calls = inlined_block->code && inlined_block->code->end == BLOCK_CALLS &&
                 !(inlined_block->code->callee.routine &&
                   inlined_block->code->callee.routine->kind == ROUTINE_PURE);
    int line = calls ? own_line(search, block, G_MAXINT) : 0;
    return line > statement->line && line <= statement->end_line;
}

static bool are_alike(const Graph *graph, const Value *first, const Value *second)
{
    Origin left = graph->origins[first->arguments[ACCESS_ADDRESS]],
           right = graph->origins[second->arguments[ACCESS_ADDRESS]];
    return first->op.opcode == second->op.opcode && left.kind == right.kind &&
           left.root == right.root;
}

static bool repeats_accesses(const PartSearch *search, int block)
{
    const Graph *graph = search->graph;
    IndexRange own = graph_loop_values(graph, search->loop);
    for (ValueId id = graph->blocks[block].values.begin; id < graph->blocks[block].values.end;
         id++) {
        bool has_twin = !value_is_access(graph_value(graph, id));
        for (ValueId twin = own.begin; !has_twin && twin < own.end; twin++)
            has_twin = value_is_access(graph_value(graph, twin)) &&
                       are_alike(graph, graph_value(graph, id), graph_value(graph, twin));
        if (!has_twin)
            return false;
    }
    return true;
}

/* Marks the other loops that follow in `parts`, and the headers of those that come before in
 * `earlier`. Returns whether there are any of the latter. */
static bool find_siblings(const PartSearch *search, const GArray *copies, const bool *before,
                          const bool *after, bool *earlier, Parts *parts)
{
    const LoopForest *forest = search->forest;
    bool is_preceded = false;
    for (const LoopCopy *other = (const LoopCopy *)copies->data;
         other < (const LoopCopy *)copies->data + copies->len; other++) {
        int loop = other->cfg != search->copy->cfg || other->loop == NO_LOOP
                       ? NO_LOOP
                       : inlined_loop(search->graph->inlined, other->loop);
        if (loop == NO_LOOP || loop == search->loop || other->instance != search->instance ||
            forest->loops[loop].parent != forest->loops[search->loop].parent)
            continue;
        earlier[forest->loops[loop].header] = before[forest->loops[loop].header];
        is_preceded |= before[forest->loops[loop].header];
        if (!after[forest->loops[loop].header])
            continue;
        g_array_append_val(parts->siblings, other->loop);
        for (int i = forest->loops[loop].begin; i < forest->loops[loop].end; i++)
            parts->has_block[forest->order[i]] = true;
    }
    return is_preceded;
}

static int head_above(const PartSearch *search, int head, int block)
{
    const LoopForest *forest = search->forest;
    while (forest->dominator[head] >= 0 &&
           (!node_dominates(forest, head, block) || !search->graph->inlined->blocks[head].code ||
            forest->loop_of[head] != forest->loops[search->loop].parent))
        head = forest->dominator[head];
    return head;
}

Parts *parts_find(const Graph *graph, const LoopModel *model, const LoopCopy *copy,
                  const GArray *copies)
{
    if (model->loop == NO_LOOP || !copy->statement.line)
        return NULL;
    const LoopForest *forest = graph->inlined->forest;
    const PartSearch search = {graph, forest, copy, model->loop, copy->instance};
    const int count = graph->inlined->block_count, header = forest->loops[model->loop].header;
    g_autofree bool *before = g_new0(bool, count), *after = g_new0(bool, count);
    before[header] = after[header] = true;
    spread(&search, before, false);
    spread(&search, after, true);
    g_autoptr(Parts) parts = g_new(Parts, 1);
    *parts = (Parts){header, g_new0(bool, count), g_array_new(false, false, sizeof(int)),
                     .is_remainder = model->unrolling.factor > 1};
    g_autofree bool *earlier = g_new0(bool, count);
    bool is_preceded = find_siblings(&search, copies, before, after, earlier, parts),
         has_others = false;
    /* The code that leads to an earlier sibling belongs to that sibling's Parts. */
    spread(&search, earlier, false);
    bool may_be_peeled = !is_preceded || model->unrolling.factor > 1;
    for (int block = 0; block < count; block++) {
        if (forest->position[block] < 0 || loop_contains(forest, model->loop, block) ||
            !(after[block] || (before[block] && !earlier[block] && may_be_peeled)) ||
            !(parts->has_block[block] || stores_for_statement(&search, block)))
            continue;
        parts->has_block[block] = has_others = true;
        parts->is_remainder &= repeats_accesses(&search, block);
        if (!after[block])
            parts->head = head_above(&search, parts->head, block);
    }
    if (!has_others)
        return NULL;
    parts->ends_in_remainder = parts->is_remainder && parts->head == header;
    parts->has_block[header] = true;
    spread(&search, parts->has_block, false);
    memset(after, 0, count * sizeof *after);
    after[parts->head] = true;
    spread(&search, after, true);
    for (int block = 0; block < count; block++)
        parts->has_block[block] &= after[block];
    return g_steal_pointer(&parts);
}

void parts_free(Parts *parts)
{
    g_free(parts->has_block);
    g_array_unref(parts->siblings);
    g_free(parts);
}

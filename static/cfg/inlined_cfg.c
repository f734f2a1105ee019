/* Inlines callees into a copy of a function's CFG, those of the innermost loops first, until a
 * budget of instructions is spent. Then it marks the error paths and finds the post-dominators.
 * Unlike a summary of each callee, this keeps what optimised code relies on: registers that survive
 * a local call, and loop state whose address is passed down.
 *
 * Indirect and recursive calls stay calls, as do the routines of the library table. */
#include "static/cfg/inlined_cfg.h"

enum {
    BUDGET_AFTER_OVERFLOW = 1500, /* so that a function with many huge callees stays cheap */
    MAX_CALL_DEPTH = 24,
    MAX_SPARING_CALLEES = 64,
};

typedef struct {
    int from, to;
} InlinedEdge;

typedef struct {
    const InliningRequest *request;
    GArray *contexts, *blocks, *edges;
    int budget;
} Copier;

/* A context's blocks: its entry, its return, the function's own, then two for each loop. */
enum { RETURN_OFFSET = 1, CODE_OFFSET = 2 };

static InlinedContext *context_at(const Copier *copier, int context)
{
    return &g_array_index(copier->contexts, InlinedContext, context);
}

static InlinedBlock *block_at(const Copier *copier, int block)
{
    return &g_array_index(copier->blocks, InlinedBlock, block);
}

static int add_block(Copier *copier, int context, const CfgBlock *code)
{
    InlinedBlock block = {.context = context, .code = code};
    g_array_append_val(copier->blocks, block);
    return (int)copier->blocks->len - 1;
}

static void add_edge(Copier *copier, int from, int to)
{
    InlinedEdge edge = {from, to};
    g_array_append_val(copier->edges, edge);
}

static int preheader_of(const InlinedContext *context, int loop)
{
    return context->entry + CODE_OFFSET + context->cfg->block_count + 2 * loop;
}

/* Edges to a loop's header go by way of its preheader or its latch. */
static int routed(const InlinedContext *context, int from, int to)
{
    const LoopForest *forest = context->cfg->forest;
    int loop = forest->loop_of[to];
    if (loop == NO_LOOP || forest->loops[loop].header != to)
        return context->entry + CODE_OFFSET + to;
    return preheader_of(context, loop) + (from != NO_BLOCK && loop_contains(forest, loop, from));
}

static const Cfg *function_at(const Copier *copier, CodeAddress code)
{
    const Cfg *cfg = cfg_cache_get(copier->request->cfgs, code.binary, code.address);
    return cfg && !cfg->problem && cfg->symbol->address == code.address ? cfg : NULL;
}

static const Cfg *direct_callee(const Copier *copier, Binary *binary, const Callee *callee)
{
    if (callee->address)
        return function_at(copier, (CodeAddress){binary, callee->address});
    for (int i = 0; i < copier->request->library_count; i++) {
        Binary *library = copier->request->libraries[i];
        const Symbol *symbol = binary_export(library, callee->name);
        if (symbol)
            return function_at(copier, (CodeAddress){library, symbol->address});
    }
    return NULL;
}

static int enclosing_copy(const Copier *copier, int context, const Cfg *cfg, int *depth)
{
    for (*depth = 0; context != NO_CONTEXT; context = context_at(copier, context)->parent, ++*depth)
        if (context_at(copier, context)->cfg == cfg)
            break;
    return context;
}

/* gcc keeps values in the scratch registers that a callee and all below it leave alone. */
static uint64_t spared_by(const Copier *copier, const Cfg *callee)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    uint64_t spared = UINT64_MAX;
    g_ptr_array_add(reached, (Cfg *)callee);
    for (guint next = 0; next < reached->len; next++) {
        const Cfg *cfg = reached->pdata[next];
        if (!cfg || next > MAX_SPARING_CALLEES)
            return 0;
        for (const CfgBlock *code = cfg->blocks; code < cfg->blocks + cfg->block_count; code++) {
            for (int i = 0; i < code->instruction_count; i++)
                for (int j = 0; j < code->instructions[i].op_count; j++)
                    if (code->instructions[i].ops[j].result < LOCATION_COUNT)
                        spared &= ~(UINT64_C(1) << code->instructions[i].ops[j].result);
            if (code->end != BLOCK_CALLS && code->end != BLOCK_TAIL_CALLS)
                continue;
            if (code->callee.routine || !code->callee.address)
                return 0;
            const Cfg *below =
                function_at(copier, (CodeAddress){cfg->binary, code->callee.address});
            if (!g_ptr_array_find(reached, below, NULL))
                g_ptr_array_add(reached, (Cfg *)below);
        }
    }
    return spared;
}

static void leave_call(Copier *copier, int block, const CfgBlock *call, CallKind kind, int next)
{
    InlinedBlock *caller = block_at(copier, block);
    caller->ending = ENDS_IN_CALL;
    caller->call = call;
    caller->call_kind = kind;
    if (kind == CALL_RECURSIVE || (kind == CALL_TOO_LARGE && copier->budget >= 0)) {
        Binary *binary = context_at(copier, caller->context)->cfg->binary;
        caller->callee = function_at(copier, (CodeAddress){binary, call->callee.address});
        caller->spared = spared_by(copier, caller->callee);
    }
    add_edge(copier, block, next);
}

static void copy_function(Copier *copier, const Cfg *cfg, int parent, int call_block, int next);

static void copy_call(Copier *copier, int context, int block, int next)
{
    const CfgBlock *call = block_at(copier, block)->code;
    if (call->callee.routine) {
        leave_call(copier, block, call, CALL_ROUTINE, next);
        return;
    }
    if (copier->budget < 0) {
        leave_call(copier, block, call, CALL_TOO_LARGE, next);
        return;
    }
    if (!call->callee.address && !call->callee.name) {
        leave_call(copier, block, call, CALL_INDIRECT, next);
        return;
    }
    const Cfg *callee =
        direct_callee(copier, context_at(copier, context)->cfg->binary, &call->callee);
    int depth, again = enclosing_copy(copier, context, callee, &depth);
    block_at(copier, block)->recursion_target = again;
    if (!callee)
        leave_call(copier, block, call, CALL_UNREADABLE, next);
    else if (again != NO_CONTEXT)
        leave_call(copier, block, call, CALL_RECURSIVE, next);
    else if (depth > MAX_CALL_DEPTH)
        leave_call(copier, block, call, CALL_TOO_LARGE, next);
    else
        copy_function(copier, callee, context, block, next);
}

/* A call of the root function is copied whole or not at all. */
static void copy_root_call(Copier *copier, int block, int next)
{
    guint contexts = copier->contexts->len, blocks = copier->blocks->len;
    guint edges = copier->edges->len;
    int budget = copier->budget;
    copy_call(copier, 0, block, next);
    if (copier->budget >= 0)
        return;
    g_array_set_size(copier->contexts, contexts);
    g_array_set_size(copier->blocks, blocks);
    g_array_set_size(copier->edges, edges);
    copier->budget = MIN(budget * 3 / 4, BUDGET_AFTER_OVERFLOW);
    leave_call(copier, block, block_at(copier, block)->code, CALL_TOO_LARGE, next);
}

static void connect_block(Copier *copier, int index, int node)
{
    const InlinedContext context = *context_at(copier, index);
    const FlowGraph *flow = &context.cfg->flow;
    const CfgBlock *code = &context.cfg->blocks[node];
    int block = context.entry + CODE_OFFSET + node, leave = context.entry + RETURN_OFFSET;
    if (code->end == BLOCK_CALLS || code->end == BLOCK_TAIL_CALLS) {
        int next = code->end == BLOCK_CALLS
                       ? routed(&context, node, flow->targets[flow->first[node]])
                       : leave;
        if (index > 0 || code->callee.routine)
            copy_call(copier, index, block, next);
        else if (copier->request->copy_every_call || context.cfg->forest->loop_of[node] != NO_LOOP)
            copy_root_call(copier, block, next);
        else
            leave_call(copier, block, code, CALL_OUTSIDE_LOOPS, next);
        return;
    }
    if (code->end == BLOCK_RETURNS)
        add_edge(copier, block, leave);
    else if (code->end == BLOCK_BRANCHES)
        block_at(copier, block)->ending = ENDS_IN_BRANCH;
    else if (code->end == BLOCK_SWITCHES)
        block_at(copier, block)->ending = ENDS_IN_DISPATCH;
    for (int edge = flow->first[node]; edge < flow->first[node + 1]; edge++)
        add_edge(copier, block, routed(&context, node, flow->targets[edge]));
}

static int depth_of(const LoopForest *forest, int node)
{
    return forest->loop_of[node] == NO_LOOP ? 0 : forest->loops[forest->loop_of[node]].depth;
}

static void copy_function(Copier *copier, const Cfg *cfg, int parent, int call_block, int next)
{
    int index = (int)copier->contexts->len, deepest = 0;
    const LoopForest *forest = cfg->forest;
    InlinedContext context = {.cfg = cfg, .parent = parent, .call_block = call_block};
    context.entry = add_block(copier, index, NULL);
    int leave = add_block(copier, index, NULL);
    block_at(copier, leave)->ending = ENDS_IN_RETURN;
    if (parent != NO_CONTEXT) {
        context.is_tail_call = block_at(copier, call_block)->code->end == BLOCK_TAIL_CALLS;
        copier->budget -= cfg->instruction_count;
        add_edge(copier, call_block, context.entry);
        add_edge(copier, leave, next);
    }
    g_array_append_val(copier->contexts, context);
    add_edge(copier, context.entry, routed(&context, NO_BLOCK, 0));
    for (int node = 0; node < cfg->block_count; node++)
        add_block(copier, index, &cfg->blocks[node]);
    for (int loop = 0; loop < forest->loop_count; loop++) {
        int header = context.entry + CODE_OFFSET + forest->loops[loop].header;
        add_edge(copier, add_block(copier, index, NULL), header);
        add_edge(copier, add_block(copier, index, NULL), header);
        deepest = MAX(deepest, forest->loops[loop].depth);
    }
    /* The calls of inner loops have the first claim on the budget. */
    for (int depth = deepest; depth >= 0; depth--)
        for (int i = 0; i < forest->order_count; i++)
            if (depth_of(forest, forest->order[i]) == depth)
                connect_block(copier, index, forest->order[i]);
    context_at(copier, index)->end = (int)copier->blocks->len;
}

/* A stable sort by source, which keeps each block's successors in order. */
static FlowGraph flow_of(const GArray *edges, int block_count)
{
    FlowGraph flow = {block_count, g_new0(int, block_count + 2), g_new(int, edges->len + 1)};
    const InlinedEdge *all = (const InlinedEdge *)edges->data;
    for (guint i = 0; i < edges->len; i++)
        flow.first[all[i].from + 2]++;
    for (int block = 0; block < block_count; block++)
        flow.first[block + 2] += flow.first[block + 1];
    for (guint i = 0; i < edges->len; i++)
        flow.targets[flow.first[all[i].from + 1]++] = all[i].to;
    return flow;
}

/* Visiting sources in order puts a header's back edge last. */
static void list_predecessors(InlinedCfg *inlined)
{
    const FlowGraph *flow = &inlined->flow;
    const LoopForest *forest = inlined->forest;
    int count = inlined->block_count, edge_count = flow->first[count];
    FlowGraph from = {count, g_new0(int, count + 2), g_new(int, edge_count + 1)};
    inlined->arrival = g_new0(int, edge_count + 1);
    for (int i = 0; i < forest->order_count; i++)
        for (int edge = flow->first[forest->order[i]]; edge < flow->first[forest->order[i] + 1];
             edge++)
            from.first[flow->targets[edge] + 2]++;
    for (int block = 0; block < count; block++)
        from.first[block + 2] += from.first[block + 1];
    for (int i = 0; i < forest->order_count; i++) {
        int block = forest->order[i];
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            inlined->arrival[edge] = from.first[flow->targets[edge] + 1]++;
            from.targets[inlined->arrival[edge]] = block;
        }
    }
    inlined->predecessors = from;
}

int inlined_count_exits(const InlinedCfg *inlined, int loop)
{
    const LoopForest *forest = inlined->forest;
    const FlowGraph *flow = &inlined->flow;
    int exits = 0;
    for (int i = forest->loops[loop].begin; i < forest->loops[loop].end; i++) {
        int block = forest->order[i];
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            exits += !loop_contains(forest, loop, flow->targets[edge]) &&
                     !inlined->blocks[flow->targets[edge]].is_error;
    }
    return exits;
}

/* Whether a block is entered from a loop nest that also has a normal exit. It is then an error path
 * for every loop that leads there. */
static bool is_panic(const InlinedCfg *inlined, int block, const bool *ends_normally)
{
    const FlowGraph *from = &inlined->predecessors;
    for (int edge = from->first[block]; edge < from->first[block + 1]; edge++) {
        int loop = inlined->forest->loop_of[from->targets[edge]];
        while (loop != NO_LOOP && inlined->forest->loops[loop].parent != NO_LOOP)
            loop = inlined->forest->loops[loop].parent;
        if (loop != NO_LOOP && ends_normally[loop])
            return true;
    }
    return false;
}

/* An error path neither returns nor runs a loop. Where a program ends in exit(), the way out of
 * its last loop looks the same, so a loop with only such exits keeps them. */
static void mark_errors(InlinedCfg *inlined, int return_block)
{
    const LoopForest *forest = inlined->forest;
    const FlowGraph *flow = &inlined->flow;
    for (int i = forest->order_count - 1; i >= 0; i--) {
        int block = forest->order[i];
        bool is_error = block != return_block && forest->loop_of[block] == NO_LOOP;
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            is_error = is_error && inlined->blocks[flow->targets[edge]].is_error;
        inlined->blocks[block].is_error = is_error;
    }
    g_autofree bool *ends_normally = g_new(bool, forest->loop_count + 1);
    for (int loop = 0; loop < forest->loop_count; loop++)
        ends_normally[loop] =
            forest->loops[loop].parent != NO_LOOP || inlined_count_exits(inlined, loop) > 0;
    for (int loop = 0; loop < forest->loop_count; loop++) {
        if (ends_normally[loop])
            continue;
        for (int i = forest->loops[loop].begin; i < forest->loops[loop].end; i++) {
            int block = forest->order[i];
            if (forest->loop_of[block] != loop || inlined->blocks[block].context != 0)
                continue;
            for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
                inlined->blocks[flow->targets[edge]].is_error &=
                    is_panic(inlined, flow->targets[edge], ends_normally);
        }
    }
}

static bool ends_normal_paths(const InlinedCfg *inlined, int block)
{
    if (inlined->forest->position[block] < 0 || inlined->blocks[block].is_error)
        return false;
    for (int edge = inlined->flow.first[block]; edge < inlined->flow.first[block + 1]; edge++)
        if (!inlined->blocks[inlined->flow.targets[edge]].is_error)
            return false;
    return true;
}

/* Joins are the dominators of the reversed graph, whose node 0 stands for every normal end. */
static void find_joins(InlinedCfg *inlined)
{
    const FlowGraph *from = &inlined->predecessors;
    int count = inlined->block_count, used = 0;
    g_autofree int *first = g_new(int, count + 2);
    g_autofree int *targets = g_new(int, from->first[count] + count);
    first[0] = 0;
    for (int block = 0; block < count; block++)
        if (ends_normal_paths(inlined, block))
            targets[used++] = block + 1;
    for (int block = 0; block < count; block++) {
        first[block + 1] = used;
        for (int edge = from->first[block]; edge < from->first[block + 1]; edge++)
            targets[used++] = from->targets[edge] + 1;
    }
    first[count + 1] = used;
    LoopForest *reversed = loop_forest_new(&(FlowGraph){count + 1, first, targets});
    inlined->join = g_new(int, count);
    for (int block = 0; block < count; block++)
        inlined->join[block] = MAX(reversed->dominator[block + 1] - 1, NO_BLOCK);
    loop_forest_free(reversed);
}

static void find_paths(InlinedCfg *inlined, int return_block)
{
    list_predecessors(inlined);
    mark_errors(inlined, return_block);
    find_joins(inlined);
}

InlinedCfg *inlined_cfg_new(const Cfg *root, const InliningRequest *request)
{
    Copier copier = {
        .request = request,
        .contexts = g_array_new(false, false, sizeof(InlinedContext)),
        .blocks = g_array_new(false, false, sizeof(InlinedBlock)),
        .edges = g_array_new(false, false, sizeof(InlinedEdge)),
        .budget = request->budget,
    };
    copy_function(&copier, root, NO_CONTEXT, NO_BLOCK, NO_BLOCK);

    InlinedCfg *inlined = g_new0(InlinedCfg, 1);
    inlined->context_count = (int)copier.contexts->len;
    inlined->block_count = (int)copier.blocks->len;
    inlined->flow = flow_of(copier.edges, inlined->block_count);
    inlined->contexts = (InlinedContext *)g_array_free(copier.contexts, false);
    inlined->blocks = (InlinedBlock *)g_array_free(copier.blocks, false);
    g_array_unref(copier.edges);
    inlined->forest = loop_forest_new(&inlined->flow);
    find_paths(inlined, RETURN_OFFSET);
    return inlined;
}

void inlined_cfg_free(InlinedCfg *inlined)
{
    if (!inlined)
        return;
    loop_forest_free(inlined->forest);
    g_free(inlined->contexts);
    g_free(inlined->blocks);
    g_free(inlined->flow.first);
    g_free(inlined->flow.targets);
    g_free(inlined->predecessors.first);
    g_free(inlined->predecessors.targets);
    g_free(inlined->arrival);
    g_free(inlined->join);
    g_free(inlined);
}

int inlined_block(const InlinedCfg *inlined, int context, int cfg_block)
{
    return inlined->contexts[context].entry + CODE_OFFSET + cfg_block;
}

int inlined_loop(const InlinedCfg *inlined, int cfg_loop)
{
    int header =
        inlined_block(inlined, 0, inlined->contexts[0].cfg->forest->loops[cfg_loop].header);
    if (inlined->forest->position[header] < 0)
        return NO_LOOP;
    int loop = inlined->forest->loop_of[header];
    return loop != NO_LOOP && inlined->forest->loops[loop].header == header ? loop : NO_LOOP;
}

CodeAddress inlined_entry_address(const InlinedCfg *inlined, int block)
{
    while (!inlined->blocks[block].code && inlined->blocks[block].ending == ENDS_PLAINLY)
        block = inlined->flow.targets[inlined->flow.first[block]];
    const CfgBlock *code = inlined->blocks[block].code;
    uint64_t address = code && code->instruction_count ? code->instructions[0].address : 0;
    return (CodeAddress){inlined_binary(inlined, block), address};
}

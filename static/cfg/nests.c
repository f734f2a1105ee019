/* Separates nested loops that a compiler gave one header.
 *
 * In `do { for (...) ... } while (...)` the counter's reset can move to the outer loop's end, so
 * that both loops branch to the same instruction. A `continue` also makes a second back edge, but
 * only in a nest does the path on from the first one restart every counter that ends the loop. */
#include "static/cfg/reshape.h"

enum { MAX_LOOP_BLOCKS = 1024, MAX_LATCHES_TRIED = 8, NO_BLOCK = -1 };

/* A loop, with a guess at the block that ends its inner loop. */
typedef struct {
    const Cfg *cfg;
    int loop, latch;
} NestGuess;

static bool is_after_inner_loop(const NestGuess *nest, int block)
{
    return block != nest->latch && node_dominates(nest->cfg->forest, nest->latch, block);
}

static uint32_t register_bit(int location)
{
    return location < LOCATION_GENERAL_COUNT ? 1U << location : 0;
}

static uint32_t register_read(Argument argument)
{
    return argument.kind == ARGUMENT_LOCATION ? register_bit(argument.location) : 0;
}

/* Sets of general registers. */
typedef struct {
    uint32_t stepped, replaced, tested;
} Usage;

static Usage usage_of(const CfgBlock *block)
{
    Usage usage = {0};
    /* The registers that each value was copied or stepped from, as in `lea a, [i+1]; mov i, a`. */
    uint32_t origins[LOCATION_LIMIT] = {0};
    for (int index = 0; index < block->instruction_count; index++) {
        const Instruction *instruction = &block->instructions[index];
        for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
             op++) {
            uint32_t read = register_read(op->arguments[0]) | register_read(op->arguments[1]);
            if (op->result == LOCATION_FLAGS)
                usage.tested = read;
            bool steps = op->opcode == OP_ADD || op->opcode == OP_SUB;
            uint32_t origin = 0;
            if ((steps || op->opcode == OP_COPY) && op->arguments[0].kind == ARGUMENT_LOCATION)
                origin = read | origins[op->arguments[0].location];
            if (op->result < LOCATION_LIMIT)
                origins[op->result] = origin;
            usage.stepped |= register_bit(op->result) & origin & (steps ? ~0U : ~read);
            usage.replaced |= register_bit(op->result) & ~read;
        }
    }
    return usage;
}

static bool has_edge(const FlowGraph *flow, int from, int to)
{
    for (int edge = flow->first[from]; edge < flow->first[from + 1]; edge++)
        if (flow->targets[edge] == to)
            return true;
    return false;
}

/* Error exits, such as bounds checks, do not count. */
static bool leaves_loop(const NestGuess *nest, int block)
{
    const Cfg *cfg = nest->cfg;
    for (int edge = cfg->flow.first[block]; edge < cfg->flow.first[block + 1]; edge++) {
        int target = cfg->flow.targets[edge];
        if (!loop_contains(cfg->forest, nest->loop, target) &&
            cfg->blocks[target].end != BLOCK_STOPS)
            return true;
    }
    return false;
}

static bool restarts_inner_loop(const NestGuess *nest)
{
    const Cfg *cfg = nest->cfg;
    const Loop *loop = &cfg->forest->loops[nest->loop];
    uint32_t stepped = 0;
    uint32_t restarted = 0;
    uint32_t tested_by_exits = 0;
    for (int position = loop->begin; position < loop->end; position++) {
        int block = cfg->forest->order[position];
        Usage usage = usage_of(&cfg->blocks[block]);
        if (is_after_inner_loop(nest, block)) {
            restarted |= usage.replaced;
        } else {
            stepped |= usage.stepped;
            tested_by_exits |= leaves_loop(nest, block) ? usage.tested : 0;
        }
    }
    uint32_t counters = usage_of(&cfg->blocks[nest->latch]).tested & stepped;
    return counters && ((counters | (tested_by_exits & stepped)) & ~restarted) == 0;
}

/* Gives the last block of the outer loop, or NO_BLOCK where the loop is no nest. */
static int find_nest(NestGuess *nest)
{
    const Cfg *cfg = nest->cfg;
    const Loop *loop = &cfg->forest->loops[nest->loop];
    if (loop->irreducible || loop->header == 0 || loop->end - loop->begin > MAX_LOOP_BLOCKS)
        return NO_BLOCK;
    int last = cfg->forest->order[loop->end - 1];
    for (int position = loop->begin, tried = 0; position < loop->end && tried < MAX_LATCHES_TRIED;
         position++) {
        nest->latch = cfg->forest->order[position];
        if (cfg->blocks[nest->latch].end != BLOCK_BRANCHES || !is_after_inner_loop(nest, last) ||
            !has_edge(&cfg->flow, nest->latch, loop->header))
            continue;
        if (has_edge(&cfg->flow, last, loop->header) && restarts_inner_loop(nest))
            return last;
        tried++;
    }
    return NO_BLOCK;
}

/* Sends the edges that start the inner loop afresh to `outer_header`. */
static void redirect_entries(Cfg *cfg, const NestGuess *nest, int outer_header)
{
    int header = cfg->forest->loops[nest->loop].header;
    for (int block = 0; block < cfg->flow.node_count; block++) {
        if (loop_contains(cfg->forest, nest->loop, block) && !is_after_inner_loop(nest, block))
            continue;
        for (int edge = cfg->flow.first[block]; edge < cfg->flow.first[block + 1]; edge++)
            if (cfg->flow.targets[edge] == header)
                cfg->flow.targets[edge] = outer_header;
    }
}

static void add_outer_header(Cfg *cfg, const NestGuess *nest, int last, GPtrArray *arenas)
{
    static const MicroOp no_ops[1];
    const CfgBlock *end = &cfg->blocks[last];
    Instruction marker = {.address = end->instructions[end->instruction_count - 1].address,
                          .ops = no_ops,
                          .decider = LOCATION_NONE};
    Instruction *instruction = g_memdup2(&marker, sizeof marker);
    g_ptr_array_add(arenas, instruction);
    redirect_entries(cfg, nest, cfg->block_count);
    CfgBlock header = {.instructions = instruction,
                       .instruction_count = 1,
                       .end = BLOCK_FALLS,
                       .is_copy = end->is_copy};
    *cfg_add_block(cfg, header, 1) = cfg->forest->loops[nest->loop].header;
}

bool cfg_separate_nest(Cfg *cfg, GPtrArray *arenas)
{
    for (int loop = 0; loop < cfg->forest->loop_count; loop++) {
        NestGuess nest = {cfg, loop, NO_BLOCK};
        int last = find_nest(&nest);
        if (last != NO_BLOCK) {
            add_outer_header(cfg, &nest, last, arenas);
            return true;
        }
    }
    return false;
}

/* Gathers the source positions of the instructions in and around a machine loop. */
#include "fuse/source/loop_positions.h"

enum { NEARBY_BLOCKS = 8 };

int placed_line(const PlacedInstruction *placed, Position function)
{
    if (!position_lies_in(placed->position, function))
        return 0;
    const SourceFrame *frame = &placed->position.frames[function.count - 1];
    return g_strcmp0(frame->file, position_frame(function)->file) == 0 ? frame->line : 0;
}

static bool only_stops(const Cfg *cfg, int block)
{
    const int *first = cfg->flow.first;
    for (int step = 0; step < NEARBY_BLOCKS && first[block + 1] - first[block] == 1; step++)
        block = cfg->flow.targets[first[block]];
    return cfg->blocks[block].end == BLOCK_STOPS;
}

/* The strongest role that a block's edges give it in a loop. */
static Role role_of_edges(const Cfg *cfg, int loop, int block)
{
    Role role = ROLE_MOVE;
    for (int edge = cfg->flow.first[block]; edge < cfg->flow.first[block + 1]; edge++) {
        int target = cfg->flow.targets[edge];
        if (!loop_contains(cfg->forest, loop, target))
            role = MAX(role, only_stops(cfg, target) ? ROLE_ERROR_EXIT : ROLE_EXIT);
        else if (target == cfg->forest->loops[loop].header)
            role = MAX(role, ROLE_LATCH);
    }
    return role;
}

static PlacedInstruction describe(const Instruction *instruction, Position position)
{
    PlacedInstruction placed = {.position = position,
                                .is_branch = instruction->flow == FLOW_BRANCH};
    if (placed.is_branch || instruction->flow == FLOW_CALL)
        placed.role = ROLE_WORK;
    for (int i = 0; i < instruction->op_count; i++) {
        Opcode opcode = instruction->ops[i].opcode;
        placed.stores |= opcode == OP_STORE;
        if (opcode >= OP_FLOAT_ADD && opcode <= OP_FLOAT_TO_FLOAT)
            placed.role = ROLE_WORK;
    }
    return placed;
}

static void add_block(GArray *placed_instructions, const Cfg *cfg, int loop, int block)
{
    const CfgBlock *code = &cfg->blocks[block];
    for (int i = 0; i < code->instruction_count; i++) {
        const Instruction *instruction = &code->instructions[i];
        size_t count;
        const SourceFrame *frames = debug_frames(cfg->binary, instruction->address, &count);
        if (count == 0 || (count == 1 && frames[0].line == 0))
            continue;
        PlacedInstruction placed = describe(instruction, (Position){frames, (int)count});
        placed.is_own = cfg->forest->loop_of[block] == loop;
        if ((placed.is_branch || instruction->flow == FLOW_JUMP) &&
            loop_contains(cfg->forest, loop, block)) {
            Role role = role_of_edges(cfg, loop, block);
            if (!placed.is_own)
                role = role == ROLE_EXIT ? ROLE_LATCH : ROLE_MOVE;
            placed.role = MAX(placed.role, role);
        }
        g_array_append_val(placed_instructions, placed);
    }
}

GArray *placed_instructions_inside(const Cfg *cfg, int loop)
{
    GArray *placed_instructions = g_array_new(false, false, sizeof(PlacedInstruction));
    for (int at = cfg->forest->loops[loop].begin; at < cfg->forest->loops[loop].end; at++)
        add_block(placed_instructions, cfg, loop, cfg->forest->order[at]);
    return placed_instructions;
}

GArray *placed_instructions_before(const Cfg *cfg, int loop)
{
    GArray *placed_instructions = g_array_new(false, false, sizeof(PlacedInstruction));
    const LoopForest *forest = cfg->forest;
    int block = forest->dominator[forest->loops[loop].header];
    for (int step = 0; step < NEARBY_BLOCKS && block >= 0; step++) {
        if (forest->loop_of[block] == forest->loops[loop].parent)
            add_block(placed_instructions, cfg, loop, block);
        block = forest->dominator[block];
    }
    return placed_instructions;
}

static void append_successors(const Cfg *cfg, int loop, int block, int *blocks, int *count)
{
    const LoopForest *forest = cfg->forest;
    for (int edge = cfg->flow.first[block]; edge < cfg->flow.first[block + 1]; edge++) {
        int target = cfg->flow.targets[edge];
        if (*count < NEARBY_BLOCKS && forest->position[target] >= forest->loops[loop].end &&
            loop_contains(forest, forest->loops[loop].parent, target))
            blocks[(*count)++] = target;
    }
}

GArray *placed_instructions_after(const Cfg *cfg, int loop)
{
    GArray *placed_instructions = g_array_new(false, false, sizeof(PlacedInstruction));
    int blocks[NEARBY_BLOCKS], count = 0;
    for (int at = cfg->forest->loops[loop].begin; at < cfg->forest->loops[loop].end; at++)
        append_successors(cfg, loop, cfg->forest->order[at], blocks, &count);
    for (int i = 0; i < count; i++) {
        add_block(placed_instructions, cfg, loop, blocks[i]);
        append_successors(cfg, loop, blocks[i], blocks, &count);
    }
    return placed_instructions;
}

bool loop_ends_with_parent(const Cfg *cfg, int loop)
{
    const LoopForest *forest = cfg->forest;
    int parent = forest->loops[loop].parent;
    bool parent_has_exit = false;
    for (int at = forest->loops[parent].begin; at < forest->loops[parent].end; at++) {
        if (role_of_edges(cfg, parent, forest->order[at]) != ROLE_EXIT)
            continue;
        if (loop_contains(forest, loop, forest->order[at]))
            return true;
        parent_has_exit = true;
    }
    return !parent_has_exit;
}

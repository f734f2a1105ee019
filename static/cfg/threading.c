/* Joins the two machine loops that jump threading makes of one.
 *
 * In `for (i...) if (i < cut) a; else b;` gcc drops the exit test after `a`, and puts a copy of the
 * header there, which makes `a` an inner loop. A header that only loads and tests can run again
 * after its copy to no effect, so the copy's edges may lead back to it.
 *
 * With a profile, gcc also makes an inner loop of the path that most iterations take. */
#include "static/cfg/reshape.h"

#include "binary/dwarf/debug_info.h"

static bool is_same_instruction(const Instruction *left, const Instruction *right)
{
    bool is_same = left->op_count == right->op_count;
    for (int i = 0; is_same && i < left->op_count; i++) {
        const MicroOp *a = &left->ops[i], *b = &right->ops[i];
        is_same = a->opcode == b->opcode && a->size == b->size && a->result == b->result;
        for (int j = 0; j < 3; j++)
            is_same &= a->arguments[j].location == b->arguments[j].location &&
                       a->arguments[j].value == b->arguments[j].value;
    }
    return is_same;
}

/* Whether a block ends in the header's instructions, in any order, and they can be repeated. */
static bool ends_in_copy(const CfgBlock *block, const CfgBlock *header)
{
    int count = header->instruction_count, first = block->instruction_count - count;
    bool is_input[LOCATION_LIMIT] = {0}, is_written[LOCATION_LIMIT] = {0};
    for (int i = 0; first >= 0 && i < count - 1; i++) {
        const Instruction *original = &header->instructions[i];
        bool is_copied = false;
        for (int j = 0; j < count - 1; j++)
            is_copied |= is_same_instruction(original, &block->instructions[first + j]);
        for (const MicroOp *op = original->ops; op < original->ops + original->op_count; op++) {
            for (const Argument *read = op->arguments; read < op->arguments + 3; read++)
                if (read->kind == ARGUMENT_LOCATION && !is_written[read->location])
                    is_input[read->location] = true;
            if (op->result == LOCATION_NONE || op->opcode >= OP_ORDERED || is_input[op->result])
                return false;
            is_written[op->result] = true;
        }
        if (!is_copied)
            return false;
    }
    return first >= 0;
}

/* An instruction's line in the function that holds a block's branch, or 0. */
static int line_beside(const Cfg *cfg, const CfgBlock *block, const Instruction *instruction)
{
    size_t depth, count;
    const SourceFrame *home = debug_frames(
        cfg->binary, block->instructions[block->instruction_count - 1].address, &depth);
    const SourceFrame *frames = debug_frames(cfg->binary, instruction->address, &count);
    return depth && count >= depth && frames[depth - 1].instance == home[depth - 1].instance
               ? frames[depth - 1].line
               : 0;
}

static int last_line(const Cfg *cfg, const CfgBlock *block)
{
    return line_beside(cfg, block, &block->instructions[block->instruction_count - 1]);
}

/* Whether a block does arithmetic for a line above the given one, as a step of a counter is. */
static bool steps_above(const Cfg *cfg, const CfgBlock *block, int limit)
{
    for (int i = 0; i < block->instruction_count; i++) {
        const Instruction *step = &block->instructions[i];
        int line = line_beside(cfg, block, step);
        for (const MicroOp *op = step->ops; op < step->ops + step->op_count; op++)
            if ((op->opcode == OP_ADD || op->opcode == OP_SUB) &&
                op->result < LOCATION_GENERAL_COUNT && line > 0 && line < limit)
                return true;
    }
    return false;
}

/* The line of a block's branch, if that may leave a loop; otherwise 0. */
static int exit_line(const Cfg *cfg, int loop, int block)
{
    const CfgBlock *code = &cfg->blocks[block];
    const int *targets = &cfg->flow.targets[cfg->flow.first[block]];
    for (int i = 0; code->end == BLOCK_BRANCHES && i < 2; i++)
        if (!loop_contains(cfg->forest, loop, targets[i]) &&
            cfg->blocks[targets[i]].end != BLOCK_STOPS)
            return last_line(cfg, code);
    return 0;
}

/* Where `block` ends both loops by the outer one's test, and the outer header only leads to the
 * inner one, a copy of that header enters the loop and the original ends an iteration. */
static bool join_hot_path(Cfg *cfg, int block, int inner, int outer)
{
    const LoopForest *forest = cfg->forest;
    int header = forest->loops[outer].header, start = forest->loops[inner].header;
    int line = exit_line(cfg, outer, block), copies = 0;
    const int *targets = &cfg->flow.targets[cfg->flow.first[block]];
    if (line == 0 || header == 0 || (targets[0] != start && targets[1] != start) ||
        cfg->blocks[header].end != BLOCK_FALLS ||
        cfg->flow.targets[cfg->flow.first[header]] != start)
        return false;
    for (int i = forest->loops[outer].begin; i < forest->loops[outer].end; i++) {
        if (forest->loop_of[forest->order[i]] != outer)
            continue;
        int other = exit_line(cfg, outer, forest->order[i]);
        if ((other > 0 && other < line) || steps_above(cfg, &cfg->blocks[forest->order[i]], line))
            return false;
        copies += other == line;
    }
    if (copies == 0)
        return false;
    for (int from = 0; from < cfg->block_count; from++)
        for (int edge = cfg->flow.first[from]; edge < cfg->flow.first[from + 1]; edge++)
            if (cfg->flow.targets[edge] == header && !loop_contains(forest, outer, from))
                cfg->flow.targets[edge] = cfg->block_count;
    CfgBlock entry = cfg->blocks[header];
    entry.is_copy = true;
    *cfg_add_block(cfg, entry, 1) = start;
    return true;
}

bool cfg_rejoin_threaded_loop(Cfg *cfg)
{
    const LoopForest *forest = cfg->forest;
    for (int i = 0; i < forest->order_count; i++) {
        int block = forest->order[i], inner = forest->loop_of[block];
        if (inner == NO_LOOP || forest->loops[inner].parent == NO_LOOP)
            continue;
        if (join_hot_path(cfg, block, inner, forest->loops[inner].parent))
            return true;
        int header = forest->loops[forest->loops[inner].parent].header;
        int *targets = &cfg->flow.targets[cfg->flow.first[block]];
        const int *original = &cfg->flow.targets[cfg->flow.first[header]];
        if (cfg->blocks[block].end != BLOCK_BRANCHES || cfg->blocks[header].end != BLOCK_BRANCHES)
            continue;
        /* An inner `while` at the top of a loop has this shape too, but steps no outer counter. */
        bool is_swapped = targets[0] != original[0];
        if (targets[0] == original[is_swapped] && targets[1] == original[!is_swapped] &&
            ends_in_copy(&cfg->blocks[block], &cfg->blocks[header]) &&
            steps_above(cfg, &cfg->blocks[block], last_line(cfg, &cfg->blocks[block]))) {
            targets[0] = targets[1] = header;
            cfg->blocks[block].repeats_header = true;
            return true;
        }
    }
    return false;
}

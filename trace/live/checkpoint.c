#include "trace/live/checkpoint.h"

#include "trace/target/target.h"

/* Whether each instruction that enters the loop leads straight to the header, and runs at no other
 * time. */
static bool has_plain_entries(const TraceQuestion *question, const Watch *shape)
{
    const Cfg *cfg = question->cfg;
    int loop = question->loop,
        head = question->blocks ? question->head : cfg->forest->loops[loop].header;
    for (int from = 0; from < cfg->block_count; from++) {
        const CfgBlock *block = &cfg->blocks[from];
        for (int edge = cfg->flow.first[from]; edge < cfg->flow.first[from + 1]; edge++) {
            const CfgBlock *target = &cfg->blocks[cfg->flow.targets[edge]];
            bool leads_in = !target->instruction_count || !target->instructions->length ||
                            cfg->flow.targets[edge] == head;
            if (leads_in && !loop_contains(cfg->forest, loop, from) &&
                (block->is_copy || block->end == BLOCK_CALLS))
                return false;
        }
    }
    return shape->entries->len > 0 && shape->header != cfg->symbol->address && !cfg->problem;
}

Checkpoint *checkpoint_new_reached(Binary *binary, uint64_t address)
{
    Checkpoint checkpoint = {.kind = CHECK_REACHED, .binary = binary, .address = address};
    return g_memdup2(&checkpoint, sizeof checkpoint);
}

Checkpoint *checkpoint_new(CheckMode kind, const TraceQuestion *question)
{
    Watch *shape = watch_new(question, 0);
    Checkpoint *checkpoint = checkpoint_new_reached(question->cfg->binary, shape->header);
    bool is_catchable = kind != CHECK_AT_ENTRY || has_plain_entries(question, shape);
    checkpoint->kind = is_catchable ? kind : CHECK_BY_TRACE;
    checkpoint->request.question = *question;
    checkpoint->shape = shape;
    return checkpoint;
}

void checkpoint_free(Checkpoint *checkpoint)
{
    g_clear_pointer(&checkpoint->shape, watch_free);
    g_free(checkpoint);
}

void checkpoint_give_up(Checkpoint *checkpoint, const char *gap)
{
    if (checkpoint->kind != CHECK_NOTHING)
        checkpoint->gap = g_intern_string(gap);
    checkpoint->kind = CHECK_NOTHING;
}

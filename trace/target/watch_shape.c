/* Turns a loop of a control-flow graph into the addresses at which a trace enters and leaves it. */
#include "trace/target/target.h"

/* Where nested loops share a header, the outer one has a block with no code. */
static bool is_empty(const CfgBlock *block)
{
    return block->instruction_count == 0 || block->instructions[0].length == 0;
}

static int skip_empty(const Cfg *cfg, int block)
{
    const int *first = cfg->flow.first;
    while (is_empty(&cfg->blocks[block]) && first[block] < first[block + 1])
        block = cfg->flow.targets[first[block]];
    return block;
}

/* What it throws may be caught inside the loop, and otherwise the loop's function is left too. */
static bool only_stops(const Cfg *cfg, int block)
{
    enum { NEARBY_BLOCKS = 8 };
    const int *first = cfg->flow.first;
    for (int step = 0; step < NEARBY_BLOCKS && first[block + 1] - first[block] == 1; step++)
        block = cfg->flow.targets[first[block]];
    return cfg->blocks[block].end == BLOCK_STOPS;
}

static void add_address(GArray *addresses, uint64_t address)
{
    if (!addresses_have(addresses, address))
        g_array_append_val(addresses, address);
}

static void add_edge(Watch *watch, GArray *latches, const TraceQuestion *question, int from, int to,
                     uint64_t bias)
{
    const Cfg *cfg = question->cfg;
    int loop = question->loop;
    const LoopForest *forest = cfg->forest;
    const CfgBlock *source = &cfg->blocks[from], *target = &cfg->blocks[skip_empty(cfg, to)];
    uint64_t branch = source->instructions[source->instruction_count - 1].address + bias;
    uint64_t address = target->instructions[0].address + bias;
    bool is_inside = loop_contains(forest, loop, from);
    if (address != watch->header) {
        if (is_inside && !loop_contains(forest, loop, to) &&
            (!only_stops(cfg, to) || (question->needs_every_exit && !cfg->handlers->len)))
            add_address(watch->exits, address);
    } else if (!is_inside || !loop_contains(forest, loop, to)) {
        add_address(watch->entries, branch);
    } else if (to != forest->loops[loop].header) {
        add_address(watch->inner_latches, branch);
    } else if (source->repeats_header) {
        add_address(watch->header_copies, branch);
    } else {
        add_address(latches, branch);
    }
}

static uint64_t start_of(const Cfg *cfg, int block)
{
    return cfg->blocks[skip_empty(cfg, block)].instructions[0].address;
}

/* The loop or sibling that holds a block, or NO_LOOP. */
static int part_of(const TraceQuestion *question, int block)
{
    for (guint i = 0; i <= question->siblings->len; i++) {
        int loop = i ? g_array_index(question->siblings, int, i - 1) : question->loop;
        if (loop_contains(question->cfg->forest, loop, block))
            return loop;
    }
    return NO_LOOP;
}

static void add_edge_of_parts(Watch *watch, const TraceQuestion *question, int from, int to,
                              uint64_t bias)
{
    const Cfg *cfg = question->cfg;
    const CfgBlock *source = &cfg->blocks[from];
    uint64_t branch = source->instructions[source->instruction_count - 1].address + bias;
    uint64_t address = start_of(cfg, to) + bias;
    int part = part_of(question, from);
    if (!question->blocks[from]) {
        if (address == watch->header)
            add_address(watch->entries, branch);
    } else if (!question->blocks[to]) {
        add_address(watch->exits, address);
    } else if (part != part_of(question, to)) {
        add_address(part == NO_LOOP ? watch->header_copies : watch->part_ends, address);
    } else if (part != NO_LOOP &&
               address == start_of(cfg, cfg->forest->loops[part].header) + bias) {
        add_address(watch->inner_latches, branch);
    }
}

Watch *watch_new(const TraceQuestion *question, uint64_t bias)
{
    const Cfg *cfg = question->cfg;
    int header = question->blocks            ? question->head
                 : question->loop == NO_LOOP ? 0
                                             : cfg->forest->loops[question->loop].header;
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){
        .header = start_of(cfg, header) + bias,
        .is_function = question->loop == NO_LOOP,
        .host = question->host,
        .entries = g_array_new(false, false, sizeof(uint64_t)),
        .inner_latches = g_array_new(false, false, sizeof(uint64_t)),
        .header_copies = g_array_new(false, false, sizeof(uint64_t)),
        .part_ends = g_array_new(false, false, sizeof(uint64_t)),
        .exits = g_array_new(false, false, sizeof(uint64_t)),
        .followed = question->followed,
        .exit_test = question->exit_test ? question->exit_test + bias : 0,
    };
    g_autoptr(GArray) latches = g_array_new(false, false, sizeof(uint64_t));
    for (int from = 0; !watch->is_function && from < cfg->block_count; from++) {
        if (cfg->forest->position[from] < 0 || is_empty(&cfg->blocks[from]))
            continue;
        const CfgBlock *block = &cfg->blocks[from];
        if (question->blocks && question->blocks[from] && block->end >= BLOCK_RETURNS)
            add_address(watch->exits,
                        block->instructions[block->instruction_count - 1].address + bias);
        for (int edge = cfg->flow.first[from]; edge < cfg->flow.first[from + 1]; edge++) {
            int to = cfg->flow.targets[edge];
            if (is_empty(&cfg->blocks[skip_empty(cfg, to)]))
                continue;
            if (question->blocks)
                add_edge_of_parts(watch, question, from, to, bias);
            else
                add_edge(watch, latches, question, from, to, bias);
        }
    }
    g_array_append_vals(watch->header_copies, watch->part_ends->data, watch->part_ends->len);
    /* The graph may have a copy of a latch outside the loop. */
    for (guint i = watch->entries->len; i-- > 0;)
        if (addresses_have(latches, g_array_index(watch->entries, uint64_t, i)))
            g_array_remove_index(watch->entries, i);
    return watch;
}

void watch_free(Watch *watch)
{
    g_array_unref(watch->entries);
    g_array_unref(watch->inner_latches);
    g_array_unref(watch->header_copies);
    g_array_unref(watch->part_ends);
    g_array_unref(watch->exits);
    g_free(watch);
}

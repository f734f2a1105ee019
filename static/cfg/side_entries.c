/* Gives a loop one entry, by copying the code between its other entries and its header.
 *
 * Where an outer loop starts by testing something that does not change, such as an inner loop's
 * bound, gcc may send its first iteration straight to either outcome. The block nearest to all the
 * entries is then that test, and the true header. The copy is like a peeled first iteration. */
#include "static/cfg/reshape.h"

enum { MAX_LOOP_BLOCKS = 128, UNREACHED = -1 };

/* A loop's blocks are known here by their offsets in the forest's order. */
typedef struct {
    Cfg *cfg;
    const Loop *loop;
    int size;
    int block_count; /* before any copy is added */
    bool is_entry[MAX_LOOP_BLOCKS];
} Cycle;

static int block_at(const Cycle *cycle, int member)
{
    return cycle->cfg->forest->order[cycle->loop->begin + member];
}

static int member_of(const Cycle *cycle, int block)
{
    int member = cycle->cfg->forest->position[block] - cycle->loop->begin;
    return member >= 0 && member < cycle->size ? member : UNREACHED;
}

/* Sends the edges from outside the loop to `copy_of` their targets; or, without it, marks those. */
static void visit_entries(Cycle *cycle, const int *copy_of)
{
    FlowGraph *flow = &cycle->cfg->flow;
    for (int block = 0; block < cycle->block_count; block++) {
        if (member_of(cycle, block) != UNREACHED)
            continue;
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            int member = member_of(cycle, flow->targets[edge]);
            if (member != UNREACHED && copy_of)
                flow->targets[edge] = copy_of[member];
            else if (member != UNREACHED)
                cycle->is_entry[member] = true;
        }
    }
}

/* Fills in the steps to each member from those at distance 0, by paths that avoid `barrier`. */
static void spread_distances(const Cycle *cycle, int barrier, int distance[MAX_LOOP_BLOCKS])
{
    const FlowGraph *flow = &cycle->cfg->flow;
    int queue[MAX_LOOP_BLOCKS];
    int queued = 0;
    for (int member = 0; member < cycle->size; member++)
        if (distance[member] == 0)
            queue[queued++] = member;
    for (int next = 0; next < queued; next++) {
        int block = block_at(cycle, queue[next]);
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            int member = member_of(cycle, flow->targets[edge]);
            if (member != UNREACHED && member != barrier && distance[member] == UNREACHED) {
                distance[member] = distance[queue[next]] + 1;
                queue[queued++] = member;
            }
        }
    }
}

static int choose_header(const Cycle *cycle)
{
    int best = 0;
    int least = INT_MAX;
    for (int candidate = 0; candidate < cycle->size; candidate++) {
        int distance[MAX_LOOP_BLOCKS];
        for (int member = 0; member < cycle->size; member++)
            distance[member] = member == candidate ? 0 : UNREACHED;
        spread_distances(cycle, UNREACHED, distance);
        int total = 0;
        for (int member = 0; member < cycle->size; member++)
            total += cycle->is_entry[member] ? distance[member] : 0;
        if (total < least) {
            best = candidate;
            least = total;
        }
    }
    return best;
}

static void copy_block(const Cycle *cycle, int block, const int *copy_of)
{
    Cfg *cfg = cycle->cfg;
    CfgBlock copy = cfg->blocks[block];
    copy.is_copy = true;
    int first = cfg->flow.first[block];
    int count = cfg->flow.first[block + 1] - first;
    int *targets = cfg_add_block(cfg, copy, count);
    for (int index = 0; index < count; index++) {
        int target = cfg->flow.targets[first + index];
        int member = member_of(cycle, target);
        targets[index] = member == UNREACHED ? target : copy_of[member];
    }
}

static void split(Cycle *cycle)
{
    visit_entries(cycle, NULL);
    int header = choose_header(cycle);
    int distance[MAX_LOOP_BLOCKS];
    int copy_of[MAX_LOOP_BLOCKS];
    for (int member = 0; member < cycle->size; member++)
        distance[member] = cycle->is_entry[member] && member != header ? 0 : UNREACHED;
    spread_distances(cycle, header, distance);
    for (int member = 0, next = cycle->block_count; member < cycle->size; member++)
        copy_of[member] = distance[member] == UNREACHED ? block_at(cycle, member) : next++;
    for (int member = 0; member < cycle->size; member++)
        if (distance[member] != UNREACHED)
            copy_block(cycle, block_at(cycle, member), copy_of);
    visit_entries(cycle, copy_of);
}

bool cfg_split_side_entries(Cfg *cfg)
{
    const LoopForest *forest = cfg->forest;
    for (const Loop *loop = forest->loops; loop < forest->loops + forest->loop_count; loop++) {
        int size = loop->end - loop->begin;
        bool is_outermost = loop->parent == NO_LOOP || !forest->loops[loop->parent].irreducible;
        if (loop->irreducible && is_outermost && size <= MAX_LOOP_BLOCKS) {
            split(&(Cycle){cfg, loop, size, cfg->block_count, {0}});
            return true;
        }
    }
    return false;
}

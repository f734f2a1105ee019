/* Follows a loop through branch records. Between two taken branches the processor ran straight on,
 * so the records give every pass through the loop's header. */
#include "fuse/regions/branch_trips.h"

#include <math.h>

enum { FEWEST_ENTRIES = 20 };
static const double TOLERATED_OVERLONG_SHARE = 0.05;

static bool is_in_loop(const Cfg *cfg, int loop, uint64_t address)
{
    int instruction;
    int block = cfg_block_at(cfg, address, &instruction);
    return block >= 0 && loop_contains(cfg->forest, loop, block);
}

/* A branch in another function may belong to a call from the loop, and so says nothing. */
static bool is_around_loop(const Cfg *cfg, int loop, uint64_t address)
{
    int instruction;
    return cfg_block_at(cfg, address, &instruction) >= 0 && !is_in_loop(cfg, loop, address);
}

void branch_trips_observe(BranchTrips *sum, const Cfg *cfg, int loop, uint64_t bias,
                          const Branch *branches, size_t count)
{
    uint64_t header = cfg->blocks[cfg->forest->loops[loop].header].instructions[0].address;
    bool has_been_outside = false;
    uint64_t trips = 0;
    for (size_t i = count; i > 1; i--) {
        uint64_t start = branches[i - 1].to - bias, end = branches[i - 2].from - bias;
        has_been_outside |= is_around_loop(cfg, loop, start);
        trips += has_been_outside && start <= header && header <= end;
        if (!is_around_loop(cfg, loop, end) &&
            !is_around_loop(cfg, loop, branches[i - 2].to - bias))
            continue;
        sum->entries += trips > 0;
        sum->trips += trips;
        trips = 0;
        has_been_outside = true;
    }
    sum->records += count > 1;
    sum->overlong_records += count > 1 && !has_been_outside;
}

double branch_trips_estimate(const BranchTrips *sum)
{
    bool is_sound =
        sum->entries >= FEWEST_ENTRIES &&
        (double)sum->overlong_records <= TOLERATED_OVERLONG_SHARE * (double)sum->records;
    return is_sound ? (double)sum->trips / (double)sum->entries : NAN;
}

#include "fuse/probe_entry.h"

#include <math.h>

enum { ENTRY_SLOT, HEADER_SLOT };
enum { ENTRY_HITS = 2, COUNTING_ENTRY_HITS = 4, HEADER_HITS = 64, FEWEST_CHECKS = 6 };

static bool lacks_instance(const Tally *tally)
{
    return tally->model.assessment.outcome == OUTCOME_IN_DOUBT && !tally->has_unsafe_doubt &&
           tally->whole_instances == 0 && tally->instances[OUTCOME_CARRIES] == 0 &&
           tally->weights[OUTCOME_IN_DOUBT] == 0;
}

bool entry_is_wanted(const Sighting *sighting)
{
    const Tally *tally = &sighting->loop_case->tally;
    return tally->has_model && tally->model.loop != NO_LOOP &&
           sighting->loop_case->checks >= FEWEST_CHECKS &&
           !loop_case_next_pending(sighting->loop_case) &&
           (lacks_instance(tally) || isnan(tally_trips(tally)) || sighting->counted_entries > 0);
}

bool entry_start(const Sighting *sighting, Rig *rig)
{
    uint64_t entry = sighting_entry_address(sighting), header = sighting_header_address(sighting);
    /* The header is for when an entry has shown that no value tells the count. */
    bool counts =
        header && sighting->entry_rounds > 0 &&
        (isnan(tally_trips(&sighting->loop_case->tally)) || sighting->counted_entries > 0);
    rig->requests[ENTRY_SLOT] = sighting_request(sighting, BREAK_ON_EXECUTE, entry,
                                                 counts ? COUNTING_ENTRY_HITS : ENTRY_HITS);
    rig->requests[HEADER_SLOT] = sighting_request(sighting, BREAK_ON_EXECUTE, header, HEADER_HITS);
    rig->requests[HEADER_SLOT].stack_bytes = 0;
    return entry && rig_start(rig, counts ? 2 : 1);
}

bool entry_is_over(Rig *rig)
{
    return rig_poll(rig, ENTRY_SLOT) == rig->requests[ENTRY_SLOT].hit_limit ||
           rig_is_spent(rig, rig->count - 1);
}

static int iterations_between(const Breakpoint *header, uint64_t from_ns, uint64_t until_ns)
{
    size_t count;
    const BreakpointHit *hits = breakpoint_hits(header, &count);
    int iterations = 0;
    for (size_t i = 0; i < count; i++)
        iterations += hits[i].time_ns > from_ns && hits[i].time_ns < until_ns;
    return iterations;
}

/* Counting only the entries that fit in the header's hits would favour short ones, so an entry
 * that outlasts them ends the counting. */
static void count_trips(Sighting *sighting, Rig *rig, const BreakpointHit *entries, size_t count)
{
    uint64_t from_ns, until_ns;
    Tally *tally = &sighting->loop_case->tally;
    breakpoint_coverage(rig->slots[HEADER_SLOT], &from_ns, &until_ns);
    int counted = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        if (entries[i].time_ns < from_ns || entries[i + 1].time_ns > until_ns)
            continue;
        int iterations =
            iterations_between(rig->slots[HEADER_SLOT], entries[i].time_ns, entries[i + 1].time_ns);
        tally_add_trips(tally, iterations * tally->model.unrolling.factor, false, 0);
        counted += iterations > 0;
    }
    sighting->counted_entries = counted;
    if (counted == 0 && rig_is_spent(rig, HEADER_SLOT) && count < COUNTING_ENTRY_HITS)
        sighting->entry_rounds = ENTRY_ROUNDS;
}

void entry_finish(Sighting *sighting, const Examiner *examiner, Rig *rig)
{
    size_t count;
    const BreakpointHit *entries = breakpoint_hits(rig->slots[ENTRY_SLOT], &count);
    g_autofree PlacedHit *placed = g_new(PlacedHit, 1);
    sighting->entry_rounds += count > 0 ? 1 : ENTRY_ROUNDS / 2;
    if (rig->count > HEADER_SLOT) {
        count_trips(sighting, rig, entries, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        hit_place(placed, &entries[i], false, sighting);
        if (placed->place == HIT_IN_FUNCTION && placed->frame == 0)
            loop_case_check(sighting->loop_case, examiner, &placed->observation, 0);
    }
}

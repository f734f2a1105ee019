/* Keeps one Conflict for each watch, kind and pair of instructions, and counts its occurrences. */
#pragma once

#include "trace/analysis/state.h"

enum { MEASURED_DISTANCES = 256 };

/* A Conflict that has not occurred yet, and is in no table. */
Conflict conflict_new(const TraceWalk *walk, const Level *level, DependenceKind kind, SiteId source,
                      uint64_t sink);
/* Finds or adds one. NULL where the table is full. */
Conflict *conflict_look_up(TraceWalk *walk, const Level *level, DependenceKind kind, SiteId source,
                           SiteId sink);
/* The same for a carried register, which it also counts. */
Conflict *conflict_of_register(TraceWalk *walk, int index, int location, uint64_t instruction);
/* `time` is that of the earlier access. */
void conflict_measure_distance(const Level *level, Conflict *conflict, Time time);

/* conflict_look_up() behind a cache of the latest ones at each site. */
static inline Conflict *conflict_find(TraceWalk *walk, const Level *level, DependenceKind kind,
                                      SiteId source, SiteId sink)
{
    guint index = 2 * sink + (kind == DEPENDENCE_ANTI);
    const RecentConflict *recent =
        index < walk->recent->len ? &g_array_index(walk->recent, RecentConflict, index) : NULL;
    if (recent && recent->result == level->result && recent->source == source &&
        recent->conflict->kind == kind)
        return recent->conflict;
    return conflict_look_up(walk, level, kind, source, sink);
}

static inline void conflict_count(const Level *level, Conflict *conflict, uint64_t address,
                                  Time time)
{
    if (conflict->count++ == 0)
        conflict->address = address;
    conflict->lowest = MIN(conflict->lowest, address);
    conflict->highest = MAX(conflict->highest, address);
    if (conflict->last_iteration == level->serial)
        return;
    conflict->last_iteration = level->serial;
    conflict->recurs |=
        level->starts->len > 1 && time >= g_array_index(level->starts, Time, !level->is_resumed);
    /* Each depth of a recursion has its own copy of a local. */
    uint64_t in_frame = address - level->frame.stack_pointer;
    conflict->fixed_starts +=
        address == conflict->first_byte || in_frame == conflict->first_byte_in_frame;
    conflict->first_byte = address;
    conflict->first_byte_in_frame = in_frame;
    if (conflict->iterations++ < MEASURED_DISTANCES)
        conflict_measure_distance(level, conflict, time);
}

#include "trace/analysis/conflict_table.h"

enum { MAX_CONFLICTS = 2048 }; /* for one watch */

Conflict conflict_new(const TraceWalk *walk, const Level *level, DependenceKind kind, SiteId source,
                      uint64_t sink)
{
    const RoutineModel *io = walk->activation->io;
    return (Conflict){
        .kind = kind,
        .source = trace_code_address(walk->code, source),
        .sink = sink,
        .source_rewrites = g_hash_table_contains(
            walk->code->rewrites, GSIZE_TO_POINTER(trace_code_address(walk->code, source))),
        .anchor =
            walk->depth > level->depth
                ? trace_code_address(walk->code, walk_activation_at(walk, level->depth + 1)->site)
                : sink,
        .routine = kind == DEPENDENCE_STATE && io ? io->name : NULL,
        .is_in_internal_io = io && walk->is_in_internal_io,
        .location = NO_REGISTER,
        .lowest = UINT64_MAX,
        .frame = level->frame,
        .is_used = kind == DEPENDENCE_STATE,
    };
}

static void *key_of(const WatchResult *result, DependenceKind kind, SiteId source, SiteId sink)
{
    return GSIZE_TO_POINTER(
        (((uint64_t)result->number << 3 | kind) << SITE_BITS | source) << SITE_BITS | sink);
}

static Conflict *keep(TraceWalk *walk, WatchResult *result, void *key, Conflict conflict)
{
    if (result->conflicts->len == MAX_CONFLICTS) {
        result->has_lost_conflicts = true;
        return NULL;
    }
    Conflict *kept = g_memdup2(&conflict, sizeof conflict);
    g_ptr_array_add(result->conflicts, kept);
    g_hash_table_insert(walk->conflicts, key, kept);
    result->is_carried |= conflict.is_used;
    return kept;
}

Conflict *conflict_look_up(TraceWalk *walk, const Level *level, DependenceKind kind, SiteId source,
                           SiteId sink)
{
    void *key = key_of(level->result, kind, source, sink);
    Conflict *conflict = g_hash_table_lookup(walk->conflicts, key);
    if (!conflict)
        conflict =
            keep(walk, level->result, key,
                 conflict_new(walk, level, kind, source, trace_code_address(walk->code, sink)));
    if (walk->recent->len < 2 * walk->code->sites->len)
        g_array_set_size(walk->recent, 2 * walk->code->sites->len);
    if (conflict)
        g_array_index(walk->recent, RecentConflict, 2 * sink + (kind == DEPENDENCE_ANTI)) =
            (RecentConflict){level->result, source, conflict};
    return conflict;
}

void conflict_measure_distance(const Level *level, Conflict *conflict, Time time)
{
    const Time *starts = &g_array_index(level->starts, Time, 0);
    guint low = 0, high = level->starts->len;
    if (time < starts[0] || level->iterations + 1 != high)
        return;
    while (low + 1 < high) {
        guint middle = (low + high) / 2;
        *(starts[middle] <= time ? &low : &high) = middle;
    }
    uint32_t distance = level->iterations - low;
    if (distance == 0)
        return;
    conflict->least_distance =
        conflict->least_distance ? MIN(conflict->least_distance, distance) : distance;
    conflict->most_distance = MAX(conflict->most_distance, distance);
}

Conflict *conflict_of_register(TraceWalk *walk, int index, int location, uint64_t instruction)
{
    const Level *level = &walk->levels[index];
    void *key = key_of(level->result, DEPENDENCE_PRIVATE, 0, location);
    Conflict *conflict = g_hash_table_lookup(walk->conflicts, key);
    if (!conflict) {
        Conflict added = conflict_new(walk, level, DEPENDENCE_FLOW, 0, instruction);
        added.location = location;
        added.source = location + 1;
        added.least_distance = added.most_distance = 1;
        conflict = keep(walk, level->result, key, added);
    }
    if (conflict)
        conflict_count(level, conflict, 0, NEVER);
    return conflict;
}

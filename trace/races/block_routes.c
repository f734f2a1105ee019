#include "trace/races/block_routes.h"

void block_routes_clear(void *data)
{
    BlockRoutes *block = data;
    g_free(block->routes);
    g_clear_pointer(&block->probes[0], g_array_unref);
    g_clear_pointer(&block->probes[1], g_array_unref);
}

bool tally_has_atomic(const TaskTally *tally, uint64_t address)
{
    return g_hash_table_contains(tally->atomics, GSIZE_TO_POINTER(address));
}

bool host_has_atomic(const HostFrame *frame, uint64_t instruction)
{
    const GPtrArray *tallies = frame->host->tallies;
    for (guint i = 0; i < tallies->len; i++)
        if (tally_has_atomic(tallies->pdata[i], instruction - frame->bias))
            return true;
    return false;
}

bool host_copies(const HostFrame *frame, uint64_t instruction)
{
    const TaskTally *tally = frame->host->copier;
    return tally &&
           g_hash_table_contains(tally->copied_stores, GSIZE_TO_POINTER(instruction - frame->bias));
}

static const Route *find_only_route(const Route **routes, int count)
{
    const Route *only = NULL;
    for (int i = 0; i < count; i++) {
        if (routes[i] && (routes[i]->call_place || (only && !routes_are_alike(only, routes[i]))))
            return NULL;
        only = routes[i] ? routes[i] : only;
    }
    return only;
}

static GArray *list_probes(const BlockNote *note, bool of_slots)
{
    GArray *probes = g_array_new(false, false, sizeof(Probe));
    for (const AccessCheck *check = note->checks; check < note->checks + note->check_count;
         check++) {
        const TraceAccess *access = &note->block->accesses[check->access];
        if (!!(access->flags & TOUCH_IS_SLOT) == of_slots)
            probes_add(probes, access, check->writes ? PLANE_WRITE : PLANE_READ);
    }
    return probes;
}

void block_routes_find(BlockRoutes *known, const HostFrame *frame, const BlockNote *note)
{
    const TraceBlock *block = note->block;
    g_autofree const Route **routes = g_new(const Route *, block->access_count + 1);
    bool has_any = false;
    block_routes_clear(known);
    *known =
        (BlockRoutes){frame->host, .probes = {list_probes(note, false), list_probes(note, true)}};
    for (int i = 0; i <= block->access_count; i++) {
        bool is_last = i == block->access_count;
        uint64_t address = is_last ? block->last : block->address + block->accesses[i].position;
        routes[i] =
            g_hash_table_lookup(frame->host->routes, GSIZE_TO_POINTER(address - frame->bias));
        routes[i] = is_last && routes[i] && !routes[i]->is_anchor ? NULL : routes[i];
        has_any |= routes[i] != NULL;
        known->has_special |= host_has_atomic(frame, address) || host_copies(frame, address);
    }
    known->only_route = find_only_route(routes, block->access_count + 1);
    known->routes = has_any ? g_steal_pointer(&routes) : NULL;
}

/* Maps a ring for each processor and merges their records by time. */
#include "sampler/perf/ring_set.h"

#include "sampler/perf/perf_event.h"
#include "sampler/perf/perf_record.h"
#include "sampler/perf/processors.h"
#include "sampler/perf/ring.h"
#include "sampler/perf/spool.h"

#include <errno.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    KIB = 1024,
    /* Half of the usual limit, which leaves the rest to other tools. */
    WANTED_TOTAL_BYTES = 4096 * KIB,
    ALLOWED_RING_BYTES = 512 * KIB, /* what perf_event_mlock_kb grants each processor by default */
    SMALLEST_RING_BYTES = 16 * KIB,
    SAMPLES_PER_RING = 32,
    SMALLEST_STACK_BYTES = 1 * KIB,
    LARGEST_STACK_BYTES = 32 * KIB,
    CROWD_PER_PROCESSOR = 32, /* threads, whose turns take about as long as a ring lasts */
};

typedef struct {
    int fd;
    Ring *ring;
    bool has_event;
    Event event; /* the oldest record, decoded */
} RingHead;

struct RingSet {
    guint lane_count;
    RingHead *lanes;
    size_t ring_bytes;
    Spool *spool; /* NULL until the reader is at risk of falling behind */
    int64_t threads;
    bool sees_switches, has_lost_records;
};

static void unmap_rings(RingSet *set)
{
    for (guint i = 0; i < set->lane_count; i++)
        g_clear_pointer(&set->lanes[i].ring, ring_unmap);
}

static bool map_rings(RingSet *set)
{
    for (guint i = 0; i < set->lane_count; i++) {
        set->lanes[i].ring = ring_map(set->lanes[i].fd, set->ring_bytes);
        if (!set->lanes[i].ring) {
            unmap_rings(set);
            return false;
        }
    }
    return true;
}

static bool map_largest_rings(RingSet *set, GError **error)
{
    set->ring_bytes = WANTED_TOTAL_BYTES;
    while (set->ring_bytes > ALLOWED_RING_BYTES &&
           set->ring_bytes * set->lane_count > WANTED_TOTAL_BYTES)
        set->ring_bytes /= 2;
    for (; set->ring_bytes >= SMALLEST_RING_BYTES; set->ring_bytes /= 2) {
        if (map_rings(set))
            return true;
    }
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    g_set_error(error, SAMPLER_ERROR, SAMPLER_ERROR_LIMIT,
                "too little locked memory is left for %u sample buffers: `ulimit -l` is %llu KB "
                "and kernel.perf_event_mlock_kb is %d; end other profilers, or run: sudo sysctl "
                "kernel.perf_event_mlock_kb=2048",
                set->lane_count, (unsigned long long)limit.rlim_cur / KIB,
                (int)kernel_setting("perf_event_mlock_kb", 0));
    return false;
}

RingSet *ring_set_new(const GArray *processors, GError **error)
{
    RingSet *set = g_new0(RingSet, 1);
    set->lanes = g_new0(RingHead, processors->len);
    /* The rings belong to idle events of our own, so they outlive any thread of the program. */
    struct perf_event_attr owner = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    for (guint i = 0; i < processors->len; i++) {
        int fd = perf_event_open(&owner, 0, g_array_index(processors, Processor, i).cpu, -1, 0);
        if (fd < 0) {
            perf_event_set_error(error, errno, 0);
            ring_set_free(set);
            return NULL;
        }
        set->lanes[set->lane_count++].fd = fd;
    }
    if (!map_largest_rings(set, error))
        g_clear_pointer(&set, ring_set_free);
    return set;
}

void ring_set_free(RingSet *set)
{
    if (!set)
        return;
    spool_free(set->spool);
    unmap_rings(set);
    for (guint i = 0; i < set->lane_count; i++)
        close(set->lanes[i].fd);
    g_free(set->lanes);
    g_free(set);
}

bool ring_set_may_be_held_small(void)
{
    struct rlimit limit;
    cap_t held = cap_get_proc();
    cap_flag_value_t is_exempt = CAP_CLEAR;
    cap_get_flag(held, CAP_IPC_LOCK, CAP_EFFECTIVE, &is_exempt);
    cap_free(held);
    return !is_exempt && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
           limit.rlim_cur <= WANTED_TOTAL_BYTES;
}

uint32_t ring_set_stack_bytes(const RingSet *set)
{
    return (uint32_t)CLAMP(set->ring_bytes / SAMPLES_PER_RING, SMALLEST_STACK_BYTES,
                           LARGEST_STACK_BYTES);
}

int ring_set_fd(const RingSet *set, guint index)
{
    return set->lanes[index].fd;
}

static const struct perf_event_header *lane_peek(RingSet *set, RingHead *lane)
{
    return set->spool ? spool_peek(set->spool, (guint)(lane - set->lanes)) : ring_peek(lane->ring);
}

static void lane_advance(RingSet *set, RingHead *lane)
{
    lane->has_event = false;
    if (set->spool)
        spool_advance(set->spool, (guint)(lane - set->lanes));
    else
        ring_advance(lane->ring);
}

static void lane_fetch(RingSet *set, RingHead *lane, const struct perf_event_attr *layout)
{
    lane->has_event = false;
    for (const struct perf_event_header *record;
         !lane->has_event && (record = lane_peek(set, lane));) {
        lane->has_event = perf_record_decode(layout, record, &lane->event) == RECORD_DECODED;
        if (!lane->has_event)
            lane_advance(set, lane);
    }
}

/* Only a recording sees switches. An agent's rings last for seconds, and it has a budget. */
static bool note_risk(RingSet *set, const Event *event)
{
    set->threads += (event->kind == EVENT_FORK) - (event->kind == EVENT_EXIT);
    set->sees_switches |= event->kind == EVENT_SWITCH;
    set->has_lost_records |= event->kind == EVENT_LOST;
    return set->sees_switches &&
           (set->has_lost_records || set->threads > (int64_t)CROWD_PER_PROCESSOR * set->lane_count);
}

static void start_spool(RingSet *set, const struct perf_event_attr *layout)
{
    g_autoptr(GPtrArray) rings = g_ptr_array_new();
    for (guint i = 0; i < set->lane_count; i++)
        g_ptr_array_add(rings, set->lanes[i].ring);
    set->spool = spool_new(rings, layout);
}

static void fetch_all(RingSet *set, const struct perf_event_attr *layout)
{
    if (set->spool)
        spool_refill(set->spool);
    for (guint i = 0; i < set->lane_count; i++)
        lane_fetch(set, &set->lanes[i], layout);
}

static RingHead *earliest_lane(RingSet *set)
{
    RingHead *earliest = NULL;
    for (RingHead *lane = set->lanes; lane < set->lanes + set->lane_count; lane++) {
        if (lane->has_event && (!earliest || lane->event.time_ns < earliest->event.time_ns))
            earliest = lane;
    }
    return earliest;
}

void ring_set_drain(RingSet *set, const struct perf_event_attr *layout,
                    void (*deliver)(void *context, Event *event), void *context)
{
    /* Whatever led to an event before this moment, such as the mapping that a sample lies in, is
     * already in some ring. That is not so for later events, which wait for the next call. */
    uint64_t horizon_ns = event_clock_ns();
    fetch_all(set, layout);
    for (RingHead *lane; (lane = earliest_lane(set)) && lane->event.time_ns <= horizon_ns;) {
        bool needs_spool = !set->spool && note_risk(set, &lane->event);
        deliver(context, &lane->event);
        lane_advance(set, lane);
        if (needs_spool) {
            start_spool(set, layout);
            fetch_all(set, layout);
        } else {
            lane_fetch(set, lane, layout);
        }
    }
}

/* Hardware breakpoints and watchpoints, each a perf event with a ring of its own. */
#include "sampler/breakpoint.h"

#include "sampler/perf_event.h"
#include "sampler/perf_record.h"
#include "sampler/ring.h"
#include "sampler/x86_registers.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    HIT_RECORD_BYTES = 184, /* the header, time, registers and the two sizes of the stack copy */
    STACK_BYTES_LIMIT = 60 * 1024,
};

struct Breakpoint {
    struct perf_event_attr attr;
    int fd;
    Ring *ring;
    int hit_limit;
    BreakpointState state;
    uint64_t from_ns, until_ns;
    GArray *hits; /* of BreakpointHit */
};

G_DEFINE_QUARK(kremperf_breakpoint_error, breakpoint_error)

static struct perf_event_attr request_attributes(const BreakpointRequest *request)
{
    static const uint32_t types[] = {
        [BREAK_ON_EXECUTE] = HW_BREAKPOINT_X,
        [BREAK_ON_WRITE] = HW_BREAKPOINT_W,
        [BREAK_ON_READ_OR_WRITE] = HW_BREAKPOINT_RW,
    };
    struct perf_event_attr attr = perf_event_attributes(PERF_TYPE_BREAKPOINT, 0);
    attr.bp_type = types[request->kind];
    attr.bp_addr = request->address;
    attr.bp_len = request->kind == BREAK_ON_EXECUTE ? sizeof(long) : (uint64_t)request->length;
    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = PERF_GENERAL_REGISTERS;
    attr.sample_stack_user = ((uint32_t)MIN(request->stack_bytes, STACK_BYTES_LIMIT) + 7) & ~7U;
    return attr;
}

static void set_open_error(GError **error, int error_number)
{
    BreakpointError code = BREAKPOINT_ERROR_REFUSED;
    const char *cause = g_strerror(error_number);
    if (error_number == ENOSPC) {
        code = BREAKPOINT_ERROR_SLOTS_TAKEN;
        cause = "the thread's debug registers are all in use, perhaps by a debugger";
    } else if (error_number == ESRCH) {
        code = BREAKPOINT_ERROR_THREAD_GONE;
    } else if (error_number == EINVAL) {
        code = BREAKPOINT_ERROR_BAD_ADDRESS;
    }
    g_set_error(error, BREAKPOINT_ERROR, code, "cannot set a hardware breakpoint: %s", cause);
}

static void clear_hit(void *hit)
{
    g_free((void *)((BreakpointHit *)hit)->stack);
}

Breakpoint *breakpoint_open(const BreakpointRequest *request, GError **error)
{
    g_return_val_if_fail(request->hit_limit > 0 && request->tid > 0, NULL);
    struct perf_event_attr attr = request_attributes(request);
    int fd = perf_event_open(&attr, request->tid, -1, -1, 0);
    if (fd < 0) {
        set_open_error(error, errno);
        return NULL;
    }
    size_t needed = (size_t)request->hit_limit * (HIT_RECORD_BYTES + attr.sample_stack_user);
    Ring *ring = ring_map(fd, MAX((size_t)1 << g_bit_storage(needed), (size_t)getpagesize()));
    if (!ring) {
        g_set_error(error, BREAKPOINT_ERROR, BREAKPOINT_ERROR_REFUSED,
                    "too little locked memory for a breakpoint's hits; raise it with: ulimit -l");
        close(fd);
        return NULL;
    }
    Breakpoint *breakpoint = g_new(Breakpoint, 1);
    *breakpoint = (Breakpoint){.attr = attr,
                               .fd = fd,
                               .ring = ring,
                               .hit_limit = request->hit_limit,
                               .state = BREAKPOINT_WAITING,
                               .hits = g_array_new(false, false, sizeof(BreakpointHit))};
    g_array_set_clear_func(breakpoint->hits, clear_hit);
    return breakpoint;
}

void breakpoint_close(Breakpoint *breakpoint)
{
    if (!breakpoint)
        return;
    ring_unmap(breakpoint->ring);
    close(breakpoint->fd);
    g_array_unref(breakpoint->hits);
    g_free(breakpoint);
}

static bool thread_has_gone(const Breakpoint *breakpoint)
{
    struct pollfd watched = {.fd = breakpoint->fd};
    return poll(&watched, 1, 0) > 0 && (watched.revents & POLLHUP);
}

bool breakpoint_arm(Breakpoint *breakpoint)
{
    /* Arming again would succeed, and yet leave an exhausted event silent. */
    if (breakpoint->from_ns != 0 ||
        ioctl(breakpoint->fd, PERF_EVENT_IOC_REFRESH, breakpoint->hit_limit) != 0)
        return false;
    breakpoint->from_ns = event_clock_ns();
    breakpoint->until_ns = UINT64_MAX;
    breakpoint->state = BREAKPOINT_ARMED;
    return breakpoint_poll(breakpoint) != BREAKPOINT_ENDED;
}

static void collect_hits(Breakpoint *breakpoint)
{
    for (const struct perf_event_header *record; (record = ring_peek(breakpoint->ring));
         ring_advance(breakpoint->ring)) {
        Event event;
        if (perf_record_decode(&breakpoint->attr, record, &event) != RECORD_DECODED ||
            event.kind != EVENT_SAMPLE)
            continue;
        const SampleEvent *sample = &event.sample;
        BreakpointHit hit = {event.time_ns, sample->registers,
                             g_memdup2(sample->stack, sample->stack_size), sample->stack_size};
        g_array_append_val(breakpoint->hits, hit);
        breakpoint->from_ns = MIN(breakpoint->from_ns, hit.time_ns);
    }
}

BreakpointState breakpoint_poll(Breakpoint *breakpoint)
{
    bool has_gone = breakpoint->state == BREAKPOINT_ARMED && thread_has_gone(breakpoint);
    collect_hits(breakpoint);
    GArray *hits = breakpoint->hits;
    if (hits->len >= (guint)breakpoint->hit_limit) {
        breakpoint->state = BREAKPOINT_EXHAUSTED;
        breakpoint->until_ns = g_array_index(hits, BreakpointHit, hits->len - 1).time_ns;
    } else if (has_gone) {
        breakpoint->state = BREAKPOINT_ENDED;
        breakpoint->until_ns = event_clock_ns();
    }
    return breakpoint->state;
}

void breakpoint_disarm(Breakpoint *breakpoint)
{
    if (breakpoint->state != BREAKPOINT_ARMED)
        return;
    breakpoint->until_ns = event_clock_ns();
    ioctl(breakpoint->fd, PERF_EVENT_IOC_DISABLE, 0);
    breakpoint->state = BREAKPOINT_WAITING;
    breakpoint_poll(breakpoint);
}

const BreakpointHit *breakpoint_hits(const Breakpoint *breakpoint, size_t *count)
{
    *count = breakpoint->hits->len;
    return (const BreakpointHit *)breakpoint->hits->data;
}

void breakpoint_coverage(const Breakpoint *breakpoint, uint64_t *from_ns, uint64_t *until_ns)
{
    *from_ns = breakpoint->from_ns;
    *until_ns = breakpoint->until_ns;
}

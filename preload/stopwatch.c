/* The wall clock costs tens of nanoseconds to read, the thread's clock hundreds, and its scheduler
 * statistics thousands. Each dearer one is read only when the cheaper one leaves a doubt. */
#include "preload/stopwatch.h"

#include "preload/libc.h"
#include "sampler/sync/switch_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    UNINTERRUPTED_NS = 4000,     /* a shorter lap has no room for two context switches */
    LONGEST_TRUST_NS = 2000000,  /* a hypervisor takes the core without a switch */
    NOTABLE_ABSENCE_NS = 500000, /* less is left to add up before it is explained */
    /* Processor time between fresh readings of the queue, which bounds their cost. */
    STALE_QUEUE_NS = 10000000,
    SLEEPERS_STALE_QUEUE_NS = 500000,
    /* Waits cannot have added more to the queue than they lasted. */
    NOTABLE_WAITING_NS = 2000000,
};

static ptrdiff_t watch_offset;

void stopwatch_watch_switches(void)
{
    watch_offset = switch_watch_offset();
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Raw system calls, because the library's are cancellation points. */
static uint64_t read_queued_ns(void)
{
    int saved_errno = errno;
    char text[80] = "";
    long fd = libc()->syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/schedstat", O_CLOEXEC);
    if (fd >= 0) {
        libc()->syscall(SYS_read, fd, text, sizeof text - 1);
        libc()->syscall(SYS_close, fd);
    }
    uint64_t queued_ns = sync_read_number(text + strcspn(text, " "));
    errno = saved_errno;
    return queued_ns;
}

static bool has_kept_core(const Stopwatch *stopwatch, uint64_t now_ns)
{
    return now_ns - stopwatch->wall_ns <= UNINTERRUPTED_NS ||
           (now_ns - stopwatch->cpu_read_ns <= LONGEST_TRUST_NS &&
            switch_watch_is_intact(switch_watch_at(watch_offset)));
}

/* Returns the lap's processor time, and sets the rest of it. */
static uint64_t lap(Stopwatch *stopwatch, uint64_t *absent_ns)
{
    uint64_t now_ns = read_clock(CLOCK_MONOTONIC);
    uint64_t ran_ns = now_ns - stopwatch->wall_ns;
    if (!has_kept_core(stopwatch, now_ns)) {
        switch_watch_arm(switch_watch_at(watch_offset));
        uint64_t cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
        ran_ns = cpu_ns > stopwatch->cpu_ns ? cpu_ns - stopwatch->cpu_ns : 0;
        /* That reading is often what makes the scheduler see that the time slice is over. */
        now_ns = stopwatch->cpu_read_ns = read_clock(CLOCK_MONOTONIC);
    }
    uint64_t elapsed_ns = now_ns - stopwatch->wall_ns;
    *absent_ns = elapsed_ns > ran_ns + UNINTERRUPTED_NS ? elapsed_ns - ran_ns : 0;
    stopwatch->wall_ns = now_ns;
    stopwatch->cpu_ns += ran_ns;
    return ran_ns;
}

/* Returns how long the thread has waited for a core since the last call. The call itself belongs
 * to no lap: an absence during it would later lack its explanation, and pass for a sleep. */
static uint64_t lap_queue(Stopwatch *stopwatch)
{
    uint64_t before = stopwatch->queued_ns, absent_ns;
    stopwatch->queued_ns = read_queued_ns();
    lap(stopwatch, &absent_ns);
    stopwatch->queued_read_ns = stopwatch->cpu_ns;
    stopwatch->waited_ns = 0;
    return stopwatch->queued_ns > before ? stopwatch->queued_ns - before : 0;
}

void stopwatch_start(Stopwatch *stopwatch)
{
    *stopwatch = (Stopwatch){
        .wall_ns = read_clock(CLOCK_MONOTONIC),
        .cpu_ns = read_clock(CLOCK_THREAD_CPUTIME_ID),
    };
}

void stopwatch_lap_work(Stopwatch *stopwatch, SyncTimes *times)
{
    uint64_t absent_ns;
    times->work += (float)lap(stopwatch, &absent_ns) * 1e-9F;
    stopwatch->absent_ns += absent_ns;
    if (stopwatch->absent_ns < NOTABLE_ABSENCE_NS)
        return;
    uint64_t queued_ns = lap_queue(stopwatch);
    if (queued_ns > stopwatch->absent_ns)
        queued_ns = stopwatch->absent_ns;
    times->delay += (float)queued_ns * 1e-9F;
    times->sleep += (float)(stopwatch->absent_ns - queued_ns) * 1e-9F;
    stopwatch->has_slept = queued_ns < stopwatch->absent_ns / 2;
    stopwatch->absent_ns = 0;
}

/* Waiting for a core after a wake-up must not be taken to explain a later sleep. */
static bool is_queue_stale(const Stopwatch *stopwatch)
{
    uint64_t age_ns = stopwatch->cpu_ns - stopwatch->queued_read_ns;
    if (stopwatch->has_slept)
        return age_ns > SLEEPERS_STALE_QUEUE_NS;
    return age_ns > STALE_QUEUE_NS && stopwatch->waited_ns > NOTABLE_WAITING_NS;
}

float stopwatch_lap_wait(Stopwatch *stopwatch)
{
    uint64_t absent_ns;
    uint64_t ran_ns = lap(stopwatch, &absent_ns);
    stopwatch->waited_ns += absent_ns;
    if (absent_ns > 0 && is_queue_stale(stopwatch)) {
        lap_queue(stopwatch);
        stopwatch->absent_ns = 0;
    }
    return (float)ran_ns * 1e-9F;
}

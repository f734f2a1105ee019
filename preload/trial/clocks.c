/* Makes every clock run fast for one serial run, so that each time and date that the program prints
 * is sure to differ, and is known not to be a part of its answer. */
#include "preload/trial/attachment.h"

#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

enum { SPEED = 37, NS = 1000000000, DATE_SHIFT_SECONDS = 400 * 86400 + 3661 };

static uint64_t gained_nanoseconds(void)
{
    static _Atomic uint64_t start;
    if (!attached_board() || !attached_board()->skews_clocks)
        return 0;
    uint64_t now = true_nanoseconds(), unset = 0;
    atomic_compare_exchange_strong(&start, &unset, now - 1000000);
    return (now - start) * SPEED;
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = NEXT(clock_gettime)(clock, time);
    uint64_t gained = gained_nanoseconds();
    if (status != 0 || !gained)
        return status;
    gained += (uint64_t)time->tv_nsec;
    time->tv_sec += (time_t)(gained / NS) + (clock == CLOCK_REALTIME ? DATE_SHIFT_SECONDS : 0);
    time->tv_nsec = (long)(gained % NS);
    return 0;
}

static void advance(struct timeval *time, time_t shift)
{
    uint64_t gained = gained_nanoseconds();
    if (gained)
        timeradd(time,
                 &((struct timeval){(time_t)(gained / NS) + shift, (long)(gained % NS / 1000)}),
                 time);
}

EXPORTED int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    int status = NEXT(gettimeofday)(time, zone);
    /* The declaration says that it is never NULL, but the kernel allows that. */
    struct timeval *volatile given = time;
    if (status == 0 && given)
        advance(given, DATE_SHIFT_SECONDS);
    return status;
}

EXPORTED time_t time(time_t *copy)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return copy ? *copy = now.tv_sec : now.tv_sec;
}

EXPORTED clock_t clock(void)
{
    return NEXT(clock)() + (clock_t)(gained_nanoseconds() / (NS / CLOCKS_PER_SEC));
}

EXPORTED clock_t times(struct tms *used)
{
    clock_t ticks = NEXT(times)(used);
    clock_t gained = (clock_t)(gained_nanoseconds() / (uint64_t)(NS / sysconf(_SC_CLK_TCK)));
    if (used)
        used->tms_utime += gained, used->tms_stime += gained;
    return ticks + gained;
}

/* Threads take memory, so the peak is no part of the answer either. */
EXPORTED int getrusage(__rusage_who_t who, struct rusage *usage)
{
    int status = NEXT(getrusage)(who, usage);
    if (status == 0 && gained_nanoseconds()) {
        advance(&usage->ru_utime, 0);
        advance(&usage->ru_stime, 0);
        usage->ru_maxrss *= SPEED;
    }
    return status;
}

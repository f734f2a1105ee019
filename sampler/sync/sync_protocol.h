/* What the preloaded library tells the recorder, through one ring in shared memory.
 *
 * A thread writes a post before it acts, and a wake after it has woken. So the ring's order is an
 * order in which things could have happened: no wake comes before its cause. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* Holds the recorder's sync_seccomp_depth(), a colon, and the path of the ring. */
#define SYNC_RING_VARIABLE "KREMPERF_SYNC_RING"
#define SYNC_RING_MAGIC UINT64_C(0x31636e7973706b00)

/* The number after any blanks. From glibc 2.38, strtoull links to a name that musl lacks. */
static inline uint64_t sync_read_number(const char *text)
{
    uint64_t number = 0;
    for (text += strspn(text, " \t"); *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

/* From the text of /proc/PID/status: how many filters it has or, before Linux 5.9, its mode. */
static inline uint64_t sync_seccomp_depth(const char *status)
{
    const char *line = strstr(status, "\nSeccomp_filters:");
    line = line ? line : strstr(status, "\nSeccomp:");
    return line ? sync_read_number(strchr(line, ':') + 1) : 0;
}

enum { SYNC_RING_EVENTS = 1 << 16 };

/* Names an event: one more than its position in the ring's history. 0 names none. */
typedef uint32_t SyncTicket;

/* Each event reports a thread's work since its last one, and what it did next. */
typedef enum {
    SYNC_WORK,          /* nothing */
    SYNC_HELD,          /* the work was done holding the lock `object`, taken `count` times */
    SYNC_PIECES,        /* the work was `count` loop chunks or tasks, open to any team member */
    SYNC_START,         /* the thread began, created by `ticket` */
    SYNC_EXIT,          /* it ended; `object` is what a join names it by */
    SYNC_PROCESS_START, /* by fork or exec */
    SYNC_PROCESS_EXIT,
    SYNC_DETACH,    /* the process will report no more */
    SYNC_MARK,      /* it made something that others will name by this event's ticket */
    SYNC_FOLLOW,    /* it took up what `ticket` made */
    SYNC_JOIN_TEAM, /* the same, for an OpenMP team */
    SYNC_IDLE,      /* it went back to its OpenMP runtime */
    SYNC_WAIT,      /* it began to wait on a condition, semaphore, futex or thread */
    SYNC_WOKEN,     /* the wait on a condition or futex ended */
    SYNC_TIMED_OUT, /* a wait ended with no cause in the program */
    SYNC_JOINED,
    SYNC_SIGNAL,
    SYNC_BROADCAST,
    SYNC_OVERTAKEN, /* the broadcast `ticket` came before it could begin to wait */
    SYNC_MISSED, /* it was elsewhere when `ticket` was broadcast on a condition that it waits on */
    SYNC_GIVE,   /* it raised a semaphore */
    SYNC_TAKEN,  /* it lowered one, leaving `count` */
    SYNC_ARRIVE, /* at a barrier */
    SYNC_DEPART,
    SYNC_KIND_COUNT,
} SyncKind;

enum {
    SYNC_SPINS = 1 << 0,         /* waiters spin, and so resume at once */
    SYNC_SHARED = 1 << 1,        /* the lock was held for reading */
    SYNC_NEVER_BLOCKED = 1 << 2, /* the wait took time only if the thread lost its core */
};

/* In seconds. */
typedef struct {
    float work;     /* processor time outside synchronisation calls */
    float overhead; /* processor time inside them, spinning apart */
    float sleep;    /* blocked on something else: a timer, a file, another process */
    float delay;    /* ready to work, but without a core */
} SyncTimes;

typedef struct {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t cpu_ns;  /* the thread's processor time so far */
    uint64_t object;
    uint64_t site; /* an address in the code that did it */
    SyncTimes times;
    int32_t pid, tid;
    SyncTicket ticket;
    uint32_t count;
    uint8_t kind, flags;
} SyncEvent;

typedef struct {
    _Atomic SyncTicket written; /* the event's ticket, once it is whole */
    SyncEvent event;
} SyncSlot;

/* Writers never wait: they drop what does not fit. */
typedef struct {
    uint64_t magic;
    uint64_t watch_sees_sleep; /* on this kernel; see switch_watch.h */
    _Atomic uint64_t dropped;
    _Alignas(64) _Atomic uint64_t claimed;
    _Alignas(64) _Atomic uint64_t consumed;
    _Alignas(64) SyncSlot slots[SYNC_RING_EVENTS];
} SyncRing;

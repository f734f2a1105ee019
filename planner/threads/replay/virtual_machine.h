/* The machine that a script is replayed on, and the times that a replay finds. */
#pragma once

#include <glib.h>

enum { UNLIMITED_CORES = 1 << 20 };

/* Crovella and LeBlanc's lost cycles. A replay finds the first three. */
typedef enum {
    LOSS_IMBALANCE,
    LOSS_INSUFFICIENT,
    LOSS_SYNCHRONIZATION,
    LOSS_COMMUNICATION,
    LOSS_CONTENTION,
    LOSS_COUNT,
} Loss;

typedef enum {
    ACTIVITY_WORK,
    ACTIVITY_LOCK,  /* waiting for a lock, or being woken */
    ACTIVITY_WAIT,  /* for other threads */
    ACTIVITY_SLEEP, /* on a timer, a file or another process */
    ACTIVITY_COUNT,
    ACTIVITY_NONE = ACTIVITY_COUNT, /* before its start, or after its end */
} Activity;

typedef struct {
    double start, end;
    int thread, stretch;
    Activity activity;
} Slice;

typedef struct {
    int cores;
    /* Seconds to add to the usual cost of waking a thread or handing over a lock. */
    double friction;
    const double *work_scales; /* optional: a factor for the work of each stretch */
    GArray *slices;            /* optional: receives a timeline, of Slice */
} VirtualMachine;

typedef struct {
    double work;
    double lost[LOSS_COUNT];
    double on_critical_path;
} StretchTimes;

typedef struct {
    double work;
    double seconds[ACTIVITY_COUNT];
} ThreadTimes;

/* Work and losses are in core-seconds, and add up to cores x seconds. */
typedef struct {
    double seconds;
    double work;
    double lost[LOSS_COUNT];
    double asleep; /* the insufficient parallelism during which no thread ran at all */
    StretchTimes *stretches;
    ThreadTimes *threads;
    double *seconds_by_demand; /* by how many threads wanted a core or a lock */
} VirtualRun;

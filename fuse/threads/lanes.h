/* The threads of a recording, and the steps that each adds to the log. */
#pragma once

#include "fuse/threads/step_log.h"
#include "sampler/sync/sync_protocol.h"
#include "sampler/thread_clock.h"

/* One thread. In a run with very many, a lane whose thread has ended goes to a later one. */
typedef struct {
    TracedThread thread;
    uint32_t index;
    bool is_traced;  /* it reports for itself; the others are known only by their clocks */
    bool is_waiting; /* so whatever processor time it uses is not work */
    bool has_ended;
    uint32_t last_step;
    double logged_time;     /* when it last reported, or was read */
    uint64_t logged_cpu_ns; /* its clock at that time */
    float advance;          /* work logged from its clock, that its own reports will repeat */
    float overhead;         /* not yet in a step */
    ThreadClock clock;      /* the latest reading */
    uint64_t logged_queued_ns;
    uint64_t last_site;
    /* What it waits on, and the number of the first step that could have ended the wait. */
    uint64_t awaited;
    uint32_t wait_step;
    bool was_posted_to;
    uint64_t dispatched; /* the condition on which it last broadcast */
} Lane;

/* What a Stretch is known by until its addresses get names. */
typedef struct {
    uint32_t lane;
    int pid;
    uint64_t site;
    uint64_t lock; /* the first that it held, or 0 */
} StretchKey;

typedef struct {
    StepLog *log;
    uint64_t origin_ns; /* time 0 of the trace */
    double latest_time;
    double reported_work;
    double untraced_work; /* of threads that do not report */
    GPtrArray *all;       /* of Lane */
    GHashTable *by_tid;   /* the latest lane of each */
    GQueue ended;         /* lanes, oldest first */
    GPtrArray *stretches; /* of StretchKey */
    GHashTable *stretch_numbers;
} Lanes;

Lanes *lanes_new(uint64_t origin_ns);
void lanes_free(Lanes *lanes);

double lanes_time(const Lanes *lanes, uint64_t time_ns);
/* A thread's lane, which is new if it has none or its last one has ended. */
Lane *lanes_get(Lanes *lanes, int pid, int tid);
void lanes_end(Lanes *lanes, Lane *lane);
void lanes_end_process(Lanes *lanes, int pid);
void lanes_fall_back_on_clocks(Lanes *lanes, int pid);

/* Logs the work that an event reports, and returns its step. */
TraceStep *lanes_log_work(Lanes *lanes, Lane *lane, const SyncEvent *event);
/* Notes an event that reports nothing but overhead. */
void lanes_log_wake(Lanes *lanes, Lane *lane, const SyncEvent *event);
/* A step with no work. */
TraceStep *lanes_add_step(Lanes *lanes, Lane *lane);
/* A step on which to put the thread's next wait: its last one, if that ends in none. */
TraceStep *lanes_open_step(Lanes *lanes, Lane *lane);

/* Takes a reading, and logs it if the thread does not report for itself. */
void lanes_read_clock(Lanes *lanes, const ThreadClock *clock);
/* Logs what the latest readings show beyond the threads' own reports, and ends a segment. */
void lanes_end_segment(Lanes *lanes);

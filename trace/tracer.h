/* Answers questions about loops and calls by tracing snapshots of the program, on a thread of its
 * own. This is the way into trace/.
 *
 * A snapshot trails the program. It runs natively from one loop in question to the next, and is
 * traced there for a window of some million instructions. */
#pragma once

#include "trace/target/question.h"

typedef struct Tracer Tracer;

Tracer *tracer_new(const TracerOptions *options);
void tracer_free(Tracer *tracer);

TraceRequest *tracer_ask(Tracer *tracer, const TraceQuestion *question);
/* Tells it of instructions, as an array of ELF addresses, that only count or add up. */
void tracer_add_free_instructions(Tracer *tracer, Binary *binary, const GArray *addresses);

/* One sample of a process that may still be running. */
typedef struct {
    pid_t pid, tid;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    double seconds;
    const LoadedImage *images;
    int image_count;
    bool is_live;
    bool is_crowded; /* the program has work for every core */
} TracerSample;

/* Lets it take a first snapshot of a program that it has not met. One that has only just
 * started has no images yet. */
void tracer_meet(Tracer *tracer, const TracerSample *sample);
/* `requests` are those whose code the sample is in. The caller's processors become the tracer's. */
void tracer_add_sample(Tracer *tracer, const TracerSample *sample, TraceRequest *const *requests,
                       int count);
/* For when no more samples will come: returns once the snapshots have caught up, or a fraction of a
 * second after `end_ns`. */
void tracer_finish(Tracer *tracer, uint64_t end_ns);

/* Why the request has no answer, as an interned clause. */
const char *tracer_obstacle(const TraceRequest *request);
/* Those taken since the last call. */
int tracer_take_snapshot_count(Tracer *tracer);

/* How a recorder works, and the callbacks that receive its samples. */
#pragma once

#include "fuse/verdict/collector.h"
#include "sampler/event.h"

/* A sample, once it has its place in a tree. */
typedef struct {
    pid_t pid, tid;
    uint64_t time_ns;
    double seconds;
    const Observation *observation; /* its binaries live as long as the recorder */
    int group;
    int node; /* its innermost region, for recorder_region_of() */
} PlacedSample;

typedef struct {
    CollectorOptions collector;
    /* The processes exist on this machine now, so their files, stacks and memory may be read.
     * Otherwise files are found by path and checked by build id, and feeding waits for the
     * worker. */
    bool is_live;
    bool steps_aside; /* keep off the processor of a program that has one working thread */
    /* Leave samples queued until the end, or until they add up, so that reading debug information
     * takes no core from a short run whose threads are being timed. */
    bool holds_back;
    /* Let samples add up before the worker places them. At a low rate, its caches are cold at each
     * start, and that is most of its cost. */
    bool gathers;
    /* Optional. Each group of processes has its own tree. Asked on the feeding thread at a
     * process's first sample after a fork or an exec; without it, all are in group 0. */
    int (*group_of)(void *context, pid_t pid, const char *executable);
    /* Optional. Called on the worker for each user-mode sample. */
    void (*on_placed)(void *context, const PlacedSample *sample);
    /* Optional. Called on the worker before it reads a sample's code, with the innermost image
     * that is not the system's. */
    void (*on_reading)(void *context, const Image *image);
    /* Optional. Called now and then while a profile is waited for, with counts of samples. */
    void (*on_catching_up)(void *context, guint done, guint total);
    void *context;
    FileOpener opener; /* optional: for a process that may not open files itself */
} RecorderOptions;

/* Gathers the evidence about each loop while samples arrive. A Collector belongs to one thread. */
#pragma once

#include "fuse/evidence/observation.h"
#include "fuse/verdict/sampled_function.h"
#include "profile/profile.h"
#include "static/code.h"

typedef struct Collector Collector;
/* One machine loop in one calling context. The Collector owns it. */
typedef struct SampledLoop SampledLoop;

typedef struct {
    /* The most snapshots to take; negative for as many as their cost allows. With 0 the process is
     * not read either. */
    int probe_budget;
    /* Not 0 where samples never stop: the share of one core that all its work may take. */
    double endless_share;
} CollectorOptions;

Collector *collector_new(CfgCache *cfgs, const CollectorOptions *options);
void collector_free(Collector *collector);

SampledLoop *collector_add_loop(Collector *collector, const Cfg *cfg, int loop,
                                const LoopStatement *statement);

/* A loop that a sample lies in, and the index of the frame that is running it. */
typedef struct {
    SampledLoop *sampled_loop;
    int frame;
} ActiveLoop;

/* Takes a sample first, before its code is read. One with no frames stands for a program's start.
 */
void collector_meet(Collector *collector, const Observation *observation);
/* Takes it for each hot function that it lies in. */
void collector_observe_tasks(Collector *collector, SampledFunction *sampled_function,
                             const Observation *observation, const ActiveFunction *active);
/* Then takes it with its loops, outermost first. The cost is bounded and usually microseconds. */
void collector_observe(Collector *collector, const Observation *observation,
                       const ActiveLoop *loops, int loop_count);
/* For when no sample is waiting. */
void collector_rest(Collector *collector);
/* Lets the snapshots catch up with a program that ended at a time on CLOCK_MONOTONIC. */
void collector_finish(Collector *collector, uint64_t end_ns);

/* The finding for a source loop, from the machine loops that the compiler made of it. */
Finding collector_conclude(Collector *collector, SampledLoop *const *sampled, int sampled_count);
/* Weakens a proof that may not hold for the loop's other copies. */
void collector_check_proof(Collector *collector, Binary *binary, const Site *site,
                           Finding *finding);
Finding collector_conclude_tasks(Collector *collector, const SampledFunction *sampled_function);
/* Adds the snapshots since the last report. */
void collector_report(Collector *collector, Profile *profile);

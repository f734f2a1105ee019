/* Gathers the evidence about each loop while samples arrive. A Judge belongs to one thread. */
#pragma once

#include "fuse/observation.h"
#include "fuse/task_case.h"
#include "profile/profile.h"
#include "static/cfg.h"
#include "static/statement.h"

typedef struct Judge Judge;
/* One machine loop in one calling context. The Judge owns it. */
typedef struct LoopCase LoopCase;

typedef struct {
    /* The most snapshots to take; negative for as many as their cost allows. With 0 the process is
     * not read either. */
    int probe_budget;
    /* Not 0 where samples never stop: the share of one core that all its work may take. */
    double endless_share;
} JudgeOptions;

Judge *judge_new(CfgCache *cfgs, const JudgeOptions *options);
void judge_free(Judge *judge);

LoopCase *judge_open_case(Judge *judge, const Cfg *cfg, int loop, const LoopStatement *statement);

/* A loop that a sample lies in, and the index of the frame that is running it. */
typedef struct {
    LoopCase *loop_case;
    int frame;
} ActiveLoop;

/* Takes a sample first, before its code is read. One with no frames stands for a program's start.
 */
void judge_meet(Judge *judge, const Observation *observation);
/* Takes it for each hot function that it lies in. */
void judge_observe_tasks(Judge *judge, TaskCase *task_case, const Observation *observation,
                         const ActiveFunction *active);
/* Then takes it with its loops, outermost first. The cost is bounded and usually microseconds. */
void judge_observe(Judge *judge, const Observation *observation, const ActiveLoop *loops,
                   int loop_count);
/* For when no sample is waiting. */
void judge_rest(Judge *judge);
/* Lets the snapshots catch up with a program that ended at a time on CLOCK_MONOTONIC. */
void judge_finish(Judge *judge, uint64_t end_ns);

/* The finding for a source loop, from the machine loops that the compiler made of it. */
Finding judge_conclude(Judge *judge, LoopCase *const *cases, int case_count);
/* Weakens a proof that may not hold for the loop's other copies. */
void judge_check_proof(Judge *judge, Binary *binary, const Site *site, Finding *finding);
Finding judge_conclude_tasks(Judge *judge, const TaskCase *task_case);
/* Adds the snapshots since the last report. */
void judge_report(Judge *judge, Profile *profile);

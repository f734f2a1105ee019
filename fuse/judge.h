/* Gathers the evidence about each loop while samples arrive, and gives the verdicts. A Judge
 * belongs to one thread. */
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
    bool read_memory; /* tables and invariants may be read from the live process */
    int probe_budget; /* breakpoint hits to spend; 0 for none, negative for the default */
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

/* Takes one sample and its loops, outermost first. The cost is bounded and usually microseconds. */
void judge_observe(Judge *judge, const Observation *observation, const ActiveLoop *loops,
                   int loop_count);
/* Takes the same sample for each hot function that it lies in. */
void judge_observe_tasks(Judge *judge, TaskCase *task_case, const Observation *observation,
                         const ActiveFunction *active);
/* Does one piece of the costly work, for when no sample is waiting. Returns the milliseconds
 * until it has more to do: 0 for at once, -1 for not before the next sample. */
int judge_work(Judge *judge);

/* The finding for a source loop, from the machine loops that the compiler made of it. */
Finding judge_conclude(Judge *judge, LoopCase *const *cases, int case_count);
/* Adds the breakpoint hits since the last report, and a note if breakpoints could not be had. */
void judge_report(Judge *judge, Profile *profile);

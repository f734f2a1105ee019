/* One loop or recursion of the source under `verify`, and what the run makes of its findings. */
#pragma once

#include "fuse/verify/copy_check.h"
#include "fuse/verify/goal.h"

typedef struct GoalCheck {
    VerifyGoal goal;
    Finding expected;  /* borrows from the goal's: what an entry may show and need no trace */
    GPtrArray *checks; /* of CopyCheck */
    bool is_loaded;    /* its own build was */
    bool is_refuted;
    guint tolerated_count; /* of the dependences that its edits were last found to deal with */
    const char *gap;
} GoalCheck;

GoalCheck goal_check_new(const VerifyGoal *goal);
/* Whether what has been seen so far overturns the goal's finding, or settles it as carried. */
bool goal_check_finds_witness(const GoalCheck *goal_check);
/* Why no further trace could make it pass, or NULL. */
const char *goal_check_dead_end(const GoalCheck *goal_check);
VerifyOutcome goal_check_outcome(const GoalCheck *goal_check);
/* Adds the run to what is known of one of the goal's calling contexts. */
void goal_check_revise(const GoalCheck *goal_check, Finding *finding);

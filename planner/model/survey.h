/* A profile as the planner sees it: wall time and entries for each calling context, and the
 * contexts gathered into the source regions that a programmer would edit. */
#pragma once

#include "planner/edits/advice.h"
#include "profile/profile.h"

/* One loop or function of the source. It is one decision, however many contexts reach it. */
typedef struct {
    const Region *region; /* its hottest context */
    GPtrArray *contexts;  /* of Region, hottest first */
    Cost total;
    Finding finding;       /* holds in all its contexts */
    guint unsettled_count; /* contexts too brief for a verdict, which `finding` leaves out */
    int loops_before;      /* the loops around it that start on the same line */
    bool already_parallel; /* it runs inside parallel work, or holds some */
    bool in_runtime;       /* in the C library or the like, which the programmer cannot edit */
    bool in_focus, is_excluded;
    Tuning tuning;
    bool is_advised;
    Advice advice;
} Candidate;

typedef struct {
    Candidate *candidate;    /* NULL for the root and the kernel and waiting rows */
    double seconds;          /* of the wall time, with its descendants */
    double parallel_seconds; /* the processor time in it that already ran in parallel */
    double entries;          /* measured or estimated */
    double iterations;       /* of a loop, over all its entries; measured or estimated */
    double moving_share;     /* of its data, what the loops beside it divide otherwise */
    bool entries_are_guessed;
    bool in_focus;
    guint order, order_end; /* its subtree's positions in a depth-first walk */
} Context;

typedef struct {
    const Profile *profile;
    MachineModel machine;
    double seconds;        /* the wall time that speedups are measured against */
    double system_seconds; /* of it, in the kernel or waiting */
    double busy_seconds;   /* of it, in the program's own parallel work */
    double concurrency;    /* how many threads or processes run the rest at once */
    Context *contexts;     /* by region id */
    GPtrArray *candidates; /* of Candidate, hottest first */
} Survey;

/* Whether its iterations can run at once after the edits that its advice has. */
static inline bool candidate_is_rewritten(const Candidate *candidate)
{
    return candidate->advice.rewrite.fixes != NULL;
}

/* Whether its advice rests on a part of a run. */
bool candidate_awaits_verification(const Candidate *candidate);

/* What `tune` measured for it on so many cores, or 0. */
static inline double candidate_measured_speedup(const Candidate *candidate, int cores)
{
    return candidate->tuning.cores == cores ? candidate->tuning.speedup : 0;
}

Survey *survey_new(const Profile *profile, const MachineModel *machine);
void survey_free(Survey *survey);

static inline Context *survey_context(const Survey *survey, const Region *region)
{
    return &survey->contexts[region->id];
}

/* The loop that takes most of a loop's time, directly inside it; NULL where there is none. */
const Region *survey_inner_loop(const Region *loop);

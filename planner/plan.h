/* A ranked plan for a profile, with what was left out and why. */
#pragma once

#include "planner/edits/adviser.h"
#include "planner/model/predict.h"

typedef enum { PERSONALITY_OPENMP, PERSONALITY_CILK } Personality;

typedef struct {
    Personality personality;
    int cores;
    MachineModel machine;
    const char *const *excluded; /* ranks or lookup_candidates() names, ending in NULL; or NULL */
    const char *only;            /* the same for the subtree to keep, or NULL */
    const char *const *assumed;  /* the names of shared things to take as dealt with; likewise */
    bool patches_candidates;
    /* For `tune`: only the advised candidates that this admits, with no caution about them. */
    bool (*admits)(void *context, const Candidate *candidate);
    void *context;
} PlanOptions;

typedef struct {
    Candidate *candidate;
    const Region *region; /* the context that stands for it */
    double coverage;      /* over the contexts in which it acts */
    Forecast forecast;    /* of the whole program, with the steps before it */
    const char *pragma;   /* NULL where the source must change first */
    char *change;         /* NULL where there is a pragma */
    char *note;           /* a caution, or NULL */
    bool is_candidate;    /* it waits to be verified */
    bool is_ready;        /* a patch carries it out */
} Step;

/* A hot region that stays serial. */
typedef struct {
    const Region *region;
    Verdict verdict;
    double coverage; /* the share of the run that is in it and in no step */
    double interest; /* by which the few that are shown are picked */
    char *why;
} Leftover;

/* The dependence whose removal would gain most. */
typedef struct {
    const Candidate *candidate; /* NULL where no removal gains enough to mention */
    const Dependence *dependence;
    guint others;   /* blockers on other variables, which would have to go too */
    double speedup; /* of the whole program, planned anew */
} Blocker;

/* One thing that a loop's iterations share. Its strings are interned. */
typedef struct {
    const char *name; /* NULL where it has none */
    SharingClass class;
    GArray *places;         /* of SourcePosition, by file and line */
    double iteration_share; /* of those that were traced, how many met at it; NAN where not known */
    const Dependence *witness; /* NULL unless the machine code shows that it orders iterations */
    const char *fix;           /* a clause */
    bool is_patched;           /* `--patch` writes the fix, once all else is dealt with */
    bool changes_results;
} SharedThing;

typedef struct {
    const Candidate *candidate;
    GArray *things; /* of SharedThing */
    double speedup; /* of the whole program once all are fixed; NAN where that gains nothing */
} SharedList;

enum { PLAN_CURVE_POINTS = 7 }; /* 2, 4, ... 128 cores */

typedef struct {
    const Profile *profile;
    Survey *survey;
    Scenario scenario;
    Adviser *adviser;
    GArray *steps;              /* of Step */
    GArray *leftovers;          /* of Leftover, hottest first */
    GArray *shared;             /* of SharedList */
    const char *const *assumed; /* as in the options */
    Forecast forecast;
    Forecast patched; /* of the steps that are ready, without the others */
    guint ready_count;
    guint waiting_count; /* of the steps that a patch leaves out only for being candidates */
    Forecast curve[PLAN_CURVE_POINTS];
    Blocker blocker;
    char *why_empty;      /* NULL where there are steps */
    GPtrArray *notes;     /* sentences */
    char *verify_command; /* for the caller to set; it is freed with the plan */
} Plan;

/* The step for a candidate, or NULL. */
const Step *plan_step_of(const Plan *plan, const Candidate *candidate);

/* Predicts the time that regions take once they run in parallel. */
#pragma once

#include "planner/model/survey.h"

/* Where predicted time goes. The largest part is the limit that binds. */
typedef enum {
    LIMIT_CORES, /* the work itself, spread perfectly */
    LIMIT_SERIAL,
    LIMIT_SYSTEM,
    LIMIT_BUSY,
    LIMIT_PARALLELISM,
    LIMIT_IMBALANCE,
    LIMIT_OVERHEAD,
    LIMIT_BANDWIDTH,
    LIMIT_MOVEMENT,
    LIMIT_COUNT,
} Limit;

typedef struct {
    double seconds[LIMIT_COUNT];
} Estimate;

/* Which way to lean wherever the model is unsure. */
typedef enum { OUTLOOK_LOW = -1, OUTLOOK_LIKELY = 0, OUTLOOK_HIGH = 1 } Outlook;

typedef struct {
    int cores;
    bool nests; /* a parallel region inside another uses the cores that the outer leaves idle */
    Outlook outlook;
    bool takes_risks;       /* each step will be timed, so one that may lose is worth a try */
    const Candidate *freed; /* a loop to treat as if its blockers were removed, or NULL */
} Scenario;

typedef struct {
    int cores;
    double speedup, low, high;
    Limit limit;
} Forecast;

double estimate_total(const Estimate *estimate);
/* The largest part from `first` on. */
Limit estimate_limit(const Estimate *estimate, Limit first);
const char *limit_name(Limit limit);
const char *limit_description(Limit limit);

/* The tile that suits a nest as a wavefront; zeros where its trips are not known. */
Tile predict_tile(const Survey *survey, const Scenario *scenario, const Region *region);
/* One context, parallelised alone. */
Estimate predict_context(const Survey *survey, const Scenario *scenario, const Region *region);
/* The whole run, with every context of `count` candidates parallelised. */
Estimate predict_run(const Survey *survey, const Scenario *scenario, Candidate *const *chosen,
                     guint count);
double predict_speedup(const Survey *survey, const Estimate *run);
/* The same with bounds, which cover sampling error and the model's doubts. */
Forecast predict_forecast(const Survey *survey, Scenario scenario, Candidate *const *chosen,
                          guint count);

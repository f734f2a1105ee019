/* Chooses the regions to parallelise. */
#pragma once

#include "planner/model/predict.h"

/* Why a candidate cannot be a step, whatever else is planned. */
typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_OUT_OF_FOCUS,
    OBSTACLE_EXCLUDED,
    OBSTACLE_FAILED_TRIAL,
    OBSTACLE_ALREADY_PARALLEL,
    OBSTACLE_RUNTIME,
    OBSTACLE_VERDICT,
    OBSTACLE_DEEP_DEPENDENCE,
    OBSTACLE_COLD,
} Obstacle;

Obstacle choose_obstacle(const Survey *survey, const Scenario *scenario,
                         const Candidate *candidate);
/* Whether it would slow the program where the system puts its threads on distant cores. */
bool choose_may_lose(const Survey *survey, const Scenario *scenario, Candidate *candidate);
/* The candidates to parallelise, greatest gain first, in an array that the caller unrefs. */
GPtrArray *choose_steps(const Survey *survey, const Scenario *scenario);

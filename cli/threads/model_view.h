/* The answers of `kremperf model`, as text and as the JSON of docs/reference/formats.md. */
#pragma once

#include "planner/threads/scaling.h"

#include <jansson.h>

typedef struct {
    const ScalingModel *model;
    const GArray *forecasts; /* of ScalingForecast */
    const GArray *best;      /* of ScalingForecast: one for each size asked about */
} ModelView;

void model_view_print(const ModelView *view);
json_t *model_view_json(const ModelView *view);

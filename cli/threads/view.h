/* The answers of `kremperf threads`, as text and as the JSON of docs/reference/formats.md. */
#pragma once

#include "planner/threads/prospects.h"

#include <jansson.h>

typedef struct {
    const char *region; /* as the user named it; NULL if nothing was asked */
    double factor, seconds;
} WhatIf;

typedef struct {
    const ThreadRecording *recording;
    int cores; /* asked about */
    const LostCycles *cycles;
    const Prospects *prospects;
    WhatIf what_if;
} ThreadsView;

/* A smaller share of the cores' time is not worth a row of its own. */
#define THREADS_LEAST_SHARE 0.005

void threads_view_print(const ThreadsView *view);
json_t *threads_view_json(const ThreadsView *view);

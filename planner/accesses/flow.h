/* Definite assignment: what has surely been written at a point of the walk. */
#pragma once

#include "planner/accesses/trace.h"

typedef struct Written Written;

/* A value: copies of it are independent. */
typedef struct {
    const Written *written;
    bool is_reachable;
} Flow;

/* `pool` takes what is allocated, and frees it with g_free. */
Flow flow_write(GPtrArray *pool, Flow flow, const TracedVariable *variable, const char *path,
                Cover cover);
Cover flow_cover(Flow flow, const TracedVariable *variable, const char *path);

typedef enum {
    JOIN_VARYING, /* iterations differ in the way that they take */
    JOIN_SWEEP,   /* they differ in how much of an array they fill */
    JOIN_UNIFORM, /* all take the same way */
} JoinKind;

Flow flow_join(GPtrArray *pool, Flow left, Flow right, JoinKind kind);

/* A stretch of a function that is analysed as a loop of one iteration, which gives the addresses
 * of all its accesses, in loops or not, in the terms of one sample. */
#pragma once

#include "static/accesses/sites.h"

typedef struct {
    Graph graph; /* a view of the function's, with one more loop */
    InlinedCfg inlined;
    LoopForest forest;
    int loop;
    Instance *instance;
    GArray *sites;
    GHashTable *unstable;
    bool *is_joined; /* by value: an allocation that some pointer may or may not point into */
} TaskScope;

/* Covers every block that is marked. NULL where they cannot be analysed. */
TaskScope *task_scope_new(const Graph *graph, Binding *binding, const bool *is_marked);
void task_scope_free(TaskScope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskScope, task_scope_free)

bool task_scope_may_meet(const TaskScope *scope, const AccessSite *first, const AccessSite *second);

/* The tasks that a patch could make in one function, as places in its text. The planner finds them,
 * and `verify` checks them. */
#pragma once

#include "profile/finding.h"

/* It ends just before its end column. */
typedef struct {
    const char *file; /* interned */
    int line, column, end_line, end_column;
} TextSpan;

typedef struct {
    TextSpan span;
    Task task;
} Spawn;

/* Statements after which all their tasks are waited for. */
typedef struct {
    TextSpan span;
    TextSpan tail;    /* a part of that span which runs after the wait; may be empty */
    int first, count; /* its spawns */
    bool is_loop;
    bool ends_function; /* so that a compiler may turn its last call into a jump */
} SpawnGroup;

typedef struct {
    TextSpan function;
    GArray *groups;        /* of SpawnGroup */
    GArray *spawns;        /* of Spawn */
    GArray *atomics;       /* of TextSpan: updates that do not race with each other */
    GArray *copied_stores; /* of TextSpan: stores to an array of which each task has a copy */
    GPtrArray *measures;   /* the interned names of the integer parameters that never change */
    bool is_recursive;
    bool has_totals; /* some of its atomics are real, and not just the order of a loop's tails */
} TaskLayout;

TaskLayout *task_layout_new(void);
void task_layout_free(TaskLayout *layout);
bool text_span_holds(const TextSpan *span, int line, int column);
/* What `verify` has found about the call at a task's line and column, or NULL. */
const Task *finding_checked_task(const Finding *finding, const Task *task);

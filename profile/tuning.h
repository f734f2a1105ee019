/* What `kremperf tune` measured for one step, and the form of it that ran fastest. */
#pragma once

#include <stdbool.h>

typedef enum {
    SCHEDULE_AS_PLANNED,
    SCHEDULE_STATIC,
    SCHEDULE_DYNAMIC,
    SCHEDULE_GUIDED,
} ScheduleKind;

typedef struct {
    ScheduleKind kind;
    int chunk; /* 0 for the kind's default */
} Schedule;

typedef struct {
    int cores;         /* on which it was tried; 0 where it was not */
    double speedup;    /* of the step's own time; 0 where that was not measured */
    const char *fault; /* why it was dropped, interned; or NULL */
    Schedule schedule;
    int least_extent;    /* a loop whose bounds lie closer stays serial; 0 for no such test */
    double deepening;    /* the steps by which a recursion's cut-off moved, towards more tasks */
    bool joins_previous; /* it shares a parallel region with the loop before it */
} Tuning;

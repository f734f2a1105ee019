/* Which stretches of the past would run beside the present, had the program its tasks.
 *
 * In a serial run, those are the tasks that have ended and have not been waited for. They form a
 * stack that is sorted by time, and stand for the parallel bags of Feng and Leiserson's SP-bags
 * (SPAA 1997). A conflict does not refute a function: it moves a wait, and the rest is checked with
 * that wait in place. */
#pragma once

#include "trace/code/routes.h"

/* `bottom` is the stack pointer at its latest call, or 0 before the first. */
typedef struct {
    uint64_t bottom, top;
} FrameExtent;

/* One call of a TaskHost. */
typedef struct {
    TaskHost *host;
    const void *watch;
    uint64_t bias;
    FrameExtent extent;
    int depth;          /* among all calls */
    guint first_scope;  /* of those that are its own */
    const Route *route; /* the last that it took, or NULL */
    CallSample sample;  /* `work` is the count at its start */
} HostFrame;

/* A task that has ended. */
typedef struct {
    uint32_t start, end;
    uint32_t group; /* tells apart the runs through a group */
    int spawn;
    int first, count; /* the spawns that wait if it must */
    TaskTally *tally;
    const TaskHost *host;
    FrameExtent frame;
    uint64_t bias;
    uint64_t finish; /* on the critical path */
} Strand;

typedef struct {
    Scope scope;
    guint first_strand;
    uint32_t start;
    int call_place;
    uint64_t instructions, lag; /* at its start */
} OpenScope;

typedef struct {
    HostFrame *frames;
    OpenScope *scopes;
    Strand *strands;
    guint frame_count, scope_count, strand_count;
    guint frame_room, scope_room, strand_room;
    uint32_t clock;
    uint32_t earliest, quiet; /* no time before the one, or from the other on, is in a strand */
    int open_groups;
    uint64_t instructions, deepest;
} Strands;

void strands_clear(Strands *strands);
void strands_enter(Strands *strands, const HostFrame *frame);
void strands_leave(Strands *strands, bool is_abandoned);
/* How many of the present frame's scopes go on at a route. */
guint strands_shared(const Strands *strands, const Route *route);
/* Closes the present frame's scopes but the first `kept`, and opens the rest of a route's. */
void strands_move(Strands *strands, const Route *route, guint kept);
/* The strand that holds a time, or NULL. */
Strand *strands_find(const Strands *strands, uint32_t time);
/* The start of the innermost task that is open, or 0; and whether such a task is still open. */
uint32_t strands_task(const Strands *strands, const TaskTally *tally);
bool strands_are_in(const Strands *strands, uint32_t task);
/* Puts a wait between a strand and the present, and says whether that took a new one. */
bool strands_wait_for(Strands *strands, Strand *strand);

static inline HostFrame *strands_frame(const Strands *strands)
{
    return &strands->frames[strands->frame_count - 1];
}

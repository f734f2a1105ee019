/* Finds the dependences in one window of a trace, for every watched loop and function at once.
 *
 * The method is Kremlin's (Garcia et al., PLDI 2011), with one clock in place of a shadow for each
 * level: the level that carries a conflict is the one whose entry began before the earlier access,
 * and whose present iteration began after it. It reads no clock and no process. */
#pragma once

#include "trace/analysis/walk_options.h"

typedef struct TraceWalk TraceWalk;

/* The shadow is borrowed, and reset. */
TraceWalk *trace_walk_new(TraceCode *code, Shadow *shadow, const WalkOptions *options);
void trace_walk_free(TraceWalk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceWalk, trace_walk_free)

/* Returns false where it can take no more, for want of memory. */
bool trace_walk_chunk(TraceWalk *walk, const TraceChunk *chunk);
/* For one that the last chunk ended in. */
void trace_walk_system_call(TraceWalk *walk, const SystemCall *call);

/* Ends the loops that an address is an exit of, for a thread that has stopped just before it. */
void trace_walk_arrive(TraceWalk *walk, uint64_t address);
/* Ends every loop, for a thread that ends. */
void trace_walk_abandon(TraceWalk *walk);

uint64_t trace_walk_instructions(const TraceWalk *walk);
/* NULL for a watch that has not been reached. */
const WatchResult *trace_walk_result(const TraceWalk *walk, const Watch *watch);

/* An entry of a loop that has not ended. */
typedef struct {
    FrameBase frame;
    bool is_from_start;
    uint64_t iterations; /* that it has finished in this window */
    bool is_being_timed;
} OpenEntry;

/* Finds a watch's outermost one. */
bool trace_walk_open_entry(const TraceWalk *walk, const Watch *watch, OpenEntry *entry);
/* Of the wanted watches that have one; or NULL. */
const Watch *trace_walk_outermost(const TraceWalk *walk);
/* Whether a loop has ended that overwrote memory, which the code after it may read. */
bool trace_walk_has_leftovers(const TraceWalk *walk);
/* The instructions since the last one in which any watch was entered. */
uint64_t trace_walk_idle_instructions(const TraceWalk *walk);

/* What the finished iterations of an open entry read, and none wrote. */
typedef struct {
    uint64_t page_number;
    PageBits bytes;
    uint64_t reader; /* of some of them */
} PageReads;

/* Returns an array of PageReads that the caller unrefs. */
GArray *trace_walk_inputs(const TraceWalk *walk, const Watch *watch);

/* Starts to gather what the steering loads read, for a thread that is about to enter the
 * only loop under way. */
void trace_walk_note_steering(TraceWalk *walk);
/* Ends that, once the entry has ended. Returns an array of ByteRange that the caller unrefs, or
 * NULL if the entry wrote to any of them. */
GArray *trace_walk_take_steering(TraceWalk *walk);

/* Returns an array of WatchResult that frees its elements. Only trace_walk_free() may follow. */
GPtrArray *trace_walk_finish(TraceWalk *walk);

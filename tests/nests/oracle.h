/* Works out each loop's true verdict and self-parallelism from a trace of every access.
 * A statement is its reads followed by one write or update. */
#pragma once

typedef enum { TRACE_DATA, TRACE_SCRATCH /* never read after the nest */ } TraceLifetime;

void trace_enter(int loop);
void trace_iteration(void);
void trace_leave(void);

/* `site` tells the accesses of one nest apart. `cycles` lie between the read and the result. */
void trace_read(int site, const void *cell, int cycles);
/* A read of an array's cell, which takes longer where an earlier iteration stored it. */
void trace_load(int site, const void *cell, int cycles);
void trace_write(int site, const void *cell, TraceLifetime lifetime);
/* cell = cell OPERATION value, for an operation that may be reordered. */
void trace_update(int site, const void *cell, char operation, int cycles);

/* Prints "NEST LOOP VERDICT SELF_PARALLELISM CONFLICT_RATE" for each loop, and starts afresh.
 * The rate is the largest share of one site's executions that conflict with an earlier
 * iteration. */
void trace_report(int nest);

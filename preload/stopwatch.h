/* Splits one thread's wall time into running, sleeping and waiting for a core. */
#pragma once

#include "sampler/sync/sync_protocol.h"

#include <stdbool.h>

typedef struct {
    uint64_t wall_ns, cpu_ns; /* at the last lap */
    uint64_t cpu_read_ns;     /* `wall_ns` when the thread's clock was last read */
    uint64_t queued_ns;       /* the kernel's count of waiting for a core, when last read */
    uint64_t queued_read_ns;  /* `cpu_ns` at that reading */
    uint64_t absent_ns;       /* time off the core during work, not yet explained */
    uint64_t waited_ns;       /* time off the core in waits, since that reading of the queue */
    bool has_slept;           /* which explained the last such time */
} Stopwatch;

/* From now on, a thread that has kept its core need not read its clock. */
void stopwatch_watch_switches(void);
void stopwatch_start(Stopwatch *stopwatch);
/* Ends a lap of the program's own work, and adds it to `times`. */
void stopwatch_lap_work(Stopwatch *stopwatch, SyncTimes *times);
/* Ends a lap inside a synchronisation call, and returns its processor time in seconds. */
float stopwatch_lap_wait(Stopwatch *stopwatch);

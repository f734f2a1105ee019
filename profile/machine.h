/* What running in parallel costs on one machine. */
#pragma once

typedef struct {
    const char *name; /* interned; NULL where a profile has no model */
    int cores;
    double fork_join_seconds; /* one parallel loop on two threads; grows with log2(threads) */
    double reduction_seconds; /* what each thread adds to a loop by merging a scalar */
    double core_bandwidth;    /* the bytes a second that one core streams from memory */
    double total_bandwidth;   /* the same for all `cores` at once */
    double private_cache_bytes;
    double shared_cache_bytes;
} MachineModel;

/* Adds up what the static tests showed of the entries of one machine loop that samples fell in. */
#pragma once

#include "fuse/evidence/gap_record.h"
#include "fuse/evidence/loop_model.h"

/* By what `decide` would say of the entry alone. */
typedef enum {
    ENTRY_INDEPENDENT,
    ENTRY_REDUCES,
    ENTRY_OPEN,
    ENTRY_CARRIES,
    ENTRY_CLASSES
} EntryClass;

typedef struct {
    EntryClass class;
    bool is_partial;    /* the sample did not tell where it started */
    bool says_nothing;  /* too little of it was left, or known, to learn from */
    double parallelism; /* NAN where not known */
} EntrySummary;

typedef struct {
    struct {
        StaticResult first; /* it has no obligations until there is one */
        uint64_t count;
        double seconds;
    } classes[ENTRY_CLASSES];
    uint64_t whole_clean;
    double timed_seconds, serial_seconds; /* the second is the sum of time / self-parallelism */
    uint64_t single_passes;               /* entries that could not go round */
    GapRecord gaps;

    /* Trip counts: whole ones, and those counted from a sample to the loop's end. */
    double trip_seconds, trip_entries;
    double remainder_count, remainder_sum, remainder_most;
    double shape_count, work, bytes_per_trip, imbalance; /* sums over measured entries */
    bool is_irregular;
} SampledEntries;

void sampled_entries_clear(SampledEntries *entries);
void sampled_entries_add_trips(SampledEntries *entries, double trips, bool is_partial,
                               double seconds);
/* The work, memory and balance of an entry of `trips` source iterations. */
void sampled_entries_add_shape(SampledEntries *entries, const LoopModel *model,
                               LoopAnalysis *analysis, double trips);
/* Summarises a tested entry, and keeps its examination if it is the first of its class. */
EntrySummary sampled_entries_examine(SampledEntries *entries, const LoopModel *model,
                                     LoopAnalysis *analysis, double trips);
void sampled_entries_add(SampledEntries *entries, const EntrySummary *summary, double seconds);

/* NAN where not known. */
double sampled_entries_trips(const SampledEntries *entries, const LoopModel *model);

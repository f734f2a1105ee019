/* Adds up what the instances of one machine loop showed, and turns that into a finding. */
#pragma once

#include "fuse/function_model.h"
#include "fuse/gap_record.h"

/* One instance's result. Its weight is the time of the samples that fell in instances like it. */
typedef struct {
    Assessment assessment;
    Evidence evidence;
    bool is_unsafe_doubt; /* code was not seen, which no number of clean instances makes up for */
    bool is_partial;
    bool is_vacuous; /* too little of the loop was left, or known, to learn from */
    bool is_replayed;
    bool is_shaky;     /* some values were read after the sample, and may not belong together */
    bool lacks_values; /* its doubt says nothing of the loop, only of the sample */
    uint64_t read_ns;  /* when the last of the process's memory that it rests on was read; or 0 */
} Ruling;

typedef struct {
    double seconds;                /* of every sample in the loop */
    double weights[OUTCOME_COUNT]; /* of those whose instance was judged */
    double serial_seconds;         /* the sum of weight / self-parallelism */
    uint64_t instances[OUTCOME_COUNT];
    uint64_t whole_instances, shaky_conflicts;
    double unheard_seconds; /* of the samples whose replay has not been done */
    bool had_clean_replay;
    bool was_read_too_late; /* a clean ruling still waits for the loop to be seen again */
    /* Instances that could not go round. Jump threading wraps such a loop about the real one. */
    uint64_t single_passes;
    Finding descriptions[OUTCOME_COUNT];
    Assessment assessments[OUTCOME_COUNT];
    Evidence evidence[OUTCOME_COUNT];
    bool has_unsafe_doubt;
    GapRecord gaps;
    uint64_t trials;
    bool is_watched;         /* the trials are those of each doubtful access, by probes */
    bool has_partial_trials; /* some verdict rests on only a part of its instance */

    /* Trip counts: whole ones, and those counted from a sample to the loop's end. */
    double trip_seconds, trip_entries;
    double remainder_count, remainder_sum, remainder_most;
    double shape_count, work, bytes_per_trip, imbalance; /* sums over measured instances */
    bool is_irregular, has_replayed_shape;

    bool has_model; /* the rest is what the code alone says */
    LoopModel model;
} Tally;

void tally_clear(Tally *tally);
void tally_set_model(Tally *tally, const LoopModel *model);
void tally_add_trips(Tally *tally, double trips, bool is_partial, double seconds);
/* The work, memory and balance of an instance of `trips` source iterations. */
void tally_add_shape(Tally *tally, LoopAnalysis *analysis, double trips);
void tally_add_ruling(Tally *tally, const Ruling *ruling, double seconds);
/* Keeps the first description of each outcome, and later those on better evidence. */
bool tally_wants_description(const Tally *tally, const Ruling *ruling);
void tally_describe(Tally *tally, const Ruling *ruling, Finding description);
double tally_trips(const Tally *tally);

/* For the machine loops of one source loop. */
Finding tally_conclude(const Tally *const *copies, int copy_count);

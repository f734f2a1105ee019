/* The distances between where a loop's entries read and write in one buffer. Where data sets that
 * distance, as in a decompressor's copy loop, a few independent entries say little about the
 * others. */
#pragma once

#include "static/analysis.h"

typedef struct {
    int64_t pitch;   /* the greatest common divisor of the distances; 0 before the first */
    int64_t latest;  /* distance */
    int64_t longest; /* the most bytes that an entry covered */
    int jumps;       /* to a distance that neither divides the one before nor is a multiple of it */
} GapRecord;

/* Takes an instance that was found independent. */
void gap_record_add(GapRecord *record, const LoopAnalysis *analysis);
/* False for a fixed offset, for the rows of a matrix, and for the halves of a butterfly. */
bool gap_record_is_erratic(const GapRecord *record);

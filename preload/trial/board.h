/* The file through which `tune` switches a trial build's steps, and gets their times back.
 *
 * Each step's directive has a `num_threads` clause that is no count, but a tag: the step's slot,
 * and the distance between its loop's bounds. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define BOARD_VARIABLE "KREMPERF_TRIAL"

enum {
    EXTENT_BITS = 16,
    LARGEST_EXTENT = (1 << EXTENT_BITS) - 1,
    EXTENT_CLASSES = EXTENT_BITS + 1, /* by the bits that an extent takes */
    BOARD_SLOTS = 1024,
};

typedef struct {
    int threads;         /* 0 runs it as the serial program would */
    int schedule, chunk; /* for omp_set_schedule() */
    _Atomic uint64_t entries[EXTENT_CLASSES], nanoseconds[EXTENT_CLASSES];
} BoardSlot;

typedef struct {
    int skews_clocks;
    BoardSlot slots[BOARD_SLOTS];
} Board;

static inline unsigned board_tag(unsigned slot)
{
    return (slot + 1) << EXTENT_BITS;
}

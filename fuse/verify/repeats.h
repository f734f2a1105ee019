/* Recognises an entry of a loop that will make the same accesses as an earlier one, and so needs no
 * check of its own: its branches and addresses depend on the same values, and on memory with the
 * same checksum. */
#pragma once

#include "trace/tracer.h"

/* Both are 0 for none. */
typedef struct {
    double instructions, trips;
} EntrySize;

typedef struct Repeats Repeats;

Repeats *repeats_new(void);
void repeats_free(Repeats *repeats);

/* `memory` is an array of ByteRange, or NULL. */
void repeats_add(Repeats *repeats, uint64_t digest, EntrySize size, GArray *memory,
                 Snapshot *process);
EntrySize repeats_find(Repeats *repeats, uint64_t digest, Snapshot *process);
/* Whether entries' memory has differed so often that it is not worth noting. */
bool repeats_are_futile(const Repeats *repeats);
/* For an entry that changed the memory that steered it. */
void repeats_add_failure(Repeats *repeats);

/* Keeps hold of one long entry of a loop between its windows.
 *
 * A frozen copy has the memory as the first window left it. What differs from that later, the loop
 * has written, so a window finds its conflicts with every iteration in between, at any distance. */
#pragma once

#include "trace/analysis/walk.h"

typedef struct {
    const Watch *watch;
    FrameBase frame;
    uint64_t passes; /* of the watch, while this entry is known to last */
    Snapshot *base;
    Snapshot *present; /* at the start of the window under way, or NULL */
    GArray *inputs;    /* of PageReads, from the latest window */
    bool is_from_start;
    uint64_t iterations, instructions; /* that were traced */
    double native_seconds;
    int strays; /* stops at its addresses in other frames */
} LongEntry;

/* NULL where the snapshot cannot be frozen. */
LongEntry *long_entry_new(const Watch *watch, const OpenEntry *entry, Snapshot *snapshot);
void long_entry_free(LongEntry *long_entry);

/* A ChangedBytes, for while there is a `present`. */
bool long_entry_changes(void *long_entry, uint64_t page_number, PageBits *bits);
/* Looks for an input of the latest window that the loop has since overwritten. Returns a Conflict
 * that the caller frees, or NULL. */
Conflict *long_entry_overwritten_input(LongEntry *long_entry, Snapshot *now);
/* The iterations of the whole entry, from its time and the instructions of some; or 0. */
double long_entry_estimate_trips(const LongEntry *long_entry);

/* Names the memory at a run-time address as the source does, from a stopped process. */
#pragma once

#include "common/verdict.h"
#include "fuse/traces/stopped_process.h"

typedef struct {
    /* Interned, or NULL: `total`, `stats.calls`, `work->score`, `palette`. */
    const char *name;
    Storage storage;
    uint64_t begin, size; /* the variable, member or heap block; the size is 0 where not known */
    bool is_array;
    /* A variable of the loop's body or of a call inlined there, or a temporary of the compiler in
     * the frame of a function whose variables are known: the source has one for each iteration. */
    bool is_iteration_local;
} NamedStorage;

/* Valid while the process stays stopped. It does its work on first use, and keeps it. */
typedef struct StorageNames StorageNames;

StorageNames *storage_names_new(const StoppedProcess *process);
void storage_names_free(StorageNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StorageNames, storage_names_free)

/* `instruction` is the run-time address of one that touched the byte. */
NamedStorage storage_names_find(StorageNames *names, const LoopFrame *loop, uint64_t address,
                                uint64_t instruction);

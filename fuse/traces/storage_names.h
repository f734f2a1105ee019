/* Names the memory at a run-time address as the source does, from a stopped process. */
#pragma once

#include "common/verdict.h"
#include "static/code.h"

typedef struct {
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
    const LoadedImage *images; /* the executable first */
    int image_count;
    uint64_t ip;
    uint64_t registers[LOCATION_GENERAL_COUNT]; /* by DWARF number */
    uint64_t thread_pointer; /* fs_base; with 0, thread-local variables get no names */
} StoppedProcess;

/* One entry of a loop. Its function may have returned since. */
typedef struct {
    uint64_t header;                       /* the run-time address */
    uint64_t stack_pointer, frame_pointer; /* at the header */
    int line, end_line;                    /* of its statement; 0 where not known */
    int depth;                             /* of its function among the inlined frames */
} LoopFrame;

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

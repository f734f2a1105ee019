/* The processes that a stream has told of and that have not ended. */
#pragma once

#include "fuse/evidence/observation.h"
#include "sampler/unwind/address_space.h"
#include "sampler/unwind/jit_map.h"
#include "sampler/unwind/stack_history.h"

enum { NO_GROUP = -1 };

/* Counted by reference, and shared with the worker, which must not read a process that has ended
 * or exec'd since a sample was queued. */
typedef struct {
    gint is_live;
} ProcessLife;

/* One program that a pid runs: an exec makes a new one. */
typedef struct {
    pid_t pid;
    int group;
    const char *executable; /* interned; NULL until it is mapped */
    GHashTable *threads;    /* a set of tids */
    AddressSpace *space;
    StackHistory *history;
    ProcessLife *liveness;
    JitMap *jit_map; /* NULL until a sample needs it */
    GArray *images;
    uint64_t images_version;
    pid_t sampled_tid;                     /* the thread that was sampled last */
    uint64_t sampled_ns, other_sampled_ns; /* when it was, and when any other was */
} Process;

typedef struct ProcessTable ProcessTable;

ProcessTable *process_table_new(bool is_live, FileOpener opener);
void process_table_free(ProcessTable *table);

guint process_table_count(const ProcessTable *table);
/* NULL for one that is not known. */
Process *process_table_find(const ProcessTable *table, pid_t pid);
/* Applies an event, and returns its process; NULL where that has ended or is not known. */
Process *process_table_apply(ProcessTable *table, const Event *event);

/* Takes a sample, and returns whether another thread was sampled within a few periods of it. That
 * stands in for the count of working threads where switches are not reported. */
bool process_note_sample(Process *process, const Event *event);

/* An array of LoadedImage that never changes. The caller unrefs it. */
GArray *process_loaded_images(Process *process);

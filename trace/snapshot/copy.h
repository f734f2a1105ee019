/* What the files of this directory share. */
#pragma once

#include "trace/snapshot/stop.h"

#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { PAGE_BYTES = 4096, MOST_DESCRIPTORS = 128, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };
enum {
    FOLLOW_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK,
    COPY_OPTIONS = FOLLOW_OPTIONS | PTRACE_O_EXITKILL,
};

/* One of the program's descriptors, as it was during the pause. */
typedef struct {
    int number;
    int handle; /* ours, and O_PATH, so that it holds nothing open */
    bool is_readable;
    off_t position;
} Descriptor;

typedef struct Family Family;

/* What snapshot_run(), copy_call() and descriptors_give() do for the real program. */
typedef struct {
    Stop (*run)(Snapshot *process);
    int64_t (*call)(Snapshot *process, struct user_regs_struct *registers);
    int (*give)(Snapshot *process, int ours);
} LiveOperations;

struct Snapshot {
    pid_t pid, original;
    bool is_our_child;
    int memory; /* /proc/PID/mem, which can write to code */
    struct user_regs_struct registers;
    uint64_t gadget;  /* `syscall; int3` */
    uint64_t scratch; /* a page for the arguments of injected calls */

    /* What the program would be told about itself. */
    pid_t program_pid, program_tid, program_parent;
    uint64_t signal_mask;
    cpu_set_t program_processors;
    uint64_t used_ns; /* of processor time, before the copy began */

    GArray *missing;      /* of ByteRange: memory that a fork does not copy */
    GArray *still_shared; /* of ByteRange: too large to copy, and so read-only */
    GHashTable *outputs;  /* descriptors whose writes were faked, so that reads would be stale */
    GArray *pieces;       /* of ByteRange, for the last SystemCall */

    GHashTable *breakpoints;  /* address -> the byte under it */
    uint64_t owed_breakpoint; /* reached by a system call's return, and not yet reported */
    cpu_set_t processors;
    int64_t memory_checked_us;

    /* Only for the real program, where `pid` is the thread in hand. */
    Family *family;
    const LiveOperations *live;
    int users;
    ByteRange mapped; /* by snapshot_map() */
};

/* tracee.c */
Snapshot *snapshot_new(void);
enum { TRACEE_GONE = -1 };
/* Returns a stop's signal, with its ptrace event in the next byte. */
int tracee_wait(pid_t tid);
void tracee_kill(pid_t pid);
/* The caller frees the text, which is empty if the file cannot be read. */
char *proc_read(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The last number on the line that starts with `name`, or -1. */
int64_t proc_field(const char *text, const char *name);
bool copy_write(Snapshot *copy, uint64_t address, const void *bytes, size_t size);
/* Makes the copy run a system call, and returns the result or a negative errno. */
int64_t copy_call(Snapshot *copy, long number, const uint64_t arguments[6]);
#define COPY_CALL(copy, number, ...) copy_call(copy, number, (const uint64_t[6]){__VA_ARGS__})
bool ranges_overlap(const GArray *ranges, uint64_t address, uint64_t size);

/* lineage.c: bracket each clone, so that no event of the child can be seen before its pid. */
void lineage_expect(pid_t program);
/* `child` is 0 if the clone failed. */
void lineage_add(pid_t child);
void lineage_bury(pid_t child);

/* x86/pause.c */
typedef struct {
    GArray *descriptors; /* of Descriptor */
    char *program_maps;  /* NULL unless the copy lacks some mapping */
} Inheritance;
/* Leaves the copy unconfined, and before its first stop. */
bool pause_and_clone(Snapshot *copy, pid_t pid, pid_t tid, Inheritance *inheritance,
                     GError **error);

/* descriptors.c */
void descriptors_list(pid_t tid, GArray *descriptors);
bool descriptors_replace(Snapshot *copy, const GArray *descriptors);
/* Returns the number that our descriptor has in the copy, or -1. */
int descriptors_give(Snapshot *copy, int ours);
/* Opens a file for the copy, if that can do no harm. */
bool descriptors_open(Snapshot *copy, uint64_t directory, uint64_t path, int flags,
                      int64_t *result);

/* mappings.c */
bool mappings_isolate(Snapshot *copy, const char *program_maps);

/* x86/system_calls.c */
bool system_calls_install_filter(Snapshot *copy);
Stop system_calls_serve(Snapshot *copy);
bool system_calls_are_known(const struct __ptrace_syscall_info *entry);
/* For one that the real program has made, or else has to make again. */
Stop system_calls_describe(Snapshot *process, const struct __ptrace_syscall_info *entry,
                           bool is_done);

/* breakpoints.c */
enum { INT3 = 0xcc };
/* Writes one byte, even to code. */
bool copy_poke(const Snapshot *copy, uint64_t address, uint8_t byte);
/* `byte`, which may be NULL, gets the byte under it. */
bool breakpoints_find(const Snapshot *copy, uint64_t address, uint8_t *byte);
void breakpoints_hide(const Snapshot *copy, uint64_t address, uint8_t *bytes, size_t size);
void breakpoints_inherit(Snapshot *child, const Snapshot *parent);
void breakpoints_forget(Snapshot *copy, ByteRange range);

/* run.c */
void copy_follow_processors(Snapshot *copy);

/* cost.c: the bytes that copies may still take, short of a reserve, where this process runs. */
int64_t spare_memory(pid_t pid);

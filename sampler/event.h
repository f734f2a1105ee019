/* The one stream that every source of samples produces, in time order. An event and all that it
 * points to are valid only during the call that delivers it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { REGISTER_COUNT = 16, COUNTER_LIMIT = 4, BUILD_ID_LIMIT = 20 };

typedef struct {
    uint64_t ip;
    uint64_t values[REGISTER_COUNT]; /* by DWARF number */
    uint32_t known;                  /* a bit for each value */
} Registers;

typedef struct {
    uint64_t from, to, flags; /* as struct perf_branch_entry */
} Branch;

/* The callers come from `callers` where the source unwound them, else from the stack copy. */
typedef struct {
    uint64_t ip;
    uint64_t period;  /* in the event's own unit */
    double seconds;   /* the running time that it stands for; the source fills this in */
    uint64_t repeats; /* further samples with this stack; `period` and `seconds` cover them all */
    double cycles, instructions, cache_misses; /* in that time; 0 where not counted */
    bool in_kernel;                            /* it is in no region */
    /* The event counts user mode alone. A counter's interrupt comes late, so some of its samples
     * land in the kernel all the same. */
    bool excludes_kernel;
    bool is_timed_by_guess; /* `seconds` rests on a clock speed that may since have changed */
    bool is_precise;        /* `ip` and the registers may come from different moments */
    bool is_32_bit;
    Registers registers;  /* of user mode; `ip` is 0 where there are none */
    const uint8_t *stack; /* a copy, from the stack pointer up */
    size_t stack_size;
    const uint64_t *callers; /* user-mode return addresses, innermost first */
    size_t caller_count;
    bool callers_are_cut; /* the source stopped short of the outermost frame */
    const Branch *branches;
    size_t branch_count;
    uint64_t counters[COUNTER_LIMIT]; /* the values of a group read, leader first */
    size_t counter_count;
    uint64_t enabled_ns, running_ns; /* of that group */
} SampleEvent;

/* Executable memory appears, replacing whatever lay there. */
typedef struct {
    uint64_t start, length, file_offset;
    const char *path; /* as the process sees it; "[vdso]", "//anon" and the like for no file */
    uint64_t device, inode; /* 0 where not known */
    uint8_t build_id[BUILD_ID_LIMIT];
    size_t build_id_size; /* 0 where not known */
    double recorded_time; /* of a replay: when the recording was written, in Unix seconds */
} MappingEvent;

/* A new thread has its parent's pid. A new process starts with a copy of its parent's mappings. */
typedef struct {
    pid_t parent_pid, parent_tid;
} ForkEvent;

typedef struct {
    const char *name;
    bool is_exec; /* the process has lost all its mappings and its other threads */
} NameEvent;

typedef struct {
    bool is_out;
    bool is_preempted; /* switched out while it could still run */
} SwitchEvent;

/* Processor time that the kernel charged to the process since its last such event. */
typedef struct {
    double user_seconds, kernel_seconds;
} UsageEvent;

typedef enum {
    EVENT_SAMPLE,
    EVENT_MAPPING,
    EVENT_FORK,
    EVENT_NAME,
    EVENT_EXIT, /* of one thread; a process ends with its last */
    EVENT_SWITCH,
    EVENT_LOST,
    EVENT_USAGE,
} EventKind;

typedef struct {
    EventKind kind;
    pid_t pid, tid;
    int cpu;          /* -1 where not known */
    uint64_t time_ns; /* CLOCK_MONOTONIC from a live source */
    union {
        SampleEvent sample;
        MappingEvent mapping;
        ForkEvent fork;
        NameEvent name;
        SwitchEvent context_switch;
        uint64_t lost; /* how many records */
        UsageEvent usage;
    };
} Event;

typedef struct {
    void (*deliver)(void *context, const Event *event);
    void *context;
} EventSink;

static inline void event_deliver(const EventSink *sink, const Event *event)
{
    sink->deliver(sink->context, event);
}

/* The present, on the clock of live events. */
uint64_t event_clock_ns(void);

/* Hardware breakpoints and watchpoints on one thread of another process. The kernel disarms each
 * after a set number of hits. A thread has four slots, and a Breakpoint holds one until closed. */
#pragma once

#include "sampler/event.h"

#include <glib.h>

enum { BREAKPOINT_SLOTS = 4 };

#define BREAKPOINT_ERROR (breakpoint_error_quark())
GQuark breakpoint_error_quark(void);

typedef enum {
    BREAKPOINT_ERROR_SLOTS_TAKEN,
    BREAKPOINT_ERROR_THREAD_GONE,
    BREAKPOINT_ERROR_BAD_ADDRESS, /* misaligned for its length, or not in user space */
    BREAKPOINT_ERROR_REFUSED,     /* by the kernel's settings, limits or hardware */
} BreakpointError;

typedef enum { BREAK_ON_EXECUTE, BREAK_ON_WRITE, BREAK_ON_READ_OR_WRITE } BreakpointKind;

typedef struct {
    pid_t tid;
    BreakpointKind kind;
    uint64_t address; /* at run time; a multiple of `length` */
    int length;       /* 1, 2, 4 or 8 bytes; ignored for execution */
    int hit_limit;    /* the ring has room for them all, so none is lost */
    int stack_bytes;  /* to copy with each hit; may be 0 */
} BreakpointRequest;

/* An execution hit comes before its instruction runs. A data hit comes after it, so it has the
 * address and registers of the next one. */
typedef struct {
    uint64_t time_ns; /* CLOCK_MONOTONIC, as for samples */
    Registers registers;
    const uint8_t *stack; /* from the stack pointer up; lives as long as the Breakpoint */
    size_t stack_size;
} BreakpointHit;

typedef enum {
    BREAKPOINT_WAITING,   /* not armed yet, or disarmed */
    BREAKPOINT_ARMED,     /* silence so far means that there was no access */
    BREAKPOINT_EXHAUSTED, /* blind since its last hit; open another to see more */
    BREAKPOINT_ENDED,     /* its thread has gone */
} BreakpointState;

typedef struct Breakpoint Breakpoint;

/* Takes a slot, which is the slow part; several can then be armed within microseconds. */
Breakpoint *breakpoint_open(const BreakpointRequest *request, GError **error);
void breakpoint_close(Breakpoint *breakpoint);

/* Works once for each Breakpoint. False if its thread has gone. */
bool breakpoint_arm(Breakpoint *breakpoint);
void breakpoint_disarm(Breakpoint *breakpoint);

/* Collects new hits without blocking. */
BreakpointState breakpoint_poll(Breakpoint *breakpoint);
/* Every hit collected so far, oldest first. Valid until the next poll. */
const BreakpointHit *breakpoint_hits(const Breakpoint *breakpoint, size_t *count);
/* It saw every access between these times. The end is UINT64_MAX while it is armed. */
void breakpoint_coverage(const Breakpoint *breakpoint, uint64_t *from_ns, uint64_t *until_ns);

/* Why a traced thread has stopped, and what a system call did to its memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Snapshot Snapshot;

typedef struct {
    uint64_t address, size;
} ByteRange;

static inline bool byte_range_holds(ByteRange range, uint64_t address)
{
    return address - range.address < range.size;
}

static inline bool byte_ranges_overlap(ByteRange first, ByteRange second)
{
    return first.size && second.size &&
           (first.address - second.address < second.size ||
            second.address - first.address < first.size);
}

/* What a system call did to the copy. Ranges that do not apply are empty. */
typedef struct {
    const char *name;
    ByteRange read, written;
    ByteRange remapped; /* it holds new memory, or none */
    int descriptor;     /* whose position or output it moved, or that it opened or closed; or -1 */
    bool opens;
    const ByteRange *also_read; /* the pieces of a writev, until the next run */
    size_t also_read_count;
} SystemCall;

typedef enum {
    STOP_TIME,        /* anywhere between two instructions */
    STOP_BREAKPOINT,  /* before the instruction at one */
    STOP_SYSTEM_CALL, /* after one that was run or faked */
    STOP_SIGNAL,      /* a trap or a fault, which is not delivered */
    STOP_END,         /* it cannot go on */
} StopKind;

typedef struct {
    StopKind kind;
    SystemCall call;
    int signal;
    uint64_t fault_address;
    /* For STOP_END, interned: "it called `futex`", "the program ended". With STOP_SYSTEM_CALL, the
     * real program was kept from that call, and has to go back and make it natively. */
    const char *reason;
} Stop;

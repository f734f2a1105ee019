/* Who last used each byte during a rehearsal, and which calls therefore had to wait for which.
 *
 * It keeps the books of a fork-join program in which every recursive call is spawned, and a sync
 * is added only when something needs a call that is still outstanding. Calls are numbered as they
 * start, so the running call that spawned a finished one is the deepest with a lower number. */
#pragma once

#include "static/memory.h"

/* A call's number, or 0. On a value: the call that must finish before the value is there. */
typedef uint32_t CallId;

/* Why one call could not run beside the next, or beside the code up to it. */
typedef enum { WAIT_NONE, WAIT_IN_CALLER, WAIT_IN_CALL } Wait;

/* Two calls that one call made in succession. Code is given by its ELF address. */
typedef struct {
    uint64_t first, second; /* `second` is 0 where the caller's own code came last */
    Wait wait;
    uint64_t waiting_code;          /* the instruction that had to wait */
    uint64_t waited_for;            /* the memory that it wanted, or 0 for a result */
    uint64_t trials;                /* the times that both had real work */
    double first_work, second_work; /* instructions, over those times */
    uint64_t reused; /* an instruction that overwrote or freed the caller's data for the first */
} CallPair;

typedef struct {
    CallId id;
    CallId first_outstanding;
    uint64_t site;
    uint64_t frame_top;  /* its own stack ends here */
    uint64_t callee_top; /* and that of its latest call here */
    int64_t start;       /* in instructions */
    int64_t last_work, longest_work, called_work, called_span;
    CallPair pair;
} Activation;

enum { LINE_BYTES = 256, RED_ZONE_BYTES = 128 };

typedef struct {
    CallId writer, readers[2];
    CallId source;
} Granule;

typedef struct {
    uint8_t bytes[LINE_BYTES];
    bool is_unknown[LINE_BYTES];
    Granule granules[];
} MemoryLine;

typedef struct {
    Memory *memory;
    int shift;    /* bytes are followed in aligned groups of 1 << shift */
    bool unsorts; /* memory that is in rising order is given random keys */
    GHashTable *lines;
    struct {
        uint64_t number;
        MemoryLine *line;
    } recent[64];

    GArray *calls;   /* of Activation; the first stands for the code that was already running */
    Activation *top; /* the last of them */
    CallId next_id;
    uint64_t code; /* the latest instruction of the recursive function itself */
    uint64_t stack_pointer;
    int64_t clock, longest_call; /* in instructions */

    GArray *pairs; /* of CallPair, added to; not owned */
    double called_work, called_span;
    bool writes_shared; /* some call stored outside its own frame */
} History;

/* No program can map these addresses, which read as zero until they are written. */
#define FRESH_MEMORY (UINT64_C(1) << 58)

void history_init(History *history, Memory *memory, int shift, GArray *pairs);
/* Adds the calls that have not finished to the pairs and the totals, which stay. */
void history_clear(History *history);

void history_enter(History *history, uint64_t site);
/* Returns the call that ended. */
CallId history_leave(History *history);

/* The running code needs a call to be over. */
void history_wait(History *history, CallId call, uint64_t address);
bool history_is_outstanding(const History *history, CallId call);

MemoryLine *history_line(History *history, uint64_t address);

typedef enum {
    TOUCH_READ,
    TOUCH_WRITE,
    TOUCH_RELEASE, /* the memory is freed */
} Touch;

/* Records an access within one line. A store leaves `source` there, and a load returns it. */
CallId history_touch(History *history, MemoryLine *line, uint64_t address, int size, Touch touch,
                     CallId source);

static inline bool history_is_own_frame(const History *history, uint64_t address)
{
    return address < history->top->frame_top && address >= history->stack_pointer - RED_ZONE_BYTES;
}

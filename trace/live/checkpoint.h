/* A place in the code at which `verify` stops the real program. */
#pragma once

#include "trace/target/request.h"

/* How long a loop that cannot pass is traced, in the hope of a witness. */
enum { FUTILE_INSTRUCTIONS = 50000000 };

typedef enum {
    CHECK_NOTHING,
    CHECK_REACHED,  /* only whether an address ever runs */
    CHECK_AT_ENTRY, /* ask `clears`, and trace if it does not */
    CHECK_BY_TRACE,
} CheckMode;

/* One machine loop, recursive function or single instruction to check. */
typedef struct {
    CheckMode kind; /* the listener may change it to CHECK_NOTHING, or to CHECK_BY_TRACE */
    bool is_spare;  /* wanted only while it costs next to nothing */
    bool was_reached;
    const char *gap; /* why some of it ran unchecked, as an interned clause; or NULL */

    /* The ELF addresses of its steering loads (static/loops/steering.h), or NULL; and whether
     * `clears` wants what they read in the entry that it has just declined. */
    const GArray *steering_loads;
    bool wants_steering;

    TraceRequest request;
    Binary *binary;
    uint64_t address; /* the ELF's, of its header */
    Watch *shape;     /* at ELF addresses; NULL for CHECK_REACHED */
    uint64_t stops, stretches, bypasses;
} Checkpoint;

/* It is CHECK_BY_TRACE where no breakpoints could catch just its entries. */
Checkpoint *checkpoint_new(CheckMode kind, const TraceQuestion *question);
Checkpoint *checkpoint_new_reached(Binary *binary, uint64_t address);
void checkpoint_free(Checkpoint *checkpoint);
void checkpoint_give_up(Checkpoint *checkpoint, const char *gap);

static inline bool checkpoint_is_traced(const Checkpoint *checkpoint)
{
    return checkpoint->kind >= CHECK_AT_ENTRY;
}

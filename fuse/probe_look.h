/* Settles a drawn execution by its address alone where it can, against the instance that it
 * belongs to. */
#pragma once

#include "fuse/probe_inquiry.h"

typedef enum {
    DRAWN_NOW, /* in the iteration that the look is in */
    DRAWN_BY_FORMULA,
    DRAWN_AT_EDGE,
} DrawKind;

/* One moment of one instance. */
typedef struct {
    const Observation *observation;
    int frame;
    Point point;
    bool is_innermost; /* the point is the instruction about to run, and not a call */
    Memory memory;
    Binding *binding;
    LoopAnalysis *own; /* of this instance */
    bool is_tested, is_familiar;
    int stretch;
} Look;

/* False where the frame's registers cannot be bound. The look must be cleared either way. */
bool look_open(Look *look, const Inquiry *inquiry, const Observation *observation, int frame);
void look_clear(Look *look);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Look, look_clear)

/* Makes of an address a passed trial, a conflict, or a candidate for a watchpoint. */
void look_try_address(Inquiry *inquiry, Question *question, Look *look, uint64_t address,
                      DrawKind kind);
void look_try_edges(Inquiry *inquiry, Question *question, Look *look);

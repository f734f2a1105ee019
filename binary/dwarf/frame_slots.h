/* Which variable holds a byte of the stack. */
#pragma once

#include "binary/dwarf/frame_variables.h"

typedef struct {
    NamedPart part;
    bool is_iteration_local;
} FrameSlot;

/* In a frame that is making a call. */
FrameSlot frame_slot_at(const FrameReader *reader, const StackFrame *frame, uint64_t address);

typedef struct {
    uint64_t address;
    const StackFrame *code; /* only its binary and address count */
    uint32_t registers;     /* one bit for each that the address was computed from */
} FrameAccess;

/* In a loop's frame or below it. `live` is that frame now, or NULL once it has returned. */
FrameSlot loop_slot_at(const FrameReader *reader, const LoopScope *loop, const StackFrame *live,
                       FrameAccess access);

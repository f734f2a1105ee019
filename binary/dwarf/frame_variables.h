/* The variables of a running function: where each is, and how its scope lies to a loop. */
#pragma once

#include "binary/cfi/cfi.h"
#include "binary/dwarf/data_type.h"
#include "binary/dwarf/debug_info.h"

typedef struct {
    Binary *binary;   /* NULL in code whose variables are not wanted */
    uint64_t address; /* the ELF address that it runs, or that of its call */
    uint64_t cfa;
    CfiRegisters registers;
} StackFrame;

typedef struct {
    CfiReadWord read_word;
    void *context;
    bool (*is_library_source)(const char *file);
} FrameReader;

typedef struct {
    StackFrame header;  /* as it was at the loop's header */
    int line, end_line; /* of its statement; 0 where not known */
    int depth;          /* of its function among the inlined frames */
} LoopScope;

typedef enum {
    DECLARED_AROUND,  /* in a scope that holds the loop or call */
    DECLARED_BY_LOOP, /* the counter or iterator of its statement */
    DECLARED_IN_BODY,
    DECLARED_ELSEWHERE,
} Declared;

typedef struct {
    Variable variable;
    const char *name; /* interned; NULL for the compiler's or a library's */
    Declared declared;
    uint64_t address; /* 0 where it is not in memory */
    uint64_t value;   /* 0 where it is not in a known register */
} PlacedVariable;

bool frames_share_function(const StackFrame *first, const StackFrame *second);
/* Whether the loop's frame now runs one of the loop's lines. */
bool frame_is_in_loop(const StackFrame *frame, const LoopScope *loop);
/* Returns an array of PlacedVariable, in the order in which a reader of the loop would think of
 * them. `loop` is NULL for a frame that is not the loop's. */
GArray *frame_variables(const FrameReader *reader, const StackFrame *frame, const LoopScope *loop);
/* The same for every variable that is ever in the loop's frame. */
GArray *loop_frame_variables(const FrameReader *reader, const LoopScope *loop);
/* The name of the pointer, or of the array, whose address is in one of these registers. */
const char *frame_pointer_variable(const FrameReader *reader, const StackFrame *frame,
                                   uint32_t registers);

/* A function's instructions as a graph, from which its basic blocks are cut. */
#pragma once

#include "static/cfg/callees.h"

enum { NO_STEP = -1, NO_EDGE = -1 };

/* The function proper, or a cold part. Its instructions are numbered in address order. */
typedef struct {
    const Symbol *symbol;
    int first, count;
} FunctionPart;

typedef struct {
    int from, to;
    int next_in;
} WalkEdge;

/* The graph's node for the instruction with the same number. An instruction of no length stands
 * for code outside the function. */
typedef struct {
    bool reached;
    BlockEnd end;
    Callee callee;
    int first_out, out_count; /* its edges lie side by side */
    int first_in;
    unsigned visit; /* the last backward search to pass */
} WalkNode;

typedef struct {
    Binary *binary;
    Lifter *lifter;
    Callees *callees;
    GArray *parts, *instructions, *steps, *edges;
    GPtrArray *arenas;  /* each part's operations */
    GArray *pending;    /* steps that are reached and not yet followed */
    GArray *search;     /* the backward search's stack */
    GArray *named_data; /* the constants of the first `steps_scanned` steps, in order */
    unsigned steps_scanned;
    unsigned visit;
    int64_t search_budget;
    const Symbol *rejoined; /* the function that this one seems to be a cold part of */
    const char *problem;
} CodeWalk;

CodeWalk *walk_function(Binary *binary, Lifter *lifter, Callees *callees, const Symbol *symbol);
void walk_free(CodeWalk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeWalk, walk_free)

/* The instruction that starts at an address, taking in a cold part if need be; or NO_STEP. */
int walk_step_at(CodeWalk *walk, uint64_t address);
/* Takes in the code at an address, if that may be a cold part that has lost its name. */
void walk_take_in_if_cold(CodeWalk *walk, uint64_t address);

/* indirect.c */
/* Appends the steps that a jump table lists, and says whether there were any. */
bool walk_read_jump_table(CodeWalk *walk, int jump, GArray *targets);
/* Where an indirect call or jump goes, if that is certain. */
Callee walk_indirect_callee(CodeWalk *walk, int step);
/* The constant that a step gets in a register, or 0. */
uint64_t walk_constant_at(CodeWalk *walk, int step, Location location);

/* handlers.c: returns an array of Handler. */
GArray *walk_list_handlers(CodeWalk *walk);

typedef enum { FRAME_NOT_SEEN, FRAME_HELD, FRAME_RELEASED } FrameState;
/* What last happened to the stack frame on the way to a step. A tail call releases it. */
FrameState walk_frame_at(CodeWalk *walk, int step);

static inline const Instruction *walk_instruction(const CodeWalk *walk, int step)
{
    return &g_array_index(walk->instructions, Instruction, step);
}

static inline WalkNode *walk_step(const CodeWalk *walk, int step)
{
    return &g_array_index(walk->steps, WalkNode, step);
}

static inline const WalkEdge *walk_edge(const CodeWalk *walk, int edge)
{
    return &g_array_index(walk->edges, WalkEdge, edge);
}

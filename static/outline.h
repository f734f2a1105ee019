/* A function's control flow with its callees copied in, so that a loop and all that it calls can
 * be analysed as one. Every loop gets one entering edge and one back edge. */
#pragma once

#include "static/cfg.h"

enum { NO_BLOCK = -1, NO_CONTEXT = -1 };

typedef struct {
    Binary *binary;
    uint64_t address;
} CodeAddress;

typedef struct {
    CfgCache *cfgs;
    Binary *const *libraries; /* searched in order for imported functions */
    int library_count;
    int budget;           /* the most instructions to copy in */
    bool copy_every_call; /* otherwise only the calls made inside loops */
} OutlineRequest;

/* One copy of a function. Its blocks, and those of its callees, run from `entry` up to `end`. */
typedef struct {
    const Cfg *cfg;
    int parent;
    int call_block;
    int entry, end;
    bool is_tail_call;
} Context;

typedef enum {
    ENDS_PLAINLY,
    ENDS_IN_BRANCH,   /* successors: taken, not taken */
    ENDS_IN_DISPATCH, /* a jump table */
    ENDS_IN_CALL,     /* to code that was not copied in */
    ENDS_IN_RETURN,
} Ending;

typedef enum {
    CALL_ROUTINE,
    CALL_INDIRECT,
    CALL_RECURSIVE,
    CALL_TOO_LARGE,
    CALL_UNREADABLE, /* its code was not found, or has jumps that cannot be followed */
    CALL_OUTSIDE_LOOPS,
} CallKind;

typedef struct {
    int context;
    const CfgBlock *code; /* NULL for a block that only joins edges */
    const CfgBlock *call; /* the block that makes the call of ENDS_IN_CALL */
    Ending ending;
    CallKind call_kind;
    int recursion_target; /* the context that a recursive call enters again */
    const Cfg *callee; /* of a call that recurses or is too large, where it is in the same binary */
    uint64_t spared;   /* a bit for each Location that the callee is seen never to write */
    bool is_error;     /* on the way to a panic or an abort */
} OutlineBlock;

typedef struct {
    int context_count, block_count;
    Context *contexts;
    OutlineBlock *blocks;
    FlowGraph flow;
    FlowGraph predecessors; /* a header's are its entering edge, then its back edge */
    int *arrival;           /* each edge's index in `predecessors` */
    LoopForest *forest;
    int *join; /* the first block that all paths from a block meet at, errors aside, or NO_BLOCK */
} Outline;

Outline *outline_new(const Cfg *root, const OutlineRequest *request);
void outline_free(Outline *outline);

/* The copy of a function's block in a context. */
int outline_block(const Outline *outline, int context, int cfg_block);
/* The copy of one of the root function's loops, or NO_LOOP if it cannot be reached. */
int outline_loop(const Outline *outline, int cfg_loop);
/* The edges that leave a loop, errors aside. */
int outline_count_exits(const Outline *outline, int loop);
/* Where control arrives when it goes to a block. */
CodeAddress outline_entry_address(const Outline *outline, int block);

static inline int outline_latch(const Outline *outline, int loop)
{
    const FlowGraph *from = &outline->predecessors;
    return from->targets[from->first[outline->forest->loops[loop].header + 1] - 1];
}

static inline Binary *outline_binary(const Outline *outline, int block)
{
    return outline->contexts[outline->blocks[block].context].cfg->binary;
}

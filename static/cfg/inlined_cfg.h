/* A function's control flow with its callees copied in, so that a loop and all that it calls can
 * be analysed as one. Every loop gets one entering edge and one back edge. */
#pragma once

#include "static/cfg/cfg.h"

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
} InliningRequest;

/* One copy of a function. Its blocks, and those of its callees, run from `entry` up to `end`. */
typedef struct {
    const Cfg *cfg;
    int parent;
    int call_block;
    int entry, end;
    bool is_tail_call;
} InlinedContext;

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
} InlinedBlock;

typedef struct {
    int context_count, block_count;
    InlinedContext *contexts;
    InlinedBlock *blocks;
    FlowGraph flow;
    FlowGraph predecessors; /* a header's are its entering edge, then its back edge */
    int *arrival;           /* each edge's index in `predecessors` */
    LoopForest *forest;
    int *join; /* the first block that all paths from a block meet at, errors aside, or NO_BLOCK */
} InlinedCfg;

InlinedCfg *inlined_cfg_new(const Cfg *root, const InliningRequest *request);
void inlined_cfg_free(InlinedCfg *inlined);

/* The copy of a function's block in a context. */
int inlined_block(const InlinedCfg *inlined, int context, int cfg_block);
/* The copy of one of the root function's loops, or NO_LOOP if it cannot be reached. */
int inlined_loop(const InlinedCfg *inlined, int cfg_loop);
/* The edges that leave a loop, errors aside. */
int inlined_count_exits(const InlinedCfg *inlined, int loop);
/* Where control arrives when it goes to a block. */
CodeAddress inlined_entry_address(const InlinedCfg *inlined, int block);

static inline int inlined_latch(const InlinedCfg *inlined, int loop)
{
    const FlowGraph *from = &inlined->predecessors;
    return from->targets[from->first[inlined->forest->loops[loop].header + 1] - 1];
}

static inline Binary *inlined_binary(const InlinedCfg *inlined, int block)
{
    return inlined->contexts[inlined->blocks[block].context].cfg->binary;
}

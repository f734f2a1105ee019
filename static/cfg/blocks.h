/* A function's lifted instructions, basic blocks and loops. */
#pragma once

#include "binary/binary.h"
#include "static/cfg/loop_forest.h"
#include "static/ir/library.h"
#include "static/ir/micro_op.h"

/* Where a call or a tail call goes, seen through any PLT stub or GOT slot. All fields are empty
 * for a call through a pointer. */
typedef struct {
    const char *name;
    uint64_t address;              /* its code in the same binary, or 0 */
    const LibraryRoutine *routine; /* set where the callee is that library routine */
} Callee;

typedef enum {
    BLOCK_FALLS,      /* one successor */
    BLOCK_BRANCHES,   /* two: taken, then not taken */
    BLOCK_SWITCHES,   /* each distinct target of a jump table */
    BLOCK_CALLS,      /* one: where the call returns */
    BLOCK_RETURNS,    /* this and the rest have none */
    BLOCK_TAIL_CALLS, /* also an indirect jump that is no jump table */
    BLOCK_STOPS,      /* a trap, or a call that never returns */
} BlockEnd;

typedef struct {
    const Instruction *instructions;
    int instruction_count;
    BlockEnd end;
    Callee callee;
    /* It repeats another block's instructions, so that a loop has one entry. cfg_block_at() gives
     * the other, and a loop that a copy heads is not worth listing. */
    bool is_copy;
    /* It ends with a copy of the loop's header. In the graph its edges go to the header, while the
     * processor goes straight on to the header's successors. */
    bool repeats_header;
} CfgBlock;

/* An exception from `call` may be caught, after which the function goes on or returns. */
typedef struct {
    uint64_t call, resumes_at;
} Handler;

typedef struct {
    Binary *binary;
    const Symbol *symbol;
    int instruction_count;
    int block_count;
    /* Block 0 is the entry, and blocks are numbered as the nodes of `flow`. A conditional tail
     * call goes to a block of its own, which has no instructions. Where nested loops share a
     * header, the outer one gets a block with one instruction of no length and no operations, at
     * the address of its last back edge. */
    CfgBlock *blocks;
    FlowGraph flow;
    LoopForest *forest;
    GArray *handlers;    /* of Handler; their code is in no block */
    const char *problem; /* why the graph may lack edges or code, or NULL */
} Cfg;

/* A function in SSA form, over registers, flags, stack slots and small globals.
 *
 * Values are numbered in the order of the inlined CFG's blocks, so each block and each loop has a
 * run of them, and a value precedes its users except along a back edge. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "static/cfg/inlined_cfg.h"
#include "static/ir/fold.h"

typedef int32_t ValueId;
enum { NO_VALUE = 0 };

/* The arguments of OP_LOAD and OP_STORE. An access of size 0 is a run of EXTENT bytes, of unknown
 * length without one. In a sized access, EXTENT is a mask that spares some of the bytes. */
enum { ACCESS_ADDRESS, ACCESS_VALUE, ACCESS_EXTENT };
/* The arguments of a header's OP_PHI. */
enum { PHI_INITIAL, PHI_NEXT };
/* Among the arguments of the OP_CALL that stands for a return. */
enum { RETURNED_INTEGER = 0, RETURNED_FLOAT = 2 };

typedef struct {
    Operation op;
    uint8_t latency; /* LatencyClass */
    bool is_live;    /* something that the program does depends on it */
    bool is_listed;  /* its arguments are in the graph's pool: phis and calls */
    int block;
    int instruction; /* its index in the block, or -1 */
    union {
        ValueId arguments[3];
        struct {
            int first, count;
        } list;
    };
    union {
        uint64_t constant;   /* also tells apart loads, by the stores before them */
        uint64_t sure_reads; /* of a call: a bit for each argument that is no guess */
        int variable; /* of a phi or an input: a Location, or LOCATION_COUNT + a promoted slot */
        Binary *image;
    };
} Value;

/* Bytes at a fixed place in a function's frame, or among a binary's data. */
typedef struct {
    const void *owner; /* the function's Cfg, or the Binary */
    uint64_t anchor;   /* the instruction that last moved the stack pointer by a variable, or 0 */
    int64_t begin, end;
} Span;

/* Memory that is followed like a register. Any pointer that reaches it breaks that, so the
 * dependence tests check each promoted slot against the accesses that remain. */
typedef struct {
    Span span;
    int context;  /* NO_CONTEXT for a global */
    ValueId base; /* its address is base + offset */
    int64_t offset;
    bool escapes; /* its address is known to other code */
    bool saves_register;
    bool keeps_argument; /* it holds an argument that was passed on the stack, and never changes */
} PromotedSlot;

typedef struct {
    int slot, block, instruction;
    bool is_write;
} SlotAccess;

typedef struct {
    Span span;
    Variable variable;
} StackObject;

typedef enum {
    ORIGIN_NUMBER,  /* no address */
    ORIGIN_POINTER, /* derived from `root`, which could point anywhere */
    ORIGIN_STACK,
    ORIGIN_GLOBAL,
    ORIGIN_FRESH, /* derived from the allocation `root` */
    ORIGIN_MIXED,
} OriginKind;

/* What an address was derived from: `root`, a constant from `low` to `high`, and indices. */
typedef struct {
    OriginKind kind;
    ValueId root;
    int64_t low, high;
} Origin;

/* A value that a variable takes after an instruction; a negative one is the start of the block. */
typedef struct {
    int block, instruction, variable;
    ValueId value;
} Definition;

typedef struct {
    int begin, end;
} IndexRange;

typedef struct {
    IndexRange values, definitions, slot_accesses;
    ValueId decider; /* the condition of a branch, or the target of a dispatch */
} GraphBlock;

typedef struct {
    ValueId base;
    int context;
    uint64_t anchor;
} StackAnchor;

typedef struct {
    InlinedCfg *inlined;
    const char *problem; /* why there are no values, or NULL */
    GArray *values;      /* of Value */
    GArray *pool;        /* of ValueId */
    GArray *slots;       /* of PromotedSlot */
    GArray *slot_accesses, *definitions, *stack_objects, *anchors;
    GraphBlock *blocks;
    ValueId *entry_stack; /* each context's stack pointer on entry */
    ValueId undefined;    /* what a register holds once a call has clobbered it */
    Origin *origins;
    FlowGraph users; /* the live users of each value */
} Graph;

/* `demoted` is an array of Span that must stay in memory, or NULL. */
Graph *graph_new(const Cfg *root, const InliningRequest *request, const GArray *demoted);
/* Keeps it until one more graph_free(). */
Graph *graph_hold(const Graph *graph);
void graph_free(Graph *graph);

static inline const Value *graph_value(const Graph *graph, ValueId id)
{
    return &g_array_index(graph->values, Value, id);
}

static inline const PromotedSlot *graph_slot(const Graph *graph, int slot)
{
    return &g_array_index(graph->slots, PromotedSlot, slot);
}

/* Unused places among the arguments hold NO_VALUE. */
static inline const ValueId *value_arguments(const Graph *graph, const Value *value, int *count)
{
    *count = value->is_listed ? value->list.count : 3;
    return value->is_listed ? &g_array_index(graph->pool, ValueId, value->list.first)
                            : value->arguments;
}

static inline ValueId phi_argument(const Graph *graph, ValueId phi, int index)
{
    return g_array_index(graph->pool, ValueId, graph_value(graph, phi)->list.first + index);
}

static inline bool value_is_access(const Value *value)
{
    return value->op.opcode == OP_LOAD || value->op.opcode == OP_STORE;
}

/* What a promoted slot holds after a call that may have written it. Its argument is what it held
 * before. */
static inline bool value_is_clobbered(const Value *value)
{
    return value->op.opcode == OP_INPUT && value->is_listed;
}

/* Whether a value's argument is only a guess at what a callee or the caller reads. */
static inline bool argument_is_assumed(const Value *user, int index)
{
    return user->op.opcode == OP_CALL && (index >= 64 || !(user->sure_reads >> index & 1));
}

static inline bool value_is_vector(const Value *value)
{
    Opcode opcode = value->op.opcode;
    bool resizes = opcode == OP_SIGN_EXTEND || opcode == OP_CONCAT ||
                   (opcode >= OP_INT_TO_FLOAT && opcode <= OP_FLOAT_TO_FLOAT);
    return value->op.size > 8 || (!resizes && value->op.lane && value->op.lane < value->op.size);
}

static inline bool range_contains(IndexRange range, int index)
{
    return index >= range.begin && index < range.end;
}

static inline bool spans_overlap(const Span *left, const Span *right)
{
    return left->owner == right->owner && left->anchor == right->anchor &&
           left->begin < right->end && right->begin < left->end;
}

/* The binary that holds a global. */
static inline Binary *graph_origin_binary(const Graph *graph, Origin origin)
{
    return origin.root ? graph_value(graph, origin.root)->image : inlined_binary(graph->inlined, 0);
}

IndexRange graph_loop_values(const Graph *graph, int loop);
/* The loop whose header has this phi, or NO_LOOP for any other value. */
int graph_phi_loop(const Graph *graph, ValueId id);
bool graph_constant(const Graph *graph, ValueId id, int64_t *constant);
/* Splits an address into a value and a constant. The value is NO_VALUE for a plain constant. */
ValueId graph_split_offset(const Graph *graph, ValueId id, int64_t *offset);
/* Whether a value reads another, and is not only assumed to. */
bool graph_surely_reads(const Graph *graph, ValueId user, ValueId id);
/* Whether a value selects the lesser of two unsigned numbers. */
bool graph_is_minimum(const Graph *graph, ValueId id);
/* Looks through copies and extensions. */
ValueId graph_strip_copies(const Graph *graph, ValueId id);
/* Also looks through what only moves a value between the lanes of a vector. */
ValueId graph_strip_lane_moves(const Graph *graph, ValueId id);
/* Where a loop's own code only hands a value on, from `start` or from the iteration before: an
 * array of the clobbered values on the way, which the caller unrefs. Otherwise NULL. */
GArray *graph_handed_on(const Graph *graph, int loop, ValueId id, ValueId start);
/* The instruction that made a value, or the start of its block. */
CodeAddress graph_code_address(const Graph *graph, int block, int instruction);
/* The anchor whose base is this value, or NULL. */
const StackAnchor *graph_anchor(const Graph *graph, ValueId base);
/* The frame that a stack address lies in, as seen from a context, and its place there. */
int graph_stack_place(const Graph *graph, int context, ValueId base, int64_t offset, Span *span);
/* The declared variable that holds a place on the stack, or NULL. */
const StackObject *graph_stack_object(const Graph *graph, const Span *span);

/* For the passes of this folder: turns a value into a copy of another. */
void graph_become_copy(Graph *graph, ValueId id, ValueId original);

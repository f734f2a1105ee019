/* The machine-neutral operations that instructions are lifted to.
 *
 * An operation reads the low `size` bytes of each argument and replaces the whole of its result
 * location, zero-extended. A write that keeps part of a register is spelled out with OP_EXTRACT
 * and OP_CONCAT. Scalar floating-point instructions drop the upper lanes that they would keep,
 * since compilers put nothing there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    /* General registers come first, by their DWARF numbers. */
    LOCATION_GENERAL_COUNT = 16,
    LOCATION_VECTOR = LOCATION_GENERAL_COUNT,
    LOCATION_MASK = LOCATION_VECTOR + 32,
    LOCATION_FLAGS = LOCATION_MASK + 8, /* every flag but the carry */
    LOCATION_CARRY,                     /* also holds the result of an OP_FLAGS_ operation */
    LOCATION_FLOAT_STACK,               /* the x87 registers, as one */
    LOCATION_THREAD_POINTER,
    LOCATION_COUNT,
    /* Temporaries live for one instruction. */
    LOCATION_TEMPORARY = LOCATION_COUNT,
    LOCATION_LIMIT = LOCATION_TEMPORARY + 32,
    LOCATION_NONE = 255,
} Location;

typedef enum {
    OP_COPY,
    OP_LOAD,        /* (address, mask?): with a mask, only some of the bytes */
    OP_STORE,       /* (address, value, mask?) */
    OP_GATHER,      /* (base address, index vector, mask): loads at offsets that lanes give */
    OP_SCATTER,     /* (base address, value, index vector) */
    OP_COPY_MEMORY, /* (destination, source, bytes) */
    OP_FILL_MEMORY, /* (destination, value, bytes) */

    /* Integers, lane by lane where `lane` is less than `size`. */
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_MUL_HIGH_SIGNED,
    OP_MUL_HIGH_UNSIGNED,
    OP_DIV_SIGNED, /* divisions take the dividend's upper half to be its extension */
    OP_DIV_UNSIGNED,
    OP_REM_SIGNED,
    OP_REM_UNSIGNED,
    OP_AND,
    OP_AND_NOT, /* ~first & second */
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT, /* scalar counts are taken modulo 32, or 64 for 8 bytes */
    OP_SHIFT_RIGHT,
    OP_SHIFT_RIGHT_SIGNED,
    OP_ROTATE_LEFT,
    OP_MIN_SIGNED,
    OP_MAX_SIGNED,
    OP_MIN_UNSIGNED,
    OP_MAX_UNSIGNED,
    OP_COUNT_ONES,
    OP_TRAILING_ZEROS,
    OP_LEADING_ZEROS,
    OP_SWAP_BYTES,

    OP_SIGN_EXTEND, /* from `lane` bytes to `size`; a narrow OP_COPY extends with zeros */
    OP_EXTRACT,     /* (value, constant): `size` bytes from that byte of the whole value on */
    OP_CONCAT,      /* (low, high): `lane` bytes of low, then `size - lane` bytes of high */
    OP_BROADCAST,   /* the low `lane` bytes in every lane */
    OP_SHUFFLE,     /* moves or widens lanes of its arguments and computes nothing */
    OP_SELECT,      /* (condition or lane mask, if set, if clear) */

    /* Floating point, in lanes of `lane` bytes. */
    OP_FLOAT_ADD,
    OP_FLOAT_SUB,
    OP_FLOAT_MUL,
    OP_FLOAT_DIV,
    OP_FLOAT_MIN,
    OP_FLOAT_MAX,
    OP_FLOAT_SQRT,
    OP_FLOAT_MUL_ADD,     /* first * second + third */
    OP_FLOAT_NEG_MUL_ADD, /* third - first * second */
    OP_FLOAT_MUL_SUB,     /* first * second - third */
    /* Scalar conversions from `lane` bytes to `size`. Packed ones are OP_OTHER. */
    OP_INT_TO_FLOAT,
    OP_FLOAT_TO_INT, /* towards zero */
    OP_FLOAT_TO_FLOAT,

    OP_FLAGS_SUB,    /* the flags of first - second; those of a logical result r are (r, 0) */
    OP_FLAGS_ADD,    /* the flags of first + second */
    OP_FLAGS_FLOAT,  /* an ordering of two scalars, read with the unsigned conditions */
    OP_CONDITION,    /* (flags, carry): 1 where `condition` holds, else 0; NONE for one not read */
    OP_LANE_COMPARE, /* (first, second): a lane mask or mask register, by `condition` */

    OP_OTHER,   /* some pure function of its arguments */
    OP_ORDERED, /* reads or changes state outside the program: clocks, the kernel, locks */
    OP_UNKNOWN, /* an instruction that the table lacks: it may do anything */

    /* Only the value graph has the rest. */
    OP_CONSTANT,
    OP_INPUT, /* what a register or promoted slot held on entry, or after a call changed it */
    OP_IMAGE, /* the load bias of a binary */
    OP_PHI,
    OP_COMPARE, /* (first, second): 1 where `condition` holds */
    OP_FLOAT_COMPARE,
    OP_CALL,
    OP_ALLOCATE,
    OP_COUNT,
} Opcode;

typedef enum {
    CONDITION_EQUAL,
    CONDITION_NOT_EQUAL,
    CONDITION_LESS,
    CONDITION_LESS_EQUAL,
    CONDITION_GREATER,
    CONDITION_GREATER_EQUAL,
    CONDITION_BELOW,
    CONDITION_BELOW_EQUAL,
    CONDITION_ABOVE,
    CONDITION_ABOVE_EQUAL,
    CONDITION_NEGATIVE,
    CONDITION_NOT_NEGATIVE,
    CONDITION_PARITY, /* after OP_FLAGS_FLOAT: unordered */
    CONDITION_NO_PARITY,
    CONDITION_OVERFLOW,
    CONDITION_NO_OVERFLOW,
    CONDITION_OTHER,
} Condition;

/* Operations that take the same time. An instruction's time is on one of its operations, and the
 * rest, such as address arithmetic, are free. */
typedef enum {
    LATENCY_FREE,
    LATENCY_INTEGER,
    LATENCY_MULTIPLY,
    LATENCY_DIVIDE_32,
    LATENCY_DIVIDE_64,
    LATENCY_LOAD,
    LATENCY_VECTOR_LOAD,
    LATENCY_STORE, /* what forwarding from a store adds to a load */
    LATENCY_VECTOR_INTEGER,
    LATENCY_VECTOR_MULTIPLY,
    LATENCY_SHUFFLE,
    LATENCY_TRANSFER, /* between general and vector registers */
    LATENCY_CONVERT,
    LATENCY_FLOAT_ADD,
    LATENCY_FLOAT_MULTIPLY,
    LATENCY_FLOAT_MUL_ADD,
    LATENCY_FLOAT_MIN_MAX,
    LATENCY_FLOAT_DIVIDE_32,
    LATENCY_FLOAT_DIVIDE_64,
    LATENCY_FLOAT_SQRT_32,
    LATENCY_FLOAT_SQRT_64,
    LATENCY_LIBRARY_CALL,
    LATENCY_CLASS_COUNT,
} LatencyClass;

typedef enum {
    ARGUMENT_NONE,
    ARGUMENT_LOCATION,
    ARGUMENT_CONSTANT,
    ARGUMENT_IMAGE_ADDRESS, /* an ELF address in the instruction's own binary */
} ArgumentKind;

typedef struct {
    uint8_t kind;     /* ArgumentKind */
    uint8_t location; /* Location */
    int64_t value;    /* sign-extended */
} Argument;

typedef struct {
    uint8_t opcode; /* Opcode */
    uint8_t size;   /* bytes of the result, or of the arguments of a store or a comparison */
    /* Bytes in a lane; `size` for scalars. A vector move has the lane that its name gives, or 0. */
    uint8_t lane;
    uint8_t condition; /* Condition */
    uint8_t latency;   /* LatencyClass */
    uint8_t result;    /* Location */
    Argument arguments[3];
} MicroOp;

typedef enum {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_CALL, /* its operations leave the stack pointer alone, as do a return's */
    FLOW_RETURN,
    FLOW_STOP, /* a trap, or bytes that do not decode */
} ControlFlow;

typedef struct {
    uint64_t address;
    uint64_t target; /* of a direct jump, branch or call; 0 for an indirect one */
    uint64_t slot;   /* the fixed address that an indirect jump or call goes through, or 0 */
    const MicroOp *ops;
    uint8_t op_count;
    uint8_t length;
    uint8_t flow; /* Flow */
    /* The temporary that holds a branch's OP_CONDITION, or an indirect target. */
    uint8_t decider;
    bool is_spin_hint; /* it tells the processor that the thread is waiting */
} Instruction;

/* The words that the analysis and the stored profile share. */
#pragma once

typedef enum {
    VERDICT_UNKNOWN,
    VERDICT_DOALL,
    VERDICT_REDUCTION,
    VERDICT_DOACROSS,
    VERDICT_SERIAL,
    VERDICT_TASKS,
} Verdict;

typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_PROVED,
    EVIDENCE_SAMPLED,
    EVIDENCE_PROBED,
    EVIDENCE_VERIFIED
} Evidence;

/* A carried dependence with at least this self-parallelism is doacross, and serial below it. */
enum { DOACROSS_PARALLELISM = 5 };

/* A thread gets 2 MiB where the stack has no limit. The runtime and libraries need some of that. */
enum { THREAD_STACK_BYTES = (2 << 20) - (64 << 10) };

typedef enum {
    /* These keep a loop from being parallel as written. */
    DEPENDENCE_FLOW,
    DEPENDENCE_ANTI,
    DEPENDENCE_OUTPUT,
    DEPENDENCE_EXIT,  /* the sink decides whether another iteration runs */
    DEPENDENCE_STATE, /* a call with hidden state or I/O; `name` is the routine */
    /* These need a clause or a small change. */
    DEPENDENCE_REDUCTION,
    DEPENDENCE_PRIVATE, /* scratch memory that each iteration writes before it reads */
} DependenceKind;

typedef enum {
    STORAGE_REGISTER, /* a scalar in a register or a stack slot */
    STORAGE_STACK,
    STORAGE_GLOBAL,
    STORAGE_HEAP, /* anything reached through a pointer */
} Storage;

typedef enum {
    REDUCTION_NONE,
    REDUCTION_SUM,
    REDUCTION_PRODUCT,
    REDUCTION_MIN,
    REDUCTION_MAX,
    REDUCTION_AND,
    REDUCTION_OR,
    REDUCTION_XOR,
} ReductionKind;

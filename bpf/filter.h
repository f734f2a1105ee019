/* The records that the kernel side of the BPF sampler shares with user space. */
#pragma once

#include <linux/types.h>

enum {
    FILTER_STACK_DEPTH = 120, /* a deeper stack is left to user space */
    FILTER_MAPPINGS = 32,     /* the images that one process can be unwound through */
    FILTER_RULES = 1 << 16,
    FILTER_STACKS = 2048, /* distinct stacks between two readings */
    FILTER_RULE_KEY_BITS = 64,
};

/* Each sample ends in exactly one of these. All but the first go to user space whole. */
typedef enum {
    FILTER_COUNTED,
    FILTER_PASSED_FOR_VALUES, /* the loop analysis wants its registers */
    FILTER_PASSED_UNLEARNED,  /* a frame has no rule yet, or one that only user space can follow */
    FILTER_PASSED_FULL,       /* a map had no room */
    FILTER_OUTCOMES,
} FilterOutcome;

/* Set before the program is loaded. */
typedef struct {
    __u32 pid_namespace; /* the inode of the namespace in which user space knows the processes */
    __u32 first_passed;  /* so many samples of each place in the code go to user space, */
    __u32 passed_one_in; /* and after that one in so many */
    __u32 copied_stack_bytes;
} FilterSettings;

typedef struct {
    __u64 start, length;
    __u64 bias;
    __u32 image;
    __u32 unused;
} FilterMapping;

/* Tells one address space from another under the same pid. */
typedef struct {
    __u64 start_time;
    __u64 exec_count;
    __u64 code_pages;
} FilterIdentity;

/* The kernel empties this whenever the identity changes, and user space fills in the mappings. */
typedef struct {
    FilterIdentity identity;
    __u64 since_ns;       /* when the kernel first saw this identity */
    __u64 wanted_address; /* where unwinding last stopped for want of a rule */
    __u64 mapping_count;
    FilterMapping mappings[FILTER_MAPPINGS];
} FilterProcess;

/* A key of the longest-prefix trie: an aligned range of ELF addresses. Big-endian, as tries are. */
typedef struct {
    __u32 prefix_bits;
    __be32 image;
    __be32 address;
} FilterRuleKey;

typedef enum {
    FILTER_BASE_UNSUPPORTED,
    FILTER_BASE_STACK_POINTER,
    FILTER_BASE_FRAME_POINTER,
    FILTER_BASE_OUTERMOST,
} FilterBase;

/* The canonical frame address (CFA) is a base register plus an offset, and the return address
 * lies just below it. */
typedef struct {
    __u32 base; /* a FilterBase */
    __s32 cfa_offset;
    __s32 frame_pointer_offset; /* from the CFA to where it is saved; 0 if it is unchanged */
} FilterRule;

typedef struct {
    __u32 pid, tid;
    __u64 depth; /* 0 for a sample in the kernel */
    /* Not 0 where this is no count, but the callers of the sample that was let through at this
     * time: they lay beyond its copy of the stack. */
    __u64 passed_ns;
    __u64 addresses[FILTER_STACK_DEPTH]; /* the instruction pointer, then return addresses */
} FilterStack;

typedef struct {
    __u64 samples;
    __u64 periods;
    __u64 last_ns;
} FilterCount;

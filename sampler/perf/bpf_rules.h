/* Teaches the BPF program to unwind, one CFI row at a time, so that the kernel holds rules for
 * sampled code alone and no binary's table is ever read whole. */
#pragma once

#include "sampler/unwind/address_space.h"

typedef struct BpfRules BpfRules;

/* The descriptors are those of the program's maps. */
BpfRules *bpf_rules_new(int processes_fd, int rules_fd);
void bpf_rules_free(BpfRules *rules);

/* `frames` holds the UnwoundFrame of the sample in `event`, and `space` is as it was then. */
void bpf_rules_learn(BpfRules *rules, const Event *event, const AddressSpace *space,
                     const GArray *frames);
/* The process has ended, or its mappings have changed. */
void bpf_rules_forget(BpfRules *rules, pid_t pid);

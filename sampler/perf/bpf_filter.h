/* The BPF sampler: a program on the perf source's events that unwinds and counts most samples in
 * the kernel. The rest reach the rings as usual, with their registers and stack, and teach it the
 * unwind rules of the code that they were in. It belongs to one thread. */
#pragma once

#include "bpf/filter.h"
#include "sampler/unwind/address_space.h"

typedef struct BpfFilter BpfFilter;

/* How many samples of each place in the code keep their values. */
typedef struct {
    unsigned first, then_one_in;
} BpfPassing;

/* `copied_stack_bytes` is how much of the stack a sample that is let through carries. */
BpfFilter *bpf_filter_new(BpfPassing passing, uint32_t copied_stack_bytes, GError **error);
void bpf_filter_free(BpfFilter *filter);
/* Threads that inherit the event inherit the program. False with errno set. */
bool bpf_filter_attach(const BpfFilter *filter, int event_fd);

/* Call it before delivering each event from the rings. It delivers the samples that were counted
 * before that event, and gives a sample the callers that its copy of the stack lacks. */
void bpf_filter_precede(BpfFilter *filter, Event *event, void (*deliver)(void *, Event *),
                        void *context);
/* Delivers the samples that were counted up to a time, and an EVENT_LOST for any that vanished. */
void bpf_filter_flush(BpfFilter *filter, uint64_t time_ns, void (*deliver)(void *, Event *),
                      void *context);
/* Learns from a sample that user space has unwound. `frames` holds UnwoundFrame. */
void bpf_filter_learn(BpfFilter *filter, const Event *event, const AddressSpace *space,
                      const GArray *frames);

/* How many samples have had an outcome. */
uint64_t bpf_filter_outcome(const BpfFilter *filter, FilterOutcome outcome);

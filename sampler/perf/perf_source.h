/* Samples through perf_event: a process with its threads and children, a cgroup, or everything. */
#pragma once

#include "sampler/event.h"
#include "sampler/perf/bpf_filter.h"

#include <glib.h>
#include <poll.h>

typedef struct PerfSource PerfSource;

typedef enum { SAMPLER_PERF, SAMPLER_BPF, SAMPLER_BPF_IF_ALLOWED } SamplerKind;
/* SAMPLE_CLOCK leaves the hardware counters alone altogether. */
typedef enum { SAMPLE_BEST, SAMPLE_CYCLES, SAMPLE_CLOCK } SampledEvent;

typedef struct {
    pid_t pid;          /* 0 for a cgroup or the machine */
    const char *cgroup; /* its directory */
    bool from_exec;     /* the process is held before an exec, where sampling is to start */
    int frequency;      /* samples a second; 0 to start high and fall as samples add up */
    bool is_gentle;     /* without a frequency, start lower */
    SamplerKind sampler;
    SampledEvent event;
    /* NULL, or picks out processes that inherit the events but are no part of the program. The
     * kernel has no way to stop the events of one child. Unless the source is continuous, it
     * then opens more events as the run goes. */
    bool (*is_ignored)(pid_t pid);
    /* Not 0 for sampling without end, where samples lie this long in the rings. The caller then
     * sets the rate and looks up running processes. No switch is reported, and the kernel is
     * sampled too where that is allowed. Nothing then measures running time but the samples, so
     * they are the clock's. */
    uint64_t continuous_drain_ns;
} PerfSourceOptions;

/* Reads the value of a --sampler option. */
bool sampler_kind_parse(const char *text, SamplerKind *kind, GError **error);
/* And that of an --event option. */
bool sampled_event_parse(const char *text, SampledEvent *event, GError **error);

/* A running process is announced to the sink before this returns. */
PerfSource *perf_source_open(const PerfSourceOptions *options, EventSink sink, GError **error);
void perf_source_close(PerfSource *source);

/* "cycles" or "cpu-clock". */
const char *perf_source_event_name(const PerfSource *source);
bool perf_source_sees_kernel(const PerfSource *source);
/* NULL unless samples are counted in the kernel. */
BpfFilter *perf_source_filter(const PerfSource *source);
/* Chooses among the rates of rate_schedule_new_steered(), and returns the samples a second. */
int perf_source_set_level(PerfSource *source, int level);
/* Delivers what has come, without waiting. */
void perf_source_drain(PerfSource *source);
/* Waits until samples are due or one of the caller's descriptors is ready, as its `revents` then
 * shows, and delivers what has come. */
void perf_source_poll(PerfSource *source, struct pollfd *others, size_t other_count);
/* Stops sampling and delivers the rest. */
void perf_source_stop(PerfSource *source);

/* Joins the sampler, the tracker and the recorder inside the confined process. */
#include "agent/analysis/analysis.h"

#include "agent/analysis/broker.h"
#include "agent/analysis/channel.h"
#include "agent/analysis/groups.h"
#include "agent/analysis/tracker.h"
#include "agent/analysis/window_bytes.h"
#include "agent/metrics/series.h"
#include "sampler/perf/rate_schedule.h"
#include "static/ir/host_latency.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static const uint64_t SECOND_NS = 1000000000;
static const double ANALYSIS_PART = 0.3; /* of the budget; the rest is for samples and windows */
static const double NOTEWORTHY_LOAD = 0.2;
static const double TRIM_AFTER_SECONDS = 0.05; /* of processor time */
enum {
    PROBING_DRAIN_NS = 25000000, /* a probe must be set while the sampled loop still runs */
    IDLE_PROCESS_SECONDS = 300,
    IDLE_GROUP_SECONDS = 1800,
    KEPT_FREE_BYTES = 4 << 20,
};

typedef struct {
    BrokerClient broker;
    PerfSource *source;
    Tracker *tracker;
    Groups *groups;
    Recorder *recorder;
    uint64_t lost;
    double trimmed_seconds;
    RunFacts window; /* what every group's run has in common */
} AgentAnalysis;

static void announce(void *context, pid_t pid, const EventSink *sink)
{
    broker_announce(&((AgentAnalysis *)context)->broker, pid, sink);
}

static char *find_cgroup(void *context, pid_t pid)
{
    return broker_cgroup(&((AgentAnalysis *)context)->broker, pid);
}

static void record(void *context, const Event *event)
{
    AgentAnalysis *analysis = context;
    if (event->kind == EVENT_LOST)
        analysis->lost += event->lost;
    EventSink sink = recorder_sink(analysis->recorder);
    /* A loss belongs to no one group, and the tracker has already made up for it. */
    if (event->kind != EVENT_LOST)
        event_deliver(&sink, event);
}

static int group_of(void *context, pid_t pid, const char *executable)
{
    AgentAnalysis *analysis = context;
    return groups_number(analysis->groups, executable, tracker_cgroup(analysis->tracker, pid));
}

static void on_reading(void *context, const Image *image)
{
    AgentAnalysis *analysis = context;
    broker_tell_reading(&analysis->broker, image->device, image->inode);
}

static double unix_time(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

static bool start(AgentAnalysis *analysis, const AnalysisOptions *options, GError **error)
{
    latencies_of_host(); /* while its cache can still be opened */
    analysis->tracker = tracker_new(&(TrackerLookups){announce, find_cgroup, analysis},
                                    (EventSink){record, analysis});
    PerfSourceOptions sampling = options->sampling;
    sampling.continuous_drain_ns = options->sandbox.may_probe ? PROBING_DRAIN_NS : SECOND_NS;
    sampling.is_ignored = options->sandbox.may_probe ? recorder_ignores : NULL;
    analysis->source = perf_source_open(&sampling, tracker_sink(analysis->tracker), error);
    if (!analysis->source)
        return false;
    analysis->window = (RunFacts){.event = perf_source_event_name(analysis->source),
                                  .host = g_get_host_name(),
                                  .start_time = unix_time(),
                                  .cores = (int)g_get_num_processors()};
    malloc_trim(0); /* loading the BPF program read the kernel's type information */
    if (!sandbox_enter(&options->sandbox, error))
        return false;

    /* Otherwise each batch of samples would give its pages back, and the next fault them in. */
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_FREE_BYTES / 4);
    analysis->groups = groups_new();
    analysis->recorder = recorder_new(&(RecorderOptions){
        .collector = {.probe_budget = options->sandbox.may_probe ? -1 : 0,
                      .endless_share = ANALYSIS_PART * options->budget},
        .is_live = true,
        .gathers = !options->sandbox.may_probe,
        .group_of = group_of,
        .on_reading = on_reading,
        .context = analysis,
        .opener = broker_opener(&analysis->broker),
    });
    recorder_teach(analysis->recorder, perf_source_filter(analysis->source));
    return true;
}

static uint64_t seconds_ago(uint64_t seconds)
{
    return MAX(event_clock_ns(), seconds * SECOND_NS) - seconds * SECOND_NS;
}

static GBytes *take_windows(AgentAnalysis *analysis)
{
    perf_source_drain(analysis->source);
    double end_time = unix_time();
    /* A group outlasts its processes, so none is left in one that is dropped. */
    tracker_sweep(analysis->tracker, seconds_ago(IDLE_PROCESS_SECONDS));
    g_autoptr(GPtrArray) profiles =
        groups_take(analysis->groups, analysis->recorder, seconds_ago(IDLE_GROUP_SECONDS));
    for (guint i = 0; i < profiles->len; i++) {
        Profile *profile = g_ptr_array_index(profiles, i);
        RunFacts *run = &profile->run;
        run->event = analysis->window.event;
        run->host = analysis->window.host;
        run->cores = analysis->window.cores;
        run->start_time = analysis->window.start_time;
        run->seconds = MAX(end_time - run->start_time, 0);
        run->lost += analysis->lost;
        analysis->lost = 0;
        /* Otherwise every small tool on a machine would add a note on its missing debug information
         * to the plan. */
        if (profile->root->total.seconds < NOTEWORTHY_LOAD * run->seconds)
            g_ptr_array_set_size(profile->notes, 0);
        profile_add_note(profile, SERIES_TIME_NOTE);
    }
    analysis->window.start_time = end_time;
    return windows_pack(profiles);
}

static bool report(AgentAnalysis *analysis, const json_t *request)
{
    g_autoptr(GBytes) windows = take_windows(analysis);
    json_t *outcomes = json_array();
    const BpfFilter *filter = perf_source_filter(analysis->source);
    for (FilterOutcome outcome = 0; filter && outcome < FILTER_OUTCOMES; outcome++)
        json_array_append_new(outcomes,
                              json_integer((json_int_t)bpf_filter_outcome(filter, outcome)));
    int level = (int)json_integer_value(json_object_get(request, "level"));
    int frequency = perf_source_set_level(analysis->source, CLAMP(level, 0, RATE_LEVEL_LIMIT - 1));
    json_t *state = json_pack("{so si si}", "outcomes", outcomes, "frequency", frequency,
                              "processes", tracker_process_count(analysis->tracker));
    return channel_send(ANALYSIS_CONTROL_FD, state, -1) &&
           channel_send_bytes(ANALYSIS_CONTROL_FD, windows);
}

/* The analysis of a large function leaves much behind. A quiet window leaves only what the next
 * would have to fault in again. */
static void trim_after_work(AgentAnalysis *analysis)
{
    double seconds = (double)clock() / CLOCKS_PER_SEC;
    if (seconds - analysis->trimmed_seconds < TRIM_AFTER_SECONDS)
        return;
    malloc_trim(0);
    analysis->trimmed_seconds = seconds;
}

static void serve(AgentAnalysis *analysis)
{
    for (;;) {
        struct pollfd control = {.fd = ANALYSIS_CONTROL_FD, .events = POLLIN};
        perf_source_poll(analysis->source, &control, 1);
        if (!control.revents)
            continue;
        json_auto_t *request = channel_receive(ANALYSIS_CONTROL_FD, NULL);
        if (!request || !report(analysis, request))
            return;
        trim_after_work(analysis);
    }
}

void analysis_run(const AnalysisOptions *options)
{
    /* A terminal or a service manager signals us with the agent, which still wants a last window.
     */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    prctl(PR_SET_NAME, "kremperf-child");
    g_unsetenv("DEBUGINFOD_URLS");

    AgentAnalysis analysis = {
        .broker = {.socket = ANALYSIS_BROKER_FD, .progress = ANALYSIS_PROGRESS_FD}};
    GError *error = NULL;
    if (!start(&analysis, options, &error)) {
        channel_send(ANALYSIS_CONTROL_FD,
                     json_pack("{so}", "error", channel_pack_bytes(error->message)), -1);
        _exit(EXIT_FAILURE);
    }
    channel_send(ANALYSIS_CONTROL_FD,
                 json_pack("{sb ss}", "kernel", perf_source_sees_kernel(analysis.source), "sampler",
                           perf_source_filter(analysis.source) ? "bpf" : "perf"),
                 -1);
    serve(&analysis);
    /* The kernel frees it all sooner, and exit handlers would want calls that are now refused. */
    _exit(EXIT_SUCCESS);
}

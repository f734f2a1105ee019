/* The agent's main loop: wait, end a window, store and export it. */
#include "agent/agent.h"

#include "agent/analysis/analyst.h"
#include "agent/budget.h"
#include "agent/error.h"
#include "agent/kernel_time.h"
#include "agent/metrics/captures.h"
#include "agent/metrics/exposition.h"
#include "agent/metrics/health.h"
#include "agent/metrics/server.h"
#include "profile/export.h"

#include <errno.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    SHORTEST_WINDOW_MICROSECONDS = 100000,
    LONGEST_RETRY_SECONDS = 60,
    /* An analysis process keeps every build that it has met, so it is replaced in time. */
    YOUNGEST_RETIREMENT_SECONDS = 600,
    OLDEST_RETIREMENT_SECONDS = 24 * 3600,
};

typedef struct {
    const AgentOptions *options;
    int signals, target; /* descriptors that become readable when it is time to stop */
    WindowJournal *journal;
    Broker *broker;
    Analyst *analyst; /* NULL between a failure and the next try */
    Captures *captures;
    Server *server;
    ino_t cgroup_inode;
    Budget budget;
    KernelTime kernel_time;     /* its pid is 0 where the kernel is sampled */
    double next_window_seconds; /* the first windows are short, so that there is soon a plan */
    gint64 window_start, retry_time;
    int failures_in_a_row;
    bool store_is_failing;
    Health health;

    GMutex lock; /* guards the rest, which the server's threads read */
    Exposition *exposition;
    Health published;
} Agent;

static void agent_clear(Agent *agent)
{
    captures_end(agent->captures);
    server_stop(agent->server);
    captures_free(agent->captures);
    analyst_free(agent->analyst);
    broker_free(agent->broker);
    journal_close(agent->journal);
    exposition_free(agent->exposition);
    close(agent->signals);
    if (agent->target >= 0)
        close(agent->target);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Agent, agent_clear)

static GBytes *metrics_page(void *context)
{
    Agent *agent = context;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&agent->lock);
    GString *text = g_string_new(NULL);
    health_append(&agent->published, text);
    exposition_scrape(agent->exposition, text);
    return g_string_free_to_bytes(text);
}

static GBytes *profile_page(void *context, double seconds, int socket)
{
    g_autoptr(Profile) profile = captures_wait(((Agent *)context)->captures, seconds, socket);
    return profile ? export_pprof(profile) : NULL;
}

static gint64 microseconds(double seconds)
{
    return (gint64)(fmin(seconds, G_MAXINT) * G_USEC_PER_SEC);
}

static double processor_seconds(const Agent *agent)
{
    double seconds = analyst_processor_seconds(agent->analyst);
    for (int i = 0; i < 2; i++) {
        struct rusage usage;
        getrusage(i ? RUSAGE_CHILDREN : RUSAGE_SELF, &usage);
        seconds += (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                   (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / G_USEC_PER_SEC;
    }
    return seconds;
}

/* 0 where there is none. */
static ino_t cgroup_inode(const Agent *agent)
{
    const char *directory = agent->options->analysis.sampling.cgroup;
    struct stat status;
    return directory && stat(directory, &status) == 0 ? status.st_ino : 0;
}

static bool start_analyst(Agent *agent, GError **error)
{
    const AgentOptions *options = agent->options;
    agent->cgroup_inode = cgroup_inode(agent);
    agent->analyst = analyst_start(options->analysis_arguments, agent->broker,
                                   options->time_limit_seconds, error);
    if (!agent->analyst)
        return false;
    agent->health.is_sampling = true;
    agent->health.uses_bpf = agent->analyst->uses_bpf;
    if (!agent->analyst->sees_kernel)
        agent->kernel_time = kernel_time_start(options->analysis.sampling.pid);
    return true;
}

static void note_failure(Agent *agent, const GError *error)
{
    g_clear_pointer(&agent->analyst, analyst_free);
    double delay = fmin(ldexp(1, agent->failures_in_a_row++) - 1, LONGEST_RETRY_SECONDS);
    agent->retry_time = g_get_monotonic_time() + microseconds(delay);
    agent->next_window_seconds = 1;
    agent->health.is_sampling = false;
    agent->health.restarts++;
    agent->options->note("%s; starting again in %.0f s", error->message, delay);
}

static void blame_a_file(Agent *agent)
{
    g_autofree char *path = broker_blame(agent->broker);
    if (!path)
        return;
    agent->health.refused_files++;
    agent->options->note("%s was being read at two failures; from now on its time is counted "
                         "without analysis",
                         path);
}

/* NULL where there is no analysis process, or it fails. */
static GPtrArray *take_windows(Agent *agent)
{
    Analyst *analyst = agent->analyst;
    if (!analyst)
        return NULL;
    g_autoptr(GError) error = NULL;
    Analyst before = *analyst;
    GPtrArray *windows = analyst_take_windows(analyst, agent->budget.level, &error);
    if (!windows) {
        note_failure(agent, error);
        blame_a_file(agent);
        return NULL;
    }
    if (g_get_monotonic_time() - analyst->start_time > microseconds(LONGEST_RETRY_SECONDS))
        agent->failures_in_a_row = 0;
    if (agent->kernel_time.pid)
        kernel_time_charge(&agent->kernel_time, windows);
    agent->health.frequency = analyst->frequency;
    agent->health.processes = analyst->processes;
    agent->health.last_window_time = (double)g_get_real_time() / G_USEC_PER_SEC;
    for (size_t i = 0; i < FILTER_OUTCOMES; i++)
        agent->health.outcomes[i] += analyst->outcomes[i] - before.outcomes[i];
    return windows;
}

/* Takes the windows. */
static void store(Agent *agent, GPtrArray *windows)
{
    g_autoptr(GError) error = NULL;
    bool is_written = journal_append(agent->journal, windows, &error);
    if (!is_written && !agent->store_is_failing)
        agent->options->note("%s; windows wait in memory meanwhile", error->message);
    if (is_written && agent->store_is_failing)
        agent->options->note("%s can be written again", agent->options->path);
    agent->store_is_failing = !is_written;
    agent->health.journal = journal_counts(agent->journal);
}

static void export(Agent *agent, const GPtrArray *windows)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&agent->lock);
    for (guint i = 0; agent->server && i < windows->len; i++) {
        const Profile *window = g_ptr_array_index(windows, i);
        exposition_add(agent->exposition, window);
        agent->health.lost += window->run.lost;
    }
}

static void publish_health(Agent *agent)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&agent->lock);
    agent->published = agent->health;
}

/* A service that restarts gets a new cgroup in the old one's place. */
static void retire_if_due(Agent *agent)
{
    uint64_t bytes = sandbox_private_bytes(agent->analyst->pid);
    agent->health.memory_bytes = bytes + sandbox_private_bytes(getpid());
    gint64 age = g_get_monotonic_time() - agent->analyst->start_time;
    bool is_large = bytes > agent->options->analysis.sandbox.memory_bytes / 4;
    ino_t inode = cgroup_inode(agent);
    if (age > microseconds(is_large ? YOUNGEST_RETIREMENT_SECONDS : OLDEST_RETIREMENT_SECONDS) ||
        (inode != 0 && inode != agent->cgroup_inode))
        g_clear_pointer(&agent->analyst, analyst_free);
}

static void end_window(Agent *agent)
{
    gint64 now = g_get_monotonic_time();
    double spent = processor_seconds(agent);
    budget_spend(&agent->budget, spent - agent->health.processor_seconds,
                 (double)(now - agent->window_start) / G_USEC_PER_SEC);
    agent->health.processor_seconds = spent;
    agent->window_start = now;
    agent->next_window_seconds =
        fmin(2 * agent->next_window_seconds, agent->options->window_seconds);

    GPtrArray *windows = take_windows(agent);
    windows = windows ? windows : g_ptr_array_new();
    captures_deliver(agent->captures, windows, now);
    export(agent, windows);
    store(agent, windows);
    if (agent->analyst)
        retire_if_due(agent);
    publish_health(agent);
}

/* Returns false when it is time to stop. */
static bool await_window_end(Agent *agent, gint64 stop_time)
{
    for (;;) {
        gint64 due = agent->window_start + microseconds(agent->next_window_seconds);
        gint64 earliest = agent->window_start + SHORTEST_WINDOW_MICROSECONDS;
        gint64 wanted = captures_due(agent->captures);
        due = MIN(MIN(due, MAX(wanted, earliest)), stop_time);
        gint64 wait = MAX(due - g_get_monotonic_time(), 0);
        struct pollfd watched[] = {
            {.fd = agent->signals, .events = POLLIN},
            {.fd = agent->target, .events = POLLIN},
            {.fd = agent->analyst ? agent->analyst->socket : -1, .events = POLLIN},
            {.fd = captures_wake_fd(agent->captures), .events = POLLIN},
        };
        int ready = poll(watched, G_N_ELEMENTS(watched), (int)MIN((wait + 999) / 1000, G_MAXINT));
        if (watched[0].revents || watched[1].revents || g_get_monotonic_time() >= stop_time)
            return false;
        if (ready == 0 || watched[2].revents)
            return true;
    }
}

/* Before any thread starts, so that all of them inherit the mask. */
static int catch_signals(void)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stopping); i++) {
        struct sigaction present;
        sigaction(stopping[i], NULL, &present);
        if (stopping[i] != SIGHUP || present.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&set, stopping[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static bool start(Agent *agent, GError **error)
{
    const AgentOptions *options = agent->options;
    pid_t pid = options->analysis.sampling.pid;
    agent->target = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (pid && agent->target < 0)
        return agent_fail(error, "there is no process %d", pid);
    ServerPages pages = {metrics_page, profile_page, agent};
    if (options->address && !(agent->server = server_start(options->address, &pages, error)))
        return false;
    if (!start_analyst(agent, error))
        return false;
    agent->journal = journal_open(options->path, &options->retention, options->note, error);
    if (!agent->journal)
        return false;
    agent->health.processor_seconds = processor_seconds(agent);
    agent->window_start = g_get_monotonic_time();
    publish_health(agent);
    options->note("sampling cpu-clock through %s at up to %d Hz, into %s",
                  agent->analyst->uses_bpf ? "BPF" : "perf_event",
                  options->analysis.sampling.frequency, options->path);
    if (agent->server)
        options->note("listening on %s", server_url(agent->server));
    return true;
}

bool agent_run(const AgentOptions *options, GError **error)
{
    g_auto(Agent) agent = {
        .options = options,
        .signals = catch_signals(),
        .target = -1,
        .broker = broker_new(),
        .captures = captures_new(),
        .budget = budget_new(options->analysis.budget),
        .next_window_seconds = fmin(1, options->window_seconds),
        .health = {.budget = options->analysis.budget,
                   .frequency = options->analysis.sampling.frequency},
        .exposition = exposition_new(options->region_limit),
    };
    if (!start(&agent, error))
        return false;
    gint64 stop_time = agent.window_start + microseconds(options->seconds);
    for (bool goes_on = true; goes_on;) {
        g_autoptr(GError) failure = NULL;
        if (!agent.analyst && g_get_monotonic_time() >= agent.retry_time &&
            !start_analyst(&agent, &failure))
            note_failure(&agent, failure);
        goes_on = await_window_end(&agent, stop_time);
        end_window(&agent);
    }
    return agent.health.journal.waiting == 0 ||
           agent_fail(error, "%" G_GUINT64_FORMAT " windows could not be written to %s",
                      agent.health.journal.waiting, options->path);
}

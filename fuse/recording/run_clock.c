/* Accounts for a run's time from its context switches. A thread that was preempted is not waiting,
 * so a busy machine does not make a program look idle. */
#include "fuse/recording/run_clock.h"

#include <math.h>

/* The kernel splits user from kernel time by its tick, which may be this long. */
static const double TICK_SECONDS = 0.01;

typedef enum { THREAD_BLOCKED, THREAD_PREEMPTED, THREAD_RUNNING } ThreadState;

typedef struct {
    ThreadState state;
    bool is_spinning;
} ThreadActivity;

typedef struct {
    uint64_t start_ns;
    uint64_t lost;
    int threads;
    double running, waiting;
    double sampled_user, sampled_kernel;
    uint64_t kernel_samples;
    bool has_guessed_times;
    UsageEvent usage;
} RunWindow;

struct RunClock {
    GHashTable *threads; /* tid -> ThreadClock */
    int running, runnable, working;
    bool sees_switches;
    uint64_t now_ns;
    RunWindow window;
};

RunClock *run_clock_new(void)
{
    RunClock *clock = g_new0(RunClock, 1);
    clock->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return clock;
}

void run_clock_free(RunClock *clock)
{
    if (!clock)
        return;
    g_hash_table_unref(clock->threads);
    g_free(clock);
}

static void advance(RunClock *clock, uint64_t time_ns)
{
    if (clock->now_ns == 0)
        clock->now_ns = clock->window.start_ns = time_ns;
    if (time_ns <= clock->now_ns)
        return;
    double seconds = (double)(time_ns - clock->now_ns) * 1e-9;
    clock->now_ns = time_ns;
    clock->window.running += clock->running * seconds;
    if (clock->runnable == 0 && g_hash_table_size(clock->threads) > 0)
        clock->window.waiting += seconds;
}

static ThreadActivity *thread_of(RunClock *clock, pid_t tid)
{
    ThreadActivity *thread = g_hash_table_lookup(clock->threads, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new0(ThreadActivity, 1);
        g_hash_table_insert(clock->threads, GINT_TO_POINTER(tid), thread);
        clock->window.threads++;
    }
    return thread;
}

static void count_thread(RunClock *clock, const ThreadActivity *thread, int sign)
{
    clock->running += sign * (thread->state == THREAD_RUNNING);
    clock->runnable += sign * (thread->state != THREAD_BLOCKED);
    clock->working += sign * (thread->state != THREAD_BLOCKED && !thread->is_spinning);
}

static void set_state(RunClock *clock, pid_t tid, ThreadState state)
{
    ThreadActivity *thread = thread_of(clock, tid);
    count_thread(clock, thread, -1);
    thread->state = state;
    count_thread(clock, thread, +1);
}

void run_clock_set_spinning(RunClock *clock, pid_t tid, bool is_spinning)
{
    ThreadActivity *thread = thread_of(clock, tid);
    count_thread(clock, thread, -1);
    thread->is_spinning = is_spinning;
    count_thread(clock, thread, +1);
}

int run_clock_working_threads(const RunClock *clock)
{
    return clock->sees_switches ? MAX(clock->working, 1) : 0;
}

static void observe_sample(RunClock *clock, const Event *event)
{
    set_state(clock, event->tid, THREAD_RUNNING);
    const SampleEvent *sample = &event->sample;
    RunWindow *window = &clock->window;
    window->has_guessed_times |= sample->is_timed_by_guess;
    if (sample->in_kernel)
        window->kernel_samples += 1 + sample->repeats;
    if (sample->in_kernel && !sample->excludes_kernel)
        window->sampled_kernel += sample->seconds;
    else
        window->sampled_user += sample->seconds;
}

static ThreadState state_after(const SwitchEvent *context_switch)
{
    if (!context_switch->is_out)
        return THREAD_RUNNING;
    return context_switch->is_preempted ? THREAD_PREEMPTED : THREAD_BLOCKED;
}

void run_clock_observe(RunClock *clock, const Event *event)
{
    if (event->kind != EVENT_USAGE && event->kind != EVENT_LOST && event->time_ns != 0)
        advance(clock, event->time_ns);
    switch (event->kind) {
    case EVENT_SAMPLE:
        observe_sample(clock, event);
        break;
    case EVENT_SWITCH:
        clock->sees_switches = true;
        set_state(clock, event->tid, state_after(&event->context_switch));
        break;
    case EVENT_NAME:
        /* A real exec or fork runs on some processor, and one that announces a process does not. */
        if (event->name.is_exec)
            set_state(clock, event->tid, event->cpu >= 0 ? THREAD_RUNNING : THREAD_BLOCKED);
        break;
    case EVENT_FORK:
        if (event->cpu >= 0)
            set_state(clock, event->tid, THREAD_PREEMPTED);
        break;
    case EVENT_EXIT:
        if (g_hash_table_contains(clock->threads, GINT_TO_POINTER(event->tid)))
            set_state(clock, event->tid, THREAD_BLOCKED);
        g_hash_table_remove(clock->threads, GINT_TO_POINTER(event->tid));
        break;
    case EVENT_LOST:
        clock->window.lost += event->lost;
        break;
    case EVENT_USAGE:
        /* The sources that report usage also report switches, though there may have been none. */
        clock->sees_switches = true;
        clock->window.usage.user_seconds += event->usage.user_seconds;
        clock->window.usage.kernel_seconds += event->usage.kernel_seconds;
        break;
    default:
        break;
    }
}

/* Running time that no sample stands for is the kernel's. That is exact, except that lost samples,
 * short-lived threads and a hypervisor's pauses add to it, so the kernel's own count bounds it.
 * Where the samples' times are guesses, that count is all there is. */
static void split_running_time(const RunClock *clock, RunTimes *times)
{
    const RunWindow *window = &clock->window;
    double charged = window->usage.user_seconds + window->usage.kernel_seconds;
    times->user_seconds = NAN;
    times->kernel_seconds = window->sampled_kernel;
    if (window->sampled_kernel > 0 || !clock->sees_switches)
        return;
    double running = window->lost > 0 && charged > 0 ? charged : window->running;
    double kernel = running - window->sampled_user;
    if (charged > 0) {
        double counted = running * window->usage.kernel_seconds / charged;
        double slack =
            window->has_guessed_times ? 0 : TICK_SECONDS * sqrt(1 + counted / TICK_SECONDS);
        kernel = CLAMP(kernel, counted - slack, counted + slack);
    }
    times->kernel_seconds = CLAMP(kernel, 0, running);
    if (charged > 0 && running > times->kernel_seconds)
        times->user_seconds = running - times->kernel_seconds;
}

RunTimes run_clock_take(RunClock *clock, uint64_t end_ns)
{
    if (end_ns != 0 && g_hash_table_size(clock->threads) > 0)
        advance(clock, end_ns);
    const RunWindow *window = &clock->window;
    RunTimes times = {
        .run = {.seconds = (double)(clock->now_ns - window->start_ns) * 1e-9,
                .samples = window->kernel_samples,
                .lost = window->lost,
                .threads = window->threads},
        .waiting_seconds = clock->sees_switches ? window->waiting : 0,
    };
    if (end_ns != 0 && window->start_ns != 0)
        times.run.start_time =
            (double)g_get_real_time() * 1e-6 - (double)(event_clock_ns() - window->start_ns) * 1e-9;
    split_running_time(clock, &times);
    clock->window =
        (RunWindow){.start_ns = clock->now_ns, .threads = (int)g_hash_table_size(clock->threads)};
    return times;
}

/* Taking a snapshot: what the program notices, and which programs are refused. */
#include "sampler/perf/perf_source.h"
#include "sampler/subject.h"
#include "tests/support/copied.h"

#include <fcntl.h>
#include <math.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char NOTHING_NOTICED[] = "children -1, SIGCHLD 0, mask 1, queued 0\n";

START_TEST(the_program_notices_nothing)
{
    enum { SNAPSHOTS = 40 };
    become_ordinary_user();
    Copied program = copied_start(_i < KINSHIP_COUNT ? "quiet" : "threaded", _i % KINSHIP_COUNT);
    for (int i = 0; i < SNAPSHOTS; i++) {
        sigqueue(program.pid, SIGRTMIN, (union sigval){0});
        Snapshot *copy = copied_take(program);
        sigqueue(program.pid, SIGRTMIN, (union sigval){0});
        snapshot_free(copy);
    }
    ck_assert_str_eq(copied_release(program), "children -1, SIGCHLD 0, mask 1, queued 80\n");
}
END_TEST

START_TEST(no_call_is_interrupted_or_cut_short)
{
    write_file("go on", "");
    Copied program = copied_start("blocking", CHILD);
    for (int i = 0; i < 20; i++)
        snapshot_free(copied_take(program));
    unlink("go on");
    ck_assert_str_eq(copied_await(program), "disturbed 0\n");
}
END_TEST

static void *stop_and_continue(void *pid)
{
    for (int i = 0; i < 50; i++) {
        kill(*(pid_t *)pid, SIGSTOP);
        g_usleep(50);
        kill(*(pid_t *)pid, SIGCONT);
        g_usleep(300);
    }
    kill(*(pid_t *)pid, SIGSTOP);
    return NULL;
}

static bool is_stopped(pid_t pid)
{
    return strstr(read_file(format_text("/proc/%d/status", pid)), "State:\tT");
}

START_TEST(job_control_passes_through)
{
    Copied program = copied_start("quiet", _i);
    GThread *thread = g_thread_new("job control", stop_and_continue, &program.pid);
    for (int i = 0; i < 30; i++)
        snapshot_free(snapshot_take(program.pid, program.pid, NULL));
    g_thread_join(thread);
    while (!is_stopped(program.pid))
        g_usleep(100);
    kill(program.pid, SIGCONT);
    ck_assert_str_eq(copied_release(program), NOTHING_NOTICED);
}
END_TEST

G_GNUC_NORETURN static void record_until_killed(Kinship kinship, const int ends[2], int ready)
{
    pid_t child;
    copied_spawn("quiet", kinship, ends[1], &child);
    pid_t pid = read_pid(fdopen(ends[0], "r"));
    if (write(ready, &pid, sizeof pid) != sizeof pid)
        _exit(EXIT_FAILURE);
    for (;;) {
        g_autoptr(Snapshot) copy = snapshot_take(pid, pid, NULL);
        if (copy) {
            /* If it got loose, it would print. */
            snapshot_registers(copy)->r12 = 1;
            snapshot_free(snapshot_freeze(copy));
            snapshot_run(copy, INFINITY);
        }
    }
}

START_TEST(a_killed_recorder_harms_nothing)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    copied_path();
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    for (int kills = 0; kills < 100; kills++) {
        int ends[2], ready[2];
        ck_assert(pipe2(ends, O_CLOEXEC) == 0 && pipe2(ready, O_CLOEXEC) == 0);
        pid_t recorder = fork(), pid;
        if (recorder == 0)
            record_until_killed(_i, ends, ready[1]);
        close(ends[1]);
        close(ready[1]);
        ck_assert_int_eq(read(ready[0], &pid, sizeof pid), sizeof pid);
        close(ready[0]);
        /* The pause comes first and is short, so half of the kills aim at it. */
        g_usleep((gulong)g_rand_int_range(random, 0, kills % 2 ? 600 : 5000));
        kill(recorder, SIGKILL);
        waitpid(recorder, NULL, 0);
        kill(pid, SIGUSR1);
        ck_assert_str_eq(read_to_end(fdopen(ends[0], "r")), NOTHING_NOTICED);
        while (waitpid(-1, NULL, __WALL) > 0) { /* for ever, if a copy lives on */
        }
    }
}
END_TEST

static GError *first_error_but_busy(pid_t pid)
{
    GError *error = NULL;
    do {
        g_clear_error(&error);
        snapshot_free(snapshot_take(pid, pid, &error));
    } while (!error || error->code == SNAPSHOT_ERROR_BUSY);
    return keep(error, (GDestroyNotify)g_error_free);
}

START_TEST(an_exec_or_exit_is_no_refusal)
{
    become_ordinary_user();
    write_file("go on", "");
    Copied program = copied_start("execs", _i);
    for (int i = 0; i < 20; i++)
        snapshot_free(copied_take(program));
    unlink("go on");
    ck_assert_int_eq(first_error_but_busy(program.pid)->code, SNAPSHOT_ERROR_GONE);
    ck_assert_str_eq(copied_await(program), "");
}
END_TEST

static const struct {
    const char *program, *reason;
} REFUSALS[] = {
    {"filtered", "the program has its own seccomp filter"},
    {"traced", "the program has a debugger or other tracer"},
    {"adopts", "the program adopts orphans, as init does"},
    {"unshares", "the program heads a PID namespace"},
    {"runs_32_bit", "the program runs 32-bit code"},
};

START_TEST(some_programs_are_refused)
{
    Copied program = copied_start(REFUSALS[_i].program, GRANDCHILD);
    const GError *error = first_error_but_busy(program.pid);
    ck_assert_int_eq(error->code, SNAPSHOT_ERROR_REFUSED);
    ck_assert_str_eq(error->message, REFUSALS[_i].reason);
    copied_discard(program);
}
END_TEST

START_TEST(another_users_program_is_refused)
{
    skip_without_root();
    Copied program = copied_start("quiet", CHILD);
    ck_assert_int_eq(seteuid(NOBODY), 0);
    const GError *error = first_error_but_busy(program.pid);
    ck_assert_int_eq(seteuid(0), 0);
    prctl(PR_SET_DUMPABLE, 1);
    ck_assert_int_eq(error->code, SNAPSHOT_ERROR_REFUSED);
    ck_assert_str_eq(copied_release(program), NOTHING_NOTICED);
}
END_TEST

START_TEST(a_filter_that_we_share_is_not_the_programs_own)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    ck_assert_int_eq(seccomp_load(filter), 0);
    seccomp_release(filter);
    Copied program = copied_start("quiet", CHILD);
    snapshot_free(copied_take(program));
    ck_assert_str_eq(copied_release(program), NOTHING_NOTICED);
}
END_TEST

START_TEST(a_sleeping_thread_is_busy_and_a_dead_one_gone)
{
    Copied program = copied_start("asleep", CHILD);
    while (!strstr(read_file(format_text("/proc/%d/status", program.pid)), "State:\tS"))
        g_usleep(100);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(snapshot_take(program.pid, program.pid, &error));
    ck_assert_int_eq(error->code, SNAPSHOT_ERROR_BUSY);
    kill(program.pid, SIGUSR1);
    ck_assert_int_eq(first_error_but_busy(program.pid)->code, SNAPSHOT_ERROR_GONE);
    ck_assert_str_eq(copied_await(program), "");
}
END_TEST

typedef struct {
    pid_t pid;
    int foreign_events, samples;
} Census;

static void count_event(void *context, const Event *event)
{
    Census *census = context;
    census->foreign_events += event->kind != EVENT_LOST && event->pid != census->pid;
    g_atomic_int_add(&census->samples, event->kind == EVENT_SAMPLE);
}

static void *take_snapshots(void *context)
{
    Census *census = context;
    Copied program = {.pid = census->pid, .tid = census->pid};
    while (g_atomic_int_get(&census->samples) == 0)
        g_usleep(100);
    for (int i = 0; i < 10; i++) {
        g_autoptr(Snapshot) copy = copied_take_at_gate(program);
        snapshot_free(snapshot_freeze(copy));
        ck_assert_int_eq(snapshot_run(copy, 0.003).kind, STOP_TIME);
    }
    kill(census->pid, SIGUSR1);
    first_error_but_busy(census->pid);
    return NULL;
}

START_TEST(a_recording_has_no_event_of_a_copy_and_keeps_the_exit_status)
{
    skip_without_sampling();
    const char *argv[] = {"sh", "-c", "exec \"$0\" quiet >output", copied_path(), NULL};
    Subject *subject = keep(subject_fork((char **)argv, NULL, NULL), (GDestroyNotify)subject_free);
    ck_assert(subject_release(subject, NULL));
    while (access("output", F_OK) != 0 || !*read_file("output"))
        g_usleep(100);
    Census census = {.pid = subject_pid(subject)};
    PerfSourceOptions options = {.pid = census.pid,
                                 .sampler = _i ? SAMPLER_BPF_IF_ALLOWED : SAMPLER_PERF,
                                 .is_ignored = snapshot_is_copy};
    PerfSource *source = perf_source_open(&options, (EventSink){count_event, &census}, NULL);
    GThread *thread = g_thread_new("tracer", take_snapshots, &census);
    while (subject_attend(subject))
        perf_source_poll(source, NULL, 0);
    g_thread_join(thread);
    perf_source_stop(source);
    perf_source_close(source);
    ck_assert_int_eq(subject_status(subject), EXIT_STATUS);
    ck_assert_int_eq(census.foreign_events, 0);
    assert_contains(read_file("output"), NOTHING_NOTICED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_program_notices_nothing, 0, 2 * KINSHIP_COUNT);
    tcase_add_test(tests, no_call_is_interrupted_or_cut_short);
    tcase_add_loop_test(tests, job_control_passes_through, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, a_killed_recorder_harms_nothing, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, an_exec_or_exit_is_no_refusal, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, some_programs_are_refused, 0, G_N_ELEMENTS(REFUSALS));
    tcase_add_test(tests, another_users_program_is_refused);
    tcase_add_test(tests, a_filter_that_we_share_is_not_the_programs_own);
    tcase_add_test(tests, a_sleeping_thread_is_busy_and_a_dead_one_gone);
    tcase_add_loop_test(tests, a_recording_has_no_event_of_a_copy_and_keeps_the_exit_status, 0, 2);
}

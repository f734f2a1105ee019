/* A signal reaches a recorded program once, however it was sent, and never ends the recorder. */
#include "sampler/process_scan.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <signal.h>
#include <unistd.h>

/* It prints each signal that it takes, with its value, and ends at SIGRTMAX. */
static const char listener[] =
    "#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>\n"
    "int main(int argc, char **argv) {\n"
    "    sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0);\n"
    "    if (argc > 1) setpgid(0, 0);\n"
    "    dprintf(1, \"ready\\n\");\n"
    "    for (siginfo_t taken; sigwaitinfo(&all, &taken) != SIGRTMAX;)\n"
    "        dprintf(1, \"<%d=%d>\", taken.si_signo, taken.si_value.sival_int);\n"
    "    dprintf(1, \"end\\n\");\n"
    "    return 7;\n"
    "}\n";

/* The recorder leads a process group of its own. */
static Background *record_listener(bool leaves_group)
{
    skip_without_sampling();
    const char *program = compile_text("gcc", "", "listener.c", listener);
    Background *recorder =
        start_program("setsid", build_path("kremperf"), "record", "--probe-budget=0", program,
                      leaves_group ? "leave" : NULL);
    await(strstr(read_file(recorder->log), "ready"));
    return recorder;
}

/* SIGRTMAX is taken after every other signal, by the recorder and by the program. */
static void assert_heard(Background *recorder, const char *signals)
{
    ck_assert_int_eq(stop_program(recorder, SIGRTMAX), 7);
    assert_contains(read_file(recorder->log), format_text("ready\n%send\n", signals));
    load_profile("kremperf.data");
}

enum { REAL_TIME = 40 };
static const int numbers[] = {SIGTERM, SIGINT,  SIGUSR1, SIGALRM,  SIGXCPU,
                              SIGPIPE, SIGABRT, SIGXFSZ, REAL_TIME};

START_TEST(signal_to_the_recorder_is_passed_on)
{
    Background *recorder = record_listener(false);
    kill(recorder->pid, numbers[_i]);
    assert_heard(recorder, format_text("<%d=0>", numbers[_i]));
}

/* Real-time signals queue, so a second delivery cannot merge with the first. */
START_TEST(signal_to_the_group_arrives_once)
{
    Background *recorder = record_listener(_i);
    kill(-recorder->pid, REAL_TIME);
    kill(-recorder->pid, REAL_TIME);
    kill(recorder->pid, REAL_TIME);
    assert_heard(recorder, "<40=0><40=0><40=0>");
}

START_TEST(termination_of_the_group_arrives_once)
{
    Background *recorder = record_listener(false);
    kill(recorder->pid, SIGSTOP);
    kill(-recorder->pid, SIGTERM);
    await(strstr(read_file(recorder->log), "<15=0>"));
    kill(recorder->pid, SIGCONT);
    assert_heard(recorder, "<15=0>");
}

/* The listener takes SIGTSTP without stopping. */
START_TEST(recorder_stops_only_with_the_program)
{
    Background *recorder = record_listener(false);
    kill(recorder->pid, SIGTSTP);
    assert_heard(recorder, format_text("<%d=0>", SIGTSTP));
}

START_TEST(queued_signal_keeps_its_value)
{
    Background *recorder = record_listener(false);
    sigqueue(recorder->pid, REAL_TIME, (union sigval){.sival_int = 1234});
    assert_heard(recorder, "<40=1234>");
}

START_TEST(witness_does_not_answer_to_our_name)
{
    Background *recorder = record_listener(false);
    g_autoptr(GArray) children = process_children(recorder->pid);
    pid_t witness = g_array_index(children, pid_t, 1);
    await(strstr(read_file(format_text("/proc/%d/comm", witness)), "witness"));
    ck_assert_int_eq(run_shell("grep -q kremperf /proc/%d/cmdline", witness).status, 1);
    assert_heard(recorder, "");
    ck_assert_int_ne(kill(witness, 0), 0);
}

START_TEST(program_that_dies_of_a_passed_signal_leaves_a_profile)
{
    skip_without_sampling();
    Background *recorder =
        start_program(build_path("kremperf"), "record", "sh", "-c", "echo ready; exec sleep 100");
    await(strstr(read_file(recorder->log), "ready"));
    ck_assert_int_eq(stop_program(recorder, SIGALRM), 128 + SIGALRM);
    ck_assert(load_profile("kremperf.data")->run.interrupted);
}

/* As GLib does when memory runs out, on the main thread or on another. */
START_TEST(crash_of_the_recorder_waits_for_the_program)
{
    skip_without_sampling();
    const char *library = compile_text(
        "gcc", "-shared -fPIC -D_GNU_SOURCE", "crash.c",
        format_text("#include <pthread.h>\n#include <stdlib.h>\n"
                    "#include <unistd.h>\n"
                    "static void *crash(void *unused) { abort(); }\n"
                    "int fdatasync(int file) { pthread_t other;\n"
                    "    if (%d) pthread_create(&other, 0, crash, 0), pthread_join(other, 0);\n"
                    "    abort(); }\n",
                    _i));
    const char *program = compile_text("gcc", "", "listener.c", listener);
    Background *recorder = start_program(
        "env", format_text("LD_PRELOAD=%s", library), "ASAN_OPTIONS=verify_asan_link_order=0",
        build_path("kremperf"), "record", "--duration=1ms", program);
    await(strstr(read_file(recorder->log), "ready") &&
          strstr(read_file(recorder->log), "recording failed"));
    ck_assert_int_eq(stop_program(recorder, SIGRTMAX), 125);
    assert_contains(read_file(recorder->log), "end\n");
}

START_TEST(limit_on_memory_gives_a_profile_or_is_named)
{
    skip_without_sampling();
    if (run_program("prlimit", "--as=1000000000", build_path("kremperf"), "--version").status != 0)
        skip_test("a sanitised build needs more address space");
    int refusals = 0;
    for (int kilobytes = 30000; kilobytes <= 90000; kilobytes += 4000) {
        const char *limited = format_text("ulimit -v %d; '%s'", kilobytes, build_path("kremperf"));
        if (run_shell("%s --version", limited).status != 0)
            continue;
        Run run = run_shell("%s record --threads true", limited);
        if (run.status == 0)
            continue;
        ck_assert_msg(run.status == 125, "%d KB: status %d: %s", kilobytes, run.status, run.err);
        assert_contains(run.err, "ulimit -v");
        refusals++;
    }
    ck_assert_int_gt(refusals, 0);
}

START_TEST(limit_on_file_size_is_named_before_the_program_runs)
{
    Run run = run_shell("ulimit -f 1000; '%s' record --threads touch ran", build_path("kremperf"));
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "`ulimit -f` allows");
    ck_assert_int_ne(access("ran", F_OK), 0);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, signal_to_the_recorder_is_passed_on, 0, G_N_ELEMENTS(numbers));
    tcase_add_loop_test(tests, signal_to_the_group_arrives_once, 0, 2);
    tcase_add_test(tests, termination_of_the_group_arrives_once);
    tcase_add_test(tests, recorder_stops_only_with_the_program);
    tcase_add_test(tests, queued_signal_keeps_its_value);
    tcase_add_test(tests, witness_does_not_answer_to_our_name);
    tcase_add_test(tests, program_that_dies_of_a_passed_signal_leaves_a_profile);
    tcase_add_loop_test(tests, crash_of_the_recorder_waits_for_the_program, 0, 2);
    tcase_add_test(tests, limit_on_memory_gives_a_profile_or_is_named);
    tcase_add_test(tests, limit_on_file_size_is_named_before_the_program_runs);
}

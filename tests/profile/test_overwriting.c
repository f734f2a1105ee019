/* No command destroys a user's file or an agent's history, and what was written opens. */
#include "profile/store/store.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <signal.h>
#include <unistd.h>

static Run run_script(const char *script)
{
    skip_without_sampling();
    return run_shell("kremperf() { '%s' \"$@\"; }; %s", build_path("kremperf"), script);
}

static uint64_t samples_in(const char *path)
{
    g_autoptr(Profile) profile = profile_load(path, NULL, NULL);
    return profile ? profile->run.samples : 0;
}

static Background *start_agent_with_history(uint64_t *samples)
{
    Background *service = start_program(compile_program("gcc", "-O2 -g", "service.c"));
    Background *agent = start_agent("--pid", pid_text(service), "--sampler", "perf");
    await((*samples = samples_in("kremperf.data")) >= 20);
    return agent;
}

static const char *const writers[] = {"record -o in.c touch ran", "record -o link touch ran",
                                      "import -o in.c perf.data", "agent -o in.c --pid $$"};

START_TEST(only_a_profile_is_replaced)
{
    write_file("in.c", "int main;");
    ck_assert_int_eq(symlink("in.c", "link"), 0);
    Run run = run_script(format_text("kremperf %s", writers[_i]));
    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, "not a kremperf profile, and would be overwritten; name another");
    ck_assert_str_eq(read_file("in.c"), "int main;");
    ck_assert_int_ne(access("ran", F_OK), 0);
}

START_TEST(empty_files_and_recordings_are_replaced)
{
    output_of(run_script(": >'a?b%20#'; kremperf record -o 'a?b%20#' true"));
    output_of(run_script("truncate -s 300 a?b*; kremperf record -o 'a?b%20#' true"));
    load_profile("a?b%20#");
}

START_TEST(file_that_appears_meanwhile_stays_and_so_does_the_recording)
{
    Run run = run_script("kremperf record -o out sh -c 'echo result >out'");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "/out.1; read it with -i");
    ck_assert_str_eq(read_file("out"), "result\n");
    load_profile("out.1");
}

static const char *const exporters[] = {"export -o", "report --html", "threads --perfetto"};

START_TEST(no_export_replaces_a_profile)
{
    Run run = run_script(format_text("kremperf record --threads sleep 0.01; cp kremperf.data other;"
                                     "kremperf %s other",
                                     exporters[_i]));
    assert_contains(run.err, "other holds a profile");
    output_of(run_program("cmp", "other", "kremperf.data"));
}

static const struct {
    bool adds_to_recording;
    int signal;
} agents[] = {{false, 0}, {false, SIGTERM}, {false, SIGKILL}, {true, SIGTERM}};

START_TEST(history_of_an_agent_is_never_replaced)
{
    if (agents[_i].adds_to_recording)
        output_of(run_script("kremperf record true"));
    uint64_t samples;
    Background *agent = start_agent_with_history(&samples);
    if (agents[_i].signal)
        stop_program(agent, agents[_i].signal);
    Run run = run_script("kremperf record touch ran");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "it holds an agent's history");
    ck_assert_int_ne(access("ran", F_OK), 0);
    ck_assert_uint_ge(samples_in("kremperf.data"), samples);
}

static const char *const successors[] = {"rm kremperf.data; kremperf record true",
                                         "kremperf record -o new true; mv new kremperf.data"};

START_TEST(log_of_a_killed_agent_spoils_no_later_profile)
{
    uint64_t samples;
    stop_program(start_agent_with_history(&samples), SIGKILL);
    output_of(run_script(successors[_i]));
    ck_assert_int_eq(load_profile("kremperf.data")->run.merged, 0);
    ck_assert_uint_lt(samples_in("kremperf.data"), samples);
    output_of(run_script("kremperf agent --pid $$ --duration 10ms"));
    ck_assert_uint_lt(load_profile("kremperf.data")->run.samples, samples);
}

static const struct {
    const char *script, *history, *sequel;
} mishaps[] = {
    {"rm kremperf.data", "kremperf.data", "kremperf.data"},
    {"rm kremperf.data*", "kremperf.data", "kremperf.data"},
    {"rm kremperf.data-wal", "kremperf.data", "kremperf.data"},
    {"mv kremperf.data moved", "moved", "kremperf.data"},
    {"kremperf record -o new true; mv new kremperf.data", "kremperf.data.1", "kremperf.data.1"},
};

START_TEST(agent_that_loses_its_file_says_so_and_keeps_its_history)
{
    uint64_t samples;
    Background *agent = start_agent_with_history(&samples);
    output_of(run_script(mishaps[_i].script));
    await(strstr(read_file(agent->log), "deleted"));
    await(samples_in(mishaps[_i].history) >= samples);
    await(samples_in(mishaps[_i].sequel) >= samples + 20);
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
    load_profile("kremperf.data");
    ck_assert_uint_ge(samples_in(mishaps[_i].history), samples);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_a_profile_is_replaced, 0, G_N_ELEMENTS(writers));
    tcase_add_test(tests, empty_files_and_recordings_are_replaced);
    tcase_add_test(tests, file_that_appears_meanwhile_stays_and_so_does_the_recording);
    tcase_add_loop_test(tests, no_export_replaces_a_profile, 0, G_N_ELEMENTS(exporters));
    tcase_add_loop_test(tests, history_of_an_agent_is_never_replaced, 0, G_N_ELEMENTS(agents));
    tcase_add_loop_test(tests, log_of_a_killed_agent_spoils_no_later_profile, 0,
                        G_N_ELEMENTS(successors));
    tcase_add_loop_test(tests, agent_that_loses_its_file_says_so_and_keeps_its_history, 0,
                        G_N_ELEMENTS(mishaps));
}

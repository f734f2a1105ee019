/* `record --threads`, `threads` and `model` on real programs. Most are recorded on one core and
 * asked about two, which rests on processor time alone and so holds on a busy machine. */
#include "tests/support/harness.h"

#include <sched.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/wait.h>

static const double tolerance = 0.08;

static const char *known_loss(const char *compiler, const char *flags)
{
    return compile_program(compiler, format_text("-O2 -g -pthread %s", flags), "known_loss.c");
}

static void use_one_core(void)
{
    skip_without_sampling();
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    ck_assert_int_eq(sched_setaffinity(0, sizeof cores, &cores), 0);
}

#define record(...) output_of(run_kremperf("record", "--threads", "-F", "1000", __VA_ARGS__))

static json_t *on_two_cores(void)
{
    json_t *answer = kremperf_json("threads", "--cores", "2", "--json");
    double sum = json_number_at(answer, "useful");
    const char *name;
    json_t *share;
    json_object_foreach(json_at(answer, "lost"), name, share)
    {
        sum += json_number_value(share);
    }
    ck_assert_double_eq_tol(sum, 1, 1e-3);
    return answer;
}

static json_t *expect(const char *what, const char *path, double share)
{
    json_t *answer = on_two_cores();
    double found = json_number_at(answer, path);
    require_seen(found > share - tolerance && found < share + tolerance, "%s: %s is %g, not %g",
                 what, path, found, share);
    return answer;
}

static const struct {
    const char *compiler, *flags, *wait_policy;
} runtimes[] = {
    {"gcc", "", "passive"},           {"gcc", "-fopenmp", "active"},
    {"gcc", "-fopenmp", "passive"},   {"clang", "-fopenmp", "active"},
    {"clang", "-fopenmp", "passive"},
};

START_TEST(each_known_loss_is_named_and_measured)
{
    const char *program = known_loss(runtimes[_i].compiler, runtimes[_i].flags);
    g_setenv("OMP_WAIT_POLICY", runtimes[_i].wait_policy, TRUE);
    use_one_core();
    record(program, "imbalance", "2", "30", "600000");
    json_t *answer = expect("imbalance", "lost.load_imbalance", 1.0 / 3);
    ck_assert(json_is_null(json_at(answer, "lost.communication")));
    ck_assert(json_is_null(json_at(answer, "lost.contention")));
    require_seen_text(json_string_at(answer, "charges.load_imbalance.0.function"), "work");

    record(program, "serial", "2", "30", "600000");
    expect("serial", "lost.insufficient_parallelism", 1.0 / 3);
    record(program, "lock", "2", "20", "400000");
    answer = expect("lock", "lost.synchronization", 3.0 / 8);
    require_seen_text(json_string_at(answer, "charges.synchronization.0.kind"), "lock");
    if (!*runtimes[_i].flags)
        require_seen_text(json_string_at(answer, "charges.synchronization.0.lock"), "table_lock");
}
END_TEST

START_TEST(pieces_shorter_than_a_time_slice_are_shared_out)
{
    const char *program = known_loss(_i ? "clang" : "gcc", "-fopenmp");
    use_one_core();
    record(program, "dynamic", "2", "80", "50000");
    require_seen_above(json_number_at(on_two_cores(), "useful"), 0.8);
    record(program, "dynamic", "2", "5", "700000");
    require_seen_above(json_number_at(on_two_cores(), "useful"), 0.8);
    record(program, "tasks", "2", "80", "50000");
    require_seen_above(json_number_at(on_two_cores(), "useful"), 0.8);
}
END_TEST

START_TEST(the_waits_of_cxx_make_edges)
{
    static const struct {
        const char *way, *path;
        double share;
    } ways[] = {
        {"barrier", "lost.load_imbalance", 1.0 / 3},
        {"condition", "lost.load_imbalance", 1.0 / 3},
        {"futures", "lost.load_imbalance", 1.0 / 3},
        {"pool", "lost.insufficient_parallelism", 1.0 / 3},
        {"pipeline", "lost.insufficient_parallelism", 1.0 / 3},
        {"readers", "lost.synchronization", 0},
        {"writers", "lost.synchronization", 0.5},
        {"semaphore", "lost.insufficient_parallelism", 0},
    };
    const char *program = compile_program("g++", "-std=c++20 -O1 -pthread", "waits.cpp");
    use_one_core();
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        record(program, ways[i].way, "30", "600000");
        expect(ways[i].way, ways[i].path, ways[i].share);
    }
    record(program, "spin", "20", "600000");
    json_t *answer = on_two_cores();
    require_seen_above(json_number_at(answer, "lost.synchronization"), 0.1);
    assert_contains(output_of(run_kremperf("threads")), "own spin loops");
}
END_TEST

START_TEST(a_faster_serial_phase_shortens_the_run)
{
    const char *program = known_loss("gcc", "");
    use_one_core();
    record(program, "serial", "2", "30", "1500000");
    json_t *answer = kremperf_json("threads", "--cores", "2", "--what-if", "prepare", "--json");
    double ratio =
        json_number_at(answer, "what_if.seconds") / json_number_at(answer, "predicted_seconds");
    require_seen_near(ratio, 2.0 / 3, 0.12);
    require_seen_near(json_number_at(answer, "balance"), 2.0 / 3, tolerance);
    const char *text = output_of(run_kremperf("threads", "--cores", "16"));
    require_seen_part(text, "in work, from prepare");
    assert_contains(text, "keeps 2 threads busy");
}
END_TEST

START_TEST(sleep_is_kept_and_a_shell_around_the_program_is_not)
{
    const char *program = known_loss("gcc", "");
    use_one_core();
    record("sh", "-c", format_text("%s none 2 30 1500000; true", program));
    require_seen_above(json_number_at(on_two_cores(), "useful"), 0.7);
    record("sleep", "0.2");
    json_t *answer = on_two_cores();
    ck_assert_double_gt(json_number_at(answer, "predicted_seconds"), 0.19);
    require_seen_text(json_string_at(answer, "charges.insufficient_parallelism.0.kind"), "outside");
}
END_TEST

/* tests/fuse/test_made_samples.c tells communication from contention. */
START_TEST(growth_over_a_plain_baseline_is_lost)
{
    const char *program = known_loss("gcc", "");
    use_one_core();
    /* One core has no stalls to add, so a smaller job stands in for the faster baseline. */
    output_of(run_kremperf("record", "-o", "plain.data", program, "none", "1", "20", "1000000"));
    record(program, "none", "2", "40", "1000000");
    json_t *answer = kremperf_json("threads", "--baseline", "plain.data", "--json");
    require_seen_above(json_number_at(answer, "lost.contention"), 0.5);
    require_seen_below(json_number_at(answer, "lost.communication"), 0.1);
}
END_TEST

static void expect_no_edges(void)
{
    json_t *answer = kremperf_json("threads", "--cores", "8", "--json");
    ck_assert(json_is_false(json_at(answer, "run.has_edges")));
    ck_assert(json_is_null(json_at(answer, "predicted_seconds")));
    ck_assert(json_is_null(json_at(answer, "lost.load_imbalance")));
    require_seen_above(json_number_at(answer, "useful"), 1e-9);
    assert_contains(json_string_at(answer, "notes.0"), "-p or a static binary");
}

START_TEST(static_and_running_programs_say_what_they_lack)
{
    const char *program = known_loss("gcc", "-static");
    use_one_core();
    record(program, "none", "2", "50", "2000000");
    expect_no_edges();

    GPid pid;
    const char *argv[] = {program, "none", "2", "100000", "1000000", NULL};
    ck_assert(g_spawn_async(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid,
                            NULL));
    Run run =
        run_kremperf("record", "--threads", "--duration", "0.3", "-p", format_text("%d", pid));
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    output_of(run);
    expect_no_edges();
}
END_TEST

START_TEST(an_ordinary_user_can_record_threads)
{
    skip_without_sampling();
    const char *program = known_loss("gcc", "");
    output_of(
        run_kremperf_as_user("record", "--threads", program, "imbalance", "2", "20", "1000000"));
    ck_assert(json_is_true(json_at(on_two_cores(), "run.has_edges")));
}
END_TEST

START_TEST(the_timeline_exports_and_joins_the_report)
{
    const char *program = "./<b>&x";
    ck_assert_int_eq(rename(known_loss("gcc", ""), program), 0);
    use_one_core();
    record(program, "imbalance", "2", "20", "1500000");
    output_of(run_kremperf("threads", "--cores", "2", "--perfetto", "trace.json"));
    json_t *event;
    size_t index, waits = 0;
    json_array_foreach(json_at(json_of(run_program("cat", "trace.json")), "traceEvents"), index,
                       event)
    {
        waits += g_str_has_prefix(json_string_at(event, "name"), "wait: call at known_loss.c") &&
                 json_number_at(event, "dur") > 0;
    }
    require_seen_above(waits, 20);

    output_of(run_kremperf("report", "--html", "report.html"));
    const char *page = read_file("report.html");
    assert_contains(page, "aria-label='Thread timeline'");
    assert_contains(page, "title='load imbalance: ");
    assert_lacks(page, "<b>&x");
}
END_TEST

START_TEST(a_sweep_fits_a_model_beyond_the_cores_at_hand)
{
    const char *program = known_loss("gcc", "");
    use_one_core();
    json_t *model =
        kremperf_json("model", "--json", "--at", "n=40,p=8", "--sweep", "--sizes", "5,10,20",
                      "--cores", "1,2,4", "--", program, "serial", "{p}", "{n}", "500000");
    ck_assert_uint_eq(json_array_size(json_at(model, "points")), 9);
    /* A round takes three units on any number of cores. */
    double ratio = json_number_at(model, "predictions.0.seconds") /
                   json_number_at(model, "points.8.recorded_seconds");
    require_seen(ratio > 1 && ratio < 4, "twice the size takes %g times as long", ratio);

    Run few = run_kremperf("model", "kremperf-sweep/n5-p1.data", "kremperf-sweep/n5-p2.data");
    ck_assert_int_eq(few.status, 1);
    assert_contains(few.err, "too few points");
    Run mixed = run_kremperf("threads", "-i", "kremperf-sweep/n10-p2.data", "--baseline",
                             "kremperf-sweep/n5-p1.data");
    assert_contains(mixed.err, "the same input");
    output_of(run_shell("'%s' report --html report.html $(printf -- '-i %%s ' kremperf-sweep/*)",
                        build_path("kremperf")));
    assert_contains(read_file("report.html"), "Scaling model");
}
END_TEST

START_TEST(bad_input_is_refused_with_a_remedy)
{
    skip_without_sampling();
    assert_contains(run_kremperf("record", "--param", "n=big", "true").err, "as in n=1000");
    assert_contains(run_kremperf("model", "--sweep", "--sizes", "1,2", "true").err, "{n}");
    output_of(run_kremperf("record", "true"));
    assert_contains(run_kremperf("threads").err, "record --threads");
    assert_contains(run_kremperf("threads", "--cores", "0").err, "--cores takes");

    record("true");
    sqlite3 *database;
    ck_assert_int_eq(sqlite3_open("kremperf.data", &database), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(database, "DELETE FROM stretch", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    assert_contains(run_kremperf("threads").err, "thread tables disagree");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_known_loss_is_named_and_measured, 0, G_N_ELEMENTS(runtimes));
    tcase_add_loop_test(tests, pieces_shorter_than_a_time_slice_are_shared_out, 0, 2);
    tcase_add_test(tests, the_waits_of_cxx_make_edges);
    tcase_add_test(tests, a_faster_serial_phase_shortens_the_run);
    tcase_add_test(tests, sleep_is_kept_and_a_shell_around_the_program_is_not);
    tcase_add_test(tests, growth_over_a_plain_baseline_is_lost);
    tcase_add_test(tests, static_and_running_programs_say_what_they_lack);
    tcase_add_test(tests, an_ordinary_user_can_record_threads);
    tcase_add_test(tests, the_timeline_exports_and_joins_the_report);
    tcase_add_test(tests, a_sweep_fits_a_model_beyond_the_cores_at_hand);
    tcase_add_test(tests, bad_input_is_refused_with_a_remedy);
}

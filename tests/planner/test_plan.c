/* Plans and predictions for profiles whose right answers can be worked out by hand. */
#include "planner/model/machine.h"
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

#include <math.h>

#define plan_of(profile, ...) \
    kremperf_json("plan", "--json", "-i", made_save(profile, "p.data"), __VA_ARGS__)
#define assert_near(value, expected) ck_assert_double_eq_tol((value) / (expected), 1, 0.1)

/* The first line of each step, such as "10 20". */
static const char *planned_lines(json_t *document)
{
    const char *lines = "";
    for (size_t i = 0; i < json_array_size(json_at(document, "plan")); i++) {
        const char *location = json_string_at(document, format_text("plan.%zu.location", i));
        lines = format_text("%s%s%ld", lines, i ? " " : "",
                            strtol(strchr(location, ':') + 1, NULL, 10));
    }
    return lines;
}

/* Two parallel loops of 60% and 30%, and a serial one of 10%. */
static Profile *three_loops(void)
{
    Profile *profile = made_profile();
    made_loop(profile, made_function(profile, made_main(profile), "ns::second(int)", 19, 0), 20,
              VERDICT_DOALL, 800, 0.3);
    made_loop(profile, made_function(profile, made_main(profile), "first", 9, 0), 10, VERDICT_DOALL,
              800, 0.6);
    made_dependence(made_loop(profile, made_main(profile), 30, VERDICT_SERIAL, 800, 0.1), "acc", 32,
                    31);
    return profile;
}

START_TEST(steps_are_ranked_and_follow_amdahls_law)
{
    json_t *plan = plan_of(three_loops(), "--cores", "8");
    ck_assert_str_eq(planned_lines(plan), "10 20");
    assert_near(json_number_at(plan, "plan.0.speedup"), 1 / (0.4 + 0.6 / 8));
    assert_near(json_number_at(plan, "speedup"), 1 / (0.1 + 0.9 / 8));
    ck_assert_double_eq(json_number_at(plan, "speedup"), json_number_at(plan, "plan.1.speedup"));
    ck_assert_double_lt(json_number_at(plan, "speedup_low"), json_number_at(plan, "speedup"));
    ck_assert_double_gt(json_number_at(plan, "speedup_high"), json_number_at(plan, "speedup"));
    ck_assert_str_eq(json_string_at(plan, "curve.0.limit"), "cores");
    ck_assert_str_eq(json_string_at(plan, "curve.6.limit"), "serial");
    assert_contains(json_string_at(plan, "notes.0"), "holds only for the inputs that were run");
    ck_assert(json_is_null(json_at(plan, "regions.0.parent")));
    ck_assert(json_is_null(json_at(plan, "regions.0.trip_count")));
}

START_TEST(best_blocker_is_named_with_its_gain)
{
    json_t *plan = plan_of(three_loops(), "--cores", "8");
    const char *sentence = "line 32 writes `acc`, line 31 reads it in the next iteration";
    ck_assert_str_eq(json_string_at(plan, "blocker.dependence.text"), sentence);
    ck_assert_str_eq(json_string_at(plan, "unplanned.0.why"), sentence);
    assert_near(json_number_at(plan, "blocker.speedup"), 8);
}

static const struct {
    const char *option, *name, *lines;
} focuses[] = {
    {"--exclude", "1", "20"},       {"--exclude", "made.c:22", "10"},
    {"--exclude", "second", "10"},  {"--exclude", "src/made.c:10-14", "20"},
    {"--only", "ns::second", "20"}, {"--only", "made.c:30", ""},
};

START_TEST(focus_narrows_the_plan)
{
    ck_assert_str_eq(planned_lines(plan_of(three_loops(), focuses[_i].option, focuses[_i].name)),
                     focuses[_i].lines);
}

START_TEST(unknown_names_are_errors)
{
    made_save(three_loops(), "kremperf.data");
    assert_contains(run_kremperf("plan", "--exclude", "ade.c:10").err, "such as made.c:10-14");
    assert_contains(run_kremperf("plan", "--exclude", "3").err, "there is no step 3");
    ck_assert_int_eq(run_kremperf("plan", "--cores", "0").status, 2);
    ck_assert_int_eq(run_kremperf("plan", "--cilk", "--openmp").status, 2);
}

static const struct {
    Verdict outer;
    double outer_trips, inner_trips;
    const char *lines;
} nests[] = {
    {VERDICT_DOALL, 1000, 1000, "10"}, /* the outer loop forks less often */
    {VERDICT_DOALL, 3, 1000, "11"},    /* but three iterations leave five cores idle */
    {VERDICT_SERIAL, 1000, 1000, "11"},   {VERDICT_UNKNOWN, 1000, 1000, "11"},
    {VERDICT_DOACROSS, 1000, 1000, "11"}, /* a plain loop beats a pipeline that gains as much */
    {VERDICT_SERIAL, 1e7, 64, ""},        /* an entry of 100 ns cannot pay for a fork */
};

START_TEST(one_loop_of_a_nest_is_chosen)
{
    Profile *profile = made_profile();
    Region *outer =
        made_loop(profile, made_main(profile), 10, nests[_i].outer, nests[_i].outer_trips, 0);
    made_loop(profile, outer, 11, VERDICT_DOALL, nests[_i].inner_trips, 1);
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "8")), nests[_i].lines);
}

START_TEST(doacross_is_planned_only_where_it_pays_for_synchronising)
{
    Profile *profile = made_profile();
    made_dependence(made_loop(profile, made_main(profile), 10, VERDICT_DOACROSS, 1000, 0.5), "row",
                    12, 11);
    made_dependence(made_loop(profile, made_main(profile), 20, VERDICT_DOACROSS, 1e9, 0.5), "cell",
                    22, 21);
    json_t *plan = plan_of(profile, "--cores", "8");
    ck_assert_str_eq(planned_lines(plan), "10");
    ck_assert(json_is_null(json_at(plan, "plan.0.pragma")));
    assert_contains(json_string_at(plan, "unplanned.0.why"), "too short to pay for synchronising");
}

START_TEST(pipeline_over_rounds_hides_no_plain_loop)
{
    Profile *profile = made_profile();
    Region *rounds = made_loop(profile, made_main(profile), 10, VERDICT_DOACROSS, 250, 0);
    made_dependence(rounds, "grid", 21, 21);
    made_loop(profile, rounds, 20, VERDICT_DOALL, 800, 0.4);
    made_loop(profile, rounds, 30, VERDICT_SERIAL, 800, 0.6);
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "8")), "20");
    ck_assert_str_eq(planned_lines(plan_of(profile, "--exclude", "1")), "10");
    g_array_index(rounds->finding.dependences, Dependence, 0).sink.in_callee = true;
    ck_assert_str_eq(planned_lines(plan_of(profile, "--exclude", "1")), "");
}

START_TEST(gain_too_small_to_measure_is_no_plan)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 800, 0.015);
    made_loop(profile, made_main(profile), 20, VERDICT_SERIAL, 800, 0.985);
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "8")), "");
    ck_assert_str_eq(planned_lines(plan_of(profile, "--only", "made.c:10")), "10");
}

static const struct {
    Verdict verdict;
    double seconds;
    const char *lines;
} second_contexts[] = {{VERDICT_DOALL, 0.5, "10"},
                       {VERDICT_SERIAL, 0.001, ""},
                       {VERDICT_UNKNOWN, 0.2, ""},
                       {VERDICT_UNKNOWN, 0.001, "10"}};

START_TEST(a_loop_must_be_safe_in_every_context)
{
    Profile *profile = made_profile();
    made_loop(profile, made_function(profile, made_main(profile), "a", 2, 0), 10, VERDICT_DOALL,
              800, 1);
    made_loop(profile, made_function(profile, made_main(profile), "b", 3, 0), 10,
              second_contexts[_i].verdict, 800, second_contexts[_i].seconds);
    json_t *plan = plan_of(profile, "--cores", "8");
    ck_assert_str_eq(planned_lines(plan), second_contexts[_i].lines);
    assert_near(json_number_at(plan, "speedup"), *second_contexts[_i].lines ? 7.5 : 1);
}

START_TEST(a_pragma_that_would_hurt_another_context_is_left_out)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 1e6, 0.5);
    made_loop(profile, made_loop(profile, made_main(profile), 20, VERDICT_SERIAL, 1e7, 0), 10,
              VERDICT_DOALL, 16, 0.5);
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "8")), "");
}

START_TEST(dependence_in_any_profile_stands_but_not_across_builds)
{
    Profile *clean = made_profile(), *carried = made_profile(), *rebuilt = made_profile();
    profile_add_build(rebuilt, &(Build){.id = "b2", .path = "/bin/made"});
    made_loop(clean, made_main(clean), 10, VERDICT_DOALL, 800, 1);
    made_loop(rebuilt, made_main(rebuilt), 10, VERDICT_DOALL, 800, 1);
    made_loop(carried, made_main(carried), 10, VERDICT_SERIAL, 800, 0.01);
    made_save(carried, "carried.data");
    ck_assert_str_eq(planned_lines(plan_of(clean, "-i", "carried.data")), "");
    ck_assert_str_eq(planned_lines(plan_of(rebuilt, "-i", "carried.data")), "10");
}

START_TEST(driver_loops_do_not_crowd_out_the_loops_that_work)
{
    Profile *profile = made_profile();
    Region *driver = made_main(profile);
    for (int line = 100; line < 110; line++)
        driver = made_loop(profile, driver, line, VERDICT_UNKNOWN, 2, 0);
    made_dependence(made_loop(profile, driver, 10, VERDICT_SERIAL, 800, 0.8), "most", 11, 11);
    made_dependence(made_loop(profile, driver, 20, VERDICT_SERIAL, 800, 0.2), "rest", 21, 21);
    const char *text = output_of(run_kremperf("plan", "-i", made_save(profile, "p.data")));
    assert_contains(text, "20.0%  made.c:20-24");
    assert_lacks(text, "made.c:100");
}

START_TEST(waiting_half_the_time_gives_under_two)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 1e6, 1);
    profile_add_row(profile, REGION_WAITING, 0.8);
    profile_add_row(profile, REGION_KERNEL, 0.2);
    json_t *plan = plan_of(profile, "--cores", "128");
    assert_near(json_number_at(plan, "speedup"), 2);
    ck_assert_double_lt(json_number_at(plan, "speedup_high"), 2);
    ck_assert_str_eq(json_string_at(plan, "limit"), "system");
}

START_TEST(busy_cores_are_promised_nothing)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 800, 1);
    Region *around = made_loop(profile, made_main(profile), 19, VERDICT_DOALL, 800, 0);
    made_loop(profile, around, 20, VERDICT_DOALL, 800, 8)->already_parallel = true;
    profile->run.seconds = 2;
    json_t *plan = plan_of(profile, "--cores", "8");
    ck_assert_str_eq(planned_lines(plan), "10");
    assert_near(json_number_at(plan, "speedup"), 2 / (1 + 1.0 / 8));
}

START_TEST(concurrent_processes_leave_fewer_cores)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 800, 4);
    profile->run.seconds = 1;
    assert_near(json_number_at(plan_of(profile, "--cores", "8"), "speedup"), 2);
    assert_contains(json_string_at(plan_of(profile, "--cores", "4"), "why_empty"),
                    "4.0 cores busy");
}

START_TEST(nine_iterations_on_eight_cores_take_two_rounds)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 9, 1);
    json_t *plan = plan_of(profile, "--cores", "8");
    assert_near(json_number_at(plan, "speedup"), 4.5);
    ck_assert_str_eq(json_string_at(plan, "curve.6.limit"), "parallelism");
}

static Profile *streaming_loop(void)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 1e6, 1)->finding.entry_bytes = 1e10;
    return profile;
}

START_TEST(bandwidth_binds_and_a_file_replaces_the_machine)
{
    json_t *plan = plan_of(streaming_loop(), "--cores", "8");
    assert_near(json_number_at(plan, "speedup"), 2);
    ck_assert_str_eq(json_string_at(plan, "limit"), "bandwidth");
    assert_near(json_number_at(plan, "speedup_low"), 1.7);
    assert_near(json_number_at(plan, "speedup_high"), 3);
    const char *file =
        write_file("m.json", "\xef\xbb\xbf{\"cores\": 16,\r\n \"total_bandwidth\": 5e10}");
    plan = plan_of(streaming_loop(), "--machine", file);
    ck_assert_double_eq(json_number_at(plan, "cores"), 16);
    assert_near(json_number_at(plan, "speedup"), 5);
}

static const struct {
    const char *text, *message;
} bad_machines[] = {
    {"{\"core\": 4}", "\"core\" is not one of name, cores"},
    {"{\"cores\": 2.5}", "\"cores\" must be a whole number"},
    {"{\"total_bandwidth\": 50}", "must be a number of bytes"},
    {"{\"fork_join_seconds\": \"1us\"}", "must be a number of seconds"},
    {"{\n\"cores\": 4,,}", "m.json:2:"},
    {"[]", "one JSON object"},
};

START_TEST(bad_machine_file_is_explained)
{
    made_save(three_loops(), "kremperf.data");
    Run run = run_kremperf("plan", "--machine", write_file("m.json", bad_machines[_i].text));
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.err, bad_machines[_i].message);
}

START_TEST(host_is_measured_once)
{
    g_setenv("XDG_CACHE_HOME", scratch_path("cache"), TRUE);
    MachineModel measured = machine_of_host(), cached = machine_of_host();
    ck_assert(machine_is_usable(&measured));
    ck_assert_double_lt(measured.fork_join_seconds, 1e-5);
    ck_assert_double_ge(measured.total_bandwidth, measured.core_bandwidth);
    ck_assert_double_eq_tol(cached.core_bandwidth / measured.core_bandwidth, 1, 1e-3);
    assert_contains(output_of(run_program("ls", "cache/kremperf")), "machine-");
}

START_TEST(cilk_nests_where_openmp_cannot)
{
    Profile *profile = made_profile();
    Region *outer = made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 2, 0);
    Region *inner = made_loop(profile, outer, 11, VERDICT_DOALL, 4, 1);
    for (int line = 12; line <= 13; line++)
        finding_add_dependence(&inner->finding, &(Dependence){.kind = DEPENDENCE_PRIVATE,
                                                              .name = g_intern_string("row"),
                                                              .source.line = line});
    assert_near(json_number_at(plan_of(profile, "--cores", "8"), "speedup"), 4);
    json_t *plan = plan_of(profile, "--cilk", "--cores", "8");
    ck_assert_str_eq(planned_lines(plan), "11 10");
    assert_near(json_number_at(plan, "speedup"), 7.5);
    assert_contains(json_string_at(plan, "plan.0.change"),
                    "in its body; give each iteration its own copy of `row`.");
}

START_TEST(cilk_names_the_calls_to_spawn)
{
    Profile *profile = made_profile();
    Finding *finding = &made_function(profile, made_main(profile), "phases", 10, 1)->finding;
    Task tasks[] = {{g_intern_string("left"), 11, .share = 0.4},
                    {g_intern_string("right"), 12, .share = 0.6}};
    finding->verdict = VERDICT_TASKS;
    finding->self_parallelism = 1 / 0.6;
    finding->tasks = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Task)), tasks, 2);
    assert_contains(json_string_at(plan_of(profile, "--openmp"), "plan.0.change"),
                    "whose source the profile holds");
    json_t *plan = plan_of(profile, "--cilk");
    assert_near(json_number_at(plan, "speedup"), 1 / 0.6);
    const char *change = json_string_at(plan, "plan.0.change");
    assert_contains(change,
                    "the call of `left` at line 11, which can run beside the call of `right`");
    assert_contains(change, "40% : 60%; the critical path runs through the call of `right`");
}

static const struct {
    Verdict verdict;
    double seconds, waiting_seconds;
    const char *why;
} empty_plans[] = {
    {VERDICT_SERIAL, 0.005, 0, "too short: it gave 5 samples"},
    {VERDICT_SERIAL, 1, 0, "100% of the run is in serial loops"},
    {VERDICT_UNKNOWN, 1, 0, "could not be settled"},
    {VERDICT_SERIAL, 0.002, 5, "in the kernel or waiting"},
};

START_TEST(empty_plan_explains_itself)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, empty_plans[_i].verdict, 800,
              empty_plans[_i].seconds);
    profile_add_row(profile, REGION_WAITING, empty_plans[_i].waiting_seconds);
    assert_contains(output_of(run_kremperf("plan", "-i", made_save(profile, "p.data"))),
                    empty_plans[_i].why);
}

START_TEST(stripped_program_is_planned_by_address)
{
    Profile *profile = made_profile();
    profile_add_build(profile, &(Build){.id = "b2", .path = "/bin/stripped"});
    Region *loop = made_loop(profile, made_main(profile), 16, VERDICT_DOALL, 800, 1);
    loop->site.file = NULL;
    loop->site.line = 0;
    const char *text = output_of(run_kremperf("plan", "-i", made_save(profile, "kremperf.data")));
    assert_contains(text, "1. main@0x100");
    assert_contains(text, "Build with -g");
    assert_contains(output_of(run_kremperf("explain", "main@0x100")), "Step 1");
    assert_contains(output_of(run_kremperf("plan", "--exclude", "1")), "has no debug");
}

START_TEST(stale_source_gets_no_pragma)
{
    static const char text[] =
        "void f(double *a, int n) {\nfor (int i = 0; i < n; i++)\na[i] = i;\n}\n";
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 2, VERDICT_DOALL, 800, 1);
    source_attach(profile, MADE_FILE, text, strlen(text));
    assert_contains(json_string_at(plan_of(profile, "--openmp"), "plan.0.pragma"),
                    "omp parallel for");
    g_array_index(profile->sources, SourceFile, 0).is_stale = true;
    json_t *plan = plan_of(profile, "--openmp");
    ck_assert(json_is_null(json_at(plan, "plan.0.pragma")));
    assert_contains(json_string_at(plan, "plan.0.change"), "changed after the build");
}

/* Attaches a text in which each of `statements` is the body of a nest over i and j, at lines 10,
 * 20 and so on. */
static Profile *profile_with_nests(const char *const *statements)
{
    const char *text = "double a[400][400], b[400][400]; int k[400];\nint main(void) {";
    for (; *statements; statements++)
        text = format_text("%s\n\n\n\n\n\n\n\nfor (int i = 0; i < 400; i++)\n%s;\n", text,
                           *statements);
    text = format_text("%s}\n", text);
    Profile *profile = made_profile();
    source_attach(profile, MADE_FILE, text, strlen(text));
    return profile;
}

#define EACH_J "for (int j = 0; j < 400; j++) "

/* Half of the array is then in the wrong cache half of the time: 1000 times 20,000 lines, of which
 * each of two threads fetches a quarter, at 100 / 16 ns each, for each of two loops. */
static const struct {
    const char *statements[3];
    double movement_seconds;
} neighbours[] = {
    {{EACH_J "a[i][j] += 1", EACH_J "a[i][j] *= 2"}, 0},
    {{EACH_J "a[i][j] += 1", EACH_J "a[j][i] *= 2"}, 0.031},
    {{EACH_J "a[i][j] += 1", EACH_J "a[399 - i][j] *= 2"}, 0.031},
    {{EACH_J "a[i][j] += 1", EACH_J "b[j][i] *= 2"}, 0},
};

START_TEST(loops_that_divide_an_array_differently_pay_for_moving_it)
{
    Profile *profile = profile_with_nests(neighbours[_i].statements);
    Region *rounds = made_loop(profile, made_main(profile), 3, VERDICT_SERIAL, 1000, 0);
    for (int line = 10; line <= 20; line += 10)
        made_loop(profile, rounds, line, VERDICT_DOALL, 400, 0.15)->finding.entry_bytes = 1.28e6;
    json_t *plan = plan_of(profile, "--cores", "2");
    ck_assert_double_eq_tol(0.3 / json_number_at(plan, "speedup"),
                            0.15 * 1.03 + 0.002 + neighbours[_i].movement_seconds, 0.002);
}

START_TEST(short_scattered_stores_are_not_planned_for_two_cores)
{
    Profile *profile =
        profile_with_nests((const char *[]){"a[0][k[i]] = i", "b[0][i] = k[i]", NULL});
    for (int line = 10; line <= 20; line += 10) {
        Region *loop = made_loop(profile, made_main(profile), line, VERDICT_DOALL, 1e5, 0.1);
        loop->finding.evidence = EVIDENCE_PROBED;
        loop->finding.entry_bytes = 1e6;
        loop->entries = 1000;
    }
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "2")), "20");
}

START_TEST(uneven_work_is_queued_only_where_chunks_are_long)
{
    Profile *profile = profile_with_nests((const char *[]){"while (k[i] > 1) k[i] /= 2", NULL});
    Region *loop = made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 400, 1);
    loop->finding.irregular = true;
    assert_contains(json_string_at(plan_of(profile, "--cores", "2"), "plan.0.pragma"),
                    "schedule(dynamic,4)");
    loop->entries = 1e4;
    assert_contains(json_string_at(plan_of(profile, "--cores", "2"), "plan.0.pragma"),
                    "schedule(static,4)");
}

START_TEST(a_small_loop_is_planned_once_it_is_much_of_what_remains)
{
    Profile *profile = profile_with_nests((const char *[]){"a[i][0] = 1", "b[i][0] = 2", NULL});
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 6400, 9.98);
    made_loop(profile, made_main(profile), 20, VERDICT_DOALL, 6400, 0.02);
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "2")), "10");
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "32")), "10 20");
}

START_TEST(a_patch_is_promised_only_the_steps_that_it_holds)
{
    Profile *profile = profile_with_nests((const char *[]){"a[i][0] = 1", "break", NULL});
    Region *ready = made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 400, 0.5);
    ready->finding.evidence = EVIDENCE_VERIFIED;
    made_loop(profile, made_main(profile), 20, VERDICT_DOALL, 400, 0.5);
    json_t *plan = plan_of(profile, "--cores", "2");
    assert_near(json_number_at(plan, "speedup"), 2);
    assert_near(json_number_at(plan, "patch_speedup"), 4.0 / 3);
    assert_contains(output_of(run_kremperf("plan", "-i", "p.data", "--cores", "2")),
                    "With only what `--patch` writes: 1.3");
}

/* A loop that is independent where it is hot, and was proved only to be a reduction elsewhere. */
static const struct {
    Evidence hot_evidence;
    double other_seconds;
    const char *verdict;
} brief_updates[] = {{EVIDENCE_SAMPLED, 0.002, "doall"},
                     {EVIDENCE_SAMPLED, 0.2, "reduction"},
                     {EVIDENCE_PROBED, 0.002, "reduction"}};

START_TEST(a_context_without_samples_adds_no_reduction)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 800, 1)->finding.evidence =
        brief_updates[_i].hot_evidence;
    Region *other = made_loop(profile, made_function(profile, made_main(profile), "b", 3, 0), 10,
                              VERDICT_REDUCTION, 800, brief_updates[_i].other_seconds);
    other->finding.evidence = EVIDENCE_PROVED;
    finding_add_dependence(&other->finding,
                           &(Dependence){.kind = DEPENDENCE_REDUCTION, .is_array = true});
    ck_assert_str_eq(json_string_at(plan_of(profile, "--cores", "8"), "plan.0.verdict"),
                     brief_updates[_i].verdict);
}

START_TEST(a_nest_on_one_line_is_left_over_once)
{
    Profile *profile = made_profile();
    made_loop(profile, made_loop(profile, made_main(profile), 10, VERDICT_SERIAL, 80, 0), 10,
              VERDICT_SERIAL, 80, 1);
    ck_assert_uint_eq(json_array_size(json_at(plan_of(profile, "--openmp"), "unplanned")), 1);
}

START_TEST(a_loop_of_the_cxx_library_is_advised_at_its_call)
{
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 800, 1)->site.file =
        g_intern_string("/usr/include/c++/12/bits/stl_algo.h");
    assert_contains(json_string_at(plan_of(profile, "--openmp"), "plan.0.change"),
                    "execution policy");
}

START_TEST(a_loop_without_a_trip_count_is_entered_as_often_as_those_beside_it)
{
    Profile *profile = made_profile();
    Region *rounds = made_loop(profile, made_main(profile), 5, VERDICT_SERIAL, NAN, 0);
    Region *outer = made_loop(profile, rounds, 10, VERDICT_DOALL, NAN, 0);
    made_loop(profile, outer, 11, VERDICT_SERIAL, 100, 1);
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "8")), "");
    for (int line = 20; line <= 40; line += 10)
        made_loop(profile, rounds, line, VERDICT_SERIAL, 100, 0.1)->entries = 200;
    ck_assert_str_eq(planned_lines(plan_of(profile, "--cores", "8")), "10");
}

/* An entry of 4 us gains less on cores of different dies than on neighbouring ones. */
START_TEST(the_range_allows_for_distant_cores)
{
    Profile *profile = made_profile();
    profile->machine.fork_join_seconds = 4e-7;
    made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 1000, 4)->entries = 1e6;
    json_t *plan = plan_of(profile, "--cores", "2");
    assert_near(json_number_at(plan, "speedup"), 4 / (2 + 0.4));
    assert_near(json_number_at(plan, "speedup_low"), 4 / (2 + 1.2 + 0.3));
}

START_TEST(a_step_that_would_lose_on_distant_cores_waits_for_a_measurement)
{
    Profile *profile = made_profile();
    profile->machine.fork_join_seconds = 4e-7;
    Region *loop = made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 1000, 2);
    loop->entries = 1e6;
    loop->tuning = _i ? (Tuning){2, .speedup = 1.4} : (Tuning){0};
    json_t *plan = plan_of(profile, "--cores", "2");
    ck_assert_uint_eq(json_array_size(json_at(plan, "plan")), _i);
}

#define add_table_test(tests, test, table) tcase_add_loop_test(tests, test, 0, G_N_ELEMENTS(table))

void add_tests(TCase *tests)
{
    tcase_add_test(tests, steps_are_ranked_and_follow_amdahls_law);
    tcase_add_test(tests, best_blocker_is_named_with_its_gain);
    add_table_test(tests, focus_narrows_the_plan, focuses);
    tcase_add_test(tests, unknown_names_are_errors);
    add_table_test(tests, one_loop_of_a_nest_is_chosen, nests);
    tcase_add_test(tests, doacross_is_planned_only_where_it_pays_for_synchronising);
    add_table_test(tests, a_loop_must_be_safe_in_every_context, second_contexts);
    tcase_add_test(tests, a_pragma_that_would_hurt_another_context_is_left_out);
    tcase_add_test(tests, dependence_in_any_profile_stands_but_not_across_builds);
    tcase_add_test(tests, driver_loops_do_not_crowd_out_the_loops_that_work);
    tcase_add_test(tests, pipeline_over_rounds_hides_no_plain_loop);
    tcase_add_test(tests, gain_too_small_to_measure_is_no_plan);
    tcase_add_test(tests, waiting_half_the_time_gives_under_two);
    tcase_add_test(tests, busy_cores_are_promised_nothing);
    tcase_add_test(tests, concurrent_processes_leave_fewer_cores);
    tcase_add_test(tests, nine_iterations_on_eight_cores_take_two_rounds);
    tcase_add_test(tests, bandwidth_binds_and_a_file_replaces_the_machine);
    add_table_test(tests, bad_machine_file_is_explained, bad_machines);
    tcase_add_test(tests, host_is_measured_once);
    tcase_add_test(tests, cilk_nests_where_openmp_cannot);
    tcase_add_test(tests, cilk_names_the_calls_to_spawn);
    add_table_test(tests, empty_plan_explains_itself, empty_plans);
    tcase_add_test(tests, stripped_program_is_planned_by_address);
    tcase_add_test(tests, stale_source_gets_no_pragma);
    add_table_test(tests, loops_that_divide_an_array_differently_pay_for_moving_it, neighbours);
    tcase_add_test(tests, short_scattered_stores_are_not_planned_for_two_cores);
    tcase_add_test(tests, uneven_work_is_queued_only_where_chunks_are_long);
    tcase_add_test(tests, a_small_loop_is_planned_once_it_is_much_of_what_remains);
    tcase_add_test(tests, a_patch_is_promised_only_the_steps_that_it_holds);
    add_table_test(tests, a_context_without_samples_adds_no_reduction, brief_updates);
    tcase_add_test(tests, a_nest_on_one_line_is_left_over_once);
    tcase_add_test(tests, a_loop_of_the_cxx_library_is_advised_at_its_call);
    tcase_add_test(tests, a_loop_without_a_trip_count_is_entered_as_often_as_those_beside_it);
    tcase_add_test(tests, the_range_allows_for_distant_cores);
    tcase_add_loop_test(tests, a_step_that_would_lose_on_distant_cores_waits_for_a_measurement, 0,
                        2);
}

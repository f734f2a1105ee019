/* Files that an earlier release wrote open whole. Those in format-1/ are from commit 9550c71:
 *
 *   kremperf record -o plain.data --param n=20000 ./loops
 *   kremperf record -o threads.data --threads ./team
 *   kremperf agent -o agent.data --pid PID -F 499 --budget 100 --window 1s --duration 4s
 *
 * The programs are in tests/programs/format-1, and were built by gcc -O2 -g in /tmp/fixture. The
 * figures below are what that release read from the files. Never write them anew. */
#include "profile/source.h"
#include "profile/thread_trace.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <signal.h>

static const struct {
    const char *name, *source;
    guint regions, dependences, chain_links, samples, threads, runs;
    const char *serial_loop, *blocker, *first_step, *folded_stack;
} FILES[] = {
    {"plain", "loops.c", 11, 7, 8, 494, 1, 1, "loops.c:13", "line 14 reads it in the next",
     "loops.c:7-8", "main;main [loop loops.c:27];decay;decay [loop loops.c:13] 146097\n"},
    {"threads", "team.c", 10, 6, 0, 134, 2, 1, "team.c:14", "`pthread_mutex_lock`", "team.c:8",
     "\nrun;run [loop team.c:14];work;work [loop team.c:8] 82237\n"},
    {"agent", NULL, 9, 6, 8, 518, 1, 4, "loops.c:13", "line 14 reads it in the next", "loops.c:7-8",
     "main;main [loop loops.c:27];sum;sum [loop loops.c:20] 176353\n"},
};

static const char *original(const char *name)
{
    return source_path(format_text("tests/profile/format-1/%s.data", name));
}

static const Profile *load_copy(const char *name)
{
    output_of(run_program("install", "-m", "600", original(name), "kremperf.data"));
    return load_profile("kremperf.data");
}

static void assert_unchanged(const char *name)
{
    output_of(run_program("cmp", original(name), "kremperf.data"));
    ck_assert_str_eq(output_of(run_shell("echo kremperf.data*")), "kremperf.data\n");
}

START_TEST(nothing_is_lost)
{
    const Profile *profile = load_copy(FILES[_i].name);
    guint dependences = 0, chain_links = 0;
    for (guint id = 0; id < profile->regions->len; id++) {
        const Finding *finding = &profile_region_at(profile, id)->finding;
        dependences += finding_dependence_count(finding);
        chain_links += finding->chain ? finding->chain->len : 0;
    }
    ck_assert_uint_eq(profile->regions->len - 1, FILES[_i].regions); /* and the root */
    ck_assert_uint_eq(dependences, FILES[_i].dependences);
    ck_assert_uint_eq(chain_links, FILES[_i].chain_links);
    ck_assert_uint_eq(profile->run.samples, FILES[_i].samples);
    ck_assert_int_eq(profile->run.threads, FILES[_i].threads);
    ck_assert_int_eq(profile->run.merged + 1, FILES[_i].runs);
    ck_assert_str_eq(profile->run.host, "example");
    const char *source = FILES[_i].source;
    ck_assert_uint_eq(profile->sources->len, source != NULL);
    if (source)
        ck_assert_str_eq(source_find(profile, format_text("/tmp/fixture/%s", source))->text,
                         read_file(source_path(format_text("tests/programs/format-1/%s", source))));
    assert_unchanged(FILES[_i].name);
}

START_TEST(every_command_reads_it_and_none_writes)
{
    load_copy(FILES[_i].name);
    json_t *plan = kremperf_json("plan", "--cores", "4", "--json");
    ck_assert_str_eq(json_string_at(plan, "plan.0.location"), FILES[_i].first_step);
    assert_contains(output_of(run_kremperf("report")),
                    format_text("%u samples of cpu-clock", FILES[_i].samples));
    assert_contains(output_of(run_kremperf("explain", FILES[_i].serial_loop)), FILES[_i].blocker);
    assert_contains(output_of(run_kremperf("export")), FILES[_i].folded_stack);
    output_of(run_kremperf("export", "-o", "profile.pb.gz"));
    output_of(run_kremperf("report", "--html", "page.html"));
    assert_contains(read_file("page.html"), FILES[_i].first_step);
    assert_unchanged(FILES[_i].name);
}

START_TEST(a_finding_keeps_its_details)
{
    const Profile *profile = load_copy("plain");
    const Region *loop = function_region(profile, "sum")->first_child;
    ck_assert_int_eq(loop->finding.verdict, VERDICT_REDUCTION);
    /* That release's proofs did not cover every copy of a loop. */
    ck_assert_int_eq(loop->finding.evidence, EVIDENCE_SAMPLED);
    ck_assert_double_eq_tol(loop->finding.trip_count, 20000, 1e-6);
    const Dependence *total = finding_dependence(&loop->finding, 0);
    ck_assert_str_eq(total->name, "total");
    ck_assert_int_eq(total->kind, DEPENDENCE_REDUCTION);
    ck_assert_int_eq(total->reduction, REDUCTION_SUM);
    ck_assert_int_eq(total->source.line, 21);
    ck_assert_double_eq(g_array_index(profile->parameters, Parameter, 0).value, 20000);
    ck_assert_uint_eq(profile->lines->len, 5);
    ck_assert_str_eq(
        json_string_at(kremperf_json("plan", "--cores", "4", "--json"), "plan.1.pragma"),
        "#pragma omp parallel for reduction(+:total)");
}

START_TEST(a_thread_trace_is_whole_and_replays_as_it_did)
{
    load_copy("threads");
    g_autoptr(ThreadTrace) trace = NULL;
    ck_assert(thread_trace_load("kremperf.data", &trace, NULL));
    ck_assert_uint_eq(trace->threads->len, 2);
    ck_assert_uint_eq(trace->windows->len, 1);
    ck_assert_uint_eq(trace->steps->len, 71);
    ck_assert_uint_eq(trace->stretches->len, 10);
    ck_assert_uint_eq(trace->costs->len, 4);
    json_t *answer = kremperf_json("threads", "--cores", "2", "--json");
    ck_assert_double_eq_tol(json_number_at(answer, "predicted_seconds"), 0.195, 0.001);
    ck_assert_double_eq_tol(json_number_at(answer, "lost.load_imbalance"), 0.281, 0.002);
    ck_assert_str_eq(json_string_at(answer, "charges.load_imbalance.0.function"), "work");
    output_of(run_kremperf("threads", "--perfetto", "trace.json"));
    assert_contains(read_file("trace.json"), "table_lock");
    assert_unchanged("threads");
}

START_TEST(an_agent_goes_on_with_an_old_store)
{
    const Profile *old = load_copy("agent");
    Background *service = start_program(compile_program("gcc", "-O2 -g", "service.c"));
    Background *agent = start_agent("--pid", pid_text(service), "--keep", "36500d");
    await(strstr(run_kremperf("report", "--executable", "service").out, "doall"));
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);

    g_autoptr(Profile) kept =
        profile_load("kremperf.data", &(RunFilter){.executable = "loops"}, NULL);
    ck_assert_uint_eq(kept->run.samples, old->run.samples);
    ck_assert_uint_eq(kept->regions->len, old->regions->len);
    ck_assert_double_eq_tol(function_seconds(kept, "sum"), function_seconds(old, "sum"), 1e-9);
    const Finding *finding = &function_region(kept, "sum")->first_child->finding;
    ck_assert_int_eq(finding->evidence, EVIDENCE_SAMPLED);
    ck_assert_str_eq(finding_dependence(finding, 0)->name, "total");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, nothing_is_lost, 0, G_N_ELEMENTS(FILES));
    tcase_add_loop_test(tests, every_command_reads_it_and_none_writes, 0, G_N_ELEMENTS(FILES));
    tcase_add_test(tests, a_finding_keeps_its_details);
    tcase_add_test(tests, a_thread_trace_is_whole_and_replays_as_it_did);
    tcase_add_test(tests, an_agent_goes_on_with_an_old_store);
}

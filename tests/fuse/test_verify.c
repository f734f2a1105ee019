/* `verify` on real processes, with profiles that are written here and owe nothing to sampling. */
#include "binary/binary.h"
#include "fuse/evidence/proof.h"
#include "profile/source.h"
#include "profile/store/store.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

static const char *program, *source;

static void build(void)
{
    source = write_file("verified.c", read_file(source_path("tests/programs/verified.c")));
    program = compile_file("gcc", "-O2 -g -pthread -lm", source);
}

static Site site_of(Binary *binary, const char *function, const char *loop)
{
    const char *text = read_file(source), *mark = strstr(text, format_text("/* loop %s */", loop));
    ck_assert_ptr_nonnull(mark);
    int line = 1;
    for (; text < mark; text++)
        line += *text == '\n';
    return (Site){REGION_LOOP,
                  g_intern_string(binary_build_id(binary)),
                  .function = g_intern_string(function),
                  .file = g_intern_string(source),
                  .line = line,
                  .end_line = line + 1,
                  .language = SOURCE_C};
}

static Binary *open_program(void)
{
    return keep(binary_open(program, NULL), (GDestroyNotify)binary_close);
}

static Profile *start_profile(Binary *binary)
{
    Profile *profile = made_profile();
    profile->run.executable = g_intern_string(program);
    profile_add_build(profile, &(Build){binary_build_id(binary), program, .has_lines = true});
    return profile;
}

static Region *add_region(Profile *profile, Region *parent, Site site, double seconds)
{
    Region *region = profile_region(profile, parent, &site);
    region->self = (Cost){.seconds = seconds, .samples = 1000};
    region->entries = 1;
    region->finding.verdict = VERDICT_DOALL;
    region->finding.evidence = EVIDENCE_PROBED;
    region->finding.trip_count = region->finding.self_parallelism = 1000;
    return region;
}

static void save(Profile *profile)
{
    profile_total(profile);
    source_collect(profile);
    made_save(profile, "kremperf.data");
}

/* The loop is region 2, and was probed and found parallel. */
static void plan_loop(const char *loop)
{
    Binary *binary = open_program();
    Profile *profile = start_profile(binary);
    add_region(profile, made_main(profile), site_of(binary, loop, loop), 1);
    save(profile);
}

static const char *finding_of(guint id)
{
    g_autoptr(Profile) profile = profile_load("kremperf.data", NULL, NULL);
    const Finding *finding = &profile_region_at(profile, id)->finding;
    const char *evidence = evidence_name(finding->evidence);
    return format_text("%s %s: %s", verdict_name(finding->verdict), evidence ? evidence : "none",
                       finding->reason);
}

#define verify(...) run_kremperf("verify", "--", program, __VA_ARGS__)

static const struct {
    const char *loop, *arguments, *finding, *message;
} SCENES[] = {
    {"scatter", "scatter", "doall verified", "1 passed"},
    {"scatter", "rounds -1", "doall verified", "1 passed"},
    {"scatter", "rounds 40", "serial verified", "reads it 890 iterations later"},
    {"route", "route -1", "doall verified", "1 passed"},
    {"route", "route 40", "serial verified", "900 iterations later"},
    {"store", "store 10 900", "serial verified", "writes it again 890"},
    {"tally", "tally -1", "reduction verified", "1 passed"},
    {"tally", "tally 900000", "serial verified", "`bins`"},
    {"shift", "shift 0", "doall verified", "1 passed"},
    {"shift", "shift 1", "serial verified", "in the next iteration"},
    {"shift", "scatter", "doall probed", "did not go round"},
    {"blend", "blend", "doall verified", "1 passed"},
    {"blend", "'blend in place'", "serial verified", "is refuted"},
    {"blend", "'blend twice'", "doall probed", "left no loop"},
    {"echo", "echo 1", "doall verified", "1 passed"},
    {"echo", "echo 0", "doall probed", "has cut it into parts, and between them"},
    {"mirror", "mirror 9000", "doall verified", "1 passed"},
    {"mirror", "mirror 1999", "doall probed", "has cut it into parts, and between them"},
    {"place", "place", "doall verified", "1 passed"},
    {"place", "place 10 900", "serial verified", "writes it again 890"},
    {"drain", "drain 0", "doall verified", "1 passed"},
    {"drain", "drain 1", "doall probed", "frees a block"},
    {"delve", "delve 100", "doall verified", "1 passed"},
    {"delve", "delve 3000", "doall probed", "2 MB of stack"},
    {"search", "search 0", "doall verified", "1 passed"},
    {"search", "search 1", "serial verified", "whether there is a next iteration"},
    {"visit", "longjmp", "serial verified", "whether there is a next iteration"},
    {"visit", "exit", "serial verified", "whether there is a next iteration"},
    {"visit", "fork", "doall probed", "it called `clone"},
    {"visit", "crash", "doall probed", "a signal cut the run short"},
    {"scatter", "'conflict and crash' 1 2", "serial verified", "is refuted"},
    {"visit", "read", "serial verified", "`read`"},
    {"visit", "signals", "doall verified", "1 passed"},
    {"scatter", "thread", "doall verified", "1 passed"},
    {"scatter", "thread 1 500", "serial verified", "is refuted"},
    {"visit", "'two threads'", "doall probed", "another thread"},
    {"scatter", "child", "doall verified", "1 passed"},
    {"scatter", "child 1 500", "serial verified", "is refuted"},
};

START_TEST(the_program_runs_as_usual_and_each_scene_is_judged)
{
    source = source_path("tests/programs/verified.c");
    program = compile_program("gcc", "-O2 -g -pthread -lm", "verified.c");
    plan_loop(SCENES[_i].loop);
    const char *command = format_text("'%s' %s", program, SCENES[_i].arguments);
    Run bare = run_shell("ulimit -c 0; echo input | %s", command);
    Run run =
        run_shell("ulimit -c 0; echo input | '%s' verify %s", build_path("kremperf"), command);
    ck_assert_str_eq(run.out, bare.out);
    ck_assert_int_eq(run.status, bare.status);
    assert_contains(run.err, SCENES[_i].message);
    assert_contains(finding_of(2), SCENES[_i].finding);
}
END_TEST

START_TEST(one_conflict_in_a_million_is_found)
{
    build();
    g_autoptr(GRand) random = g_rand_new_with_seed(12);
    for (int trial = 0; trial < 10; trial++) {
        int first = trial ? g_rand_int_range(random, 0, 999999) : 0;
        int second = trial ? g_rand_int_range(random, first + 1, 1000000) : 999999;
        plan_loop("scatter");
        output_of(verify("scatter", format_text("%d", first), format_text("%d", second)));
        assert_contains(finding_of(2), "serial verified");
        assert_contains(finding_of(2), format_text("reads it %d iterations later", second - first));
    }
}
END_TEST

START_TEST(an_entry_that_repeats_another_is_not_traced)
{
    build();
    plan_loop(_i ? "soften" : "scatter");
    g_setenv("G_MESSAGES_DEBUG", "all", true);
    Run run = verify(_i ? "soften" : "rounds", "-1");
    assert_contains(format_text("%s%s", run.out, run.err), "49 entries cleared, 1 traced");
}
END_TEST

START_TEST(joined_iterations_are_not_passed)
{
    build();
    compile_file("gcc", "-O2 -g -pthread -funroll-loops -lm", source);
    plan_loop("scatter");
    assert_contains(verify("scatter", "1000", "1001").err, "has joined its iterations");
    assert_contains(finding_of(2), "doall probed");
}
END_TEST

START_TEST(the_patch_waits_for_verify_and_a_witness_stands)
{
    build();
    plan_loop("shift");
    const char *command = format_text("kremperf verify --cores 4 -- %s", program);
    Run run = run_kremperf("plan", "--cores", "4", "--patch");
    ck_assert_str_eq(output_of(run), "");
    assert_contains(run.err, "1 step is left out");
    assert_contains(run.err, command);
    const char *plan = output_of(run_kremperf("plan", "--cores", "4"));
    assert_contains(plan, "(candidate: probed)");
    assert_contains(plan, command);
    assert_contains(output_of(run_kremperf("plan", "--patch", "--unverified")), "+    #pragma omp");

    output_of(verify("shift", "0"));
    assert_contains(output_of(run_kremperf("plan", "--patch")), "+    #pragma omp");
    assert_contains(output_of(run_kremperf("plan")), "(verified, 20000 instances)");
    output_of(verify("scatter"));
    assert_contains(finding_of(2), "doall verified");
    output_of(verify("shift", "1"));
    output_of(verify("shift", "0"));
    assert_contains(finding_of(2), "serial verified");
    ck_assert_str_eq(output_of(run_kremperf("plan", "--patch", "--unverified")), "");
}
END_TEST

START_TEST(the_plan_moves_inwards_in_one_run)
{
    build();
    Binary *binary = open_program();
    Profile *profile = start_profile(binary);
    Region *outer = add_region(profile, made_main(profile), site_of(binary, "nest", "nest"), 0);
    add_region(profile, outer, site_of(binary, "nest", "row"), 1)->entries = 50000;
    save(profile);
    output_of(verify("nest"));
    assert_contains(finding_of(2), "serial verified");
    assert_contains(finding_of(3), "doall verified");
}
END_TEST

START_TEST(only_what_is_named_is_checked)
{
    build();
    Binary *binary = open_program();
    Profile *profile = start_profile(binary);
    Site inner = site_of(binary, "nest", "row");
    Region *outer = add_region(profile, made_main(profile), site_of(binary, "nest", "nest"), 0);
    add_region(profile, outer, inner, 1);
    save(profile);
    ck_assert_int_eq(run_kremperf("verify", "--only", "nowhere", program, "nest").status, 125);
    output_of(run_kremperf("verify", "--only", format_text("verified.c:%d", inner.line), program,
                           "nest"));
    assert_contains(finding_of(2), "doall probed");
    assert_contains(finding_of(3), "doall verified");
}
END_TEST

START_TEST(a_recursion_is_verified_or_refuted)
{
    build();
    Binary *binary = open_program();
    Profile *profile = start_profile(binary);
    Site site = site_of(binary, "halve", "halve");
    site.kind = REGION_FUNCTION;
    size_t count;
    for (const Symbol *symbol = binary_functions(binary, &count); count--; symbol++)
        site.address = g_strcmp0(symbol->name, "halve") == 0 ? symbol->address : site.address;
    Region *region = add_region(profile, made_main(profile), site, 1);
    region->is_recursive = true;
    region->finding.verdict = VERDICT_TASKS;
    save(profile);
    output_of(verify("halve", "0"));
    assert_contains(finding_of(2), "tasks verified");
    output_of(verify("halve", "1"));
    output_of(verify("halve", "0"));
    assert_contains(finding_of(2), "unknown none");
}
END_TEST

START_TEST(a_throw_refutes)
{
    source = write_file("throws.cpp", "double out[1000];\n"
                                      "[[gnu::noipa]] void fill(const double *in) {\n"
                                      "    for (int i = 0; i < 1000; i++) /* loop fill */\n"
                                      "        out[i] = in[i] < 0 ? throw i : in[i] / 3;\n"
                                      "}\n"
                                      "int main(int argc, char **) {\n"
                                      "    double in[1000] = {};\n"
                                      "    in[990] = 1 - argc;\n"
                                      "    try { fill(in); } catch (int) {}\n"
                                      "}\n");
    program = compile_file("g++", "-O2 -g", source);
    plan_loop("fill");
    output_of(run_kremperf("verify", program));
    assert_contains(finding_of(2), "doall verified");
    output_of(verify("throw"));
    assert_contains(finding_of(2), "serial verified");
}
END_TEST

START_TEST(a_loop_in_a_library_is_found_behind_a_shell)
{
    source = write_file("shift.c", "void shift(double *to, double *from) {\n"
                                   "    for (int i = 0; i < 999; i++) /* loop shift */\n"
                                   "        to[i] = from[i] / 3 + 1;\n"
                                   "}\n");
    program = compile_file("gcc", "-O2 -g -shared -fPIC", source);
    compile_text("gcc", "-O2 -ldl", "host.c",
                 "#include <dlfcn.h>\n"
                 "double a[1000], b[1000];\n"
                 "int main(int argc, char **argv) {\n"
                 "    void (*shift)() = dlsym(dlopen(\"./shift\", RTLD_NOW), \"shift\");\n"
                 "    shift(argc > 1 ? a + 1 : b, a);\n"
                 "}\n");
    plan_loop("shift");
    Run run = run_kremperf("verify", "sh", "-c", "./host; ./host | cat; exit 7");
    ck_assert_int_eq(run.status, 7);
    assert_contains(output_of(run_kremperf("plan")), "(verified, 2 instances)");
    output_of(run_kremperf("verify", "sh", "-c", "./host; exec ./host in-place"));
    assert_contains(finding_of(2), "serial verified");
}
END_TEST

START_TEST(an_interrupted_run_verifies_nothing)
{
    build();
    plan_loop("scatter");
    Run run = run_kremperf("verify", "sh", "-c",
                           "trap 'exit 0' TERM; ./verified scatter; kill $PPID; kill $$");
    ck_assert_int_eq(run.status, 0);
    assert_contains(run.err, "not verified: a signal cut the run short");
    assert_contains(finding_of(2), "doall probed");
}
END_TEST

START_TEST(a_process_that_is_left_running_is_let_go)
{
    build();
    plan_loop("visit");
    output_of(run_shell("mkfifo in out; '%s' verify sh -c './verified scatter; "
                        "(read line <in; exec ./verified longjmp >out) >/dev/null 2>&1 &' && "
                        "echo >in && grep -q . out",
                        build_path("kremperf")));
}
END_TEST

START_TEST(failures_leave_the_profile_alone)
{
    build();
    plan_loop("scatter");
    const char *before = output_of(run_shell("cksum kremperf.data"));
    ck_assert_int_eq(run_kremperf("verify").status, 125);
    ck_assert_int_eq(run_kremperf("verify", "-i", "none.data", program, "scatter").status, 125);
    ck_assert_int_eq(run_kremperf("verify", source).status, 126);
    ck_assert_int_eq(run_kremperf("verify", "./missing").status, 127);
    Run run = run_kremperf("verify", "true");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "did not run");
    compile_file("gcc", "-O1 -g -pthread -lm", source);
    run = verify("scatter");
    ck_assert_str_eq(run.out, "");
    const Run runs[] = {run, run_kremperf("verify", "sh", "-c", "./verified scatter")};
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        ck_assert_int_eq(runs[i].status, 125);
        assert_contains(runs[i].err, "is not the build that was recorded");
    }
    ck_assert_str_eq(output_of(run_shell("cksum kremperf.data")), before);
}
END_TEST

static void run_sql(const char *sql)
{
    sqlite3 *database;
    sqlite3_open("kremperf.data", &database);
    ck_assert_int_eq(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

START_TEST(a_proof_of_format_1_is_a_candidate_until_verified)
{
    build();
    Binary *binary = open_program();
    Profile *profile = start_profile(binary);
    Region *top = made_main(profile);
    add_region(profile, top, site_of(binary, "blend", "blend"), 1);
    add_region(profile, top, site_of(binary, "shift", "shift"), 1);
    save(profile);
    run_sql("UPDATE finding SET evidence = 1; PRAGMA user_version = 1;"
            "ALTER TABLE build DROP COLUMN owner; ALTER TABLE build DROP COLUMN has_owner");
    assert_contains(finding_of(2), "doall sampled");
    output_of(run_kremperf("verify", "--only", "blend", program, "blend"));
    assert_contains(finding_of(2), "doall verified");
    assert_contains(finding_of(3), "doall sampled");
}
END_TEST

static const struct {
    const char *second_caller;
    Evidence evidence;
} CALLERS[] = {
    {"add(b, a, n)", EVIDENCE_PROVED},
    {"add(a + 1, a, n)", EVIDENCE_SAMPLED},
    {"add(p, a, n)", EVIDENCE_SAMPLED},
    {"add(p, a, 2)", EVIDENCE_SAMPLED},
};

START_TEST(a_proof_needs_every_copy)
{
    source = write_file("copies.c",
                        format_text("double a[999], b[999];\n"
                                    "static inline void add(double *to, double *from, int n) {\n"
                                    "    for (int i = 0; i < n; i++) /* loop add */\n"
                                    "        to[i] = from[i] / 3 + 1;\n"
                                    "}\n"
                                    "void hot(int n) { add(a, b, n); }\n"
                                    "void cold(double *p, int n) { %s; }\n"
                                    "int main(void) {}\n",
                                    CALLERS[_i].second_caller));
    program = compile_file("gcc", "-O2 -g", source);
    Binary *binary = open_program();
    CfgCache *cfgs = cfg_cache_new();
    ModelCache *models = model_cache_new(cfgs);
    Prover *prover = prover_new(cfgs, models);
    Finding finding = {VERDICT_DOALL, EVIDENCE_PROVED, .reason = "iterations are independent"};
    Site site = site_of(binary, "add", "add");
    prover_check(prover, binary, &site, &finding);
    ck_assert_int_eq(finding.evidence, CALLERS[_i].evidence);
    prover_free(prover);
    model_cache_free(models);
    cfg_cache_free(cfgs);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_program_runs_as_usual_and_each_scene_is_judged, 0,
                        G_N_ELEMENTS(SCENES));
    tcase_add_test(tests, one_conflict_in_a_million_is_found);
    tcase_add_loop_test(tests, an_entry_that_repeats_another_is_not_traced, 0, 2);
    tcase_add_test(tests, joined_iterations_are_not_passed);
    tcase_add_test(tests, the_patch_waits_for_verify_and_a_witness_stands);
    tcase_add_test(tests, the_plan_moves_inwards_in_one_run);
    tcase_add_test(tests, only_what_is_named_is_checked);
    tcase_add_test(tests, a_recursion_is_verified_or_refuted);
    tcase_add_test(tests, a_throw_refutes);
    tcase_add_test(tests, a_loop_in_a_library_is_found_behind_a_shell);
    tcase_add_test(tests, an_interrupted_run_verifies_nothing);
    tcase_add_test(tests, a_process_that_is_left_running_is_let_go);
    tcase_add_test(tests, failures_leave_the_profile_alone);
    tcase_add_test(tests, a_proof_of_format_1_is_a_candidate_until_verified);
    tcase_add_loop_test(tests, a_proof_needs_every_copy, 0, G_N_ELEMENTS(CALLERS));
}

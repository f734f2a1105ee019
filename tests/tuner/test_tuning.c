/* What measured times and stored tunings do to a plan and its patch. */
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"
#include "tuner/experiments.h"

static const struct {
    const char *name, *compiler, *text;
    int lines[2];
    const char *tested, *joined;
} PROGRAMS[] = {
    {"f.c",
     "gcc",
     "double a[99], b[99];\nint main(int n, char **words) {\n    n += 90;\n"
     "    for (int i = 1; i < n; i++) a[i] = i;\n"
     "    for (int i = 1; i < n; i++) b[i] = a[n - i];\n    return b[1] != 90;\n}\n",
     {4, 5},
     "#pragma omp parallel for schedule(dynamic,4) if(n >= 64)",
     "+    #pragma omp parallel\n+    {\n+    #pragma omp for\n"},
    {"f.f90",
     "gfortran",
     "program f\n  real a(99), b(99)\n  n = 90 + command_argument_count()\n"
     "  do i = 1, n\n    a(i) = i\n  end do\n  do i = 1, n\n    b(i) = a(n + 1 - i)\n  end do\n"
     "  if (b(1) /= 90) stop 1\nend\n",
     {4, 7},
     "!$omp parallel do schedule(dynamic,4) if(n >= 64)",
     "+  !$omp parallel\n+  !$omp do\n"},
};

static void save(int program, Tuning first, Tuning second)
{
    const char *path = g_intern_string(write_file(PROGRAMS[program].name, PROGRAMS[program].text));
    Profile *profile = made_profile();
    for (int i = 0; i < 2; i++) {
        Region *loop = made_loop(profile, made_main(profile), PROGRAMS[program].lines[i],
                                 VERDICT_DOALL, 8000, i ? 0.4 : 0.6);
        loop->site.file = path;
        loop->site.end_line = loop->site.line;
        loop->finding.evidence = EVIDENCE_PROVED;
        loop->tuning = i ? second : first;
    }
    source_attach(profile, path, PROGRAMS[program].text, strlen(PROGRAMS[program].text));
    made_save(profile, "kremperf.data");
}

static const char *patch_and_run(int program)
{
    const char *diff = output_of(run_kremperf("plan", "--patch", "--cores", "2"));
    output_of(run_program("patch", "-p1", "-i", write_file("plan.diff", diff)));
    output_of(run_program(compile_file(PROGRAMS[program].compiler, "-fopenmp",
                                       scratch_path(PROGRAMS[program].name))));
    return diff;
}

START_TEST(a_measurement_replaces_the_forecast_on_its_own_cores)
{
    save(0, (Tuning){2, .speedup = 1.2}, (Tuning){2, .speedup = 0.8});
    json_t *plan = kremperf_json("plan", "--json", "--cores", "2");
    ck_assert_uint_eq(json_array_size(json_at(plan, "plan")), 1);
    ck_assert_double_eq_tol(json_number_at(plan, "plan.0.measured"), 1.2, 1e-6);
    ck_assert_double_eq_tol(json_number_at(plan, "speedup"), 1 / 0.9, 1e-6);
    assert_contains(output_of(run_kremperf("plan", "--cores", "2")), "`tune` measured it at 0.80x");
    plan = kremperf_json("plan", "--json", "--cores", "4");
    ck_assert(json_is_null(json_at(plan, "plan.1.measured")));
}
END_TEST

START_TEST(a_fault_keeps_a_step_out_on_any_cores)
{
    save(0, (Tuning){2, .fault = g_intern_string("the build failed")}, (Tuning){0});
    assert_contains(output_of(run_kremperf("plan", "--cores", "8")),
                    "`tune` dropped it: the build failed");
}
END_TEST

START_TEST(the_patch_has_the_clauses_that_won)
{
    save(_i, (Tuning){2, 1.9, .schedule = {SCHEDULE_DYNAMIC, 4}, .least_extent = 64},
         (Tuning){2, 1.9, .joins_previous = true});
    const char *diff = patch_and_run(_i);
    assert_contains(diff, PROGRAMS[_i].tested);
    assert_lacks(diff, "omp parallel\n");
}
END_TEST

START_TEST(neighbouring_loops_share_a_region)
{
    save(_i, (Tuning){2, .speedup = 1.9}, (Tuning){2, 1.9, .joins_previous = true});
    assert_contains(patch_and_run(_i), PROGRAMS[_i].joined);
}
END_TEST

START_TEST(the_entries_that_lose_stay_serial)
{
    StepTime off = {{1.1, 2e5}, {[3] = {0.1, 1e5}, [10] = {1, 1e5}}};
    StepTime on = {{0.9, 2e5}, {[3] = {0.3, 1e5}, [10] = {0.6, 1e5}}};
    double saving = 0;
    ck_assert_int_eq(experiments_least_extent(&off, &on, &saving), 8);
    ck_assert_double_eq_tol(saving, 0.17, 1e-9);
    on.by_extent[3].seconds = 0.12;
    ck_assert_int_eq(experiments_least_extent(&off, &on, &saving), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_measurement_replaces_the_forecast_on_its_own_cores);
    tcase_add_test(tests, a_fault_keeps_a_step_out_on_any_cores);
    tcase_add_loop_test(tests, the_patch_has_the_clauses_that_won, 0, G_N_ELEMENTS(PROGRAMS));
    tcase_add_loop_test(tests, neighbouring_loops_share_a_region, 0, G_N_ELEMENTS(PROGRAMS));
    tcase_add_test(tests, the_entries_that_lose_stay_serial);
}

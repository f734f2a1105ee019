/* Loops that only probes can settle, each beside a twin with a dependence, as an ordinary user. */
#include "sampler/breakpoint.h"
#include "tests/support/recording.h"

#include <math.h>
#include <unistd.h>

/* Generous, so that a loaded machine changes nothing. */
#define BUDGET "--probe-budget=6000"
#define CLEAN "0"
#define ONE_IN_16 "16"

static const char *compile_loops(const char *flags)
{
    g_autoptr(GError) error = NULL;
    static uint64_t cell;
    breakpoint_close(breakpoint_open(
        &(BreakpointRequest){gettid(), BREAK_ON_WRITE, (uintptr_t)&cell, 1, 1, 0}, &error));
    if (error)
        skip_test("%s", error->message);
    return compile_file("gcc", format_text("-g %s -lm", flags),
                        source_path("tests/programs/doubtful.c"));
}

static const Finding *outer_loop(const Profile *profile, const char *function)
{
    const Region *loop = function_region(profile, function)->first_child;
    while (loop && loop->site.kind != REGION_LOOP)
        loop = loop->next_sibling;
    ck_assert_ptr_nonnull(loop);
    return &loop->finding;
}

static bool is_settled(const Finding *finding)
{
    return finding && finding->verdict != VERDICT_UNKNOWN && !isnan(finding->trip_count);
}

/* A starved recorder makes too few trials, and rightly says `unknown`; then the run is longer. */
static const Finding *settle(const char *flags, const char *kernel, const char *period)
{
    const char *program = compile_loops(flags);
    const Finding *finding = NULL;
    for (int tenths = strcmp(period, CLEAN) ? 2 : 4; tenths <= 64 && !is_settled(finding);
         tenths *= 2)
        finding = outer_loop(
            record_profile(BUDGET, program, kernel, period, format_text("%de-1", tenths)), kernel);
    ck_assert_msg(is_settled(finding), "%s: %s", kernel, finding->reason);
    return finding;
}

static const struct {
    const char *kernel, *name;
    DependenceKind kind;
    double distance;
    bool has_scratch;
} twins[] = {
    {"scatter", "out", DEPENDENCE_OUTPUT, 1, false}, {"lookup", "out", DEPENDENCE_FLOW, 1, false},
    {"median", "window", DEPENDENCE_FLOW, 16, true}, {"stack", "pile", DEPENDENCE_FLOW, 1, true},
    {"rows", "cells", DEPENDENCE_FLOW, 1, false},    {"once", "out", DEPENDENCE_FLOW, 2, false},
    {"walk", "out", DEPENDENCE_FLOW, 0, false},
};

START_TEST(clears_the_independent_twin)
{
    const Finding *finding = settle("-O2", twins[_i].kernel, CLEAN);
    ck_assert_msg(finding->verdict == VERDICT_DOALL, "%s", finding->reason);
    ck_assert_int_eq(finding->evidence, EVIDENCE_PROBED);
    ck_assert_int_ge(finding->trials, 90);
    assert_contains(finding->reason, "could have escaped");
    if (twins[_i].has_scratch)
        assert_contains(finding->reason, format_text("`%s` is private", twins[_i].name));
}

START_TEST(finds_the_dependence_of_the_other)
{
    const Finding *finding = settle("-O2", twins[_i].kernel, ONE_IN_16);
    const Dependence *found = finding_first_blocker(finding);
    ck_assert_msg(verdict_is_carried(finding->verdict) && found, "%s", finding->reason);
    ck_assert_str_eq(found->name, twins[_i].name);
    /* Which pair of a scratch cell's accesses is met first is a matter of chance. */
    if (twins[_i].has_scratch || twins[_i].distance == 0)
        return;
    ck_assert_int_eq(found->kind, twins[_i].kind);
    ck_assert_double_eq(found->distance, twins[_i].distance);
}

START_TEST(follows_the_lanes_of_a_gather)
{
    if (!__builtin_cpu_supports("avx2"))
        skip_test("the processor has no gathers");
    const char *flags = "-O3 -mavx2 -mtune=skylake";
    ck_assert_int_eq(settle(flags, "gather", CLEAN)->verdict, VERDICT_DOALL);
    ck_assert(verdict_is_carried(settle(flags, "gather", ONE_IN_16)->verdict));
}

START_TEST(finds_a_reduction)
{
    ck_assert_int_eq(settle("-O2", "deposit", CLEAN)->verdict, VERDICT_REDUCTION);
}

START_TEST(convicts_unseen_code_but_never_clears_it)
{
    ck_assert_int_eq(settle("-O2", "opaque", ONE_IN_16)->verdict, VERDICT_SERIAL);
    const Profile *profile = record_profile(BUDGET, compile_loops("-O2"), "opaque", CLEAN, "0.3");
    ck_assert_int_eq(outer_loop(profile, "opaque")->verdict, VERDICT_UNKNOWN);
}

START_TEST(counts_the_trips_that_no_value_tells)
{
    ck_assert_double_eq_tol(settle("-O2", "halve", CLEAN)->trip_count, 10.5, 0.6);
}

START_TEST(keeps_to_its_budget)
{
    static const int budgets[] = {0, 60};
    const Profile *profile = record_profile(format_text("--probe-budget=%d", budgets[_i]),
                                            compile_loops("-O2"), "scatter", CLEAN, "0.3");
    ck_assert_int_le(profile->run.probe_hits, budgets[_i]);
    ck_assert_int_eq(outer_loop(profile, "scatter")->verdict, VERDICT_UNKNOWN);
}

START_TEST(says_once_that_the_slots_are_taken)
{
    const Profile *profile = record_profile(compile_loops("-O2"), "scatter", CLEAN, "0.5", "take");
    ck_assert_int_eq(profile->notes->len, 1);
    assert_contains((const char *)profile->notes->pdata[0], "debug registers are all in use");
    ck_assert_int_eq(outer_loop(profile, "scatter")->verdict, VERDICT_UNKNOWN);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, clears_the_independent_twin, 0, G_N_ELEMENTS(twins));
    tcase_add_loop_test(tests, finds_the_dependence_of_the_other, 0, G_N_ELEMENTS(twins));
    tcase_add_test(tests, follows_the_lanes_of_a_gather);
    tcase_add_test(tests, finds_a_reduction);
    tcase_add_test(tests, convicts_unseen_code_but_never_clears_it);
    tcase_add_test(tests, counts_the_trips_that_no_value_tells);
    tcase_add_loop_test(tests, keeps_to_its_budget, 0, 2);
    tcase_add_test(tests, says_once_that_the_slots_are_taken);
}

/* Which differences in a program's output count. */
#include "tests/support/harness.h"
#include "tuner/lab/answer.h"

static GBytes *bytes_of(const char *text)
{
    return keep(g_bytes_new_static(text, strlen(text)), (GDestroyNotify)g_bytes_unref);
}

static Answer *answer_of(const char *first, const char *second)
{
    Answer *answer = keep(answer_new(bytes_of(first)), (GDestroyNotify)answer_free);
    answer_learn(answer, bytes_of(second ? second : first), false);
    return answer;
}

static const struct {
    const char *first, *second, *patched, *difference;
} OUTPUTS[] = {
    {"sum 1.2345678901\n", NULL, "sum 1.2345678907\n", NULL},
    {"sum 1.2345678901\n", NULL, "sum 1.2345978901\n", "line 1 is \"sum 1.2345978901\""},
    {"sum 0.1234D+05\n", NULL, "sum 0.1235D+05\n", NULL},
    {"sum 12.5\n", NULL, "sum 12.6\n", "and was \"sum 12.5\""},
    {"sum 1000\n", NULL, "sum 1000.01\n", NULL},
    {"count 123456789\n", NULL, "count 123456790\n", "line 1"},
    {"hash 9f12345678901e5\n", NULL, "hash 9f12345678902e5\n", "line 1"},
    {"hash 0x12345678\n", NULL, "hash 0x12345679\n", "line 1"},
    {"norm 2.5 error 1.1e-15\n", NULL, "norm 2.5 error 0.0e+00\n", NULL},
    {"charge 1.6e-19\n", NULL, "charge 3.2e-19\n", "line 1"},
    {"norm 2.5\n", NULL, "norm nan\n", "line 1"},
    {"a 1\nb 2\n", NULL, "b 2\na 1\n", "line 1"},
    {"a 1\n", NULL, "a 1\na 1\n", "it has 2 lines, and had 1"},
    {"a 1\n", NULL, "", "it has 0 lines, and had 1"},
    {"a 1\n", NULL, "a 1 2\n", "line 1"},
    {"", NULL, "", NULL},
    {"took  9.5 s for 7\n", "took 10.25 s for 7\n", "took   4 s for 7\n", NULL},
    {"took 9.5 s for 7\n", "took 10.25 s for 7\n", "took 4.1 s for 8\n", "line 1"},
    {"took 9 s\nsum 7\n", "took 1 m 4 s\nsum 7\n", "took 4 s\nsum 7\n", NULL},
    {"go\n10%\nsum 7\n", "go\n5%\n60%\nsum 7\n", "go\nsum 7\n", NULL},
    {"go\n10%\nsum 7\n", "go\n5%\n60%\nsum 7\n", "go\n1%\n2%\n3%\nsum 8\n", "line 5 is \"sum 8\""},
    {"go\n10%\nsum 7\n", "go\n5%\n60%\nsum 7\n", "go\n", "differs"},
};

START_TEST(only_rounding_and_what_serial_runs_change_may_differ)
{
    Answer *answer = answer_of(OUTPUTS[_i].first, OUTPUTS[_i].second);
    g_autofree char *difference = answer_difference(answer, bytes_of(OUTPUTS[_i].patched));
    if (OUTPUTS[_i].difference)
        assert_contains(difference ? difference : "none", OUTPUTS[_i].difference);
    else
        ck_assert_pstr_eq(difference, NULL);
}
END_TEST

START_TEST(a_run_with_other_lines_can_be_ignored)
{
    Answer *answer = answer_of("a 1\nb 2\n", NULL);
    answer_learn(answer, bytes_of("tick\n"), true);
    g_autofree char *difference = answer_difference(answer, bytes_of("a 1\nb 3\n"));
    ck_assert_ptr_nonnull(difference);
}
END_TEST

START_TEST(an_output_without_a_result_is_known)
{
    ck_assert(answer_is_void(answer_of("", NULL)));
    ck_assert(answer_is_void(answer_of("took 1.5 s\n", "took 1.7 s\n")));
    ck_assert(!answer_is_void(answer_of("took 1.5 s for 7\n", "took 1.7 s for 7\n")));
    ck_assert(!answer_is_void(answer_of("passed\n", NULL)));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_rounding_and_what_serial_runs_change_may_differ, 0,
                        G_N_ELEMENTS(OUTPUTS));
    tcase_add_test(tests, a_run_with_other_lines_can_be_ignored);
    tcase_add_test(tests, an_output_without_a_result_is_known);
}

/* What `analyze` proves from machine code alone. */
#include "tests/support/harness.h"

static const char program[] =
    "double a[1000], b[1000], c[1100];\n"
    "int bins[256];\n"
    "unsigned char bytes[1000];\n"
    "void copy(void) { for (int i = 0; i < 999; i++) a[i] = b[i] / 3; }\n"
    "void delay(void) { for (int i = 0; i < 1000; i++) c[i + 7] = c[i] / 3; }\n"
    "void shift(void) { for (int i = 0; i < 999; i++) a[i] = a[i + 1] / 3; }\n"
    "double sum(void) { double s = 0; for (int i = 0; i < 999; i++) s += a[i]; return s; }\n"
    "void count(void) { for (int i = 0; i < 1000; i++) bins[bytes[i]]++; }\n"
    "void alias(int n, double *p, double *q) { for (int i = 0; i < n; i++) p[i] = q[i] / 3; }\n"
    "unsigned hash(unsigned h) { for (int i = 0; i < 999; i++) h = h * 40503 + bytes[i]; return h; "
    "}\n"
    "int main(void) { return 0; }\n";

static const char *const levels[] = {"-O0 -g", "-O1 -g"};

static json_t *loop_of(const char *binary, const char *function)
{
    return json_at(kremperf_json("analyze", "--json", "--function", function, binary), "loops.0");
}

START_TEST(named_arrays_are_settled_without_a_run)
{
    const char *binary = compile_text("gcc", levels[_i], "loops.c", program);
    json_t *copy = loop_of(binary, "copy"), *delay = loop_of(binary, "delay");
    ck_assert_str_eq(json_string_at(copy, "verdict"), "doall");
    ck_assert_double_eq(json_number_at(copy, "trip_count"), 999);
    assert_contains(json_string_at(copy, "accesses.0"), "8*i1");
    ck_assert_str_eq(json_string_at(delay, "verdict"), "doacross");
    ck_assert_str_eq(json_string_at(delay, "dependences.0.kind"), "flow");
    ck_assert_double_eq(json_number_at(delay, "dependences.0.distance"), 7);
    ck_assert_str_eq(json_string_at(loop_of(binary, "shift"), "dependences.0.kind"), "anti");
    ck_assert_str_eq(json_string_at(loop_of(binary, "sum"), "dependences.0.reduction"), "sum");
    ck_assert_str_eq(json_string_at(loop_of(binary, "count"), "verdict"), "reduction");
}
END_TEST

START_TEST(pointers_stay_unknown_with_the_reason)
{
    json_t *loop = loop_of(compile_text("gcc", levels[_i], "loops.c", program), "alias");
    ck_assert_str_eq(json_string_at(loop, "verdict"), "unknown");
    assert_contains(json_string_at(loop, "reason"), "which line 9 may read in another iteration");
}
END_TEST

START_TEST(a_recurrence_is_its_chain_of_latencies)
{
    json_t *loop = loop_of(compile_text("gcc", "-O1 -g", "loops.c", program), "hash");
    ck_assert_str_eq(json_string_at(loop, "verdict"), "serial");
    /* A multiplication and an addition, on any core. */
    ck_assert_double_ge(json_number_at(loop, "recurrence_cycles"), 3);
    ck_assert_double_le(json_number_at(loop, "recurrence_cycles"), 7);
}
END_TEST

START_TEST(a_missing_function_is_named)
{
    Run run = run_kremperf("analyze", "--function", "absent",
                           compile_text("gcc", "-O1", "loops.c", program));
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.err, "no function named absent");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, named_arrays_are_settled_without_a_run, 0, G_N_ELEMENTS(levels));
    tcase_add_loop_test(tests, pointers_stay_unknown_with_the_reason, 0, G_N_ELEMENTS(levels));
    tcase_add_test(tests, a_recurrence_is_its_chain_of_latencies);
    tcase_add_test(tests, a_missing_function_is_named);
}

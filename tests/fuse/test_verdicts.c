/* Records the model-labelled programs in tests/programs/verdicts, and checks each loop's verdict.
 */
#include "tests/support/harness.h"

#include <math.h>

/* A busy machine can starve the recorder, which gives `unknown`, but never a wrong verdict. */
#define LEAST_SETTLED 0.7
enum { ATTEMPTS = 3 };

typedef struct {
    const char *file, *compiler, *flags;
} Build;

static const Build builds[] = {
    {"scalars.c", "gcc", "-O2 -g -lm"},   {"scalars.c", "clang", "-O2 -g -lm"},
    {"scalars.c", "gcc", "-O0 -g -lm"},   {"memory.c", "gcc", "-O2 -g -lm"},
    {"memory.c", "clang", "-O2 -g -lm"},  {"containers.cpp", "g++", "-O2 -g"},
    {"arrays.f90", "gfortran", "-O3 -g"}, {"iterators.rs", "rustc", "-O -g"},
    {"wandering.c", "gcc", "-O2 -g -lm"}, {"wandering.c", "clang", "-O2 -g -lm"},
    {"lookalikes.cpp", "g++", "-O2 -g"},  {"lookalikes.cpp", "g++", "-O3 -g"},
};

static json_t *hottest_loop(json_t *plan, const char *file, int line)
{
    json_t *hottest = NULL, *region;
    size_t i;
    json_array_foreach(json_at(plan, "regions"), i, region)
    {
        const char *path = json_string_value(json_object_get(region, "file"));
        if (path && g_str_has_suffix(path, file) &&
            strcmp(json_string_at(region, "kind"), "loop") == 0 &&
            json_number_at(region, "line") == line &&
            (!hottest || json_number_at(region, "coverage") > json_number_at(hottest, "coverage")))
            hottest = region;
    }
    return hottest;
}

static bool is_carried(const char *verdict)
{
    return strcmp(verdict, "serial") == 0 || strcmp(verdict, "doacross") == 0 ||
           strcmp(verdict, "carried") == 0;
}

/* Returns whether the loop was settled, and fails the test if wrongly. */
static bool check_label(json_t *region, const char *label, int line)
{
    g_auto(GStrv) words = g_strsplit(label, " ", 0);
    const char *verdict = region ? json_string_at(region, "verdict") : "unknown";
    if (strcmp(verdict, "unknown") == 0)
        return false;
    ck_assert_msg(is_carried(words[0]) ? is_carried(verdict) : strcmp(verdict, words[0]) == 0,
                  "line %d is %s, not %s: %s", line, verdict, words[0],
                  json_string_at(region, "reason"));
    if (!words[1])
        return true;
    double trips = json_number_value(json_object_get(region, "trip_count"));
    return fabs(trips / g_ascii_strtod(words[1] + strlen("trip="), NULL) - 1) <= 0.1;
}

START_TEST(labelled_loops_get_their_verdicts)
{
    skip_without_sampling();
    const Build *build = &builds[_i];
    const char *source = source_path(format_text("tests/programs/verdicts/%s", build->file));
    const char *program = compile_file(build->compiler, build->flags, source);
    g_auto(GStrv) lines = g_strsplit(read_file(source), "\n", 0);
    g_autofree bool *is_settled = g_new0(bool, g_strv_length(lines));
    int labels = 0, settled = -1;
    for (int attempt = 0; attempt < ATTEMPTS && settled < LEAST_SETTLED * labels; attempt++) {
        g_setenv("REPEAT_SCALE", format_text("%d", 1 + 3 * attempt), TRUE);
        output_of(run_kremperf("record", program));
        json_t *plan = kremperf_json("plan", "--json");
        labels = settled = 0;
        for (int i = 0; lines[i]; i++) {
            const char *label = strstr(lines[i], "expect: ");
            is_settled[i] |= label && check_label(hottest_loop(plan, build->file, i + 1),
                                                  label + strlen("expect: "), i + 1);
            labels += label != NULL;
            settled += is_settled[i];
        }
    }
    ck_assert_int_ge(labels, 10);
    ck_assert_msg(settled >= LEAST_SETTLED * labels, "only %d of %d loops were settled", settled,
                  labels);
}
END_TEST

/* Samples near the end of an instance see too little of it to show the dependence. */
START_TEST(a_backward_sweep_is_never_parallel)
{
    skip_without_sampling();
    const char *program = compile_text(
        "gcc", "-O2 -g", "sweep.c",
        "volatile int size = 6;\n"
        "double grid[8][8][64];\n"
        "__attribute__((noinline)) void sweep(int n) {\n"
        "    for (int j = n - 2; j >= 0; j--)\n"
        "        for (int i = 0; i < n; i++)\n"
        "            for (int k = 0; k < 10 * n; k++)\n"
        "                grid[i][j][k] = 0.5 * grid[i][j + 1][k] + 1;\n"
        "}\n"
        "int main(void) { for (int round = 0; round < 200000; round++) sweep(size); }\n");
    output_of(run_kremperf("record", program));
    json_t *plan = kremperf_json("plan", "--json");
    ck_assert_str_eq(json_string_at(hottest_loop(plan, "sweep.c", 4), "verdict"), "serial");
    ck_assert_str_eq(json_string_at(hottest_loop(plan, "sweep.c", 5), "verdict"), "doall");
}
END_TEST

static json_t *recorded_loop(const char *name, const char *text, int line)
{
    skip_without_sampling();
    output_of(run_kremperf("record", compile_text("gcc", "-O2 -g", name, text)));
    return hottest_loop(kremperf_json("plan", "--json"), name, line);
}

/* The table has no conflicts by the time that the program ends. */
START_TEST(a_phase_is_traced_with_the_data_that_it_had)
{
    json_t *loop = recorded_loop("stale.c",
                                 "#include <unistd.h>\n"
                                 "int target[20000];\n"
                                 "double cells[20000];\n"
                                 "__attribute__((noinline)) void scatter(void) {\n"
                                 "    for (int i = 0; i < 20000; i++)\n"
                                 "        cells[target[i]] = cells[target[i]] / 3 + i;\n"
                                 "}\n"
                                 "int main(void) {\n"
                                 "    for (int round = 0; round < 600; round++) scatter();\n"
                                 "    for (int i = 0; i < 20000; i++) target[i] = i;\n"
                                 "    usleep(500000);\n"
                                 "}\n",
                                 5);
    ck_assert_str_eq(json_string_at(loop, "verdict"), "serial");
    ck_assert_str_eq(json_string_at(loop, "dependences.0.name"), "cells");
}
END_TEST

START_TEST(a_path_that_never_ran_is_mentioned)
{
    json_t *loop = recorded_loop("quiet.c",
                                 "#include <stdio.h>\n"
                                 "double cells[20000];\n"
                                 "__attribute__((noinline)) void relax(void) {\n"
                                 "    for (int i = 0; i < 20000; i++) {\n"
                                 "        cells[i] = 1 / (cells[i] + 1);\n"
                                 "        if (cells[i] < 0) printf(\"cell %d\\n\", i);\n"
                                 "    }\n"
                                 "}\n"
                                 "int main(void) { for (int n = 0; n < 20000; n++) relax(); }\n",
                                 4);
    ck_assert_str_eq(json_string_at(loop, "verdict"), "doall");
    assert_contains(json_string_at(loop, "reason"), "printf");
}
END_TEST

/* No window holds both ends of the dependence. */
START_TEST(a_conflict_half_a_loop_away_is_found)
{
    json_t *loop = recorded_loop("far.c",
                                 "enum { N = 40000 };\n"
                                 "int from[N];\n"
                                 "double cells[2 * N];\n"
                                 "__attribute__((noipa)) double work(double x) {\n"
                                 "    for (int k = 0; k < 1500; k++) x = 1 / (x + 1.5);\n"
                                 "    return x;\n"
                                 "}\n"
                                 "int main(void) {\n"
                                 "    for (int i = 0; i < N; i++) from[i] = i + N / 2;\n"
                                 "    for (int i = 0; i < N; i++)\n"
                                 "        cells[N + i] = work(cells[from[i]]) + i;\n"
                                 "}\n",
                                 10);
    ck_assert(is_carried(json_string_at(loop, "verdict")));
    ck_assert_str_eq(json_string_at(loop, "dependences.0.name"), "cells");
}
END_TEST

/* As a compiler does with a register that it spills. */
START_TEST(a_slot_that_gets_its_own_value_back_carries_nothing)
{
    json_t *loop = recorded_loop("spill.c",
                                 "int order[20000];\n"
                                 "double cells[20000];\n"
                                 "__attribute__((noipa)) void scale(long factor) {\n"
                                 "    volatile long slot = factor;\n"
                                 "    for (int i = 0; i < 20000; i++) {\n"
                                 "        long held = slot;\n"
                                 "        cells[order[i]] = held / (cells[order[i]] + 1);\n"
                                 "        slot = held;\n"
                                 "    }\n"
                                 "}\n"
                                 "int main(void) {\n"
                                 "    for (int i = 0; i < 20000; i++) order[i] = i * 7 % 20000;\n"
                                 "    for (int n = 0; n < 10000; n++) scale(n);\n"
                                 "}\n",
                                 5);
    ck_assert_str_eq(json_string_at(loop, "verdict"), "doall");
}
END_TEST

START_TEST(a_result_that_each_depth_overwrites_is_private)
{
    json_t *loop = recorded_loop("depths.c",
                                 "__attribute__((noipa)) void count(int left, int *total) {\n"
                                 "    int part;\n"
                                 "    *total = left <= 0;\n"
                                 "    for (int step = 1; step <= left; step++) {\n"
                                 "        count(left - step, &part);\n"
                                 "        *total += part;\n"
                                 "    }\n"
                                 "}\n"
                                 "int main(void) {\n"
                                 "    for (int n = 0, total; n < 20000; n++) count(13, &total);\n"
                                 "}\n",
                                 4);
    ck_assert_str_eq(json_string_at(loop, "verdict"), "reduction");
}
END_TEST

/* As in a decompressor, whose copies nearly all come from further back than they are long. */
START_TEST(a_copy_from_a_distance_that_varies_is_not_cleared_by_a_few_entries)
{
    skip_without_sampling();
    const char *program =
        compile_text("gcc", "-O2 -g", "copy.c",
                     "double window[1 << 17];\n"
                     "__attribute__((noipa)) void repeat(double *to, long distance, int length) {\n"
                     "    for (int i = 0; i < length; i++)\n"
                     "        to[i] = 1 / (1 + to[i - distance]);\n"
                     "}\n"
                     "int main(void) {\n"
                     "    for (unsigned match = 0; match < 300000; match++)\n"
                     "        repeat(window + (1 << 16), 1 + match * 40503 % 65535, 200);\n"
                     "}\n");
    output_of(run_kremperf("record", "-F", "499", program));
    json_t *loop = hottest_loop(kremperf_json("plan", "--json"), "copy.c", 3);
    ck_assert_str_ne(json_string_at(loop, "verdict"), "doall");
}
END_TEST

/* Entries no longer than the distance are all that a remainder loop ever has. */
START_TEST(short_entries_do_not_clear_a_dependence_in_the_code)
{
    skip_without_sampling();
    const char *program =
        compile_text("gcc", "-O1 -g", "short.c",
                     "double cells[64];\n"
                     "__attribute__((noipa)) void shift(int length) {\n"
                     "    for (int i = 0; i < length; i++)\n"
                     "        cells[i] = 1 / (1 + cells[i + 7]);\n"
                     "}\n"
                     "int main(void) { for (int i = 0; i < 20000000; i++) shift(7); }\n");
    output_of(run_kremperf("record", program));
    json_t *loop = hottest_loop(kremperf_json("plan", "--json"), "short.c", 3);
    ck_assert_str_eq(json_string_at(loop, "verdict"), "unknown");
}
END_TEST

START_TEST(the_text_corrects_what_the_optimiser_hid)
{
    skip_without_sampling();
    static const struct {
        const char *compiler, *flags, *body, *verdict;
    } loops[] = {
        {"gcc", "-O3 -g",
         "    for (int i = 0; i < 24; i++)\n"
         "        for (int j = 0; j < 26; j++)\n"
         "            for (int k = 0; k < 28; k++)\n"
         "                sums[j * 32 + k] += 3 * cells[(j * 24 + i) * 32 + k];\n",
         "reduction"},
        {"clang", "-O2 -g",
         "    for (int i = 1; i < 20000; i++)\n"
         "        cells[i] = cells[i - 1] + 3;\n",
         "unknown"},
    };
    const char *program =
        compile_text(loops[_i].compiler, loops[_i].flags, "hidden.c",
                     format_text("unsigned sums[1024], cells[20000];\n"
                                 "__attribute__((noinline)) void run(void) { cells[0] = 0;\n%s}\n"
                                 "int main(void) { for (int i = 0; i < 50000; i++) run(); }\n",
                                 loops[_i].body));
    output_of(run_kremperf("record", program));
    json_t *loop = hottest_loop(kremperf_json("plan", "--json"), "hidden.c", 3);
    ck_assert_str_eq(json_string_at(loop, "verdict"), loops[_i].verdict);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, labelled_loops_get_their_verdicts, 0, G_N_ELEMENTS(builds));
    tcase_add_test(tests, a_backward_sweep_is_never_parallel);
    tcase_add_test(tests, a_phase_is_traced_with_the_data_that_it_had);
    tcase_add_test(tests, a_slot_that_gets_its_own_value_back_carries_nothing);
    tcase_add_test(tests, a_result_that_each_depth_overwrites_is_private);
    tcase_add_test(tests, a_path_that_never_ran_is_mentioned);
    tcase_add_test(tests, a_conflict_half_a_loop_away_is_found);
    tcase_add_test(tests, a_copy_from_a_distance_that_varies_is_not_cleared_by_a_few_entries);
    tcase_add_test(tests, short_entries_do_not_clear_a_dependence_in_the_code);
    tcase_add_loop_test(tests, the_text_corrects_what_the_optimiser_hid, 0, 2);
}

/* Records programs, and checks each loop's verdict. No recording may give a wrong one, and some
 * recording must give them all. The labels in tests/programs/verdicts are a model's. */
#include "tests/support/harness.h"

#include <math.h>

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
           strcmp(verdict, "carried") == 0 || strcmp(verdict, "not-parallel") == 0;
}

/* Returns whether the loop was settled as labelled, and fails the test if it was otherwise. A
 * `not-parallel` loop is carried, but may stay unknown, as where the optimiser hides that. A
 * `distant` one is carried, but only a window late in its entry shows that. */
static bool check_label(json_t *region, const char *label, int line)
{
    g_auto(GStrv) words = g_strsplit(label, " ", 0);
    const char *verdict = region ? json_string_at(region, "verdict") : "unknown";
    if (g_str_equal(label, "distant"))
        return is_carried(verdict);
    if (strcmp(verdict, "unknown") == 0)
        return region && (g_str_equal(label, "unknown") || g_str_equal(label, "not-parallel"));
    if (g_str_equal(words[0], "doall") && strstr(json_string_at(region, "reason"), "share at most"))
        return false;
    ck_assert_msg(is_carried(words[0]) ? is_carried(verdict) : strcmp(verdict, words[0]) == 0,
                  "line %d is %s, not %s: %s", line, verdict, words[0],
                  json_string_at(region, "reason"));
    if (!words[1])
        return true;
    double trips = json_number_value(json_object_get(region, "trip_count"));
    return fabs(trips / g_ascii_strtod(words[1] + strlen("trip="), NULL) - 1) <= 0.1;
}

/* Records a program, and holds the loop on each line of its source that has "expect: VERDICT" to
 * that. Returns the last of them. `frequency` may be NULL. */
static json_t *check_labels(const char *program, const char *source, const char *frequency)
{
    skip_without_sampling();
    output_of(frequency ? run_kremperf("record", "-F", frequency, program)
                        : run_kremperf("record", program));
    json_t *plan = kremperf_json("plan", "--json"), *loop = NULL;
    g_auto(GStrv) lines = g_strsplit(read_file(source), "\n", 0);
    const char *unsettled = "";
    for (int i = 0; lines[i]; i++) {
        const char *label = strstr(lines[i], "expect: ");
        if (!label)
            continue;
        loop = hottest_loop(plan, source, i + 1);
        if (!check_label(loop, label + strlen("expect: "), i + 1))
            unsettled = format_text("%s %d (%s)", unsettled, i + 1,
                                    loop ? json_string_at(loop, "reason") : "not sampled");
    }
    require_seen(!*unsettled, "%s:%s", strrchr(source, '/') + 1, unsettled);
    ck_assert_ptr_nonnull(loop);
    return loop;
}

START_TEST(labelled_loops_get_their_verdicts)
{
    const char *name = format_text("verdicts/%s", builds[_i].file);
    check_labels(compile_program(builds[_i].compiler, builds[_i].flags, name),
                 source_path(format_text("tests/programs/%s", name)), NULL);
}

/* The text may use REPEAT and KERNEL, from verdicts/repeat.h. */
static json_t *check_text(const char *compiler, const char *level, const char *frequency,
                          const char *text)
{
    const char *header = source_path("tests/programs/verdicts/repeat.h");
    const char *source = write_file("loop.c", format_text("#include \"%s\"\n%s", header, text));
    return check_labels(compile_file(compiler, format_text("%s -g", level), source), source,
                        frequency);
}

#define check_loop(text) check_text("gcc", "-O2", NULL, text)

/* Samples near the end of an instance see too little of it to show the dependence. */
START_TEST(a_backward_sweep_is_never_parallel)
{
    check_loop("volatile int size = 6;\n"
               "double grid[8][8][64];\n"
               "KERNEL void sweep(int n) {\n"
               "    for (int j = n - 2; j >= 0; j--) // expect: serial\n"
               "        for (int i = 0; i < n; i++) // expect: doall\n"
               "            for (int k = 0; k < 10 * n; k++)\n"
               "                grid[i][j][k] = 0.5 * grid[i][j + 1][k] + 1;\n"
               "}\n"
               "int main(void) { REPEAT(for (int n = 0; n < 999; n++) sweep(size)); }\n");
}

/* The table has no conflicts by the time that the program ends. */
START_TEST(a_phase_is_traced_with_the_data_that_it_had)
{
    json_t *loop = check_loop("#include <unistd.h>\n"
                              "int target[20000];\n"
                              "double cells[20000];\n"
                              "KERNEL void scatter(void) {\n"
                              "    for (int i = 0; i < 20000; i++) // expect: serial\n"
                              "        cells[target[i]] = cells[target[i]] / 3 + i;\n"
                              "}\n"
                              "int main(void) {\n"
                              "    for (int n = 600 * time_scale(); n; n--) scatter();\n"
                              "    for (int i = 0; i < 20000; i++) target[i] = i;\n"
                              "    usleep(500000);\n"
                              "}\n");
    ck_assert_str_eq(json_string_at(loop, "dependences.0.name"), "cells");
}

START_TEST(a_path_that_never_ran_is_mentioned)
{
    json_t *loop = check_loop("#include <stdio.h>\n"
                              "double cells[20000];\n"
                              "KERNEL void relax(void) {\n"
                              "    for (int i = 0; i < 20000; i++) { // expect: doall\n"
                              "        cells[i] = 1 / (cells[i] + 1);\n"
                              "        if (cells[i] < 0) printf(\"cell %d\\n\", i);\n"
                              "    }\n"
                              "}\n"
                              "int main(void) { REPEAT(relax()); }\n");
    assert_contains(json_string_at(loop, "reason"), "printf");
}

/* No window holds both ends of the dependence. */
START_TEST(a_conflict_half_a_loop_away_is_found)
{
    json_t *loop = check_loop("enum { N = 40000 };\n"
                              "int from[N];\n"
                              "double cells[2 * N];\n"
                              "__attribute__((noipa)) double work(double x) {\n"
                              "    for (int k = 0; k < 1500; k++) x = 1 / (x + 1.5);\n"
                              "    return x;\n"
                              "}\n"
                              "int main(void) {\n"
                              "    for (int i = 0; i < N; i++) from[i] = i + N / 2;\n"
                              "    for (int i = 0; i < N; i++) // expect: distant\n"
                              "        cells[N + i] = work(cells[from[i]]) + i;\n"
                              "}\n");
    ck_assert_str_eq(json_string_at(loop, "dependences.0.name"), "cells");
}

START_TEST(a_short_loop_in_a_recursion_runs_at_every_depth)
{
    check_loop("volatile int width = 4;\n"
               "KERNEL double split(double x, int depth) {\n"
               "    double part[8];\n"
               "    for (int q = 0, n = width; q < n; q++) // expect: doall\n"
               "        part[q] = 1 / (1 + 1 / (2 + 1 / (3 + x + q)));\n"
               "    return depth ? split(part[0], depth - 1) + split(part[3], depth - 1) : x;\n"
               "}\n"
               "int main(void) { REPEAT(split(1, 20)); }\n");
    assert_contains(output_of(run_kremperf("explain", "--only", "loop.c:5", "loop.c:5")),
                    "too little to pay for forking");
}

/* As a compiler does with a register that it spills. */
START_TEST(a_slot_that_gets_its_own_value_back_carries_nothing)
{
    check_loop("int order[20000];\n"
               "double cells[20000];\n"
               "__attribute__((noipa)) void scale(long factor) {\n"
               "    volatile long slot = factor;\n"
               "    for (int i = 0; i < 20000; i++) { // expect: doall\n"
               "        long held = slot;\n"
               "        cells[order[i]] = held / (cells[order[i]] + 1);\n"
               "        slot = held;\n"
               "    }\n"
               "}\n"
               "int main(void) {\n"
               "    for (int i = 0; i < 20000; i++) order[i] = i * 7 % 20000;\n"
               "    REPEAT(scale(7));\n"
               "}\n");
}

START_TEST(a_result_that_each_depth_overwrites_is_private)
{
    check_loop("__attribute__((noipa)) void count(int left, int *total) {\n"
               "    int part;\n"
               "    *total = left <= 0;\n"
               "    for (int step = 1; step <= left; step++) { // expect: reduction\n"
               "        count(left - step, &part);\n"
               "        *total += part;\n"
               "    }\n"
               "}\n"
               "int main(void) { int total; REPEAT(count(13, &total)); }\n");
}

/* As in a decompressor, whose copies nearly all come from further back than they are long. */
START_TEST(a_copy_from_a_distance_that_varies_is_not_cleared_by_a_few_entries)
{
    check_text("gcc", "-O2", "499",
               "double window[1 << 17];\n"
               "__attribute__((noipa)) void repeat(double *to, long distance, int length) {\n"
               "    for (int i = 0; i < length; i++) // expect: not-parallel\n"
               "        to[i] = 1 / (1 + to[i - distance]);\n"
               "}\n"
               "int main(void) {\n"
               "    for (unsigned match = 0; match < 300000; match++)\n"
               "        repeat(window + (1 << 16), 1 + match * 40503 % 65535, 200);\n"
               "}\n");
}

/* Entries no longer than the distance are all that a remainder loop ever has. */
START_TEST(short_entries_do_not_clear_a_dependence_in_the_code)
{
    check_text("gcc", "-O1", NULL,
               "double cells[64];\n"
               "__attribute__((noipa)) void shift(int length) {\n"
               "    for (int i = 0; i < length; i++) // expect: unknown\n"
               "        cells[i] = 1 / (1 + cells[i + 7]);\n"
               "}\n"
               "int main(void) { for (int i = 0; i < 20000000; i++) shift(7); }\n");
}

START_TEST(the_text_corrects_what_the_optimiser_hid)
{
    static const struct {
        const char *compiler, *level, *body;
    } loops[] = {
        {"gcc", "-O3",
         "    for (int i = 0; i < 24; i++) // expect: reduction\n"
         "        for (int j = 0; j < 26; j++)\n"
         "            for (int k = 0; k < 28; k++)\n"
         "                sums[j * 32 + k] += 3 * cells[(j * 24 + i) * 32 + k];\n"},
        {"clang", "-O2",
         "    for (int i = 1; i < 20000; i++) // expect: unknown\n"
         "        cells[i] = cells[i - 1] + 3;\n"},
    };
    check_text(loops[_i].compiler, loops[_i].level, NULL,
               format_text("unsigned sums[1024], cells[20000];\n"
                           "KERNEL void run(void) { cells[0] = 0;\n%s}\n"
                           "int main(void) { REPEAT(run()); }\n",
                           loops[_i].body));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, labelled_loops_get_their_verdicts, 0, G_N_ELEMENTS(builds));
    tcase_add_test(tests, a_backward_sweep_is_never_parallel);
    tcase_add_test(tests, a_phase_is_traced_with_the_data_that_it_had);
    tcase_add_test(tests, a_slot_that_gets_its_own_value_back_carries_nothing);
    tcase_add_test(tests, a_result_that_each_depth_overwrites_is_private);
    tcase_add_test(tests, a_path_that_never_ran_is_mentioned);
    tcase_add_test(tests, a_short_loop_in_a_recursion_runs_at_every_depth);
    tcase_add_test(tests, a_conflict_half_a_loop_away_is_found);
    tcase_add_test(tests, a_copy_from_a_distance_that_varies_is_not_cleared_by_a_few_entries);
    tcase_add_test(tests, short_entries_do_not_clear_a_dependence_in_the_code);
    tcase_add_loop_test(tests, the_text_corrects_what_the_optimiser_hid, 0, 2);
}

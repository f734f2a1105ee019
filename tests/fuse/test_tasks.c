/* `plan --cilk` finds independent calls and loops, and none in their dependent twins. */
#include "tests/support/harness.h"

#include <string.h>

static const struct {
    const char *function, *compiler, *flags;
    int task_count;          /* 0 where a compiler may make a loop of the last call */
    double least, most;      /* its self-parallelism */
    const char *twin_reason; /* part of it; NULL where the twin only shares scratch memory */
} programs[] = {
    {"merge_sort", "gcc", "-O2", 2, 2, 60, NULL},
    {"merge_sort", "clang", "-O0", 2, 2, 60, NULL},
    {"queens", "gcc", "-O2", 1, 4, 1e4, NULL},
    {"queens", "clang", "-O0", 1, 4, 1e4, NULL},
    {"quicksort", "clang", "-O2", 0, 1.1, 60, "writes `digest`"},
    {"fibonacci", "gcc", "-O0", 2, 4, 1e4, "needs the result"},
    {"tree_sum", "clang", "-O2", 0, 4, 1e4, "writes `digest`"},
    {"multiply", "gcc", "-O2", 0, 4, 1e4, "writes `product`"},
    {"phases", "gcc", "-O2", 2, 1.2, 2, "no independent"},
    {"last_call", "gcc", "-O2", 2, 1.2, 2, "no independent"},
    {"results", "gcc", "-O0", 2, 1.2, 2, "no independent"},
    {"loops", "gcc", "-O2", 2, 1.2, 2, "no independent"},
};

static json_t *plan_for(int index, const char *definitions)
{
    skip_without_sampling();
    const char *program =
        compile_program(programs[index].compiler,
                        format_text("%s -g %s", programs[index].flags, definitions), "tasks.c");
    output_of(run_kremperf("record", program, programs[index].function));
    return kremperf_json("plan", "--cilk", "--cores", "8", "--json");
}

static json_t *function_in(json_t *plan, const char *name)
{
    json_t *regions = json_at(plan, "regions"), *hottest = NULL;
    for (size_t i = 0; i < json_array_size(regions); i++) {
        json_t *region = json_array_get(regions, i);
        if (strcmp(json_string_at(region, "kind"), "function") == 0 &&
            strcmp(json_string_at(region, "function"), name) == 0 &&
            (!hottest || json_number_at(region, "coverage") > json_number_at(hottest, "coverage")))
            hottest = region;
    }
    require_seen(hottest, "%s was not sampled", name);
    return hottest;
}

START_TEST(independent_parts_are_tasks)
{
    json_t *plan = plan_for(_i, ""), *region = function_in(plan, programs[_i].function);
    require_seen(strcmp(json_string_at(region, "verdict"), "tasks") == 0, "%s: %s",
                 programs[_i].function, json_string_at(region, "reason"));
    require_seen_between(json_number_at(region, "self_parallelism"), programs[_i].least,
                         programs[_i].most);
    ck_assert_double_gt(json_number_at(region, "tasks.0.line"), json_number_at(region, "line"));
    if (programs[_i].task_count)
        ck_assert_uint_eq(json_array_size(json_at(region, "tasks")), programs[_i].task_count);
    require_seen_above(json_number_at(plan, "speedup"), 1.05);
}
END_TEST

START_TEST(dependent_twins_are_not)
{
    json_t *region = function_in(plan_for(_i, "-DTWIN"), programs[_i].function);
    if (!programs[_i].twin_reason && g_str_equal(json_string_at(region, "verdict"), "tasks")) {
        ck_assert_str_eq(json_string_at(region, "dependences.0.kind"), "private");
        return;
    }
    ck_assert_str_eq(json_string_at(region, "verdict"), "unknown");
    const char *reason = programs[_i].twin_reason ? programs[_i].twin_reason : "overwrites";
    require_seen_part(json_string_at(region, "reason"), reason);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, independent_parts_are_tasks, 0, G_N_ELEMENTS(programs));
    tcase_add_loop_test(tests, dependent_twins_are_not, 0, G_N_ELEMENTS(programs));
}

/* The list of what a loop shares, and --assume, on a profile whose findings are given. */
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

enum { LOOP_LINE = 6 };

static const char TEXT[] = "#include <stdio.h>\n"
                           "#include <stdlib.h>\n"
                           "double work(int), level, out[800];\n"
                           "int main(void) {\n"
                           "    long total = 0;\n"
                           "    for (int i = 0; i < 800; i++) {\n"
                           "        out[i] = work(rand() + level);\n"
                           "        level = out[i] / 2;\n"
                           "        total += i;\n"
                           "        printf(\"%d\", i), putchar(10);\n"
                           "    }\n"
                           "    return total;\n"
                           "}\n";

static void add_call(Region *loop, const char *routine, int line)
{
    SourcePosition place = {loop->site.file, .line = line};
    finding_add_dependence(&loop->finding,
                           &(Dependence){DEPENDENCE_STATE, .name = g_intern_string(routine),
                                         .source = place, .sink = place});
}

static void save_sharing_loop(void)
{
    Profile *profile = made_profile();
    Region *loop = made_loop(profile, made_main(profile), LOOP_LINE, VERDICT_SERIAL, 800, 1);
    made_dependence(loop, "level", 8, 7);
    g_array_index(loop->finding.dependences, Dependence, 0).iteration_share = 0.25;
    add_call(loop, "rand", 7);
    add_call(loop, "printf", 10);
    add_call(loop, "putchar", 10);
    source_attach(profile, MADE_FILE, TEXT, strlen(TEXT));
    made_save(profile, "kremperf.data");
}

START_TEST(each_shared_thing_is_listed_once_with_its_fix)
{
    save_sharing_loop();
    json_t *list = json_at(kremperf_json("plan", "--json"), "shared.0");
    const char *things = "";
    for (size_t i = 0; i < json_array_size(json_at(list, "things")); i++) {
        json_t *thing = json_array_get(json_at(list, "things"), i);
        things = format_text("%s%s is %s at %g%s; ", things, json_string_at(thing, "name"),
                             json_string_at(thing, "class"), json_number_at(thing, "places.0.line"),
                             json_is_true(json_at(thing, "changes_results")) ? ", changes" : "");
    }
    ck_assert_str_eq(things, "level is running value at 7; rand is generator at 7, changes; "
                             "printf is output at 10; total is total at 9; ");
    ck_assert_double_eq(json_number_at(list, "things.0.iteration_share"), 0.25);
    ck_assert_double_eq_tol(json_number_at(list, "speedup"), 7.5, 0.5);
    assert_contains(output_of(run_kremperf("plan")),
                    "`level`: running value, at made.c:7,8, in about 25%");
    assert_contains(output_of(run_kremperf("explain", "made.c:6")),
                    "`rand`: generator, at made.c:7");
}

START_TEST(an_assumed_step_is_marked_and_never_patched)
{
    save_sharing_loop();
    json_t *plan = kremperf_json("plan", "--json", "--assume", "level", "--assume", "rand",
                                 "--assume", "printf");
    ck_assert(json_is_true(json_at(plan, "plan.0.is_assumed")));
    ck_assert(json_is_false(json_at(plan, "plan.0.in_patch")));
    ck_assert_double_eq_tol(json_number_at(plan, "speedup"), 7.5, 0.5);
}

START_TEST(a_name_that_frees_nothing_is_reported)
{
    save_sharing_loop();
    json_t *plan = kremperf_json("plan", "--json", "--assume", "rand");
    ck_assert_uint_eq(json_array_size(json_at(plan, "plan")), 0);
    assert_contains(json_string_at(plan, "notes.0"), "Assuming `rand` frees no loop");
    assert_contains(run_kremperf("plan", "--assume", "lever").err, "no hot loop shares `lever`");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_shared_thing_is_listed_once_with_its_fix);
    tcase_add_test(tests, an_assumed_step_is_marked_and_never_patched);
    tcase_add_test(tests, a_name_that_frees_nothing_is_reported);
}

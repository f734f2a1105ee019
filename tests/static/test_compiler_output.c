/* What compilers and their options add to a loop must not change what `analyze` says of it. */
#include "tests/support/harness.h"

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* The verdict and the sorted names of what is shared, as in "reduction high low". */
static const char *summary_of(json_t *loop)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    json_t *dependence;
    size_t index;
    json_array_foreach(json_at(loop, "dependences"), index, dependence)
    {
        const char *name = json_string_value(json_object_get(dependence, "name"));
        name = name ? name : json_string_at(dependence, "kind");
        if (!g_str_equal(json_string_at(dependence, "kind"), "private") &&
            !g_ptr_array_find_with_equal_func(words, name, g_str_equal, NULL))
            g_ptr_array_add(words, (char *)name);
    }
    g_ptr_array_sort(words, by_text);
    const char *verdict = json_string_at(loop, "verdict");
    g_ptr_array_insert(words, 0, (char *)(g_str_equal(verdict, "doacross") ? "serial" : verdict));
    g_ptr_array_add(words, NULL);
    return keep(g_strjoinv(" ", (char **)words->pdata), g_free);
}

/* Every machine loop of a line with "is: SUMMARY" must have that summary, and there must be one.
 * SUMMARY is a shell pattern. */
static void check_program(const char *compiler, const char *flags, const char *name)
{
    const char *source = source_path(format_text("tests/programs/compiler_output/%s", name));
    const char *binary = compile_file(compiler, format_text("-g %s -lm", flags), source);
    json_t *loops = json_at(kremperf_json("analyze", "--json", binary), "loops");
    g_auto(GStrv) lines = g_strsplit(read_file(source), "\n", -1);
    for (int line = 1; lines[line - 1]; line++) {
        const char *label = strstr(lines[line - 1], " is: ");
        if (!label)
            continue;
        int found = 0;
        json_t *loop;
        size_t index;
        json_array_foreach(loops, index, loop)
        {
            const char *file = json_string_value(json_object_get(loop, "file"));
            if (json_number_at(loop, "line") != line || !g_str_has_suffix(file, name))
                continue;
            found++;
            ck_assert_msg(g_pattern_match_simple(label + strlen(" is: "), summary_of(loop)),
                          "%s:%d with %s %s is: %s", name, line, compiler, flags, summary_of(loop));
        }
        ck_assert_msg(found, "%s:%d with %s %s has no loop", name, line, compiler, flags);
    }
}

START_TEST(bytes_that_nothing_uses_carry_nothing)
{
    check_program("gcc", "-O2", "partial_writes.c");
}
END_TEST

START_TEST(a_branch_on_the_index_leaves_one_counted_loop)
{
    check_program("gcc", "-O2", "index_branches.c");
}
END_TEST

START_TEST(loops_are_found_without_indentation)
{
    check_program("gcc", "-O3", "unindented.c");
    check_program("gfortran", "-O3", "unindented.f");
}
END_TEST

START_TEST(what_a_call_may_do_is_no_dependence)
{
    check_program("gcc", "-O2", "opaque_calls.c");
    check_program("clang", "-O2", "opaque_calls.c");
    check_program("gfortran", "-O2 -shared -fPIC", "by_reference.f90");
}
END_TEST

START_TEST(a_reloaded_bound_is_not_carried)
{
    check_program("clang", "-O2", "reloads.c");
    check_program("gcc", "-O2", "reloads.c");
}
END_TEST

START_TEST(a_hot_path_is_no_loop_of_its_own)
{
    const char *source = source_path("tests/programs/compiler_output/profiled.c");
    output_of(run_program(compile_file("gcc", "-O2 -fprofile-generate -lm", source)));
    check_program("gcc", "-O2 -fprofile-use", "profiled.c");
}
END_TEST

START_TEST(a_static_program_keeps_its_routines)
{
    const char *source = source_path("tests/programs/compiler_output/options.c");
    const char *binary = compile_file("gcc", "-O2 -g -static -lm", source);
    json_t *report = kremperf_json("analyze", "--json", "--function", "waves", binary);
    ck_assert_str_eq(summary_of(json_at(report, "loops.0")), "doall");
}
END_TEST

static const char *const builds[][2] = {
    {"gcc", "-O2"},
    {"gcc", "-O2 -fstack-protector-all -fcf-protection -fstack-clash-protection -fno-plt"},
    {"gcc", "-O2 -D_FORTIFY_SOURCE=3 -fno-omit-frame-pointer -ftrivial-auto-var-init=pattern"},
    {"gcc", "-O2 --coverage"},
    {"gcc", "-O2 -gsplit-dwarf -no-pie -fno-pie"},
    {"gcc", "-Os"},
    {"clang", "-O2 -fstack-protector-all -D_FORTIFY_SOURCE=2"},
    {"clang", "-O2 -gsplit-dwarf"},
};

START_TEST(build_options_change_no_verdict)
{
    check_program(builds[_i][0], builds[_i][1], "options.c");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, bytes_that_nothing_uses_carry_nothing);
    tcase_add_test(tests, a_branch_on_the_index_leaves_one_counted_loop);
    tcase_add_test(tests, loops_are_found_without_indentation);
    tcase_add_test(tests, what_a_call_may_do_is_no_dependence);
    tcase_add_test(tests, a_reloaded_bound_is_not_carried);
    tcase_add_test(tests, a_hot_path_is_no_loop_of_its_own);
    tcase_add_test(tests, a_static_program_keeps_its_routines);
    tcase_add_loop_test(tests, build_options_change_no_verdict, 0, G_N_ELEMENTS(builds));
}

/* `plan --patch`, checked by applying its output. */
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

static const char BEFORE[] = "void f(int n, double *a) {\n"
                             "    for (int i = 0; i < n; i++) a[i] = 0;\n"
                             "    double t;\n"
                             "\tfor (int i = 0; i < n; i++) a[i] = t = i;\n"
                             "    while (n--) a[n] = 2;\n\n\n\n\n\n\n\n"
                             "  for (int i = 0; i < n; i++) a[i] = 3; }";
static const char AFTER[] = "void f(int n, double *a) {\n"
                            "    #pragma omp parallel for\n"
                            "    for (int i = 0; i < n; i++) a[i] = 0;\n"
                            "    double t;\n"
                            "\t#pragma omp parallel for private(t)\n"
                            "\tfor (int i = 0; i < n; i++) a[i] = t = i;\n"
                            "    while (n--) a[n] = 2;\n\n\n\n\n\n\n\n"
                            "  #pragma omp parallel for\n"
                            "  for (int i = 0; i < n; i++) a[i] = 3; }";

/* Saves a profile in which each of those loops is parallel. */
static const char *profile_of(const char *recorded_path, const char *text, bool is_stale)
{
    static const int LINES[] = {13, 2, 5, 4};
    Profile *profile = made_profile();
    for (size_t index = 0; index < G_N_ELEMENTS(LINES); index++)
        made_loop(profile, made_main(profile), LINES[index], VERDICT_DOALL, 8000, 0.25)->site.file =
            g_intern_string(recorded_path);
    source_attach(profile, recorded_path, text, strlen(text));
    g_array_index(profile->sources, SourceFile, 0).is_stale = is_stale;
    return made_save(profile, scratch_path("p.data"));
}

static const char *with_endings(const char *text, const char *ending)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    return keep(g_strjoinv(ending, lines), g_free);
}

static const struct {
    const char *tool, *apply, *path, *mark, *ending;
} TREES[] = {
    {"patch", "patch -p1 --fuzz=0", "src/f.c", "", "\n"},
    {"git", "git apply", "src/f.c", "", "\n"},
    {"patch", "patch -p1 --fuzz=0", "my \"src\"/\xC3\xA9.c", "\xEF\xBB\xBF", "\r\n"},
    {"git", "git apply", "my \"src\"/\xC3\xA9.c", "\xEF\xBB\xBF", "\r\n"},
};

static void apply_patch(const char *command)
{
    output_of(run_shell("GIT_CEILING_DIRECTORIES=$(dirname \"$PWD\") %s < plan.diff", command));
}

START_TEST(the_patch_applies_in_a_tree_that_has_moved)
{
    skip_without_program(TREES[_i].tool);
    const char *text = format_text("%s%s", TREES[_i].mark, with_endings(BEFORE, TREES[_i].ending));
    const char *file = write_file(TREES[_i].path, text);
    Run run = run_kremperf("plan", "--patch", "--unverified", "-i",
                           profile_of(format_text("/gone/%s", TREES[_i].path), text, false));
    assert_contains(run.err, "needs an edit by hand. OpenMP needs the number of trips");
    write_file("plan.diff", output_of(run));
    apply_patch(TREES[_i].apply);
    ck_assert_str_eq(read_file(file),
                     format_text("%s%s", TREES[_i].mark, with_endings(AFTER, TREES[_i].ending)));
}

START_TEST(a_source_elsewhere_is_named_with_its_directory)
{
    const char *profile = profile_of(write_file("src/f.c", BEFORE), BEFORE, false);
    Run run = run_shell("mkdir build && cd build && '%s' plan --patch --unverified -i '%s'",
                        build_path("kremperf"), profile);
    assert_contains(output_of(run), "--- a/f.c\n+++ b/f.c\n");
    assert_contains(run.err, format_text("apply the patch in %s\n", scratch_path("src")));
}

START_TEST(a_linked_source_is_patched_where_it_lies)
{
    skip_without_program(TREES[_i].tool);
    const char *file = write_file("real/f.c", BEFORE);
    output_of(run_shell("mkdir farm && ln -s ../real/f.c farm/g.c && ln -s farm linked"));
    const char *profile = profile_of(scratch_path("linked/g.c"), BEFORE, false);
    write_file("plan.diff",
               output_of(run_kremperf("plan", "--patch", "--unverified", "-i", profile)));
    apply_patch(TREES[_i].apply);
    ck_assert_str_eq(read_file(file), AFTER);
}

START_TEST(a_fixed_form_include_gets_its_sentinel_in_the_first_column)
{
    static const char HOST[] = "      subroutine f(a)\n      real a(99)\n"
                               "      include 'body.inc'\n      end\n";
    static const char BODY[] = "      do i = 1, 99\n        a(i) = i\n      end do\n";
    const char *body = g_intern_string(write_file("body.inc", BODY));
    Profile *profile = made_profile();
    made_loop(profile, made_main(profile), 1, VERDICT_DOALL, 8000, 1)->site.file = body;
    source_attach(profile, body, BODY, strlen(BODY));
    source_attach(profile, scratch_path("f.f"), HOST, strlen(HOST));
    Run run = run_kremperf("plan", "--patch", "--unverified", "-i",
                           made_save(profile, scratch_path("p.data")));
    assert_contains(output_of(run), "\n+!$omp parallel do\n");
}

static void assert_refused(const char *profile, const char *reason)
{
    Run run = run_kremperf("plan", "--patch", "--unverified", "-i", profile);
    ck_assert_int_eq(run.status, 1);
    ck_assert_str_eq(run.out, "");
    assert_contains(run.err, reason);
}

START_TEST(a_changed_or_missing_source_is_refused)
{
    const char *file = write_file("f.c", format_text("\n%s", BEFORE));
    assert_refused(profile_of(file, BEFORE, false), "has changed since the program was built");
    write_file("f.c", BEFORE);
    assert_refused(profile_of(file, BEFORE, true), "has changed since the program was built");
    assert_refused(profile_of("/gone/g.c", BEFORE, false), "run this in the source tree");
}

START_TEST(a_patch_is_for_openmp_alone)
{
    Run run = run_kremperf("plan", "--patch", "--unverified", "--cilk");
    ck_assert_int_eq(run.status, 2);
    assert_contains(run.err, "neither --json nor --cilk");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_patch_applies_in_a_tree_that_has_moved, 0, G_N_ELEMENTS(TREES));
    tcase_add_test(tests, a_source_elsewhere_is_named_with_its_directory);
    tcase_add_loop_test(tests, a_linked_source_is_patched_where_it_lies, 0, 2);
    tcase_add_test(tests, a_fixed_form_include_gets_its_sentinel_in_the_first_column);
    tcase_add_test(tests, a_changed_or_missing_source_is_refused);
    tcase_add_test(tests, a_patch_is_for_openmp_alone);
}

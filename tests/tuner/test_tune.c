/* `tune` with real builds. */
#include "tests/support/harness.h"

#include <sched.h>
#include <unistd.h>

/* It takes what else to do first, and the compiler. */
#define BUILD                                                                              \
    "%s\nif grep -q 'pragma omp' work.c; then work=waiting.c; else work=computing.c; fi\n" \
    "%s -O2 -g work.c $work -o work\n"
#define SECOND_IS_PATCHED "grep -B2 'second.i. =' work.c | grep -q pragma"

static const char *project, *profile;

static const char *listing(void)
{
    return output_of(run_shell("find . -printf '%%p %%s %%m ' -type f -printf '%%T@\\n' | sort"));
}

static void make_project(const char *extra, const char *compiler)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < 2)
        skip_test("this machine has one core");
    skip_without_sampling();
    output_of(
        run_shell("mkdir tmp project && cp '%s'/*.c project", source_path("tests/programs/tuned")));
    write_file("project/build.sh", format_text(BUILD, extra, compiler));
    g_setenv("TMPDIR", scratch_path("tmp"), TRUE);
    g_setenv("OMP_WAIT_POLICY", "passive", TRUE);
    project = scratch_path("project"), profile = scratch_path("tuned.data");
    ck_assert_int_eq(chdir(project), 0);
}

/* The project must come out as it went in. */
static Run tune(const char *arguments)
{
    const char *before = listing();
    Run run = run_shell("echo 3 | '%s' tune --cores 2 --time-limit 10m -o '%s' %s",
                        build_path("kremperf"), profile, arguments);
    ck_assert_str_eq(listing(), before);
    return run;
}

static const char *workspaces(void)
{
    return output_of(run_shell("ls \"$TMPDIR\" | grep -c kremperf-tune- || true"));
}

static int pragmas_in(const char *diff)
{
    g_auto(GStrv) parts = g_strsplit(diff, "+    #pragma omp parallel for", -1);
    return MAX((int)g_strv_length(parts) - 1, 0);
}

#define USUAL "--build 'sh build.sh' ./work"

START_TEST(the_diff_applies_and_the_profile_names_the_users_files)
{
    make_project("", _i ? "clang -fopenmp" : "gcc -fopenmp");
    Run run = tune(USUAL);
    ck_assert_msg(pragmas_in(output_of(run)) == 2, "%s", run.err);
    assert_contains(run.err, "kept work.c:16-17: ");
    assert_contains(run.err, "measured speedup on 2 cores");
    assert_lacks(run.out, "num_threads");
    ck_assert_str_eq(workspaces(), "0\n");
    const char *plan = output_of(run_kremperf("plan", "--json", "-i", profile));
    assert_contains(plan, format_text("%s/work.c", project));
    assert_lacks(plan, "kremperf-tune-");
    output_of(run_program("patch", "-p1", "-i", write_file("tuned.diff", run.out)));
    assert_contains(output_of(run_shell("sh build.sh && echo 3 | ./work")), "37 after");
}
END_TEST

static const struct {
    const char *extra, *options, *reason;
} FAULTS[] = {
    {"if " SECOND_IS_PATCHED "; then echo 'error: no' >&2; exit 1; fi", "",
     "the build failed: error: no"},
    {"if " SECOND_IS_PATCHED "; then skew=-DSKEW=1; fi", "",
     "the output differs: line 1 is \"38 after 0 seconds\", and was \"37 after 0 seconds\""},
    {"if " SECOND_IS_PATCHED "; then skew=-DSKEW=1; fi", "--check 'grep ^37'", "the check failed"},
};

START_TEST(a_step_with_a_fault_is_dropped_with_the_reason)
{
    make_project(FAULTS[_i].extra, "gcc -fopenmp $skew");
    Run run = tune(format_text("%s " USUAL, FAULTS[_i].options));
    ck_assert_msg(pragmas_in(output_of(run)) == 1, "%s", run.err);
    assert_contains(run.err, format_text("dropped work.c:18-19: %s", FAULTS[_i].reason));
}
END_TEST

/* CMake's build directory names the sources by their absolute paths. */
START_TEST(a_configured_cmake_build_is_copied_with_its_sources)
{
    skip_without_program("cmake");
    make_project("", "");
    write_file("CMakeLists.txt", "cmake_minimum_required(VERSION 3.10)\nproject(work C)\n"
                                 "set(CMAKE_C_FLAGS \"-O2 -g -fopenmp\")\n"
                                 "set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS work.c)\n"
                                 "file(STRINGS work.c patched REGEX \"pragma omp\")\n"
                                 "if(patched)\nadd_executable(work work.c waiting.c)\n"
                                 "else()\nadd_executable(work work.c computing.c)\nendif()\n");
    output_of(run_shell("cmake -B build && cmake --build build"));
    const char *before = listing();
    ck_assert_int_eq(chdir("build"), 0);
    Run run = tune("--build make ./work");
    ck_assert_msg(pragmas_in(output_of(run)) == 2, "%s", run.err);
    assert_contains(run.err, format_text("apply the patch in %s\n", project));
    ck_assert_int_eq(chdir(".."), 0);
    ck_assert_str_eq(listing(), before);
}
END_TEST

START_TEST(a_signal_leaves_the_project_alone_and_no_copy_stays)
{
    make_project(format_text("grep -q 'pragma omp' work.c && kill -%s && sleep 600",
                             _i ? "KILL $TUNE $$" : "INT $TUNE"),
                 "gcc -fopenmp");
    Run run = tune("--build 'export TUNE=$PPID; exec sh build.sh' ./work");
    ck_assert_int_eq(run.status, _i ? 137 : 130);
    ck_assert_str_eq(run.out, "");
    ck_assert_str_eq(workspaces(), _i ? "1\n" : "0\n");
    tune("--build false ./work");
    ck_assert_str_eq(workspaces(), "0\n");
}
END_TEST

static const struct {
    const char *compiler, *arguments;
    int status;
    const char *message;
} MISTAKES[] = {
    {"gcc", USUAL, 1, "--build must compile the sources, with -fopenmp"},
    {"gcc -fopenmp -Wl,--strip-debug", USUAL, 0, "--build must compile it with -g"},
    {"gcc absent.c", USUAL, 1, "absent.c: No such file"},
    {"gcc", "--build 'sh build.sh' ./other", 1, "./other cannot be run"},
    {"gcc", "--check false " USUAL, 1, "it must pass on the serial program"},
    {"gcc", "--time-limit 10ms --build 'sleep 600' ./work", 1, "raise --time-limit"},
    {"gcc", "./work", 2, "give --build"},
};

START_TEST(a_mistake_is_named_with_its_remedy)
{
    make_project("", MISTAKES[_i].compiler);
    Run run = tune(MISTAKES[_i].arguments);
    assert_contains(run.err, MISTAKES[_i].message);
    ck_assert_int_eq(run.status, MISTAKES[_i].status);
    ck_assert_str_eq(run.out, "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_diff_applies_and_the_profile_names_the_users_files, 0, 2);
    tcase_add_loop_test(tests, a_step_with_a_fault_is_dropped_with_the_reason, 0,
                        G_N_ELEMENTS(FAULTS));
    tcase_add_test(tests, a_configured_cmake_build_is_copied_with_its_sources);
    tcase_add_loop_test(tests, a_signal_leaves_the_project_alone_and_no_copy_stays, 0, 2);
    tcase_add_loop_test(tests, a_mistake_is_named_with_its_remedy, 0, G_N_ELEMENTS(MISTAKES));
}

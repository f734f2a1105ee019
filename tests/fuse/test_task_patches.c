/* From a profile that only names a hot function, through `verify`, to a patch of OpenMP tasks that
 * keeps the program's output; or to the reason why there is none. */
#include "binary/binary.h"
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

#include <string.h>

static const char SIZE[] = "20000";

typedef struct {
    const char *function, *compiler, *flags;
    const char *expected; /* in the patch, or in the reason */
} Case;

static const Case patched[] = {
    {"merge_sort", "gcc", "-O2", "count >= "},
    {"merge_sort", "clang", "-O0", "#pragma omp taskwait"},
    {"quicksort", "gcc", "-O2", "high - low >= "},
    {"quicksort", "clang", "-O2", "high - low >= "},
    {"fibonacci", "gcc", "-O3", " && !(n < 2)) {"},
    {"fibonacci", "clang", "-O2", "part1 + part2;"},
    {"area", "gcc", "-O2", "task_depth < "},
    {"build", "clang", "-O2", "#pragma omp task\n"},
    {"tree_sum", "gcc", "-O2", "#pragma omp atomic"},
    {"weigh", "gcc", "-O2", "total += parts[nth];"},
    {"deepest", "clang", "-O2", "long below = parts[nth];"},
    {"queens", "gcc", "-O2", "shared(count) firstprivate(bit)"},
    {"place", "gcc", "-O2", "board_copy"},
    {"subsets", "clang", "-O2", "#pragma omp atomic"},
    {"phases", "gcc", "-O2", "#pragma omp task shared(first)"},
    {"grow", "g++", "-O2", "auto &child = *child_address;"},
    {"weigh", "clang++", "-O2", "total += parts[nth];"},
    {"build", "g++", "-O2", "#pragma omp task shared(node)"},
    {"height", "clang++", "-O2", "std::max(part1, part2)"},
    {"sorted", "clang++", "-O2", "std::vector<long> first;"},
};

static const Case declined[] = {
    {"trap_scratch", "gcc", "-O2", "while that call would be running"},
    {"trap_rare", "gcc", "-O2", "reads it while that call would be running"},
    {"trap_rare", "clang", "-O2", "reads it while that call would be running"},
    {"trap_board", "gcc", "-O2", "while that call would be running"},
    {"trap_order", "gcc", "-O2", "changes `last_leaf`"},
    {"trap_static", "gcc", "-O2", "changes `held`"},
    {"trap_print", "gcc", "-O2", "while that call would be running"},
    {"trap_random", "clang", "-O2", "`rand`, which must run in order"},
    {"trap_jump", "gcc", "-O2", "`longjmp`"},
    {"trap_chain", "gcc", "-O2", "changes `first`"},
    {"trap_frame", "gcc", "-O2", "the local `own` through a pointer"},
    {"trap_stack", "gcc", "-O2", "over 2 MB of stack"},
    {"trap_phases", "gcc", "-O2", "reads it while that call would be running"},
    {"trap_throw", "g++", "-O2", "may send an exception"},
    {"trap_append", "g++", "-O2", "while that call would be running"},
};

static int line_of_definition(const char *text, const char *function)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const char *pattern = format_text("[ *]%s\\(.*\\)( const)?$", function);
    int line = 0;
    while (!g_regex_match_simple(pattern, lines[line], 0, 0))
        line++;
    return line + 1;
}

static Region *add_function(Profile *profile, Region *parent, Site site, const char *function)
{
    site.function = function;
    site.line = line_of_definition(read_file(site.file), function);
    Region *region = profile_region(profile, parent, &site);
    region->self = (Cost){.seconds = 1, .samples = 1000};
    return region;
}

/* Returns the source, after `verify` has run the program that is built from it. */
static const char *verify(const Case *one, const char **output)
{
    const char *name = strchr(one->compiler, '+') ? "spawned.cpp" : "spawned.c";
    const char *source =
        write_file(name, read_file(source_path(format_text("tests/programs/tasks/%s", name))));
    const char *program = compile_file(one->compiler, format_text("%s -g -lm", one->flags), source);
    g_autoptr(Binary) binary = binary_open(program, NULL);
    Profile *profile = made_profile();
    profile_add_build(profile, &(Build){binary_build_id(binary), program, .has_lines = true});
    Site site = {REGION_FUNCTION, binary_build_id(binary), .file = source};
    Region *region = add_function(profile, made_main(profile), site, one->function);
    region->is_recursive = !strstr(one->function, "phases");
    region->finding.verdict = VERDICT_TASKS;
    region->finding.evidence = EVIDENCE_SAMPLED;
    region->finding.self_parallelism = 2;
    region->entries = 1;
    if (!region->is_recursive)
        add_function(profile, region, site, "scramble");
    profile_total(profile);
    source_collect(profile);
    made_save(profile, "kremperf.data");
    ck_assert_str_eq(output_of(run_kremperf("plan", "--patch")), "");
    *output = output_of(run_kremperf("verify", program, one->function, SIZE));
    return source;
}

START_TEST(tasks_keep_the_output)
{
    const Case *one = &patched[_i];
    const char *expected, *source = verify(one, &expected);
    Run plan = run_kremperf("plan", "--cores", "8", "--patch");
    ck_assert_msg(strstr(plan.out, one->expected), "%s:\n%.2000s%s", one->function, plan.out,
                  plan.err);
    output_of(run_program("patch", "-p1", "-i", write_file("tasks.diff", plan.out)));
    g_setenv("OMP_NUM_THREADS", "4", true);
    g_setenv("OMP_WAIT_POLICY", "passive", true);
    for (int has_openmp = 0; has_openmp < 2; has_openmp++) {
        const char *program =
            compile_file(one->compiler, has_openmp ? "-fopenmp -lm" : "-lm", source);
        ck_assert_str_eq(output_of(run_program(program, one->function, SIZE)), expected);
    }
}
END_TEST

START_TEST(traps_are_declined_with_the_reason)
{
    const Case *one = &declined[_i];
    const char *output;
    verify(one, &output);
    ck_assert_str_eq(output_of(run_kremperf("plan", "--cores", "8", "--patch")), "");
    const char *plan = output_of(run_kremperf("plan", "--cores", "8", "--json"));
    ck_assert_msg(strstr(plan, one->expected), "%s: %s", one->function,
                  output_of(run_kremperf("plan", "--cores", "8")));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tasks_keep_the_output, 0, G_N_ELEMENTS(patched));
    tcase_add_loop_test(tests, traps_are_declined_with_the_reason, 0, G_N_ELEMENTS(declined));
}

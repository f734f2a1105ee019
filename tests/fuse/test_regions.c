/* Machine loops map back to the statements that they came from, and make up the region tree. */
#include "fuse/source/loop_source.h"
#include "tests/support/recording.h"

static const struct {
    const char *compiler, *flags, *file;
} builds[] = {
    {"gcc", "-O0", "loop_shapes.c"},
    {"gcc", "-O2", "loop_shapes.c"},
    {"gcc", "-O3 -march=x86-64-v3", "loop_shapes.c"},
    {"clang", "-O0", "loop_shapes.c"},
    {"clang", "-O3 -march=x86-64-v3", "loop_shapes.c"},
    {"g++", "-O3", "loop_shapes.cpp"},
    {"clang++", "-O2", "loop_shapes.cpp"},
    {"gfortran", "-O0", "loop_shapes.f90"},
    {"gfortran", "-O2", "loop_shapes.f90"},
    {"gfortran", "-O3", "loop_shapes.f90"},
    {"rustc", "-O --crate-type=cdylib", "loop_shapes.rs"},
};

static void mark_loop_lines(Binary *binary, const char *file, bool *has_loop)
{
    CfgCache *cfgs = cfg_cache_new();
    SourceCache *sources = source_cache_new();
    size_t count;
    const Symbol *functions = binary_functions(binary, &count);
    for (size_t i = 0; i < count; i++) {
        if (!functions[i].name || !g_str_has_prefix(functions[i].name, "shape_"))
            continue;
        const Cfg *cfg = cfg_cache_get(cfgs, binary, functions[i].address);
        for (int loop = 0; loop < cfg->forest->loop_count; loop++) {
            LoopSource source = loop_source_find(sources, cfg, loop);
            ck_assert_msg(g_strcmp0(source.file, file) == 0, "a loop of %s is in %s",
                          functions[i].name, source.file);
            ck_assert_int_ge(source.end_line, source.line);
            has_loop[source.line] = true;
        }
    }
    source_cache_free(sources);
    cfg_cache_free(cfgs);
}

/* The lines that get a loop are exactly those that end in the word "LOOP". */
START_TEST(loops_are_on_their_statements)
{
    const char *file = source_path(format_text("tests/programs/%s", builds[_i].file));
    const char *linking = g_str_has_suffix(file, ".rs") ? "" : "-shared -fPIC";
    g_autoptr(Binary) binary = binary_open(
        compile_file(builds[_i].compiler, format_text("-g %s %s", builds[_i].flags, linking), file),
        NULL);
    g_auto(GStrv) lines = g_strsplit(read_file(file), "\n", -1);
    g_autofree bool *has_loop = g_new0(bool, g_strv_length(lines) + 1);
    mark_loop_lines(binary, file, has_loop);
    for (int i = 0; lines[i]; i++)
        ck_assert_msg(has_loop[i + 1] == g_str_has_suffix(lines[i], "LOOP"),
                      "%s loop on line %d:%s", has_loop[i + 1] ? "a" : "no", i + 1, lines[i]);
}

/* What the source has on lines 3 to 5, and the line of the inner machine loop. */
static const struct {
    const char *text;
    int line;
} repeated_choices[] = {
    {"    if (n % 2) {\n      n = next(n);\n      continue; }\n", 2},
    {"    if (n % 2) { again:\n      n = next(n);\n      if (n % 2) goto again; }\n", 3},
};

/* The second file is what clang 19 makes of the first. */
START_TEST(path_threaded_back_to_its_if_belongs_to_the_loop)
{
    write_file("seen.c",
               format_text("void shape(long n) {\n  while (n != 1) {\n%s    n /= 2; } }\n",
                           repeated_choices[_i].text));
    const char *library = compile_text("clang", "-O0 -g -shared -fPIC", "threaded.c",
                                       "long next(long);\n"
                                       "#line 1 \"seen.c\"\n"
                                       "void shape(long n) {\n"
                                       "  while (n != 1) {\n"
                                       "    while (n % 2)\n"
                                       "      n = next(n) * 3;\n\n"
                                       "    n /= 2; } }\n");
    g_autoptr(Binary) binary = binary_open(library, NULL);
    CfgCache *cfgs = cfg_cache_new();
    SourceCache *sources = source_cache_new();
    size_t count;
    const Symbol *function = binary_functions(binary, &count);
    while (g_strcmp0(function->name, "shape") != 0)
        function++;
    const Cfg *cfg = cfg_cache_get(cfgs, binary, function->address);
    ck_assert_int_eq(cfg->forest->loop_count, 2);
    ck_assert_int_eq(loop_source_find(sources, cfg, 0).line, 2);
    ck_assert_int_eq(loop_source_find(sources, cfg, 1).line, repeated_choices[_i].line);
    ck_assert_int_eq(loop_source_find(sources, cfg, 1).nesting, 0);
    source_cache_free(sources);
    cfg_cache_free(cfgs);
}

static const Region *only_child(const Region *region, RegionKind kind, int line)
{
    const Region *child = region->first_child;
    require_seen(child && child->site.kind == kind && child->site.line == line,
                 "the hottest part of %s is not on line %d", region->site.function, line);
    for (const Region *other = child->next_sibling; other; other = other->next_sibling)
        ck_assert_int_ne(other->site.line, line);
    return child;
}

START_TEST(tree_has_inlined_calls_and_one_region_for_each_statement)
{
    const char *program = compile_burner(
        "tree.c", "-O3",
        "float a[64][64]; volatile int size = 61;\n"
        "static inline void scale(float *to, const float *from, int n) {\n"
        "  for (int i = 0; i < n; i++)\n"
        "    to[i] = from[i] * 0.5f + 1; }\n"
        "NOINLINE void rows(int n) {\n"
        "  for (int r = 0; r < n; r++)\n"
        "    scale(a[r], r % 2 ? a[0] : a[r] - (r > 0), n); }\n"
        "NOINLINE void nest(int n) {\n"
        "  for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) a[i][j] = a[i][j - 1] / 3 + 1; "
        "}\n"
        "int main(void) { FOR_MILLISECONDS(120) rows(size), nest(size); return 0; }");
    const Profile *profile = record_profile(program);
    const Region *outer = only_child(function_region(profile, "rows"), REGION_LOOP, 6);
    const Region *call = only_child(outer, REGION_FUNCTION, 2);
    ck_assert(call->site.is_inlined);
    const Region *inner = only_child(call, REGION_LOOP, 3);
    ck_assert_str_eq(inner->site.function, "scale");
    ck_assert_int_eq(inner->site.end_line, 4);
    only_child(only_child(function_region(profile, "nest"), REGION_LOOP, 9), REGION_LOOP, 9);
    ck_assert_double_eq(function_region(profile, "main")->entries, 1);
}

static const char *const passes =
    "double a[500][400]; volatile int size = 400;\n"
    "NOINLINE void pass(int n) {\n"
    "  for (int r = 0; r < 500; r++)\n"
    "    for (int i = 0; i < n; i++) a[r][i] = 1 / (a[r][i] + 2) / (a[r][i] + 3); }\n"
    "int main(void) {\n"
    "  for (int t = 0; t < 300; t++) pass(size);\n"
    "  return usleep(used_milliseconds() * 1000); }";

START_TEST(entries_multiply_down_a_nest_and_waiting_bounds_the_speedup)
{
    const Profile *profile = record_profile(compile_burner("passes.c", "", passes));
    const Region *rows = only_child(function_region(profile, "pass"), REGION_LOOP, 3);
    require_seen_near(rows->entries, 300, 30);
    require_seen_near(only_child(rows, REGION_LOOP, 4)->entries, 300 * 500, 300 * 50);
    double speedup = json_number_at(kremperf_json("plan", "--json", "--cores", "8"), "speedup");
    require_seen_between(speedup, 1.1, 2);
}

START_TEST(stripped_program_gets_addresses_and_a_note)
{
    const Profile *profile = record_profile(
        compile_burner("bare.c", "-s", "BURNER(work) int main(void) { work(40); return 0; }"));
    const Region *region = profile->root;
    while (region->first_child && region->site.kind != REGION_LOOP)
        region = region->first_child;
    require_seen(region->site.kind == REGION_LOOP, "no loop is the hottest");
    ck_assert(g_str_has_prefix(region->site.function, "bare+0x"));
    ck_assert_uint_gt(profile->notes->len, 0);
    assert_contains((const char *)profile->notes->pdata[0], "-g");
}

START_TEST(openmp_work_is_marked_even_on_one_thread)
{
    const char *program = compile_burner("team.c", "-fopenmp",
                                         "BURNER(alone) BURNER(shared)\n"
                                         "int main(void) { alone(30);\n"
                                         "#pragma omp parallel num_threads(1)\n"
                                         "  shared(30); return 0; }");
    const Profile *profile = record_profile(program);
    ck_assert(function_region(profile, "shared")->already_parallel);
    ck_assert(!function_region(profile, "alone")->already_parallel);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, path_threaded_back_to_its_if_belongs_to_the_loop, 0,
                        G_N_ELEMENTS(repeated_choices));
    tcase_add_loop_test(tests, loops_are_on_their_statements, 0, G_N_ELEMENTS(builds));
    tcase_add_test(tests, tree_has_inlined_calls_and_one_region_for_each_statement);
    tcase_add_test(tests, entries_multiply_down_a_nest_and_waiting_bounds_the_speedup);
    tcase_add_test(tests, stripped_program_gets_addresses_and_a_note);
    tcase_add_test(tests, openmp_work_is_marked_even_on_one_thread);
}

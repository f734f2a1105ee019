/* Wavefronts that `plan --patch` writes, and their twins that tiles would break. */
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

/* It takes the outer head, the inner head, the body and the arguments of the call. */
#define PROGRAM                                                                                    \
    "#include <stdio.h>\n#include <stdlib.h>\nenum { N = 14 };\n"                                  \
    "static unsigned g[N][N], w[N][N], last, *rows[N];\n"                                          \
    "static unsigned mix(unsigned a, unsigned b) { return a * 31 + b; }\n"                         \
    "static unsigned sweep(int n, unsigned *flat, const unsigned *in) {\n"                         \
    "    int i, j, m; unsigned t, two[2], best = 0;\n"                                             \
    "    %s\n        %s {\n            %s\n        }\n"                                            \
    "    return best;\n}\n"                                                                        \
    "int main(void) {\n"                                                                           \
    "    unsigned *p = (unsigned *)malloc(sizeof g), *q = (unsigned *)malloc(sizeof g), *r = p;\n" \
    "    for (int k = 0; k < N * N; k++) p[k] = q[k] = g[k / N][k %% N] = w[k / N][k %% N] = k;\n" \
    "    unsigned sum = sweep(N, %s);\n"                                                           \
    "    for (int k = 0; k < N * N; k++) sum = mix(mix(sum, r[k]), g[k / N][k %% N]);\n"           \
    "    printf(\"%%u\\n\", sum);\n}\n"
enum { OUTER_LINE = 8 };

#define ROWS "for (i = 1; i < n - 1; i++)"
#define COLUMNS "for (j = 1; j < n - 1; j++)"
#define RELAX "g[i][j] = mix(g[i - 1][j], g[i][j - 1])"
#define FLAT "flat[i * n + j] = mix(flat[(i - 1) * n + j], flat[i * n + j - 1]) + in[j];"

typedef struct {
    const char *outer, *inner, *body, *arguments;
} Nest;

static const Nest TILED[] = {
    {ROWS, COLUMNS, RELAX " + g[i + 1][j] + g[i][j + 1] + g[i - 1][j - 1] + w[j][i];", "p, q"},
    {"for (size_t y = N - 2; y > 0; y--)", "for (int x = n - 2; x >= 0; --x) /* back */",
     "g[y][x] = mix(g[y + 1][x], g[y][x + 1]) + g[y + 1][x + 1];", "p, q"},
    {"for (unsigned y = 1; y <= (size_t)n - 1; y += 1)", "for (j = n - 2; j >= 0; j--)",
     "g[y][j] = mix(g[y - 1][j + 1], g[y][j + 1]);", "p, q"},
    {ROWS, COLUMNS, FLAT, "p, q"},
    {ROWS, COLUMNS,
     "for (m = 0; m < 2; m++) two[m] = w[i][m]; t = two[0] ^ two[1]; " RELAX
     " + t; if (g[i][j] > best) best = g[i][j];",
     "p, q"},
};

static const Nest UNTILED[] = {
    {ROWS, COLUMNS, RELAX " + g[i - 1][j + 1];", "p, q"},
    {ROWS, COLUMNS, RELAX " + g[i + 1][j - 1];", "p, q"},
    {ROWS, "for (j = n - 2; j > 0; j--)", RELAX " + g[i - 1][j - 1];", "p, q"},
    {ROWS, COLUMNS, RELAX " + g[j][i];", "p, q"},
    {ROWS, COLUMNS, RELAX " + g[i - 1][n - 2];", "p, q"},
    {ROWS, COLUMNS, RELAX " + (&g[i - 1][j])[1];", "p, q"},
    {ROWS, COLUMNS, RELAX "; g[i + 1][j - 1]++;", "p, q"},
    {ROWS, COLUMNS, RELAX " + last; last = g[i][j];", "p, q"},
    {ROWS, COLUMNS, "if (j == 1) t = 0; " RELAX " + t; t = g[i][j];", "p, q"},
    {ROWS, COLUMNS, "two[0] = 1; if (j > 1) " RELAX " + two[j % 2]; two[1] = g[i][j];", "p, q"},
    {ROWS, COLUMNS, RELAX " + rand();", "p, q"},
    {ROWS, COLUMNS, RELAX "; if (g[i][j] % 7 == 0) break;", "p, q"},
    {ROWS, COLUMNS, RELAX " + rows[i - 1][j + 1];", "p, q"},
    {ROWS, COLUMNS, "rows[i][j] = rows[i - 1][j] + rows[i][j - 1];", "p, q"},
    {ROWS, COLUMNS, RELAX " + in[j];", "p, g[0]"},
    {ROWS, "for (j = 1; j < i; j++)", RELAX ";", "p, q"},
    {ROWS, "for (j = 0; j < n; j++)", FLAT, "p, q"}, /* column -1 ends the row above */
    {ROWS, "for (j = 1; j <= n; j++)", FLAT, "p, q"},
    {ROWS, "for (j = 0; j < n - 1; j++)", RELAX ";", "p, q"},
    {ROWS, "for (j = 1; j < N; j++)", RELAX " + g[i][j + 1];", "p, q"},
    {ROWS, "for (j = 1; j < n; j++)", RELAX " + g[i][j + 1];", "p, q"}, /* its trips show it */
    {ROWS, COLUMNS, FLAT, "p, p"},
    {ROWS, COLUMNS, FLAT, "p, r"},
    {ROWS, COLUMNS, FLAT, "p, q = p"},
};

static const char *text_of(const Nest *nest)
{
    return format_text(PROGRAM, nest->outer, nest->inner, nest->body, nest->arguments);
}

/* Saves the text, and a profile in which its nest takes all the time. */
static void record_nest(const char *name, const char *text, double trips)
{
    const char *path = g_intern_string(write_file(name, text));
    Profile *profile = made_profile();
    Region *outer = made_loop(profile, made_main(profile), OUTER_LINE, VERDICT_DOACROSS, trips, 0);
    Region *inner = made_loop(profile, outer, OUTER_LINE + 1, VERDICT_SERIAL, trips, 1);
    made_dependence(outer, "g", OUTER_LINE + 2, OUTER_LINE + 2);
    outer->site.file = inner->site.file = path;
    outer->entries = 1e4;
    source_attach(profile, path, text, strlen(text));
    made_save(profile, "kremperf.data");
}

static const struct {
    const char *compiler, *name;
} BUILDS[] = {{"gcc", "f.c"}, {"clang", "f.c"}, {"g++", "f.cpp"}};

START_TEST(tiles_keep_the_answer)
{
    const char *compiler = BUILDS[_i % G_N_ELEMENTS(BUILDS)].compiler;
    const char *name = BUILDS[_i % G_N_ELEMENTS(BUILDS)].name;
    const char *text = text_of(&TILED[_i / G_N_ELEMENTS(BUILDS)]);
    skip_without_program("patch");
    const char *serial = output_of(run_program(compile_text(compiler, "-O0", name, text)));
    record_nest(name, text, 12);
    write_file("plan.diff",
               output_of(run_kremperf("plan", "--patch", "--unverified", "--cores", "4")));
    output_of(run_shell("patch -p1 --fuzz=0 < plan.diff"));
    text = read_file(scratch_path(name));
    assert_contains(text, "#pragma omp ordered depend(source)");
    const char *program = compile_text(compiler, "-O0 -fopenmp", name, text);
    /* One thread runs the tiles in their own order, which shows a wrong one every time. */
    ck_assert_str_eq(output_of(run_program("env", "OMP_NUM_THREADS=1", program)), serial);
    ck_assert_str_eq(output_of(run_program("timeout", "20", "env", "OMP_NUM_THREADS=2", program)),
                     serial);
}

START_TEST(a_nest_that_tiles_could_break_is_left_to_the_programmer)
{
    bool is_wide = strstr(UNTILED[_i].inner, "j < n;") != NULL;
    record_nest("f.c", text_of(&UNTILED[_i]), is_wide ? 13 - 1e-9 : 12);
    Run run = run_kremperf("plan", "--patch", "--unverified", "--cores", "4");
    ck_assert_str_eq(output_of(run), "");
    assert_contains(run.err, "needs an edit by hand");
}

/* Two bands of 16 rows and eight tiles of 4 columns take nine steps in place of sixteen. */
START_TEST(a_wavefront_is_charged_for_filling)
{
    g_autoptr(GString) text = g_string_new(text_of(&TILED[0]));
    g_string_replace(text, "N = 14", "N = 34", 1);
    record_nest("f.c", text->str, 32);
    json_t *plan = kremperf_json("plan", "--json", "--unverified", "--cores", "2");
    assert_contains(json_string_at(plan, "plan.0.change"), "tiles of 16 by 4");
    ck_assert(json_is_null(json_at(plan, "plan.0.pragma")));
    ck_assert(json_is_true(json_at(plan, "plan.0.in_patch")));
    ck_assert_double_lt(json_number_at(plan, "patch_speedup"), 16.0 / 9);
    ck_assert_double_gt(json_number_at(plan, "patch_speedup"), 1.45);
}

static const struct {
    const char *head;
    double trips;
    const char *patched;
} FEEDERS[] = {
    {"for (int k = 1; k < n; k++)", 31, "for (int k = n - 1; k >= 1; k--)"},
    {"for (m = n / 2; m <= n; ++m)", 31, "for (m = n; m >= n / 2; m--)"},
    {"for (int k = 1; k < n; k++)", 90, NULL},
    {"for (unsigned k = 0; k < n; k++)", 31, NULL},
    {"for (int k = 0; k < n << 1; k++)", 31, NULL},
    {"for (last = 0; last < n; last++)", 31, NULL}, /* its final value is read */
};

START_TEST(a_loop_that_feeds_a_descending_wavefront_counts_down_too)
{
    const char *body = strstr(FEEDERS[_i].head, "k") ? "w[k] = k;" : "w[m + last] = 1;";
    const char *text = format_text(
        "static int g[32][32], w[99];\nint f(int n, int t) { int m = 0, last = 0; while (t--) {\n"
        "%s %s\nfor (int i = n - 2; i >= 0; i--)\nfor (int j = n - 2; j >= 0; j--)\ng[i][j] = g[i "
        "+ 1][j] + w[i];\n"
        "} return last; }\n",
        FEEDERS[_i].head, body);
    const char *path = g_intern_string(write_file("f.c", text));
    Profile *profile = made_profile();
    Region *rounds = made_loop(profile, made_main(profile), 2, VERDICT_SERIAL, 1000, 0);
    made_loop(profile, rounds, 3, VERDICT_DOALL, FEEDERS[_i].trips, 0.5);
    made_loop(profile, made_loop(profile, rounds, 4, VERDICT_DOACROSS, 31, 0), 5, VERDICT_SERIAL,
              31, 0.5);
    for (guint id = 1; id < profile->regions->len; id++)
        profile_region_at(profile, id)->site.file = path;
    source_attach(profile, path, text, strlen(text));
    made_save(profile, "kremperf.data");
    const char *diff = output_of(run_kremperf("plan", "--patch", "--unverified", "--cores", "2"));
    assert_contains(diff, "depend(source)");
    assert_contains(diff, FEEDERS[_i].patched ? format_text("-%s %s\n+%s %s\n", FEEDERS[_i].head,
                                                            body, FEEDERS[_i].patched, body)
                                              : format_text("\n %s", FEEDERS[_i].head));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tiles_keep_the_answer, 0,
                        G_N_ELEMENTS(TILED) * G_N_ELEMENTS(BUILDS));
    tcase_add_loop_test(tests, a_nest_that_tiles_could_break_is_left_to_the_programmer, 0,
                        G_N_ELEMENTS(UNTILED));
    tcase_add_test(tests, a_wavefront_is_charged_for_filling);
    tcase_add_loop_test(tests, a_loop_that_feeds_a_descending_wavefront_counts_down_too, 0,
                        G_N_ELEMENTS(FEEDERS));
}

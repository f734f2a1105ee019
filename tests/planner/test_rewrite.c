/* Edits to the loops in tests/programs/rewrites.
 *
 * A comment above a loop there lists what the analysis found, and then what the advice must be:
 *     [KIND=NAME[@TEXT]]... [exit] edits: WORDS | lacks: WORDS | stays
 * Both ends of a dependence lie on the first line of code that holds TEXT, in which ~ is a space.
 * With the NAME ?, it has no name, and its source has no line.
 */
#include "planner/edits/adviser.h"
#include "planner/edits/patch.h"
#include "profile/source.h"
#include "tests/support/harness.h"

static const struct {
    const char *name, *compiler;
} PROGRAMS[] = {
    {"order.c", "gcc"},
    {"storage.c", "gcc"},
    {"containers.cpp", "g++"},
    {"module.f90", "gfortran"},
    {"order.c", "clang"},
    {"storage.c", "clang"},
    {"containers.cpp", "clang++"},
};

static int line_holding(GStrv lines, const char *wanted)
{
    g_autofree char *text = g_strdelimit(g_strdup(wanted), "~", ' ');
    for (int index = 0; lines[index]; index++)
        if (strstr(lines[index], text) && !strchr(lines[index], '@'))
            return index + 1;
    ck_abort_msg("no line holds %s", text);
}

static void add_fact(Finding *finding, const char *fact, GStrv lines, SourcePosition head)
{
    static const char *const KINDS[] = {[DEPENDENCE_FLOW] = "flow",
                                        [DEPENDENCE_EXIT] = "exit",
                                        [DEPENDENCE_STATE] = "state",
                                        [DEPENDENCE_REDUCTION] = "reduced",
                                        [DEPENDENCE_PRIVATE] = "scratch"};
    g_auto(GStrv) named = g_strsplit(fact, "=", 2);
    for (DependenceKind kind = 0; *fact && kind < G_N_ELEMENTS(KINDS); kind++) {
        if (g_strcmp0(named[0], KINDS[kind]) != 0)
            continue;
        g_auto(GStrv) placed = g_strsplit(named[1] ? named[1] : "@", "@", 2);
        bool is_placed = named[1] && placed[1];
        bool is_in_memory = is_placed || kind >= DEPENDENCE_REDUCTION;
        head.line = is_placed ? line_holding(lines, placed[1]) : head.line;
        Dependence dependence = {kind,
                                 is_in_memory ? STORAGE_HEAP : STORAGE_REGISTER,
                                 .name = named[1] ? g_intern_string(placed[0]) : NULL,
                                 .source = head,
                                 .sink = head,
                                 .is_array = is_in_memory};
        if (g_strcmp0(dependence.name, "?") == 0)
            dependence.name = NULL, dependence.source = (SourcePosition){0};
        finding_add_dependence(finding, &dependence);
        if (dependence_blocks(&dependence))
            finding->verdict = VERDICT_SERIAL;
    }
}

static void advice_free(gpointer advice)
{
    advice_clear(advice);
    g_free(advice);
}

static bool fits_label(const Advice *advice, const char *label)
{
    const char *edits = strstr(label, "edits: "), *lacks = strstr(label, "lacks: ");
    if (edits)
        return advice->edits && strstr(advice->change, edits + strlen("edits: "));
    if (lacks)
        return !advice->edits || !strstr(advice->change, lacks + strlen("lacks: "));
    return !advice_is_ready(advice);
}

static const char *add_source(Profile *profile, Adviser *adviser, const char *name)
{
    const char *text = read_file(source_path(format_text("tests/programs/rewrites/%s", name)));
    const char *path = g_intern_string(write_file(name, text));
    g_autofree char *digest = source_digest(text, strlen(text));
    SourceFile source = {path, g_intern_string(digest), g_strdup(text), .length = strlen(text)};
    g_array_append_val(profile->sources, source);
    adviser_add_source(adviser, path, text, strlen(text));
    return path;
}

/* Checks each loop's advice against its label, and returns the steps that are ready. */
static GArray *advise_all(Adviser *adviser, const char *path)
{
    GArray *steps =
        keep(g_array_new(FALSE, FALSE, sizeof(PatchStep)), (GDestroyNotify)g_array_unref);
    g_auto(GStrv) lines = g_strsplit(read_file(path), "\n", -1);
    const char *faults = "";
    for (int index = 0; lines[index]; index++) {
        if (!g_regex_match_simple(" (edits:|lacks:|stays$)", lines[index], 0, 0))
            continue;
        g_auto(Finding) finding = finding_unknown(NULL);
        finding.verdict = VERDICT_DOALL;
        finding.evidence = EVIDENCE_VERIFIED;
        g_auto(GStrv) facts = g_strsplit(lines[index], " ", -1);
        for (char **fact = facts; *fact; fact++)
            add_fact(&finding, *fact, lines, (SourcePosition){path, .line = index + 2});
        Advice *advice = keep(g_new(Advice, 1), advice_free);
        *advice = adviser_advise(adviser, &(AdviceRequest){path, index + 2, &finding, .cores = 8,
                                                           .iteration_seconds = 1e-3});
        if (!fits_label(advice, lines[index]))
            faults = format_text("%s\nline %d: %s", faults, index + 2,
                                 advice->pragma ? advice->pragma : advice->change);
        g_array_append_vals(steps, &(PatchStep){path, index + 2, advice}, advice_is_ready(advice));
    }
    ck_assert_msg(!*faults, "%.3500s", faults);
    return steps;
}

START_TEST(edits_fit_their_labels_and_keep_the_output)
{
    const char *compiler = PROGRAMS[_i].compiler;
    g_autoptr(Profile) profile = profile_new();
    Adviser *adviser = keep(adviser_new(), (GDestroyNotify)adviser_free);
    add_source(profile, adviser, "work.h");
    const char *path = add_source(profile, adviser, PROGRAMS[_i].name);
    const char *expected = output_of(run_program(compile_file(compiler, "-O0", path)));

    GArray *steps = advise_all(adviser, path);
    ck_assert_uint_ge(steps->len, 3);
    g_auto(Patch) patch = {0};
    ck_assert(
        patch_build(profile, (PatchStep *)steps->data, steps->len, scratch_path(""), &patch, NULL));
    output_of(run_shell("patch -p1 < %s", write_file("edits.diff", patch.diff->str)));
    const char *parallel = compile_file(compiler, "-O0 -fopenmp", path);
    for (int threads = 2; threads <= 8; threads += 3)
        ck_assert_str_eq(output_of(run_shell("OMP_WAIT_POLICY=passive OMP_NUM_THREADS=%d %s",
                                             threads, parallel)),
                         expected);
    ck_assert_str_eq(output_of(run_program(compile_file(compiler, "-O0", path))), expected);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, edits_fit_their_labels_and_keep_the_output, 0,
                        G_N_ELEMENTS(PROGRAMS));
}

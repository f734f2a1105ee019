/* Pragmas and changes for the loops in tests/programs/advice.
 *
 * A comment above a loop there says what the analysis found, and then what the advice must be:
 *     [scratch=WHAT] [reduced=WHAT] [trips=N] [irregular] gives: CLAUSES | needs: WORDS
 * WHAT is a variable's name, or @N for a nameless access N lines below the loop's head. */
#include "planner/edits/adviser.h"
#include "tests/support/harness.h"
#include "tests/support/snippet.h"

static const struct {
    const char *name, *compiler;
} PROGRAMS[] = {
    {"scalars.c", "gcc"},       {"memory.c", "gcc"},           {"forms.c", "gcc"},
    {"classes.cpp", "g++"},     {"free_form.f90", "gfortran"}, {"fixed_form.f", "gfortran"},
    {"scalars.c", "clang"},     {"memory.c", "clang"},         {"forms.c", "clang"},
    {"classes.cpp", "clang++"},
};
enum { DISTINCT_PROGRAMS = 6, CORES = 8 };

typedef struct {
    int line;
    Finding finding;
    const char *clauses, *words;
    Advice advice;
} LabelledLoop;

static const char *program_text(const char *name)
{
    return read_file(source_path(format_text("tests/programs/advice/%s", name)));
}

static char *replaced(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return keep(g_regex_replace(regex, text, -1, 0, replacement, 0, NULL), g_free);
}

static void add_fact(LabelledLoop *loop, const char *fact)
{
    const char *value = strchr(fact, '=') ? strchr(fact, '=') + 1 : "";
    bool is_reduced = g_str_has_prefix(fact, "reduced=");
    loop->finding.irregular |= strcmp(fact, "irregular") == 0;
    if (g_str_has_prefix(fact, "trips="))
        loop->finding.trip_count = g_ascii_strtod(value, NULL);
    if (!is_reduced && !g_str_has_prefix(fact, "scratch="))
        return;
    Dependence dependence = {
        .kind = is_reduced ? DEPENDENCE_REDUCTION : DEPENDENCE_PRIVATE,
        .storage = STORAGE_HEAP,
        .name = value[0] == '@' ? NULL : g_intern_string(value),
        .is_array = true,
    };
    if (value[0] == '@')
        dependence.source.line = dependence.sink.line =
            loop->line + (int)strtol(value + 1, NULL, 10);
    g_array_append_val(loop->finding.dependences, dependence);
}

static Finding finding_with(Verdict verdict)
{
    Finding finding = finding_unknown(NULL);
    finding.verdict = verdict;
    finding.evidence = EVIDENCE_SAMPLED;
    finding.dependences =
        keep(g_array_new(FALSE, FALSE, sizeof(Dependence)), (GDestroyNotify)g_array_unref);
    return finding;
}

static void labelled_loop_clear(gpointer loop)
{
    advice_clear(&((LabelledLoop *)loop)->advice);
}

static GArray *read_labels(const char *text)
{
    GArray *loops =
        keep(g_array_new(FALSE, FALSE, sizeof(LabelledLoop)), (GDestroyNotify)g_array_unref);
    g_array_set_clear_func(loops, labelled_loop_clear);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (int index = 0; lines[index]; index++) {
        const char *gives = strstr(g_strchomp(lines[index]), "gives:");
        const char *needs = strstr(lines[index], "needs: ");
        if (!gives && !needs)
            continue;
        LabelledLoop loop = {.line = index + 2, .finding = finding_with(VERDICT_DOALL)};
        loop.clauses = gives ? format_text("%s", gives + strlen("gives:")) : NULL;
        loop.words = needs ? format_text("%s", needs + strlen("needs: ")) : NULL;
        g_auto(GStrv) facts = g_strsplit(lines[index], " ", -1);
        for (char **fact = facts; *fact; fact++)
            add_fact(&loop, *fact);
        g_array_append_val(loops, loop);
    }
    return loops;
}

static Adviser *adviser_of(const char *name, const char *text)
{
    Adviser *adviser = keep(adviser_new(), (GDestroyNotify)adviser_free);
    const char *header = program_text("common.h");
    adviser_add_source(adviser, format_text("/src/%s", name), text, strlen(text));
    adviser_add_source(adviser, "/src/common.h", header, strlen(header));
    return adviser;
}

static GArray *advise_all(const char *name, const char *text)
{
    GArray *loops = read_labels(text);
    Adviser *adviser = adviser_of(name, text);
    NestedLoop *nested = keep(g_new(NestedLoop, loops->len), g_free);
    LabelledLoop *all = (LabelledLoop *)loops->data;
    for (guint index = 0; index < loops->len; index++)
        nested[index] = (NestedLoop){all[index].line, &all[index].finding};
    for (guint index = 0; index < loops->len; index++) {
        AdviceRequest request = {.file = format_text("/src/%s", name),
                                 .line = all[index].line,
                                 .finding = &all[index].finding,
                                 .nested = nested + index + 1,
                                 .nested_count = loops->len - index - 1,
                                 .cores = CORES};
        all[index].advice = adviser_advise(adviser, &request);
    }
    return loops;
}

static void assert_labels_hold(const char *name, const char *text)
{
    GArray *loops = advise_all(name, text);
    const char *faults = "";
    ck_assert_uint_gt(loops->len, 2);
    for (guint index = 0; index < loops->len; index++) {
        const LabelledLoop *loop = &g_array_index(loops, LabelledLoop, index);
        const char *pragma = loop->advice.pragma;
        const char *said = pragma ? pragma : loop->advice.change;
        const char *joined =
            replaced(replaced(said, "([,(])( &)?\n!\\$omp& ", "\\1"), "( &)?\n!\\$omp&", "");
        const char *clauses =
            replaced(joined, "^(#pragma omp parallel for|!\\$omp parallel do)", "");
        if (loop->clauses ? !pragma || strcmp(clauses, loop->clauses) != 0
                          : pragma || !strstr(said, loop->words))
            faults = format_text("%s\n%s:%d: %s", faults, name, loop->line, said);
    }
    ck_assert_msg(!*faults, "%.3500s", faults);
}

START_TEST(each_loop_gets_its_clauses_or_its_change)
{
    assert_labels_hold(PROGRAMS[_i].name, program_text(PROGRAMS[_i].name));
}

START_TEST(line_endings_and_byte_order_marks_change_nothing)
{
    const char *text = replaced(g_strchomp(replaced(program_text(PROGRAMS[_i].name), "\n", "\r\n")),
                                "^", "\xEF\xBB\xBF");
    assert_labels_hold(PROGRAMS[_i].name, text);
}

/* Of a nest with several labels, only the outermost loop gets its pragma. */
static const char *with_pragmas(const char *name, const char *text)
{
    GArray *loops = advise_all(name, text);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (guint index = 0; index < loops->len; index++) {
        const LabelledLoop *loop = &g_array_index(loops, LabelledLoop, index);
        if (!loop->advice.pragma || (index > 0 && loop[-1].line == loop->line - 2))
            continue;
        g_free(lines[loop->line - 2]);
        lines[loop->line - 2] = g_strdup(loop->advice.pragma);
    }
    return keep(g_strjoinv("\n", lines), g_free);
}

/* Without optimisation every temporary is in memory, where a missing clause shows. */
START_TEST(pasted_pragmas_compile_and_keep_the_answer)
{
    const char *name = PROGRAMS[_i].name;
    write_file("common.h", program_text("common.h"));
    const char *program = compile_text(PROGRAMS[_i].compiler, "-O0 -lm", name, program_text(name));
    const char *serial = output_of(run_program(program));
    program = compile_text(PROGRAMS[_i].compiler, "-O0 -fopenmp -lm", name,
                           with_pragmas(name, program_text(name)));
    ck_assert_str_eq(
        output_of(run_program("env", "OMP_NUM_THREADS=3", "OMP_WAIT_POLICY=passive", program)),
        serial);
}

START_TEST(cut_and_damaged_text_is_survived)
{
    const char *text = program_text(PROGRAMS[_i].name);
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    for (int round = 0; round < 2; round++) {
        char *damaged = keep(g_strdup(text), g_free);
        for (int cut = 0; cut < 12; cut++)
            damaged[g_rand_int_range(random, 0, (int)strlen(text))] =
                "(){}[];,*&<>=:'\" #"[g_rand_int_range(random, 0, 18)];
        GArray *loops = advise_all(PROGRAMS[_i].name, damaged);
        for (guint index = 0; index < loops->len; index++) {
            const Advice *advice = &g_array_index(loops, LabelledLoop, index).advice;
            ck_assert(!advice->pragma != !advice->change);
        }
    }
}

static const char *advice_on(const char *name, const char *text, int line, const Finding *finding)
{
    AdviceRequest request = {
        .file = format_text("/src/%s", name), .line = line, .finding = finding, .cores = CORES};
    Adviser *adviser = adviser_of(name, text);
    adviser_set_options(adviser, request.file, snippet_options(name, text), false);
    Advice advice = adviser_advise(adviser, &request);
    const char *said = format_text("%s\n", advice.pragma ? advice.pragma : advice.change);
    advice_clear(&advice);
    return said;
}

static const struct {
    const char *name, *text, *said;
} SNIPPETS[] = {
    {"a.c", "void f(int *a) {\nif (a) for (int i = 0; i < 9; i++) a[i] = 0; }", "line of its own"},
    {"a.c",
     "void f(int **a) {\nfor (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) a[i][j] = 0; }",
     "Several loops"},
    {"a.c", "void f(int *a) {\nfor (int i = 0; i < 9; i++) { t = i; a[i] = t; } }",
     "a.c:2 (use of undeclared identifier 't')"},
    {"a.c", "void f(a) int *a; { int t;\nfor (int i = 0; i < 9; i++) { t\\\n = i; a[i] = t; } }",
     "private(t)"},
    {"a.c",
     "double g; double h(void); void f(int *a) { extern double g;\nfor (int i = 0; i < 9; i++) { g "
     "= i; a[i] = h(); } }",
     "`h` may use too"},
    {"a.c", "_Thread_local int t; void f(int *a) { t = 2;\nfor (int i = 0; i < 9; i++) a[i] = t; }",
     "lack the first"},
    {"a.c",
     "void f(int *a) {\nfor (int i = 0; i < 9; i++) {\n#pragma omp for\nfor (int j = 0; j < 9; "
     "j++) a[j] = 0; } }",
     "already applies"},
    {"a.cpp",
     "void f(int *a) { int t; auto s = R\"(\"}})\";\nfor (int i = 0; i < 1'000; i++) a[i] = t = i; "
     "}",
     "private(t)"},
    {"a.cpp", "template <class F> void f(F g) {\nfor (int i = 0; i < 9; i++) g(i); }",
     "No loop statement"},
    {"a.f90", "subroutine f(a); use other; real a(9)\ndo i = 1, 9; t = i; a(i) = t; end do; end",
     "declaration is not in"},
    {"a.c", "void f(int *a) { int t;\nfor (int i = 0; i < 9; i++) SWAP(a[i], a[i + 9], t); }",
     "definition of `SWAP`"},
    {"a.cpp", "void f(int *a) { int t, &r = t;\nfor (int i = 0; i < 9; i++) { r = i; a[i] = t; } }",
     "another name"},
    {"a.cpp", "struct S { static int s; void f() {\nfor (int i = 0; i < 9; i++) s += i; } };",
     "a static member"},
    {"a.cpp",
     "int g; void f(int *a) {\nfor (int i = 0; i < 9; i++) { g = i; a[i] = [] { return g; }(); } }",
     "no clause reaches"},
    {"a.cpp",
     "struct P { int x, y; }; void f(int *a, P p) { auto [x, y] = p;\nfor (int i = 0; i < 9; i++) "
     "a[i] = x; }",
     "structured binding"},
    {"a.f90",
     "subroutine f(a); real a(9); external g\ndo i = 1, 9; call h(g, a(i), t); end do; end",
     "do private(t)"},
    {"a.c",
     "void f(int *a) { int t; { struct s { int (*g)(); } u; }\nfor (int i = 0; i < 9; i++) a[i] = "
     "t = "
     "i; }",
     "private(t)"},
    {"a.c", "void f(int *a) {\rfor (int i = 0; i < 9; i++) a[i] = 0; }", "bare carriage return"},
    {"a.cpp",
     "int f() { std::atomic<int> c; std::mutex m;\nfor (int i = 0; i < 9; i++) { m.lock(); "
     "c.fetch_add(i); } return c; }",
     "parallel for\n"},
    {"a.cpp",
     "void f(int (*a)[3], int *y) { std::array<int, 3> d;\nfor (int i = 0; i < 9; i++) { "
     "std::copy(a[i], a[i] + 3, d.begin()); std::replace(d.begin(), d.end(), 1, 2); y[i] = d[1]; } "
     "}",
     "firstprivate(d)"},
    {"a.cpp",
     "int g(int, int); void f(int *a, int *y) { int d[3];\nfor (int i = 0; i < 9; i++) { "
     "std::transform(a, a + 3, "
     "y, d, g); y[i] = d[1]; } }",
     "private(d)"},
    {"a.f90",
     "subroutine f(a, n); real a(9), w(3)\ndo i = 1, 9; w(min(n, 3)) = i; a(i) = w(min(n, 3)); end "
     "do; end",
     "private(w)"},
    {"a.rs", "fn f(a: &mut [f64]) {\nfor i in 0..a.len() { a[i] = 0.0; } }", "rayon"},
};

START_TEST(odd_text_gets_the_right_answer)
{
    Finding finding = finding_with(VERDICT_DOALL);
    assert_contains(advice_on(SNIPPETS[_i].name, SNIPPETS[_i].text, 2, &finding),
                    SNIPPETS[_i].said);
}

START_TEST(findings_that_the_text_does_not_show_get_no_pragma)
{
    const char *text = "void f(int *a, int *k) {\nfor (int i = 0; i < 9; i++) a[k[i]] += 1; }";
    Finding finding = finding_with(VERDICT_REDUCTION);
    assert_contains(advice_on("a.c", text, 2, &finding), "reduction that the text does not show");
    finding.verdict = VERDICT_DOALL;
    Dependence scratch = {.kind = DEPENDENCE_PRIVATE, .storage = STORAGE_GLOBAL, .name = "buffer"};
    g_array_append_val(finding.dependences, scratch);
    assert_contains(advice_on("a.c", text, 2, &finding), "the same `buffer`");
}

START_TEST(a_nest_that_the_profile_shows_otherwise_gets_no_pragma)
{
    static const struct {
        int line, enclosing[2];
        const char *said;
    } VIEWS[] = {
        {3, {2}, "#pragma"}, {3, {0}, "may be about the loop around"}, {2, {3}, "exchanged"}};
    const char *text = "void f(int n, int **a) {\nfor (int i = 0; i < n; i++)\nfor (int j = 0; j < "
                       "n; j++) a[j][i] = 0; }";
    Finding finding = finding_with(VERDICT_DOALL);
    AdviceRequest request = {.file = "/src/a.c",
                             .line = VIEWS[_i].line,
                             .finding = &finding,
                             .cores = CORES,
                             .enclosing_lines = VIEWS[_i].enclosing};
    Advice advice = adviser_advise(adviser_of("a.c", text), &request);
    assert_contains(advice.pragma ? advice.pragma : advice.change, VIEWS[_i].said);
    advice_clear(&advice);
}

START_TEST(runaway_text_is_refused_quickly)
{
    g_autoptr(GString) calls = g_string_new("void g0(int *a) { *a = 1; }\n");
    for (int level = 1; level <= 40; level++) {
        g_string_append_printf(calls, "void g%d(int *a) { g%d(a); g%d(a); }\n", level, level - 1,
                               level - 1);
    }
    const char *loop = "void f(int *a) {\nfor (int i = 0; i < 9; i++) %s; }";
    g_autofree char *deep = g_strnfill(100000, '(');
    Finding finding = finding_with(VERDICT_DOALL);
    assert_contains(advice_on("a.c",
                              format_text("%s%s", calls->str, format_text(loop, "g40(a + i)")), 43,
                              &finding),
                    "too much code");
    assert_lacks(advice_on("a.c", format_text(loop, deep), 2, &finding), "#pragma");
}

static const struct {
    Verdict verdict;
    Dependence dependence;
    const char *said;
} BLOCKERS[] = {
    {VERDICT_SERIAL, {.kind = DEPENDENCE_STATE, .name = "rand"}, "seeded from the index"},
    {VERDICT_SERIAL, {.kind = DEPENDENCE_STATE, .name = "printf"}, "input or output"},
    {VERDICT_SERIAL, {.kind = DEPENDENCE_FLOW, .name = "level"}, "needs `level`"},
    {VERDICT_DOACROSS, {.kind = DEPENDENCE_FLOW, .distance = 64}, "blocks of 64"},
    {VERDICT_DOACROSS, {.kind = DEPENDENCE_FLOW, .distance = 1, .is_array = true}, "wavefront"},
    {VERDICT_DOACROSS, {.kind = DEPENDENCE_ANTI, .name = "a"}, "copy `a`"},
};

START_TEST(each_blocker_has_its_remedy)
{
    Finding finding = finding_with(BLOCKERS[_i].verdict);
    g_array_append_val(finding.dependences, BLOCKERS[_i].dependence);
    NestedLoop inner = {3, &finding};
    Advice advice =
        adviser_advise(adviser_of("a.c", ""),
                       &(AdviceRequest){"/src/a.c", 2, &finding, &inner, 1, .cores = CORES});
    ck_assert_ptr_null(advice.pragma);
    assert_contains(advice.change, BLOCKERS[_i].said);
    advice_clear(&advice);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_loop_gets_its_clauses_or_its_change, 0, DISTINCT_PROGRAMS);
    tcase_add_loop_test(tests, line_endings_and_byte_order_marks_change_nothing, 0,
                        DISTINCT_PROGRAMS);
    tcase_add_loop_test(tests, pasted_pragmas_compile_and_keep_the_answer, 0,
                        G_N_ELEMENTS(PROGRAMS));
    tcase_add_loop_test(tests, cut_and_damaged_text_is_survived, 0, DISTINCT_PROGRAMS);
    tcase_add_loop_test(tests, odd_text_gets_the_right_answer, 0, G_N_ELEMENTS(SNIPPETS));
    tcase_add_test(tests, findings_that_the_text_does_not_show_get_no_pragma);
    tcase_add_loop_test(tests, a_nest_that_the_profile_shows_otherwise_gets_no_pragma, 0, 3);
    tcase_add_test(tests, runaway_text_is_refused_quickly);
    tcase_add_loop_test(tests, each_blocker_has_its_remedy, 0, G_N_ELEMENTS(BLOCKERS));
}

/* Loops whose iterations are independent, and that a pragma could still break.
 *
 * Each file in tests/programs/hazards holds small programs. One begins with a line
 *     == FILE [openmp] [trips=N] [sum=BYTES] [heap] [edited] gives: TEXT | needs: TEXT
 * where TEXT is part of the pragma and its note, or of the change. `-- FILE` begins a further file
 * of that program. The line of the loop ends in `<-`. With `sum`, the machine code shows a sum of
 * that size in `s`; with `heap`, scratch on the heap. With `edited`, a rewrite does what no
 * pragma can. */
#include "planner/edits/adviser.h"
#include "tests/support/harness.h"
#include "tests/support/snippet.h"

static const char *const TOPICS[] = {"status",  "modes",   "ways_out", "heads",    "reductions",
                                     "stack",   "openmp",  "macros",   "implicit", "overlap",
                                     "options", "process", "pointers"};

static void add_file(Adviser *adviser, AdviceRequest *request, char *file)
{
    char *text = strchr(file, '\n') + 1;
    const char *path = format_text("/src/%.*s", (int)strcspn(file, " \n"), file);
    char *mark = strstr(text, "<-\n");
    adviser_add_source(adviser, path, text, strlen(text));
    adviser_set_options(adviser, path, snippet_options(path, text), false);
    if (!mark)
        return;
    mark[0] = mark[1] = ' ';
    request->file = path;
    for (request->line = 1; text < mark; text++)
        request->line += *text == '\n';
}

static const char *fact_of(const char *heading, const char *key)
{
    const char *value = strstr(heading, key);
    value = value ? value + strlen(key) : NULL;
    return value ? format_text("%.*s", (int)strcspn(value, " "), value) : NULL;
}

static Finding finding_of(const char *heading)
{
    Finding finding = finding_unknown(NULL);
    finding.verdict = VERDICT_DOALL;
    if (fact_of(heading, " trips="))
        finding.trip_count = g_ascii_strtod(fact_of(heading, " trips="), NULL);
    if (fact_of(heading, " sum="))
        finding_add_dependence(&finding, &(Dependence){.kind = DEPENDENCE_REDUCTION,
                                                       .storage = STORAGE_REGISTER,
                                                       .reduction = REDUCTION_SUM,
                                                       .name = g_intern_string("s"),
                                                       .bytes = (uint64_t)g_ascii_strtod(
                                                           fact_of(heading, " sum="), NULL)});
    if (strstr(heading, " heap "))
        finding_add_dependence(&finding,
                               &(Dependence){.kind = DEPENDENCE_PRIVATE, .storage = STORAGE_HEAP});
    return finding;
}

/* Returns what was said instead, or NULL where the heading holds. */
static const char *check_program(const char *program)
{
    const char *heading = format_text("%.*s", (int)strcspn(program, "\n"), program);
    g_auto(GStrv) files = g_regex_split_simple("^-- ", program, G_REGEX_MULTILINE, 0);
    Adviser *adviser = keep(adviser_new(), (GDestroyNotify)adviser_free);
    Finding finding = finding_of(heading);
    AdviceRequest request = {
        .finding = &finding, .cores = 2, .has_openmp = strstr(heading, " openmp ") != NULL};
    for (char **file = files; *file; file++)
        add_file(adviser, &request, *file);
    NestedLoop next = {request.line + 1, &finding};
    request.nested = &next;
    request.nested_count = 1;
    Advice advice = adviser_advise(adviser, &request);
    const char *said =
        advice.pragma ? format_text("%s; %s", advice.pragma, advice.note ? advice.note : "no note")
                      : format_text("%s", advice.change);
    const char *wanted = strstr(heading, advice.pragma ? " gives: " : " needs: ");
    bool is_hazard = !advice.pragma;
    advice_clear(&advice);
    /* No edit gets round a hazard, unless the heading says that one does. */
    request.iteration_seconds = 1;
    advice = adviser_advise(adviser, &request);
    if (is_hazard && advice_is_ready(&advice) != (strstr(heading, " edited ") != NULL))
        said = format_text("with edits: %s", advice.change), wanted = NULL;
    advice_clear(&advice);
    finding_clear(&finding);
    return wanted && strstr(said, wanted + strlen(" gives: "))
               ? NULL
               : format_text("%s\n    %s", heading, said);
}

START_TEST(each_loop_gets_its_pragma_or_the_reason)
{
    const char *text =
        read_file(source_path(format_text("tests/programs/hazards/%s.txt", TOPICS[_i])));
    g_auto(GStrv) programs = g_regex_split_simple("^== ", text, G_REGEX_MULTILINE, 0);
    const char *faults = "";
    ck_assert_uint_gt(g_strv_length(programs), 2);
    for (char **program = programs + 1; *program; program++) {
        const char *fault = check_program(*program);
        faults = fault ? format_text("%s\n%s", faults, fault) : faults;
    }
    ck_assert_msg(!*faults, "%.3500s", faults);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_loop_gets_its_pragma_or_the_reason, 0, G_N_ELEMENTS(TOPICS));
}

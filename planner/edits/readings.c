/* Parses a loop again under each option that could change it, in each instance of its template, and
 * in each file that includes it. */
#include "planner/edits/readings.h"

#include "planner/accesses/iteration.h"
#include "planner/edits/hazard/hazard.h"
#include "planner/edits/loop_form.h"

#include <string.h>

typedef struct {
    Sources *sources;
    const Statement *loop; /* NULL where the text cannot be read that way */
    const char *premise;   /* as in "if the build defines `REAL` as `float`" */
} Reading;

static void append_lines(GString *text, const Sources *sources, TextPosition first, int last_line)
{
    if (!sources_has(sources, first.file))
        return;
    g_autofree char *lines = sources_lines(sources, first.file, first.line, last_line);
    g_string_append_printf(text, "%s\n", lines);
}

/* The loop, what it may call, and the declarations of what they share. */
static char *text_in_play(const Sources *sources, const Statement *loop, const Trace *trace)
{
    GString *text = g_string_new(NULL);
    append_lines(text, sources, loop->position, loop->end_line);
    for (guint index = 0; index < trace->routines->len; index++) {
        const Routine *routine = g_ptr_array_index(trace->routines, index);
        append_lines(text, sources, routine->position, routine->end_line);
    }
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        if (variable->is_shared)
            append_lines(text, sources, variable->symbol->position,
                         variable->symbol->position.line);
    }
    return g_string_free(text, FALSE);
}

static void add_option_reading(GArray *readings, Sources *sources, const Statement *loop,
                               Option option)
{
    Sources *other = sources_under(sources, option);
    g_autoptr(GPtrArray) loops = sources_loops_at(other, loop->position.file, loop->position.line);
    bool is_any = strcmp(option.value, OPTION_ANY_TEXT) == 0;
    g_autofree char *premise =
        is_any ? g_strdup_printf("if the build gives `%s` another meaning", option.name)
               : g_strdup_printf("if the build defines `%s` as `%s`", option.name, option.value);
    Reading reading = {other, loops->len ? loops->pdata[0] : NULL, g_intern_string(premise)};
    /* An option that leaves the loop out, or breaks the file, is not one that it ran under. */
    bool is_possible = reading.loop && (loop->routine->unit->has_errors ||
                                        !reading.loop->routine->unit->has_errors);
    if (!is_possible)
        reading.loop = NULL;
    g_array_append_vals(readings, &reading, is_possible || is_any);
}

static GArray *readings_of(Sources *sources, const Statement *loop, const Trace *trace)
{
    GArray *readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    g_autofree char *text = text_in_play(sources, loop, trace);
    g_autoptr(GArray) options = sources_options_for(sources, loop->routine->unit, text);
    for (guint index = 0; index < options->len; index++)
        add_option_reading(readings, sources, loop, g_array_index(options, Option, index));
    g_autoptr(GPtrArray) twins = sources_twins_of(sources, loop);
    for (guint index = 0; index < twins->len; index++) {
        const Statement *twin = g_ptr_array_index(twins, index);
        Reading reading = {sources, twin,
                           twin->routine->unit == loop->routine->unit
                               ? "in another instance of its template"
                               : "in another file that includes it"};
        g_array_append_val(readings, reading);
    }
    return readings;
}

/* A copy that also takes the first value, or gives back the last, serves where a plain one does. */
static bool has_clause(const Sharing *sharing, const Clause *wanted)
{
    for (guint index = 0; index < sharing->clauses->len; index++) {
        const Clause *clause = &g_array_index(sharing->clauses, Clause, index);
        bool serves = wanted->kind == CLAUSE_PRIVATE
                          ? clause->kind <= CLAUSE_LASTPRIVATE
                          : clause->kind == wanted->kind && clause->argument == wanted->argument;
        if (serves && clause->item == wanted->item)
            return true;
    }
    return false;
}

/* Whether a variable that has a clause of its own in one reading can keep it in another. */
static bool bears_clause(const Trace *trace, const Sharing *sharing, const Clause *clause)
{
    for (guint index = 0; index < sharing->clauses->len; index++)
        if (g_array_index(sharing->clauses, Clause, index).item == clause->item)
            return true;
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        if (variable->is_shared && variable->spelling == clause->variable->spelling)
            return false;
    }
    return clause->kind == CLAUSE_FIRSTPRIVATE || clause->kind == CLAUSE_PRIVATE;
}

/* The item of a clause that one reading needs and the other lacks or cannot have, or NULL. */
static const char *disputed_item(const Sharing *written, const Trace *trace, const Sharing *needed)
{
    for (guint index = 0; index < needed->clauses->len; index++)
        if (!has_clause(written, &g_array_index(needed->clauses, Clause, index)))
            return g_array_index(needed->clauses, Clause, index).item;
    for (guint index = 0; index < written->clauses->len; index++)
        if (!bears_clause(trace, needed, &g_array_index(written->clauses, Clause, index)))
            return g_array_index(written->clauses, Clause, index).item;
    return NULL;
}

/* Why the review's clauses do not hold for the reading, or NULL. */
static char *objection_of(const Review *review, const Reading *reading)
{
    char *fault =
        reading->loop ? loop_form_head_change(reading->loop) : g_strdup("its head is not known");
    if (fault)
        return fault;
    g_autoptr(Trace) trace = trace_loop(reading->sources, reading->loop);
    fault = loop_form_body_change(trace);
    if (fault)
        return fault;
    g_auto(Sharing) sharing =
        sharing_decide(reading->sources, reading->loop, trace, review->request->finding);
    if (!sharing.changes->len)
        hazards_check(&(Review){reading->sources, review->request, reading->loop, trace, &sharing});
    if (sharing.changes->len)
        return g_strdup(sharing.changes->pdata[0]);
    const char *item = disputed_item(review->sharing, trace, &sharing);
    return item ? g_strdup_printf("`%s` needs another clause", item) : NULL;
}

void readings_check(const Review *review)
{
    GPtrArray *changes = review->sharing->changes;
    g_autoptr(GArray) readings = readings_of(review->sources, review->loop, review->trace);
    for (guint index = 0; index < readings->len && !changes->len; index++) {
        const Reading *reading = &g_array_index(readings, Reading, index);
        g_autofree char *objection = objection_of(review, reading);
        if (!objection)
            continue;
        g_ptr_array_add(changes, g_strdup_printf("%s, %s", reading->premise, objection));
        if (reading->sources != review->sources)
            g_ptr_array_add(changes, g_strdup("the build's macros are not known, so record again "
                                              "with its compile_commands.json, or build with -g3"));
    }
}

static bool edits_equal(const GArray *one, const GArray *other)
{
    bool holds = other && one->len == other->len;
    for (guint index = 0; holds && index < one->len; index++)
        holds = g_strcmp0(g_array_index(one, LineEdit, index).text,
                          g_array_index(other, LineEdit, index).text) == 0;
    return holds;
}

bool readings_agree(Sources *sources, const AdviceRequest *request, const Statement *loop,
                    const GArray *edits, EditMaker *make_edits)
{
    g_autoptr(Trace) trace = trace_loop(sources, loop);
    g_autoptr(GArray) readings = readings_of(sources, loop, trace);
    for (guint index = 0; index < readings->len; index++) {
        const Reading *reading = &g_array_index(readings, Reading, index);
        g_autoptr(GArray) others =
            reading->loop ? make_edits(reading->sources, reading->loop, request) : NULL;
        if (!edits_equal(edits, others))
            return false;
    }
    return true;
}

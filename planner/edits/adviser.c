/* Chooses between a pragma and a change for one loop. */
#include "planner/edits/adviser.h"

#include "planner/accesses/iteration.h"
#include "planner/edits/hazard/hazard.h"
#include "planner/edits/loop_form.h"
#include "planner/edits/loop_match.h"
#include "planner/edits/pragma.h"
#include "planner/edits/readings.h"
#include "planner/edits/remedy.h"
#include "planner/edits/rewrite/rewrite.h"
#include "planner/edits/schedule.h"
#include "planner/edits/sentences.h"
#include "planner/edits/split.h"
#include "planner/edits/tasks/tasks.h"
#include "planner/edits/tuning/extent.h"
#include "planner/edits/tuning/neighbours.h"
#include "planner/edits/wavefront/head.h"
#include "planner/edits/wavefront/wavefront.h"
#include "planner/source/update.h"

#include <math.h>
#include <string.h>

static const double GOOD_EFFICIENCY = 0.85;

struct Adviser {
    Sources *sources;
};

Adviser *adviser_new(void)
{
    Adviser *adviser = g_new0(Adviser, 1);
    adviser->sources = sources_new();
    return adviser;
}

void adviser_free(Adviser *adviser)
{
    if (!adviser)
        return;
    sources_free(adviser->sources);
    g_free(adviser);
}

void adviser_add_source(Adviser *adviser, const char *path, const char *text, size_t length)
{
    sources_add(adviser->sources, path, text, length);
}

void adviser_set_options(Adviser *adviser, const char *path, const char *options, bool has_macros)
{
    sources_set_options(adviser->sources, path, options, has_macros);
}

static Advice change(const char *clause)
{
    return (Advice){.change = sentence_of(clause), .collapse = 1};
}

/* What all the loops at a line inside the request's loop agree on, or NULL. */
static const Finding *parallel_nested(const AdviceRequest *request, int line)
{
    const Finding *found = NULL;
    for (size_t index = 0; index < request->nested_count; index++) {
        if (request->nested[index].line != line)
            continue;
        if (!verdict_is_parallel(request->nested[index].finding->verdict))
            return NULL;
        found = request->nested[index].finding;
    }
    return found;
}

/* Whether each of `one`'s clauses is in `other`, apart from those for the nest's indices. */
static bool clauses_within(const Sharing *one, const Sharing *other, GPtrArray *indices)
{
    for (guint index = 0; index < one->clauses->len; index++) {
        const Clause *clause = &g_array_index(one->clauses, Clause, index);
        bool is_found = g_ptr_array_find(indices, clause->item, NULL);
        for (guint match = 0; match < other->clauses->len; match++) {
            const Clause *like = &g_array_index(other->clauses, Clause, match);
            is_found |=
                like->item == clause->item && like->argument == clause->argument &&
                MAX(like->kind, CLAUSE_FIRSTPRIVATE) == MAX(clause->kind, CLAUSE_FIRSTPRIVATE);
        }
        if (!is_found || clause->kind == CLAUSE_LINEAR)
            return false;
    }
    return true;
}

/* A collapsed index takes no `firstprivate`, and an empty inner loop leaves no last iteration. */
static bool clauses_survive_collapse(const Sharing *sharing, const Statement *inner,
                                     const char *inner_index)
{
    for (guint index = 0; index < sharing->clauses->len; index++) {
        const Clause *clause = &g_array_index(sharing->clauses, Clause, index);
        if ((clause->kind == CLAUSE_FIRSTPRIVATE && clause->item == inner_index) ||
            (clause->kind == CLAUSE_LASTPRIVATE && !loop_surely_runs(inner)))
            return false;
    }
    return true;
}

static bool is_badly_divided(double trips, int cores)
{
    return trips / (ceil(trips / cores) * cores) < GOOD_EFFICIENCY;
}

typedef struct {
    int depth;
    double trips;
} Collapse;

/* Takes in inner loops that share variables as the outer one does, while the trips are too few. */
static Collapse choose_collapse(Sources *sources, const AdviceRequest *request,
                                const Statement *loop, const Trace *trace, const Sharing *sharing)
{
    Collapse collapse = {1, request->finding->trip_count};
    g_autoptr(GPtrArray) indices = g_ptr_array_new();
    while (is_badly_divided(collapse.trips, request->cores)) {
        const Statement *inner = loop_form_collapsible(loop, trace);
        const Finding *finding = inner ? parallel_nested(request, inner->position.line) : NULL;
        if (!finding || inner->position.line == loop->position.line)
            break;
        g_autoptr(Trace) inner_trace = trace_loop(sources, inner);
        g_autofree char *fault = loop_form_body_change(inner_trace);
        g_auto(Sharing) inner_sharing = sharing_decide(sources, inner, inner_trace, finding);
        g_ptr_array_add(indices, (gpointer)inner_trace->index->spelling);
        if (fault || inner_sharing.changes->len ||
            !clauses_survive_collapse(sharing, inner, inner_trace->index->spelling) ||
            !clauses_within(sharing, &inner_sharing, indices) ||
            !clauses_within(&inner_sharing, sharing, indices))
            break;
        collapse = (Collapse){collapse.depth + 1, collapse.trips * finding->trip_count};
        loop = inner;
    }
    return collapse;
}

static bool scatters_stores(const Trace *trace, const Sharing *sharing)
{
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        bool has_copies = false;
        for (guint clause = 0; clause < sharing->clauses->len; clause++) {
            const char *item = g_array_index(sharing->clauses, Clause, clause).item;
            has_copies |= g_str_has_prefix(item, variable->spelling) &&
                          strchr("[", item[strlen(variable->spelling)]);
        }
        for (guint at = 0; variable->is_shared && !has_copies && at < variable->uses->len; at++) {
            const Use *use = traced_use(variable, at);
            if (use_writes(use) && use->is_unconditional && use->variation == VARIATION_UNKNOWN)
                return true;
        }
    }
    return false;
}

static bool minds_order(const Sharing *sharing)
{
    for (guint index = 0; index < sharing->clauses->len; index++) {
        ClauseKind kind = g_array_index(sharing->clauses, Clause, index).kind;
        if (kind != CLAUSE_PRIVATE && kind != CLAUSE_REDUCTION)
            return true;
    }
    return false;
}

static Advice advise_on_loop(Sources *sources, const AdviceRequest *request, const Statement *loop)
{
    g_autofree char *fault = loop_form_head_change(loop);
    if (fault)
        return change(fault);
    g_autoptr(Trace) trace = trace_loop(sources, loop);
    if ((fault = loop_form_body_change(trace)))
        return change(fault);
    g_auto(Sharing) sharing = sharing_decide(sources, loop, trace, request->finding);
    if (!sharing.changes->len)
        hazards_check(&(Review){sources, request, loop, trace, &sharing});
    if (!sharing.changes->len)
        readings_check(&(Review){sources, request, loop, trace, &sharing});
    if (sharing.changes->len)
        return (Advice){.change = sentences_of(sharing.changes), .collapse = 1};
    Collapse collapse = choose_collapse(sources, request, loop, trace, &sharing);
    g_autofree char *collapsed =
        collapse.depth > 1 ? g_strdup_printf("collapse(%d)", collapse.depth) : NULL;
    g_autofree char *schedule = schedule_choose(request, trace, collapse.trips, false);
    const char *extras[] = {collapsed, schedule, NULL};
    return (Advice){
        .pragma =
            pragma_format(loop->routine->unit->dialect, true, sharing.clauses, extras + !collapsed),
        .note = sentences_of(sharing.notes),
        .collapse = collapse.depth,
        .balanced = schedule || !trace->may_be_uneven,
        .is_fixed_form = loop->routine->unit->dialect == DIALECT_FIXED_FORTRAN,
        .can_share_region = !minds_order(&sharing),
        .is_reversible = !schedule && !collapsed && !minds_order(&sharing),
        .scatters = (request->finding->evidence == EVIDENCE_PROBED ||
                     request->finding->evidence == EVIDENCE_VERIFIED) &&
                    scatters_stores(trace, &sharing),
    };
}

/* NULL unless one loop of a text that can be parsed begins on the line. */
static const Statement *only_loop_at(Sources *sources, const char *file, int line)
{
    if (!sources_has(sources, file) || sources_has_bare_return(sources, file) ||
        g_str_has_suffix(file, ".rs"))
        return NULL;
    g_autoptr(GPtrArray) loops = sources_loops_at(sources, file, line);
    return loops->len == 1 && !sources_fault_at(sources, file, line) ? loops->pdata[0] : NULL;
}

/* Its `edits` are NULL where the loop is no wavefront that a patch can write. */
static Advice advise_wavefront(Sources *sources, const AdviceRequest *request)
{
    const Statement *loop = request->finding->verdict == VERDICT_DOACROSS && request->tile.rows > 0
                                ? only_loop_at(sources, request->file, request->line)
                                : NULL;
    g_autoptr(GArray) edits = loop ? wavefront_edits(sources, loop, request) : NULL;
    if (!edits || !readings_agree(sources, request, loop, edits, wavefront_edits))
        return (Advice){0};
    Counter counter;
    counter_of_loop(loop, &counter);
    return (Advice){
        .change = g_strdup_printf("Run the nest as a wavefront, in tiles of %d by %d that each "
                                  "wait for the one above; `plan --patch` writes that.",
                                  request->tile.rows, request->tile.columns),
        .edits = g_steal_pointer(&edits),
        .note = g_strdup("Its threads spin while they wait, so give each a core of its own."),
        .collapse = 1,
        .is_descending_wavefront = counter.subtracts,
    };
}

static GArray *edits_of_rewrite(Sources *sources, const Statement *loop,
                                const AdviceRequest *request)
{
    Advice advice = rewrite_loop(sources, request, loop);
    GArray *edits = g_steal_pointer(&advice.edits);
    advice_clear(&advice);
    return edits;
}

static Advice advise_rewrite(Sources *sources, const AdviceRequest *request)
{
    const Statement *loop = only_loop_at(sources, request->file, request->line);
    if (!loop || request->finding->verdict == VERDICT_UNKNOWN || !(request->iteration_seconds > 0))
        return (Advice){0};
    g_autoptr(GPtrArray) loops = sources_loops_at(sources, request->file, request->line);
    Advice advice =
        loop_match_doubt(request, loops) ? (Advice){0} : rewrite_loop(sources, request, loop);
    if (advice.edits && !readings_agree(sources, request, loop, advice.edits, edits_of_rewrite))
        advice_clear(&advice);
    return advice;
}

static Advice advise_as_written(Adviser *adviser, const AdviceRequest *request)
{
    if (!verdict_is_parallel(request->finding->verdict) ||
        (request->file && g_str_has_suffix(request->file, ".rs"))) {
        g_autofree char *remedy = verdict_is_parallel(request->finding->verdict)
                                      ? remedy_for_rust(request->finding)
                                      : remedy_for_dependence(request);
        return change(remedy);
    }
    if (!sources_has(adviser->sources, request->file))
        return change("the profile holds no source that matches the build, so the loop's variables "
                      "were not checked: build with -g, and record with the source in place");
    if (sources_has_bare_return(adviser->sources, request->file))
        return change("some lines of the file end in a bare carriage return: save it with LF or "
                      "CRLF, and record again");
    g_autoptr(GPtrArray) loops = sources_loops_at(adviser->sources, request->file, request->line);
    const char *doubt = sources_fault_at(adviser->sources, request->file, request->line);
    doubt = doubt ? doubt : loop_match_doubt(request, loops);
    if (doubt)
        return change(doubt);
    return advise_on_loop(adviser->sources, request, g_ptr_array_index(loops, 0));
}

static Advice advise(Adviser *adviser, const AdviceRequest *request)
{
    Advice written = advise_as_written(adviser, request);
    if (written.pragma)
        return written;
    Advice edited = advise_wavefront(adviser->sources, request);
    edited = edited.edits ? edited : advise_rewrite(adviser->sources, request);
    if (!edited.edits && !edited.rewrite.is_assumed)
        return written;
    advice_clear(&written);
    return edited;
}

Advice adviser_advise(Adviser *adviser, const AdviceRequest *request)
{
    sources_take_fault(adviser->sources);
    Advice advice = advise(adviser, request);
    const char *fault = sources_take_fault(adviser->sources);
    if (fault && advice_is_ready(&advice)) {
        advice_clear(&advice);
        return change(fault);
    }
    const char *word = advice.pragma ? pragma_defined_word(adviser->sources, advice.pragma) : NULL;
    for (guint index = 0; !word && advice.edits && index < advice.edits->len; index++)
        word = pragma_defined_word(adviser->sources,
                                   g_array_index(advice.edits, LineEdit, index).text);
    if (!word)
        return advice;
    advice_clear(&advice);
    g_autofree char *clash = g_strdup_printf(
        "the macro `%s` would be expanded in the directive: give it another name", word);
    return change(clash);
}

Advice adviser_advise_tasks(Adviser *adviser, const AdviceRequest *request)
{
    sources_take_fault(adviser->sources);
    Advice advice = tasks_advise(adviser->sources, request);
    const char *fault = sources_take_fault(adviser->sources);
    if (!fault && sources_has(adviser->sources, request->file))
        fault = sources_fault_at(adviser->sources, request->file, request->line);
    if (!fault)
        return advice;
    advice_clear(&advice);
    return change(fault);
}

bool adviser_reverse(Adviser *adviser, const char *file, int line, Advice *advice)
{
    const Statement *loop =
        advice->is_reversible && !advice->edits ? only_loop_at(adviser->sources, file, line) : NULL;
    char *head = loop ? head_reversed(adviser->sources, loop) : NULL;
    if (head)
        advice->edits = line_edits_new(&(LineEdit){line, EDIT_REPLACE, .text = head}, 1);
    return head != NULL;
}

char *adviser_extent(Adviser *adviser, const char *file, int line)
{
    const Statement *loop = only_loop_at(adviser->sources, file, line);
    return loop ? extent_of_loop(adviser->sources, loop) : NULL;
}

Neighbours adviser_neighbours(Adviser *adviser, const char *file, int line)
{
    const Statement *loop = only_loop_at(adviser->sources, file, line);
    return loop ? neighbours_of(adviser->sources, loop) : (Neighbours){0};
}

Objection adviser_object(Adviser *adviser, const char *file, int line, const Finding *finding)
{
    const Statement *loop = only_loop_at(adviser->sources, file, line);
    g_autofree char *fault = loop ? loop_form_head_change(loop) : NULL;
    if (!loop || fault)
        return (Objection){0};
    g_autoptr(Trace) trace = trace_loop(adviser->sources, loop);
    g_auto(Sharing) sharing = sharing_decide(adviser->sources, loop, trace, finding);
    return (Objection){sharing.hidden_dependence, sharing.total};
}

GArray *adviser_list_fixes(Adviser *adviser, const AdviceRequest *request)
{
    GArray *fixes = g_array_new(FALSE, FALSE, sizeof(Fix));
    const Statement *loop = only_loop_at(adviser->sources, request->file, request->line);
    if (loop)
        rewrite_list_fixes(adviser->sources, request, loop, fixes);
    return fixes;
}

bool adviser_may_use(Adviser *adviser, const char *file, int line, const char *name)
{
    const Statement *loop = only_loop_at(adviser->sources, file, line);
    if (!loop)
        return true;
    g_autoptr(Trace) trace = trace_loop(adviser->sources, loop);
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = trace->variables->pdata[index];
        if (variable->is_shared && variable->symbol->name == name)
            return true;
    }
    return trace->obstacle != NULL;
}

GArray *adviser_splits(Adviser *adviser, const char *file, int line)
{
    const Statement *loop = only_loop_at(adviser->sources, file, line);
    return loop ? splits_of(adviser->sources, loop) : g_array_new(FALSE, FALSE, sizeof(Split));
}

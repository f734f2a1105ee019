#include "planner/edits/tasks/tasks.h"

#include "planner/edits/hazard/hazard.h"
#include "planner/edits/tasks/entry.h"
#include "planner/edits/tasks/groups.h"
#include "planner/edits/tasks/members.h"
#include "planner/edits/tasks/pieces.h"
#include "planner/edits/tasks/writer.h"
#include "planner/source/expression.h"

#include <string.h>

/* From a name such as `Tree<int>::sum<long>`. Interned. */
static const char *bare_name(const char *function)
{
    g_autoptr(GString) name = g_string_new(NULL);
    int depth = 0;
    for (const char *at = function ? function : ""; *at; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth == 0 && *at == ':')
            g_string_truncate(name, 0);
        else if (depth == 0 && (g_ascii_isalnum(*at) || *at == '_'))
            g_string_append_c(name, *at);
    }
    return g_intern_string(name->str);
}

static GPtrArray *list_hot_callees(const Region *function)
{
    const double hot_share = 0.08;
    GPtrArray *names = g_ptr_array_new();
    for (const Region *part = function->first_child; part; part = part->next_sibling)
        if (part->site.kind == REGION_FUNCTION &&
            part->total.seconds >= hot_share * function->total.seconds)
            g_ptr_array_add(names, (void *)bare_name(part->site.function));
    return names;
}

static const Routine *find_routine(Sources *sources, const AdviceRequest *request)
{
    const char *name = bare_name(request->region->site.function);
    TextPosition position = {request->file, request->line, 0};
    bool is_c = sources_has(sources, request->file) &&
                !sources_has_bare_return(sources, request->file) &&
                !g_str_has_suffix(request->file, ".rs") &&
                !dialect_is_fortran(dialect_of_path(request->file));
    g_autoptr(GPtrArray) units = is_c && *name ? sources_units_if(sources, name) : NULL;
    for (guint i = 0; units && i < units->len; i++) {
        g_autoptr(GPtrArray) named = sources_routines_named(sources, units->pdata[i], name);
        for (guint j = 0; j < named->len; j++) {
            const Routine *routine = named->pdata[j];
            if (routine->body && routine_holds(routine, position))
                return routine;
        }
    }
    return NULL;
}

/* Of the routines that it may run, those that may run it. */
static void find_ways_back(Tasking *tasking)
{
    const GPtrArray *routines = tasking_trace(tasking, tasking->routine->body)->routines;
    tasking->is_recursive = g_ptr_array_find((GPtrArray *)routines, tasking->routine, NULL);
    if (tasking->is_recursive)
        g_hash_table_add(tasking->leads_back, (void *)tasking->routine->name);
    for (guint known = 0; known < g_hash_table_size(tasking->leads_back);) {
        known = g_hash_table_size(tasking->leads_back);
        for (guint i = 0; i < routines->len; i++) {
            const Routine *routine = routines->pdata[i];
            if (routine->name && members_may_be_in(tasking, routine->body, true))
                g_hash_table_add(tasking->leads_back, (void *)routine->name);
        }
    }
}

static TextSpan span_of(TextPosition from, TextPosition to)
{
    return (TextSpan){from.file, from.line, from.column, to.line, to.column};
}

static void add_atomic(TaskLayout *layout, TextPosition from, TextPosition to)
{
    TextSpan span = span_of(from, to);
    g_array_append_val(layout->atomics, span);
}

static void lay_out_group(const Tasking *tasking, const Group *group, TaskLayout *layout)
{
    SpawnGroup laid = {.span = span_of(group->first->position, end_of(group->last)),
                       .first = (int)layout->spawns->len,
                       .count = (int)group->members->len,
                       .is_loop = group->is_loop,
                       .ends_function = group_ends_function(tasking, group)};
    for (guint i = 0; i < group->members->len; i++) {
        const Member *member = member_at(group, i);
        const Statement *statement = member->statement;
        bool is_alone =
            member->result == RESULT_DECLARED || (member->ends_group && !group->is_loop);
        Spawn spawn = {is_alone ? span_of(member->call->position, member->call->end)
                                : span_of(statement->position,
                                          end_of(group->is_loop ? member->tail_end : statement)),
                       member_task(member)};
        g_array_append_val(layout->spawns, spawn);
        if (member->ends_group && !group->is_loop) {
            laid.tail =
                laid.tail.line ? laid.tail : span_of(statement->position, member->call->position);
            laid.span = span_of(group->first->position, member->call->end);
        }
        /* Tails keep their order among themselves, but no task may see what they do. */
        if (member->result == RESULT_LISTED) {
            add_atomic(layout, statement->position, member->call->position);
            add_atomic(layout, member->call->end, end_of(member->tail_end));
        }
    }
    g_array_append_val(layout->groups, laid);
    for (guint i = 0; i < group->board_stores->len; i++) {
        const Statement *store = group->board_stores->pdata[i];
        TextSpan span = span_of(store->position, end_of(store));
        g_array_append_val(layout->copied_stores, span);
    }
    for (guint i = 0; i < group->wide_atomics->len; i++) {
        const Statement *update = group->wide_atomics->pdata[i];
        add_atomic(layout, update->position, end_of(update));
        layout->has_totals = true;
    }
}

/* A parameter that is changed or hidden on the way to a group says nothing there. */
static bool can_measure(Tasking *tasking, const Symbol *parameter)
{
    const Statement *body = tasking->routine->body;
    const TracedVariable *variable = trace_find(tasking_trace(tasking, body), parameter);
    bool can = parameter->type->kind == TYPE_INTEGER && !parameter->type->is_reference &&
               !parameter->type->is_enumeration;
    for (guint i = 0; can && variable && i < variable->uses->len; i++)
        can = traced_use(variable, i)->kind == USE_READ;
    g_autoptr(GPtrArray) all = statements_in(body);
    for (guint i = 0; can && i < all->len; i++) {
        const Symbol *declared = ((const Statement *)all->pdata[i])->symbol;
        can = !declared || declared->name != parameter->name;
    }
    return can;
}

static TaskLayout *lay_out(Tasking *tasking)
{
    const Routine *routine = tasking->routine;
    TaskLayout *layout = task_layout_new();
    layout->function = span_of(routine->position, (TextPosition){.line = routine->end_line});
    layout->is_recursive = tasking->is_recursive;
    for (guint i = 0; i < tasking->groups->len; i++)
        lay_out_group(tasking, tasking->groups->pdata[i], layout);
    for (guint i = 0; i < routine->parameters->len; i++) {
        const Symbol *parameter = routine->parameters->pdata[i];
        if (can_measure(tasking, parameter))
            g_ptr_array_add(layout->measures, (void *)parameter->name);
    }
    return layout;
}

/* Whatever another thread may run must pass what a loop's body must. */
static bool is_free_of_hazards(Tasking *tasking, const AdviceRequest *request,
                               const Statement *statement, const Trace *trace, Sharing *sharing)
{
    hazards_check(&(Review){tasking->sources, request, statement, trace, sharing});
    if (trace->obstacle)
        return tasking_refuse(tasking, "line %d was not checked, since %s",
                              statement->position.line, trace->obstacle);
    return !sharing->changes->len ||
           tasking_refuse(tasking, "%s", (char *)sharing->changes->pdata[0]);
}

static bool check_hazards(Tasking *tasking, const AdviceRequest *request, const GPtrArray *entries,
                          Sharing *sharing)
{
    for (guint i = 0; i < tasking->groups->len; i++) {
        g_autoptr(GArray) pieces = pieces_of(tasking, tasking->groups->pdata[i]);
        for (guint j = 0; j < pieces->len; j++) {
            const Piece *piece = &g_array_index(pieces, Piece, j);
            if (!is_free_of_hazards(tasking, request, piece->statement, piece->trace, sharing))
                return false;
        }
    }
    for (guint i = 0; i < entries->len; i++)
        if (!is_free_of_hazards(tasking, request, entries->pdata[i],
                                tasking_trace(tasking, entries->pdata[i]), sharing))
            return false;
    return true;
}

static char *describe(const Tasking *tasking, const Finding *finding, const char *condition)
{
    GString *text = g_string_new("Make tasks of the calls at line");
    g_autoptr(GString) lines = g_string_new(NULL);
    int count = 0, previous = 0;
    for (guint i = 0; i < tasking->groups->len; i++) {
        const Group *group = tasking->groups->pdata[i];
        for (guint j = 0; j < group->members->len; j++) {
            int line = member_at(group, j)->call->position.line;
            if (line == previous || !(member_overlaps(group, j, finding) ||
                                      (j && member_overlaps(group, j - 1, finding))))
                continue;
            g_string_append_printf(lines, count++ ? ", %d" : "%d", line);
            previous = line;
        }
    }
    g_string_append_printf(text, "%s %s", count > 1 ? "s" : "", lines->str);
    if (condition)
        g_string_append_printf(text, ", while `%s`", condition);
    g_string_append(text, "; `plan --patch` writes that.");
    return g_string_free(text, false);
}

static bool has_tasks(const Tasking *tasking, const Finding *finding)
{
    for (guint i = 0; finding->verdict == VERDICT_TASKS && i < tasking->groups->len; i++)
        if (group_overlaps(tasking->groups->pdata[i], finding))
            return true;
    return false;
}

static char *sentence_of(const char *clause)
{
    return g_strdup_printf("%c%s.", g_ascii_toupper(clause[0]), clause + 1);
}

/* Returns false, with a refusal, where the advice has no edits. */
static bool advise(Tasking *tasking, const AdviceRequest *request, Advice *advice)
{
    static const char MACROS[] =
        "(?-i)^[ \\t]*#[ \\t]*define[ "
        "\\t]+(omp|parallel|single|task|taskwait|shared|firstprivate|atomic)\\b";
    find_ways_back(tasking);
    groups_find(tasking);
    if (!tasking->groups->len)
        return tasking_refuse(tasking,
                              "its parts are not calls that stand side by side: move each into a "
                              "function, and call those one after the other");
    g_clear_pointer(&tasking->refusal, g_free);
    if (tasking->routine->forbids_directives ||
        sources_search(tasking->sources, SOURCES_ALL, MACROS).line)
        return tasking_refuse(tasking,
                              "it is `constexpr`, or a macro has the name of a word of OpenMP's");
    g_autoptr(GPtrArray) entries =
        tasking->is_recursive ? entries_find(tasking) : g_ptr_array_new();
    if (tasking->is_recursive && !entries->len)
        return tasking_refuse(
            tasking,
            "no first call of `%s` can be put in a parallel region: give that call "
            "a statement of its own",
            tasking->routine->name);
    g_auto(Sharing) sharing = sharing_new();
    if (!check_hazards(tasking, request, entries, &sharing))
        return false;
    advice->layout = lay_out(tasking);
    if (!has_tasks(tasking, request->finding))
        return tasking_refuse(tasking,
                              "`kremperf verify` must first show which of its calls can be tasks");
    g_autoptr(GArray) edits = line_edits_new(NULL, 0);
    const char *condition = writer_write(tasking, request->finding, edits);
    if (!edits->len)
        return false;
    for (guint i = 0; i < entries->len; i++)
        entry_write(tasking, entries->pdata[i], edits);
    advice->edits = g_steal_pointer(&edits);
    advice->change = describe(tasking, request->finding, condition);
    advice->note =
        sharing.notes->len ? sentence_of(sharing.notes->pdata[sharing.notes->len - 1]) : NULL;
    return true;
}

Advice tasks_advise(Sources *sources, const AdviceRequest *request)
{
    Advice advice = {.collapse = 1, .balanced = true};
    g_autoptr(GPtrArray) callees = list_hot_callees(request->region);
    g_autoptr(GHashTable) leads_back = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);
    g_autoptr(GHashTable) traces =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)trace_free);
    Tasking tasking = {sources,          find_routine(sources, request),
                       leads_back,       callees,
                       .groups = groups, .traces = traces};
    if (!tasking.routine)
        tasking_refuse(
            &tasking,
            "tasks are written only into named C and C++ functions whose source the profile holds");
    if (!tasking.routine || !advise(&tasking, request, &advice))
        advice.change = sentence_of(tasking.refusal);
    g_free(tasking.refusal);
    return advice;
}

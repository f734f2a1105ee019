/* Puts dependences, evidence and tasks into sentences. */
#include "planner/wording.h"

#include <math.h>

static char *word_position(const SourcePosition *position, const char *home_file)
{
    if (!position->line)
        return g_strdup(position->in_callee ? "a callee" : "the loop");
    if (!position->file || position->file == home_file)
        return g_strdup_printf("line %d", position->line);
    g_autofree char *name = g_path_get_basename(position->file);
    return g_strdup_printf("%s:%d", name, position->line);
}

static char *word_variable(const Dependence *dependence)
{
    static const char *const nameless[] = {
        [STORAGE_REGISTER] = "a value",
        [STORAGE_STACK] = "a local variable",
        [STORAGE_GLOBAL] = "a global variable",
        [STORAGE_HEAP] = "memory behind a pointer",
    };
    return dependence->name ? g_strdup_printf("`%s`", dependence->name)
                            : g_strdup(nameless[dependence->storage]);
}

static char *word_distance(double distance)
{
    if (distance > 1)
        return g_strdup_printf("%.0f iterations later", distance);
    return g_strdup(distance == 1 ? "in the next iteration" : "in a later iteration");
}

char *wording_dependence(const Dependence *dependence, const char *home_file)
{
    g_autofree char *source = word_position(&dependence->source, home_file);
    g_autofree char *sink = word_position(&dependence->sink, home_file);
    g_autofree char *variable = word_variable(dependence);
    g_autofree char *when = word_distance(dependence->distance);
    const char *either = dependence->source.line ? source : sink;
    const char *reduction = reduction_name(dependence->reduction);
    switch (dependence->kind) {
    case DEPENDENCE_FLOW:
        return g_strdup_printf("%s writes %s, %s reads it %s", source, variable, sink, when);
    case DEPENDENCE_ANTI:
        return g_strdup_printf("%s reads %s, %s overwrites it %s", source, variable, sink, when);
    case DEPENDENCE_OUTPUT:
        return g_strdup_printf("%s writes %s, %s overwrites it %s", source, variable, sink, when);
    case DEPENDENCE_EXIT:
        return g_strdup_printf("%s decides whether the next iteration runs",
                               dependence->sink.line ? sink : source);
    case DEPENDENCE_STATE:
        return g_strdup_printf("%s calls %s, which keeps state or does I/O", either,
                               dependence->name ? variable : "a routine");
    case DEPENDENCE_REDUCTION:
        return g_strdup_printf("%s reduces into %s (%s)", either, variable,
                               reduction ? reduction : "operator not known");
    case DEPENDENCE_PRIVATE:
        break;
    }
    return g_strdup_printf("%s uses %s as scratch, so each thread needs its own", either, variable);
}

static void append_count(GString *text, uint64_t count, const char *one, const char *many)
{
    if (count)
        g_string_append_printf(text, ", %" G_GUINT64_FORMAT " %s", count, count == 1 ? one : many);
}

char *wording_evidence(const Finding *finding)
{
    if (finding->evidence == EVIDENCE_NONE)
        return NULL;
    GString *text = g_string_new(evidence_name(finding->evidence));
    if (finding->evidence != EVIDENCE_PROVED) {
        append_count(text, finding->instances, "instance", "instances");
        append_count(text, finding->trials, "trial", "trials");
    }
    return g_string_free(text, FALSE);
}

char *wording_reason(const Finding *finding, const Site *site)
{
    const Dependence *blocker = finding_first_blocker(finding);
    if (blocker && verdict_is_carried(finding->verdict) &&
        (blocker->source.line || !finding->reason))
        return wording_dependence(blocker, site->file);
    if (finding->reason)
        return g_strdup(finding->reason);
    if (finding->verdict != VERDICT_UNKNOWN)
        return g_strdup(verdict_is_carried(finding->verdict) ? "it carries a dependence"
                                                             : "nothing orders its parts");
    return g_strdup(site->kind == REGION_LOOP ? "it was not analysed"
                                              : "no independent calls or loops were found in it");
}

static void append_task(GString *text, const Task *task)
{
    if (task->callee)
        g_string_append_printf(text, "the call of `%s`", task->callee);
    else
        g_string_append(text, "the loop");
    if (task->line)
        g_string_append_printf(text, " at line %d", task->line);
}

static void append_balance(GString *text, const GArray *tasks)
{
    const Task *longest = NULL;
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        if (isnan(task->share))
            continue;
        g_string_append_printf(text, "%s%.0f%%", longest ? " : " : " Balance: ", 100 * task->share);
        if (!longest || task->share > longest->share)
            longest = task;
    }
    if (!longest)
        return;
    g_string_append(text, "; the critical path runs through ");
    append_task(text, longest);
    g_string_append_c(text, '.');
}

static char *word_tasks(const Finding *finding)
{
    const GArray *tasks = finding->tasks;
    if (!tasks || !tasks->len)
        return g_strdup("Put cilk_spawn before its independent calls, and cilk_sync after them.");
    GString *text = g_string_new("Spawn (cilk_spawn) ");
    guint spawned = MAX(tasks->len - 1, 1);
    for (guint i = 0; i < spawned; i++) {
        g_string_append(text, i ? " and " : "");
        append_task(text, &g_array_index(tasks, Task, i));
    }
    if (tasks->len > spawned) {
        g_string_append(text, ", which can run beside ");
        append_task(text, &g_array_index(tasks, Task, spawned));
    }
    g_string_append(text, "; then cilk_sync. Use results only after that.");
    for (guint i = 0; i < finding_dependence_count(finding); i++)
        g_string_append_printf(text, " Give each call its own copy of what line %d replaces.",
                               finding_dependence(finding, i)->sink.line);
    append_balance(text, tasks);
    if (finding->self_parallelism > 1)
        g_string_append_printf(text, " The critical path is %.2g%% of the function's work.",
                               100 / finding->self_parallelism);
    return g_string_free(text, FALSE);
}

static char *word_cilk_clause(const Dependence *dependence, const Site *site)
{
    g_autofree char *position = word_position(&dependence->source, site->file);
    g_autofree char *variable =
        dependence->name ? word_variable(dependence) : g_strdup_printf("what %s writes", position);
    if (dependence->kind == DEPENDENCE_REDUCTION)
        return g_strdup_printf("; make %s a reducer", variable);
    return g_strdup_printf("; give each iteration its own copy of %s", variable);
}

char *wording_cilk_edit(const Finding *finding, const Site *site)
{
    if (site->kind != REGION_LOOP)
        return word_tasks(finding);
    GString *text = g_string_new("Make it a cilk_for, with its temporaries declared in its body");
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        char *clause = word_cilk_clause(finding_dependence(finding, i), site);
        if (g_hash_table_add(said, clause))
            g_string_append(text, clause);
    }
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

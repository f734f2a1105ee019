#include "planner/edits/tasks/condition.h"

#include "planner/edits/line_edit.h"
#include "planner/edits/tasks/declaration.h"

#include <math.h>

enum { GUESSED_DEPTH = 6 };
/* A task that an `if` clause runs at once still costs some hundred instructions. */
static const double LEAST_GRAIN_FOR_CLAUSE = 5000;

static const char *condition_for(const Cutoff *cutoff)
{
    bool is_negative = cutoff->measure[0] == '-';
    g_autofree char *text = g_strdup_printf(
        "%s %s %.0f", cutoff->measure + is_negative,
        is_negative ? "<=" : ">=", (is_negative ? -cutoff->least : cutoff->least) + 0.0);
    return g_intern_string(text);
}

/* A profile's word goes into the source only if it is made of the function's own parameters. */
static bool is_measure_of(const Routine *routine, const Cutoff *cutoff)
{
    if (!cutoff->measure || !isfinite(cutoff->least))
        return false;
    g_auto(GStrv) names = g_strsplit(cutoff->measure + (cutoff->measure[0] == '-'), " - ", 2);
    guint found = 0;
    for (char **name = names; *name; name++)
        for (guint i = 0; i < routine->parameters->len; i++)
            found += g_strcmp0(((const Symbol *)routine->parameters->pdata[i])->name, *name) == 0;
    return found && found == g_strv_length(names);
}

bool condition_choose(Tasking *tasking, const Cutoff *cutoff, SpawnCondition *chosen, GArray *edits)
{
    if (is_measure_of(tasking->routine, cutoff)) {
        chosen->test = condition_for(cutoff);
        chosen->has_serial_copy = cutoff->grain < LEAST_GRAIN_FOR_CLAUSE;
        return true;
    }
    chosen->counter = declaration_fresh_name(tasking->sources, "task_depth");
    chosen->depth = declaration_fresh_name(tasking->sources, "own_depth");
    g_autofree char *condition =
        g_strdup_printf("%s < %d", chosen->counter, cutoff->depth ? cutoff->depth : GUESSED_DEPTH);
    chosen->test = g_intern_string(condition);
    chosen->has_serial_copy = true;
    const Statement *first = tasking->routine->body->body;
    LineEdit edit = {first->position.line, EDIT_ABOVE,
                     g_strdup_printf("static %s int %s;",
                                     tasking->routine->unit->dialect == DIALECT_CXX
                                         ? "thread_local"
                                         : "_Thread_local",
                                     chosen->counter),
                     .file = first->position.file};
    g_array_append_val(edits, edit);
    return first->position.line > tasking->routine->body->position.line ||
           tasking_refuse(tasking, "start the function's body on a new line");
}

/* What the rest of a program does with a variable that a loop writes. */
#include "planner/edits/sharing/fate.h"

#include "planner/accesses/iteration.h"
#include "planner/accesses/path.h"
#include "planner/source/expression.h"

typedef struct {
    Sources *sources;
    const Statement *loop;
    const Trace *trace;
    const TracedVariable *variable;
    Fate fate;
} UseSearch;

static void raise_liveness(Fate *fate, Liveness liveness, int line)
{
    if (liveness <= fate->liveness)
        return;
    fate->liveness = liveness;
    fate->read_line = line;
}

static bool is_changed_in_loop(const TracedVariable *variable, const char *path)
{
    for (guint index = 0; index < variable->uses->len; index++) {
        const Use *use = traced_use(variable, index);
        if (use->kind != USE_READ && paths_overlap(use->path, path))
            return true;
    }
    return false;
}

static bool follows_pointers(const Trace *trace, const Symbol *holder)
{
    if (holder)
        return trace_find(trace, holder) != NULL;
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        for (guint use = 0; use < variable->uses->len; use++)
            if (path_indirections(traced_use(variable, use)->path))
                return true;
    }
    return trace->opaque_callee != NULL;
}

static void weigh_uses(UseSearch *search, const TracedVariable *around)
{
    Fate *fate = &search->fate;
    for (guint index = 0; index < around->uses->len; index++) {
        const Use *use = traced_use(around, index);
        if (path_indirections(use->path))
            continue;
        fate->is_set_elsewhere |= use->kind != USE_READ && !use->is_declaration;
        if (use->kind != USE_WRITE && use->cover != COVER_WHOLE &&
            is_changed_in_loop(search->variable, use->path))
            raise_liveness(
                fate, use->cover == COVER_NONE || !*use->path ? LIVENESS_LIVE : LIVENESS_REFILLED,
                use->position.line);
    }
    for (guint index = 0; index < around->holders->len; index++) {
        const Symbol *holder = g_ptr_array_index(around->holders, index);
        fate->is_set_elsewhere |= !holder;
        fate->is_reached_otherwise |= follows_pointers(search->trace, holder);
        if (!holder || !type_is_number(holder->type))
            raise_liveness(fate, LIVENESS_LIVE, holder ? holder->position.line : 0);
    }
    if (around->is_captured)
        raise_liveness(fate, LIVENESS_LIVE, 0);
}

static void survey(UseSearch *search, const Routine *routine, bool from_entry)
{
    const Symbol *symbol = search->variable->symbol;
    g_autoptr(Trace) trace =
        trace_around(search->sources, routine, search->loop, symbol, from_entry);
    const TracedVariable *around = trace_find(trace, symbol);
    if (trace->obstacle)
        raise_liveness(&search->fate, LIVENESS_LIVE, 0);
    if (!around)
        return;
    search->fate.is_named_elsewhere |= routine != search->loop->routine;
    weigh_uses(search, around);
}

static void weigh_hidden_text(UseSearch *search, bool is_automatic)
{
    const Routine *routine = search->loop->routine;
    const GArray *names = routine->unit->hidden_names;
    for (guint index = 0; index < names->len; index++) {
        const HiddenName *hidden = &g_array_index(names, HiddenName, index);
        TextPosition at = hidden->position;
        if (hidden->name != search->variable->symbol->name || statement_holds(search->loop, at) ||
            (is_automatic && !routine_holds(routine, at)))
            continue;
        search->fate.is_set_elsewhere = true;
        raise_liveness(&search->fate, LIVENESS_LIVE, at.line);
    }
}

/* A global of the file that holds `main`, which no header declares, is that file's own. */
static bool is_open_to_other_files(const Symbol *symbol, const Unit *unit)
{
    bool has_main = false;
    for (guint index = 0; index < unit->routines->len; index++)
        has_main |= word_in(((Routine *)g_ptr_array_index(unit->routines, index))->name, "main");
    return symbol->scope == SCOPE_GLOBAL && (symbol->is_exported || !has_main);
}

Fate fate_of(Sources *sources, const Statement *loop, const Trace *trace,
             const TracedVariable *variable)
{
    const Symbol *symbol = variable->symbol;
    const Routine *home = loop->routine;
    UseSearch search = {
        sources, loop, trace, variable, {.is_set_elsewhere = symbol->initial != NULL}};
    bool is_automatic = symbol_is_automatic(symbol);
    search.fate.is_set_elsewhere |= symbol->scope == SCOPE_PARAMETER;
    survey(&search, home, !is_automatic);
    if (symbol->type->is_reference || symbol->scope == SCOPE_MEMBER || symbol == home->result ||
        (is_automatic && symbol->owner != home)) {
        search.fate.is_set_elsewhere = true;
        raise_liveness(&search.fate, LIVENESS_LIVE, 0);
    }
    const Symbol *referent =
        symbol->type->is_reference && symbol->initial ? expression_root(symbol->initial) : NULL;
    search.fate.is_reached_otherwise |= referent && trace_find(trace, referent);
    if (!is_automatic || dialect_is_fortran(home->unit->dialect)) {
        g_autoptr(GPtrArray) routines = sources_routines_with(sources, home->unit, symbol->name);
        for (guint index = 0; index < routines->len; index++) {
            const Routine *routine = g_ptr_array_index(routines, index);
            if (routine != home && (!symbol->owner || routine->host == symbol->owner ||
                                    (routine == symbol->owner && symbol->is_thread_local)))
                survey(&search, routine, true);
        }
    }
    search.fate.is_open_to_other_files = is_open_to_other_files(symbol, home->unit);
    if (search.fate.is_open_to_other_files)
        raise_liveness(&search.fate, LIVENESS_UNSEEN, 0);
    search.fate.is_read_in_sight = search.fate.liveness > LIVENESS_UNSEEN;
    weigh_hidden_text(&search, is_automatic);
    return search.fate;
}

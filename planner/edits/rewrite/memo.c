/* Puts a memo table behind a lock. The order in which iterations fill a table cannot matter if the
 * routine that owns it returns the same for a hit as for a miss, and its key holds every argument
 * that differs between iterations. A set of what was seen, or a cache with a rounded key, is no
 * such table. */
#include "planner/accesses/path.h"
#include "planner/edits/rewrite/cost.h"
#include "planner/edits/rewrite/hoist.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/memo_form.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/source/expression.h"

typedef struct {
    Draft *draft;
    const Routine *routine;
    GPtrArray *reached; /* the Routines that it may run, and itself */
    bool is_recursive;
    bool shares_more; /* what it calls changes other shared variables, which the lock guards too */
} Memo;

static void find_reached(Memo *memo)
{
    const GArray *entries = memo->draft->trace->entries;
    g_ptr_array_add(memo->reached, (gpointer)memo->routine);
    for (guint done = 0; done < memo->reached->len; done++) {
        for (guint index = 0; index < entries->len; index++) {
            const RoutineEntry *entry = &g_array_index(entries, RoutineEntry, index);
            if (entry->caller == memo->reached->pdata[done] &&
                !g_ptr_array_find(memo->reached, entry->routine, NULL))
                g_ptr_array_add(memo->reached, (gpointer)entry->routine);
        }
    }
    for (guint index = 0; index < memo->draft->trace->calls->len; index++) {
        const ForeignCall *call = traced_call(memo->draft->trace, index);
        memo->shares_more |=
            call->is_opaque && g_ptr_array_find(memo->reached, call->statement->routine, NULL);
    }
}

static uint64_t varying_parameters(const Memo *memo)
{
    const GArray *entries = memo->draft->trace->entries;
    uint64_t varying = 0;
    for (guint index = 0; index < entries->len; index++)
        if (g_array_index(entries, RoutineEntry, index).routine == memo->routine)
            varying |= g_array_index(entries, RoutineEntry, index).varying;
    /* The walk does not follow a recursion, whose calls may change any number. */
    for (guint index = 0; memo->is_recursive && index < memo->routine->parameters->len; index++)
        varying |= (uint64_t)1 << MIN(index, 63);
    return varying;
}

static bool is_reached(const Memo *memo, const Use *use)
{
    return g_ptr_array_find(memo->reached, use->statement->routine, NULL);
}

static bool is_table_use(const TracedVariable *variable, const Use *use, const void *context)
{
    const Memo *memo = context;
    FOR_EACH_USE (other, variable)
        if (other->statement->routine == memo->routine && other->kind != USE_UPDATE &&
            use_changes(other) && (paths_overlap(use->path, other->path) || use == other))
            return true;
    return false;
}

/* Whatever else the routine reads must be the same in every iteration, or its own scratch. */
static bool reads_only_constants(Memo *memo, const MemoForm *form)
{
    FOR_EACH_VARIABLE (variable, memo->draft->trace) {
        FOR_EACH_USE (use, variable) {
            if (!variable->is_shared)
                break;
            bool is_table = is_table_use(variable, use, memo);
            if (is_table && use_changes(use) &&
                (use->statement->routine != memo->routine ||
                 !memo_form_stores(form, use->statement)))
                return false;
            if (is_table || !is_reached(memo, use))
                continue;
            memo->shares_more |= use_changes(use);
            FOR_EACH_USE (other, variable)
                if (use->kind != USE_UPDATE && use->kind != USE_WRITE &&
                    uses_conflict(use, other) &&
                    (!is_reached(memo, other) || use->cover == COVER_NONE))
                    return false;
        }
    }
    return true;
}

static bool is_in_routines(const Memo *memo, SourcePosition position)
{
    for (guint index = 0; index < memo->reached->len; index++)
        if (routine_holds(memo->reached->pdata[index],
                          (TextPosition){position.file, position.line, 0}))
            return true;
    return false;
}

static bool is_under_lock(const MemoForm *form, SourcePosition end)
{
    TextPosition position = {end.file, end.line, 0};
    return form->map ? routine_holds(form->routine, position)
                     : statement_holds(form->store, position);
}

/* A stored value is read outside the lock, but must never change there. A write without a line is
 * in a library or was seen only by its effect, and the text has shown that only the routine stores.
 */
static void settle(const Memo *memo, const MemoForm *form, TracedVariable *table)
{
    Draft *draft = memo->draft;
    for (guint index = finding_dependence_count(&draft->finding); index-- > 0;) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        bool is_tables =
            dependence_names(dependence, table) ||
            (dependence->storage == STORAGE_HEAP && dependence_concerns(dependence, table)) ||
            (!dependence->name &&
             (!dependence->source.line || is_under_lock(form, dependence->source)) &&
             is_under_lock(form, dependence->sink));
        bool is_locked =
            !dependence_blocks(dependence) ||
            ((!dependence->source.line || is_in_routines(memo, dependence->source)) &&
             (dependence->kind == DEPENDENCE_FLOW || is_in_routines(memo, dependence->sink)));
        if (is_tables && is_locked && dependence->kind != DEPENDENCE_STATE &&
            dependence->kind != DEPENDENCE_EXIT)
            remainder_remove_dependence(draft, index);
    }
    remainder_remove_uses(draft, table, is_table_use, memo);
    draft_add_fix(draft, SHARING_VALUE, table->spelling, "put the table in `%s` behind a lock",
                  memo->routine->name);
}

static bool avoids_table(const Expression *call, const void *form)
{
    return !memo_form_is_named_in(form, call);
}

/* Lets other threads use the table while this one works out a missing value. Two may then work out
 * the same one, so the second store must leave alone what the first has handed out. */
static bool unlock_around_work(const Memo *memo, const MemoForm *form, const char *lock)
{
    Draft *draft = memo->draft;
    const Statement *work = form->work;
    if (!work || memo->is_recursive || memo->shares_more ||
        (form->overwrites && memo->routine->result_type->is_reference) ||
        !draft_can_wrap(draft, work))
        return false;
    bool is_own = work != form->store;
    g_autoptr(GPtrArray) calls = hoist_find(draft, work, avoids_table, form);
    if (!is_own && !calls->len)
        return false;
    bool needs_scope = work->parent->kind != STATEMENT_BLOCK;
    g_autofree char *declarations = is_own ? NULL : hoist_write(draft, calls);
    g_autofree char *relock = g_strdup_printf("%s.lock();", lock);
    g_autofree char *opening =
        g_strdup_printf("%s%s.unlock();%s%s%s", needs_scope ? "{\n" : "", lock, is_own ? "" : "\n",
                        is_own ? "" : declarations, is_own ? "" : relock);
    draft_put_before(draft, work, opening);
    if (is_own)
        draft_put_after(draft, work, work, relock);
    if (needs_scope)
        draft_put_after(draft, work, work, "}");
    return true;
}

static bool lock_map(const Memo *memo, const MemoForm *form)
{
    Draft *draft = memo->draft;
    const Statement *first = memo->routine->body->body;
    TextPosition include =
        sources_search(draft->sources, SOURCES_ALL, "^#[ \\t]*include[ \\t]*<(unordered_)?map>");
    if (!draft_can_wrap(draft, first) || include.file != first->position.file)
        return false;
    const char *kind = memo->is_recursive ? "std::recursive_mutex" : "std::mutex";
    const char *mutex = draft_name(draft, "table_mutex"), *lock = draft_name(draft, "table_lock");
    g_autofree char *text = g_strdup_printf("static %s %s;\nstd::unique_lock<%s> %s(%s);", kind,
                                            mutex, kind, lock, mutex);
    draft_put_line(draft, include, EDIT_BELOW, "#include <mutex>");
    draft_put_before(draft, first, text);
    if (!unlock_around_work(memo, form, lock))
        draft->serial_share += cost_of_routine(draft, memo->routine);
    else
        draft->serial_share += cost_of_lookups(draft, memo->routine, memo->reached);
    return true;
}

static bool lock_array(const Memo *memo, const MemoForm *form)
{
    Draft *draft = memo->draft;
    if (memo->is_recursive || !draft_can_wrap(draft, form->store) ||
        draft_source_has(draft, "catch"))
        return false;
    g_autofree char *words = g_strdup_printf("critical(%s_table)", memo->routine->name);
    draft_put_before(draft, form->store, draft_directive(draft, words));
    draft->serial_share +=
        cost_of_routine(draft, memo->routine) + cost_of_atomic(draft, form->store);
    return true;
}

static void lock_routine(Draft *draft, const Routine *routine)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    Memo memo = {draft, routine, reached, false, false};
    bool is_blocked = false;
    FOR_EACH_VARIABLE (variable, draft->trace) {
        bool is_table = false;
        FOR_EACH_USE (use, variable)
            is_table |= variable->is_shared && is_table_use(variable, use, &memo);
        if (is_table)
            g_ptr_array_add(tables, variable);
        is_blocked |= is_table && remainder_is_blocked_by(draft, variable);
    }
    if (!is_blocked)
        return;
    find_reached(&memo);
    for (guint index = 0; index < reached->len; index++)
        memo.is_recursive |= memo_form_calls(reached->pdata[index], routine);
    g_auto(MemoForm) form = memo_form_match(draft->sources, routine, varying_parameters(&memo));
    if (!form.store || !reads_only_constants(&memo, &form) ||
        !(form.map ? lock_map(&memo, &form) : lock_array(&memo, &form)))
        return;
    for (guint index = 0; index < tables->len; index++)
        settle(&memo, &form, tables->pdata[index]);
    draft->hand_offs++;
}

void lock_memo_tables(Draft *draft)
{
    const GPtrArray *routines = draft->trace->routines;
    for (guint index = 0; !dialect_is_fortran(draft->dialect) && index < routines->len; index++) {
        const Routine *routine = routines->pdata[index];
        if (routine->name && routine->body->kind == STATEMENT_BLOCK && !routine->has_goto)
            lock_routine(draft, routine);
    }
}

/* Decides how the threads of a parallel loop share each variable that it uses. */
#include "planner/edits/sharing/sharing.h"

#include "planner/accesses/path.h"
#include "planner/edits/sharing/subject.h"

/* Each thread has its own already, but not the value that the first thread gave it. */
static void decide_thread_local(const Subject *subject)
{
    Fate fate = subject_fate(subject);
    bool is_scratch = subject->own.first->kind == USE_WRITE && fate.liveness != LIVENESS_LIVE;
    for (guint index = 0; index < subject->variable->uses->len; index++) {
        const Use *use = traced_use(subject->variable, index);
        is_scratch &=
            use->kind == USE_WRITE || use->cover != COVER_NONE || path_indirections(use->path) > 0;
    }
    bool is_constant = !subject->own.write && !subject->pointed.write && !fate.is_set_elsewhere &&
                       !fate.is_open_to_other_files;
    if (!is_scratch && !is_constant)
        subject_refuse(subject,
                       "each thread has its own `%s`, and the others lack the first one's value: "
                       "copy it to a shared variable before the loop",
                       subject->name);
}

static bool is_regular(const Use *use)
{
    return use->variation == VARIATION_INDEXED && use->is_uniform && use->kind != USE_PASSED;
}

/* In `a[i] = a[i - 1] + 1` the compiler keeps the value in a register and never loads it. That
 * looks like a counter, which leaves the machine code parallel where the source is not. */
static bool check_neighbours(const Subject *subject)
{
    const TracedVariable *variable = subject->variable;
    for (guint one = 0; one < variable->uses->len; one++) {
        const Use *write = traced_use(variable, one);
        for (guint other = 0; use_writes(write) && is_regular(write) && other < variable->uses->len;
             other++) {
            const Use *use = traced_use(variable, other);
            if (is_regular(use) && prints_cross(write->address, use->address) &&
                paths_overlap(write->path, use->path)) {
                g_autofree char *dependence = g_strdup_printf(
                    "line %d uses an element of `%s` that another iteration writes at line %d, "
                    "though the compiled code need not",
                    use->position.line, subject->name, write->position.line);
                subject->sharing->hidden_dependence = g_intern_string(dependence);
                subject_refuse(subject, "%s: compute it from the index", dependence);
                return false;
            }
        }
    }
    return true;
}

static void decide(const Subject *subject)
{
    const UseSummary *own = &subject->own;
    TypeKind kind = subject->type->kind;
    if (subject->variable == subject->trace->index) {
        decide_index(subject);
        return;
    }
    /* hazard/status.c accounts for the C library's own. */
    if (word_in(subject->name, "errno") && !symbol_is_automatic(subject->variable->symbol))
        return;
    bool may_be_carried =
        subject->claim.is_reduced || subject->finding->verdict == VERDICT_DOACROSS;
    if (!subject->variable->is_shared || (!may_be_carried && !check_neighbours(subject)))
        return;
    if (subject->variable->symbol->is_binding) {
        subject_refuse(subject,
                       "clang cannot share the structured binding `%s` among threads: make it a "
                       "plain variable",
                       subject->name);
        return;
    }
    if (subject->variable->symbol->is_thread_local && own->first) {
        decide_thread_local(subject);
        return;
    }
    if (own->write || (own->passed && !subject->type->is_const)) {
        if (kind <= TYPE_POINTER && (!own->has_parts || !own->write))
            decide_scalar(subject);
        else
            decide_aggregate(subject);
    }
    decide_pointee(subject);
}

/* A pointer's target is one even where no clause can name it. */
static bool is_total(const Subject *subject, guint first_clause)
{
    const GArray *clauses = subject->sharing->clauses;
    for (guint index = first_clause; index < clauses->len; index++)
        if (g_array_index(clauses, Clause, index).kind == CLAUSE_REDUCTION)
            return true;
    return subject->variable->is_shared && subject->pointed.operation &&
           subject->pointed.fixed_write && subject->pointed.fixed_write->is_uniform;
}

/* Scratch on the stack that matched nothing is the compiler's own, unless a store could be to it.
 */
static void check_unmatched(const Subject *subject, const Dependence *unmatched,
                            bool has_doubtful_store)
{
    if (!unmatched || (unmatched->storage != STORAGE_GLOBAL && unmatched->storage != STORAGE_HEAP &&
                       !has_doubtful_store && !subject->trace->opaque_callee))
        return;
    g_autofree char *what =
        unmatched->name ? g_strdup_printf("`%s`", unmatched->name) : g_strdup("memory");
    g_autofree char *file =
        g_path_get_basename(unmatched->source.file ? unmatched->source.file : "");
    g_autofree char *where = unmatched->source.file
                                 ? g_strdup_printf(" at %s:%d", file, unmatched->source.line)
                                 : g_strdup("");
    subject_refuse(subject,
                   "all iterations write the same %s%s, which the loop's text does not name: give "
                   "each thread its own%s",
                   what, where,
                   unmatched->kind == DEPENDENCE_REDUCTION ? ", and merge them after the loop"
                                                           : "");
}

/* A compiler may also turn "set it where..." into a maximum. */
static void check_reduction_found(const Subject *subject)
{
    const Sharing *sharing = subject->sharing;
    bool is_found = sharing->changes->len > 0 || subject->finding->verdict != VERDICT_REDUCTION;
    for (guint index = 0; index < sharing->clauses->len; index++)
        is_found |= g_array_index(sharing->clauses, Clause, index).kind >= CLAUSE_CONDITIONAL;
    if (!is_found)
        subject_refuse(subject, "the machine code holds a reduction that the text does not show: "
                                "find the variable, and add a `reduction` clause by hand");
}

/* Whether a store to it in text that was left out would need no other clause than it has. */
static bool tolerates_store(const Subject *subject, const HiddenName *hidden)
{
    const GArray *clauses = subject->sharing->clauses;
    const Unit *unit = subject->loop->routine->unit;
    bool is_in_loop = statement_holds(subject->loop, hidden->position);
    for (guint index = 0; is_in_loop && index < clauses->len; index++) {
        const Clause *clause = &g_array_index(clauses, Clause, index);
        if (clause->variable->symbol->name == hidden->name)
            return clause->kind <= CLAUSE_LASTPRIVATE;
    }
    for (guint index = 0; index < subject->trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(subject->trace->variables, index);
        const Routine *owner = variable->symbol->owner;
        if (variable->symbol->name != hidden->name ||
            (owner && !routine_holds(owner, hidden->position)))
            continue;
        return !variable->is_shared || use_summary(variable, false).has_indexed_write ||
               use_summary(variable, true).write;
    }
    /* In a callee, any other name is one that the left-out text declares. */
    return !is_in_loop && !g_hash_table_contains(unit->globals, hidden->name) &&
           !word_in(hidden->name, "throw longjmp static");
}

static void check_hidden_text(const Subject *subject)
{
    const Statement *loop = subject->loop;
    const GArray *names = loop->routine->unit->hidden_names;
    for (guint index = 0; index < names->len; index++) {
        const HiddenName *hidden = &g_array_index(names, HiddenName, index);
        TextPosition at = hidden->position;
        if (hidden->is_written && trace_reaches(subject->trace, loop, at) &&
            !tolerates_store(subject, hidden)) {
            subject_refuse(subject,
                           "whether line %d (`%s`) is compiled depends on a macro that the text "
                           "does not define: remove the condition, or write the clauses by hand",
                           at.line, hidden->name);
            return;
        }
    }
}

/* Other options may leave out the store that makes a variable scratch, and only read it. */
static void allow_for_guesses(const Subject *subject)
{
    const GArray *branches = subject->loop->routine->unit->guessed_branches;
    GArray *clauses = subject->sharing->clauses;
    bool has_guess = false;
    for (guint index = 0; index < branches->len; index++)
        has_guess |= trace_reaches(subject->trace, subject->loop,
                                   g_array_index(branches, TextPosition, index));
    for (guint index = 0; has_guess && index < clauses->len; index++) {
        Clause *clause = &g_array_index(clauses, Clause, index);
        if (clause->kind == CLAUSE_PRIVATE &&
            fate_of(subject->sources, subject->loop, subject->trace, clause->variable)
                .is_set_elsewhere)
            clause->kind = CLAUSE_FIRSTPRIVATE;
    }
}

Sharing sharing_new(void)
{
    return (Sharing){
        .clauses = g_array_new(FALSE, FALSE, sizeof(Clause)),
        .changes = g_ptr_array_new_with_free_func(g_free),
        .refused = g_ptr_array_new(),
        .refusals = g_array_new(FALSE, FALSE, sizeof(guint)),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
}

Sharing sharing_decide(Sources *sources, const Statement *loop, const Trace *trace,
                       const Finding *finding)
{
    Sharing sharing = sharing_new();
    g_autoptr(Claims) claims = claims_match(finding, trace);
    Subject subject = {
        .sources = sources,
        .loop = loop,
        .trace = trace,
        .finding = finding,
        .dialect = loop->routine->unit->dialect,
        .sharing = &sharing,
    };
    bool has_doubtful_store = false;
    for (guint index = 0; index < trace->variables->len; index++) {
        const TracedVariable *variable = g_ptr_array_index(trace->variables, index);
        subject.variable = variable;
        subject.type = variable->symbol->type;
        subject.name = variable->spelling;
        subject.claim = claims_on(claims, variable);
        subject.own = use_summary(variable, false);
        subject.pointed = use_summary(variable, true);
        guint earlier = sharing.clauses->len;
        guint refusals = sharing.changes->len;
        decide(&subject);
        if (sharing.changes->len > refusals) {
            g_ptr_array_add(sharing.refused, (gpointer)variable);
            g_array_append_val(sharing.refusals, refusals);
        }
        if (is_total(&subject, earlier))
            sharing.total = g_intern_string(subject.name);
        has_doubtful_store |=
            variable->is_shared && sharing.clauses->len == earlier &&
            ((subject.own.unknown_write && subject.own.has_parts) || subject.own.passed ||
             subject.pointed.unknown_write || subject.pointed.passed);
    }
    check_unmatched(&subject, claims_unmatched(claims), has_doubtful_store);
    check_reduction_found(&subject);
    check_hidden_text(&subject);
    allow_for_guesses(&subject);
    return sharing;
}

void sharing_clear(Sharing *sharing)
{
    g_clear_pointer(&sharing->clauses, g_array_unref);
    g_clear_pointer(&sharing->changes, g_ptr_array_unref);
    g_clear_pointer(&sharing->refused, g_ptr_array_unref);
    g_clear_pointer(&sharing->refusals, g_array_unref);
    g_clear_pointer(&sharing->notes, g_ptr_array_unref);
}

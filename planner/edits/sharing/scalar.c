/* Decides how a loop shares a scalar that it writes. The text settles this by itself. */
#include "planner/accesses/path.h"
#include "planner/edits/sharing/subject.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

void decide_index(const Subject *subject)
{
    const Symbol *symbol = subject->variable->symbol;
    if (subject->own.writes > 1) {
        subject_refuse(subject, "the body changes the index `%s`: leave that to the loop's head",
                       subject->name);
        return;
    }
    if (!subject->variable->is_shared)
        return;
    if (symbol->scope == SCOPE_MEMBER || symbol->is_thread_local ||
        (symbol->type->is_reference && !dialect_is_fortran(subject->dialect))) {
        subject_refuse(subject,
                       "`%s` cannot be the index of a parallel loop: count with a local variable",
                       subject->name);
        return;
    }
    Fate fate = subject_fate(subject);
    if (!subject_takes_clause(subject, &fate) || fate.liveness == LIVENESS_DEAD)
        return;
    if (!fate.is_read_in_sight || loop_surely_runs(subject->loop))
        subject_add(subject, CLAUSE_LASTPRIVATE, subject->name, NULL);
    else
        subject_refuse(
            subject,
            "the index `%s` may be read after the loop, and OpenMP leaves it unset when "
            "there are no iterations: count with a new variable, and work out `%s` after "
            "the loop",
            subject->name, subject->name);
}

static bool is_arithmetic(const Subject *subject)
{
    return type_is_number(subject->type) ||
           (subject->type->kind == TYPE_UNKNOWN && dialect_is_fortran(subject->dialect));
}

/* The amount that every iteration adds once, as text; otherwise NULL. */
static char *linear_step(const Subject *subject)
{
    const Use *write = subject->own.write;
    bool counts = subject->type->kind == TYPE_INTEGER ||
                  (subject->type->kind == TYPE_POINTER && !subject->type->name &&
                   !dialect_is_fortran(subject->dialect));
    Counter counter;
    int64_t value = 0;
    if (subject->own.writes != 1 || !write->step || !write->is_unconditional || write->is_aliased ||
        !counts || subject->type->is_reference ||
        subject->variable->symbol->scope == SCOPE_MEMBER ||
        counter_of_loop(subject->loop, &counter) != COUNTER_FOUND ||
        expression_mentions(subject->loop->value, subject->variable->symbol) ||
        expression_mentions(counter.step, subject->variable->symbol) ||
        expression_mentions(counter.start, subject->variable->symbol))
        return NULL;
    const Symbol *stride = write->step->symbol;
    const TracedVariable *traced = stride ? trace_find(subject->trace, stride) : NULL;
    if (!expression_constant(write->step, &value) &&
        !(traced && stride->type->kind == TYPE_INTEGER && !use_summary(traced, false).write))
        return NULL;
    g_autofree char *text = expression_format(write->step);
    if (!text || !write->subtracts)
        return g_steal_pointer(&text);
    return g_strdup_printf(write->step->first ? "-(%s)" : "-%s", text);
}

/* The first use that may see what an earlier iteration wrote, or NULL. A value that either every
 * iteration or none sets is safe to read, so long as nothing sets it afterwards. */
static const Use *carried_use(const Subject *subject, bool *needs_first_value)
{
    const Use *doubtful = NULL;
    for (guint index = 0; index < subject->variable->uses->len; index++) {
        const Use *use = traced_use(subject->variable, index);
        if (path_indirections(use->path))
            continue;
        if (use->kind != USE_WRITE && use->cover == COVER_NONE)
            return use;
        if (use->kind != USE_WRITE && use->cover == COVER_PARTIAL && !doubtful)
            doubtful = use;
        if (doubtful && use_writes(use))
            return doubtful;
    }
    *needs_first_value = doubtful != NULL;
    return NULL;
}

static void refuse_carried(const Subject *subject, const Use *use)
{
    const Use *write = subject->own.write;
    const char *name = subject->name;
    /* An integer may be a counter, and a read on another line may follow a write after all. */
    if (subject->type->kind == TYPE_REAL && use == subject->own.first &&
        use->position.line == write->position.line) {
        g_autofree char *dependence = g_strdup_printf(
            "line %d updates `%s`, whose running value is used, though the compiled code need not",
            write->position.line, name);
        subject->sharing->hidden_dependence = g_intern_string(dependence);
    }
    if (write->kind == USE_UPDATE && word_in(write->operation, "+") &&
        subject->type->kind != TYPE_REAL)
        subject_refuse(subject,
                       "`%s` counts on from one iteration to the next (line %d): compute it "
                       "from the index at the top of the body",
                       name, write->position.line);
    else
        subject_refuse(subject,
                       "line %d may read the `%s` that an earlier iteration left: set it at "
                       "the top of the body, or, for a best value and its place, keep one for each "
                       "thread and compare them in a `critical` block",
                       use->position.line, name);
}

typedef struct {
    const Symbol *symbol;
    bool is_found;
} CounterSearch;

static void note_counter(const Statement *statement, void *context)
{
    CounterSearch *search = context;
    Counter counter;
    search->is_found |= statement->kind == STATEMENT_LOOP &&
                        counter_of_loop(statement, &counter) == COUNTER_FOUND &&
                        counter.symbol == search->symbol;
}

/* Fortran makes the index of each inner loop private by itself. */
static bool is_private_by_rule(const Subject *subject)
{
    CounterSearch search = {subject->variable->symbol, false};
    if (dialect_is_fortran(subject->dialect))
        statement_visit(subject->loop->body,
                        &(SyntaxVisitor){.statement = note_counter, .context = &search});
    return search.is_found;
}

static bool is_always_named(const TracedVariable *variable)
{
    for (guint index = 0; index < variable->uses->len; index++)
        if (traced_use(variable, index)->is_aliased && !*traced_use(variable, index)->path)
            return false;
    return true;
}

static void privatise(const Subject *subject, const Fate *fate, bool needs_first_value)
{
    const char *name = subject->name;
    bool may_be_class = subject->dialect == DIALECT_CXX && subject->type->kind == TYPE_UNKNOWN;
    if (fate->liveness == LIVENESS_DEAD) {
        if (needs_first_value || (may_be_class && fate->is_set_elsewhere))
            subject_add(subject, CLAUSE_FIRSTPRIVATE, name, NULL);
        else if (!is_private_by_rule(subject))
            subject_add(subject, CLAUSE_PRIVATE, name, NULL);
    } else if (subject->variable->final_cover == COVER_WHOLE || subject->own.is_uniform) {
        /* With no iterations, what is copied out may be a copy that nothing set. */
        if (needs_first_value || subject->variable->final_cover != COVER_WHOLE ||
            (fate->is_set_elsewhere && !loop_surely_runs(subject->loop)))
            subject_add(subject, CLAUSE_FIRSTPRIVATE, name, NULL);
        subject_add(subject, CLAUSE_LASTPRIVATE, name, NULL);
    } else if (!needs_first_value && type_is_number(subject->type) &&
               is_always_named(subject->variable) && !word_in(subject->type->name, "character") &&
               subject->variable->symbol->scope != SCOPE_MEMBER) {
        subject_add(subject, CLAUSE_CONDITIONAL, name, NULL);
    } else {
        subject_refuse(subject,
                       "only some iterations set `%s`, and it may be read after the loop: "
                       "use a variable that is declared inside the loop",
                       name);
    }
}

/* Code that is not at hand may only read it, or may use it as scratch. A copy suits both. */
static void decide_passed(const Subject *subject)
{
    const Claim *claim = &subject->claim;
    bool may_be_scratch =
        subject->variable->symbol->scope == SCOPE_LOCAL && type_is_number(subject->type);
    if (!claim->is_scratch && !claim->is_reduced && !may_be_scratch)
        return;
    Fate fate = subject_fate(subject);
    bool is_written = claim->is_scratch || claim->is_reduced || !fate.is_set_elsewhere;
    if (claim->is_reduced || (is_written && fate.liveness != LIVENESS_DEAD))
        subject_refuse(subject,
                       "the call at line %d may change `%s`: pass it a variable that is declared "
                       "inside the loop",
                       subject->own.passed->position.line, subject->name);
    else if (is_written ? subject_takes_clause(subject, &fate)
                        : fate.liveness == LIVENESS_DEAD && !fate.is_reached_otherwise &&
                              !subject->variable->outside_mention.line)
        subject_add(subject,
                    fate.is_set_elsewhere || !type_is_number(subject->type) ? CLAUSE_FIRSTPRIVATE
                                                                            : CLAUSE_PRIVATE,
                    subject->name, NULL);
}

void decide_scalar(const Subject *subject)
{
    if (!subject->own.write) {
        decide_passed(subject);
        return;
    }
    Fate fate = subject_fate(subject);
    if (!subject_takes_clause(subject, &fate))
        return;
    g_autofree char *step = linear_step(subject);
    bool needs_first_value = false;
    const Use *carried = carried_use(subject, &needs_first_value);
    if (subject->own.operation && is_arithmetic(subject))
        subject_add(subject, CLAUSE_REDUCTION, subject->name, subject->own.operation);
    else if (step)
        subject_add(subject, CLAUSE_LINEAR, subject->name, step);
    else if (subject->own.operation && subject->type->kind == TYPE_UNKNOWN)
        subject_refuse(subject,
                       "`%s` may be of a class, which needs `#pragma omp declare reduction`; if it "
                       "is a number, `reduction(%s:%s)` is enough",
                       subject->name, subject->own.operation, subject->name);
    else if (carried)
        refuse_carried(subject, carried);
    else
        privatise(subject, &fate, needs_first_value);
}

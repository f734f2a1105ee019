/* A minimum or a maximum that is kept with the index at which it first lies, and perhaps with other
 * values of that iteration. Each thread keeps its own best, and the lower index breaks a tie. */
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/sharing/fate.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

typedef struct {
    Draft *draft;
    const Statement *branch;
    GPtrArray *assignments; /* of Expression */
    const Symbol *best, *place;
    const char *comparison; /* of the new value with the best */
    bool is_plain;
} Extreme;

static void gather_action(Extreme *extreme, const Expression *action)
{
    if (expression_is(action, EXPRESSION_BINARY, ",")) {
        gather_action(extreme, action->first);
        gather_action(extreme, action->first->next);
        return;
    }
    extreme->is_plain &= action && action->kind == EXPRESSION_ASSIGN && !action->text &&
                         action->first->kind == EXPRESSION_NAME && action->first->symbol;
    g_ptr_array_add(extreme->assignments, (gpointer)action);
}

static void gather_assignments(Extreme *extreme, const Statement *body)
{
    for (const Statement *one = body->kind == STATEMENT_BLOCK ? body->body : body; one;
         one = body->kind == STATEMENT_BLOCK ? one->next : NULL) {
        extreme->is_plain &= one->kind == STATEMENT_EXPRESSION;
        gather_action(extreme, one->value);
    }
}

/* Finds `value < best` among the terms of a conjunction, where the branch assigns just that. */
static void find_comparison(Extreme *extreme, const Expression *test)
{
    if (expression_is(test, EXPRESSION_BINARY, "&&")) {
        find_comparison(extreme, test->first);
        find_comparison(extreme, test->first->next);
    }
    for (guint index = 0;
         expression_is(test, EXPRESSION_BINARY, "< >") && index < extreme->assignments->len;
         index++) {
        const Expression *target = ((const Expression *)extreme->assignments->pdata[index])->first;
        const Expression *value = target->next;
        bool is_left = expression_equal(test->first, value);
        const Type *own = target->symbol->type, *given = expression_type(value);
        /* A value that is rounded as it is stored may beat itself. */
        if (expression_equal(is_left ? test->first->next : test->first, target) &&
            (is_left || expression_equal(test->first->next, value)) && type_is_number(own) &&
            own->kind == given->kind && own->bytes == given->bytes &&
            own->is_unsigned == given->is_unsigned) {
            extreme->best = target->symbol;
            extreme->comparison = is_left ? test->text : comparison_mirrored(test->text);
        }
    }
}

/* Only the branch uses it: one store, and for the best value one load. */
static bool is_kept_only_here(const Extreme *extreme, const Symbol *symbol)
{
    const Draft *draft = extreme->draft;
    const TracedVariable *variable = trace_find(draft->trace, symbol);
    if (!variable || variable->uses->len != 1U + (symbol == extreme->best) ||
        !symbol_is_automatic(symbol) || symbol->type->is_reference || symbol->is_overlaid ||
        symbol->is_binding || variable->outside_mention.line ||
        (symbol->type->kind > TYPE_POINTER && draft->dialect != DIALECT_C) ||
        symbol->type->kind == TYPE_UNKNOWN)
        return false;
    FOR_EACH_USE (use, variable)
        if (!statement_is_inside(use->statement, extreme->branch))
            return false;
    return !fate_of(draft->sources, draft->loop, draft->trace, variable).is_reached_otherwise;
}

static bool matches(Extreme *extreme, const Counter *counter)
{
    const Statement *branch = extreme->branch;
    if (branch->otherwise || branch->setup || !branch->value || !branch->body)
        return false;
    gather_assignments(extreme, branch->body);
    if (!extreme->is_plain)
        return false;
    find_comparison(extreme, branch->value);
    for (guint index = 0; index < extreme->assignments->len; index++) {
        const Expression *target = ((const Expression *)extreme->assignments->pdata[index])->first;
        const Type *type = target->symbol->type;
        if (!is_kept_only_here(extreme, target->symbol))
            return false;
        if (expression_is_variable(expression_uncast(target->next), counter->symbol) &&
            type->kind == TYPE_INTEGER && type->bytes >= (int)sizeof(int))
            extreme->place = target->symbol;
    }
    return extreme->best && extreme->place && extreme->best != extreme->place;
}

static void write_merge(const Extreme *extreme)
{
    Draft *draft = extreme->draft;
    g_autoptr(GString) stores = g_string_new(NULL);
    const char *all_best = NULL, *all_place = NULL;
    g_string_append(draft->region_clauses, " firstprivate(");
    for (guint index = 0; index < extreme->assignments->len; index++) {
        const Symbol *symbol =
            ((const Expression *)extreme->assignments->pdata[index])->first->symbol;
        const char *all = draft_point_to(draft, symbol->name);
        all_best = symbol == extreme->best ? all : all_best;
        all_place = symbol == extreme->place ? all : all_place;
        g_string_append_printf(draft->region_clauses, "%s%s", index ? "," : "", symbol->name);
        g_string_append_printf(stores, "%s*%s = %s", index ? ", " : "", all, symbol->name);
        remainder_settle(draft, (TracedVariable *)trace_find(draft->trace, symbol), NULL, NULL,
                         ~(1U << DEPENDENCE_EXIT | 1U << DEPENDENCE_STATE));
        draft_add_fix(draft, SHARING_VALUE, symbol->name,
                      "give each thread its own `%s`, and let the lower `%s` break a tie",
                      extreme->best->name, extreme->place->name);
    }
    g_string_append_c(draft->region_clauses, ')');
    const char *best = extreme->best->name;
    draft_add(draft, SPOT_CLOSING, "%s\nif (%s %s *%s || (%s == *%s && %s < *%s))\n%s%s;",
              draft_directive(draft, "critical"), best, extreme->comparison, all_best, best,
              all_best, extreme->place->name, all_place, draft->indent, stores->str);
    draft->needs_rising_order = true;
}

static void note_branch(const Statement *statement, void *context)
{
    Draft *draft = context;
    Counter counter;
    int64_t step = 0, start = 0;
    g_autoptr(GPtrArray) assignments = g_ptr_array_new();
    Extreme extreme = {draft, statement, assignments, .is_plain = true};
    /* A negative index would wrap in an unsigned place. */
    if (statement->kind == STATEMENT_IF && statement->routine == draft->loop->routine &&
        counter_of_loop(draft->loop, &counter) == COUNTER_FOUND && !counter.subtracts &&
        expression_constant(counter.step, &step) && step > 0 && matches(&extreme, &counter) &&
        (!extreme.place->type->is_unsigned || counter.symbol->type->is_unsigned ||
         (expression_constant(counter.start, &start) && start >= 0)))
        write_merge(&extreme);
}

void merge_extremes(Draft *draft)
{
    if (!dialect_is_fortran(draft->dialect) && !draft->is_walked)
        statement_visit(draft->loop->body,
                        &(SyntaxVisitor){.statement = note_branch, .context = draft});
}

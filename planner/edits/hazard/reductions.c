/* A `reduction` clause starts each thread from the operator's identity, and regroups the terms.
 * That keeps the answer only where the update, in its types, is associative. */
#include "planner/edits/hazard/checks.h"
#include "planner/source/expression.h"

/* Beyond this many terms, a sum in single precision depends on their order in its fifth digit. */
static const double MOST_SINGLE_PRECISION_TERMS = 1e5;
static const char SINGLE_SUM[] =
    "so long a sum in single precision depends on its order: accumulate in double";

static bool is_constant(const Expression *expression, const char *texts)
{
    return expression && word_in(expression->kind == EXPRESSION_CALL ? expression_callee(expression)
                                                                     : expression->text,
                                 texts);
}

/* What the machine code shows of the same reduction, or NULL. */
static const Dependence *compiled_as(const Review *review, const Clause *clause)
{
    const Finding *finding = review->request->finding;
    for (guint index = 0; index < finding_dependence_count(finding); index++) {
        const Dependence *dependence = finding_dependence(finding, index);
        if (dependence->kind == DEPENDENCE_REDUCTION &&
            dependence->name == clause->variable->symbol->name)
            return dependence;
    }
    return NULL;
}

/* A compiler may turn a count into a maximum or a bitwise fold, but mixes up none of these. */
static const char *operator_fault(const Dependence *compiled, const char *operation)
{
    static const char *const SPELLINGS[] = {
        [REDUCTION_SUM] = "+",       [REDUCTION_PRODUCT] = "*", [REDUCTION_MIN] = "min max",
        [REDUCTION_MAX] = "min max", [REDUCTION_XOR] = "^",
    };
    const char *spellings = compiled ? SPELLINGS[compiled->reduction] : NULL;
    return spellings && word_in(operation, "+ * ^ min max") && !word_in(operation, spellings)
               ? "the compiled code folds it with another operator than the text shows: write the "
                 "operator out, without a macro"
               : NULL;
}

/* The build may have given a macro in its type another meaning, which the machine code shows. */
static bool is_single(const Type *type, const Dependence *compiled)
{
    bool is_shown = compiled && compiled->bytes && !compiled->is_array;
    return type->kind == TYPE_REAL &&
           (is_shown ? compiled->bytes : (uint64_t)type->bytes) == sizeof(float);
}

static bool is_long_sum(const Review *review, const Clause *clause)
{
    return word_in(clause->argument, "+") &&
           review->request->finding->trip_count > MOST_SINGLE_PRECISION_TERMS;
}

static const char *type_fault(const Review *review, const Type *type, const char *operation)
{
    if (type->is_enumeration && review->loop->routine->unit->dialect == DIALECT_CXX)
        return "OpenMP has no reduction for an enumeration: reduce an integer, and convert it";
    if (word_in(type->name, "_Atomic character"))
        return "OpenMP has no reduction for its type: reduce a plain number";
    if (word_in(type->name, "bool") && word_in(operation, "+ * ^"))
        return "each step rounds it to true or false: write the update with `||` or `&&`";
    return NULL;
}

static const char *start_fault(const Expression *initial, const char *operation)
{
    if (word_in(operation, "min max") && is_constant(initial, "NAN nan nanf quiet_NaN"))
        return "it starts as a NaN, which the threads' results may not replace: start from an "
               "infinity";
    if (word_in(operation, "+") && expression_is(initial, EXPRESSION_UNARY, "-") &&
        is_constant(initial->first, "0.0 0."))
        return "it starts as -0, and each thread would add +0 to that: start from 0";
    return NULL;
}

static const char *update_fault(const Review *review, const Type *type, const Use *use)
{
    bool is_extreme = word_in(use->operation, "min max");
    if (!use->term)
        return NULL;
    if (type->kind == TYPE_INTEGER && word_in(use->operation, "+ *") &&
        expression_is_fractional(use->term))
        return "each step truncates it to an integer: convert the term first, or keep a real total";
    if (dialect_is_fortran(review->loop->routine->unit->dialect) || !is_extreme)
        return NULL;
    if (type->kind == TYPE_INTEGER && !type->is_unsigned &&
        expression_unsigned_bytes(use->term) >= type->bytes && word_in(use->operation, "max"))
        return "it is compared as unsigned, so nothing would exceed the negative value that a "
               "thread starts from: give it the type of the values";
    if (type->kind != TYPE_INTEGER && use->takes_nan &&
        expression_type(use->term)->kind != TYPE_INTEGER)
        return "as written, a NaN makes it forget all earlier values: exchange the operands, so "
               "that a failed comparison keeps it, or use `fmin` or `fmax`";
    return NULL;
}

static const char *fault_of(const Review *review, const Clause *clause)
{
    const Symbol *symbol = clause->variable->symbol;
    const Type *type = type_innermost(symbol->type);
    const Dependence *compiled = compiled_as(review, clause);
    if (is_long_sum(review, clause) && is_single(type, compiled))
        return SINGLE_SUM;
    const char *fault = type_fault(review, type, clause->argument);
    fault = fault ? fault : operator_fault(compiled, clause->argument);
    fault = fault ? fault : start_fault(symbol->initial, clause->argument);
    for (guint index = 0; !fault && index < clause->variable->uses->len; index++)
        fault = update_fault(review, type, traced_use(clause->variable, index));
    return fault;
}

void check_reductions(const Review *review)
{
    const GArray *clauses = review->sharing->clauses;
    for (guint index = 0; index < clauses->len; index++) {
        const Clause *clause = &g_array_index(clauses, Clause, index);
        if (clause->kind != CLAUSE_REDUCTION)
            continue;
        const char *fault = fault_of(review, clause);
        if (fault)
            review_refuse(review, "no clause can reduce `%s`, because %s",
                          clause->variable->spelling, fault);
        else if (word_in(clause->argument, "min max") &&
                 type_innermost(clause->variable->symbol->type)->kind == TYPE_REAL)
            review_note(review, "a minimum or maximum must not start as a NaN, and may be either "
                                "zero where 0 ties with -0");
    }
}

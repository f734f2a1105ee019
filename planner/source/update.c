/* Recognises the statements that fold a value into a variable, and the counter of a loop. */
#include "planner/source/update.h"

#include "planner/source/expression.h"

#include <math.h>

static bool add_term(Update *update, const Expression *term, bool is_subtracted)
{
    if (update->term_count == UPDATE_MAX_TERMS)
        return false;
    update->subtracts |= update->term_count == 0 && is_subtracted;
    update->terms[update->term_count++] = term;
    return true;
}

static bool match_choice(const Expression *test, const Expression *chosen, const Expression *other,
                         Update *update);

static const Expression *returned_value(const Statement *statement)
{
    statement = statement ? statement_unwrapped(statement) : NULL;
    return statement && statement->kind == STATEMENT_RETURN ? statement->value : NULL;
}

/* Where a function only takes the minimum or maximum of its two parameters, the one that it
 * returns when its test fails is the target. Otherwise the operation is NULL. */
static Update update_of_function(const Routine *function)
{
    const Statement *first = function->body ? function->body->body : NULL;
    if (!first || function->parameters->len != 2)
        return (Update){0};
    const Expression *choice = returned_value(first);
    const Expression *parts[3] = {0};
    if (choice && choice->kind == EXPRESSION_CHOICE) {
        parts[0] = choice->first;
        parts[1] = parts[0]->next;
        parts[2] = parts[1]->next;
    } else if (first->kind == STATEMENT_IF) {
        parts[0] = first->value;
        parts[1] = returned_value(first->body);
        parts[2] = returned_value(first->otherwise ? first->otherwise : first->next);
    }
    for (int side = 1; side <= 2; side++)
        if (!parts[side] || !g_ptr_array_find(function->parameters, parts[side]->symbol, NULL))
            return (Update){0};
    Update update = {.target = parts[2]};
    return parts[0] && match_choice(parts[0], parts[1], parts[2], &update) ? update : (Update){0};
}

/* The argument that a call of a minimum or maximum returns where either is a NaN. NULL where it
 * returns the other one, or where the language leaves that open. */
static const Expression *unordered_choice(const Expression *call)
{
    guint position = 0;
    if (call->function)
        g_ptr_array_find(call->function->parameters,
                         update_of_function(call->function).target->symbol, &position);
    else if (!word_in(expression_callee(call), "min max"))
        return NULL;
    return position && call->first->next ? call->first->next->next : call->first->next;
}

/* The reduction that an operator or a call takes part in, or NULL. */
static const char *operation_of(const Expression *expression, const Expression *target)
{
    static const char *const CALLS[][2] = {
        {"min fmin fminf fminl min0 amin1 dmin1", "min"},
        {"max fmax fmaxf fmaxl max0 amax1 dmax1", "max"},
        {"iand", "&"},
        {"ior", "|"},
        {"ieor", "^"},
    };
    if (expression->function)
        return update_of_function(expression->function).operation;
    const char *callee = expression_callee(expression);
    for (size_t index = 0; callee && index < G_N_ELEMENTS(CALLS); index++)
        if (expression->first->kind == EXPRESSION_NAME && word_in(callee, CALLS[index][0]))
            return g_intern_static_string(CALLS[index][1]);
    if (expression->kind != EXPRESSION_BINARY && expression->kind != EXPRESSION_ASSIGN)
        return NULL;
    if (word_in(expression->text, "- +"))
        return g_intern_static_string("+");
    if (word_in(expression->text, "/") && expression_type(target)->kind == TYPE_REAL)
        return g_intern_static_string("*");
    return word_in(expression->text, "* & | ^ && ||") ? expression->text : NULL;
}

static bool has_effects(const Expression *expression)
{
    bool found = expression->kind == EXPRESSION_ASSIGN || expression->kind == EXPRESSION_CALL;
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        found |= has_effects(operand);
    return found;
}

/* Looks for the target among the operands of one operation, and takes the others as terms. */
static bool find_target(const Expression *expression, Update *update)
{
    if (expression_equal(expression, update->target))
        return true;
    if (expression->kind == EXPRESSION_ASSIGN ||
        operation_of(expression, update->target) != update->operation)
        return false;
    const Expression *first = expression->first;
    first = expression->kind == EXPRESSION_CALL ? first->next : first;
    bool inverts = word_in(expression->text, "- /");
    for (const Expression *holder = first; holder; holder = inverts ? NULL : holder->next) {
        int earlier_terms = update->term_count;
        bool fits = find_target(holder, update);
        /* Whether `&&` evaluates its other side would depend on the thread's own copy. */
        for (const Expression *term = first; fits && term; term = term->next)
            fits = term == holder || (add_term(update, term, inverts) &&
                                      !(word_in(update->operation, "&& ||") && holder == first &&
                                        term->kind == EXPRESSION_ASSIGN));
        if (fits && expression->kind == EXPRESSION_CALL && word_in(update->operation, "min max"))
            update->takes_nan |=
                unordered_choice(expression) && unordered_choice(expression) != holder;
        if (fits)
            return true;
        update->term_count = earlier_terms;
    }
    return false;
}

/* The target takes `value` where the test comes out as `when`. */
static bool match_extreme(const Expression *test, const Expression *value, bool when,
                          Update *update)
{
    if (!expression_is(test, EXPRESSION_BINARY, "< > <= >="))
        return false;
    const Expression *left = test->first;
    const Expression *right = left->next;
    bool value_is_left = expression_equal(left, value) && expression_equal(right, update->target);
    if (!value_is_left &&
        !(expression_equal(right, value) && expression_equal(left, update->target)))
        return false;
    bool takes_smaller = (test->text[0] == '<') == (value_is_left == when);
    update->operation = g_intern_static_string(takes_smaller ? "min" : "max");
    update->takes_nan = !when;
    return add_term(update, value, false);
}

static bool match_choice(const Expression *test, const Expression *chosen, const Expression *other,
                         Update *update)
{
    bool keeps_when_true = expression_equal(chosen, update->target);
    if (!keeps_when_true && !expression_equal(other, update->target))
        return false;
    const Expression *value = keeps_when_true ? other : chosen;
    if (match_extreme(test, value, !keeps_when_true, update))
        return true;
    update->operation = operation_of(value, update->target);
    return update->operation && find_target(value, update) && add_term(update, test, false);
}

bool update_of_assignment(const Expression *assignment, Update *update)
{
    if (!assignment || assignment->kind != EXPRESSION_ASSIGN)
        return false;
    const Expression *value = assignment->first->next;
    *update = (Update){.target = assignment->first, .assignment = assignment};
    update->operation = operation_of(assignment->text ? assignment : value, update->target);
    if (assignment->text)
        return update->operation && add_term(update, value, word_in(assignment->text, "-"));
    if (update->operation)
        return find_target(value, update);
    if (value->kind == EXPRESSION_CHOICE)
        return match_choice(value->first, value->first->next, value->first->next->next, update);
    if (!word_in(expression_callee(value), "fma fmaf fmal") || expression_operand_count(value) != 4)
        return false;
    const Expression *factor = value->first->next;
    update->operation = g_intern_static_string("+");
    return add_term(update, factor, false) && add_term(update, factor->next, false) &&
           find_target(factor->next->next, update);
}

bool update_of_branch(const Statement *branch, Update *update)
{
    const Statement *action = statement_unwrapped(branch->body);
    const Expression *assignment = action->value;
    if (branch->otherwise || branch->setup || action->kind != STATEMENT_EXPRESSION || !assignment ||
        assignment->kind != EXPRESSION_ASSIGN || assignment->text || !branch->value)
        return false;
    const Expression *value = assignment->first->next;
    *update = (Update){.target = assignment->first};
    if (match_extreme(branch->value, value, true, update))
        return true;
    /* In `if (guard && x < least)`, the guard is one more thing that is read. */
    const Expression *guard = branch->value->first;
    return expression_is(branch->value, EXPRESSION_BINARY, "&&") &&
           ((match_extreme(guard->next, value, true, update) && add_term(update, guard, false)) ||
            (!has_effects(guard->next) && match_extreme(guard, value, true, update) &&
             add_term(update, guard->next, false)));
}

static bool match_start(const Statement *setup, Counter *counter)
{
    const Expression *value = setup->value;
    if (setup->kind == STATEMENT_DECLARATION) {
        counter->symbol = setup->symbol;
        counter->start = value;
    } else if (value && value->kind == EXPRESSION_ASSIGN && !value->text &&
               value->first->kind == EXPRESSION_NAME && !value->is_parenthesised) {
        counter->symbol = value->first->symbol;
        counter->start = value->first->next;
    }
    return counter->symbol && counter->start && counter->start->kind != EXPRESSION_LIST;
}

CounterMatch counter_of_loop(const Statement *loop, Counter *counter)
{
    *counter = (Counter){0};
    if (loop->kind != STATEMENT_LOOP || loop->loop != LOOP_FOR ||
        !match_start(statement_unwrapped(loop->setup), counter))
        return COUNTER_BAD_START;
    const Expression *test = loop->value;
    if (!expression_is(test, EXPRESSION_BINARY, "< > <= >= !="))
        return COUNTER_BAD_TEST;
    bool is_left = expression_is_variable(test->first, counter->symbol);
    counter->bound = is_left ? test->first->next : test->first;
    counter->comparison = is_left ? test->text : comparison_mirrored(test->text);
    if ((!is_left && !expression_is_variable(test->first->next, counter->symbol)) ||
        expression_mentions(counter->bound, counter->symbol))
        return COUNTER_BAD_TEST;
    Update update;
    if (!update_of_assignment(loop->step, &update) || !word_in(update.operation, "+") ||
        update.term_count != 1 || !expression_is_variable(update.target, counter->symbol) ||
        expression_mentions(update.terms[0], counter->symbol))
        return COUNTER_BAD_STEP;
    counter->step = update.terms[0];
    counter->subtracts = update.subtracts;
    return COUNTER_FOUND;
}

bool loop_surely_runs(const Statement *loop)
{
    return loop->loop == LOOP_DO_WHILE || counter_constant_trips(loop) > 0;
}

double counter_constant_trips(const Statement *loop)
{
    Counter counter;
    int64_t start = 0;
    int64_t bound = 0;
    int64_t step = 0;
    if (counter_of_loop(loop, &counter) != COUNTER_FOUND ||
        !expression_constant(counter.start, &start) ||
        !expression_constant(counter.bound, &bound) || !expression_constant(counter.step, &step) ||
        step == 0)
        return NAN;
    return ((double)bound - (double)start) / (counter.subtracts ? -(double)step : (double)step);
}

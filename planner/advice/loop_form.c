/* Checks that a loop has a form that OpenMP takes. */
#include "planner/advice/loop_form.h"

#include "planner/advice/expression.h"
#include "planner/advice/update.h"

static const char *range_change(const Statement *loop)
{
    const Type *type = expression_type(loop->value);
    if (type->kind == TYPE_ARRAY || type->kind == TYPE_SEQUENCE ||
        word_in(type->name, "span string_view"))
        return NULL;
    if (type->kind == TYPE_COLLECTION)
        return "threads cannot jump into this container: gather pointers to its elements in a "
               "vector, "
               "and loop over that";
    return "the range may have no random access: loop over an index";
}

static bool is_countable(const Counter *counter)
{
    const Type *type = counter->symbol->type;
    if (type->kind == TYPE_UNKNOWN)
        return expression_type(counter->start)->kind == TYPE_INTEGER &&
               expression_type(counter->step)->kind == TYPE_INTEGER;
    return type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
}

static const char *counter_change(const Statement *loop)
{
    Counter counter;
    int64_t step = 0;
    switch (counter_of_loop(loop, &counter)) {
    case COUNTER_BAD_START:
        return "OpenMP needs the head to set one index, as in `int i = 0`: move the rest above the "
               "loop, or compute it from the index in the body";
    case COUNTER_BAD_TEST:
        return "OpenMP needs the test to compare the bare index with a bound, as in `i < n - 1`: "
               "work out the bound before the loop";
    case COUNTER_BAD_STEP:
        return "OpenMP needs the head to step the index alone, by a fixed amount: count the trips "
               "with a new index, and compute the rest from it in the body";
    case COUNTER_FOUND:
        break;
    }
    if (!is_countable(&counter) || expression_type(counter.step)->kind == TYPE_REAL)
        return "OpenMP needs an integer, a pointer or a random-access iterator for an index: count "
               "with an integer, and compute the value from it";
    if (expression_type(counter.bound)->kind == TYPE_REAL)
        return "OpenMP needs an integer bound: convert it before the loop";
    if (loop->value->is_parenthesised)
        return "remove the parentheses around the loop's test, which OpenMP does not take";
    if (word_in(counter.comparison, "!=") &&
        !(expression_constant(counter.step, &step) && step == 1))
        return "OpenMP takes `!=` only with a step of one: test with `<` or `>`";
    return NULL;
}

static const char *kind_change(const Statement *loop)
{
    bool is_fortran = dialect_is_fortran(loop->routine->unit->dialect);
    if (loop->loop == LOOP_RANGE)
        return range_change(loop);
    if (loop->loop == LOOP_FOR)
        return counter_change(loop);
    if (loop->loop == LOOP_CONCURRENT)
        return "write this as a plain `do`, which can take a directive";
    return is_fortran
               ? "OpenMP needs the number of trips at the start: write this as a counted `do`"
               : "OpenMP needs the number of trips at the start: write this as a counted `for`";
}

char *loop_form_head_change(const Statement *loop)
{
    if (loop->directive)
        return g_strdup_printf("the directive `%s` already applies here: build with -fopenmp if it "
                               "is OpenMP's, or remove it",
                               loop->directive);
    for (const Routine *routine = loop->routine; routine; routine = routine->host)
        if (routine->forbids_directives)
            return g_strdup_printf("a pure, elemental or constexpr routine can hold no directive: "
                                   "remove that word from `%s`",
                                   routine->name);
    const char *change = kind_change(loop);
    if (!change && !loop->starts_line)
        change = "put the loop at the start of a line of its own, so that a pragma can go above it";
    return g_strdup(change);
}

char *loop_form_body_change(const Trace *trace)
{
    if (trace->departure)
        return g_strdup_printf(
            "line %d leaves the loop early, which OpenMP forbids: set a flag there, "
            "go on to the next iteration, and act on the flag after the loop",
            trace->departure->position.line);
    if (trace->obstacle)
        return g_strdup_printf("%s: check by hand which variables the loop shares",
                               trace->obstacle);
    return NULL;
}

const Statement *loop_form_collapsible(const Statement *loop, const Trace *outermost)
{
    const Statement *inner = statement_unwrapped(loop->body);
    Counter counter;
    if (loop->loop != LOOP_FOR || inner->kind != STATEMENT_LOOP || inner->loop != LOOP_FOR ||
        inner->directive || counter_change(inner))
        return NULL;
    counter_of_loop(inner, &counter);
    bool is_rectangular = trace_is_fixed(outermost, counter.start) &&
                          trace_is_fixed(outermost, counter.bound) &&
                          trace_is_fixed(outermost, counter.step);
    return is_rectangular ? inner : NULL;
}

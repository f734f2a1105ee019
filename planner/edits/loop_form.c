/* Checks that a loop has a form that OpenMP takes. */
#include "planner/edits/loop_form.h"

#include "planner/accesses/library_table.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

#include <math.h>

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

static void note_effect(const Expression *expression, void *has_effect)
{
    static const char QUERIES[] = "strlen strnlen atoi atol begin end ssize distance next prev "
                                  "lround omp_get_max_threads sysconf";
    const char *callee = expression_callee(expression);
    bool is_foreign = callee && expression->first->kind == EXPRESSION_NAME &&
                      !expression->first->symbol && !expression->function;
    *(bool *)has_effect |= expression->kind == EXPRESSION_ASSIGN ||
                           (is_foreign && !library_is_pure(callee) && !word_in(callee, QUERIES) &&
                            !g_str_has_prefix(expression->first->spelling, "std::numeric_limits"));
}

static bool has_effects(const Counter *counter)
{
    bool has_effect = false;
    SyntaxVisitor visitor = {.expression = note_effect, .context = &has_effect};
    expression_visit(counter->start, &visitor);
    expression_visit(counter->bound, &visitor);
    expression_visit(counter->step, &visitor);
    return has_effect;
}

static bool is_zero(const Expression *expression)
{
    int64_t value = 0;
    return expression_constant(expression, &value) && value == 0;
}

static bool looks_negative(const Expression *expression)
{
    int64_t value = 0;
    return expression_constant(expression, &value) ? value < 0 : word_in(expression->text, "-");
}

/* OpenMP converts the bound to the index's type, and works out the trips in that type. C compares
 * in the wider or unsigned type, and lets the index wrap. */
static bool types_change_trips(const Counter *counter)
{
    const Type *index = counter->symbol->type;
    const Type *bound = expression_type(counter->bound);
    int unsigned_bytes = expression_unsigned_bytes(counter->bound);
    int64_t first = 0;
    int64_t last = 0;
    bool is_narrow = index->bytes < (int)sizeof(int);
    if (index->kind != TYPE_INTEGER)
        return false;
    if (word_in(counter->comparison, "!=") && (index->is_unsigned || is_narrow))
        return counter->subtracts ? !is_zero(counter->bound)
                                  : !is_zero(counter->start) && index->bytes < (int)sizeof(long);
    if (!index->is_unsigned && unsigned_bytes >= index->bytes)
        return looks_negative(counter->start) && !expression_unsigned_bytes(counter->start);
    if (!expression_constant(counter->bound, &last))
        return index->is_unsigned && bound->is_signed && !unsigned_bytes &&
               (is_narrow || bound->bytes > index->bytes);
    if (index->is_unsigned)
        return last < 0 || (last == 0 && word_in(counter->comparison, ">="));
    return index->bytes < (int)sizeof(long) && expression_constant(counter->start, &first) &&
           fabs((double)last - (double)first) >= exp2(index->bytes * CHAR_BIT - 1);
}

/* For a C or C++ head that OpenMP may take, and then run in another way. */
static const char *meaning_change(const Counter *counter)
{
    int64_t step = 1;
    if (!expression_constant(counter->step, &step))
        step = word_in(counter->step->text, "-") && !counter->step->first->next ? -1 : 1;
    bool descends = counter->subtracts != (step < 0);
    if (word_in(counter->comparison, descends ? "< <=" : "> >="))
        return "the index moves away from its bound, so the loop ends only when it wraps, and "
               "OpenMP would run no trips: count upwards, and compute this index in the body";
    if (has_effects(counter))
        return "the head may have side effects, and OpenMP may evaluate it any number of times: "
               "work out its start, bound and step before the loop";
    if (types_change_trips(counter))
        return "the index may wrap, or its bound may not fit its type, and OpenMP would then count "
               "other trips than C: give both one signed type that is wide enough";
    return NULL;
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
    if (expression_mentions(counter.start, counter.symbol))
        return "the index starts from its own value, which a thread's copy lacks: save the start "
               "in another variable before the loop";
    if (expression_type(counter.bound)->kind == TYPE_REAL ||
        expression_is_fractional(counter.bound))
        return "OpenMP needs an integer bound: convert it before the loop";
    if (loop->value->is_parenthesised)
        return "remove the parentheses around the loop's test, which OpenMP does not take";
    if (word_in(counter.comparison, "!=") &&
        !(expression_constant(counter.step, &step) && step == 1))
        return "OpenMP takes `!=` only with a step of one: test with `<` or `>`";
    return dialect_is_fortran(loop->routine->unit->dialect) ? NULL : meaning_change(&counter);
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

char *loop_form_place_change(const Statement *loop)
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
    return loop->starts_line ? NULL
                             : g_strdup("put the loop at the start of a line of its own, so that a "
                                        "pragma can go above it");
}

char *loop_form_head_change(const Statement *loop)
{
    char *change = loop_form_place_change(loop);
    return change ? change : g_strdup(kind_change(loop));
}

char *loop_form_body_change(const Trace *trace)
{
    if (trace->departure)
        return g_strdup_printf(
            "line %d leaves the loop early, which OpenMP forbids: set a flag there, "
            "go on to the next iteration, and act on the flag after the loop",
            trace->departure->position.line);
    if (trace->fault)
        return g_strdup(trace->fault);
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

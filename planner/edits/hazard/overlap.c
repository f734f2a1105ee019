/* A pragma applies to every caller, sampled or not. This finds the calls that plainly pass one
 * array twice, so that an iteration's store lands on an element which a near one uses. */
#include "planner/edits/hazard/checks.h"
#include "planner/source/expression.h"
#include "planner/source/update.h"

#include <math.h>

/* Where the trips are not known, a longer shift is taken to separate two parts of an array. */
static const double LONGEST_SHIFT = 64;

/* `base + offset`. */
typedef struct {
    const Expression *base;
    double offset;
} Shifted;

/* `parameter[index + offset]`. */
typedef struct {
    guint parameter;
    double offset;
    bool is_written;
} Access;

typedef struct {
    const Review *review;
    const Symbol *index;
    GArray *accesses;       /* of Access */
    const Expression *call; /* that makes two of them meet */
} Overlaps;

static Shifted shifted_of(const Expression *expression)
{
    const Expression *sum = expression->kind == EXPRESSION_ADDRESS ? expression->first : expression;
    bool is_sum = sum == expression ? expression_is(sum, EXPRESSION_BINARY, "+ -")
                                    : sum->kind == EXPRESSION_INDEX;
    int64_t offset = 0;
    if (!is_sum || !expression_constant(sum->first->next, &offset))
        return (Shifted){expression, 0};
    Shifted shifted = shifted_of(sum->first);
    shifted.offset += word_in(sum->text, "-") ? -(double)offset : (double)offset;
    return shifted;
}

static void note_access(const Expression *expression, void *context)
{
    Overlaps *overlaps = context;
    Access access = {.is_written = expression->kind == EXPRESSION_ASSIGN};
    const Expression *element = access.is_written ? expression->first : expression;
    if (element->kind != EXPRESSION_INDEX || !element->first->next ||
        !g_ptr_array_find(overlaps->review->loop->routine->parameters, element->first->symbol,
                          &access.parameter))
        return;
    Shifted subscript = shifted_of(element->first->next);
    access.offset = subscript.offset;
    if (expression_is_variable(subscript.base, overlaps->index))
        g_array_append_val(overlaps->accesses, access);
}

/* Its base is NULL where the call has too few arguments. */
static Shifted place_at(const Expression *call, const Access *access)
{
    const Expression *argument = call->first->next;
    for (guint skipped = 0; argument && skipped < access->parameter; skipped++)
        argument = argument->next;
    Shifted place = argument ? shifted_of(argument) : (Shifted){0};
    place.offset += access->offset;
    return place;
}

static void note_call(const Expression *call, void *context)
{
    Overlaps *overlaps = context;
    const Access *accesses = (const Access *)overlaps->accesses->data;
    double trips = overlaps->review->request->finding->trip_count;
    for (guint one = 0; one < overlaps->accesses->len; one++) {
        Shifted store = place_at(call, &accesses[one]);
        for (guint other = 0; accesses[one].is_written && other < overlaps->accesses->len;
             other++) {
            Shifted use = place_at(call, &accesses[other]);
            double distance = fabs(store.offset - use.offset);
            if (accesses[one].parameter != accesses[other].parameter && store.base && use.base &&
                expression_root(store.base) && expression_equal(store.base, use.base) &&
                distance > 0 && distance < (isnan(trips) ? LONGEST_SHIFT : trips))
                overlaps->call = call;
        }
    }
}

void check_overlaps(const Review *review)
{
    const Routine *routine = review->loop->routine;
    Counter counter;
    int64_t step = 0;
    if (!routine->name || dialect_is_fortran(routine->unit->dialect) ||
        counter_of_loop(review->loop, &counter) != COUNTER_FOUND ||
        !expression_constant(counter.step, &step) || step != 1)
        return;
    g_autoptr(GArray) accesses = g_array_new(FALSE, FALSE, sizeof(Access));
    Overlaps overlaps = {review, counter.symbol, accesses, NULL};
    statement_visit(review->loop->body,
                    &(SyntaxVisitor){.expression = note_access, .context = &overlaps});
    if (accesses->len)
        sources_visit_calls(review->sources, routine, note_call, &overlaps);
    if (overlaps.call)
        review_refuse(review,
                      "the call at %s passes overlapping arrays, so its iterations depend on each "
                      "other: give that caller a serial copy of `%s`",
                      review_place(review, overlaps.call->position), routine->name);
}

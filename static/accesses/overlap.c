/* Whether two accesses can touch the same byte. Accesses to distinct objects cannot. With the
 * strides as numbers, the rest is one linear equation over bounded integers, which the GCD test and
 * branch and bound settle in a few steps for array subscripts.
 *
 * Needs both addresses to have the same symbolic part; otherwise the answer is "may", as it is
 * where the search runs too long. Triangular bounds are taken as rectangles here; a trace is exact
 * for those. */
#include "static/accesses/sites.h"

#include <stdlib.h>

enum { MAX_TERMS = 2 * LINEAR_TERMS + 3, MAX_STEPS = 512 };
/* More iterations than any loop runs, yet small enough to multiply. */
#define MANY (INT64_C(1) << 40)

typedef __int128 Wide;

/* Is there a sum of factor * (0 to last), one for each term, from `low` to `high`? */
typedef struct {
    Spread terms[MAX_TERMS];
    int count;
    Wide low, high;
    Wide reach[MAX_TERMS + 1]; /* the largest sum of the terms from each on */
    int64_t divisor[MAX_TERMS + 1];
    int steps;
} Equation;

static void add_term(Equation *equation, Wide factor, int64_t last)
{
    last = MIN(last, MANY);
    if (factor < 0) {
        factor = -factor;
        equation->low += factor * last;
        equation->high += factor * last;
    }
    if (factor == 0 || last <= 0)
        return;
    int place = 0;
    while (place < equation->count && equation->terms[place].factor > factor)
        place++;
    if (place < equation->count && equation->terms[place].factor == factor) {
        equation->terms[place].last += last;
        return;
    }
    memmove(&equation->terms[place + 1], &equation->terms[place],
            (equation->count++ - place) * sizeof(Spread));
    equation->terms[place] = (Spread){(int64_t)MIN(factor, INT64_MAX), last};
}

static Wide floor_divide(Wide dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

static bool search(Equation *equation, int index, Wide low, Wide high)
{
    low = MAX(low, 0);
    high = MIN(high, equation->reach[index]);
    if (low > high || index == equation->count)
        return low <= high;
    if (floor_divide(high, equation->divisor[index]) * equation->divisor[index] < low)
        return false;
    Spread term = equation->terms[index];
    Wide least = -floor_divide(equation->reach[index + 1] - low, term.factor);
    for (Wide times = MAX(least, 0); times <= term.last && times * term.factor <= high; times++)
        if (++equation->steps > MAX_STEPS ||
            search(equation, index + 1, low - times * term.factor, high - times * term.factor))
            return true;
    return false;
}

static bool is_solvable(Equation *equation)
{
    equation->reach[equation->count] = 0;
    equation->divisor[equation->count] = 0;
    for (int i = equation->count - 1; i >= 0; i--) {
        Spread term = equation->terms[i];
        equation->reach[i] = equation->reach[i + 1] + (Wide)term.factor * term.last;
        equation->divisor[i] = greatest_common_divisor(term.factor, equation->divisor[i + 1]);
    }
    return search(equation, 0, equation->low, equation->high);
}

/* The accesses overlap if their addresses differ by less than their sizes. The caller adds the
 * terms for the loop's own iterations. */
static void start_equation(Equation *equation, const AccessSite *first, const AccessSite *second)
{
    Wide gap = (Wide)second->symbols.constant - first->symbols.constant;

    equation->count = equation->steps = 0;
    equation->low = gap - first->size + 1;
    equation->high = gap + second->size - 1;
    for (int i = 0; i < first->spread_count; i++)
        add_term(equation, first->spreads[i].factor, first->spreads[i].last);
    for (int i = 0; i < second->spread_count; i++)
        add_term(equation, -(Wide)second->spreads[i].factor, second->spreads[i].last);
}

/* `later` runs in iteration t + 1 + d, for some d of 0 or more. */
static bool may_follow(const AccessSite *earlier, const AccessSite *later)
{
    if (later->last_iteration < 1)
        return false;
    Equation equation;
    start_equation(&equation, earlier, later);
    equation.low += later->stride;
    equation.high += later->stride;
    add_term(&equation, (Wide)earlier->stride - later->stride,
             MIN(earlier->last_iteration, later->last_iteration - 1));
    add_term(&equation, -(Wide)later->stride, later->last_iteration - 1);
    return is_solvable(&equation);
}

static bool is_named(Origin origin)
{
    return origin.kind == ORIGIN_STACK || origin.kind == ORIGIN_GLOBAL ||
           origin.kind == ORIGIN_FRESH;
}

/* A function's arguments cannot point into its own frame, or to what it allocates. */
static bool is_out_of_reach(const Graph *graph, const AccessSite *own, const AccessSite *other)
{
    if (own->origin.kind != ORIGIN_STACK && own->origin.kind != ORIGIN_FRESH)
        return false;
    if (!own->value && own->slot >= 0 && !graph_slot(graph, own->slot)->escapes)
        return other->origin.kind != ORIGIN_STACK || other->is_unbounded;
    const Value *root = graph_value(graph, other->origin.root);
    return other->origin.kind == ORIGIN_POINTER && root->op.opcode == OP_INPUT &&
           root->block == 0 && other->is_affine;
}

static bool are_comparable(const AccessSite *first, const AccessSite *second)
{
    return !first->is_unbounded && !second->is_unbounded &&
           linear_same_terms(&first->symbols, &second->symbols);
}

static bool are_apart(const Graph *graph, const AccessSite *first, const AccessSite *second)
{
    if (!intervals_meet(first->bytes, second->bytes))
        return true;
    if (interval_is_bounded(first->bytes) && interval_is_bounded(second->bytes) &&
        first->is_affine && second->is_affine && are_comparable(first, second))
        return false;
    if (is_out_of_reach(graph, first, second) || is_out_of_reach(graph, second, first))
        return true;
    if (!is_named(first->origin) || !is_named(second->origin))
        return false;
    if (first->origin.kind != second->origin.kind)
        return (first->origin.root || first->object.owner) &&
               (second->origin.root || second->object.owner);
    if (first->origin.kind == ORIGIN_FRESH)
        return false; /* a phi may have joined several allocations */
    if (first->origin.root != second->origin.root)
        return first->origin.kind == ORIGIN_GLOBAL && first->origin.root && second->origin.root;
    return first->object.owner && second->object.owner &&
           (first->object.end <= second->object.begin || second->object.end <= first->object.begin);
}

static bool may_meet_exactly(const AccessSite *first, const AccessSite *second)
{
    Equation equation;
    start_equation(&equation, first, second);
    add_term(&equation, first->stride, first->last_iteration);
    add_term(&equation, -(Wide)second->stride, second->last_iteration);
    return is_solvable(&equation);
}

bool sites_may_meet(const Graph *graph, const AccessSite *first, const AccessSite *second)
{
    return !are_apart(graph, first, second) &&
           (!are_comparable(first, second) || may_meet_exactly(first, second));
}

bool sites_may_conflict(const Graph *graph, const AccessSite *first, const AccessSite *second)
{
    return sites_may_meet(graph, first, second) &&
           (!are_comparable(first, second) || may_follow(first, second) ||
            may_follow(second, first));
}

bool sites_share_object(const Graph *graph, const AccessSite *first, const AccessSite *second)
{
    if (!sites_may_meet(graph, first, second))
        return false;
    if (are_comparable(first, second) ||
        (interval_is_bounded(first->bytes) && interval_is_bounded(second->bytes)))
        return true;
    if (linear_same_terms(&first->address, &second->address)) {
        Wide gap = (Wide)second->address.constant - first->address.constant;
        bool is_one_record = first->origin.kind == ORIGIN_POINTER && first->address.count == 1 &&
                             first->address.factors[0] == 1;
        if (is_one_record)
            return gap < first->size && -gap < second->size;
    }
    return first->origin.kind == second->origin.kind && first->origin.kind != ORIGIN_NUMBER &&
           first->origin.root == second->origin.root;
}

int64_t sites_distance(const AccessSite *earlier, const AccessSite *later)
{
    if (!are_comparable(earlier, later) || earlier->spread_count || later->spread_count ||
        earlier->stride != later->stride || earlier->is_partial || later->is_partial)
        return -1;
    /* stride * distance must lie from low to high. */
    Wide gap = (Wide)earlier->symbols.constant - later->symbols.constant;
    Wide low = gap - later->size + 1, high = gap + earlier->size - 1;
    if (later->stride == 0)
        return low <= 0 && high >= 0 && later->last_iteration > 0;
    if (later->stride < 0) {
        Wide flipped = -low;
        low = -high;
        high = flipped;
    }
    int64_t stride = llabs(later->stride);
    Wide distance = MAX(-floor_divide(-low, stride), 1);
    return distance * stride <= high && distance <= later->last_iteration ? (int64_t)distance : 0;
}

static AccessSite lengthened(const AccessSite *site)
{
    AccessSite longer = *site;
    longer.last_iteration += longer.last_iteration < UNBOUNDED;
    if (interval_is_bounded(site->bytes))
        *(site->stride < 0 ? &longer.bytes.low : &longer.bytes.high) += site->stride;
    return longer;
}

bool sites_allow_another_iteration(const Graph *graph, const GArray *sites)
{
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *store = site_at(sites, i);
        for (int j = 0; store->is_write && !store->is_local && j < (int)sites->len; j++) {
            const AccessSite *other = site_at(sites, j);
            AccessSite first = lengthened(store), second = lengthened(other);
            if (!other->is_local && sites_may_conflict(graph, &first, &second) &&
                !sites_may_conflict(graph, store, other))
                return false;
        }
    }
    return true;
}

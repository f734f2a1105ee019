/* Reads `a[i - 1][j]` and `a[(i - 1) * n + j]` as offsets from the iteration's own cell. */
#include "planner/edits/wavefront/grid.h"

#include "planner/source/expression.h"

#include <math.h>

enum { ROW, COLUMN, LARGEST_OFFSET = 1 << 20 };

typedef struct {
    const Expression *base; /* NULL for a constant */
    int64_t constant;
} Sum;

static Sum sum_of(const Expression *expression)
{
    int64_t value = 0;
    if (expression_constant(expression, &value) && value > -LARGEST_OFFSET &&
        value < LARGEST_OFFSET)
        return (Sum){NULL, value};
    if (!expression_is(expression, EXPRESSION_BINARY, "+ -"))
        return (Sum){expression, 0};
    Sum left = sum_of(expression->first), right = sum_of(expression->first->next);
    bool adds = word_in(expression->text, "+");
    if (right.base && (left.base || !adds))
        return (Sum){expression, 0};
    return (Sum){left.base ? left.base : right.base,
                 left.constant + (adds ? right.constant : -right.constant)};
}

static bool have_same_base(Sum one, Sum other)
{
    return one.base && other.base ? expression_equal(one.base, other.base) : one.base == other.base;
}

typedef struct {
    const Expression *element;
    int dimensions[2]; /* of the subscripts that hold each index, from 1 at the right */
    int64_t offsets[2];
    const Expression *row_length; /* where one subscript holds both; otherwise NULL */
    bool is_write;
} Access;

static bool match_index(const Nest *nest, int axis, const Expression *subscript, int dimension,
                        Access *access)
{
    Sum sum = sum_of(subscript);
    if (!sum.base || !expression_is_variable(sum.base, nest->counters[axis].symbol))
        return false;
    access->dimensions[axis] = dimension;
    access->offsets[axis] = sum.constant;
    return true;
}

typedef struct {
    Sum low, high;
} Span;

static Span columns_of(const Nest *nest)
{
    const Counter *counter = &nest->counters[COLUMN];
    Sum first = sum_of(counter->start), last = sum_of(counter->bound);
    if (word_in(counter->comparison, "< >"))
        last.constant += counter->subtracts ? 1 : -1;
    return counter->subtracts ? (Span){last, first} : (Span){first, last};
}

/* A column beyond either end would be a cell of another row. */
static bool stays_in_row(const Nest *nest, const Access *access)
{
    Span span = columns_of(nest);
    Sum length = sum_of(access->row_length);
    return !span.low.base && span.low.constant + access->offsets[COLUMN] >= 0 &&
           have_same_base(span.high, length) &&
           span.high.constant + access->offsets[COLUMN] < length.constant;
}

/* C forbids a subscript beyond its declared row, but programs have them, and they work. Behind a
 * condition, one is taken to be guarded. */
static bool overruns_row(const Nest *nest, const Access *access)
{
    const Expression *part = access->element;
    for (int dimension = 1; dimension < access->dimensions[COLUMN]; dimension++)
        part = part->first;
    const Expression *extent = expression_type(part->first)->extent;
    if (access->row_length || !extent || nest->traces[COLUMN]->may_be_uneven)
        return false;
    Span span = columns_of(nest);
    Sum length = sum_of(extent);
    int64_t offset = access->offsets[COLUMN];
    if (!span.low.base && span.low.constant + offset < 0)
        return true;
    if (have_same_base(span.high, length))
        return span.high.constant + offset >= length.constant;
    if (span.low.base || length.base)
        return false;
    double room = (double)(length.constant - span.low.constant - offset);
    return isnan(nest->columns) ? offset > 0 : round(nest->columns) > room;
}

static bool match_flat(const Nest *nest, const Expression *subscript, int dimension, Access *access)
{
    Sum sum = sum_of(subscript);
    if (!expression_is(sum.base, EXPRESSION_BINARY, "+"))
        return false;
    const Expression *product = sum.base->first, *column = product->next;
    if (!expression_is(product, EXPRESSION_BINARY, "*")) {
        column = product;
        product = product->next;
    }
    if (!expression_is(product, EXPRESSION_BINARY, "*") ||
        !match_index(nest, COLUMN, column, dimension, access))
        return false;
    access->offsets[COLUMN] += sum.constant;
    if (match_index(nest, ROW, product->first, dimension, access))
        access->row_length = product->first->next;
    else if (match_index(nest, ROW, product->first->next, dimension, access))
        access->row_length = product->first;
    return access->row_length && stays_in_row(nest, access);
}

static bool match_element(const Nest *nest, const Symbol *array, Access *access)
{
    const Type *type = expression_type(access->element);
    const Expression *part = access->element;
    for (int dimension = 1; part->kind == EXPRESSION_INDEX; part = part->first, dimension++) {
        const Expression *subscript = part->first->next;
        TypeKind kind = expression_type(part->first)->kind;
        /* Rows behind pointers could overlap. */
        if (!subscript || (kind != TYPE_ARRAY && kind != TYPE_SEQUENCE && part->first->first))
            return false;
        Access flat = *access;
        if (!access->dimensions[ROW] && !access->dimensions[COLUMN] &&
            match_flat(nest, subscript, dimension, &flat))
            *access = flat;
        for (int axis = ROW; axis <= COLUMN; axis++)
            if (!access->dimensions[axis])
                match_index(nest, axis, subscript, dimension, access);
    }
    return expression_is_variable(part, array) && access->dimensions[ROW] &&
           access->dimensions[COLUMN] && type_is_number(type) && !word_in(type->name, "bool");
}

typedef struct {
    const Nest *nest;
    const Symbol *array;
    GArray *accesses;
    guint mentions;
} Census;

static void note_access(const Expression *expression, void *context)
{
    Census *census = context;
    Access access = {.element = expression};
    census->mentions += expression_is_variable(expression, census->array);
    census->mentions += expression->kind == EXPRESSION_ADDRESS &&
                        expression_root(expression->first) == census->array;
    if (match_element(census->nest, census->array, &access))
        g_array_append_val(census->accesses, access);
}

/* Fails where the trace has a store that is not among the accesses. */
static bool mark_writes(const TracedVariable *variable, GArray *accesses)
{
    for (guint index = 0; index < variable->uses->len; index++) {
        const Use *use = traced_use(variable, index);
        bool is_found = use->kind == USE_READ;
        for (guint match = 0; use_writes(use) && match < accesses->len; match++) {
            Access *access = &g_array_index(accesses, Access, match);
            access->is_write |= access->element == use->target;
            is_found |= access->element == use->target;
        }
        if (!is_found)
            return false;
    }
    return true;
}

static bool keeps_order(const Nest *nest, const Access *write, const Access *other)
{
    int64_t slope = 1;
    for (int axis = ROW; axis <= COLUMN; axis++) {
        if (write->dimensions[axis] != other->dimensions[axis])
            return false;
        slope *= (write->offsets[axis] - other->offsets[axis]) *
                 (nest->counters[axis].subtracts ? -1 : 1);
    }
    if (!write->row_length || !other->row_length)
        return slope >= 0 && write->row_length == other->row_length;
    return slope >= 0 && sum_of(write->row_length).constant == sum_of(other->row_length).constant;
}

bool grid_allows_tiles(const Nest *nest, const TracedVariable *variable)
{
    g_autoptr(GArray) accesses = g_array_new(FALSE, FALSE, sizeof(Access));
    Census census = {nest, variable->symbol, accesses, 0};
    statement_visit(nest->loops[COLUMN]->body,
                    &(SyntaxVisitor){.expression = note_access, .context = &census});
    if (variable->outside_mention.line || census.mentions != accesses->len ||
        !mark_writes(variable, accesses))
        return false;
    const Access *all = (const Access *)accesses->data;
    for (guint one = 0; one < accesses->len; one++)
        if (overruns_row(nest, &all[one]))
            return false;
    for (guint one = 0; one < accesses->len; one++)
        for (guint other = 0; all[one].is_write && other < accesses->len; other++)
            if (!keeps_order(nest, &all[one], &all[other]))
                return false;
    return true;
}

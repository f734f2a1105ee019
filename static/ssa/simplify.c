/* Folds constants, numbers equal values alike, and applies peephole rewrites as each value is made.
 * The rewrites remove what is particular to an instruction set (flags, partial registers, masks for
 * selection), so that later passes see one spelling. */
#include "static/ssa/builder.h"

#include <string.h>

ValueId builder_append(Builder *builder, Value value)
{
    g_array_append_val(builder->graph->values, value);
    return (ValueId)builder->graph->values->len - 1;
}

ValueId builder_append_listed(Builder *builder, Value value, const ValueId *arguments, int count)
{
    value.is_listed = true;
    value.list.first = (int)builder->graph->pool->len;
    value.list.count = count;
    g_array_append_vals(builder->graph->pool, arguments, count);
    return builder_append(builder, value);
}

static bool same_computation(const Value *left, const Value *right)
{
    return !memcmp(&left->op, &right->op, sizeof left->op) && left->constant == right->constant &&
           !memcmp(left->arguments, right->arguments, sizeof left->arguments);
}

ValueId builder_share(Builder *builder, Value value)
{
    const LoopForest *forest = builder->inlined->forest;
    uint64_t digest = (value.constant << 24 | value.constant >> 40) + value.op.opcode +
                      ((uint64_t)value.op.size << 8) + ((uint64_t)value.op.condition << 16);
    for (int i = 0; i < 3; i++)
        digest = (digest * UINT64_C(0x9e3779b97f4a7c15)) ^ (uint64_t)value.arguments[i];
    gpointer key = GSIZE_TO_POINTER(digest ^ digest >> 32);
    ValueId id = GPOINTER_TO_INT(g_hash_table_lookup(builder->known_values, key));
    Value *known = builder_value(builder, id);
    if (id && same_computation(known, &value) &&
        node_dominates(forest, known->block, value.block) &&
        loop_contains(forest, forest->loop_of[known->block], value.block))
        return id;
    id = builder_append(builder, value);
    g_hash_table_insert(builder->known_values, key, GINT_TO_POINTER(id));
    return id;
}

ValueId builder_constant(Builder *builder, uint64_t constant)
{
    Value value = {.op = scalar_operation(OP_CONSTANT, 8), .instruction = -1, .constant = constant};
    return builder_share(builder, value);
}

ValueId builder_offset(Builder *builder, ValueId address, int64_t offset)
{
    return builder_operate(builder, scalar_operation(OP_ADD, 8), address,
                           builder_constant(builder, offset), NO_VALUE);
}

ValueId builder_fill(Builder *builder, ValueId element, int size)
{
    Operation op = {.opcode = OP_BROADCAST, .size = 64, .lane = size};
    return element == builder_constant(builder, 0)
               ? element
               : builder_operate(builder, op, element, NO_VALUE, NO_VALUE);
}

ValueId builder_image_address(Builder *builder, Binary *binary, uint64_t address)
{
    if (binary_is_fixed_address(binary))
        return builder_constant(builder, address);
    Value image = {.op = scalar_operation(OP_IMAGE, 8), .instruction = -1, .image = binary};
    return builder_offset(builder, builder_share(builder, image), (int64_t)address);
}

static ValueId make(Builder *builder, Operation op, ValueId first, ValueId second, ValueId third)
{
    Value value = builder_place(builder, op, first, second, third);
    /* An address in the image or the frame is one value, on whichever path it is computed. */
    const Value *base = builder_value(builder, first);
    if (op.opcode == OP_ADD && builder_value(builder, second)->op.opcode == OP_CONSTANT &&
        (base->op.opcode == OP_IMAGE || graph_anchor(builder->graph, first)))
        value.block = base->block, value.instruction = -1;
    return builder_share(builder, value);
}

static bool is_constant(const Builder *builder, ValueId id, uint64_t constant)
{
    const Value *value = builder_value(builder, id);
    return value->op.opcode == OP_CONSTANT && value->constant == constant;
}

static bool is_truth_value(const Value *value)
{
    return value->op.opcode == OP_COMPARE || value->op.opcode == OP_FLOAT_COMPARE;
}

/* The bytes of a value that may be other than zero. */
static int width_of(const Value *value)
{
    return is_truth_value(value) ? 1 : value->op.size;
}

static bool is_bitwise(Opcode opcode)
{
    return opcode == OP_AND || opcode == OP_OR || opcode == OP_XOR;
}

/* A value with the same low bytes, and no tie to whatever lay above them. */
static ValueId narrow(Builder *builder, ValueId id, int size)
{
    while (id != NO_VALUE && size <= 8) {
        const Value *value = builder_value(builder, id);
        Opcode opcode = value->op.opcode;
        if (opcode == OP_CONSTANT && size < 8)
            return builder_constant(builder, truncate_to(value->constant, size));
        if (!(opcode == OP_COPY && value->op.size >= size) &&
            !((opcode == OP_SIGN_EXTEND || opcode == OP_CONCAT) && value->op.lane >= size))
            break;
        id = value->arguments[0];
    }
    return id;
}

static ValueId resized(Builder *builder, ValueId id, int size)
{
    return builder_extract(builder, id, 0, size);
}

static ValueId concatenated(Builder *builder, ValueId low, int low_size, ValueId high, int size)
{
    Operation op = {.opcode = OP_CONCAT, .size = size, .lane = low_size};
    return builder_operate(builder, op, low, high, NO_VALUE);
}

ValueId builder_extract(Builder *builder, ValueId whole, int offset, int size)
{
    if (offset == 0)
        whole = narrow(builder, whole, size);
    const Value value = *builder_value(builder, whole);
    int lane = value.op.lane;
    if (whole == builder->graph->undefined)
        return whole;
    if (offset >= width_of(&value))
        return builder_constant(builder, 0);
    if (value.op.opcode == OP_CONSTANT)
        return builder_constant(builder, truncate_to(value.constant >> (8 * offset), size));
    /* A vector register that came from elsewhere is as wide as whatever reads it. */
    bool is_shapeless =
        value.op.size > 8 && (value.op.opcode == OP_PHI || value.op.opcode == OP_INPUT);
    if (offset == 0 &&
        (size >= width_of(&value) || is_shapeless || (size > 8 && value.op.opcode != OP_CONCAT)))
        return whole;
    if (value.op.opcode == OP_CONCAT && offset + size <= value.op.size) {
        if (offset >= lane)
            return builder_extract(builder, value.arguments[1], offset - lane, size);
        ValueId low =
            builder_extract(builder, value.arguments[0], offset, MIN(size, lane - offset));
        if (offset + size <= lane)
            return low;
        ValueId high = resized(builder, value.arguments[1], offset + size - lane);
        return concatenated(builder, low, lane - offset, high, size);
    }
    if (value.op.opcode == OP_BROADCAST && lane >= size && offset % lane == 0)
        return resized(builder, value.arguments[0], size);
    if (value.op.opcode == OP_EXTRACT && offset + size <= value.op.size)
        return builder_extract(builder, value.arguments[0],
                               offset + (int)builder_value(builder, value.arguments[1])->constant,
                               size);
    /* Structures are copied through vector registers, and their fields are wanted one by one. */
    if (value.op.opcode == OP_LOAD && value.op.size > 8 && size <= 8 &&
        !value.arguments[ACCESS_EXTENT] && value.constant == builder->memory_version)
        return builder_load(builder, scalar_operation(OP_LOAD, size),
                            builder_offset(builder, value.arguments[ACCESS_ADDRESS], offset),
                            NO_VALUE);
    if (offset == 0)
        return make(builder, scalar_operation(OP_COPY, size), whole, NO_VALUE, NO_VALUE);
    return make(builder, scalar_operation(OP_EXTRACT, size), whole,
                builder_constant(builder, offset), NO_VALUE);
}

static ValueId comparison(Builder *builder, Opcode opcode, int size, Condition condition,
                          ValueId first, ValueId second)
{
    Operation op = {.opcode = opcode, .size = size, .lane = size, .condition = condition};
    return builder_operate(builder, op, first, second, NO_VALUE);
}

static ValueId negated(Builder *builder, Value test)
{
    return comparison(builder, test.op.opcode, test.op.size, condition_negated(test.op.condition),
                      test.arguments[0], test.arguments[1]);
}

static ValueId simplify_condition(Builder *builder, Operation op, ValueId flags, ValueId carry)
{
    const Value setter = *builder_value(builder, flags ? flags : carry);
    Condition condition = op.condition;
    ValueId first = setter.arguments[0], second = setter.arguments[1];
    int size = setter.op.size;
    bool is_unsigned = condition >= CONDITION_BELOW && condition <= CONDITION_ABOVE_EQUAL;
    if (flags && carry && flags != carry)
        return NO_VALUE;
    if (setter.op.opcode == OP_FLAGS_FLOAT)
        return comparison(builder, OP_FLOAT_COMPARE, size, condition, first, second);
    if (setter.op.opcode != OP_FLAGS_SUB && setter.op.opcode != OP_FLAGS_ADD)
        return NO_VALUE;
    bool adds = setter.op.opcode == OP_FLAGS_ADD;
    if (!adds && condition != CONDITION_NEGATIVE && condition != CONDITION_NOT_NEGATIVE)
        return comparison(builder, OP_COMPARE, size, condition, first, second);
    if (condition > CONDITION_NOT_NEGATIVE)
        return NO_VALUE;
    ValueId result = builder_operate(builder, scalar_operation(adds ? OP_ADD : OP_SUB, size), first,
                                     second, NO_VALUE);
    if (!is_unsigned) {
        if (condition >= CONDITION_NEGATIVE)
            condition = condition == CONDITION_NEGATIVE ? CONDITION_LESS : CONDITION_GREATER_EQUAL;
        return comparison(builder, OP_COMPARE, size, condition, result,
                          builder_constant(builder, 0));
    }
    if (condition != CONDITION_BELOW && condition != CONDITION_ABOVE_EQUAL)
        return NO_VALUE;
    int64_t addend;
    if (graph_constant(builder->graph, second, &addend) && addend != 0)
        return comparison(builder, OP_COMPARE, size, condition_negated(condition), first,
                          builder_constant(builder, -(uint64_t)addend));
    return comparison(builder, OP_COMPARE, size, condition, result, first);
}

/* (mask & a) | (~mask & b), which is how SSE2 selects. */
static ValueId simplify_blend(Builder *builder, Operation op, ValueId kept, ValueId cleared)
{
    const Value keep = *builder_value(builder, kept), clear = *builder_value(builder, cleared);
    ValueId mask = clear.arguments[0];
    if (keep.op.opcode != OP_AND || clear.op.opcode != OP_AND_NOT ||
        (keep.arguments[0] != mask && keep.arguments[1] != mask))
        return NO_VALUE;
    const Value *test = builder_value(builder, mask);
    ValueId taken = keep.arguments[keep.arguments[0] == mask];
    if (test->op.opcode == OP_SELECT &&
        is_constant(builder, test->arguments[1], truncate_to(UINT64_MAX, test->op.size)) &&
        is_constant(builder, test->arguments[2], 0))
        return make(builder, test->op, test->arguments[0], taken, clear.arguments[1]);
    if (test->op.opcode != OP_LANE_COMPARE)
        return NO_VALUE;
    op.opcode = OP_SELECT;
    op.lane = test->op.lane;
    return make(builder, op, mask, taken, clear.arguments[1]);
}

static bool is_top_bit_of_lanes(const Builder *builder, ValueId id, Operation op)
{
    const Value *load = builder_value(builder, id);
    int64_t address;
    if (load->op.opcode != OP_LOAD || load->block != 0)
        return false;
    ValueId base = graph_split_offset(builder->graph, load->arguments[ACCESS_ADDRESS], &address);
    size_t available = 0;
    const uint8_t *bytes = binary_bytes(base ? builder_value(builder, base)->image
                                             : inlined_binary(builder->inlined, builder->block),
                                        address, &available);
    for (int i = 0; i < op.size; i++)
        if (available < op.size || bytes[i] != ((i + 1) % op.lane ? 0 : 0x80))
            return false;
    return true;
}

/* SSE2 compares unsigned lanes as signed ones, after flipping their top bits. */
static ValueId simplify_lane_test(Builder *builder, Operation op, ValueId first, ValueId second)
{
    const Value left = *builder_value(builder, first), right = *builder_value(builder, second);
    if (op.condition != CONDITION_GREATER || left.op.opcode != right.op.opcode ||
        (left.op.opcode != OP_XOR && (left.op.opcode != OP_SUB || left.op.lane != op.lane)) ||
        left.arguments[1] != right.arguments[1] ||
        !is_top_bit_of_lanes(builder, left.arguments[1], op))
        return NO_VALUE;
    op.condition = CONDITION_ABOVE;
    return make(builder, op, left.arguments[0], right.arguments[0], NO_VALUE);
}

static ValueId simplify_sum(Builder *builder, Operation op, ValueId first, ValueId second)
{
    const Value left = *builder_value(builder, first);
    int64_t constant, inner;
    bool extends_sum =
        left.op.opcode == OP_ADD && left.op.size >= op.size && !value_is_vector(&left);
    if (!graph_constant(builder->graph, second, &constant)) {
        if (op.opcode == OP_SUB && extends_sum && left.arguments[1] == second)
            return resized(builder, left.arguments[0], op.size);
        return NO_VALUE;
    }
    if (op.opcode == OP_SUB)
        constant = (int64_t) - (uint64_t)constant;
    else if (extends_sum && graph_constant(builder->graph, left.arguments[1], &inner))
        first = left.arguments[0], constant = (int64_t)((uint64_t)constant + (uint64_t)inner);
    else
        return NO_VALUE;
    return builder_operate(builder, scalar_operation(OP_ADD, op.size), first,
                           builder_constant(builder, constant), NO_VALUE);
}

static ValueId simplify_scalar(Builder *builder, Operation op, ValueId first, ValueId second)
{
    const Value left = *builder_value(builder, first);
    bool with_zero = is_constant(builder, second, 0), with_one = is_constant(builder, second, 1);
    int64_t mask;
    switch (op.opcode) {
    case OP_ADD:
    case OP_SUB:
        return with_zero ? resized(builder, first, op.size)
                         : simplify_sum(builder, op, first, second);
    case OP_MUL:
        return with_one ? resized(builder, first, op.size) : NO_VALUE;
    case OP_AND:
        if (with_zero || first == second || (with_one && is_truth_value(&left)))
            return resized(builder, with_zero ? second : first, op.size);
        if (op.size > 1 && graph_constant(builder->graph, second, &mask) && (uint64_t)mask < 0x80 &&
            left.op.opcode == OP_CONCAT)
            return builder_operate(builder, scalar_operation(OP_AND, 1), first, second, NO_VALUE);
        return NO_VALUE;
    case OP_XOR:
        if (with_one && is_truth_value(&left))
            return negated(builder, left);
        return with_zero ? resized(builder, first, op.size) : NO_VALUE;
    case OP_OR:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
        return with_zero ? resized(builder, first, op.size) : NO_VALUE;
    case OP_COMPARE:
        if (!with_zero || !is_truth_value(&left) || op.condition > CONDITION_NOT_EQUAL)
            return NO_VALUE;
        return op.condition == CONDITION_NOT_EQUAL ? first : negated(builder, left);
    default:
        return NO_VALUE;
    }
}

static ValueId simplify_concatenation(Builder *builder, Operation op, ValueId low, ValueId high)
{
    const Value upper = *builder_value(builder, high);
    if (is_constant(builder, high, 0))
        return resized(builder, low, op.lane);
    if (upper.op.opcode == OP_EXTRACT && is_constant(builder, upper.arguments[1], op.lane) &&
        upper.op.size == op.size - op.lane && narrow(builder, upper.arguments[0], op.lane) == low)
        return resized(builder, upper.arguments[0], op.size);
    return NO_VALUE;
}

static ValueId folded(Builder *builder, Operation op, const ValueId arguments[3])
{
    uint64_t bits[3] = {0}, result;
    for (int i = 0; i < 3; i++)
        if (arguments[i] && !graph_constant(builder->graph, arguments[i], (int64_t *)&bits[i]))
            return NO_VALUE;
    return fold_operation(op, bits, &result) ? builder_constant(builder, result) : NO_VALUE;
}

int operation_argument_size(Operation op, int index)
{
    if (op.opcode == OP_CONCAT)
        return index == 0 ? op.lane : op.size - op.lane;
    if (op.opcode == OP_SIGN_EXTEND || op.opcode == OP_BROADCAST ||
        (op.opcode >= OP_INT_TO_FLOAT && op.opcode <= OP_FLOAT_TO_FLOAT))
        return op.lane;
    bool reads_all = op.opcode == OP_OTHER || op.opcode == OP_SHUFFLE ||
                     op.opcode == OP_CONDITION || (op.opcode == OP_SELECT && index == 0);
    return reads_all ? UINT8_MAX : op.size;
}

ValueId builder_operate(Builder *builder, Operation op, ValueId first, ValueId second,
                        ValueId third)
{
    if (op.opcode == OP_COPY)
        return resized(builder, first, op.size);
    if (op.opcode == OP_EXTRACT)
        return builder_extract(builder, first, (int)builder_value(builder, second)->constant,
                               op.size);
    ValueId arguments[3] = {first, second, third};
    for (int i = 0; i < 3; i++)
        arguments[i] = narrow(builder, arguments[i], operation_argument_size(op, i));
    ValueId simpler = folded(builder, op, arguments);
    if (simpler)
        return simpler;
    bool commutes = op.opcode == OP_ADD || op.opcode == OP_MUL || is_bitwise(op.opcode);
    bool swaps = commutes && builder_value(builder, arguments[0])->op.opcode == OP_CONSTANT;
    first = arguments[swaps], second = arguments[!swaps];

    if (op.opcode == OP_CONDITION)
        simpler = simplify_condition(builder, op, first, second);
    else if (op.opcode == OP_LANE_COMPARE && !arguments[2])
        simpler = simplify_lane_test(builder, op, first, second);
    else if (op.opcode == OP_CONCAT)
        simpler = simplify_concatenation(builder, op, first, second);
    else if (op.opcode == OP_OR && !(simpler = simplify_blend(builder, op, first, second)))
        simpler = simplify_blend(builder, op, second, first);
    if (!simpler && !value_is_vector(&(Value){.op = op}))
        simpler = simplify_scalar(builder, op, first, second);
    return simpler ? simpler : make(builder, op, first, second, arguments[2]);
}

/* The one evaluator of micro-operations on numbers. The SSA builder, the linear forms and the
 * samples' values all use it. */
#include "static/ir/fold.h"

#include <math.h>
#include <string.h>

static double real_of(uint64_t bits, int size)
{
    if (size == 4) {
        float single;
        uint32_t low = (uint32_t)bits;
        memcpy(&single, &low, sizeof single);
        return single;
    }
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static uint64_t bits_of(double real, int size)
{
    if (size == 4) {
        float single = (float)real;
        uint32_t low;
        memcpy(&low, &single, sizeof low);
        return low;
    }
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static bool fold_float(Operation operation, const uint64_t arguments[3], uint64_t *result)
{
    int size = operation.size;
    if (size != 4 && size != 8)
        return false;
    double a = real_of(arguments[0], size), b = real_of(arguments[1], size);
    double c = real_of(arguments[2], size), real;
    switch (operation.opcode) {
    case OP_FLOAT_ADD:
        real = a + b;
        break;
    case OP_FLOAT_SUB:
        real = a - b;
        break;
    case OP_FLOAT_MUL:
        real = a * b;
        break;
    case OP_FLOAT_DIV:
        real = a / b;
        break;
    case OP_FLOAT_MIN:
        real = a < b ? a : b;
        break;
    case OP_FLOAT_MAX:
        real = a > b ? a : b;
        break;
    case OP_FLOAT_SQRT:
        real = sqrt(a);
        break;
    case OP_FLOAT_MUL_ADD:
        real = fma(a, b, c);
        break;
    case OP_FLOAT_NEG_MUL_ADD:
        real = fma(-a, b, c);
        break;
    default:
        real = fma(a, b, -c);
    }
    *result = bits_of(real, size);
    return true;
}

static bool fold_division(Opcode opcode, int size, uint64_t a, uint64_t b, uint64_t *result)
{
    int64_t dividend = sign_extend_from(a, size), divisor = sign_extend_from(b, size);
    if (b == 0 || (dividend == INT64_MIN && divisor == -1))
        return false;
    if (opcode == OP_DIV_SIGNED || opcode == OP_REM_SIGNED)
        *result = (uint64_t)(opcode == OP_DIV_SIGNED ? dividend / divisor : dividend % divisor);
    else
        *result = opcode == OP_DIV_UNSIGNED ? a / b : a % b;
    return true;
}

static bool fold_integer(Operation operation, uint64_t a, uint64_t b, uint64_t *result)
{
    int size = operation.size, bits = 8 * size;
    int64_t signed_a = sign_extend_from(a, size), signed_b = sign_extend_from(b, size);
    unsigned count = b & (size == 8 ? 63 : 31);
    switch (operation.opcode) {
    case OP_COPY:
        return *result = a, true;
    case OP_ADD:
        return *result = a + b, true;
    case OP_SUB:
        return *result = a - b, true;
    case OP_MUL:
        return *result = a * b, true;
    case OP_MUL_HIGH_SIGNED:
        return *result = (uint64_t)((__int128)signed_a * signed_b >> bits), true;
    case OP_MUL_HIGH_UNSIGNED:
        return *result = (uint64_t)((unsigned __int128)a * b >> bits), true;
    case OP_DIV_SIGNED:
    case OP_DIV_UNSIGNED:
    case OP_REM_SIGNED:
    case OP_REM_UNSIGNED:
        return fold_division(operation.opcode, size, a, b, result);
    case OP_AND:
        return *result = a & b, true;
    case OP_AND_NOT:
        return *result = ~a & b, true;
    case OP_OR:
        return *result = a | b, true;
    case OP_XOR:
        return *result = a ^ b, true;
    case OP_SHIFT_LEFT:
        return *result = a << count, true;
    case OP_SHIFT_RIGHT:
        return *result = a >> count, true;
    case OP_SHIFT_RIGHT_SIGNED:
        return *result = (uint64_t)(signed_a >> count), true;
    case OP_ROTATE_LEFT:
        count %= bits;
        return *result = count ? a << count | a >> (bits - count) : a, true;
    case OP_MIN_SIGNED:
        return *result = signed_a < signed_b ? a : b, true;
    case OP_MAX_SIGNED:
        return *result = signed_a > signed_b ? a : b, true;
    case OP_MIN_UNSIGNED:
        return *result = a < b ? a : b, true;
    case OP_MAX_UNSIGNED:
        return *result = a > b ? a : b, true;
    case OP_COUNT_ONES:
        return *result = __builtin_popcountll(a), true;
    case OP_TRAILING_ZEROS:
        return *result = a ? __builtin_ctzll(a) : bits, true;
    case OP_LEADING_ZEROS:
        return *result = a ? __builtin_clzll(a) - (64 - bits) : bits, true;
    case OP_SWAP_BYTES:
        return *result = __builtin_bswap64(a) >> (64 - bits), true;
    default:
        return false;
    }
}

/* Operations whose `lane` is the width of an argument, and no sign of a vector. */
static bool fold_resizing(Operation operation, const uint64_t arguments[3], uint64_t *result)
{
    int lane = operation.lane;
    switch (operation.opcode) {
    case OP_SIGN_EXTEND:
        return *result = (uint64_t)sign_extend_from(arguments[0], lane), true;
    case OP_CONCAT:
        return *result = truncate_to(arguments[0], lane) | arguments[1] << (8 * lane), true;
    case OP_INT_TO_FLOAT:
        *result = bits_of((double)sign_extend_from(arguments[0], lane), operation.size);
        return true;
    case OP_FLOAT_TO_FLOAT:
        return *result = bits_of(real_of(arguments[0], lane), operation.size), true;
    default: {
        double real = real_of(arguments[0], lane);
        if (!(fabs(real) < ldexp(1, 8 * operation.size - 1)))
            return false;
        return *result = (uint64_t)(int64_t)real, true;
    }
    }
}

static bool fold_untruncated(Operation operation, const uint64_t arguments[3], uint64_t *result)
{
    int size = operation.size;
    switch (operation.opcode) {
    case OP_SIGN_EXTEND:
    case OP_CONCAT:
    case OP_INT_TO_FLOAT:
    case OP_FLOAT_TO_FLOAT:
    case OP_FLOAT_TO_INT:
        return operation.lane < 8 + (operation.opcode != OP_CONCAT) &&
               fold_resizing(operation, arguments, result);
    case OP_EXTRACT:
        if (arguments[1] + size > 8)
            return false;
        return *result = arguments[0] >> (8 * arguments[1]), true;
    case OP_COMPARE:
    case OP_FLOAT_COMPARE:
        operation.opcode = operation.opcode == OP_COMPARE ? OP_FLAGS_SUB : OP_FLAGS_FLOAT;
        *result = fold_condition(operation, arguments[0], arguments[1], operation.condition);
        return operation.condition != CONDITION_OTHER;
    default:
        break;
    }
    if (operation.lane && operation.lane < size)
        return false;
    if (operation.opcode == OP_SELECT)
        return *result = arguments[0] ? arguments[1] : arguments[2], true;
    if (operation.opcode >= OP_FLOAT_ADD && operation.opcode <= OP_FLOAT_MUL_SUB)
        return fold_float(operation, arguments, result);
    return fold_integer(operation, truncate_to(arguments[0], size), truncate_to(arguments[1], size),
                        result);
}

bool fold_operation(Operation operation, const uint64_t arguments[3], uint64_t *result)
{
    if (operation.size > 8 || !fold_untruncated(operation, arguments, result))
        return false;
    *result = truncate_to(*result, operation.size);
    return true;
}

typedef struct {
    bool zero, negative, carry, overflow, parity;
} Flags;

static Flags flags_of(Operation operation, uint64_t first, uint64_t second)
{
    int size = operation.size;
    if (operation.opcode == OP_FLAGS_FLOAT) {
        double a = real_of(first, size), b = real_of(second, size);
        bool unordered = isunordered(a, b);
        return (Flags){
            .zero = unordered || a == b, .carry = unordered || a < b, .parity = unordered};
    }
    bool adds = operation.opcode == OP_FLAGS_ADD;
    uint64_t a = truncate_to(first, size), b = truncate_to(second, size);
    uint64_t result = truncate_to(adds ? a + b : a - b, size);
    return (Flags){
        .zero = result == 0,
        .negative = sign_extend_from(result, size) < 0,
        .carry = adds ? result < a : a < b,
        .overflow = sign_extend_from((adds ? ~(a ^ b) : a ^ b) & (a ^ result), size) < 0,
        .parity = !__builtin_parity(result & 0xff),
    };
}

/* Each condition that the table lists second is the negation of the one listed first. */
static const Condition opposites[][2] = {
    {CONDITION_EQUAL, CONDITION_NOT_EQUAL},    {CONDITION_LESS, CONDITION_GREATER_EQUAL},
    {CONDITION_LESS_EQUAL, CONDITION_GREATER}, {CONDITION_BELOW, CONDITION_ABOVE_EQUAL},
    {CONDITION_BELOW_EQUAL, CONDITION_ABOVE},  {CONDITION_NEGATIVE, CONDITION_NOT_NEGATIVE},
    {CONDITION_PARITY, CONDITION_NO_PARITY},   {CONDITION_OVERFLOW, CONDITION_NO_OVERFLOW},
};

static const Condition mirrors[][2] = {
    {CONDITION_EQUAL, CONDITION_EQUAL},  {CONDITION_NOT_EQUAL, CONDITION_NOT_EQUAL},
    {CONDITION_LESS, CONDITION_GREATER}, {CONDITION_LESS_EQUAL, CONDITION_GREATER_EQUAL},
    {CONDITION_BELOW, CONDITION_ABOVE},  {CONDITION_BELOW_EQUAL, CONDITION_ABOVE_EQUAL},
};

static Condition partner(const Condition pairs[][2], size_t count, Condition condition)
{
    for (size_t i = 0; i < count; i++)
        if (pairs[i][0] == condition || pairs[i][1] == condition)
            return pairs[i][pairs[i][0] == condition];
    return CONDITION_OTHER;
}

Condition condition_negated(Condition condition)
{
    return partner(opposites, sizeof opposites / sizeof *opposites, condition);
}

Condition condition_swapped(Condition condition)
{
    return partner(mirrors, sizeof mirrors / sizeof *mirrors, condition);
}

bool fold_condition(Operation operation, uint64_t first, uint64_t second, Condition condition)
{
    Flags flags = flags_of(operation, first, second);
    bool less = flags.negative != flags.overflow;
    const bool holds[CONDITION_OTHER + 1] = {
        [CONDITION_EQUAL] = flags.zero,
        [CONDITION_NOT_EQUAL] = !flags.zero,
        [CONDITION_LESS] = less,
        [CONDITION_LESS_EQUAL] = less || flags.zero,
        [CONDITION_GREATER] = !less && !flags.zero,
        [CONDITION_GREATER_EQUAL] = !less,
        [CONDITION_BELOW] = flags.carry,
        [CONDITION_BELOW_EQUAL] = flags.carry || flags.zero,
        [CONDITION_ABOVE] = !flags.carry && !flags.zero,
        [CONDITION_ABOVE_EQUAL] = !flags.carry,
        [CONDITION_NEGATIVE] = flags.negative,
        [CONDITION_NOT_NEGATIVE] = !flags.negative,
        [CONDITION_PARITY] = flags.parity,
        [CONDITION_NO_PARITY] = !flags.parity,
        [CONDITION_OVERFLOW] = flags.overflow,
        [CONDITION_NO_OVERFLOW] = !flags.overflow,
    };
    return holds[condition];
}

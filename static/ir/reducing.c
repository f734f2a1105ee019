#include "static/ir/reducing.h"

ReductionKind reduction_of_opcode(Opcode opcode)
{
    static const ReductionKind kinds[OP_COUNT] = {
        [OP_ADD] = REDUCTION_SUM,          [OP_FLOAT_ADD] = REDUCTION_SUM,
        [OP_SUB] = REDUCTION_SUM,          [OP_FLOAT_SUB] = REDUCTION_SUM,
        [OP_MUL] = REDUCTION_PRODUCT,      [OP_FLOAT_MUL] = REDUCTION_PRODUCT,
        [OP_AND] = REDUCTION_AND,          [OP_OR] = REDUCTION_OR,
        [OP_XOR] = REDUCTION_XOR,          [OP_MIN_SIGNED] = REDUCTION_MIN,
        [OP_MIN_UNSIGNED] = REDUCTION_MIN, [OP_FLOAT_MIN] = REDUCTION_MIN,
        [OP_MAX_SIGNED] = REDUCTION_MAX,   [OP_MAX_UNSIGNED] = REDUCTION_MAX,
        [OP_FLOAT_MAX] = REDUCTION_MAX,
    };
    return kinds[opcode];
}

ReductionKind reduction_of_choice(Condition condition, bool keeps_first)
{
    bool is_less = condition == CONDITION_LESS || condition == CONDITION_LESS_EQUAL ||
                   condition == CONDITION_BELOW || condition == CONDITION_BELOW_EQUAL;
    bool is_greater = condition == CONDITION_GREATER || condition == CONDITION_GREATER_EQUAL ||
                      condition == CONDITION_ABOVE || condition == CONDITION_ABOVE_EQUAL;
    if (!is_less && !is_greater)
        return REDUCTION_NONE;
    return is_less == keeps_first ? REDUCTION_MIN : REDUCTION_MAX;
}

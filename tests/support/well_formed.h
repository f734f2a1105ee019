/* The rules that every lifted instruction keeps, for tests and for the fuzzer. */
#pragma once

#include "static/ir/micro_op.h"

#include <stddef.h>

/* The rule that an instruction breaks, or NULL. */
static inline const char *instruction_flaw(const Instruction *instruction)
{
    bool defined[UINT8_MAX + 1] = {0};
    for (int location = 0; location < LOCATION_COUNT; location++)
        defined[location] = true;
    for (int index = 0; index < instruction->op_count; index++) {
        const MicroOp *op = &instruction->ops[index];
        bool converts = op->opcode >= OP_INT_TO_FLOAT && op->opcode <= OP_FLOAT_TO_FLOAT;
        if (op->opcode > OP_UNKNOWN || op->size == 0 || (op->lane > op->size && !converts))
            return "an operation has a bad opcode, size or lane";
        for (int argument = 0; argument < 3; argument++)
            if (op->arguments[argument].kind == ARGUMENT_LOCATION &&
                !defined[op->arguments[argument].location])
                return "an operation reads a location that holds nothing";
        if (op->result >= LOCATION_LIMIT && op->result != LOCATION_NONE)
            return "an operation writes no location that exists";
        defined[op->result] = op->result != LOCATION_NONE;
    }
    bool decides = instruction->flow == FLOW_BRANCH || instruction->decider != LOCATION_NONE;
    return decides && !defined[instruction->decider] ? "its decider holds nothing" : NULL;
}

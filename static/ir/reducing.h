/* The operations that a reduction may apply, for the static tests and for traces alike. */
#pragma once

#include "common/verdict.h"
#include "static/ir/micro_op.h"

/* A subtraction counts as a sum, which holds only where the total is its first argument. */
ReductionKind reduction_of_opcode(Opcode opcode);
/* The minimum or maximum that results from keeping a comparison's first argument, or its second,
 * whenever the condition holds. */
ReductionKind reduction_of_choice(Condition condition, bool keeps_first);

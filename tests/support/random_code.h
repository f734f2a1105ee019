/* Random x86-64 instructions, in every encoding that compilers use. */
#pragma once

#include "static/ir/lifter.h"

#include <glib.h>

enum { RANDOM_CODE_BYTES = 24 };

/* Fills `bytes` with prefixes that make sense together and a random rest, which need not decode.
 * With `at_rsi`, any memory operand is [rsi]. */
CodeSpan random_code(GRand *random, bool at_rsi, uint8_t bytes[RANDOM_CODE_BYTES]);
/* An instruction's bytes and text, for a failure message. */
const char *describe_code(CodeSpan code, int length);

/* How rows of the semantics table are written. The table comes in two halves. */
#pragma once

#include "static/x86/forms.h"

extern const Semantics general_semantics[ZYDIS_MNEMONIC_MAX_VALUE + 1];
extern const Semantics vector_semantics[ZYDIS_MNEMONIC_MAX_VALUE + 1];

/* A row: mnemonic, form, opcode, lane, latency, then any other columns by name. */
#define ROW(name, lift, operation, width, ...)           \
    [ZYDIS_MNEMONIC_##name] = {.form = lift_##lift,      \
                               .opcode = OP_##operation, \
                               .lane = (width),          \
                               .latency = LATENCY_##__VA_ARGS__}
/* For forms that need no other column. */
#define PLAIN(name, lift) ROW(name, lift, OTHER, 0, INTEGER)

/* An SSE instruction and its AVX twin. */
#define BOTH(name, ...) ROW(name, __VA_ARGS__), ROW(V##name, __VA_ARGS__)
/* These take ROW or BOTH, and add the suffixes that name a lane. */
#define NARROW(rows, name, lift, operation, ...) \
    rows(name##B, lift, operation, 1, __VA_ARGS__), rows(name##W, lift, operation, 2, __VA_ARGS__)
#define WIDE(rows, name, lift, operation, ...) \
    rows(name##D, lift, operation, 4, __VA_ARGS__), rows(name##Q, lift, operation, 8, __VA_ARGS__)
#define INTEGERS(...) NARROW(__VA_ARGS__), WIDE(__VA_ARGS__)

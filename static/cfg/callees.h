/* Where the calls of one binary go, and whether they come back. */
#pragma once

#include "static/cfg/blocks.h"
#include "static/ir/lifter.h"

typedef struct Callees Callees;

/* The lifter must outlive the result. */
Callees *callees_new(Binary *binary, Lifter *lifter);
void callees_free(Callees *callees);

Callee callee_at(Callees *callees, uint64_t address);
/* Empty unless the program cannot change what the slot holds. */
Callee callee_in_slot(Callees *callees, uint64_t slot);
/* False only where it is certain not to. */
bool callee_may_return(Callees *callees, const Callee *callee);

/* Whether a binary is the C library, or has it linked in. */
bool holds_c_library(Binary *binary);
/* The code from an address on, up to `limit` bytes of it. */
CodeSpan code_span_at(const Binary *binary, uint64_t address, uint64_t limit);
/* The pointer that a word of the image holds once it is relocated. */
bool image_pointer_at(Binary *binary, uint64_t address, uint64_t *pointer);
/* The length of the parent's name within a cold part's, or 0 for any other symbol. */
size_t cold_part_prefix(const Symbol *symbol);

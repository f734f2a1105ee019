/* Where code lies in the programmer's own source, and what a symbol is called there. */
#pragma once

#include "binary/binary.h"
#include "profile/finding.h"
#include "static/code.h"

/* Looks past the inlined parts of the standard library. `statement` is the loop's where the code is
 * in the loop's own function, and otherwise NULL. False where it has no such line. */
bool source_place_find(Binary *binary, uint64_t address, const LoopStatement *statement,
                       SourcePosition *position);
/* Interned; NULL for NULL. */
const char *source_name_of(const char *symbol);
/* The same without its module, class or function. */
const char *variable_name_of(const char *symbol);

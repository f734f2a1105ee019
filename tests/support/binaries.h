/* What the tests of binary/ share. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "tests/support/harness.h"

/* Open until the test ends. */
Binary *open_binary(const char *path);
/* The function whose symbol starts with `name`, which must exist. */
const Symbol *function_named(Binary *binary, const char *name);
/* Frames as "outer a.c:8 > inner b.h:3". */
const char *frames_text(Binary *binary, uint64_t address);
/* The first address in a function whose frames_text() is `frames`, which must exist. */
uint64_t address_with_frames(Binary *binary, const char *function, const char *frames);

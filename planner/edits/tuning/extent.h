/* Spells the distance between a counted loop's bounds, by which a small entry is known. */
#pragma once

#include "planner/source/sources.h"

/* It binds at least as tightly as a sum. NULL where the head is not all on one line. */
char *extent_of_loop(Sources *sources, const Statement *loop);

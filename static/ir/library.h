/* What the routines of the C, maths, C++, Fortran and Rust run-time libraries do. */
#pragma once

#include "static/ir/routine.h"

/* Looks a routine up by its symbol. NULL where the table does not know it. */
const LibraryRoutine *library_routine(const char *symbol);

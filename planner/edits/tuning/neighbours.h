/* Finds the loops that one parallel region could hold. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/source/sources.h"

Neighbours neighbours_of(const Sources *sources, const Statement *later);

/* Spells the edits that make a nest run in tiles. */
#pragma once

#include "planner/edits/advice.h"
#include "planner/edits/wavefront/grid.h"

/* Returns the LineEdits, or NULL where the nest's lines are not laid out plainly enough. */
GArray *tiling_edits(Sources *sources, const Nest *nest, const GArray *clauses, Tile tile);

/* Parts nested loops that a compiler gave one header. */
#pragma once

#include "static/cfg.h"

/* Adds an outer header for each such nest, and renews the forest. Storage goes to `arenas`. */
void cfg_separate_nests(Cfg *cfg, GPtrArray *arenas);

/* Turns the preloaded library's events into steps, by finding what ended each wait. */
#pragma once

#include "fuse/threads/lanes.h"

typedef struct Edges Edges;

Edges *edges_new(Lanes *lanes);
void edges_free(Edges *edges);
void edges_add(Edges *edges, const SyncEvent *event, SyncTicket ticket);

/* Finds the variable that leads to a byte of the heap. */
#pragma once

#include "fuse/traces/storage_process.h"

/* One search, from one loop, which goes only as far as the questions so far have needed. */
typedef struct HeapSearch HeapSearch;

HeapSearch *heap_search_new(ProcessView *process, const LoopSite *site);
void heap_search_free(HeapSearch *search);
NamedPart heap_search_find(HeapSearch *search, uint64_t address);
/* For memory that malloc did not give: the nearest pointer below, if nothing else can be meant. */
NamedPart heap_search_guess(HeapSearch *search, uint64_t address);

/* Lists the memory accesses of a loop instance, and tells which of them may touch the same byte. */
#pragma once

#include "static/accesses/access_site.h"
#include "static/loops/statement.h"

/* Returns an array of AccessSite in the order of the code. Loads of constants are left out. */
GArray *sites_collect(Instance *instance, const LoopStatement *statement);

/* Fills in the fields from `symbols` to `bytes`, given the address and the size. */
void site_describe_address(Instance *instance, AccessSite *site);

/* Whether two accesses may touch one byte in different iterations, or in any. */
bool sites_may_conflict(const Graph *graph, const AccessSite *first, const AccessSite *second);
bool sites_may_meet(const Graph *graph, const AccessSite *first, const AccessSite *second);
/* Whether they are known to use one array or structure, and may meet in it. */
bool sites_share_object(const Graph *graph, const AccessSite *first, const AccessSite *second);
/* For two accesses at one stride, outside inner loops: the fewest iterations by which `later`
 * follows `earlier` to the same byte, or 0 if it never does. -1 for any other pair. */
int64_t sites_distance(const AccessSite *earlier, const AccessSite *later);
/* Whether one more iteration would add no conflict to those that there may be. */
bool sites_allow_another_iteration(const Graph *graph, const GArray *sites);

/* Whether a recursive call stores to nothing but its own frames. */
bool recursion_only_reads(const Graph *graph, int call_block);

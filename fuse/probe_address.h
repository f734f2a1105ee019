/* Works out a byte that an access touches, so that cells are chosen by access and not at random. */
#pragma once

#include "fuse/observation.h"
#include "static/sites.h"

/* Whether the site's addresses are known as numbers without the program's help. */
bool address_has_formula(const AccessSite *site);
/* How many different places such a site goes to, at most. */
double address_formula_places(const AccessSite *site);
/* For an iteration `progress` (0 to 1) of the way through. The ends of inner loops, where stray
 * dependences gather, come up more often than their share. */
uint64_t address_by_formula(const AccessSite *site, double progress, GRand *random);

/* For a site with a formula and a stride: the iteration whose stride holds a byte, or -1. Sets
 * `is_exact` where that iteration is sure to touch it, should the site run. */
int64_t address_owner(const AccessSite *site, uint64_t address, bool *is_exact);

/* Where the site went last, or is about to go. Of a gather or scatter, one lane is chosen. */
bool address_by_binding(const Graph *graph, Binding *binding, const AccessSite *site, GRand *random,
                        uint64_t *address);
/* The first load, or store, among some of a block's instructions, for a frame that is in the block
 * and has yet to reach them. */
bool address_by_registers(const CfgBlock *block, IndexRange instructions, Opcode wanted,
                          const ObservedFrame *frame, Memory *memory, uint64_t *address);

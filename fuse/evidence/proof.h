/* Makes `proved` hold for a loop of the source, and not only for the copies that were sampled. */
#pragma once

#include "fuse/evidence/function_model.h"
#include "profile/profile.h"

typedef struct Prover Prover;

Prover *prover_new(CfgCache *cfgs, ModelCache *models);
void prover_free(Prover *prover);

/* Weakens a proved finding unless the code alone bears it out in every copy in the binary. `site`
 * must outlast the prover. The time for all calls together is limited, so ask of hot loops first.
 */
void prover_check(Prover *prover, Binary *binary, const Site *site, Finding *finding);

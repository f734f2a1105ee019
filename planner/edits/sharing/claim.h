/* Matches the scratch memory and the reductions that the machine code showed to the variables of
 * the source text. */
#pragma once

#include "planner/accesses/trace.h"
#include "profile/finding.h"

typedef struct Claims Claims;

Claims *claims_match(const Finding *finding, const Trace *trace);
void claims_free(Claims *claims);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claims, claims_free)

typedef struct {
    bool is_scratch, is_reduced;
    bool needs_first_value;
    uint64_t bytes;
} Claim;

Claim claims_on(const Claims *claims, const TracedVariable *variable);
/* A dependence in memory that matched no variable, or NULL. */
const Dependence *claims_unmatched(const Claims *claims);

/* Whether a dependence's name, or one of its ends, could be that of the variable or the use. */
bool claim_names(const TracedVariable *variable, const char *name);
bool claim_is_at(const Use *use, const SourcePosition *position);

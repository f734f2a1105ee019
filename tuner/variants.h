/* Tries the changes that need a build of their own: other cut-offs, and shared regions. */
#pragma once

#include "tuner/ledger.h"

/* The ledger must be planned, and is left so. */
void variants_try(Ledger *ledger);

/* The sentences that explain a verdict. Each is interned. */
#pragma once

#include "profile/finding.h"
#include "static/analysis.h"

const char *reason_for_doubt(const LoopAnalysis *analysis);
/* Names the first dependence that blocks the loop, or else says what its iterations share. */
const char *reason_for_dependences(const Finding *finding);
G_GNUC_PRINTF(1, 2) const char *reason_printf(const char *format, ...);

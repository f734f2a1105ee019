/* Moves a snapshot on to its next window. */
#pragma once

#include "trace/windows/visit.h"

/* Runs natively for a moment, and then through a window if it has reached one. */
void visit_advance(Visit *visit, const VisitHost *host);

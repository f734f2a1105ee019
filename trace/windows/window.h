/* Traces a snapshot for one window. */
#pragma once

#include "trace/windows/visit.h"

/* For a snapshot that stands at an entry or the header of the `focus`. */
void visit_trace_window(Visit *visit, const VisitHost *host, TraceRequest *focus);

/* The way into static/ for the analysis of loops and tasks. It is a function of a binary's bytes
 * and of any values that a sample gave, and needs no process. */
#pragma once

#include "static/code.h"
#include "static/cost/critical_path.h"
#include "static/cost/workload.h"
#include "static/ir/host_latency.h"
#include "static/loop_analysis.h"
#include "static/loops/graph_text.h"
#include "static/loops/steering.h"
#include "static/recurrences/carried_name.h"
#include "static/tasks/task_phases.h"

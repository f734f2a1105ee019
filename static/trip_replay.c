/* Trip counts by running only what decides a loop's exit. */
#include "static/interpreter.h"

int64_t loop_analysis_count_trips(LoopAnalysis *analysis, int64_t steps, bool *is_from_start)
{
    Instance *instance = analysis->instance;
    g_autofree bool *traced = g_new0(bool, analysis->sites->len + 1);
    g_autoptr(Interpreter) interpreter = interpreter_new(
        analysis, &(SliceRequest){.traced = traced, .follows_data = true}, (Observer){0}, steps);
    int64_t iteration = interpreter->slice->is_sequential ? MAX(instance->sampled_iteration, 0) : 0;
    IterationEnd end = ITERATION_GOES_ON;
    while (end == ITERATION_GOES_ON && interpreter->exits[instance->loop] == 0)
        end = interpreter_run(interpreter, iteration++);
    *is_from_start = !instance->is_partial &&
                     (!interpreter->starts_at_sample || instance->sampled_iteration >= 0);
    return end == ITERATION_WAS_LAST ? iteration : 0;
}

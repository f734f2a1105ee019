/* A recursive function is left to the tracer, and any other has its phases compared. */
#include "fuse/verdict/sampled_function.h"

#include "fuse/verdict/task_siblings.h"

enum { FEWEST_RECURSIVE_SAMPLES = 3 };

struct SampledFunction {
    const Cfg *recursion;
    guint recursive_samples;
    SiblingSet siblings;
};

SampledFunction *sampled_function_new(void)
{
    return g_new0(SampledFunction, 1);
}

void sampled_function_free(SampledFunction *sampled_function)
{
    if (!sampled_function)
        return;
    sibling_set_clear(&sampled_function->siblings);
    g_free(sampled_function);
}

static const Cfg *function_of(const TaskExaminer *examiner, const Observation *observation,
                              const ActiveFunction *active)
{
    const ObservedFrame *frame = &observation->frames[active->frame];
    return cfg_cache_get(examiner->cfgs, frame->binary,
                         active->jump ? active->jump : frame->address);
}

bool sampled_function_count(SampledFunction *sampled_function, const TaskExaminer *examiner,
                            const Observation *observation, const ActiveFunction *active)
{
    if (!active->is_recursive)
        return sibling_set_count(&sampled_function->siblings, observation, active) &&
               observation->frames[active->frame].known_registers;
    if (!sampled_function->recursion && !active->jump &&
        ++sampled_function->recursive_samples >= FEWEST_RECURSIVE_SAMPLES)
        sampled_function->recursion = function_of(examiner, observation, active);
    return false;
}

void sampled_function_examine(SampledFunction *sampled_function, const TaskExaminer *examiner,
                              const Observation *observation, const ActiveFunction *active)
{
    const Cfg *cfg = function_of(examiner, observation, active);
    if (cfg && !cfg->problem)
        sibling_set_examine(&sampled_function->siblings, examiner, observation, active, cfg);
}

const Cfg *sampled_function_recursion(const SampledFunction *sampled_function)
{
    return sampled_function->recursion;
}

Finding sampled_function_conclude(const SampledFunction *sampled_function)
{
    return sibling_set_conclude(&sampled_function->siblings);
}

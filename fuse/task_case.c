/* A recursive function is left to the tracer, and any other has its phases compared. */
#include "fuse/task_case.h"

#include "fuse/task_siblings.h"

enum { FEWEST_RECURSIVE_SAMPLES = 3 };

struct TaskCase {
    const Cfg *recursion;
    guint recursive_samples;
    SiblingCase siblings;
};

TaskCase *task_case_new(void)
{
    return g_new0(TaskCase, 1);
}

void task_case_free(TaskCase *task_case)
{
    if (!task_case)
        return;
    sibling_case_clear(&task_case->siblings);
    g_free(task_case);
}

static const Cfg *function_of(const TaskExaminer *examiner, const Observation *observation,
                              const ActiveFunction *active)
{
    const ObservedFrame *frame = &observation->frames[active->frame];
    return cfg_cache_get(examiner->cfgs, frame->binary,
                         active->jump ? active->jump : frame->address);
}

bool task_case_count(TaskCase *task_case, const TaskExaminer *examiner,
                     const Observation *observation, const ActiveFunction *active)
{
    if (!active->is_recursive)
        return sibling_case_count(&task_case->siblings, observation, active) &&
               observation->frames[active->frame].known_registers;
    if (!task_case->recursion && !active->jump &&
        ++task_case->recursive_samples >= FEWEST_RECURSIVE_SAMPLES)
        task_case->recursion = function_of(examiner, observation, active);
    return false;
}

void task_case_examine(TaskCase *task_case, const TaskExaminer *examiner,
                       const Observation *observation, const ActiveFunction *active)
{
    const Cfg *cfg = function_of(examiner, observation, active);
    if (cfg && !cfg->problem)
        sibling_case_examine(&task_case->siblings, examiner, observation, active, cfg);
}

const Cfg *task_case_recursion(const TaskCase *task_case)
{
    return task_case->recursion;
}

Finding task_case_conclude(const TaskCase *task_case)
{
    return sibling_case_conclude(&task_case->siblings);
}

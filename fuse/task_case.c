/* A recursive function is rehearsed, and any other has its phases compared. */
#include "fuse/task_case.h"

#include "fuse/task_recursion.h"
#include "fuse/task_siblings.h"

struct TaskCase {
    RecursionCase recursion;
    SiblingCase siblings;
    bool is_recursive;
};

TaskCase *task_case_new(void)
{
    return g_new0(TaskCase, 1);
}

void task_case_free(TaskCase *task_case)
{
    if (!task_case)
        return;
    recursion_case_clear(&task_case->recursion);
    sibling_case_clear(&task_case->siblings);
    g_free(task_case);
}

bool task_case_count(TaskCase *task_case, const Observation *observation,
                     const ActiveFunction *active)
{
    task_case->is_recursive = active->is_recursive;
    if (active->is_recursive && active->jump)
        return false;
    bool wants_rehearsal = recursion_case_count(&task_case->recursion, observation, active);
    bool is_wanted = active->is_recursive
                         ? wants_rehearsal
                         : sibling_case_count(&task_case->siblings, observation, active);
    return is_wanted && observation->frames[active->frame].known_registers;
}

void task_case_examine(TaskCase *task_case, const TaskExaminer *examiner,
                       const Observation *observation, const ActiveFunction *active)
{
    const ObservedFrame *frame = &observation->frames[active->frame];
    const Cfg *cfg =
        cfg_cache_get(examiner->cfgs, frame->binary, active->jump ? active->jump : frame->address);
    if (!cfg || cfg->problem)
        return;
    if (active->is_recursive)
        recursion_case_examine(&task_case->recursion, examiner, observation, cfg);
    else
        sibling_case_examine(&task_case->siblings, examiner, observation, active, cfg);
}

Finding task_case_conclude(const TaskCase *task_case)
{
    return task_case->is_recursive ? recursion_case_conclude(&task_case->recursion)
                                   : sibling_case_conclude(&task_case->siblings);
}

#include "planner/edits/tasks/overlap.h"

#include "planner/source/expression.h"

#include <math.h>

Task member_task(const Member *member)
{
    return (Task){expression_callee(member->call), member->call->position.line, NAN,
                  .column = member->call->position.column};
}

static bool was_compared(const Finding *finding, const Member *member)
{
    for (guint i = 0; finding->tasks && i < finding->tasks->len; i++) {
        const Task *task = &g_array_index(finding->tasks, Task, i);
        if (!task->column && task->line >= member->statement->position.line &&
            task->line <= member->statement->end_line)
            return true;
    }
    return false;
}

bool member_overlaps(const Group *group, guint index, const Finding *finding)
{
    const Member *member = member_at(group, index);
    Task task = member_task(member);
    const Task *checked = finding_checked_task(finding, &task);
    if (!group->is_loop && index + 1 == group->members->len)
        return false;
    return checked ? checked->overlaps
                   : was_compared(finding, member) &&
                         (group->is_loop || was_compared(finding, member + 1));
}

bool group_overlaps(const Group *group, const Finding *finding)
{
    for (guint i = 0; i < group->members->len; i++)
        if (member_overlaps(group, i, finding))
            return true;
    return false;
}

#include "profile/task_layout.h"

TaskLayout *task_layout_new(void)
{
    TaskLayout layout = {.groups = g_array_new(false, false, sizeof(SpawnGroup)),
                         .spawns = g_array_new(false, false, sizeof(Spawn)),
                         .atomics = g_array_new(false, false, sizeof(TextSpan)),
                         .copied_stores = g_array_new(false, false, sizeof(TextSpan)),
                         .measures = g_ptr_array_new()};
    return g_memdup2(&layout, sizeof layout);
}

void task_layout_free(TaskLayout *layout)
{
    g_array_unref(layout->groups);
    g_array_unref(layout->spawns);
    g_array_unref(layout->atomics);
    g_array_unref(layout->copied_stores);
    g_ptr_array_unref(layout->measures);
    g_free(layout);
}

bool text_span_holds(const TextSpan *span, int line, int column)
{
    return (line > span->line || (line == span->line && column >= span->column)) &&
           (line < span->end_line || (line == span->end_line && column < span->end_column));
}

const Task *finding_checked_task(const Finding *finding, const Task *task)
{
    for (guint i = 0; finding->tasks && i < finding->tasks->len; i++) {
        const Task *known = &g_array_index(finding->tasks, Task, i);
        if (known->line == task->line && known->column == task->column)
            return known;
    }
    return NULL;
}

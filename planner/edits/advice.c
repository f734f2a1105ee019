#include "planner/edits/advice.h"

bool advice_is_ready(const Advice *advice)
{
    return advice->pragma || advice->edits;
}

void advice_clear(Advice *advice)
{
    g_clear_pointer(&advice->edits, g_array_unref);
    g_clear_pointer(&advice->rewrite.fixes, g_array_unref);
    g_clear_pointer(&advice->rewrite.per_thread, g_ptr_array_unref);
    g_clear_pointer(&advice->layout, task_layout_free);
    g_clear_pointer(&advice->pragma, g_free);
    g_clear_pointer(&advice->change, g_free);
    g_clear_pointer(&advice->note, g_free);
}

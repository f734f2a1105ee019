/* Lists of changes to lines. */
#include "planner/edits/line_edit.h"

static void edit_clear(gpointer edit)
{
    g_free(((LineEdit *)edit)->text);
}

GArray *line_edits_new(const LineEdit *edits, guint count)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(LineEdit));
    g_array_set_clear_func(list, edit_clear);
    return g_array_append_vals(list, edits, count);
}

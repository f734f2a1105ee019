#include "cli/plan/shared_view.h"

#include "cli/document.h"
#include "cli/layout.h"

#include <math.h>

enum { MOST_PLACES = 6, FIX_INDENT = 2 };

static void append_places(GString *text, const GArray *places, const char *home)
{
    const char *file = NULL;
    for (guint index = 0; index < MIN(places->len, MOST_PLACES); index++) {
        const SourcePosition *place = &g_array_index(places, SourcePosition, index);
        g_autofree char *name = g_path_get_basename(place->file ? place->file : home ? home : "");
        if (index && place->file == file)
            g_string_append_printf(text, ",%d", place->line);
        else
            g_string_append_printf(text, "%s%s:%d", index ? " and " : ", at ", name, place->line);
        file = place->file;
    }
    if (places->len > MOST_PLACES)
        g_string_append_printf(text, " and %u more", places->len - MOST_PLACES);
}

static void print_thing(const SharedThing *thing, const char *home, int indent)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (thing->name)
        g_string_printf(text, "`%s`: ", thing->name);
    g_string_append(text, sharing_class_name(thing->class));
    append_places(text, thing->places, home);
    if (thing->iteration_share > 0.95)
        g_string_append(text, ", in every iteration");
    else if (thing->iteration_share > 0)
        g_string_append_printf(text, ", in about %.2g%% of iterations",
                               100 * thing->iteration_share);
    layout_paragraph(indent, STYLE_PLAIN, "%s", text->str);
    layout_paragraph(indent + FIX_INDENT, STYLE_DIM, "%s: %s",
                     thing->is_patched        ? "a patch can"
                     : thing->changes_results ? "by hand, and results will change"
                                              : "by hand",
                     thing->fix);
}

void shared_view_print(const SharedList *list, int indent)
{
    for (guint index = 0; index < list->things->len; index++)
        print_thing(&g_array_index(list->things, SharedThing, index),
                    list->candidate->region->site.file, indent);
    if (isfinite(list->speedup))
        layout_line(indent, STYLE_PLAIN, "With %s fixed, the plan reaches %.2fx.",
                    list->things->len > 1 ? "all of these" : "that", list->speedup);
}

void shared_view_print_for(const Plan *plan, const Candidate *candidate, int indent)
{
    const SharedList *found = NULL;
    for (guint index = 0; index < plan->shared->len; index++) {
        const SharedList *list = &g_array_index(plan->shared, SharedList, index);
        if (list->candidate == candidate)
            found = list;
        else if (candidate && isfinite(list->speedup) &&
                 region_is_inside(candidate->region, list->candidate->region))
            return;
    }
    if (found && isfinite(found->speedup))
        shared_view_print(found, indent);
}

static json_t *thing_json(const SharedThing *thing)
{
    json_t *places = json_array();
    for (guint index = 0; index < thing->places->len; index++) {
        const SourcePosition *place = &g_array_index(thing->places, SourcePosition, index);
        json_array_append_new(places, json_pack("{s:o, s:i}", "file", document_text(place->file),
                                                "line", place->line));
    }
    return json_pack("{s:o, s:s, s:o, s:o, s:o, s:b, s:b}", "name", document_text(thing->name),
                     "class", sharing_class_name(thing->class), "places", places, "iteration_share",
                     document_number(thing->iteration_share), "fix", document_text(thing->fix),
                     "can_patch", thing->is_patched, "changes_results", thing->changes_results);
}

json_t *shared_view_json(const Plan *plan)
{
    json_t *lists = json_array();
    for (guint index = 0; index < plan->shared->len; index++) {
        const SharedList *list = &g_array_index(plan->shared, SharedList, index);
        json_t *things = json_array();
        for (guint at = 0; at < list->things->len; at++)
            json_array_append_new(things,
                                  thing_json(&g_array_index(list->things, SharedThing, at)));
        json_array_append_new(lists, json_pack("{s:i, s:o, s:o}", "region",
                                               list->candidate->region->id, "speedup",
                                               document_number(list->speedup), "things", things));
    }
    return lists;
}

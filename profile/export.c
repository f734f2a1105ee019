/* Names regions as frames, and writes folded stacks. */
#include "profile/export.h"

#include <inttypes.h>
#include <math.h>

static char *loop_name(const Site *site, const char *function)
{
    if (!site->file || site->line == 0)
        return g_strdup_printf("%s [loop 0x%" PRIx64 "]", function, site->address);
    g_autofree char *file = g_path_get_basename(site->file);
    return g_strdup_printf("%s [loop %s:%d]", function, file, site->line);
}

char *export_frame_name(const Region *region)
{
    const Site *site = &region->site;
    const char *function = site->function ? site->function : "[unknown]";
    g_autofree char *name = NULL;
    if (site->kind == REGION_LOOP)
        name = loop_name(site, function);
    else if (site->kind == REGION_KERNEL || site->kind == REGION_WAITING)
        name = g_strdup_printf("[%s]", region_kind_name(site->kind));
    else
        name = g_strdup(function);

    /* Folded stacks have no escapes, and protocol buffers take only UTF-8. */
    char *text = g_utf8_make_valid(name, -1);
    for (char *next = text; *next; next = g_utf8_next_char(next))
        if (*next == ';' || g_unichar_iscntrl(g_utf8_get_char(next)))
            memset(next, '_', (size_t)(g_utf8_next_char(next) - next));
    return text;
}

static void append_stack(GString *text, const Region *region, const GPtrArray *names)
{
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    do {
        g_ptr_array_add(stack, g_ptr_array_index(names, region->id));
        region = region->parent;
    } while (region && region->parent);
    for (unsigned index = stack->len; index > 0; index--) {
        g_string_append(text, g_ptr_array_index(stack, index - 1));
        g_string_append_c(text, index > 1 ? ';' : ' ');
    }
}

GBytes *export_folded(const Profile *profile)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    GString *text = g_string_new(NULL);
    for (guint id = 0; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        long long microseconds = llround(region->self.seconds * 1e6);
        g_ptr_array_add(names, export_frame_name(region));
        if (microseconds > 0) {
            append_stack(text, region, names);
            g_string_append_printf(text, "%lld\n", microseconds);
        }
    }
    return g_string_free_to_bytes(text);
}

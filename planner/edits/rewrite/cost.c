#include "planner/edits/rewrite/cost.h"

#include <string.h>

/* A locked update of a line that another core holds, against a plain one in the cache. */
enum { CONTENTION_FACTOR = 50 };

static double share_of(const Draft *draft, double seconds)
{
    double whole = draft->request->region->total.seconds;
    return whole > 0 ? seconds / whole : 0;
}

static double seconds_on_lines(const Draft *draft, const char *file, int first, int last)
{
    const GArray *lines = draft->request->profile->lines;
    double seconds = 0;
    for (guint index = 0; index < lines->len; index++) {
        const LineCost *line = &g_array_index(lines, LineCost, index);
        if (line->file == file && line->line >= first && line->line <= last)
            seconds += line->seconds;
    }
    return seconds;
}

/* A symbol may add to the name that the source calls, as in `__sin_fma` or `Grid::step(int)`. */
static bool is_named(const Region *function, const char *name)
{
    g_autofree char *pattern =
        g_strdup_printf("^[^(]*(?<![[:alnum:]])\\Q%s\\E(?![[:alnum:]])", name);
    return function->site.function && name && *name &&
           g_regex_match_simple(pattern, function->site.function, G_REGEX_RAW, 0);
}

static bool is_listed(const Region *function, const GPtrArray *names)
{
    for (guint index = 0; index < names->len; index++)
        if (is_named(function, names->pdata[index]))
            return true;
    return false;
}

double cost_of_statements(const Draft *draft, int first_line, int last_line, GPtrArray *inside,
                          GPtrArray *outside)
{
    const Region *loop = draft->request->region;
    if (!loop)
        return 0;
    double seconds = MIN(seconds_on_lines(draft, draft->loop->position.file, first_line, last_line),
                         loop->self.seconds);
    for (const Region *child = loop->first_child; child; child = child->next_sibling) {
        bool is_inside =
            child->site.kind == REGION_LOOP
                ? child->site.line >= first_line && child->site.line <= last_line
                : is_listed(child, inside) || (inside->len && !is_listed(child, outside));
        seconds += is_inside ? child->total.seconds : 0;
    }
    return share_of(draft, seconds);
}

static double seconds_in_callees(const Region *caller, const GPtrArray *callees)
{
    double seconds = 0;
    for (const Region *child = caller->first_child; callees && child; child = child->next_sibling) {
        bool is_callee = false;
        for (guint index = 0; index < callees->len; index++)
            is_callee |= child->site.kind == REGION_FUNCTION &&
                         is_named(child, ((const Routine *)callees->pdata[index])->name);
        seconds += is_callee ? child->total.seconds : 0;
    }
    return seconds;
}

double cost_of_routine(const Draft *draft, const Routine *routine)
{
    return cost_of_lookups(draft, routine, NULL);
}

double cost_of_lookups(const Draft *draft, const Routine *routine, const GPtrArray *callees)
{
    const Region *loop = draft->request->region;
    double seconds = 0;
    for (const Region *region = loop; region;) {
        bool is_it = region->site.kind == REGION_FUNCTION && is_named(region, routine->name);
        seconds += is_it ? region->total.seconds - seconds_in_callees(region, callees) : 0;
        region = region_next(region, loop, !is_it);
    }
    return loop ? share_of(draft, seconds) : 0;
}

double cost_of_atomic(const Draft *draft, const Statement *update)
{
    if (!draft->request->region)
        return 0;
    return share_of(draft,
                    CONTENTION_FACTOR * seconds_on_lines(draft, update->position.file,
                                                         update->position.line, update->end_line));
}

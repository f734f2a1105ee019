/* The first thread takes the first rows of each loop. Beside a wavefront that counts down, a loop
 * that counts up over the same rows would leave every one of them in the wrong core's cache. */
#include "planner/alignment.h"

#include <math.h>

#include "planner/edits/adviser.h"

static const Region *loop_around(const Region *region)
{
    do
        region = region->parent;
    while (region && region->site.kind != REGION_LOOP);
    return region;
}

static bool takes_turns_on_the_same_rows(const Region *one, const Region *other)
{
    return loop_around(one) && loop_around(one) == loop_around(other) &&
           round(one->finding.trip_count) == round(other->finding.trip_count);
}

static void align_with(Plan *plan, guint wavefront)
{
    const Region *leader = g_array_index(plan->steps, Step, wavefront).region;
    for (guint i = 0; i < plan->steps->len; i++) {
        Step *step = &g_array_index(plan->steps, Step, i);
        const Site *site = &step->region->site;
        if (!takes_turns_on_the_same_rows(leader, step->region) ||
            !adviser_reverse(plan->adviser, site->file, site->line, &step->candidate->advice))
            continue;
        g_autofree char *before = step->note;
        step->note = g_strdup_printf("%s%sMake it count down as step %u does, so that each thread "
                                     "keeps its rows; `plan --patch` writes that.",
                                     before ? before : "", before ? " " : "", wavefront + 1);
    }
}

void alignment_apply(Plan *plan)
{
    for (guint i = 0; i < plan->steps->len; i++)
        if (g_array_index(plan->steps, Step, i).candidate->advice.is_descending_wavefront)
            align_with(plan, i);
}

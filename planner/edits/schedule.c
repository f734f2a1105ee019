#include "planner/edits/schedule.h"

#include <math.h>

/* With this many chunks each, threads finish within a few percent of each other. */
enum { CHUNKS_PER_THREAD = 32, LARGEST_CHUNK = 1 << 28 };
/* A shorter chunk is not worth fetching from a queue, and its data from another core's cache. */
static const double LEAST_DYNAMIC_CHUNK_SECONDS = 2e-5;
static const double NOTABLE_IMBALANCE = 0.1;

int schedule_chunk(double trips, int cores)
{
    return (int)exp2(floor(log2(CLAMP(trips / (cores * CHUNKS_PER_THREAD), 1, LARGEST_CHUNK))));
}

char *schedule_spell(Schedule schedule)
{
    static const char *const names[] = {
        [SCHEDULE_STATIC] = "static", [SCHEDULE_DYNAMIC] = "dynamic", [SCHEDULE_GUIDED] = "guided"};
    if (schedule.kind == SCHEDULE_AS_PLANNED)
        return NULL;
    if (schedule.chunk)
        return g_strdup_printf("schedule(%s,%d)", names[schedule.kind], schedule.chunk);
    return schedule.kind == SCHEDULE_STATIC ? g_strdup("")
                                            : g_strdup_printf("schedule(%s)", names[schedule.kind]);
}

char *schedule_choose(const AdviceRequest *request, const Trace *trace, double trips,
                      bool is_monotonic)
{
    const Finding *finding = request->finding;
    const char *order = is_monotonic ? "monotonic:" : "";
    bool is_sloped = isnan(finding->imbalance) ? trace->is_triangular
                                               : fabs(finding->imbalance) > NOTABLE_IMBALANCE;
    /* Where the text shows that all iterations do the same, what the samples show is noise. */
    if (!trace->may_be_uneven || (!is_sloped && !finding->irregular))
        return NULL;
    if (isnan(trips))
        return is_sloped ? g_strdup("schedule(static,1)")
                         : g_strdup_printf("schedule(%sguided)", order);
    int chunk = schedule_chunk(trips, request->cores);
    double chunk_seconds = request->entry_seconds * chunk / trips;
    bool is_dynamic =
        finding->irregular && !(chunk_seconds > 0 && chunk_seconds < LEAST_DYNAMIC_CHUNK_SECONDS);
    return g_strdup_printf("schedule(%s%s,%d)", is_dynamic ? order : "",
                           is_dynamic ? "dynamic" : "static", chunk);
}

/* Every run times all the steps at once, so the runs needed do not grow with the plan. */
#include "tuner/experiments.h"

#include "planner/edits/schedule.h"

#include <math.h>

enum { MOST_PRUNINGS = 3, ALTERNATIVE_SCHEDULES = 4 };
/* A smaller difference between two timings is noise. */
static const double NOISE = 0.04;
static const double GOOD_EFFICIENCY = 0.92, NOTABLE_SHARE = 0.02;
/* What a region costs when its `if` is false. */
static const double LONE_TEAM_SECONDS = 3e-7;

typedef struct {
    Trial *trial;
    guint count;
    int cores, runs;
    StepTime *off, *on;
    double off_seconds, on_seconds; /* of whole runs */
    double *serial;                 /* each step's seconds in the unpatched program */
    Outcome *outcomes;
} Series;

static void set_all(Series *series, int threads)
{
    for (guint i = 0; i < series->count; i++)
        trial_step(series->trial, i)->setting.threads = threads;
}

static bool measure_into(Series *series, StepTime *times, double *seconds)
{
    if (!trial_measure(series->trial, series->runs))
        return false;
    for (guint i = 0; i < series->count; i++)
        times[i] = trial_step(series->trial, i)->time;
    *seconds = series->trial->seconds;
    return true;
}

/* A loop may be slower for being moved into a function of its own. The whole run shows by how much,
 * and the profile shows which loops are to blame. */
static void find_serial_times(Series *series, bool is_whole)
{
    double unpatched = series->trial->lab->run_seconds, suspect = 0;
    g_autofree double *above = g_new(double, series->count);
    for (guint i = 0; i < series->count; i++) {
        double sampled = trial_step(series->trial, i)->step->coverage * unpatched;
        suspect += above[i] = fmax(series->off[i].all.seconds - sampled, 0);
    }
    double excess = is_whole ? series->off_seconds - unpatched * (1 + NOISE) : 0;
    double blamed = excess > 0 && suspect > 0 ? fmin(excess / suspect, 1) : 0;
    for (guint i = 0; i < series->count; i++)
        series->serial[i] = series->off[i].all.seconds - blamed * above[i];
}

static bool wants_schedule(const Series *series, guint index)
{
    return trial_step(series->trial, index)->has_free_schedule &&
           series->serial[index] >= NOTABLE_SHARE * series->off_seconds &&
           series->off[index].all.seconds <
               GOOD_EFFICIENCY * series->cores * series->on[index].all.seconds;
}

static Schedule alternative(const Series *series, guint index, int which)
{
    double trips = trial_step(series->trial, index)->step->region->finding.trip_count;
    int chunk = schedule_chunk(trips > 0 ? trips : 1, series->cores);
    const Schedule all[ALTERNATIVE_SCHEDULES] = {{SCHEDULE_STATIC, 0},
                                                 {SCHEDULE_DYNAMIC, chunk},
                                                 {SCHEDULE_GUIDED, 0},
                                                 {SCHEDULE_STATIC, chunk}};
    return all[which];
}

static bool is_same_schedule(Schedule one, Schedule other)
{
    return one.kind == other.kind && one.chunk == other.chunk;
}

/* The first timing of the planned schedules may have fallen in a slow moment. */
static bool time_planned_again(Series *series, const Schedule *planned)
{
    for (guint i = 0; i < series->count; i++)
        trial_step(series->trial, i)->setting.schedule = planned[i];
    if (!trial_measure(series->trial, 1))
        return false;
    if (series->trial->seconds >= series->on_seconds)
        return true;
    for (guint i = 0; i < series->count; i++)
        series->on[i] = trial_step(series->trial, i)->time;
    series->on_seconds = series->trial->seconds;
    return true;
}

/* The fastest of several runs is partly luck, so a winner must win a second time. */
static bool try_schedules(Series *series)
{
    Trial *trial = series->trial;
    g_autofree Schedule *planned = g_new(Schedule, series->count),
                        *best = g_new0(Schedule, series->count);
    g_autofree double *least = g_new(double, series->count);
    bool has_winner = false;
    for (guint i = 0; i < series->count; i++) {
        planned[i] = trial_step(trial, i)->setting.schedule;
        least[i] = series->on[i].all.seconds * (1 - NOISE);
    }
    for (int which = 0; which < ALTERNATIVE_SCHEDULES; which++) {
        bool is_new = false;
        for (guint i = 0; i < series->count; i++) {
            Schedule tried = wants_schedule(series, i) ? alternative(series, i, which) : planned[i];
            trial_step(trial, i)->setting.schedule = tried;
            is_new |= !is_same_schedule(tried, planned[i]);
        }
        if (!is_new || !lab_can_afford(trial->lab, 0, 2 + series->runs))
            continue;
        if (!trial_measure(trial, 1))
            return false;
        for (guint i = 0; i < series->count; i++) {
            const TrialStep *step = trial_step(trial, i);
            if (!is_same_schedule(step->setting.schedule, planned[i]) &&
                step->time.all.seconds < least[i])
                least[i] = step->time.all.seconds, best[i] = step->setting.schedule,
                has_winner = true;
        }
    }
    if (has_winner && !time_planned_again(series, planned))
        return false;
    for (guint i = 0; i < series->count; i++)
        trial_step(trial, i)->setting.schedule = best[i].kind ? best[i] : planned[i];
    if (has_winner && !trial_measure(trial, series->runs))
        return false;
    for (guint i = 0; i < series->count; i++) {
        TrialStep *step = trial_step(trial, i);
        if (!best[i].kind || step->time.all.seconds > series->on[i].all.seconds * (1 - NOISE)) {
            step->setting.schedule = planned[i];
            continue;
        }
        series->on_seconds -= series->on[i].all.seconds - step->time.all.seconds;
        series->on[i] = step->time;
        series->outcomes[i].tuning.schedule = best[i];
    }
    return true;
}

int experiments_least_extent(const StepTime *off, const StepTime *on, double *saving)
{
    int least = 0;
    double saved = 0, entries = 0;
    *saving = 0;
    for (int bits = 0; bits < EXTENT_BITS; bits++) {
        const Spent *alone = &off->by_extent[bits];
        saved += on->by_extent[bits].seconds - alone->seconds - alone->entries * LONE_TEAM_SECONDS;
        entries += alone->entries;
        if (entries < off->all.entries && saved > fmax(*saving, NOISE * on->all.seconds))
            *saving = saved, least = 1 << bits;
    }
    return least;
}

static double parallel_seconds(const Series *series, guint index)
{
    double saving = 0;
    series->outcomes[index].tuning.least_extent =
        experiments_least_extent(&series->off[index], &series->on[index], &saving);
    return series->on[index].all.seconds - saving;
}

/* A step that loses may still keep data with the threads that its neighbours run on, so the whole
 * run decides. Such a step is credited with what the run would lose without it. */
static bool drop_losers(Series *series)
{
    Trial *trial = series->trial;
    for (guint i = 0; i < series->count; i++)
        series->outcomes[i].seconds = parallel_seconds(series, i);
    for (int round = 0; round < MOST_PRUNINGS && lab_can_afford(trial->lab, 0, series->runs);
         round++) {
        g_autofree bool *loses = g_new0(bool, series->count);
        double losing = 0;
        guint kept = 0;
        for (guint i = 0; i < series->count; i++) {
            Setting *setting = &trial_step(trial, i)->setting;
            loses[i] = setting->threads && series->outcomes[i].seconds > series->serial[i];
            losing += loses[i] ? series->serial[i] : 0;
            setting->threads = loses[i] ? 0 : setting->threads;
            kept += setting->threads > 0;
        }
        if (losing == 0 || kept == 0)
            break;
        if (!trial_measure(trial, series->runs))
            return false;
        double missed = trial->seconds - series->on_seconds * (1 + NOISE);
        for (guint i = 0; i < series->count; i++) {
            TrialStep *step = trial_step(trial, i);
            if (missed > 0 && loses[i]) {
                series->outcomes[i].seconds =
                    series->serial[i] * fmax(1 - missed / losing, 1.0 / series->cores);
            } else if (missed <= 0 && step->setting.threads) {
                series->on[i] = step->time;
                series->outcomes[i].seconds = parallel_seconds(series, i);
            }
        }
        if (missed > 0)
            break;
        series->on_seconds = trial->seconds;
    }
    return true;
}

/* Serial code may be slower for finding its data in other cores' caches. */
static double spilt_share(const Series *series)
{
    double outside_off = series->off_seconds, outside_on = series->on_seconds, steps = 0;
    for (guint i = 0; i < series->count; i++) {
        bool is_on = series->outcomes[i].seconds <= series->serial[i];
        outside_off -= is_on ? series->off[i].all.seconds : 0;
        outside_on -= is_on ? series->on[i].all.seconds : 0;
        steps += is_on ? series->serial[i] : 0;
    }
    return steps > 0 ? fmax(outside_on - outside_off * (1 + 2 * NOISE), 0) / steps : 0;
}

bool experiments_run(Trial *trial, bool is_whole, Outcome *outcomes)
{
    guint count = trial->steps->len;
    g_autofree StepTime *off = g_new0(StepTime, count), *on = g_new0(StepTime, count);
    g_autofree double *serial = g_new0(double, count);
    Series series = {
        trial, count, trial->lab->options->cores, lab_can_afford(trial->lab, 0, 8) ? 2 : 1,
        off,   on,    .serial = serial,           .outcomes = outcomes};
    if (!measure_into(&series, on, &series.on_seconds))
        return false;
    set_all(&series, 0);
    if (!measure_into(&series, off, &series.off_seconds))
        return false;
    set_all(&series, series.cores);
    find_serial_times(&series, is_whole);
    if (!try_schedules(&series) || !drop_losers(&series))
        return false;
    double spilt = spilt_share(&series);
    for (guint i = 0; i < count; i++) {
        double seconds = outcomes[i].seconds + spilt * serial[i];
        outcomes[i].tuning.cores = series.cores;
        outcomes[i].tuning.speedup = seconds > 0 ? serial[i] / seconds : 0;
    }
    return true;
}

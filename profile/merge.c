/* Combines runs, regions and findings. */
#include "profile/merge.h"

#include "profile/decide.h"
#include "profile/source.h"

#include <math.h>

enum { MOST_DEPENDENCES = 256, MOST_RUNS = 1 << 29 };

static const char *common_text(const char *a, const char *b)
{
    return a == b ? a : NULL;
}

void run_merge(RunFacts *run, const RunFacts *other)
{
    if (run->event != other->event)
        run->event = g_intern_static_string("mixed");
    run->executable = common_text(run->executable, other->executable);
    run->cgroup = common_text(run->cgroup, other->cgroup);
    run->host = common_text(run->host, other->host);
    run->start_time = fmin(run->start_time, other->start_time);
    run->seconds += other->seconds;
    run->samples += other->samples;
    run->lost += other->lost;
    run->incomplete_stacks += other->incomplete_stacks;
    run->probe_hits += other->probe_hits;
    run->cores = MAX(run->cores, other->cores);
    run->threads = MAX(run->threads, other->threads);
    run->merged = MIN(run->merged + other->merged + 1, MOST_RUNS);
    run->interrupted |= other->interrupted;
}

bool dependence_is_same(const Dependence *a, const Dependence *b)
{
    return a->kind == b->kind && a->storage == b->storage && a->reduction == b->reduction &&
           a->name == b->name && a->source.file == b->source.file &&
           a->source.line == b->source.line && a->source.column == b->source.column &&
           a->sink.file == b->sink.file && a->sink.line == b->sink.line &&
           a->sink.column == b->sink.column;
}

void finding_merge_dependence(Finding *finding, const Dependence *other)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        Dependence *known = &g_array_index(finding->dependences, Dependence, i);
        if (dependence_is_same(known, other)) {
            known->distance = known->distance == other->distance ? known->distance : 0;
            known->bytes = known->bytes && other->bytes ? MAX(known->bytes, other->bytes) : 0;
            known->iteration_share = MAX(known->iteration_share, other->iteration_share);
            known->is_array |= other->is_array;
            known->needs_first_value |= other->needs_first_value;
            return;
        }
    }
    finding_add_dependence(finding, other);
}

bool finding_is_idle_doubt(const Finding *finding)
{
    return finding->verdict == VERDICT_UNKNOWN && !finding_first_blocker(finding);
}

/* Rates such as trips and self-parallelism combine as sum(work) / sum(work / rate). */
static double harmonic_mean(double a, double b, double share_of_b)
{
    if (!(a > 0) || !(b > 0))
        return isnan(a) ? b : a;
    return a == b ? a : 1 / ((1 - share_of_b) / a + share_of_b / b);
}

static double arithmetic_mean(double a, double b, double share_of_b)
{
    return isnan(a) || isnan(b) ? fmax(a, b) : a + (b - a) * share_of_b;
}

static void blend_measures(Finding *finding, const Finding *other, double share)
{
    finding->self_parallelism =
        harmonic_mean(finding->self_parallelism, other->self_parallelism, share);
    finding->trip_count = harmonic_mean(finding->trip_count, other->trip_count, share);
    finding->entry_seconds = harmonic_mean(finding->entry_seconds, other->entry_seconds, share);
    finding->entry_bytes = harmonic_mean(finding->entry_bytes, other->entry_bytes, share);
    finding->imbalance = arithmetic_mean(finding->imbalance, other->imbalance, share);
    finding->irregular |= other->irregular;
}

/* `lesser` has the share `share` of the time, and did not give the verdict. */
static void absorb(Finding *finding, const Finding *lesser, double share)
{
    /* Past the limit, a list is taken whole: a duplicate does no harm, but a loss would. */
    for (guint i = 0; i < finding_dependence_count(lesser); i++) {
        if (i < MOST_DEPENDENCES && finding_dependence_count(finding) < MOST_DEPENDENCES)
            finding_merge_dependence(finding, finding_dependence(lesser, i));
        else
            finding_add_dependence(finding, finding_dependence(lesser, i));
    }
    if (lesser->verdict == VERDICT_UNKNOWN)
        return;
    double parallelism = finding->self_parallelism;
    blend_measures(finding, lesser, share);
    bool agrees = finding->verdict == lesser->verdict ||
                  (verdict_is_parallel(finding->verdict) && verdict_is_parallel(lesser->verdict));
    if (!agrees) {
        /* Easier entries elsewhere do not make the hardest ones any more parallel. */
        finding->self_parallelism = parallelism;
        return;
    }
    finding->instances += lesser->instances;
    finding->trials += lesser->trials;
}

void finding_merge(Finding *finding, double seconds, const Finding *other, double other_seconds)
{
    double share = seconds + other_seconds > 0 ? other_seconds / (seconds + other_seconds) : 0.5;
    Obligation both[] = {obligation_of_finding(finding, 1 - share),
                         obligation_of_finding(other, share)};
    bool is_serial = finding->verdict == VERDICT_SERIAL || other->verdict == VERDICT_SERIAL;
    bool has_tasks = finding->verdict == VERDICT_TASKS || other->verdict == VERDICT_TASKS;
    Decision decision = decide(both, 2, has_tasks, is_serial ? 1 : DOACROSS_PARALLELISM);
    bool is_checked_whole = (finding->is_checked_whole || finding_is_blank(finding)) &&
                            (other->is_checked_whole || finding_is_blank(other)) &&
                            (finding->is_checked_whole || other->is_checked_whole);
    /* The one that agrees with the decision gives the reason. */
    if (finding->verdict == decision.verdict &&
        (other->verdict != decision.verdict || !finding_is_blank(finding))) {
        absorb(finding, other, share);
    } else {
        Finding lesser = *finding;
        *finding = finding_copy(other);
        absorb(finding, &lesser, 1 - share);
        finding_clear(&lesser);
    }
    finding->evidence = decision.evidence;
    finding->is_checked_whole = is_checked_whole;
}

bool region_merge_marks(Region *region, const Region *other)
{
    bool changes = other->site.end_line > region->site.end_line ||
                   other->already_parallel > region->already_parallel ||
                   other->is_recursive > region->is_recursive ||
                   (other->tuning.cores && !region->tuning.cores);
    if (!region->tuning.cores)
        region->tuning = other->tuning;
    region->site.end_line = MAX(region->site.end_line, other->site.end_line);
    region->already_parallel |= other->already_parallel;
    region->is_recursive |= other->is_recursive;
    return changes;
}

static void merge_regions(Profile *profile, const Profile *other)
{
    guint old_count = profile->regions->len;
    g_autofree Region **twins = g_new(Region *, other->regions->len);
    twins[0] = profile->root;
    cost_add(&profile->root->self, &other->root->self);
    for (guint id = 1; id < other->regions->len; id++) {
        const Region *region = profile_region_at(other, id);
        Region *twin = twins[id] =
            profile_region(profile, twins[region->parent->id], &region->site);
        twin->entries = twin->id < old_count ? twin->entries + region->entries : region->entries;
        finding_merge(&twin->finding, twin->total.seconds, &region->finding, region->total.seconds);
        cost_add(&twin->self, &region->self);
        region_merge_marks(twin, region);
    }
}

/* One path can stand for one text only, so where they differ neither is trusted for its lines. */
static void merge_source(Profile *profile, const SourceFile *other)
{
    SourceFile *known = (SourceFile *)source_find(profile, other->path);
    if (known) {
        known->is_stale |= other->is_stale || known->digest != other->digest;
        known->has_macros &= other->has_macros && known->options == other->options;
        return;
    }
    SourceFile copy = *other;
    copy.text = g_memdup2(other->text, other->length + 1);
    g_array_append_val(profile->sources, copy);
}

static void merge_build(Profile *profile, const Build *other)
{
    for (guint i = 0; i < profile->builds->len; i++) {
        const Build *known = &g_array_index(profile->builds, Build, i);
        if (known->path && known->path == other->path && known->id != other->id) {
            g_autofree char *note = g_strdup_printf(
                "These profiles are of different builds of %s, whose regions are kept apart.",
                known->path);
            profile_add_note(profile, note);
        }
    }
    profile_add_build(profile, other);
}

void profile_merge(Profile *profile, const Profile *other)
{
    bool is_first = profile->regions->len == 1 && !profile->run.event && profile->run.seconds == 0;
    if (is_first)
        profile->run = other->run;
    else
        run_merge(&profile->run, &other->run);
    if (!profile->machine.name)
        profile->machine = other->machine;
    merge_regions(profile, other);
    for (guint i = 0; i < other->builds->len; i++)
        merge_build(profile, &g_array_index(other->builds, Build, i));
    for (guint i = 0; i < other->sources->len; i++)
        merge_source(profile, &g_array_index(other->sources, SourceFile, i));
    for (guint i = 0; i < other->notes->len; i++)
        profile_add_note(profile, g_ptr_array_index(other->notes, i));
    g_array_append_vals(profile->lines, other->lines->data, other->lines->len);
    profile_total(profile);
}

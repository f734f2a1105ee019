/* Works out wall times and entry counts, and groups contexts by their source. */
#include "planner/model/survey.h"

#include "profile/merge.h"

#include <math.h>
#include <string.h>

static const double LEAST_ITERATION_SECONDS = 2.5e-10;
/* Real entries take about this many times their static lower bound, and never the second. */
static const double USUAL_SLOWDOWN = 2, WORST_SLOWDOWN = 100;
static const double GUESSED_ENTRY_SECONDS = 2e-5;
/* Below this, more processor time than wall time is measurement error. */
static const double LEAST_CONCURRENCY = 1.15;

/* A loop that holds this much parallel work would take its cores away. */
static const double NOTABLE_PARALLEL_SHARE = 0.1;
static const double BRIEF_CONTEXT_SHARE = 0.05;

static bool is_system_row(const Region *region)
{
    return region->site.kind == REGION_KERNEL || region->site.kind == REGION_WAITING;
}

static void number_contexts(Survey *survey)
{
    const Profile *profile = survey->profile;
    guint order = 0;
    for (const Region *region = profile->root; region;
         region = region_next(region, profile->root, true)) {
        *survey_context(survey, region) =
            (Context){.order = order, .order_end = order + 1, .in_focus = true};
        order++;
    }
    for (guint id = profile->regions->len - 1; id > 0; id--) {
        Context *parent = survey_context(survey, profile_region_at(profile, id)->parent);
        parent->order_end = MAX(parent->order_end, survey->contexts[id].order_end);
    }
}

/* Samples give processor time. Work that already ran in parallel took whatever wall time the
 * rest leaves over, and where the rest itself exceeds the wall time, it too ran concurrently. */
static void share_wall_time(Survey *survey)
{
    const Profile *profile = survey->profile;
    double waiting = 0, parallel = 0;
    for (guint id = 0; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        waiting += region->site.kind == REGION_WAITING ? region->self.seconds : 0;
        parallel += region->already_parallel ? region->self.seconds : 0;
    }
    double serial = profile->root->total.seconds - waiting - parallel;
    double running = profile->run.seconds > waiting ? profile->run.seconds - waiting : INFINITY;
    int cores = profile->run.cores > 0 ? profile->run.cores : MAX(profile->run.threads, 1);
    survey->busy_seconds = CLAMP(running - serial, parallel / cores, parallel);
    double overlap = (serial + survey->busy_seconds) / running;
    survey->concurrency = overlap > LEAST_CONCURRENCY ? overlap : 1;
    double parallel_scale = parallel > 0 ? survey->busy_seconds / parallel : 0;
    survey->busy_seconds /= survey->concurrency;

    for (guint id = profile->regions->len; id-- > 0;) {
        const Region *region = profile_region_at(profile, id);
        double own = region->self.seconds * (region->already_parallel ? parallel_scale : 1);
        own /= region->site.kind == REGION_WAITING ? 1 : survey->concurrency;
        Context *context = &survey->contexts[id];
        context->seconds += own;
        context->parallel_seconds += region->already_parallel ? region->self.seconds : 0;
        survey->system_seconds += is_system_row(region) ? own : 0;
        if (region->parent) {
            survey_context(survey, region->parent)->seconds += context->seconds;
            survey_context(survey, region->parent)->parallel_seconds += context->parallel_seconds;
        }
    }
    survey->seconds = survey->contexts[0].seconds;
}

/* The hottest child is taken to run in every iteration, and its share scales it up. */
static double least_body_seconds(const Region *region, const double *least)
{
    const Region *child = region->first_child;
    return child && child->total.seconds > region->total.seconds / 4
               ? least[child->id] * region->total.seconds / child->total.seconds
               : 0;
}

/* The least time that one entry to each region can take; 0 where nothing is known. */
static double *find_least_entry_seconds(const Profile *profile)
{
    double *least = g_new0(double, profile->regions->len);
    for (guint id = profile->regions->len - 1; id > 0; id--) {
        const Region *region = profile_region_at(profile, id);
        double body = least_body_seconds(region, least);
        if (region->site.kind == REGION_LOOP && region->finding.trip_count > 0)
            body = region->finding.trip_count * fmax(body, LEAST_ITERATION_SECONDS);
        least[id] = fmax(body, region->finding.entry_seconds);
    }
    return least;
}

static bool is_main(const Region *region)
{
    const char *name = region->site.function;
    return region->site.kind == REGION_FUNCTION && name && strcmp(name, "main") == 0;
}

/* From the entries and trips of the enclosing region; NAN where they don't tell. */
static double count_entries_from_above(const Survey *survey, const Region *region)
{
    const Region *parent = region->parent;
    const Context *above = survey_context(survey, parent);
    if (is_main(region))
        return survey->profile->run.merged + 1;
    if (above->entries_are_guessed || parent->is_recursive)
        return NAN;
    return above->entries * (parent->site.kind == REGION_LOOP ? parent->finding.trip_count : 1);
}

/* A loop runs once in each pass through the code around it. One loop beside it may be on a rare
 * branch, but the busiest of several will have run about as often. NAN where too few tell. */
static double count_entries_from_beside(const Region *loop)
{
    enum { FEWEST_WITNESSES = 3 };
    double most = 0;
    int witnesses = 0;
    for (const Region *other = loop->parent->first_child; other; other = other->next_sibling) {
        if (other->site.kind == REGION_LOOP && other->entries > 0) {
            most = fmax(most, other->entries);
            witnesses++;
        }
    }
    return loop->site.kind == REGION_LOOP && witnesses >= FEWEST_WITNESSES ? most : NAN;
}

static void estimate_entries(Survey *survey)
{
    const Profile *profile = survey->profile;
    g_autofree double *least = find_least_entry_seconds(profile);
    survey->contexts[0].entries_are_guessed = true;
    for (guint id = 1; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        Context *context = &survey->contexts[id];
        double most = least[id] > 0 ? region->total.seconds / least[id] : NAN;
        double counted = count_entries_from_above(survey, region);
        if (region->entries > 0) {
            context->entries = region->entries;
        } else if (counted > 0) {
            /* A loop above may have gone unseen, which only a leaf's own timing can reveal. */
            bool is_timed = !region->first_child && region->finding.entry_seconds > 0;
            context->entries = fmax(fmin(counted, most), is_timed ? most / WORST_SLOWDOWN : 0);
        } else {
            context->entries_are_guessed = true;
            context->entries =
                most > 0 ? most / USUAL_SLOWDOWN : region->total.seconds / GUESSED_ENTRY_SECONDS;
            context->entries = fmin(context->entries, count_entries_from_beside(region));
        }
        context->entries = fmax(context->entries, 1);
        context->iterations = region->finding.trip_count > 0
                                  ? context->entries * region->finding.trip_count
                                  : region->total.seconds / fmax(least_body_seconds(region, least),
                                                                 LEAST_ITERATION_SECONDS);
    }
}

static bool is_header(const char *file)
{
    static const char *const suffixes[] = {".h",   ".hh",  ".hpp", ".hxx",
                                           ".inc", ".inl", ".tcc", NULL};
    const char *suffix = strrchr(file, '.');
    return suffix && g_strv_contains(suffixes, suffix);
}

/* Builds stay apart, so that a dependence which an edit removed is gone. A header is the
 * exception: its loops are compiled into several images, and one edit reaches them all. */
static char *source_key(const Site *site, int loops_before)
{
    if (!site->file || !site->line)
        return g_strdup_printf("%d %p %p %" G_GINT64_MODIFIER "x", site->kind, site->build,
                               site->function, site->address);
    return g_strdup_printf("%d %p %p:%d %d", site->kind, is_header(site->file) ? NULL : site->build,
                           site->file, site->line, loops_before);
}

static int count_loops_before(const Survey *survey, const Region *region)
{
    const Site *site = &region->site, *above = &region->parent->site;
    bool shares_line = site->kind == REGION_LOOP && above->kind == REGION_LOOP && site->line &&
                       site->file == above->file && site->line == above->line;
    return shares_line ? survey_context(survey, region->parent)->candidate->loops_before + 1 : 0;
}

static bool is_runtime_library(const Build *build)
{
    static const char *const prefixes[] = {"libc.so",  "libc-2.",  "libm.so",     "libmvec.so",
                                           "ld-linux", "ld-musl",  "libgcc_s.so", "libstdc++.so",
                                           "libc++",   "libgomp.", "libomp.",     "libgfortran.so",
                                           "[vdso]"};
    const char *name = build && build->path ? build->path : "";
    name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static int compare_regions(gconstpointer left, gconstpointer right)
{
    const Region *a = *(const Region *const *)left, *b = *(const Region *const *)right;
    return (a->total.seconds < b->total.seconds) - (a->total.seconds > b->total.seconds);
}

static int compare_candidates(gconstpointer left, gconstpointer right)
{
    const Candidate *a = *(const Candidate *const *)left, *b = *(const Candidate *const *)right;
    return (a->total.seconds < b->total.seconds) - (a->total.seconds > b->total.seconds);
}

/* Its contexts come in depth-first order, so one inside another is not counted twice. */
static void total_candidate(const Survey *survey, Candidate *candidate)
{
    guint covered_until = 0;
    for (guint i = 0; i < candidate->contexts->len; i++) {
        const Region *region = g_ptr_array_index(candidate->contexts, i);
        const Context *context = survey_context(survey, region);
        if (context->order >= covered_until) {
            cost_add(&candidate->total, &region->total);
            covered_until = context->order_end;
        }
    }
}

/* Until samples give its strides, `a[i][j] -= x` is proved only to be a reduction into `a`. */
static bool is_unexamined_update(const Finding *finding)
{
    bool holds = finding->verdict == VERDICT_REDUCTION && finding->evidence == EVIDENCE_PROVED;
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        const Dependence *dependence = finding_dependence(finding, i);
        holds &= dependence->kind != DEPENDENCE_REDUCTION || dependence->is_array;
    }
    return holds;
}

/* A brief context may have missed the samples that showed the hottest to need no reduction. Where
 * it took probes to show that, the addresses are data, and may well collide for another caller. */
static bool lacks_samples(const Region *region, const Region *hottest)
{
    return hottest->finding.verdict == VERDICT_DOALL &&
           hottest->finding.evidence == EVIDENCE_SAMPLED && !hottest->finding.irregular &&
           region->total.seconds < BRIEF_CONTEXT_SHARE * hottest->total.seconds &&
           is_unexamined_update(&region->finding);
}

static void merge_contexts(const Survey *survey, Candidate *candidate)
{
    g_ptr_array_sort(candidate->contexts, compare_regions);
    candidate->region = g_ptr_array_index(candidate->contexts, 0);
    for (guint i = 0; i < candidate->contexts->len && !candidate->tuning.cores; i++)
        candidate->tuning = ((const Region *)candidate->contexts->pdata[i])->tuning;
    candidate->already_parallel = candidate->region->already_parallel ||
                                  survey_context(survey, candidate->region)->parallel_seconds >
                                      NOTABLE_PARALLEL_SHARE * candidate->region->total.seconds;
    candidate->in_runtime =
        is_runtime_library(profile_build(survey->profile, candidate->region->site.build));
    candidate->finding = finding_unknown(NULL);
    /* The unsettled contexts count together, since many small ones may add up. */
    Finding doubt = finding_unknown(NULL);
    double settled_seconds = 0, doubt_seconds = 0;
    for (guint i = 0; i < candidate->contexts->len; i++) {
        const Region *region = g_ptr_array_index(candidate->contexts, i);
        if (lacks_samples(region, candidate->region)) {
            candidate->unsettled_count++;
            continue;
        }
        bool is_settled = region->finding.verdict != VERDICT_UNKNOWN;
        double *seconds = is_settled ? &settled_seconds : &doubt_seconds;
        finding_merge(is_settled ? &candidate->finding : &doubt, *seconds, &region->finding,
                      region->total.seconds);
        *seconds += region->total.seconds;
        candidate->unsettled_count += !is_settled;
    }
    if (doubt_seconds > 0 && !doubt.reason && settled_seconds > 0)
        doubt.reason = g_intern_static_string("it was not analysed in every calling context");
    finding_merge(&candidate->finding, settled_seconds, &doubt, doubt_seconds);
    finding_clear(&doubt);
}

static void candidate_free(gpointer data)
{
    Candidate *candidate = data;
    g_ptr_array_unref(candidate->contexts);
    finding_clear(&candidate->finding);
    advice_clear(&candidate->advice);
    g_free(candidate);
}

static void gather_candidates(Survey *survey)
{
    const Region *root = survey->profile->root;
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const Region *region = root; region; region = region_next(region, root, true)) {
        if (region == root || is_system_row(region))
            continue;
        int loops_before = count_loops_before(survey, region);
        g_autofree char *key = source_key(&region->site, loops_before);
        Candidate *candidate = g_hash_table_lookup(by_key, key);
        if (!candidate) {
            candidate = g_new(Candidate, 1);
            *candidate = (Candidate){
                .contexts = g_ptr_array_new(), .loops_before = loops_before, .in_focus = true};
            g_hash_table_insert(by_key, g_steal_pointer(&key), candidate);
            g_ptr_array_add(survey->candidates, candidate);
        }
        g_ptr_array_add(candidate->contexts, (gpointer)region);
        survey_context(survey, region)->candidate = candidate;
    }
    for (guint i = 0; i < survey->candidates->len; i++) {
        total_candidate(survey, g_ptr_array_index(survey->candidates, i));
        merge_contexts(survey, g_ptr_array_index(survey->candidates, i));
    }
    g_ptr_array_sort(survey->candidates, compare_candidates);
}

Survey *survey_new(const Profile *profile, const MachineModel *machine)
{
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){
        .profile = profile,
        .machine = *machine,
        .contexts = g_new0(Context, profile->regions->len),
        .candidates = g_ptr_array_new_with_free_func(candidate_free),
    };
    number_contexts(survey);
    share_wall_time(survey);
    estimate_entries(survey);
    gather_candidates(survey);
    return survey;
}

void survey_free(Survey *survey)
{
    if (!survey)
        return;
    g_ptr_array_unref(survey->candidates);
    g_free(survey->contexts);
    g_free(survey);
}

const Region *survey_inner_loop(const Region *loop)
{
    const Region *child = loop->first_child;
    return child && child->site.kind == REGION_LOOP ? child : NULL;
}

bool candidate_awaits_verification(const Candidate *candidate)
{
    const Finding *finding = &candidate->finding;
    if (candidate->advice.rewrite.is_assumed)
        return false;
    /* The evidence for a dependence says nothing of what else the loop shares. */
    if (candidate_is_rewritten(candidate) && verdict_is_carried(finding->verdict))
        return !finding->is_checked_whole;
    /* Only `verify` checks the tasks that a patch makes, and it leaves a cut-off. */
    if (finding->verdict == VERDICT_TASKS && candidate->advice.layout && !finding->cutoff.depth)
        return true;
    return !evidence_is_certain(finding->evidence) &&
           (finding->verdict != VERDICT_DOACROSS || advice_is_ready(&candidate->advice));
}

#include "fuse/probe_inquiry.h"

#include "fuse/frame_binding.h"
#include "fuse/probe_address.h"
#include "fuse/reasons.h"

#include <math.h>

enum {

    TRIALS_PER_DOUBLING = 3, /* of the loop's time, since a program's behaviour can change */
    ENOUGH_CONFLICTS = 3,    /* to tell how common they are */
    HISTORIES_AFTER_CONFLICT = 45,
    OPAQUE_WATCHES = 24,
    WAITING_CANDIDATES = 12,
    MOST_COPIES = 8,
    MOST_BURDEN_ON_LOADS = 4, /* whose trials are mostly free */
    MOST_BURDEN_ON_STORES = 2,
    SLOW_LOOKS = 5, /* so many samples in a row in one stretch mean that the instance is long */
};

int sites_find(const GArray *sites, const AccessSite *site)
{
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *other = site_at(sites, i);
        if (other->value == site->value && other->cell == site->cell &&
            other->is_write == site->is_write)
            return i;
    }
    return NO_SITE;
}

bool inquiry_is_possible(const LoopAnalysis *analysis)
{
    return analysis->dataflow &&
           ((analysis->doubt.kind == DOUBT_CALL && !loop_analysis_is_carried(analysis)) ||
            analysis->doubt.kind >= DOUBT_OVERLAP);
}

Question *inquiry_question_about(const Inquiry *inquiry, int site)
{
    for (guint i = 0; i < inquiry->questions->len; i++)
        if (inquiry_question(inquiry, i)->site == site)
            return inquiry_question(inquiry, i);
    return NULL;
}

static bool is_copy_of(const Inquiry *inquiry, const AccessSite *site, const AccessSite *other)
{
    if (!site || !other || site->point.block != other->point.block ||
        site->is_write != other->is_write || site->origin.root != other->origin.root ||
        site->object.begin != other->object.begin || site->stride != other->stride ||
        site->is_affine != other->is_affine ||
        (site->is_affine &&
         llabs(site->symbols.constant - other->symbols.constant) >= llabs(site->stride)))
        return false;
    const LoopStatement *statement = &inquiry->analysis->statement;
    SourcePosition first = describe_point(inquiry->graph, site->point, statement),
                   second = describe_point(inquiry->graph, other->point, statement);
    return first.line && first.line == second.line && first.column == second.column;
}

static Question *ask_about(Inquiry *inquiry, int site)
{
    Question *known = inquiry_question_about(inquiry, site);
    if (known)
        return known;
    Question question = {.site = site,
                         .copies = 1,
                         .burden = 1,
                         .reach = INTERVAL_EMPTY,
                         .candidates = g_array_new(false, false, sizeof(Candidate))};

    for (guint i = 0; i < inquiry->questions->len; i++) {
        Question *other = inquiry_question(inquiry, i);
        if (is_copy_of(inquiry, inquiry_site(inquiry, &question), inquiry_site(inquiry, other)))
            question.copies = other->copies = MIN(other->copies + 1, MOST_COPIES);
    }
    g_array_append_val(inquiry->questions, question);
    return inquiry_question(inquiry, inquiry->questions->len - 1);
}

static void clear_question(void *question)
{
    g_array_unref(((Question *)question)->candidates);
}

static double executions_of(Instance *instance, const AccessSite *site)
{
    double executions = 1;
    for (int loop = instance->forest->loop_of[site->point.block];;
         loop = instance->forest->loops[loop].parent) {
        executions *= (double)instance_last_iteration(instance, loop, site->point.block) + 1;
        if (loop == instance->loop)
            return executions;
    }
}

static bool is_doubtful(const AccessSite *site)
{
    return site->rival != NO_SITE && !site->is_local;
}

/* For a share of a moving access's executions to conflict, its rival must come to as many of its
 * places. Returns how many of the rival's trials are worth one of its own, or INFINITY. */
static double burden_on(const LoopAnalysis *analysis, const AccessSite *site,
                        const AccessSite *rival)
{
    double burden = executions_of(analysis->instance, rival) / address_formula_places(site) *
                    fmax((double)rival->size / (double)site->size, 1);
    bool is_cheap = burden <= (rival->is_write ? MOST_BURDEN_ON_STORES : MOST_BURDEN_ON_LOADS);
    return is_cheap && !address_has_formula(rival) && rival->value && !rival->is_anywhere
               ? burden
               : INFINITY;
}

static bool are_rivals(const LoopAnalysis *analysis, const AccessSite *site,
                       const AccessSite *other)
{
    return (site->is_write || other->is_write) && is_doubtful(other) &&
           intervals_meet(site->bytes, other->bytes) &&
           sites_may_conflict(analysis->instance->graph, site, other);
}

static bool is_tried_through_rivals(const LoopAnalysis *analysis, const AccessSite *site)
{
    Instance *instance = analysis->instance;
    if (!address_has_formula(site) || site->stride == 0 ||
        !instance_always_runs(instance, site->point.block, instance->loop))
        return false;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *other = site_at(analysis->sites, i);
        if (are_rivals(analysis, site, other) && isinf(burden_on(analysis, site, other)))
            return false;
    }
    return true;
}

static void burden_rivals(Inquiry *inquiry, const LoopAnalysis *analysis, const AccessSite *site)
{
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *other = site_at(analysis->sites, i);
        int own = are_rivals(analysis, site, other) ? sites_find(inquiry->analysis->sites, other)
                                                    : NO_SITE;
        Question *question = own == NO_SITE ? NULL : ask_about(inquiry, own);
        if (question)
            question->burden = fmax(question->burden, burden_on(analysis, site, other));
    }
}

void inquiry_extend(Inquiry *inquiry, const LoopAnalysis *analysis)
{
    inquiry->is_opaque |= analysis->doubt.kind == DOUBT_CALL;

    if (inquiry->is_opaque)
        ask_about(inquiry, NO_SITE);
    for (int i = 0; i < (int)analysis->sites->len && !inquiry->is_opaque; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        int own = is_doubtful(site) ? sites_find(inquiry->analysis->sites, site) : NO_SITE;
        inquiry->is_incomplete |= is_doubtful(site) && own == NO_SITE;
        /* The stores to a slot or a small global are all known, as a register's are. */
        if (own == NO_SITE || (!site->value && site->is_write))
            continue;
        if (is_tried_through_rivals(analysis, site))
            burden_rivals(inquiry, analysis, site);
        else
            ask_about(inquiry, own);
    }
}

/* The caller's analysis dies with its sample, so the tests are run again on a copy. */
static bool copy_analysis(Inquiry *inquiry, const LoopAnalysis *analysis, int frame)
{
    inquiry->memory = observation_memory(inquiry->observation, true);
    inquiry->binding = frame_bind(inquiry->models, inquiry->graph, inquiry->observation, frame,
                                  &inquiry->memory, LOOP_CALLER_DEPTH);
    if (!inquiry->binding)
        return false;
    LoopAnalysis *copy = inquiry->analysis =
        loop_analysis_new(inquiry->graph, analysis->instance->loop, inquiry->binding,
                          &analysis->statement, analysis->latencies);
    inquiry->signature = loop_analysis_signature(copy);
    loop_analysis_test(copy);
    if (copy->sites->len != analysis->sites->len || !copy->dataflow)
        return false;
    /* What a replay found from a table that the loop rewrites is worth nothing. */
    inquiry->ignores_replay = analysis->doubt.kind == DOUBT_REWRITTEN;
    if (inquiry->ignores_replay)
        return inquiry_is_possible(copy);
    g_array_append_vals(g_array_set_size(copy->sites, 0), analysis->sites->data,
                        analysis->sites->len);
    g_array_append_vals(g_array_set_size(copy->carries, 0), analysis->carries->data,
                        analysis->carries->len);
    copy->doubt = analysis->doubt;
    copy->timing = analysis->timing;
    return true;
}

Inquiry *inquiry_new(Sighting *sighting, ModelCache *models, LoopAnalysis *analysis,
                     const Observation *observation, int frame)
{
    Instance *instance = analysis->instance;
    int64_t last = instance_trips(instance, instance->loop)->last_bound;
    Inquiry *inquiry = g_new(Inquiry, 1);
    *inquiry = (Inquiry){
        .sighting = sighting,
        .models = models,
        .graph = graph_hold(instance->graph),
        .observation = observation_copy(observation),
        .lacks_values = instance->is_partial || loop_analysis_lacks_values(analysis),
        .questions = g_array_new(false, false, sizeof(Question)),
        .credits = g_hash_table_new(NULL, NULL),
        .random = g_rand_new_with_seed((guint32)observation->time_ns),
        .stretch_count = last >= UNBOUNDED || instance->is_partial ? 1
                         : last < 2 * STRETCHES                    ? (int)MAX(last / 2, 1)
                                                                   : STRETCHES,
        .first_seconds = sighting->loop_case->tally.seconds,
    };
    g_array_set_clear_func(inquiry->questions, clear_question);
    if (!copy_analysis(inquiry, analysis, frame)) {
        inquiry_free(inquiry);
        return NULL;
    }
    inquiry_extend(inquiry, inquiry->analysis);
    return inquiry;
}

void inquiry_free(Inquiry *inquiry)
{
    if (!inquiry)
        return;
    loop_analysis_free(inquiry->analysis);
    binding_free(inquiry->binding);
    memory_clear(&inquiry->memory);
    graph_free(inquiry->graph);
    g_free(inquiry->observation);
    g_array_unref(inquiry->questions);
    g_hash_table_unref(inquiry->credits);
    g_rand_free(inquiry->random);
    finding_clear(&inquiry->description);
    g_free(inquiry);
}

static unsigned all_stretches(const Inquiry *inquiry)
{
    return (1U << inquiry->stretch_count) - 1;
}

static bool is_dormant(const Inquiry *inquiry, const Question *question)
{
    return !question->has_run && question->silent_spans == all_stretches(inquiry);
}

static int wanted_trials(const Inquiry *inquiry)
{
    double age = inquiry->sighting->loop_case->tally.seconds / fmax(inquiry->first_seconds, 1e-3);
    return PROBE_TRIALS + (int)(TRIALS_PER_DOUBLING * log2(fmax(age, 1)));
}

static double worth_of(const Question *question)
{
    return question->copies / question->burden;
}

/* Draws that their addresses settled count only as far as the others have been settled too, since
 * any conflict is among those. */
int question_trials(const Question *question)
{
    int unsettled = (int)question->candidates->len + question->misses;
    for (guint i = 0; i < question->candidates->len; i++)
        if (g_array_index(question->candidates, Candidate, i).is_edge)
            return 0;
    double settled =
        unsettled ? (double)question->watched_trials / (question->watched_trials + unsettled) : 1;
    return (int)(worth_of(question) *
                 (question->watched_trials + settled * question->plain_trials));
}

bool question_is_open(const Inquiry *inquiry, const Question *question)
{
    if (inquiry->conflicts)
        return inquiry->conflicts < ENOUGH_CONFLICTS &&
               inquiry->histories < HISTORIES_AFTER_CONFLICT;
    if (inquiry->is_opaque)
        return question->watches < OPAQUE_WATCHES;
    return !is_dormant(inquiry, question) && (question_trials(question) < wanted_trials(inquiry) ||
                                              inquiry->tried_stretches != all_stretches(inquiry));
}

bool question_lacks_draws(const Inquiry *inquiry, const Question *question)
{
    int waiting = (int)question->candidates->len;
    return waiting < WAITING_CANDIDATES &&
           question_trials(question) + waiting * worth_of(question) < wanted_trials(inquiry);
}

bool inquiry_is_slow(const Inquiry *inquiry)
{
    return inquiry->looks_in_stretch >= SLOW_LOOKS && inquiry->stretch_count > 1;
}

bool question_wants_draws(const Inquiry *inquiry, const Question *question)
{
    if (!question_is_open(inquiry, question))
        return false;
    int drawn = question->drawn[inquiry->stretch];
    if (inquiry_is_slow(inquiry))
        return (drawn * worth_of(question) - 1) * inquiry->stretch_count < wanted_trials(inquiry);
    return question_lacks_draws(inquiry, question) ||
           (drawn == 0 && !(inquiry->tried_stretches >> inquiry->stretch & 1));
}

void question_pass(Inquiry *inquiry, Question *question, int stretch, int *trials)
{
    ++*trials;
    question->has_run = true;
    inquiry->tried_stretches |= stretch == ANY_STRETCH ? 0 : 1U << stretch;
}

/* An access in unseen code gets a site at its call, so that it can be described. */
static int site_of_touch(LoopAnalysis *analysis, const Touch *touch, const Memory *memory,
                         uint64_t address)
{
    if (touch->site != NO_SITE)
        return touch->site;
    AccessSite site = {.cell = -1,
                       .point = touch->point,
                       .is_write = touch->writes,
                       .size = 1,
                       .bytes = INTERVAL_ALL,
                       .origin = {.kind = ORIGIN_MIXED},
                       .rival = NO_SITE};
    const LoadedImage *image = memory_image_at(memory, address);
    if (image && image->binary == outline_binary(analysis->instance->outline, 0)) {
        int64_t place = (int64_t)(address - image->bias);
        site.origin = (Origin){ORIGIN_GLOBAL, NO_VALUE, place, place};
        site.object = (Span){image->binary, 0, place, place + 1};
    }
    g_array_append_val(analysis->sites, site);
    return (int)analysis->sites->len - 1;
}

static bool allocates(const Instance *instance)
{
    for (ValueId id = instance->values.begin; id < instance->values.end; id++) {
        const Value *value = graph_value(instance->graph, id);
        if (value->op.opcode == OP_ALLOCATE && instance_block_is_live(instance, value->block))
            return true;
    }
    return false;
}

void inquiry_add_conflict(Inquiry *inquiry, const CellConflict *conflict, uint64_t address)
{
    LoopAnalysis *analysis = inquiry->analysis;
    /* The allocator gives each iteration the block that the one before freed. */
    if (conflict->kind != DEPENDENCE_FLOW && allocates(analysis->instance)) {
        inquiry->is_incomplete = true;
        return;
    }
    int source = site_of_touch(analysis, &conflict->source, &inquiry->memory, address);
    int sink = site_of_touch(analysis, &conflict->sink, &inquiry->memory, address);
    double distance = (double)llabs(conflict->sink.iteration - conflict->source.iteration);
    inquiry->conflicts++;
    loop_analysis_add_carry(analysis, conflict->kind, source, sink, distance);
}

/* Of the iterations, going by the access that was worst. */
static double conflict_share(const Inquiry *inquiry)
{
    Instance *instance = inquiry->analysis->instance;
    double trips = (double)instance_trips(instance, instance->loop)->last_bound + 1, worst = 0;
    for (guint i = 0; i < inquiry->questions->len; i++) {
        const Question *question = inquiry_question(inquiry, i);
        const AccessSite *site = inquiry_site(inquiry, question);
        double trials = question->conflicts + question->watched_trials;
        double unsettled = trials + question->candidates->len;
        if (question->conflicts)
            worst = fmax(worst, question->conflicts / trials * unsettled /
                                    (unsettled + question->plain_trials) *
                                    (site ? executions_of(instance, site) / trips : 1));
    }
    return worst > 0 ? fmin(worst, 1) : 1;
}

/* The chain through a watched cell is not known, so it is taken to be the whole iteration. */
static Timing timing_with_conflicts(const Inquiry *inquiry)
{
    const LoopAnalysis *analysis = inquiry->analysis;
    Timing timing = {fmax(analysis->timing.critical, 1), analysis->timing.recurrence};
    double share = conflict_share(inquiry);
    for (guint i = 0; i < analysis->carries->len; i++) {
        const Carry *carry = &g_array_index(analysis->carries, Carry, i);
        if (carry->kind == DEPENDENCE_FLOW && carry->sink_site != NO_SITE)
            timing.recurrence =
                fmax(timing.recurrence, timing.critical * share / fmax(carry->distance, 1));
    }
    return timing;
}

/* The trials of the access that had fewest, counting none for one that cannot be cleared. */
static int fewest_trials(const Inquiry *inquiry)
{
    int fewest = G_MAXINT;
    for (guint i = 0; i < inquiry->questions->len; i++) {
        const Question *question = inquiry_question(inquiry, i);
        const AccessSite *site = inquiry_site(inquiry, question);
        /* A buffer that is rewritten and never read is a result, which the last writer decides. */
        bool is_result = site && site->is_write && site->is_private && !site->feeds_load &&
                         !site->always_fills && !site->is_covered && question_has_strayed(question);
        if (!is_dormant(inquiry, question))
            fewest = MIN(fewest, question->blind || is_result ? 0 : question_trials(question));
    }
    return fewest == G_MAXINT ? 0 : fewest;
}

static void settle(Inquiry *inquiry, int trials)
{
    Tally *tally = &inquiry->tally;
    LoopAnalysis *analysis = inquiry->analysis;
    Doubt doubt = analysis->doubt;
    Timing timing = analysis->timing;
    analysis->timing = timing_with_conflicts(inquiry);
    if (!inquiry->is_opaque)
        analysis->doubt.kind = DOUBT_NONE;
    workload_doubt_unrolling(analysis, tally->model.unrolling);
    Assessment assessment = assess_analysis(analysis, tally->model.unrolling, tally_trips(tally));
    Outcome outcome = assessment.outcome;
    if (outcome != OUTCOME_IN_DOUBT) {
        inquiry->description = describe_analysis(analysis, tally->model.unrolling, outcome);
        tally->descriptions[outcome] = inquiry->description;
        tally->assessments[outcome] = assessment;
        tally->evidence[outcome] = EVIDENCE_PROBED;
        uint64_t instances = MAX(tally->instances[OUTCOME_IN_DOUBT], 1);
        double seconds = fmax(tally->weights[OUTCOME_IN_DOUBT], inquiry->first_seconds);
        tally->weights[OUTCOME_IN_DOUBT] = 0;
        tally->instances[OUTCOME_IN_DOUBT] = 0;
        tally_add_ruling(tally, &(Ruling){.assessment = assessment, .is_replayed = true}, seconds);
        tally->instances[outcome] += instances - 1;
        tally->trials = trials;
        tally->is_watched = true;
    }
    analysis->doubt = doubt;
    analysis->timing = timing;
}

static void explain_doubt(Inquiry *inquiry, int trials)
{
    Finding *doubt = &inquiry->tally.descriptions[OUTCOME_IN_DOUBT];
    if (!doubt->reason || inquiry->is_opaque || inquiry->is_incomplete || inquiry->conflicts)
        return;
    doubt->reason =
        trials < PROBE_TRIALS
            ? reason_printf("%s; probes found no conflict, but one access had only %d of the %d "
                            "trials that it needs",
                            doubt->reason, trials, PROBE_TRIALS)
            : reason_printf("%s; probes found no conflict, but missed a part of the loop",
                            doubt->reason);
}

bool inquiry_may_clear(const Inquiry *inquiry)
{
    return !inquiry->is_opaque && !inquiry->is_incomplete &&
           !loop_analysis_is_carried(inquiry->analysis);
}

bool inquiry_is_cleared(const Inquiry *inquiry)
{
    return !inquiry->conflicts && !inquiry->is_opaque && !inquiry->is_incomplete &&
           inquiry->tried_stretches == all_stretches(inquiry) &&
           fewest_trials(inquiry) >= PROBE_TRIALS;
}

const Tally *inquiry_conclude(Inquiry *inquiry)
{
    int trials = fewest_trials(inquiry);
    finding_clear(&inquiry->description);
    inquiry->tally = inquiry->sighting->loop_case->tally;
    if (inquiry->conflicts)
        settle(inquiry, inquiry->histories);
    else if (inquiry_is_cleared(inquiry))
        settle(inquiry, trials);
    else
        explain_doubt(inquiry, trials);
    return &inquiry->tally;
}

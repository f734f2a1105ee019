#include "fuse/loop_case.h"

#include "fuse/frame_binding.h"
#include "fuse/probe.h"

#include <math.h>

enum {
    MAX_RULINGS = 512,

    SHORT_REPLAY_INSTRUCTIONS = 4000, /* an instance this small is replayed on the spot */
    COUNTING_STEPS = 4000000,
    MAX_COUNTS = 64,
    MAX_SEEN_TARGETS = 2, /* each costs a new graph, and a replay finds many at once */
    MOST_SITES_AT_ONCE = 600,
    MAX_ATTEMPTS = 8,
    /* Tables can change while their addresses stay, so a ruling on them lapses: after twice as long
     * each time. */
    LAPSE_FACTOR = 2,
};
#define FEW_LEFT 0.25
#define NEARLY_WHOLE 0.75
#define FIRST_LAPSE_SECONDS 0.03

typedef struct {
    Ruling ruling;
    uint64_t signature;
    double seconds; /* for each of the samples */
    int samples;
} Unconfirmed;

/* One instance under examination. */
typedef struct {
    FunctionModel *function;
    const LoopModel *model;
    const Pending *pending; /* where an earlier hearing left it, or NULL */
    Memory memory;
    Binding *binding;
    LoopAnalysis *analysis;
    double trips;
} Hearing;

static void hearing_clear(Hearing *hearing)
{
    g_clear_pointer(&hearing->analysis, loop_analysis_free);
    g_clear_pointer(&hearing->binding, binding_free);
    memory_clear(&hearing->memory);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hearing, hearing_clear)

LoopCase *loop_case_new(const Cfg *cfg, int loop, const LoopStatement *statement)
{
    LoopCase *loop_case = g_new(LoopCase, 1);
    *loop_case = (LoopCase){.cfg = cfg,
                            .loop = loop,
                            .statement = *statement,
                            .unconfirmed = g_array_new(false, false, sizeof(Unconfirmed)),
                            .rulings = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return loop_case;
}

static void clear_pending(Pending *pending)
{
    g_clear_pointer(&pending->observation, g_free);
    g_clear_pointer(&pending->pages, g_hash_table_unref);
}

void loop_case_free(LoopCase *loop_case)
{
    tally_clear(&loop_case->tally);
    g_hash_table_unref(loop_case->rulings);
    g_array_unref(loop_case->unconfirmed);
    for (int i = 0; i < MAX_PENDING; i++)
        clear_pending(&loop_case->pending[i]);
    g_free(loop_case);
}

static void add_to_tally(Tally *tally, const Unconfirmed *result)
{
    for (int i = 0; i < result->samples; i++)
        tally_add_ruling(tally, &result->ruling, result->seconds);
}

/* Memory is read a moment after its sample. If the loop's phase was over by then, its tables may
 * have held anything, so they clear the loop only once it is seen running after they were read. */
static bool is_confirmed(const LoopCase *loop_case, const Ruling *ruling)
{
    return ruling->assessment.outcome >= OUTCOME_IN_DOUBT || ruling->read_ns <= loop_case->seen_ns;
}

static void add_ruling(LoopCase *loop_case, const Ruling *ruling, uint64_t signature,
                       double seconds, int samples)
{
    Unconfirmed result = {*ruling, signature, seconds, samples};
    if (is_confirmed(loop_case, ruling)) {
        add_to_tally(&loop_case->tally, &result);
        return;
    }
    g_array_append_val(loop_case->unconfirmed, result);
    loop_case->tally.was_read_too_late = true;
}

void loop_case_count(LoopCase *loop_case, const Observation *observation)
{
    GArray *unconfirmed = loop_case->unconfirmed;
    loop_case->samples++;
    loop_case->tally.seconds += observation->seconds;
    loop_case->seen_ns = MAX(loop_case->seen_ns, observation->time_ns);
    for (guint i = unconfirmed->len; i-- > 0;) {
        const Unconfirmed *result = &g_array_index(unconfirmed, Unconfirmed, i);
        if (!is_confirmed(loop_case, &result->ruling))
            continue;
        add_to_tally(&loop_case->tally, result);
        g_array_remove_index_fast(unconfirmed, i);
    }
    loop_case->tally.was_read_too_late = unconfirmed->len > 0;
}

static bool borrow_ruling(LoopCase *loop_case, const LoopCase *lender, Unconfirmed wanted)
{
    const Ruling *ruling = g_hash_table_lookup(lender->rulings, GSIZE_TO_POINTER(wanted.signature));
    if (!ruling || ruling->assessment.outcome == OUTCOME_IN_DOUBT || !is_confirmed(lender, ruling))
        return false;
    if (tally_wants_description(&loop_case->tally, ruling))
        tally_describe(&loop_case->tally, ruling,
                       finding_copy(&lender->tally.descriptions[ruling->assessment.outcome]));
    wanted.ruling = *ruling;
    add_to_tally(&loop_case->tally, &wanted);
    return true;
}

/* Tables that were read late and showed no conflict are believed of a brief context, such as a
 * warm-up, where the same loop has gone on without one for far longer. */
static bool vouches_for(const LoopCase *lender, const LoopCase *loop_case, const Ruling *ruling)
{
    enum { LEAST_TIME_RATIO = 5 };
    const Tally *tally = &lender->tally;
    return tally->had_clean_replay && !tally->instances[OUTCOME_CARRIES] &&
           tally->seconds >= LEAST_TIME_RATIO * loop_case->tally.seconds &&
           is_confirmed(lender, ruling);
}

void loop_case_borrow(LoopCase *loop_case, const LoopCase *lender)
{
    Tally *tally = &loop_case->tally;
    for (guint i = loop_case->unconfirmed->len; i-- > 0;) {
        const Unconfirmed *result = &g_array_index(loop_case->unconfirmed, Unconfirmed, i);
        if (!borrow_ruling(loop_case, lender, *result)) {
            if (!vouches_for(lender, loop_case, &result->ruling))
                continue;
            add_to_tally(tally, result);
        }
        g_array_remove_index_fast(loop_case->unconfirmed, i);
    }
    tally->was_read_too_late = loop_case->unconfirmed->len > 0;
    for (Pending *pending = loop_case->pending; pending < loop_case->pending + MAX_PENDING;
         pending++) {
        if (!pending->observation || pending->samples == 0 ||
            !borrow_ruling(loop_case, lender,
                           (Unconfirmed){.signature = pending->signature,
                                         .seconds = pending->seconds / pending->samples,
                                         .samples = pending->samples}))
            continue;
        tally->unheard_seconds = fmax(tally->unheard_seconds - pending->seconds, 0);
        clear_pending(pending);
    }
}

static FunctionModel *function_of(const LoopCase *loop_case, ModelCache *models,
                                  const Observation *observation)
{
    return model_cache_get(models, loop_case->cfg, observation ? observation->images : NULL,
                           observation ? observation->image_count : 0);
}

const LoopModel *loop_case_model(LoopCase *loop_case, ModelCache *models,
                                 const Observation *observation)
{
    model_cache_trim(models);
    const LoopModel *model = model_loop(function_of(loop_case, models, observation),
                                        loop_case->loop, &loop_case->statement);
    tally_set_model(&loop_case->tally, model);
    return model;
}

static bool has_unbound_address(const LoopAnalysis *analysis)
{
    for (int i = 0; i < (int)analysis->sites->len; i++)
        if (site_at(analysis->sites, i)->symbols.count)
            return true;
    return false;
}

static bool open_hearing(Hearing *hearing, LoopCase *loop_case, const Examiner *examiner,
                         const Observation *observation, int frame)
{
    hearing->model = loop_case_model(loop_case, examiner->models, observation);
    hearing->function = function_of(loop_case, examiner->models, observation);
    hearing->memory = observation_memory(observation, examiner->read_memory);
    if (hearing->pending) {
        hearing->memory.earlier_pages = hearing->pending->pages;
        hearing->memory.read_ns = hearing->pending->read_ns;
    }
    if (hearing->model->loop == NO_LOOP)
        return false;
    const Graph *graph = model_graph(hearing->function);
    hearing->binding = frame_bind(examiner->models, graph, observation, frame, &hearing->memory,
                                  loop_case->asks_callers ? LOOP_CALLER_DEPTH : 0);
    if (!hearing->binding)
        return false;
    hearing->analysis = loop_analysis_new(graph, hearing->model->loop, hearing->binding,
                                          &loop_case->statement, latencies_of_host());
    hearing->trips = model_trips(hearing->model, hearing->analysis);
    if (loop_case->asks_callers ||
        (!hearing->analysis->instance->is_partial && !isnan(hearing->trips) &&
         !binding_has_read_late(hearing->binding) && !has_unbound_address(hearing->analysis)))
        return true;
    loop_case->asks_callers = true;
    hearing_clear(hearing);
    return open_hearing(hearing, loop_case, examiner, observation, frame);
}

static Ruling rule(LoopCase *loop_case, Hearing *hearing)
{
    LoopAnalysis *analysis = hearing->analysis;
    Tally *tally = &loop_case->tally;
    double trips = analysis->instance->is_partial || isnan(hearing->trips)
                       ? fmax(tally_trips(tally), hearing->trips)
                       : hearing->trips;
    workload_doubt_unrolling(analysis, hearing->model->unrolling);
    Ruling ruling = {
        .assessment = assess_analysis(analysis, hearing->model->unrolling, trips),
        .evidence = analysis->read_tables ? EVIDENCE_PROBED : EVIDENCE_SAMPLED,
        .is_unsafe_doubt = analysis->doubt.kind != DOUBT_NONE && analysis->doubt.kind <= DOUBT_CALL,
        .is_partial = analysis->instance->is_partial &&
                      (tally->remainder_count < 8 || hearing->trips < NEARLY_WHOLE * trips),
        .is_vacuous = instance_last_iteration(analysis->instance, analysis->instance->loop,
                                              outline_latch(analysis->instance->outline,
                                                            analysis->instance->loop)) < 1 ||
                      (analysis->instance->is_partial && hearing->trips < FEW_LEFT * trips),
        .is_replayed = analysis->trials > 0,
        .is_shaky = binding_has_read_late(hearing->binding),
        .read_ns = hearing->memory.read_ns,
    };
    ruling.lacks_values = ruling.assessment.outcome == OUTCOME_IN_DOUBT &&
                          (loop_analysis_lacks_values(analysis) ||
                           (analysis->doubt.kind == DOUBT_TARGETS && hearing->memory.reader &&
                            !hearing->memory.pages));
    ruling.is_vacuous |= ruling.assessment.outcome == OUTCOME_REDUCES && analysis->may_collide &&
                         has_unbound_address(analysis);
    /* Such an instance says no more than the code alone does. */
    ruling.is_vacuous = ruling.assessment.outcome == OUTCOME_CARRIES
                            ? loop_analysis_is_half_pruned(analysis) &&
                                  hearing->model->assessment.outcome == OUTCOME_CARRIES
                            : ruling.is_vacuous;
    if (tally_wants_description(tally, &ruling))
        tally_describe(
            tally, &ruling,
            describe_analysis(analysis, hearing->model->unrolling, ruling.assessment.outcome));
    if (ruling.assessment.outcome < OUTCOME_IN_DOUBT)
        gap_record_add(&tally->gaps, analysis);
    tally_add_shape(tally, analysis, hearing->trips);
    if (analysis->read_tables && ruling.assessment.outcome != OUTCOME_IN_DOUBT) {
        tally->trials +=
            (uint64_t)(analysis->is_complete && !isnan(hearing->trips) ? hearing->trips
                                                                       : (double)analysis->trials);
        tally->has_partial_trials |= !analysis->is_complete;
    }
    return ruling;
}

static void remember(LoopCase *loop_case, uint64_t signature, const Ruling *ruling)
{
    if (g_hash_table_size(loop_case->rulings) == MAX_RULINGS)
        g_hash_table_remove_all(loop_case->rulings);
    g_hash_table_insert(loop_case->rulings, GSIZE_TO_POINTER(signature),
                        g_memdup2(ruling, sizeof *ruling));
}

/* Among instances that one sample each has seen, the longest tells most, and then the newest. */
static bool outweighs(const Pending *pending, const Pending *other)
{
    if (pending->samples != other->samples)
        return pending->samples > other->samples;
    if (pending->trips > other->trips || pending->trips < other->trips)
        return pending->trips > other->trips;
    return pending->observation->time_ns > other->observation->time_ns;
}

/* The newest sample of an instance is kept, since its memory is the likeliest to be unchanged. */
static void postpone(LoopCase *loop_case, const Hearing *hearing, const Observation *observation,
                     int frame, uint64_t signature, bool counts)
{
    Pending *place = NULL, *lightest = &loop_case->pending[0];
    for (int i = 0; i < MAX_PENDING; i++) {
        Pending *pending = &loop_case->pending[i];
        if (pending->observation && pending->signature == signature)
            place = pending;
        if (!pending->observation || (lightest->observation && !outweighs(pending, lightest)))
            lightest = pending;
    }
    Pending added = {observation_copy(observation),
                     memory_keep_pages(&hearing->memory),
                     hearing->memory.read_ns,
                     frame,
                     signature,
                     counts ? observation->seconds : 0,
                     counts,
                     hearing->trips};
    added.seconds += place ? place->seconds : 0;
    added.samples += place ? place->samples : 0;
    place = place ? place : lightest;
    clear_pending(place);
    *place = added;
}

static bool is_pending(const LoopCase *loop_case, uint64_t signature)
{
    for (int i = 0; i < MAX_PENDING; i++)
        if (loop_case->pending[i].observation && loop_case->pending[i].signature == signature)
            return true;
    return false;
}

static void count_trips(LoopCase *loop_case, Hearing *hearing, double seconds)
{
    bool is_from_start;
    loop_case->counts++;
    int64_t trips = loop_analysis_count_trips(hearing->analysis, COUNTING_STEPS, &is_from_start);
    if (trips == 0)
        loop_case->counts += MAX_COUNTS / 4;
    tally_add_trips(&loop_case->tally, (double)trips * hearing->model->unrolling.factor,
                    !is_from_start, seconds);
}

static bool can_repeat(const LoopAnalysis *analysis)
{
    const Instance *instance = analysis->instance;
    return instance_block_is_live(instance, outline_latch(instance->outline, instance->loop));
}

/* Until its callee is known, a call may seem to change the very table that leads to it. */
static bool learns_target(LoopCase *loop_case, const Examiner *examiner, Hearing *hearing,
                          const Observation *observation, int frame)
{
    LoopAnalysis *analysis = hearing->analysis;
    CallTarget seen;
    if (loop_case->seen_targets == MAX_SEEN_TARGETS ||
        !frame_shows_target(examiner->models, analysis->instance->graph, observation, frame, &seen))
        return false;
    loop_case->seen_targets++;
    call_targets_add(analysis->wanted_targets, seen);
    return model_learn(hearing->function, analysis);
}

void loop_case_check(LoopCase *loop_case, const Examiner *examiner, const Observation *observation,
                     int frame)
{
    g_auto(Hearing) hearing = {0};
    Tally *tally = &loop_case->tally;
    loop_case->checks++;
    if (!open_hearing(&hearing, loop_case, examiner, observation, frame))
        return;
    LoopAnalysis *analysis = hearing.analysis;
    if (learns_target(loop_case, examiner, &hearing, observation, frame))
        return;
    /* What seems to end it at once may be a value that it changes itself, or through a call. */
    if (!can_repeat(analysis)) {
        loop_analysis_test(analysis);
        hearing.trips = model_trips(hearing.model, analysis);
    }
    if (!can_repeat(analysis)) {
        tally->single_passes += analysis->doubt.kind == DOUBT_NONE;
        return;
    }
    loop_case->size = hearing.trips / hearing.model->unrolling.factor *
                      fmax(workload_of_iteration(analysis->instance, 0.5), loop_case->inner_size);
    uint64_t signature = loop_analysis_signature(analysis);
    const Ruling *known = g_hash_table_lookup(loop_case->rulings, GSIZE_TO_POINTER(signature));
    bool needs_count = isnan(hearing.trips) && loop_case->counts < MAX_COUNTS &&
                       analysis->sites->len <= MOST_SITES_AT_ONCE;
    /* Even the tests of a large loop are left until there is time. */
    bool is_large = analysis->sites->len > MOST_SITES_AT_ONCE;
    bool is_waiting = !known && (is_large || is_pending(loop_case, signature));
    tally_add_trips(tally, hearing.trips, analysis->instance->is_partial, observation->seconds);
    if (needs_count || (!known && !is_waiting))
        loop_analysis_test(analysis);
    if (needs_count && analysis->dataflow)
        count_trips(loop_case, &hearing, observation->seconds);
    if (known) {
        add_ruling(loop_case, known, signature, observation->seconds, 1);
        if (known->evidence == EVIDENCE_PROBED && known->assessment.outcome != OUTCOME_CARRIES &&
            tally->seconds > LAPSE_FACTOR * loop_case->seconds_at_replay + FIRST_LAPSE_SECONDS)
            postpone(loop_case, &hearing, observation, frame, signature, false);
        return;
    }
    if (!is_waiting && model_learn(hearing.function, analysis))
        return;
    if (is_waiting || loop_analysis_wants_replay(analysis)) {
        if (is_waiting || !(loop_case->size < SHORT_REPLAY_INSTRUCTIONS) ||
            workload_is_irregular(analysis->instance)) {
            /* A sample that lacks values must not push out, or cast doubt on, one that has them. */
            if (binding_has_missed_frame(hearing.binding)
                    ? loop_case_next_pending(loop_case) || tally->whole_instances
                    : has_unbound_address(analysis) && tally->whole_instances &&
                          loop_analysis_lacks_values(analysis))
                return;
            tally->unheard_seconds += observation->seconds;
            postpone(loop_case, &hearing, observation, frame, signature, true);
            return;
        }
        loop_analysis_replay(analysis, examiner->replay_steps);
        loop_case->seconds_at_replay = tally->seconds;
        if (model_learn(hearing.function, analysis))
            return;
    }
    Ruling ruling = rule(loop_case, &hearing);
    if (ruling.assessment.outcome == OUTCOME_IN_DOUBT)
        prober_take_doubt(examiner->prober, loop_case, analysis, observation, frame);
    remember(loop_case, signature, &ruling);
    add_ruling(loop_case, &ruling, signature, observation->seconds, 1);
}

Pending *loop_case_next_pending(LoopCase *loop_case)
{
    Pending *heaviest = NULL;
    for (int i = 0; i < MAX_PENDING; i++) {
        Pending *pending = &loop_case->pending[i];
        if (pending->observation && (!heaviest || outweighs(pending, heaviest)))
            heaviest = pending;
    }
    return heaviest;
}

/* Returns false where the graph has to be built again first. */
static bool try_replay(LoopCase *loop_case, const Examiner *examiner, const Pending *pending,
                       bool is_last_attempt)
{
    g_auto(Hearing) hearing = {.pending = pending};
    if (!open_hearing(&hearing, loop_case, examiner, pending->observation, pending->frame))
        return true;
    uint64_t signature = loop_analysis_signature(hearing.analysis);
    loop_analysis_test(hearing.analysis);
    if (loop_analysis_wants_replay(hearing.analysis))
        loop_analysis_replay(hearing.analysis, examiner->replay_steps);
    if (model_learn(hearing.function, hearing.analysis) && !is_last_attempt)
        return false;
    Ruling ruling = rule(loop_case, &hearing);
    ruling.is_replayed = true;
    if (ruling.assessment.outcome == OUTCOME_IN_DOUBT)
        prober_take_doubt(examiner->prober, loop_case, hearing.analysis, pending->observation,
                          pending->frame);
    /* Memory that went away during the replay casts no doubt on the instances that were seen. */
    if (ruling.assessment.outcome == OUTCOME_IN_DOUBT && hearing.memory.has_failed &&
        !ruling.is_unsafe_doubt &&
        loop_case->tally.instances[OUTCOME_INDEPENDENT] +
                loop_case->tally.instances[OUTCOME_REDUCES] >
            0)
        return true;
    if (ruling.assessment.outcome != OUTCOME_IN_DOUBT || !hearing.memory.has_failed)
        remember(loop_case, signature, &ruling);
    add_ruling(loop_case, &ruling, signature,
               pending->samples ? pending->seconds / pending->samples
                                : pending->observation->seconds,
               MAX(pending->samples, 1));
    return true;
}

void loop_case_replay(LoopCase *loop_case, const Examiner *examiner, Pending *pending)
{
    loop_case->replays++;
    loop_case->seconds_at_replay = loop_case->tally.seconds;
    for (int attempt = 1; !try_replay(loop_case, examiner, pending, attempt == MAX_ATTEMPTS);
         attempt++)
        continue;
    loop_case->tally.unheard_seconds = fmax(loop_case->tally.unheard_seconds - pending->seconds, 0);
    clear_pending(pending);
}

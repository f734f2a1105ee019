/* Chooses the loop and the experiment. The loop with most to gain goes first, and loses its place
 * as experiments on it come to nothing. */
#include "fuse/probe.h"

#include "fuse/probe_draw.h"
#include "fuse/probe_entry.h"
#include "fuse/probe_watch.h"
#include "sampler/thread_clock.h"

#include <math.h>

enum { FIRST_HITS = 600, HITS_PER_SECOND = 80, MAX_SUBJECTS = 64, MAX_SETBACKS = 12 };

#define HOT_SHARE 0.01
#define ENTRY_SHARE 0.02
/* Of the budget, for all but the loops that may yet be shown parallel. */
#define LESSER_BUDGET_SHARE 0.25
#define LESSER_GAIN 0.02
#define ENDLESS_THRIFT 0.05
/* Our own time for a loop's samples: some seconds at first, and then a share of the loop's. */
#define EARLY_LOOK_SECONDS 0.25
#define LOOK_SHARE 0.002
#define LESSER_LOOK_SHARE 0.1 /* once it is cleared, or cannot be */
#define RECENT_SECONDS 0.02
/* An experiment is given up after this share of the run so far, or this long. */
#define PATIENCE_SHARE 0.25
#define LEAST_PATIENCE_SECONDS 0.03
#define LESSER_PATIENCE_SECONDS 0.005 /* while it keeps a better one waiting */

typedef struct {
    Sighting sighting;
    Inquiry *inquiry; /* or NULL */
    double seen_at;   /* on the clock of all samples */
    double look_seconds;
    int setbacks;
    bool is_inner;
} Subject;

typedef enum { EXPERIMENT_DRAW, EXPERIMENT_WATCH, EXPERIMENT_ENTRY } ExperimentKind;

struct Prober {
    const Examiner *examiner;
    JudgeOptions options;
    GHashTable *subjects; /* by LoopCase */
    double seconds;       /* of all samples */
    int lesser_hits;

    Rig rig;
    Subject *subject; /* of the running experiment, or NULL */
    ExperimentKind kind;
    bool is_lesser;
    Draw draw;
    Watch watch;
};

static void subject_free(void *data)
{
    Subject *subject = data;
    inquiry_free(subject->inquiry);
    g_free(subject->sighting.sample);
    g_free(subject);
}

Prober *prober_new(const Examiner *examiner, const JudgeOptions *options)
{
    Prober *prober = g_new(Prober, 1);
    *prober = (Prober){.examiner = examiner,
                       .options = *options,
                       .subjects = g_hash_table_new_full(NULL, NULL, NULL, subject_free)};
    return prober;
}

void prober_free(Prober *prober)
{
    rig_release(&prober->rig);
    g_hash_table_unref(prober->subjects);
    g_free(prober);
}

static double share_of(const Prober *prober, const LoopCase *loop_case)
{
    return loop_case->tally.seconds / prober->seconds;
}

static gboolean has_cooled(void *loop_case, void *subject, void *data)
{
    const Prober *prober = data;
    const Inquiry *inquiry = ((Subject *)subject)->inquiry;
    return subject != prober->subject && share_of(prober, loop_case) < HOT_SHARE / 2 &&
           (!inquiry || !inquiry->conflicts);
}

static Subject *subject_for(Prober *prober, LoopCase *loop_case, const Observation *observation,
                            int frame)
{
    Subject *subject = g_hash_table_lookup(prober->subjects, loop_case);
    if (subject || share_of(prober, loop_case) < HOT_SHARE)
        return subject;
    if (g_hash_table_size(prober->subjects) == MAX_SUBJECTS &&
        !g_hash_table_foreach_remove(prober->subjects, has_cooled, prober))
        return NULL;
    subject = g_new(Subject, 1);
    *subject = (Subject){.sighting.loop_case = loop_case, .seen_at = prober->seconds};
    sighting_update(&subject->sighting, observation, frame);
    g_hash_table_insert(prober->subjects, loop_case, subject);
    return subject;
}

static bool may_probe(const Prober *prober, const Observation *observation)
{
    return prober->examiner->read_memory && observation->is_live && !prober->rig.refusal &&
           observation->frames[0].known_registers;
}

static void end_experiment(Prober *prober);

void prober_take_doubt(Prober *prober, LoopCase *loop_case, LoopAnalysis *analysis,
                       const Observation *observation, int frame)
{
    if (!prober || !may_probe(prober, observation) || !inquiry_is_possible(analysis))
        return;
    Subject *subject = subject_for(prober, loop_case, observation, frame);
    Inquiry *known = subject ? subject->inquiry : NULL;
    bool lacks_values = analysis->instance->is_partial || loop_analysis_lacks_values(analysis);
    if (!subject || (known && (known->conflicts || lacks_values)))
        return;
    if (known && known->graph == analysis->instance->graph && !known->lacks_values &&
        (known->ignores_replay || analysis->doubt.kind != DOUBT_REWRITTEN)) {
        inquiry_extend(known, analysis);
        return;
    }
    if (prober->subject == subject && prober->kind != EXPERIMENT_ENTRY)
        end_experiment(prober);
    if (known && known->conflicts)
        return;
    inquiry_free(known);
    subject->inquiry =
        inquiry_new(&subject->sighting, prober->examiner->models, analysis, observation, frame);
}

static bool is_unsettled(const Subject *subject)
{
    return subject->inquiry && !subject->sighting.loop_case->tally.instances[OUTCOME_CARRIES];
}

static int open_questions(const Subject *subject)
{
    const Inquiry *inquiry = subject->inquiry;
    int count = 0;
    for (guint i = 0; is_unsettled(subject) && i < inquiry->questions->len; i++)
        count += question_is_open(inquiry, inquiry_question(inquiry, i));
    return count;
}

static bool may_be_cleared(const Subject *subject)
{
    const Inquiry *inquiry = subject->inquiry;
    return open_questions(subject) > 0 && inquiry_may_clear(inquiry) &&
           !inquiry_is_cleared(inquiry);
}

static void look(Prober *prober, Subject *subject, const Observation *observation, int frame)
{
    double sampled = subject->sighting.loop_case->tally.seconds;
    double thrift = prober->options.endless_share > 0 ? ENDLESS_THRIFT : 1;
    double allowed = thrift * (EARLY_LOOK_SECONDS + LOOK_SHARE * sampled);
    if (subject->look_seconds > allowed * (may_be_cleared(subject) ? 1 : LESSER_LOOK_SHARE))
        return;
    double start = own_seconds();
    draw_from_sample(subject->inquiry, observation, frame);
    subject->look_seconds += own_seconds() - start;
    if (prober->subject == subject && prober->kind == EXPERIMENT_DRAW &&
        observation->time_ns > prober->rig.armed_ns &&
        observation->tid == prober->rig.requests[0].tid)
        prober->draw.stretches |= 1U << subject->inquiry->stretch;
}

static bool wants_entry(const Prober *prober, const Sighting *sighting)
{
    return sighting->entry_rounds < ENTRY_ROUNDS &&
           share_of(prober, sighting->loop_case) >= ENTRY_SHARE && entry_is_wanted(sighting);
}

static bool is_parallel(const Tally *tally)
{
    return !tally->instances[OUTCOME_CARRIES] &&
           tally->weights[OUTCOME_INDEPENDENT] + tally->weights[OUTCOME_REDUCES] >
               tally->weights[OUTCOME_IN_DOUBT];
}

void prober_observe(Prober *prober, const Observation *observation, const ActiveLoop *loops,
                    int loop_count)
{
    prober->seconds += observation->seconds;
    bool is_inner = false;
    for (int i = 0; i < loop_count && may_probe(prober, observation); i++) {
        LoopCase *loop_case = loops[i].loop_case;
        Subject *subject = wants_entry(prober, &(Sighting){.loop_case = loop_case})
                               ? subject_for(prober, loop_case, observation, loops[i].frame)
                               : g_hash_table_lookup(prober->subjects, loop_case);
        bool is_open = subject && (open_questions(subject) > 0 ||
                                   (is_unsettled(subject) && inquiry_may_clear(subject->inquiry)));
        if (is_open || (subject && wants_entry(prober, &subject->sighting))) {
            subject->seen_at = prober->seconds;
            subject->is_inner = is_inner;
            if (prober->subject != subject)
                sighting_update(&subject->sighting, observation, loops[i].frame);
        }
        if (is_open)
            look(prober, subject, observation, loops[i].frame);
        if (subject && prober->subject == subject && observation->time_ns > prober->rig.armed_ns)
            prober->draw.samples++;
        is_inner |= is_parallel(&loop_case->tally);
    }
}

static bool is_running_now(const Prober *prober, const Subject *subject)
{
    return subject->setbacks < MAX_SETBACKS && prober->seconds - subject->seen_at < RECENT_SECONDS;
}

static gboolean has_better_claim(void *loop_case G_GNUC_UNUSED, void *subject, void *prober)
{
    return is_running_now(prober, subject) && may_be_cleared(subject);
}

static bool experiment_is_over(Prober *prober)
{
    Rig *rig = &prober->rig;
    double waited = (double)(event_clock_ns() - rig->armed_ns) * 1e-9;
    if (waited > fmax(LEAST_PATIENCE_SECONDS, PATIENCE_SHARE * prober->seconds) ||
        (prober->is_lesser && waited > LESSER_PATIENCE_SECONDS &&
         g_hash_table_find(prober->subjects, has_better_claim, prober)))
        return true;
    switch (prober->kind) {
    case EXPERIMENT_DRAW:
        return draw_is_over(&prober->draw, prober->subject->inquiry, rig);
    case EXPERIMENT_WATCH:
        return watch_is_over(&prober->watch, rig);
    default:
        return entry_is_over(rig);
    }
}

static void end_experiment(Prober *prober)
{
    Subject *subject = g_steal_pointer(&prober->subject);
    Rig *rig = &prober->rig;
    int spent = rig->spent;
    bool has_learnt = true;
    rig_stop(rig);
    if (prober->kind == EXPERIMENT_DRAW)
        has_learnt = draw_finish(&prober->draw, subject->inquiry, rig);
    else if (prober->kind == EXPERIMENT_WATCH)
        has_learnt = watch_finish(&prober->watch, subject->inquiry, rig);
    else
        entry_finish(&subject->sighting, prober->examiner, rig);
    rig_release(rig);
    prober->lesser_hits += prober->is_lesser ? rig->spent - spent : 0;
    subject->setbacks = has_learnt ? MAX(subject->setbacks - 1, 0) : subject->setbacks + 1;
}

static bool start_experiment(Prober *prober, Subject *subject)
{
    Rig *rig = &prober->rig;
    bool is_open = open_questions(subject) > 0;
    /* Draws and watches take turns, since each waits on the other. */
    bool draws_first = prober->kind != EXPERIMENT_DRAW;
    prober->is_lesser = !may_be_cleared(subject);
    if (prober->is_lesser && prober->lesser_hits >= LESSER_BUDGET_SHARE * rig->allowance)
        return false;
    if (wants_entry(prober, &subject->sighting) && entry_start(&subject->sighting, rig))
        prober->kind = EXPERIMENT_ENTRY;
    else if (is_open && !draws_first && watch_start(&prober->watch, subject->inquiry, rig))
        prober->kind = EXPERIMENT_WATCH;
    else if (is_open && draw_start(&prober->draw, subject->inquiry, rig))
        prober->kind = EXPERIMENT_DRAW;
    else if (is_open && draws_first && watch_start(&prober->watch, subject->inquiry, rig))
        prober->kind = EXPERIMENT_WATCH;
    else
        return false;
    prober->subject = subject;
    return true;
}

/* A loop that can at best be shown to be serial, or only lacks a count, gains little. */
static double gain_of(const Subject *subject)
{

    return ldexp(subject->sighting.loop_case->tally.seconds, -subject->setbacks) *
           (subject->is_inner ? LESSER_GAIN : 1) *
           (may_be_cleared(subject) ? 1.0 / open_questions(subject) : LESSER_GAIN);
}

static int by_gain(const void *left, const void *right)
{
    return (gain_of(left) < gain_of(right)) - (gain_of(left) > gain_of(right));
}

static int allowance_of(const Prober *prober)
{
    double thrift = prober->options.endless_share > 0 ? ENDLESS_THRIFT : 1;
    return prober->options.probe_budget >= 0
               ? prober->options.probe_budget
               : (int)fmin(FIRST_HITS + thrift * HITS_PER_SECOND * prober->seconds, G_MAXINT);
}

bool prober_work(Prober *prober)
{
    if (prober->subject && !experiment_is_over(prober))
        return true;
    if (prober->subject)
        end_experiment(prober);
    prober->rig.allowance = allowance_of(prober);
    g_autoptr(GList) subjects = g_list_sort(g_hash_table_get_values(prober->subjects), by_gain);
    for (const GList *link = subjects; link; link = link->next) {
        Subject *subject = link->data;
        if (is_running_now(prober, subject) && start_experiment(prober, subject))
            return true;
    }
    return false;
}

const Tally *prober_tally(Prober *prober, LoopCase *loop_case)
{
    Subject *subject = g_hash_table_lookup(prober->subjects, loop_case);
    if (subject && subject == prober->subject && prober->kind != EXPERIMENT_ENTRY)
        end_experiment(prober);
    return subject && is_unsettled(subject) ? inquiry_conclude(subject->inquiry)
                                            : &loop_case->tally;
}

void prober_report(Prober *prober, Profile *profile)
{
    profile->run.probe_hits = prober->rig.hits;
    prober->rig.hits = 0;
    if (prober->rig.refusal)
        profile_add_note(profile, prober->rig.refusal);
}

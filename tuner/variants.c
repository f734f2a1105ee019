#include "tuner/variants.h"

enum { RUNS = 2 };
static const double LEAST_GAIN = 0.04, GOOD_EFFICIENCY = 0.92;
/* A shared region saves about half a fork, which shows only beside entries this short. */
static const double SHORT_ENTRY_SECONDS = 2e-5;

/* Returns whether it changed the tuning. */
typedef bool (*Variant)(const Plan *plan, const Step *step, Tuning *tuning);

static bool has_poor_cutoff(const Step *step, const Tuning *tuning)
{
    return step->candidate->finding.cutoff.depth && step->region->is_recursive &&
           tuning->speedup < GOOD_EFFICIENCY * tuning->cores;
}

static bool deepen(const Plan *plan, const Step *step, Tuning *tuning)
{
    (void)plan;
    return has_poor_cutoff(step, tuning) && ++tuning->deepening != 0;
}

static bool coarsen(const Plan *plan, const Step *step, Tuning *tuning)
{
    (void)plan;
    return has_poor_cutoff(step, tuning) && tuning->deepening == 0 && --tuning->deepening != 0;
}

static bool join(const Plan *plan, const Step *step, Tuning *tuning)
{
    const Context *context = survey_context(plan->survey, step->region);
    return tuning->joins_previous = context->seconds < SHORT_ENTRY_SECONDS * context->entries &&
                                    plan_step_before(plan, step);
}

/* The step whose directive opens the region that this one runs in. */
static const Step *opener_of(const Ledger *ledger, const Step *step)
{
    const Step *before =
        step->candidate->tuning.joins_previous ? plan_step_before(ledger->plan, step) : NULL;
    return before ? opener_of(ledger, before) : step;
}

/* Each region is judged by itself, against the sum of its steps' earlier times. */
static void keep_gains(Ledger *ledger, const Trial *trial, const GArray *earlier, GArray *kept)
{
    for (guint i = 0; i < trial->steps->len; i++) {
        const TrialStep *opener = trial_step(trial, i);
        g_autoptr(GPtrArray) members = g_ptr_array_new();
        double before = 0;
        bool is_varied = false;
        for (guint j = 0; j < trial->steps->len; j++) {
            const Step *step = trial_step(trial, j)->step;
            if (opener_of(ledger, step) != opener->step)
                continue;
            const Outcome *was =
                &g_array_index(earlier, Entry, step->candidate->region->id).outcome;
            g_ptr_array_add(members, (void *)step);
            before += was->seconds;
            is_varied |= was->tuning.deepening != step->candidate->tuning.deepening ||
                         was->tuning.joins_previous != step->candidate->tuning.joins_previous;
        }
        double ratio = opener->time.all.seconds / before;
        for (guint j = 0; is_varied && ratio > 0 && ratio < 1 - LEAST_GAIN && j < members->len;
             j++) {
            const Step *step = members->pdata[j];
            Entry *entry = &g_array_index(kept, Entry, step->candidate->region->id);
            *entry = *ledger_entry(ledger, step);
            entry->outcome.seconds *= ratio;
            entry->outcome.tuning.speedup /= ratio;
        }
    }
}

static void try_variant(Ledger *ledger, Variant vary, const char *what)
{
    if (!lab_can_afford(ledger->lab, 1, RUNS))
        return;
    g_autoptr(GArray) earlier = g_array_copy(ledger->entries), kept = g_array_copy(ledger->entries);
    g_autoptr(GPtrArray) planned = ledger_steps(ledger, STEPS_TRIED);
    bool is_varied = false;
    for (guint i = 0; i < planned->len; i++)
        is_varied |= vary(ledger->plan, planned->pdata[i],
                          &ledger_entry(ledger, planned->pdata[i])->outcome.tuning);
    if (!is_varied || !ledger_plan(ledger))
        return;
    lab_say(ledger->lab, "trying %s", what);
    g_autoptr(GPtrArray) steps = ledger_steps(ledger, STEPS_TRIED);
    g_auto(Trial) trial = trial_build(ledger->lab, ledger->plan, steps, NULL, false);
    if (trial_measure(&trial, RUNS))
        keep_gains(ledger, &trial, earlier, kept);
    g_array_unref(ledger->entries);
    ledger->entries = g_steal_pointer(&kept);
    ledger_plan(ledger);
}

void variants_try(Ledger *ledger)
{
    try_variant(ledger, deepen, "smaller tasks");
    try_variant(ledger, coarsen, "larger tasks");
    try_variant(ledger, join, "one region around neighbouring loops");
}

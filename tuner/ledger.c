#include "tuner/ledger.h"

#include "planner/model/machine.h"
#include "planner/planning.h"
#include "profile/source.h"
#include "profile/store/store.h"

Ledger ledger_new(Lab *lab)
{
    return (Ledger){.lab = lab, .entries = g_array_new(FALSE, TRUE, sizeof(Entry))};
}

void ledger_clear(Ledger *ledger)
{
    plan_free(ledger->plan);
    profile_free(ledger->profile);
    g_array_unref(ledger->entries);
}

static Entry *entry_of(const Ledger *ledger, const Candidate *candidate)
{
    return &g_array_index(ledger->entries, Entry, candidate->region->id);
}

Entry *ledger_entry(const Ledger *ledger, const Step *step)
{
    return entry_of(ledger, step->candidate);
}

Profile *ledger_load(const Ledger *ledger)
{
    Lab *lab = ledger->lab;
    Profile *profile =
        lab_is_sound(lab) ? profile_load(lab->profile_path, NULL, &lab->runner.error) : NULL;
    if (!profile)
        return NULL;
    g_array_set_size(ledger->entries, profile->regions->len);
    for (guint id = 0; id < profile->regions->len; id++)
        profile_region_at(profile, id)->tuning =
            g_array_index(ledger->entries, Entry, id).outcome.tuning;
    return profile;
}

static bool admits(void *context, const Candidate *candidate)
{
    Ledger *ledger = context;
    if (!advice_is_ready(&candidate->advice))
        return false;
    if (!workspace_holds(ledger->lab->workspace, candidate->region->site.file)) {
        ledger->outside = candidate->region->site.file;
        return false;
    }
    if (ledger->only_tried)
        return candidate->tuning.cores > 0;
    return !entry_of(ledger, candidate)->was_verified || !candidate_awaits_verification(candidate);
}

bool ledger_plan(Ledger *ledger)
{
    g_clear_pointer(&ledger->plan, plan_free);
    profile_free(ledger->profile);
    Profile *profile = ledger->profile = ledger_load(ledger);
    if (!profile)
        return false;
    source_restore(profile);
    PlanOptions options = {
        .cores = ledger->lab->options->cores,
        .machine = machine_is_usable(&profile->machine) ? profile->machine : machine_typical(),
        .admits = admits,
        .context = ledger,
    };
    ledger->plan = plan_new(profile, &options, &ledger->lab->runner.error);
    return ledger->plan != NULL;
}

GPtrArray *ledger_steps(const Ledger *ledger, unsigned kinds)
{
    GPtrArray *steps = g_ptr_array_new();
    for (guint i = 0; i < ledger->plan->steps->len; i++) {
        Step *step = &g_array_index(ledger->plan->steps, Step, i);
        StepKinds kind = !step->is_ready                 ? STEPS_WAITING
                         : step->candidate->tuning.cores ? STEPS_TRIED
                                                         : STEPS_UNTRIED;
        if (kinds & kind && advice_is_ready(&step->candidate->advice))
            g_ptr_array_add(steps, step);
    }
    return steps;
}

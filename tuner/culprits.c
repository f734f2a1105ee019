#include "tuner/culprits.h"

static const char *fault_of(Ledger *ledger, const GPtrArray *steps)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_auto(Trial) trial = trial_build(ledger->lab, ledger->plan, none, steps, false);
    trial_measure(&trial, 1);
    return trial.fault;
}

void culprits_mark(Ledger *ledger, const GPtrArray *steps, const char *fault)
{
    bool is_found = false;
    const guint cuts[] = {0, steps->len / 2, steps->len};
    bool can_halve = steps->len > 1 && lab_can_afford(ledger->lab, 2, 2);
    for (int side = 0; side < 2 && can_halve; side++) {
        g_autoptr(GPtrArray) half = g_ptr_array_new();
        for (guint i = cuts[side]; i < cuts[side + 1]; i++)
            g_ptr_array_add(half, steps->pdata[i]);
        const char *own = fault_of(ledger, half);
        if (own)
            culprits_mark(ledger, half, own);
        is_found |= own != NULL;
    }
    for (guint i = 0; !is_found && i < steps->len; i++)
        ledger_entry(ledger, steps->pdata[i])->outcome.tuning =
            (Tuning){.cores = ledger->lab->options->cores, .fault = fault};
}

/* Accounts for every core and thread while one scene is replayed. */
#pragma once

#include "planner/threads/replay/script.h"
#include "planner/threads/replay/virtual_machine.h"

typedef struct Ledger Ledger;

/* `finish_times` is the replay's own array, with a negative time for an act that is not done. */
Ledger *ledger_open(const Script *script, const Scene *scene, const VirtualMachine *machine,
                    const double *finish_times, VirtualRun *run);
/* Adds the scene to the run. */
void ledger_close(Ledger *ledger);

void ledger_pass_time(Ledger *ledger, double seconds);
void ledger_set_activity(Ledger *ledger, int thread, int act, Activity activity);
/* An act has done its work, which a what-if may have changed. */
void ledger_finish_act(Ledger *ledger, int index, double work);
/* The thread's episode is over, and its next one begins whenever it next gets going. */
void ledger_end_episode(Ledger *ledger, int thread);

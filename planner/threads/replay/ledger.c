/* Decides why each idle core is idle.
 *
 * One core for each thread that waits for a lock, or is being woken, is lost to synchronisation.
 * A thread that stops to wait while a rival, whom it has been working beside, is still in the same
 * episode is early: its core is lost to imbalance until the rival is done. Any other idle core has
 * no parallel work to do.
 *
 * Each loss is integrated over time per thread concerned, so that a thread's charge for any
 * interval is the difference of two readings. */
#include "planner/threads/replay/ledger.h"

#include <math.h>

/* A thread that did less than this beside its rival had no part in the work. */
static const double least_part = 0.02;
enum { LOOK_BACK_ACTS = 32, NO_THREAD = -1 };

typedef struct {
    Activity activity;
    int act;
    double since;   /* the time when this activity began */
    double reading; /* of the integral that it is charged by, at that time */
    int last_slice;
    int position; /* in `busy`, during an episode */
    double episode_start, episode_work;
    double lateness; /* what synchronisation has cost it in this episode */
    int episode_stretch;
    int first_early; /* of the threads whose rival it is */
    int rival, next_early;
    double early_since, early_reading;
} Account;

struct Ledger {
    const Script *script;
    const Scene *scene;
    const VirtualMachine *machine;
    const double *finish_times;
    VirtualRun *run;
    double now;
    Account *accounts;
    int *busy; /* the threads that are in an episode */
    int busy_count, early_count;
    int counts[ACTIVITY_COUNT + 1];
    double integrals[LOSS_COUNT];
};

Ledger *ledger_open(const Script *script, const Scene *scene, const VirtualMachine *machine,
                    const double *finish_times, VirtualRun *run)
{
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){
        .script = script,
        .scene = scene,
        .machine = machine,
        .finish_times = finish_times,
        .run = run,
        .accounts = g_new(Account, script->thread_count),
        .busy = g_new(int, script->thread_count),
        .counts[ACTIVITY_NONE] = script->thread_count,
    };
    for (int i = 0; i < script->thread_count; i++)
        ledger->accounts[i] = (Account){.activity = ACTIVITY_NONE,
                                        .last_slice = -1,
                                        .position = -1,
                                        .first_early = NO_THREAD,
                                        .rival = NO_THREAD};
    return ledger;
}

static void lose(Ledger *ledger, Loss loss, double core_seconds, int threads)
{
    ledger->run->lost[loss] += core_seconds * ledger->scene->weight;
    if (threads > 0)
        ledger->integrals[loss] += core_seconds / threads;
    else if (loss == LOSS_INSUFFICIENT)
        ledger->run->asleep += core_seconds * ledger->scene->weight;
}

void ledger_pass_time(Ledger *ledger, double seconds)
{
    int working = ledger->counts[ACTIVITY_WORK], locked = ledger->counts[ACTIVITY_LOCK];
    int idle = MAX(0, ledger->machine->cores - working);
    int synchronizing = MIN(idle, locked);
    int early = MIN(idle - synchronizing, ledger->early_count);
    lose(ledger, LOSS_SYNCHRONIZATION, synchronizing * seconds, locked);
    lose(ledger, LOSS_IMBALANCE, early * seconds, ledger->early_count);
    lose(ledger, LOSS_INSUFFICIENT, (idle - synchronizing - early) * seconds, working);
    double weighted = seconds * ledger->scene->weight;
    ledger->run->work += (ledger->machine->cores - idle) * weighted;
    ledger->run->seconds_by_demand[working + locked] += weighted;
    ledger->now += seconds;
}

static void charge(Ledger *ledger, int stretch, Loss loss, double core_seconds)
{
    ledger->run->stretches[stretch].lost[loss] += core_seconds * ledger->scene->weight;
}

/* As much of the wait as the rival lost to synchronisation is no fault of the work's division. */
static void end_earliness(Ledger *ledger, Account *early)
{
    const Account *rival = &ledger->accounts[early->rival];
    double lost = ledger->integrals[LOSS_IMBALANCE] - early->early_reading;
    double waited = ledger->now - early->early_since;
    double excuse = fmax(0, rival->lateness - early->lateness);
    double excused = waited > excuse ? lost * excuse / waited : lost;
    ledger->run->lost[LOSS_IMBALANCE] -= excused * ledger->scene->weight;
    ledger->run->lost[LOSS_SYNCHRONIZATION] += excused * ledger->scene->weight;
    charge(ledger, rival->episode_stretch, LOSS_IMBALANCE, lost - excused);
    charge(ledger, ledger->scene->acts[early->act].stretch, LOSS_SYNCHRONIZATION, excused);
    early->rival = NO_THREAD;
    ledger->early_count--;
}

static void leave_rival(Ledger *ledger, int thread)
{
    Account *early = &ledger->accounts[thread];
    int *link = &ledger->accounts[early->rival].first_early;
    while (*link != thread)
        link = &ledger->accounts[*link].next_early;
    *link = early->next_early;
    end_earliness(ledger, early);
}

void ledger_end_episode(Ledger *ledger, int thread)
{
    Account *account = &ledger->accounts[thread];
    if (account->position < 0)
        return;
    while (account->first_early != NO_THREAD)
        leave_rival(ledger, account->first_early);
    int moved = ledger->busy[--ledger->busy_count];
    ledger->busy[account->position] = moved;
    ledger->accounts[moved].position = account->position;
    account->position = -1;
}

static void begin_episode(Ledger *ledger, int thread, const Act *act)
{
    Account *account = &ledger->accounts[thread];
    account->position = ledger->busy_count;
    ledger->busy[ledger->busy_count++] = thread;
    account->episode_start = ledger->now;
    account->episode_work = act->episode_left;
    account->episode_stretch = act->episode_stretch;
    account->lateness = 0;
}

static bool worked_beside(const Ledger *ledger, int last_act, const Account *rival)
{
    double needed = least_part * rival->episode_work;
    int index = last_act;
    for (int i = 0; i < LOOK_BACK_ACTS; i++, index = ledger->scene->acts[index].previous) {
        if (index == NO_ACT || ledger->finish_times[index] <= rival->episode_start)
            return false;
        needed -= fmin(ledger->scene->acts[index].work,
                       ledger->finish_times[index] - rival->episode_start);
        if (needed <= 0)
            break;
    }
    return true;
}

static int role_of(const Ledger *ledger, int thread)
{
    return g_array_index(ledger->script->trace->threads, TracedThread, thread).role;
}

/* The rival is the thread that will be busy longest. One that feeds this thread is none. */
static void find_rival(Ledger *ledger, int thread, int last_act)
{
    bool is_fed = ledger->scene->acts[last_act].flags & STEP_IS_FED;
    int rival = NO_THREAD;
    double latest_end = 0;
    for (int i = 0; i < ledger->busy_count; i++) {
        int other = ledger->busy[i];
        const Account *account = &ledger->accounts[other];
        double end = account->episode_start + account->episode_work + account->lateness;
        if (end > latest_end && (!is_fed || role_of(ledger, other) == role_of(ledger, thread))) {
            latest_end = end;
            rival = other;
        }
    }
    if (rival == NO_THREAD || !worked_beside(ledger, last_act, &ledger->accounts[rival]))
        return;
    Account *early = &ledger->accounts[thread];
    early->rival = rival;
    early->next_early = ledger->accounts[rival].first_early;
    ledger->accounts[rival].first_early = thread;
    early->early_since = ledger->now;
    early->early_reading = ledger->integrals[LOSS_IMBALANCE];
    ledger->early_count++;
}

static void add_slice(Ledger *ledger, int thread, int stretch)
{
    Account *account = &ledger->accounts[thread];
    GArray *slices = ledger->machine->slices;
    double offset = ledger->run->seconds;
    Slice slice = {offset + account->since, offset + ledger->now, thread, stretch,
                   account->activity};
    Slice *last =
        account->last_slice < 0 ? NULL : &g_array_index(slices, Slice, account->last_slice);
    if (last && last->activity == slice.activity && last->stretch == stretch) {
        last->end = slice.end;
        return;
    }
    account->last_slice = (int)slices->len;
    g_array_append_val(slices, slice);
}

static Loss loss_of(Activity activity)
{
    return activity == ACTIVITY_LOCK ? LOSS_SYNCHRONIZATION : LOSS_INSUFFICIENT;
}

static void end_activity(Ledger *ledger, int thread)
{
    Account *account = &ledger->accounts[thread];
    double seconds = ledger->now - account->since;
    if (account->activity == ACTIVITY_NONE || seconds <= 0)
        return;
    const Act *act = &ledger->scene->acts[account->act];
    bool awaits_creation = act->previous == NO_ACT && act->work == 0;
    Loss loss = loss_of(account->activity);
    if (account->activity == ACTIVITY_WORK || account->activity == ACTIVITY_LOCK)
        charge(ledger, act->stretch, loss, ledger->integrals[loss] - account->reading);
    if (account->activity == ACTIVITY_LOCK)
        account->lateness += seconds;
    if (awaits_creation)
        return;
    ledger->run->threads[thread].seconds[account->activity] += seconds * ledger->scene->weight;
    if (ledger->machine->slices)
        add_slice(ledger, thread, act->stretch);
}

void ledger_set_activity(Ledger *ledger, int thread, int act, Activity activity)
{
    Account *account = &ledger->accounts[thread];
    end_activity(ledger, thread);
    if (account->rival != NO_THREAD)
        leave_rival(ledger, thread);
    ledger->counts[account->activity]--;
    ledger->counts[activity]++;
    account->activity = activity;
    account->act = act;
    account->since = ledger->now;
    account->reading = ledger->integrals[loss_of(activity)];

    const Act *current = &ledger->scene->acts[act];
    if (activity == ACTIVITY_WAIT || activity == ACTIVITY_NONE) {
        find_rival(ledger, thread, act);
    } else if (activity != ACTIVITY_SLEEP && account->position < 0) {
        /* A thread that is being woken is still on the act that waited. */
        bool is_waking = ledger->finish_times[act] >= 0 && current->next != NO_ACT;
        begin_episode(ledger, thread, is_waking ? &ledger->scene->acts[current->next] : current);
    }
}

void ledger_finish_act(Ledger *ledger, int index, double work)
{
    const Act *act = &ledger->scene->acts[index];
    VirtualRun *run = ledger->run;
    double weight = ledger->scene->weight;
    run->stretches[act->stretch].work += work * weight;
    run->threads[act->thread].work += work * weight;
    run->work -= act->overhead * weight;
    run->lost[LOSS_SYNCHRONIZATION] += act->overhead * weight;
    charge(ledger, act->stretch, LOSS_SYNCHRONIZATION, act->overhead);
    ledger->accounts[act->thread].lateness += act->overhead;
}

void ledger_close(Ledger *ledger)
{
    for (int thread = 0; thread < ledger->script->thread_count; thread++) {
        end_activity(ledger, thread);
        ledger_end_episode(ledger, thread);
    }
    ledger->run->seconds += ledger->now * ledger->scene->weight;
    g_free(ledger->accounts);
    g_free(ledger->busy);
    g_free(ledger);
}

/* A watchdog or a progress meter ticks for as long as the program runs, so in a shorter run it
 * ticks less. A timer that workers were waiting for sets the program's pace, and must be kept.
 *
 * Blind spot: a thread that starts the workers and then polls for them with plain sleeps. */
#include "planner/threads/replay/polling.h"

#include <math.h>

enum { LOOK_AHEAD_WAITERS = 32 };
static const double housekeeping_share = 0.01;

typedef struct {
    double work;
    bool posts;
    int next_awaited; /* its next act that another thread waits for */
} Poller;

typedef struct {
    Scene *scene;
    const TraceStep *steps;
    Poller *pollers;
    int *first_waiters, *later_awaited; /* for each act */
    GHashTable *next_waits;             /* acts, by thread and object */
} Polling;

static bool is_housekeeping(const Polling *polling, int thread)
{
    return polling->pollers[thread].work < housekeeping_share * polling->scene->work;
}

static void *wait_key(const TraceStep *step)
{
    return GSIZE_TO_POINTER((gsize)step->thread << 32 | step->object);
}

/* A timeout ends early when another thread comes to need what follows it, unless a worker was
 * already waiting for that when it ran out. Or it ends with the signal that its thread later got.
 */
static int cut_short_by(const Polling *polling, int index)
{
    const TraceStep *timeout = &polling->steps[index];
    const Act *acts = polling->scene->acts;
    int wait = GPOINTER_TO_INT(g_hash_table_lookup(polling->next_waits, wait_key(timeout)));
    int awaited = polling->pollers[timeout->thread].next_awaited;
    for (int i = 0; i < LOOK_AHEAD_WAITERS && awaited != NO_ACT && (!wait || awaited <= wait);
         i++) {
        int waiter = polling->first_waiters[awaited];
        if (!is_housekeeping(polling, acts[waiter].thread) || !wait) {
            if (polling->steps[waiter].end >= timeout->end + timeout->timeout)
                return waiter;
            if (!is_housekeeping(polling, acts[waiter].thread))
                break;
        }
        awaited = polling->later_awaited[awaited];
    }
    return wait ? acts[wait].target : NO_ACT;
}

static void relax(Polling *polling, int index)
{
    Act *act = &polling->scene->acts[index];
    const TraceStep *step = &polling->steps[index];
    Poller *poller = &polling->pollers[act->thread];
    if (act->kind == STEP_TIMEOUT)
        act->target = cut_short_by(polling, index);
    else if (act->kind == STEP_WAIT && step->object != 0)
        g_hash_table_insert(polling->next_waits, wait_key(step), GINT_TO_POINTER(index));
    if (polling->first_waiters[index] != NO_ACT) {
        polling->later_awaited[index] = poller->next_awaited;
        poller->next_awaited = index;
    }
    /* Of the sleep of a thread that does next to nothing, only what its joiner sat out counts. */
    if (!poller->posts && is_housekeeping(polling, act->thread) && poller->next_awaited != NO_ACT) {
        const TraceStep *join = &polling->steps[polling->first_waiters[poller->next_awaited]];
        act->sleep = (float)fmin(act->sleep, fmax(0, step->end - join->end));
    }
}

void polling_relax(Scene *scene, const TraceStep *steps, int thread_count)
{
    g_autofree Poller *pollers = g_new(Poller, thread_count);
    g_autofree int *first_waiters = g_new(int, scene->act_count);
    g_autofree int *later_awaited = g_new(int, scene->act_count);
    g_autoptr(GHashTable) next_waits = g_hash_table_new(NULL, NULL);
    for (int thread = 0; thread < thread_count; thread++)
        pollers[thread] = (Poller){.next_awaited = NO_ACT};
    for (int i = 0; i < scene->act_count; i++)
        first_waiters[i] = NO_ACT;
    for (int i = scene->act_count - 1; i >= 0; i--) {
        const Act *act = &scene->acts[i];
        pollers[act->thread].work += act->work;
        pollers[act->thread].posts |= act->flags & STEP_POSTS || act->kind == STEP_BARRIER;
        if (act->kind == STEP_WAIT && act->target != NO_ACT)
            first_waiters[act->target] = i;
    }
    Polling polling = {scene, steps, pollers, first_waiters, later_awaited, next_waits};
    for (int i = scene->act_count - 1; i >= 0; i--)
        relax(&polling, i);
}

/* A discrete-event replay. Threads that have work share the cores evenly, as under a fair
 * scheduler; a lock goes to whoever asks first; every other wait ends when its cause has happened.
 *
 * Blind spots: work takes as long as it did when recorded, whatever runs beside it, and the
 * program keeps its threads and makes the same choices. */
#include "planner/threads/replay/virtual_time.h"

#include "planner/threads/replay/agenda.h"
#include "planner/threads/replay/ledger.h"

#include <math.h>

enum { NO_THREAD = -1, FIT_ROUNDS = 10 };

/* From a post until the waiter runs on an idle core. */
static const double sleeping_latency = 12e-6, spinning_latency = 0.5e-6;
static const double largest_friction = 200e-6;
/* Threads that sleep with less than this share of the work left are housekeeping. */
static const double housekeeping_share = 0.01;

typedef enum { AFTER_SLEEP, AFTER_WAIT, AFTER_HANDOVER } Continuation;

typedef struct {
    int act;
    int cause;  /* the act that let this one begin */
    int *queue; /* the head of the list of waiters that it is in, or NULL */
    int next_waiter;
    Continuation continuation;
    unsigned stamp;
} Actor;

typedef struct {
    int holders;
    bool is_shared;
    int last_holder;
    int first_waiter, last_waiter;
} Lock;

typedef struct {
    int arrived;
    int first_waiter;
} Barrier;

typedef struct {
    const Script *script;
    const Scene *scene;
    const VirtualMachine *machine;
    Ledger *ledger;
    Actor *actors;
    Lock *locks;
    Barrier *barriers;
    double *finish_times;
    int *causes, *first_waiters; /* for each act */
    double now;
    double service;  /* the processor time that a thread which always had work would have had */
    GArray *working; /* an agenda by service */
    GArray *timers;  /* an agenda by time */
    int waking_count;
    int finishes_left;
    double work_left;
    int last_act;
} Stage;

Activity activity_of_wait(uint32_t kind, uint32_t flags)
{
    if (flags & STEP_AWAITS_LOCK)
        return ACTIVITY_LOCK;
    return kind == STEP_TIMEOUT ? ACTIVITY_SLEEP : ACTIVITY_WAIT;
}

static const Act *act_of(const Stage *stage, int thread)
{
    return &stage->scene->acts[stage->actors[thread].act];
}

static double work_of(const Stage *stage, const Act *act)
{
    const double *scales = stage->machine->work_scales;
    return scales ? act->work * scales[act->stretch] : act->work;
}

static void set_activity(Stage *stage, int thread, Activity activity)
{
    ledger_set_activity(stage->ledger, thread, stage->actors[thread].act, activity);
}

static void set_timer(Stage *stage, int thread, double seconds, Continuation continuation)
{
    Actor *actor = &stage->actors[thread];
    actor->continuation = continuation;
    agenda_add(stage->timers, (Appointment){stage->now + seconds, thread, ++actor->stamp});
}

static void start_work(Stage *stage, int thread)
{
    const Act *act = act_of(stage, thread);
    stage->causes[stage->actors[thread].act] = stage->actors[thread].cause;
    set_activity(stage, thread, ACTIVITY_WORK);
    double due = stage->service + work_of(stage, act) + act->overhead;
    agenda_add(stage->working, (Appointment){due, thread, 0});
}

static void start_waking(Stage *stage, int thread, double seconds, Continuation continuation)
{
    /* With no core idle, a wake-up is a context switch, which the acts' overhead holds. */
    bool has_idle_core = (int)stage->working->len + 1 < stage->machine->cores;
    set_activity(stage, thread, ACTIVITY_LOCK);
    set_timer(stage, thread, has_idle_core ? seconds : 0, continuation);
    stage->waking_count++;
}

static double usual_latency(const Act *act)
{
    return act->flags & STEP_SPINS ? spinning_latency : sleeping_latency;
}

/* A contended lock stands free while its waiter wakes. That costs at most the work outside it:
 * by then its last holder is back, and takes it again. */
static double handover_seconds(const Stage *stage, const Act *act, bool has_waited)
{
    double friction = stage->machine->friction;
    double seconds = act->count * fmax(0, friction);
    if (has_waited && act->next != NO_ACT && stage->scene->acts[act->next].kind != STEP_HOLD)
        seconds += fmin(act->count * fmax(0, usual_latency(act) + fmin(0, friction)),
                        stage->scene->acts[act->next].work);
    return seconds;
}

static void take_lock(Stage *stage, int thread, bool has_waited)
{
    const Act *act = act_of(stage, thread);
    Lock *lock = &stage->locks[act->target];
    bool changes_hands = lock->last_holder != thread && lock->last_holder != NO_THREAD;
    lock->holders++;
    lock->is_shared = act->flags & STEP_SHARED;
    lock->last_holder = thread;
    if (changes_hands && !lock->is_shared)
        start_waking(stage, thread, handover_seconds(stage, act, has_waited), AFTER_HANDOVER);
    else
        start_work(stage, thread);
}

static bool admits(const Lock *lock, const Act *act)
{
    return lock->holders == 0 || (lock->is_shared && act->flags & STEP_SHARED);
}

static void ask_for_lock(Stage *stage, int thread)
{
    Lock *lock = &stage->locks[act_of(stage, thread)->target];
    if (lock->first_waiter == NO_THREAD && admits(lock, act_of(stage, thread))) {
        take_lock(stage, thread, false);
        return;
    }
    stage->actors[thread].next_waiter = NO_THREAD;
    if (lock->first_waiter == NO_THREAD)
        lock->first_waiter = thread;
    else
        stage->actors[lock->last_waiter].next_waiter = thread;
    lock->last_waiter = thread;
    set_activity(stage, thread, ACTIVITY_LOCK);
}

static void release_lock(Stage *stage, Lock *lock, int cause)
{
    lock->holders--;
    while (lock->first_waiter != NO_THREAD && admits(lock, act_of(stage, lock->first_waiter))) {
        int thread = lock->first_waiter;
        lock->first_waiter = stage->actors[thread].next_waiter;
        stage->actors[thread].cause = cause;
        take_lock(stage, thread, true);
    }
}

static void begin_act(Stage *stage, int thread, int act)
{
    stage->actors[thread].act = act;
    if (stage->scene->acts[act].kind == STEP_HOLD)
        ask_for_lock(stage, thread);
    else
        start_work(stage, thread);
}

static void go_on(Stage *stage, int thread)
{
    int next = act_of(stage, thread)->next;
    if (next != NO_ACT) {
        begin_act(stage, thread, next);
        return;
    }
    ledger_end_episode(stage->ledger, thread);
    set_activity(stage, thread, ACTIVITY_NONE);
}

static void join_queue(Stage *stage, int thread, int *queue)
{
    stage->actors[thread].queue = queue;
    stage->actors[thread].next_waiter = *queue;
    *queue = thread;
}

static void leave_queue(Stage *stage, int thread)
{
    Actor *actor = &stage->actors[thread];
    int *link = actor->queue;
    while (link && *link != thread)
        link = &stage->actors[*link].next_waiter;
    if (link)
        *link = actor->next_waiter;
    actor->queue = NULL;
}

static void wake(Stage *stage, int thread, int cause)
{
    leave_queue(stage, thread);
    stage->actors[thread].cause = cause;
    double latency = usual_latency(act_of(stage, thread)) + stage->machine->friction;
    start_waking(stage, thread, fmax(0, latency), AFTER_WAIT);
}

static void wake_all(Stage *stage, const int *queue, int cause)
{
    while (*queue != NO_THREAD)
        wake(stage, *queue, cause);
}

static void arrive(Stage *stage, int thread, int barrier_number)
{
    Barrier *barrier = &stage->barriers[barrier_number];
    if (++barrier->arrived < g_array_index(stage->scene->barrier_sizes, int, barrier_number)) {
        join_queue(stage, thread, &barrier->first_waiter);
        set_activity(stage, thread, ACTIVITY_WAIT);
        return;
    }
    wake_all(stage, &barrier->first_waiter, stage->actors[thread].act);
    go_on(stage, thread);
}

static void wait_for_target(Stage *stage, int thread)
{
    const Act *act = act_of(stage, thread);
    bool is_timed = act->kind == STEP_TIMEOUT;
    if (act->target == NO_ACT ? !is_timed : stage->finish_times[act->target] >= 0) {
        go_on(stage, thread);
        return;
    }
    if (act->target != NO_ACT)
        join_queue(stage, thread, &stage->first_waiters[act->target]);
    if (is_timed)
        set_timer(stage, thread, act->timeout, AFTER_SLEEP);
    set_activity(stage, thread, activity_of_wait(act->kind, act->flags));
}

static void finish_act(Stage *stage, int thread)
{
    int index = stage->actors[thread].act;
    const Act *act = act_of(stage, thread);
    stage->finish_times[index] = stage->now;
    stage->last_act = stage->actors[thread].cause = index;
    stage->work_left -= act->work;
    stage->finishes_left -= act->kind == STEP_FINISH;
    ledger_finish_act(stage->ledger, index, work_of(stage, act));
    if (act_ends_episode(act))
        ledger_end_episode(stage->ledger, thread);
    if (act->kind == STEP_HOLD)
        release_lock(stage, &stage->locks[act->target], index);
    wake_all(stage, &stage->first_waiters[index], index);

    if (act->kind == STEP_BARRIER)
        arrive(stage, thread, act->target);
    else if (act->kind == STEP_WAIT || act->kind == STEP_TIMEOUT)
        wait_for_target(stage, thread);
    else
        go_on(stage, thread);
}

static void on_work_done(Stage *stage, int thread)
{
    double sleep = act_of(stage, thread)->sleep;
    if (sleep == 0) {
        finish_act(stage, thread);
        return;
    }
    set_activity(stage, thread, ACTIVITY_SLEEP);
    set_timer(stage, thread, sleep, AFTER_SLEEP);
}

static void on_timer(Stage *stage, Appointment timer)
{
    const Actor *actor = &stage->actors[timer.thread];
    if (timer.stamp != actor->stamp)
        return;
    stage->waking_count -= actor->continuation != AFTER_SLEEP;
    leave_queue(stage, timer.thread);
    if (actor->continuation == AFTER_HANDOVER)
        start_work(stage, timer.thread);
    else if (stage->finish_times[actor->act] < 0)
        finish_act(stage, timer.thread);
    else
        go_on(stage, timer.thread);
}

static void play_next_event(Stage *stage)
{
    double rate = fmin(1, (double)stage->machine->cores / MAX(1, stage->working->len));
    double until_done = (agenda_next_due(stage->working) - stage->service) / rate;
    double until_timer = agenda_next_due(stage->timers) - stage->now;
    double seconds = fmin(until_done, until_timer);
    if (seconds > 0) {
        ledger_pass_time(stage->ledger, seconds);
        stage->now += seconds;
        stage->service += seconds * rate;
    }
    if (until_done < until_timer)
        on_work_done(stage, agenda_take(stage->working).thread);
    else
        on_timer(stage, agenda_take(stage->timers));
}

/* Only a lost event or a wrong guess at an edge makes a cycle. The oldest wait gives way. */
static bool break_deadlock(Stage *stage)
{
    int oldest = NO_THREAD;
    for (int thread = 0; thread < stage->script->thread_count; thread++)
        if (stage->actors[thread].queue &&
            (oldest == NO_THREAD || stage->actors[thread].act < stage->actors[oldest].act))
            oldest = thread;
    if (oldest != NO_THREAD)
        wake(stage, oldest, stage->last_act);
    return oldest != NO_THREAD;
}

static bool is_over(Stage *stage)
{
    if (stage->working->len > 0 || stage->waking_count > 0)
        return false;
    bool has_no_clear_end = stage->scene->is_last && stage->scene->finish_count == 0;
    if (!has_no_clear_end && stage->finishes_left == 0 &&
        stage->work_left <= housekeeping_share * stage->scene->work)
        return true;
    return stage->timers->len == 0 && !break_deadlock(stage);
}

static void raise_curtain(Stage *stage)
{
    const Scene *scene = stage->scene;
    for (int i = 0; i < scene->act_count; i++) {
        stage->finish_times[i] = -1;
        stage->first_waiters[i] = NO_THREAD;
    }
    for (int i = 0; i < scene->lock_count; i++)
        stage->locks[i] = (Lock){.last_holder = NO_THREAD, .first_waiter = NO_THREAD};
    for (guint i = 0; i < scene->barrier_sizes->len; i++)
        stage->barriers[i] = (Barrier){.first_waiter = NO_THREAD};
    for (int thread = 0; thread < stage->script->thread_count; thread++) {
        stage->actors[thread].cause = NO_ACT;
        if (scene->first_acts[thread] != NO_ACT)
            begin_act(stage, thread, scene->first_acts[thread]);
    }
}

static void play_scene(const Script *script, const Scene *scene, const VirtualMachine *machine,
                       VirtualRun *run)
{
    g_autofree Actor *actors = g_new0(Actor, script->thread_count);
    g_autofree Lock *locks = g_new(Lock, scene->lock_count);
    g_autofree Barrier *barriers = g_new(Barrier, scene->barrier_sizes->len);
    g_autofree double *finish_times = g_new(double, scene->act_count);
    g_autofree int *causes = g_new(int, scene->act_count);
    g_autofree int *first_waiters = g_new(int, scene->act_count);
    g_autoptr(GArray) working = g_array_new(FALSE, FALSE, sizeof(Appointment));
    g_autoptr(GArray) timers = g_array_new(FALSE, FALSE, sizeof(Appointment));
    Stage stage = {
        .script = script,
        .scene = scene,
        .machine = machine,
        .ledger = ledger_open(script, scene, machine, finish_times, run),
        .actors = actors,
        .locks = locks,
        .barriers = barriers,
        .finish_times = finish_times,
        .causes = causes,
        .first_waiters = first_waiters,
        .working = working,
        .timers = timers,
        .finishes_left = scene->finish_count,
        .work_left = scene->work,
        .last_act = NO_ACT,
    };
    raise_curtain(&stage);
    while (!is_over(&stage))
        play_next_event(&stage);
    ledger_close(stage.ledger);

    for (int index = stage.last_act; index != NO_ACT; index = causes[index]) {
        const Act *act = &scene->acts[index];
        run->stretches[act->stretch].on_critical_path += work_of(&stage, act) * scene->weight;
    }
}

VirtualRun *virtual_run(const Script *script, const VirtualMachine *machine)
{
    VirtualRun *run = g_new0(VirtualRun, 1);
    run->stretches = g_new0(StretchTimes, script->stretch_count);
    run->threads = g_new0(ThreadTimes, script->thread_count);
    run->seconds_by_demand = g_new0(double, script->thread_count + 1);
    for (int i = 0; i < script->scene_count; i++)
        play_scene(script, &script->scenes[i], machine, run);
    return run;
}

void virtual_run_free(VirtualRun *run)
{
    if (!run)
        return;
    g_free(run->stretches);
    g_free(run->threads);
    g_free(run->seconds_by_demand);
    g_free(run);
}

double virtual_seconds(const Script *script, const VirtualMachine *machine)
{
    g_autoptr(VirtualRun) run = virtual_run(script, machine);
    return run->seconds;
}

static double excess_with(const Script *script, int cores, double seconds, double friction)
{
    return virtual_seconds(script, &(VirtualMachine){.cores = cores, .friction = friction}) -
           seconds;
}

/* The Illinois variant of false position. */
double virtual_fit_friction(const Script *script, int cores, double seconds)
{
    double tolerance = 0.003 * seconds;
    double near = 0, near_excess = excess_with(script, cores, seconds, near);
    if (fabs(near_excess) < tolerance)
        return near;
    double far = near_excess < 0 ? largest_friction : -sleeping_latency;
    double far_excess = excess_with(script, cores, seconds, far);
    if (far_excess * near_excess >= 0)
        return fabs(far_excess) < 0.5 * fabs(near_excess) ? far : near;
    for (int round = 0; round < FIT_ROUNDS && fabs(near_excess) >= tolerance; round++) {
        double guess = near - near_excess * (far - near) / (far_excess - near_excess);
        double excess = excess_with(script, cores, seconds, guess);
        if (excess * near_excess < 0) {
            far = near;
            far_excess = near_excess;
        } else {
            far_excess /= 2;
        }
        near = guess;
        near_excess = excess;
    }
    return near;
}

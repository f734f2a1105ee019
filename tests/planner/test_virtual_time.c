/* From the library's events to lost cycles, on runs whose answers can be worked out by hand. */
#include "fuse/threads/edges.h"
#include "planner/threads/lost_cycles.h"
#include "tests/support/harness.h"

#include <math.h>

enum { MAIN = 1, BARRIER = 0x1000, CONDITION = 0x2000, OTHER_CONDITION = 0x3000 };

/* A recording on one core, where time passes only by work. */
typedef struct {
    Lanes *lanes;
    Edges *edges;
    SyncTicket ticket;
    double now;
} Tape;

static SyncTicket play(Tape *tape, int tid, double work, SyncEvent event)
{
    tape->now += work;
    event.pid = MAIN;
    event.tid = tid;
    event.time_ns = (uint64_t)(tape->now * 1e9);
    event.times.work = (float)work;
    edges_add(tape->edges, &event, ++tape->ticket);
    if (step_log_is_segment_full(tape->lanes->log))
        lanes_end_segment(tape->lanes);
    return tape->ticket;
}

static void act(Tape *tape, int tid, double work, SyncKind kind, uint64_t object)
{
    play(tape, tid, work, (SyncEvent){.kind = kind, .object = object, .count = kind == SYNC_HELD});
}

static Tape start(int threads)
{
    Tape tape = {.lanes = lanes_new(0)};
    tape.edges = edges_new(tape.lanes);
    act(&tape, MAIN, 0, SYNC_PROCESS_START, 0);
    for (int tid = MAIN + 1; tid <= threads; tid++) {
        SyncTicket creation = play(&tape, MAIN, 0, (SyncEvent){.kind = SYNC_MARK});
        play(&tape, tid, 0, (SyncEvent){.kind = SYNC_START, .ticket = creation});
    }
    return tape;
}

static ThreadRecording *finish(Tape *tape)
{
    act(tape, MAIN, 0, SYNC_PROCESS_EXIT, 0);
    lanes_end_segment(tape->lanes);
    ThreadTrace *trace = thread_trace_new();
    trace->facts.has_edges = true;
    g_array_set_size(trace->threads, tape->lanes->all->len);
    g_array_set_size(trace->stretches, tape->lanes->stretches->len);
    step_log_finish(tape->lanes->log, trace);
    edges_free(tape->edges);
    lanes_free(tape->lanes);
    return keep(thread_recording_new(profile_new(), trace), (GDestroyNotify)thread_recording_free);
}

static const LostCycles *on(const ThreadRecording *recording, int cores)
{
    return keep(lost_cycles_new(recording, NULL, cores), (GDestroyNotify)lost_cycles_free);
}

#define assert_near(value, expected) \
    ck_assert_double_eq_tol(value, expected, 0.005 * fmax(1, expected))

/* The main thread works for `first`, and each of the others for `rest`. */
static void phase(Tape *tape, int threads, double first, double rest)
{
    for (int tid = MAIN; tid <= threads; tid++)
        act(tape, tid, tid == MAIN ? first : rest, SYNC_ARRIVE, BARRIER);
    for (int tid = MAIN; tid <= threads; tid++)
        act(tape, tid, 0, SYNC_DEPART, BARRIER);
}

START_TEST(amdahls_law_holds_on_any_cores)
{
    Tape tape = start(64);
    phase(&tape, 64, 4, 0);
    phase(&tape, 64, 1, 1);
    const ThreadRecording *recording = finish(&tape);
    ck_assert_int_eq(recording->busy_threads, 64);
    for (int cores = 1; cores <= 256; cores *= 2) {
        const LostCycles *cycles = on(recording, cores);
        double seconds = 4 + 64.0 / MIN(cores, 64);
        assert_near(cycles->seconds, seconds);
        assert_near(cycles->lost[LOSS_INSUFFICIENT], 1 - 68 / (cores * seconds));
        assert_near(cycles->lost[LOSS_IMBALANCE], 0);
    }
}
END_TEST

START_TEST(only_threads_that_took_part_count_as_imbalance)
{
    Tape tape = start(4);
    phase(&tape, 4, 2, 1);
    const LostCycles *cycles = on(finish(&tape), 8);
    assert_near(cycles->useful, 5.0 / 16);
    assert_near(cycles->lost[LOSS_IMBALANCE], 3.0 / 16);
    assert_near(cycles->lost[LOSS_INSUFFICIENT], 8.0 / 16);
}
END_TEST

START_TEST(a_lock_limits_the_speedup_whatever_the_recorded_order)
{
    Tape tape = start(16);
    for (int tid = MAIN; tid <= 16; tid++) {
        for (int round = 0; round < 100; round++) {
            act(&tape, tid, 0.03, SYNC_WORK, 0);
            act(&tape, tid, 0.01, SYNC_HELD, CONDITION);
        }
    }
    const ThreadRecording *recording = finish(&tape);
    ck_assert_double_eq_tol(on(recording, 2)->seconds, 32, 0.5);
    ck_assert_double_eq_tol(on(recording, 16)->seconds, 16, 0.1);
    ck_assert_double_eq_tol(on(recording, 16)->lost[LOSS_SYNCHRONIZATION], 0.75, 0.01);
}
END_TEST

START_TEST(a_waiter_follows_the_first_signal_of_each_sender)
{
    Tape tape = start(3);
    act(&tape, MAIN, 0, SYNC_WAIT, CONDITION);
    act(&tape, 2, 1, SYNC_SIGNAL, CONDITION);
    act(&tape, 3, 2, SYNC_SIGNAL, CONDITION);
    act(&tape, 3, 2, SYNC_SIGNAL, CONDITION);
    act(&tape, MAIN, 0, SYNC_WOKEN, 0);
    act(&tape, MAIN, 5, SYNC_WORK, 0);
    assert_near(on(finish(&tape), 3)->seconds, 7);
}
END_TEST

START_TEST(a_dispatcher_waits_for_all_its_workers_though_one_signals)
{
    Tape tape = start(3);
    act(&tape, 2, 0, SYNC_WAIT, CONDITION);
    act(&tape, 3, 0, SYNC_WAIT, CONDITION);
    act(&tape, MAIN, 0, SYNC_BROADCAST, CONDITION);
    act(&tape, MAIN, 0, SYNC_WAIT, OTHER_CONDITION);
    act(&tape, 2, 0, SYNC_WOKEN, 0);
    act(&tape, 2, 3, SYNC_WAIT, CONDITION);
    act(&tape, 3, 0, SYNC_WOKEN, 0);
    act(&tape, 3, 1, SYNC_SIGNAL, OTHER_CONDITION);
    act(&tape, MAIN, 0, SYNC_WOKEN, 0);
    act(&tape, MAIN, 2, SYNC_WORK, 0);
    assert_near(on(finish(&tape), 3)->seconds, 5);
}
END_TEST

START_TEST(a_thread_that_polls_does_not_keep_the_recorded_length)
{
    Tape tape = start(3);
    for (int round = 0; round < 10; round++) {
        act(&tape, 3, 1e-6, SYNC_WAIT, CONDITION);
        phase(&tape, 2, 1, 1);
        act(&tape, 3, 0, SYNC_TIMED_OUT, 0);
    }
    act(&tape, 3, 0, SYNC_WAIT, CONDITION);
    act(&tape, MAIN, 0, SYNC_SIGNAL, CONDITION);
    act(&tape, MAIN, 0, SYNC_WAIT, OTHER_CONDITION);
    act(&tape, 3, 0, SYNC_WOKEN, 0);
    act(&tape, 3, 0, SYNC_SIGNAL, OTHER_CONDITION);
    act(&tape, MAIN, 0, SYNC_WOKEN, 0);
    assert_near(on(finish(&tape), 2)->seconds, 10);
}
END_TEST

/* As the JVM's timer does, when it stops the other threads at a safepoint. */
START_TEST(a_timer_that_nobody_waited_for_holds_nobody_up)
{
    Tape tape = start(3);
    act(&tape, 3, 0, SYNC_WAIT, CONDITION);
    phase(&tape, 2, 1, 1);
    act(&tape, 3, 0, SYNC_TIMED_OUT, 0);
    act(&tape, MAIN, 1e-3, SYNC_WAIT, OTHER_CONDITION);
    act(&tape, 3, 1e-4, SYNC_SIGNAL, OTHER_CONDITION);
    act(&tape, MAIN, 0, SYNC_WOKEN, 0);
    phase(&tape, 2, 1, 1);
    assert_near(on(finish(&tape), 2)->seconds, 2);
}
END_TEST

START_TEST(a_timer_that_drives_the_work_keeps_its_pace)
{
    Tape tape = start(2);
    for (int round = 0; round < 5; round++) {
        act(&tape, MAIN, 0.1, SYNC_WAIT, OTHER_CONDITION);
        act(&tape, 2, 0, SYNC_WAIT, CONDITION);
        tape.now += 1;
        act(&tape, 2, 0, SYNC_TIMED_OUT, 0);
        act(&tape, 2, 0, SYNC_SIGNAL, OTHER_CONDITION);
        act(&tape, MAIN, 0, SYNC_WOKEN, 0);
    }
    assert_near(on(finish(&tape), 2)->seconds, 5);
}
END_TEST

START_TEST(a_long_run_keeps_few_steps_and_all_its_phases)
{
    Tape tape = start(4);
    for (int round = 0; round < 150000; round++)
        phase(&tape, 4, 0.001, 0.001);
    phase(&tape, 4, 100, 0);
    for (int round = 0; round < 100000; round++)
        phase(&tape, 4, 0.002, 0.001);
    const ThreadRecording *recording = finish(&tape);
    ck_assert_uint_lt(recording->trace->steps->len, 300000);
    const LostCycles *cycles = on(recording, 4);
    ck_assert_double_eq_tol(cycles->seconds, 450, 9);
    ck_assert_double_eq_tol(cycles->lost[LOSS_IMBALANCE], 300.0 / 1800, 0.02);
    ck_assert_double_eq_tol(cycles->lost[LOSS_INSUFFICIENT], 300.0 / 1800, 0.02);
}
END_TEST

START_TEST(wake_ups_are_fitted_to_the_recorded_time)
{
    Tape tape = start(2);
    for (int round = 0; round < 1000; round++)
        phase(&tape, 2, 20e-6, 20e-6);
    const Script *script = finish(&tape)->script;
    VirtualMachine machine = {.cores = 2, .friction = virtual_fit_friction(script, 2, 0.1)};
    g_autoptr(VirtualRun) run = virtual_run(script, &machine);
    ck_assert_double_eq_tol(run->seconds, 0.1, 0.001);
    ck_assert_double_eq_tol(run->lost[LOSS_SYNCHRONIZATION], 0.16, 0.005);
}
END_TEST

/* Events may be dropped anywhere, and the program can write anything into the ring. */
START_TEST(any_events_replay_to_shares_that_add_up)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    Tape tape = start(6);
    for (int i = 0; i < 3000; i++) {
        SyncEvent event = {.kind = g_rand_int_range(random, 0, SYNC_KIND_COUNT),
                           .object = g_rand_int_range(random, 0, 4),
                           .ticket = g_rand_int_range(random, 0, i + 1),
                           .count = g_rand_int_range(random, 0, 3),
                           .flags = g_rand_int_range(random, 0, 4)};
        play(&tape, g_rand_int_range(random, 1, 7), g_rand_double(random) * 1e-3, event);
    }
    const LostCycles *cycles = on(finish(&tape), 1 + _i);
    double sum = cycles->useful;
    for (Loss loss = 0; loss <= LOSS_SYNCHRONIZATION; loss++)
        sum += cycles->lost[loss];
    assert_near(sum, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, amdahls_law_holds_on_any_cores);
    tcase_add_test(tests, only_threads_that_took_part_count_as_imbalance);
    tcase_add_test(tests, a_lock_limits_the_speedup_whatever_the_recorded_order);
    tcase_add_test(tests, a_waiter_follows_the_first_signal_of_each_sender);
    tcase_add_test(tests, a_dispatcher_waits_for_all_its_workers_though_one_signals);
    tcase_add_test(tests, a_thread_that_polls_does_not_keep_the_recorded_length);
    tcase_add_test(tests, a_timer_that_nobody_waited_for_holds_nobody_up);
    tcase_add_test(tests, a_timer_that_drives_the_work_keeps_its_pace);
    tcase_add_test(tests, a_long_run_keeps_few_steps_and_all_its_phases);
    tcase_add_test(tests, wake_ups_are_fitted_to_the_recorded_time);
    tcase_add_loop_test(tests, any_events_replay_to_shares_that_add_up, 0, 8);
}

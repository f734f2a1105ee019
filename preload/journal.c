/* Locks may be taken millions of times a second, so they are not reported one by one. Work adds
 * up in a tally for the innermost lock held, and the tallies go out together as a burst. A long
 * critical section is a burst by itself, and so keeps its place in the order of things. */
#include "preload/journal.h"

#include "preload/channel.h"
#include "preload/stopwatch.h"

#include <errno.h>

/* What pthread_atfork() calls. As a weak symbol it does not keep musl from loading us. */
__attribute__((weak)) int __register_atfork(void (*prepare)(void), void (*parent)(void),
                                            void (*child)(void), void *library);

enum { TOTAL_LIMIT = 6, HOLD_LIMIT = 8 };

static const float burst_seconds = 500e-6F;
static const float fresh_mark_seconds = 20e-6F;
/* A lock held for a smaller share of a burst could not limit 500 cores. */
static const float negligible_share = 0.002F;
static const float negligible_seconds = 1e-6F;
static const float sleeping_wake_seconds = 5e-6F;
static const float spinning_wake_seconds = 0.3e-6F;

typedef struct {
    uint64_t object, site;
    uint32_t count;
    uint8_t kind, flags;
    SyncTimes times;
} CallTotals;

struct Journal {
    int32_t pid, tid; /* 0 until the thread's first call */
    bool is_inside;
    bool has_ended; /* other destructors may still run, unrecorded */
    Stopwatch stopwatch;
    SyncTicket last_ticket;
    float unwritten_seconds;
    SyncTimes plain; /* with nothing held */
    CallTotals totals[TOTAL_LIMIT];
    int total_count;
    CallTotals holds[HOLD_LIMIT]; /* innermost last */
    int hold_count;
};

static THREAD_LOCAL Journal own_journal;
static atomic_bool is_listened_to;
static pthread_key_t exit_key;

static void set_inside(Journal *journal, bool is_inside)
{
    /* A signal handler may post a semaphore at any moment. */
    atomic_signal_fence(memory_order_seq_cst);
    journal->is_inside = is_inside;
    atomic_signal_fence(memory_order_seq_cst);
}

static void add_times(SyncTimes *sum, const SyncTimes *times)
{
    sum->work += times->work;
    sum->overhead += times->overhead;
    sum->sleep += times->sleep;
    sum->delay += times->delay;
}

static SyncTicket send(const Journal *journal, SyncEvent *event)
{
    event->pid = journal->pid;
    event->tid = journal->tid;
    event->time_ns = journal->stopwatch.wall_ns;
    event->cpu_ns = journal->stopwatch.cpu_ns;
    return is_listened_to ? channel_write(event) : 0;
}

static void send_total(Journal *journal, const CallTotals *total)
{
    float seconds = total->times.work + total->times.sleep;
    if (seconds < negligible_seconds || seconds < negligible_share * journal->unwritten_seconds) {
        add_times(&journal->plain, &total->times);
        return;
    }
    send(journal, &(SyncEvent){.kind = total->kind,
                               .flags = total->flags,
                               .object = total->object,
                               .site = total->site,
                               .count = total->count,
                               .times = total->times});
}

SyncTicket journal_write(Journal *journal, SyncEvent event)
{
    if (!journal)
        return 0;
    for (int i = 0; i < journal->total_count; i++)
        send_total(journal, &journal->totals[i]);
    event.times = journal->plain;
    journal->plain = (SyncTimes){0};
    journal->total_count = 0;
    journal->unwritten_seconds = 0;
    journal->last_ticket = send(journal, &event);
    return journal->last_ticket;
}

/* NULL when there are too many locks in one burst; each is then held too little to matter. */
static CallTotals *find_total(Journal *journal, const CallTotals *hold)
{
    for (int i = 0; i < journal->total_count; i++) {
        CallTotals *total = &journal->totals[i];
        if (total->object == hold->object && total->flags == hold->flags)
            return total;
    }
    if (journal->total_count == TOTAL_LIMIT)
        return NULL;
    journal->totals[journal->total_count] = *hold;
    journal->totals[journal->total_count].count = 0;
    return &journal->totals[journal->total_count++];
}

static void end_work(Journal *journal)
{
    SyncTimes lap = {0};
    stopwatch_lap_work(&journal->stopwatch, &lap);
    CallTotals *total = NULL;
    if (journal->hold_count > 0) {
        CallTotals *hold = &journal->holds[journal->hold_count - 1];
        if (lap.work + lap.sleep > burst_seconds && journal->total_count > 0)
            journal_write(journal, (SyncEvent){.kind = SYNC_WORK, .site = hold->site});
        total = find_total(journal, hold);
        if (total)
            total->count += hold->count;
        hold->count = 0;
    }
    add_times(total ? &total->times : &journal->plain, &lap);
    journal->unwritten_seconds += lap.work + lap.sleep;
}

Journal *journal_start_thread(SyncEvent start)
{
    Journal *journal = &own_journal;
    *journal = (Journal){.is_inside = true, .pid = getpid(), .tid = gettid()};
    stopwatch_start(&journal->stopwatch);
    pthread_setspecific(exit_key, journal);
    journal_write(journal, start);
    return journal;
}

Journal *journal_enter(void)
{
    Journal *journal = &own_journal;
    if (!is_listened_to || journal->is_inside)
        return NULL;
    set_inside(journal, true);
    if (journal->tid == 0)
        return journal_start_thread((SyncEvent){.kind = SYNC_START});
    end_work(journal);
    return journal;
}

Journal *journal_inside(void)
{
    return is_listened_to && own_journal.is_inside && !own_journal.has_ended ? &own_journal : NULL;
}

void journal_leave_glance(Journal *journal)
{
    if (journal)
        set_inside(journal, false);
}

void journal_leave_action(Journal *journal)
{
    if (journal)
        journal->plain.overhead += stopwatch_lap_wait(&journal->stopwatch);
    journal_leave_glance(journal);
}

static void end_wait(Journal *journal, int flags)
{
    float seconds = stopwatch_lap_wait(&journal->stopwatch);
    float limit = flags & SYNC_SPINS ? spinning_wake_seconds : sleeping_wake_seconds;
    journal->plain.overhead += seconds < limit ? seconds : limit;
}

void journal_leave_wait(Journal *journal, int flags)
{
    if (journal)
        end_wait(journal, flags);
    journal_leave_glance(journal);
}

void journal_write_wake(Journal *journal, SyncEvent event)
{
    if (!journal)
        return;
    end_wait(journal, event.flags);
    journal_write(journal, event);
    journal_leave_glance(journal);
}

float journal_seconds_inside(Journal *journal)
{
    if (!journal)
        return 0;
    uint64_t since_ns = journal->stopwatch.wall_ns;
    stopwatch_lap_wait(&journal->stopwatch);
    return (float)(journal->stopwatch.wall_ns - since_ns) * 1e-9F;
}

SyncTicket journal_mark(Journal *journal, uintptr_t site)
{
    if (journal && journal->unwritten_seconds < fresh_mark_seconds)
        return journal->last_ticket;
    return journal_write(journal, (SyncEvent){.kind = SYNC_MARK, .site = site});
}

static void end_burst_if_long(Journal *journal, uint64_t site)
{
    if (journal->unwritten_seconds > burst_seconds)
        journal_write(journal, (SyncEvent){.kind = SYNC_WORK, .site = site});
}

static void drop_hold(Journal *journal, int index)
{
    journal->hold_count--;
    for (int i = index; i < journal->hold_count; i++)
        journal->holds[i] = journal->holds[i + 1];
}

void journal_hold(Journal *journal, SyncEvent hold)
{
    if (!journal)
        return;
    end_burst_if_long(journal, hold.site);
    if (journal->hold_count == HOLD_LIMIT)
        drop_hold(journal, 0);
    journal->holds[journal->hold_count++] = (CallTotals){.kind = hold.kind,
                                                         .flags = hold.flags,
                                                         .object = hold.object,
                                                         .site = hold.site,
                                                         .count = 1};
}

void journal_release(Journal *journal, uint64_t object)
{
    for (int i = journal ? journal->hold_count - 1 : -1; i >= 0; i--) {
        if (journal->holds[i].object == object) {
            end_burst_if_long(journal, journal->holds[i].site);
            drop_hold(journal, i);
            return;
        }
    }
}

/* A thread that is cancelled in a wait ends while marked as inside a call. Either way it stays
 * marked, so that it reports nothing more. */
static void write_last(SyncKind kind)
{
    if (!journal_enter() && journal_inside())
        stopwatch_lap_wait(&own_journal.stopwatch);
    journal_write(journal_inside(), (SyncEvent){.kind = kind, .object = pthread_self()});
    own_journal.has_ended = true;
}

static void end_thread(void *unused)
{
    (void)unused;
    write_last(SYNC_EXIT);
}

__attribute__((destructor)) static void end_process(void)
{
    write_last(SYNC_PROCESS_EXIT);
}

static void start_process(void)
{
    channel_forget_writers();
    if (is_listened_to)
        journal_leave_glance(journal_start_thread((SyncEvent){.kind = SYNC_PROCESS_START}));
}

bool journal_attach(void)
{
    static atomic_flag was_tried = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&was_tried))
        return is_listened_to;
    int saved_errno = errno;
    if (libc_is_gnu() && channel_open() && pthread_key_create(&exit_key, end_thread) == 0) {
        if (channel_watch_sees_sleep())
            stopwatch_watch_switches();
        __register_atfork(NULL, NULL, start_process, NULL);
        is_listened_to = true;
        start_process();
    }
    errno = saved_errno;
    return is_listened_to;
}

void journal_detach(void)
{
    journal_write(journal_enter(), (SyncEvent){.kind = SYNC_DETACH});
    is_listened_to = false;
}

__attribute__((constructor)) static void attach_at_load(void)
{
    journal_attach();
}

/* A task that runs on its creator's thread is just more of that thread's work, and is not
 * reported. One that another thread takes gets an edge from its creation, and one to the creator's
 * next wait for tasks. */
#include "preload/openmp/openmp.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { CREATOR_LIMIT = 1024 };

/* A thread that took longer to find a task was waiting for one to become ready. */
static const float starved_seconds = 10e-6F;

static int wait_flags = SYNC_SPINS;
static atomic_uint creator_count;
/* For each creator, the end of the last of its tasks that others may be waiting for. */
static _Atomic SyncTicket last_finished[CREATOR_LIMIT];

static THREAD_LOCAL uint16_t own_number;
static THREAD_LOCAL SyncTicket last_followed;
static THREAD_LOCAL int task_depth;
static THREAD_LOCAL bool is_at_barrier;
/* Their addresses name the two kinds of piece. */
static const char chunk_pieces, task_pieces;

static bool is_set_to(const char *variable, const char *value)
{
    const char *text = getenv(variable);
    return text && strcasecmp(text, value) == 0;
}

__attribute__((constructor)) static void read_wait_policy(void)
{
    if (is_set_to("OMP_WAIT_POLICY", "passive") || is_set_to("GOMP_SPINCOUNT", "0") ||
        is_set_to("KMP_BLOCKTIME", "0"))
        wait_flags = 0;
}

int openmp_wait_flags(void)
{
    return wait_flags;
}

/* Returns the journal with the thread marked as inside a call, whether or not it was before. */
static Journal *go_inside(void)
{
    journal_enter();
    return journal_inside();
}

SyncTicket openmp_fork(uintptr_t site)
{
    journal_attach();
    return journal_write(go_inside(), (SyncEvent){.kind = SYNC_MARK, .site = site});
}

void openmp_join_team(SyncTicket team)
{
    is_at_barrier = false;
    journal_write_wake(go_inside(),
                       (SyncEvent){.kind = SYNC_JOIN_TEAM, .ticket = team, .flags = wait_flags});
}

void openmp_leave_team(void)
{
    journal_write(journal_enter(), (SyncEvent){.kind = SYNC_IDLE});
}

Journal *openmp_arrive(SyncTicket team, uintptr_t site)
{
    Journal *journal = journal_enter();
    is_at_barrier = true;
    journal_write(
        journal,
        (SyncEvent){.kind = SYNC_ARRIVE, .object = team, .site = site, .flags = wait_flags});
    return journal;
}

void openmp_depart(Journal *journal, SyncTicket team)
{
    is_at_barrier = false;
    journal_write_wake(journal,
                       (SyncEvent){.kind = SYNC_DEPART, .object = team, .flags = wait_flags});
}

static SyncEvent piece(const char *kind, uintptr_t site)
{
    return (SyncEvent){.kind = SYNC_PIECES, .object = (uintptr_t)kind, .site = site};
}

Journal *openmp_end_chunk(void)
{
    Journal *journal = journal_enter();
    journal_release(journal, (uintptr_t)&chunk_pieces);
    return journal;
}

void openmp_begin_chunk(Journal *journal, bool has_chunk, uintptr_t site)
{
    if (has_chunk)
        journal_hold(journal, piece(&chunk_pieces, site));
    journal_leave_action(journal);
}

static uint16_t creator_number(void)
{
    if (own_number == 0)
        own_number = 1 + atomic_fetch_add(&creator_count, 1) % (CREATOR_LIMIT - 1);
    return own_number;
}

OpenmpTask openmp_create_task(bool has_dependences, uintptr_t site)
{
    Journal *journal = journal_enter();
    OpenmpTask task = {
        .creation = journal_mark(journal, site),
        .creator = creator_number(),
        .has_dependences = has_dependences,
    };
    journal_leave_glance(journal);
    return task;
}

static void follow(Journal *journal, SyncTicket ticket, uintptr_t site)
{
    if (ticket == 0 || ticket == last_followed)
        return;
    last_followed = ticket;
    journal_write(
        journal,
        (SyncEvent){.kind = SYNC_FOLLOW, .ticket = ticket, .site = site, .flags = wait_flags});
}

/* Nothing but the barrier waits for such a task, so any member of the team could have run it. */
static bool is_piece(const OpenmpTask *task)
{
    return is_at_barrier && task_depth == 0 && !task->has_dependences;
}

void openmp_begin_task(OpenmpTask *task, uintptr_t site)
{
    task->has_begun = true;
    task->was_waiting = journal_inside() != NULL;
    Journal *journal = go_inside();
    bool was_starved = journal_seconds_inside(journal) > starved_seconds;
    if (task->creator != creator_number())
        follow(journal, task->creation, site);
    if (task->has_dependences && was_starved)
        follow(journal, atomic_load(&last_finished[task->creator]), site);
    if (is_piece(task))
        journal_hold(journal, piece(&task_pieces, site));
    task_depth++;
    journal_leave_glance(journal);
}

void openmp_end_task(const OpenmpTask *task)
{
    Journal *journal = go_inside();
    task_depth--;
    if (is_piece(task))
        journal_release(journal, (uintptr_t)&task_pieces);
    bool is_last_word = is_at_barrier && task_depth == 0;
    if (!is_last_word && task->creator == creator_number() && !task->has_dependences)
        return;
    SyncEvent end = {.kind = task->was_waiting ? SYNC_IDLE : SYNC_MARK};
    atomic_store(&last_finished[task->creator], journal_write(journal, end));
}

void openmp_end_task_wait(Journal *journal, uintptr_t site)
{
    follow(journal, atomic_load(&last_finished[creator_number()]), site);
    journal_leave_wait(journal, wait_flags);
}

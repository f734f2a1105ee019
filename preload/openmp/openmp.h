/* What teams, barriers and tasks do to a thread's journal, under either OpenMP runtime. */
#pragma once

#include "preload/journal.h"

/* SYNC_SPINS, unless the user has told the runtime to sleep. */
int openmp_wait_flags(void);

/* The ticket of a fork also names its team. */
SyncTicket openmp_fork(uintptr_t site);
void openmp_join_team(SyncTicket team);
/* The thread goes back to the runtime, with nothing to do. */
void openmp_leave_team(void);

/* NULL if the thread was inside already. */
Journal *openmp_arrive(SyncTicket team, uintptr_t site);
void openmp_depart(Journal *journal, SyncTicket team);

/* Around a request for the next chunk of a loop that is scheduled at run time. */
Journal *openmp_end_chunk(void);
void openmp_begin_chunk(Journal *journal, bool has_chunk, uintptr_t site);

/* It fits the word that LLVM's runtime keeps for a tool. */
typedef struct {
    SyncTicket creation;
    uint16_t creator;
    bool has_dependences : 1;
    bool was_waiting : 1; /* its thread was inside when it began */
    bool has_begun : 1;
    bool is_waiting : 1; /* it was inside when another task took its thread */
} OpenmpTask;

OpenmpTask openmp_create_task(bool has_dependences, uintptr_t site);
void openmp_begin_task(OpenmpTask *task, uintptr_t site);
/* Leaves the thread inside. */
void openmp_end_task(const OpenmpTask *task);
/* Ends a taskwait or a taskgroup that journal_enter() began. */
void openmp_end_task_wait(Journal *journal, uintptr_t site);

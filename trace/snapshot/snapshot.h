/* A private copy of one thread of a running process, which may be run on and is then thrown away.
 * Nothing that the copy does can be seen by the program or by anything else on the machine.
 *
 * The kernel ties a traced process to one thread, so every call here but snapshot_is_copy() must
 * come from the thread that took the snapshot. */
#pragma once

#include "trace/snapshot/stop.h"

#include <sys/types.h>
#include <sys/user.h>

#define SNAPSHOT_ERROR snapshot_error_quark()
GQuark snapshot_error_quark(void);

/* A message is a clause that fits after "no snapshot was taken, because". */
typedef enum {
    SNAPSHOT_ERROR_REFUSED, /* and will be again */
    SNAPSHOT_ERROR_BUSY,    /* at this moment */
    SNAPSHOT_ERROR_GONE,
} SnapshotError;

/* The most seconds that a snapshot would take from the program now: its pause, and the page faults
 * that follow. Infinite where the machine lacks the memory for a copy. */
double snapshot_cost(pid_t pid);
/* The bytes that we may still take, short of a reserve. */
size_t snapshot_spare_memory(void);
Snapshot *snapshot_take(pid_t pid, pid_t tid, GError **error);
/* A copy of a copy's memory as it is now, which is only for reading. NULL on failure. */
Snapshot *snapshot_freeze(Snapshot *snapshot);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* Whether a process is, or was, one of our copies. Their events belong in no profile. */
bool snapshot_is_copy(pid_t pid);

pid_t snapshot_pid(const Snapshot *snapshot);
/* Returns the bytes that could be read. Breakpoints do not show. */
size_t snapshot_read(Snapshot *snapshot, uint64_t address, void *buffer, size_t size);
/* They may be changed while the copy is stopped, and it goes on from them. */
struct user_regs_struct *snapshot_registers(Snapshot *snapshot);
/* By DWARF number. */
void snapshot_general_registers(const Snapshot *snapshot, uint64_t values[16]);
uint64_t snapshot_program_counter(const Snapshot *snapshot);
uint64_t snapshot_stack_pointer(const Snapshot *snapshot);
uint64_t snapshot_thread_pointer(const Snapshot *snapshot);
/* Of the system call that it has just made, counting from 0. */
uint64_t snapshot_call_argument(const Snapshot *snapshot, int index);
/* Moves it back to the system call instruction that it stands after. */
void snapshot_undo_system_call(Snapshot *snapshot);
/* For a thread at a function's first instruction: returns to the caller. */
void snapshot_return_at_once(Snapshot *snapshot);

/* Maps the whole of a memfd into the copy, shared and with every right, at `address`. */
bool snapshot_map(Snapshot *snapshot, int memfd, uint64_t address, size_t size);
/* Gives a part of the copy's memory other rights, as mprotect does. */
bool snapshot_protect(Snapshot *snapshot, uint64_t address, size_t size, int rights);

/* Replaces the set of breakpoints. A copy that stands on one steps over it when it next runs. */
void snapshot_set_breakpoints(Snapshot *snapshot, const uint64_t *addresses, size_t count);

/* Runs the copy for at most about so many seconds. */
Stop snapshot_run(Snapshot *snapshot, double seconds);

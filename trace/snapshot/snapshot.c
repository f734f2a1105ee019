/* Takes a snapshot. x86/pause.c makes the copy, which is then cut off from the world, by system
 * calls that we inject, before it runs one instruction of the program. The program runs on
 * meanwhile. */
#include "trace/snapshot/snapshot.h"
#include "trace/snapshot/copy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

/* The period of the copy's timer. */
enum { TICK_US = 1000 };

static int open_in_proc(const Snapshot *copy, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", copy->pid, name);
    return open(path, O_RDWR | O_CLOEXEC);
}

/* It gets our priority. The lowest would starve it on a busy machine, and with it the thread that
 * waits. */
static bool make_expendable(Snapshot *copy)
{
    sched_setscheduler(copy->pid, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, (id_t)copy->pid, getpriority(PRIO_PROCESS, 0));
    int score = open_in_proc(copy, "oom_score_adj");
    if (score < 0)
        return false;
    bool is_first_to_go = write(score, "1000", 4) == 4;
    close(score);
    return is_first_to_go && copy_write(copy, copy->scratch, &(struct rlimit){0}, 16) &&
           COPY_CALL(copy, SYS_setrlimit, RLIMIT_CORE, copy->scratch) == 0;
}

/* The copy's own timer ends each run, so the recorder needs none. A timer whose signal is pending
 * is not armed again, so it is idle while the copy is stopped. */
static bool arrange_signals(Snapshot *copy)
{
    const uint64_t reap_children[4] = {(uintptr_t)SIG_IGN};
    const struct itimerval tick = {{0, TICK_US}, {0, TICK_US}};
    uint64_t mask = ~(UINT64_C(1) << (SIGALRM - 1));
    return copy_write(copy, copy->scratch, reap_children, sizeof reap_children) &&
           COPY_CALL(copy, SYS_rt_sigaction, SIGCHLD, copy->scratch, 0, sizeof mask) == 0 &&
           copy_write(copy, copy->scratch, &tick, sizeof tick) &&
           COPY_CALL(copy, SYS_setitimer, ITIMER_REAL, copy->scratch) == 0 &&
           ptrace(PTRACE_SETSIGMASK, copy->pid, sizeof mask, &mask) == 0;
}

static bool confine(Snapshot *copy, const Inheritance *inheritance)
{
    copy_follow_processors(copy);
    if (tracee_wait(copy->pid) == TRACEE_GONE ||
        ptrace(PTRACE_SETOPTIONS, copy->pid, 0, COPY_OPTIONS) != 0 ||
        COPY_CALL(copy, SYS_close_range, 0, UINT32_MAX, CLOSE_RANGE_UNSHARE) != 0 ||
        COPY_CALL(copy, SYS_setpgid, 0, 0) != 0 ||
        !mappings_isolate(copy, inheritance->program_maps))
        return false;
    /* Out of the way, so that the copy maps each library where the program will. */
    const uint64_t far_away = 0x3a4f00000000;
    int64_t scratch = COPY_CALL(copy, SYS_mmap, far_away, PAGE_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS);
    copy->scratch = (uint64_t)scratch;
    copy->memory = open_in_proc(copy, "mem");
    return scratch > 0 && copy->memory >= 0 &&
           descriptors_replace(copy, inheritance->descriptors) && make_expendable(copy) &&
           arrange_signals(copy) && COPY_CALL(copy, SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) == 0 &&
           system_calls_install_filter(copy);
}

static void close_handle(void *descriptor)
{
    close(((Descriptor *)descriptor)->handle);
}

Snapshot *snapshot_take(pid_t pid, pid_t tid, GError **error)
{
    g_autoptr(Snapshot) copy = snapshot_new();
    g_autoptr(GArray) descriptors = g_array_new(false, false, sizeof(Descriptor));
    g_array_set_clear_func(descriptors, close_handle);
    copy->original = pid;
    Inheritance inheritance = {.descriptors = descriptors};
    if (!pause_and_clone(copy, pid, tid, &inheritance, error))
        return NULL;
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        copy->used_ns = (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
    bool is_confined = confine(copy, &inheritance);
    g_free(inheritance.program_maps);
    if (is_confined)
        return g_steal_pointer(&copy);
    g_set_error(error, SNAPSHOT_ERROR, SNAPSHOT_ERROR_REFUSED, "its copy could not be confined");
    return NULL;
}

Snapshot *snapshot_freeze(Snapshot *snapshot)
{
    if (spare_memory(snapshot->pid) <= 0)
        return NULL;
    /* Either we reap it, or the kernel does, since the copy ignores SIGCHLD. */
    lineage_expect(snapshot->original);
    int64_t child = COPY_CALL(snapshot, SYS_clone, snapshot->is_our_child ? CLONE_PARENT : SIGCHLD);
    lineage_add((pid_t)child);
    if (child <= 0)
        return NULL;
    Snapshot *frozen = snapshot_new();
    frozen->pid = (pid_t)child;
    frozen->registers = snapshot->registers;
    breakpoints_inherit(frozen, snapshot);
    return frozen;
}

pid_t snapshot_pid(const Snapshot *snapshot)
{
    return snapshot->pid;
}

size_t snapshot_spare_memory(void)
{
    return (size_t)MAX(spare_memory(getpid()), 0);
}

bool snapshot_map(Snapshot *snapshot, int memfd, uint64_t address, size_t size)
{
    int theirs = (snapshot->live ? snapshot->live->give : descriptors_give)(snapshot, memfd);
    if (theirs < 0)
        return false;
    int64_t mapped =
        COPY_CALL(snapshot, SYS_mmap, address, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                  MAP_SHARED | MAP_FIXED_NOREPLACE, (uint64_t)theirs);
    COPY_CALL(snapshot, SYS_close, (uint64_t)theirs);
    snapshot->mapped = (ByteRange){address, size};
    return (uint64_t)mapped == address;
}

bool snapshot_protect(Snapshot *snapshot, uint64_t address, size_t size, int rights)
{
    return !(rights & PROT_WRITE && ranges_overlap(snapshot->still_shared, address, size)) &&
           !ranges_overlap(snapshot->missing, address, size) &&
           COPY_CALL(snapshot, SYS_mprotect, address, size, (uint64_t)rights) == 0;
}

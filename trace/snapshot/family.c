/* One thread at a time runs in translation, and the stops of all the others are served meanwhile.
 * A signal is delivered wherever it finds that thread: its handler runs natively, and returns into
 * the translation. */
#include "trace/snapshot/family.h"

#include "trace/snapshot/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARTING_US = 1000000 };

struct Family {
    FamilyListener listener;
    pid_t root, running;
    GHashTable *threads;     /* tid -> Snapshot */
    GHashTable *unannounced; /* the set of newborn threads that stopped before their parents */
    bool is_over;
};

bool family_seize(pid_t child, GError **error)
{
    if (ptrace(PTRACE_SEIZE, child, 0, COPY_OPTIONS | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)) {
        g_set_error(error, SNAPSHOT_ERROR, SNAPSHOT_ERROR_REFUSED,
                    "cannot trace the program: %s; a debugger, a container's seccomp profile or "
                    "kernel.yama.ptrace_scope may forbid ptrace",
                    g_strerror(errno));
        return false;
    }
    /* The child's stops must wake the listener, which SA_NOCLDSTOP would prevent. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    return true;
}

static Snapshot *process_of(const Family *family, pid_t tid)
{
    return g_hash_table_lookup(family->threads, GINT_TO_POINTER(tid));
}

static void release(Snapshot *process)
{
    const Family *family = process->family;
    if (--process->users > 0)
        return;
    family->listener.ended(family->listener.context, process, family->is_over);
    process->pid = 0;
    snapshot_free(process);
}

static void add_thread(Family *family, pid_t tid, Snapshot *process)
{
    process->users++;
    g_hash_table_insert(family->threads, GINT_TO_POINTER(tid), process);
}

static void forget_thread(Family *family, pid_t tid)
{
    g_hash_table_remove(family->threads, GINT_TO_POINTER(tid));
    g_hash_table_remove(family->unannounced, GINT_TO_POINTER(tid));
}

static Stop family_run(Snapshot *process);
static int64_t family_call(Snapshot *process, struct user_regs_struct *registers);
static int family_give(Snapshot *process, int ours);

static const LiveOperations LIVE_OPERATIONS = {family_run, family_call, family_give};

static Snapshot *add_process(Family *family, pid_t pid)
{
    Snapshot *process = snapshot_new();
    g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
    process->family = family;
    process->live = &LIVE_OPERATIONS;
    process->pid = process->original = pid;
    process->memory = open(memory, O_RDWR | O_CLOEXEC);
    add_thread(family, pid, process);
    return process;
}

bool family_plant(Snapshot *process, uint64_t address)
{
    uint8_t byte;
    if (process->family->is_over || pread(process->memory, &byte, 1, (off_t)address) != 1)
        return false;
    if (byte != INT3)
        g_hash_table_insert(process->breakpoints, GSIZE_TO_POINTER(address),
                            GSIZE_TO_POINTER(byte));
    return pwrite(process->memory, &(uint8_t){INT3}, 1, (off_t)address) == 1;
}

/* It stays in the table, for a thread that met it a moment ago. */
void family_lift(Snapshot *process, uint64_t address)
{
    uint8_t byte;
    if (pread(process->memory, &byte, 1, (off_t)address) != 1 || byte != INT3)
        return;
    breakpoints_hide(process, address, &byte, 1);
    if (pwrite(process->memory, &byte, 1, (off_t)address) != 1)
        kill(process->pid, SIGKILL); /* or it would trap for ever */
}

bool family_is_first_thread(const Snapshot *process)
{
    return process->pid == process->original;
}

bool family_is_filtered(const Snapshot *process)
{
    g_autofree char *ours = proc_read("/proc/self/status");
    g_autofree char *theirs = proc_read("/proc/%d/status", process->pid);
    return proc_field(theirs, "Seccomp:") == 1 ||
           proc_field(theirs, "Seccomp_filters:") > proc_field(ours, "Seccomp_filters:");
}

static void resume(Family *family, pid_t tid, int signal)
{
    bool parts = family->is_over && tid != family->running;
    ptrace(parts                    ? PTRACE_DETACH
           : tid == family->running ? PTRACE_SYSCALL
                                    : PTRACE_CONT,
           tid, 0, signal);
    if (parts)
        forget_thread(family, tid);
}

static void start_parting(Family *family)
{
    forget_thread(family, family->root);
    family->is_over = true;
    GHashTableIter threads, breakpoints;
    g_hash_table_iter_init(&threads, family->threads);
    for (void *tid, *process; g_hash_table_iter_next(&threads, &tid, &process);) {
        g_hash_table_iter_init(&breakpoints, ((Snapshot *)process)->breakpoints);
        for (void *address; g_hash_table_iter_next(&breakpoints, &address, NULL);)
            family_lift(process, GPOINTER_TO_SIZE(address));
        ptrace(PTRACE_INTERRUPT, GPOINTER_TO_INT(tid), 0, 0);
    }
}

/* Returns a stopped thread, or 0 after anything else. `stop` is as from tracee_wait(). */
static pid_t next_stop(Family *family, int *stop)
{
    siginfo_t change = {0};
    waitid(P_ALL, 0, &change, WEXITED | WNOHANG | WNOWAIT | __WALL);
    *stop = change.si_status;
    if (change.si_pid && change.si_code == CLD_TRAPPED)
        return change.si_pid;
    if (change.si_pid && change.si_pid != family->root) {
        waitpid(change.si_pid, NULL, __WALL);
        forget_thread(family, change.si_pid);
    } else if (!family->listener.attend(family->listener.context) && !family->is_over) {
        start_parting(family);
    }
    return 0;
}

static bool child_shares_memory(pid_t parent)
{
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGS, parent, 0, &registers);
    uint64_t flags = registers.orig_rax == SYS_clone3
                         ? (uint64_t)ptrace(PTRACE_PEEKDATA, parent, registers.rdi, 0)
                         : registers.rdi;
    return registers.orig_rax == SYS_vfork || (registers.orig_rax != SYS_fork && flags & CLONE_VM);
}

static void adopt(Family *family, pid_t parent, pid_t child)
{
    Snapshot *inherited = process_of(family, parent);
    if (child_shares_memory(parent)) {
        add_thread(family, child, inherited);
    } else {
        Snapshot *process = add_process(family, child);
        breakpoints_inherit(process, inherited);
        family->listener.started(family->listener.context, process, true);
    }
    if (g_hash_table_remove(family->unannounced, GINT_TO_POINTER(child)))
        resume(family, child, 0);
}

/* Returns false for a trap of the program's own. */
static bool serve_breakpoint(Family *family, Snapshot *process, pid_t tid)
{
    siginfo_t signal;
    struct user_regs_struct registers, others = process->registers;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &signal) || signal.si_code != SI_KERNEL ||
        ptrace(PTRACE_GETREGS, tid, 0, &registers) ||
        !g_hash_table_contains(process->breakpoints, GSIZE_TO_POINTER(--registers.rip)))
        return false;
    pid_t other = process->pid;
    process->pid = tid;
    process->registers = registers;
    process->users++;
    if (!family->is_over)
        family->listener.reached(family->listener.context, process, !family->running);
    process->registers.orig_rax = UINT64_MAX;
    if (process_of(family, tid) == process) {
        ptrace(PTRACE_SETREGS, tid, 0, &process->registers);
        resume(family, tid, 0);
    }
    process->pid = other;
    process->registers = others;
    release(process);
    return true;
}

static void serve(Family *family, pid_t tid, int stop)
{
    Snapshot *process = process_of(family, tid);
    int event = stop >> 8, signal = stop & 0xff;
    unsigned long message = 0;
    if (event)
        ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    if (event == PTRACE_EVENT_EXEC) {
        forget_thread(family, (pid_t)message);
        family->listener.started(family->listener.context, add_process(family, tid), false);
    } else if (!process) {
        waitpid(tid, NULL, __WALL);
        g_hash_table_add(family->unannounced, GINT_TO_POINTER(tid));
        return;
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !family->is_over) {
        ptrace(PTRACE_LISTEN, tid, 0, 0);
        if (tid == family->root && signal != SIGSTOP)
            family->listener.suspended(family->listener.context, signal);
        return;
    } else if (event && event != PTRACE_EVENT_STOP) {
        adopt(family, tid, (pid_t)message);
    } else if (stop == SIGTRAP && serve_breakpoint(family, process, tid)) {
        return;
    }
    resume(family, tid, event || stop == SYSTEM_CALL_STOP ? 0 : signal);
}

void family_follow(pid_t child, const FamilyListener *listener)
{
    Family family = {.listener = *listener,
                     .root = child,
                     .threads = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)release),
                     .unannounced = g_hash_table_new(NULL, NULL)};
    add_process(&family, child);
    /* A first thread that has ended before its others never stops again. */
    for (gint64 deadline = G_MAXINT64; !family.is_over || (g_hash_table_size(family.threads) &&
                                                           g_get_monotonic_time() < deadline);) {
        int stop;
        pid_t tid = next_stop(&family, &stop);
        if (tid)
            serve(&family, tid, stop);
        if (family.is_over)
            deadline = MIN(deadline, g_get_monotonic_time() + PARTING_US);
    }
    g_hash_table_unref(family.threads);
    g_hash_table_unref(family.unannounced);
}

/* The codes with which the kernel has a call made again, unless a handler intervenes. */
static bool will_restart(int64_t result)
{
    return result <= -512 && result >= -516;
}

/* `call` is the one that the translation has entered. A handler's own calls are let by. */
static bool follow_call(Snapshot *process, struct __ptrace_syscall_info *call, Stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof info, &info);
    if (!byte_range_holds(process->mapped, info.instruction_pointer))
        return false;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        *call = info;
        if (!system_calls_are_known(call))
            ptrace(PTRACE_POKEUSER, process->pid, offsetof(struct user, regs.orig_rax), -1L);
        return false;
    }
    bool restarts = will_restart(info.exit.rval);
    if (info.instruction_pointer != call->instruction_pointer ||
        (restarts && !process->family->is_over))
        return false;
    ptrace(PTRACE_GETREGS, process->pid, 0, &process->registers);
    *stop = system_calls_describe(process, call, !restarts);
    return true;
}

/* A stub or the guard page. */
static bool is_translators(Snapshot *process, int signal, Stop *stop)
{
    siginfo_t info;
    struct user_regs_struct registers;
    if ((signal != SIGTRAP && signal != SIGSEGV) ||
        ptrace(PTRACE_GETSIGINFO, process->pid, 0, &info) || info.si_code <= 0 ||
        ptrace(PTRACE_GETREGS, process->pid, 0, &registers) ||
        !byte_range_holds(process->mapped,
                          signal == SIGTRAP ? registers.rip : GPOINTER_TO_SIZE(info.si_addr)))
        return false;
    process->registers = registers;
    *stop = (Stop){.kind = STOP_SIGNAL, .signal = signal};
    return true;
}

static Stop family_run(Snapshot *process)
{
    Family *family = process->family;
    pid_t own = family->running = process->pid;
    Stop stop = {.kind = STOP_END, .reason = g_intern_static_string("the program was killed")};
    struct __ptrace_syscall_info call = {0};
    process->registers.orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGS, own, 0, &process->registers);
    resume(family, own, 0);
    while (process_of(family, own) == process) {
        int signal;
        pid_t tid = next_stop(family, &signal);
        if (tid == own && (signal == SYSTEM_CALL_STOP ? follow_call(process, &call, &stop)
                                                      : is_translators(process, signal, &stop)))
            break;
        if (tid)
            serve(family, tid, signal);
    }
    family->running = 0;
    return stop;
}

/* The bytes of a `syscall` in the vDSO, whichever instruction they belong to. */
static uint64_t find_gadget(Snapshot *process)
{
    g_autofree char *maps = proc_read("/proc/%d/maps", process->pid);
    char *name = strstr(maps, "[vdso]");
    const char *line = name ? g_strrstr_len(maps, name - maps, "\n") : NULL;
    uint64_t start = line ? g_ascii_strtoull(line + 1, NULL, 16) : 0;
    uint8_t code[2 * PAGE_BYTES];
    const uint8_t *found =
        memmem(code, snapshot_read(process, start, code, sizeof code), "\x0f\x05", 2);
    return found ? start + (uint64_t)(found - code) : 0;
}

static int64_t family_call(Snapshot *process, struct user_regs_struct *registers)
{
    pid_t tid = process->pid;
    uint64_t mask, all = UINT64_MAX;
    registers->rip = process->gadget = process->gadget ? process->gadget : find_gadget(process);
    if (!process->gadget || ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) ||
        ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all) ||
        ptrace(PTRACE_SETREGS, tid, 0, registers))
        return -ESRCH;
    for (int stops = 0, stop = 0; stops < 2; stops += stop == SYSTEM_CALL_STOP) {
        ptrace(PTRACE_SYSCALL, tid, 0, 0);
        if ((stop = tracee_wait(tid)) == TRACEE_GONE)
            return -ESRCH;
    }
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    return ptrace(PTRACE_GETREGS, tid, 0, registers) ? -ESRCH : (int64_t)registers->rax;
}

/* The path borrows the top of the stack, since what lies below may not be mapped. */
static int family_give(Snapshot *process, int ours)
{
    char path[32] = "", borrowed[sizeof path];
    uint64_t place = process->registers.rsp;
    g_snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), ours);
    if (snapshot_read(process, place, borrowed, sizeof borrowed) != sizeof borrowed ||
        !copy_write(process, place, path, sizeof path))
        return -1;
    int64_t theirs = COPY_CALL(process, SYS_open, place, O_RDWR | O_CLOEXEC);
    copy_write(process, place, borrowed, sizeof borrowed);
    return (int)MAX(theirs, -1);
}

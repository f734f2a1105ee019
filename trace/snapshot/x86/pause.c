/* Stops one thread of the program, makes it clone, and lets it go.
 *
 * The thread runs a stub in the padding at the end of its vDSO. If we die, the stub finishes by
 * itself: a child exits at once, and the thread reaps it, takes back its signal mask and registers,
 * and jumps home. That does the work of CRIU's rt_sigreturn frame, and needs no stack.
 *
 * The copy must not be the program's child. Where the program is ours, CLONE_PARENT makes the copy
 * ours too. Otherwise a go-between, which shares the program's memory and has no exit signal, forks
 * the copy and is reaped within the pause, so that init adopts the copy. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STUB_BYTES = 256, RED_ZONE_BYTES = 128, CODE_SEGMENT_64 = 0x33 };
/* The kernel's own results for a call that it will restart. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
/* Requests that older headers lack. */
static const int GET_RSEQ_CONFIGURATION = 0x420f, GET_SYSCALL_USER_DISPATCH = 0x4211;

/* Eight saved registers and the signal mask follow the code. It leaves the flags as they were. */
__asm__(".pushsection .rodata\n"
        "snapshot_stub:       syscall; int3\n"
        "snapshot_stub_rest:  syscall; test %rax, %rax; jns 0f; xor %eax, %eax\n"
        "0: pop %rcx; add %rcx, %rax; pop %rsi; pop %rdx; popfq; ret $128\n"
        "snapshot_stub_call:  syscall; jmp 2f\n"
        "1:                   mov $60, %eax; syscall\n" /* exit */
        "snapshot_stub_clone: syscall; mov %rax, %rcx; jrcxz 1b\n"
        "   mov %rax, %rdi; mov $0, %esi; mov $0x80000000, %edx; mov $0, %r10d\n"
        "   mov $61, %eax; syscall\n" /* wait4(child, NULL, __WCLONE, NULL) */
        "2: mov $2, %edi; lea 3f+64(%rip), %rsi; mov $0, %edx; mov $8, %r10d\n"
        "   mov $14, %eax; syscall\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "   mov 3f(%rip), %rax; mov 3f+8(%rip), %rcx; mov 3f+16(%rip), %rdx\n"
        "   mov 3f+24(%rip), %rsi; mov 3f+32(%rip), %rdi; mov 3f+40(%rip), %r10\n"
        "   mov 3f+48(%rip), %r11; jmp *3f+56(%rip)\n"
        "3: snapshot_stub_end:\n"
        ".popsection");
extern const char snapshot_stub[], snapshot_stub_rest[], snapshot_stub_call[],
    snapshot_stub_clone[], snapshot_stub_end[];

typedef struct {
    pid_t pid, tid;
    int memory;
    uint64_t stub;
    int64_t shared_filters; /* the seccomp filters that we run under too */
    struct user_regs_struct registers;
    uint64_t signal_mask;
} Pause;

static bool fail(GError **error, SnapshotError code, const char *reason)
{
    g_set_error_literal(error, SNAPSHOT_ERROR, (int)code, reason);
    return false;
}

static bool fail_as_gone(GError **error)
{
    return fail(error, SNAPSHOT_ERROR_GONE, "the thread had ended");
}

static bool peek(const Pause *pause, uint64_t address, void *buffer, size_t size)
{
    return pread(pause->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

static bool fail_to_attach(GError **error)
{
    if (errno == ESRCH || errno == ENOENT)
        return fail_as_gone(error);
    g_autofree char *scope = proc_read("/proc/sys/kernel/yama/ptrace_scope");
    return fail(error, SNAPSHOT_ERROR_REFUSED,
                *scope > '0' ? "Yama forbids tracing the program (sysctl kernel.yama.ptrace_scope)"
                             : "the kernel does not let this user trace the program");
}

/* In the last bytes of the vDSO's last page, beyond all that it loads. */
static bool find_room_for_stub(Pause *pause, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pause->tid);
    g_autofree char *bytes = NULL;
    size_t size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    const Elf64_auxv_t *entries = (void *)bytes;
    uint64_t vdso = 0;
    for (size_t i = 0; i < size / sizeof *entries; i++) {
        if (entries[i].a_type == AT_SYSINFO_EHDR)
            vdso = entries[i].a_un.a_val;
    }
    if (!vdso && size > sizeof *entries)
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program has no 64-bit vDSO");
    Elf64_Ehdr header;
    Elf64_Phdr load;
    if (!peek(pause, vdso, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        !peek(pause, vdso + header.e_phoff, &load, sizeof load) || load.p_type != PT_LOAD)
        return fail(error, SNAPSHOT_ERROR_BUSY, "the program was starting");
    uint64_t last_byte = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize - 1;
    uint64_t offset = (last_byte | (PAGE_BYTES - 1)) + 1 - STUB_BYTES;
    pause->stub = vdso + offset;
    return offset >= load.p_memsz ||
           fail(error, SNAPSHOT_ERROR_REFUSED, "this kernel's vDSO has no room to spare");
}

static bool check_status(const Pause *pause, const char *status, GError **error)
{
    const char *features = strstr(status, "\nx86_Thread_features:");
    if (proc_field(status, "VmSize:") < 0 || proc_field(status, "Tgid:") != pause->pid)
        return fail_as_gone(error);
    int64_t tracer = proc_field(status, "TracerPid:");
    if (tracer > 0 && tracer != gettid())
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program has a debugger or other tracer");
    if (proc_field(status, "Seccomp:") == 1 ||
        proc_field(status, "Seccomp_filters:") > pause->shared_filters)
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program has its own seccomp filter");
    if (features && g_strstr_len(features, (gssize)strcspn(features + 1, "\n") + 1, "shstk"))
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program has a shadow stack");
    return true;
}

/* The kernel would not abort a restartable sequence that it found the thread to have left. */
static bool is_in_restartable_sequence(const Pause *pause)
{
    uint64_t configuration[3] = {0}, address = 0;
    struct {
        uint64_t flags, start, length;
    } sequence;
    return ptrace(GET_RSEQ_CONFIGURATION, pause->tid, sizeof configuration, configuration) > 0 &&
           configuration[0] && peek(pause, configuration[0] + 8, &address, sizeof address) &&
           address && peek(pause, address, &sequence, sizeof sequence) &&
           pause->registers.rip - sequence.start < sequence.length;
}

/* Reads it back through the thread, which may have left `memory` behind by an exec. */
static bool write_stub(Pause *pause)
{
    if (ptrace(PTRACE_GETSIGMASK, pause->tid, sizeof pause->signal_mask, &pause->signal_mask) != 0)
        return false;
    const struct user_regs_struct *from = &pause->registers;
    const uint64_t saved[] = {from->rax, from->rcx, from->rdx, from->rsi,         from->rdi,
                              from->r10, from->r11, from->rip, pause->signal_mask};
    char stub[STUB_BYTES] = {0};
    size_t code_size = (uintptr_t)snapshot_stub_end - (uintptr_t)snapshot_stub;
    memcpy(stub, snapshot_stub, code_size);
    memcpy(stub + code_size, saved, sizeof saved);
    return pwrite(pause->memory, stub, sizeof stub, (off_t)pause->stub) == sizeof stub &&
           memcmp(&(long){ptrace(PTRACE_PEEKTEXT, pause->tid, pause->stub, 0)}, stub,
                  sizeof(long)) == 0;
}

static uint64_t entry_address(const Pause *pause, const char *entry)
{
    return pause->stub + ((uintptr_t)entry - (uintptr_t)snapshot_stub);
}

/* We may have cut short a write to a pipe or socket, which few programs expect. So the thread goes
 * on to write the rest, and returns the sum. That may block for long, and the next snapshot
 * rewrites the stub's saved registers, so these go on the stack, as a signal's would. */
static void complete_write(const Pause *pause)
{
    struct user_regs_struct registers = pause->registers;
    const uint64_t frame[] = {registers.rax, registers.rsi, registers.rdx, registers.eflags,
                              registers.rip};
    registers.rsp -= RED_ZONE_BYTES + sizeof frame;
    registers.rsi += registers.rax;
    registers.rdx -= registers.rax;
    registers.rax = registers.orig_rax;
    registers.orig_rax = UINT64_MAX;
    registers.rip = entry_address(pause, snapshot_stub_rest);
    if (pwrite(pause->memory, frame, sizeof frame, (off_t)registers.rsp) == sizeof frame)
        ptrace(PTRACE_SETREGS, pause->tid, 0, &registers);
}

static bool check_stop(Pause *pause, int stop, GError **error)
{
    struct user_regs_struct *registers = &pause->registers;
    if (stop >> 8 == PTRACE_EVENT_EXIT || ptrace(PTRACE_GETREGS, pause->tid, 0, registers) != 0)
        return fail_as_gone(error);
    int64_t failure = (int64_t)registers->orig_rax < 0 ? 0 : -(int64_t)registers->rax;
    /* It entered a call such as epoll_wait just as we came. This result restarts the call, unless
     * a handler runs, when the program is owed its EINTR. */
    if (failure == EINTR && registers->orig_rax != SYS_close) {
        registers->rax = (uint64_t)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, pause->tid, 0, registers);
    }
    if (failure == EINTR || (failure >= ERESTARTSYS && failure <= ERESTART_RESTARTBLOCK))
        return fail(error, SNAPSHOT_ERROR_BUSY, "the thread was in a system call");
    if (stop != (SIGTRAP | PTRACE_EVENT_STOP << 8))
        return fail(error, SNAPSHOT_ERROR_BUSY, "the thread was taking a signal");
    if (registers->cs != CODE_SEGMENT_64)
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program runs 32-bit code");
    bool is_write = registers->orig_rax == SYS_write || registers->orig_rax == SYS_sendto;
    if (is_write && registers->rax > 0 && registers->rax < registers->rdx) {
        if (write_stub(pause))
            complete_write(pause);
        return fail(error, SNAPSHOT_ERROR_BUSY, "the thread was in a system call");
    }
    if (registers->rip - pause->stub < STUB_BYTES || is_in_restartable_sequence(pause))
        return fail(error, SNAPSHOT_ERROR_BUSY, "the thread was in a restartable sequence");
    uint64_t dispatch[4] = {0};
    ptrace(GET_SYSCALL_USER_DISPATCH, pause->tid, sizeof dispatch, dispatch);
    if (dispatch[0])
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program intercepts its own system calls");
    g_autofree char *status = proc_read("/proc/%d/status", pause->tid);
    return check_status(pause, status, error);
}

static void aim_at_stub(const Pause *pause, pid_t tid, const char *entry, long number,
                        uint64_t first, uint64_t second)
{
    struct user_regs_struct registers = pause->registers;
    registers.rip = entry_address(pause, entry);
    registers.orig_rax = UINT64_MAX;
    registers.rax = (uint64_t)number;
    registers.rdi = first;
    registers.rsi = second;
    /* In this order, since only the stub would undo the mask. */
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &(uint64_t){UINT64_MAX});
}

/* Runs a thread to the end of its next system call. Returns any child that it made, 0 if none, or
 * TRACEE_GONE. SIGSTOP is passed on, and takes effect when we detach. */
static pid_t finish_call(pid_t tid)
{
    unsigned long child = 0;
    for (int edges = 0, signal = 0; edges < 2;) {
        ptrace(PTRACE_SYSCALL, tid, 0, signal);
        int stop = tracee_wait(tid), event = stop >> 8;
        if (stop == TRACEE_GONE || event == PTRACE_EVENT_EXIT)
            return child ? (pid_t)child : TRACEE_GONE;
        if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_CLONE)
            ptrace(PTRACE_GETEVENTMSG, tid, 0, &child);
        edges += stop == SYSTEM_CALL_STOP;
        signal = event || stop == SYSTEM_CALL_STOP ? 0 : stop;
    }
    return (pid_t)child;
}

static pid_t clone_thread(const Pause *pause, pid_t tid, uint64_t flags)
{
    /* A shared table of descriptors takes no reference to any file. */
    aim_at_stub(pause, tid, snapshot_stub_clone, SYS_clone, flags | CLONE_FILES, 0);
    lineage_expect(pause->pid);
    pid_t child = finish_call(tid);
    lineage_add(child);
    return child;
}

static bool adopts_orphans(const Pause *pause)
{
    uint64_t address = pause->registers.rsp - RED_ZONE_BYTES - sizeof(int);
    int before, is_subreaper = 1;
    if (!peek(pause, address, &before, sizeof before))
        return true;
    aim_at_stub(pause, pause->tid, snapshot_stub_call, SYS_prctl, PR_GET_CHILD_SUBREAPER, address);
    finish_call(pause->tid);
    peek(pause, address, &is_subreaper, sizeof is_subreaper);
    return pwrite(pause->memory, &before, sizeof before, (off_t)address) < 0 || is_subreaper;
}

static pid_t clone_through_go_between(const Pause *pause)
{
    pid_t go_between = clone_thread(pause, pause->tid, CLONE_VM), child = 0;
    if (go_between <= 0)
        return go_between;
    if (tracee_wait(go_between) != TRACEE_GONE &&
        ptrace(PTRACE_SETOPTIONS, go_between, 0, COPY_OPTIONS) == 0)
        child = clone_thread(pause, go_between, 0);
    tracee_kill(go_between);
    finish_call(pause->tid); /* the stub's wait4 */
    return child;
}

static bool clone_stopped(Pause *pause, Snapshot *copy, Inheritance *inheritance, GError **error)
{
    if (!write_stub(pause))
        return fail(error, SNAPSHOT_ERROR_BUSY, "the program's vDSO could not be written");
    bool would_adopt = !copy->is_our_child && adopts_orphans(pause);
    if (copy->is_our_child)
        copy->pid = clone_thread(pause, pause->tid, CLONE_PARENT);
    else if (!would_adopt)
        copy->pid = clone_through_go_between(pause);
    ptrace(PTRACE_SETSIGMASK, pause->tid, sizeof pause->signal_mask, &pause->signal_mask);
    if (ptrace(PTRACE_SETREGS, pause->tid, 0, &pause->registers) != 0 || copy->pid == TRACEE_GONE)
        return fail_as_gone(error);
    if (would_adopt)
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the program adopts orphans, as init does");
    if (!copy->pid)
        return fail(error, SNAPSHOT_ERROR_BUSY, "the program could not fork");

    descriptors_list(pause->tid, inheritance->descriptors);
    g_autofree char *program_sizes = proc_read("/proc/%d/statm", pause->tid);
    g_autofree char *copy_sizes = proc_read("/proc/%d/statm", copy->pid);
    if (g_ascii_strtoll(program_sizes, NULL, 10) != g_ascii_strtoll(copy_sizes, NULL, 10))
        inheritance->program_maps = proc_read("/proc/%d/maps", pause->tid);
    copy->registers = pause->registers;
    copy->signal_mask = pause->signal_mask;
    copy->gadget = pause->stub;
    return true;
}

static bool is_running(pid_t tid)
{
    g_autofree char *stat = proc_read("/proc/%d/stat", tid);
    const char *name_end = strrchr(stat, ')');
    return name_end && g_str_has_prefix(name_end, ") R");
}

/* The copy could become that namespace's init, and take it along when it dies. */
static bool forks_into_other_namespace(pid_t tid)
{
    g_autofree char *own_path = g_strdup_printf("/proc/%d/ns/pid", tid);
    g_autofree char *next_path = g_strconcat(own_path, "_for_children", NULL);
    g_autofree char *next = g_file_read_link(next_path, NULL);
    g_autofree char *own = g_file_read_link(own_path, NULL);
    return own && g_strcmp0(own, next) != 0;
}

/* A running thread may still call unshare(), so this is asked again once it has stopped. */
static bool check_namespace(const Snapshot *copy, pid_t tid, GError **error)
{
    return (copy->program_pid != 1 && !forks_into_other_namespace(tid)) ||
           fail(error, SNAPSHOT_ERROR_REFUSED, "the program heads a PID namespace");
}

static bool stop_and_clone(Pause *pause, Snapshot *copy, Inheritance *inheritance, GError **error)
{
    if (!is_running(pause->tid))
        return fail(error, SNAPSHOT_ERROR_BUSY, "the thread was not running");
    /* Until it stops it may start a child of its own, which must not become our tracee. */
    if (ptrace(PTRACE_SEIZE, pause->tid, 0, PTRACE_O_TRACEEXIT) != 0)
        return fail_to_attach(error);
    ptrace(PTRACE_INTERRUPT, pause->tid, 0, 0);
    int stop = tracee_wait(pause->tid);
    ptrace(PTRACE_SETOPTIONS, pause->tid, 0, FOLLOW_OPTIONS | PTRACE_O_TRACEEXIT);
    bool has_cloned = check_stop(pause, stop, error) && check_namespace(copy, pause->tid, error) &&
                      clone_stopped(pause, copy, inheritance, error);
    /* Only SIGKILL takes a thread out of its stop. It stops again as it exits, or is dead. */
    while (ptrace(PTRACE_DETACH, pause->tid, 0, stop >> 8 ? 0 : stop) != 0) {
        if (tracee_wait(pause->tid) != TRACEE_GONE)
            continue;
        if (pause->tid != pause->pid || !copy->is_our_child)
            waitpid(pause->tid, NULL, __WALL | __WNOTHREAD | WNOHANG); /* hands it to its parent */
        break;
    }
    return has_cloned;
}

static int64_t status_field(pid_t pid, const char *name)
{
    g_autofree char *status = proc_read("/proc/%d/status", pid);
    return proc_field(status, name);
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = (pid_t)status_field(pid, "PPid:");
    return pid == ancestor;
}

/* A filter that only we have, as the agent's sandbox is, must not excuse one of the program's.
 * Processes that enter a container have no ancestor in it, but the filter of its init. */
static int64_t filters_of_common_ancestor(pid_t pid)
{
    pid_t ancestor = getpid();
    while (ancestor > 1 && !descends_from(pid, ancestor))
        ancestor = (pid_t)status_field(ancestor, "PPid:");
    int64_t filters = status_field(MAX(ancestor, 1), "Seccomp_filters:");
    return MAX(filters, 0);
}

static bool check_and_clone(Snapshot *copy, pid_t pid, pid_t tid, Inheritance *inheritance,
                            GError **error)
{
    g_autofree char *ours = proc_read("/proc/thread-self/status");
    g_autofree char *status = proc_read("/proc/%d/status", tid);
    Pause pause = {.pid = pid, .tid = tid, .shared_filters = proc_field(ours, "Seccomp_filters:")};
    if (!*ours)
        return fail(error, SNAPSHOT_ERROR_REFUSED, "kremperf may not read /proc");
    if (pause.shared_filters < 0) /* it came with close_range */
        return fail(error, SNAPSHOT_ERROR_REFUSED, "the kernel is older than Linux 5.9");
    if (pause.shared_filters > 0)
        pause.shared_filters = MIN(pause.shared_filters, filters_of_common_ancestor(pid));
    if (!check_status(&pause, status, error))
        return false;
    copy->program_pid = (pid_t)proc_field(status, "NStgid:");
    copy->program_tid = (pid_t)proc_field(status, "NSpid:");
    copy->program_parent = (pid_t)proc_field(status, "PPid:");
    copy->is_our_child = copy->program_parent == getpid();
    if (!check_namespace(copy, tid, error))
        return false;
    sched_getaffinity(tid, sizeof copy->program_processors, &copy->program_processors);

    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    pause.memory = open(path, O_RDWR | O_CLOEXEC);
    if (pause.memory < 0)
        return fail_to_attach(error);
    bool has_cloned =
        find_room_for_stub(&pause, error) && stop_and_clone(&pause, copy, inheritance, error);
    close(pause.memory);
    return has_cloned;
}

bool pause_and_clone(Snapshot *copy, pid_t pid, pid_t tid, Inheritance *inheritance, GError **error)
{
    if (check_and_clone(copy, pid, tid, inheritance, error))
        return true;
    /* A thread that is exiting fails any of the checks. It gives up its memory first. */
    g_autofree char *status = proc_read("/proc/%d/status", tid);
    if (proc_field(status, "VmSize:") >= 0 || access("/proc/self/status", R_OK) != 0)
        return false;
    g_clear_error(error);
    return fail_as_gone(error);
}

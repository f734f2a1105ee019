/* Waits for traced threads, reads about them in /proc, and makes a copy run system calls. An
 * injected call runs at a `syscall; int3` of our own, so it costs one stop. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

G_DEFINE_QUARK(kremperf_snapshot_error, snapshot_error)

Snapshot *snapshot_new(void)
{
    Snapshot *copy = g_new(Snapshot, 1);
    *copy = (Snapshot){.memory = -1,
                       .missing = g_array_new(false, false, sizeof(ByteRange)),
                       .still_shared = g_array_new(false, false, sizeof(ByteRange)),
                       .pieces = g_array_new(false, false, sizeof(ByteRange)),
                       .outputs = g_hash_table_new(NULL, NULL),
                       .breakpoints = g_hash_table_new(NULL, NULL)};
    return copy;
}

void snapshot_free(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->pid > 0)
        tracee_kill(snapshot->pid);
    if (snapshot->memory >= 0)
        close(snapshot->memory);
    g_array_unref(snapshot->missing);
    g_array_unref(snapshot->still_shared);
    g_array_unref(snapshot->pieces);
    g_hash_table_unref(snapshot->outputs);
    g_hash_table_unref(snapshot->breakpoints);
    g_free(snapshot);
}

/* Only peeks. To consume a stop would lose its signal if we were killed, and to consume the exit
 * of our own child would take its status from the thread that started it. */
int tracee_wait(pid_t tid)
{
    siginfo_t info;
    while (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD)) {
        if (errno != EINTR)
            return TRACEE_GONE;
    }
    return info.si_code == CLD_TRAPPED ? info.si_status : TRACEE_GONE;
}

void tracee_kill(pid_t pid)
{
    kill(pid, SIGKILL);
    int status;
    /* One that inherited PTRACE_O_TRACEEXIT stops once more. */
    while (TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) == pid && WIFSTOPPED(status))
        ptrace(PTRACE_CONT, pid, 0, 0);
    lineage_bury(pid);
}

char *proc_read(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GString *text = g_string_new(NULL);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        char block[PAGE_BYTES];
        for (ssize_t size; (size = read(file, block, sizeof block)) > 0;)
            g_string_append_len(text, block, size);
        close(file);
    }
    return g_string_free(text, false);
}

int64_t proc_field(const char *text, const char *name)
{
    const char *line = strstr(text, name);
    while (line && line != text && line[-1] != '\n')
        line = strstr(line + 1, name);
    if (!line)
        return -1;
    int64_t value = -1;
    for (char *at = (char *)line + strlen(name); g_ascii_isdigit(at[strspn(at, " \t")]);)
        value = g_ascii_strtoll(at, &at, 0);
    return value;
}

size_t snapshot_read(Snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
    struct iovec ours = {buffer, size}, theirs = {GSIZE_TO_POINTER(address), size};
    ssize_t count = process_vm_readv(snapshot->pid, &ours, 1, &theirs, 1, 0);
    if (count <= 0)
        return 0;
    breakpoints_hide(snapshot, address, buffer, (size_t)count);
    return (size_t)count;
}

bool copy_write(Snapshot *copy, uint64_t address, const void *bytes, size_t size)
{
    struct iovec ours = {(void *)bytes, size}, theirs = {GSIZE_TO_POINTER(address), size};
    return process_vm_writev(copy->pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

int64_t copy_call(Snapshot *copy, long number, const uint64_t arguments[6])
{
    struct user_regs_struct registers = copy->registers;
    registers.rip = copy->gadget;
    registers.orig_rax = UINT64_MAX;
    registers.rax = (uint64_t)number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    if (copy->live)
        return copy->live->call(copy, &registers);
    if (ptrace(PTRACE_SETREGS, copy->pid, 0, &registers) != 0)
        return -ESRCH;
    unsigned long child = 0;
    for (int stop = 0; stop != SIGTRAP;) {
        ptrace(PTRACE_CONT, copy->pid, 0, 0);
        stop = tracee_wait(copy->pid);
        if (stop == TRACEE_GONE || stop == SIGSEGV || stop == SIGSYS)
            return -ESRCH;
        if (stop >> 8 == PTRACE_EVENT_FORK || stop >> 8 == PTRACE_EVENT_CLONE)
            ptrace(PTRACE_GETEVENTMSG, copy->pid, 0, &child);
    }
    if (ptrace(PTRACE_GETREGS, copy->pid, 0, &registers) != 0)
        return -ESRCH;
    /* A clone's own result is a pid in the copy's namespace. */
    return child ? (int64_t)child : (int64_t)registers.rax;
}

bool ranges_overlap(const GArray *ranges, uint64_t address, uint64_t size)
{
    for (guint i = 0; i < ranges->len; i++) {
        ByteRange range = g_array_index(ranges, ByteRange, i);
        if (address - range.address < range.size || range.address - address < size)
            return true;
    }
    return false;
}

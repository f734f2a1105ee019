/* Serves a copy's system calls from one table. A call is run for real only if it reaches nothing
 * but the copy's own memory and its harmless descriptors (descriptors.c); output is faked; a call
 * that is not listed ends the run. The same table makes the seccomp filter that stands behind. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/utsname.h>

typedef struct {
    Snapshot *copy;
    long number;
    uint64_t arguments[6];
    int64_t result;
    SystemCall effects;
} ServedCall;

/* Returns false if the copy cannot go on. */
typedef bool Server(ServedCall *call);

static uint64_t whole_pages(uint64_t size)
{
    return (size + PAGE_BYTES - 1) & ~(uint64_t)(PAGE_BYTES - 1);
}

static bool run(ServedCall *call)
{
    if (!call->copy->family)
        call->result = copy_call(call->copy, call->number, call->arguments);
    return true;
}

static bool pretend(G_GNUC_UNUSED ServedCall *call)
{
    return true;
}

/* For sigaction and the like: gives the old setting, and drops the new one. */
static bool run_query(ServedCall *call)
{
    call->arguments[call->number == SYS_sigaltstack ? 0 : 1] = 0;
    return run(call);
}

static bool run_prlimit(ServedCall *call)
{
    call->arguments[2] = 0;
    return run(call);
}

static bool tell_identity(ServedCall *call)
{
    call->result = call->number == SYS_getpid    ? call->copy->program_pid
                   : call->number == SYS_getppid ? call->copy->program_parent
                                                 : call->copy->program_tid;
    return true;
}

static bool tell_processors(ServedCall *call)
{
    call->arguments[0] = 0;
    run(call);
    return call->result < 0 ||
           copy_write(call->copy, call->arguments[2], &call->copy->program_processors,
                      MIN((size_t)call->result, sizeof(cpu_set_t)));
}

/* A program that works until a deadline would otherwise start its time again. */
static bool tell_time(ServedCall *call)
{
    const uint64_t second_ns = 1000000000;
    clockid_t clock = (clockid_t)call->arguments[0];
    struct timespec now;
    run(call);
    if (call->result < 0 ||
        (clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID) ||
        snapshot_read(call->copy, call->arguments[1], &now, sizeof now) != sizeof now)
        return true;
    uint64_t ns = call->copy->used_ns + (uint64_t)now.tv_nsec;
    now = (struct timespec){now.tv_sec + (time_t)(ns / second_ns), (long)(ns % second_ns)};
    return copy_write(call->copy, call->arguments[1], &now, sizeof now);
}

static bool mask_signals(ServedCall *call)
{
    uint64_t how = call->arguments[0], old = call->copy->signal_mask, set;
    if (call->arguments[1]) {
        if (snapshot_read(call->copy, call->arguments[1], &set, sizeof set) != sizeof set)
            return false;
        call->copy->signal_mask = how == SIG_BLOCK     ? old | set
                                  : how == SIG_UNBLOCK ? old & ~set
                                                       : set;
    }
    return !call->arguments[2] || copy_write(call->copy, call->arguments[2], &old, sizeof old);
}

/* No other thread is there to wake, or to end a wait. */
static bool wake_futex(ServedCall *call)
{
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    return operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET;
}

static bool is_ordinary_memory(const ServedCall *call)
{
    return !ranges_overlap(call->copy->missing, call->arguments[0], call->arguments[1]) &&
           !ranges_overlap(call->copy->still_shared, call->arguments[0], call->arguments[1]);
}

static bool map(ServedCall *call)
{
    /* Pages must come one fault at a time, for the check on spare memory to keep up. */
    call->arguments[3] &= ~(uint64_t)(MAP_TYPE | MAP_POPULATE | MAP_LOCKED);
    call->arguments[3] |= MAP_PRIVATE;
    if (call->arguments[3] & MAP_HUGETLB ||
        (call->arguments[3] & MAP_FIXED && !is_ordinary_memory(call)))
        return false;
    if (run(call) && call->result >= 0)
        call->effects.remapped =
            (ByteRange){(uint64_t)call->result, whole_pages(call->arguments[1])};
    return call->result != -EBADF;
}

static bool unmap(ServedCall *call)
{
    /* The fence around missing memory stays up. */
    if (is_ordinary_memory(call) && run(call) && call->result == 0)
        call->effects.remapped = (ByteRange){call->arguments[0], whole_pages(call->arguments[1])};
    return true;
}

static bool protect(ServedCall *call)
{
    return is_ordinary_memory(call) && run(call);
}

/* A move counts as a copy to new memory. */
static bool remap(ServedCall *call)
{
    uint64_t old = call->arguments[0];
    uint64_t old_size = whole_pages(call->arguments[1]), size = whole_pages(call->arguments[2]);
    if (!protect(call))
        return false;
    uint64_t kept = MIN(old_size, size), new = (uint64_t)call->result;
    if (new == old) {
        call->effects.remapped = (ByteRange){old + kept, MAX(old_size, size) - kept};
    } else if (call->result >= 0) {
        call->effects.read = (ByteRange){old, kept};
        call->effects.written = (ByteRange){new, kept};
        call->effects.remapped = (ByteRange){new, size};
    }
    return true;
}

static bool advise(ServedCall *call)
{
    if (call->arguments[2] == MADV_DONTNEED)
        return is_ordinary_memory(call) && unmap(call);
    return call->arguments[2] != MADV_REMOVE;
}

static bool move_break(ServedCall *call)
{
    int64_t old = COPY_CALL(call->copy, SYS_brk, 0);
    run(call);
    call->effects.remapped =
        (ByteRange){(uint64_t)MIN(old, call->result), (uint64_t)ABS(call->result - old)};
    return true;
}

static void *descriptor_key(const ServedCall *call)
{
    return GINT_TO_POINTER((int)call->arguments[0]);
}

static bool open_file(ServedCall *call)
{
    bool is_at = call->number == SYS_openat;
    const uint64_t *path = &call->arguments[is_at];
    call->effects.opens = true;
    return descriptors_open(call->copy, is_at ? call->arguments[0] : (uint64_t)AT_FDCWD, path[0],
                            call->number == SYS_creat ? O_CREAT | O_WRONLY : (int)path[1],
                            &call->result);
}

static bool duplicate(ServedCall *call)
{
    call->effects.opens = true;
    return run(call);
}

static bool close_file(ServedCall *call)
{
    g_hash_table_remove(call->copy->outputs, descriptor_key(call));
    return run(call);
}

/* EBADF is from the handle that stands for a pipe, a terminal, a socket or an output. */
static bool read_file(ServedCall *call)
{
    return !g_hash_table_contains(call->copy->outputs, descriptor_key(call)) && run(call) &&
           call->result != -EBADF;
}

static bool seek(ServedCall *call)
{
    if (run(call) && call->result == -EBADF)
        call->result = call->arguments[2] == SEEK_SET ? (int64_t)call->arguments[1] : 0;
    return true;
}

static bool write_file(ServedCall *call)
{
    g_hash_table_add(call->copy->outputs, descriptor_key(call));
    call->result = call->number == SYS_ftruncate ? 0 : (int64_t)call->arguments[2];
    return true;
}

static bool write_pieces(ServedCall *call)
{
    G_STATIC_ASSERT(sizeof(ByteRange) == sizeof(struct iovec));
    uint64_t count = call->arguments[2], size = count * sizeof(ByteRange);
    if (count == 0 || count > IOV_MAX)
        return false;
    ByteRange *pieces = (void *)g_array_set_size(call->copy->pieces, (guint)count)->data;
    if (snapshot_read(call->copy, call->arguments[1], pieces, size) != size)
        return false;
    write_file(call);
    call->result = 0;
    for (uint64_t i = 0; i < count; i++)
        call->result += (int64_t)pieces[i].size;
    call->effects.read = (ByteRange){call->arguments[1], size};
    call->effects.also_read = pieces;
    call->effects.also_read_count = count;
    return true;
}

static bool control_file(ServedCall *call)
{
    switch (call->arguments[1]) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return duplicate(call);
    case F_GETFD:
    case F_SETFD:
        return run(call);
    case F_GETFL: /* fdopen checks the mode */
        call->result = O_RDWR;
        return true;
    case F_SETFL:
    case F_SETLK:
    case F_SETLKW:
        return true;
    case F_GETLK:
        call->effects.written = (ByteRange){call->arguments[2], sizeof(short)};
        return copy_write(call->copy, call->arguments[2], &(short){F_UNLCK}, sizeof(short));
    default:
        return false;
    }
}

static bool control_device(ServedCall *call)
{
    uint32_t request = (uint32_t)call->arguments[1];
    if (request == FIOCLEX || request == FIONCLEX)
        return true;
    call->result = -ENOTTY;
    return request == TCGETS || request == TIOCGWINSZ || request == TIOCGPGRP;
}

/* Memory that a call reads or writes when it succeeds. */
enum { RESULT = -1, STRING = -2 };
typedef struct {
    int argument; /* counted from 1, and 0 for none */
    int size;     /* in bytes, RESULT or STRING */
} Buffer;

enum { REAL = 1, MOVES_DESCRIPTOR = 2 };
typedef struct {
    const char *name;
    Server *serve;
    int traits; /* REAL: it may reach the kernel */
    Buffer read, written;
} Rule;

#define RULE(call, ...) [SYS_##call] = {.name = #call, .serve = __VA_ARGS__}
static const Rule RULES[] = {
    RULE(mmap, map, REAL),
    RULE(munmap, unmap, REAL),
    RULE(mremap, remap, REAL),
    RULE(mprotect, protect, REAL),
    RULE(madvise, advise, REAL),
    RULE(brk, move_break, REAL),

    RULE(open, open_file, .read = {1, STRING}),
    RULE(creat, open_file, .read = {1, STRING}),
    RULE(openat, open_file, REAL, {2, STRING}),
    RULE(dup, duplicate, REAL),
    RULE(dup2, duplicate, REAL),
    RULE(dup3, duplicate, REAL),
    RULE(close, close_file, REAL | MOVES_DESCRIPTOR),
    RULE(read, read_file, REAL | MOVES_DESCRIPTOR, .written = {2, RESULT}),
    RULE(pread64, read_file, REAL, .written = {2, RESULT}),
    RULE(getdents64, read_file, REAL | MOVES_DESCRIPTOR, .written = {2, RESULT}),
    RULE(lseek, seek, REAL | MOVES_DESCRIPTOR),
    RULE(write, write_file, MOVES_DESCRIPTOR, {2, RESULT}),
    RULE(pwrite64, write_file, MOVES_DESCRIPTOR, {2, RESULT}),
    RULE(writev, write_pieces, MOVES_DESCRIPTOR),
    RULE(pwritev, write_pieces, MOVES_DESCRIPTOR),
    RULE(ftruncate, write_file, MOVES_DESCRIPTOR),
    RULE(fcntl, control_file, REAL),
    RULE(ioctl, control_device),
    RULE(flock, pretend),
    RULE(fsync, pretend),
    RULE(fdatasync, pretend),
    RULE(fadvise64, pretend),

    RULE(stat, run, REAL, {1, STRING}, {2, sizeof(struct stat)}),
    RULE(lstat, run, REAL, {1, STRING}, {2, sizeof(struct stat)}),
    RULE(fstat, run, REAL, .written = {2, sizeof(struct stat)}),
    RULE(newfstatat, run, REAL, {2, STRING}, {3, sizeof(struct stat)}),
    RULE(statx, run, REAL, {2, STRING}, {5, sizeof(struct statx)}),
    RULE(statfs, run, REAL, {1, STRING}, {2, sizeof(struct statfs)}),
    RULE(fstatfs, run, REAL, .written = {2, sizeof(struct statfs)}),
    RULE(access, run, REAL, {1, STRING}),
    RULE(faccessat, run, REAL, {2, STRING}),
    RULE(faccessat2, run, REAL, {2, STRING}),
    RULE(readlink, run, REAL, {1, STRING}, {2, RESULT}),
    RULE(readlinkat, run, REAL, {2, STRING}, {3, RESULT}),
    RULE(getcwd, run, REAL, .written = {1, RESULT}),
    RULE(chdir, run, REAL, {1, STRING}),
    RULE(umask, run, REAL),

    RULE(clock_gettime, tell_time, REAL, .written = {2, sizeof(struct timespec)}),
    RULE(clock_getres, run, REAL, .written = {2, sizeof(struct timespec)}),
    RULE(gettimeofday, run, REAL, .written = {1, sizeof(struct timeval)}),
    RULE(time, run, REAL, .written = {1, sizeof(time_t)}),
    RULE(times, run, REAL, .written = {1, sizeof(struct tms)}),
    RULE(getrusage, run, REAL, .written = {2, sizeof(struct rusage)}),
    RULE(sysinfo, run, REAL, .written = {1, sizeof(struct sysinfo)}),
    RULE(uname, run, REAL, .written = {1, sizeof(struct utsname)}),
    RULE(getrandom, run, REAL, .written = {1, RESULT}),
    RULE(getcpu, run, REAL, .written = {1, sizeof(int)}),
    RULE(getrlimit, run, REAL, .written = {2, sizeof(struct rlimit)}),
    RULE(prlimit64, run_prlimit, REAL, {3, sizeof(struct rlimit)}, {4, sizeof(struct rlimit)}),
    RULE(getuid, run, REAL),
    RULE(geteuid, run, REAL),
    RULE(getgid, run, REAL),
    RULE(getegid, run, REAL),
    RULE(getpid, tell_identity),
    RULE(getppid, tell_identity),
    RULE(gettid, tell_identity),
    RULE(sched_getaffinity, tell_processors, REAL, .written = {3, RESULT}),

    /* What the loader asks for before main. */
    RULE(arch_prctl, run, REAL),
    RULE(set_tid_address, tell_identity),
    RULE(set_robust_list, pretend),
    RULE(rseq, run, REAL),

    RULE(rt_sigaction, run_query, REAL, {2, 32}, {3, 32}),
    RULE(rt_sigprocmask, mask_signals, 0, {2, 8}, {3, 8}),
    RULE(sigaltstack, run_query, REAL, {1, sizeof(stack_t)}, {2, sizeof(stack_t)}),
    RULE(futex, wake_futex),
    RULE(sched_yield, pretend),
    RULE(sched_setaffinity, pretend),
    RULE(alarm, pretend),
    RULE(nanosleep, pretend, 0, {1, sizeof(struct timespec)}),
    RULE(clock_nanosleep, pretend, 0, {3, sizeof(struct timespec)}),
};

static ByteRange locate(const ServedCall *call, const uint64_t *arguments, Buffer buffer)
{
    uint64_t address = buffer.argument ? arguments[buffer.argument - 1] : 0;
    if (!address || (call->result < 0 && buffer.size != STRING))
        return (ByteRange){0};
    if (buffer.size != STRING)
        return (ByteRange){address, (uint64_t)(buffer.size == RESULT ? call->result : buffer.size)};
    char path[PATH_MAX];
    size_t size = snapshot_read(call->copy, address, path, sizeof path);
    return (ByteRange){address, MIN(strnlen(path, size) + 1, size)};
}

static Stop refuse(Snapshot *copy, const struct __ptrace_syscall_info *info)
{
    long number = (long)info->entry.nr;
    copy->registers.rip -= 2; /* back to the instruction */
    copy->registers.rax = info->entry.nr;
    g_autofree char *name = seccomp_syscall_resolve_num_arch(info->arch, (int)number);
    g_autofree char *reason = g_strdup_printf("it called `%s`", name ? name : "syscall");
    bool has_ended = info->arch == AUDIT_ARCH_X86_64 && number == SYS_exit_group;
    return (Stop){.kind = STOP_END,
                  .call.name = g_intern_string(name ? name : "syscall"),
                  .reason = g_intern_string(has_ended ? "the program ended" : reason)};
}

bool system_calls_are_known(const struct __ptrace_syscall_info *entry)
{
    return entry->arch == AUDIT_ARCH_X86_64 && entry->entry.nr < G_N_ELEMENTS(RULES) &&
           RULES[entry->entry.nr].serve;
}

static ServedCall call_at(Snapshot *copy, const struct __ptrace_syscall_info *entry)
{
    ServedCall call = {.copy = copy,
                       .number = (long)entry->entry.nr,
                       .effects = {.name = RULES[entry->entry.nr].name, .descriptor = -1}};
    memcpy(call.arguments, entry->entry.args, sizeof call.arguments);
    return call;
}

/* `arguments` are the program's own. */
static Stop describe(ServedCall *call, const uint64_t *arguments)
{
    const Rule *rule = &RULES[call->number];
    if (rule->read.argument)
        call->effects.read = locate(call, arguments, rule->read);
    if (rule->written.argument)
        call->effects.written = locate(call, arguments, rule->written);
    call->effects.opens &= call->result >= 0;
    if (call->effects.opens)
        call->effects.descriptor = (int)call->result;
    else if (rule->traits & MOVES_DESCRIPTOR && call->result >= 0)
        call->effects.descriptor = (int)call->arguments[0];
    breakpoints_forget(call->copy, call->effects.remapped);
    return (Stop){.kind = STOP_SYSTEM_CALL, .call = call->effects};
}

Stop system_calls_describe(Snapshot *process, const struct __ptrace_syscall_info *entry,
                           bool is_done)
{
    if (!is_done || !system_calls_are_known(entry)) {
        Stop stop = refuse(process, entry);
        stop.kind = STOP_SYSTEM_CALL;
        return stop;
    }
    ServedCall call = call_at(process, entry);
    call.result = (int64_t)process->registers.rax;
    Server *serve = RULES[call.number].serve;
    /* With the call already made, these only note what it did. */
    if (serve == map || serve == unmap || serve == remap || serve == advise ||
        serve == write_pieces)
        serve(&call);
    call.effects.opens = serve == open_file || serve == duplicate;
    return describe(&call, entry->entry.args);
}

Stop system_calls_serve(Snapshot *copy)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, copy->pid, sizeof info, &info);
    if (!system_calls_are_known(&info))
        return refuse(copy, &info);
    ServedCall call = call_at(copy, &info);
    /* EFAULT may come of memory that only the copy lacks. */
    if (!RULES[call.number].serve(&call) || call.result == -EFAULT)
        return refuse(copy, &info);

    if (call.number == SYS_arch_prctl) {
        struct user_regs_struct after;
        if (ptrace(PTRACE_GETREGS, copy->pid, 0, &after) == 0) {
            copy->registers.fs_base = after.fs_base;
            copy->registers.gs_base = after.gs_base;
        }
    }
    copy->registers.rax = (uint64_t)call.result;
    return describe(&call, info.entry.args);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, skip_if, skip_else) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, skip_if, skip_else)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define DENY BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

bool system_calls_install_filter(Snapshot *copy)
{
    static const struct sock_filter opening[] = {
        LOAD(arch),
        IF_EQUAL(AUDIT_ARCH_X86_64, 1, 0),
        DENY,
        LOAD(nr),
        IF_EQUAL(SYS_openat, 0, 4),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE | O_CREAT | O_TRUNC, 0, 1),
        DENY,
        ALLOW,
    };
    g_autoptr(GArray) filter = g_array_new(false, false, sizeof *opening);
    g_array_append_vals(filter, opening, G_N_ELEMENTS(opening));
    for (uint32_t number = 0; number < G_N_ELEMENTS(RULES); number++) {
        /* snapshot_freeze() and snapshot_map() inject these. */
        bool is_ours = number == SYS_clone || number == SYS_socketpair || number == SYS_recvmsg;
        const struct sock_filter allowance[] = {IF_EQUAL(number, 0, 1), ALLOW};
        if (is_ours || RULES[number].traits & REAL)
            g_array_append_vals(filter, allowance, G_N_ELEMENTS(allowance));
    }
    g_array_append_vals(filter, &(struct sock_filter)DENY, 1);
    uint64_t code = copy->scratch + sizeof(struct sock_fprog);
    struct sock_fprog program = {(unsigned short)filter->len, GSIZE_TO_POINTER(code)};
    return copy_write(copy, copy->scratch, &program, sizeof program) &&
           copy_write(copy, code, filter->data, filter->len * sizeof *opening) &&
           COPY_CALL(copy, SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                     copy->scratch) == 0;
}

/* Drops privileges, limits memory, and allows only a list of system calls. */
#include "agent/analysis/sandbox.h"

#include "agent/error.h"
#include "common/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

/* The columns of /proc/PID/statm. */
typedef enum { PAGES_RESIDENT = 1, PAGES_SHARED = 2, PAGES_DATA = 5 } PageKind;

static const int plain_calls[] = {
    SCMP_SYS(read),
    SCMP_SYS(pread64),
    SCMP_SYS(write),
    SCMP_SYS(writev),
    SCMP_SYS(lseek),
    SCMP_SYS(close),
    SCMP_SYS(fstat),
    SCMP_SYS(newfstatat),
    SCMP_SYS(sendmsg),
    SCMP_SYS(recvmsg),
    SCMP_SYS(poll),
    SCMP_SYS(ppoll),
    SCMP_SYS(mmap),
    SCMP_SYS(munmap),
    SCMP_SYS(mremap),
    SCMP_SYS(mprotect),
    SCMP_SYS(madvise),
    SCMP_SYS(brk),
    SCMP_SYS(futex),
    SCMP_SYS(set_robust_list),
    SCMP_SYS(rseq),
    SCMP_SYS(sched_yield),
    SCMP_SYS(getpid),
    SCMP_SYS(sched_getaffinity),
    SCMP_SYS(gettid),
    SCMP_SYS(getrandom),
    SCMP_SYS(getcpu),
    SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(clock_nanosleep),
    SCMP_SYS(rt_sigaction),
    SCMP_SYS(rt_sigprocmask),
    SCMP_SYS(rt_sigreturn),
    SCMP_SYS(sigaltstack),
    SCMP_SYS(restart_syscall),
    SCMP_SYS(exit),
    SCMP_SYS(exit_group),
    SCMP_SYS(dup),
    SCMP_SYS(pwrite64),
    SCMP_SYS(sysinfo),
};
/* What trace/ does to take a snapshot and to run it. */
static const int probing_calls[] = {
    SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev), SCMP_SYS(wait4),
    SCMP_SYS(waitid),           SCMP_SYS(getdents64),        SCMP_SYS(readlink),
    SCMP_SYS(access),           SCMP_SYS(pidfd_open),        SCMP_SYS(pidfd_getfd),
    SCMP_SYS(memfd_create),     SCMP_SYS(ftruncate),         SCMP_SYS(getpriority),
    SCMP_SYS(setpriority),      SCMP_SYS(sched_setaffinity), SCMP_SYS(clock_getres),
};
enum { GET_RSEQ_CONFIGURATION = 0x420f, GET_SYSCALL_USER_DISPATCH = 0x4211 }; /* new to headers */
static const int tracing_requests[] = {
    PTRACE_SEIZE,
    PTRACE_INTERRUPT,
    PTRACE_DETACH,
    PTRACE_SETOPTIONS,
    PTRACE_CONT,
    PTRACE_SYSCALL,
    PTRACE_SYSEMU,
    PTRACE_SYSEMU_SINGLESTEP,
    PTRACE_PEEKTEXT,
    PTRACE_GETREGS,
    PTRACE_SETREGS,
    PTRACE_GETSIGMASK,
    PTRACE_SETSIGMASK,
    PTRACE_GETSIGINFO,
    PTRACE_GETEVENTMSG,
    PTRACE_GET_SYSCALL_INFO,
    GET_RSEQ_CONFIGURATION,
    GET_SYSCALL_USER_DISPATCH,
};
static const int map_commands[] = {BPF_MAP_LOOKUP_ELEM, BPF_MAP_UPDATE_ELEM, BPF_MAP_DELETE_ELEM,
                                   BPF_MAP_LOOKUP_AND_DELETE_BATCH};

static uint64_t bytes_of(pid_t pid, PageKind kind)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
    g_autofree char *text = NULL;
    uint64_t pages = 0;
    char *next = g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
    for (PageKind column = 0; next && column <= kind; column++)
        pages = g_ascii_strtoull(next, &next, 10);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t sandbox_private_bytes(pid_t pid)
{
    uint64_t shared = bytes_of(pid, PAGES_SHARED), resident = bytes_of(pid, PAGES_RESIDENT);
    return resident > shared ? resident - shared : 0;
}

/* A core file would hold the sampled stacks. */
static bool set_limits(uint64_t memory_bytes)
{
    rlim_t data = bytes_of(getpid(), PAGES_DATA) + memory_bytes;
    struct rlimit present;
    getrlimit(RLIMIT_DATA, &present);
    data = MIN(data, present.rlim_max);
    return setrlimit(RLIMIT_DATA, &(struct rlimit){data, data}) == 0 &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0;
}

/* Root in a user namespace that maps no other user has no one else to become. It is still left
 * with only the capabilities and calls that are named below. */
static bool leave_root(void)
{
    if (geteuid() != 0)
        return true;
    if (prctl(PR_SET_KEEPCAPS, 1) == 0 && setresgid(USER_NOBODY, USER_NOBODY, USER_NOBODY) == 0 &&
        setgroups(0, NULL) == 0 && setresuid(USER_NOBODY, USER_NOBODY, USER_NOBODY) == 0)
        return true;
    return errno == EINVAL || errno == EPERM;
}

/* To trace another user's process, open its files in /proc, end its copy, and schedule that. */
static const cap_value_t for_probes[] = {CAP_SYS_PTRACE, CAP_DAC_OVERRIDE, CAP_KILL, CAP_SYS_NICE};

/* With only some of them, a program could be stopped for a copy that could not be ended. */
static bool holds_all_for_probes(void)
{
    cap_t present = cap_get_proc();
    cap_flag_value_t is_held = CAP_SET;
    for (size_t i = 0; is_held && i < G_N_ELEMENTS(for_probes); i++)
        cap_get_flag(present, for_probes[i], CAP_PERMITTED, &is_held);
    cap_free(present);
    return is_held;
}

static bool drop_capabilities(bool may_probe)
{
    cap_t kept = cap_init();
    if (may_probe && holds_all_for_probes()) {
        cap_set_flag(kept, CAP_PERMITTED, G_N_ELEMENTS(for_probes), for_probes, CAP_SET);
        cap_set_flag(kept, CAP_EFFECTIVE, G_N_ELEMENTS(for_probes), for_probes, CAP_SET);
    }
    bool is_dropped = cap_set_proc(kept) == 0;
    cap_free(kept);
    return is_dropped;
}

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, condition);
}

static int allow_probing(scmp_filter_ctx filter)
{
    int failure = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(probing_calls); i++)
        failure |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, probing_calls[i], 0);
    for (size_t i = 0; i < G_N_ELEMENTS(tracing_requests); i++)
        failure |= allow_if(filter, SCMP_SYS(ptrace), SCMP_A0(SCMP_CMP_EQ, tracing_requests[i], 0));
    /* O_RDWR is for /proc/PID/mem. A filter cannot see the path. */
    const uint64_t changing = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | (O_TMPFILE & ~O_DIRECTORY);
    return failure | allow_if(filter, SCMP_SYS(openat), SCMP_A2(SCMP_CMP_MASKED_EQ, changing, 0)) |
           allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFL, 0)) |
           allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_SETFL, 0)) |
           allow_if(filter, SCMP_SYS(kill), SCMP_A1(SCMP_CMP_EQ, SIGKILL, 0)) |
           allow_if(filter, SCMP_SYS(sched_setscheduler), SCMP_A1(SCMP_CMP_EQ, SCHED_OTHER, 0));
}

static bool filter_calls(bool may_probe)
{
    const uint64_t ioctl_type = _IOC_TYPEMASK << _IOC_TYPESHIFT;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int failure = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(plain_calls); i++)
        failure |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    if (may_probe)
        failure |= allow_probing(filter);
    for (size_t i = 0; i < G_N_ELEMENTS(map_commands); i++)
        failure |= allow_if(filter, SCMP_SYS(bpf), SCMP_A0(SCMP_CMP_EQ, map_commands[i], 0));
    failure |=
        allow_if(filter, SCMP_SYS(ioctl),
                 SCMP_A1(SCMP_CMP_MASKED_EQ, ioctl_type, PERF_EVENT_IOC_ENABLE & ioctl_type));
    failure |= allow_if(filter, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, getpid(), 0));
    failure |= allow_if(filter, SCMP_SYS(prctl), SCMP_A0(SCMP_CMP_EQ, PR_SET_NAME, 0));
    failure |=
        allow_if(filter, SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
    /* A filter cannot see clone3's flags, and this answer makes the C library use clone. */
    failure |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    failure = failure ? -EINVAL : seccomp_load(filter);
    seccomp_release(filter);
    errno = -failure;
    return !failure;
}

bool sandbox_enter(const SandboxOptions *options, GError **error)
{
    /* A change of user clears the signal, so it is set afterwards. */
    return (set_limits(options->memory_bytes) && leave_root() &&
            drop_capabilities(options->may_probe) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
            prctl(PR_SET_DUMPABLE, 0) == 0 && filter_calls(options->may_probe)) ||
           agent_fail(error,
                      "cannot confine the analysis process (%s); the agent needs a kernel with "
                      "seccomp filters",
                      g_strerror(errno));
}

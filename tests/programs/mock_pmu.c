/* A library to preload that plays a PMU with software events: a cycle is a nanosecond, and an
 * instruction or a cache miss is a page fault. It acts only where MOCK_PMU is set, and the words in
 * that variable choose its faults:
 *
 *   skid             a kernel sample leaks in at each switch (as root, and with before-6.12)
 *   paranoid         as on Debian's kernel, every event takes CAP_SYS_ADMIN
 *   cold             cycles come at a third of the rate while a process counts its own
 *   silent           cycles are counted but never interrupt
 *   no-period        an event of cycles that would interrupt is refused
 *   no-instructions  instructions are refused
 *   before-6.12      samples cannot read an inherited group
 *   processors=N     the machine has so many, and nothing runs on the made-up ones
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static int cold_fd = -1;
/* Found early, before the agent's sandbox hides the machine. */
static long real_processors;
static long (*real_syscall)(long, ...);

__attribute__((constructor)) static void find_real_machine(void)
{
    real_syscall = NEXT(syscall);
    real_processors = sysconf(_SC_NPROCESSORS_CONF);
}

static const char *fault(const char *name)
{
    const char *faults = getenv("MOCK_PMU");
    return faults ? strstr(faults, name) : NULL;
}

static int is_administrator(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}};
    real_syscall(SYS_capget, &header, held);
    return held[0].effective >> CAP_SYS_ADMIN & 1;
}

static int refusal(const struct perf_event_attr *attr)
{
    if (fault("paranoid") && !is_administrator())
        return EACCES;
    if (fault("before-6.12") && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ))
        return EINVAL;
    if (attr->type != PERF_TYPE_HARDWARE)
        return 0;
    if (fault("no-period") && attr->sample_period)
        return EOPNOTSUPP;
    return fault("no-instructions") && (uint32_t)attr->config == PERF_COUNT_HW_INSTRUCTIONS ? ENOENT
                                                                                            : 0;
}

static long open_event(struct perf_event_attr attr, pid_t tid, int cpu, int group, long flags)
{
    int failure = refusal(&attr);
    if (failure) {
        errno = failure;
        return -1;
    }
    int is_cycles =
        attr.type == PERF_TYPE_HARDWARE && (uint32_t)attr.config == PERF_COUNT_HW_CPU_CYCLES;
    if (attr.type == PERF_TYPE_HARDWARE) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = is_cycles ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
    }
    if (is_cycles && attr.sample_period && fault("silent"))
        attr.sample_period = INT64_MAX / 4;
    if (attr.context_switch && fault("skid")) {
        attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        attr.sample_period = 1;
        attr.exclude_kernel = 0;
    }
    if (cpu >= real_processors) {
        cpu %= (int)real_processors;
        attr.config = PERF_COUNT_SW_DUMMY;
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.context_switch = 0;
    }
    long fd = real_syscall(SYS_perf_event_open, &attr, tid, cpu, group, flags);
    if (is_cycles && tid == 0 && !attr.disabled && group < 0 && fault("cold"))
        cold_fd = (int)fd;
    return fd;
}

/* It reads arguments that may not have been passed, as the C library's does. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (!real_syscall)
        find_real_machine();
    if (number == SYS_perf_event_open && fault(""))
        return open_event(*(struct perf_event_attr *)words[0], (pid_t)words[1], (int)words[2],
                          (int)words[3], words[4]);
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t length = syscall(SYS_read, fd, buffer, size);
    if (fd == cold_fd && length > 0) {
        *(uint64_t *)buffer /= 3;
        cold_fd = -1;
    }
    return length;
}

struct _GError;

int g_file_get_contents(const char *path, char **text, size_t *length, struct _GError **error)
{
    if (fault("paranoid") && strcmp(path, "/proc/sys/kernel/perf_event_paranoid") == 0)
        return asprintf(text, "3") > 0;
    const char *count = fault("processors=");
    if (count && strcmp(path, "/sys/devices/system/cpu/online") == 0)
        return asprintf(text, "0-%d", atoi(strchr(count, '=') + 1) - 1) > 0;
    return NEXT(g_file_get_contents)(path, text, length, error);
}

/* Runs a copy under PTRACE_SYSEMU, so that the kernel performs none of its system calls, until a
 * breakpoint, a system call, a fault, or the first tick of its timer after the deadline. No signal
 * is ever delivered. A breakpoint is an int3, which is lifted for one step to pass it. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

#include <unistd.h>

enum { MEMORY_CHECK_US = 20000 };

void copy_follow_processors(Snapshot *copy)
{
    cpu_set_t ours;
    if (sched_getaffinity(0, sizeof ours, &ours) == 0 && !CPU_EQUAL(&ours, &copy->processors)) {
        sched_setaffinity(copy->pid, sizeof ours, &ours);
        copy->processors = ours;
    }
}

static Stop end_because(const char *reason)
{
    return (Stop){.kind = STOP_END, .reason = g_intern_static_string(reason)};
}

static bool is_short_of_memory(Snapshot *copy, int64_t now_us)
{
    if (now_us - copy->memory_checked_us < MEMORY_CHECK_US)
        return false;
    if (spare_memory(copy->pid) <= 0)
        return true;
    copy->memory_checked_us = now_us;
    return false;
}

/* As opposed to a signal that someone sent. */
static bool is_trap_or_fault(const Snapshot *copy, int stop, siginfo_t *signal)
{
    return (stop == SIGTRAP || stop == SIGSEGV || stop == SIGBUS || stop == SIGILL ||
            stop == SIGFPE || stop == SIGSYS) &&
           ptrace(PTRACE_GETSIGINFO, copy->pid, 0, signal) == 0 && signal->si_code > 0;
}

static Stop explain_signal(Snapshot *copy, const siginfo_t *signal)
{
    uint64_t address = GPOINTER_TO_SIZE(signal->si_addr);
    if (signal->si_signo == SIGTRAP && breakpoints_find(copy, copy->registers.rip - 1, NULL)) {
        copy->registers.rip--;
        return (Stop){.kind = STOP_BREAKPOINT};
    }
    if (signal->si_signo == SIGSEGV && ranges_overlap(copy->missing, address, 1))
        return end_because("it used memory that a fork does not copy");
    if (signal->si_signo == SIGSEGV && ranges_overlap(copy->still_shared, address, 1))
        return end_because("it wrote to a large shared mapping");
    return (Stop){.kind = STOP_SIGNAL, .signal = signal->si_signo, .fault_address = address};
}

/* With `is_step`, it runs one instruction and gives STOP_TIME. */
static Stop resume(Snapshot *copy, bool is_step, int64_t deadline_us)
{
    uint64_t start = copy->registers.rip;
    for (;;) {
        ptrace(is_step ? PTRACE_SYSEMU_SINGLESTEP : PTRACE_SYSEMU, copy->pid, 0, 0);
        int stop = tracee_wait(copy->pid);
        if (stop == TRACEE_GONE || ptrace(PTRACE_GETREGS, copy->pid, 0, &copy->registers) != 0)
            return end_because("the copy was killed");
        if (stop == SYSTEM_CALL_STOP)
            return (Stop){.kind = STOP_SYSTEM_CALL};
        siginfo_t signal;
        bool is_own = is_trap_or_fault(copy, stop, &signal);
        bool has_stepped = is_step && is_own && stop == SIGTRAP && signal.si_code == TRAP_TRACE;
        if (is_own && !has_stepped)
            return explain_signal(copy, &signal);
        int64_t now_us = g_get_monotonic_time();
        if (is_short_of_memory(copy, now_us))
            return end_because("memory ran short");
        if (is_step ? has_stepped && (copy->registers.rip != start || now_us >= deadline_us)
                    : now_us >= deadline_us)
            return (Stop){.kind = STOP_TIME};
    }
}

Stop snapshot_run(Snapshot *snapshot, double seconds)
{
    if (snapshot->live)
        return snapshot->live->run(snapshot);
    struct user_regs_struct *registers = &snapshot->registers;
    int64_t now_us = g_get_monotonic_time();
    int64_t deadline_us = now_us + (int64_t)(MIN(seconds, 1e6) * G_USEC_PER_SEC);
    if (is_short_of_memory(snapshot, now_us))
        return end_because("memory ran short");
    copy_follow_processors(snapshot);
    registers->orig_rax = UINT64_MAX;
    if (!snapshot->gadget || ptrace(PTRACE_SETREGS, snapshot->pid, 0, registers) != 0)
        return end_because("the copy was killed");

    Stop stop = {.kind = STOP_TIME};
    uint64_t start = registers->rip;
    uint8_t byte;
    if (start != snapshot->owed_breakpoint && breakpoints_find(snapshot, start, &byte)) {
        copy_poke(snapshot, start, byte);
        stop = resume(snapshot, true, deadline_us);
        copy_poke(snapshot, start, INT3);
        if (stop.kind == STOP_TIME && registers->rip == start)
            return stop; /* within a string instruction */
    }
    if (stop.kind == STOP_TIME)
        stop = resume(snapshot, false, deadline_us);
    if (stop.kind == STOP_SYSTEM_CALL)
        stop = system_calls_serve(snapshot);

    /* The next run would step over a breakpoint that this one has only just reached. */
    bool has_reached_one = breakpoints_find(snapshot, registers->rip, NULL);
    snapshot->owed_breakpoint =
        has_reached_one && stop.kind == STOP_SYSTEM_CALL ? registers->rip : 0;
    if (has_reached_one && stop.kind == STOP_TIME)
        stop.kind = STOP_BREAKPOINT;
    return stop;
}

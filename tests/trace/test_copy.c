/* Running a snapshot: what a copy can do, and how it is kept from the world. */
#include "tests/support/copied.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

static Snapshot *take_past_gate(Copied program)
{
    Snapshot *copy = copied_take_at_gate(program);
    snapshot_registers(copy)->r12 = 1;
    return copy;
}

static Stop next_stop(Snapshot *copy)
{
    return snapshot_run(copy, INFINITY);
}

/* What the copy prints, and then why it ends. */
static const char *transcript(Snapshot *copy)
{
    const char *text = "";
    Stop stop;
    while ((stop = next_stop(copy)).kind == STOP_SYSTEM_CALL) {
        char bytes[128] = {0};
        if (g_str_equal(stop.call.name, "write") && stop.call.descriptor == STDOUT_FILENO)
            snapshot_read(copy, stop.call.read.address, bytes, stop.call.read.size);
        text = format_text("%s%s", text, bytes);
    }
    ck_assert_int_eq(stop.kind, STOP_END);
    return format_text("%s[%s]", text, stop.reason);
}

START_TEST(a_copy_reads_files_privately_and_writes_none)
{
    static const char expected[] = "34567 0123456789 -1 3 1 0 3\n";
    become_ordinary_user();
    Copied program = copied_start("files", _i);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    ck_assert_str_eq(transcript(copy), format_text("%s[the program ended]", expected));
    ck_assert_str_eq(read_file("output"), "");
    ck_assert_int_ne(access("made", F_OK), 0);
    ck_assert_str_eq(copied_release(program), expected);
}
END_TEST

static const struct {
    const char *program, *copy_says, *program_says;
} ENDINGS[] = {
    {"reads_pipe", "[it called `read`]", "x\n"},
    {"opens_fifo", "[it called `openat`]", NULL},
    {"rereads_output", "[it called `read`]", NULL},
    {"waits_for_lock", "[it called `futex`]", NULL},
    {"calls_as_32_bit", "[it called `unlink`]", NULL},
    {"shares", "a0lb1[it wrote to a large shared mapping]", "a0lb1m\n"},
    {"dont_fork", "[it used memory that a fork does not copy]", "p\n"},
    {"wipes_on_fork", "[it used memory that a fork does not copy]", "p\n"},
};

START_TEST(a_copy_ends_before_it_does_harm_or_goes_wrong)
{
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    Copied program = copied_start(ENDINGS[_i].program, CHILD);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    ck_assert_str_eq(transcript(copy), ENDINGS[_i].copy_says);
    ck_assert_str_eq(read_file("input"), "0123456789");
    if (ENDINGS[_i].program_says)
        ck_assert_str_eq(copied_release(program), ENDINGS[_i].program_says);
    else
        copied_discard(program);
}
END_TEST

START_TEST(a_copy_holds_no_pipe_or_lock_and_is_expendable)
{
    Copied program = copied_start("holds_lock", _i);
    g_autoptr(Snapshot) copy = copied_take_at_gate(program);
    ck_assert_str_eq(copied_release(program), ""); /* which reads the pipe to its end */
    ck_assert_int_eq(flock(open("input", O_RDONLY), LOCK_EX | LOCK_NB), 0);

    pid_t pid = snapshot_pid(copy);
    struct rlimit core;
    ck_assert_int_eq(prlimit(pid, RLIMIT_CORE, NULL, &core), 0);
    ck_assert_uint_eq(core.rlim_max, 0);
    ck_assert_int_eq(getpgid(pid), pid);
    ck_assert_int_eq(getpriority(PRIO_PROCESS, (id_t)pid), getpriority(PRIO_PROCESS, 0));
    ck_assert_str_eq(read_file(format_text("/proc/%d/oom_score_adj", pid)), "1000\n");
    ck_assert_int_eq(status_field(pid, "Seccomp_filters:"),
                     status_field(getpid(), "Seccomp_filters:") + 1);

    cpu_set_t ours = {0}, theirs;
    CPU_SET(sched_getcpu(), &ours);
    sched_setaffinity(0, sizeof ours, &ours);
    kill(pid, SIGINT);
    kill(pid, SIGSTOP);
    kill(pid, SIGSEGV);
    ck_assert_int_eq(snapshot_run(copy, 0.003).kind, STOP_TIME);
    sched_getaffinity(pid, sizeof theirs, &theirs);
    ck_assert(CPU_EQUAL(&ours, &theirs));
    kill(pid, SIGKILL);
    ck_assert_str_eq(transcript(copy), "[the copy was killed]");
}
END_TEST

static SystemCall next_call(Snapshot *copy, const char *name, int descriptor)
{
    Stop stop = next_stop(copy);
    ck_assert_int_eq(stop.kind, STOP_SYSTEM_CALL);
    ck_assert_str_eq(stop.call.name, name);
    ck_assert_int_eq(stop.call.opens, g_str_equal(name, "openat"));
    ck_assert_int_eq(stop.call.descriptor,
                     stop.call.opens ? (int)snapshot_registers(copy)->rax : descriptor);
    return stop.call;
}

static void assert_range(ByteRange range, uint64_t address, uint64_t size)
{
    ck_assert_uint_eq(range.address, address);
    ck_assert_uint_eq(range.size, size);
}

START_TEST(calls_say_what_they_touched)
{
    Copied program = copied_start("calls", CHILD);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    uint64_t buffer = snapshot_registers(copy)->r14;
    SystemCall call = next_call(copy, "mmap", -1);
    uint64_t block = snapshot_registers(copy)->rax;
    assert_range(call.remapped, block, PAGE + PAGE);
    assert_range(next_call(copy, "mremap", -1).remapped, block + PAGE, PAGE);
    assert_range(next_call(copy, "munmap", -1).remapped, block, PAGE);
    call = next_call(copy, "openat", -1);
    assert_range(call.read, buffer, sizeof "input");
    int file = call.descriptor;
    assert_range(next_call(copy, "read", file).written, buffer + 8, 10);
    call = next_call(copy, "writev", STDERR_FILENO);
    ck_assert_uint_eq(snapshot_registers(copy)->rax, 5);
    ck_assert_uint_eq(call.also_read_count, 2);
    assert_range(call.also_read[0], buffer, 2);
    assert_range(call.also_read[1], buffer + 8, 3);
    next_call(copy, "close", file);
    ck_assert_str_eq(transcript(copy), "[it called `unlink`]");
    ck_assert_str_eq(transcript(copy), "[it called `unlink`]");
    ck_assert_int_eq(access("input", F_OK), 0);
    copied_discard(program);
}
END_TEST

/* Or a copy that is taken at launch would load its libraries elsewhere than the program. */
START_TEST(a_copy_adds_no_mapping_among_the_programs)
{
    Copied program = copied_start("calls", CHILD);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    const char *ours = read_file(format_text("/proc/%d/maps", snapshot_pid(copy))),
               *theirs = read_file(format_text("/proc/%d/maps", program.pid));
    g_auto(GStrv) lines = g_strsplit(strstr(ours, "\n7") + 1, "\n", -1);
    for (char **line = lines; **line; line++)
        assert_contains(theirs, format_text("%.25s", *line));
    copied_discard(program);
}
END_TEST

static uint64_t word_at(Snapshot *copy, uint64_t address)
{
    uint64_t word;
    ck_assert_uint_eq(snapshot_read(copy, address, &word, sizeof word), sizeof word);
    return word;
}

static void assert_breaks_at(Snapshot *copy, uint64_t address)
{
    ck_assert_int_eq(next_stop(copy).kind, STOP_BREAKPOINT);
    ck_assert_uint_eq(snapshot_registers(copy)->rip, address);
}

START_TEST(breakpoints_are_each_hit_once_and_frozen_memory_stays)
{
    Copied program = copied_start("counts", _i);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    uint64_t nop = snapshot_registers(copy)->r14 + 5, counter = snapshot_registers(copy)->r15;
    uint64_t code = word_at(copy, nop);
    /* On, before and after a system call; one twice; and one where there is no memory. */
    const uint64_t addresses[] = {nop, nop + 1, nop + 3, nop, 8};
    g_autoptr(Snapshot) frozen = NULL;
    for (uint64_t i = 0; i < 50; i++) {
        snapshot_set_breakpoints(copy, addresses, G_N_ELEMENTS(addresses));
        assert_breaks_at(copy, nop);
        assert_breaks_at(copy, nop + 1);
        next_call(copy, "getpid", -1);
        ck_assert_int_eq(snapshot_registers(copy)->rax, program.pid);
        assert_breaks_at(copy, nop + 3);
        ck_assert_uint_eq(word_at(copy, counter), i);
        if (i == 20)
            frozen = snapshot_freeze(copy);
    }
    ck_assert_uint_eq(word_at(copy, nop), code);
    snapshot_set_breakpoints(copy, NULL, 0);
    ck_assert_str_eq(transcript(copy), "[the program ended]");
    ck_assert_uint_eq(word_at(copy, counter), 100);
    g_clear_pointer(&copy, snapshot_free);
    ck_assert_uint_eq(word_at(frozen, counter), 20);
    ck_assert_uint_eq(word_at(frozen, nop), code);
    ck_assert(snapshot_is_copy(snapshot_pid(frozen)) && !snapshot_is_copy(program.pid));
    copied_discard(program);
}
END_TEST

START_TEST(a_copy_runs_code_that_we_map)
{
    /* mov [rdi], rsi; int3; mov [rdi + PAGE], rsi */
    static const char code[] = "\x48\x89\x37\xcc\x48\x89\xb7\x00\x10\x00\x00";
    const uint64_t base = UINT64_C(1) << 40, size = PAGE + PAGE;
    Copied program = copied_start("quiet", CHILD);
    g_autoptr(Snapshot) copy = copied_take(program);
    int memory = memfd_create("code", 0);
    ck_assert(ftruncate(memory, (off_t)size) == 0 && write(memory, code, sizeof code) > 0);
    ck_assert(snapshot_map(copy, memory, base, size));
    ck_assert(!snapshot_map(copy, memory, base, size));
    ck_assert(snapshot_protect(copy, base + PAGE, PAGE, PROT_NONE));
    struct user_regs_struct *registers = snapshot_registers(copy);
    registers->rip = base;
    registers->rdi = base + 64;
    registers->rsi = 'x';
    ck_assert_int_eq(next_stop(copy).signal, SIGTRAP);
    char stored[8];
    ck_assert(pread(memory, stored, 1, 64) == 1 && *stored == 'x');
    Stop stop = next_stop(copy);
    ck_assert(stop.kind == STOP_SIGNAL && stop.signal == SIGSEGV);
    ck_assert_uint_eq(stop.fault_address, base + PAGE + 64);
    ck_assert_uint_eq(registers->rip, base + 4);
    ck_assert_uint_eq(snapshot_read(copy, base + PAGE - 3, stored, sizeof stored), 3);
    copied_discard(program);
}
END_TEST

START_TEST(copies_yield_when_memory_is_short)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        skip_as_refused(CAP_SYS_ADMIN, "a mount namespace");
    Copied program = copied_start("quiet", CHILD);
    ck_assert_double_eq_tol(snapshot_cost(program.pid), 0.001, 0.001);
    g_autoptr(Snapshot) copy = copied_take_at_gate(program);
    const char *full = write_file("meminfo", "MemTotal: 1000000 kB\nMemAvailable: 99000 kB\n");
    ck_assert_int_eq(mount(full, "/proc/meminfo", NULL, MS_BIND, NULL), 0);
    ck_assert(isinf(snapshot_cost(program.pid)));
    ck_assert_ptr_null(snapshot_freeze(copy));
    ck_assert_str_eq(transcript(copy), "[memory ran short]");
    copied_discard(program);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_copy_reads_files_privately_and_writes_none, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, a_copy_ends_before_it_does_harm_or_goes_wrong, 0,
                        G_N_ELEMENTS(ENDINGS));
    tcase_add_loop_test(tests, a_copy_holds_no_pipe_or_lock_and_is_expendable, 0, KINSHIP_COUNT);
    tcase_add_test(tests, calls_say_what_they_touched);
    tcase_add_test(tests, a_copy_adds_no_mapping_among_the_programs);
    tcase_add_loop_test(tests, breakpoints_are_each_hit_once_and_frozen_memory_stays, 0,
                        KINSHIP_COUNT);
    tcase_add_test(tests, a_copy_runs_code_that_we_map);
    tcase_add_test(tests, copies_yield_when_memory_is_short);
}

/* Snapshots of the programs in programs/copied.c: what the program notices, and what a copy can do.
 */
#include "sampler/perf/perf_source.h"
#include "sampler/subject.h"
#include "tests/support/harness.h"
#include "trace/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_GATE = 0x6a7e, PAGE = 4096, NOBODY = 65534, EXIT_STATUS = 7 };
/* Whether the program is our child decides how its copy is made. */
typedef enum { CHILD, GRANDCHILD, KINSHIP_COUNT } Kinship;

static const char NOTHING_NOTICED[] = "children -1, SIGCHLD 0, mask 1, queued 0\n";

typedef struct {
    pid_t child, pid, tid;
    FILE *output;
} Program;

/* Compiled once, into the directory that holds every test's own. */
static const char *program_path(void)
{
    const char *path = scratch_path("../copied");
    if (access(path, X_OK) != 0)
        rename(compile_file("cc", "-O1 -w -no-pie -fno-pie -pthread -ldl",
                            source_path("tests/programs/copied.c")),
               path);
    return path;
}

static long status_field(pid_t pid, const char *name)
{
    const char *status = read_file(format_text("/proc/%d/status", pid));
    return strtol(strstr(status, name) + strlen(name), NULL, 10);
}

static pid_t read_pid(FILE *output)
{
    char line[16];
    ck_assert(fgets(line, sizeof line, output));
    return (pid_t)strtol(line, NULL, 10);
}

static void spawn(const char *name, Kinship kinship, int output, pid_t *child)
{
    const char *argv[] = {"/bin/sh", "-c", "\"$@\"; exit $?", "sh", program_path(), name, NULL};
    const char **command = kinship == CHILD ? argv + 4 : argv;
    *child = fork();
    if (*child == 0) {
        dup2(output, STDOUT_FILENO);
        execv(*command, (char **)command);
        _exit(EXIT_FAILURE);
    }
}

static Program start(const char *name, Kinship kinship)
{
    write_file("input", "0123456789");
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    Program program = {.output = fdopen(ends[0], "r")};
    spawn(name, kinship, ends[1], &program.child);
    close(ends[1]);
    program.tid = read_pid(program.output);
    if (program.tid == 0)
        skip_test("this machine cannot run %s", name);
    program.pid = (pid_t)status_field(program.tid, "\nTgid:");
    return program;
}

static const char *read_to_end(FILE *output)
{
    char text[256] = {0};
    ck_assert_uint_lt(fread(text, 1, sizeof text - 1, output), sizeof text - 1);
    fclose(output);
    return format_text("%s", text);
}

static const char *await_output(Program program)
{
    const char *output = read_to_end(program.output);
    int status;
    ck_assert_int_eq(waitpid(program.child, &status, 0), program.child);
    ck_assert_int_eq(status, W_EXITCODE(EXIT_STATUS, 0));
    return output;
}

static const char *release(Program program)
{
    kill(program.pid, SIGUSR1);
    return await_output(program);
}

static void discard(Program program)
{
    kill(program.child, SIGKILL);
    kill(program.pid, SIGKILL);
    waitpid(program.child, NULL, 0);
    fclose(program.output);
}

static Snapshot *take(Program program)
{
    for (;;) {
        g_autoptr(GError) error = NULL;
        Snapshot *copy = snapshot_take(program.pid, program.tid, &error);
        if (copy)
            return copy;
        ck_assert_msg(error->code == SNAPSHOT_ERROR_BUSY, "%s", error->message);
    }
}

static Snapshot *take_at_gate(Program program)
{
    for (;;) {
        g_autoptr(Snapshot) copy = take(program);
        if (snapshot_registers(copy)->r13 == AT_GATE)
            return g_steal_pointer(&copy);
        g_usleep(100);
    }
}

static Snapshot *take_past_gate(Program program)
{
    Snapshot *copy = take_at_gate(program);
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

static void become_ordinary_user(void)
{
    program_path();
    if (geteuid() == 0)
        ck_assert(chown(".", NOBODY, NOBODY) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    prctl(PR_SET_DUMPABLE, 1);
}

START_TEST(the_program_notices_nothing)
{
    enum { SNAPSHOTS = 40 };
    become_ordinary_user();
    Program program = start(_i < KINSHIP_COUNT ? "quiet" : "threaded", _i % KINSHIP_COUNT);
    for (int i = 0; i < SNAPSHOTS; i++) {
        sigqueue(program.pid, SIGRTMIN, (union sigval){0});
        Snapshot *copy = take(program);
        sigqueue(program.pid, SIGRTMIN, (union sigval){0});
        snapshot_free(copy);
    }
    ck_assert_str_eq(release(program), "children -1, SIGCHLD 0, mask 1, queued 80\n");
}
END_TEST

START_TEST(no_call_is_interrupted_or_cut_short)
{
    write_file("go on", "");
    Program program = start("blocking", CHILD);
    for (int i = 0; i < 20; i++)
        snapshot_free(take(program));
    unlink("go on");
    ck_assert_str_eq(await_output(program), "disturbed 0\n");
}
END_TEST

static void *stop_and_continue(void *pid)
{
    for (int i = 0; i < 50; i++) {
        kill(*(pid_t *)pid, SIGSTOP);
        g_usleep(50);
        kill(*(pid_t *)pid, SIGCONT);
        g_usleep(300);
    }
    kill(*(pid_t *)pid, SIGSTOP);
    return NULL;
}

static bool is_stopped(pid_t pid)
{
    return strstr(read_file(format_text("/proc/%d/status", pid)), "State:\tT");
}

START_TEST(job_control_passes_through)
{
    Program program = start("quiet", _i);
    GThread *thread = g_thread_new("job control", stop_and_continue, &program.pid);
    for (int i = 0; i < 30; i++)
        snapshot_free(snapshot_take(program.pid, program.pid, NULL));
    g_thread_join(thread);
    while (!is_stopped(program.pid))
        g_usleep(100);
    kill(program.pid, SIGCONT);
    ck_assert_str_eq(release(program), NOTHING_NOTICED);
}
END_TEST

G_GNUC_NORETURN static void record_until_killed(Kinship kinship, const int ends[2], int ready)
{
    pid_t child;
    spawn("quiet", kinship, ends[1], &child);
    pid_t pid = read_pid(fdopen(ends[0], "r"));
    if (write(ready, &pid, sizeof pid) != sizeof pid)
        _exit(EXIT_FAILURE);
    for (;;) {
        g_autoptr(Snapshot) copy = snapshot_take(pid, pid, NULL);
        if (copy) {
            /* If it got loose, it would print. */
            snapshot_registers(copy)->r12 = 1;
            snapshot_free(snapshot_freeze(copy));
            next_stop(copy);
        }
    }
}

START_TEST(a_killed_recorder_harms_nothing)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    program_path();
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    for (int kills = 0; kills < 100; kills++) {
        int ends[2], ready[2];
        ck_assert(pipe2(ends, O_CLOEXEC) == 0 && pipe2(ready, O_CLOEXEC) == 0);
        pid_t recorder = fork(), pid;
        if (recorder == 0)
            record_until_killed(_i, ends, ready[1]);
        close(ends[1]);
        close(ready[1]);
        ck_assert_int_eq(read(ready[0], &pid, sizeof pid), sizeof pid);
        close(ready[0]);
        /* The pause comes first and is short, so half of the kills aim at it. */
        g_usleep((gulong)g_rand_int_range(random, 0, kills % 2 ? 600 : 5000));
        kill(recorder, SIGKILL);
        waitpid(recorder, NULL, 0);
        kill(pid, SIGUSR1);
        ck_assert_str_eq(read_to_end(fdopen(ends[0], "r")), NOTHING_NOTICED);
        while (waitpid(-1, NULL, __WALL) > 0) { /* for ever, if a copy lives on */
        }
    }
}
END_TEST

static GError *first_error_but_busy(pid_t pid)
{
    GError *error = NULL;
    do {
        g_clear_error(&error);
        snapshot_free(snapshot_take(pid, pid, &error));
    } while (!error || error->code == SNAPSHOT_ERROR_BUSY);
    return keep(error, (GDestroyNotify)g_error_free);
}

START_TEST(an_exec_or_exit_is_no_refusal)
{
    become_ordinary_user();
    write_file("go on", "");
    Program program = start("execs", _i);
    for (int i = 0; i < 20; i++)
        snapshot_free(take(program));
    unlink("go on");
    ck_assert_int_eq(first_error_but_busy(program.pid)->code, SNAPSHOT_ERROR_GONE);
    ck_assert_str_eq(await_output(program), "");
}
END_TEST

static const struct {
    const char *program, *reason;
} REFUSALS[] = {
    {"filtered", "the program has its own seccomp filter"},
    {"traced", "the program has a debugger or other tracer"},
    {"adopts", "the program adopts orphans, as init does"},
    {"unshares", "the program heads a PID namespace"},
    {"runs_32_bit", "the program runs 32-bit code"},
};

START_TEST(some_programs_are_refused)
{
    Program program = start(REFUSALS[_i].program, GRANDCHILD);
    const GError *error = first_error_but_busy(program.pid);
    ck_assert_int_eq(error->code, SNAPSHOT_ERROR_REFUSED);
    ck_assert_str_eq(error->message, REFUSALS[_i].reason);
    discard(program);
}
END_TEST

START_TEST(another_users_program_is_refused)
{
    skip_without_root();
    Program program = start("quiet", CHILD);
    ck_assert_int_eq(seteuid(NOBODY), 0);
    const GError *error = first_error_but_busy(program.pid);
    ck_assert_int_eq(seteuid(0), 0);
    prctl(PR_SET_DUMPABLE, 1);
    ck_assert_int_eq(error->code, SNAPSHOT_ERROR_REFUSED);
    ck_assert_str_eq(release(program), NOTHING_NOTICED);
}
END_TEST

START_TEST(a_filter_that_we_share_is_not_the_programs_own)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    ck_assert_int_eq(seccomp_load(filter), 0);
    seccomp_release(filter);
    Program program = start("quiet", CHILD);
    snapshot_free(take(program));
    ck_assert_str_eq(release(program), NOTHING_NOTICED);
}
END_TEST

START_TEST(a_sleeping_thread_is_busy_and_a_dead_one_gone)
{
    Program program = start("asleep", CHILD);
    while (!strstr(read_file(format_text("/proc/%d/status", program.pid)), "State:\tS"))
        g_usleep(100);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(snapshot_take(program.pid, program.pid, &error));
    ck_assert_int_eq(error->code, SNAPSHOT_ERROR_BUSY);
    kill(program.pid, SIGUSR1);
    ck_assert_int_eq(first_error_but_busy(program.pid)->code, SNAPSHOT_ERROR_GONE);
    ck_assert_str_eq(await_output(program), "");
}
END_TEST

START_TEST(a_copy_reads_files_privately_and_writes_none)
{
    static const char expected[] = "34567 0123456789 -1 3 1 0 3\n";
    become_ordinary_user();
    Program program = start("files", _i);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    ck_assert_str_eq(transcript(copy), format_text("%s[the program ended]", expected));
    ck_assert_str_eq(read_file("output"), "");
    ck_assert_int_ne(access("made", F_OK), 0);
    ck_assert_str_eq(release(program), expected);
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
    Program program = start(ENDINGS[_i].program, CHILD);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    ck_assert_str_eq(transcript(copy), ENDINGS[_i].copy_says);
    ck_assert_str_eq(read_file("input"), "0123456789");
    if (ENDINGS[_i].program_says)
        ck_assert_str_eq(release(program), ENDINGS[_i].program_says);
    else
        discard(program);
}
END_TEST

START_TEST(a_copy_holds_no_pipe_or_lock_and_is_expendable)
{
    Program program = start("holds_lock", _i);
    g_autoptr(Snapshot) copy = take_at_gate(program);
    ck_assert_str_eq(release(program), ""); /* which reads the pipe to its end */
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
    Program program = start("calls", CHILD);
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
    discard(program);
}
END_TEST

/* Or a copy that is taken at launch would load its libraries elsewhere than the program. */
START_TEST(a_copy_adds_no_mapping_among_the_programs)
{
    Program program = start("calls", CHILD);
    g_autoptr(Snapshot) copy = take_past_gate(program);
    const char *ours = read_file(format_text("/proc/%d/maps", snapshot_pid(copy))),
               *theirs = read_file(format_text("/proc/%d/maps", program.pid));
    g_auto(GStrv) lines = g_strsplit(strstr(ours, "\n7") + 1, "\n", -1);
    for (char **line = lines; **line; line++)
        assert_contains(theirs, format_text("%.25s", *line));
    discard(program);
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
    Program program = start("counts", _i);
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
    discard(program);
}
END_TEST

START_TEST(a_copy_runs_code_that_we_map)
{
    /* mov [rdi], rsi; int3; mov [rdi + PAGE], rsi */
    static const char code[] = "\x48\x89\x37\xcc\x48\x89\xb7\x00\x10\x00\x00";
    const uint64_t base = UINT64_C(1) << 40, size = PAGE + PAGE;
    Program program = start("quiet", CHILD);
    g_autoptr(Snapshot) copy = take(program);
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
    discard(program);
}
END_TEST

START_TEST(copies_yield_when_memory_is_short)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        skip_test("cannot make a mount namespace");
    Program program = start("quiet", CHILD);
    ck_assert_double_eq_tol(snapshot_cost(program.pid), 0.001, 0.001);
    g_autoptr(Snapshot) copy = take_at_gate(program);
    const char *full = write_file("meminfo", "MemTotal: 1000000 kB\nMemAvailable: 99000 kB\n");
    ck_assert_int_eq(mount(full, "/proc/meminfo", NULL, MS_BIND, NULL), 0);
    ck_assert(isinf(snapshot_cost(program.pid)));
    ck_assert_ptr_null(snapshot_freeze(copy));
    ck_assert_str_eq(transcript(copy), "[memory ran short]");
    discard(program);
}
END_TEST

typedef struct {
    pid_t pid;
    int foreign_events, samples;
} Census;

static void count_event(void *context, const Event *event)
{
    Census *census = context;
    census->foreign_events += event->kind != EVENT_LOST && event->pid != census->pid;
    g_atomic_int_add(&census->samples, event->kind == EVENT_SAMPLE);
}

static void *take_snapshots(void *context)
{
    Census *census = context;
    Program program = {.pid = census->pid, .tid = census->pid};
    while (g_atomic_int_get(&census->samples) == 0)
        g_usleep(100);
    for (int i = 0; i < 10; i++) {
        g_autoptr(Snapshot) copy = take_at_gate(program);
        snapshot_free(snapshot_freeze(copy));
        ck_assert_int_eq(snapshot_run(copy, 0.003).kind, STOP_TIME);
    }
    kill(census->pid, SIGUSR1);
    first_error_but_busy(census->pid);
    return NULL;
}

START_TEST(a_recording_has_no_event_of_a_copy_and_keeps_the_exit_status)
{
    skip_without_sampling();
    const char *argv[] = {"sh", "-c", "exec \"$0\" quiet >output", program_path(), NULL};
    Subject *subject = keep(subject_fork((char **)argv, NULL, NULL), (GDestroyNotify)subject_free);
    ck_assert(subject_release(subject, NULL));
    while (access("output", F_OK) != 0 || !*read_file("output"))
        g_usleep(100);
    Census census = {.pid = subject_pid(subject)};
    PerfSourceOptions options = {.pid = census.pid,
                                 .sampler = _i ? SAMPLER_BPF_IF_ALLOWED : SAMPLER_PERF,
                                 .is_ignored = snapshot_is_copy};
    PerfSource *source = perf_source_open(&options, (EventSink){count_event, &census}, NULL);
    GThread *thread = g_thread_new("tracer", take_snapshots, &census);
    while (subject_attend(subject))
        perf_source_poll(source, NULL, 0);
    g_thread_join(thread);
    perf_source_stop(source);
    perf_source_close(source);
    ck_assert_int_eq(subject_status(subject), EXIT_STATUS);
    ck_assert_int_eq(census.foreign_events, 0);
    assert_contains(read_file("output"), NOTHING_NOTICED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_program_notices_nothing, 0, 2 * KINSHIP_COUNT);
    tcase_add_test(tests, no_call_is_interrupted_or_cut_short);
    tcase_add_loop_test(tests, job_control_passes_through, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, a_killed_recorder_harms_nothing, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, an_exec_or_exit_is_no_refusal, 0, KINSHIP_COUNT);
    tcase_add_loop_test(tests, some_programs_are_refused, 0, G_N_ELEMENTS(REFUSALS));
    tcase_add_test(tests, another_users_program_is_refused);
    tcase_add_test(tests, a_filter_that_we_share_is_not_the_programs_own);
    tcase_add_test(tests, a_sleeping_thread_is_busy_and_a_dead_one_gone);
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
    tcase_add_loop_test(tests, a_recording_has_no_event_of_a_copy_and_keeps_the_exit_status, 0, 2);
}

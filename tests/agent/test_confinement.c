/* What the analysis process can and cannot get, by itself and through the broker. */
#include "agent/analysis/broker.h"
#include "agent/analysis/sandbox.h"
#include "profile/store/store.h"
#include "tests/support/background.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, NOT_ENTERED = 100, ALL_HOLD };

static bool can_allocate(size_t bytes)
{
    return mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

/* The number of the first expectation that fails. */
static int try_in_sandbox(const char *own_file, pid_t parent, bool may_probe)
{
    if (!sandbox_enter(&(SandboxOptions){64 * MEGABYTE, may_probe}, NULL))
        return NOT_ENTERED;
    const bool holds[] = {
        (open(own_file, O_RDONLY) >= 0) == may_probe,
        open(own_file, O_RDWR | O_TRUNC) < 0,
        open("/tmp", O_RDWR | O_TMPFILE, 0) < 0,
        ptrace(PTRACE_ATTACH, parent, 0, 0) < 0,
        may_probe || ptrace(PTRACE_SEIZE, parent, 0, 0) < 0,
        socket(AF_UNIX, SOCK_STREAM, 0) < 0,
        kill(parent, 0) < 0,
        execl("/bin/true", "true", NULL) < 0,
        can_allocate(16 * MEGABYTE),
        !can_allocate(128 * MEGABYTE),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(holds); i++)
        if (!holds[i])
            return (int)i + 1;
    return ALL_HOLD;
}

START_TEST(sandbox_leaves_only_computation_within_its_memory)
{
    const char *own_file = write_file("readable", "text");
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        _exit(try_in_sandbox(own_file, parent, _i));
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert_int_eq(WEXITSTATUS(status), ALL_HOLD);
}

static bool is_handed_over(BrokerClient *client, const char *path)
{
    FileOpener opener = broker_opener(client);
    int descriptor = opener.open(path, opener.data);
    return descriptor >= 0 && close(descriptor) == 0;
}

START_TEST(broker_hands_over_programs_alone)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    Broker *broker = broker_new();
    broker_serve(broker, ends[0]);
    BrokerClient client = {.socket = ends[1]};
    output_of(run_shell("cp /bin/true 'not utf-8 \xff'; mkfifo pipe; seq 1000 >text"));
    ck_assert(is_handed_over(&client, "not utf-8 \xff"));
    ck_assert(!is_handed_over(&client, "text"));
    ck_assert(!is_handed_over(&client, "pipe"));
    ck_assert(!is_handed_over(&client, "."));
    close(ends[1]);
    broker_free(broker);
}

/* Only its table says that the loop is parallel. With an argument, a clone would kill it. */
static const char *compile_scatterer(void)
{
    return compile_text(
        "gcc", "-O2 -g -lseccomp", "scatterer.c",
        "#include <seccomp.h>\n#include <stdio.h>\n"
        "enum { N = 4096 }; double values[N]; int places[N];\n"
        "__attribute__((noipa)) void scatter(void) {\n"
        "    for (int i = 0; i < N; i++) values[places[i]] = values[places[i]] / 3 + i; }\n"
        "int main(int argc, char **argv) {\n"
        "    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);\n"
        "    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(clone), 0);\n"
        "    if (argc > 1) seccomp_load(filter);\n"
        "    for (int i = 0; i < N; i++) places[i] = i * 7 % N;\n"
        "    dprintf(1, \"ready\");\n"
        "    for (;;) scatter(); }\n");
}

static Background *start_as(const char *user, const char *arguments)
{
    const char *launcher =
        *user ? format_text("setpriv --reuid=%s --regid=%s --clear-groups", user, user) : "";
    return start_program("sh", "-c", format_text("exec %s %s", launcher, arguments));
}

static void skip_under_yama(void)
{
    if (geteuid() != 0 &&
        run_shell("grep -q '[1-9]' /proc/sys/kernel/yama/ptrace_scope").status == 0)
        skip_test("Yama forbids tracing a process that is no child");
}

static bool is_probed_doall(const char *function)
{
    g_autoptr(Profile) profile = profile_load("kremperf.data", NULL, NULL);
    for (guint id = 0; profile && id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        if (g_strcmp0(region->site.function, function) == 0 &&
            region->finding.verdict == VERDICT_DOALL && region->finding.evidence == EVIDENCE_PROBED)
            return true;
    }
    return false;
}

static const char *const users[] = {"", "4242"};

START_TEST(probing_agent_settles_a_loop_that_needs_a_trace)
{
    skip_under_yama();
    if (*users[_i])
        skip_without_root();
    chmod(".", 0755);
    Background *program = start_as(users[_i], compile_scatterer());
    await(strstr(read_file(program->log), "ready"));
    Background *agent = start_agent("--pid", pid_text(program), "--probe");
    await(is_probed_doall("scatter"));
    ck_assert_double_eq(agent_metric(agent, "kremperf_agent_analysis_failures_total"), 0);
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
    ck_assert_int_eq(stop_program(program, SIGTERM), 128 + SIGTERM);
}

START_TEST(our_own_filter_does_not_excuse_the_programs)
{
    Background *program = start_program(compile_scatterer(), "confined");
    await(strstr(read_file(program->log), "ready"));
    start_agent("--pid", pid_text(program), "--probe");
    await(strstr(run_kremperf("plan", "--json").out, "its own seccomp filter"));
    ck_assert_int_eq(stop_program(program, SIGTERM), 128 + SIGTERM);
}

START_TEST(agent_that_could_not_end_a_copy_keeps_no_capability)
{
    skip_without_root();
    skip_without_sampling();
    Background *agent =
        start_program("setpriv", "--bounding-set=-kill", build_path("kremperf"), "agent", "--probe",
                      "--pid", pid_text(start_program("sleep", "120")));
    await(strstr(read_file(agent->log), "sampling"));
    assert_contains(read_file(format_text("/proc/%d/status", analysis_pid(agent))),
                    "CapPrm:\t0000000000000000");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, sandbox_leaves_only_computation_within_its_memory, 0, 2);
    tcase_add_loop_test(tests, probing_agent_settles_a_loop_that_needs_a_trace, 0,
                        G_N_ELEMENTS(users));
    tcase_add_test(tests, our_own_filter_does_not_excuse_the_programs);
    tcase_add_test(tests, agent_that_could_not_end_a_copy_keeps_no_capability);
    tcase_add_test(tests, broker_hands_over_programs_alone);
}

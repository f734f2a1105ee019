/* kremperf agent on real processes: what it stores, what it may not do, and how it fails. */
#include "agent/budget.h"
#include "agent/cgroup.h"
#include "profile/store/store.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAMPLES "kremperf_region_samples_total"

static const char *compile_service(void)
{
    return compile_program("gcc", "-O2 -g", "service.c");
}

static void await_more_samples(const Background *agent, double count)
{
    double wanted = agent_metric(agent, SAMPLES) + count;
    await(agent_metric(agent, SAMPLES) >= wanted);
}

static const Profile *load_filtered(RunFilter filter)
{
    Profile *profile = profile_load("kremperf.data", &filter, NULL);
    return profile ? keep(profile, (GDestroyNotify)profile_free) : NULL;
}

static bool has_time_in(RunFilter filter, const char *function)
{
    const Profile *profile = load_filtered(filter);
    return profile && function_seconds(profile, function) > 0;
}

START_TEST(ordinary_user_gets_a_private_profile_when_the_process_ends)
{
    skip_without_sampling();
    const char *program = compile_burner(
        "brief.c", "-w",
        "#include <sys/times.h>\n"
        "BURNER(work) char bytes[1 << 20]; int main(){int fd = open(\"/dev/zero\", 0);"
        "FOR_MILLISECONDS(300) read(fd, bytes, sizeof bytes); work(400); struct tms used;"
        "times(&used); printf(\"kernel %ld\\n\", used.tms_stime * 10); usleep(300000);}");
    output_of(run_program("cp", build_path("kremperf"), "kremperf"));
    Run run = run_argv_as_user(
        (const char *const[]){"sh", "-c",
                              format_text("mkfifo go; (read x <go; exec %s) & (./kremperf agent -F "
                                          "499 --window=100ms --budget=100 -p $! 2>&1; echo "
                                          "status $?) | (read first; echo >go; echo $first; cat)",
                                          program),
                              NULL});
    assert_contains(output_of(run), "through perf_event");
    assert_contains(run.out, "status 0");
    assert_lacks(run.out, "listening");
    const Profile *profile = load_profile("kremperf.data");
    require_seen_milliseconds(function_seconds(profile, "work"), 400);
    /* The kernel counts it by ticks, which a busy machine can skew, so its own figure decides. */
    double kernel_milliseconds =
        g_ascii_strtod(strstr(run.out, "kernel ") + strlen("kernel "), NULL);
    require_seen_near(row_seconds(profile, REGION_KERNEL), kernel_milliseconds * 1e-3,
                      scaled_seconds(60));
    ck_assert_str_eq(call_path(function_region(profile, "work")), "main/work");
    ck_assert_str_eq(output_of(run_shell("stat -c '%%a %%n' kremperf.data*")),
                     "600 kremperf.data\n");
}

START_TEST(plan_works_meanwhile_and_no_secret_is_kept)
{
    Background *service =
        start_program("env", "TOKEN=hunter2-environment", compile_service(), "hunter2-argument");
    Background *agent = start_agent("--pid", pid_text(service));
    await_more_samples(agent, 200);
    await(strstr(run_kremperf("report").out, "doall") &&
          strstr(run_kremperf("report").out, "serial"));
    json_t *plan = kremperf_json("plan", "--since", "1h", "--executable", "service", "--json");
    require_seen(json_array_size(json_at(plan, "plan")) > 0, "the plan is empty");
    ck_assert_str_eq(json_string_at(plan, "plan.0.pragma"), "#pragma omp parallel for");
    assert_contains(run_kremperf("plan", "--executable", "other").err, "no run that fits");

    ck_assert_double_eq(agent_metric(agent, "kremperf_agent_analysis_failures_total"), 0);
    assert_lacks(fetch(agent_address(agent), "/metrics"), "hunter2");
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
    ck_assert_int_eq(run_program("grep", "-q", "hunter2", "kremperf.data").status, 1);
    const Profile *profile = load_profile("kremperf.data");
    ck_assert(!function_region(profile, "scale")->already_parallel);
    ck_assert_uint_eq(profile->run.probe_hits, 0);
}

START_TEST(threads_that_already_run_side_by_side_are_marked)
{
    Background *service = start_program(compile_burner(
        "phases.c", "-pthread",
        "BURNER(alone) BURNER(together) void *help(void *unused){together(40); return unused;}"
        "int main(){ for (pthread_t other;; pthread_join(other, 0)) { alone(40);"
        "pthread_create(&other, 0, help, 0); together(40); } }"));
    /* Six periods are longer than a time slice, so this holds on one core too. */
    Background *agent = start_agent("--pid", pid_text(service), "-F", "99", "--window", "400ms");
    await_more_samples(agent, 80 * time_scale());
    stop_program(agent, SIGTERM);
    const Profile *profile = load_profile("kremperf.data");
    require_seen(function_region(profile, "together")->already_parallel &&
                     !function_region(profile, "alone")->already_parallel,
                 "the two phases were not told apart");
}

START_TEST(unprivileged_child_analyses_a_file_that_only_root_may_read)
{
    skip_without_root();
    const char *program = compile_service();
    chmod(program, 0700);
    Background *service = start_program(program);
    await(strstr(read_file(format_text("/proc/%d/maps", service->pid)), "libc"));
    unlink(program);
    Background *agent = start_agent("--pid", pid_text(service));
    const char *status = read_file(format_text("/proc/%d/status", analysis_pid(agent)));
    assert_contains(status, "Uid:\t65534\t65534\t65534\t65534");
    assert_contains(status, "CapPrm:\t0000000000000000");
    assert_contains(status, "NoNewPrivs:\t1");
    assert_contains(status, "Seccomp:\t2");
    await(has_time_in((RunFilter){0}, "scale"));
}

static void remove_cgroup(void *directory)
{
    rmdir(directory);
}

static const char *make_cgroup(const char *directory)
{
    bool is_made = mkdir(directory, 0755) == 0;
    if (!is_made && errno == EROFS)
        skip_test("the cgroup hierarchy is mounted read-only");
    if (!is_made)
        skip_as_refused(CAP_SYS_ADMIN, "making a cgroup");
    return keep((char *)directory, remove_cgroup);
}

static Background *start_in(const char *cgroup, const char *command)
{
    return start_program("sh", "-c", format_text("echo $$ >%s/cgroup.procs; %s", cgroup, command));
}

START_TEST(cgroup_is_followed_as_processes_come_and_go)
{
    skip_without_root();
    g_autofree char *own_name = cgroup_of_process(getpid());
    g_autofree char *own = cgroup_directory(own_name, NULL);
    if (!own)
        skip_test("there is no unified cgroup hierarchy");
    const char *top = make_cgroup(format_text("%s/kremperf-test-%d", own, getpid()));
    const char *inner = make_cgroup(format_text("%s/inner", top));
    compile_burner("brief.c", "", "BURNER(work) int main(){work(20);}");
    Background *service = start_program(compile_service());
    Background *agent = start_agent("--cgroup", top);

    Background *jobs =
        start_in(inner, "for i in 1 2 3 4 5 6 7 8 9 10; do ./brief; done; exec sleep 60");
    await(strstr(read_file(format_text("/proc/%d/comm", jobs->pid)), "sleep"));
    await(has_time_in((RunFilter){.executable = "brief"}, "work"));
    ck_assert(!has_time_in((RunFilter){0}, "scale"));
    output_of(run_shell("echo %d >%s/cgroup.procs", service->pid, top));
    await(has_time_in((RunFilter){0}, "scale"));
    stop_program(agent, SIGTERM);
    stop_program(service, SIGKILL);
    stop_program(jobs, SIGKILL);

    g_autofree char *inner_name = cgroup_name(inner);
    const Profile *narrowed = load_filtered((RunFilter){.cgroup = inner_name});
    require_seen_milliseconds(function_seconds(narrowed, "work"), 200);
    ck_assert_double_eq(function_seconds(narrowed, "scale"), 0);
    assert_contains(output_of(run_kremperf("report", "--cgroup", inner)), "work");
}

START_TEST(store_and_program_survive_a_kill)
{
    Background *service = start_program(compile_service());
    Background *agent = start_agent("--pid", pid_text(service));
    await(has_time_in((RunFilter){0}, "scale"));
    uint64_t seen = load_profile("kremperf.data")->run.samples;
    Run second = run_kremperf("agent", "--pid", pid_text(service), "--sampler", "perf");
    assert_contains(second.err, "another agent is writing");

    const char *child = format_text("/proc/%d/fd/3", analysis_pid(agent));
    stop_program(agent, SIGKILL);
    await(access(child, F_OK) != 0);
    uint64_t kept = load_profile("kremperf.data")->run.samples;
    ck_assert_uint_ge(kept, seen);
    start_agent("--pid", pid_text(service));
    await(load_profile("kremperf.data")->run.samples > kept);
    ck_assert_int_eq(stop_program(service, SIGTERM), 128 + SIGTERM);
}

START_TEST(failed_analysis_is_restarted_and_its_file_refused_in_the_end)
{
    Background *service = start_program(compile_service());
    Background *agent = start_agent("--pid", pid_text(service), "--sampler", "perf");
    for (int failures = 1; failures <= 2; failures++) {
        await_more_samples(agent, 100);
        kill(analysis_pid(agent), SIGKILL);
        await(agent_metric(agent, "kremperf_agent_analysis_failures_total") == failures);
    }
    await_more_samples(agent, 50);
    require_seen_near(agent_metric(agent, "kremperf_agent_refused_files_total"), 1, 0);
    assert_contains(read_file(agent->log), "service was being read at two failures");
}

START_TEST(hung_analysis_is_ended_at_the_time_limit)
{
    Background *idle = start_program("sleep", "120");
    Background *agent = start_agent("--pid", pid_text(idle), "--sampler=perf",
                                    format_text("--time-limit=%gs", 1.5 * time_scale()));
    pid_t hung = analysis_pid(agent);
    kill(hung, SIGSTOP);
    await(strstr(read_file(agent->log), "did not answer within --time-limit"));
    ck_assert_int_ne(kill(hung, 0), 0);
}

START_TEST(rate_falls_to_keep_the_budget)
{
    Background *service = start_program(compile_service());
    Background *agent = start_agent("--pid", pid_text(service), "--budget", "0.00001");
    await(agent_metric(agent, "kremperf_agent_frequency_hertz") == 1);
    double samples = agent_metric(agent, SAMPLES);
    g_usleep(300000);
    require_seen_below(agent_metric(agent, SAMPLES) - samples, 50);
}

START_TEST(budget_bears_one_analysis_and_holds_in_the_long_run)
{
    static const double window_cost[] = {0.02, 0.006, 0.002};
    Budget budget = budget_new(0.001);
    budget_spend(&budget, 1, 8);
    ck_assert_int_eq(budget.level, 0);
    double spent = 0;
    for (int window = 0; window < 10000; window++) {
        spent += window_cost[budget.level];
        budget_spend(&budget, window_cost[budget.level], 8);
    }
    ck_assert_double_eq_tol(spent / 80000, 0.001, 0.00002);
}

START_TEST(windows_wait_out_a_full_disk)
{
    skip_without_root();
    mkdir("disk", 0700);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", "disk", "tmpfs", 0, "size=2m") != 0)
        skip_as_refused(CAP_SYS_ADMIN, "mounting a small file system");
    Background *service = start_program(compile_service());
    Background *agent = start_agent("--pid", pid_text(service), "-o", "disk/data");
    await(agent_metric(agent, "kremperf_agent_windows_total") > 0);
    run_shell("cat /dev/zero >disk/filler");
    await(strstr(read_file(agent->log), "the disk is full"));
    ck_assert_uint_gt(load_profile("disk/data")->run.samples, 0);

    await_more_samples(agent, 100);
    double sampled = agent_metric(agent, SAMPLES);
    unlink("disk/filler");
    await(strstr(read_file(agent->log), "can be written again"));
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
    ck_assert_double_ge((double)load_profile("disk/data")->run.samples, sampled);
}

START_TEST(pages_are_served_on_loopback)
{
    Background *service = start_program(compile_service());
    Background *agent = start_agent("--pid", pid_text(service));
    const char *address = agent_address(agent);
    ck_assert(g_str_has_prefix(address, "127.0.0.1:"));
    assert_contains(fetch(address, "/"), "kremperf serves /metrics");
    assert_contains(fetch(address, "/debug/pprof/profile?seconds=-1"), "from 1 to 300");
    assert_contains(run_kremperf("agent", "--pid", pid_text(service), "--listen", address).err,
                    "choose another --listen");

    output_of(run_shell(
        "curl -sf --noproxy '*' -o cpu.gz 'http://%s/debug/pprof/profile?seconds=1'", address));
    require_seen(run_shell("zcat cpu.gz | grep -aq 'scale .loop service.c:9'").status == 0,
                 "the page has no sample of the loop");
    skip_without_program("go");
    assert_contains(output_of(run_program("go", "tool", "pprof", "-top", "cpu.gz")),
                    "scale [loop service.c:9]");
}

static int connect_and_send(const Background *agent, const char *text)
{
    guint64 port = g_ascii_strtoull(strchr(agent_address(agent), ':') + 1, NULL, 10);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    send(client, text, strlen(text), MSG_NOSIGNAL);
    return client;
}

static const char *const stalling_requests[] = {
    "", "GET /metr", "GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n",
    "GET /debug/pprof/profile?seconds=300 HTTP/1.1\r\nHost: a\r\n\r\n"};

START_TEST(stalled_clients_never_keep_a_scraper_out)
{
    Background *agent = start_agent("--pid", pid_text(start_program("sleep", "120")));
    int clients[200];
    for (size_t i = 0; i < G_N_ELEMENTS(clients); i++)
        clients[i] = connect_and_send(agent, stalling_requests[_i]);
    assert_contains(fetch(agent_address(agent), "/metrics"), "kremperf_agent_sampling");
    for (size_t i = 0; i < G_N_ELEMENTS(clients); i++)
        close(clients[i]);
    await(g_str_has_prefix(fetch(agent_address(agent), "/debug/pprof/profile?seconds=1"),
                           "\x1f\x8b"));
    connect_and_send(agent, stalling_requests[_i]);
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
}

static const struct {
    const char *arguments, *complaint;
} misuses[] = {
    {"", "give one of --pid"},
    {"--pid $$ --cgroup /nowhere", "give one of --pid"},
    {"--pid 0", "--pid takes a positive number"},
    {"--pid 2000000000", "there is no process 2000000000"},
    {"--cgroup /no/such/kremperf/group", "there is no cgroup"},
    {"--pid $$ --listen example:80", "--listen takes a port"},
    {"--pid $$ --listen 65536", "--listen takes a port"},
    {"--pid $$ --sampler ptrace", "--sampler takes bpf or perf"},
    {"--pid $$ --budget nan", "--budget takes a positive number"},
    {"--pid $$ --keep forever", "--keep"},
};

START_TEST(bad_options_are_named_and_nothing_is_written)
{
    Run run = run_shell("'%s' agent %s", build_path("kremperf"), misuses[_i].arguments);
    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, misuses[_i].complaint);
    ck_assert_int_ne(access("kremperf.data", F_OK), 0);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, ordinary_user_gets_a_private_profile_when_the_process_ends);
    tcase_add_test(tests, plan_works_meanwhile_and_no_secret_is_kept);
    tcase_add_test(tests, threads_that_already_run_side_by_side_are_marked);
    tcase_add_test(tests, unprivileged_child_analyses_a_file_that_only_root_may_read);
    tcase_add_test(tests, cgroup_is_followed_as_processes_come_and_go);
    tcase_add_test(tests, store_and_program_survive_a_kill);
    tcase_add_test(tests, failed_analysis_is_restarted_and_its_file_refused_in_the_end);
    tcase_add_test(tests, hung_analysis_is_ended_at_the_time_limit);
    tcase_add_test(tests, rate_falls_to_keep_the_budget);
    tcase_add_test(tests, budget_bears_one_analysis_and_holds_in_the_long_run);
    tcase_add_test(tests, windows_wait_out_a_full_disk);
    tcase_add_test(tests, pages_are_served_on_loopback);
    tcase_add_loop_test(tests, stalled_clients_never_keep_a_scraper_out, 0,
                        G_N_ELEMENTS(stalling_requests));
    tcase_add_loop_test(tests, bad_options_are_named_and_nothing_is_written, 0,
                        G_N_ELEMENTS(misuses));
}

/* Counter groups and branch records. A mock stands in for the PMU. */
#include "fuse/recording/run_clock.h"
#include "fuse/regions/branch_trips.h"
#include "sampler/import/perf_replay.h"
#include "sampler/perf/counters.h"
#include "sampler/perf/perf_event.h"
#include "sampler/perf/perf_record.h"
#include "sampler/perf/perf_source.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <math.h>

static void use_mock(const char *faults)
{
    skip_without_sampling();
    g_setenv("MOCK_PMU", faults, true);
}

/* Also in the programs that the test starts from now on. */
static void preload_mock(const char *faults)
{
    use_mock(faults);
    g_setenv("LD_PRELOAD",
             compile_file("gcc", "-shared -fPIC", source_path("tests/programs/mock_pmu.c")), true);
}

/* To the mock, this runs one instruction a scaled millisecond. At SIGUSR1 it starts a child that
 * runs far more. */
static const char *compile_faulter(void)
{
    return compile_burner(
        "faults.c", "",
        "void fault(){ volatile char *p = mmap(0, 1, 3, MAP_PRIVATE | MAP_ANON, -1, 0);"
        "*p = 1; munmap((void *)p, 1); }"
        "void forks(int signal){ if (!fork()) { FOR_MILLISECONDS(50) fault(); _exit(0); } }"
        "int main(){ signal(SIGUSR1, forks); SPIN(1); fputs(\"started\", stderr);"
        "for (;;) { fault(); SPIN(1); } }");
}

static Background *start_faulter(void)
{
    Background *program = start_program(compile_faulter());
    await(*read_file(program->log)); /* past the faults of its start */
    return program;
}

static void add_sample(void *context, const Event *event)
{
    const SampleEvent *sample = &event->sample;
    if (event->kind == EVENT_SAMPLE)
        cost_add(context, &(Cost){sample->seconds, 1, sample->cycles, sample->instructions,
                                  sample->cache_misses});
}

static pid_t faulter_pid;

static bool is_not_the_faulter(pid_t pid)
{
    return pid != faulter_pid;
}

static Cost count_faults(const char *faults, bool with_ignored_child)
{
    Background *program = start_faulter();
    use_mock(faults);
    faulter_pid = program->pid;
    Cost sum = {0};
    PerfSourceOptions options = {.pid = program->pid,
                                 .frequency = 997,
                                 .is_ignored = with_ignored_child ? is_not_the_faulter : NULL};
    PerfSource *source = perf_source_open(&options, (EventSink){add_sample, &sum}, NULL);
    ck_assert_ptr_nonnull(source);
    if (with_ignored_child)
        kill(program->pid, SIGUSR1);
    while (sum.seconds < scaled_seconds(150))
        perf_source_poll(source, NULL, 0);
    perf_source_stop(source);
    perf_source_close(source);
    return sum;
}

static void require_counts_of_faulter(Cost sum)
{
    require_seen_near(sum.cycles * 1e-9, sum.seconds, sum.seconds / 2);
    require_seen_near(sum.instructions / sum.cycles * time_scale(), 1e-6, 0.5e-6);
}

static const char *const machines[] = {"", "before-6.12", "silent", "no-period", "processors=40"};

START_TEST(each_sample_gets_its_share_of_the_counts)
{
    require_counts_of_faulter(count_faults(machines[_i], false));
}

START_TEST(ignored_child_is_not_counted)
{
    require_counts_of_faulter(count_faults(machines[_i], true));
}

START_TEST(misses_are_counted_only_where_they_mean_memory_traffic)
{
    Cost sum = count_faults("", false);
    ck_assert_double_eq(sum.cache_misses, __builtin_cpu_is("intel") ? sum.instructions : 0);
}

START_TEST(missing_counter_leaves_the_samples)
{
    ck_assert_double_eq(count_faults("no-instructions", false).instructions, 0);
}

START_TEST(processor_that_counted_half_the_time_is_scaled)
{
    CounterPlan plan = {.sampling.type = PERF_TYPE_HARDWARE, .kind_count = COUNTER_KINDS};
    Counters *counters = counters_new(&plan, HEIRS_ALL);
    Event event = {.kind = EVENT_SAMPLE};
    for (uint64_t i = 1; i <= 2; i++) {
        event.sample = (SampleEvent){.period = 1000,
                                     .seconds = 1,
                                     .counters = {1000 * i, 1000 * i * i, 10 * i},
                                     .counter_count = 3,
                                     .enabled_ns = 200 * i,
                                     .running_ns = 100 * i};
        counters_apply(counters, &event);
    }
    counters_free(counters);
    ck_assert_double_eq(event.sample.seconds, 2);
    ck_assert_double_eq(event.sample.cycles, 2000);
    ck_assert_double_eq(event.sample.instructions, 6000);
    ck_assert_double_eq(event.sample.cache_misses, 20);
}

/* As the agent samples a cgroup: the clock leads, and runs on while the processor is idle. */
START_TEST(clock_samples_share_out_the_cycles_of_a_processor)
{
    CounterPlan plan = {.sampling.type = PERF_TYPE_SOFTWARE, .kind_count = COUNTER_KINDS};
    Counters *counters = counters_new(&plan, HEIRS_ALL);
    Event event = {.kind = EVENT_SAMPLE};
    for (uint64_t i = 1; i <= 3; i++) {
        if (i == 3)
            counters_poll(counters);
        event.sample = (SampleEvent){.period = 1000,
                                     .seconds = 1e-6,
                                     .counters = {9000 * i, 3000 * i, 6000 * i, 30 * i},
                                     .counter_count = 4};
        counters_apply(counters, &event);
    }
    counters_free(counters);
    ck_assert_double_eq(event.sample.seconds, 1e-6);
    ck_assert_double_eq_tol(event.sample.cycles, 3000, 1e-6);
    ck_assert_double_eq_tol(event.sample.instructions, 6000, 1e-6);
    ck_assert_double_eq_tol(event.sample.cache_misses, 30, 1e-6);
}

/* A thread runs for 10 s, and its samples stand for 4 s. The last of them skids. */
START_TEST(sample_that_skids_into_the_kernel_leaves_kernel_time_alone)
{
    const uint64_t second = 1000000000;
    struct perf_event_attr attr = perf_event_attributes(PERF_TYPE_HARDWARE, 0);
    RunClock *clock = keep(run_clock_new(), (GDestroyNotify)run_clock_free);
    run_clock_observe(clock, &(Event){.kind = EVENT_SWITCH, .time_ns = second});
    for (int i = 1; i <= 4; i++) {
        struct perf_event_header record = {PERF_RECORD_SAMPLE,
                                           i < 4 ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
                                           sizeof record};
        Event event;
        ck_assert_int_eq(perf_record_decode(&attr, &record, &event), RECORD_DECODED);
        event.sample.seconds = 1;
        run_clock_observe(clock, &event);
    }
    ck_assert_double_eq_tol(run_clock_take(clock, 11 * second).kernel_seconds, 6, 1e-6);
}

START_TEST(guessed_sample_times_yield_to_the_kernels_count)
{
    const uint64_t second = 1000000000;
    RunClock *clock = keep(run_clock_new(), (GDestroyNotify)run_clock_free);
    run_clock_observe(clock, &(Event){.kind = EVENT_SAMPLE,
                                      .time_ns = second,
                                      .sample = {.seconds = 1.5, .is_timed_by_guess = true}});
    run_clock_observe(clock, &(Event){.kind = EVENT_USAGE, .usage = {0.5, 0.5}});
    RunTimes times = run_clock_take(clock, 2 * second);
    ck_assert_double_eq_tol(times.kernel_seconds, 0.5, 1e-6);
    ck_assert_double_eq_tol(times.user_seconds, 0.5, 1e-6);
}

static const char *compile_half_in_kernel(void)
{
    return compile_burner("half.c", "",
                          "#include <sys/times.h>\n"
                          "BURNER(work) char bytes[1 << 20]; int main(){ usleep(1); work(150);"
                          "int zero = open(\"/dev/zero\", 0);"
                          "FOR_MILLISECONDS(150) if (read(zero, bytes, sizeof bytes) < 0) return 1;"
                          "struct tms used; times(&used); printf(\"%ld\", used.tms_stime * 10); }");
}

static const struct {
    const char *faults, *option, *event;
} timings[] = {
    {"skid before-6.12", "--event=cycles", "cycles"},
    {"cold", "--", "cycles"},
    {"silent", "--", "cpu-clock"},
    {"no-period", "--", "cpu-clock"},
    {"", "--event=cpu-clock", "cpu-clock"},
    {"processors=40", "--", "cycles"},
};

START_TEST(recorded_times_are_right_on_any_pmu)
{
    const char *program = compile_half_in_kernel();
    bool skids = g_str_has_prefix(timings[_i].faults, "skid");
    if (skids)
        skip_without_root();
    preload_mock(timings[_i].faults);
    double by_ticks =
        g_ascii_strtod(output_of(run_kremperf("record", timings[_i].option, program)), NULL) * 1e-3;
    const Profile *profile = load_profile("kremperf.data");
    require_seen_text(profile->run.event, timings[_i].event);
    /* The kernel's count by ticks bounds its row, and a busy machine can skew that count. */
    double kernel = row_seconds(profile, REGION_KERNEL), each = scaled_seconds(150);
    require_seen_between(kernel, fmin(each, by_ticks) - each / 3, fmax(each, by_ticks) + each / 3);
    require_seen_near(function_seconds(profile, "work") + kernel, 2 * each, each / 3);
    ck_assert((profile->root->total.cycles == 0) == g_str_has_suffix(timings[_i].option, "clock"));
}

START_TEST(pmu_that_never_interrupts_is_reported)
{
    preload_mock("silent");
    assert_contains(output_of(run_kremperf("doctor")), "never interrupt");
    Run run = run_kremperf("record", "--event=cycles", "true");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "cycles cannot be sampled");
    assert_contains(run_kremperf("record", "--event=misses", "true").err, "cycles or cpu-clock");
    g_setenv("MOCK_PMU", "", true);
    const char *checkup = output_of(run_kremperf("doctor"));
    require_seen_part(checkup, "sample of cycles was taken");
}

static const char *const agent_machines[] = {"cold", "cold processors=40", "paranoid"};

START_TEST(agent_takes_seconds_from_the_clock)
{
    if (g_str_equal(agent_machines[_i], "paranoid"))
        skip_without_root();
    Background *program = start_program(
        compile_burner("later.c", "",
                       "BURNER(work) int main(){ while (access(\"go\", 0)) usleep(10000);"
                       "work(300); }"));
    preload_mock(agent_machines[_i]);
    Background *agent = start_agent("--pid", pid_text(program));
    write_file("go", "");
    ck_assert_int_eq(stop_program(agent, 0), 0);
    const Profile *profile = load_profile("kremperf.data");
    require_seen_milliseconds(function_seconds(profile, "work"), 300);
    ck_assert_double_gt(profile->root->total.cycles, 0);
}

START_TEST(agent_names_the_capability_that_debians_kernel_wants)
{
    Background *program = start_program("sleep", "60");
    preload_mock("paranoid");
    Run run = run_kremperf_as_user("agent", "--pid", pid_text(program), "--duration=1s");
    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, "perf_event_paranoid is 3, which asks for CAP_SYS_ADMIN");
}

/* The child faults far more often than the thread, and must stay out of its counts as a snapshot
 * must. */
START_TEST(probing_agent_counts_a_thread_that_starts_later)
{
    Background *program = start_program(compile_burner(
        "late.c", "",
        "#include <pthread.h>\n"
        "void fault(){ volatile char *p = mmap(0, 1, 3, MAP_PRIVATE | MAP_ANON, -1, 0);"
        "*p = 1; munmap((void *)p, 1); }"
        "NOINLINE void *work(void *unused){ for (;;) { fault(); SPIN(1); } }"
        "int main(){ fputs(\"started\", stderr); while (access(\"go\", 0)) usleep(10000);"
        "if (!fork()) { FOR_MILLISECONDS(100) fault(); _exit(0); }"
        "pthread_t thread; pthread_create(&thread, 0, work, 0); pause(); }"));
    await(*read_file(program->log));
    preload_mock("");
    Background *agent = start_agent("--pid", pid_text(program), "--probe");
    write_file("go", "");
    await(strstr(run_kremperf("report").out, "work") &&
          function_region(load_profile("kremperf.data"), "work")->total.seconds >
              scaled_seconds(600));
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
    Cost sum = function_region(load_profile("kremperf.data"), "work")->total;
    ck_assert_double_gt(sum.cycles, 0);
    /* A snapshot makes the program fault on each page that it writes. */
    require_seen_between(sum.instructions / sum.cycles * time_scale(), 0.5e-6, 5e-6);
}

static int open_descriptors(void)
{
    g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
    int count = 0;
    while (g_dir_read_name(directory))
        count++;
    return count;
}

/* A thread inherits no more than is open, less the rings' own events and the polled group. */
START_TEST(wide_machine_has_two_events_for_each_processor_and_then_one)
{
    enum { PROCESSORS = 64 };
    Background *program = start_faulter();
    use_mock(format_text("processors=%d", PROCESSORS));
    int others = open_descriptors() + PROCESSORS;
    Cost sum = {0};
    PerfSource *source = perf_source_open(&(PerfSourceOptions){.pid = program->pid},
                                          (EventSink){add_sample, &sum}, NULL);
    ck_assert_int_le(open_descriptors() - others, 2 * PROCESSORS + COUNTER_KINDS);
    ck_assert_int_eq(perf_source_set_level(source, 1), 149);
    ck_assert_int_le(open_descriptors() - others, PROCESSORS + COUNTER_KINDS);
    while (sum.samples < 10)
        perf_source_poll(source, NULL, 0);
    perf_source_close(source);
}

START_TEST(hardware_gives_a_region_its_instructions_a_cycle)
{
    const char *program = compile_burner(
        "divide.c", "",
        "volatile double x = 3; NOINLINE void divide(){ double y = x;"
        "for (int i = 0; i < 30000000; i++) y = 7 / y; x = y; } int main(){divide();}");
    g_autoptr(GArray) processors = processors_list("/sys");
    if (!processors_try_cycles(processors).takes_samples)
        skip_test("this machine has no hardware counters");
    const Cost *cost = &function_region(record_profile(program), "divide")->total;
    /* Some five instructions wait for a division of 13 to 20 cycles. */
    require_seen_near(cost->instructions / cost->cycles, 0.45, 0.35);
}

/* Entries of 4 trips each, oldest last. */
static size_t make_record(Branch *branches, size_t count, const Cfg *cfg, bool is_endless)
{
    const CfgBlock *body = &cfg->blocks[cfg->forest->loops[0].header];
    const CfgBlock *last = &cfg->blocks[cfg->block_count - 1];
    const uint64_t caller = 1, header = body->instructions[0].address;
    const Branch entry[] = {
        {.from = caller, .to = cfg->symbol->address},
        {.from = body->instructions[body->instruction_count - 1].address, .to = header},
        {.from = last->instructions[last->instruction_count - 1].address, .to = caller},
    };
    static const int order[] = {0, 1, 1, 1, 2};
    for (size_t i = 0; i < count; i++)
        branches[count - 1 - i] = entry[is_endless ? 1 : order[(i + 2) % G_N_ELEMENTS(order)]];
    return count;
}

START_TEST(branch_records_count_the_trips_of_short_loops_only)
{
    g_autoptr(Binary) binary = binary_open(
        compile_text("gcc", "-O1 -shared", "walk.c",
                     "int walk(void **p){int n = 0; do n++; while ((p = *p)); return n;}"),
        NULL);
    CfgCache *cfgs = cfg_cache_new();
    const Cfg *cfg = cfg_cache_get(cfgs, binary, binary_export(binary, "walk")->address);
    Branch branches[32];
    BranchTrips sum = {0};
    for (int i = 0; i < 10; i++)
        branch_trips_observe(&sum, cfg, 0, 0, branches, make_record(branches, 32, cfg, false));
    ck_assert_double_eq(branch_trips_estimate(&sum), 4);
    branch_trips_observe(&sum, cfg, 0, 0, branches, make_record(branches, 32, cfg, true));
    ck_assert(isnan(branch_trips_estimate(&sum)));
    cfg_cache_free(cfgs);
}

static void count_branches(void *total, const Event *event)
{
    *(size_t *)total += event->kind == EVENT_SAMPLE ? event->sample.branch_count : 0;
}

/* The counts are those of `perf script -F brstack`. */
static const struct {
    const char *name;
    size_t branches;
} recordings[] = {{"branch-4.14", 416}, {"branch_stack_spec", 128}};

START_TEST(branch_records_of_intel_and_amd_are_decoded)
{
    const char *folder = g_getenv("KREMPERF_PERF_DATA");
    if (!folder)
        skip_test("KREMPERF_PERF_DATA does not name perf_data_converter's test files");
    g_autoptr(PerfFile) file =
        perf_file_open(format_text("%s/%s.data", folder, recordings[_i].name), NULL);
    g_auto(PerfSurvey) survey = {0};
    ck_assert(perf_survey_take(file, NULL, &survey, NULL));
    size_t total = 0;
    ck_assert(perf_replay(file, &survey, (EventSink){count_branches, &total}, NULL));
    ck_assert_uint_eq(total, recordings[_i].branches);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_sample_gets_its_share_of_the_counts, 0, G_N_ELEMENTS(machines));
    tcase_add_loop_test(tests, ignored_child_is_not_counted, 0, G_N_ELEMENTS(machines));
    tcase_add_test(tests, misses_are_counted_only_where_they_mean_memory_traffic);
    tcase_add_test(tests, missing_counter_leaves_the_samples);
    tcase_add_test(tests, processor_that_counted_half_the_time_is_scaled);
    tcase_add_test(tests, clock_samples_share_out_the_cycles_of_a_processor);
    tcase_add_test(tests, sample_that_skids_into_the_kernel_leaves_kernel_time_alone);
    tcase_add_test(tests, guessed_sample_times_yield_to_the_kernels_count);
    tcase_add_loop_test(tests, recorded_times_are_right_on_any_pmu, 0, G_N_ELEMENTS(timings));
    tcase_add_test(tests, pmu_that_never_interrupts_is_reported);
    tcase_add_loop_test(tests, agent_takes_seconds_from_the_clock, 0, G_N_ELEMENTS(agent_machines));
    tcase_add_test(tests, agent_names_the_capability_that_debians_kernel_wants);
    tcase_add_test(tests, probing_agent_counts_a_thread_that_starts_later);
    tcase_add_test(tests, wide_machine_has_two_events_for_each_processor_and_then_one);
    tcase_add_test(tests, hardware_gives_a_region_its_instructions_a_cycle);
    tcase_add_loop_test(tests, branch_records_of_intel_and_amd_are_decoded, 0,
                        G_N_ELEMENTS(recordings));
    tcase_add_test(tests, branch_records_count_the_trips_of_short_loops_only);
}

/* Counter groups and branch records. Software events stand in where there is no PMU. */
#include "fuse/branch_trips.h"
#include "sampler/import/perf_replay.h"
#include "sampler/perf_event.h"
#include "sampler/perf_source.h"
#include "sampler/processors.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <math.h>

static const CounterEvents software_counters = {
    PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS}, false};

static void add_sample(void *context, const Event *event)
{
    const SampleEvent *sample = &event->sample;
    if (event->kind == EVENT_SAMPLE)
        cost_add(context, &(Cost){sample->seconds, 1, sample->cycles, sample->instructions,
                                  sample->cache_misses});
}

static Cost count_faults(const CounterEvents *events)
{
    skip_without_sampling();
    Background *program = start_program(
        compile_burner("faults.c", "",
                       "int main(){ SPIN(1); fputs(\"started\", stderr);"
                       "for (;;) { volatile char *p = mmap(0, 1, 3, MAP_PRIVATE | MAP_ANON, -1, 0);"
                       "*p = 1; munmap((void *)p, 1); SPIN(1); } }"));
    await(*read_file(program->log)); /* past the faults of its start */
    Cost sum = {0};
    PerfSourceOptions options = {.pid = program->pid, .frequency = 997, .counters = events};
    PerfSource *source = perf_source_open(&options, (EventSink){add_sample, &sum}, NULL);
    while (sum.samples < 300)
        perf_source_poll(source, NULL, 0);
    perf_source_stop(source);
    perf_source_close(source);
    return sum;
}

START_TEST(group_gives_each_sample_its_share)
{
    CounterEvents events = software_counters;
    events.must_poll = _i;
    Cost sum = count_faults(&events);
    ck_assert_double_eq_tol(sum.instructions * 1e-9, sum.seconds, sum.seconds / 2);
    ck_assert_double_eq_tol(sum.cache_misses, sum.seconds * 1000, sum.seconds * 500);
}

START_TEST(missing_counter_leaves_the_others)
{
    CounterEvents events = software_counters;
    events.configs[1] = UINT32_MAX;
    Cost sum = count_faults(&events);
    ck_assert_double_gt(sum.instructions, 0);
    ck_assert_double_eq(sum.cache_misses, 0);
}

START_TEST(processor_that_counted_half_the_time_is_scaled)
{
    skip_without_sampling();
    g_autoptr(GArray) processors = processors_list("/sys");
    struct perf_event_attr clock =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    Counters *counters = counters_new(&software_counters, &clock, processors);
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

START_TEST(hardware_gives_a_region_its_instructions_a_cycle)
{
    const char *program = compile_burner(
        "divide.c", "",
        "volatile double x = 3; NOINLINE void divide(){ double y = x;"
        "for (int i = 0; i < 30000000; i++) y = 7 / y; x = y; } int main(){divide();}");
    g_autoptr(GArray) processors = processors_list("/sys");
    if (processors_cycles_per_second(processors) == 0)
        skip_test("this machine has no hardware counters");
    const Cost *cost = &function_region(record_profile(program), "divide")->total;
    /* Some five instructions wait for a division of 13 to 20 cycles. */
    ck_assert_double_eq_tol(cost->instructions / cost->cycles, 0.45, 0.35);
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
    tcase_add_loop_test(tests, group_gives_each_sample_its_share, 0, 2);
    tcase_add_test(tests, missing_counter_leaves_the_others);
    tcase_add_test(tests, processor_that_counted_half_the_time_is_scaled);
    tcase_add_test(tests, hardware_gives_a_region_its_instructions_a_cycle);
    tcase_add_loop_test(tests, branch_records_of_intel_and_amd_are_decoded, 0,
                        G_N_ELEMENTS(recordings));
    tcase_add_test(tests, branch_records_count_the_trips_of_short_loops_only);
}

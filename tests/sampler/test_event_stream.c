/* The parts of the sampler whose inputs a test cannot get from this machine's kernel at will. */
#include "fuse/recording/run_clock.h"
#include "fuse/regions/process_table.h"
#include "sampler/perf/perf_event.h"
#include "sampler/perf/perf_record.h"
#include "sampler/perf/processors.h"
#include "sampler/perf/rate_schedule.h"
#include "sampler/perf/ring.h"
#include "tests/support/harness.h"

#include <sys/mman.h>
#include <unistd.h>

static const struct perf_event_attr full_layout = {
    .type = PERF_TYPE_SOFTWARE,
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                   PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                   PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
    .sample_regs_user = 1 << 1 | 1 << 8 | 1 << 16, /* bx, ip and r8 */
};

/* clang-format off */
static const uint64_t full_sample[] = {
    0, 0x1000, 7 | 8ULL << 32, 99, 5, 250000, /* header, ip, pid and tid, time, id, period */
    2, 11, 5, 22, 6,                          /* two counters with their ids */
    3, PERF_CONTEXT_USER, 0x1000, 0x2000,     /* call chain */
    12, 0,                                    /* raw data */
    1, 0x10, 0x20, 0,                         /* a branch */
    PERF_SAMPLE_REGS_ABI_64, 33, 0x1001, 88,
    16, 1, 2, 8,                              /* a stack copy, half used */
};
/* clang-format on */

static const struct perf_event_header *sample_cut_to(size_t size)
{
    struct perf_event_header *record = keep(g_memdup2(full_sample, size), g_free);
    *record = (struct perf_event_header){PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, (uint16_t)size};
    return record;
}

START_TEST(every_field_of_a_sample_is_found)
{
    Event event;
    uint64_t id;
    const struct perf_event_header *record = sample_cut_to(sizeof full_sample);
    ck_assert_int_eq(perf_record_decode(&full_layout, record, &event), RECORD_DECODED);
    ck_assert(perf_record_id(&full_layout, record, &id) && id == 5);
    const SampleEvent *sample = &event.sample;
    ck_assert(event.pid == 7 && event.tid == 8 && event.time_ns == 99);
    ck_assert_double_eq_tol(sample->seconds, 250e-6, 1e-12);
    ck_assert(sample->counter_count == 2 && sample->counters[1] == 22);
    ck_assert(sample->caller_count == 1 && sample->callers[0] == 0x2000);
    ck_assert(sample->branch_count == 1 && sample->branches[0].to == 0x20);
    ck_assert_uint_eq(sample->registers.known, 1 << 3 | 1 << 8);
    ck_assert(sample->registers.values[3] == 33 && sample->registers.values[8] == 88);
    ck_assert(sample->registers.ip == 0x1001 && sample->stack_size == 8 && sample->stack[0] == 1);
}

START_TEST(every_truncation_is_malformed)
{
    Event event;
    for (size_t size = sizeof(uint64_t); size < sizeof full_sample; size++)
        ck_assert_int_eq(perf_record_decode(&full_layout, sample_cut_to(size), &event),
                         RECORD_MALFORMED);
}

START_TEST(record_that_wraps_the_ring_is_read_whole)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int file = memfd_create("ring", 0);
    ck_assert_int_eq(ftruncate(file, 2 * (off_t)page), 0);
    struct perf_event_mmap_page *control =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    const uint8_t *record = (const uint8_t *)sample_cut_to(sizeof full_sample);
    Ring *ring = ring_map(file, page);
    while (control->data_head < 8 * page) {
        for (size_t index = 0; index < sizeof full_sample; index++)
            ((uint8_t *)control)[page + control->data_head++ % page] = record[index];
        ck_assert_mem_eq(ring_peek(ring), record, sizeof full_sample);
        ring_advance(ring);
        ck_assert_uint_eq(control->data_tail, control->data_head);
        ck_assert_ptr_null(ring_peek(ring));
    }
    ring_unmap(ring);
}

START_TEST(hybrid_cores_get_their_own_counters)
{
    write_file("sys/devices/system/cpu/online", "0-1,4\n");
    write_file("sys/bus/event_source/devices/cpu_core/cpus", "0-1\n");
    write_file("sys/bus/event_source/devices/cpu_core/type", "4\n");
    write_file("sys/bus/event_source/devices/cpu_atom/cpus", "2-5\n");
    write_file("sys/bus/event_source/devices/cpu_atom/type", "10\n");
    g_autoptr(GArray) processors = processors_list(scratch_path("sys"));
    ck_assert_uint_eq(processors->len, 3);
    ck_assert_uint_eq(g_array_index(processors, Processor, 1).pmu_config, 4ULL << 32);
    ck_assert_int_eq(g_array_index(processors, Processor, 2).cpu, 4);
    ck_assert_uint_eq(g_array_index(processors, Processor, 2).pmu_config, 10ULL << 32);
}

static const char *denial(int paranoia, bool is_filtered, pid_t pid)
{
    return keep(perf_event_explain_denial(paranoia, is_filtered, pid), g_free);
}

START_TEST(denial_names_the_setting_and_its_fix)
{
    assert_contains(denial(3, false, 0), "sudo sysctl kernel.perf_event_paranoid=2");
    const char *in_container = denial(2, true, 0);
    assert_contains(in_container, "--cap-add PERFMON");
    assert_lacks(in_container, "sysctl");
    assert_contains(denial(2, false, 12), "record -p 12");
}

START_TEST(rate_stays_high_for_short_lived_threads)
{
    RateSchedule schedule = rate_schedule_new(0);
    schedule.samples = 3000;
    schedule.sampled_seconds = 2;
    ck_assert_int_eq(rate_schedule_due_level(&schedule), 1);
    schedule.ended_threads = 1000;
    ck_assert_int_eq(rate_schedule_due_level(&schedule), 0);
}

static Process *apply(ProcessTable *table, EventKind kind, pid_t pid, Event event)
{
    event.kind = kind;
    event.pid = event.tid = pid;
    return process_table_apply(table, &event);
}

static Process *map(ProcessTable *table, pid_t pid, uint64_t start, uint64_t end, const char *path)
{
    return apply(table, EVENT_MAPPING, pid,
                 (Event){.mapping = {.start = start, .length = end - start, .path = path}});
}

static const char *path_at(const Process *process, uint64_t address)
{
    const Mapping *mapping = address_space_find(process->space, address);
    return mapping ? mapping->image->path : "nothing";
}

START_TEST(reused_pid_starts_from_its_new_parent)
{
    ProcessTable *table =
        keep(process_table_new(false, (FileOpener){0}), (GDestroyNotify)process_table_free);
    map(table, 1, 0x1000, 0x9000, "/absent/outer");
    map(table, 1, 0x3000, 0x4000, "/absent/inner");
    map(table, 2, 0x1000, 0xf000, "/absent/earlier");
    const Process *child = apply(table, EVENT_FORK, 2, (Event){.fork = {1, 1}});
    map(table, 1, 0x1000, 0x9000, "/absent/later");
    ck_assert_str_eq(path_at(child, 0x2fff), "/absent/outer");
    ck_assert_str_eq(path_at(child, 0x3000), "/absent/inner");
    ck_assert_str_eq(path_at(child, 0x4000), "/absent/outer");
    ck_assert_str_eq(path_at(child, 0x9000), "nothing");
    apply(table, EVENT_EXIT, 2, (Event){0});
    ck_assert_ptr_null(process_table_find(table, 2));
}

START_TEST(preemption_is_not_waiting)
{
    const uint64_t second = 1000000000;
    const SwitchEvent switches[] = {{false, false}, {true, true},   {false, false},
                                    {true, false},  {false, false}, {true, false}};
    RunClock *clock = keep(run_clock_new(), (GDestroyNotify)run_clock_free);
    for (size_t i = 0; i < G_N_ELEMENTS(switches); i++)
        run_clock_observe(clock, &(Event){.kind = EVENT_SWITCH,
                                          .time_ns = (i + 1) * second,
                                          .context_switch = switches[i]});
    RunTimes times = run_clock_take(clock, 0);
    ck_assert_double_eq_tol(times.run.seconds, 5, 1e-6);
    ck_assert_double_eq_tol(times.waiting_seconds, 1, 1e-6);
    ck_assert_double_eq_tol(times.kernel_seconds, 3, 1e-6);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_field_of_a_sample_is_found);
    tcase_add_test(tests, every_truncation_is_malformed);
    tcase_add_test(tests, record_that_wraps_the_ring_is_read_whole);
    tcase_add_test(tests, hybrid_cores_get_their_own_counters);
    tcase_add_test(tests, denial_names_the_setting_and_its_fix);
    tcase_add_test(tests, rate_stays_high_for_short_lived_threads);
    tcase_add_test(tests, reused_pid_starts_from_its_new_parent);
    tcase_add_test(tests, preemption_is_not_waiting);
}

/* kremperf import, on recordings that perf makes and on ones built here record by record. */
#include "fuse/recording/recorder.h"
#include "profile/profile.h"
#include "sampler/import/perf_replay.h"
#include "tests/support/harness.h"

#include <math.h>

static const char program[] =
    "#include <time.h>\n#include <unistd.h>\n"
    "double from[4000], to[4000];\n"
    "__attribute__((noipa)) void scale(double *out, const double *in, int n) {\n"
    "    for (int i = 0; i < n; i++) out[i] = 1 / (in[i] + 3);\n"
    "}\n"
    "int main(int count, char **words) {\n"
    "    if (count > 1) usleep(400000);\n"
    "    while (clock() < CLOCKS_PER_SEC / 8) for (int i = 0; i < 100; i++) scale(to, from, "
    "4000);\n"
    "}\n";

/* HOME keeps perf's build-id cache inside the test's directory. */
static void record(const char *arguments)
{
    skip_without_sampling();
    skip_without_program("perf");
    g_setenv("HOME", scratch_path(""), TRUE);
    g_unsetenv("DEBUGINFOD_URLS");
    compile_text("gcc", "-O2 -g", "program.c", program);
    output_of(run_shell("perf record -q --no-bpf-event --user-callchains -e cpu-clock:u -F 2000 %s",
                        arguments));
}

static json_t *import_and_plan(const char *path)
{
    output_of(run_kremperf("import", path));
    return kremperf_json("plan", "--json");
}

static json_t *hot_loop(json_t *plan)
{
    size_t index;
    json_t *region;
    json_array_foreach(json_at(plan, "regions"), index, region)
    {
        if (g_str_equal(json_string_at(region, "kind"), "loop") &&
            json_integer_value(json_at(region, "line")) == 5)
            return region;
    }
    return NULL;
}

static const char *const forms[] = {
    "--call-graph dwarf,1024 -o perf.data ./program",
    "--call-graph dwarf,1024 -o - ./program > perf.data",
    "--call-graph dwarf,1024 -z -o perf.data ./program",
};

START_TEST(plans_from_every_form)
{
    record(forms[_i]);
    const char *counted = output_of(run_shell("perf script -G -F time -i perf.data | wc -l"));
    output_of(run_shell("cat perf.data | '%s' import -", build_path("kremperf")));
    json_t *plan = kremperf_json("plan", "--json");
    ck_assert_double_eq(json_number_at(plan, "run.samples"), g_ascii_strtod(counted, NULL));
    ck_assert_str_eq(json_string_at(plan, "run.event"), "cpu-clock");
    require_seen(hot_loop(plan), "the loop was not sampled");
    ck_assert_str_eq(json_string_at(hot_loop(plan), "function"), "scale");
    ck_assert_str_eq(json_string_at(hot_loop(plan), "verdict"), "doall");
    ck_assert_double_eq(json_number_at(hot_loop(plan), "trip_count"), 4000);
    assert_contains(output_of(run_kremperf("export")), ";scale;scale [loop program.c:5] ");
}
END_TEST

static void count_values(void *count, const PlacedSample *sample)
{
    *(int *)count +=
        sample->observation->frames[0].known_registers != 0 || sample->observation->stack_size > 0;
}

static int samples_with_values(bool is_precise)
{
    int count = 0;
    g_autoptr(PerfFile) file = perf_file_open("perf.data", NULL);
    g_array_index(file->header.events, RecordedEvent, 0).attr.precise_ip = is_precise;
    g_auto(PerfSurvey) survey = {0};
    Recorder *recorder =
        recorder_new(&(RecorderOptions){.on_placed = count_values, .context = &count});
    ck_assert(perf_survey_take(file, NULL, &survey, NULL));
    ck_assert(perf_replay(file, &survey, recorder_sink(recorder), NULL));
    profile_free(recorder_take_profile(recorder, 0));
    recorder_free(recorder);
    return count;
}

START_TEST(precise_samples_give_no_values)
{
    record(forms[0]);
    require_seen_above(samples_with_values(false), 20);
    ck_assert_int_eq(samples_with_values(true), 0);
}
END_TEST

START_TEST(never_analyses_a_newer_build)
{
    record("-o perf.data ./program && perf record -q --no-bpf-event -e cpu-clock:u -o - ./program "
           "> piped.data");
    output_of(run_shell("gcc -O1 -g program.c -o newer && mv newer program"));
    ck_assert_ptr_nonnull(hot_loop(import_and_plan("perf.data")));
    output_of(run_shell("rm -r .debug"));
    ck_assert_ptr_null(hot_loop(import_and_plan("perf.data")));
    ck_assert_ptr_null(hot_loop(import_and_plan("piped.data")));
}
END_TEST

START_TEST(counts_sleep_as_waiting)
{
    record("-o perf.data ./program sleep");
    json_t *loop = hot_loop(import_and_plan("perf.data"));
    require_seen_below(json_number_at(loop, "coverage"), 0.5);
}
END_TEST

START_TEST(keeps_what_a_truncated_file_holds)
{
    record("--call-graph dwarf,1024 -o perf.data ./program");
    double samples = json_number_at(import_and_plan("perf.data"), "run.samples");
    output_of(run_shell("head -c 100001 perf.data > cut.data; head -c 90 perf.data > stub.data"));
    assert_contains(run_kremperf("import", "cut.data").err, "cut.data is truncated");
    double kept = json_number_at(kremperf_json("plan", "--json"), "run.samples");
    require_seen_between(kept, 20, samples - 1);

    Run stub = run_kremperf("import", "stub.data");
    ck_assert_int_eq(stub.status, 1);
    assert_contains(stub.err, "stub.data is damaged or truncated");
    ck_assert_double_eq(json_number_at(kremperf_json("plan", "--json"), "run.samples"), kept);
}
END_TEST

START_TEST(refuses_other_files)
{
    write_file("text", "some words\n");
    write_file("swapped", "2ELIFREP");
    assert_contains(run_kremperf("import", "text").err, "text is not a perf.data file");
    assert_contains(run_kremperf("import", "swapped").err, "big-endian");
    assert_contains(run_kremperf("import", "absent").err, "cannot read absent");
    assert_contains(run_kremperf("import", ".").err, "is a directory");
    assert_contains(run_kremperf("import", "text", "-o", "./text").err, "would be overwritten");
    ck_assert_str_eq(read_file("text"), "some words\n");
    ck_assert(!g_file_test("kremperf.data", G_FILE_TEST_EXISTS));
}
END_TEST

static const struct {
    const char *name, *event;
    int samples, lost;
} hardware_recordings[] = {
    {"branch-4.14", "cycles", 13, 0},
    {"branch_stack_spec", "rc4", 8, 0},
    {"callgraph_and_branch-3.8", "cycles", 1856, 0},
    {"ctx_switch_namespaces-4.14", "cycles", 2, 0},
    {"group_desc-4.14", "cache-references", 13, 0},
    {"hw_and_sw-3.4", "cpu-clock", 4941, 0},
    {"hybrid_topology", "cycles", 7, 0},
    {"lost_samples-4.4", "cycles", 191, 2},
};

START_TEST(counts_recordings_from_real_counters)
{
    const char *folder = g_getenv("KREMPERF_PERF_DATA");
    if (!folder)
        skip_test("KREMPERF_PERF_DATA does not name perf_data_converter's test files");
    for (size_t index = 0; index < G_N_ELEMENTS(hardware_recordings); index++) {
        json_t *plan =
            import_and_plan(format_text("%s/%s.data", folder, hardware_recordings[index].name));
        ck_assert_str_eq(json_string_at(plan, "run.event"), hardware_recordings[index].event);
        ck_assert_double_eq(json_number_at(plan, "run.samples"),
                            hardware_recordings[index].samples);
        ck_assert_double_eq(json_number_at(plan, "run.lost"), hardware_recordings[index].lost);
    }
}
END_TEST

static void put_record(FILE *stream, uint32_t type, const void *body, size_t size)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER,
                                       (uint16_t)(sizeof header + size)};
    fwrite(&header, sizeof header, 1, stream);
    fwrite(body, size, 1, stream);
}

static void put_event(FILE *stream, uint64_t id, uint64_t config)
{
    const uint32_t attr_record = 64;
    struct {
        struct perf_event_attr attr;
        uint64_t id;
    } body = {{.type = PERF_TYPE_HARDWARE,
               .size = sizeof body.attr,
               .config = config,
               .sample_period = 1000,
               .precise_ip = 2,
               .sample_regs_user = 1,
               .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                              PERF_SAMPLE_REGS_USER},
              id};
    put_record(stream, attr_record, &body, sizeof body);
}

static void put_sample(FILE *stream, uint64_t id, uint64_t tid, uint64_t time_ns)
{
    uint64_t body[] = {id, tid << 32 | 1, time_ns, PERF_SAMPLE_REGS_ABI_64, 42};
    put_record(stream, PERF_RECORD_SAMPLE, body, sizeof body);
}

static void list_sample(void *text, const Event *event)
{
    ck_assert(event->sample.is_precise);
    g_string_append_printf(text, "%d:%ld ", (int)event->time_ns,
                           lround(event->sample.seconds * 1e9));
}

START_TEST(orders_and_times_the_samples_of_both_kinds_of_core)
{
    enum { FAST_CYCLES = 1, SLOW_CYCLES, MISSES };
    FILE *stream = tmpfile();
    fwrite("PERFILE2\x10\0\0\0\0\0\0", 16, 1, stream);
    put_event(stream, MISSES, PERF_COUNT_HW_CACHE_MISSES);
    put_event(stream, FAST_CYCLES, 4ULL << 32 | PERF_COUNT_HW_CPU_CYCLES);
    put_event(stream, SLOW_CYCLES, 8ULL << 32 | PERF_COUNT_HW_CPU_CYCLES);
    put_sample(stream, FAST_CYCLES, 1, 1000);
    put_sample(stream, FAST_CYCLES, 1, 1200);
    put_record(stream, PERF_FILE_FINISHED_ROUND, "", 0);
    put_sample(stream, SLOW_CYCLES, 2, 1100);
    put_sample(stream, SLOW_CYCLES, 2, 1600);
    put_sample(stream, MISSES, 2, 1300);
    put_record(stream, PERF_FILE_FINISHED_ROUND, "", 0);
    put_sample(stream, FAST_CYCLES, 1, 9000);

    g_autoptr(PerfFile) file = perf_file_open_stream(stream, "made up", NULL);
    g_auto(PerfSurvey) survey = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    ck_assert(perf_survey_take(file, NULL, &survey, NULL));
    ck_assert(perf_replay(file, &survey, (EventSink){list_sample, text}, NULL));
    ck_assert_str_eq(text->str, "1000:200 1100:500 1200:200 1300:0 1600:500 9000:200 ");
    ck_assert_str_eq(survey.event, "cycles");
    ck_assert_uint_eq(survey.timed_samples, 5);
    ck_assert(!survey.has_values);
}
END_TEST

static void place_slowly(void *count, const PlacedSample *sample)
{
    if (g_atomic_int_add((gint *)count, 1) == 0)
        g_usleep(100000);
    ck_assert_uint_gt(sample->observation->stack_size, 0);
}

START_TEST(replay_waits_for_the_analysis_and_drops_no_values)
{
    static const uint8_t stack[32 << 10];
    const int total = 2000;
    gint placed = 0;
    Recorder *recorder =
        recorder_new(&(RecorderOptions){.on_placed = place_slowly, .context = &placed});
    EventSink sink = recorder_sink(recorder);
    for (int fed = 0; fed < total; fed++) {
        Event event = {.kind = EVENT_SAMPLE, .pid = 1, .tid = 1, .time_ns = 1 + fed};
        event.sample = (SampleEvent){.seconds = 1e-3, .stack = stack, .stack_size = sizeof stack};
        event_deliver(&sink, &event);
        ck_assert_uint_lt((fed + 1 - g_atomic_int_get(&placed)) * sizeof stack, 3 << 20);
    }
    g_autoptr(Profile) profile = recorder_take_profile(recorder, 0);
    ck_assert_uint_eq(profile->run.samples, total);
    recorder_free(recorder);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, replay_waits_for_the_analysis_and_drops_no_values);
    tcase_add_loop_test(tests, plans_from_every_form, 0, G_N_ELEMENTS(forms));
    tcase_add_test(tests, precise_samples_give_no_values);
    tcase_add_test(tests, never_analyses_a_newer_build);
    tcase_add_test(tests, counts_sleep_as_waiting);
    tcase_add_test(tests, keeps_what_a_truncated_file_holds);
    tcase_add_test(tests, refuses_other_files);
    tcase_add_test(tests, counts_recordings_from_real_counters);
    tcase_add_test(tests, orders_and_times_the_samples_of_both_kinds_of_core);
}

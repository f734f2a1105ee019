/* The BPF sampler counts in the kernel, loses nothing, and finds the stacks that user space does.
 */
#include "fuse/recording/recorder.h"
#include "sampler/perf/perf_source.h"
#include "sampler/subject.h"
#include "tests/support/background.h"
#include "tests/support/recording.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

typedef struct {
    Profile *profile;
    uint64_t counted, passed;
} Outcome;

/* With `is_live` off, nothing but the kernel can read a stack beyond the sample's copy. */
static Outcome sample_through_bpf(const char *program, bool is_live)
{
    skip_without_bpf();
    Subject *subject = subject_fork((char *[]){(char *)program, NULL}, NULL, NULL);
    Recorder *recorder = recorder_new(&(RecorderOptions){.is_live = is_live});
    PerfSourceOptions options = {
        .pid = subject_pid(subject), .from_exec = true, .frequency = 3989, .sampler = SAMPLER_BPF};
    g_autoptr(GError) error = NULL;
    PerfSource *source = perf_source_open(&options, recorder_sink(recorder), &error);
    ck_assert_msg(source, "%s", source ? "" : error->message);
    recorder_teach(recorder, perf_source_filter(source));
    ck_assert(subject_release(subject, NULL));
    struct pollfd watched[SUBJECT_WATCH_COUNT];
    subject_watch(subject, watched);
    do
        perf_source_poll(source, watched, SUBJECT_WATCH_COUNT);
    while (!(watched[0].revents || watched[1].revents) || subject_attend(subject));
    perf_source_stop(source);

    Outcome outcome = {.profile =
                           keep(recorder_take_profile(recorder, 0), (GDestroyNotify)profile_free)};
    outcome.counted = bpf_filter_outcome(perf_source_filter(source), FILTER_COUNTED);
    for (FilterOutcome kind = FILTER_COUNTED + 1; kind < FILTER_OUTCOMES; kind++)
        outcome.passed += bpf_filter_outcome(perf_source_filter(source), kind);
    perf_source_close(source);
    recorder_free(recorder);
    subject_free(subject);
    return outcome;
}

static const char *const frame_flags[] = {"", "-O0 -static -no-pie"};

START_TEST(most_samples_are_counted_in_the_kernel_under_the_right_callers)
{
    Outcome outcome = sample_through_bpf(
        compile_burner("two.c", frame_flags[_i],
                       "BURNER(leaf) volatile int after;"
                       "NOINLINE void left(){leaf(300); after++;}"
                       "NOINLINE void right(){leaf(100); after++;}"
                       "int main(){ if (fork() == 0) { left(); return 0; } right(); wait(0); }"),
        true);
    require_seen_above(outcome.counted, (double)outcome.passed / 2);
    ck_assert_uint_eq(outcome.profile->run.samples + outcome.profile->run.lost,
                      outcome.counted + outcome.passed);
    require_seen_text(call_path(function_region(outcome.profile, "leaf")), "main/left/leaf");
    require_seen_milliseconds(function_seconds(outcome.profile, "left"), 300);
    require_seen_milliseconds(function_seconds(outcome.profile, "right"), 100);
}

START_TEST(kernel_supplies_callers_beyond_the_copy_of_the_stack)
{
    Outcome outcome = sample_through_bpf(
        compile_burner(
            "large.c", "",
            "BURNER(leaf)"
            "NOINLINE void large(){volatile char a[1 << 20]; a[0] = 1; leaf(500); a[1] = 1;}"
            "int main(){large(); return 0;}"),
        false);
    require_seen_text(call_path(function_region(outcome.profile, "leaf")), "main/large/leaf");
    require_seen_below(outcome.profile->run.incomplete_stacks,
                       (double)outcome.profile->run.samples / 3);
}

START_TEST(exec_at_the_same_addresses_starts_afresh)
{
    compile_burner("second.c", "-no-pie", "BURNER(second) int main(){second(150);}");
    Outcome outcome = sample_through_bpf(
        compile_burner("first.c", "-no-pie",
                       "BURNER(first) int main(){first(150); execl(\"./second\", \"\", NULL);}"),
        true);
    require_seen_milliseconds(function_seconds(outcome.profile, "first"), 150);
    require_seen_milliseconds(function_seconds(outcome.profile, "second"), 150);
}

START_TEST(ordinary_user_is_told_what_it_takes)
{
    skip_without_sampling();
    Run run = run_kremperf_as_user("record", "--sampler", "bpf", "true");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "--sampler perf");
}

/* The kernel gives up at a million, and one loop in a form that it dislikes gets there. */
START_TEST(verifier_has_little_to_do_whatever_the_compiler)
{
    skip_without_bpf();
    struct bpf_object *object = bpf_object__open(build_path("bpf/filter.bpf.o"));
    ck_assert_int_eq(bpf_object__load(object), 0);
    struct bpf_prog_info info = {0};
    int program = bpf_program__fd(bpf_object__next_program(object, NULL));
    ck_assert_int_eq(bpf_obj_get_info_by_fd(program, &info, &(__u32){sizeof info}), 0);
    bpf_object__close(object);
    ck_assert_uint_lt(info.verified_insns, 100000);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, verifier_has_little_to_do_whatever_the_compiler);
    tcase_add_loop_test(tests, most_samples_are_counted_in_the_kernel_under_the_right_callers, 0,
                        G_N_ELEMENTS(frame_flags));
    tcase_add_test(tests, kernel_supplies_callers_beyond_the_copy_of_the_stack);
    tcase_add_test(tests, exec_at_the_same_addresses_starts_afresh);
    tcase_add_test(tests, ordinary_user_is_told_what_it_takes);
}

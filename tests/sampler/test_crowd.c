/* Among many threads the reader of the rings may not run for long, and nothing is lost. */
#include "sampler/perf/perf_source.h"
#include "sampler/subject.h"
#include "tests/support/recording.h"

#include <unistd.h>

typedef struct {
    int threads, samples_with_stacks;
    uint64_t lost;
} SampleCounts;

static void count(void *context, const Event *event)
{
    SampleCounts *counts = context;
    counts->threads += event->kind == EVENT_FORK;
    counts->lost += event->kind == EVENT_LOST ? event->lost : 0;
    counts->samples_with_stacks += event->kind == EVENT_SAMPLE && event->sample.stack_size > 0;
}

/* Its 400 samples would fill the largest ring three times. */
START_TEST(rings_are_emptied_while_their_reader_is_away)
{
    skip_without_sampling();
    int crowd = 40 * (int)sysconf(_SC_NPROCESSORS_ONLN);
    const char *program = compile_burner(
        "crowded.c", "-pthread",
        format_text("BURNER(work) void *idle(void *unused) { pause(); return unused; }\n"
                    "int main(void) { pthread_t thread;\n"
                    "  for (int i = 0; i < %d; i++) pthread_create(&thread, 0, idle, 0);\n"
                    "  while (access(\"go\", F_OK)) usleep(1000);\n"
                    "  work(1000); }",
                    crowd));
    Subject *subject = subject_fork((char *[]){(char *)program, NULL}, NULL, NULL);
    SampleCounts counts = {0};
    PerfSourceOptions options = {
        .pid = subject_pid(subject), .from_exec = true, .frequency = 400, .sampler = SAMPLER_PERF};
    PerfSource *source = perf_source_open(&options, (EventSink){count, &counts}, NULL);
    ck_assert(source && subject_release(subject, NULL));
    while (counts.threads < crowd)
        perf_source_poll(source, NULL, 0);
    write_file("go", "");
    subject_await(subject);
    perf_source_stop(source);
    perf_source_close(source);
    subject_free(subject);
    require_seen_above(counts.samples_with_stacks, 300 * time_scale());
    require_seen_below(counts.lost, 100 * time_scale());
}

START_TEST(root_is_not_told_to_lock_more_memory)
{
    skip_without_root();
    skip_without_sampling();
    if (run_shell("setpriv --dump -d | grep -q '^Effective.*ipc_lock'").status != 0)
        skip_test("root lacks CAP_IPC_LOCK");
    compile_burner("stopper.c", "",
                   "BURNER(work) int main(void) { kill(getppid(), SIGSTOP); work(200);\n"
                   "  kill(getppid(), SIGCONT); }");
    /* Stopped in the middle of a snapshot, the recorder would hold the program that must wake it.
     */
    Run run = run_shell("ulimit -l 64; '%s' record --probe-budget 0 -F 4000 ./stopper",
                        build_path("kremperf"));
    require_seen_part(run.err, "were lost");
    assert_lacks(run.err, "ulimit");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, rings_are_emptied_while_their_reader_is_away);
    tcase_add_test(tests, root_is_not_told_to_lock_more_memory);
}

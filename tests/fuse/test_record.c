/* The record command as users meet it: statuses, files, signals, terminals and refusals. */
#include "profile/source.h"
#include "profile/store/store.h"
#include "tests/support/recording.h"

#include <pty.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

static Run run_script(const char *script)
{
    skip_without_sampling();
    return run_shell("kremperf='%s'; %s", build_path("kremperf"), script);
}

static const struct {
    const char *arguments;
    int status;
    const char *message;
} failures[] = {
    {"./absent", 127, "cannot run ./absent: No such file"},
    {"./kremperf.data", 126, "Permission denied"},
    {"", 125, "either a program to run or -p PID"},
    {"-p 1 touch ran", 125, "either a program"},
    {"-p 0", 125, "id of a running process"},
    {"-p 2147483647", 125, "there is no process"},
    {"-F 0 touch ran", 125, "positive number"},
    {"-F 2000000000 touch ran", 125, "sysctl kernel.perf_event_max_sample_rate"},
    {"--duration soon touch ran", 125, "--duration"},
    {"-o absent/profile touch ran", 125, "absent/profile"},
    {"-o - touch ran", 125, "standard output"},
};

/* Returns its digest. */
static const char *make_old_profile(void)
{
    g_autoptr(Profile) profile = profile_new();
    ck_assert(profile_save(profile, "kremperf.data", NULL));
    return output_of(run_program("cksum", "kremperf.data"));
}

START_TEST(failure_runs_nothing_and_keeps_the_old_profile)
{
    const char *old = make_old_profile();
    Run run = run_script(format_text("\"$kremperf\" record %s", failures[_i].arguments));
    ck_assert_int_eq(run.status, failures[_i].status);
    assert_contains(run.err, failures[_i].message);
    ck_assert_str_eq(output_of(run_program("cksum", "kremperf.data")), old);
    ck_assert_str_eq(output_of(run_shell("ls -A | grep -v cache")), "kremperf.data\n");
}

START_TEST(common_slips_are_named)
{
    output_of(run_shell("cp /bin/true local && printf '#!/bin/sh\\r\\n' >dos && chmod +x dos"));
    assert_contains(run_script("\"$kremperf\" record local").err, "write ./ before");
    assert_contains(run_script("\"$kremperf\" record ./dos").err, "carriage return");
    assert_contains(run_script("\"$kremperf\" record -o local ./local").err, "overwritten");
    output_of(run_program("cmp", "local", "/bin/true"));
}

START_TEST(processes_left_behind_are_mentioned)
{
    Run left = run_script("mkfifo gate; \"$kremperf\" record sh -c 'cat gate &'; : >gate");
    assert_contains(left.err, "left processes running");
    assert_lacks(run_script("\"$kremperf\" record sh -c 'sleep 0 & wait'").err, "left processes");
}

START_TEST(streams_status_and_signal_state_are_the_programs)
{
    Run run = run_script("echo in | \"$kremperf\" record sh -c 'cat; exit 42'");
    ck_assert_int_eq(run.status, 42);
    ck_assert_str_eq(run.out, "in\n");
    ck_assert_int_eq(run_script("\"$kremperf\" record sh -c 'kill -KILL $$'").status, 137);
    const char *state = "sh -c 'ulimit -n; ls /proc/$$/fd; exec grep ^Sig[BI] /proc/self/status'";
    ck_assert_str_eq(output_of(run_script(format_text("\"$kremperf\" record %s", state))),
                     output_of(run_script(state)));
}

START_TEST(paths_may_hold_spaces_accents_and_codes)
{
    const char *program = compile_burner("mes donn\u00e9es/caf\u00e9 noir.c", "",
                                         "BURNER(work)\n"
                                         "int main(void) { work(30); printf(\"%d\", getpid()); }");
    skip_without_sampling();
    const char *pid = output_of(run_kremperf("record", "-o", "\u00e9t\u00e9 %h.%p%%", program));
    const char *path = format_text("\u00e9t\u00e9 %s.%s%%", g_get_host_name(), pid);
    ck_assert_str_eq(output_of(run_program("stat", "-c", "%a", path)), "600\n");
    ck_assert_str_eq(function_region(load_profile(path), "work")->site.file,
                     scratch_path("mes donn\u00e9es/caf\u00e9 noir.c"));
}

START_TEST(moved_tree_gives_its_sources_and_the_headers_on_the_search_path)
{
    write_file("old/far/away/bound.h", "#define BOUND(n) (n)\nextern int size;\n");
    write_file("old/src/main.c", "#include <bound.h>\n"
                                 "int size = 100000000;\n"
                                 "int main(void) {\n"
                                 "    for (volatile int i = 0; i < BOUND(size); i++) {}\n"
                                 "}\n");
    output_of(run_shell("(cd old && gcc -O2 -g -Ifar/away src/main.c) && mv old new"));
    const Profile *profile = record_profile("new/a.out");
    ck_assert_str_eq(function_region(profile, "main")->site.file, scratch_path("new/src/main.c"));
    assert_contains(source_find(profile, scratch_path("new/src/main.c"))->text, "volatile");
    assert_contains(source_find(profile, scratch_path("new/far/away/bound.h"))->text, "#define");
}

static const char *const endless =
    "BURNER(work) void *run(void *p) { work(20); puts(\"ready\"); fflush(stdout);\n"
    "  work(20000); return p; }\n"
    "int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); pthread_exit(0); }";

START_TEST(attaching_sees_old_threads_and_leaves_the_program_running)
{
    compile_burner("endless.c", "", endless);
    output_of(
        run_script("mkfifo ready; ./endless >ready & read line <ready;"
                   "\"$kremperf\" record -p $! --duration $((200 * TIME_SCALE))ms; recorded=$?;"
                   "kill $! && exit $recorded"));
    const Profile *profile = load_profile("kremperf.data");
    ck_assert_str_eq(call_path(function_region(profile, "work")), "run/work");
    ck_assert(profile->run.interrupted);
}

START_TEST(duration_lets_the_program_finish)
{
    Run run = run_script("\"$kremperf\" record --duration 10ms sh -c "
                         "'until test -e kremperf.data; do sleep 0.02; done; exit 7'");
    ck_assert_int_eq(run.status, 7);
}

START_TEST(termination_is_passed_on_and_keeps_the_profile)
{
    compile_burner("endless.c", "", endless);
    Run run = run_script("mkfifo ready; \"$kremperf\" record ./endless >ready &"
                         "read line <ready; kill $!; wait $!");
    ck_assert_int_eq(run.status, 128 + SIGTERM);
    require_seen_above(function_seconds(load_profile("kremperf.data"), "work"), 0.01);
}

static void await_text(int terminal, const char *text)
{
    g_autoptr(GString) seen = g_string_new("");
    for (char next; !strstr(seen->str, text); g_string_append_c(seen, next))
        ck_assert_msg(read(terminal, &next, 1) == 1, "no \"%s\" in:\n%s", text, seen->str);
}

static void type_then_await(int terminal, const char *keys, const char *text)
{
    ck_assert_int_eq(write(terminal, keys, strlen(keys)), (ssize_t)strlen(keys));
    await_text(terminal, text);
}

START_TEST(job_control_and_ctrl_c_work_on_a_terminal)
{
    skip_without_sampling();
    skip_without_program("bash");
    compile_burner("prompt.c", "",
                   "BURNER(work) void note(int number) { write(1, \"caught\\n\", 7); }\n"
                   "int main(void) { signal(SIGINT, note);\n"
                   "  for (int key = '0'; key != EOF; key = getchar()) {\n"
                   "    if (key == 's') raise(SIGTSTP);\n"
                   "    if (key == 'q') signal(SIGINT, SIG_DFL);\n"
                   "    if (key != '\\n') work(10), printf(\"got %c\\n\", key); } }");
    int terminal;
    pid_t shell = forkpty(&terminal, NULL, NULL, NULL);
    if (shell == 0) {
        signal(SIGINT, SIG_DFL);
        execlp("env", "env", "LC_ALL=C", "HISTFILE=", "bash", "--norc", "--noediting", "-i", NULL);
        _exit(1);
    }
    type_then_await(terminal, format_text("'%s' record ./prompt\n", build_path("kremperf")),
                    "got 0");
    type_then_await(terminal, "\032", "Stopped");
    type_then_await(terminal, "fg\n1\n", "got 1");
    type_then_await(terminal, "s\n", "Stopped");
    type_then_await(terminal, "fg\n", "got s");
    type_then_await(terminal, "\003", "caught");
    type_then_await(terminal, "q\n", "got q");
    type_then_await(terminal, "\003", "written to");
    type_then_await(terminal, "echo status=$?; exit\n", "status=130");
    waitpid(shell, NULL, 0);
    require_seen_above(function_seconds(load_profile("kremperf.data"), "work"), 0.02);
}

START_TEST(setuid_program_is_refused)
{
    skip_without_root();
    struct statvfs volume;
    if (statvfs(".", &volume) == 0 && (volume.f_flag & ST_NOSUID))
        skip_test("the scratch directory is mounted nosuid");
    output_of(run_shell("cp /bin/true raised && chmod u+s raised"));
    Run run = run_kremperf_as_user("record", "./raised");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "is setuid");
}

START_TEST(program_for_another_processor_is_refused)
{
    const char *program =
        compile_text("gcc", "-m32 -nostdlib -static", "small.c", "void _start(void) {}");
    Run run = run_kremperf("record", program);
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "32-bit x86");

    output_of(
        run_shell("cp /bin/true arm && printf '\\267' | dd of=arm bs=1 seek=18 conv=notrunc"));
    run = run_kremperf("record", "./arm");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "64-bit Arm");
}

START_TEST(full_disk_keeps_the_old_profile)
{
    const char *old = make_old_profile();
    Run run = run_script("ulimit -f 1; \"$kremperf\" record true");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "kremperf.data");
    ck_assert_str_eq(output_of(run_program("cksum", "kremperf.data")), old);
}

/* Each user has an allowance of locked memory, so this runs as one that has no other rings. */
START_TEST(rings_shrink_to_the_locked_memory_limit_or_it_is_named)
{
    skip_without_root();
    compile_burner("small.c", "", "BURNER(work) int main(void) { work(60); return 0; }");
    const char *record =
        format_text("cp \"$kremperf\" copy; chmod 777 .; ulimit -l 0; "
                    "setpriv --reuid=%d --regid=65534 --clear-groups ./copy record",
                    100000 + getpid());
    output_of(run_script(format_text("%s -F 200 ./small", record)));
    require_seen_milliseconds(function_seconds(load_profile("kremperf.data"), "work"), 60);

    Run nested = run_script(format_text("%s ./copy record -o inner touch ran", record));
    ck_assert_int_eq(nested.status, 125);
    assert_contains(nested.err, "`ulimit -l` is 0 KB");
    ck_assert(!g_file_test("ran", G_FILE_TEST_EXISTS));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, failure_runs_nothing_and_keeps_the_old_profile, 0,
                        G_N_ELEMENTS(failures));
    tcase_add_test(tests, common_slips_are_named);
    tcase_add_test(tests, processes_left_behind_are_mentioned);
    tcase_add_test(tests, streams_status_and_signal_state_are_the_programs);
    tcase_add_test(tests, moved_tree_gives_its_sources_and_the_headers_on_the_search_path);
    tcase_add_test(tests, paths_may_hold_spaces_accents_and_codes);
    tcase_add_test(tests, attaching_sees_old_threads_and_leaves_the_program_running);
    tcase_add_test(tests, duration_lets_the_program_finish);
    tcase_add_test(tests, termination_is_passed_on_and_keeps_the_profile);
    tcase_add_test(tests, job_control_and_ctrl_c_work_on_a_terminal);
    tcase_add_test(tests, setuid_program_is_refused);
    tcase_add_test(tests, program_for_another_processor_is_refused);
    tcase_add_test(tests, full_disk_keeps_the_old_profile);
    tcase_add_test(tests, rings_shrink_to_the_locked_memory_limit_or_it_is_named);
}

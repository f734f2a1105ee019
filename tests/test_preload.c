/* The preloaded library leaves programs as they are. */
#include "tests/support/harness.h"

#include <sys/stat.h>
#include <unistd.h>

static const char *const compilers[] = {"gcc", "clang"};

static Run record(const char *program)
{
    skip_without_sampling();
    return run_kremperf("record", "--threads", program);
}

START_TEST(awkward_calls_give_the_same_results)
{
    g_setenv("OMP_WAIT_POLICY", "passive", TRUE);
    const char *program =
        compile_file(compilers[_i], "-O2 -g -fopenmp", source_path("tests/programs/unharmed.c"));
    Run plain = run_program(program), recorded = record(program);
    assert_contains(plain.out, "sum 9900, order 12345678, copies 12");
    ck_assert_str_eq(recorded.out, plain.out);
    ck_assert_int_eq(recorded.status, 5);
    output_of(run_kremperf("threads"));
}
END_TEST

START_TEST(each_private_runtime_serves_its_own_callers)
{
    static const char plugin[] = "#include <omp.h>\n"
                                 "int count(void) {\n"
                                 "    int sum = 0;\n"
                                 "#pragma omp parallel num_threads(3)\n"
                                 "    {\n"
                                 "#pragma omp critical\n"
                                 "        sum += omp_get_thread_num();\n"
                                 "#pragma omp barrier\n"
                                 "    }\n"
                                 "    return sum;\n"
                                 "}\n";
    compile_text("gcc", "-O2 -fopenmp -fPIC -shared", "gnu.c", plugin);
    compile_text("clang", "-O2 -fopenmp -fPIC -shared", "llvm.c", plugin);
    const char *host = compile_text(
        "gcc", "-O2", "host.c",
        "#include <dlfcn.h>\n"
        "#include <stdio.h>\n"
        "static int call(const char *path) {\n"
        "    return ((int (*)(void))dlsym(dlopen(path, RTLD_NOW | RTLD_LOCAL), \"count\"))();\n"
        "}\n"
        "int main(void) {\n"
        "    int first = call(\"./llvm\"), second = call(\"./gnu\");\n"
        "    printf(\"%d %d %d\", first, second, call(\"./llvm\"));\n"
        "}\n");
    ck_assert_str_eq(output_of(record(host)), "3 3 3");
}
END_TEST

START_TEST(a_sanitised_program_still_starts)
{
    const char *program = compile_text("gcc", "-fsanitize=address", "checked.c",
                                       "#include <stdio.h>\nint main(void) { puts(\"ran\"); }\n");
    ck_assert_str_eq(output_of(record(program)), "ran\n");
}
END_TEST

START_TEST(a_musl_program_runs_unrecorded)
{
    const char *program =
        compile_file("musl-gcc", "-O2 -pthread", source_path("tests/programs/crowd.c"));
    skip_without_sampling();
    output_of(run_kremperf("record", "--threads", program, "4", "0.05", "1000"));
}
END_TEST

START_TEST(a_sandbox_sees_no_system_call_of_ours)
{
    const char *program = compile_text("gcc", "-O2", "sandboxed.c",
                                       "#include <linux/seccomp.h>\n"
                                       "#include <pthread.h>\n"
                                       "#include <sys/prctl.h>\n"
                                       "#include <sys/syscall.h>\n"
                                       "#include <unistd.h>\n"
                                       "int main(void) {\n"
                                       "    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;\n"
                                       "    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);\n"
                                       "    for (volatile int i = 0; i < 1000000; i++) {}\n"
                                       "    pthread_mutex_lock(&mutex);\n"
                                       "    syscall(SYS_exit, 9);\n"
                                       "}\n");
    ck_assert_int_eq(record(program).status, 9);
}
END_TEST

START_TEST(the_users_own_preload_stays_first)
{
    skip_without_sampling();
    Run run = run_program("env", "ASAN_OPTIONS=verify_asan_link_order=0", "LD_PRELOAD=libm.so.6",
                          build_path("kremperf"), "record", "--threads", "printenv", "LD_PRELOAD");
    ck_assert(g_str_has_prefix(output_of(run), "libm.so.6:/"));
}
END_TEST

START_TEST(a_directory_that_others_can_write_is_not_used)
{
    skip_without_sampling();
    const char *shared = scratch_path(format_text("kremperf-%u", geteuid()));
    ck_assert(mkdir(shared, 0777) == 0 && chmod(shared, 0777) == 0);
    Run run = run_program("env", format_text("TMPDIR=%s", scratch_path(".")),
                          format_text("XDG_CACHE_HOME=%s", scratch_path("with space")),
                          build_path("kremperf"), "record", "--threads", "touch", "ran");
    ck_assert_int_eq(run.status, 125);
    assert_contains(run.err, "set TMPDIR");
    ck_assert(!g_file_test("ran", G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST(a_program_outruns_a_ring_that_nobody_empties)
{
    skip_without_sampling();
    const char *program = compile_text("gcc", "-O2", "chatter.c",
                                       "#include <pthread.h>\n"
                                       "#include <stdio.h>\n"
                                       "#include <unistd.h>\n"
                                       "int main(void) {\n"
                                       "    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;\n"
                                       "    usleep(300000);\n"
                                       "    for (int i = 0; i < 500000; i++)\n"
                                       "        pthread_cond_signal(&condition);\n"
                                       "    puts(\"done\");\n"
                                       "}\n");
    Run run = run_kremperf("record", "--threads", "--duration", "10ms", program);
    ck_assert_str_eq(output_of(run), "done\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, awkward_calls_give_the_same_results, 0, G_N_ELEMENTS(compilers));
    tcase_add_test(tests, each_private_runtime_serves_its_own_callers);
    tcase_add_test(tests, a_sanitised_program_still_starts);
    tcase_add_test(tests, a_musl_program_runs_unrecorded);
    tcase_add_test(tests, a_sandbox_sees_no_system_call_of_ours);
    tcase_add_test(tests, the_users_own_preload_stays_first);
    tcase_add_test(tests, a_directory_that_others_can_write_is_not_used);
    tcase_add_test(tests, a_program_outruns_a_ring_that_nobody_empties);
}

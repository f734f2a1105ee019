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

static void compile_plugins(void)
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
}

START_TEST(each_private_runtime_serves_its_own_callers)
{
    compile_plugins();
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

/* The same code takes turns with two runtimes at one address, more often than callers are kept. */
START_TEST(a_plugin_is_unloaded_and_another_takes_its_place)
{
    compile_plugins();
    output_of(
        run_shell("gcc -O2 -fopenmp -fPIC -c gnu.c && gcc -shared gnu.o -l:libomp.so.5 -o mixed"));
    const char *host =
        compile_text("gcc", "-O2", "host.c",
                     "#include <dlfcn.h>\n"
                     "#include <stdio.h>\n"
                     "int main(void) {\n"
                     "    dlopen(\"libgomp.so.1\", RTLD_NOW), dlopen(\"libomp.so.5\", RTLD_NOW);\n"
                     "    int sum = 0, kept = 0;\n"
                     "    for (int i = 0; i < 300; i++) {\n"
                     "        const char *path = i % 2 ? \"./gnu\" : \"./mixed\";\n"
                     "        void *plugin = dlopen(path, RTLD_NOW);\n"
                     "        sum += ((int (*)(void))dlsym(plugin, \"count\"))();\n"
                     "        dlclose(plugin);\n"
                     "        kept += dlopen(path, RTLD_NOW | RTLD_NOLOAD) != 0;\n"
                     "    }\n"
                     "    printf(\"%d %d\", sum, kept);\n"
                     "}\n");
    g_setenv("OMP_WAIT_POLICY", "passive", TRUE);
    ck_assert_str_eq(output_of(record(host)), "900 0");
}
END_TEST

static const char *const sanitised_endings[] = {
    "", "pthread_mutex_lock(&other); pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock);"
        "pthread_mutex_unlock(&other); pthread_mutex_lock(&lock); pthread_mutex_lock(&other);"};

START_TEST(thread_sanitizer_finds_what_it_finds_without_us)
{
    const char *program = compile_text(
        "gcc", "-g -fsanitize=thread", "handover.c",
        format_text("#include <pthread.h>\n"
                    "pthread_mutex_t lock, other; pthread_cond_t changed; int turn;\n"
                    "void *answer(void *unused) {\n"
                    "    pthread_mutex_lock(&lock); turn = 1; pthread_cond_signal(&changed);\n"
                    "    pthread_mutex_unlock(&lock); return 0; }\n"
                    "int main(void) { pthread_t thread;\n"
                    "    pthread_mutex_lock(&lock); pthread_create(&thread, 0, answer, 0);\n"
                    "    while (!turn) pthread_cond_wait(&changed, &lock);\n"
                    "    pthread_mutex_unlock(&lock); pthread_join(thread, 0); %s }\n",
                    sanitised_endings[_i]));
    Run plain = run_program(program);
    if (strstr(plain.err, "FATAL") || plain.status > 128)
        skip_test("this ThreadSanitizer cannot run on this kernel");
    Run recorded = record(program);
    ck_assert_int_eq(recorded.status, _i ? 66 : 0);
    assert_lacks(recorded.err, "data race");
    assert_lacks(recorded.err, "double lock");
}
END_TEST

/* It has 4 MB of its own, under a limit of 8. Its thread is joined after the ring has moved. */
START_TEST(memory_can_be_locked_as_without_us)
{
    skip_without_sampling();
    const char *program = compile_text(
        "gcc", "-O2", "locker.c",
        "#include <pthread.h>\n#include <stdio.h>\n#include <sys/mman.h>\n"
        "void *work(void *unused) { for (volatile int i = 0; i < 30000000; i++) {} return 0; }\n"
        "int main(void) {\n"
        "    int locked = mlockall(MCL_CURRENT | MCL_FUTURE);\n"
        "    void *more = mmap(0, 4 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
        "    printf(\"%d %d\", locked, more != MAP_FAILED);\n"
        "    munlockall();\n"
        "    pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0);\n"
        "}\n");
    const char *const limited[] = {"prlimit", "--memlock=8000000", program, NULL};
    if (!g_str_equal(run_argv_as_user(limited).out, "0 1"))
        skip_test("too little memory may be locked");
    Run run = run_kremperf_as_user("record", "--threads", limited[0], limited[1], program);
    ck_assert_str_eq(output_of(run), "0 1");
    json_t *threads = kremperf_json("threads", "--json");
    ck_assert(json_is_true(json_at(threads, "run.has_edges")));
    ck_assert_double_eq(json_number_at(threads, "run.dropped"), 0);
}
END_TEST

/* The filter kills for any call that the program does not make by itself. */
START_TEST(a_sandbox_from_before_the_exec_sees_no_new_system_call)
{
    const char *launcher =
        compile_text("gcc", "-lseccomp", "launcher.c",
                     "#include <seccomp.h>\n#include <unistd.h>\n"
                     "int main(int argc, char **argv) {\n"
                     "    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);\n"
                     "    for (int i = 2; i < argc; i++)\n"
                     "        seccomp_rule_add(filter, SCMP_ACT_ALLOW, "
                     "seccomp_syscall_resolve_name(argv[i]), 0);\n"
                     "    return seccomp_load(filter) ? 1 : execl(argv[1], argv[1], (char *)0);\n"
                     "}\n");
    compile_text("gcc", "-O2", "confined.c",
                 "#include <pthread.h>\n"
                 "pthread_mutex_t mutex;\n"
                 "int main(void) { for (volatile int i = 0; i < 1000000; i++) {}\n"
                 "    pthread_mutex_lock(&mutex); return 9; }\n");
    skip_without_sampling();
    const char *command = format_text(
        "%s ./confined execve brk mmap munmap mprotect access openat read pread64 close fstat "
        "newfstatat arch_prctl set_tid_address set_robust_list rseq prlimit64 exit_group",
        launcher);
    if (run_shell("%s", command).status != 9)
        skip_test("this C library makes other calls as it starts");
    ck_assert_int_eq(run_shell("'%s' record --threads %s", build_path("kremperf"), command).status,
                     9);
}
END_TEST

static const char *const sanitised_builds[] = {"", "-DOWN_OPTIONS",
                                               "-DOWN_OPTIONS -static-libasan"};

START_TEST(a_sanitised_program_starts_behind_any_launcher_and_finds_its_bug)
{
    const char *program =
        compile_text("gcc", format_text("-fsanitize=address %s", sanitised_builds[_i]), "checked.c",
                     "#include <stdio.h>\n"
                     "#include <stdlib.h>\n"
                     "#ifdef OWN_OPTIONS\n"
                     "const char *__asan_default_options(void) { return \"verbosity=0\"; }\n"
                     "#endif\n"
                     "int main(int argc, char **argv) {\n"
                     "    char *bytes = calloc(2, 1);\n"
                     "    puts(bytes[argc] ? \"\" : \"ran\");\n"
                     "    free(bytes);\n"
                     "}\n");
    ck_assert_str_eq(output_of(record(program)), "ran\n");
    Run launched = run_kremperf("record", "--threads", "env", "ASAN_OPTIONS=exitcode=7", program);
    ck_assert_str_eq(output_of(launched), "ran\n");
    Run faulty =
        run_kremperf("record", "--threads", "env", "ASAN_OPTIONS=exitcode=7", program, "overflow");
    ck_assert_int_eq(faulty.status, 7);
    assert_contains(faulty.err, "heap-buffer-overflow");
}
END_TEST

static const char *const sequence_settings[] = {"glibc.pthread.rseq=1", "glibc.pthread.rseq=0"};

/* Each nap is short enough for the library to go by the kernel's mark of a switch. */
START_TEST(short_naps_between_calls_are_no_work)
{
    const char *program = compile_text("gcc", "-O2", "naps.c",
                                       "#include <pthread.h>\n"
                                       "#include <stdio.h>\n"
                                       "#include <time.h>\n"
                                       "#include <unistd.h>\n"
                                       "int main(void) {\n"
                                       "    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;\n"
                                       "    for (int i = 0; i < 500; i++) {\n"
                                       "        usleep(300);\n"
                                       "        pthread_cond_signal(&condition);\n"
                                       "    }\n"
                                       "    printf(\"%f\", (double)clock() / CLOCKS_PER_SEC);\n"
                                       "}\n");
    g_setenv("GLIBC_TUNABLES", sequence_settings[_i], TRUE);
    double own_seconds = g_ascii_strtod(output_of(record(program)), NULL);
    json_t *answer = kremperf_json("threads", "--json");
    require_seen_below(json_number_at(answer, "threads.0.busy_seconds"), own_seconds + 0.02);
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
    tcase_add_test(tests, a_plugin_is_unloaded_and_another_takes_its_place);
    tcase_add_loop_test(tests, thread_sanitizer_finds_what_it_finds_without_us, 0,
                        G_N_ELEMENTS(sanitised_endings));
    tcase_add_test(tests, memory_can_be_locked_as_without_us);
    tcase_add_test(tests, a_sandbox_from_before_the_exec_sees_no_new_system_call);
    tcase_add_loop_test(tests, a_sanitised_program_starts_behind_any_launcher_and_finds_its_bug, 0,
                        G_N_ELEMENTS(sanitised_builds));
    tcase_add_loop_test(tests, short_naps_between_calls_are_no_work, 0,
                        G_N_ELEMENTS(sequence_settings));
    tcase_add_test(tests, a_musl_program_runs_unrecorded);
    tcase_add_test(tests, a_sandbox_sees_no_system_call_of_ours);
    tcase_add_test(tests, the_users_own_preload_stays_first);
    tcase_add_test(tests, a_directory_that_others_can_write_is_not_used);
    tcase_add_test(tests, a_program_outruns_a_ring_that_nobody_empties);
}

/* Each sample lands in the right function, whatever the program does to its threads and memory. */
#include "tests/support/recording.h"

START_TEST(shares_hold_across_a_change_of_rate)
{
    const char *program =
        compile_burner("phases.c", "",
                       "BURNER(early) BURNER(late)\n"
                       "void *both(void *p) { early(400); late(400); return p; }\n"
                       "int main(void) { pthread_t t;\n"
                       "  pthread_create(&t, 0, both, 0); both(0);\n"
                       "  return pthread_join(t, 0); }\n");
    const Profile *profile = record_profile(program);
    double early = function_seconds(profile, "early"), late = function_seconds(profile, "late");
    require_seen_near(early / (early + late), 0.5, 0.06);
    require_seen_milliseconds(early + late, 1600);
    require_seen_between(profile->run.samples, 1000, 1800 * time_scale());
    require_seen_near(profile->run.threads, 2, 0);
    require_seen(function_region(profile, "early")->already_parallel, "the threads took turns");
}

START_TEST(kernel_and_waiting_time_are_rows)
{
    const char *program =
        compile_burner("io.c", "",
                       "#include <sys/times.h>\n"
                       "BURNER(work) char buffer[1 << 20];\n"
                       "int main(void) { int fd = open(\"/dev/urandom\", O_RDONLY);\n"
                       "  FOR_MILLISECONDS(100) if (read(fd, buffer, 1 << 16) < 0) return 1;\n"
                       "  work(100); struct tms used; times(&used);\n"
                       "  fprintf(fopen(\"ticks\", \"w\"), \"%ld\", used.tms_stime * 10);\n"
                       "  return usleep(200000); }\n");
    const Profile *profile = record_profile(program);
    /* The kernel's count by ticks bounds its row, and a busy machine can skew that count. */
    double kernel = row_seconds(profile, REGION_KERNEL);
    double by_ticks = g_ascii_strtod(read_file("ticks"), NULL) * 1e-3, each = scaled_seconds(100);
    require_seen_between(kernel, MIN(each, by_ticks) - each / 3, MAX(each, by_ticks) + each / 3);
    require_seen_near(function_seconds(profile, "work") + kernel, 2 * each, 0.4 * each);
    require_seen_between(row_seconds(profile, REGION_WAITING), 0.19, profile->run.seconds - 0.19);
    ck_assert(!function_region(profile, "work")->already_parallel);
}

START_TEST(two_hundred_threads_outlive_main)
{
    const char *program =
        compile_burner("many.c", "",
                       "BURNER(brief) BURNER(last) pthread_t threads[200];\n"
                       "void *run(void *p) { brief(2); return p; }\n"
                       "void *wait_all(void *p) {\n"
                       "  for (int i = 0; i < 200; i++) pthread_join(threads[i], 0);\n"
                       "  last(100); return p; }\n"
                       "int main(void) { pthread_t t;\n"
                       "  for (int i = 0; i < 200; i++) pthread_create(threads + i, 0, run, 0);\n"
                       "  pthread_create(&t, 0, wait_all, 0); pthread_exit(0); }\n");
    const Profile *profile = record_profile("-F", "1000", program);
    ck_assert_str_eq(call_path(function_region(profile, "last")), "wait_all/last");
    ck_assert_str_eq(call_path(function_region(profile, "brief")), "run/brief");
    require_seen_above(function_seconds(profile, "brief"), function_seconds(profile, "last"));
    ck_assert_uint_ge(profile->run.threads + profile->run.lost, 202);
}

/* Both programs lie at the same fixed addresses. */
START_TEST(fork_and_exec_change_the_address_space)
{
    compile_burner("second.c", "-no-pie", "BURNER(after) int main(void) { after(60); }");
    compile_burner("first.c", "-no-pie",
                   "BURNER(before) BURNER(forked)\n"
                   "int main(void) { if (!fork()) { forked(60); _exit(0); }\n"
                   "  wait(0); before(60); return execl(\"second\", \"second\", (char *)0); }");
    const Profile *profile = record_profile("sh", "-c", "./first; true");
    require_seen_milliseconds(function_seconds(profile, "forked"), 60);
    require_seen_milliseconds(function_seconds(profile, "before"), 60);
    require_seen_milliseconds(function_seconds(profile, "after"), 60);
}

START_TEST(library_replaces_another_at_its_address)
{
    compile_burner("one.c", "-shared -fPIC", "BURNER(one)");
    compile_burner("two.c", "-shared -fPIC", "BURNER(two)");
    const char *program = compile_burner(
        "loader.c", "",
        "void *use(const char *file, const char *name) { void *library = dlopen(file, RTLD_NOW);\n"
        "  void (*burn)(int) = dlsym(library, name); burn(60); dlclose(library); return burn; }\n"
        "int main(void) { return use(\"./one\", \"one\") != use(\"./two\", \"two\"); }");
    const Profile *profile = record_profile(program);
    require_seen_milliseconds(function_seconds(profile, "one"), 60);
    require_seen_milliseconds(function_seconds(profile, "two"), 60);
}

static const struct {
    const char *flags, *linker;
} layouts[] = {{"-static", "ld"},
               {"-static-pie", "ld"},
               {"-Wl,-z,noseparate-code", "ld"},
               {"-fuse-ld=lld", "ld.lld"},
               {"-fuse-ld=mold", "ld.mold"}};

START_TEST(any_layout_resolves_and_unwinds)
{
    skip_without_program(layouts[_i].linker);
    const Profile *profile = record_profile(compile_burner(
        "layout.c", layouts[_i].flags, "BURNER(work) int main(void) { work(40); return 0; }"));
    ck_assert_str_eq(call_path(function_region(profile, "work")), "main/work");
    require_seen_milliseconds(function_seconds(profile, "work"), 40);
}

START_TEST(rebuilt_binary_is_analysed_as_it_ran)
{
    compile_burner("newer.c", "", "BURNER(newer) int main(void) { newer(1); }");
    const char *program = compile_burner(
        "older.c", "",
        "BURNER(older) int main(void) { rename(\"newer\", \"older\"); older(150); return 0; }");
    const Profile *profile = record_profile(program);
    require_seen_milliseconds(function_seconds(profile, "older"), 150);
    ck_assert_double_eq(function_seconds(profile, "newer"), 0);
}

START_TEST(deleted_binary_keeps_its_lines)
{
    const Profile *profile = record_profile(compile_burner(
        "gone.c", "", "BURNER(work) int main(void) { unlink(\"gone\"); work(150); return 0; }"));
    ck_assert(!g_file_test("gone", G_FILE_TEST_EXISTS));
    require_seen_text(function_region(profile, "work")->site.file, scratch_path("gone.c"));
}

START_TEST(function_behind_an_ifunc_hangs_from_its_caller)
{
    const Profile *profile =
        record_profile(compile_burner("chosen.c", "",
                                      "BURNER(fast) void *pick(void) { return fast; }\n"
                                      "void work(int) __attribute__((ifunc(\"pick\")));\n"
                                      "int main(void) { work(60); return 0; }"));
    ck_assert_str_eq(call_path(function_region(profile, "fast")), "main/fast");
}

START_TEST(incomplete_stacks_are_counted_and_reported)
{
    const Profile *profile = record_profile(
        compile_burner("blind.c", "",
                       "BURNER(seen) void blind(long count);\n"
                       "__asm__(\".text; blind: push %rbp; mov $8, %ebp; 1: dec %rdi; jnz 1b;\"\n"
                       "  \"pop %rbp; ret; .type blind, @function\");\n"
                       "int main(void) { seen(100); FOR_MILLISECONDS(100) blind(1000000); }"));
    require_seen_near((double)profile->run.incomplete_stacks / (double)profile->run.samples, 0.5,
                      0.2);
    assert_contains(output_of(run_kremperf("plan")), "% of the stacks are incomplete");
}

START_TEST(without_counters_time_is_never_shown_as_cycles)
{
    const Profile *profile =
        record_profile(compile_burner("clock.c", "", "BURNER(work) int main(void) { work(40); }"));
    if (g_str_equal(profile->run.event, "cycles"))
        skip_test("this machine has hardware counters");
    ck_assert_double_eq(profile->root->total.cycles, 0);
    assert_contains(output_of(run_kremperf("plan")), "samples of cpu-clock");
}

START_TEST(container_files_are_found_under_its_root)
{
    skip_without_root();
    skip_without_sampling();
    if (run_program("unshare", "--mount", "--pid", "--fork", "true").status != 0)
        skip_as_refused(CAP_SYS_ADMIN, "making namespaces");
    compile_burner("app.c", "-static", "BURNER(inside) int main(void) { inside(150); return 0; }");
    output_of(run_shell("mkdir root && mv app root"));
    output_of(
        run_kremperf("record", "unshare", "--mount", "--pid", "--fork", "--root=root", "/app"));
    require_seen_milliseconds(function_seconds(load_profile("kremperf.data"), "inside"), 150);
}

START_TEST(jit_and_vdso_code_are_named)
{
    /* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
    const char *program = compile_burner(
        "jit.c", "-fno-omit-frame-pointer",
        "int main(void) { struct timespec t; char path[64];\n"
        "  void (*code)(long) = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
        "  memcpy(code, \"\\x55\\x48\\x89\\xe5\\x48\\xff\\xcf\\x75\\xfb\\x5d\\xc3\", 11);\n"
        "  FOR_MILLISECONDS(60) code(100000);\n"
        "  FOR_MILLISECONDS(60) for (int i = 0; i < 999; i++) clock_gettime(CLOCK_MONOTONIC, &t);\n"
        "  sprintf(path, \"/tmp/perf-%d.map\", getpid()); puts(path);\n"
        "  return fprintf(fopen(path, \"w\"), \"%lx b Demo::hot loop\\r\\n\", (long)code) < 0; }");
    skip_without_sampling();
    output_of(run_shell("rm %s", output_of(run_kremperf_as_user("record", program))));
    const Profile *profile = load_profile("kremperf.data");
    require_seen_milliseconds(function_seconds(profile, "Demo::hot loop"), 60);
    ck_assert_str_eq(call_path(function_region(profile, "Demo::hot loop")), "main/Demo::hot loop");
    require_seen_milliseconds(
        function_seconds(profile, "main") + row_seconds(profile, REGION_KERNEL), 120);
    require_seen_below(profile->run.incomplete_stacks, 10 * time_scale());
}

START_TEST(text_moved_to_anonymous_memory_keeps_its_names)
{
    const char *program = compile_burner(
        "moved.c", "",
        "__attribute__((aligned(4096), section(\".moved\"))) BURNER(moved) char copy[4096];\n"
        "int main(void) { memcpy(copy, moved, 4096);\n"
        "  mmap(moved, 4096, 7, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
        "  memcpy(moved, copy, 4096); moved(150); return 0; }");
    const Profile *profile = record_profile(program);
    require_seen_milliseconds(function_seconds(profile, "moved"), 150);
}

START_TEST(frames_beyond_the_stack_copy_are_found)
{
    const char *program =
        compile_burner("frames.c", "",
                       "#define HUGE(name) NOINLINE void name(void) { volatile char a[2 << 20]; "
                       "a[0] = 1; SPIN(30); }\n"
                       "HUGE(left) HUGE(right) volatile int kept;\n"
                       "NOINLINE void to_left(void) { left(); kept++; }\n"
                       "NOINLINE void to_right(void) { right(); kept++; }\n"
                       "NOINLINE void deep(int n) { if (n) deep(n - 1); else SPIN(20); kept++; }\n"
                       "int main(void) { for (int i = 0; i < 4; i++) { to_left(); to_right(); }\n"
                       "  deep(9); deep(50000); return 0; }");
    const Profile *profile = record_profile(program);
    require_seen_text(call_path(function_region(profile, "left")), "main/to_left/left");
    require_seen_text(call_path(function_region(profile, "right")), "main/to_right/right");
    require_seen_near(function_seconds(profile, "to_left"),
                      function_region(profile, "left")->total.seconds, 1e-9);
    const Region *deep = function_region(profile, "deep");
    require_seen_text(call_path(deep), "main/deep");
    ck_assert(deep->is_recursive);
    require_seen_milliseconds(deep->total.seconds, 40);
}

START_TEST(signal_handlers_unwind_to_the_interrupted_code)
{
    const char *program = compile_burner("handler.c", "",
                                         "void handle(int number) { SPIN(40); }\n"
                                         "int main(void) { signal(SIGUSR1, handle);\n"
                                         "  raise(SIGUSR1); return 0; }");
    const Profile *profile = record_profile(program);
    ck_assert(g_str_has_prefix(call_path(function_region(profile, "handle")), "main/"));
}

START_TEST(lost_samples_are_counted_and_time_is_kept)
{
    const char *program = compile_burner("flood.c", "",
                                         "BURNER(work) int main(void) { work(20);\n"
                                         "  kill(getppid(), SIGSTOP); work(150);\n"
                                         "  return kill(getppid(), SIGCONT); }");
    skip_without_sampling();
    Run run = run_kremperf_as_user("record", "--probe-budget", "0", "-F", "4000", program);
    require_seen_part(run.err, "were lost");
    const Profile *profile = load_profile("kremperf.data");
    require_seen_above(profile->run.lost, 200);
    require_seen_milliseconds(function_seconds(profile, "work"), 170);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, shares_hold_across_a_change_of_rate);
    tcase_add_test(tests, kernel_and_waiting_time_are_rows);
    tcase_add_test(tests, two_hundred_threads_outlive_main);
    tcase_add_test(tests, fork_and_exec_change_the_address_space);
    tcase_add_test(tests, library_replaces_another_at_its_address);
    tcase_add_loop_test(tests, any_layout_resolves_and_unwinds, 0, G_N_ELEMENTS(layouts));
    tcase_add_test(tests, rebuilt_binary_is_analysed_as_it_ran);
    tcase_add_test(tests, deleted_binary_keeps_its_lines);
    tcase_add_test(tests, function_behind_an_ifunc_hangs_from_its_caller);
    tcase_add_test(tests, incomplete_stacks_are_counted_and_reported);
    tcase_add_test(tests, without_counters_time_is_never_shown_as_cycles);
    tcase_add_test(tests, container_files_are_found_under_its_root);
    tcase_add_test(tests, jit_and_vdso_code_are_named);
    tcase_add_test(tests, text_moved_to_anonymous_memory_keeps_its_names);
    tcase_add_test(tests, frames_beyond_the_stack_copy_are_found);
    tcase_add_test(tests, signal_handlers_unwind_to_the_interrupted_code);
    tcase_add_test(tests, lost_samples_are_counted_and_time_is_kept);
}

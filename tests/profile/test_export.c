/* kremperf export: folded stacks as text, and pprof through Go's own reader. */
#include "profile/store/store.h"
#include "tests/support/harness.h"

static void save_profile(const char *function)
{
    g_autoptr(Profile) profile = profile_new();
    profile->run = (RunFacts){.event = g_intern_string("cpu-clock"), .seconds = 1, .samples = 80};
    profile_add_build(profile, &(Build){.id = "ab12", .path = "/bin/blur"});
    Site site = {.kind = REGION_FUNCTION,
                 .build = "ab12",
                 .function = "main",
                 .file = "/src/blur.c",
                 .line = 60};
    Region *region = profile_region(profile, profile->root, &site);
    site.function = function;
    site.line = 45;
    region = profile_region(profile, region, &site);
    region->self = (Cost){.seconds = 0.05, .samples = 5};
    site.kind = REGION_LOOP;
    site.line = 49;
    profile_region(profile, region, &site)->self = (Cost){.seconds = 0.75, .samples = 75};
    profile_add_row(profile, REGION_WAITING, 0.2);
    profile_total(profile);
    ck_assert(profile_save(profile, "kremperf.data", NULL));
}

START_TEST(folds_stacks_with_loops_as_frames)
{
    save_profile("blur");
    const char *expected = "main;blur 50000\n"
                           "main;blur;blur [loop blur.c:49] 750000\n"
                           "[waiting] 200000\n";
    ck_assert_str_eq(output_of(run_kremperf("export")), expected);
    output_of(run_kremperf("export", "--folded", "-o", "stacks"));
    ck_assert_str_eq(read_file("stacks"), expected);
}
END_TEST

START_TEST(names_cannot_break_a_line_or_a_stack)
{
    save_profile("a;b\n\033[2J\xff");
    assert_contains(output_of(run_kremperf("export")), "main;a_b__[2J\xef\xbf\xbd 50000\n");
}
END_TEST

START_TEST(pprof_is_gzipped)
{
    save_profile("blur");
    output_of(run_kremperf("export", "-o", "profile.pb.gz"));
    output_of(run_shell("'%s' export --pprof | cmp - profile.pb.gz", build_path("kremperf")));
    output_of(run_shell("gunzip < profile.pb.gz | grep -aqF 'blur [loop blur.c:49]'"));
}
END_TEST

START_TEST(go_reads_the_pprof_file)
{
    skip_without_program("go");
    save_profile("blur");
    output_of(run_kremperf("export", "-o", "profile.pb.gz"));
    const char *top = output_of(run_shell("go tool pprof -top -lines profile.pb.gz | tr -s ' '"));
    assert_contains(top, "750ms 75.00% 75.00% 750ms 75.00% blur [loop blur.c:49] /src/blur.c:49");
    assert_contains(top, "800ms 80.00% main /src/blur.c:60");
    assert_contains(top, "Build ID: ab12");
}
END_TEST

START_TEST(never_overwrites_the_profile)
{
    save_profile("blur");
    assert_contains(run_kremperf("export", "-o", "./kremperf.data").err, "would be overwritten");
    assert_contains(run_kremperf("export", "-o", "absent/file").err, "absent/file");
    assert_contains(run_kremperf("report", "--html", "kremperf.data").err, "would be overwritten");
    ck_assert_int_eq(run_kremperf("export", "--pprof", "--folded").status, 2);
    output_of(run_kremperf("export"));
}
END_TEST

START_TEST(full_disk_is_named_and_leaves_no_part_of_a_file)
{
    save_profile("blur");
    const char *report = format_text("trap '' XFSZ; ulimit -f 1; '%s' report --html page.html",
                                     build_path("kremperf"));
    assert_contains(run_shell("%s", report).err, "cannot write page.html");
    ck_assert(!g_file_test("page.html", G_FILE_TEST_EXISTS));
    write_file("page.html", "old");
    ck_assert_int_eq(run_shell("%s", report).status, 1);
    ck_assert_str_eq(read_file("page.html"), "old");
    assert_contains(run_kremperf("export", "-o", "/dev/full").err, "/dev/full: No space left");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, full_disk_is_named_and_leaves_no_part_of_a_file);
    tcase_add_test(tests, folds_stacks_with_loops_as_frames);
    tcase_add_test(tests, names_cannot_break_a_line_or_a_stack);
    tcase_add_test(tests, pprof_is_gzipped);
    tcase_add_test(tests, go_reads_the_pprof_file);
    tcase_add_test(tests, never_overwrites_the_profile);
}

/* Root reads no source file for a program whose own user could not. */
#include "profile/source.h"
#include "profile/store/store.h"
#include "tests/support/background.h"
#include "tests/support/made_profile.h"
#include "tests/support/recording.h"

#include <signal.h>
#include <unistd.h>

#define STRANGER "4242"
#define AS_STRANGER "setpriv", "--reuid", STRANGER, "--regid", STRANGER, "--clear-groups"

/* Its loops name files of root's in three ways. `own.h` is private to its user. */
static void compile_prying_program(void)
{
    skip_without_root();
    skip_without_sampling();
    output_of(run_shell("chmod 755 .; mkdir -m 700 closed; echo 'int mine;' >own.h;"
                        "for file in included named closed/file; do yes hunter2 | head -n 9 >$file;"
                        "done; ln -s closed/file link; chmod 640 included named; chmod 600 own.h;"
                        "chown " STRANGER " own.h"));
    compile_text("gcc", "-O2 -g", "pry.c",
                 "#if 0\n#include \"included\"\n#include \"link\"\n#endif\n"
                 "#include \"own.h\"\n"
                 "void other(void);\n"
                 "int main(void) { for (;; other()) for (volatile int i = 0; i < 99999; i++); }\n"
                 "#line 2 \"named\"\n"
                 "void other(void) { for (volatile int i = 0; i < 99999; i++); }\n");
}

static Background *start_prying_program(void)
{
    compile_prying_program();
    Background *program = start_program(AS_STRANGER, "./pry");
    await(strstr(read_file(format_text("/proc/%d/comm", program->pid)), "pry"));
    return program;
}

static void assert_only_its_own_text_is_read(void)
{
    Profile *profile = (Profile *)load_profile("kremperf.data");
    function_region(profile, "main");
    function_region(profile, "other");
    if (profile->sources->len == 0)
        source_collect(profile);
    ck_assert_uint_eq(profile->sources->len, 2);
    assert_contains(source_find(profile, scratch_path("pry.c"))->text, "volatile");
    assert_contains(source_find(profile, scratch_path("own.h"))->text, "mine");
    assert_contains(output_of(run_kremperf("plan")), "named is left out");
    assert_lacks(output_of(run_kremperf("explain", "other")), "hunter2");
    output_of(run_kremperf("report", "--html", "page.html"));
    assert_lacks(read_file("page.html"), "hunter2");
}

START_TEST(attaching_reads_as_the_user_of_the_process)
{
    output_of(run_kremperf("record", "-p", pid_text(start_prying_program()), "--duration",
                           format_text("%gs", scaled_seconds(300))));
    assert_only_its_own_text_is_read();
}

START_TEST(launcher_that_leaves_root_is_followed)
{
    compile_prying_program();
    run_kremperf("record", "timeout", format_text("%g", scaled_seconds(500)), AS_STRANGER, "./pry");
    assert_only_its_own_text_is_read();
}

static void profile_with_agent(const Background *program)
{
    Background *agent = start_agent("--pid", pid_text(program), "--sampler", "perf");
    await(strstr(run_kremperf("report").out, "other"));
    ck_assert_int_eq(stop_program(agent, SIGTERM), 0);
}

START_TEST(store_of_an_agent_remembers_the_user_even_after_root_runs_the_build)
{
    profile_with_agent(start_prying_program());
    profile_with_agent(start_program("./pry"));
    assert_only_its_own_text_is_read();
}

START_TEST(store_without_owners_goes_by_the_binary_and_can_be_added_to)
{
    Background *program = start_prying_program();
    output_of(run_program("chown", STRANGER, "pry"));
    profile_with_agent(program);
    Store *store = store_open_live("kremperf.data", NULL);
    ck_assert(store_execute(store, "ALTER TABLE build DROP owner; ALTER TABLE build DROP has_owner",
                            NULL));
    store_close(store);
    assert_only_its_own_text_is_read();
    uint64_t samples = load_profile("kremperf.data")->run.samples;
    start_agent("--pid", pid_text(program), "--sampler", "perf");
    await(load_profile("kremperf.data")->run.samples > samples);
    assert_only_its_own_text_is_read();
}

/* Its one loop is in a file that only root may read. */
static void save_profile_of_root(const char *path, bool lists_build)
{
    skip_without_root();
    output_of(run_shell("chmod 755 .; mkdir -p sub; yes hunter2 | head -n 20 >secret;"
                        "chmod 600 secret"));
    Profile *profile = made_profile();
    Region *loop = made_loop(profile, made_main(profile), 10, VERDICT_DOALL, 1000, 1);
    loop->site.file = g_intern_string(scratch_path("secret"));
    loop->site.build = g_intern_string("b1");
    g_array_set_size(profile->builds, 0);
    if (lists_build)
        profile_add_build(profile, &(Build){"b1", "/made", 0, true, owner_from_user(0)});
    made_save(profile, path);
}

static const struct {
    const char *setting;
    bool is_believed;
} authors[] = {
    {"true", true},
    {"chown " STRANGER " sub/p.data", false},
    {"chmod 666 sub/p.data", false},
    {"chown " STRANGER " sub", false},
    {"chmod 777 sub", false},
    {"chmod 1777 sub", true},
    {"mount -t tmpfs none /var/lib; mkdir -m 700 /var/lib/private; mv sub /var/lib/private;"
     "chown -R " STRANGER " /var/lib/private/sub; ln -s /var/lib/private/sub",
     true},
};

START_TEST(stored_owner_has_no_more_rights_than_whoever_could_write_the_profile)
{
    save_profile_of_root("sub/p.data", true);
    if (run_program("unshare", "--mount", "true").status != 0)
        skip_as_refused(CAP_SYS_ADMIN, "a mount namespace");
    const char *script =
        format_text("%s; exec \"$0\" explain -i sub/p.data secret:10", authors[_i].setting);
    const char *text =
        output_of(run_program("unshare", "--mount", "sh", "-ec", script, build_path("kremperf")));
    ck_assert_int_eq(strstr(text, "hunter2") != NULL, authors[_i].is_believed);
}

START_TEST(strangers_profile_borrows_no_owner_from_another)
{
    save_profile_of_root("theirs.data", false);
    output_of(run_program("chown", STRANGER, "theirs.data"));
    Profile *own = made_profile();
    made_function(own, made_main(own), "other", 5, 1);
    profile_add_build(own, &(Build){"b1", "/made", 0, true, owner_from_user(0)});
    made_save(own, "own.data");
    assert_lacks(
        output_of(run_kremperf("explain", "-i", "own.data", "-i", "theirs.data", "secret:10")),
        "hunter2");
}

START_TEST(root_of_another_tree_is_nobody)
{
    skip_without_root();
    compile_text("gcc", "-static", "idle.c", "int pause(void); int main(void) { pause(); }");
    Background *program = start_program("chroot", ".", "/idle");
    await(strstr(read_file(format_text("/proc/%d/comm", program->pid)), "idle"));
    ck_assert_uint_eq(owner_of_process(program->pid).user, USER_NOBODY);
    ck_assert_uint_eq(owner_of_process(getpid()).user, 0);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, attaching_reads_as_the_user_of_the_process);
    tcase_add_test(tests, launcher_that_leaves_root_is_followed);
    tcase_add_test(tests, store_of_an_agent_remembers_the_user_even_after_root_runs_the_build);
    tcase_add_test(tests, store_without_owners_goes_by_the_binary_and_can_be_added_to);
    tcase_add_loop_test(tests, stored_owner_has_no_more_rights_than_whoever_could_write_the_profile,
                        0, G_N_ELEMENTS(authors));
    tcase_add_test(tests, strangers_profile_borrows_no_owner_from_another);
    tcase_add_test(tests, root_of_another_tree_is_nobody);
}

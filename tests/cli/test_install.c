/* Installation, and the help, manual page and completion of every command. */
#include "tests/support/harness.h"

static const char *const commands[] = {"record",  "plan",  "verify", "report", "explain", "analyze",
                                       "threads", "model", "agent",  "import", "export",  "doctor"};

/* Takes the program as built, whichever flags that was with. */
static void make_in_stage(const char *target)
{
    output_of(run_program("env", "-u", "MAKEFLAGS", "make", "-C", source_path("."), target, "-o",
                          build_path("kremperf"), format_text("BUILD=%s", build_path(".")),
                          format_text("DESTDIR=%s", scratch_path("a stage")), "PREFIX=/opt"));
}

static const char *completions(const char *words)
{
    const char *script =
        "source \"$0\"; COMP_WORDS=(\"$1\" $2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
        "_kremperf \"$1\" \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\";"
        "printf '%s\\n' \"${COMPREPLY[@]}\"";
    return output_of(run_program("bash", "-c", script, source_path("packaging/completion.bash"),
                                 build_path("kremperf"), words));
}

static void assert_options_are_in(const char *command, const char *text)
{
    const char *help = output_of(run_kremperf(command, "--help"));
    g_autoptr(GRegex) option = g_regex_new("^  (?:-., )?(--[\\w-]+)", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    ck_assert(g_regex_match(option, help, 0, &match));
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        assert_contains(text, name);
    }
}

START_TEST(installed_files_work_and_uninstall_removes_them)
{
    make_in_stage("install");
    assert_contains(output_of(run_program("a stage/opt/bin/kremperf", "--version")), "kremperf ");

    skip_without_program("man");
    Run manual =
        run_shell("MANWIDTH=200 man --warnings -l 'a stage/opt/share/man/man1/kremperf.1'");
    ck_assert_str_eq(manual.err, "");
    for (size_t index = 0; index < G_N_ELEMENTS(commands); index++) {
        assert_contains(manual.out, format_text("kremperf %s [OPTION", commands[index]));
        assert_options_are_in(commands[index], manual.out);
    }

    make_in_stage("uninstall");
    ck_assert_str_eq(output_of(run_program("find", "a stage", "-type", "f")), "");
}

START_TEST(command_has_examples_and_completes)
{
    const char *name = commands[_i];
    const char *examples = strstr(output_of(run_kremperf("help", name)), "Examples:\n");
    ck_assert_ptr_nonnull(examples);
    assert_contains(examples, format_text("kremperf %s", name));
    assert_contains(completions(format_text("%.3s", name)), name);
    assert_options_are_in(name, completions(format_text("%s --", name)));
}

START_TEST(command_refuses_an_unknown_option)
{
    Run run = run_kremperf(commands[_i], "--no-such-option");
    bool runs_a_program = !strcmp(commands[_i], "record") || !strcmp(commands[_i], "verify");
    ck_assert_int_eq(run.status, runs_a_program ? 125 : 2);
    assert_contains(run.err, "--no-such-option");
    assert_contains(run.err, format_text("Try 'kremperf %s --help'", commands[_i]));
}

static const struct {
    const char *id, *version;
    bool is_too_old;
} releases[] = {{"debian", "11", true},    {"debian", "12", false},    {"debian", "13", false},
                {"ubuntu", "22.04", true}, {"ubuntu", "24.04", false}, {"fedora", "9", false}};

/* No group is named, so there is nothing to install. */
START_TEST(old_release_is_named)
{
    const char *file =
        write_file("os-release", format_text("ID=%s\nVERSION_ID=\"%s\"\nPRETTY_NAME=\"This one\"\n",
                                             releases[_i].id, releases[_i].version));
    Run run = run_program("env", format_text("OS_RELEASE=%s", file),
                          source_path("scripts/packages"), "install");
    ck_assert_int_eq(run.status, releases[_i].is_too_old);
    ck_assert(!!strstr(run.err, "This one is too old") == releases[_i].is_too_old);
}

START_TEST(old_libbpf_is_named)
{
    write_file("libbpf.pc", "Name: libbpf\nDescription: old\nVersion: 0.5.0\n");
    Run run = run_program("env", "PKG_CONFIG_PATH=.", source_path("scripts/packages"), "check");
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.err, "libbpf 0.5.0 is too old");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, old_release_is_named, 0, G_N_ELEMENTS(releases));
    tcase_add_test(tests, old_libbpf_is_named);
    tcase_add_test(tests, installed_files_work_and_uninstall_removes_them);
    tcase_add_loop_test(tests, command_has_examples_and_completes, 0, G_N_ELEMENTS(commands));
    tcase_add_loop_test(tests, command_refuses_an_unknown_option, 0, G_N_ELEMENTS(commands));
}

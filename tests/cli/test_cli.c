/* What all commands share: dispatch, help, errors, escaping and durations. */
#include "cli/duration.h"
#include "cli/terminal.h"
#include "tests/support/harness.h"

#include <pty.h>
#include <unistd.h>

START_TEST(version_is_printed_for_an_ordinary_user)
{
    ck_assert(g_regex_match_simple("^kremperf \\d+\\.\\d+\\.\\d+$",
                                   output_of(run_kremperf_as_user("--version")), 0, 0));
}

START_TEST(unknown_command_is_named_safely)
{
    Run run = run_kremperf("\033[2Jplan");
    ck_assert_int_eq(run.status, 2);
    assert_contains(run.err, "'\\x1b[2Jplan' is not a command");
}

START_TEST(failed_write_is_an_error)
{
    Run run = run_shell("'%s' --help >/dev/full", build_path("kremperf"));
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.err, "No space left");
}

START_TEST(profile_without_its_option_gets_a_hint)
{
    assert_contains(run_kremperf("plan", "run.data").err, "named with -i");
    assert_lacks(run_kremperf("doctor", "run.data").err, "named with -i");
}

/* Makes standard error a terminal, and returns the end that shows what was written. */
static int attach_terminal(void)
{
    int screen, terminal;
    ck_assert_int_eq(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
    dup2(terminal, STDERR_FILENO);
    g_setenv("TERM", "xterm", TRUE);
    g_unsetenv("NO_COLOR");
    return screen;
}

START_TEST(colour_needs_a_terminal_and_no_objection)
{
    attach_terminal();
    ck_assert_str_eq(terminal_style(stderr, STYLE_RED), "\033[31m");
    assert_lacks(run_kremperf("doctor").out, "\033");
    g_setenv("NO_COLOR", "1", TRUE);
    ck_assert_str_eq(terminal_style(stderr, STYLE_RED), "");
    g_setenv("NO_COLOR", "", TRUE);
    ck_assert_str_eq(terminal_style(stderr, STYLE_RED), "\033[31m");
    g_setenv("TERM", "dumb", TRUE);
    ck_assert_str_eq(terminal_style(stderr, STYLE_RED), "");
}

START_TEST(progress_shows_once_work_is_long_and_is_erased)
{
    int screen = attach_terminal();
    gint64 start = g_get_monotonic_time();
    Progress progress = progress_start("working");
    ck_assert_int_gt(progress.next_microseconds, start + G_USEC_PER_SEC / 10);
    progress.next_microseconds += G_TIME_SPAN_HOUR;
    progress_update(&progress, 1, 4);
    progress.next_microseconds = start;
    progress_update(&progress, 3, 4);
    progress_finish(&progress);
    fputc('.', stderr);
    g_autoptr(GString) shown = g_string_new(NULL);
    for (char next; read(screen, &next, 1) == 1 && next != '.';)
        g_string_append_c(shown, next);
    ck_assert_str_eq(shown->str, "\r\033[Kworking: 75%\r\033[K");
}

START_TEST(unsafe_text_is_escaped)
{
    g_autofree char *safe = terminal_safe("caf\u00e9\t\n\xff\xc2\x9b\u202e");
    ck_assert_str_eq(safe, "caf\u00e9\t\\x0a\\xff\\xc2\\x9b\\xe2\\x80\\xae");
    ck_assert_int_eq(terminal_width("e\u0301\u6f22"), 3);
}

static const struct {
    const char *text;
    double seconds;
    const char *formatted;
} durations[] = {{"90", 90, "90 s"},
                 {"1.5s", 1.5, "1.5 s"},
                 {"250ms", 0.25, "250 ms"},
                 {"1h30m", 5400, "90 min"},
                 {"7d", 604800, "7.0 days"}};

START_TEST(duration_is_read_and_written)
{
    double seconds = 0;
    ck_assert(duration_parse("--since", durations[_i].text, &seconds, NULL));
    ck_assert_double_eq_tol(seconds, durations[_i].seconds, 1e-9);
    g_autofree char *formatted = duration_format(seconds);
    ck_assert_str_eq(formatted, durations[_i].formatted);
}

static const char *const bad_durations[] = {"", "0", "-1s", "s", "1x", "1h30", "nan", "1e99", "."};

START_TEST(bad_duration_is_refused)
{
    double seconds = 0;
    g_autoptr(GError) error = NULL;
    ck_assert(!duration_parse("--since", bad_durations[_i], &seconds, &error));
    assert_contains(error->message, "--since takes a time");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, version_is_printed_for_an_ordinary_user);
    tcase_add_test(tests, unknown_command_is_named_safely);
    tcase_add_test(tests, failed_write_is_an_error);
    tcase_add_test(tests, profile_without_its_option_gets_a_hint);
    tcase_add_test(tests, colour_needs_a_terminal_and_no_objection);
    tcase_add_test(tests, progress_shows_once_work_is_long_and_is_erased);
    tcase_add_test(tests, unsafe_text_is_escaped);
    tcase_add_loop_test(tests, duration_is_read_and_written, 0, G_N_ELEMENTS(durations));
    tcase_add_loop_test(tests, bad_duration_is_refused, 0, G_N_ELEMENTS(bad_durations));
}

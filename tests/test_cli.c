/* What all commands share: dispatch, help, errors, escaping and durations. */
#include "cli/duration.h"
#include "cli/terminal.h"
#include "tests/support/harness.h"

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
    tcase_add_test(tests, unsafe_text_is_escaped);
    tcase_add_loop_test(tests, duration_is_read_and_written, 0, G_N_ELEMENTS(durations));
    tcase_add_loop_test(tests, bad_duration_is_refused, 0, G_N_ELEMENTS(bad_durations));
}

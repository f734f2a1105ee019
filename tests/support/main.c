/* Runs one file's tests, each in its own directory, and prints the failures, skips and counts. */
#include "static/ssa/verifier.h"
#include "tests/support/harness.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Check exports this, "FILE:LINE:KIND:CASE:TEST:INDEX: MESSAGE", but does not declare it. */
char *tr_str(TestResult *result);

enum { TIMEOUT_SECONDS = 300, MESSAGE_BYTES = 16384, OPEN_DIRECTORIES = 16 };

static void start_test(void)
{
    rounds_start();
    char name[] = "XXXXXX";
    ck_assert(g_mkdtemp_full(name, 0755) && chdir(name) == 0);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
    remove(path);
    return 0;
}

static bool report(const char *name, SRunner *runner, double seconds)
{
    int count = srunner_ntests_run(runner);
    int failed = 0;
    int skipped = 0;
    g_autofree TestResult **results = srunner_results(runner);
    for (int index = 0; index < count; index++) {
        TestResult *result = results[index];
        if (tr_rtype(result) == CK_PASS)
            continue;
        bool is_skip = g_str_has_prefix(tr_msg(result), SKIP_MARK);
        skipped += is_skip;
        failed += !is_skip;
        g_autofree char *text = tr_str(result);
        printf("%s %s\n", is_skip ? "SKIP" : "FAIL", text);
    }
    printf("%s: %d passed, %d failed, %d skipped (%.1f s)\n", name, count - failed - skipped,
           failed, skipped, seconds);
    return failed == 0;
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    g_autofree char *name = g_path_get_basename(argv[0]);
    g_autofree char *root = g_build_filename(g_get_tmp_dir(), "kremperf-test-XXXXXX", NULL);
    setlinebuf(stdout);
    umask(022);
    if (!g_mkdtemp_full(root, 0755) || chdir(root) != 0) {
        perror(root);
        return EXIT_FAILURE;
    }
    g_autofree char *cache = g_build_filename(root, "cache", NULL);
    g_setenv("XDG_CACHE_HOME", cache, TRUE);
    g_unsetenv("DEBUGINFOD_URLS");
    g_setenv(VERIFY_SSA_VARIABLE, "1", TRUE);

    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, start_test, NULL);
    add_tests(tests);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, tests);

    g_autoptr(GTimer) timer = g_timer_new();
    SRunner *runner = srunner_create(suite);
    check_set_max_msg_size(MESSAGE_BYTES);
    srunner_run_all(runner, CK_SILENT);
    bool passed = report(name, runner, g_timer_elapsed(timer, NULL));
    srunner_free(runner);

    if (g_getenv("KEEP_SCRATCH"))
        printf("The tests' files are in %s\n", root);
    else
        nftw(root, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

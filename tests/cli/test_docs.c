/* The links in the documentation, and the source files that it names. */
#include "tests/support/harness.h"

#include <glob.h>

static void assert_link_leads_somewhere(const char *page, const char *link)
{
    g_autofree char *folder = g_path_get_dirname(page);
    g_auto(GStrv) parts = g_strsplit(link, "#", 2);
    const char *target = *parts[0] ? format_text("%s/%s", folder, parts[0]) : page;
    ck_assert_msg(g_file_test(target, G_FILE_TEST_EXISTS), "%s links to %s", page, link);
    /* An anchor has a hyphen for each space, and lacks the heading's commas. */
    g_auto(GStrv) words = parts[1] ? g_strsplit(parts[1], "-", -1) : NULL;
    g_autofree char *heading = words ? g_strjoinv(",?[ -]", words) : NULL;
    ck_assert_msg(!heading || g_regex_match_simple(format_text("(?im)^#+ %s$", heading),
                                                   read_file(target), 0, 0),
                  "%s links to %s", page, link);
}

/* A path that begins outside the source's folders is an example, or is built. */
static void assert_source_exists(const char *page, const char *path)
{
    const char *top = format_text("%.*s", (int)strcspn(path, "/"), path);
    if (strcmp(top, "build") != 0 && g_file_test(source_path(top), G_FILE_TEST_IS_DIR))
        ck_assert_msg(g_file_test(source_path(path), G_FILE_TEST_EXISTS), "%s names %s", page,
                      path);
}

static void check_matches(const char *page, const char *pattern,
                          void (*check)(const char *page, const char *found))
{
    g_auto(GStrv) pieces = g_regex_split_simple(pattern, read_file(page), 0, 0);
    for (char **piece = pieces; piece[0] && piece[1]; piece += 2)
        check(page, piece[1]);
}

START_TEST(links_and_paths_exist)
{
    glob_t pages;
    ck_assert_int_eq(glob(source_path("{.,docs,docs/*}/*.md"), GLOB_BRACE, NULL, &pages), 0);
    for (char **page = pages.gl_pathv; *page; page++) {
        check_matches(*page, "\\]\\(([^:)]+)\\)", assert_link_leads_somewhere);
        check_matches(*page, "`(\\.?[a-z]+/[a-z0-9_./-]*)`", assert_source_exists);
    }
    globfree(&pages);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, links_and_paths_exist);
}

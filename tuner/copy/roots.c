#include "tuner/copy/roots.h"

#include <string.h>

static bool is_within(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 &&
           (path[length] == '/' || !path[length] || length == 1);
}

bool roots_hold(const GPtrArray *roots, const char *path)
{
    for (guint i = 0; i < roots->len; i++)
        if (is_within(path, roots->pdata[i]))
            return true;
    return false;
}

static void add_root(GPtrArray *roots, const char *path)
{
    if (roots_hold(roots, path))
        return;
    for (guint i = roots->len; i-- > 0;)
        if (is_within(roots->pdata[i], path))
            g_ptr_array_remove_index(roots, i);
    g_ptr_array_add(roots, g_strdup(path));
}

static bool holds_many_projects(const char *directory)
{
    return is_within(g_get_home_dir(), directory) || is_within(g_get_tmp_dir(), directory) ||
           g_str_equal(directory, "/tmp");
}

static bool has_build_file(const char *directory)
{
    static const char *const names[] = {"Makefile",       "makefile",    "GNUmakefile",
                                        "CMakeLists.txt", "meson.build", "configure"};
    bool has_one = false;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(directory, names[i], NULL);
        has_one |= g_file_test(path, G_FILE_TEST_IS_REGULAR);
    }
    return has_one;
}

static void add_project(GPtrArray *roots, const char *directory)
{
    g_autofree char *parent = g_path_get_dirname(directory);
    if (!holds_many_projects(parent) && has_build_file(parent))
        add_project(roots, parent);
    else
        add_root(roots, directory);
}

/* Such as a compiler, or /dev/null. */
static bool is_the_systems(const char *path)
{
    return g_regex_match_simple("^/(usr|bin|sbin|lib\\w*|opt|etc|dev|proc|sys|nix)(/|$)", path,
                                G_REGEX_RAW, 0);
}

static void add_build_word(GPtrArray *roots, const char *word, const char *directory)
{
    if (!g_path_is_absolute(word) && !g_str_has_prefix(word, ".."))
        return;
    g_autofree char *path = g_canonicalize_filename(word, directory);
    g_autofree char *parent = g_path_get_dirname(path);
    if (is_the_systems(path) || holds_many_projects(path))
        return;
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        add_project(roots, path);
    else if (g_path_is_absolute(word) && g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
        return;
    else if (g_file_test(path, G_FILE_TEST_EXISTS) && !holds_many_projects(parent))
        add_project(roots, parent);
    else
        add_root(roots, path);
}

GPtrArray *roots_choose(const TuneOptions *options, const char *directory)
{
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    add_project(roots, directory);
    for (const char *const *tree = options->trees; tree && *tree; tree++) {
        g_autofree char *path = g_canonicalize_filename(*tree, directory);
        add_root(roots, path);
    }
    g_autofree char *spaced = g_strdelimit(g_strdup(options->build), ";&|()<>", ' ');
    g_auto(GStrv) words = NULL;
    g_shell_parse_argv(spaced, NULL, &words, NULL);
    for (char **word = words; word && *word; word++)
        add_build_word(roots, *word, directory);
    /* A program that the build does not name may be a launcher, which stays where it is. */
    const char *program = *options->command;
    g_autofree char *path = g_canonicalize_filename(program, directory);
    if (strchr(program, '/') && (!g_path_is_absolute(program) || strstr(options->build, program)))
        add_root(roots, path);
    return roots;
}

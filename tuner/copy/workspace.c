#include "tuner/copy/workspace.h"

#include "tuner/copy/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define HOME_PREFIX "kremperf-tune-"

static int lock_directory(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (directory < 0 || (fstat(directory, &status) == 0 && status.st_uid == geteuid() &&
                          flock(directory, LOCK_EX | LOCK_NB) == 0))
        return directory;
    close(directory);
    return -1;
}

/* A workspace gets its files only once it is locked. */
static void remove_abandoned(const char *parent)
{
    g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        g_autofree char *tree = g_build_filename(path, "tree", NULL);
        bool is_workspace =
            g_str_has_prefix(name, HOME_PREFIX) && g_file_test(tree, G_FILE_TEST_IS_DIR);
        int lock = is_workspace ? lock_directory(path) : -1;
        if (lock >= 0) {
            tree_remove(path);
            close(lock);
        }
    }
}

static char *resolved(const char *path)
{
    char *real = realpath(path, NULL);
    char *copy = g_strdup(real ? real : path);
    free(real);
    return copy;
}

Workspace *workspace_new(const TuneOptions *options, GError **error)
{
    g_autofree char *parent = resolved(g_get_tmp_dir());
    g_autofree char *home = g_build_filename(parent, HOME_PREFIX "XXXXXX", NULL);
    remove_abandoned(parent);
    if (!g_mkdtemp(home)) {
        g_set_error(error, TUNE_ERROR, TUNE_FAILED,
                    "cannot make a directory in %s: %s; set TMPDIR to another", parent,
                    g_strerror(errno));
        return NULL;
    }
    g_autofree char *here = g_get_current_dir();
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->lock = lock_directory(home);
    workspace->home = g_steal_pointer(&home);
    workspace->base = workspace_file(workspace, "tree");
    workspace->directory = g_strconcat(workspace->base, here, NULL);
    workspace->roots = roots_choose(options, here);
    workspace->mirror = mirror_new(workspace->roots, workspace->base);
    workspace->originals =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    if (!mirror_fill(&workspace->mirror, workspace->home, error))
        g_clear_pointer(&workspace, workspace_free);
    return workspace;
}

void workspace_free(Workspace *workspace)
{
    if (!workspace)
        return;
    tree_remove(workspace->home);
    close(workspace->lock);
    mirror_clear(&workspace->mirror);
    g_hash_table_unref(workspace->originals);
    g_ptr_array_unref(workspace->roots);
    g_free(workspace->directory);
    g_free(workspace->base);
    g_free(workspace->home);
    g_free(workspace);
}

char *workspace_file(const Workspace *workspace, const char *name)
{
    return g_build_filename(workspace->home, name, NULL);
}

bool workspace_holds(const Workspace *workspace, const char *path)
{
    g_autofree char *real = resolved(path);
    return g_str_has_prefix(real, workspace->base) && real[strlen(workspace->base)] == '/';
}

char *workspace_argument(const Workspace *workspace, const char *argument)
{
    g_autofree char *whole = g_canonicalize_filename(argument, NULL);
    bool leads_outside = g_str_has_prefix(argument, "../") && !roots_hold(workspace->roots, whole);
    return leads_outside ? g_steal_pointer(&whole) : mirror_translate(&workspace->mirror, argument);
}

bool workspace_show(Workspace *workspace, bool patched, GError **error)
{
    if (workspace->shows_patched == patched)
        return true;
    g_autofree char *wanted = workspace_file(workspace, patched ? "patched" : "serial");
    g_autofree char *parked = workspace_file(workspace, patched ? "serial" : "patched");
    if (!g_file_test(wanted, G_FILE_TEST_IS_DIR) && !tree_duplicate(workspace->base, wanted, error))
        return false;
    workspace->shows_patched = patched;
    if (g_rename(workspace->base, parked) == 0 && g_rename(wanted, workspace->base) == 0)
        return true;
    g_set_error(error, TUNE_ERROR, TUNE_FAILED, "cannot move %s: %s; something else is using it",
                wanted, g_strerror(errno));
    return false;
}

/* A file that stays the same keeps its time, and is not compiled again. */
static bool put_text(const char *path, const char *text, size_t length, bool *has_new_header,
                     GError **error)
{
    g_autofree char *present = NULL;
    gsize present_length = 0;
    if (g_file_get_contents(path, &present, &present_length, NULL) && present_length == length &&
        memcmp(present, text, length) == 0)
        return true;
    *has_new_header |= !tree_is_compiled(path);
    return g_file_set_contents_full(path, text, (gssize)length, G_FILE_SET_CONTENTS_CONSISTENT,
                                    0644, error);
}

static bool keep_original(Workspace *workspace, const char *path, GError **error)
{
    if (!workspace_holds(workspace, path)) {
        g_set_error(error, TUNE_ERROR, TUNE_FAILED,
                    "%s is outside the copied tree; name its directory with --tree", path);
        return false;
    }
    if (g_hash_table_contains(workspace->originals, path))
        return true;
    char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return false;
    return g_hash_table_insert(workspace->originals, g_strdup(path),
                               g_bytes_new_take(text, length));
}

bool workspace_patch(Workspace *workspace, GHashTable *texts, GError **error)
{
    if (!workspace_show(workspace, true, error))
        return false;
    GHashTableIter files;
    void *path, *original;
    for (g_hash_table_iter_init(&files, texts); g_hash_table_iter_next(&files, &path, NULL);)
        if (!keep_original(workspace, path, error))
            return false;
    bool has_new_header = false;
    g_hash_table_iter_init(&files, workspace->originals);
    while (g_hash_table_iter_next(&files, &path, &original)) {
        const GString *text = g_hash_table_lookup(texts, path);
        if (!put_text(path, text ? text->str : g_bytes_get_data(original, NULL),
                      text ? text->len : g_bytes_get_size(original), &has_new_header, error))
            return false;
    }
    /* Many makefiles do not know which files include a header. */
    if (has_new_header)
        tree_touch_sources(workspace->base);
    return true;
}

#include "tuner/copy/mirror.h"

#include "tuner/copy/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 200000, MOST_GIGABYTES = 8, LARGEST_TRANSLATED_BYTES = 16 << 20 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FTS, fts_close)

static FTS *walk(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_COMFOLLOW,
                    NULL);
}

Mirror mirror_new(const GPtrArray *roots, const char *base)
{
    g_autoptr(GString) pattern = g_string_new("(?<![\\w./-])(?:-[A-Za-z]+)?\\K(?:");
    for (guint i = 0; i < roots->len; i++) {
        g_autofree char *root = g_regex_escape_string(roots->pdata[i], -1);
        g_string_append_printf(pattern, i ? "|%s" : "%s", root);
    }
    g_string_append(pattern, ")(?![\\w.-])");
    return (Mirror){roots, base, g_regex_new(pattern->str, G_REGEX_RAW, 0, NULL)};
}

void mirror_clear(Mirror *mirror)
{
    g_clear_pointer(&mirror->mention, g_regex_unref);
}

static gboolean prefix_base(const GMatchInfo *match, GString *result, void *base)
{
    g_autofree char *root = g_match_info_fetch(match, 0);
    g_string_append(g_string_append(result, base), root);
    return FALSE;
}

char *mirror_translate(const Mirror *mirror, const char *text)
{
    return g_regex_replace_eval(mirror->mention, text, -1, 0, 0, prefix_base, (void *)mirror->base,
                                NULL);
}

static bool has_suffix_of(const char *name, const char *const *suffixes)
{
    const char *dot = strrchr(name, '.');
    g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);
    return g_strv_contains(suffixes, suffix);
}

bool tree_is_compiled(const char *name)
{
    return has_suffix_of(name, (const char *[]){"c", "cc", "cpp", "cxx", "c++", "f", "for", "f77",
                                                "f90", "f95", "f03", "f08", NULL});
}

/* A patch is made for the user's own text. */
static bool is_source(const char *name)
{
    return tree_is_compiled(name) ||
           has_suffix_of(name, (const char *[]){"h", "hh", "hpp", "hxx", "inc", "inl", NULL});
}

static bool is_history(const FTSENT *entry)
{
    return entry->fts_info == FTS_D && g_str_equal(entry->fts_name, ".git");
}

static bool copy_bytes(int from, int to)
{
    ssize_t copied;
    do
        copied = sendfile(to, from, NULL, 1 << 30);
    while (copied > 0);
    return copied == 0;
}

/* Generated makefiles and caches hold absolute paths. NULL for a file to copy as it is. */
static char *translated_text(const Mirror *mirror, const FTSENT *entry, int file)
{
    off_t size = entry->fts_statp->st_size;
    if (!mirror || size == 0 || size > LARGEST_TRANSLATED_BYTES || is_source(entry->fts_name))
        return NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file, FALSE, NULL);
    const char *bytes = mapped ? g_mapped_file_get_contents(mapped) : NULL;
    size_t length = mapped ? g_mapped_file_get_length(mapped) : 0;
    if (!bytes || memchr(bytes, '\0', length) || !memchr(bytes, '/', length))
        return NULL;
    g_autofree char *text = g_strndup(bytes, length);
    return mirror_translate(mirror, text);
}

/* What we cannot read, the build could not either. */
static bool copy_file(const Mirror *mirror, const FTSENT *entry, const char *target)
{
    const struct stat *status = entry->fts_statp;
    int from = open(entry->fts_path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return true;
    int to = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (status->st_mode & 0777) | 0200);
    g_autofree char *text = translated_text(mirror, entry, from);
    bool is_copied =
        to >= 0 &&
        (text ? write(to, text, strlen(text)) == (ssize_t)strlen(text) : copy_bytes(from, to)) &&
        futimens(to, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
    int failure = errno;
    close(from);
    close(to);
    errno = failure;
    return is_copied;
}

static bool copy_link(const Mirror *mirror, const FTSENT *entry, const char *target)
{
    g_autofree char *text = g_file_read_link(entry->fts_path, NULL);
    if (!text || !mirror)
        return !text || symlink(text, target) == 0;
    g_autofree char *directory = g_path_get_dirname(entry->fts_path);
    g_autofree char *whole = g_canonicalize_filename(text, directory);
    g_autofree char *aim = mirror_translate(mirror, whole);
    bool stays_inside = !g_path_is_absolute(text) && roots_hold(mirror->roots, whole);
    return symlink(stays_inside ? text : aim, target) == 0;
}

static bool copy_entry(const Mirror *mirror, FTS *tree, FTSENT *entry, const char *target)
{
    if (mirror && is_history(entry))
        return fts_set(tree, entry, FTS_SKIP) == 0 && symlink(entry->fts_path, target) == 0;
    switch (entry->fts_info) {
    case FTS_D:
        return g_mkdir_with_parents(target, 0755) == 0;
    case FTS_F:
        return copy_file(mirror, entry, target);
    case FTS_SL:
    case FTS_SLNONE:
        return copy_link(mirror, entry, target);
    default:
        return true;
    }
}

static bool copy_tree(const Mirror *mirror, const char *from, const char *to, const char *skipped,
                      GError **error)
{
    g_autoptr(FTS) tree = walk(from);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        g_autofree char *target = g_strconcat(to, entry->fts_path + strlen(from), NULL);
        if (g_strcmp0(entry->fts_path, skipped) == 0) {
            fts_set(tree, entry, FTS_SKIP);
        } else if (!copy_entry(mirror, tree, entry, target)) {
            g_set_error(error, TUNE_ERROR, TUNE_FAILED,
                        "cannot copy %s: %s; set TMPDIR to a directory with room for two copies",
                        entry->fts_path, g_strerror(errno));
            return false;
        }
    }
    return true;
}

static bool check_size(const GPtrArray *roots, GError **error)
{
    off_t bytes = 0, files = 0;
    for (guint i = 0; i < roots->len; i++) {
        g_autoptr(FTS) tree = walk(roots->pdata[i]);
        for (FTSENT *entry; tree && (entry = fts_read(tree));) {
            if (is_history(entry))
                fts_set(tree, entry, FTS_SKIP);
            bytes += entry->fts_info == FTS_F ? entry->fts_statp->st_size : 0;
            if (++files <= MOST_FILES && bytes >> 30 < MOST_GIGABYTES)
                continue;
            g_set_error(error, TUNE_ERROR, TUNE_FAILED,
                        "tune works on a copy of %s, which holds over %d GB or %d files; run it "
                        "in the project's own directory, with large inputs kept outside",
                        (const char *)roots->pdata[i], MOST_GIGABYTES, MOST_FILES);
            return false;
        }
    }
    return true;
}

bool mirror_fill(const Mirror *mirror, const char *skipped, GError **error)
{
    if (!check_size(mirror->roots, error))
        return false;
    for (guint i = 0; i < mirror->roots->len; i++) {
        g_autofree char *target = g_strconcat(mirror->base, mirror->roots->pdata[i], NULL);
        g_autofree char *parent = g_path_get_dirname(target);
        g_mkdir_with_parents(parent, 0755);
        if (!copy_tree(mirror, mirror->roots->pdata[i], target, skipped, error))
            return false;
    }
    tree_touch_sources(mirror->base);
    return true;
}

bool tree_duplicate(const char *from, const char *to, GError **error)
{
    return copy_tree(NULL, from, to, NULL, error);
}

void tree_touch_sources(const char *directory)
{
    g_autoptr(FTS) tree = walk(directory);
    for (FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F && tree_is_compiled(entry->fts_name))
            utimensat(AT_FDCWD, entry->fts_path, NULL, AT_SYMLINK_NOFOLLOW);
}

void tree_remove(const char *path)
{
    g_autoptr(FTS) tree = walk(path);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, 0700);
        else if (entry->fts_info == FTS_DP)
            rmdir(entry->fts_path);
        else
            unlink(entry->fts_path);
    }
}

/* Writes pragmas into source files, as a unified diff. */
#include "planner/edits/patch.h"

#include "profile/source.h"

#include <stdlib.h>
#include <string.h>

G_DEFINE_QUARK(kremperf - patch - error, patch_error)

enum { CONTEXT_LINES = 3, MAX_FORTRAN_INDENT = 30 };

typedef struct {
    char *path;
    char *text;
    gsize length;
    bool is_fixed_form;  /* an included file takes that from its includer, whatever its name */
    GArray *edits;       /* of LineEdit */
    guint earlier_count; /* of those, the ones of earlier steps */
    GHashTable *step_lines;
} PatchedFile;

static void patched_file_free(gpointer data)
{
    PatchedFile *file = data;
    g_free(file->path);
    g_free(file->text);
    g_array_unref(file->edits);
    g_hash_table_unref(file->step_lines);
    g_free(file);
}

/* The longest ending of the recorded path that names a file under the directory. */
static char *locate(const char *recorded, const char *directory)
{
    g_autofree char *whole = g_canonicalize_filename(recorded, directory);
    g_autofree char *prefix = g_build_filename(directory, "/", NULL);
    if (g_str_has_prefix(whole, prefix) && g_file_test(whole, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&whole);
    for (const char *ending = whole; ending; ending = strchr(ending + 1, '/')) {
        g_autofree char *moved = g_build_filename(directory, ending, NULL);
        if (g_file_test(moved, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&moved);
    }
    return g_file_test(whole, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&whole) : NULL;
}

/* Neither `patch` nor `git apply` follows a symbolic link. */
static char *without_links(const char *path)
{
    char *resolved = realpath(path, NULL);
    char *copy = g_strdup(resolved ? resolved : path);
    free(resolved);
    return copy;
}

static bool read_unchanged(PatchedFile *file, const SourceFile *source, GError **error)
{
    if (!file->text && !g_file_get_contents(file->path, &file->text, &file->length, error))
        return false;
    g_autofree char *digest = source_digest(file->text, file->length);
    if (!source->is_stale && g_strcmp0(digest, source->digest) == 0)
        return true;
    g_set_error(error, PATCH_ERROR, 0,
                "%s has changed since the program was built: rebuild and record again", file->path);
    return false;
}

/* Several recorded paths may lead to one file. */
static PatchedFile *file_for(GPtrArray *files, const char *recorded_path, const char *directory,
                             GError **error)
{
    g_autofree char *found = locate(recorded_path, directory);
    if (!found) {
        g_set_error(error, PATCH_ERROR, 0,
                    "%s is not there, nor under this directory: run this in the source tree",
                    recorded_path);
        return NULL;
    }
    g_autofree char *path = without_links(found);
    for (guint index = 0; index < files->len; index++)
        if (strcmp(((PatchedFile *)g_ptr_array_index(files, index))->path, path) == 0)
            return g_ptr_array_index(files, index);
    PatchedFile *file = g_new0(PatchedFile, 1);
    *file = (PatchedFile){.path = g_steal_pointer(&path),
                          .step_lines = g_hash_table_new(NULL, NULL),
                          .edits = g_array_new(FALSE, FALSE, sizeof(LineEdit))};
    g_ptr_array_add(files, file);
    return file;
}

static int compare_edits(gconstpointer left, gconstpointer right)
{
    const LineEdit *a = left, *b = right;
    return a->line != b->line ? a->line - b->line : (int)a->kind - (int)b->kind;
}

/* Two steps may need the same edit to a routine that both call. */
static void add_edit(PatchedFile *file, const LineEdit *edit)
{
    for (guint index = 0; index < file->earlier_count; index++) {
        const LineEdit *known = &g_array_index(file->edits, LineEdit, index);
        if (compare_edits(known, edit) == 0 && g_strcmp0(known->text, edit->text) == 0)
            return;
    }
    g_array_append_vals(file->edits, edit, 1);
}

static PatchedFile *open_file(GPtrArray *files, const SourceFile *source, const char *directory,
                              GError **error)
{
    PatchedFile *file = file_for(files, source->path, directory, error);
    return file && read_unchanged(file, source, error) ? file : NULL;
}

static bool add_step(GPtrArray *files, const Profile *profile, const PatchStep *step,
                     const char *directory, GError **error)
{
    const Advice *advice = step->advice;
    const SourceFile *source = source_find(profile, step->file);
    if (!source || (!advice_is_ready(advice) && !source->is_stale))
        return true;
    PatchedFile *home = open_file(files, source, directory, error);
    if (!home)
        return false;
    /* A header's loop may be a step of each build that holds it. */
    if (!g_hash_table_add(home->step_lines, GINT_TO_POINTER(step->line)))
        return true;
    for (guint index = 0; index < files->len; index++) {
        PatchedFile *file = files->pdata[index];
        file->earlier_count = file->edits->len;
    }
    home->is_fixed_form |= advice->is_fixed_form;
    if (advice->pragma)
        add_edit(home, &(LineEdit){step->line, EDIT_ABOVE, .text = advice->pragma});
    for (guint index = 0; advice->edits && index < advice->edits->len; index++) {
        const LineEdit *edit = &g_array_index(advice->edits, LineEdit, index);
        PatchedFile *file =
            edit->file ? open_file(files, source_find(profile, edit->file), directory, error)
                       : home;
        if (!file)
            return false;
        file->is_fixed_form |= advice->is_fixed_form;
        add_edit(file, edit);
    }
    return true;
}

/* A diff cannot reach above the directory that it is applied in. */
static char *common_directory(const GPtrArray *files, const char *directory)
{
    char *common = g_strdup(directory);
    for (guint index = 0; index < files->len;) {
        const char *path = ((PatchedFile *)g_ptr_array_index(files, index))->path;
        g_autofree char *prefix = g_build_filename(common, "/", NULL);
        if (g_str_has_prefix(path, prefix)) {
            index++;
            continue;
        }
        char *next = g_path_get_dirname(index == 0 ? path : common);
        g_free(common);
        common = next;
    }
    return common;
}

/* Both tools take a name in C's quotes, which keeps any byte of it from meaning something else. */
static void append_name(GString *diff, const char *mark, const char *side, const char *relative)
{
    g_autofree char *escaped = g_strescape(relative, NULL);
    const char *quote = strcmp(escaped, relative) != 0 || strchr(relative, ' ') ? "\"" : "";
    g_string_append_printf(diff, "%s %s%s/%s%s\n", mark, quote, side, escaped, quote);
}

/* Where each line starts, and then where the text ends. */
static GPtrArray *line_starts(const PatchedFile *file)
{
    GPtrArray *starts = g_ptr_array_new();
    char *end = file->text + file->length;
    for (char *at = file->text; at < end;) {
        g_ptr_array_add(starts, at);
        char *newline = memchr(at, '\n', end - at);
        at = newline ? newline + 1 : end;
    }
    g_ptr_array_add(starts, end);
    return starts;
}

/* Takes a line's indentation and ending. Returns the number of lines. */
static int append_text(GString *hunk, const char *mark, const PatchedFile *file,
                       const GPtrArray *starts, const LineEdit *edit)
{
    const char *added = edit->text;
    const char *loop = starts->pdata[(edit->indent_line ? edit->indent_line : edit->line) - 1];
    if (!added)
        return 0;
    int indent = (int)strspn(loop, " \t");
    if (g_str_has_prefix(added, "!$"))
        indent = file->is_fixed_form ? 0 : MIN(indent, MAX_FORTRAN_INDENT);
    const char *newline = strchr(loop, '\n');
    newline = newline ? newline : strchr(file->text, '\n');
    bool has_return = newline && newline > file->text && newline[-1] == '\r';
    g_auto(GStrv) lines = g_strsplit(added, "\n", -1);
    for (char **line = lines; *line; line++)
        g_string_append_printf(hunk, "%s%.*s%s%s\n", mark, indent, loop, *line,
                               has_return ? "\r" : "");
    return (int)g_strv_length(lines);
}

static void append_line(GString *hunk, char mark, const char *text, const char *after)
{
    g_string_append_len(g_string_append_c(hunk, mark), text, after - text);
    if (after[-1] != '\n')
        g_string_append(hunk, "\n\\ No newline at end of file\n");
}

/* Writes one line with its edits, which it steps past. Returns the number of lines gained. */
static int append_edited(GString *hunk, const PatchedFile *file, const GPtrArray *starts, int line,
                         const LineEdit **edit)
{
    const LineEdit *end = &g_array_index(file->edits, LineEdit, file->edits->len);
    const char *text = g_ptr_array_index(starts, line - 1);
    int added = 0;
    while (*edit < end && (*edit)->line == line && (*edit)->kind == EDIT_ABOVE)
        added += append_text(hunk, "+", file, starts, (*edit)++);
    bool is_replaced = *edit < end && (*edit)->line == line && (*edit)->kind == EDIT_REPLACE;
    append_line(hunk, is_replaced ? '-' : ' ', text, g_ptr_array_index(starts, line));
    while (*edit < end && (*edit)->line == line)
        added += append_text(hunk, "+", file, starts, (*edit)++);
    return added - is_replaced;
}

static void append_hunks(GString *diff, const PatchedFile *file)
{
    g_autoptr(GPtrArray) starts = line_starts(file);
    const LineEdit *edit = (const LineEdit *)file->edits->data;
    const LineEdit *end = edit + file->edits->len;
    int line_count = (int)starts->len - 1;
    for (int earlier = 0; edit < end && edit->line <= line_count;) {
        g_autoptr(GString) hunk = g_string_new(NULL);
        int first = MAX(1, edit->line - CONTEXT_LINES);
        int added = 0;
        int line = first;
        for (int last = edit->line; line <= MIN(last, line_count); line++) {
            const LineEdit *before = edit;
            added += append_edited(hunk, file, starts, line, &edit);
            if (edit == before)
                continue;
            bool is_joined = edit < end && edit->line <= line + 2 * CONTEXT_LINES;
            last = is_joined ? edit->line : line + CONTEXT_LINES - (edit[-1].kind == EDIT_ABOVE);
        }
        g_string_append_printf(diff, "@@ -%d,%d +%d,%d @@\n", first, line - first, first + earlier,
                               line - first + added);
        g_string_append_len(diff, hunk->str, (gssize)hunk->len);
        earlier += added;
    }
}

static GString *edited_text(const PatchedFile *file)
{
    g_autoptr(GPtrArray) starts = line_starts(file);
    const LineEdit *edit = (const LineEdit *)file->edits->data, *end = edit + file->edits->len;
    GString *text = g_string_sized_new(file->length);
    for (int line = 1; line < (int)starts->len; line++) {
        while (edit < end && edit->line == line && edit->kind == EDIT_ABOVE)
            append_text(text, "", file, starts, edit++);
        const char *own = starts->pdata[line - 1], *next = starts->pdata[line];
        if (!(edit < end && edit->line == line && edit->kind == EDIT_REPLACE))
            g_string_append_len(text, own, next - own);
        while (edit < end && edit->line == line)
            append_text(text, "", file, starts, edit++);
    }
    return text;
}

static void text_free(gpointer text)
{
    g_string_free(text, TRUE);
}

bool patch_build(const Profile *profile, const PatchStep *steps, size_t count,
                 const char *directory, Patch *patch, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(patched_file_free);
    for (size_t index = 0; index < count; index++)
        if (!add_step(files, profile, &steps[index], directory, error))
            return false;
    g_autofree char *start = without_links(directory);
    g_autofree char *common = common_directory(files, start);
    *patch = (Patch){g_string_new(NULL),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, text_free),
                     g_strdup(strcmp(common, start) == 0 ? directory : common)};
    for (guint index = 0; index < files->len; index++) {
        const PatchedFile *file = g_ptr_array_index(files, index);
        const char *relative = file->path + strlen(common);
        relative += *relative == '/';
        g_array_sort(file->edits, compare_edits);
        append_name(patch->diff, "---", "a", relative);
        append_name(patch->diff, "+++", "b", relative);
        append_hunks(patch->diff, file);
        g_hash_table_insert(patch->texts, g_strdup(file->path), edited_text(file));
    }
    return true;
}

void patch_clear(Patch *patch)
{
    if (patch->diff)
        g_string_free(patch->diff, TRUE);
    g_clear_pointer(&patch->texts, g_hash_table_unref);
    g_free(patch->directory);
    *patch = (Patch){0};
}

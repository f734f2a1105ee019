/* Collects the source text of hot regions, within a budget that keeps a profile small. */
#include "profile/source.h"

#include "common/seconds.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WHOLE_FILES_BYTES = 300 << 10, /* about 60 KB once compressed */
    EXCERPT_BYTES = 100 << 10,
    LARGEST_FILE_BYTES = 16 << 20,
    LARGEST_RESTORED_BYTES = 1 << 20, /* so that planning stays quick */
    MOST_FILES = 64,
    CONTEXT_LINES = 3,
    LONGEST_EXCERPT_LINES = 80,
};
static const double HOT_SHARE = 0.002;

typedef struct {
    const char *path;
    double build_time;
    Owner owner;
    bool is_included; /* wanted for its declarations, which an excerpt would not give */
    const char *options;
    bool has_macros;
} WantedFile;

typedef struct {
    Profile *profile;
    GPtrArray *hot_regions; /* hottest first */
    GArray *wanted;         /* of WantedFile */
    GPtrArray *directories; /* interned: where the compiler looked for headers, or found them */
    GRegex *include;
    size_t whole_bytes_left, excerpt_bytes_left;
} SourceGatherer;

char *source_digest(const char *text, size_t length)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, length);
}

const SourceFile *source_find(const Profile *profile, const char *path)
{
    for (guint i = 0; path && i < profile->sources->len; i++) {
        const SourceFile *source = &g_array_index(profile->sources, SourceFile, i);
        if (g_strcmp0(source->path, path) == 0)
            return source;
    }
    return NULL;
}

/* Takes over `text`. */
static SourceFile *adopt_text(Profile *profile, const char *path, char *text, size_t length)
{
    g_autofree char *digest = source_digest(text, length);
    SourceFile source = {.path = g_intern_string(path), .digest = g_intern_string(digest)};
    source.text = text;
    source.length = length;
    g_array_append_val(profile->sources, source);
    return &g_array_index(profile->sources, SourceFile, profile->sources->len - 1);
}

void source_attach(Profile *profile, const char *path, const char *text, size_t length)
{
    adopt_text(profile, path, g_string_free(g_string_new_len(text, (gssize)length), FALSE), length);
}

size_t source_mark_length(const char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    return g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
}

char **source_lines(const SourceFile *source)
{
    size_t skipped = source_mark_length(source->text);
    g_autofree char *text =
        g_utf8_make_valid(source->text + skipped, (gssize)(source->length - skipped));
    char **lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        g_strchomp(*line);
    return lines;
}

static void want_file(SourceGatherer *collector, WantedFile file)
{
    for (guint i = 0; i < collector->wanted->len; i++) {
        WantedFile *known = &g_array_index(collector->wanted, WantedFile, i);
        if (known->path != file.path || known->owner.user != file.owner.user)
            continue;
        /* Where a file was compiled twice, neither set of macros is all that it was read with. */
        if (file.options && known->options != file.options)
            known->has_macros = !known->options && file.has_macros;
        known->options = known->options ? known->options : file.options;
        return;
    }
    if (collector->wanted->len < MOST_FILES)
        g_array_append_val(collector->wanted, file);
}

static bool want_header(SourceGatherer *collector, const WantedFile *includer,
                        const char *directory, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    want_file(collector, (WantedFile){g_intern_string(path), includer->build_time, includer->owner,
                                      .is_included = true});
    return true;
}

/* The compiler's search path may not be known. This tries beside the includer, then where the
 * compiler looked, and then where projects keep them. */
static void want_include(SourceGatherer *collector, const WantedFile *includer, const char *name)
{
    static const char *const places[] = {"include", "..", "../include", "../common"};
    const GPtrArray *known = collector->directories;
    g_autofree char *beside = g_path_get_dirname(includer->path);
    bool is_found = want_header(collector, includer, beside, name);
    for (guint i = 0; !is_found && i < known->len; i++) {
        g_autofree char *above = g_path_get_dirname(known->pdata[i]);
        is_found = want_header(collector, includer, known->pdata[i], name) ||
                   (strchr(name, '/') && want_header(collector, includer, above, name));
    }
    for (size_t i = 0; !is_found && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *directory = g_build_filename(beside, places[i], NULL);
        is_found = want_header(collector, includer, directory, name);
    }
}

static void want_includes(SourceGatherer *collector, const WantedFile *includer, const char *text)
{
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(collector->include, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        want_include(collector, includer, name);
    }
}

static GArray *find_line_starts(const SourceFile *source)
{
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(const char *));
    const char *end = source->text + source->length;
    for (const char *line = source->text; line < end; line = strchrnul(line, '\n') + 1)
        g_array_append_val(starts, line);
    g_array_append_val(starts, end);
    return starts;
}

/* Empties the lines far from hot regions, so that the others keep their numbers. */
static void cut_to_excerpts(SourceGatherer *collector, SourceFile *source)
{
    g_autoptr(GArray) start_array = find_line_starts(source);
    const char **starts = (const char **)start_array->data;
    int count = (int)start_array->len - 1;
    g_autofree size_t *kept_bytes = g_new0(size_t, count);
    for (guint i = 0; i < collector->hot_regions->len; i++) {
        const Site *site = &((const Region *)g_ptr_array_index(collector->hot_regions, i))->site;
        int last = CLAMP(site->end_line, site->line, site->line + LONGEST_EXCERPT_LINES);
        for (int line = MAX(site->line - CONTEXT_LINES, 1);
             site->file == source->path && line <= MIN(last + CONTEXT_LINES, count); line++) {
            size_t bytes = (size_t)(starts[line] - starts[line - 1]);
            if (!kept_bytes[line - 1] && bytes <= collector->excerpt_bytes_left) {
                kept_bytes[line - 1] = bytes;
                collector->excerpt_bytes_left -= bytes;
            }
        }
    }
    GString *text = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_len(text, kept_bytes[i] ? starts[i] : "\n", (gssize)MAX(kept_bytes[i], 1));
    g_free(source->text);
    source->length = text->len;
    source->text = g_string_free(text, FALSE);
    source->is_partial = true;
}

static void note_withheld(Profile *profile, const WantedFile *file)
{
    g_autofree char *note = g_strdup_printf(
        "The text of %s is left out, since its program's user (%" PRIu64 ") may not read it.",
        file->path, file->owner.user);
    profile_add_note(profile, note);
}

static void collect_file(SourceGatherer *collector, WantedFile file)
{
    if (source_find(collector->profile, file.path))
        return;
    struct stat status;
    size_t largest = file.is_included ? collector->whole_bytes_left : LARGEST_FILE_BYTES;
    g_autofree char *text = owner_read_text(file.owner, file.path, largest, &status);
    if (!text) {
        if (errno == EACCES && !file.is_included && access(file.path, R_OK) == 0)
            note_withheld(collector->profile, &file);
        return;
    }
    size_t length = (size_t)status.st_size;
    if (length <= LARGEST_RESTORED_BYTES)
        want_includes(collector, &file, text);
    SourceFile *source = adopt_text(collector->profile, file.path, g_steal_pointer(&text), length);
    source->options = file.options;
    source->has_macros = file.has_macros;
    source->is_stale = file.build_time > 0 && timespec_seconds(status.st_mtim) > file.build_time;
    if (length <= collector->whole_bytes_left)
        collector->whole_bytes_left -= length;
    else
        cut_to_excerpts(collector, source);
}

static int compare_hottest_first(gconstpointer left, gconstpointer right)
{
    const Region *a = *(const Region *const *)left, *b = *(const Region *const *)right;
    if (a->site.kind != b->site.kind)
        return a->site.kind == REGION_LOOP ? -1 : 1;
    return (a->total.seconds < b->total.seconds) - (a->total.seconds > b->total.seconds);
}

static bool is_system_path(const char *path)
{
    return g_str_has_prefix(path, "/usr/include") || g_str_has_prefix(path, "/usr/lib/");
}

static bool is_worth_text(const Profile *profile, const Region *region)
{
    const Site *site = &region->site;
    return (site->kind == REGION_LOOP || site->kind == REGION_FUNCTION) && site->file &&
           g_path_is_absolute(site->file) && !is_system_path(site->file) &&
           profile_share(profile, region->total.seconds) >= HOT_SHARE;
}

/* Earlier releases stored no owner. The binary's stands in, if that very file is still there. */
static Owner owner_of_build(const Build *build)
{
    if (build && build->owner.is_known)
        return build->owner;
    g_autofree char *real_path = build && build->path ? realpath(build->path, NULL) : NULL;
    struct stat status;
    bool is_there = real_path && g_str_equal(real_path, build->path) &&
                    lstat(real_path, &status) == 0 &&
                    timespec_seconds(status.st_mtim) == build->modified_time;
    return owner_from_user(is_there ? status.st_uid : USER_NOBODY);
}

static WantedFile file_of_build(const Profile *profile, const char *path, const char *id)
{
    const Build *build = profile_build(profile, id);
    return (WantedFile){path, build ? build->modified_time : 0, .owner = owner_of_build(build)};
}

/* A header means what it does in the file that was compiled, so that is wanted too. */
static void want_compiled_file(SourceGatherer *collector, const Compilation *compilation)
{
    WantedFile file = file_of_build(collector->profile, compilation->path, compilation->build);
    const char *stored = compile_options_of(compilation, file.owner, &file.has_macros);
    g_autoptr(GPtrArray) options = compile_options_split(stored);
    for (guint i = 0; i < options->len; i++) {
        const char *directory = g_intern_string(compile_option_directory(options->pdata[i]));
        if (directory && !is_system_path(directory) &&
            !g_ptr_array_find(collector->directories, directory, NULL))
            g_ptr_array_add(collector->directories, (gpointer)directory);
    }
    file.options = stored;
    file.is_included = true;
    file.has_macros &= !compilation->is_fortran;
    if ((compilation->is_c || compilation->is_cxx || compilation->is_fortran) &&
        g_path_is_absolute(file.path))
        want_file(collector, file);
}

void source_collect(Profile *profile)
{
    g_autoptr(GPtrArray) hot_regions = g_ptr_array_new();
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(WantedFile));
    g_autoptr(GRegex) include =
        g_regex_new("^[ \t]*#?[ \t]*include[ \t]*[\"'<]([^\"'>\n]+)[\"'>]",
                    G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GPtrArray) directories = g_ptr_array_new();
    SourceGatherer collector = {profile, hot_regions,       wanted,       directories,
                                include, WHOLE_FILES_BYTES, EXCERPT_BYTES};
    for (guint id = 0; id < profile->regions->len; id++)
        if (is_worth_text(profile, profile_region_at(profile, id)))
            g_ptr_array_add(hot_regions, profile_region_at(profile, id));
    g_ptr_array_sort(hot_regions, compare_hottest_first);
    for (guint i = 0; i < hot_regions->len; i++) {
        const Site *site = &((const Region *)g_ptr_array_index(hot_regions, i))->site;
        want_file(&collector, file_of_build(profile, site->file, site->build));
    }
    for (guint i = 0; i < profile->compilations->len; i++)
        want_compiled_file(&collector, &g_array_index(profile->compilations, Compilation, i));
    for (guint i = 0; i < wanted->len; i++)
        collect_file(&collector, g_array_index(wanted, WantedFile, i));
}

void source_restore(Profile *profile)
{
    size_t bytes_left = LARGEST_RESTORED_BYTES;
    for (guint i = 0; i < profile->sources->len; i++) {
        SourceFile *source = &g_array_index(profile->sources, SourceFile, i);
        /* With our own rights: only the text that gave the digest can match it. */
        struct stat status;
        g_autofree char *text =
            source->is_partial
                ? owner_read_text(owner_from_user(geteuid()), source->path, bytes_left, &status)
                : NULL;
        if (!text)
            continue;
        size_t length = (size_t)status.st_size;
        bytes_left -= length;
        g_autofree char *digest = source_digest(text, length);
        if (g_strcmp0(digest, source->digest) != 0)
            continue;
        g_free(source->text);
        source->text = g_steal_pointer(&text);
        source->length = length;
        source->is_partial = false;
    }
}

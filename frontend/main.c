/* Parses one C or C++ file with libclang: `kremperf-frontend -xLANGUAGE FILE OPTION...`, with
 * FRONTEND_FILES on standard input and FRONTEND_ANSWER on standard output. It is a process of its
 * own so that nothing else maps libclang, and so that a crash in clang or a text that never ends
 * costs one file.
 *
 * The text may include any path. So root gives up its rights first, and clang finds the program's
 * files in a layer over the disk that holds the profile's text. */
#include "common/owner.h"
#include "frontend/unit.h"
#include "planner/source/frontend.h"
#include "planner/source/unit_image.h"

#include <errno.h>
#include <glob.h>
#include <grp.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_CPU_SECONDS = 60, MOST_WALL_SECONDS = 600 };
static const rlim_t MOST_BYTES = 4UL << 30;

/* clang finds the system's headers from the name that it is run by. Without warnings, it takes most
 * of what gcc only warns of. */
static const char *const FIRST_ARGUMENTS[] = {"/usr/bin/clang", "-Wno-everything",
                                              "-ferror-limit=0", "-fno-spell-checking"};

static void fail(const char *action)
{
    fprintf(stderr, "cannot %s: %s\n", action, g_strerror(errno));
    _exit(EXIT_FAILURE);
}

static void lower_limit(int resource, rlim_t most)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    limit.rlim_cur = MIN(limit.rlim_cur, most);
    setrlimit(resource, &limit);
}

static void confine(void)
{
    if (geteuid() == 0 &&
        (setgroups(0, NULL) != 0 || setgid(USER_NOBODY) != 0 || setuid(USER_NOBODY) != 0))
        fail("give up root's rights");
    if (chdir("/") != 0)
        fail("change directory");
    lower_limit(RLIMIT_CPU, MOST_CPU_SECONDS);
    lower_limit(RLIMIT_DATA, MOST_BYTES);
    lower_limit(RLIMIT_CORE, 0);
    alarm(MOST_WALL_SECONDS);
}

/* Returns a path to the bytes. */
static char *file_in_memory(const void *bytes, size_t size)
{
    int descriptor = memfd_create("source", 0);
    if (descriptor < 0 || write(descriptor, bytes, size) != (ssize_t)size)
        fail("hold a file in memory");
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

/* Unlike libclang's unsaved files, an overlay also resolves `..` in directories that are gone. */
static char *overlay_of(GVariant *files, GHashTable *held)
{
    json_t *roots = json_array();
    GVariantIter each;
    g_variant_iter_init(&each, files);
    const char *path = NULL;
    for (GVariant *text; g_variant_iter_next(&each, "(^&ay@ay)", &path, &text);) {
        char *canonical = g_canonicalize_filename(path, "/");
        g_autofree char *contents =
            file_in_memory(g_variant_get_data(text), g_variant_get_size(text));
        g_hash_table_insert(held, canonical, (gpointer)g_intern_string(path));
        json_array_append_new(roots, json_pack("{ssssss}", "type", "file", "name", canonical,
                                               "external-contents", contents));
        g_variant_unref(text);
    }
    json_auto_t *overlay =
        json_pack("{sisbso}", "version", 0, "use-external-names", false, "roots", roots);
    g_autofree char *text = json_dumps(overlay, 0);
    return file_in_memory(text, strlen(text));
}

/* clang may lack headers that gcc brings, such as omp.h. */
static void add_gcc_headers(GPtrArray *arguments)
{
    glob_t found = {0};
    if (glob("/usr/lib/gcc/*/*/include", 0, NULL, &found) == 0)
        g_ptr_array_add(arguments,
                        g_strconcat("-idirafter", found.gl_pathv[found.gl_pathc - 1], NULL));
    globfree(&found);
}

static CXTranslationUnit parse(const char *path, const GPtrArray *arguments)
{
    /* An index that excludes precompiled headers lists the instances of templates too. */
    CXIndex index = clang_createIndex(true, false);
    CXTranslationUnit parsed = NULL;
    clang_parseTranslationUnit2FullArgv(
        index, path, (const char *const *)arguments->pdata, (int)arguments->len, NULL, 0,
        CXTranslationUnit_DetailedPreprocessingRecord | CXTranslationUnit_KeepGoing, &parsed);
    return parsed;
}

/* clang's debug information does not tell which standard a build asked for. */
static CXTranslationUnit parse_in_any_standard(const char *path, Dialect dialect,
                                               GPtrArray *arguments)
{
    guint slot = G_N_ELEMENTS(FIRST_ARGUMENTS);
    bool is_open = dialect == DIALECT_CXX;
    for (guint index = slot + 1; index < arguments->len; index++)
        is_open &= !g_str_has_prefix(arguments->pdata[index], "-std=");
    CXTranslationUnit parsed = parse(path, arguments);
    if (!parsed || !is_open || !unit_count_errors(parsed))
        return parsed;
    arguments->pdata[slot] = "-std=gnu++20";
    CXTranslationUnit later = parse(path, arguments);
    return later && unit_count_errors(later) < unit_count_errors(parsed) ? later : parsed;
}

static GVariant *read_files(void)
{
    g_autoptr(GIOChannel) input = g_io_channel_unix_new(STDIN_FILENO);
    char *bytes = NULL;
    gsize size = 0;
    g_io_channel_set_encoding(input, NULL, NULL);
    g_io_channel_read_to_end(input, &bytes, &size, NULL);
    return g_variant_new_from_data(G_VARIANT_TYPE(FRONTEND_FILES), bytes, size, FALSE, g_free,
                                   bytes);
}

int main(int argc, char **argv)
{
    enum { LANGUAGE = 1, PATH, OPTIONS };
    if (argc < OPTIONS)
        return EXIT_FAILURE;
    confine();
    Dialect dialect = word_in(argv[LANGUAGE], "-xc") ? DIALECT_C : DIALECT_CXX;
    g_autoptr(GVariant) files = read_files();
    g_autoptr(GHashTable) held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (size_t index = 0; index < G_N_ELEMENTS(FIRST_ARGUMENTS); index++)
        g_ptr_array_add(arguments, (gpointer)FIRST_ARGUMENTS[index]);
    g_ptr_array_add(arguments, dialect == DIALECT_C ? "-std=gnu17" : "-std=gnu++17");
    g_ptr_array_add(arguments, argv[LANGUAGE]);
    g_ptr_array_add(arguments, "-ivfsoverlay");
    g_ptr_array_add(arguments, overlay_of(files, held));
    for (int index = OPTIONS; index < argc; index++)
        g_ptr_array_add(arguments, argv[index]);
    add_gcc_headers(arguments);
    CXTranslationUnit parsed = parse_in_any_standard(argv[PATH], dialect, arguments);
    if (!parsed) {
        fputs("libclang gave up\n", stderr);
        return EXIT_FAILURE;
    }
    Reading reading = unit_read(parsed, dialect, held);
    GVariant *disk_files = g_variant_new_bytestring_array(
        (const char *const *)reading.disk_files->pdata, reading.disk_files->len);
    g_autoptr(GVariant) answer = g_variant_new("(b@aay@*)", !reading.lacks_header, disk_files,
                                               unit_image_pack(reading.unit));
    size_t size = g_variant_get_size(answer);
    if (fwrite(g_variant_get_data(answer), 1, size, stdout) != size || fflush(stdout) != 0)
        fail("answer");
    /* Nothing needs freeing, and libclang takes long over it. */
    _exit(EXIT_SUCCESS);
}

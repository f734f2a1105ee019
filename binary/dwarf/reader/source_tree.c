/* Looks for the tail of a missing file's path under the binary's directory, the working directory
 * and those above them. A file counts only if it has a function's name on that function's line,
 * since another project's main.c would give wrong advice. */
#include "binary/dwarf/reader/source_tree.h"

#include <string.h>

#include "binary/binary.h"

enum { LARGEST_SOURCE_BYTES = 64 << 20 };

typedef struct {
    const char *file;
    int line;
    const char *function;
    const Binary *binary;
} Landmark;

/* A function of the project itself, and not of a library's header. */
static Landmark find_landmark(const DwarfUnit *unit)
{
    const char *directory = die_string(unit->root, DW_AT_comp_dir);
    const char *name = die_string(unit->contents, DW_AT_name);
    for (unsigned index = 0; index < unit->function_ranges->len; index++) {
        uint64_t offset = g_array_index(unit->function_ranges, AddressRange, index).owner;
        g_auto(Die) die = die_at(unit->contents.file, offset);
        Landmark landmark = {
            line_table_file(unit->lines, (uint64_t)die_number(die, DW_AT_decl_file)),
            die_number(die, DW_AT_decl_line), die_string(die, DW_AT_name), unit->debug->binary};
        if (!landmark.file || !landmark.function || die_flag(die, DW_AT_artificial) ||
            strpbrk(landmark.function, "<{"))
            continue;
        const char *base_name = strrchr(landmark.file, '/');
        if ((name && base_name && g_str_has_suffix(name, base_name + 1)) ||
            (directory && g_str_has_prefix(landmark.file, directory)))
            return landmark;
    }
    return (Landmark){0};
}

static bool has_landmark(const char *path, const Landmark *landmark)
{
    struct stat status;
    g_autofree char *text =
        binary_read_source(landmark->binary, path, LARGEST_SOURCE_BYTES, &status);
    char *rest = text, *line = NULL;
    for (int number = 0; number < landmark->line && (line = strsep(&rest, "\n"));)
        number++;
    return line && strcasestr(line, landmark->function);
}

static char *search_under(const char *directory, const Landmark *landmark)
{
    for (const char *tail = landmark->file; tail; tail = strchr(tail + 1, '/')) {
        g_autofree char *path = g_canonicalize_filename(tail + strspn(tail, "/"), directory);
        if (has_landmark(path, landmark))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static char *search_upwards(const char *start, const Landmark *landmark)
{
    char *found = NULL;
    g_autofree char *directory = g_canonicalize_filename(start, NULL);
    while (!found && strlen(directory) > 1) {
        found = search_under(directory, landmark);
        *strrchr(directory, '/') = '\0';
    }
    return found;
}

/* The length of the whole names that end both paths, with the slash before them. */
static size_t common_tail(const char *first, const char *second)
{
    const char *tail = strchr(first, '/');
    while (tail && !g_str_has_suffix(second, tail))
        tail = strchr(tail + 1, '/');
    return tail ? strlen(tail) : 0;
}

static void move_files(DwarfUnit *unit, const char *before, const char *after)
{
    size_t tail = common_tail(before, after);
    g_autofree char *old_root = g_strndup(before, tail ? strlen(before) - tail + 1 : 0);
    g_autofree char *new_root =
        tail ? g_strndup(after, strlen(after) - tail + 1) : g_path_get_dirname(after);
    GPtrArray *files = line_table_files(unit->lines);
    for (unsigned index = 0; index < files->len; index++) {
        const char *file = files->pdata[index];
        if (!file || !g_str_has_prefix(file, old_root))
            continue;
        g_autofree char *moved = g_canonicalize_filename(file + strlen(old_root), new_root);
        if (g_file_test(moved, G_FILE_TEST_IS_REGULAR))
            files->pdata[index] = g_string_chunk_insert_const(unit->debug->strings, moved);
    }
}

void source_tree_follow(DwarfUnit *unit)
{
    const Binary *binary = unit->debug->binary;
    Landmark landmark = binary->opener.open ? (Landmark){0} : find_landmark(unit);
    if (!landmark.file ||
        (g_path_is_absolute(landmark.file) && g_file_test(landmark.file, G_FILE_TEST_EXISTS)))
        return;
    g_autofree char *directory = g_path_get_dirname(binary_path(binary));
    g_autofree char *found = search_upwards(directory, &landmark);
    if (!found)
        found = search_upwards(".", &landmark);
    if (found)
        move_files(unit, landmark.file, found);
}

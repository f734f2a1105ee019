/* Source frames and languages by address, and why an address has none. */
#include "binary/dwarf/debug_info.h"
#include "binary/debug_file.h"
#include "binary/dwarf/reader/dwarf_function.h"
#include "binary/dwarf/reader/dwarf_index.h"
#include "binary/dwarf/reader/dwarf_macros.h"

#include <string.h>

/* A call gives its position to the frame outside it, and its name to the one inside. */
static void describe_scopes(const DebugFunction *function, uint64_t address, SourceFrame position,
                            GArray *frames)
{
    for (int index = debug_function_scope_at(function, address); index >= 0;) {
        Scope *scope = debug_function_scope(function, index);
        index = scope->parent;
        if (scope->is_block)
            continue;
        const SourceFrame *call = debug_function_call(function, scope);
        SourceFrame frame = *call;
        frame.file = position.file;
        frame.line = position.line;
        frame.column = position.column;
        g_array_prepend_val(frames, frame);
        position = *call;
    }
}

/* Assembly, and code built for line tables alone, has lines but no function entries. */
static void describe_symbol(DebugInfo *debug, uint64_t address, SourceFrame position,
                            GArray *frames)
{
    const Symbol *symbol = binary_function_at(debug->binary, address);
    if (!symbol || !symbol->name || !position.file)
        return;
    g_autofree char *name = symbol_demangle(symbol->name);
    position.function = g_string_chunk_insert_const(debug->strings, name);
    position.instance = ~symbol->address;
    g_array_append_val(frames, position);
}

static GArray *read_frames(DwarfUnit *unit, uint64_t address)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(SourceFrame));
    const LineRow *row = line_table_find(unit->lines, address);
    SourceFrame position = {0};
    if (row)
        position = (SourceFrame){.file = line_table_file(unit->lines, row->file),
                                 .line = row->line,
                                 .column = row->column};
    const DebugFunction *function = unit_function_at(unit, address);
    if (function)
        describe_scopes(function, address, position, frames);
    else
        describe_symbol(unit->debug, address, position, frames);
    return frames;
}

const SourceFrame *debug_frames(Binary *binary, uint64_t address, size_t *count)
{
    DebugInfo *debug = debug_info_lock(binary);
    GArray *frames = g_hash_table_lookup(debug->frames, GSIZE_TO_POINTER(address));
    DwarfUnit *unit = frames ? NULL : debug_unit_at(debug, address);
    if (unit) {
        frames = read_frames(unit, address);
        g_hash_table_insert(debug->frames, GSIZE_TO_POINTER(address), frames);
    }
    g_mutex_unlock(&debug->lock);
    *count = frames ? frames->len : 0;
    return *count > 0 ? &g_array_index(frames, SourceFrame, 0) : NULL;
}

Language debug_language(Binary *binary, uint64_t address)
{
    DebugInfo *debug = debug_info_lock(binary);
    DwarfUnit *unit = debug_unit_at(debug, address);
    const DebugFunction *function = unit_function_at(unit, address);
    Language language = LANGUAGE_UNKNOWN;
    if (unit)
        language = function ? function->language : die_language(unit->contents);
    g_mutex_unlock(&debug->lock);
    return language;
}

const GPtrArray *debug_unit_files(Binary *binary, uint64_t address)
{
    DebugInfo *debug = debug_info_lock(binary);
    const DwarfUnit *unit = debug_unit_at(debug, address);
    g_mutex_unlock(&debug->lock);
    return unit ? line_table_files(unit->lines) : NULL;
}

/* The line table's paths may have been moved to where the sources now are. */
static const char *find_main_file(const DwarfUnit *unit)
{
    const char *name = die_string(unit->contents, DW_AT_name);
    const GPtrArray *files = line_table_files(unit->lines);
    for (guint index = 0; name && index < files->len; index++)
        if (files->pdata[index] && g_str_equal(basename(files->pdata[index]), basename(name)))
            return files->pdata[index];
    return NULL;
}

UnitCommand debug_unit_command(Binary *binary, uint64_t address)
{
    DebugInfo *debug = debug_info_lock(binary);
    const DwarfUnit *unit = debug_unit_at(debug, address);
    UnitCommand command = {0};
    if (unit) {
        g_autofree char *macros = command_line_macros(unit->root);
        command = (UnitCommand){g_intern_string(find_main_file(unit)),
                                g_intern_string(die_string(unit->root, DW_AT_comp_dir)),
                                g_intern_string(die_string(unit->contents, DW_AT_producer)),
                                g_intern_string(macros)};
    }
    g_mutex_unlock(&debug->lock);
    return command;
}

bool debug_is_same_file(const char *first, const char *second)
{
    if (!first || !second || strcmp(basename(first), basename(second)) != 0)
        return false;
    struct stat one, other;
    return strcmp(first, second) == 0 || (stat(first, &one) == 0 && stat(second, &other) == 0 &&
                                          one.st_dev == other.st_dev && one.st_ino == other.st_ino);
}

bool debug_find_lines(Binary *binary, const char *file, int first_line, int last_line,
                      bool (*may_go_on)(void *), void *context, GArray *addresses)
{
    DebugInfo *debug = debug_info_lock(binary);
    guint unit = 0;
    for (; unit < debug->unit_roots->len && may_go_on(context); unit++) {
        LineTable *lines =
            debug_unit_with_root(debug, g_array_index(debug->unit_roots, uint64_t, unit))->lines;
        const GArray *rows = line_table_rows(lines);
        for (guint number = 0; number < line_table_files(lines)->len; number++) {
            bool is_wanted = debug_is_same_file(line_table_file(lines, number), file);
            for (guint i = 0; is_wanted && i < rows->len; i++) {
                const LineRow *row = &g_array_index(rows, LineRow, i);
                if (row->file == number && row->line >= first_line && row->line <= last_line)
                    g_array_append_val(addresses, row->address);
            }
        }
    }
    bool is_whole = unit == debug->unit_roots->len;
    g_mutex_unlock(&debug->lock);
    return is_whole;
}

static char *explain_absence(const DebugInfo *debug)
{
    const ElfImage *image = debug->binary->image;
    Cursor link = elf_section_contents(elf_image_section(image, ".gnu_debuglink"));
    if (debug->is_damaged)
        return g_strdup_printf("The debug information of %s cannot be read; rebuild it with -g.",
                               image->path);
    if (debug->file)
        return g_strdup_printf("Part of %s was compiled without debug information; rebuild all "
                               "of it with -g.",
                               image->path);
    if (link.left == 0)
        return g_strdup_printf("%s has no debug information; rebuild it with -g, which does not "
                               "change the code, and do not strip it.",
                               image->path);
    return g_strdup_printf(
        "%s keeps its debug information in %s, and no such file from the same "
        "build was found; put it beside the binary, install the debug package "
        "(-dbgsym or -debuginfo), or set DEBUGINFOD_URLS to a server that has it.",
        image->path, cursor_string(&link));
}

static char *explain_gap(const DwarfUnit *unit)
{
    const ElfImage *image = unit->root.file->image;
    Cursor link = elf_section_contents(elf_image_section(image, ".gnu_debugaltlink"));
    if (unit->split_path && !unit->contents.handle)
        return g_strdup_printf(
            "%s is missing or from another build, so inlined calls and variables "
            "are unknown; restore it, or rebuild without -gsplit-dwarf.",
            unit->split_path);
    if (link.left > 0 && !unit->root.file->shared_image)
        return g_strdup_printf("%s needs %s for its names, which was not found; install the debug "
                               "package that holds it.",
                               image->path, cursor_string(&link));
    return NULL;
}

char *debug_missing_reason(Binary *binary, uint64_t address)
{
    DebugInfo *debug = debug_info_lock(binary);
    const DwarfUnit *unit = debug_unit_at(debug, address);
    char *reason = unit ? explain_gap(unit) : explain_absence(debug);
    g_mutex_unlock(&debug->lock);
    return reason;
}

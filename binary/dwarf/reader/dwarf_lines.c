/* Copies a line table out of libdwarf into a compact, sorted array. */
#include "binary/dwarf/reader/dwarf_lines.h"

#include "binary/debug_file.h"

struct LineTable {
    GArray *rows;     /* of LineRow, in address order */
    GPtrArray *files; /* by the numbers that rows and entries use */
};

/* Returns the opcodes of a DWARF 5 line program, and how many operands each standard one has. */
static Cursor open_program(Die root, Dwarf_Line_Context context, Cursor *operand_counts)
{
    Dwarf_Unsigned offset = 0;
    size_t offset_size;
    dwarf_srclines_table_offset(context, &offset, NULL);
    Cursor section = elf_section_contents(elf_image_dwarf_section(root.file->image, ".debug_line"));
    cursor_take(&section, offset);
    Cursor program = cursor_take_dwarf_entry(&section, &offset_size);
    cursor_take(&program, 4); /* version, address size, selector size */
    Cursor header = cursor_take(&program, cursor_unsigned(&program, offset_size));
    cursor_take(&header, 5); /* from the minimum instruction length to the line range */
    *operand_counts = cursor_take(&header, cursor_unsigned(&header, 1) - 1);
    return program;
}

/* Steps over one sequence, and counts the rows that it emits before it first sets a file.
 * Those are in file 1, but old libdwarf says file 0, which in clang's output is a different file
 * that other rows really are in. */
static size_t count_rows_in_initial_file(Cursor *program, Cursor operand_counts)
{
    size_t rows = 0;
    bool has_set_file = false;
    while (program->left > 0) {
        uint64_t opcode = cursor_unsigned(program, 1);
        if (opcode == 0) {
            Cursor extended = cursor_take(program, cursor_uleb(program));
            if (cursor_unsigned(&extended, 1) == DW_LNE_end_sequence)
                break;
        } else if (opcode > operand_counts.left || opcode == DW_LNS_copy) {
            rows += !has_set_file;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            cursor_take(program, 2);
        } else {
            has_set_file |= opcode == DW_LNS_set_file;
            for (int operand = 0; operand < operand_counts.next[opcode - 1]; operand++)
                cursor_uleb(program);
        }
    }
    return rows;
}

static LineRow read_row(Dwarf_Line line)
{
    Dwarf_Addr address = 0;
    Dwarf_Unsigned file = 0;
    Dwarf_Unsigned number = 0;
    Dwarf_Unsigned column = 0;
    dwarf_lineaddr(line, &address, NULL);
    dwarf_line_srcfileno(line, &file, NULL);
    dwarf_lineno(line, &number, NULL);
    dwarf_lineoff_b(line, &column, NULL);
    return (LineRow){.address = address,
                     .file = (uint32_t)file,
                     .line = number <= INT_MAX ? (int)number : 0,
                     .column = column <= INT_MAX ? (int)column : 0};
}

/* libdwarf, up to 2.1 at least, also reports the start of an epilogue as the end of a sequence. */
static bool ends_sequence(Dwarf_Line line)
{
    Dwarf_Bool is_end = false;
    Dwarf_Bool is_prologue_end;
    Dwarf_Bool is_epilogue = false;
    Dwarf_Unsigned unused;
    dwarf_lineendsequence(line, &is_end, NULL);
    if (is_end)
        dwarf_prologue_end_etc(line, &is_prologue_end, &is_epilogue, &unused, &unused, NULL);
    return is_end && !is_epilogue;
}

/* Appends the sequence that `lines` starts with, and returns its length. Of several rows at one
 * address, the last describes the instruction. */
static size_t append_sequence(GArray *rows, Dwarf_Line *lines, size_t count, size_t in_file_one)
{
    LineRow row = read_row(lines[0]);
    bool is_discarded = row.address == 0;
    size_t index = 0;
    for (; index + 1 < count && !ends_sequence(lines[index]); index++) {
        LineRow next = read_row(lines[index + 1]);
        if (index < in_file_one)
            row.file = 1;
        row.size = (uint32_t)(next.address - row.address);
        if (next.address > row.address && !is_discarded)
            g_array_append_val(rows, row);
        row = next;
    }
    return index + 1;
}

static void read_rows(LineTable *table, Die root, Dwarf_Line_Context context, bool is_version_5)
{
    Dwarf_Line *lines;
    Dwarf_Signed count;
    if (dwarf_srclines_from_linecontext(context, &lines, &count, NULL) != DW_DLV_OK)
        return;
    Cursor program = {0};
    Cursor operand_counts = {0};
    if (DWARF_STARTS_LINES_AT_FILE_ZERO && is_version_5)
        program = open_program(root, context, &operand_counts);
    for (size_t done = 0; done < (size_t)count;)
        done += append_sequence(table->rows, lines + done, (size_t)count - done,
                                count_rows_in_initial_file(&program, operand_counts));
    address_array_sort(table->rows);
}

/* Directory 0 is the unit's own. */
static const char *directory_name(Dwarf_Line_Context context, uint64_t number)
{
    const char *name;
    if (number == 0 ||
        dwarf_srclines_include_dir_data(context, (Dwarf_Signed)number, &name, NULL) != DW_DLV_OK)
        return NULL;
    return name;
}

static const char *file_name(Dwarf_Line_Context context, Dwarf_Signed number,
                             const char *unit_directory, GStringChunk *strings)
{
    const char *name;
    Dwarf_Unsigned directory;
    if (dwarf_srclines_files_data_b(context, number, &name, &directory, NULL, NULL, NULL, NULL) !=
        DW_DLV_OK)
        return NULL;
    g_autofree char *in_unit = debug_path_join(directory_name(context, directory), name);
    g_autofree char *path = debug_path_join(unit_directory, in_unit);
    g_autofree char *tidy = g_path_is_absolute(path) ? g_canonicalize_filename(path, "/") : NULL;
    return g_string_chunk_insert_const(strings, tidy ? tidy : path);
}

static void read_files(LineTable *table, Die root, Dwarf_Line_Context context,
                       GStringChunk *strings)
{
    Dwarf_Signed first;
    Dwarf_Signed count;
    Dwarf_Signed end;
    if (dwarf_srclines_files_indexes(context, &first, &count, &end, NULL) != DW_DLV_OK)
        return;
    const char *directory = die_string(root, DW_AT_comp_dir);
    g_ptr_array_set_size(table->files, (int)first);
    for (Dwarf_Signed number = first; number < end; number++)
        g_ptr_array_add(table->files, (char *)file_name(context, number, directory, strings));
}

LineTable *line_table_read(Die root, GStringChunk *strings)
{
    LineTable *table = g_new0(LineTable, 1);
    table->rows = g_array_new(FALSE, FALSE, sizeof(LineRow));
    table->files = g_ptr_array_new();
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (root.handle && dwarf_srclines_b(root.handle, &version, &table_count, &context,
                                        dwarf_file_error(root.file)) == DW_DLV_OK) {
        read_files(table, root, context, strings);
        read_rows(table, root, context, version >= 5);
        dwarf_srclines_dealloc_b(context);
    }
    return table;
}

void line_table_free(LineTable *table)
{
    g_array_unref(table->rows);
    g_ptr_array_unref(table->files);
    g_free(table);
}

const LineRow *line_table_find(const LineTable *table, uint64_t address)
{
    const LineRow *row = address_array_floor(table->rows, address);
    return row && address - row->address < row->size ? row : NULL;
}

const GArray *line_table_rows(const LineTable *table)
{
    return table->rows;
}

const char *line_table_file(const LineTable *table, uint64_t number)
{
    return number < table->files->len ? g_ptr_array_index(table->files, number) : NULL;
}

GPtrArray *line_table_files(LineTable *table)
{
    return table->files;
}

/* One unit's line table and file names. */
#pragma once

#include "binary/dwarf/reader/dwarf_die.h"

typedef struct {
    uint64_t address;
    uint32_t size;
    uint32_t file;
    int line;
    int column;
} LineRow;

typedef struct LineTable LineTable;

/* Empty where the unit has no readable table. File names are stored in `strings`. */
LineTable *line_table_read(Die root, GStringChunk *strings);
void line_table_free(LineTable *table);
const LineRow *line_table_find(const LineTable *table, uint64_t address);
/* Of LineRow, in address order. */
const GArray *line_table_rows(const LineTable *table);
/* NULL for a number that names no file. */
const char *line_table_file(const LineTable *table, uint64_t number);
/* The paths by number, some of them NULL. The table keeps the array. */
GPtrArray *line_table_files(LineTable *table);

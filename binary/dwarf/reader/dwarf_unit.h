/* A binary's DWARF as it is read: units by address, and functions within a unit.
 * All of it is guarded by DebugInfo's lock. */
#pragma once

#include "binary/dwarf/reader/dwarf_lines.h"
#include "binary/dwarf/reader/dwarf_ranges.h"
#include "binary/internal.h"

struct DebugInfo {
    Binary *binary;
    GMutex lock;
    DwarfFile *file;     /* NULL where there is no DWARF, or none that can be read */
    bool is_damaged;     /* it is the latter */
    GArray *unit_ranges; /* of AddressRange, owned by the offset of the unit's root */
    GHashTable *units;   /* that offset -> Unit */
    GOnce package;       /* the DwarfFile of PROGRAM.dwp */
    GHashTable *frames;  /* address -> GArray of SourceFrame */
    GStringChunk *strings;
    GArray *unit_roots; /* the offset of each, with code or without */
    /* These are NULL until first used. */
    GHashTable *types;              /* dwarf_layout.c's */
    GArray *statics;                /* of StaticVariable, in address order */
    GHashTable *units_with_statics; /* the offsets of the roots that those were read from */
};

typedef struct {
    DebugInfo *debug;
    Die root;     /* in the main file */
    Die contents; /* the root of its entries: the same, or in a split file, or empty if that is lost
                   */
    DwarfFile *split_file;
    const char *split_path; /* NULL unless it was compiled with -gsplit-dwarf */
    LineTable *lines;
    GArray *function_ranges; /* of AddressRange, owned by the offset of the function's entry */
    bool has_nested_functions_indexed;
    GHashTable *functions; /* that offset -> DebugFunction */
    GHashTable *callees;   /* unit_entry_key() -> SourceFrame, with no position */
} DwarfUnit;

typedef struct DebugFunction DebugFunction;

/* Tells apart the entries that a unit refers to, in its own file and in a shared one. */
static inline void *unit_entry_key(const DwarfUnit *unit, Die die)
{
    return GSIZE_TO_POINTER(die_offset(die) * 2 + (die.file == unit->contents.file));
}

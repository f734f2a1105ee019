/* A libdwarf session over an ElfImage, and the calls that differ between libdwarf's interfaces:
 * the one of 2021 and before, and the one of 0.5 and later. */
#pragma once

#include "binary/elf_image.h"

#include <dwarf.h>
#include <libdwarf.h>

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define DWARF_STARTS_LINES_AT_FILE_ZERO false
#else
#define DWARF_STARTS_LINES_AT_FILE_ZERO true
#define dwarf_dealloc_ranges dwarf_ranges_dealloc
#define dwarf_dealloc_loc_head_c dwarf_loc_head_c_dealloc
#endif

typedef struct DwarfFile DwarfFile;

/* Its calls take NULL for their error argument, and report failure by their result alone. */
struct DwarfFile {
    Dwarf_Debug session;
    ElfImage *image;
    /* The strings and entries that dwz moved out of this file; either may be NULL. */
    ElfImage *shared_image;
    DwarfFile *shared;
    GPtrArray *sections; /* of ElfSection, as libdwarf numbers them */
    GStringChunk *section_names;
    void *access;
};

/* Takes over a reference to `image`. Returns NULL for NULL, and where there is no usable DWARF. */
DwarfFile *dwarf_file_open(ElfImage *image);
void dwarf_file_close(DwarfFile *file);

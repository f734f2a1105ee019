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
#endif

typedef struct DwarfFile DwarfFile;

struct DwarfFile {
    Dwarf_Debug session;
    ElfImage *image;
    /* The strings and entries that dwz moved out of this file; either may be NULL. */
    ElfImage *shared_image;
    DwarfFile *shared;
    GPtrArray *sections; /* of ElfSection, as libdwarf numbers them */
    GStringChunk *section_names;
    void *access;
    Dwarf_Error last_error;
};

/* Takes over a reference to `image`. Returns NULL for NULL, and where there is no usable DWARF. */
DwarfFile *dwarf_file_open(ElfImage *image);
/* The error argument for a call that parses; failures are told by the result alone. Calls that
 * only fetch a value take NULL, but the parsing code of old releases may write through it. */
Dwarf_Error *dwarf_file_error(DwarfFile *file);
void dwarf_file_close(DwarfFile *file);

/* One section of call frame information, and the entries in it. */
#pragma once

#include "binary/cursor.h"

#include <glib.h>

typedef struct {
    Cursor bytes;
    uint64_t address; /* of the first byte; .eh_frame holds pointers relative to it */
    bool is_debug_frame;
} CfiSection;

/* An FDE together with its CIE. */
typedef struct {
    uint64_t address;
    uint64_t size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t exception_table; /* its address, or 0 */
    uint8_t pointer_encoding, exception_table_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    const CfiSection *section;
    Cursor initial_instructions;
    Cursor instructions;
} CfiEntry;

typedef struct CfiTable CfiTable;

/* Indexes a section by reading all of it. */
CfiTable *cfi_table_scan(CfiSection section);
/* Indexes .eh_frame from the search table in .eh_frame_hdr, or by a scan where that is unusable. */
CfiTable *cfi_table_from_header(CfiSection section, CfiSection header);
void cfi_table_free(CfiTable *table);
/* The address of .eh_frame according to .eh_frame_hdr. */
uint64_t cfi_header_target(CfiSection header);

/* Entries are in address order. Both calls fail on a damaged entry. */
size_t cfi_table_count(const CfiTable *table);
bool cfi_table_entry(const CfiTable *table, size_t index, CfiEntry *entry);
bool cfi_table_find(const CfiTable *table, uint64_t address, CfiEntry *entry);

/* Reads a DW_EH_PE-encoded pointer from a cursor that lies within `section`. */
uint64_t cfi_read_pointer(const CfiSection *section, Cursor *cursor, uint8_t encoding);

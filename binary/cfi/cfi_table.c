/* Parses CIEs and FDEs (DWARF 5 section 6.4.1, and the LSB's .eh_frame) and finds them by address.
 */
#include "binary/cfi/cfi_table.h"

#include "binary/cfi/cfi_row.h"
#include "binary/internal.h"

#include <dwarf.h>

typedef struct {
    uint64_t address;
    uint64_t offset;
} IndexEntry;

struct CfiTable {
    CfiSection section;
    GArray *index; /* of IndexEntry, in address order */
};

enum { POINTER_FORMAT_MASK = 0x0f, POINTER_BASE_MASK = 0x70 };

static uint64_t offset_in(const CfiSection *section, const Cursor *cursor)
{
    return (uint64_t)(cursor->next - section->bytes.next);
}

static uint64_t read_encoded_number(Cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_unsigned(cursor, 8);
    case DW_EH_PE_udata4:
        return cursor_unsigned(cursor, 4);
    case DW_EH_PE_udata2:
        return cursor_unsigned(cursor, 2);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)cursor_signed(cursor, 4);
    case DW_EH_PE_sdata2:
        return (uint64_t)cursor_signed(cursor, 2);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(const CfiSection *section, Cursor *cursor, uint8_t encoding)
{
    uint64_t position = section->address + offset_in(section, cursor);
    uint64_t value = read_encoded_number(cursor, encoding);
    switch (encoding & POINTER_BASE_MASK) {
    case DW_EH_PE_absptr:
        return value;
    case DW_EH_PE_pcrel:
        return position + value;
    case DW_EH_PE_datarel:
        return section->address + value;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* Returns the body of the record at an offset, and for an FDE the offset of its CIE. */
static Cursor open_record(const CfiSection *section, uint64_t offset, bool *is_cie,
                          uint64_t *cie_offset)
{
    size_t offset_size;
    Cursor bytes = section->bytes;
    cursor_take(&bytes, offset);
    Cursor body = cursor_take_dwarf_entry(&bytes, &offset_size);
    if (section->is_debug_frame) {
        *cie_offset = cursor_unsigned(&body, offset_size);
        *is_cie = *cie_offset == (offset_size == 4 ? UINT32_MAX : UINT64_MAX);
    } else {
        uint64_t position = offset_in(section, &body);
        uint64_t distance = cursor_unsigned(&body, 4);
        *cie_offset = position - distance;
        *is_cie = distance == 0;
    }
    return body;
}

static bool read_augmentation(const char *letters, Cursor *body, CfiEntry *entry)
{
    entry->has_augmentation_data = letters[0] == 'z';
    if (!entry->has_augmentation_data)
        return letters[0] == '\0';
    Cursor data = cursor_take(body, cursor_uleb(body));
    for (const char *letter = letters + 1; *letter; letter++) {
        if (*letter == 'R')
            entry->pointer_encoding = (uint8_t)cursor_unsigned(&data, 1);
        else if (*letter == 'L')
            entry->exception_table_encoding = (uint8_t)cursor_unsigned(&data, 1);
        else if (*letter == 'P')
            read_encoded_number(&data, (uint8_t)cursor_unsigned(&data, 1));
        else if (*letter == 'S')
            entry->is_signal_frame = true;
        else
            return false;
    }
    return !data.failed;
}

static bool read_cie(const CfiSection *section, uint64_t offset, CfiEntry *entry)
{
    bool is_cie;
    uint64_t unused;
    Cursor body = open_record(section, offset, &is_cie, &unused);
    uint64_t version = cursor_unsigned(&body, 1);
    const char *augmentation = cursor_string(&body);
    if (version >= 4)
        cursor_take(&body, 2); /* the sizes of an address and a segment selector */
    entry->code_alignment = cursor_uleb(&body);
    entry->data_alignment = cursor_sleb(&body);
    uint64_t return_column = version == 1 ? cursor_unsigned(&body, 1) : cursor_uleb(&body);
    if (!is_cie || return_column != CFI_PROGRAM_COUNTER ||
        !read_augmentation(augmentation, &body, entry))
        return false;
    entry->initial_instructions = body;
    return !body.failed;
}

static bool read_fde(const CfiSection *section, uint64_t offset, CfiEntry *entry)
{
    bool is_cie;
    uint64_t cie_offset;
    Cursor body = open_record(section, offset, &is_cie, &cie_offset);
    *entry = (CfiEntry){.section = section,
                        .pointer_encoding = DW_EH_PE_absptr,
                        .exception_table_encoding = DW_EH_PE_omit};
    if (body.failed || is_cie || !read_cie(section, cie_offset, entry))
        return false;
    entry->address = cfi_read_pointer(section, &body, entry->pointer_encoding);
    entry->size = read_encoded_number(&body, entry->pointer_encoding);
    if (entry->has_augmentation_data) {
        Cursor data = cursor_take(&body, cursor_uleb(&body)), peek = data;
        uint8_t encoding = entry->exception_table_encoding;
        if (encoding != DW_EH_PE_omit && read_encoded_number(&peek, encoding) != 0)
            entry->exception_table = cfi_read_pointer(section, &data, encoding);
    }
    entry->instructions = body;
    /* Linkers leave the entries of discarded functions at address 0. */
    return !body.failed && entry->address != 0 && entry->address + entry->size > entry->address;
}

static CfiTable *table_new(CfiSection section)
{
    CfiTable *table = g_new0(CfiTable, 1);
    table->section = section;
    table->index = g_array_new(FALSE, FALSE, sizeof(IndexEntry));
    return table;
}

CfiTable *cfi_table_scan(CfiSection section)
{
    CfiTable *table = table_new(section);
    Cursor records = section.bytes;
    while (records.left > 0) {
        CfiEntry entry;
        size_t offset_size;
        uint64_t offset = offset_in(&section, &records);
        if (read_fde(&section, offset, &entry))
            g_array_append_vals(table->index, &(IndexEntry){entry.address, offset}, 1);
        if (cursor_take_dwarf_entry(&records, &offset_size).left == 0 && !section.is_debug_frame)
            break;
    }
    address_array_sort(table->index);
    return table;
}

typedef struct {
    uint64_t target;
    uint64_t count;
    uint8_t encoding;
    Cursor pairs;
} SearchTable;

static SearchTable read_search_table(const CfiSection *header)
{
    SearchTable search = {.pairs = header->bytes};
    Cursor *bytes = &search.pairs;
    if (cursor_unsigned(bytes, 1) != 1)
        cursor_fail(bytes);
    uint8_t target_encoding = (uint8_t)cursor_unsigned(bytes, 1);
    uint8_t count_encoding = (uint8_t)cursor_unsigned(bytes, 1);
    search.encoding = (uint8_t)cursor_unsigned(bytes, 1);
    search.target = cfi_read_pointer(header, bytes, target_encoding);
    search.count = cfi_read_pointer(header, bytes, count_encoding);
    return search;
}

uint64_t cfi_header_target(CfiSection header)
{
    return read_search_table(&header).target;
}

CfiTable *cfi_table_from_header(CfiSection section, CfiSection header)
{
    SearchTable search = read_search_table(&header);
    CfiTable *table = table_new(section);
    for (uint64_t index = 0; index < search.count && !search.pairs.failed; index++) {
        IndexEntry entry;
        entry.address = cfi_read_pointer(&header, &search.pairs, search.encoding);
        entry.offset = cfi_read_pointer(&header, &search.pairs, search.encoding) - section.address;
        g_array_append_val(table->index, entry);
    }
    if (!search.pairs.failed && search.count > 0)
        return table;
    cfi_table_free(table);
    return cfi_table_scan(section);
}

void cfi_table_free(CfiTable *table)
{
    if (!table)
        return;
    g_array_unref(table->index);
    g_free(table);
}

size_t cfi_table_count(const CfiTable *table)
{
    return table->index->len;
}

bool cfi_table_entry(const CfiTable *table, size_t index, CfiEntry *entry)
{
    return read_fde(&table->section, g_array_index(table->index, IndexEntry, index).offset, entry);
}

bool cfi_table_find(const CfiTable *table, uint64_t address, CfiEntry *entry)
{
    const IndexEntry *found = address_array_floor(table->index, address);
    return found && read_fde(&table->section, found->offset, entry) &&
           address - entry->address < entry->size;
}

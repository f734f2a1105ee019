/* Reads range and location lists (DWARF 5 sections 2.6.2 and 2.17.3) from their sections.
 * libdwarf's own readers crash on the lists of split units, in its old and its new releases. */
#include "binary/dwarf/reader/dwarf_ranges.h"

#include "binary/internal.h"

uint64_t address_table_entry(Die root, uint64_t index)
{
    Dwarf_Addr address;
    return dwarf_debug_addr_index_to_addr(root.handle, index, &address,
                                          dwarf_file_error(root.file)) == DW_DLV_OK
               ? address
               : 0;
}

static uint64_t read_address(Die root, Die die, Dwarf_Half name)
{
    g_auto(DieAttribute) attribute = die_attribute(die, name);
    Dwarf_Addr address;
    Dwarf_Unsigned index;
    if (!attribute.handle)
        return 0;
    if (attribute.form == DW_FORM_addr)
        return dwarf_formaddr(attribute.handle, &address, NULL) == DW_DLV_OK ? address : 0;
    return dwarf_get_debug_addr_index(attribute.handle, &index, NULL) == DW_DLV_OK
               ? address_table_entry(root, index)
               : 0;
}

/* Linkers mark dropped code with an address of 0 or 1, or with one at the very top. */
static bool is_tombstone(uint64_t address)
{
    return address <= 1 || address >= UINT64_MAX - 1;
}

static bool is_real(AddressRange range)
{
    return !is_tombstone(range.start) && range.start < range.end;
}

static uint64_t read_offset(Die die, Dwarf_Half name)
{
    g_auto(DieAttribute) attribute = die_attribute(die, name);
    Dwarf_Off offset;
    return attribute.handle && dwarf_global_formref(attribute.handle, &offset, NULL) == DW_DLV_OK
               ? offset
               : 0;
}

/* A split unit's part of a section: all of it in a .dwo file, a slice in a .dwp file. */
static Cursor split_section(Die die, const char *name, int column)
{
    g_autofree char *split_name = g_strconcat(name, ".dwo", NULL);
    Cursor bytes = elf_section_contents(elf_image_dwarf_section(die.file->image, split_name));
    Dwarf_Debug_Fission_Per_CU slices = {0};
    if (dwarf_get_debugfission_for_die(die.handle, &slices, NULL) == DW_DLV_OK)
        cursor_take(&bytes, slices.pcu_offset[column]);
    return bytes;
}

static Cursor list_section(const AddressList *list, Die die, bool is_version_5)
{
    const char *name = is_version_5 ? ".debug_rnglists" : ".debug_ranges";
    if (list->has_locations)
        name = is_version_5 ? ".debug_loclists" : ".debug_loc";
    bool is_split = die.file != list->root.file;
    if (is_split && (is_version_5 || list->has_locations))
        return split_section(die, name, list->has_locations ? DW_SECT_LOCLISTS : DW_SECT_RNGLISTS);
    Cursor bytes = elf_section_contents(elf_image_dwarf_section(list->root.file->image, name));
    if (is_split)
        cursor_take(&bytes, read_offset(list->root, DW_AT_GNU_ranges_base));
    return bytes;
}

/* Follows an index into the table of offsets that starts the unit's lists. */
static void seek_by_index(AddressList *list, Die die, uint64_t index, size_t offset_size)
{
    size_t header_size = offset_size == 4 ? 12 : 20;
    Dwarf_Half base = list->has_locations ? DW_AT_loclists_base : DW_AT_rnglists_base;
    cursor_take(&list->bytes,
                die.file == list->root.file ? read_offset(list->root, base) : header_size);
    Cursor offsets = list->bytes;
    cursor_take(&offsets, index * offset_size);
    uint64_t offset = cursor_unsigned(&offsets, offset_size);
    cursor_take(&list->bytes, offsets.failed ? UINT64_MAX : offset);
}

AddressList address_list_open(Die root, Die die, Dwarf_Half name)
{
    AddressList list = {.root = root, .has_locations = name != DW_AT_ranges};
    g_auto(DieAttribute) attribute = die_attribute(die, name);
    bool is_index = attribute.form == DW_FORM_rnglistx || attribute.form == DW_FORM_loclistx;
    Dwarf_Unsigned reference;
    Dwarf_Half version;
    Dwarf_Half offset_size;
    if (!attribute.handle ||
        (is_index ? dwarf_formudata(attribute.handle, &reference, NULL)
                  : dwarf_global_formref(attribute.handle, &reference, NULL)) != DW_DLV_OK ||
        dwarf_get_version_of_die(die.handle, &version, &offset_size) != DW_DLV_OK)
        return list;

    if (version >= 5)
        list.format = LIST_TAGGED;
    else if (list.has_locations && die.file != root.file)
        list.format = LIST_GNU_SPLIT;
    list.base = read_address(root, root, DW_AT_low_pc);
    list.bytes = list_section(&list, die, version >= 5);
    if (is_index)
        seek_by_index(&list, die, reference, offset_size);
    else
        cursor_take(&list.bytes, reference);
    return list;
}

/* An entry of any format, as the DW_LLE_ kind that has no indexes or lengths. */
typedef struct {
    unsigned kind;
    uint64_t first;
    uint64_t second;
} ListEntry;

static ListEntry read_pair(AddressList *list)
{
    uint64_t first = cursor_unsigned(&list->bytes, 8);
    uint64_t second = cursor_unsigned(&list->bytes, 8);
    if (first == UINT64_MAX)
        return (ListEntry){DW_LLE_base_address, second, 0};
    return (ListEntry){first || second ? DW_LLE_offset_pair : DW_LLE_end_of_list, first, second};
}

static uint64_t read_indexed_address(AddressList *list)
{
    return address_table_entry(list->root, cursor_uleb(&list->bytes));
}

static uint64_t read_length(AddressList *list)
{
    return list->format == LIST_GNU_SPLIT ? cursor_unsigned(&list->bytes, 4)
                                          : cursor_uleb(&list->bytes);
}

static ListEntry read_tagged(AddressList *list)
{
    Cursor *bytes = &list->bytes;
    unsigned kind = (unsigned)cursor_unsigned(bytes, 1);
    /* Range lists number their kinds alike, but for one fewer in the middle. */
    kind += !list->has_locations && kind >= DW_RLE_base_address;
    uint64_t first;
    switch (kind) {
    case DW_LLE_base_addressx:
        return (ListEntry){DW_LLE_base_address, read_indexed_address(list), 0};
    case DW_LLE_base_address:
        return (ListEntry){DW_LLE_base_address, cursor_unsigned(bytes, 8), 0};
    case DW_LLE_offset_pair:
        first = read_length(list);
        return (ListEntry){DW_LLE_offset_pair, first, read_length(list)};
    case DW_LLE_startx_endx:
        first = read_indexed_address(list);
        return (ListEntry){DW_LLE_start_end, first, read_indexed_address(list)};
    case DW_LLE_startx_length:
        first = read_indexed_address(list);
        return (ListEntry){DW_LLE_start_end, first, first + read_length(list)};
    case DW_LLE_start_end:
        first = cursor_unsigned(bytes, 8);
        return (ListEntry){DW_LLE_start_end, first, cursor_unsigned(bytes, 8)};
    case DW_LLE_start_length:
        first = cursor_unsigned(bytes, 8);
        return (ListEntry){DW_LLE_start_end, first, first + read_length(list)};
    default:
        return (ListEntry){DW_LLE_end_of_list, 0, 0};
    }
}

static Cursor read_expression(AddressList *list)
{
    Cursor *bytes = &list->bytes;
    if (!list->has_locations)
        return cursor_over(NULL, 0);
    return cursor_take(bytes, list->format == LIST_TAGGED ? cursor_uleb(bytes)
                                                          : cursor_unsigned(bytes, 2));
}

bool address_list_next(AddressList *list, AddressRange *range, Cursor *expression)
{
    for (;;) {
        ListEntry entry = list->format == LIST_PAIRS ? read_pair(list) : read_tagged(list);
        if (entry.kind == DW_LLE_end_of_list || list->bytes.failed)
            return false;
        if (entry.kind == DW_LLE_base_address) {
            list->base = entry.first;
            list->is_discarded = is_tombstone(entry.first);
            continue;
        }
        bool is_relative = entry.kind == DW_LLE_offset_pair;
        range->start = entry.first + (is_relative ? list->base : 0);
        range->end = entry.second + (is_relative ? list->base : 0);
        *expression = read_expression(list);
        if (is_real(*range) && !(is_relative && list->is_discarded))
            return true;
    }
}

bool die_has_code(Die die)
{
    return die_has(die, DW_AT_low_pc) || die_has(die, DW_AT_ranges);
}

void die_append_ranges(Die root, Die die, uint64_t owner, GArray *ranges)
{
    AddressRange range = {.owner = owner};
    if (die_has(die, DW_AT_ranges)) {
        AddressList list = address_list_open(root, die, DW_AT_ranges);
        Cursor unused;
        while (address_list_next(&list, &range, &unused))
            g_array_append_val(ranges, range);
        return;
    }
    int64_t size;
    range.start = read_address(root, die, DW_AT_low_pc);
    range.end = die_constant(die, DW_AT_high_pc, &size) ? range.start + (uint64_t)size
                                                        : read_address(root, die, DW_AT_high_pc);
    if (is_real(range))
        g_array_append_val(ranges, range);
}

const AddressRange *address_ranges_find(GArray *ranges, uint64_t address)
{
    const AddressRange *range = address_array_floor(ranges, address);
    return range && address < range->end ? range : NULL;
}

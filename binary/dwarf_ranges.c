/* Resolves range and location lists from their raw entries. libdwarf's own resolved values need
 * the address table, which it cannot always find from a split unit. */
#include "binary/dwarf_ranges.h"

#include "binary/internal.h"

uint64_t address_table_entry(Die root, uint64_t index)
{
    Dwarf_Addr address;
    return dwarf_debug_addr_index_to_addr(root.handle, index, &address, NULL) == DW_DLV_OK ? address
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

AddressList address_list_start(Die root)
{
    return (AddressList){.root = root, .base = read_address(root, root, DW_AT_low_pc)};
}

bool address_list_next(AddressList *list, unsigned kind, uint64_t first, uint64_t second,
                       AddressRange *range)
{
    if (kind == DW_LLE_base_addressx || kind == DW_LLE_startx_endx || kind == DW_LLE_startx_length)
        first = address_table_entry(list->root, first);
    range->start = first;
    switch (kind) {
    case DW_LLE_base_address:
    case DW_LLE_base_addressx:
        list->base = first;
        list->is_discarded = is_tombstone(first);
        return false;
    case DW_LLE_offset_pair:
        range->start = list->is_discarded ? 0 : list->base + first;
        range->end = list->base + second;
        break;
    case DW_LLE_startx_endx:
        range->end = address_table_entry(list->root, second);
        break;
    case DW_LLE_start_end:
        range->end = second;
        break;
    case DW_LLE_startx_length:
    case DW_LLE_start_length:
        range->end = first + second;
        break;
    default:
        return false;
    }
    return !is_tombstone(range->start) && range->start < range->end;
}

typedef struct {
    AddressList list;
    uint64_t owner;
    GArray *ranges;
} Collector;

static void collect(Collector *collector, unsigned kind, uint64_t first, uint64_t second)
{
    AddressRange range = {.owner = collector->owner};
    if (address_list_next(&collector->list, kind, first, second, &range))
        g_array_append_val(collector->ranges, range);
}

static void collect_version_5(Collector *collector, DieAttribute attribute, uint64_t reference)
{
    Dwarf_Rnglists_Head head;
    Dwarf_Unsigned count;
    Dwarf_Unsigned unused;
    if (dwarf_rnglists_get_rle_head(attribute.handle, attribute.form, reference, &head, &count,
                                    &unused, NULL) != DW_DLV_OK)
        return;
    for (Dwarf_Unsigned index = 0; index < count; index++) {
        unsigned size;
        unsigned kind;
        Dwarf_Unsigned first;
        Dwarf_Unsigned second;
        Dwarf_Bool is_unresolved;
        if (dwarf_get_rnglists_entry_fields_a(head, index, &size, &kind, &first, &second,
                                              &is_unresolved, &unused, &unused, NULL) != DW_DLV_OK)
            break;
        /* Location lists number their kinds alike, but for one more in the middle. */
        collect(collector, kind >= DW_RLE_base_address ? kind + 1 : kind, first, second);
    }
    dwarf_dealloc_rnglists_head(head);
}

/* .debug_ranges stays in the main file when a unit is split. */
static void collect_version_4(Collector *collector, Die die, uint64_t offset)
{
    Die root = collector->list.root;
    g_auto(DieAttribute) split_base = die_attribute(root, DW_AT_GNU_ranges_base);
    Dwarf_Off base_offset = 0;
    if (die.file != root.file && split_base.handle)
        dwarf_global_formref(split_base.handle, &base_offset, NULL);
    Cursor pairs = elf_section_contents(elf_image_dwarf_section(root.file->image, ".debug_ranges"));
    cursor_take(&pairs, base_offset + offset);
    for (;;) {
        uint64_t first = cursor_unsigned(&pairs, 8);
        uint64_t second = cursor_unsigned(&pairs, 8);
        if (first == 0 && second == 0)
            return;
        if (first == UINT64_MAX)
            collect(collector, DW_LLE_base_address, second, 0);
        else
            collect(collector, DW_LLE_offset_pair, first, second);
    }
}

static void collect_list(Collector *collector, Die die, DieAttribute attribute)
{
    Dwarf_Unsigned reference;
    Dwarf_Half version = 0;
    Dwarf_Half offset_size;
    int status = attribute.form == DW_FORM_rnglistx
                     ? dwarf_formudata(attribute.handle, &reference, NULL)
                     : dwarf_global_formref(attribute.handle, &reference, NULL);
    if (status != DW_DLV_OK)
        return;
    dwarf_get_version_of_die(die.handle, &version, &offset_size);
    if (version >= 5)
        collect_version_5(collector, attribute, reference);
    else
        collect_version_4(collector, die, reference);
}

bool die_has_code(Die die)
{
    return die_has(die, DW_AT_low_pc) || die_has(die, DW_AT_ranges);
}

void die_append_ranges(Die root, Die die, uint64_t owner, GArray *ranges)
{
    Collector collector = {.list = address_list_start(root), .owner = owner, .ranges = ranges};
    g_auto(DieAttribute) list = die_attribute(die, DW_AT_ranges);
    int64_t size;
    if (list.handle)
        collect_list(&collector, die, list);
    else if (die_constant(die, DW_AT_high_pc, &size))
        collect(&collector, DW_LLE_start_length, read_address(root, die, DW_AT_low_pc),
                (uint64_t)size);
    else
        collect(&collector, DW_LLE_start_end, read_address(root, die, DW_AT_low_pc),
                read_address(root, die, DW_AT_high_pc));
}

const AddressRange *address_ranges_find(GArray *ranges, uint64_t address)
{
    const AddressRange *range = address_array_floor(ranges, address);
    return range && address < range->end ? range : NULL;
}

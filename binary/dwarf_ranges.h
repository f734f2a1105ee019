/* The code addresses that an entry or a location list covers. */
#pragma once

#include "binary/dwarf_die.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t owner; /* the caller's name for what covers it */
} AddressRange;

/* The state for reading a range list or location list of one unit. */
typedef struct {
    Die root; /* the unit in the main file, which has the address table even when it is split */
    uint64_t base;
    bool is_discarded; /* the base is that of a function which the linker dropped */
} AddressList;

AddressList address_list_start(Die root);
/* Reads an entry of a DW_LLE_ kind. True if it covers some code, which is then in `range`. */
bool address_list_next(AddressList *list, unsigned kind, uint64_t first, uint64_t second,
                       AddressRange *range);
/* An entry of the unit's address table, or 0. */
uint64_t address_table_entry(Die root, uint64_t index);

bool die_has_code(Die die);
/* Appends an AddressRange for each piece of an entry's code. */
void die_append_ranges(Die root, Die die, uint64_t owner, GArray *ranges);
/* Searches sorted, disjoint ranges. */
const AddressRange *address_ranges_find(GArray *ranges, uint64_t address);

/* The code addresses that an entry or a location list covers. */
#pragma once

#include "binary/dwarf/reader/dwarf_die.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t owner; /* the caller's name for what covers it */
} AddressRange;

typedef enum {
    LIST_PAIRS,     /* before DWARF 5 */
    LIST_GNU_SPLIT, /* the location lists of a split DWARF 4 unit */
    LIST_TAGGED,    /* DWARF 5 */
} ListFormat;

/* A range list or location list that is being read. */
typedef struct {
    Die root; /* the unit in the main file, which has the address table even when it is split */
    Cursor bytes;
    ListFormat format;
    bool has_locations;
    uint64_t base;
    bool is_discarded; /* the base is that of a function which the linker dropped */
} AddressList;

/* The list that an attribute of `die` refers to; empty if it refers to none. */
AddressList address_list_open(Die root, Die die, Dwarf_Half name);
/* Reads the next entry that covers some code. A range list's expressions are empty. */
bool address_list_next(AddressList *list, AddressRange *range, Cursor *expression);
/* An entry of the unit's address table, or 0. */
uint64_t address_table_entry(Die root, uint64_t index);

bool die_has_code(Die die);
/* Appends an AddressRange for each piece of an entry's code. */
void die_append_ranges(Die root, Die die, uint64_t owner, GArray *ranges);
/* Searches sorted, disjoint ranges. */
const AddressRange *address_ranges_find(GArray *ranges, uint64_t address);

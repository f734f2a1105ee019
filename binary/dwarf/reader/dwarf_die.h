/* Debugging information entries: walking them and reading their attributes.
 * Every call accepts the empty Die, which stands for "none" and for anything unreadable. */
#pragma once

#include "binary/dwarf/reader/dwarf_file.h"
#include "binary/dwarf/source_entities.h"

typedef struct {
    DwarfFile *file;
    Dwarf_Die handle;
    bool is_borrowed;
} Die;

/* Deeper nesting or longer chains of references than this are taken for damage. */
enum { DIE_DEPTH_LIMIT = 200 };

/* The caller clears every Die that it is given. */
void die_clear(Die *die);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Die, die_clear)
void die_replace(Die *die, Die replacement);

/* The root of the file's next unit; empty after the last. */
Die die_next_unit(DwarfFile *file);
Die die_at(DwarfFile *file, uint64_t offset);
Die die_in_section(DwarfFile *file, uint64_t offset, bool is_info);
bool die_is_in_info_section(Die die);
Die die_unit_root(Die die);
uint64_t die_unit_size(Die die);
/* Valid as long as the original. Finding an entry afresh costs a search through all the units. */
Die die_borrow(Die die);
Die die_first_child(Die die);
void die_advance(Die *die);
Die die_reference(Die die, Dwarf_Half name);
/* An inlined or out-of-line copy leaves most attributes to its origin, and a definition to its
 * declaration. Returns the entry in that chain that has the attribute. */
Die die_holder_of(Die die, Dwarf_Half name);

uint64_t die_offset(Die die);
unsigned die_tag(Die die);
bool die_has(Die die, Dwarf_Half name);
bool die_constant(Die die, Dwarf_Half name, int64_t *value);
bool die_expression(Die die, Dwarf_Half name, Cursor *expression);
/* The language of the unit that holds an entry. */
Language die_language(Die die);

/* These look through origins and declarations, and give NULL, 0 or false where there is nothing.
 * Strings live as long as the file. */
const char *die_string(Die die, Dwarf_Half name);
int die_number(Die die, Dwarf_Half name);
bool die_flag(Die die, Dwarf_Half name);

typedef struct {
    Dwarf_Attribute handle; /* NULL if the entry has no such attribute */
    Dwarf_Half form;
} DieAttribute;

DieAttribute die_attribute(Die die, Dwarf_Half name);
void die_attribute_clear(DieAttribute *attribute);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DieAttribute, die_attribute_clear)

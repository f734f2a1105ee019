/* Where a variable is: DWARF location lists and expressions, reduced to places. */
#pragma once

#include "binary/cfi/cfi.h"
#include "binary/dwarf/reader/dwarf_ranges.h"

typedef struct {
    uint64_t start; /* the code addresses over which it holds */
    uint64_t end;
    PlaceKind place;
    int dwarf_register;
    int64_t offset;
    bool is_in_frame;
    uint64_t piece_offset;
    uint64_t piece_size; /* 0 for the whole variable */
} DwarfLocation;

/* What it takes to interpret the locations of one function. */
typedef struct {
    Die root;
    Binary *binary;
    CfiRule body_rule;  /* the CFA once the frame is set up */
    DwarfLocation base; /* what DW_OP_fbreg counts from */
} FrameLayout;

/* `address` is the start of the function's code. */
FrameLayout frame_layout_read(Binary *binary, Die root, Die function, uint64_t address);

/* Returns an array of DwarfLocation, leaving out those that have no simple form. */
GArray *die_locations(const FrameLayout *layout, Die variable);

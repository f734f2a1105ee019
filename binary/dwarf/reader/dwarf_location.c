/* Reads location attributes, and restates places in the frame relative to the CFA: gcc counts from
 * there, but clang and rustc count from rsp or rbp. */
#include "binary/dwarf/reader/dwarf_location.h"

/* One piece of an expression, as far as it has been read. */
typedef struct {
    DwarfLocation location;
    bool is_started;
    bool is_indirect;
    bool is_from_frame_base;
} Piece;

typedef struct {
    unsigned code;
    uint64_t operand;
} DwarfOperation;

/* Fails the cursor at an operation whose length we do not know. */
static DwarfOperation decode_operation(Cursor *bytes)
{
    unsigned code = (unsigned)cursor_unsigned(bytes, 1);
    if (code == DW_OP_fbreg || code == DW_OP_consts ||
        (code >= DW_OP_breg0 && code <= DW_OP_breg31))
        return (DwarfOperation){code, (uint64_t)cursor_sleb(bytes)};
    switch (code) {
    case DW_OP_addr:
        return (DwarfOperation){code, cursor_unsigned(bytes, 8)};
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
    case DW_OP_constu:
    case DW_OP_piece:
    case DW_OP_plus_uconst:
    case DW_OP_regx:
        return (DwarfOperation){code, cursor_uleb(bytes)};
    case DW_OP_const1u:
    case DW_OP_const1s:
    case DW_OP_const2u:
    case DW_OP_const2s:
    case DW_OP_const4u:
    case DW_OP_const4s:
    case DW_OP_const8u:
    case DW_OP_const8s:
        cursor_take(bytes, 1U << (code - DW_OP_const1u) / 2);
        break;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
    case DW_OP_implicit_value:
        cursor_take(bytes, cursor_uleb(bytes));
        break;
    case DW_OP_call_frame_cfa:
    case DW_OP_deref:
    case DW_OP_minus:
    case DW_OP_mul:
    case DW_OP_shl:
    case DW_OP_plus:
    case DW_OP_stack_value:
    case DW_OP_GNU_uninit:
        break;
    default:
        if (code < DW_OP_lit0 || code > DW_OP_reg31)
            cursor_fail(bytes);
    }
    return (DwarfOperation){code, 0};
}

static DwarfLocation in_register(PlaceKind place, uint64_t number, uint64_t offset)
{
    return (DwarfLocation){
        .place = place, .dwarf_register = (int)number, .offset = (int64_t)offset};
}

static void add_offset(DwarfLocation *location, uint64_t offset)
{
    location->offset = (int64_t)((uint64_t)location->offset + offset);
}

static DwarfLocation read_first_operation(const FrameLayout *layout, DwarfOperation operation)
{
    unsigned code = operation.code;
    DwarfLocation location = layout->base;
    if (code >= DW_OP_reg0 && code <= DW_OP_reg31)
        return in_register(PLACE_REGISTER, code - DW_OP_reg0, 0);
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
        return in_register(PLACE_RELATIVE, code - DW_OP_breg0, operation.operand);
    switch (code) {
    case DW_OP_regx:
        return in_register(PLACE_REGISTER, operation.operand, 0);
    case DW_OP_call_frame_cfa:
        return (DwarfLocation){.place = PLACE_CFA};
    case DW_OP_fbreg:
        add_offset(&location, operation.operand);
        return location;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        operation.operand = address_table_entry(layout->root, operation.operand);
        G_GNUC_FALLTHROUGH;
    case DW_OP_addr:
        return (DwarfLocation){.place = operation.operand ? PLACE_STATIC : PLACE_NONE,
                               .offset = (int64_t)operation.operand};
    default:
        return (DwarfLocation){.place = PLACE_NONE};
    }
}

static void read_operation(const FrameLayout *layout, Piece *piece, DwarfOperation operation)
{
    DwarfLocation *location = &piece->location;
    bool is_address = !piece->is_indirect && location->place != PLACE_REGISTER;
    if (!piece->is_started) {
        *location = read_first_operation(layout, operation);
        piece->is_started = true;
        piece->is_from_frame_base = operation.code == DW_OP_fbreg;
    } else if (operation.code == DW_OP_plus_uconst && is_address) {
        add_offset(location, operation.operand);
    } else if (operation.code == DW_OP_deref && is_address) {
        piece->is_indirect = true;
    } else if (operation.code == DW_OP_stack_value && piece->is_indirect) {
        piece->is_indirect = false;
    } else if (operation.code == DW_OP_stack_value && location->place == PLACE_RELATIVE &&
               location->offset == 0) {
        location->place = PLACE_REGISTER;
    } else if (operation.code != DW_OP_GNU_uninit) {
        location->place = PLACE_NONE;
    }
}

/* The CFA rule of the function's body: the one that covers most code, that of the entry aside. */
static CfiRule body_rule(const GArray *rows)
{
    CfiRule best = {.kind = CFI_RULE_UNKNOWN};
    uint64_t best_size = 0;
    for (unsigned index = 0; index + 1 < rows->len; index++) {
        const CfiCompactRow *row = &g_array_index(rows, CfiCompactRow, index);
        bool is_entry_rule = row->cfa.base == CFI_STACK_POINTER && row->cfa.offset == 8;
        uint64_t size = is_entry_rule ? 0 : row[1].address - row->address;
        if (size >= best_size) {
            best = row->cfa;
            best_size = size;
        }
    }
    return best;
}

static void restate_from_cfa(DwarfLocation *location, CfiRule cfa)
{
    if (location->place != PLACE_RELATIVE)
        return;
    bool is_cfa_register = cfa.kind != CFI_RULE_UNKNOWN && cfa.base == location->dwarf_register;
    location->is_in_frame |= is_cfa_register || location->dwarf_register == CFI_STACK_POINTER;
    if (is_cfa_register && cfa.kind == CFI_RULE_VALUE) {
        add_offset(location, -(uint64_t)cfa.offset);
        location->place = PLACE_CFA;
        location->dwarf_register = 0;
    }
}

static CfiRule rule_for(const FrameLayout *layout, AddressRange range)
{
    const CfiRow *row = range.start > 0 ? cfi_row_at(layout->binary, range.start) : NULL;
    return row ? row->cfa : layout->body_rule;
}

static void append_piece(const FrameLayout *layout, Piece piece, AddressRange range,
                         GArray *locations)
{
    DwarfLocation location = piece.location;
    if (location.place == PLACE_RELATIVE && !piece.is_from_frame_base)
        restate_from_cfa(&location, rule_for(layout, range));
    if (piece.is_indirect)
        location.place = location.place == PLACE_CFA ? PLACE_BEHIND_CFA : PLACE_NONE;
    location.is_in_frame = location.place == PLACE_CFA || location.place == PLACE_BEHIND_CFA ||
                           (location.place == PLACE_RELATIVE && location.is_in_frame);
    location.start = range.start;
    location.end = range.end;
    if (location.place != PLACE_NONE)
        g_array_append_val(locations, location);
}

static void append_expression(const FrameLayout *layout, Cursor expression, AddressRange range,
                              GArray *locations)
{
    Piece piece = {0};
    uint64_t piece_offset = 0;
    while (expression.left > 0) {
        DwarfOperation operation = decode_operation(&expression);
        if (expression.failed)
            return;
        if (operation.code != DW_OP_piece) {
            read_operation(layout, &piece, operation);
            continue;
        }
        piece.location.piece_offset = piece_offset;
        piece.location.piece_size = operation.operand;
        append_piece(layout, piece, range, locations);
        piece_offset += operation.operand;
        piece = (Piece){0};
    }
    append_piece(layout, piece, range, locations);
}

static GArray *read_locations(const FrameLayout *layout, Die die, Dwarf_Half name)
{
    GArray *locations = g_array_new(FALSE, FALSE, sizeof(DwarfLocation));
    AddressRange range = {.start = 0, .end = UINT64_MAX};
    Cursor expression;
    if (die_expression(die, name, &expression)) {
        append_expression(layout, expression, range, locations);
        return locations;
    }
    AddressList list = address_list_open(layout->root, die, name);
    while (address_list_next(&list, &range, &expression))
        append_expression(layout, expression, range, locations);
    return locations;
}

GArray *die_locations(const FrameLayout *layout, Die variable)
{
    return read_locations(layout, variable, DW_AT_location);
}

FrameLayout frame_layout_read(Binary *binary, Die root, Die function, uint64_t address)
{
    g_autoptr(GArray) rows = cfi_function_rows(binary, address);
    FrameLayout layout = {.root = root, .binary = binary, .body_rule = body_rule(rows)};
    g_autoptr(GArray) bases = read_locations(&layout, function, DW_AT_frame_base);
    if (bases->len != 1)
        return layout;
    layout.base = g_array_index(bases, DwarfLocation, 0);
    layout.base.is_in_frame = true;
    if (layout.base.place == PLACE_REGISTER)
        layout.base.place = PLACE_RELATIVE;
    restate_from_cfa(&layout.base, layout.body_rule);
    return layout;
}

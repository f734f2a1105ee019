/* Variables may share a slot of a loop's frame, so those in scope at the instruction are asked
 * first, then those at the header, then all that are declared in the loop. What none of them holds
 * is a temporary of the compiler, unless the frame may have storage that DWARF does not place. */
#include "binary/dwarf/frame_slots.h"

static uint64_t size_of(const PlacedVariable *placed)
{
    const Variable *variable = &placed->variable;
    return variable->is_piece ? variable->size : data_type_read(variable->type)->size;
}

static FrameSlot describe(const PlacedVariable *placed, uint64_t address)
{
    const Variable *variable = &placed->variable;
    NamedPart whole = {.name = placed->name, .begin = placed->address, .size = size_of(placed)};
    return (FrameSlot){data_part_at(whole, NULL, variable->type, variable->piece_offset, address),
                       placed->declared == DECLARED_IN_BODY};
}

/* The next variable from `index` on that holds a byte. */
static const PlacedVariable *next_holder(const GArray *variables, uint64_t address, unsigned *index)
{
    while (variables && *index < variables->len) {
        const PlacedVariable *placed = &g_array_index(variables, PlacedVariable, (*index)++);
        if (placed->declared != DECLARED_ELSEWHERE && placed->address &&
            address >= placed->address && address - placed->address < size_of(placed))
            return placed;
    }
    return NULL;
}

static const PlacedVariable *holder_in_scope(const GArray *variables, uint64_t address)
{
    unsigned index = 0;
    const PlacedVariable *first = next_holder(variables, address, &index);
    const PlacedVariable *named = first;
    while (named && !named->name)
        named = next_holder(variables, address, &index);
    return named && named->declared == first->declared ? named : first;
}

static bool is_listed(const GArray *variables, const Variable *variable)
{
    for (unsigned index = 0; index < variables->len; index++) {
        const Variable *other = &g_array_index(variables, PlacedVariable, index).variable;
        if (other->name == variable->name && other->line == variable->line)
            return true;
    }
    return false;
}

static bool has_unplaced_array(const GArray *variables, Declared declared)
{
    for (unsigned index = 0; variables && index < variables->len; index++) {
        const PlacedVariable *placed = &g_array_index(variables, PlacedVariable, index);
        const Variable *variable = &placed->variable;
        if (placed->declared == declared && variable->place == PLACE_NONE &&
            !variable->is_parameter && data_type_read(variable->type)->kind == DATA_ARRAY)
            return true;
    }
    return false;
}

/* A variable from outside may have left its slot to a temporary before the loop began. */
static bool is_there_in_loop(const LoopScope *loop, const GArray *at_header,
                             const Variable *variable)
{
    StackFrame arrival = {.binary = loop->header.binary, .address = variable->place_start};
    return is_listed(at_header, variable) &&
           (!arrival.address || loop->end_line == 0 || frame_is_in_loop(&arrival, loop));
}

/* A slot that several of the loop's variables use in turn gets no name. */
static bool find_out_of_scope(const LoopScope *loop, const GArray *all, const GArray *at_header,
                              uint64_t address, FrameSlot *found)
{
    bool is_found = false;
    unsigned index = 0;
    for (const PlacedVariable *placed; (placed = next_holder(all, address, &index));) {
        if (placed->declared == DECLARED_AROUND &&
            !is_there_in_loop(loop, at_header, &placed->variable))
            continue;
        FrameSlot other = describe(placed, address);
        if (!is_found)
            *found = other;
        else if (other.part.name && other.part.name != found->part.name)
            found->part.name = NULL;
        is_found = true;
    }
    return is_found;
}

/* The variable that starts nearest below a byte, if only the running program knows its size. */
static const PlacedVariable *unsized_below(const GArray *variables, uint64_t start,
                                           uint64_t address)
{
    const PlacedVariable *nearest = NULL;
    for (unsigned index = 0; index < variables->len; index++) {
        const PlacedVariable *placed = &g_array_index(variables, PlacedVariable, index);
        if (placed->address >= start && placed->address <= address &&
            (!nearest || placed->address > nearest->address))
            nearest = placed;
    }
    return nearest && size_of(nearest) == 0 ? nearest : NULL;
}

/* What alloca gives lies below every variable. */
static bool is_below_variables(const GArray *all, uint64_t address)
{
    for (unsigned index = 0; index < all->len; index++) {
        const PlacedVariable *placed = &g_array_index(all, PlacedVariable, index);
        if (placed->variable.place != PLACE_BEHIND_CFA && placed->address &&
            placed->address <= address)
            return false;
    }
    return true;
}

FrameSlot frame_slot_at(const FrameReader *reader, const StackFrame *frame, uint64_t address)
{
    g_autoptr(GArray) variables = frame_variables(reader, frame, NULL);
    const PlacedVariable *holder = holder_in_scope(variables, address);
    const PlacedVariable *unsized =
        unsized_below(variables, frame->registers.values[CFI_STACK_POINTER], address);
    if (!holder && unsized && unsized->variable.kind == VARIABLE_ARRAY)
        holder = unsized;
    return holder ? describe(holder, address) : (FrameSlot){0};
}

FrameSlot loop_slot_at(const FrameReader *reader, const LoopScope *loop, const StackFrame *live,
                       FrameAccess access)
{
    const StackFrame *header = &loop->header;
    uint64_t address = access.address;
    uint64_t bottom = header->registers.values[CFI_STACK_POINTER];
    bool is_own_code = frames_share_function(access.code, header);
    StackFrame code = *header;
    code.address = access.code->address;
    g_autoptr(GArray) at_code = is_own_code ? frame_variables(reader, &code, loop) : NULL;
    g_autoptr(GArray) at_header = frame_variables(reader, header, loop);
    const PlacedVariable *holder = holder_in_scope(at_code, address);
    if (holder || (holder = holder_in_scope(at_header, address)))
        return describe(holder, address);

    g_autoptr(GArray) all = loop_frame_variables(reader, loop);
    FrameSlot found = {0};
    if (find_out_of_scope(loop, all, at_header, address, &found)) {
        if (found.is_iteration_local && has_unplaced_array(at_code, DECLARED_IN_BODY))
            found.part = (NamedPart){0};
        return found;
    }
    if (address < bottom || address >= header->cfa || at_header->len == 0)
        return (FrameSlot){.is_iteration_local = address < bottom};

    bool has_fixed_size =
        cfi_row_at(header->binary, header->address)->cfa.base == CFI_STACK_POINTER;
    unsigned frame_base = has_fixed_size ? CFI_STACK_POINTER : CFI_FRAME_POINTER;
    bool is_direct = is_own_code && access.registers == 1U << frame_base;
    g_autoptr(GArray) now = frame_variables(reader, live ? live : header, loop);
    const PlacedVariable *unsized = unsized_below(now, bottom, address);
    if (unsized && unsized->variable.kind != VARIABLE_ARRAY)
        return (FrameSlot){.is_iteration_local = unsized->declared == DECLARED_IN_BODY};
    if (unsized && !is_direct)
        return describe(unsized, address);
    bool may_be_hidden = has_unplaced_array(at_header, DECLARED_AROUND) ||
                         (!has_fixed_size && is_below_variables(all, address));
    return (FrameSlot){.is_iteration_local = is_direct || !may_be_hidden};
}

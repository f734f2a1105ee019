/* Lifts the instructions that move vectors and their lanes about, and compute nothing. */
#include "static/x86/forms.h"

#include <glib.h>

enum { XMM_SIZE = 16, XMM_HALF = 8 };

static bool is_vector_register(const Operand *operand)
{
    return operand->kind == OPERAND_REGISTER && operand->location >= LOCATION_VECTOR &&
           operand->location < LOCATION_MASK;
}

static bool is_general_register(const Operand *operand)
{
    return operand->kind == OPERAND_REGISTER && operand->location < LOCATION_GENERAL_COUNT;
}

static unsigned selector_of(const Emitter *emitter)
{
    return emitter->operands[emitter->decoded->operand_count - 1].immediate & UINT8_MAX;
}

static void write_timed(Emitter *emitter, int size, Argument value)
{
    emit_write_lanes(emitter, size, emit_timed(emitter, value));
}

void lift_vector_move(Emitter *emitter)
{
    const Operand *operands = emitter->operands;
    int size = emitter->row->scalar ? emitter->row->lane : MIN(operands[0].size, operands[1].size);
    Argument value = emit_read_lanes(emitter, emit_last_source(emitter));
    if (!is_memory(&operands[0]) && !is_memory(&operands[1])) {
        value =
            emit_lanes(emitter, OP_COPY, size, emitter->row->lane, value, NO_ARGUMENT, NO_ARGUMENT);
        if (is_general_register(&operands[0]) || is_general_register(&operands[1]))
            emit_last(emitter)->latency = LATENCY_TRANSFER;
    }
    emit_write_lanes(emitter, size, value);
}

/* Between distinct registers, movss and movsd serve to merge vectors, so the upper lanes count. */
void lift_scalar_move(Emitter *emitter)
{
    const Operand *operands = emitter->operands;
    int last = emit_last_source(emitter);
    if (!is_vector_register(&operands[0]) && !is_vector_register(&operands[1])) {
        lift_string_of(emitter, OP_COPY_MEMORY, 4); /* movsd is also the name of a string move */
    } else if (is_memory(&operands[0]) || is_memory(&operands[last]) ||
               same_register(&operands[last - 1], &operands[last]) ||
               emitter->decoded->mask != LOCATION_NONE) {
        lift_vector_move(emitter);
    } else {
        write_timed(emitter, XMM_SIZE,
                    emit_insert(emitter, emit_read(emitter, last - 1), XMM_SIZE,
                                emit_read(emitter, last), 0, emitter->row->lane));
    }
}

void lift_masked_move(Emitter *emitter)
{
    int size = emitter->operands[1].size;
    int lane = emitter->row->lane;
    Argument mask = emit_read(emitter, 1);
    Argument address = emit_address(emitter);
    if (is_memory(&emitter->operands[0]))
        emit_effect(emitter, OP_STORE, size, lane, address, emit_read(emitter, 2), mask);
    else
        emit_write_lanes(emitter, size, emit_load(emitter, address, size, lane, mask));
}

void lift_half_move(Emitter *emitter)
{
    int offset = emitter->row->variant;
    int last = emit_last_source(emitter);
    if (is_memory(&emitter->operands[0])) {
        Argument half = emit_read(emitter, 1);
        emit_write_lanes(emitter, XMM_HALF,
                         offset ? emit_extract(emitter, half, offset, XMM_HALF) : half);
        return;
    }
    Argument half = emit_read_whole(emitter, last);
    write_timed(
        emitter, XMM_SIZE,
        emit_insert(emitter, emit_read(emitter, last - 1), XMM_SIZE, half, offset, XMM_HALF));
}

void lift_high_to_low(Emitter *emitter)
{
    int last = emit_last_source(emitter);
    Argument half = emit_extract(emitter, emit_read(emitter, last), XMM_HALF, XMM_HALF);
    write_timed(emitter, XMM_SIZE,
                emit_insert(emitter, emit_read(emitter, last - 1), XMM_SIZE, half, 0, XMM_HALF));
}

/* The variant is the number of bytes repeated. */
void lift_broadcast(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    int piece = emitter->row->variant;
    Argument value = emit_read_whole(emitter, 1);
    value = emit_broadcast(emitter, value, piece, size);
    emit_write_lanes(emitter, size,
                     is_memory(&emitter->operands[1]) ? value : emit_timed(emitter, value));
}

void lift_duplicate(Emitter *emitter)
{
    if (emitter->operands[0].size == XMM_SIZE)
        lift_broadcast(emitter);
    else
        lift_unary(emitter);
}

/* Where the immediate puts a piece of the variant's size within `whole_size` bytes. */
static int piece_offset(const Emitter *emitter, int whole_size)
{
    return (int)selector_of(emitter) * emitter->row->variant % MAX(whole_size, 1);
}

void lift_extract(Emitter *emitter)
{
    int piece = emitter->row->variant;
    int offset = piece_offset(emitter, emitter->operands[1].size);
    write_timed(emitter, piece, emit_extract(emitter, emit_read(emitter, 1), offset, piece));
}

void lift_insert(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    int last = emit_last_source(emitter);
    Argument part = emit_read_whole(emitter, last);
    write_timed(emitter, size,
                emit_insert(emitter, emit_read(emitter, last - 1), size, part,
                            piece_offset(emitter, size), emitter->row->variant));
}

/* insertps: the immediate holds the source lane, the target lane and the lanes to clear. */
void lift_insert_single(Emitter *emitter)
{
    enum { LANE = 4 };
    int selector = (int)selector_of(emitter);
    int last = emit_last_source(emitter);
    Argument part = emit_read_whole(emitter, last);
    if (!is_memory(&emitter->operands[last]))
        part = emit_extract(emitter, part, (selector >> 6) * LANE, LANE);
    Argument value = emit_insert(emitter, emit_read(emitter, last - 1), XMM_SIZE, part,
                                 (selector >> 4 & 3) * LANE, LANE);
    for (int lane = 0; lane < XMM_SIZE / LANE; lane++)
        if (selector & 1 << lane)
            value = emit_insert(emitter, value, XMM_SIZE, constant(0), lane * LANE, LANE);
    write_timed(emitter, XMM_SIZE, value);
}

static Argument lane_at(Emitter *emitter, Argument vector, unsigned number)
{
    int lane = emitter->row->lane;
    return number ? emit_extract(emitter, vector, (int)number * lane, lane) : vector;
}

/* An xmm register of two lanes, one from each source. */
static Argument join_halves(Emitter *emitter, Argument first, unsigned first_lane, Argument second,
                            unsigned second_lane)
{
    Argument low = lane_at(emitter, first, first_lane);
    Argument high = lane_at(emitter, second, second_lane);
    return emit_concat(emitter, low, XMM_HALF, high, XMM_SIZE);
}

void lift_unpack(Emitter *emitter)
{
    int lane = emitter->row->lane;
    int last = emit_last_source(emitter);
    if (emitter->operands[0].size != XMM_SIZE || lane < 4) {
        lift_binary(emitter);
        return;
    }
    const Argument sources[] = {emit_read(emitter, last - 1), emit_read_whole(emitter, last)};
    unsigned start = emitter->row->variant / lane;
    Argument value = lane_at(emitter, sources[0], start);
    for (int filled = 1; filled < XMM_SIZE / lane; filled++) {
        Argument next = lane_at(emitter, sources[filled % 2], start + filled / 2);
        value = emit_concat(emitter, value, filled * lane, next, (filled + 1) * lane);
    }
    write_timed(emitter, XMM_SIZE, value);
}

/* Picks an xmm register's lanes by the immediate, where that makes a pair or a broadcast. */
static bool pick_lanes(Emitter *emitter, int first, int second)
{
    enum { SAME_IN_EVERY_FIELD = 0x55 };
    unsigned selector = selector_of(emitter);
    bool one_source =
        first == second || same_register(&emitter->operands[first], &emitter->operands[second]);
    bool broadcasts = one_source && selector % SAME_IN_EVERY_FIELD == 0;
    if (emitter->operands[0].size != XMM_SIZE || (emitter->row->lane != XMM_HALF && !broadcasts))
        return false;
    Argument high = emit_read_whole(emitter, second);
    Argument low = one_source ? high : emit_read_whole(emitter, first);
    if (emitter->row->lane == XMM_HALF)
        write_timed(emitter, XMM_SIZE,
                    join_halves(emitter, low, selector & 1, high, selector >> 1 & 1));
    else
        write_timed(emitter, XMM_SIZE,
                    emit_broadcast(emitter, lane_at(emitter, low, selector & 3), 4, XMM_SIZE));
    return true;
}

/* One source, ordered by an immediate or by a vector of indices. */
void lift_permute(Emitter *emitter)
{
    int last = emit_last_source(emitter);
    if (last == emitter->decoded->operand_count - 1)
        lift_binary(emitter);
    else if (!pick_lanes(emitter, last, last))
        lift_unary(emitter);
}

void lift_select_lanes(Emitter *emitter)
{
    int last = emit_last_source(emitter);
    if (!pick_lanes(emitter, last - 1, last))
        lift_binary(emitter);
}

void lift_shift_bytes(Emitter *emitter)
{
    int count = (int)selector_of(emitter);
    if (emitter->operands[0].size != XMM_SIZE || count == 0 || count >= XMM_SIZE) {
        lift_unary(emitter);
        return;
    }
    Argument value = emit_read_whole(emitter, emit_last_source(emitter));
    write_timed(emitter, XMM_SIZE,
                emitter->row->variant == ROTATE_RIGHT
                    ? emit_extract(emitter, value, count, XMM_SIZE - count)
                    : emit_concat(emitter, constant(0), count, value, XMM_SIZE));
}

/* Combines the even lanes of both sources with the odd ones. */
void lift_horizontal(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    int lane = emitter->row->lane;
    int last = emit_last_source(emitter);
    Argument first = emit_read(emitter, last - 1);
    Argument second = emit_read_whole(emitter, last);
    Argument sides[2];
    for (unsigned odd = 0; odd < 2; odd++) {
        sides[odd] = size == 2 * lane ? join_halves(emitter, first, odd, second, odd)
                                      : emit_lanes(emitter, OP_SHUFFLE, size, lane, first, second,
                                                   constant(odd));
        emit_last(emitter)->latency = LATENCY_SHUFFLE;
    }
    write_timed(
        emitter, size,
        emit_lanes(emitter, emitter->row->opcode, size, lane, sides[0], sides[1], NO_ARGUMENT));
}

/* Compress and expand, where the mask also decides which lane goes where. */
void lift_pack_lanes(Emitter *emitter)
{
    int size = emitter->operands[0].size;
    int mask = emitter->decoded->mask;
    Argument value = emit_read_lanes(emitter, 1);
    write_timed(emitter, size,
                emit_lanes(emitter, OP_OTHER, size, emitter->row->lane, value,
                           mask == LOCATION_NONE ? NO_ARGUMENT : held_in(mask), NO_ARGUMENT));
}

void lift_join_masks(Emitter *emitter)
{
    int size = emitter->row->lane;
    write_timed(emitter, size,
                emit_concat(emitter, emit_read(emitter, 2), size / 2, emit_read(emitter, 1), size));
}

/* The index vector of a gather or scatter, in bytes. */
static Argument scaled_indices(Emitter *emitter)
{
    const Address *address = &emitter->decoded->address;
    return emit_lanes(emitter, OP_SHIFT_LEFT, address->index_size, emitter->row->source_lane,
                      held_in(address->index), constant(g_bit_nth_lsf(address->scale, -1)),
                      NO_ARGUMENT);
}

static int gathered_size(const Emitter *emitter, const Operand *vector)
{
    const Semantics *row = emitter->row;
    return MIN(vector->size, emitter->decoded->address.index_size / row->source_lane * row->lane);
}

/* Lanes that the mask leaves out keep the destination's, but compilers put nothing there. */
void lift_gather(Emitter *emitter)
{
    const Decoded *decoded = emitter->decoded;
    int mask = decoded->mask != LOCATION_NONE ? decoded->mask : decoded->operands[2].location;
    int size = gathered_size(emitter, &decoded->operands[0]);
    Argument base = emit_address(emitter);
    Argument value = emit_lanes(emitter, OP_GATHER, size, emitter->row->lane, base,
                                scaled_indices(emitter), held_in(mask));
    emit_assign(emitter, decoded->operands[0].location, size, emit_timed(emitter, value));
    emit_assign(emitter, mask, 8, constant(0));
}

/* OP_SCATTER has no room for a mask, so the offsets carry the dependence on it. */
void lift_scatter(Emitter *emitter)
{
    const Decoded *decoded = emitter->decoded;
    Argument base = emit_address(emitter);
    Argument offsets = scaled_indices(emitter);
    offsets = emit_lanes(emitter, OP_SELECT, decoded->address.index_size, emitter->row->source_lane,
                         held_in(decoded->mask), offsets, constant(0));
    emit_effect(emitter, OP_SCATTER, gathered_size(emitter, &decoded->operands[1]),
                emitter->row->lane, base, emit_read(emitter, 1), offsets);
    emit_last(emitter)->latency = LATENCY_STORE;
    emit_assign(emitter, decoded->mask, 8, constant(0));
}

#include "fuse/probe_address.h"

#include <math.h>

enum { LANE_DEPTH = 8 };
#define END_SHARE 0.05

bool address_has_formula(const AccessSite *site)
{
    return site->is_affine && !site->is_ragged && !site->is_wild && !site->symbols.count &&
           interval_is_bounded(site->bytes);
}

double address_formula_places(const AccessSite *site)
{
    double places = site->stride ? (double)site->last_iteration + 1 : 1;
    for (int i = 0; i < site->spread_count; i++)
        places *= (double)site->spreads[i].last + 1;
    return places;
}

static int64_t part_of(int64_t last, double share)
{
    return (int64_t)CLAMP(floor(share * ((double)last + 1)), 0, (double)MAX(last, 0));
}

static int64_t draw_up_to(int64_t last, GRand *random)
{
    return part_of(last, g_rand_double_range(random, -END_SHARE, 1 + END_SHARE));
}

uint64_t address_by_formula(const AccessSite *site, double progress, GRand *random)
{
    uint64_t address = (uint64_t)site->symbols.constant +
                       (uint64_t)site->stride * part_of(site->last_iteration, progress);
    for (int i = 0; i < site->spread_count; i++)
        address += (uint64_t)site->spreads[i].factor * draw_up_to(site->spreads[i].last, random);
    return address + draw_up_to(site->size - 1, random);
}

int64_t address_owner(const AccessSite *site, uint64_t address, bool *is_exact)
{
    if (!address_has_formula(site) || site->stride == 0 ||
        !intervals_meet(site->bytes, (Interval){(int64_t)address, (int64_t)address}))
        return -1;
    int64_t offset = (int64_t)address - site->bytes.low, stride = llabs(site->stride);
    int64_t slot = offset / stride;
    *is_exact = !site->is_partial && site->spread_count == 0 && site->size <= stride &&
                offset % stride < site->size;
    return slot > site->last_iteration ? -1 : site->stride > 0 ? slot : site->last_iteration - slot;
}

typedef struct {
    const Graph *graph;
    Binding *binding;
    double lane; /* which one, from 0 to 1 */
} Lanes;

static bool reload(const Lanes *lanes, ValueId id, uint64_t *bits)
{
    return binding_evaluate(lanes->binding, id, EVALUATE_BY_RELOADING, bits);
}

/* A hit has no vector registers, so indices are read again from their table. A shuffle is taken to
 * keep the lanes in order: any lane will do, since each is some execution's index. */
static bool lane_value(const Lanes *lanes, ValueId id, int width, int depth, uint64_t *bits)
{
    const Value *value = graph_value(lanes->graph, id);
    uint64_t arguments[3] = {0};
    if (value->op.size <= 8 && reload(lanes, id, bits))
        return true;
    if (value->is_listed || depth == 0 || width == 0 || !value->arguments[0])
        return false;
    ValueId first = value->arguments[0];
    switch (value->op.opcode) {
    case OP_LOAD:
        return reload(lanes, first, bits) &&
               memory_read(binding_memory(lanes->binding),
                           *bits + width * part_of(value->op.size / width - 1, lanes->lane), width,
                           bits);
    case OP_SHUFFLE:
        if (graph_value(lanes->graph, first)->op.size < value->op.size)
            width = width * graph_value(lanes->graph, first)->op.size / value->op.size;
        return lane_value(lanes, first, width, depth - 1, bits);
    case OP_COPY:
    case OP_EXTRACT:
    case OP_BROADCAST:
        return lane_value(lanes, first, width, depth - 1, bits);
    case OP_SELECT:
        return lane_value(lanes, value->arguments[1], width, depth - 1, bits);
    default:
        for (int i = 0; i < 3 && value->arguments[i]; i++)
            if (!lane_value(lanes, value->arguments[i], width, depth - 1, &arguments[i]))
                return false;
        return value->op.lane == width &&
               fold_operation((Operation){value->op.opcode, width, width, 0}, arguments, bits);
    }
}

/* The graph spells the address of a gather or scatter as base + OTHER(offsets). */
static bool lane_address(const Lanes *lanes, ValueId id, uint64_t *address)
{
    const Value *sum = graph_value(lanes->graph, id);
    uint64_t base, offset;
    if (sum->op.opcode == OP_OTHER && sum->arguments[0] &&
        value_is_vector(graph_value(lanes->graph, sum->arguments[0]))) {
        int width = graph_value(lanes->graph, sum->arguments[0])->op.lane;
        if (!lane_value(lanes, sum->arguments[0], width, LANE_DEPTH, &offset))
            return false;
        *address = sign_extend_from(offset, width);
        return true;
    }
    for (int i = 0; i < 2 && sum->op.opcode == OP_ADD; i++) {
        if (reload(lanes, sum->arguments[i], &base) &&
            lane_address(lanes, sum->arguments[!i], &offset)) {
            *address = base + offset;
            return true;
        }
    }
    return false;
}

bool address_by_binding(const Graph *graph, Binding *binding, const AccessSite *site, GRand *random,
                        uint64_t *address)
{
    const Value *access = graph_value(graph, site->value);
    ValueId place = access->arguments[ACCESS_ADDRESS], extent = access->arguments[ACCESS_EXTENT];
    uint64_t size = access->op.size;
    if (!binding_value(binding, place, address))
        return value_is_vector(access) &&
               lane_address(&(Lanes){graph, binding, g_rand_double(random)}, place, address);
    if (size == 0 && extent && (!binding_value(binding, extent, &size) || size == 0))
        return false;
    *address += draw_up_to((int64_t)MIN(size, UNBOUNDED) - 1, random);
    return true;
}

typedef struct {
    uint64_t bits[LOCATION_LIMIT];
    bool is_known[LOCATION_LIMIT];
    uint64_t bias;
    Memory *memory;
} RegisterFile;

static bool read_argument(const RegisterFile *file, Argument argument, uint64_t *bits)
{
    if (argument.kind == ARGUMENT_LOCATION) {
        *bits = file->bits[argument.location];
        return file->is_known[argument.location];
    }
    *bits = argument.value + (argument.kind == ARGUMENT_IMAGE_ADDRESS ? file->bias : 0);
    return true;
}

static void run_operation(RegisterFile *file, const MicroOp *op)
{
    uint64_t arguments[3];
    bool is_known = true;
    for (int i = 0; i < 3; i++)
        is_known &= read_argument(file, op->arguments[i], &arguments[i]);
    if (op->opcode == OP_LOAD)
        file->is_known[op->result] =
            is_known && op->size <= 8 &&
            memory_read(file->memory, arguments[ACCESS_ADDRESS], op->size, &file->bits[op->result]);
    else if (op->result < LOCATION_LIMIT)
        file->is_known[op->result] =
            is_known && fold_operation((Operation){op->opcode, op->size, op->lane, op->condition},
                                       arguments, &file->bits[op->result]);
}

bool address_by_registers(const CfgBlock *block, IndexRange instructions, Opcode wanted,
                          const ObservedFrame *frame, Memory *memory, uint64_t *address)
{
    RegisterFile file = {.bias = frame->bias, .memory = memory};
    for (int i = 0; i < LOCATION_GENERAL_COUNT; i++) {
        file.bits[i] = frame->registers[i];
        file.is_known[i] = frame->known_registers >> i & 1;
    }
    int first = instructions.begin;
    while (first >= 0 && block->instructions[first].address != frame->address)
        first--;
    for (int i = first; first >= 0 && i < instructions.end; i++) {
        for (int j = 0; j < block->instructions[i].op_count; j++) {
            const MicroOp *op = &block->instructions[i].ops[j];
            if (op->opcode == wanted && i >= instructions.begin)
                return read_argument(&file, op->arguments[ACCESS_ADDRESS], address);
            run_operation(&file, op);
        }
    }
    return false;
}

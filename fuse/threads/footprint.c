/* A sample lands just after the instruction that stalled, and its registers give the addresses of
 * the accesses around it. Threads that stream through memory are never caught on one line, and
 * threads that fight over a few lines are caught there again and again.
 *
 * Blind spot: data that moves between cores in bulk, each line once. */
#include "fuse/threads/footprint.h"

#include "static/code.h"

enum {
    LINE_BYTES = 64,
    LINE_SLOTS = 1 << 12,
    NEARBY_INSTRUCTIONS = 3,
    LOWEST_ADDRESS = 1 << 16,
    RECENT_NS = 100000000,
    SPIN_INSTRUCTIONS = 16,
};

typedef struct {
    uint64_t line, time_ns;
    pid_t pid, tid;
} LineWrite;

struct FootprintReader {
    CfgCache *cfgs;
    LineWrite writes[LINE_SLOTS];
};

FootprintReader *footprint_reader_new(void)
{
    FootprintReader *reader = g_new0(FootprintReader, 1);
    reader->cfgs = cfg_cache_new();
    return reader;
}

void footprint_reader_free(FootprintReader *reader)
{
    cfg_cache_free(reader->cfgs);
    g_free(reader);
}

static bool touch_line(FootprintReader *reader, const Observation *observation, uint64_t address,
                       bool is_write)
{
    uint64_t line = address / LINE_BYTES;
    LineWrite *last = &reader->writes[line % LINE_SLOTS];
    bool is_shared = last->line == line && last->pid == observation->pid &&
                     last->tid != observation->tid &&
                     observation->time_ns - last->time_ns < RECENT_NS;
    if (is_write)
        *last = (LineWrite){line, observation->time_ns, observation->pid, observation->tid};
    return is_shared;
}

typedef struct {
    uint64_t values[LOCATION_LIMIT];
    bool is_known[LOCATION_LIMIT];
    uint64_t bias;
} Values;

static bool evaluate(const Values *values, const Argument *argument, uint64_t *value)
{
    *value =
        (uint64_t)argument->value + (argument->kind == ARGUMENT_IMAGE_ADDRESS ? values->bias : 0);
    if (argument->kind != ARGUMENT_LOCATION)
        return true;
    *value = values->values[argument->location];
    return values->is_known[argument->location];
}

/* Computes one of an instruction's temporaries. The registers stay as the sample has them. */
static void compute(Values *values, const MicroOp *op)
{
    uint64_t arguments[3];
    bool is_known = op->size == sizeof(uint64_t);
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
        is_known &= evaluate(values, &op->arguments[i], &arguments[i]);
    values->is_known[op->result] =
        is_known && fold_operation(operation_of(op), arguments, &values->values[op->result]);
}

static bool is_sharing(FootprintReader *reader, const Observation *observation,
                       const CfgBlock *block, int index)
{
    const ObservedFrame *frame = observation->frames;
    Values values = {.bias = frame->bias};
    for (int i = 0; i < LOCATION_GENERAL_COUNT; i++) {
        values.values[i] = frame->registers[i];
        values.is_known[i] = frame->known_registers >> i & 1;
    }
    bool is_shared = false;
    int end = MIN(block->instruction_count, index + NEARBY_INSTRUCTIONS);
    for (int i = MAX(0, index - NEARBY_INSTRUCTIONS); i < end; i++) {
        const Instruction *instruction = &block->instructions[i];
        for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
             op++) {
            uint64_t address;
            if ((op->opcode == OP_LOAD || op->opcode == OP_STORE) &&
                evaluate(&values, &op->arguments[0], &address) && address >= LOWEST_ADDRESS)
                is_shared |= touch_line(reader, observation, address, op->opcode == OP_STORE);
            if (op->result >= LOCATION_TEMPORARY && op->result < LOCATION_LIMIT)
                compute(&values, op);
        }
    }
    return is_shared;
}

typedef struct {
    bool is_written[LOCATION_LIMIT], is_read_first[LOCATION_LIMIT];
    int instruction_count;
    bool loads, has_effects, pauses;
} LoopSummary;

static void summarize(LoopSummary *summary, const Instruction *instruction)
{
    summary->pauses |= instruction->is_spin_hint;
    summary->has_effects |= instruction->flow == FLOW_CALL;
    summary->instruction_count++;
    for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
         op++) {
        for (size_t i = 0; i < G_N_ELEMENTS(op->arguments); i++) {
            const Argument *argument = &op->arguments[i];
            if (argument->kind == ARGUMENT_LOCATION && !summary->is_written[argument->location])
                summary->is_read_first[argument->location] = true;
        }
        summary->loads |= op->opcode == OP_LOAD;
        summary->has_effects |= op->opcode == OP_STORE || op->opcode == OP_UNKNOWN;
        if (op->result < LOCATION_LIMIT)
            summary->is_written[op->result] = true;
    }
}

/* A loop that changes nothing from one iteration to the next can end only by another thread's
 * write. One that pauses says of itself that it waits. */
static bool is_spinning(const Cfg *cfg, int block)
{
    int loop = cfg->forest->loop_of[block];
    if (loop == NO_LOOP)
        return false;
    LoopSummary summary = {0};
    for (int i = cfg->forest->loops[loop].begin; i < cfg->forest->loops[loop].end; i++) {
        const CfgBlock *member = &cfg->blocks[cfg->forest->order[i]];
        if (summary.instruction_count + member->instruction_count > SPIN_INSTRUCTIONS)
            return false;
        for (int j = 0; j < member->instruction_count; j++)
            summarize(&summary, &member->instructions[j]);
    }
    for (int i = 0; i < LOCATION_FLAGS; i++)
        summary.has_effects |= summary.is_written[i] && summary.is_read_first[i];
    return summary.loads && (summary.pauses || !summary.has_effects);
}

Footprint footprint_read(FootprintReader *reader, const Observation *observation)
{
    const ObservedFrame *frame = observation->frames;
    const Cfg *cfg = observation->frame_count > 0 && frame->binary
                         ? cfg_cache_get(reader->cfgs, frame->binary, frame->address)
                         : NULL;
    int index;
    int block = cfg ? cfg_block_at(cfg, frame->address, &index) : -1;
    if (block < 0)
        return (Footprint){0};
    if (is_spinning(cfg, block))
        return (Footprint){.is_spinning = true};
    return (Footprint){.is_sharing = is_sharing(reader, observation, &cfg->blocks[block], index)};
}

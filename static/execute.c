#include "static/execute.h"

enum { LONGEST_STRING = 4096 };

/* Each allocation gets a range of addresses of its own that no program can map. */
#define FIRST_ALLOCATION (UINT64_C(1) << 58)
#define ALLOCATION_SPACING (UINT64_C(1) << 32)

static Moment later_of(Moment left, Moment right)
{
    return (Moment){MAX(left.overall, right.overall), MAX(left.local, right.local)};
}

static Moment delayed(Moment moment, float cycles)
{
    return (Moment){moment.overall + cycles, moment.local + cycles};
}

static Moment time_step(Interpreter *interpreter, const Step *step)
{
    const ValueId *arguments = step->arguments;
    int count = 3;
    if (step->op.opcode == OP_CALL) {
        const Graph *graph = interpreter->analysis->instance->graph;
        arguments = value_arguments(graph, graph_value(graph, step->id), &count);
    }
    Moment time =
        step->is_ordered ? later_of(interpreter->start, interpreter->state) : interpreter->start;
    for (int i = 0; i < count; i++)
        if (arguments[i] < step->id)
            time = later_of(time, interpreter->times[arguments[i]]);
    time = delayed(time, step->weight);
    if (step->is_ordered)
        interpreter->state = time;
    return time;
}

/* A library routine that is given no length reads up to a terminator. */
static void measure_string(Interpreter *interpreter, Access *access)
{
    Memory *memory = binding_memory(interpreter->analysis->instance->binding);
    uint64_t byte = 1;
    for (access->size = 0; byte && access->size < LONGEST_STRING; access->size++)
        if (!memory_read(memory, access->address + access->size, 1, &byte))
            return;
    interpreter->steps_left -= (int64_t)access->size;
    interpreter->table_reads++;
    access->has_address = byte == 0;
}

static bool is_transient(const Interpreter *interpreter, uint64_t address)
{
    Interval byte = {(int64_t)address, (int64_t)address};
    if (byte.low < interpreter->all_transients.low || byte.low > interpreter->all_transients.high)
        return address - FIRST_ALLOCATION < interpreter->next_allocation;
    for (guint i = 0; i < interpreter->transients->len; i++)
        if (intervals_meet(g_array_index(interpreter->transients, Interval, i), byte))
            return true;
    return false;
}

static void run_access(Interpreter *interpreter, const Step *step, Reach reach)
{
    ValueId address = step->arguments[ACCESS_ADDRESS], extent = step->arguments[ACCESS_EXTENT];
    ValueId stored = step->arguments[ACCESS_VALUE];
    bool has_address = interpreter->is_known[address], has_bits = false, is_stored = false;
    bool is_short_lived = has_address && is_transient(interpreter, interpreter->bits[address]);
    uint64_t bits = 0;
    if (step->site != NO_SITE) {
        Access *access = &interpreter->accesses[step->site];
        *access = (Access){
            .step = step,
            .reach = step->op.size && extent ? REACH_MAYBE : reach,
            .has_address = has_address && (step->op.size || interpreter->is_known[extent]),
            .is_transient = is_short_lived,
            .address = interpreter->bits[address],
            .size = step->op.size ? step->op.size : interpreter->bits[extent],
            .has_bits = step->is_fill ||
                        (interpreter->is_known[stored] &&
                         ((step->op.size && step->op.size <= 8) || interpreter->bits[stored] == 0)),
            .bits = step->is_fill ? step->word : interpreter->bits[stored],
            .time = interpreter->times[step->id],
        };
        if (has_address && step->op.opcode == OP_LOAD && !step->op.size && !extent &&
            !step->is_suspect && !is_short_lived)
            measure_string(interpreter, access);
        interpreter->observer.access(interpreter->observer.data, access);
        interpreter->times[step->id] = access->time;
        is_stored = access->is_stored, has_bits = access->has_bits, bits = access->bits;
    }
    if (!step->is_evaluated)
        return;
    if (!is_stored) {
        Memory *memory = binding_memory(interpreter->analysis->instance->binding);
        has_bits = has_address && !is_short_lived &&
                   (!step->is_suspect || interpreter->observer.trusts_suspects) &&
                   memory_read(memory, interpreter->bits[address], step->op.size, &bits);
        interpreter->table_reads += has_bits;
    }
    interpreter->bits[step->id] = bits;
    interpreter->is_known[step->id] = has_bits;
}

static void evaluate(Interpreter *interpreter, const Step *step)
{
    const ValueId *arguments = step->arguments;
    uint64_t *bits = interpreter->bits;
    bool *is_known = interpreter->is_known;
    uint64_t given[3] = {bits[arguments[0]], bits[arguments[1]], bits[arguments[2]]};
    bool has_two = is_known[arguments[0]] && is_known[arguments[1]];
    switch (step->op.opcode) {
    case OP_ADD:
        bits[step->id] = truncate_to(given[0] + given[1], step->op.size);
        is_known[step->id] = has_two;
        return;
    case OP_MUL:
        bits[step->id] = truncate_to(given[0] * given[1], step->op.size);
        is_known[step->id] = has_two;
        return;
    case OP_SIGN_EXTEND:
        bits[step->id] = truncate_to(sign_extend_from(given[0], step->op.lane), step->op.size);
        is_known[step->id] = is_known[arguments[0]];
        return;
    case OP_SELECT:
        bits[step->id] = truncate_to(given[given[0] ? 1 : 2], step->op.size);
        is_known[step->id] = is_known[arguments[0]] && is_known[arguments[given[0] ? 1 : 2]];
        return;
    case OP_ALLOCATE:
        bits[step->id] = FIRST_ALLOCATION + interpreter->next_allocation;
        interpreter->next_allocation += ALLOCATION_SPACING;
        is_known[step->id] = true;
        return;
    default:
        is_known[step->id] = is_known[arguments[0]] && (!arguments[1] || has_two) &&
                             (!arguments[2] || is_known[arguments[2]]) &&
                             fold_operation(step->op, given, &bits[step->id]);
    }
}

void execute_steps(Interpreter *interpreter, IndexRange steps, Reach reach)
{
    for (int i = steps.begin; i < steps.end; i++) {
        const Step *step = &g_array_index(interpreter->slice->steps, Step, i);
        if (interpreter->is_timed)
            interpreter->times[step->id] = time_step(interpreter, step);
        if (step->op.opcode == OP_LOAD || step->op.opcode == OP_STORE)
            run_access(interpreter, step, reach);
        else if (step->is_evaluated)
            evaluate(interpreter, step);
        if (interpreter->is_timed)
            interpreter->end = later_of(interpreter->end, interpreter->times[step->id]);
    }
}

void execute_header(Interpreter *interpreter, const SliceBlock *header, int arm)
{
    const Graph *graph = interpreter->analysis->instance->graph;
    const Step *phis = (const Step *)interpreter->slice->steps->data;
    Arrival *arriving = interpreter->arriving;
    for (int i = header->phis.begin; i < header->phis.end; i++) {
        ValueId source = phi_argument(graph, phis[i].id, arm);
        bool keeps_time = arm == PHI_NEXT && phis[i].is_free;
        arriving[i] = (Arrival){interpreter->bits[source], interpreter->is_known[source],
                                interpreter->times[keeps_time ? phis[i].id : source]};
    }
    for (int i = header->phis.begin; i < header->phis.end; i++) {
        ValueId id = phis[i].id;
        interpreter->times[id] = arriving[i].time;
        if (!phis[i].is_evaluated)
            continue;
        interpreter->earlier[id] = interpreter->bits[id];
        interpreter->bits[id] = arriving[i].bits;
        interpreter->is_known[id] = arriving[i].is_known;
    }
}

void execute_merges(Interpreter *interpreter, const SliceBlock *block)
{
    const Graph *graph = interpreter->analysis->instance->graph;
    const FlowGraph *from = &graph->outline->predecessors;
    int first = from->first[block->block], count = from->first[block->block + 1] - first;
    ValueId condition = dataflow_merge_condition(interpreter->analysis->dataflow, block->block);
    for (int i = block->phis.begin; i < block->phis.end; i++) {
        const Step *phi = &g_array_index(interpreter->slice->steps, Step, i);
        Arrival merged = {
            0, true,
            interpreter->times[phi->is_free || condition > phi->id ? NO_VALUE : condition]};
        for (int arm = 0, seen = 0; arm < count; arm++) {
            ValueId source = phi_argument(graph, phi->id, arm);
            if (!interpreter->arrivals[first + arm])
                continue;
            merged.is_known = merged.is_known && interpreter->is_known[source] &&
                              (!seen++ || merged.bits == interpreter->bits[source]);
            merged.bits = interpreter->bits[source];
            merged.time = later_of(merged.time, interpreter->times[source]);
        }
        interpreter->times[phi->id] = merged.time;
        if (phi->is_evaluated) {
            interpreter->bits[phi->id] = merged.bits;
            interpreter->is_known[phi->id] = merged.is_known;
        }
    }
}

void execute_wait(Interpreter *interpreter, IndexRange steps, ValueId awaited)
{
    for (int i = steps.begin; i < steps.end; i++) {
        Moment *time = &interpreter->times[g_array_index(interpreter->slice->steps, Step, i).id];
        *time = later_of(*time, interpreter->times[awaited]);
    }
}

void execute_restart_clock(Interpreter *interpreter, const SliceBlock *header, ValueId exit_test)
{
    for (int i = header->phis.begin; i < header->phis.end; i++)
        interpreter->times[g_array_index(interpreter->slice->steps, Step, i).id].local = 0;
    interpreter->start = (Moment){interpreter->times[exit_test].overall, 0};
    interpreter->state.local = interpreter->end.local = 0;
}

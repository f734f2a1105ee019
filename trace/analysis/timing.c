/* Measures a loop's critical path, and each of its iterations', by giving every value two time
 * stamps, as in Kremlin's hierarchical critical path analysis (Garcia et al., PLDI 2011).
 *
 * Each clock has a floor that is raised past all earlier stamps when its region starts, so older
 * values count as ready and nothing has to be cleared. Inductions, reductions and false dependences
 * take no time, and a load takes time only where its address had to wait. Of control dependence,
 * only that of a constant on the branch before it is followed. */
#include "trace/analysis/state.h"

enum {
    AMPLE_TIMED_INSTRUCTIONS = 60000,
    AMPLE_RUNS = 4,
};

void timer_init(Timer *timer, const Latencies *latencies)
{
    timer->level = NO_LEVEL;
    for (int i = 0; i < LATENCY_CLASS_COUNT; i++)
        timer->cycles[i] = (uint32_t)(latencies->cycles[i] + 0.5);
}

static inline Ready later(Ready first, Ready second)
{
    return (Ready){MAX(first.in_iteration, second.in_iteration),
                   MAX(first.in_loop, second.in_loop)};
}

static void finish_iteration(Timer *timer)
{
    uint32_t critical = timer->latest.in_iteration - timer->floor.in_iteration;
    timer->critical += critical;
    timer->longest = MAX(timer->longest, critical);
    timer->iterations++;
    timer->loop_end = timer->latest.in_loop;
    timer->floor.in_iteration = timer->latest.in_iteration;
}

void timer_stop(TraceWalk *walk, bool ends_iteration)
{
    Timer *timer = &walk->timer;
    WatchResult *result = walk->levels[timer->level].result;
    if (ends_iteration)
        finish_iteration(timer);
    timer->level = NO_LEVEL;
    bool is_ample = walk->instructions - timer->start_instructions >= AMPLE_TIMED_INSTRUCTIONS;
    result->timed_runs += is_ample ? AMPLE_RUNS : timer->iterations >= 2;
    if (timer->iterations < 2)
        return;
    double later_iterations = (double)timer->iterations - 1;
    uint32_t whole = timer->loop_end - timer->loop_start;
    result->timed_iterations += timer->iterations - 1;
    result->critical_cycles += timer->critical * later_iterations / (double)timer->iterations;
    result->recurrence_cycles += whole - MIN(whole, timer->longest);
}

void timer_check_budget(TraceWalk *walk)
{
    if (walk->timer.level != NO_LEVEL &&
        walk->instructions - walk->timer.start_instructions >
            walk->levels[walk->timer.level].result->watch->timing_budget)
        timer_stop(walk, false);
}

void timer_next_iteration(TraceWalk *walk, int index)
{
    Timer *timer = &walk->timer;
    const WatchResult *result = walk->levels[index].result;
    if (timer->level == index) {
        finish_iteration(timer);
        if (timer->iterations >= 2 &&
            walk->instructions - timer->start_instructions >= AMPLE_TIMED_INSTRUCTIONS)
            timer_stop(walk, false);
    } else if (timer->level == NO_LEVEL && result->watch->timing_budget &&
               result->timed_runs < AMPLE_RUNS &&
               (result->watch->is_carried || result->is_carried)) {
        timer->level = index;
        timer->floor = timer->latest;
        timer->loop_start = timer->loop_end = timer->latest.in_loop;
        timer->iterations = timer->longest = 0;
        timer->critical = 0;
        timer->start_instructions = walk->instructions;
    }
}

static inline Ready after(Ready ready, uint32_t cycles)
{
    return (Ready){ready.in_iteration + cycles, ready.in_loop + cycles};
}

void timer_order(TraceWalk *walk, uint64_t address)
{
    Timer *timer = &walk->timer;
    if (timer->level == NO_LEVEL)
        return;
    Ready *state = shadow_ready(walk->shadow, address);
    *state = after(later(*state, timer->floor), timer->cycles[LATENCY_LIBRARY_CALL]);
    timer->latest = later(timer->latest, *state);
    timer->registers[abi.integer_results[0]] = timer->registers[abi.float_results[0]] = *state;
}

static bool takes_time(const MicroOp *op)
{
    bool steps = (op->opcode == OP_ADD || op->opcode == OP_SUB) &&
                 op->arguments[1].kind == ARGUMENT_CONSTANT;
    return !steps && op->opcode != OP_COPY && op->opcode != OP_STORE && op->opcode != OP_LOAD &&
           (op->opcode < OP_FLAGS_SUB || op->opcode > OP_CONDITION);
}

static void list_locations(uint64_t set, uint8_t *list, size_t room, uint8_t filler)
{
    set &= ~(UINT64_C(1) << abi.stack_pointer);
    for (size_t i = 0; i < room; i++, set &= set - 1)
        list[i] = set ? __builtin_ctzll(set) : filler;
}

/* One step for all of an instruction's operations: every result waits for every input. */
static TimedStep step_of(const Timer *timer, const LiftedInstruction *lifted)
{
    const Instruction *instruction = &lifted->instruction;
    uint64_t made_from[LOCATION_LIMIT] = {0}, inputs = 0, addresses = 0, results = 0;
    TimedStep step = {0};
    for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
         op++) {
        bool is_access = op->opcode >= OP_LOAD && op->opcode <= OP_FILL_MEMORY;
        bool is_load = op->opcode == OP_LOAD || op->opcode == OP_GATHER;
        uint64_t from = 0;
        for (int i = is_access && !is_load; i < 3; i++) {
            int location = op->arguments[i].location;
            if (op->arguments[i].kind == ARGUMENT_LOCATION)
                from |= location < LOCATION_COUNT ? UINT64_C(1) << location : made_from[location];
        }
        addresses |= is_load ? from : 0;
        from = is_load ? 0 : from;
        if (op->result != LOCATION_NONE)
            made_from[op->result] = from;
        if (op->result < LOCATION_COUNT)
            results |= UINT64_C(1) << op->result;
        if (op->result < LOCATION_COUNT || is_access || op->result == instruction->decider)
            inputs |= from;
        if (takes_time(op) && !lifted->is_free)
            step.cycles = MAX(step.cycles, timer->cycles[op->latency]);
        step.is_constant |= (op->opcode == OP_COPY || op->opcode == OP_STORE) &&
                            op->arguments[is_access].kind == ARGUMENT_CONSTANT;
    }
    list_locations(inputs, step.inputs, sizeof step.inputs, ALWAYS_READY);
    list_locations(addresses, step.addresses, sizeof step.addresses, ALWAYS_READY);
    list_locations(results, step.results, sizeof step.results, NEVER_READ);
    return step;
}

static const TimedStep *steps_of(TraceWalk *walk)
{
    BlockNote *note = walk->note;
    if (note->steps)
        return note->steps;
    const LiftedInstruction *lifted = trace_code_lift(walk->code, note);
    note->steps = g_new(TimedStep, note->block->instruction_count);
    for (int i = 0; i < note->block->instruction_count; i++)
        note->steps[i] = step_of(&walk->timer, &lifted[i]);
    return note->steps;
}

/* Stores `ready` in a range's cells, or raises it to theirs. */
static inline Ready visit_cells(Shadow *shadow, ByteRange range, Ready ready, bool stores)
{
    for (uint64_t at = range.address, end = at + range.size; at < end && !shadow_is_full(shadow);) {
        Ready *cell = shadow_ready(shadow, at);
        for (uint64_t stop = MIN(end, (at | (PAGE_BYTES - 1)) + 1); at < stop; at += CELL_BYTES) {
            if (stores)
                *cell++ = ready;
            else
                ready = later(ready, *cell++);
        }
    }
    return ready;
}

static inline Ready visit_access(Shadow *shadow, const TraceAccess *access, const uint64_t *record,
                                 Ready ready, bool stores)
{
    if (!(access->flags & TOUCH_IS_IRREGULAR))
        return visit_cells(shadow, (ByteRange){record[access->word] + access->offset, access->size},
                           ready, stores);
    ByteRange ranges[MAX_ACCESS_RANGES];
    for (int i = trace_access_ranges(access, record, ranges); i-- > 0;)
        ready = visit_cells(shadow, ranges[i], ready, stores);
    return ready;
}

void timer_block(TraceWalk *walk, const uint64_t *record)
{
    Timer *timer = &walk->timer;
    const TraceBlock *block = walk->note->block;
    const TimedStep *step = steps_of(walk);
    const TraceAccess *access = block->accesses, *end = access + block->access_count;
    Ready *registers = timer->registers, floor = timer->floor, latest = timer->latest,
          ready = floor;
    registers[ALWAYS_READY] = floor;
    for (int i = 0; i < block->instruction_count; i++, step++) {
        ready = later(later(registers[step->inputs[0]], registers[step->inputs[1]]),
                      later(registers[step->inputs[2]], step->is_constant ? timer->branch : floor));
        const TraceAccess *first = access;
        for (; access < end && access->instruction == i; access++) {
            if (!(access->flags & TOUCH_READS))
                continue;
            Ready address = later(registers[step->addresses[0]], registers[step->addresses[1]]);
            uint32_t cycles = timer->cycles[LATENCY_LOAD];
            address.in_iteration += address.in_iteration > floor.in_iteration ? cycles : 0;
            address.in_loop += address.in_loop > floor.in_loop ? cycles : 0;
            ready = visit_access(walk->shadow, access, record, later(ready, address), false);
        }
        ready = after(later(ready, floor), step->cycles);
        for (; first < access; first++)
            if (first->flags & TOUCH_WRITES)
                visit_access(walk->shadow, first, record, ready, true);
        registers[step->results[0]] = registers[step->results[1]] = registers[step->results[2]] =
            ready;
        latest = later(latest, ready);
    }
    timer->latest = latest;
    timer->branch = block->exit == LEAVES_PLAINLY && block->target ? ready : floor;
    const Level *level = &walk->levels[timer->level];
    if (block->last == level->result->watch->exit_test && walk->depth == level->depth)
        timer->floor.in_loop = MAX(floor.in_loop, ready.in_loop);
}

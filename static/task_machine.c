/* The micro-operations, on words that may be unknown. */
#include "static/task_machine.h"

#include "static/abi.h"

#include <string.h>

enum { LONGEST_RUN = 1 << 18 };

/* A call's own code may go on computing with the results of its calls, since that can be put off
 * until after the sync. Another call may not. */
CallId task_machine_use(TaskMachine *machine, const Word *word)
{
    if (!word->source || word->source > machine->history.top->id)
        return word->source;
    history_wait(&machine->history, word->source, 0);
    return 0;
}

bool task_machine_steer(TaskMachine *machine, const Word *word, int size, uint64_t *bits)
{
    if (word->source)
        history_wait(&machine->history, word->source, 0);
    *bits = truncate_to(word->bits[0], size);
    return word->known >= size;
}

Word task_machine_load(TaskMachine *machine, uint64_t address, int size)
{
    Word word = {.known = WORD_BYTES};
    for (int done = 0, length; done < size; done += length) {
        MemoryLine *line = history_line(&machine->history, address + done);
        int offset = (int)((address + done) % LINE_BYTES);
        length = MIN(size - done, LINE_BYTES - offset);
        word.source =
            history_touch(&machine->history, line, address + done, length, TOUCH_READ, word.source);
        for (int i = 0; i < MIN(length, WORD_BYTES - done); i++) {
            ((uint8_t *)word.bits)[done + i] = line->bytes[offset + i];
            if (line->is_unknown[offset + i])
                word.known = MIN(word.known, done + i);
        }
    }
    return word;
}

void task_machine_store(TaskMachine *machine, uint64_t address, int size, const Word *word)
{
    History *history = &machine->history;
    bool is_own = history_is_own_frame(history, address);
    CallId source = is_own ? word->source : task_machine_use(machine, word);
    if (!is_own && history->calls->len > 1 && (address | (uint64_t)size) % (1U << history->shift)) {
        machine->needs_bytes = true;
        return;
    }
    for (int done = 0, length; done < size; done += length) {
        MemoryLine *line = history_line(history, address + done);
        int offset = (int)((address + done) % LINE_BYTES);
        length = MIN(size - done, LINE_BYTES - offset);
        history_touch(history, line, address + done, length, TOUCH_WRITE, source);
        for (int i = 0; i < length; i++) {
            line->is_unknown[offset + i] = done + i >= word->known;
            line->bytes[offset + i] = ((const uint8_t *)word->bits)[(done + i) % WORD_BYTES];
        }
    }
}

static bool steer_run(TaskMachine *machine, const Word *start, const Word *length,
                      uint64_t *address, uint64_t *bytes)
{
    if (!task_machine_steer(machine, start, 8, address) ||
        !task_machine_steer(machine, length, 8, bytes) || *bytes > LONGEST_RUN)
        return false;
    machine->history.clock += (int64_t)*bytes / 8;
    return true;
}

bool task_machine_copy(TaskMachine *machine, const Word *to, const Word *from, const Word *length)
{
    uint64_t target, origin, bytes;
    if (!steer_run(machine, to, length, &target, &bytes) ||
        !task_machine_steer(machine, from, 8, &origin))
        return false;
    bool goes_down = target - origin < bytes;
    for (uint64_t done = 0, size; done < bytes; done += size) {
        size = MIN(bytes - done, 8);
        uint64_t at = goes_down ? bytes - done - size : done;
        Word word = task_machine_load(machine, origin + at, (int)size);
        task_machine_store(machine, target + at, (int)size, &word);
    }
    return true;
}

static Word broadcast(const Word *word, int lane)
{
    Word result = {.known = word->known >= lane ? WORD_BYTES : 0, .source = word->source};
    for (int i = 0; i < WORD_BYTES; i++)
        ((uint8_t *)result.bits)[i] = ((const uint8_t *)word->bits)[i % lane];
    return result;
}

bool task_machine_fill(TaskMachine *machine, const Word *to, const Word *word, int lane,
                       const Word *length)
{
    uint64_t target, bytes;
    if (!steer_run(machine, to, length, &target, &bytes))
        return false;
    Word pattern = broadcast(word, MAX(lane, 1));
    for (uint64_t done = 0; done < bytes; done += WORD_BYTES)
        task_machine_store(machine, target + done, (int)MIN(bytes - done, WORD_BYTES), &pattern);
    return true;
}

/* `count` bytes of a word from `first` on, extended with zeros. */
static Word part_of(const Word *word, int first, int count)
{
    Word part = {.source = word->source, .flags = word->flags};
    count = CLAMP(count, 0, WORD_BYTES - first);
    if (first == 0 && count <= 8)
        part.bits[0] = truncate_to(word->bits[0], count);
    else
        memcpy(part.bits, (const uint8_t *)word->bits + first, count);
    part.known = word->known >= first + count ? WORD_BYTES : MAX(word->known - first, 0);
    return part;
}

/* What a write of one or two bytes leaves in the rest of a register is not meant. */
static Word concatenate(const MicroOp *op, const Word *low, const Word *high)
{
    int lane = MIN(op->lane, WORD_BYTES);
    Word whole = part_of(low, 0, lane);
    memcpy((uint8_t *)whole.bits + lane, high->bits, MIN(op->size, WORD_BYTES) - lane);
    if (low->known >= lane && lane + high->known < op->size)
        whole.known = lane + high->known;
    whole.source = lane < 4 ? low->source : MAX(low->source, high->source);
    return whole;
}

static bool holds(const Word *flags, Condition condition)
{
    return fold_condition(flags->flags, flags->bits[0], flags->bits[1], condition);
}

static Word test_condition(Condition condition, const Word *flags, const Word *carry)
{
    bool is_mixed = condition == CONDITION_BELOW_EQUAL || condition == CONDITION_ABOVE;
    bool is_carry = condition == CONDITION_BELOW || condition == CONDITION_ABOVE_EQUAL;
    const Word *read = is_carry ? carry : flags;
    if (condition == CONDITION_OTHER || !read->flags.size || (is_mixed && !carry->flags.size))
        return (Word){0};
    if (!is_mixed)
        return word_of(holds(read, condition));
    return word_of((holds(carry, CONDITION_BELOW) || holds(flags, CONDITION_EQUAL)) ==
                   (condition == CONDITION_BELOW_EQUAL));
}

static Word fold_lanes(const MicroOp *op, const Word *const given[3])
{
    int lane = op->lane ? MIN(op->lane, 8) : 8;
    bool shifts = op->opcode >= OP_SHIFT_LEFT && op->opcode <= OP_ROTATE_LEFT;
    Word result = {0};
    if (op->opcode == OP_SELECT || op->opcode == OP_SIGN_EXTEND || op->opcode > OP_FLOAT_MUL_SUB)
        return result;
    for (int at = 0; at + lane <= MIN(op->size, WORD_BYTES); at += lane) {
        uint64_t arguments[3], folded;
        for (int i = 0; i < 3; i++) {
            Word part = part_of(given[i], shifts && i == 1 ? 0 : at, lane);
            if (part.known < lane)
                return result;
            arguments[i] = part.bits[0];
        }
        if ((shifts && (op->arguments[1].kind != ARGUMENT_CONSTANT || arguments[1] >= 8U * lane)) ||
            !fold_operation((Operation){op->opcode, lane, lane, 0}, arguments, &folded))
            return result;
        memcpy((uint8_t *)result.bits + at, &folded, lane);
        result.known = at + lane < op->size ? at + lane : WORD_BYTES;
    }
    return result;
}

static Word compute(const MicroOp *op, const Word *const given[3])
{
    Operation operation = {op->opcode, op->size, op->lane, op->condition};
    if (op->opcode >= OP_LANE_COMPARE)
        return (Word){0};
    if (op->opcode == OP_CONDITION)
        return test_condition(op->condition, given[0], given[1]);
    bool resizes = op->opcode == OP_SIGN_EXTEND ||
                   (op->opcode >= OP_INT_TO_FLOAT && op->opcode <= OP_FLOAT_TO_FLOAT);
    if (op->size > 8 || (!resizes && op->lane && op->lane < op->size))
        return fold_lanes(op, given);
    int read = resizes ? op->lane : op->size;
    if (given[0]->known < read || given[1]->known < read || given[2]->known < read)
        return (Word){0};
    uint64_t arguments[3] = {given[0]->bits[0], given[1]->bits[0], given[2]->bits[0]}, folded;
    if (op->opcode >= OP_FLAGS_SUB && op->opcode <= OP_FLAGS_FLOAT)
        return (Word){.bits = {arguments[0], arguments[1]}, .flags = operation};
    return fold_operation(operation, arguments, &folded) ? word_of(folded) : (Word){0};
}

static bool run_access(TaskMachine *machine, const MicroOp *op, const Word *const given[3])
{
    uint64_t address;
    bool is_store = op->opcode == OP_STORE;
    if (op->arguments[is_store ? 2 : 1].kind != ARGUMENT_NONE ||
        !task_machine_steer(machine, given[0], 8, &address))
        return false;
    if (is_store)
        task_machine_store(machine, address, op->size, given[1]);
    else if (op->result != LOCATION_NONE)
        machine->locations[op->result] = task_machine_load(machine, address, op->size);
    return !machine->needs_bytes;
}

static bool run_operation(TaskMachine *machine, const MicroOp *op)
{
    static const Word absent = {.known = WORD_BYTES};
    Word constants[3], result;
    const Word *given[3];
    for (int i = 0; i < 3; i++) {
        const Argument *argument = &op->arguments[i];
        if (argument->kind == ARGUMENT_NONE) {
            given[i] = &absent;
        } else if (argument->kind == ARGUMENT_LOCATION) {
            given[i] = &machine->locations[argument->location];
        } else {
            uint64_t bias = argument->kind == ARGUMENT_IMAGE_ADDRESS ? machine->bias : 0;
            uint64_t sign = argument->value < 0 ? UINT64_MAX : 0;
            constants[i] =
                (Word){.bits = {argument->value + bias, sign, sign, sign}, .known = WORD_BYTES};
            given[i] = &constants[i];
        }
    }
    switch (op->opcode) {
    case OP_LOAD:
    case OP_STORE:
        return run_access(machine, op, given);
    case OP_COPY_MEMORY:
        return task_machine_copy(machine, given[0], given[1], given[2]);
    case OP_FILL_MEMORY:
        return task_machine_fill(machine, given[0], given[1], op->lane, given[2]);
    case OP_GATHER:
    case OP_SCATTER:
    case OP_ORDERED:
    case OP_UNKNOWN:
        return false;
    case OP_COPY:
        result = part_of(given[0], 0, op->size);
        break;
    case OP_EXTRACT:
        result = given[1]->bits[0] < WORD_BYTES
                     ? part_of(given[0], (int)given[1]->bits[0], op->size)
                     : (Word){.source = given[0]->source};
        break;
    case OP_CONCAT:
        result = concatenate(op, given[0], given[1]);
        break;
    case OP_BROADCAST:
        result = broadcast(given[0], MAX(op->lane, 1));
        break;
    default:
        result = compute(op, given);
        for (int i = 0; i < 3; i++) {
            CallId source = given[i]->source ? task_machine_use(machine, given[i]) : 0;
            result.source = MAX(result.source, source);
        }
    }
    if (op->result != LOCATION_NONE)
        machine->locations[op->result] = result;
    return true;
}

bool task_machine_run(TaskMachine *machine, const CfgBlock *block, int first_instruction)
{
    History *history = &machine->history;
    for (int i = first_instruction; i < block->instruction_count; i++) {
        const Instruction *instruction = &block->instructions[i];
        history->code = machine->is_in_function ? instruction->address : history->code;
        history->stack_pointer = machine->locations[abi.stack_pointer].bits[0];
        history->clock++;
        for (int j = 0; j < instruction->op_count; j++)
            if (!run_operation(machine, &instruction->ops[j]))
                return false;
    }
    history->stack_pointer = machine->locations[abi.stack_pointer].bits[0];
    return !machine->needs_bytes;
}

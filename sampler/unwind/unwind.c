/* Unwinds by CFI, and by the frame pointer where there is none.
 *
 * Outer frames can lie beyond the sample's copy of the stack. They change slowly, so they are read
 * from the live thread. That is a later moment: such frames are kept only if every return address
 * follows a call, the first of those calls leads to the sampled frame, and they reach the top; and
 * the registers saved there are not passed on. Failing that, an earlier stack supplies them. */
#include "sampler/unwind/unwind.h"

#include "sampler/process_memory.h"
#include "sampler/unwind/call_site.h"

#include <string.h>

enum {
    FRAME_LIMIT = 1024,
    LIVE_WINDOW_BYTES = 8192,
    LIVE_WINDOW_BELOW = 128, /* saved registers lie just under a return address */
    LIVE_READ_LIMIT = 64,
    WORD = sizeof(uint64_t),
};

#define BIT(number) (1U << (number))

typedef struct {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
} StackBytes;

typedef struct {
    const UnwindTarget *target;
    GArray *frames;
    StackBytes copy, live;
    int live_reads;
    guint copied_frames; /* how many were found before the first live read */
    uint8_t live_buffer[LIVE_WINDOW_BYTES];
} StackWalk;

typedef enum { STEP_CALLER, STEP_OUTERMOST, STEP_FAILED } StepResult;

static const CfiRow frame_pointer_row = {
    .cfa = {.kind = CFI_RULE_VALUE, .base = CFI_FRAME_POINTER, .offset = 2 * WORD},
    .registers =
        {
            [CFI_FRAME_POINTER] = {.kind = CFI_RULE_LOAD,
                                   .base = CFI_BASE_CFA,
                                   .offset = -2 * WORD},
            [CFI_STACK_POINTER] = {.kind = CFI_RULE_VALUE, .base = CFI_BASE_CFA},
            [CFI_PROGRAM_COUNTER] = {.kind = CFI_RULE_LOAD, .base = CFI_BASE_CFA, .offset = -WORD},
        },
};

static bool read_from(const StackBytes *stack, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - stack->address;
    if (stack->size < WORD || offset > stack->size - WORD)
        return false;
    memcpy(word, stack->bytes + offset, WORD);
    return true;
}

static bool read_copied_word(void *context, uint64_t address, uint64_t *word)
{
    return read_from(&((StackWalk *)context)->copy, address, word);
}

static bool read_any_word(void *context, uint64_t address, uint64_t *word)
{
    StackWalk *walk = context;
    if (read_from(&walk->copy, address, word) || read_from(&walk->live, address, word))
        return true;
    if (!walk->target->live_tid || address < walk->copy.address ||
        walk->live_reads == LIVE_READ_LIMIT)
        return false;
    if (walk->live_reads++ == 0)
        walk->copied_frames = walk->frames->len;
    walk->live = (StackBytes){.address = address - LIVE_WINDOW_BELOW, .bytes = walk->live_buffer};
    walk->live.size = process_memory_read(walk->target->live_tid, walk->live.address,
                                          walk->live_buffer, sizeof walk->live_buffer);
    return read_from(&walk->live, address, word);
}

static bool push_frame(StackWalk *walk, uint64_t address, const CfiRegisters *registers)
{
    AddressSpace *space = walk->target->space;
    const Mapping *mapping = address_space_find(space, address);
    if (!mapping && walk->frames->len > 0)
        return false;
    if (mapping && mapping->is_unconfirmed)
        address_space_confirm(space, address, walk->target->live_tid);
    UnwoundFrame frame = {.address = address, .registers = *registers};
    if (mapping) {
        frame.image = mapping->image;
        frame.bias = mapping->bias;
    }
    g_array_append_val(walk->frames, frame);
    return true;
}

static UnwoundFrame *last_frame(const StackWalk *walk)
{
    return &g_array_index(walk->frames, UnwoundFrame, walk->frames->len - 1);
}

static const CfiRow *row_of(const UnwoundFrame *frame)
{
    Binary *binary = stack_frame_binary(frame);
    const CfiRow *row = binary ? cfi_row_at(binary, frame->address - frame->bias) : NULL;
    return row ? row : &frame_pointer_row;
}

static bool is_plausible_caller(const StackWalk *walk)
{
    const UnwoundFrame *caller = last_frame(walk), *callee = caller - 1;
    Binary *binary = stack_frame_binary(caller);
    if (!binary || row_of(callee)->is_signal_frame || row_of(caller)->is_signal_frame)
        return true;
    uint64_t return_address = caller->address + 1 - caller->bias;
    if (walk->frames->len - 1 == walk->copied_frames && stack_frame_binary(callee))
        return call_site_may_reach(binary, return_address, stack_frame_binary(callee),
                                   callee->address - callee->bias);
    return call_site_is_call(binary, return_address);
}

/* Those of the caller's registers that owe nothing to a live read or a guessed rule. */
static CfiRegisters trusted_registers(StackWalk *walk, const CfiRow *row,
                                      const CfiRegisters *callee, const CfiRegisters *caller)
{
    CfiRegisters trusted = {.known = 0};
    uint64_t cfa;
    if (row == &frame_pointer_row)
        return trusted;
    if (walk->live_reads == 0 && last_frame(walk)->registers.known == callee->known)
        return *caller;
    if (!cfi_step(row, &last_frame(walk)->registers, read_copied_word, walk, &cfa, &trusted))
        trusted.known = 0;
    return trusted;
}

static StepResult step(StackWalk *walk, CfiRegisters *registers)
{
    const CfiRow *row = row_of(last_frame(walk));
    /* The dynamic linker's entry point has no CFI, and the ABI's mark: a frame pointer of 0. */
    bool is_entry_point = row == &frame_pointer_row && walk->frames->len > 1 &&
                          stack_frame_binary(last_frame(walk)) &&
                          (registers->known & BIT(CFI_FRAME_POINTER)) &&
                          registers->values[CFI_FRAME_POINTER] == 0;
    if (is_entry_point || row->registers[CFI_PROGRAM_COUNTER].kind == CFI_RULE_UNDEFINED)
        return STEP_OUTERMOST;
    CfiRegisters caller;
    uint64_t cfa;
    if (!cfi_step(row, registers, read_any_word, walk, &cfa, &caller))
        return STEP_FAILED;
    last_frame(walk)->cfa = cfa;
    bool moves_outwards = row->is_signal_frame || cfa > registers->values[CFI_STACK_POINTER];
    if (!moves_outwards || !(caller.known & BIT(CFI_PROGRAM_COUNTER)) ||
        walk->frames->len == FRAME_LIMIT)
        return STEP_FAILED;

    CfiRegisters trusted = trusted_registers(walk, row, registers, &caller);
    if (!push_frame(walk, caller.values[CFI_PROGRAM_COUNTER] - !row->is_signal_frame, &trusted))
        return STEP_FAILED;
    if ((walk->live_reads > 0 || row == &frame_pointer_row) && !is_plausible_caller(walk)) {
        g_array_set_size(walk->frames, walk->frames->len - 1);
        return STEP_FAILED;
    }
    *registers = caller;
    return STEP_CALLER;
}

static bool walk_stack(StackWalk *walk, CfiRegisters registers)
{
    StepResult result;
    do
        result = step(walk, &registers);
    while (result == STEP_CALLER);
    if (result == STEP_FAILED && walk->live_reads > 0)
        g_array_set_size(walk->frames, walk->copied_frames);
    return result == STEP_OUTERMOST;
}

/* Goes on from the frames that are there, provided that they agree with the source's. */
static bool follow_callers(StackWalk *walk, const SampleEvent *sample)
{
    const CfiRegisters none = {.known = 0};
    size_t known = walk->frames->len - 1;
    if (known > sample->caller_count ||
        (known > 0 && last_frame(walk)->address != sample->callers[known - 1] - 1))
        return false;
    for (size_t i = known; i < MIN(sample->caller_count, FRAME_LIMIT); i++) {
        if (!push_frame(walk, sample->callers[i] - 1, &none))
            return false;
    }
    return !sample->callers_are_cut &&
           row_of(last_frame(walk))->registers[CFI_PROGRAM_COUNTER].kind == CFI_RULE_UNDEFINED;
}

bool unwind_sample(const UnwindTarget *target, const SampleEvent *sample, GArray *frames)
{
    const Registers *sampled = &sample->registers;
    CfiRegisters registers = {.known = sample->is_32_bit ? 0 : sampled->known};
    memcpy(registers.values, sampled->values, sizeof sampled->values);
    /* The registers belong with their own ip, which a precise sample's `ip` need not be. */
    bool has_stack = sample->stack && sampled->ip != 0 && !sample->is_32_bit;
    uint64_t ip = has_stack ? sampled->ip : sample->ip;
    registers.values[CFI_PROGRAM_COUNTER] = ip;
    registers.known |= BIT(CFI_PROGRAM_COUNTER);

    StackWalk walk; /* not initialised whole, for the size of its buffer */
    walk.target = target;
    walk.frames = g_array_set_size(frames, 0);
    walk.copy = (StackBytes){sampled->values[CFI_STACK_POINTER], sample->stack, sample->stack_size};
    walk.live = (StackBytes){0};
    walk.live_reads = 0;
    walk.copied_frames = 0;
    push_frame(&walk, ip, &registers);

    bool is_whole = has_stack && walk_stack(&walk, registers);
    if (is_whole)
        stack_history_remember(target->history, frames);
    else if (!has_stack || sample->caller_count > 0)
        is_whole = follow_callers(&walk, sample);
    return is_whole || stack_history_complete(target->history, frames);
}

#include "fuse/probe_hit.h"

#include "binary/cfi.h"
#include "fuse/frame_binding.h"

enum { SPARE_STACK_BYTES = 3072, MOST_STACK_BYTES = 24576, CONTEXT_DEPTH = 3 };

void sighting_update(Sighting *sighting, const Observation *observation, int frame)
{
    g_free(sighting->sample);
    sighting->sample = observation_copy(observation);
    sighting->frame = frame;
}

/* 0 where it is not known. */
static uint64_t stack_pointer_of(const Observation *observation, int frame)
{
    return frame < observation->frame_count &&
                   observation->frames[frame].known_registers >> CFI_STACK_POINTER & 1
               ? observation->frames[frame].registers[CFI_STACK_POINTER]
               : 0;
}

BreakpointRequest sighting_request(const Sighting *sighting, BreakpointKind kind, uint64_t address,
                                   int hit_limit)
{
    const Observation *sample = sighting->sample;
    uint64_t depth = stack_pointer_of(sample, sighting->frame + 1) - sample->stack_address;
    return (BreakpointRequest){.tid = sample->tid,
                               .kind = kind,
                               .address = address,
                               .length = 1,
                               .hit_limit = hit_limit,
                               .stack_bytes =
                                   (int)MIN(depth, MOST_STACK_BYTES) + SPARE_STACK_BYTES};
}

static uint64_t bias_of(const Sighting *sighting)
{
    return sighting->sample->frames[sighting->frame].bias;
}

uint64_t sighting_entry_address(const Sighting *sighting)
{
    const Cfg *cfg = sighting->loop_case->cfg;
    const LoopForest *forest = cfg->forest;
    const Loop *loop = &forest->loops[sighting->loop_case->loop];
    for (int node = forest->dominator[loop->header];
         node >= 0 && loop_contains(forest, loop->parent, node); node = forest->dominator[node]) {
        const CfgBlock *block = &cfg->blocks[node];
        if (forest->loop_of[node] == loop->parent && block->instruction_count > 0 &&
            !block->is_copy)
            return block->instructions[block->instruction_count - 1].address + bias_of(sighting);
    }
    return 0;
}

uint64_t sighting_header_address(const Sighting *sighting)
{
    const Cfg *cfg = sighting->loop_case->cfg;
    const CfgBlock *header = &cfg->blocks[cfg->forest->loops[sighting->loop_case->loop].header];
    return header->instruction_count > 0 && header->instructions[0].length > 0 && !header->is_copy
               ? header->instructions[0].address + bias_of(sighting)
               : 0;
}

static bool read_word(void *memory, uint64_t address, uint64_t *word)
{
    return memory_read_stack(memory, address, sizeof *word, word);
}

/* Returns whether the frames reach the thread's outermost. */
static bool unwind(PlacedHit *placed, const Registers *at_hit)
{
    Observation *observation = &placed->observation;
    Memory memory = observation_memory(observation, false);
    CfiRegisters registers = {.known = at_hit->known}, caller;
    memcpy(registers.values, at_hit->values, sizeof at_hit->values);
    for (uint64_t address = at_hit->ip, cfa; observation->frame_count < HIT_FRAME_LIMIT;) {
        const LoadedImage *image = memory_image_at(&memory, address);
        ObservedFrame *frame = &placed->frames[observation->frame_count++];
        *frame = (ObservedFrame){.binary = image ? image->binary : NULL,
                                 .bias = image ? image->bias : 0,
                                 .known_registers = registers.known & ((1U << REGISTER_COUNT) - 1)};
        frame->address = address - frame->bias;
        memcpy(frame->registers, registers.values, sizeof frame->registers);
        const CfiRow *row = image ? cfi_row_at(image->binary, frame->address) : NULL;
        if (row && row->registers[CFI_PROGRAM_COUNTER].kind == CFI_RULE_UNDEFINED)
            return true;
        if (!row || !cfi_step(row, &registers, read_word, &memory, &cfa, &caller) ||
            !(caller.known >> CFI_PROGRAM_COUNTER & 1))
            return false;
        registers = caller;
        address = caller.values[CFI_PROGRAM_COUNTER] - 1;
    }
    return false;
}

/* A function that is called from several lines of one caller has one context there. */
static bool has_same_callers(const PlacedHit *placed, const Sighting *sighting)
{
    for (int up = 1; up <= CONTEXT_DEPTH && placed->frame + up < placed->observation.frame_count &&
                     sighting->frame + up < sighting->sample->frame_count;
         up++) {
        const ObservedFrame *found = &placed->frames[placed->frame + up],
                            *wanted = &sighting->sample->frames[sighting->frame + up];
        if (found->binary != wanted->binary ||
            (found->binary && binary_function_at(found->binary, found->address) !=
                                  binary_function_at(wanted->binary, wanted->address)))
            return false;
    }
    return true;
}

static HitPlace find_loop(PlacedHit *placed, bool is_whole, const Sighting *sighting)
{
    const Cfg *cfg = sighting->loop_case->cfg;
    const Observation *observation = &placed->observation;
    for (int i = 0; i < observation->frame_count; i++) {
        const ObservedFrame *frame = &placed->frames[i];
        int node = frame->binary == cfg->binary ? cfg_block_at(cfg, frame->address, NULL) : -1;
        placed->frame = i;
        if (node >= 0 && has_same_callers(placed, sighting))
            return loop_contains(cfg->forest, sighting->loop_case->loop, node) ? HIT_IN_LOOP
                                                                               : HIT_IN_FUNCTION;
        is_whole |= node >= 0;
    }
    uint64_t loop_stack = stack_pointer_of(sighting->sample, sighting->frame);
    bool is_past_loop =
        loop_stack && stack_pointer_of(observation, observation->frame_count - 1) > loop_stack;
    return is_whole || is_past_loop ? HIT_ELSEWHERE : HIT_UNPLACED;
}

void hit_place(PlacedHit *placed, const BreakpointHit *hit, bool is_data, const Sighting *sighting)
{
    Observation *observation = &placed->observation;
    *observation = *sighting->sample;
    observation->time_ns = hit->time_ns;
    observation->seconds = 0;
    observation->frames = placed->frames;
    observation->frame_count = 0;
    observation->stack_address = hit->registers.values[CFI_STACK_POINTER];
    observation->stack = hit->stack;
    observation->stack_size = hit->stack_size;
    bool is_whole = unwind(placed, &hit->registers);
    placed->frames[0].address -= is_data;
    placed->place = find_loop(placed, is_whole, sighting);
}

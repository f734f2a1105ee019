#include "fuse/probe_touch.h"

#include "fuse/frame_binding.h"

Counters counters_of(const Inquiry *inquiry)
{
    Instance *instance = inquiry->analysis->instance;
    Counters counters = {0};
    for (ValueId phi = instance->values.begin;
         phi < instance->values.end && graph_phi_loop(inquiry->graph, phi) == instance->loop &&
         counters.count < MAX_COUNTERS;
         phi++) {
        if (!graph_value(inquiry->graph, phi)->is_live)
            continue;
        const Induction *induction = instance_induction(instance, phi);
        if (induction->is_induction && !induction->step.count && induction->step.constant) {
            counters.phis[counters.count] = phi;
            counters.steps[counters.count++] = induction->step.constant;
        }
    }
    return counters;
}

static bool is_at(const Graph *graph, const AccessSite *site, const ObservedFrame *frame)
{
    CodeAddress code = graph_code_address(graph, site->point.block, site->point.instruction);
    const CfgBlock *block = graph->outline->blocks[site->point.block].code;
    return block && code.binary == frame->binary && frame->address >= code.address &&
           frame->address < code.address + block->instructions[site->point.instruction].length;
}

/* Returns how many sites the instruction has. One that reads and writes is named by its store. */
static int find_sites(Touch *touch, const Inquiry *inquiry, const ObservedFrame *deep_frame,
                      uint64_t address)
{
    const GArray *sites = inquiry->analysis->sites;
    int found = 0;
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *site = site_at(sites, i);
        bool is_here = site->point.block == touch->point.block &&
                       site->point.instruction == touch->point.instruction;
        if (!site->value ||
            !(is_here || (site->is_anywhere && is_at(inquiry->graph, site, deep_frame))))
            continue;
        /* A routine that copies has two sites, and only their extents tell which was hit. */
        bool is_routine = graph_value(inquiry->graph, site->value)->op.size == 0;
        if (is_routine &&
            !intervals_meet(site->bytes, (Interval){(int64_t)address, (int64_t)address}))
            continue;
        found++;
        touch->reads |= !site->is_write;
        touch->writes |= site->is_write;
        if (touch->site == NO_SITE || site->is_write) {
            touch->site = i;
            touch->is_fixed = site->is_fixed || site->is_local;
            touch->reduction = site->reduction;
        }
    }
    return found;
}

static void find_direction(Touch *touch, ModelCache *models, const ObservedFrame *frame)
{
    int index;
    const CfgBlock *code = frame_block(models, frame, &index);
    const Instruction *instruction = code ? &code->instructions[index] : NULL;
    for (int i = 0; instruction && i < instruction->op_count; i++) {
        touch->reads |= instruction->ops[i].opcode == OP_LOAD;
        touch->writes |= instruction->ops[i].opcode == OP_STORE;
    }
}

static bool is_restartable(const Graph *graph, Point point)
{
    const CfgBlock *code = graph->outline->blocks[point.block].code;
    if (!code || point.instruction >= code->instruction_count)
        return false;
    const Instruction *instruction = &code->instructions[point.instruction];
    for (int i = 0; i < instruction->op_count; i++)
        if (instruction->ops[i].opcode >= OP_GATHER && instruction->ops[i].opcode <= OP_FILL_MEMORY)
            return true;
    return false;
}

static void read_counters(TracedTouch *traced, const Graph *graph, const Counters *counters,
                          const Observation *observation, int frame, Point point)
{
    const ObservedFrame *registers = &observation->frames[frame];
    /* Memory that is read now would give a later iteration. */
    g_auto(Memory) memory = observation_memory(observation, false);
    g_autoptr(Binding) binding =
        binding_new(graph, &memory, point, registers->registers, registers->known_registers);
    for (int i = 0; i < counters->count; i++) {
        uint64_t bits;
        if (!binding_value(binding, counters->phis[i], &bits))
            continue;
        traced->counters[i] = (int64_t)bits;
        traced->known_counters |= 1U << i;
    }
}

bool touch_trace(TracedTouch *traced, const Inquiry *inquiry, const Counters *counters,
                 const PlacedHit *placed, uint64_t address)
{
    const Graph *graph = inquiry->graph;
    Touch *touch = &traced->touch;
    *traced = (TracedTouch){.touch.site = NO_SITE};
    int frame = frame_locate(graph, &placed->observation, placed->frame, &touch->point);
    if (frame < 0)
        return false;
    Point after = {touch->point.block, touch->point.instruction + (frame == 0)};
    read_counters(traced, graph, counters, &placed->observation, frame, after);
    int found = find_sites(touch, inquiry, &placed->frames[0], address);
    /* A gather, a scatter or a repeated move may trap before it has ended. */
    if (frame == 0 && is_restartable(graph, after)) {
        traced->is_vague = found > 0;
        touch->point = after;
        found += find_sites(touch, inquiry, &placed->frames[0], address);
    }
    if (found == 0) {
        find_direction(touch, inquiry->models, &placed->frames[0]);
        traced->is_vague = placed->frames[0].binary != placed->frames[placed->frame].binary;
    } else if (frame > 0 && touch->reads && touch->writes) {
        touch->reads = touch->writes = false;
        find_direction(touch, inquiry->models, &placed->frames[0]);
    }
    return touch->reads || touch->writes;
}

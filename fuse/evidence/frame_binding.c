/* A frame's registers bind the values of its function's graph. Arguments that it no longer holds
 * are evaluated in its callers' graphs, a few frames up. */
#include "fuse/evidence/frame_binding.h"

#include "sampler/process_memory.h"

Memory observation_memory(const Observation *observation, bool may_read)
{
    return (Memory){
        .stack_address = observation->stack_address,
        .stack = observation->stack,
        .stack_size = observation->stack_size,
        .images = observation->images,
        .image_count = observation->image_count,
        .reader = may_read && observation->is_live ? process_memory_read : NULL,
        .source = observation->tid,
    };
}

static void *place_after(uint8_t **end, const void *data, size_t size)
{
    void *start = *end;
    if (size)
        memcpy(start, data, size);
    *end += size;
    return start;
}

Observation *observation_copy(const Observation *observation)
{
    size_t frames = observation->frame_count * sizeof(ObservedFrame);
    size_t images = observation->image_count * sizeof(LoadedImage);
    uint8_t *end = g_malloc(sizeof *observation + frames + images + observation->stack_size);
    Observation *copy = place_after(&end, observation, sizeof *observation);
    copy->frames = place_after(&end, observation->frames, frames);
    copy->images = place_after(&end, observation->images, images);
    copy->stack = place_after(&end, observation->stack, observation->stack_size);
    return copy;
}

static bool locate_in(const Graph *graph, int context, const ObservedFrame *frame, Point *point)
{
    const Cfg *cfg = graph->inlined->contexts[context].cfg;
    int instruction,
        node = cfg->binary == frame->binary ? cfg_block_at(cfg, frame->address, &instruction) : -1;
    if (node < 0 ||
        graph->inlined->forest->position[inlined_block(graph->inlined, context, node)] < 0)
        return false;
    *point = (Point){inlined_block(graph->inlined, context, node), instruction};
    return true;
}

/* A tail call leaves no frame, so the callee may be several copies down. */
static bool is_called_from(const InlinedCfg *inlined, int context, int block)
{
    while (inlined->contexts[context].call_block != block &&
           inlined->contexts[context].is_tail_call)
        context = inlined->contexts[context].parent;
    return inlined->contexts[context].call_block == block;
}

/* Finds a frame in a graph, and follows the frames inside it into the callees that the graph has
 * copies of. Returns the innermost such frame, or -1. */
static int frame_locate(const Graph *graph, const Observation *observation, int frame, Point *point)
{
    const InlinedCfg *inlined = graph->inlined;
    if (graph->problem || !locate_in(graph, 0, &observation->frames[frame], point))
        return -1;
    for (int context = 1; frame > 0 && context < inlined->context_count; context++)
        if (is_called_from(inlined, context, point->block) &&
            observation->frames[frame - 1].known_registers &&
            locate_in(graph, context, &observation->frames[frame - 1], point))
            frame--;
    return frame;
}

static Binding *bind_at(const Graph *graph, Point point, const ObservedFrame *frame, Memory *memory)
{
    return frame->known_registers
               ? binding_new(graph, memory, point, frame->registers, frame->known_registers)
               : NULL;
}

static void inherit_arguments(ModelCache *models, Binding *binding, const Cfg *callee,
                              const Observation *observation, int frame, int callers)
{
    if (callers == 0 || frame >= observation->frame_count || !observation->frames[frame].binary)
        return;
    const ObservedFrame *caller = &observation->frames[frame];
    const Cfg *cfg = model_cache_function(models, caller->binary, caller->address);
    if (!cfg)
        return;
    int instruction, node = cfg_block_at(cfg, caller->address, &instruction);
    const Callee *called = &cfg->blocks[MAX(node, 0)].callee;
    bool is_imported =
        !called->address && called->name && g_strcmp0(called->name, callee->symbol->name) == 0;
    if (node < 0 || (!is_imported &&
                     (called->address != callee->symbol->address || cfg->binary != callee->binary)))
        return;
    const Graph *graph =
        model_graph(model_cache_get(models, cfg, observation->images, observation->image_count));
    Point point;
    if (graph->problem || !locate_in(graph, 0, caller, &point))
        return;
    g_autoptr(Binding) outer = bind_at(graph, point, caller, binding_memory(binding));
    if (!outer)
        return;
    inherit_arguments(models, outer, cfg, observation, frame + 1, callers - 1);
    binding_inherit(binding, outer);
}

Binding *frame_bind(ModelCache *models, const Graph *graph, const Observation *observation,
                    int frame, Memory *memory, int callers)
{
    Point point;
    int innermost = frame_locate(graph, observation, frame, &point);
    Binding *binding =
        innermost < 0 ? NULL : bind_at(graph, point, &observation->frames[innermost], memory);
    if (binding)
        inherit_arguments(models, binding, graph->inlined->contexts[0].cfg, observation, frame + 1,
                          callers);
    return binding;
}

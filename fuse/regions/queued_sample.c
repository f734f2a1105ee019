/* Copies an unwound sample out of its ring. */
#include "fuse/regions/queued_sample.h"

#include <string.h>

G_STATIC_ASSERT((int)REGISTER_COUNT == (int)LOCATION_GENERAL_COUNT);

static ObservedFrame observe_frame(const UnwoundFrame *frame, bool with_values)
{
    Binary *binary = stack_frame_binary(frame);
    uint64_t bias = binary ? frame->bias : 0;
    ObservedFrame observed = {.binary = binary, .bias = bias, .address = frame->address - bias};
    if (with_values) {
        memcpy(observed.registers, frame->registers.values, sizeof observed.registers);
        observed.known_registers = frame->registers.known & ((1U << REGISTER_COUNT) - 1);
    }
    return observed;
}

QueuedSample *queued_sample_new(const Event *event, Process *process, const GArray *frames,
                                bool with_values)
{
    QueuedSample *sample = g_new0(QueuedSample, 1);
    ObservedFrame *observed = g_new(ObservedFrame, frames->len);
    sample->images = g_new(const Image *, frames->len);
    for (guint i = 0; i < frames->len; i++) {
        const UnwoundFrame *frame = &g_array_index(frames, UnwoundFrame, i);
        observed[i] = observe_frame(frame, with_values);
        sample->images[i] = frame->image;
    }
    size_t stack_size = with_values ? event->sample.stack_size : 0;
    sample->jit_map = process->jit_map ? jit_map_ref(process->jit_map) : NULL;
    sample->liveness = g_atomic_rc_box_acquire(process->liveness);
    sample->loaded_images = process_loaded_images(process);
    sample->group = process->group;
    sample->branch_count = event->sample.branch_count;
    sample->branches = g_memdup2(event->sample.branches, sample->branch_count * sizeof(Branch));
    sample->cost = (Cost){event->sample.seconds, 1 + event->sample.repeats, event->sample.cycles,
                          event->sample.instructions, event->sample.cache_misses};
    sample->bytes = sizeof *sample + frames->len * sizeof *observed + stack_size;
    sample->observation = (Observation){
        .pid = event->pid,
        .tid = event->tid,
        .time_ns = event->time_ns,
        .seconds = event->sample.seconds,
        .frames = observed,
        .frame_count = (int)frames->len,
        .stack_address = event->sample.registers.values[CFI_STACK_POINTER],
        .stack = g_memdup2(event->sample.stack, stack_size),
        .stack_size = stack_size,
        .images = (const LoadedImage *)sample->loaded_images->data,
        .image_count = (int)sample->loaded_images->len,
    };
    return sample;
}

void queued_sample_free(QueuedSample *sample)
{
    g_free((void *)sample->observation.frames);
    g_free((void *)sample->observation.stack);
    g_free((void *)sample->images);
    g_free(sample->branches);
    jit_map_unref(sample->jit_map);
    g_atomic_rc_box_release(sample->liveness);
    g_array_unref(sample->loaded_images);
    g_free(sample);
}

/* Keeps a process's breakpoints in step with its libraries and with the checkpoints. */
#include "trace/live/inspected.h"

#include "trace/snapshot/family.h"

bool placement_stops_at(const Placement *placement, uint64_t address)
{
    const Checkpoint *checkpoint = placement->checkpoint;
    return checkpoint->kind == CHECK_AT_ENTRY
               ? addresses_have(checkpoint->shape->entries, address - placement->bias)
               : checkpoint->kind != CHECK_NOTHING &&
                     address == checkpoint->address + placement->bias;
}

void inspected_give_up_here(Inspected *inspected, const char *gap)
{
    uint64_t address = snapshot_program_counter(inspected->process);
    for (guint i = 0; i < inspected->placements->len; i++) {
        const Placement *placement = inspected->placements->pdata[i];
        if (checkpoint_is_traced(placement->checkpoint) &&
            (placement_stops_at(placement, address) ||
             address == placement->checkpoint->address + placement->bias))
            checkpoint_give_up(placement->checkpoint, gap);
    }
}

void inspected_plant(const Inspected *inspected)
{
    for (guint i = 0; i < inspected->placements->len; i++) {
        Placement *placement = inspected->placements->pdata[i];
        Checkpoint *checkpoint = placement->checkpoint;
        if (placement->planted == checkpoint->kind || checkpoint->kind == CHECK_NOTHING)
            continue;
        placement->planted = checkpoint->kind;
        const GArray *entries =
            checkpoint->kind == CHECK_AT_ENTRY ? checkpoint->shape->entries : NULL;
        for (guint j = 0; j < (entries ? entries->len : 1); j++) {
            uint64_t address = entries ? g_array_index(entries, uint64_t, j) : checkpoint->address;
            if (!family_plant(inspected->process, address + placement->bias))
                checkpoint_give_up(checkpoint, "no breakpoint could be set in it");
        }
    }
}

static Placement *placement_of(Inspected *inspected, Checkpoint *checkpoint, uint64_t bias)
{
    for (guint i = 0; i < inspected->placements->len; i++)
        if (((Placement *)inspected->placements->pdata[i])->checkpoint == checkpoint)
            return inspected->placements->pdata[i];
    Placement *placement =
        g_memdup2(&(Placement){.checkpoint = checkpoint, .bias = bias}, sizeof *placement);
    g_ptr_array_add(inspected->placements, placement);
    return placement;
}

void inspected_update_target(Inspected *inspected)
{
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(FreeInstruction));
    target_update(inspected->target, inspected->images, none);
    for (guint i = 0; i < inspected->placements->len; i++) {
        Placement *placement = inspected->placements->pdata[i];
        if (placement->watch || !checkpoint_is_traced(placement->checkpoint))
            continue;
        placement->watch = target_watch(inspected->target, &placement->checkpoint->request);
        if (placement->watch)
            placement->watch->is_wanted = true;
        const GArray *loads = placement->checkpoint->steering_loads;
        for (guint j = 0; loads && j < loads->len; j++)
            trace_code_set_steering(inspected->target->code,
                                    g_array_index(loads, uint64_t, j) + placement->bias);
    }
}

void inspected_scan(Inspected *inspected)
{
    const InspectorOptions *options = inspected->options;
    g_clear_pointer(&inspected->images, g_array_unref);
    GArray *images = inspected->images =
        options->list_images(options->context, snapshot_pid(inspected->process));
    for (guint i = 0; i < images->len && !inspected->loader_hook; i++) {
        const LoadedImage *image = &g_array_index(images, LoadedImage, i);
        const Symbol *hook = binary_export(image->binary, "_dl_debug_state");
        if (hook && family_plant(inspected->process, hook->address + image->bias))
            inspected->loader_hook = hook->address + image->bias;
    }
    if (!images->len || (inspected->loader_hook && inspected->early_changes-- > 0))
        return;
    options->meet(options->context, images);
    Memory layout = {.images = (const LoadedImage *)images->data, .image_count = (int)images->len};
    for (guint i = 0; i < options->checkpoints->len; i++) {
        Checkpoint *checkpoint = options->checkpoints->pdata[i];
        uint64_t bias;
        if (!memory_bias(&layout, checkpoint->binary, &bias))
            continue;
        Placement *placement = placement_of(inspected, checkpoint, bias);
        placement->planted = CHECK_NOTHING; /* its library may have been loaded afresh */
        if (placement->bias != bias)
            checkpoint_give_up(checkpoint, "its library was loaded again at another address");
    }
    inspected_plant(inspected);
    if (inspected->target)
        inspected_update_target(inspected);
}

/* Follows forks, execs, exits and mappings. */
#include "fuse/regions/process_table.h"

struct ProcessTable {
    ImageCache *images;
    GHashTable *processes; /* pid -> Process */
};

static void process_free(void *data)
{
    Process *process = data;
    g_atomic_int_set(&process->liveness->is_live, false);
    g_atomic_rc_box_release(process->liveness);
    g_hash_table_unref(process->threads);
    address_space_free(process->space);
    stack_history_free(process->history);
    jit_map_unref(process->jit_map);
    g_clear_pointer(&process->images, g_array_unref);
    g_free(process);
}

ProcessTable *process_table_new(bool is_live, FileOpener opener)
{
    ProcessTable *table = g_new(ProcessTable, 1);
    table->images = image_cache_new(is_live, opener);
    table->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
    return table;
}

void process_table_free(ProcessTable *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->processes);
    image_cache_free(table->images);
    g_free(table);
}

guint process_table_count(const ProcessTable *table)
{
    return g_hash_table_size(table->processes);
}

Process *process_table_find(const ProcessTable *table, pid_t pid)
{
    return g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));
}

/* Replaces whatever had this pid before. */
static Process *start_process(ProcessTable *table, pid_t pid, const Process *parent)
{
    Process *process = g_new(Process, 1);
    *process = (Process){.pid = pid,
                         .group = NO_GROUP,
                         .executable = parent ? parent->executable : NULL,
                         .threads = g_hash_table_new(NULL, NULL),
                         .space = address_space_new(parent ? parent->space : NULL),
                         .history = stack_history_new(),
                         .liveness = g_atomic_rc_box_new(ProcessLife)};
    process->liveness->is_live = true;
    g_hash_table_add(process->threads, GINT_TO_POINTER(pid));
    g_hash_table_insert(table->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static void map(ProcessTable *table, Process *process, const Event *event)
{
    const Image *image = image_cache_get(table->images, event);
    address_space_map(process->space, &event->mapping, image);
    if (image && !process->executable)
        process->executable = image->path;
}

static Process *end_thread(ProcessTable *table, Process *process, pid_t tid)
{
    g_hash_table_remove(process->threads, GINT_TO_POINTER(tid));
    if (g_hash_table_size(process->threads) > 0)
        return process;
    g_hash_table_remove(table->processes, GINT_TO_POINTER(process->pid));
    return NULL;
}

Process *process_table_apply(ProcessTable *table, const Event *event)
{
    Process *process = process_table_find(table, event->pid);
    if (event->kind == EVENT_NAME && event->name.is_exec)
        return start_process(table, event->pid, NULL);
    if (event->kind == EVENT_FORK && event->pid == event->tid)
        return start_process(table, event->pid, process_table_find(table, event->fork.parent_pid));
    if (event->kind == EVENT_EXIT)
        return process ? end_thread(table, process, event->tid) : NULL;
    if (event->kind != EVENT_SAMPLE && event->kind != EVENT_MAPPING && event->kind != EVENT_FORK)
        return process;

    if (!process)
        process = start_process(table, event->pid, NULL);
    if (event->kind == EVENT_MAPPING)
        map(table, process, event);
    else if (event->kind == EVENT_FORK || !event->sample.in_kernel)
        g_hash_table_add(process->threads, GINT_TO_POINTER(event->tid));
    return process;
}

bool process_note_sample(Process *process, const Event *event)
{
    enum { PERIODS = 6 }; /* enough for threads that get only part of a processor each */
    if (event->tid != process->sampled_tid)
        process->other_sampled_ns = process->sampled_ns;
    process->sampled_tid = event->tid;
    process->sampled_ns = event->time_ns;
    double period_ns = event->sample.seconds * 1e9 / (double)(1 + event->sample.repeats);
    return process->other_sampled_ns > 0 &&
           (double)event->time_ns - (double)process->other_sampled_ns < PERIODS * period_ns;
}

static int compare_sequences(const void *first, const void *second)
{
    uint64_t left = ((const Mapping *)first)->sequence, right = ((const Mapping *)second)->sequence;
    return (left > right) - (left < right);
}

static GArray *list_images(const AddressSpace *space)
{
    GArray *images = g_array_new(false, false, sizeof(LoadedImage));
    g_autoptr(GArray) mappings = g_array_copy(space->mappings);
    g_array_sort(mappings, compare_sequences);
    LoadedImage *last = NULL;
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);
        if (!mapping->image || !mapping->image->binary)
            continue;
        LoadedImage image = {mapping->image->binary, mapping->bias, mapping->start, mapping->end};
        if (last && last->binary == image.binary && last->bias == image.bias) {
            last->start = MIN(last->start, image.start);
            last->end = MAX(last->end, image.end);
        } else {
            g_array_append_val(images, image);
            last = &g_array_index(images, LoadedImage, images->len - 1);
        }
    }
    return images;
}

GArray *process_loaded_images(Process *process)
{
    if (!process->images || process->images_version != process->space->version) {
        g_clear_pointer(&process->images, g_array_unref);
        process->images = list_images(process->space);
        process->images_version = process->space->version;
    }
    return g_array_ref(process->images);
}

/* A sample belongs to the step that its thread was working on at that time. */
#include "fuse/threads/sample_log.h"

#include "binary/dwarf/debug_info.h"
#include "fuse/source/runtime_library.h"
#include "fuse/threads/footprint.h"
#include "sampler/sync/sync_library.h"

#include <string.h>

enum { SAMPLE_LIMIT = 1 << 16, PROCESS_LIMIT = 1 << 10 };

typedef struct {
    uint64_t time_ns;
    float seconds;
    int tid, node;
    Footprint footprint;
} KeptSample;

struct SampleLog {
    FootprintReader *footprints;
    GArray *samples;
    guint64 seen;
    guint stride;       /* one sample in so many is kept */
    GHashTable *images; /* arrays of LoadedImage, by pid */
};

SampleLog *sample_log_new(void)
{
    SampleLog *log = g_new0(SampleLog, 1);
    log->footprints = footprint_reader_new();
    log->samples = g_array_new(FALSE, FALSE, sizeof(KeptSample));
    log->stride = 1;
    log->images = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return log;
}

void sample_log_free(SampleLog *log)
{
    footprint_reader_free(log->footprints);
    g_array_unref(log->samples);
    g_hash_table_unref(log->images);
    g_free(log);
}

static void keep_images(SampleLog *log, const Observation *observation)
{
    GArray *images = g_hash_table_lookup(log->images, GINT_TO_POINTER(observation->pid));
    if (!images && g_hash_table_size(log->images) < PROCESS_LIMIT) {
        images = g_array_new(FALSE, FALSE, sizeof(LoadedImage));
        g_hash_table_insert(log->images, GINT_TO_POINTER(observation->pid), images);
    }
    if (images)
        g_array_append_vals(g_array_set_size(images, 0), observation->images,
                            observation->image_count);
}

static void thin_out(SampleLog *log)
{
    KeptSample *samples = (KeptSample *)log->samples->data;
    for (guint i = 0; i < SAMPLE_LIMIT / 2; i++) {
        /* Keeps two of every four, since every other one would lose one of two threads whose
         * samples alternate. */
        samples[i] = samples[2 * i + i % 2];
        samples[i].seconds *= 2;
    }
    g_array_set_size(log->samples, SAMPLE_LIMIT / 2);
    log->stride *= 2;
}

/* The first caller outside the system's libraries decides. */
static bool is_in_synchronisation(const Observation *observation)
{
    for (int i = 0; i < observation->frame_count && observation->frames[i].binary; i++) {
        const char *path = binary_path(observation->frames[i].binary);
        RuntimeKind kind = runtime_library_kind(path);
        if (kind == RUNTIME_OPENMP || strstr(path, SYNC_LIBRARY_NAME))
            return true;
        if (kind == RUNTIME_NONE)
            break;
    }
    return false;
}

void sample_log_add(SampleLog *log, const PlacedSample *sample)
{
    const Observation *observation = sample->observation;
    keep_images(log, observation);
    bool is_work = !is_in_synchronisation(observation);
    Footprint footprint =
        is_work ? footprint_read(log->footprints, observation) : (Footprint){.is_spinning = true};
    if (log->seen++ % log->stride != 0)
        return;
    KeptSample kept = {sample->time_ns, (float)sample->seconds * (float)log->stride, sample->tid,
                       is_work ? sample->node : -1, footprint};
    g_array_append_val(log->samples, kept);
    if (log->samples->len == SAMPLE_LIMIT)
        thin_out(log);
}

static const LoadedImage *image_at(const GArray *images, uint64_t address)
{
    for (guint i = 0; images && i < images->len; i++) {
        const LoadedImage *image = &g_array_index(images, LoadedImage, i);
        if (image->binary && binary_contains(image->binary, address - image->bias))
            return image;
    }
    return NULL;
}

static const char *intern_symbol(const Symbol *symbol)
{
    g_autofree char *name = symbol && symbol->name ? symbol_demangle(symbol->name) : NULL;
    return g_intern_string(name);
}

static void name_call(Stretch *stretch, Binary *binary, uint64_t address)
{
    size_t count;
    const SourceFrame *frames = debug_frames(binary, address, &count);
    while (count > 1 && runtime_is_library_source(frames[count - 1].file))
        count--;
    if (count > 0) {
        stretch->function = g_intern_string(frames[count - 1].function);
        stretch->file = g_intern_string(frames[count - 1].file);
        stretch->line = frames[count - 1].line;
    }
    if (!stretch->function)
        stretch->function = intern_symbol(binary_function_at(binary, address));
    if (!stretch->function) {
        g_autofree char *library = g_path_get_basename(binary_path(binary));
        g_autofree char *name = g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", library, address);
        stretch->function = g_intern_string(name);
    }
}

static Stretch name_stretch(const SampleLog *log, const StretchKey *key)
{
    const GArray *images = g_hash_table_lookup(log->images, GINT_TO_POINTER(key->pid));
    const LoadedImage *code = image_at(images, key->site), *data = image_at(images, key->lock);
    Stretch stretch = {0};
    if (code)
        name_call(&stretch, code->binary, key->site - code->bias);
    if (key->lock && data)
        stretch.lock = intern_symbol(binary_object_at(data->binary, key->lock - data->bias));
    if (key->lock && !stretch.lock)
        stretch.lock = g_intern_static_string("");
    return stretch;
}

/* HotSpot's code for a contended `synchronized`. */
static bool enters_monitor(const char *function)
{
    return function && (g_str_has_prefix(function, "ObjectMonitor::EnterI") ||
                        g_str_has_prefix(function, "ObjectMonitor::ReenterI"));
}

static void mark_monitor_waits(ThreadTrace *trace)
{
    for (guint i = 0; i < trace->steps->len; i++) {
        TraceStep *step = &g_array_index(trace->steps, TraceStep, i);
        if ((step->kind == STEP_WAIT || step->kind == STEP_TIMEOUT) &&
            enters_monitor(g_array_index(trace->stretches, Stretch, step->stretch).function))
            step->flags |= STEP_AWAITS_LOCK;
    }
}

/* Each thread's steps that work, in order, by tid. */
static GHashTable *index_steps(const ThreadTrace *trace)
{
    GHashTable *index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < trace->steps->len; i++) {
        TraceStep *step = &g_array_index(trace->steps, TraceStep, i);
        void *tid = GINT_TO_POINTER(g_array_index(trace->threads, TracedThread, step->thread).tid);
        if (!g_hash_table_contains(index, tid))
            g_hash_table_insert(index, tid, g_ptr_array_new());
        if (step->work > 0)
            g_ptr_array_add(g_hash_table_lookup(index, tid), step);
    }
    return index;
}

static int compare_time_with_step(const void *time, const void *entry)
{
    const TraceStep *step = *(TraceStep *const *)entry;
    double when = *(const double *)time;
    return (when > step->end) - (when < step->end - step_length(step));
}

static StretchCost *cost_of(GHashTable *indexes, GArray *costs, int stretch, int region)
{
    void *key = GSIZE_TO_POINTER((gsize)stretch << 32 | (guint)region), *index;
    if (!g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
        index = GUINT_TO_POINTER(costs->len);
        g_hash_table_insert(indexes, key, index);
        g_array_append_vals(costs, &(StretchCost){.stretch = stretch, .region = region}, 1);
    }
    return &g_array_index(costs, StretchCost, GPOINTER_TO_UINT(index));
}

void sample_log_finish(SampleLog *log, const Lanes *lanes, Recorder *recorder, ThreadTrace *trace)
{
    for (guint i = 0; i < lanes->stretches->len; i++) {
        Stretch stretch = name_stretch(log, lanes->stretches->pdata[i]);
        g_array_append_val(trace->stretches, stretch);
    }
    mark_monitor_waits(trace);
    g_autoptr(GHashTable) steps_by_tid = index_steps(trace);
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < log->samples->len; i++) {
        const KeptSample *sample = &g_array_index(log->samples, KeptSample, i);
        const GPtrArray *steps = g_hash_table_lookup(steps_by_tid, GINT_TO_POINTER(sample->tid));
        /* Where there are edges, the library has already kept the runtimes' time apart. */
        if (!steps || steps->len == 0 || (sample->node < 0 && trace->facts.has_edges))
            continue;
        double time = lanes_time(lanes, sample->time_ns);
        TraceStep *const *step =
            bsearch(&time, steps->pdata, steps->len, sizeof(void *), compare_time_with_step);
        if (!step)
            continue;
        int region = sample->node < 0 ? 0 : (int)recorder_region_of(recorder, 0, sample->node);
        StretchCost *cost = cost_of(indexes, trace->costs, (int)(*step)->stretch, region);
        cost->seconds += sample->seconds;
        cost->spinning_seconds += sample->footprint.is_spinning ? sample->seconds : 0;
        cost->sharing_seconds += sample->footprint.is_sharing ? sample->seconds : 0;
    }
}

/* Each slice is one complete event on its thread's track. */
#include "cli/threads/perfetto.h"

#include "cli/output.h"

#include "cli/document.h"

#include <math.h>

static int append_text(const char *bytes, size_t size, void *text)
{
    g_string_append_len(text, bytes, (gssize)size);
    return 0;
}

/* One at a time, since a document of them all would take ten times the memory. */
static void append_event(GString *text, json_t *event)
{
    g_string_append(text, text->str[text->len - 1] == '[' ? "\n" : ",\n");
    json_dump_callback(event, append_text, text, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static json_t *slice_name(const ThreadRecording *recording, const Slice *slice)
{
    ThreadPlace place = slice->activity == ACTIVITY_WORK
                            ? places_of_work(recording->places, slice->stretch)
                            : places_of_call(recording->places, slice->stretch);
    g_autofree char *where = place_describe(&place);
    g_autofree char *name = g_strdup_printf("%s: %s", activity_name(slice->activity), where);
    return document_text(name);
}

static json_t *slice_event(const ThreadRecording *recording, const Slice *slice, json_t *name)
{
    const TracedThread *thread =
        &g_array_index(recording->trace->threads, TracedThread, slice->thread);
    /* Rounded alike, neighbours cannot come to overlap. */
    double start_ns = round(slice->start * 1e9), end_ns = round(slice->end * 1e9);
    return json_pack("{s:s, s:O, s:s, s:i, s:i, s:o, s:o}", "ph", "X", "name", name, "cat",
                     activity_name(slice->activity), "pid", thread->pid, "tid", thread->tid, "ts",
                     document_number(start_ns / 1000), "dur",
                     document_number((end_ns - start_ns) / 1000));
}

bool perfetto_write(const ThreadRecording *recording, int cores, const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    for (guint i = 0; i < recording->trace->threads->len; i++) {
        const TracedThread *thread = &g_array_index(recording->trace->threads, TracedThread, i);
        append_event(text,
                     json_pack("{s:s, s:s, s:i, s:i, s:{s:o}}", "ph", "M", "name", "thread_name",
                               "pid", thread->pid, "tid", thread->tid, "args", "name",
                               document_text(thread->name ? thread->name : "thread")));
    }
    g_autoptr(GArray) slices = thread_recording_timeline(recording, cores);
    g_autoptr(GHashTable) names =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref);
    for (guint i = 0; i < slices->len; i++) {
        const Slice *slice = &g_array_index(slices, Slice, i);
        void *key = GINT_TO_POINTER(slice->stretch * ACTIVITY_COUNT + slice->activity);
        if (!g_hash_table_contains(names, key))
            g_hash_table_insert(names, key, slice_name(recording, slice));
        append_event(text, slice_event(recording, slice, g_hash_table_lookup(names, key)));
    }
    g_string_append(text, "\n]}\n");
    return output_write(path, text->str, text->len, error);
}

/* Reads perf's metadata. The layouts are in tools/perf/Documentation/perf.data-file-format.txt. */
#include "sampler/import/perf_header.h"

#include "sampler/perf/perf_record.h"

enum { RECORD_ATTR = 64, RECORD_BUILD_ID = 67, RECORD_FEATURE = 80 };

PerfHeader perf_header_new(void)
{
    return (PerfHeader){
        .events = g_array_new(FALSE, FALSE, sizeof(RecordedEvent)),
        .event_by_id = g_hash_table_new(NULL, NULL),
        .strings = g_string_chunk_new(256),
        .build_ids =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref),
    };
}

void perf_header_clear(PerfHeader *header)
{
    g_array_unref(header->events);
    g_hash_table_unref(header->event_by_id);
    g_hash_table_unref(header->build_ids);
    g_string_chunk_free(header->strings);
}

void perf_header_add_event(PerfHeader *header, Cursor attr, Cursor ids)
{
    if (attr.left < PERF_ATTR_SIZE_VER0)
        return;
    RecordedEvent event = {0};
    memcpy(&event.attr, attr.next, MIN(attr.left, sizeof event.attr));
    g_autofree char *name = g_strdup_printf("event %u:%#llx", event.attr.type, event.attr.config);
    event.name = g_string_chunk_insert(header->strings, name);
    while (ids.left >= sizeof(uint64_t))
        g_hash_table_insert(header->event_by_id, GSIZE_TO_POINTER(cursor_unsigned(&ids, 8)),
                            GUINT_TO_POINTER(header->events->len));
    g_array_append_val(header->events, event);
}

static const char *read_string(PerfHeader *header, Cursor *contents)
{
    Cursor padded = cursor_take(contents, cursor_unsigned(contents, 4));
    const char *text = cursor_string(&padded);
    return *text ? g_string_chunk_insert(header->strings, text) : NULL;
}

static void read_event_names(PerfHeader *header, Cursor contents)
{
    uint64_t count = cursor_unsigned(&contents, 4);
    uint64_t attr_size = cursor_unsigned(&contents, 4);
    for (guint index = 0; index < MIN(count, header->events->len) && !contents.failed; index++) {
        cursor_take(&contents, attr_size);
        uint64_t id_count = cursor_unsigned(&contents, 4);
        const char *name = read_string(header, &contents);
        if (name)
            g_array_index(header->events, RecordedEvent, index).name = name;
        cursor_take(&contents, id_count * sizeof(uint64_t));
    }
}

static void read_build_ids(PerfHeader *header, Cursor contents)
{
    const uint64_t has_size = 1 << 15;
    while (contents.left > 0) {
        cursor_take(&contents, sizeof(uint32_t)); /* the record's type */
        uint64_t misc = cursor_unsigned(&contents, 2);
        Cursor entry = cursor_take(&contents, cursor_unsigned(&contents, 2) -
                                                  sizeof(struct perf_event_header));
        cursor_take(&entry, sizeof(pid_t));
        Cursor id = cursor_take(&entry, BUILD_ID_LIMIT);
        size_t size = cursor_unsigned(&entry, 4) & 0xff;
        const char *path = cursor_string(&entry);
        if (!entry.failed)
            g_hash_table_insert(
                header->build_ids, g_strdup(path),
                g_bytes_new(id.next, misc & has_size ? MIN(size, id.left) : id.left));
    }
}

void perf_header_add_feature(PerfHeader *header, uint64_t feature, Cursor contents)
{
    switch (feature) {
    case PERF_FEATURE_BUILD_IDS:
        read_build_ids(header, contents);
        break;
    case PERF_FEATURE_HOST:
        header->host = read_string(header, &contents);
        break;
    case PERF_FEATURE_ARCHITECTURE:
        header->architecture = read_string(header, &contents);
        break;
    case PERF_FEATURE_PROCESSORS:
        cursor_take(&contents, sizeof(uint32_t)); /* those that exist; those online follow */
        header->processors = (int)(cursor_unsigned(&contents, 4) & INT_MAX);
        break;
    case PERF_FEATURE_EVENT_NAMES:
        read_event_names(header, contents);
        break;
    case PERF_FEATURE_DIRECTORY:
        header->is_directory = true;
        break;
    default:
        break;
    }
}

void perf_header_add_record(PerfHeader *header, const struct perf_event_header *record)
{
    Cursor body = cursor_over(record + 1, record->size - sizeof *record);
    if (record->type == RECORD_ATTR) {
        Cursor size_field = body;
        cursor_take(&size_field, offsetof(struct perf_event_attr, size));
        Cursor attr = cursor_take(&body, cursor_unsigned(&size_field, 4));
        perf_header_add_event(header, attr, body);
    } else if (record->type == RECORD_BUILD_ID) {
        read_build_ids(header, cursor_over(record, record->size));
    } else if (record->type == RECORD_FEATURE) {
        uint64_t feature = cursor_unsigned(&body, 8);
        perf_header_add_feature(header, feature, body);
    }
}

guint perf_header_event_of(const PerfHeader *header, const struct perf_event_header *record)
{
    /* The records that perf makes up itself have no known id, and follow the first event. */
    uint64_t id;
    if (header->events->len == 1 ||
        !perf_record_id(&g_array_index(header->events, RecordedEvent, 0).attr, record, &id))
        return 0;
    return GPOINTER_TO_UINT(g_hash_table_lookup(header->event_by_id, GSIZE_TO_POINTER(id)));
}

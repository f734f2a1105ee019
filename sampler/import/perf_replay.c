/* Puts records in time order. perf writes one processor's ring after another, so a record can be
 * late by up to a round: each round's end releases whatever is no newer than the round before. */
#include "sampler/import/perf_replay.h"

#include "sampler/perf/perf_record.h"

/* Old recordings have no rounds. Past this much, the older half of what is held goes out. */
enum { HELD_BYTES_LIMIT = 256 << 20 };

typedef struct {
    uint64_t time_ns;
    struct perf_event_header *record;
} HeldRecord;

typedef struct {
    const PerfFile *file;
    const PerfSurvey *survey;
    EventSink sink;
    GArray *held; /* of HeldRecord */
    size_t held_bytes;
    uint64_t newest_ns, last_round_ns;
} Replay;

static RecordStatus decode(const Replay *replay, const struct perf_event_header *record,
                           Event *event)
{
    const PerfHeader *header = &replay->file->header;
    guint index = perf_header_event_of(header, record);
    RecordStatus status = perf_record_decode(
        &g_array_index(header->events, RecordedEvent, index).attr, record, event);
    /* Process 0 is the kernel's idle loop, which is nobody's time. */
    if (status == RECORD_DECODED && event->kind == EVENT_SAMPLE)
        event->sample.seconds =
            event->pid == 0 && event->sample.in_kernel
                ? 0
                : (double)MAX(event->sample.period, 1) *
                      g_array_index(replay->survey->seconds_per_unit, double, index);
    return status;
}

static void identify_file(const PerfFile *file, MappingEvent *mapping)
{
    GBytes *id = g_hash_table_lookup(file->header.build_ids, mapping->path);
    mapping->recorded_time = file->modified_time;
    if (id && g_bytes_get_size(id) > 0 && mapping->build_id_size == 0)
        memcpy(mapping->build_id, g_bytes_get_data(id, &mapping->build_id_size),
               g_bytes_get_size(id));
}

static void deliver(const Replay *replay, Event *event)
{
    if (event->kind == EVENT_MAPPING)
        identify_file(replay->file, &event->mapping);
    event_deliver(&replay->sink, event);
}

static int compare_times(const void *left, const void *right)
{
    uint64_t first = ((const HeldRecord *)left)->time_ns;
    uint64_t second = ((const HeldRecord *)right)->time_ns;
    return (first > second) - (first < second);
}

static void release(Replay *replay, uint64_t until_ns, size_t bytes_to_keep)
{
    g_array_sort(replay->held, compare_times);
    guint count = 0;
    for (; count < replay->held->len && replay->held_bytes > bytes_to_keep; count++) {
        HeldRecord held = g_array_index(replay->held, HeldRecord, count);
        if (held.time_ns > until_ns)
            break;
        Event event;
        decode(replay, held.record, &event);
        deliver(replay, &event);
        replay->held_bytes -= held.record->size;
        g_free(held.record);
    }
    g_array_remove_range(replay->held, 0, count);
}

static void hold(Replay *replay, const struct perf_event_header *record, uint64_t time_ns)
{
    HeldRecord held = {time_ns, g_memdup2(record, record->size)};
    g_array_append_val(replay->held, held);
    replay->held_bytes += record->size;
    replay->newest_ns = MAX(replay->newest_ns, time_ns);
    if (replay->held_bytes > HELD_BYTES_LIMIT)
        release(replay, UINT64_MAX, HELD_BYTES_LIMIT / 2);
}

static bool visit(void *context, const struct perf_event_header *record)
{
    Replay *replay = context;
    if (record->type == PERF_FILE_FINISHED_ROUND) {
        release(replay, replay->last_round_ns, 0);
        replay->last_round_ns = replay->newest_ns;
        return true;
    }
    Event event;
    RecordStatus status = decode(replay, record, &event);
    if (status == RECORD_DECODED && event.time_ns == 0)
        deliver(replay, &event);
    else if (status == RECORD_DECODED)
        hold(replay, record, event.time_ns);
    return status != RECORD_MALFORMED;
}

bool perf_replay(PerfFile *file, const PerfSurvey *survey, EventSink sink, GError **error)
{
    g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof(HeldRecord));
    Replay replay = {.file = file, .survey = survey, .sink = sink, .held = held};
    bool is_read = perf_file_read(file, visit, &replay, error);
    release(&replay, UINT64_MAX, 0);
    return is_read;
}

/* What a perf.data file says about itself: its events, machine and build ids. The file form keeps
 * these in tables around the records, and the pipe form in records of their own. */
#pragma once

#include "binary/cursor.h"

#include <glib.h>
#include <linux/perf_event.h>

/* The bits of the header's feature map, which is also how the pipe form names them. */
typedef enum {
    PERF_FEATURE_BUILD_IDS = 2,
    PERF_FEATURE_HOST = 3,
    PERF_FEATURE_ARCHITECTURE = 6,
    PERF_FEATURE_PROCESSORS = 7,
    PERF_FEATURE_EVENT_NAMES = 12,
    PERF_FEATURE_DIRECTORY = 24,
} PerfFeature;

typedef struct {
    struct perf_event_attr attr;
    const char *name; /* made up where the file gives none */
} RecordedEvent;

typedef struct {
    GArray *events;          /* of RecordedEvent */
    GHashTable *event_by_id; /* the kernel's id -> index */
    GHashTable *build_ids;   /* path -> GBytes */
    const char *host;        /* these two may be NULL */
    const char *architecture;
    int processors;
    bool is_directory; /* its records are in other files */
    GStringChunk *strings;
} PerfHeader;

PerfHeader perf_header_new(void);
void perf_header_clear(PerfHeader *header);

/* `attr` may be shorter or longer than this kernel's. */
void perf_header_add_event(PerfHeader *header, Cursor attr, Cursor ids);
/* Features that are unknown or damaged are passed over. */
void perf_header_add_feature(PerfHeader *header, uint64_t feature, Cursor contents);
/* Takes in one of perf's own records, if it describes the recording. */
void perf_header_add_record(PerfHeader *header, const struct perf_event_header *record);
/* The index of the event whose attr decodes a record. There must be at least one event. */
guint perf_header_event_of(const PerfHeader *header, const struct perf_event_header *record);

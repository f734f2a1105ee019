/* A perf.data file, in its file or pipe form, compressed or not, as a sequence of records. */
#pragma once

#include "sampler/import/perf_header.h"

#include <stdio.h>

#define PERF_FILE_ERROR (perf_file_error_quark())
GQuark perf_file_error_quark(void);

typedef enum {
    PERF_FILE_ERROR_UNREADABLE,
    PERF_FILE_ERROR_FOREIGN,
    PERF_FILE_ERROR_DAMAGED,
    PERF_FILE_ERROR_UNSUITABLE,
} PerfFileError;

/* perf writes this record once it has emptied every ring. */
enum { PERF_FILE_FINISHED_ROUND = 68 };

typedef struct {
    FILE *stream;
    const char *name;
    uint64_t size;
    double modified_time; /* seconds since the Unix epoch */
    bool is_pipe_form;
    uint64_t data_start, data_end;
    uint64_t position; /* of the record in hand */
    /* These two are whole once the records have been read through. */
    PerfHeader header;
    bool is_cut_short;
    bool was_read;
    char buffer[1 << 17]; /* for the stream, whose own is smaller than one sample */
} PerfFile;

/* "-" is standard input. A pipe is first copied to a nameless file, so that it can be read twice.
 */
PerfFile *perf_file_open(const char *path, GError **error);
/* Takes over a stream that can seek. */
PerfFile *perf_file_open_stream(FILE *stream, const char *name, GError **error);
void perf_file_close(PerfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfFile, perf_file_close)

/* `record` is aligned and whole, and valid during the call. Return false if it is malformed. */
typedef bool (*PerfRecordVisitor)(void *context, const struct perf_event_header *record);

/* Visits the kernel's records, and the ends of rounds, in the file's order. */
bool perf_file_read(PerfFile *file, PerfRecordVisitor visit, void *context, GError **error);

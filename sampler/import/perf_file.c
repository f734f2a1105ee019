/* Reads the container that `perf record` writes, a record at a time. */
#include "sampler/import/perf_file.h"

#include "common/seconds.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    RECORD_FIRST_OF_PERF = 64, /* lower types are the kernel's */
    RECORD_TRACING_DATA = 66,
    RECORD_AUXTRACE = 71,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83,
    PIPE_HEADER_SIZE = 16,
    RECORD_SIZE_LIMIT = 1 << 16,
};

typedef struct {
    uint64_t offset, size;
} FileSection;

typedef struct {
    char magic[8];
    uint64_t size, attr_size;
    FileSection attrs, data, event_types;
    uint64_t features[4];
} FileHeader;

typedef union {
    struct perf_event_header header;
    uint64_t words[RECORD_SIZE_LIMIT / sizeof(uint64_t)];
} RecordBuffer;

typedef struct {
    PerfFile *file;
    PerfRecordVisitor visit;
    void *context;
    RecordBuffer record, unpacked_record;
    ZSTD_DStream *unpacker; /* all the compressed records together are one stream */
    GByteArray *unpacked;   /* the start of a record that the next of them will finish */
} RecordReader;

G_DEFINE_QUARK(kremperf_perf_file_error, perf_file_error)

static bool fail_damaged(const PerfFile *file, const char *what, GError **error)
{
    g_set_error(error, PERF_FILE_ERROR, PERF_FILE_ERROR_DAMAGED,
                "%s is damaged or truncated: %s at byte %" PRIu64 "; copy or record it again",
                file->name, what, file->position);
    return false;
}

/* NULL where the section lies outside the file. */
static GBytes *read_section(const PerfFile *file, FileSection section)
{
    if (section.offset > file->size || section.size > file->size - section.offset ||
        fseeko(file->stream, (off_t)section.offset, SEEK_SET) != 0)
        return NULL;
    void *bytes = g_malloc(section.size + 1);
    return g_bytes_new_take(bytes, fread(bytes, 1, section.size, file->stream));
}

static Cursor cursor_of(GBytes *bytes)
{
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static FileSection take_section(Cursor *cursor)
{
    uint64_t offset = cursor_unsigned(cursor, 8);
    return (FileSection){offset, cursor_unsigned(cursor, 8)};
}

static bool read_events(PerfFile *file, const FileHeader *header)
{
    g_autoptr(GBytes) table = read_section(file, header->attrs);
    if (!table || header->attr_size <= sizeof(FileSection))
        return false;
    uint64_t id_bytes = 0;
    for (Cursor entries = cursor_of(table); entries.left >= header->attr_size;) {
        Cursor attr = cursor_take(&entries, header->attr_size - sizeof(FileSection));
        g_autoptr(GBytes) ids = read_section(file, take_section(&entries));
        if (!ids || (id_bytes += g_bytes_get_size(ids)) > file->size)
            return false;
        perf_header_add_event(&file->header, attr, cursor_of(ids));
    }
    return true;
}

/* A table after the records has a section for each feature that the header lists. */
static bool read_features(PerfFile *file, uint64_t features)
{
    FileSection table_section = {file->data_end,
                                 (uint64_t)__builtin_popcountll(features) * sizeof(FileSection)};
    g_autoptr(GBytes) table = read_section(file, table_section);
    if (!table)
        return false;
    for (Cursor sections = cursor_of(table); features; features &= features - 1) {
        g_autoptr(GBytes) contents = read_section(file, take_section(&sections));
        if (!contents)
            return false;
        perf_header_add_feature(&file->header, (uint64_t)__builtin_ctzll(features),
                                cursor_of(contents));
    }
    return true;
}

static bool read_header(PerfFile *file, GError **error)
{
    FileHeader header = {0};
    size_t size = fread(&header, 1, sizeof header, file->stream);
    if (memcmp(header.magic, "PERFILE2", sizeof header.magic) != 0) {
        bool is_swapped = memcmp(header.magic, "2ELIFREP", sizeof header.magic) == 0;
        g_set_error(error, PERF_FILE_ERROR, PERF_FILE_ERROR_FOREIGN, "%s %s", file->name,
                    is_swapped ? "comes from a big-endian machine, and only x86-64 can be analysed"
                    : size > 0 ? "is not a perf.data file; make one with `perf record`"
                               : "is empty; make a recording with `perf record`");
        return false;
    }
    file->is_pipe_form = header.size == PIPE_HEADER_SIZE;
    file->data_start = file->is_pipe_form ? PIPE_HEADER_SIZE : header.data.offset;
    file->data_end = file->size;
    if (file->is_pipe_form)
        return true;
    if (size < sizeof header || file->data_start > file->size || !read_events(file, &header))
        return fail_damaged(file, "its header is incomplete", error);

    /* perf fills in the size only when it ends properly. */
    file->is_cut_short = header.data.size == 0 || header.data.size > file->size - file->data_start;
    if (!file->is_cut_short) {
        file->data_end = file->data_start + header.data.size;
        file->is_cut_short = !read_features(file, header.features[0]);
    }
    return true;
}

PerfFile *perf_file_open_stream(FILE *stream, const char *name, GError **error)
{
    g_autoptr(PerfFile) file = g_new(PerfFile, 1);
    *file =
        (PerfFile){.stream = stream, .name = g_intern_string(name), .header = perf_header_new()};
    setvbuf(stream, file->buffer, _IOFBF, sizeof file->buffer);
    fseeko(stream, 0, SEEK_END);
    file->size = (uint64_t)MAX(ftello(stream), 0);
    rewind(stream);
    struct stat status;
    if (fstat(fileno(stream), &status) == 0)
        file->modified_time = timespec_seconds(status.st_mtim);
    return read_header(file, error) ? g_steal_pointer(&file) : NULL;
}

/* Closes `pipe`. */
static FILE *spool(FILE *pipe, const char *name, GError **error)
{
    g_autofree char *path = NULL;
    int descriptor = g_file_open_tmp("kremperf-XXXXXX", &path, error);
    FILE *copy = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
    char chunk[BUFSIZ];
    for (size_t size; copy && !ferror(copy) && (size = fread(chunk, 1, sizeof chunk, pipe)) > 0;)
        fwrite(chunk, 1, size, copy);
    if (descriptor >= 0 && (!copy || fflush(copy) != 0 || ferror(copy) || ferror(pipe))) {
        g_set_error(error, PERF_FILE_ERROR, PERF_FILE_ERROR_UNREADABLE,
                    "cannot copy %s to %s: %s; set TMPDIR to a place with room", name,
                    g_get_tmp_dir(), g_strerror(errno));
        g_clear_pointer(&copy, fclose);
    }
    fclose(pipe);
    return copy;
}

static bool fail_directory(const char *name, GError **error)
{
    g_set_error(error, PERF_FILE_ERROR, PERF_FILE_ERROR_UNSUITABLE,
                "%s is a directory, or part of one; name a perf.data file, recorded without "
                "perf's --threads and --kcore",
                name);
    return false;
}

PerfFile *perf_file_open(const char *path, GError **error)
{
    bool is_input = g_str_equal(path, "-");
    const char *name = is_input ? "standard input" : path;
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
        fail_directory(name, error);
        return NULL;
    }
    FILE *stream = is_input ? fdopen(dup(STDIN_FILENO), "r") : fopen(path, "re");
    if (!stream) {
        g_set_error(error, PERF_FILE_ERROR, PERF_FILE_ERROR_UNREADABLE, "cannot read %s: %s%s",
                    name, g_strerror(errno),
                    errno == EACCES ? "; if perf ran under sudo, chown the file to yourself" : "");
        return NULL;
    }
    if (fseeko(stream, 0, SEEK_SET) != 0)
        stream = spool(stream, name, error);
    return stream ? perf_file_open_stream(stream, name, error) : NULL;
}

void perf_file_close(PerfFile *file)
{
    if (!file)
        return;
    fclose(file->stream);
    perf_header_clear(&file->header);
    g_free(file);
}

static bool handle_record(RecordReader *reader, const struct perf_event_header *record)
{
    PerfFile *file = reader->file;
    if (record->type < RECORD_FIRST_OF_PERF || record->type == PERF_FILE_FINISHED_ROUND)
        return file->header.events->len > 0 && reader->visit(reader->context, record);
    if (!file->was_read)
        perf_header_add_record(&file->header, record);
    return true;
}

static bool handle_unpacked(RecordReader *reader)
{
    Cursor bytes = cursor_over(reader->unpacked->data, reader->unpacked->len);
    struct perf_event_header *record = &reader->unpacked_record.header;
    while (bytes.left >= sizeof *record) {
        memcpy(record, bytes.next, sizeof *record);
        if (record->size < sizeof *record)
            return false;
        if (record->size > bytes.left)
            break;
        memcpy(&reader->unpacked_record, bytes.next, record->size);
        cursor_take(&bytes, record->size);
        if (!handle_record(reader, record))
            return false;
    }
    g_byte_array_remove_range(reader->unpacked, 0, reader->unpacked->len - (guint)bytes.left);
    return true;
}

static bool handle_compressed(RecordReader *reader, Cursor packed)
{
    if (!reader->unpacker)
        reader->unpacker = ZSTD_createDStream();
    ZSTD_inBuffer input = {packed.next, packed.left, 0};
    ZSTD_outBuffer output;
    do {
        guint held = reader->unpacked->len;
        g_byte_array_set_size(reader->unpacked, held + 2 * RECORD_SIZE_LIMIT);
        output = (ZSTD_outBuffer){reader->unpacked->data, reader->unpacked->len, held};
        if (ZSTD_isError(ZSTD_decompressStream(reader->unpacker, &output, &input)))
            return false;
        g_byte_array_set_size(reader->unpacked, (guint)output.pos);
        if (!handle_unpacked(reader))
            return false;
    } while (input.pos < input.size || output.pos == output.size);
    return !packed.failed;
}

/* Some records are followed by bytes that their size leaves out; `trailing` is how many. */
static bool handle_stored(RecordReader *reader, uint64_t *trailing)
{
    const struct perf_event_header *record = &reader->record.header;
    Cursor body = cursor_over(record + 1, record->size - sizeof *record);
    *trailing = 0;
    switch (record->type) {
    case RECORD_TRACING_DATA:
        *trailing = cursor_unsigned(&body, 4);
        return true;
    case RECORD_AUXTRACE:
        *trailing = cursor_unsigned(&body, 8);
        return true;
    case RECORD_COMPRESSED:
        return handle_compressed(reader, body);
    case RECORD_COMPRESSED_PADDED:
        return handle_compressed(reader, cursor_take(&body, cursor_unsigned(&body, 8)));
    default:
        return handle_record(reader, record);
    }
}

static bool read_records(RecordReader *reader, GError **error)
{
    PerfFile *file = reader->file;
    struct perf_event_header *record = &reader->record.header;
    file->position = file->data_start;
    fseeko(file->stream, (off_t)file->position, SEEK_SET);
    while (file->position < file->data_end) {
        uint64_t left = file->data_end - file->position;
        if (fread(record, sizeof *record, 1, file->stream) != 1 || record->size > left)
            break;
        uint64_t trailing;
        if (record->size < sizeof *record)
            return fail_damaged(file, "a record has no size", error);
        size_t body_size = record->size - sizeof *record;
        if (fread(&reader->record.words[1], 1, body_size, file->stream) != body_size)
            break;
        if (!handle_stored(reader, &trailing))
            return fail_damaged(file, "a record is malformed", error);
        if (trailing > left - record->size)
            break;
        file->position += record->size + trailing;
        if (trailing > 0)
            fseeko(file->stream, (off_t)file->position, SEEK_SET);
    }
    file->is_cut_short |= file->position < file->data_end;
    return true;
}

bool perf_file_read(PerfFile *file, PerfRecordVisitor visit, void *context, GError **error)
{
    if (file->header.is_directory)
        return fail_directory(file->name, error);
    g_autofree RecordReader *reader = g_new(RecordReader, 1);
    reader->file = file;
    reader->visit = visit;
    reader->context = context;
    reader->unpacker = NULL;
    reader->unpacked = g_byte_array_new();
    bool is_read = read_records(reader, error);
    file->was_read = true;
    ZSTD_freeDStream(reader->unpacker);
    g_byte_array_unref(reader->unpacked);
    return is_read;
}

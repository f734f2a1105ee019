/* Neither format can be entered in the middle, so a section is unpacked whole although little of it
 * is read. A large one goes to a nameless file, where it need not stay in memory. */
#include "binary/compression.h"

#include "binary/file_view.h"

#include <elf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/resource.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    FORMAT_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack */
    LARGEST_IN_MEMORY = 8 << 20,
    CHUNK_BYTES = 1 << 20,
    BEST_RATIO = 1 << 16, /* beyond what either format achieves, so a larger size is damage */
};

typedef struct {
    Cursor packed;
    ZSTD_DStream *zstd; /* NULL for zlib */
    z_stream zlib;
} Stream;

static bool unpack_whole(const Compression *compression, uint8_t *bytes)
{
    Cursor packed = compression->packed;
    size_t size = compression->size;
    if (compression->format == FORMAT_ZSTD)
        return ZSTD_decompress(bytes, size, packed.next, packed.left) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_unpacked = inflater && libdeflate_zlib_decompress(inflater, packed.next, packed.left,
                                                              bytes, size, NULL) == 0;
    libdeflate_free_decompressor(inflater);
    return is_unpacked;
}

static GBytes *unpack_to_memory(const Compression *compression)
{
    g_autofree uint8_t *bytes = g_try_malloc0(compression->size + 1);
    if (!bytes || !unpack_whole(compression, bytes))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), compression->size);
}

/* Each of the next two returns how much of the chunk it filled: 0 at the end, or at damage. */
static size_t read_zstd(Stream *stream, void *chunk)
{
    ZSTD_inBuffer input = {stream->packed.next, stream->packed.left, 0};
    ZSTD_outBuffer output = {chunk, CHUNK_BYTES, 0};
    size_t status = ZSTD_decompressStream(stream->zstd, &output, &input);
    cursor_take(&stream->packed, input.pos);
    return ZSTD_isError(status) ? 0 : output.pos;
}

static size_t read_zlib(Stream *stream, void *chunk)
{
    z_stream *zlib = &stream->zlib;
    zlib->next_in = stream->packed.next;
    zlib->avail_in = (uInt)MIN(stream->packed.left, G_MAXUINT);
    zlib->next_out = chunk;
    zlib->avail_out = CHUNK_BYTES;
    int status = inflate(zlib, Z_NO_FLUSH);
    cursor_take(&stream->packed, (size_t)(zlib->next_in - stream->packed.next));
    return status == Z_OK || status == Z_STREAM_END ? CHUNK_BYTES - zlib->avail_out : 0;
}

static bool write_unpacked(const Compression *compression, int descriptor)
{
    Stream stream = {.packed = compression->packed};
    if (compression->format == FORMAT_ZSTD)
        stream.zstd = ZSTD_createDStream();
    else
        inflateInit(&stream.zlib);
    g_autofree void *chunk = g_malloc(CHUNK_BYTES);
    uint64_t written = 0;
    while (written < compression->size) {
        size_t size = stream.zstd ? read_zstd(&stream, chunk) : read_zlib(&stream, chunk);
        if (size == 0 || write(descriptor, chunk, size) != (ssize_t)size)
            break;
        written += size;
        file_view_forget_pages(compression->packed.next);
    }
    ZSTD_freeDStream(stream.zstd);
    inflateEnd(&stream.zlib);
    return written == compression->size;
}

static GBytes *unpack_to_file(const Compression *compression)
{
    /* Passing that limit is a signal, and not just an error. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || compression->size > file_size.rlim_cur)
        return NULL;
    /* Not /tmp, which is often memory. */
    const char *directory = g_getenv("TMPDIR");
    int descriptor = open(directory ? directory : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return NULL;
    GBytes *bytes = write_unpacked(compression, descriptor)
                        ? file_view_map(descriptor, compression->size)
                        : NULL;
    close(descriptor);
    return bytes;
}

GBytes *compression_unpack(const Compression *compression)
{
    if ((compression->format != ELFCOMPRESS_ZLIB && compression->format != FORMAT_ZSTD) ||
        compression->size / BEST_RATIO > compression->packed.left)
        return NULL;
    GBytes *bytes = compression->size > LARGEST_IN_MEMORY ? unpack_to_file(compression) : NULL;
    /* The disk may be full, and the agent's analysis may open no file. */
    return bytes ? bytes : unpack_to_memory(compression);
}

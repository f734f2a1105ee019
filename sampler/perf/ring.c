/* Reads the ring buffer of a perf event. */
#include "sampler/perf/ring.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct Ring {
    struct perf_event_mmap_page *control;
    size_t mapped_bytes;
    const uint8_t *data;
    size_t bytes;
    uint64_t tail;
    const struct perf_event_header *current; /* peeked and not yet given back */
    uint8_t *joined;                         /* the two parts of a record that wraps */
};

Ring *ring_map(int fd, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    Ring *ring = g_new0(Ring, 1);
    ring->control = memory;
    ring->mapped_bytes = page + bytes;
    ring->data = (const uint8_t *)memory + page;
    ring->bytes = bytes;
    return ring;
}

void ring_unmap(Ring *ring)
{
    if (!ring)
        return;
    munmap(ring->control, ring->mapped_bytes);
    g_free(ring->joined);
    g_free(ring);
}

const struct perf_event_header *ring_peek(Ring *ring)
{
    if (ring->current || ring->tail == __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE))
        return ring->current;
    size_t offset = ring->tail & (ring->bytes - 1);
    size_t before_end = ring->bytes - offset;
    /* Records are whole words, so a header never wraps. */
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    if (record->size > before_end) {
        ring->joined = g_realloc(ring->joined, record->size);
        memcpy(ring->joined, record, before_end);
        memcpy(ring->joined + before_end, ring->data, record->size - before_end);
        record = (const void *)ring->joined;
    }
    ring->current = record;
    return record;
}

void ring_advance(Ring *ring)
{
    ring->tail += ring->current->size;
    ring->current = NULL;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

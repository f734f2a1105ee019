/* The scheduler shares a processor evenly among threads, so the reader may wait for seconds, and a
 * ring holds a tenth of one. An ordinary user cannot raise a priority, but can add threads. Each of
 * these only copies records to the heap, stays within its share, and so is woken promptly. */
#include "sampler/perf/spool.h"

#include "sampler/perf/perf_record.h"

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CARRIER_COUNT = 32,
    CARRIER_STACK_BYTES = 256 << 10,
    PAUSE_MS = 100,
    SHORTEST_SLICE_NS = 100000,
    MOST_BYTES = 128 << 20, /* beyond which the rings overflow, and the kernel counts the loss */
    WORD = sizeof(uint64_t),
};

typedef struct {
    Ring *ring;
    GByteArray *carried; /* under the lock */
    GByteArray *visible; /* the reader's own, like the rest */
    guint position;
    GByteArray *spare;
} Queue;

struct Spool {
    struct perf_event_attr layout;
    Queue *queues;
    guint queue_count;
    GMutex lock; /* also of the rings */
    int stop;    /* readable once the carriers are to end */
    pthread_t carriers[CARRIER_COUNT];
    int carrier_count;
    gint started;
};

/* A sample has room for a whole stack copy, of which a thread mostly fills little. */
static void append_record(const Spool *spool, GByteArray *bytes,
                          const struct perf_event_header *record)
{
    const uint8_t *start = (const uint8_t *)record;
    Event event;
    if (perf_record_decode(&spool->layout, record, &event) != RECORD_DECODED ||
        event.kind != EVENT_SAMPLE || !event.sample.stack) {
        g_byte_array_append(bytes, start, record->size);
        return;
    }
    guint before = (guint)(event.sample.stack - start), first = bytes->len;
    uint64_t room, used = (event.sample.stack_size + WORD - 1) / WORD * WORD;
    memcpy(&room, event.sample.stack - WORD, WORD);
    g_byte_array_append(bytes, start, before + (guint)used);
    g_byte_array_append(bytes, event.sample.stack + room, record->size - before - (guint)room);
    memcpy(bytes->data + first + before - WORD, &used, WORD);
    ((struct perf_event_header *)(bytes->data + first))->size = (uint16_t)(bytes->len - first);
}

static void carry(Spool *spool)
{
    for (Queue *queue = spool->queues; queue < spool->queues + spool->queue_count; queue++) {
        const struct perf_event_header *record;
        while (queue->carried->len < MOST_BYTES / spool->queue_count &&
               (record = ring_peek(queue->ring))) {
            append_record(spool, queue->carried, record);
            ring_advance(queue->ring);
        }
    }
}

/* From Linux 6.12, the thread with the shortest slice runs first. Older kernels ignore it. */
static void ask_for_short_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } scheduling = {0};
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0)
        return;
    scheduling.slice_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static void *run_carrier(void *context)
{
    Spool *spool = context;
    ask_for_short_slice();
    int pause_ms = PAUSE_MS * g_atomic_int_add(&spool->started, 1) / CARRIER_COUNT;
    for (; poll(&(struct pollfd){spool->stop, POLLIN, 0}, 1, pause_ms) <= 0; pause_ms = PAUSE_MS) {
        if (g_mutex_trylock(&spool->lock)) {
            carry(spool);
            g_mutex_unlock(&spool->lock);
        }
    }
    return NULL;
}

Spool *spool_new(const GPtrArray *rings, const struct perf_event_attr *layout)
{
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){.layout = *layout,
                     .queues = g_new(Queue, rings->len),
                     .queue_count = rings->len,
                     .stop = eventfd(0, EFD_CLOEXEC)};
    for (guint i = 0; i < rings->len; i++)
        spool->queues[i] = (Queue){.ring = rings->pdata[i],
                                   .carried = g_byte_array_new(),
                                   .visible = g_byte_array_new(),
                                   .spare = g_byte_array_new()};
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, CARRIER_STACK_BYTES);
    while (spool->stop >= 0 && spool->carrier_count < CARRIER_COUNT &&
           pthread_create(&spool->carriers[spool->carrier_count], &small, run_carrier, spool) == 0)
        spool->carrier_count++;
    pthread_attr_destroy(&small);
    return spool;
}

void spool_free(Spool *spool)
{
    if (!spool)
        return;
    eventfd_write(spool->stop, 1);
    for (int i = 0; i < spool->carrier_count; i++)
        pthread_join(spool->carriers[i], NULL);
    close(spool->stop);
    for (guint i = 0; i < spool->queue_count; i++) {
        g_byte_array_unref(spool->queues[i].carried);
        g_byte_array_unref(spool->queues[i].visible);
        g_byte_array_unref(spool->queues[i].spare);
    }
    g_free(spool->queues);
    g_free(spool);
}

/* The reader may lose its processor for long at any moment, so it does little under the lock. */
void spool_refill(Spool *spool)
{
    Queue *end = spool->queues + spool->queue_count;
    g_mutex_lock(&spool->lock);
    carry(spool);
    for (Queue *queue = spool->queues; queue < end; queue++) {
        GByteArray *empty = queue->spare;
        queue->spare = queue->carried;
        queue->carried = empty;
    }
    g_mutex_unlock(&spool->lock);
    for (Queue *queue = spool->queues; queue < end; queue++) {
        if (queue->position > 0)
            g_byte_array_remove_range(queue->visible, 0, queue->position);
        queue->position = 0;
        g_byte_array_append(queue->visible, queue->spare->data, queue->spare->len);
        g_byte_array_set_size(queue->spare, 0);
    }
}

const struct perf_event_header *spool_peek(Spool *spool, guint index)
{
    const Queue *queue = &spool->queues[index];
    return queue->position < queue->visible->len
               ? (const void *)(queue->visible->data + queue->position)
               : NULL;
}

void spool_advance(Spool *spool, guint index)
{
    spool->queues[index].position += spool_peek(spool, index)->size;
}

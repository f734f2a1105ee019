/* Any number of threads and processes claim slots in the ring, and none ever waits. */
#include "preload/channel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { READ_AHEAD_EVENTS = 4 };

static SyncRing *ring;

bool channel_open(void)
{
    const char *path = secure_getenv(SYNC_RING_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    /* A daemon may inherit the variable and outlive the recorder, whose path is then another's. */
    uint64_t magic = 0;
    void *mapping = MAP_FAILED;
    if (pread(fd, &magic, sizeof magic, 0) == sizeof magic && magic == SYNC_RING_MAGIC)
        mapping = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (mapping != MAP_FAILED)
        ring = mapping;
    return ring != NULL;
}

SyncTicket channel_write(const SyncEvent *event)
{
    uint64_t position = atomic_load_explicit(&ring->claimed, memory_order_relaxed);
    do {
        uint64_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
        if (position >= consumed + SYNC_RING_EVENTS) {
            atomic_fetch_add_explicit(&ring->dropped, 1, memory_order_relaxed);
            return 0;
        }
    } while (!atomic_compare_exchange_weak(&ring->claimed, &position, position + 1));

    SyncSlot *slot = &ring->slots[position % SYNC_RING_EVENTS];
    /* A fault on reading maps the neighbouring pages too, and one on writing does not. */
    (void)atomic_load(&ring->slots[(position + READ_AHEAD_EVENTS) % SYNC_RING_EVENTS].written);
    SyncTicket ticket = (SyncTicket)(position + 1);
    slot->event = *event;
    atomic_store_explicit(&slot->written, ticket, memory_order_release);
    return ticket;
}

/* Any number of threads and processes claim slots in the ring, and none ever waits. */
#include "preload/channel.h"

#include "preload/libc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    READ_AHEAD_EVENTS = 4,
    STATUS_BYTES = 8192,
    PAGE_BYTES = 4096,
    WRITER_COUNTERS = 32,
    LONGEST_WAIT_MS = 200,
};

static SyncRing *ring;
/* Writers are counted, so that the ring can be moved. Threads are spread over several counters,
 * since one would pass from core to core. */
static struct {
    _Alignas(64) atomic_int writers;
} writer_counts[WRITER_COUNTERS];
static atomic_bool is_closed;
static _Atomic uint64_t turned_away;

/* A filter that came between the recorder and this program's exec may kill it for calls that it
 * would never make. So this makes only calls that the dynamic linker has already made. */
static bool is_in_sandbox(uint64_t recorders_depth)
{
    char status[STATUS_BYTES];
    int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    ssize_t size = read(fd, status, sizeof status);
    close(fd);
    if (size <= 0 || size == sizeof status)
        return true;
    status[size] = '\0';
    return sync_seccomp_depth(status) > recorders_depth;
}

bool channel_open(void)
{
    const char *text = secure_getenv(SYNC_RING_VARIABLE);
    const char *colon = text ? strchr(text, ':') : NULL;
    if (!colon || is_in_sandbox(sync_read_number(text)))
        return false;
    int fd = open(colon + 1, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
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

bool channel_watch_sees_sleep(void)
{
    return ring->watch_sees_sleep;
}

static SyncTicket write_slot(const SyncEvent *event)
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

SyncTicket channel_write(const SyncEvent *event)
{
    atomic_int *writers = &writer_counts[(unsigned)event->tid % WRITER_COUNTERS].writers;
    atomic_fetch_add(writers, 1);
    SyncTicket ticket = 0;
    if (atomic_load(&is_closed))
        atomic_fetch_add(&turned_away, 1);
    else
        ticket = write_slot(event);
    atomic_fetch_sub(writers, 1);
    return ticket;
}

void channel_forget_writers(void)
{
    for (int i = 0; i < WRITER_COUNTERS; i++)
        atomic_store(&writer_counts[i].writers, 0);
}

static bool await_writers(void)
{
    int waited_ms = 0;
    for (int i = 0; i < WRITER_COUNTERS; i++) {
        while (atomic_load(&writer_counts[i].writers) > 0) {
            if (waited_ms++ == LONGEST_WAIT_MS)
                return false;
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
    }
    return true;
}

/* The kernel compares the size of every mapping with the limit, so the ring shrinks to a page for
 * that moment. Once that page is unlocked, it may grow again without counting. */
int channel_lock_all_else(int flags)
{
    if (!ring || atomic_exchange(&is_closed, true))
        return libc()->mlockall(flags);
    int saved_errno = errno;
    bool has_shrunk = await_writers() && mremap(ring, sizeof *ring, PAGE_BYTES, 0) != MAP_FAILED;
    int result = libc()->mlockall(flags);
    saved_errno = result == 0 ? saved_errno : errno;
    munlock(ring, has_shrunk ? PAGE_BYTES : sizeof *ring);
    atomic_fetch_add(&ring->dropped, atomic_exchange(&turned_away, 0));
    void *whole = has_shrunk ? mremap(ring, PAGE_BYTES, sizeof *ring, MREMAP_MAYMOVE) : ring;
    if (whole != MAP_FAILED) {
        ring = whole;
        atomic_store(&is_closed, false);
    }
    errno = saved_errno;
    return result;
}

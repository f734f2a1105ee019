/* The ring is memory that the program can write, so nothing in it is trusted. */
#include "sampler/sync/sync_source.h"

#include "sampler/event.h"
#include "sampler/sync/switch_watch.h"
#include "sampler/sync/sync_library.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* A writer that takes longer over one event has been killed or stopped. */
enum { ABANDONED_NS = 1000000000 };

struct SyncSource {
    char *library;
    int fd;
    SyncRing *ring;
    uint64_t position;
    uint64_t skipped;
    uint64_t stuck_since_ns;
};

static SyncRing *map_ring(int fd)
{
    if (fd < 0 || ftruncate(fd, sizeof(SyncRing)) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return NULL;
    /* Populated here, so that the program does not pay to allocate the pages. */
    void *ring =
        mmap(NULL, sizeof(SyncRing), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    return ring == MAP_FAILED ? NULL : ring;
}

/* The limit holds for shared memory too, and the kernel enforces it with a signal. */
static bool check_file_limit(GError **error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= sizeof(SyncRing))
        return true;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                "--threads needs a file of %zu KB in memory, and `ulimit -f` allows %ju KB; raise "
                "it, or limit the program alone by running it under prlimit",
                (sizeof(SyncRing) >> 10) + 1, (uintmax_t)limit.rlim_cur >> 10);
    return false;
}

/* Restartable sequences need to know only of preemption, so a kernel may pass over a sleep that
 * ends on the same core. */
static bool watch_sees_sleep(void)
{
    enum { WANTED_SLEEPS = 3, MOST_SLEEPS = 12, SLEEP_MICROSECONDS = 20 };
    SwitchWatch *watch = switch_watch_at(switch_watch_offset());
    int seen = 0;
    for (int i = 0; watch && watch->cpu >= 0 && i < MOST_SLEEPS && seen < WANTED_SLEEPS; i++) {
        int cpu = watch->cpu;
        switch_watch_arm(watch);
        g_usleep(SLEEP_MICROSECONDS);
        if (switch_watch_is_intact(watch))
            return false;
        seen += watch->cpu == cpu;
    }
    return seen == WANTED_SLEEPS;
}

SyncSource *sync_source_open(GError **error)
{
    char *library = check_file_limit(error) ? sync_library_install(error) : NULL;
    if (!library)
        return NULL;
    SyncSource *source = g_new0(SyncSource, 1);
    source->library = library;
    source->fd = memfd_create("kremperf-sync", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    source->ring = map_ring(source->fd);
    if (!source->ring) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
                    "cannot share %zu MB of memory for --threads: %s; check `ulimit -v`",
                    sizeof(SyncRing) >> 20, g_strerror(errno));
        sync_source_close(source);
        return NULL;
    }
    source->ring->magic = SYNC_RING_MAGIC;
    source->ring->watch_sees_sleep = watch_sees_sleep();
    return source;
}

void sync_source_close(SyncSource *source)
{
    if (!source)
        return;
    if (source->ring)
        munmap(source->ring, sizeof(SyncRing));
    if (source->fd >= 0)
        close(source->fd);
    g_free(source->library);
    g_free(source);
}

static char **append_to_list(char **environment, const char *variable, const char *item)
{
    const char *list = g_environ_getenv(environment, variable);
    g_autofree char *longer = list && *list ? g_strconcat(list, ":", item, NULL) : g_strdup(item);
    return g_environ_setenv(environment, variable, longer, TRUE);
}

char **sync_source_environment(const SyncSource *source, char **environment)
{
    g_autofree char *status = NULL;
    if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
        status = g_strdup("");
    /* By path, so that the program inherits no descriptor. */
    g_autofree char *ring = g_strdup_printf(
        "%ju:/proc/%d/fd/%d", (uintmax_t)sync_seccomp_depth(status), getpid(), source->fd);
    environment = g_environ_setenv(environment, SYNC_RING_VARIABLE, ring, TRUE);
    return append_to_list(environment, "LD_PRELOAD", source->library);
}

static bool is_abandoned(SyncSource *source)
{
    uint64_t now_ns = event_clock_ns();
    if (source->stuck_since_ns == 0)
        source->stuck_since_ns = now_ns;
    return now_ns - source->stuck_since_ns > ABANDONED_NS;
}

static bool is_sane(const SyncEvent *event)
{
    const SyncTimes *times = &event->times;
    return event->kind < SYNC_KIND_COUNT && event->tid > 0 && times->work >= 0 &&
           times->overhead >= 0 && times->sleep >= 0 && times->delay >= 0 &&
           times->work + times->overhead + times->sleep + times->delay < 1e9F;
}

bool sync_source_next(SyncSource *source, bool is_last, SyncEvent *event, SyncTicket *ticket)
{
    SyncRing *ring = source->ring;
    for (;;) {
        const SyncSlot *slot = &ring->slots[source->position % SYNC_RING_EVENTS];
        *ticket = (SyncTicket)(source->position + 1);
        bool is_whole = atomic_load_explicit(&slot->written, memory_order_acquire) == *ticket;
        if (!is_whole) {
            uint64_t waiting = atomic_load(&ring->claimed) - source->position;
            if (waiting == 0 || waiting > SYNC_RING_EVENTS || !(is_last || is_abandoned(source)))
                return false;
        }
        *event = slot->event;
        source->stuck_since_ns = 0;
        atomic_store_explicit(&ring->consumed, ++source->position, memory_order_release);
        if (is_whole && is_sane(event))
            return true;
        source->skipped++;
    }
}

uint64_t sync_source_dropped(const SyncSource *source)
{
    return atomic_load(&source->ring->dropped) + source->skipped;
}

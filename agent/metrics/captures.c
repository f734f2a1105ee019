/* Sums windows for the requests that are waiting. */
#include "agent/metrics/captures.h"

#include "profile/merge.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct {
    double seconds;
    Profile *sum; /* NULL until a window ends, since that window began before the request */
    gint64 due;
    bool is_done;
    int ended; /* an eventfd that wakes its request */
} Capture;

struct Captures {
    GMutex lock;
    GPtrArray *waiting;
    bool has_ended;
    int wake_fd;
};

Captures *captures_new(void)
{
    Captures *captures = g_new0(Captures, 1);
    captures->waiting = g_ptr_array_new();
    captures->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return captures;
}

void captures_free(Captures *captures)
{
    if (!captures)
        return;
    g_ptr_array_unref(captures->waiting);
    close(captures->wake_fd);
    g_free(captures);
}

static bool enlist(Captures *captures, Capture *capture)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    if (captures->has_ended)
        return false;
    g_ptr_array_add(captures->waiting, capture);
    eventfd_write(captures->wake_fd, 1);
    return true;
}

Profile *captures_wait(Captures *captures, double seconds, int socket)
{
    Capture capture = {.seconds = seconds, .ended = eventfd(0, EFD_CLOEXEC)};
    if (capture.ended < 0)
        return NULL;
    struct pollfd watched[] = {{capture.ended, POLLIN, 0}, {socket, POLLRDHUP, 0}};
    if (enlist(captures, &capture))
        TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1));
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    g_ptr_array_remove(captures->waiting, &capture);
    close(capture.ended);
    if (!capture.is_done)
        g_clear_pointer(&capture.sum, profile_free);
    return capture.sum;
}

void captures_end(Captures *captures)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    captures->has_ended = true;
    for (guint i = 0; i < captures->waiting->len; i++)
        eventfd_write(((Capture *)g_ptr_array_index(captures->waiting, i))->ended, 1);
}

int captures_wake_fd(const Captures *captures)
{
    return captures->wake_fd;
}

gint64 captures_due(Captures *captures)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    eventfd_read(captures->wake_fd, &(eventfd_t){0});
    gint64 due = G_MAXINT64;
    for (guint i = 0; i < captures->waiting->len; i++) {
        const Capture *capture = g_ptr_array_index(captures->waiting, i);
        if (!capture->is_done)
            due = MIN(due, capture->due);
    }
    return due;
}

static void advance(Capture *capture, const GPtrArray *profiles, gint64 now)
{
    if (!capture->sum) {
        capture->sum = profile_new();
        capture->due = now + (gint64)(capture->seconds * G_USEC_PER_SEC);
        return;
    }
    for (guint i = 0; i < profiles->len; i++)
        profile_merge(capture->sum, g_ptr_array_index(profiles, i));
    capture->is_done = now >= capture->due;
    if (capture->is_done) {
        eventfd_write(capture->ended, 1);
        capture->sum->run.seconds =
            capture->seconds + (double)(now - capture->due) / G_USEC_PER_SEC;
        capture->sum->run.start_time =
            (double)g_get_real_time() / G_USEC_PER_SEC - capture->sum->run.seconds;
    }
}

void captures_deliver(Captures *captures, const GPtrArray *profiles, gint64 now)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    for (guint i = 0; i < captures->waiting->len; i++) {
        Capture *capture = g_ptr_array_index(captures->waiting, i);
        if (!capture->is_done)
            advance(capture, profiles, now);
    }
}

/* Sums windows for the requests that are waiting. */
#include "agent/captures.h"

#include "profile/merge.h"

#include <sys/eventfd.h>
#include <unistd.h>

typedef struct {
    double seconds;
    Profile *sum; /* NULL until a window ends, since that window began before the request */
    gint64 due;
    bool is_done;
} Capture;

struct Captures {
    GMutex lock;
    GCond changed;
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

Profile *captures_wait(Captures *captures, double seconds)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    Capture capture = {.seconds = seconds};
    g_ptr_array_add(captures->waiting, &capture);
    eventfd_write(captures->wake_fd, 1);
    while (!capture.is_done && !captures->has_ended)
        g_cond_wait(&captures->changed, &captures->lock);
    g_ptr_array_remove(captures->waiting, &capture);
    if (!capture.is_done)
        g_clear_pointer(&capture.sum, profile_free);
    return capture.sum;
}

void captures_end(Captures *captures)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&captures->lock);
    captures->has_ended = true;
    g_cond_broadcast(&captures->changed);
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
    g_cond_broadcast(&captures->changed);
}

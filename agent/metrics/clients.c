/* A connection is only shut down here. Its own thread then sees the end, and closes it. */
#include "agent/metrics/clients.h"

#include <sys/socket.h>

enum { MOST_QUIET = 32, MOST_WAITING = 32 };

static void make_newest(Clients *clients, int socket)
{
    g_queue_push_tail(&clients->quiet, GINT_TO_POINTER(socket));
    if (clients->quiet.length > MOST_QUIET)
        shutdown(GPOINTER_TO_INT(g_queue_pop_head(&clients->quiet)), SHUT_RDWR);
}

void clients_add(Clients *clients, int socket)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&clients->lock);
    make_newest(clients, socket);
}

void clients_remove(Clients *clients, int socket)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&clients->lock);
    g_queue_remove(&clients->quiet, GINT_TO_POINTER(socket));
}

void clients_note_request(Clients *clients, int socket)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&clients->lock);
    if (g_queue_remove(&clients->quiet, GINT_TO_POINTER(socket)))
        make_newest(clients, socket);
}

bool clients_begin_wait(Clients *clients, int socket)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&clients->lock);
    if (clients->waiting == MOST_WAITING)
        return false;
    clients->waiting++;
    g_queue_remove(&clients->quiet, GINT_TO_POINTER(socket));
    return true;
}

void clients_end_wait(Clients *clients, int socket)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&clients->lock);
    clients->waiting--;
    make_newest(clients, socket);
}

/* Remembers which processes are copies. The kernel reports a fork to perf before it tells the
 * tracer the child's pid, so a question about an unknown process waits for a clone under way. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

/* Longer than any event waits in a ring, and shorter than pids take to come round. */
enum { REMEMBERED_SECONDS = 5 };

static GMutex lock;
static GCond clone_ended;
static pid_t cloning;      /* the program being copied, or 0 */
static GHashTable *copies; /* pid -> the second at which to forget it */

static int now_seconds(void)
{
    return (int)(g_get_monotonic_time() / G_USEC_PER_SEC);
}

static gboolean is_forgotten(G_GNUC_UNUSED void *pid, void *expiry, void *now)
{
    return GPOINTER_TO_INT(expiry) < GPOINTER_TO_INT(now);
}

static bool is_remembered(pid_t pid)
{
    void *expiry = copies ? g_hash_table_lookup(copies, GINT_TO_POINTER(pid)) : NULL;
    return expiry && GPOINTER_TO_INT(expiry) >= now_seconds();
}

void lineage_expect(pid_t program)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    while (cloning)
        g_cond_wait(&clone_ended, &lock);
    cloning = program;
}

void lineage_add(pid_t child)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    if (!copies)
        copies = g_hash_table_new(NULL, NULL);
    g_hash_table_foreach_remove(copies, is_forgotten, GINT_TO_POINTER(now_seconds()));
    if (child > 0)
        g_hash_table_insert(copies, GINT_TO_POINTER(child), GINT_TO_POINTER(G_MAXINT));
    cloning = 0;
    g_cond_broadcast(&clone_ended);
}

void lineage_bury(pid_t child)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    g_hash_table_insert(copies, GINT_TO_POINTER(child),
                        GINT_TO_POINTER(now_seconds() + REMEMBERED_SECONDS));
}

bool snapshot_is_copy(pid_t pid)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    while (cloning && cloning != pid && !is_remembered(pid))
        g_cond_wait(&clone_ended, &lock);
    return is_remembered(pid);
}

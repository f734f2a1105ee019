/* Writes windows to the store, and looks after it. */
#include "agent/journal.h"

#include "agent/error.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MOST_WAITING_REGIONS = 40000, /* about 12 MB */
    TIDYING_SECONDS = 300,
};

struct Journal {
    Store *store;
    int lock;
    Retention retention;
    GQueue waiting; /* of Profile, oldest first */
    guint waiting_regions;
    double tidied_time;
    JournalCounts counts;
};

Journal *journal_open(const char *path, const Retention *retention, GError **error)
{
    g_autoptr(Store) store = store_open_live(path, error);
    if (!store)
        return NULL;
    int lock = open(path, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        agent_fail(error, "another agent is writing %s; give this one its own file with -o", path);
        close(lock);
        return NULL;
    }
    Journal *journal = g_new0(Journal, 1);
    journal->store = g_steal_pointer(&store);
    journal->lock = lock;
    journal->retention = *retention;
    return journal;
}

void journal_close(Journal *journal)
{
    if (!journal)
        return;
    /* A file without a log can be copied alone, and read in a directory that cannot be written. */
    store_execute(journal->store, "PRAGMA busy_timeout = 200; PRAGMA journal_mode = DELETE", NULL);
    store_close(journal->store);
    close(journal->lock); /* last, since closing any descriptor releases SQLite's locks too */
    g_queue_clear_full(&journal->waiting, (GDestroyNotify)profile_free);
    g_free(journal);
}

static void release_oldest(Journal *journal)
{
    g_autoptr(Profile) oldest = g_queue_pop_head(&journal->waiting);
    journal->waiting_regions -= oldest->regions->len;
}

static bool write_waiting(Journal *journal, GError **error)
{
    for (const Profile *oldest; (oldest = g_queue_peek_head(&journal->waiting));) {
        if (!store_append(journal->store, oldest, error))
            return false;
        release_oldest(journal);
        journal->counts.written++;
    }
    return true;
}

static bool tidy(Journal *journal, GError **error)
{
    double now = (double)g_get_real_time() / G_USEC_PER_SEC;
    journal->counts.bytes = retention_used_bytes(journal->store);
    if (journal->counts.bytes <= journal->retention.bytes &&
        ABS(now - journal->tidied_time) < MIN(TIDYING_SECONDS, journal->retention.seconds / 4))
        return true;
    journal->tidied_time = now;
    return retention_apply(journal->store, &journal->retention, now, error);
}

bool journal_append(Journal *journal, GPtrArray *windows, GError **error)
{
    gsize count = 0;
    g_autofree Profile **profiles = (Profile **)g_ptr_array_steal(windows, &count);
    g_ptr_array_unref(windows);
    for (gsize i = 0; i < count; i++) {
        g_queue_push_tail(&journal->waiting, profiles[i]);
        journal->waiting_regions += profiles[i]->regions->len;
    }
    bool is_written = write_waiting(journal, error) && tidy(journal, error);
    if (!is_written) {
        journal->counts.failures++;
        /* Once the log is copied into the file, its room can be used again. */
        store_execute(journal->store, "PRAGMA wal_checkpoint", NULL);
    }
    for (; journal->waiting_regions > MOST_WAITING_REGIONS; journal->counts.dropped++)
        release_oldest(journal);
    journal->counts.waiting = journal->waiting.length;
    return is_written;
}

JournalCounts journal_counts(const Journal *journal)
{
    return journal->counts;
}

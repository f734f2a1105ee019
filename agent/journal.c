/* Writes windows to the store, and looks after it. */
#include "agent/journal.h"

#include "agent/error.h"
#include "profile/store/store_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_WAITING_REGIONS = 40000, /* about 12 MB */
    TIDYING_SECONDS = 300,
};

struct WindowJournal {
    char *path;
    Store *store; /* NULL while it cannot be opened again */
    int lock;
    FileIdentities files;
    JournalNote *note;
    Retention retention;
    GQueue waiting; /* of Profile, oldest first */
    guint waiting_regions;
    double tidied_time;
    JournalCounts counts;
};

static bool open_store(WindowJournal *journal, GError **error)
{
    g_autoptr(Store) store = store_open_live(journal->path, error);
    if (!store)
        return false;
    int lock = open(journal->path, O_RDONLY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        close(lock);
        return agent_fail(error, "another agent is writing %s; give this one its own file with -o",
                          journal->path);
    }
    journal->store = g_steal_pointer(&store);
    journal->lock = lock;
    journal->files = store_file_identities(journal->path);
    return true;
}

static bool is_in_place(const WindowJournal *journal)
{
    FileIdentities files = store_file_identities(journal->path);
    return memcmp(&files, &journal->files, sizeof files) == 0;
}

static void close_store(WindowJournal *journal)
{
    if (!journal->store)
        return;
    /* A file without a log can be copied alone, and read in a directory that cannot be written.
     * SQLite deletes the log by name, which must still be ours. */
    if (is_in_place(journal))
        store_execute(journal->store, "PRAGMA busy_timeout = 200; PRAGMA journal_mode = DELETE",
                      NULL);
    g_clear_pointer(&journal->store, store_close);
    close(journal->lock); /* last, since closing any descriptor releases SQLite's locks too */
}

WindowJournal *journal_open(const char *path, const Retention *retention, JournalNote *note,
                            GError **error)
{
    WindowJournal *journal = g_new(WindowJournal, 1);
    *journal = (WindowJournal){.path = g_strdup(path), .note = note, .retention = *retention};
    if (!open_store(journal, error))
        g_clear_pointer(&journal, journal_close);
    return journal;
}

void journal_close(WindowJournal *journal)
{
    if (!journal)
        return;
    close_store(journal);
    g_queue_clear_full(&journal->waiting, (GDestroyNotify)profile_free);
    g_free(journal->path);
    g_free(journal);
}

/* A deleted file can still be read through its descriptor. */
static bool restore(WindowJournal *journal, GError **error)
{
    char *path = store_copy(journal->store, false, error);
    if (!path)
        return false;
    journal->note("%s was deleted or replaced, so its history is written again, to %s; stop the "
                  "agent before you delete its profile",
                  journal->path, path);
    close_store(journal);
    g_free(journal->path);
    journal->path = path;
    return true;
}

/* Windows that went to a file without its name, or without its log, would never be read. */
static bool follow_files(WindowJournal *journal, GError **error)
{
    if (journal->store && !is_in_place(journal)) {
        struct stat file;
        if (!store_empty_log(journal->store, error))
            return false;
        if (fstat(journal->lock, &file) == 0 && file.st_nlink > 0)
            journal->note("%s or its log was moved or deleted; the windows so far are in that "
                          "file, and the next go to %s",
                          journal->path, journal->path);
        else if (!restore(journal, error))
            return false;
        close_store(journal);
    }
    return journal->store || open_store(journal, error);
}

static void release_oldest(WindowJournal *journal)
{
    g_autoptr(Profile) oldest = g_queue_pop_head(&journal->waiting);
    journal->waiting_regions -= oldest->regions->len;
}

static bool write_waiting(WindowJournal *journal, GError **error)
{
    for (const Profile *oldest; (oldest = g_queue_peek_head(&journal->waiting));) {
        if (!store_append(journal->store, oldest, error))
            return false;
        release_oldest(journal);
        journal->counts.written++;
    }
    return true;
}

static bool tidy(WindowJournal *journal, GError **error)
{
    double now = (double)g_get_real_time() / G_USEC_PER_SEC;
    journal->counts.bytes = retention_used_bytes(journal->store);
    if (journal->counts.bytes <= journal->retention.bytes &&
        ABS(now - journal->tidied_time) < MIN(TIDYING_SECONDS, journal->retention.seconds / 4))
        return true;
    journal->tidied_time = now;
    return retention_apply(journal->store, &journal->retention, now, error);
}

bool journal_append(WindowJournal *journal, GPtrArray *windows, GError **error)
{
    gsize count = 0;
    g_autofree Profile **profiles = (Profile **)g_ptr_array_steal(windows, &count);
    g_ptr_array_unref(windows);
    for (gsize i = 0; i < count; i++) {
        g_queue_push_tail(&journal->waiting, profiles[i]);
        journal->waiting_regions += profiles[i]->regions->len;
    }
    bool is_written =
        follow_files(journal, error) && write_waiting(journal, error) && tidy(journal, error);
    journal->counts.failures += !is_written;
    /* Once the log is copied into the file, its room can be used again. */
    if (!is_written && journal->store)
        store_execute(journal->store, "PRAGMA wal_checkpoint", NULL);
    for (; journal->waiting_regions > MOST_WAITING_REGIONS; journal->counts.dropped++)
        release_oldest(journal);
    journal->counts.waiting = journal->waiting.length;
    return is_written;
}

JournalCounts journal_counts(const WindowJournal *journal)
{
    return journal->counts;
}

/* Opens, checks and publishes profile files. */
#include "profile/store/store.h"

#include "profile/store/store_file.h"
#include "profile/store/table.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

enum {
    BUSY_MILLISECONDS = 5000,
    LARGEST_VALUE_BYTES = 64 << 20,
    STEPS_PER_TICK = 1000,
    TICKS_PER_KILOBYTE = 50,
    LEAST_TICKS = 5000,
};

static void finalize_statement(gpointer statement)
{
    sqlite3_finalize(statement);
}

static bool fail_system(const char *action, const char *path, int number, GError **error)
{
    g_set_error(error, STORE_ERROR, STORE_ERROR_IO, "cannot %s %s: %s", action, path,
                g_strerror(number));
    return false;
}

static bool read_pragma(Store *store, const char *sql, int64_t *value, GError **error)
{
    sqlite3_stmt *statement = NULL;
    bool found = sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL) == SQLITE_OK &&
                 sqlite3_step(statement) == SQLITE_ROW;
    *value = found ? sqlite3_column_int64(statement, 0) : 0;
    if (!found)
        store_fail(store, error);
    sqlite3_finalize(statement);
    return found;
}

static Store *store_new(const char *path)
{
    Store *store = g_new0(Store, 1);
    store->path = g_strdup(path);
    store->version = FORMAT_VERSION;
    store->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize_statement);
    return store;
}

/* A file may come from anyone, so nothing in its schema is allowed to run. */
static bool store_connect(Store *store, const char *file, GError **error)
{
    int mode = store->is_read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    if (sqlite3_open_v2(file, &store->database, mode | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, NULL))
        return store_fail(store, error);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_drop_modules(store->database, NULL);
    sqlite3_limit(store->database, SQLITE_LIMIT_LENGTH, LARGEST_VALUE_BYTES);
    sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS);
    return store_execute(store, "PRAGMA cell_size_check = ON", error);
}

static bool connect_to_file(Store *store, bool ignores_log, GError **error)
{
    /* With a directory before it, no name is taken for ":memory:". */
    g_autofree char *name = g_uri_escape_string(store->path, NULL, FALSE);
    g_autofree char *uri = g_strconcat("file:", g_path_is_absolute(store->path) ? "" : "./", name,
                                       ignores_log ? "?immutable=1" : "", NULL);
    return store_connect(store, uri, error);
}

static bool create_schema(Store *store, GError **error)
{
    g_autofree char *tables = table_schema();
    g_autofree char *sql =
        g_strdup_printf("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
                        STORE_APPLICATION_ID, FORMAT_VERSION, tables);
    return store_execute(store, sql, error);
}

static bool check_format(Store *store, GError **error)
{
    int64_t application, version;
    if (!read_pragma(store, "PRAGMA application_id", &application, error) ||
        !read_pragma(store, "PRAGMA user_version", &version, error))
        return false;
    if (application != STORE_APPLICATION_ID)
        return store_fail_foreign(store->path, NULL, error);
    if (version > FORMAT_VERSION) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_NEWER,
                    "%s has format version %" G_GINT64_FORMAT
                    ", newer than this kremperf's %d; upgrade kremperf to read it",
                    store->path, version, FORMAT_VERSION);
        return false;
    }
    store->version = (int)version;
    return version >= 1 || store_damaged(store, "it has no version", error);
}

/* Says what a file is before SQLite, whose own messages name no cause, gets to see it. */
static bool check_header(Store *store, const FileSurvey *file, GError **error)
{
    enum { SMALLEST_PAGE = 512 };
    switch (file->kind) {
    case FILE_ABSENT:
        g_set_error(
            error, STORE_ERROR, STORE_ERROR_IO,
            "there is no profile at %s; make one with `kremperf record`, or name one with -i",
            store->path);
        return false;
    case FILE_UNREADABLE:
        return fail_system("read", store->path, file->failure, error);
    case FILE_PERF_DATA:
        return store_fail_foreign(store->path, "convert perf's files with `kremperf import`",
                                  error);
    case FILE_FOREIGN:
        return store_fail_foreign(store->path, NULL, error);
    case FILE_EMPTY:
        return store_damaged(store, "it is empty", error);
    case FILE_CUT_HEADER:
    case FILE_PROFILE:
        return file->bytes % SMALLEST_PAGE == 0 ||
               store_damaged(store, "it ends within a page", error);
    default:
        return store_fail_foreign(store->path, "it is not a regular file", error);
    }
}

static int spend_tick(void *data)
{
    Store *store = data;
    return --store->ticks_left < 0;
}

static bool bound_work(Store *store, GError **error)
{
    int64_t pages, page_bytes;
    if (!read_pragma(store, "PRAGMA page_count", &pages, error) ||
        !read_pragma(store, "PRAGMA page_size", &page_bytes, error))
        return false;
    store->ticks_left = LEAST_TICKS + pages * page_bytes / 1024 * TICKS_PER_KILOBYTE;
    sqlite3_progress_handler(store->database, STEPS_PER_TICK, spend_tick, store);
    return true;
}

static Store *open_existing(const char *path, bool is_read_only, GError **error)
{
    g_autoptr(Store) store = store_new(path);
    store->is_read_only = is_read_only;
    FileSurvey file = store_file_survey(path);
    if (!check_header(store, &file, error) ||
        !connect_to_file(store, store_file_has_stray_log(path, &file), error) ||
        !check_format(store, error) || !bound_work(store, error))
        return NULL;
    return g_steal_pointer(&store);
}

Store *store_open(const char *path, GError **error)
{
    return open_existing(path, true, error);
}

Store *store_open_to_revise(const char *path, GError **error)
{
    return open_existing(path, false, error);
}

bool store_check_revisable(const char *path, GError **error)
{
    /* SQLite keeps its journal beside the file. */
    g_autofree char *target = store_file_resolve(path);
    g_autofree char *directory = g_path_get_dirname(target);
    return (access(target, W_OK) == 0 && access(directory, W_OK) == 0) ||
           fail_system("write", path, errno, error);
}

/* An agent that adds to a recording leaves only its indexes to tell by. */
static bool holds_history(const char *path, const FileSurvey *file)
{
    if (file->uses_log || file->is_growing)
        return true;
    g_autoptr(Store) store = store_open(path, NULL);
    int64_t count = 0;
    return store &&
           read_pragma(store, "SELECT count(*) FROM sqlite_master WHERE name = 'region_by_site'",
                       &count, NULL) &&
           count > 0;
}

/* Why a new profile may not take the place of what is at `path`; NULL if it may. */
static const char *obstacle_at(const char *path)
{
    FileSurvey file = store_file_survey(path);
    switch (file.kind) {
    case FILE_ABSENT:
    case FILE_EMPTY: /* as mktemp leaves it */
    case FILE_DEVICE:
        return NULL;
    case FILE_PROFILE:
        return holds_history(path, &file) ? "it holds an agent's history" : NULL;
    case FILE_UNREADABLE:
        return g_strerror(file.failure);
    case FILE_DIRECTORY:
        return "it is a directory";
    case FILE_SPECIAL:
        return "it is not a regular file";
    default:
        return "it is not a kremperf profile, and would be overwritten";
    }
}

static bool is_device(const char *path)
{
    return store_file_survey(path).kind == FILE_DEVICE;
}

static bool check_writable(const Store *store, GError **error)
{
    const char *obstacle = obstacle_at(store->path);
    if (obstacle) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_IO,
                    "cannot write %s: %s; name another file with -o, or move that one away",
                    store->path, obstacle);
        return false;
    }
    if (is_device(store->path))
        return true;
    g_autofree char *target = store_file_resolve(store->path);
    g_autofree char *draft = store_file_draft(target, NULL, 0);
    if (!draft)
        return fail_system("write", store->path, errno, error);
    g_unlink(draft);
    return true;
}

static Store *create_in_memory(const char *path, const char *settings, GError **error)
{
    g_autoptr(Store) store = store_new(path);
    if (!check_writable(store, error) || !store_connect(store, ":memory:", error) ||
        !store_execute(store, settings, error) || !create_schema(store, error))
        return NULL;
    return g_steal_pointer(&store);
}

Store *store_create(const char *path, GError **error)
{
    /* Small pages keep a small profile small. */
    return create_in_memory(path, "PRAGMA page_size = 1024", error);
}

char *store_copy(Store *store, bool may_replace, GError **error)
{
    g_autofree char *target = store_file_resolve(store->path);
    sqlite3_int64 length = 0;
    unsigned char *bytes = sqlite3_serialize(store->database, "main", &length, 0);
    g_autofree char *draft = bytes ? store_file_draft(target, bytes, (size_t)length) : NULL;
    int failure = bytes ? errno : ENOMEM;
    sqlite3_free(bytes);
    if (!draft) {
        fail_system("write", store->path, failure, error);
        return NULL;
    }
    bool is_free = may_replace ? !obstacle_at(target) : !g_file_test(target, G_FILE_TEST_EXISTS);
    if (is_free && store_file_disown_logs(target) && g_rename(draft, target) == 0)
        return g_strdup(store->path);
    char *kept = store_file_keep_beside(draft, target);
    if (!kept) {
        fail_system("write", store->path, errno, error);
        g_unlink(draft);
    }
    return kept;
}

bool store_publish(Store *store, GError **error)
{
    if (is_device(store->path)) /* such as /dev/null, which must not be replaced */
        return true;
    g_autofree char *written = store_copy(store, true, error);
    if (!written || g_str_equal(written, store->path))
        return written != NULL;
    g_set_error(error, STORE_ERROR, STORE_ERROR_IO,
                "%s can no longer be replaced, so the profile is in %s; read it with -i",
                store->path, written);
    return false;
}

Store *store_open_live(const char *path, GError **error)
{
    static const char settings[] =
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "PRAGMA journal_size_limit = 4194304;"
        "CREATE INDEX IF NOT EXISTS region_by_site ON region(parent, address);"
        "CREATE INDEX IF NOT EXISTS string_by_text ON string(text)";
    g_autoptr(Store) store = store_new(path);
    FileSurvey file = store_file_survey(path);
    if (file.kind != FILE_PROFILE) {
        /* By way of a draft, so that a crash never leaves a file without its tables. */
        g_autoptr(Store) draft = create_in_memory(path, "PRAGMA auto_vacuum = INCREMENTAL", error);
        if (!draft || !store_publish(draft, error))
            return NULL;
    } else if (store_file_has_stray_log(path, &file) && !store_file_disown_logs(path)) {
        fail_system("move the stray log of", path, errno, error);
        return NULL;
    }
    if (!connect_to_file(store, false, error) || !check_format(store, error) ||
        !store_execute(store, settings, error))
        return NULL;
    return g_steal_pointer(&store);
}

bool store_empty_log(Store *store, GError **error)
{
    return sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                     NULL) == SQLITE_OK ||
           store_fail(store, error);
}

void store_close(Store *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    sqlite3_close_v2(store->database);
    g_free(store->path);
    g_free(store);
}

/* Opens, checks and publishes profile files. */
#include "profile/store.h"

#include "profile/table.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x6b72656d, /* "krem" */
    FORMAT_VERSION = 1,
    PRIVATE_MODE = 0600,
    BUSY_MILLISECONDS = 5000,
    LARGEST_VALUE_BYTES = 64 << 20,
    STEPS_PER_TICK = 1000,
    TICKS_PER_KILOBYTE = 50,
    LEAST_TICKS = 5000,
};

struct Store {
    sqlite3 *database;
    char *path;
    bool is_read_only;
    int64_t ticks_left; /* bounds the work that a malformed file can cause */
};

G_DEFINE_QUARK(kremperf - store - error, store_error)

sqlite3 *store_database(Store *store)
{
    return store->database;
}

static bool fail_system(const char *action, const char *path, int number, GError **error)
{
    g_set_error(error, STORE_ERROR, STORE_ERROR_IO, "cannot %s %s: %s", action, path,
                g_strerror(number));
    return false;
}

static bool fail_foreign(const char *path, const char *hint, GError **error)
{
    g_set_error(error, STORE_ERROR, STORE_ERROR_FOREIGN, "%s is not a kremperf profile; %s", path,
                hint ? hint : "make one with `kremperf record`");
    return false;
}

bool store_damaged(Store *store, const char *what, GError **error)
{
    g_set_error(error, STORE_ERROR, STORE_ERROR_DAMAGED,
                "%s is truncated or damaged (%s); copy or record it again", store->path, what);
    return false;
}

bool store_fail(Store *store, GError **error)
{
    const char *message = sqlite3_errmsg(store->database);
    switch (sqlite3_errcode(store->database)) {
    case SQLITE_NOTADB:
        return fail_foreign(store->path, NULL, error);
    case SQLITE_ERROR:
    case SQLITE_CORRUPT:
    case SQLITE_TOOBIG:
        return store_damaged(store, message, error);
    case SQLITE_INTERRUPT:
        return store_damaged(store, "reading it does not end", error);
    case SQLITE_FULL:
        message = "the disk is full; free some space, or name another file with -o";
        break;
    default:
        if (sqlite3_system_errno(store->database))
            message = g_strerror(sqlite3_system_errno(store->database));
    }
    g_set_error(error, STORE_ERROR, STORE_ERROR_IO, "cannot %s %s: %s",
                store->is_read_only ? "read" : "write", store->path, message);
    return false;
}

bool store_execute(Store *store, const char *sql, GError **error)
{
    return sqlite3_exec(store->database, sql, NULL, NULL, NULL) == SQLITE_OK ||
           store_fail(store, error);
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
    return store;
}

/* A file may come from anyone, so nothing in its schema is allowed to run. */
static bool store_connect(Store *store, const char *file, GError **error)
{
    int mode = store->is_read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    if (sqlite3_open_v2(file, &store->database, mode | SQLITE_OPEN_NOMUTEX, NULL))
        return store_fail(store, error);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_drop_modules(store->database, NULL);
    sqlite3_limit(store->database, SQLITE_LIMIT_LENGTH, LARGEST_VALUE_BYTES);
    sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS);
    return store_execute(store, "PRAGMA cell_size_check = ON", error);
}

static bool connect_to_file(Store *store, GError **error)
{
    /* With a directory before it, no name is taken for ":memory:" or a URI. */
    g_autofree char *file =
        g_strconcat(g_path_is_absolute(store->path) ? "" : "./", store->path, NULL);
    return store_connect(store, file, error);
}

static bool create_schema(Store *store, GError **error)
{
    g_autofree char *tables = table_schema();
    g_autofree char *sql =
        g_strdup_printf("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
                        APPLICATION_ID, FORMAT_VERSION, tables);
    return store_execute(store, sql, error);
}

/* The one place that knows of versions: a later format upgrades older files here. */
static bool check_format(Store *store, GError **error)
{
    int64_t application, version;
    if (!read_pragma(store, "PRAGMA application_id", &application, error) ||
        !read_pragma(store, "PRAGMA user_version", &version, error))
        return false;
    if (application != APPLICATION_ID)
        return fail_foreign(store->path, NULL, error);
    if (version > FORMAT_VERSION) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_NEWER,
                    "%s has format version %" G_GINT64_FORMAT
                    ", newer than this kremperf's %d; upgrade kremperf to read it",
                    store->path, version, FORMAT_VERSION);
        return false;
    }
    return version == FORMAT_VERSION || store_damaged(store, "it has no version", error);
}

/* Says what a file is before SQLite, whose own messages name no cause, gets to see it. */
static bool check_header(Store *store, GError **error)
{
    static const char sqlite_magic[] = "SQLite format 3", perf_magic[] = "PERFILE";
    enum { HEADER_BYTES = 100, SMALLEST_PAGE = 512 };
    struct stat status;
    if (stat(store->path, &status) != 0 && errno == ENOENT) {
        g_set_error(
            error, STORE_ERROR, STORE_ERROR_IO,
            "there is no profile at %s; make one with `kremperf record`, or name one with -i",
            store->path);
        return false;
    }
    int descriptor = open(store->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail_system("read", store->path, errno, error);
    char header[HEADER_BYTES] = {0};
    bool is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    ssize_t length = is_file ? read(descriptor, header, sizeof header) : -1;
    close(descriptor);
    if (length < 0)
        return fail_foreign(store->path, "it is not a regular file", error);
    if (memcmp(header, perf_magic, strlen(perf_magic)) == 0)
        return fail_foreign(store->path, "convert perf's files with `kremperf import`", error);
    if (memcmp(header, sqlite_magic, MIN((size_t)length, sizeof sqlite_magic)) != 0)
        return fail_foreign(store->path, NULL, error);
    if (length < HEADER_BYTES || status.st_size % SMALLEST_PAGE)
        return store_damaged(store, length ? "it ends within a page" : "it is empty", error);
    return true;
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

Store *store_open(const char *path, GError **error)
{
    g_autoptr(Store) store = store_new(path);
    store->is_read_only = true;
    if (!check_header(store, error) || !connect_to_file(store, error) ||
        !check_format(store, error) || !bound_work(store, error))
        return NULL;
    return g_steal_pointer(&store);
}

/* The file that a new profile replaces, past any links. The caller frees it. */
static char *resolve_target(const char *path)
{
    char *target = g_file_test(path, G_FILE_TEST_EXISTS) ? realpath(path, NULL) : NULL;
    return target ? target : g_strdup(path);
}

static bool is_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode);
}

/* Opens a hidden file beside the store's own, and gives its path. */
static int open_draft(const Store *store, char **draft_path, GError **error)
{
    struct stat status;
    if (stat(store->path, &status) == 0 && !S_ISREG(status.st_mode)) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_IO,
                    "cannot write %s: it is %s; name a file with -o", store->path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
        return -1;
    }
    g_autofree char *target = resolve_target(store->path);
    g_autofree char *directory = g_path_get_dirname(target);
    *draft_path = g_build_filename(directory, ".kremperf-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(*draft_path, O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
    if (descriptor < 0)
        fail_system("write", store->path, errno, error);
    return descriptor;
}

static bool check_writable(const Store *store, GError **error)
{
    if (is_device(store->path))
        return true;
    g_autofree char *draft_path = NULL;
    int descriptor = open_draft(store, &draft_path, error);
    if (descriptor >= 0) {
        close(descriptor);
        g_unlink(draft_path);
    }
    return descriptor >= 0;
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

static bool write_durably(int descriptor, sqlite3 *database)
{
    sqlite3_int64 length = 0, done = 0;
    unsigned char *bytes = sqlite3_serialize(database, "main", &length, 0);
    ssize_t written = 0;
    while (bytes && done < length &&
           (written = write(descriptor, bytes + done, (size_t)(length - done))) > 0)
        done += written;
    sqlite3_free(bytes);
    /* Without the sync, a crash could leave an empty file where the previous profile was. */
    return written > 0 && fdatasync(descriptor) == 0;
}

bool store_publish(Store *store, GError **error)
{
    if (is_device(store->path)) /* such as /dev/null, which must not be replaced */
        return true;
    g_autofree char *draft_path = NULL;
    g_autofree char *target = resolve_target(store->path);
    int descriptor = open_draft(store, &draft_path, error);
    if (descriptor < 0)
        return false;
    bool moved = write_durably(descriptor, store->database) && g_rename(draft_path, target) == 0;
    if (!moved) {
        fail_system("write", store->path, errno, error);
        g_unlink(draft_path);
    }
    close(descriptor);
    return moved;
}

Store *store_open_live(const char *path, GError **error)
{
    static const char settings[] =
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "PRAGMA journal_size_limit = 4194304;"
        "CREATE INDEX IF NOT EXISTS region_by_site ON region(parent, address);"
        "CREATE INDEX IF NOT EXISTS string_by_text ON string(text)";
    g_autoptr(Store) store = store_new(path);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        /* By way of a draft, so that a crash never leaves a file without its tables. */
        g_autoptr(Store) draft = create_in_memory(path, "PRAGMA auto_vacuum = INCREMENTAL", error);
        if (!draft || !store_publish(draft, error))
            return NULL;
    }
    if (!connect_to_file(store, error) || !check_format(store, error) ||
        !store_execute(store, settings, error))
        return NULL;
    return g_steal_pointer(&store);
}

void store_close(Store *store)
{
    if (!store)
        return;
    sqlite3_close_v2(store->database);
    g_free(store->path);
    g_free(store);
}

bool profile_save(const Profile *profile, const char *path, GError **error)
{
    g_autoptr(Store) store = store_create(path, error);
    return store && store_append(store, profile, error) && store_publish(store, error);
}

Profile *profile_load(const char *path, const RunFilter *filter, GError **error)
{
    g_autoptr(Store) store = store_open(path, error);
    return store ? store_read(store, filter, error) : NULL;
}

const char *store_path(const Store *store)
{
    return store->path;
}

#include "profile/store/database.h"

G_DEFINE_QUARK(kremperf - store - error, store_error)

const char *store_path(const Store *store)
{
    return store->path;
}

sqlite3 *store_database(Store *store)
{
    return store->database;
}

GHashTable *store_statements(Store *store)
{
    return store->statements;
}

int store_version(const Store *store)
{
    return store->version;
}

bool store_fail_foreign(const char *path, const char *hint, GError **error)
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
        return store_fail_foreign(store->path, NULL, error);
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

/* An open profile's SQLite connection, and its errors. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

#define STORE_ERROR (store_error_quark())
GQuark store_error_quark(void);

typedef enum {
    STORE_ERROR_IO,
    STORE_ERROR_FOREIGN,
    STORE_ERROR_DAMAGED,
    STORE_ERROR_NEWER,
    STORE_ERROR_NO_RUNS,
} StoreError;

/* Its fields are for the files of this folder. */
typedef struct Store {
    sqlite3 *database;
    char *path;
    GHashTable *statements; /* name -> sqlite3_stmt */
    bool is_read_only;
    int version;
    int64_t ticks_left; /* bounds the work that a malformed file can cause */
} Store;

const char *store_path(const Store *store);
sqlite3 *store_database(Store *store);
/* Runs SQL statements that take no parameters and return nothing. */
bool store_execute(Store *store, const char *sql, GError **error);
/* Sets `error` from SQLite's last failure, with the file's name and the remedy. Returns false. */
bool store_fail(Store *store, GError **error);
/* The same for contents that make no sense. */
bool store_damaged(Store *store, const char *what, GError **error);

int store_version(const Store *store);
/* Prepared statements by name. They outlast a session, since an agent runs the same ones for every
 * window, and preparing them costs more than running them. */
GHashTable *store_statements(Store *store);

/* The same for a file that is no profile. `hint` may be NULL. */
bool store_fail_foreign(const char *path, const char *hint, GError **error);

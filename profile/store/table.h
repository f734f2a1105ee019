/* Moves structures in and out of the store's tables. Private to the store.
 *
 * A Session is one transaction. Its first failure sticks and makes every later call do nothing,
 * so callers write straight-line code and learn the outcome from session_finish(). */
#pragma once

#include "profile/profile.h"
#include "profile/store/database.h"
#include "profile/store/fields.h"

/* A table's rows hold the integer keys that it names, then the fields. */
typedef struct {
    const FieldSet *fields;
    const char *keys[2];
    const char *primary_key; /* NULL where the rows keep the order in which they were added */
} Table;

extern const Table run_table, build_table, machine_table, parameter_table, line_table;
extern const Table source_table, region_table, cost_table, finding_table;
/* The table for one of finding_lists, keyed by region and position. */
Table table_of_list(const FindingList *list);
const char *table_column_type(FieldType type);
void table_append_definition(const Table *table, GString *sql);
/* The statements that create every table. The caller frees them. */
char *table_schema(void);
/* A query for the ids of the strings that rows refer to. The caller frees it. */
char *table_used_strings(void);
/* The statements that take the text ?1 out of every stored name. The caller frees them. */
char **table_relocations(void);

enum { FORMAT_VERSION = 2 };

Store *store_open_to_revise(const char *path, GError **error);

typedef struct Session Session;

Session *session_begin(Store *store, bool for_writing);
/* Commits, or rolls back and reports the first failure. Frees the session. */
bool session_finish(Session *session, GError **error);
bool session_is_sound(const Session *session);
void session_damaged(Session *session, const char *what);

/* A prepared statement, reset, which lasts until the session ends; NULL after a failure. */
sqlite3_stmt *session_statement(Session *session, const char *sql);
/* Steps a statement: true while there is a row. */
bool session_step(Session *session, sqlite3_stmt *statement);

/* Adds a row, or replaces the one with the same primary key. Returns its rowid. */
int64_t table_put(Session *session, const Table *table, const int64_t *keys, const void *record);
/* Starts a query for a table's rows; `tail` is what follows "FROM table". */
sqlite3_stmt *table_select(Session *session, const Table *table, const char *tail);
/* Reads the next row into `record`, checking each field. Its keys are the first columns. */
bool table_next(Session *session, const Table *table, sqlite3_stmt *rows, void *record);
/* Reads a region's finding with its lists; false where it has none. */
bool table_get_finding(Session *session, int64_t region, Finding *finding);
void table_put_finding(Session *session, int64_t region, const Finding *finding);

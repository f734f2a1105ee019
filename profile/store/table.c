/* Binds and reads rows by their field tables, trusting nothing that a file holds. */
#include "profile/store/table.h"

#include <math.h>

/* Sums of amounts stay finite, and far above any real count. */
static const double LARGEST_AMOUNT = 1e30;

struct Session {
    Store *store;
    GError *error;
    GHashTable *statements; /* the store's */
    GHashTable *inserts;    /* FieldSet -> sqlite3_stmt, borrowed from `statements` */
    GHashTable *string_ids; /* interned text -> id */
    GHashTable *strings;    /* id -> interned text */
    bool pool_was_empty;
    bool met_old_table; /* so its statements may not fit the next session */
};

Session *session_begin(Store *store, bool for_writing)
{
    Session *session = g_new0(Session, 1);
    session->store = store;
    session->statements = store_statements(store);
    session->inserts = g_hash_table_new(NULL, NULL);
    session->string_ids = g_hash_table_new(NULL, NULL);
    session->strings = g_hash_table_new(NULL, NULL);
    store_execute(store, for_writing ? "BEGIN IMMEDIATE" : "BEGIN", &session->error);
    if (for_writing)
        session->pool_was_empty =
            !session_step(session, session_statement(session, "SELECT 1 FROM string LIMIT 1"));
    return session;
}

static void release_statement(G_GNUC_UNUSED void *name, void *statement, G_GNUC_UNUSED void *data)
{
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
}

bool session_finish(Session *session, GError **error)
{
    if (session->error || session->met_old_table)
        g_hash_table_remove_all(session->statements);
    g_hash_table_foreach(session->statements, release_statement, NULL);
    g_hash_table_unref(session->inserts);
    g_hash_table_unref(session->string_ids);
    g_hash_table_unref(session->strings);
    bool done = !session->error && store_execute(session->store, "COMMIT", &session->error);
    if (!done) {
        store_execute(session->store, "ROLLBACK", NULL);
        g_propagate_error(error, session->error);
    }
    g_free(session);
    return done;
}

bool session_is_sound(const Session *session)
{
    return !session->error;
}

void session_damaged(Session *session, const char *what)
{
    if (!session->error)
        store_damaged(session->store, what, &session->error);
}

/* NULL where there is none yet. */
static sqlite3_stmt *reuse(Session *session, const char *name)
{
    sqlite3_stmt *statement =
        session->error ? NULL : g_hash_table_lookup(session->statements, name);
    sqlite3_reset(statement);
    return statement;
}

static sqlite3_stmt *prepare(Session *session, const char *name, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (session->error)
        return NULL;
    if (sqlite3_prepare_v2(store_database(session->store), sql, -1, &statement, NULL))
        store_fail(session->store, &session->error);
    else
        g_hash_table_insert(session->statements, g_strdup(name), statement);
    return statement;
}

sqlite3_stmt *session_statement(Session *session, const char *sql)
{
    sqlite3_stmt *statement = reuse(session, sql);
    return statement ? statement : prepare(session, sql, sql);
}

bool session_step(Session *session, sqlite3_stmt *statement)
{
    if (session->error)
        return false;
    int status = sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        store_fail(session->store, &session->error);
    return status == SQLITE_ROW;
}

static int64_t find_or_add_string(Session *session, const char *text)
{
    if (!session->pool_was_empty) {
        sqlite3_stmt *find = session_statement(session, "SELECT id FROM string WHERE text = ?");
        sqlite3_bind_text(find, 1, text, -1, SQLITE_STATIC);
        if (session_step(session, find))
            return sqlite3_column_int64(find, 0);
    }
    sqlite3_stmt *add = session_statement(session, "INSERT INTO string(text) VALUES (?)");
    sqlite3_bind_text(add, 1, text, -1, SQLITE_STATIC);
    session_step(session, add);
    return sqlite3_last_insert_rowid(store_database(session->store));
}

/* The id of an interned string, which is added where it is new. NULL has id 0. */
static int64_t session_string_id(Session *session, const char *text)
{
    gsize id = GPOINTER_TO_SIZE(g_hash_table_lookup(session->string_ids, text));
    if (text && !id) {
        id = (gsize)find_or_add_string(session, text);
        g_hash_table_insert(session->string_ids, (gpointer)text, GSIZE_TO_POINTER(id));
    }
    return (int64_t)id;
}

static const char *column_text(sqlite3_stmt *row, int column)
{
    return g_intern_string((const char *)sqlite3_column_text(row, column));
}

static const char *string_of_id(Session *session, int64_t id)
{
    const char *text = g_hash_table_lookup(session->strings, GSIZE_TO_POINTER(id));
    if (text || !id)
        return text;
    sqlite3_stmt *find = session_statement(session, "SELECT text FROM string WHERE id = ?");
    sqlite3_bind_int64(find, 1, id);
    if (!session_step(session, find)) {
        session_damaged(session, "a name is missing");
        return NULL;
    }
    text = column_text(find, 0);
    g_hash_table_insert(session->strings, GSIZE_TO_POINTER(id), (gpointer)text);
    return text;
}

static int key_count(const Table *table)
{
    return !!table->keys[0] + !!table->keys[1];
}

static bool lacks_column(Session *session, const Table *table, const Field *field)
{
    bool lacks = field->is_late && sqlite3_table_column_metadata(
                                       store_database(session->store), NULL, table->fields->name,
                                       field->name, NULL, NULL, NULL, NULL, NULL) != SQLITE_OK;
    session->met_old_table |= lacks;
    return lacks;
}

static void add_late_columns(Session *session, const Table *table)
{
    const FieldSet *fields = table->fields;
    for (const Field *field = fields->fields; field < fields->fields + fields->count; field++) {
        if (!lacks_column(session, table, field))
            continue;
        g_autofree char *sql = g_strdup_printf("ALTER TABLE %s ADD %s %s", fields->name,
                                               field->name, table_column_type(field->type));
        session_step(session, session_statement(session, sql));
    }
}

/* The keys and fields by name or, given a `mark`, that many marks. */
static char *column_list(Session *session, const Table *table, const char *mark)
{
    GString *list = g_string_new(NULL);
    for (int i = 0; i < key_count(table); i++)
        g_string_append_printf(list, "%s,", mark ? mark : table->keys[i]);
    for (size_t i = 0; i < table->fields->count; i++) {
        const Field *field = &table->fields->fields[i];
        const char *name = lacks_column(session, table, field) ? "NULL" : field->name;
        g_string_append_printf(list, "%s,", mark ? mark : name);
    }
    return g_string_free(g_string_truncate(list, list->len - 1), FALSE);
}

static double amount_to_store(double amount)
{
    return amount > 0 ? fmin(amount, LARGEST_AMOUNT) : 0;
}

static void bind_field(Session *session, sqlite3_stmt *row, int slot, const Field *field,
                       const void *record)
{
    const void *value = (const char *)record + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        sqlite3_bind_text(row, slot, *(const char *const *)value, -1, SQLITE_STATIC);
        break;
    case FIELD_NAME:
        sqlite3_bind_int64(row, slot, session_string_id(session, *(const char *const *)value));
        break;
    case FIELD_REAL: /* SQLite stores NAN as NULL. */
        sqlite3_bind_double(row, slot, *(const double *)value);
        break;
    case FIELD_AMOUNT:
        sqlite3_bind_double(row, slot, amount_to_store(*(const double *)value));
        break;
    case FIELD_INT:
        sqlite3_bind_int(row, slot, CLAMP(*(const int *)value, 0, field->maximum));
        break;
    case FIELD_COUNT:
        sqlite3_bind_int64(row, slot, (int64_t) * (const uint64_t *)value);
        break;
    case FIELD_FLAG:
        sqlite3_bind_int(row, slot, *(const bool *)value);
        break;
    }
}

static sqlite3_stmt *prepare_insert(Session *session, const Table *table)
{
    add_late_columns(session, table);
    g_autofree char *names = column_list(session, table, NULL);
    g_autofree char *marks = column_list(session, table, "?");
    g_autofree char *sql =
        g_strdup_printf("REPLACE INTO %s(%s) VALUES (%s)", table->fields->name, names, marks);
    return prepare(session, table->fields->name, sql);
}

static sqlite3_stmt *insert_statement(Session *session, const Table *table)
{
    sqlite3_stmt *insert = g_hash_table_lookup(session->inserts, table->fields);
    if (insert) {
        sqlite3_reset(insert);
        return insert;
    }
    insert = reuse(session, table->fields->name);
    insert = insert ? insert : prepare_insert(session, table);
    g_hash_table_insert(session->inserts, (gpointer)table->fields, insert);
    return insert;
}

int64_t table_put(Session *session, const Table *table, const int64_t *keys, const void *record)
{
    sqlite3_stmt *insert = insert_statement(session, table);
    int slot = 1;
    for (int i = 0; keys && i < key_count(table); i++)
        sqlite3_bind_int64(insert, slot++, keys[i]);
    for (size_t i = 0; i < table->fields->count; i++)
        bind_field(session, insert, slot++, &table->fields->fields[i], record);
    session_step(session, insert);
    return sqlite3_last_insert_rowid(store_database(session->store));
}

sqlite3_stmt *table_select(Session *session, const Table *table, const char *tail)
{
    g_autofree char *name =
        g_strconcat(table->fields->name, " ", tail, " ", table->keys[0], table->keys[1], NULL);
    sqlite3_stmt *rows = session->met_old_table ? NULL : reuse(session, name);
    if (rows)
        return rows;
    g_autofree char *names = column_list(session, table, NULL);
    g_autofree char *sql =
        g_strdup_printf("SELECT %s FROM %s %s", names, table->fields->name, tail);
    return session->met_old_table ? session_statement(session, sql) : prepare(session, name, sql);
}

static double real_or_unknown(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return NAN;
    double real = sqlite3_column_double(row, column);
    return fabs(real) <= LARGEST_AMOUNT ? real : NAN;
}

/* False where the value is out of range. */
static bool read_field(Session *session, sqlite3_stmt *row, int column, const Field *field,
                       void *record)
{
    void *value = (char *)record + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)value = column_text(row, column);
        break;
    case FIELD_NAME:
        *(const char **)value = string_of_id(session, sqlite3_column_int64(row, column));
        break;
    case FIELD_REAL:
        *(double *)value = real_or_unknown(row, column);
        break;
    case FIELD_AMOUNT:
        *(double *)value = sqlite3_column_double(row, column);
        return *(double *)value >= 0 && *(double *)value <= LARGEST_AMOUNT;
    case FIELD_INT:
        *(int *)value = sqlite3_column_int(row, column);
        return *(int *)value >= 0 && *(int *)value <= field->maximum;
    case FIELD_COUNT:
        *(uint64_t *)value = (uint64_t)sqlite3_column_int64(row, column);
        break;
    case FIELD_FLAG:
        *(bool *)value = sqlite3_column_int(row, column) != 0;
        break;
    }
    return true;
}

bool table_next(Session *session, const Table *table, sqlite3_stmt *rows, void *record)
{
    if (!session_step(session, rows))
        return false;
    int column = key_count(table);
    for (size_t i = 0; i < table->fields->count; i++) {
        const Field *field = &table->fields->fields[i];
        if (!read_field(session, rows, column++, field, record)) {
            g_autofree char *what =
                g_strdup_printf("%s.%s is out of range", table->fields->name, field->name);
            session_damaged(session, what);
            break;
        }
    }
    return session_is_sound(session);
}

static GArray *get_list(Session *session, int64_t region, const FindingList *list)
{
    Table table = table_of_list(list);
    sqlite3_stmt *rows = table_select(session, &table, "WHERE region = ? ORDER BY position");
    sqlite3_bind_int64(rows, 1, region);
    g_autofree void *element = g_malloc0(list->element->size);
    GArray *elements = NULL;
    while (table_next(session, &table, rows, element)) {
        if (!elements)
            elements = g_array_new(FALSE, FALSE, (guint)list->element->size);
        g_array_append_vals(elements, element, 1);
    }
    return elements;
}

bool table_get_finding(Session *session, int64_t region, Finding *finding)
{
    sqlite3_stmt *row = table_select(session, &finding_table, "WHERE region = ?");
    sqlite3_bind_int64(row, 1, region);
    *finding = finding_unknown(NULL);
    if (!table_next(session, &finding_table, row, finding))
        return false;
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++)
        G_STRUCT_MEMBER(GArray *, finding, finding_lists[i].offset) =
            get_list(session, region, &finding_lists[i]);
    /* In format 1, a proof was of the copies of a loop that were sampled, and not of all. */
    if (store_version(session->store) == 1 && finding->evidence == EVIDENCE_PROVED &&
        finding->verdict != VERDICT_SERIAL)
        finding->evidence = EVIDENCE_SAMPLED;
    return true;
}

static void put_list(Session *session, int64_t region, const FindingList *list,
                     const GArray *elements)
{
    Table table = table_of_list(list);
    g_autofree char *sql = g_strdup_printf("DELETE FROM %s WHERE region = ?", list->element->name);
    sqlite3_stmt *forget = session_statement(session, sql);
    sqlite3_bind_int64(forget, 1, region);
    session_step(session, forget);
    for (guint i = 0; elements && i < elements->len; i++)
        table_put(session, &table, (int64_t[]){region, i},
                  elements->data + i * list->element->size);
}

void table_put_finding(Session *session, int64_t region, const Finding *finding)
{
    table_put(session, &finding_table, (int64_t[]){region, 0}, finding);
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++)
        put_list(session, region, &finding_lists[i],
                 G_STRUCT_MEMBER(GArray *, finding, finding_lists[i].offset));
}

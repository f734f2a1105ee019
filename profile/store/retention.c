/* Joins and expires time windows, which are the runs that name a cgroup. */
#include "profile/store/retention.h"

#include "profile/merge.h"
#include "profile/store/table.h"

#include <math.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/* Windows older than `age` are joined into ones of `span`, so a week is some 220 for each
 * executable and cgroup. Each span is a multiple of the next. */
static const struct {
    double age, span;
} tiers[] = {{DAY, 3 * HOUR}, {2 * HOUR, 30 * MINUTE}, {10 * MINUTE, 2 * MINUTE}};

typedef struct {
    int64_t id;
    RunFacts run;
    double span_start;
} StoredWindow;

/* Where the joined window that holds a time starts; the time itself while it is recent. */
static double span_start(double time, double now)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
        double start = floor(time / tiers[i].span) * tiers[i].span;
        if (start + tiers[i].span <= now - tiers[i].age)
            return start;
    }
    return time;
}

static bool belong_together(const StoredWindow *a, const StoredWindow *b)
{
    return a->span_start == b->span_start && a->run.executable == b->run.executable &&
           a->run.cgroup == b->run.cgroup && a->run.host == b->run.host &&
           a->run.event == b->run.event;
}

static GArray *list_windows(Session *session, double now)
{
    const Table numbered_runs = {&run_fields, {"id"}, "id"};
    GArray *windows = g_array_new(FALSE, FALSE, sizeof(StoredWindow));
    sqlite3_stmt *rows =
        table_select(session, &numbered_runs,
                     "WHERE cgroup NOTNULL ORDER BY executable, cgroup, host, event, start_time");
    for (StoredWindow window = {0}; table_next(session, &numbered_runs, rows, &window.run);) {
        window.id = sqlite3_column_int64(rows, 0);
        window.span_start = span_start(window.run.start_time, now);
        g_array_append_val(windows, window);
    }
    return windows;
}

/* A statement that adds the costs of run ?1 to those of run ?2. */
static char *cost_addition(void)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) sums = g_string_new(NULL);
    for (size_t i = 0; i < cost_fields.count; i++) {
        const char *name = cost_fields.fields[i].name;
        g_string_append_printf(columns, ", %s", name);
        g_string_append_printf(sums, "%s%s = %s + excluded.%s", i ? ", " : "", name, name, name);
    }
    return g_strdup_printf("INSERT INTO cost SELECT ?2, region%s FROM cost WHERE run = ?1 "
                           "ON CONFLICT DO UPDATE SET %s",
                           columns->str, sums->str);
}

static void run_on_window(Session *session, const char *sql, int64_t id)
{
    sqlite3_stmt *statement = session_statement(session, sql);
    sqlite3_bind_int64(statement, 1, id);
    session_step(session, statement);
}

static void delete_window(Session *session, int64_t id)
{
    run_on_window(session, "DELETE FROM cost WHERE run = ?", id);
    run_on_window(session, "DELETE FROM run WHERE id = ?", id);
}

static void join(Session *session, const StoredWindow *windows, guint count)
{
    RunFacts sum = windows[0].run;
    for (guint i = 1; i < count; i++)
        run_merge(&sum, &windows[i].run);
    int64_t joined = table_put(session, &run_table, NULL, &sum);
    g_autofree char *addition = cost_addition();
    for (guint i = 0; i < count; i++) {
        sqlite3_stmt *add = session_statement(session, addition);
        sqlite3_bind_int64(add, 1, windows[i].id);
        sqlite3_bind_int64(add, 2, joined);
        session_step(session, add);
        delete_window(session, windows[i].id);
    }
}

static bool join_old_windows(Store *store, double now, GError **error)
{
    Session *session = session_begin(store, true);
    g_autoptr(GArray) list = list_windows(session, now);
    const StoredWindow *windows = (const StoredWindow *)list->data;
    for (guint first = 0, end = 0; first < list->len; first = end) {
        while (end < list->len && belong_together(&windows[first], &windows[end]))
            end++;
        if (end - first > 1)
            join(session, windows + first, end - first);
    }
    return session_finish(session, error);
}

/* Drops the windows whose ids a query selects. It may read `time` as ?1. */
static bool drop_windows(Store *store, const char *query, double time, guint *dropped,
                         GError **error)
{
    Session *session = session_begin(store, true);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *rows = session_statement(session, query);
    sqlite3_bind_double(rows, 1, time);
    while (session_step(session, rows))
        g_array_append_vals(ids, &(int64_t){sqlite3_column_int64(rows, 0)}, 1);
    for (guint i = 0; i < ids->len; i++)
        delete_window(session, g_array_index(ids, int64_t, i));
    *dropped = ids->len;
    return session_finish(session, error) && (ids->len == 0 || store_drop_unused(store, error));
}

static int64_t pragma_value(Session *session, const char *pragma)
{
    sqlite3_stmt *row = session_statement(session, pragma);
    return session_step(session, row) ? sqlite3_column_int64(row, 0) : 0;
}

uint64_t retention_used_bytes(Store *store)
{
    Session *session = session_begin(store, false);
    int64_t pages =
        pragma_value(session, "PRAGMA page_count") - pragma_value(session, "PRAGMA freelist_count");
    int64_t bytes = pages * pragma_value(session, "PRAGMA page_size");
    return session_finish(session, NULL) ? (uint64_t)bytes : 0;
}

bool retention_apply(Store *store, const Retention *retention, double now, GError **error)
{
    static const char expired[] =
        "SELECT id FROM run WHERE cgroup NOTNULL AND start_time + seconds < ?1";
    static const char oldest_tenth[] =
        "SELECT id FROM run WHERE cgroup NOTNULL AND start_time < (SELECT max(start_time) FROM run)"
        " ORDER BY start_time LIMIT (SELECT count(*) / 10 + 1 FROM run)";
    guint dropped = 0;
    if (!join_old_windows(store, now, error) ||
        !drop_windows(store, expired, now - retention->seconds, &dropped, error))
        return false;
    for (dropped = 1; dropped > 0 && retention_used_bytes(store) > retention->bytes;)
        if (!drop_windows(store, oldest_tenth, now, &dropped, error))
            return false;
    return store_execute(store, "PRAGMA incremental_vacuum", error);
}

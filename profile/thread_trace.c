/* Keeps a trace in tables of its own. The steps are too many for rows, and go in blocks. */
#include "profile/thread_trace.h"

#include "profile/store/table.h"

#include <math.h>
#include <zlib.h>

enum { LARGEST_STEP_COUNT = 1 << 22 };

static const Field facts_fields[] = {
    PLAIN(TraceFacts, cores, INT),
    PLAIN(TraceFacts, dropped, COUNT),
    PLAIN(TraceFacts, has_edges, FLAG),
};
static const Field window_fields[] = {
    PLAIN(Window, first_number, COUNT),
    PLAIN(Window, step_count, INT),
    NAMED("start_seconds", Window, start, AMOUNT, 0),
    NAMED("end_seconds", Window, end, AMOUNT, 0),
    PLAIN(Window, weight, AMOUNT),
};
static const Field thread_fields[] = {
    PLAIN(TracedThread, pid, INT),
    PLAIN(TracedThread, tid, INT),
    PLAIN(TracedThread, name, TEXT),
    PLAIN(TracedThread, role, INT),
};
static const Field stretch_fields[] = {
    PLAIN(Stretch, function, NAME),
    PLAIN(Stretch, file, NAME),
    PLAIN(Stretch, line, INT),
    PLAIN(Stretch, lock, NAME),
};
static const Field stretch_cost_fields[] = {
    PLAIN(StretchCost, stretch, INT),
    PLAIN(StretchCost, region, INT),
    PLAIN(StretchCost, seconds, AMOUNT),
    PLAIN(StretchCost, spinning_seconds, AMOUNT),
    PLAIN(StretchCost, sharing_seconds, AMOUNT),
};

static const FieldSet facts_set = FIELD_SET("thread_trace", TraceFacts, facts_fields);
static const Table facts_table = {&facts_set, {NULL}, NULL};

static const struct {
    FieldSet fields;
    size_t offset; /* of the trace's array */
} lists[] = {
    {FIELD_SET("thread_window", Window, window_fields), offsetof(ThreadTrace, windows)},
    {FIELD_SET("thread", TracedThread, thread_fields), offsetof(ThreadTrace, threads)},
    {FIELD_SET("stretch", Stretch, stretch_fields), offsetof(ThreadTrace, stretches)},
    {FIELD_SET("stretch_cost", StretchCost, stretch_cost_fields), offsetof(ThreadTrace, costs)},
};

#define LIST(trace, index) G_STRUCT_MEMBER(GArray *, trace, lists[index].offset)

ThreadTrace *thread_trace_new(void)
{
    ThreadTrace *trace = g_new0(ThreadTrace, 1);
    trace->steps = g_array_new(FALSE, TRUE, sizeof(TraceStep));
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        LIST(trace, i) = g_array_new(FALSE, TRUE, lists[i].fields.size);
    return trace;
}

void thread_trace_free(ThreadTrace *trace)
{
    if (!trace)
        return;
    g_array_unref(trace->steps);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_unref(LIST(trace, i));
    g_free(trace);
}

/* Like bytes of all the steps compress far better side by side. */
static void transpose(const void *from, size_t rows, size_t columns, void *to)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            ((guint8 *)to)[column * rows + row] = ((const guint8 *)from)[row * columns + column];
}

enum { BLOCK_STEPS = 4096 };

static void write_block(Session *session, const TraceStep *steps, size_t count)
{
    uLongf size = compressBound(count * sizeof(TraceStep));
    g_autofree Bytef *columns = g_malloc(count * sizeof(TraceStep));
    g_autofree Bytef *packed = g_malloc(size);
    transpose(steps, count, sizeof(TraceStep), columns);
    compress2(packed, &size, columns, count * sizeof(TraceStep), Z_BEST_SPEED);
    sqlite3_stmt *insert = session_statement(session, "INSERT INTO thread_steps VALUES(?)");
    sqlite3_bind_blob64(insert, 1, packed, size, SQLITE_TRANSIENT);
    session_step(session, insert);
}

static void create_table(Session *session, const Table *table)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    table_append_definition(table, sql);
    session_step(session, session_statement(session, sql->str));
}

bool thread_trace_write(Store *store, const ThreadTrace *trace, GError **error)
{
    Session *session = session_begin(store, true);
    create_table(session, &facts_table);
    table_put(session, &facts_table, NULL, &trace->facts);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        Table table = {.fields = &lists[i].fields};
        const GArray *list = LIST(trace, i);
        create_table(session, &table);
        for (guint row = 0; row < list->len; row++)
            table_put(session, &table, NULL, list->data + row * table.fields->size);
    }
    session_step(session, session_statement(session, "CREATE TABLE thread_steps(zlib BLOB)"));
    for (guint first = 0; first < trace->steps->len; first += BLOCK_STEPS)
        write_block(session, &g_array_index(trace->steps, TraceStep, first),
                    MIN(BLOCK_STEPS, trace->steps->len - first));
    return session_finish(session, error);
}

static void read_steps(Session *session, GArray *steps)
{
    g_autofree Bytef *columns = g_malloc(BLOCK_STEPS * sizeof(TraceStep));
    sqlite3_stmt *rows = session_statement(session, "SELECT zlib FROM thread_steps ORDER BY rowid");
    while (session_step(session, rows)) {
        uLongf size = BLOCK_STEPS * sizeof(TraceStep);
        const Bytef *packed = sqlite3_column_blob(rows, 0);
        if (uncompress(columns, &size, packed, sqlite3_column_bytes(rows, 0)) != Z_OK ||
            size % sizeof(TraceStep) != 0 || steps->len > LARGEST_STEP_COUNT) {
            session_damaged(session, "its thread steps cannot be unpacked");
            return;
        }
        guint first = steps->len;
        g_array_set_size(steps, first + size / sizeof(TraceStep));
        transpose(columns, sizeof(TraceStep), steps->len - first,
                  &g_array_index(steps, TraceStep, first));
    }
}

static bool is_step_sound(const ThreadTrace *trace, const TraceStep *step)
{
    return step->kind < STEP_KIND_COUNT && step->thread < trace->threads->len &&
           step->stretch < trace->stretches->len && step->work >= 0 && step->overhead >= 0 &&
           step->sleep >= 0 && step->delay >= 0 && step->timeout >= 0 &&
           isfinite(step->end + step_length(step) + step->timeout);
}

static bool is_sound(const ThreadTrace *trace)
{
    uint64_t step_count = 0;
    for (guint i = 0; i < trace->windows->len; i++)
        step_count += g_array_index(trace->windows, Window, i).step_count;
    for (guint i = 0; i < trace->steps->len; i++)
        if (!is_step_sound(trace, &g_array_index(trace->steps, TraceStep, i)))
            return false;
    for (guint i = 0; i < trace->costs->len; i++)
        if ((guint)g_array_index(trace->costs, StretchCost, i).stretch >= trace->stretches->len)
            return false;
    return step_count == trace->steps->len;
}

static ThreadTrace *read_trace(Session *session)
{
    ThreadTrace *trace = thread_trace_new();
    table_next(session, &facts_table, table_select(session, &facts_table, ""), &trace->facts);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        Table table = {.fields = &lists[i].fields};
        g_autofree void *row = g_malloc0(table.fields->size);
        sqlite3_stmt *rows = table_select(session, &table, "ORDER BY id");
        while (table_next(session, &table, rows, row))
            g_array_append_vals(LIST(trace, i), row, 1);
    }
    read_steps(session, trace->steps);
    if (!is_sound(trace))
        session_damaged(session, "its thread tables disagree");
    return trace;
}

bool thread_trace_load(const char *path, ThreadTrace **trace, GError **error)
{
    *trace = NULL;
    g_autoptr(Store) store = store_open(path, error);
    if (!store)
        return false;
    Session *session = session_begin(store, false);
    sqlite3_stmt *tables =
        session_statement(session, "SELECT 1 FROM sqlite_master WHERE name = 'thread_trace'");
    g_autoptr(ThreadTrace) read = session_step(session, tables) ? read_trace(session) : NULL;
    if (!session_finish(session, error))
        return false;
    *trace = g_steal_pointer(&read);
    return true;
}

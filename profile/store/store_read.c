/* Sums a store's runs into one profile. */
#include "profile/merge.h"
#include "profile/store/store.h"
#include "profile/store/store_file.h"
#include "profile/store/table.h"

#include <math.h>
#include <unistd.h>
#include <zlib.h>

/* ?1 is the time, ?2 the executable and ?3 the cgroup. */
#define CHOSEN_RUNS                                                                       \
    "(?1 = 0 OR run.start_time + run.seconds > ?1) AND "                                  \
    "(?2 IS NULL OR executable = ?2 OR substr(executable, -length(?2) - 1) = '/' || ?2) " \
    "AND (?3 IS NULL OR instr(cgroup || '/', rtrim(?3, '/') || '/') = 1)"
#define OF_CHOSEN_RUNS "WHERE run IN (SELECT id FROM run WHERE " CHOSEN_RUNS ")"

enum { LARGEST_SOURCES_BYTES = 64 << 20 };

/* A region that the chosen runs need, on its way from the store into the profile. */
typedef struct {
    int64_t id, parent;
    Region stored;
    bool has_cost;
    Region *region;
} PendingRegion;

static sqlite3_stmt *bind_filter(sqlite3_stmt *rows, const RunFilter *filter)
{
    sqlite3_bind_double(rows, 1, filter->since);
    sqlite3_bind_text(rows, 2, filter->executable, -1, SQLITE_STATIC);
    sqlite3_bind_text(rows, 3, filter->cgroup, -1, SQLITE_STATIC);
    return rows;
}

static sqlite3_stmt *select_filtered(Session *session, const Table *table, const char *tail,
                                     const RunFilter *filter)
{
    return bind_filter(table_select(session, table, tail), filter);
}

static bool read_runs(Session *session, const RunFilter *filter, Profile *profile)
{
    sqlite3_stmt *rows = select_filtered(session, &run_table, "WHERE " CHOSEN_RUNS, filter);
    if (!table_next(session, &run_table, rows, &profile->run))
        return false;
    RunFacts run = {0};
    while (table_next(session, &run_table, rows, &run))
        run_merge(&profile->run, &run);
    return true;
}

static PendingRegion *need_region(GHashTable *pending, int64_t id)
{
    PendingRegion *entry = g_hash_table_lookup(pending, &id);
    if (!entry) {
        entry = g_new(PendingRegion, 1);
        *entry = (PendingRegion){.id = id, .stored.entries = NAN};
        g_hash_table_insert(pending, &entry->id, entry);
    }
    return entry;
}

static void sum_costs(Session *session, const RunFilter *filter, GHashTable *pending)
{
    sqlite3_stmt *rows = select_filtered(session, &cost_table, OF_CHOSEN_RUNS, filter);
    Region row = {0};
    while (table_next(session, &cost_table, rows, &row)) {
        PendingRegion *entry = need_region(pending, sqlite3_column_int64(rows, 1));
        cost_add(&entry->stored.self, &row.self);
        entry->stored.entries = entry->has_cost ? entry->stored.entries + row.entries : row.entries;
        entry->has_cost = true;
    }
}

/* Lists the needed regions, children first. A parent's id is lower, which rules out cycles. */
static void describe_regions(Session *session, GHashTable *pending, GPtrArray *children_first)
{
    sqlite3_stmt *rows = table_select(session, &region_table, "ORDER BY id DESC");
    Region row = {0};
    int64_t previous = INT64_MAX;
    while (table_next(session, &region_table, rows, &row)) {
        int64_t id = sqlite3_column_int64(rows, 0), parent = sqlite3_column_int64(rows, 1);
        if (parent < 0 || parent >= id || id >= previous || row.site.kind == REGION_ROOT) {
            session_damaged(session, "its regions do not form a tree");
            return;
        }
        previous = id;
        PendingRegion *entry = g_hash_table_lookup(pending, &id);
        if (!entry)
            continue;
        row.self = entry->stored.self;
        row.entries = entry->stored.entries;
        entry->stored = row;
        entry->parent = need_region(pending, parent)->id;
        g_ptr_array_add(children_first, entry);
    }
}

static void read_findings(Session *session, GHashTable *pending)
{
    sqlite3_stmt *rows = session_statement(session, "SELECT region FROM finding");
    while (session_step(session, rows)) {
        int64_t id = sqlite3_column_int64(rows, 0);
        const PendingRegion *entry = g_hash_table_lookup(pending, &id);
        if (entry && id != 0) {
            finding_clear(&entry->region->finding);
            table_get_finding(session, id, &entry->region->finding);
        }
    }
}

static void read_regions(Session *session, const RunFilter *filter, Profile *profile)
{
    g_autoptr(GHashTable) pending =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    g_autoptr(GPtrArray) children_first = g_ptr_array_new();
    PendingRegion *root = need_region(pending, 0);
    sum_costs(session, filter, pending);
    describe_regions(session, pending, children_first);
    if (children_first->len + 1 != g_hash_table_size(pending))
        session_damaged(session, "a region is missing");
    if (!session_is_sound(session))
        return;
    root->region = profile->root;
    root->region->self = root->stored.self;
    for (guint i = children_first->len; i-- > 0;) {
        PendingRegion *entry = g_ptr_array_index(children_first, i);
        Region *parent = need_region(pending, entry->parent)->region;
        entry->region = profile_region(profile, parent, &entry->stored.site);
        cost_add(&entry->region->self, &entry->stored.self);
        entry->region->entries = entry->stored.entries;
        region_merge_marks(entry->region, &entry->stored);
    }
    read_findings(session, pending);
}

static void read_each(Session *session, const Table *table, sqlite3_stmt *rows, GArray *records)
{
    g_autofree void *record = g_malloc0(table->fields->size);
    while (table_next(session, table, rows, record))
        g_array_append_vals(records, record, 1);
}

static bool read_source_text(Session *session, SourceFile *source, size_t bytes_left)
{
    sqlite3_stmt *row =
        session_statement(session, "SELECT length, zlib FROM source_text WHERE path = ?");
    sqlite3_bind_text(row, 1, source->path, -1, SQLITE_STATIC);
    if (!session_step(session, row))
        return false;
    uLongf length = (uLongf)sqlite3_column_int64(row, 0);
    if (length > bytes_left)
        return false;
    g_autofree char *text = g_malloc0(length + 1);
    const Bytef *packed = sqlite3_column_blob(row, 1);
    if (uncompress((Bytef *)text, &length, packed, (uLong)sqlite3_column_bytes(row, 1)) != Z_OK)
        return false;
    source->text = g_steal_pointer(&text);
    source->length = length;
    return true;
}

static void read_sources(Session *session, Profile *profile)
{
    sqlite3_stmt *rows = table_select(session, &source_table, "");
    size_t bytes_left = LARGEST_SOURCES_BYTES;
    SourceFile source = {0};
    while (table_next(session, &source_table, rows, &source)) {
        if (!source.digest || !read_source_text(session, &source, bytes_left)) {
            session_damaged(session, "a source file cannot be unpacked");
            return;
        }
        bytes_left -= source.length;
        g_array_append_val(profile->sources, source);
    }
}

static void read_facts(Session *session, const RunFilter *filter, Profile *profile)
{
    read_each(session, &build_table, table_select(session, &build_table, ""), profile->builds);
    read_each(session, &parameter_table,
              table_select(session, &parameter_table, "WHERE name NOTNULL"), profile->parameters);
    table_next(session, &machine_table, table_select(session, &machine_table, ""),
               &profile->machine);
    sqlite3_stmt *notes = session_statement(
        session, "SELECT text FROM note WHERE executable IN (SELECT ifnull(executable, '') FROM "
                 "run WHERE " CHOSEN_RUNS ") GROUP BY text ORDER BY min(rowid) LIMIT 100");
    bind_filter(notes, filter);
    while (session_step(session, notes))
        profile_add_note(profile, (const char *)sqlite3_column_text(notes, 0));
}

/* Whoever can write a profile can name any owner in it, or none. A build that is left out would get
 * the owner that another profile gives it. */
static void limit_owners_to_author(Store *store, Profile *profile)
{
    Owner author = store_file_author(sqlite3_db_filename(store_database(store), "main"));
    if (author.user == 0)
        return;
    for (guint i = 0; i < profile->builds->len; i++) {
        Build *build = &g_array_index(profile->builds, Build, i);
        build->owner = owner_meet(build->owner, author);
    }
    for (guint id = 0; id < profile->regions->len; id++) {
        const char *build = profile_region_at(profile, id)->site.build;
        if (build && !profile_build(profile, build))
            profile_add_build(profile, &(Build){.id = build, .owner = author});
    }
}

Profile *store_read(Store *store, const RunFilter *filter, GError **error)
{
    const RunFilter chosen = filter ? *filter : (RunFilter){0};
    g_autoptr(Profile) profile = profile_new();
    Session *session = session_begin(store, false);
    bool has_runs = read_runs(session, &chosen, profile);
    read_regions(session, &chosen, profile);
    read_facts(session, &chosen, profile);
    read_sources(session, profile);
    read_each(session, &line_table, select_filtered(session, &line_table, OF_CHOSEN_RUNS, &chosen),
              profile->lines);
    if (!session_finish(session, error))
        return NULL;
    if (!has_runs) {
        bool is_narrowed = chosen.since > 0 || chosen.executable || chosen.cgroup;
        g_set_error(error, STORE_ERROR, STORE_ERROR_NO_RUNS, "%s holds %s", store_path(store),
                    is_narrowed ? "no run that fits; widen --since, --executable or --cgroup"
                                : "no run yet");
        return NULL;
    }
    if (geteuid() == 0)
        limit_owners_to_author(store, profile);
    profile_total(profile);
    return g_steal_pointer(&profile);
}

Profile *profile_load(const char *path, const RunFilter *filter, GError **error)
{
    g_autoptr(Store) store = store_open(path, error);
    return store ? store_read(store, filter, error) : NULL;
}

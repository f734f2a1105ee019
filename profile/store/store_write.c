/* Adds a profile to a store, and drops what its runs no longer need. */
#include "profile/merge.h"
#include "profile/source.h"
#include "profile/store/store.h"
#include "profile/store/table.h"

#include <math.h>
#include <zlib.h>

static void put_each(Session *session, const Table *table, const GArray *records)
{
    for (guint i = 0; i < records->len; i++)
        table_put(session, table, NULL, records->data + i * table->fields->size);
}

static void put_builds(Session *session, const Profile *profile)
{
    for (guint i = 0; i < profile->builds->len; i++) {
        Build build = g_array_index(profile->builds, Build, i), stored = {0};
        sqlite3_stmt *row = table_select(session, &build_table, "WHERE id = ?");
        sqlite3_bind_text(row, 1, build.id, -1, SQLITE_STATIC);
        table_next(session, &build_table, row, &stored);
        sqlite3_reset(row);
        build.owner = owner_meet(build.owner, stored.owner);
        table_put(session, &build_table, NULL, &build);
    }
}

static void put_notes(Session *session, const Profile *profile)
{
    for (guint i = 0; i < profile->notes->len; i++) {
        sqlite3_stmt *add =
            session_statement(session, "INSERT OR IGNORE INTO note VALUES (?, ifnull(?, ''))");
        sqlite3_bind_text(add, 1, g_ptr_array_index(profile->notes, i), -1, SQLITE_STATIC);
        sqlite3_bind_text(add, 2, profile->run.executable, -1, SQLITE_STATIC);
        session_step(session, add);
    }
}

static void put_source(Session *session, const SourceFile *source)
{
    uLongf packed_length = compressBound(source->length);
    Bytef *packed = g_malloc(packed_length);
    if (compress(packed, &packed_length, (const Bytef *)source->text, source->length) != Z_OK)
        g_error("out of memory");
    table_put(session, &source_table, NULL, source);
    sqlite3_stmt *add = session_statement(session, "REPLACE INTO source_text VALUES (?, ?, ?)");
    sqlite3_bind_text(add, 1, source->path, -1, SQLITE_STATIC);
    sqlite3_bind_int64(add, 2, (int64_t)source->length);
    sqlite3_bind_blob64(add, 3, packed, packed_length, g_free);
    session_step(session, add);
}

/* The stored region at the same site under `parent`, or 0. */
static int64_t find_region(Session *session, int64_t parent, const Site *site, Region *stored)
{
    sqlite3_stmt *rows = table_select(session, &region_table, "WHERE parent = ? AND address = ?");
    sqlite3_bind_int64(rows, 1, parent);
    sqlite3_bind_int64(rows, 2, (int64_t)site->address);
    while (table_next(session, &region_table, rows, stored))
        if (site_is_same(&stored->site, site))
            return sqlite3_column_int64(rows, 0);
    return 0;
}

/* Windows follow one another, and each finding rests on all that its analysis has seen. So a
 * verdict outlasts a window that settles nothing, and instances are not counted twice. */
static void update_finding(Session *session, int64_t id, const Finding *finding)
{
    Finding stored;
    bool is_stored = table_get_finding(session, id, &stored);
    Finding updated = finding_copy(finding);
    if (stored.verdict != VERDICT_UNKNOWN) {
        finding_merge(&updated, finding->verdict == VERDICT_UNKNOWN ? 0 : 1, &stored, 1);
        updated.instances = MIN(updated.instances, MAX(stored.instances, finding->instances));
        updated.trials = MIN(updated.trials, MAX(stored.trials, finding->trials));
    }
    if (!is_stored || !findings_are_stored_alike(&updated, &stored))
        table_put_finding(session, id, &updated);
    finding_clear(&updated);
    finding_clear(&stored);
}

static void update_region(Session *session, const int64_t *keys, Region *stored,
                          const Region *region)
{
    if (region_merge_marks(stored, region))
        table_put(session, &region_table, keys, stored);
    if (!finding_is_blank(&region->finding))
        update_finding(session, keys[0], &region->finding);
}

static void add_region(Session *session, const int64_t *keys, const Region *region)
{
    table_put(session, &region_table, keys, region);
    if (!finding_is_blank(&region->finding))
        table_put_finding(session, keys[0], &region->finding);
}

/* A reader finds the others as the ancestors of these. */
static bool needs_cost_row(const Region *region)
{
    return region->self.seconds > 0 || region->self.samples > 0 || !isnan(region->entries) ||
           !region->first_child;
}

static void put_regions(Session *session, const Profile *profile, int64_t run)
{
    sqlite3_stmt *last = session_statement(session, "SELECT max(id) FROM region");
    int64_t last_old = session_step(session, last) ? sqlite3_column_int64(last, 0) : 0;
    int64_t last_id = last_old;
    g_autofree int64_t *ids = g_new0(int64_t, profile->regions->len);
    for (guint i = 1; i < profile->regions->len && session_is_sound(session); i++) {
        const Region *region = profile_region_at(profile, i);
        int64_t parent = ids[region->parent->id];
        Region stored = {0};
        if (last_old > 0 && parent <= last_old)
            ids[i] = find_region(session, parent, &region->site, &stored);
        if (ids[i]) {
            update_region(session, (int64_t[]){ids[i], parent}, &stored, region);
        } else {
            ids[i] = ++last_id;
            add_region(session, (int64_t[]){ids[i], parent}, region);
        }
        if (needs_cost_row(region))
            table_put(session, &cost_table, (int64_t[]){run, ids[i]}, region);
    }
    if (profile->root->self.seconds > 0)
        table_put(session, &cost_table, (int64_t[]){run, 0}, profile->root);
}

/* Time by line is shown only beside its source. */
static void put_lines(Session *session, const Profile *profile, int64_t run)
{
    for (guint i = 0; i < profile->lines->len; i++) {
        const LineCost *line = &g_array_index(profile->lines, LineCost, i);
        if (source_find(profile, line->file))
            table_put(session, &line_table, (int64_t[]){run, i}, line);
    }
}

bool store_append(Store *store, const Profile *profile, GError **error)
{
    Session *session = session_begin(store, true);
    int64_t run = table_put(session, &run_table, NULL, &profile->run);
    if (profile->machine.name)
        table_put(session, &machine_table, NULL, &profile->machine);
    put_builds(session, profile);
    put_each(session, &parameter_table, profile->parameters);
    put_notes(session, profile);
    put_regions(session, profile, run);
    put_lines(session, profile, run);
    for (guint i = 0; i < profile->sources->len; i++)
        put_source(session, &g_array_index(profile->sources, SourceFile, i));
    return session_finish(session, error);
}

static void run_statement(Session *session, const char *sql)
{
    session_step(session, session_statement(session, sql));
}

bool store_revise(const char *path, FindingReviser revise, void *context, GError **error)
{
    g_autoptr(Store) store = store_open_to_revise(path, error);
    if (!store)
        return false;
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Session *session = session_begin(store, true);
    sqlite3_stmt *rows = table_select(session, &region_table, "ORDER BY id");
    for (Region row = {0}; table_next(session, &region_table, rows, &row);) {
        int64_t id = sqlite3_column_int64(rows, 0);
        const Site *parent =
            g_hash_table_lookup(sites, GSIZE_TO_POINTER(sqlite3_column_int64(rows, 1)));
        Finding finding;
        bool is_outdated =
            table_get_finding(session, id, &finding) && store_version(store) < FORMAT_VERSION;
        if (revise(context, &row.site, parent ? parent : &(Site){0}, &finding) || is_outdated)
            table_put_finding(session, id, &finding);
        finding_clear(&finding);
        g_hash_table_insert(sites, GSIZE_TO_POINTER(id), g_memdup2(&row.site, sizeof row.site));
    }
    g_autofree char *upgrade = g_strdup_printf("PRAGMA user_version = %d", FORMAT_VERSION);
    run_statement(session, upgrade);
    return session_finish(session, error);
}

bool store_relocate(Store *store, const char *prefix, GError **error)
{
    g_auto(GStrv) statements = table_relocations();
    Session *session = session_begin(store, true);
    for (char **sql = statements; *sql; sql++) {
        sqlite3_stmt *update = session_statement(session, *sql);
        sqlite3_bind_text(update, 1, prefix, -1, SQLITE_STATIC);
        session_step(session, update);
    }
    return session_finish(session, error);
}

static void drop_orphans(Session *session, const char *table)
{
    g_autofree char *sql =
        g_strdup_printf("DELETE FROM %s WHERE region NOT IN (SELECT id FROM region)", table);
    run_statement(session, sql);
}

bool store_drop_unused(Store *store, GError **error)
{
    g_autofree char *used = table_used_strings();
    g_autofree char *drop_strings =
        g_strdup_printf("DELETE FROM string WHERE id NOT IN (%s)", used);
    Session *session = session_begin(store, true);
    run_statement(session, "DELETE FROM line WHERE run NOT IN (SELECT id FROM run)");
    run_statement(session, "DELETE FROM note WHERE executable NOT IN "
                           "(SELECT ifnull(executable, '') FROM run)");
    run_statement(session, "WITH RECURSIVE used(id) AS (SELECT DISTINCT region FROM cost UNION "
                           "SELECT parent FROM region JOIN used USING (id)) "
                           "DELETE FROM region WHERE id NOT IN used");
    drop_orphans(session, finding_fields.name);
    for (size_t i = 0; i < FINDING_LIST_COUNT; i++)
        drop_orphans(session, finding_lists[i].element->name);
    run_statement(session, "DELETE FROM build WHERE id NOT IN (SELECT text FROM string "
                           "WHERE id IN (SELECT build FROM region))");
    run_statement(session, drop_strings);
    return session_finish(session, error);
}

bool profile_save(const Profile *profile, const char *path, GError **error)
{
    g_autoptr(Store) store = store_create(path, error);
    return store && store_append(store, profile, error) && store_publish(store, error);
}

/* The profile on disk: one SQLite file, holding one region tree and any number of runs.
 *
 * A recording is one run and the agent's time windows are many. Only these tables grow with runs:
 *   run(id, event, executable, cgroup, host, start_time, seconds, samples, lost, ...)
 *   cost(run, region, seconds, samples, cycles, instructions, cache_misses, entries)
 * Other modules may keep tables of their own in the same file, through store_database(). */
#pragma once

#include "profile/profile.h"
#include "profile/store/database.h"

/* Which runs to read. A field left 0 or NULL lets every run through. */
typedef struct {
    double since;           /* runs that end after this Unix time */
    const char *executable; /* its path or its base name */
    const char *cgroup;     /* this cgroup and those below it */
} RunFilter;

/* Starts a new profile in memory. Call it early, to learn that `path` cannot be written.
 * Only an empty file or an earlier recording is replaced, and not before store_publish(). */
Store *store_create(const char *path, GError **error);
/* Where something else has taken the path meanwhile, it fails, and says where the profile is. */
bool store_publish(Store *store, GError **error);
Store *store_open(const char *path, GError **error);
/* Opens or creates a store that grows in place. Each append survives a crash, and others may
 * read meanwhile. */
Store *store_open_live(const char *path, GError **error);
/* Moves a live store's newest pages into its file, whatever that is now called. */
bool store_empty_log(Store *store, GError **error);
/* Writes all of a store to its path or, where that is taken, beside it. Returns the name that it
 * got, which the caller frees. */
char *store_copy(Store *store, bool may_replace, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Adds a profile as one more run, all or nothing. Regions that the store has are reused, and
 * their findings merged. The first profile in a store keeps its region ids. */
bool store_append(Store *store, const Profile *profile, GError **error);
/* The sum of the runs that pass `filter`, which may be NULL. It is totalled. */
Profile *store_read(Store *store, const RunFilter *filter, GError **error);
/* For a profile of a copy of the program's tree: takes the copy's directory out of every path. */
bool store_relocate(Store *store, const char *prefix, GError **error);
/* Drops the regions, builds and strings that no run needs any more. */
bool store_drop_unused(Store *store, GError **error);

/* Returns whether it changed the finding of the region at `site`. */
typedef bool (*FindingReviser)(void *context, const Site *site, const Site *parent,
                               Finding *finding);
/* Passes every region of a file through `revise`, all or nothing, and brings its format up to date.
 */
bool store_revise(const char *path, FindingReviser revise, void *context, GError **error);
/* Learns early that it would fail for want of rights. */
bool store_check_revisable(const char *path, GError **error);

/* The usual cases, in one call each. */
bool profile_save(const Profile *profile, const char *path, GError **error);
Profile *profile_load(const char *path, const RunFilter *filter, GError **error);

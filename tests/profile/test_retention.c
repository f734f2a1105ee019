/* Old windows are joined and dropped, and no time is lost in the joining. */
#include "profile/store/retention.h"
#include "tests/support/made_profile.h"
#include "tests/support/recording.h"

#include <math.h>

enum { HOUR = 3600, DAY = 24 * HOUR, NOW = 20000 * DAY, STEP = 900 };
static const Retention EVERYTHING = {INFINITY, UINT64_MAX};

static Store *open_store(void)
{
    return keep(store_open_live("data", NULL), (GDestroyNotify)store_close);
}

/* One second in a function, `age` seconds ago. */
static void add_window(Store *store, double age, const char *cgroup, const char *function)
{
    Profile *window = made_profile();
    made_function(window, made_main(window), function, 10, 1);
    profile_total(window);
    window->run.start_time = NOW - age;
    window->run.seconds = 8;
    window->run.cgroup = g_intern_string(cgroup);
    ck_assert(store_append(store, window, NULL));
}

static double seconds_in(Store *store, RunFilter filter)
{
    g_autoptr(Profile) profile = store_read(store, &filter, NULL);
    return profile ? profile->root->total.seconds : 0;
}

static int count_rows(Store *store, const char *table)
{
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(store_database(store), format_text("SELECT count(*) FROM %s", table), -1,
                       &row, NULL);
    ck_assert_int_eq(sqlite3_step(row), SQLITE_ROW);
    int count = sqlite3_column_int(row, 0);
    sqlite3_finalize(row);
    return count;
}

START_TEST(joining_keeps_every_second_in_its_cgroup)
{
    Store *store = open_store();
    for (int age = 2 * DAY; age > 0; age -= STEP) {
        add_window(store, age, "/a", age % HOUR ? "often" : "hourly");
        add_window(store, age, "/b", "often");
    }
    ck_assert(retention_apply(store, &EVERYTHING, NOW, NULL));
    /* A day in three hours, 22 hours in half hours, and two hours as they were. */
    ck_assert_int_eq(count_rows(store, "run"), 2 * (8 + 44 + 8));
    ck_assert_double_eq(seconds_in(store, (RunFilter){.cgroup = "/b"}), 2.0 * DAY / STEP);
    ck_assert_double_eq(seconds_in(store, (RunFilter){.since = NOW - HOUR}), 2.0 * HOUR / STEP);
    ck_assert_double_eq(function_seconds(load_profile("data"), "hourly"), 48);
}

START_TEST(expiry_takes_regions_along_and_spares_recordings)
{
    Store *store = open_store();
    add_window(store, 9 * DAY, NULL, "recorded");
    add_window(store, 8 * DAY, "/", "retired");
    add_window(store, 6 * DAY, "/", "current");
    ck_assert(retention_apply(store, &(Retention){7 * DAY, UINT64_MAX}, NOW, NULL));
    ck_assert_double_eq(seconds_in(store, (RunFilter){0}), 2);
    ck_assert_int_eq(count_rows(store, "string WHERE text = 'retired'"), 0);
    ck_assert_int_eq(count_rows(store, "string WHERE text = 'recorded'"), 1);
}

START_TEST(size_limit_drops_the_oldest_and_never_the_newest)
{
    Store *store = open_store();
    for (int age = 200; age > 0; age--)
        add_window(store, age, "/", format_text("%01000d", age));
    uint64_t limit = retention_used_bytes(store) / 2;
    ck_assert(retention_apply(store, &(Retention){INFINITY, limit}, NOW, NULL));
    ck_assert_uint_le(retention_used_bytes(store), limit);
    double kept = seconds_in(store, (RunFilter){0});
    ck_assert_double_gt(kept, 40);
    ck_assert_double_eq(seconds_in(store, (RunFilter){.since = NOW - kept}), kept);

    ck_assert(retention_apply(store, &(Retention){INFINITY, 1}, NOW, NULL));
    ck_assert_double_eq(seconds_in(store, (RunFilter){0}), 1);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, joining_keeps_every_second_in_its_cgroup);
    tcase_add_test(tests, expiry_takes_regions_along_and_spares_recordings);
    tcase_add_test(tests, size_limit_drops_the_oldest_and_never_the_newest);
}

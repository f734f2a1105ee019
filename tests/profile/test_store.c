/* The profile on disk: round trips, windows, merging, source text and bad files. */
#include "profile/merge.h"
#include "profile/source.h"
#include "profile/store/store.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOP_ID = 2 };

static Profile *one_loop(Verdict verdict, double seconds)
{
    Profile *profile = made_profile();
    Region *loop = made_loop(profile, made_main(profile), 10, verdict, 100, seconds);
    if (verdict == VERDICT_SERIAL)
        made_dependence(loop, "acc", 12, 11);
    profile_total(profile);
    return profile;
}

static Profile *load(const char *path, const RunFilter *filter)
{
    g_autoptr(GError) error = NULL;
    Profile *profile = profile_load(path, filter, &error);
    ck_assert_msg(profile, "%s", profile ? "" : error->message);
    return keep(profile, (GDestroyNotify)profile_free);
}

static const char *refusal(const char *path)
{
    Run run = run_kremperf("plan", "-i", path);
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.err, path);
    return run.err;
}

static struct stat status_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status;
}

START_TEST(everything_survives_a_round_trip)
{
    Profile *saved = one_loop(VERDICT_SERIAL, 2);
    Region *loop = profile_region_at(saved, LOOP_ID);
    loop->entries = 7;
    loop->finding.chain = g_array_new(FALSE, FALSE, sizeof(ChainLink));
    g_array_append_val(loop->finding.chain,
                       ((ChainLink){UINT64_MAX, g_intern_string("addsd"), 12, 2}));
    profile_add_row(saved, REGION_WAITING, 0.5);
    profile_add_parameter(saved, "n", 1e6);
    profile_add_note(saved, "it's; DROP TABLE run");
    profile_add_line(saved, MADE_FILE, 12, 1.5);
    source_attach(saved, MADE_FILE, "a\r\n\xff", 4);

    Profile *read = load(made_save(saved, "p.data"), NULL);
    const Region *twin = profile_region_at(read, LOOP_ID);
    ck_assert(site_is_same(&twin->site, &loop->site));
    ck_assert_double_eq(twin->entries, 7);
    ck_assert_double_nan(twin->parent->entries);
    ck_assert_double_nan(twin->finding.critical_cycles);
    ck_assert_str_eq(finding_dependence(&twin->finding, 0)->name, "acc");
    ck_assert_uint_eq(g_array_index(twin->finding.chain, ChainLink, 0).address, UINT64_MAX);
    ck_assert_double_eq(read->root->total.seconds, 2.5);
    ck_assert_double_eq(read->machine.total_bandwidth, 2e10);
    ck_assert_double_eq(g_array_index(read->parameters, Parameter, 0).value, 1e6);
    ck_assert_double_eq(g_array_index(read->lines, LineCost, 0).seconds, 1.5);
    ck_assert_str_eq(g_ptr_array_index(read->notes, 0), "it's; DROP TABLE run");
    ck_assert_str_eq(source_find(read, MADE_FILE)->text, "a\r\n\xff");
    ck_assert_int_eq(status_of("p.data").st_mode & 0777, 0600);
}

START_TEST(unpublished_store_leaves_the_previous_profile)
{
    made_save(one_loop(VERDICT_DOALL, 1), "p.data");
    Store *store = store_create("p.data", NULL);
    ck_assert(store_append(store, one_loop(VERDICT_SERIAL, 5), NULL));
    store_close(store);
    ck_assert_double_eq(load("p.data", NULL)->root->total.seconds, 1);
    ck_assert_str_eq(output_of(run_program("ls", "-A")), "p.data\n");
}

START_TEST(failed_write_leaves_the_previous_profile)
{
    made_save(one_loop(VERDICT_DOALL, 1), "p.data");
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual, small = {4096, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &usual);
    Profile *next = one_loop(VERDICT_SERIAL, 5);
    g_autoptr(GError) error = NULL;
    setrlimit(RLIMIT_FSIZE, &small);
    profile_save(next, "p.data", &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_contains(error->message, "cannot write p.data: File too large");
    ck_assert_double_eq(load("p.data", NULL)->root->total.seconds, 1);
    ck_assert_str_eq(output_of(run_program("ls", "-A")), "p.data\n");
}

START_TEST(link_is_written_through)
{
    ck_assert_int_eq(symlink(write_file("elsewhere/real.data", ""), "p.data"), 0);
    made_save(one_loop(VERDICT_DOALL, 1), "p.data");
    ck_assert_double_eq(load("elsewhere/real.data", NULL)->run.seconds, 1);
    ck_assert_int_eq(status_of("elsewhere/real.data").st_mode & 0777, 0600);
}

START_TEST(names_that_sqlite_treats_specially_are_plain_files)
{
    ck_assert_double_eq(load(made_save(one_loop(VERDICT_DOALL, 1), ":memory:"), NULL)->run.seconds,
                        1);
    ck_assert_double_eq(load(made_save(one_loop(VERDICT_DOALL, 2), "file:a?b"), NULL)->run.seconds,
                        2);
}

START_TEST(a_thousand_regions_fit_the_size_budget)
{
    Profile *profile = made_profile();
    for (int i = 0; i < 500; i++) {
        Region *function = made_function(profile, made_main(profile), format_text("function_%d", i),
                                         10 * i + 2, 0.001);
        made_dependence(made_loop(profile, function, 10 * i + 3, VERDICT_SERIAL, 100, 0.002), "x",
                        1, 2);
    }
    ck_assert_int_lt(status_of(made_save(profile, "p.data")).st_size, 150000);
}

static void append_window(Store *store, Profile *window, double start, const char *cgroup)
{
    window->run.start_time = start;
    window->run.seconds = 10;
    window->run.cgroup = g_intern_string(cgroup);
    ck_assert(store_append(store, window, NULL));
}

START_TEST(windows_are_chosen_by_time_executable_and_cgroup)
{
    g_autoptr(Store) store = store_open_live("w.data", NULL);
    append_window(store, one_loop(VERDICT_UNKNOWN, 1), 100, "/web");
    append_window(store, one_loop(VERDICT_DOALL, 2), 110, "/web/a");
    append_window(store, one_loop(VERDICT_UNKNOWN, 4), 120, "/webs");
    Profile *all = load("w.data", NULL);
    ck_assert_int_eq(all->regions->len, 3);
    ck_assert_int_eq(profile_region_at(all, LOOP_ID)->finding.verdict, VERDICT_DOALL);
    ck_assert_double_eq(all->root->total.seconds, 7);
    ck_assert_double_eq(load("w.data", &(RunFilter){.since = 115})->root->total.seconds, 6);
    ck_assert_double_eq(load("w.data", &(RunFilter){.cgroup = "/web/"})->root->total.seconds, 3);
    ck_assert_double_eq(load("w.data", &(RunFilter){.executable = "made"})->root->total.seconds, 7);
    assert_contains(run_kremperf("plan", "-i", "w.data", "--executable", "ade").err,
                    "no run that fits");
}

START_TEST(regions_go_with_their_last_run)
{
    g_autoptr(Store) store = store_open_live("w.data", NULL);
    Profile *old = made_profile();
    made_loop(old, made_function(old, old->root, "retired", 50, 0), 51, VERDICT_DOALL, 5, 1);
    append_window(store, old, 100, NULL);
    append_window(store, one_loop(VERDICT_SERIAL, 2), 110, NULL);
    ck_assert(
        store_execute(store, "DELETE FROM run WHERE id = 1; DELETE FROM cost WHERE run = 1", NULL));
    ck_assert(store_drop_unused(store, NULL));
    ck_assert(store_execute(store, "VACUUM INTO 'copy.data'", NULL));
    ck_assert_int_eq(run_program("grep", "-q", "retired", "copy.data").status, 1);
    const Region *loop = profile_region_at(load("w.data", NULL), LOOP_ID);
    ck_assert_str_eq(finding_dependence(&loop->finding, 0)->name, "acc");
}

static const struct {
    Verdict first;
    double first_seconds;
    Verdict second, merged;
} merges[] = {
    {VERDICT_SERIAL, 0.001, VERDICT_DOALL, VERDICT_SERIAL},
    {VERDICT_DOACROSS, 0.001, VERDICT_REDUCTION, VERDICT_DOACROSS},
    {VERDICT_REDUCTION, 0.001, VERDICT_DOALL, VERDICT_REDUCTION},
    {VERDICT_SERIAL, 0.001, VERDICT_UNKNOWN, VERDICT_SERIAL},
    {VERDICT_UNKNOWN, 0.5, VERDICT_DOALL, VERDICT_UNKNOWN},
    {VERDICT_UNKNOWN, 0.001, VERDICT_DOALL, VERDICT_DOALL},
};

START_TEST(merged_verdict_is_the_same_in_either_order)
{
    Profile *pair[] = {one_loop(merges[_i / 2].first, merges[_i / 2].first_seconds),
                       one_loop(merges[_i / 2].second, 1)};
    profile_merge(pair[_i % 2], pair[1 - _i % 2]);
    const Region *loop = profile_region_at(pair[_i % 2], LOOP_ID);
    ck_assert_int_eq(loop->finding.verdict, merges[_i / 2].merged);
    ck_assert_double_eq_tol(loop->total.seconds, 1 + merges[_i / 2].first_seconds, 1e-9);
    if (loop->finding.verdict == VERDICT_SERIAL) {
        ck_assert_int_eq(finding_dependence_count(&loop->finding), 1);
        ck_assert_double_lt(loop->finding.self_parallelism, 4.95);
    }
}

static Profile *collected_from(const char *path, int line, double build_time)
{
    Profile *profile = made_profile();
    g_array_index(profile->builds, Build, 0).modified_time = build_time;
    Site site = {.kind = REGION_LOOP, .build = "b1", .file = path, .line = line, .end_line = line};
    profile_region(profile, profile->root, &site)->self.seconds = 1;
    profile_total(profile);
    source_collect(profile);
    return profile;
}

START_TEST(included_files_are_collected_and_edits_noticed)
{
    const char *header = write_file("include/sizes.h", "#include \"sizes.h\"\n");
    const char *path = write_file("src/a.c", "#include \"sizes.h\"\nint x;\n");
    Profile *fresh = collected_from(path, 2, (double)time(NULL) + 60);
    ck_assert_int_eq(fresh->sources->len, 2);
    ck_assert(!source_find(fresh, header)->is_stale);
    ck_assert(source_find(collected_from(path, 2, 1000), path)->is_stale);
}

START_TEST(large_file_is_cut_and_restored_only_unchanged)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int line = 1; line <= 30000; line++)
        g_string_append_printf(text, "int variable_%d;\n", line);
    const char *path = write_file("large.c", text->str);
    Profile *kept = collected_from(path, 20000, 0), *edited = collected_from(path, 20000, 0);
    g_auto(GStrv) lines = source_lines(source_find(kept, path));
    ck_assert_str_eq(lines[19999], "int variable_20000;");
    ck_assert_str_eq(lines[0], "");
    source_restore(kept);
    ck_assert(g_str_equal(source_find(kept, path)->text, text->str));
    write_file("large.c", "int changed;\n");
    source_restore(edited);
    ck_assert(source_find(edited, path)->is_partial);
}

START_TEST(other_files_are_named_for_what_they_are)
{
    assert_contains(refusal("missing.data"), "there is no profile");
    assert_contains(refusal(write_file("text", "hello\n")), "not a kremperf profile");
    assert_contains(refusal(write_file("perf.data", "PERFILE2........")), "kremperf import");
    assert_contains(refusal(write_file("empty", "")), "it is empty");
    assert_contains(refusal(scratch_path(".")), "not a regular file");
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    assert_contains(refusal("pipe"), "not a regular file");
}

static const off_t cut_lengths[] = {10, 100, 1024, 5000, 8192};

START_TEST(truncated_profile_is_refused)
{
    ck_assert_int_eq(truncate(made_save(one_loop(VERDICT_DOALL, 1), "p.data"), cut_lengths[_i]), 0);
    assert_contains(refusal("p.data"), "truncated or damaged");
}

static const struct {
    const char *sql, *message;
} damages[] = {
    {"PRAGMA user_version = 99", "upgrade kremperf"},
    {"PRAGMA application_id = 5", "not a kremperf profile"},
    {"UPDATE region SET parent = 2 WHERE id = 1", "do not form a tree"},
    {"UPDATE region SET parent = id", "do not form a tree"},
    {"DELETE FROM region WHERE id = 1", "a region is missing"},
    {"UPDATE finding SET verdict = 77", "finding.verdict is out of range"},
    {"UPDATE cost SET seconds = -1", "cost.seconds is out of range"},
    {"UPDATE cost SET seconds = 1e999", "cost.seconds is out of range"},
    {"DELETE FROM string", "a name is missing"},
    {"UPDATE source_text SET length = 1e15", "cannot be unpacked"},
    {"DROP TABLE note; CREATE VIEW note AS WITH RECURSIVE n(text) AS "
     "(SELECT 1 UNION ALL SELECT 1 FROM n) SELECT text, 1 AS rowid FROM n",
     "damaged"},
};

START_TEST(senseless_contents_are_refused)
{
    Profile *profile = one_loop(VERDICT_SERIAL, 1);
    source_attach(profile, MADE_FILE, "x", 1);
    sqlite3 *database;
    sqlite3_open(made_save(profile, "p.data"), &database);
    ck_assert_int_eq(sqlite3_exec(database, damages[_i].sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
    assert_contains(refusal("p.data"), damages[_i].message);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, everything_survives_a_round_trip);
    tcase_add_test(tests, unpublished_store_leaves_the_previous_profile);
    tcase_add_test(tests, failed_write_leaves_the_previous_profile);
    tcase_add_test(tests, link_is_written_through);
    tcase_add_test(tests, names_that_sqlite_treats_specially_are_plain_files);
    tcase_add_test(tests, a_thousand_regions_fit_the_size_budget);
    tcase_add_test(tests, windows_are_chosen_by_time_executable_and_cgroup);
    tcase_add_test(tests, regions_go_with_their_last_run);
    tcase_add_loop_test(tests, merged_verdict_is_the_same_in_either_order, 0,
                        2 * G_N_ELEMENTS(merges));
    tcase_add_test(tests, included_files_are_collected_and_edits_noticed);
    tcase_add_test(tests, large_file_is_cut_and_restored_only_unchanged);
    tcase_add_test(tests, other_files_are_named_for_what_they_are);
    tcase_add_loop_test(tests, truncated_profile_is_refused, 0, G_N_ELEMENTS(cut_lengths));
    tcase_add_loop_test(tests, senseless_contents_are_refused, 0, G_N_ELEMENTS(damages));
}

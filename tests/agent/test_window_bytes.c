/* What the agent makes of the bytes that its analysis process sends. */
#include "agent/analysis/window_bytes.h"
#include "profile/store/fields.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

#include <math.h>

enum { LOOP_ID = 3 };

static Profile *made_window(void)
{
    Profile *window = made_profile();
    window->run.cgroup = g_intern_string("/job");
    profile_add_note(window, "a note");
    Region *solve = made_function(window, made_main(window), "solve", 5, 0.25);
    made_dependence(made_loop(window, solve, 30, VERDICT_SERIAL, 900, 2), "state", 32, 31);
    profile_total(window);
    return window;
}

static GBytes *packed(const Profile *window)
{
    g_autoptr(GPtrArray) windows = g_ptr_array_new();
    g_ptr_array_add(windows, (void *)window);
    return keep(windows_pack(windows), (GDestroyNotify)g_bytes_unref);
}

/* NULL where it is refused. */
static Profile *passed(const Profile *window)
{
    GPtrArray *windows = windows_unpack(packed(window));
    if (windows)
        keep(windows, (GDestroyNotify)g_ptr_array_unref);
    return windows ? g_ptr_array_index(windows, 0) : NULL;
}

START_TEST(window_arrives_as_it_was)
{
    Profile *window = made_window(), *copy = passed(window);
    ck_assert(g_bytes_equal(packed(window), packed(copy)));
    ck_assert_double_eq(copy->root->total.seconds, 2.25);
    ck_assert_str_eq(g_ptr_array_index(copy->notes, 0), "a note");
    const Finding *finding = &profile_region_at(copy, LOOP_ID)->finding;
    ck_assert(findings_are_stored_alike(finding, &profile_region_at(window, LOOP_ID)->finding));
    ck_assert_str_eq(finding_dependence(finding, 0)->name, "state");
}

START_TEST(names_become_utf8_and_may_then_be_one)
{
    Profile *window = made_window();
    made_function(window, window->root, "f\xfe", 1, 1);
    made_function(window, window->root, "f\xff", 1, 2);
    profile_region_at(window, LOOP_ID + 2)->site.address =
        profile_region_at(window, LOOP_ID + 1)->site.address;
    const Profile *copy = passed(window);
    ck_assert_uint_eq(copy->regions->len, LOOP_ID + 2);
    ck_assert_str_eq(profile_region_at(copy, LOOP_ID + 1)->site.function, "f\xef\xbf\xbd");
    ck_assert_double_eq(profile_region_at(copy, LOOP_ID + 1)->self.seconds, 3);
}

START_TEST(senseless_window_is_refused)
{
    Profile *window = made_window();
    Region *loop = profile_region_at(window, LOOP_ID);
    loop->self.seconds = _i == 0 ? -1 : _i == 1 ? INFINITY : 1;
    loop->site.kind = _i == 2 ? REGION_ROOT : REGION_LOOP;
    loop->parent = _i == 3 ? loop : loop->parent;
    window->run.cgroup = _i == 4 ? NULL : window->run.cgroup;
    ck_assert_ptr_null(passed(window));
}

START_TEST(every_cut_is_refused)
{
    GBytes *whole = packed(made_window());
    for (size_t size = 0; size < g_bytes_get_size(whole); size++) {
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(whole, NULL), size);
        ck_assert_ptr_null(windows_unpack(cut));
    }
}

START_TEST(no_changed_byte_gives_a_field_out_of_range)
{
    GBytes *whole = packed(made_window());
    size_t size = g_bytes_get_size(whole);
    for (size_t at = 0; at < size; at++) {
        guint8 *bytes = g_memdup2(g_bytes_get_data(whole, NULL), size);
        bytes[at] ^= 0x81;
        g_autoptr(GBytes) changed = g_bytes_new_take(bytes, size);
        g_autoptr(GPtrArray) windows = windows_unpack(changed);
        const Profile *window = windows ? g_ptr_array_index(windows, 0) : NULL;
        for (guint id = 0; window && id < window->regions->len; id++) {
            const Region *region = profile_region_at(window, id);
            ck_assert_uint_le(region->site.kind, REGION_WAITING);
            ck_assert_uint_le(region->finding.verdict, VERDICT_TASKS);
            ck_assert_double_ge(region->self.seconds, 0);
        }
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, window_arrives_as_it_was);
    tcase_add_test(tests, names_become_utf8_and_may_then_be_one);
    tcase_add_loop_test(tests, senseless_window_is_refused, 0, 5);
    tcase_add_test(tests, every_cut_is_refused);
    tcase_add_test(tests, no_changed_byte_gives_a_field_out_of_range);
}

/* The calibration of latencies, and its cache. */
#include "static/ir/host_latency.h"
#include "static/ir/latency_probe.h"
#include "tests/support/harness.h"

static const char *cache_file(void)
{
    g_setenv("XDG_CACHE_HOME", scratch_path("cache"), true);
    return format_text("cache/kremperf/latency-%s-%s.ini", g_get_host_name(),
                       (char *)keep(latency_processor_name(), g_free));
}

/* What holds of every processor, however busy. */
static void assert_sensible(const Latencies *latencies)
{
    ck_assert_double_eq(latencies->cycles[LATENCY_FREE], 0);
    ck_assert_double_eq(latencies->cycles[LATENCY_INTEGER], 1);
    ck_assert_double_gt(latencies->cycles[LATENCY_FLOAT_DIVIDE_64],
                        latencies->cycles[LATENCY_FLOAT_MULTIPLY]);
    ck_assert_double_gt(latencies->cycles_per_second, 1e8);
}

START_TEST(a_damaged_cache_is_replaced)
{
    const char *path = write_file(cache_file(), "[latency]\ncycles=1;nan;\n");
    assert_sensible(latencies_of_host());
    assert_contains(read_file(path), "hertz=");
}
END_TEST

START_TEST(a_sound_cache_is_believed)
{
    g_autoptr(GString) text = g_string_new("[latency]\nhertz=1234567890\ncycles=0;1;");
    for (int kind = LATENCY_MULTIPLY; kind < LATENCY_CLASS_COUNT; kind++)
        g_string_append(text, "77;");
    write_file(cache_file(), text->str);
    ck_assert_double_eq(latencies_of_host()->cycles[LATENCY_LOAD], 77);
    ck_assert_double_eq(latencies_of_host()->cycles_per_second, 1234567890);
}
END_TEST

START_TEST(no_cache_is_needed)
{
    g_setenv("XDG_CACHE_HOME", write_file("not-a-directory", ""), true);
    assert_sensible(latencies_of_host());
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_damaged_cache_is_replaced);
    tcase_add_test(tests, a_sound_cache_is_believed);
    tcase_add_test(tests, no_cache_is_needed);
}

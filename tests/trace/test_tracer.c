/* The tracer's thread, with no program to trace. */
#include "sampler/event.h"
#include "tests/support/harness.h"
#include "trace/tracer.h"

/* An idle tracer sleeps for 100 s, so that is what a missed end costs. */
START_TEST(the_end_is_heard_whenever_it_comes)
{
    enum { TRIALS = 3000, LONGEST_DELAY_NS = 100000 };
    for (int trial = 0; trial < TRIALS; trial++) {
        Tracer *tracer = tracer_new(&(TracerOptions){.most_snapshots = -1});
        uint64_t end_ns = event_clock_ns() + (uint64_t)trial * LONGEST_DELAY_NS / TRIALS;
        while (event_clock_ns() < end_ns)
            continue;
        if (trial % 2)
            tracer_finish(tracer, end_ns);
        tracer_free(tracer);
        ck_assert_double_lt((double)(event_clock_ns() - end_ns) * 1e-9, 90);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_end_is_heard_whenever_it_comes);
}

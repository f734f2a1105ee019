/* A quick slice of the generated loop nests, with each compiler and level. */
#include "tests/support/harness.h"

START_TEST(no_generated_loop_is_wrongly_parallel)
{
    skip_without_sampling();
    skip_without_program("clang");
    g_setenv("KREMPERF", build_path("kremperf"), TRUE);
    g_setenv("PYTHONPATH", source_path("."), TRUE);
    /* Nests this short often end before a busy recorder has read their tables. */
    const char *summary =
        output_of(run_program("python3", "-B", "-m", "bench.bench_nests", "--count=160",
                              "--milliseconds=25", "--jobs=2", "--settled=0.6"));
    assert_contains(summary, "160 nests");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_generated_loop_is_wrongly_parallel);
}

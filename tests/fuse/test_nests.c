/* A quick slice of the generated loop nests, with each compiler and level. */
#include "tests/support/harness.h"

START_TEST(generated_loops_are_settled_and_never_wrongly_parallel_or_proved_serial)
{
    skip_without_sampling();
    skip_without_program("clang");
    g_setenv("KREMPERF", build_path("kremperf"), TRUE);
    g_setenv("PYTHONPATH", source_path("."), TRUE);
    /* Nests that a recording leaves open run again for longer. A wrong verdict fails in any round.
     */
    const char *summary = output_of(run_program(
        "python3", "-B", "-m", "bench.bench_nests", "--count=160", "--milliseconds=15",
        "--rounds=8", "--jobs=2", "--settled=0.98", "--show=unsafe,misproved,unknown,unsampled"));
    assert_contains(summary, "160 nests");
}

/* With 512-bit vectors, gcc leaves only the shortest entries of this nest in a loop. */
START_TEST(leftovers_of_unrolled_vector_code_clear_nothing)
{
    skip_without_sampling();
    g_setenv("KREMPERF", build_path("kremperf"), TRUE);
    g_setenv("PYTHONPATH", source_path("."), TRUE);
    const char *report = output_of(run_program("python3", "-B", "-m", "bench.bench_nests",
                                               "--only=3885", "--milliseconds=500", "--settled=0"));
    assert_contains(report, "nest 3885");
    ck_assert_ptr_null(strstr(report, "unsafe:"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, leftovers_of_unrolled_vector_code_clear_nothing);
    tcase_add_test(tests, generated_loops_are_settled_and_never_wrongly_parallel_or_proved_serial);
}

/* The table of library routines, and the names that it answers to. */
#include "static/ir/library.h"
#include "tests/support/harness.h"

static const struct {
    const char *symbol;
    RoutineKind kind;
    int integers, floats;
} known[] = {
    {"pow", ROUTINE_PURE, 0, 2},
    {"__expf_finite", ROUTINE_PURE, 0, 1},
    {"__sin_fma", ROUTINE_PURE, 0, 1},
    {"ldexpl", ROUTINE_PURE, 1, 0},
    {"cpowf", ROUTINE_PURE, 0, 2},
    {"_ZGVdN4vv_pow", ROUTINE_PURE, 0, 2},
    {"memcpy@GLIBC_2.14", ROUTINE_PURE, 3, 0},
    {"__memmove_chk_avx_unaligned_erms", ROUTINE_PURE, 3, 0},
    {"__libc_malloc", ROUTINE_ALLOCATE, 1, 0},
    {"_RNvCs1Y7DaGC1cwg_7___rustc19___rust_alloc_zeroed", ROUTINE_ALLOCATE, 2, 0},
    {"_ZdlPvm", ROUTINE_RELEASE, 1, 0},
    {"rand", ROUTINE_STATE, 0, 0},
    {"__printf_chk", ROUTINE_IO, 6, 8},
    {"_ZL6printfPKcU17pass_object_size1z", ROUTINE_IO, 6, 8},
    {"putc_unlocked", ROUTINE_IO, 6, 8},
    {"_gfortran_transfer_real_write", ROUTINE_IO, 6, 8},
    {"_ZNSolsEi", ROUTINE_IO, 6, 8},
    {"GOMP_parallel", ROUTINE_SYNCHRONISE, 6, 8},
    {"pthread_self", ROUTINE_PURE, 0, 0},
    {"pthread_exit", ROUTINE_NO_RETURN, 6, 8},
    {"_ZSt20__throw_length_errorPKc", ROUTINE_NO_RETURN, 6, 8},
    {"_ZN4core9panicking18panic_bounds_check17h0123456789abcdefE", ROUTINE_NO_RETURN, 6, 8},
    {"_RNvNtCsgEmfK2I1SDS_4core9panicking9panic_fmt", ROUTINE_NO_RETURN, 6, 8},
};

START_TEST(routines_are_found_under_their_many_names)
{
    for (size_t index = 0; index < G_N_ELEMENTS(known); index++) {
        const LibraryRoutine *routine = library_routine(known[index].symbol);
        ck_assert_msg(routine && routine->kind == known[index].kind &&
                          routine->integer_arguments == known[index].integers &&
                          routine->float_arguments == known[index].floats,
                      "%s", known[index].symbol);
    }
}
END_TEST

START_TEST(routines_that_effects_cannot_describe_are_unknown)
{
    static const char *const unknown[] = {
        "",
        "qsort",
        "__vsprintf_chk",
        "_ZL7sprintfPcU17pass_object_size1PKcz",
        "_ZGVdN4vvv_sincos",
        "_ZGVdN4v_mine",
        "sin_table",
        "__model_MOD_exp",
    };
    for (size_t index = 0; index < G_N_ELEMENTS(unknown); index++)
        ck_assert_msg(!library_routine(unknown[index]), "%s", unknown[index]);
}
END_TEST

START_TEST(effects_have_their_extents)
{
    const RoutineEffect *copy = library_routine("memcpy")->effects;
    ck_assert(copy[0].reads && !copy[0].writes && copy[0].pointer == 1 && copy[0].count == 2);
    ck_assert(copy[1].writes && !copy[1].reads && copy[1].pointer == 0 && copy[1].bytes == 1);
    ck_assert_int_eq(library_routine("sincosf")->effects[1].bytes, 4);
    ck_assert_int_eq(library_routine("sincos")->effects[1].bytes, 8);
    ck_assert_int_eq(library_routine("powl")->stack_argument_bytes, 32);
    ck_assert(library_routine("realloc")->effects[0].reads);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, routines_are_found_under_their_many_names);
    tcase_add_test(tests, routines_that_effects_cannot_describe_are_unknown);
    tcase_add_test(tests, effects_have_their_extents);
}

/* The analysis of made-up traces, down to the obligations that they give. No process is started. */
#include "fuse/traces/traced_loop.h"
#include "tests/support/harness.h"
#include "tests/support/made_trace.h"

enum { ENTRY = 0x1000, HEADER = 0x1100, BODY = 0x1200, EXIT = 0x1300, CALLEE = 0x2000 };
enum { FIRST = 0x100000, SECOND = 0x200000, THIRD = 0x300000, TRIPS = 10 };

#define NOP "90"
#define RET "c3"
#define CALL "e8 00 00 00 00"
#define LOAD "8b 06 "       /* mov (%rsi),%eax */
#define STORE "89 07 "      /* mov %eax,(%rdi) */
#define STORE_BYTE "88 07 " /* mov %al,(%rdi) */
#define STORE_ZERO "c7 07 00 00 00 00 "
#define ADD_TO_MEMORY "01 17 " /* add %edx,(%rdi) */
#define TRIPLE "6b c0 07 "     /* imul $7,%eax,%eax */

typedef struct {
    MadeTrace *trace;
    Watch *watch;
    int header, exit;
} MadeLoop;

static MadeLoop start_loop_in(MadeTrace *trace, const char *header)
{
    MadeLoop loop = {.trace = trace, .watch = made_loop_watch(trace, HEADER, ENTRY, EXIT)};
    loop.header = made_block(trace, HEADER, header);
    loop.exit = made_block(trace, EXIT, NOP);
    made_run_words(trace, made_block(trace, ENTRY, NOP), NULL, 0);
    return loop;
}

static MadeLoop start_loop(const char *header)
{
    return start_loop_in(made_trace_new(), header);
}

static const WatchResult *end_loop(const MadeLoop *loop)
{
    made_run_words(loop->trace, loop->exit, NULL, 0);
    return made_result(loop->trace, loop->watch, NULL);
}

static NamedStorage name_by_megabyte(G_GNUC_UNUSED void *context,
                                     G_GNUC_UNUSED const LoopFrame *loop, uint64_t address,
                                     G_GNUC_UNUSED uint64_t instruction)
{
    static const char *const names[] = {NULL, "first", "second", "third"};
    return (NamedStorage){.name = g_intern_string(names[address >> 20 & 3]),
                          .storage = STORAGE_HEAP};
}

/* As in "flow first 3, private second". */
static const char *shared_in(const WatchResult *result)
{
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GPtrArray) no_names = g_ptr_array_new();
    LoopModel model = {
        .unrolling = {.factor = 1},
        .hints = {.classified = none, .index_stores = none, .index_names = no_names}};
    g_autoptr(GArray) obligations = obligations_new();
    sharing_classify(&(TracedLoop){.model = &model}, result,
                     &(NamingContext){.name = name_by_megabyte}, obligations);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < obligations->len; i++) {
        const Dependence *found = &obligation_at(obligations, i)->dependence;
        g_string_append_printf(text, "%s%s %s", i ? ", " : "",
                               found->reduction ? reduction_name(found->reduction)
                                                : dependence_kind_name(found->kind),
                               found->name);
        if (found->distance > 0)
            g_string_append_printf(text, " %.0f", found->distance);
    }
    return keep(g_string_free(text, false), g_free);
}

START_TEST(a_copy_within_one_array_has_the_kind_and_distance_of_its_offset)
{
    static const struct {
        int offset;
        const char *shared;
    } copies[] = {{-3, "flow first 3"}, {2, "anti first 2"}, {0, ""}, {TRIPS, ""}};
    MadeLoop loop = start_loop(LOAD STORE);
    for (int i = TRIPS; i < 2 * TRIPS; i++)
        made_run(loop.trace, loop.header, FIRST + 4 * (i + copies[_i].offset), FIRST + 4 * i);
    const WatchResult *result = end_loop(&loop);
    ck_assert_str_eq(shared_in(result), copies[_i].shared);
    ck_assert_uint_eq(result->entries, 1);
    ck_assert_uint_eq(result->entry_trips, TRIPS);
    ck_assert_uint_eq(result->compared, TRIPS - 1);
}
END_TEST

/* Its repeated accesses pass the screen. The odd one out must not, also where it crosses a page. */
START_TEST(a_long_iteration_hides_nothing_among_its_repeats)
{
    enum { REPEATS = 2000, PAGE = 4096 };
    static const struct {
        int load, store; /* how far the last pair is from the others */
        const char *shared;
    } ends[] = {{0, 0, ""},
                {-PAGE, 0, "flow first 1"},
                {PAGE, 0, "anti first"},
                {0, PAGE - 2, "flow first 1"},
                {0, 2, ""}};
    MadeLoop loop = start_loop(NOP);
    int body = made_block(loop.trace, BODY, LOAD TRIPLE STORE);
    for (uint64_t own = FIRST + PAGE; own <= FIRST + TRIPS * PAGE; own += PAGE) {
        made_run_words(loop.trace, loop.header, NULL, 0);
        for (int repeat = 0; repeat < REPEATS; repeat++)
            made_run(loop.trace, body, own, own);
        made_run(loop.trace, body, own + ends[_i].load, own + ends[_i].store);
    }
    ck_assert_str_eq(shared_in(end_loop(&loop)), ends[_i].shared);
}
END_TEST

START_TEST(neighbouring_bytes_do_not_conflict)
{
    MadeLoop loop = start_loop(STORE_BYTE);
    for (int i = 0; i < TRIPS; i++)
        made_run(loop.trace, loop.header, FIRST + i);
    ck_assert_uint_eq(end_loop(&loop)->conflicts->len, 0);
}
END_TEST

/* The earlier iteration's byte is loaded with the word, and only the other test looks at it. */
START_TEST(only_a_byte_that_is_used_makes_a_dependence)
{
    MadeLoop loop = start_loop(_i ? LOAD "85 c0 75 00" : LOAD "84 c0 75 00");
    int body = made_block(loop.trace, BODY, "88 17");
    for (int i = 0; i < TRIPS; i++) {
        made_run(loop.trace, loop.header, FIRST + 4 * i);
        made_run(loop.trace, body, FIRST + 4 * (i + 1) + 3);
    }
    ck_assert_str_eq(shared_in(end_loop(&loop)), _i ? "flow first 1" : "");
}
END_TEST

START_TEST(a_total_is_a_reduction_unless_it_is_read_while_it_grows)
{
    MadeLoop loop = start_loop(ADD_TO_MEMORY LOAD STORE);
    for (int i = 0; i < TRIPS; i++)
        made_run(loop.trace, loop.header, FIRST, FIRST, _i ? FIRST : THIRD, SECOND + 4 * i);
    ck_assert_str_eq(shared_in(end_loop(&loop)), _i ? "flow first" : "sum first");
}
END_TEST

START_TEST(a_total_that_is_also_scaled_is_a_dependence)
{
    MadeLoop loop = start_loop(LOAD TRIPLE "01 d0 " STORE);
    for (int i = 0; i < TRIPS; i++)
        made_run(loop.trace, loop.header, FIRST, FIRST);
    ck_assert_str_eq(shared_in(end_loop(&loop)), "flow first 1");
}
END_TEST

/* cmp (%rdi),%edx; jge over the store, or over the store and another. */
START_TEST(a_guarded_store_keeps_a_minimum_only_if_it_is_alone)
{
    MadeLoop loop = start_loop(_i ? "3b 17 7d 04" : "3b 17 7d 02");
    int update = made_block(loop.trace, HEADER + 4, _i ? "89 17 89 0e" : "89 17");
    for (int i = 0; i < TRIPS; i++) {
        made_run(loop.trace, loop.header, FIRST);
        if (i % 3 == 0)
            made_run_words(loop.trace, update, (const uint64_t[]){FIRST, SECOND}, 1 + _i);
    }
    ck_assert_str_eq(shared_in(end_loop(&loop)), _i ? "flow first, output second 3" : "min first");
}
END_TEST

START_TEST(scratch_is_private_unless_its_leftovers_are_read)
{
    MadeLoop loop = start_loop(NOP);
    int body = made_block(loop.trace, BODY, STORE_ZERO LOAD);
    for (int i = 0; i < TRIPS; i++) {
        made_run_words(loop.trace, loop.header, NULL, 0);
        for (int k = 0; k < TRIPS - i; k++)
            made_run(loop.trace, body, FIRST + 4 * k, FIRST + 4 * k);
    }
    made_run_words(loop.trace, loop.exit, NULL, 0);
    made_run(loop.trace, made_block(loop.trace, EXIT + 1, LOAD), FIRST + 4 * _i);
    ck_assert_str_eq(shared_in(made_result(loop.trace, loop.watch, NULL)),
                     _i ? "output first 1" : "private first");
}
END_TEST

START_TEST(stores_that_meet_by_chance_are_no_scratch)
{
    MadeLoop loop = start_loop(STORE_ZERO);
    for (int i = 0; i < 4 * TRIPS; i++)
        made_run(loop.trace, loop.header, FIRST + 4 * (i % 7));
    ck_assert_str_eq(shared_in(end_loop(&loop)), "output first 7");
}
END_TEST

/* Each inner iteration reads its own element and the next, so the last read is never the one. */
START_TEST(each_conflict_goes_to_the_loop_that_carries_it)
{
    MadeLoop outer = start_loop(NOP);
    Watch *inner = made_loop_watch(outer.trace, BODY, HEADER, BODY + 0x80);
    int body = made_block(outer.trace, BODY, LOAD "03 06 " STORE);
    int after = made_block(outer.trace, BODY + 0x80, NOP);
    for (int step = 0; step < 3; step++) {
        made_run_words(outer.trace, outer.header, NULL, 0);
        for (int i = 0; i < TRIPS; i++)
            made_run(outer.trace, body, FIRST + 4 * i, FIRST + 4 * (i + 1), FIRST + 4 * i);
        made_run_words(outer.trace, after, NULL, 0);
    }
    ck_assert_str_eq(shared_in(end_loop(&outer)), "flow first 1");
    ck_assert_str_eq(shared_in(made_result(outer.trace, inner, NULL)), "anti first");
}
END_TEST

START_TEST(a_callees_frame_and_a_new_block_belong_to_their_iteration)
{
    enum { MALLOC = 0x3000 };
    MadeTrace *trace = made_trace_new();
    made_routine(trace, MALLOC, _i ? "htonl" : "malloc");
    MadeLoop loop = start_loop_in(trace, CALL);
    int routine = made_block(trace, MALLOC, ADD_TO_MEMORY RET),
        body = made_block(trace, BODY, CALL);
    int callee = made_block(trace, CALLEE, ADD_TO_MEMORY ADD_TO_MEMORY RET);
    for (int i = 0; i < TRIPS; i++) {
        made_run_words(trace, loop.header, NULL, 0);
        made_run_words(trace, routine, (const uint64_t[]){SECOND, SECOND, 16, FIRST}, 4 - _i);
        made_run_words(trace, body, NULL, 0);
        made_run(trace, callee, FIRST, FIRST, MADE_FRAME - 64, MADE_FRAME - 64, 0);
    }
    ck_assert_str_eq(shared_in(end_loop(&loop)), _i ? "sum second, sum first" : "");
}
END_TEST

START_TEST(a_generator_keeps_its_order_under_its_own_name)
{
    MadeTrace *trace = made_trace_new();
    made_routine(trace, CALLEE, "rand");
    MadeLoop loop = start_loop_in(trace, CALL);
    int routine = made_block(trace, CALLEE, RET);
    for (int i = 0; i < TRIPS; i++) {
        made_run_words(trace, loop.header, NULL, 0);
        made_run(trace, routine, 0, 0);
    }
    ck_assert_str_eq(shared_in(end_loop(&loop)), "state rand 1");
}
END_TEST

static bool changes_one_byte(G_GNUC_UNUSED void *context, uint64_t page_number, PageBits *bits)
{
    page_set_bits(bits, 5, page_number == FIRST >> PAGE_BITS);
    return true;
}

START_TEST(a_byte_that_changed_between_windows_was_written_by_the_loop)
{
    MadeTrace *trace = made_trace_new();
    Watch *watch = made_loop_watch(trace, HEADER, ENTRY, EXIT);
    int header = made_block(trace, HEADER, "8a 06 " STORE_BYTE);
    made_run(trace, header, FIRST + 4 + _i, SECOND);
    made_run(trace, header, FIRST + 6, SECOND + 1);
    WalkOptions resumed = {.resumed = watch, .changed = changes_one_byte};
    ck_assert_str_eq(shared_in(made_result(trace, watch, &resumed)), _i ? "flow first" : "");
}
END_TEST

/* Three multiplications an iteration, of which the first is on the carried chain. */
START_TEST(the_critical_path_is_measured_for_an_iteration_and_for_the_loop)
{
    MadeLoop loop = start_loop(LOAD TRIPLE STORE TRIPLE TRIPLE STORE);
    loop.watch->is_carried = true;
    loop.watch->timing_budget = 1000;
    for (int i = 0; i < TRIPS; i++)
        made_run(loop.trace, loop.header, FIRST + 4 * i, FIRST + 4 * (i + 1), SECOND + 4 * i);
    const WatchResult *result = end_loop(&loop);
    ck_assert_uint_eq(result->timed_iterations, TRIPS - 1);
    ck_assert_double_eq(result->critical_cycles / (TRIPS - 1), 9);
    ck_assert_double_eq(result->recurrence_cycles / (TRIPS - 1), 3);
}
END_TEST

START_TEST(two_recursive_calls_are_independent_unless_the_second_reads_the_first)
{
    MadeTrace *trace = made_trace_new();
    Watch *watch = made_function_watch(trace, CALLEE);
    int entry = made_block(trace, CALLEE, NOP), leaf = made_block(trace, BODY, LOAD STORE RET);
    int calls[] = {made_block(trace, CALLEE + 1, CALL), made_block(trace, CALLEE + 6, CALL)};
    made_run_words(trace, made_block(trace, ENTRY, CALL), NULL, 0);
    made_run_words(trace, entry, NULL, 0);
    for (int i = 0; i < 2; i++) {
        made_run_words(trace, calls[i], NULL, 0);
        made_run_words(trace, entry, NULL, 0);
        made_run(trace, leaf, _i ? FIRST : THIRD, FIRST + 4 * i, 0);
    }
    made_run(trace, made_block(trace, EXIT, RET), 0);
    const WatchResult *result = made_result(trace, watch, NULL);
    const CallPair *pair = &g_array_index(result->pairs, CallPair, 0);
    ck_assert_uint_eq(result->pairs->len, 1);
    ck_assert_uint_eq(pair->first, CALLEE + 1);
    ck_assert_uint_eq(pair->dependent, _i);
    ck_assert_uint_eq(pair->independent, !_i);
    ck_assert_uint_eq(result->work, 12);
    ck_assert_uint_eq(result->span, _i ? 12 : 8);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_copy_within_one_array_has_the_kind_and_distance_of_its_offset, 0,
                        4);
    tcase_add_loop_test(tests, a_long_iteration_hides_nothing_among_its_repeats, 0, 5);
    tcase_add_test(tests, neighbouring_bytes_do_not_conflict);
    tcase_add_loop_test(tests, only_a_byte_that_is_used_makes_a_dependence, 0, 2);
    tcase_add_loop_test(tests, a_total_is_a_reduction_unless_it_is_read_while_it_grows, 0, 2);
    tcase_add_test(tests, a_total_that_is_also_scaled_is_a_dependence);
    tcase_add_loop_test(tests, a_guarded_store_keeps_a_minimum_only_if_it_is_alone, 0, 2);
    tcase_add_loop_test(tests, scratch_is_private_unless_its_leftovers_are_read, 0, 2);
    tcase_add_test(tests, stores_that_meet_by_chance_are_no_scratch);
    tcase_add_test(tests, each_conflict_goes_to_the_loop_that_carries_it);
    tcase_add_loop_test(tests, a_callees_frame_and_a_new_block_belong_to_their_iteration, 0, 2);
    tcase_add_test(tests, a_generator_keeps_its_order_under_its_own_name);
    tcase_add_loop_test(tests, a_byte_that_changed_between_windows_was_written_by_the_loop, 0, 2);
    tcase_add_test(tests, the_critical_path_is_measured_for_an_iteration_and_for_the_loop);
    tcase_add_loop_test(
        tests, two_recursive_calls_are_independent_unless_the_second_reads_the_first, 0, 2);
}

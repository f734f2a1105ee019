/* Hardware breakpoints, set on the test's own thread and on a child. */
#include "sampler/breakpoint.h"
#include "sampler/process_memory.h"
#include "tests/support/harness.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_ARGUMENT = 5 };

static volatile uint64_t cells[2];

static void store(uint64_t value)
{
    cells[0] = value;
}

/* Called through this, store() is neither inlined nor specialised. */
static void (*volatile const call_store)(uint64_t) = store;

static BreakpointRequest request_for(BreakpointKind kind, uintptr_t address, int hit_limit)
{
    return (BreakpointRequest){gettid(), kind, address, sizeof(uint64_t), hit_limit, 64};
}

static Breakpoint *open_or_skip(BreakpointRequest request)
{
    g_autoptr(GError) error = NULL;
    Breakpoint *breakpoint = breakpoint_open(&request, &error);
    if (g_error_matches(error, BREAKPOINT_ERROR, BREAKPOINT_ERROR_REFUSED))
        skip_test("%s", error->message);
    ck_assert_msg(breakpoint, "%s", error->message);
    return keep(breakpoint, (GDestroyNotify)breakpoint_close);
}

static size_t hit_count(const Breakpoint *breakpoint)
{
    size_t count;
    breakpoint_hits(breakpoint, &count);
    return count;
}

START_TEST(hits_stop_at_the_limit_and_interleave_by_time)
{
    enum { LIMIT = 100 };
    Breakpoint *calls = open_or_skip(request_for(BREAK_ON_EXECUTE, (uintptr_t)store, LIMIT));
    Breakpoint *writes = open_or_skip(request_for(BREAK_ON_WRITE, (uintptr_t)cells, LIMIT));
    ck_assert(breakpoint_arm(calls) && breakpoint_arm(writes));
    for (uint64_t i = 0; i < 10000; i++)
        call_store(i);
    ck_assert_int_eq(breakpoint_poll(calls), BREAKPOINT_EXHAUSTED);
    ck_assert_int_eq(breakpoint_poll(writes), BREAKPOINT_EXHAUSTED);
    ck_assert(!breakpoint_arm(writes));

    size_t count;
    const BreakpointHit *call = breakpoint_hits(calls, &count);
    ck_assert_uint_eq(count, LIMIT);
    const BreakpointHit *write = breakpoint_hits(writes, &count);
    ck_assert_uint_eq(count, LIMIT);
    for (size_t i = 0; i < count; i++) {
        ck_assert_uint_eq(call[i].registers.ip, (uintptr_t)store);
        ck_assert_uint_eq(call[i].registers.values[FIRST_ARGUMENT], i);
        ck_assert_uint_eq(call[i].stack_size, 64);
        ck_assert_uint_lt(call[i].time_ns, write[i].time_ns);
    }
    uint64_t from_ns, until_ns;
    breakpoint_coverage(writes, &from_ns, &until_ns);
    ck_assert_uint_eq(until_ns, write[LIMIT - 1].time_ns);
}

START_TEST(reads_hit_only_where_asked_for)
{
    Breakpoint *writes = open_or_skip(request_for(BREAK_ON_WRITE, (uintptr_t)&cells[1], 9));
    Breakpoint *any = open_or_skip(request_for(BREAK_ON_READ_OR_WRITE, (uintptr_t)&cells[1], 9));
    ck_assert(breakpoint_arm(writes) && breakpoint_arm(any));
    cells[0] = cells[1];
    ck_assert_int_eq(breakpoint_poll(writes), BREAKPOINT_ARMED);
    ck_assert_uint_eq(hit_count(writes), 0);
    breakpoint_disarm(any);
    cells[1] = 1;
    ck_assert_int_eq(breakpoint_poll(any), BREAKPOINT_WAITING);
    ck_assert_uint_eq(hit_count(any), 1);
}

static void assert_refused(BreakpointRequest request, BreakpointError code)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(breakpoint_open(&request, &error));
    ck_assert_int_eq(error->code, code);
}

START_TEST(refusals_are_told_apart)
{
    BreakpointRequest request = request_for(BREAK_ON_WRITE, (uintptr_t)cells, 1);
    open_or_skip(request);
    assert_refused(request_for(BREAK_ON_WRITE, (uintptr_t)cells + 1, 1),
                   BREAKPOINT_ERROR_BAD_ADDRESS);
    for (int slot = 1; slot < BREAKPOINT_SLOTS; slot++)
        open_or_skip(request);
    assert_refused(request, BREAKPOINT_ERROR_SLOTS_TAKEN);
    request.tid = G_MAXINT;
    assert_refused(request, BREAKPOINT_ERROR_THREAD_GONE);
}

START_TEST(child_is_watched_and_read_until_it_ends)
{
    int gate[2];
    ck_assert_int_eq(pipe(gate), 0);
    cells[1] = 77;
    BreakpointRequest request = request_for(BREAK_ON_WRITE, (uintptr_t)cells, 9);
    request.tid = fork();
    if (request.tid == 0) {
        close(gate[1]);
        call_store((uint64_t)read(gate[0], gate, 1));
        _exit(0);
    }
    uint64_t value = 0;
    ck_assert_uint_eq(process_memory_read(request.tid, (uintptr_t)&cells[1], &value, 8), 8);
    ck_assert_uint_eq(value, 77);
    Breakpoint *breakpoint = open_or_skip(request);
    ck_assert(breakpoint_arm(breakpoint));
    close(gate[1]);
    waitpid(request.tid, NULL, 0);
    ck_assert_int_eq(breakpoint_poll(breakpoint), BREAKPOINT_ENDED);
    ck_assert_uint_eq(hit_count(breakpoint), 1);
    ck_assert_uint_eq(process_memory_read(request.tid, (uintptr_t)cells, &value, 8), 0);
}

START_TEST(read_stops_where_the_mapping_ends)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(memory + page, page);
    char buffer[64];
    ck_assert_uint_eq(process_memory_read(getpid(), (uintptr_t)memory + page - 24, buffer, 64), 24);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, hits_stop_at_the_limit_and_interleave_by_time);
    tcase_add_test(tests, reads_hit_only_where_asked_for);
    tcase_add_test(tests, refusals_are_told_apart);
    tcase_add_test(tests, child_is_watched_and_read_until_it_ends);
    tcase_add_test(tests, read_stops_where_the_mapping_ends);
}

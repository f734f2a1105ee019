/* The stages after the sampler, fed with samples that are made up here. */
#include "fuse/recording/recorder.h"
#include "fuse/threads/footprint.h"
#include "planner/threads/lost_cycles.h"
#include "tests/support/assembly.h"
#include "tests/support/made_profile.h"
#include "tests/support/recording.h"

enum { PID = 1, MILLISECOND_NS = 1000000, LOAD_ADDRESS = 0x400000 };

typedef struct {
    Recorder *recorder;
    uint64_t now_ns;
} Replay;

static void feed(Replay *replay, Event event)
{
    event.pid = PID;
    event.tid = event.tid ? event.tid : PID;
    event.time_ns = replay->now_ns;
    EventSink sink = recorder_sink(replay->recorder);
    event_deliver(&sink, &event);
}

/* The program must be linked at a fixed address. */
static Replay start_replay(const char *program)
{
    Replay replay = {recorder_new(&(RecorderOptions){.is_live = false}), MILLISECOND_NS};
    feed(&replay, (Event){.kind = EVENT_NAME, .name = {"made", .is_exec = true}});
    feed(&replay, (Event){.kind = EVENT_MAPPING,
                          .mapping = {LOAD_ADDRESS, 1 << 20, .path = program,
                                      .recorded_time = G_MAXDOUBLE}});
    return replay;
}

/* Works for some milliseconds, and is sampled at their end. `stack` ends in 0. */
static void work(Replay *replay, int milliseconds, const uint64_t *stack)
{
    size_t depth = 0;
    while (stack[depth + 1])
        depth++;
    replay->now_ns += (uint64_t)milliseconds * MILLISECOND_NS;
    feed(replay, (Event){.kind = EVENT_SAMPLE,
                         .sample = {.ip = *stack,
                                    .registers.ip = *stack,
                                    .seconds = milliseconds * 1e-3,
                                    .callers = stack + 1,
                                    .caller_count = depth}});
}

#define STACK(...) ((const uint64_t[]){__VA_ARGS__, 0})

static void switch_after(Replay *replay, int milliseconds, SwitchEvent context_switch)
{
    replay->now_ns += (uint64_t)milliseconds * MILLISECOND_NS;
    feed(replay, (Event){.kind = EVENT_SWITCH, .context_switch = context_switch});
}

static const Profile *finish_replay(Replay *replay)
{
    feed(replay, (Event){.kind = EVENT_EXIT});
    Profile *profile =
        keep(recorder_take_profile(replay->recorder, 0), (GDestroyNotify)profile_free);
    recorder_free(replay->recorder);
    return profile;
}

static const CfgBlock *call_in(Binary *binary, const char *function, const char *callee)
{
    const Cfg *cfg = cfg_named(binary, function);
    for (const CfgBlock *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++)
        if (block->end == BLOCK_CALLS && g_strcmp0(block->callee.name, callee) == 0)
            return block;
    ck_abort_msg("%s does not call %s", function, callee);
}

static const Instruction *last_of(const CfgBlock *block)
{
    return &block->instructions[block->instruction_count - 1];
}

static uint64_t return_address(const CfgBlock *call)
{
    return last_of(call)->address + last_of(call)->length;
}

static const char *compile_parts(void)
{
    return compile_text("gcc", "-O2 -g -fno-builtin -no-pie -Wl,-z,noseparate-code", "parts.c",
                        "volatile int sink = 1; int abs(int);\n"
                        "__attribute__((cold, noipa)) void rarely(void) { sink++; }\n"
                        "__attribute__((noipa)) void split(int n) {\n"
                        "  for (int i = 0; i < n; i++) {\n"
                        "    if (sink) { rarely(); sink = abs(sink) % 7 + 1; }\n"
                        "    sink++; } }\n"
                        "int main(void) { split(99999); return 0; }");
}

#define assert_seconds(found, expected) ck_assert_double_eq_tol(found, expected, 1e-9)

START_TEST(cold_parts_and_stubs_belong_to_their_function)
{
    const char *program = compile_parts();
    Binary *binary = open_binary(program);
    const CfgBlock *to_stub = call_in(binary, "split", "abs");
    uint64_t in_main = return_address(call_in(binary, "main", "split"));
    uint64_t in_cold_part = return_address(call_in(binary, "split", "rarely"));
    ck_assert_str_eq(binary_function_at(binary, in_cold_part)->name, "split.cold");

    Replay replay = start_replay(program);
    work(&replay, 1, STACK(in_cold_part, in_main));
    work(&replay, 2, STACK(last_of(to_stub)->target, return_address(to_stub), in_main));
    work(&replay, 4, STACK(function_named(binary, "rarely")->address, in_cold_part, in_main));
    const Profile *profile = finish_replay(&replay);
    const Region *loop = function_region(profile, "split")->first_child;
    ck_assert_int_eq(loop->site.line, 4);
    assert_seconds(loop->self.seconds, 0.003);
    assert_seconds(loop->total.seconds, 0.007);
    ck_assert_str_eq(call_path(function_region(profile, "rarely")), "main/split/rarely");
    ck_assert_double_eq(function_seconds(profile, "abs@plt"), 0);
    ck_assert_double_eq(function_seconds(profile, "split.cold"), 0);
}

START_TEST(each_sample_has_its_own_weight_and_the_rest_of_the_time_is_in_rows)
{
    const char *program = compile_parts();
    Binary *binary = open_binary(program);
    Replay replay = start_replay(program);
    for (int i = 0; i < 40; i++)
        work(&replay, 1, STACK(function_named(binary, "split")->address));
    switch_after(&replay, 5, (SwitchEvent){.is_out = true});
    switch_after(&replay, 70, (SwitchEvent){0});
    switch_after(&replay, 0, (SwitchEvent){.is_out = true, .is_preempted = true});
    switch_after(&replay, 300, (SwitchEvent){0});
    for (int i = 0; i < 4; i++)
        work(&replay, 10, STACK(function_named(binary, "rarely")->address));
    const Profile *profile = finish_replay(&replay);
    ck_assert_uint_eq(profile->run.samples, 44);
    assert_seconds(function_seconds(profile, "split"), 0.04);
    assert_seconds(function_seconds(profile, "rarely"), 0.04);
    assert_seconds(row_seconds(profile, REGION_KERNEL), 0.005);
    assert_seconds(row_seconds(profile, REGION_WAITING), 0.07);
    assert_seconds(profile->run.seconds, 0.455);
}

enum { LINE = 1 << 20, RDI = 5 };

/* A thread is sampled at the first instruction of `f`, with an address in rdi. */
static Footprint footprint_at(FootprintReader *reader, Binary *binary, pid_t tid, int milliseconds,
                              uint64_t address)
{
    ObservedFrame frame = {.binary = binary,
                           .address = cfg_named(binary, "f")->symbol->address,
                           .registers[RDI] = address,
                           .known_registers = 1 << RDI};
    return footprint_read(reader, &(Observation){.pid = PID,
                                                 .tid = tid,
                                                 .time_ns = (uint64_t)milliseconds * MILLISECOND_NS,
                                                 .frames = &frame,
                                                 .frame_count = 1});
}

static const struct {
    const char *code;
    pid_t second_thread;
    int milliseconds_later, bytes_further;
    bool is_sharing;
} TOUCHES[] = {
    {"lock inc qword ptr [rdi]; ret", 2, 1, 8, true},
    {"lock inc qword ptr [rdi]; ret", 2, 1, 64, false},
    {"lock inc qword ptr [rdi]; ret", 1, 1, 8, false},
    {"lock inc qword ptr [rdi]; ret", 2, 500, 8, false},
    {"mov rax, [rdi]; ret", 2, 1, 8, false},
};

START_TEST(a_line_is_shared_where_another_thread_has_just_written_it)
{
    Binary *binary = assemble(TOUCHES[_i].code);
    FootprintReader *reader = keep(footprint_reader_new(), (GDestroyNotify)footprint_reader_free);
    ck_assert(!footprint_at(reader, binary, 1, 0, LINE).is_sharing);
    ck_assert_int_eq(footprint_at(reader, binary, TOUCHES[_i].second_thread,
                                  TOUCHES[_i].milliseconds_later, LINE + TOUCHES[_i].bytes_further)
                         .is_sharing,
                     TOUCHES[_i].is_sharing);
}

/* One thread, whose time is in `shares`, which writes a shared line, and in `streams`. */
static const ThreadRecording *recording_of(double sharing_seconds, double streaming_seconds)
{
    Profile *profile = profile_new();
    profile_add_build(profile, &(Build){.id = "b1", .path = "/bin/made", .has_lines = true});
    Region *top = made_main(profile);
    const StretchCost costs[] = {
        {.region = (int)made_function(profile, top, "shares", 10, sharing_seconds)->id,
         .seconds = sharing_seconds,
         .sharing_seconds = sharing_seconds / 2},
        {.region = (int)made_function(profile, top, "streams", 20, streaming_seconds)->id,
         .seconds = streaming_seconds}};
    double seconds = profile->run.seconds = sharing_seconds + streaming_seconds;
    profile_total(profile);
    ThreadTrace *trace = thread_trace_new();
    trace->facts = (TraceFacts){.cores = 1, .has_edges = true};
    g_array_append_vals(trace->steps, &(TraceStep){.end = seconds, .work = (float)seconds}, 1);
    g_array_append_vals(trace->windows, &(Window){.step_count = 1, .end = seconds, .weight = 1}, 1);
    g_array_set_size(trace->threads, 1);
    g_array_set_size(trace->stretches, 1);
    g_array_append_vals(trace->costs, costs, G_N_ELEMENTS(costs));
    return keep(thread_recording_new(profile, trace), (GDestroyNotify)thread_recording_free);
}

START_TEST(growth_on_a_shared_cache_line_is_communication)
{
    g_autoptr(LostCycles) cycles = lost_cycles_new(recording_of(5, 3), recording_of(1, 1), 1);
    ck_assert_double_eq_tol(cycles->lost[LOSS_COMMUNICATION], 4.0 / 8, 1e-6);
    ck_assert_double_eq_tol(cycles->lost[LOSS_CONTENTION], 2.0 / 8, 1e-6);
    ck_assert_double_eq_tol(cycles->useful, 2.0 / 8, 1e-6);
    ck_assert_str_eq(g_array_index(cycles->charges[LOSS_COMMUNICATION], Charge, 0).place.function,
                     "shares");
    ck_assert_str_eq(g_array_index(cycles->charges[LOSS_CONTENTION], Charge, 0).place.function,
                     "streams");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, cold_parts_and_stubs_belong_to_their_function);
    tcase_add_test(tests, each_sample_has_its_own_weight_and_the_rest_of_the_time_is_in_rows);
    tcase_add_loop_test(tests, a_line_is_shared_where_another_thread_has_just_written_it, 0,
                        G_N_ELEMENTS(TOUCHES));
    tcase_add_test(tests, growth_on_a_shared_cache_line_is_communication);
}

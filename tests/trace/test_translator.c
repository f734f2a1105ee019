/* Runs programs in two snapshots of one process, natively and translated, and compares them at
 * every system call. The trace must explain each byte that changed, and each jump. */
#include "static/x86/registers.h"
#include "tests/support/harness.h"
#include "trace/snapshot/copy.h"
#include "trace/translator/translator.h"
#include "trace/translator/x86/rewrite.h"

#include <elf.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* A writable mapping, as it was at the last system call. */
typedef struct {
    ByteRange range;
    uint8_t *bytes;
    bool *is_written;
} Image;

typedef struct {
    pid_t pid;
    Translator *translator;
    Snapshot *native, *traced;
    GArray *images;
    GString *output;
    GString *touched; /* the accesses to `watched` since the last system call */
    ByteRange watched;
    bool alternates; /* it leaves the translation at every other full buffer */
    int full_buffers, expectations;
} Pair;

static uint16_t show_nothing(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint64_t address,
                             G_GNUC_UNUSED uint64_t slot, G_GNUC_UNUSED bool is_first)
{
    return 0;
}

/* Cuts blocks at arbitrary places, and shows arbitrary registers there. */
static uint16_t show_some(G_GNUC_UNUSED void *context, uint64_t address,
                          G_GNUC_UNUSED uint64_t slot, G_GNUC_UNUSED bool is_first)
{
    return address % 5 ? 0 : address * 40503;
}

static const char *program_source(const char *name)
{
    return source_path(format_text("tests/programs/translator/%s", name));
}

static void end_program(void *pid)
{
    kill(GPOINTER_TO_INT(pid), SIGKILL);
    waitpid(GPOINTER_TO_INT(pid), NULL, 0);
}

static pid_t start_program(const char *compiler, const char *flags, const char *source)
{
    const char *program =
        compile_file(compiler, format_text("%s %s", program_source("wait.c"), flags), source);
    /* Two native runs would differ too: rseq writes the processor's number to memory, and what
     * lazy binding's xsave leaves on the stack depends on context switches. */
    const char *environment[] = {"GLIBC_TUNABLES=glibc.pthread.rseq=0",
                                 strstr(flags, "-z lazy") ? NULL : "LD_BIND_NOW=1", NULL};
    pid_t pid;
    int output;
    ck_assert(g_spawn_async_with_pipes(NULL, (char *[]){(char *)program, NULL},
                                       (char **)environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                       &pid, NULL, &output, NULL, NULL));
    keep(GINT_TO_POINTER(pid), end_program);
    ck_assert_int_eq(read(output, &(char){0}, 1), 1);
    /* Copies follow this thread, and a stop is far quicker where no other core has to wake. */
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    return pid;
}

/* A copy that stands just after the jump in wait.c. */
static Snapshot *take_snapshot(pid_t pid)
{
    g_autoptr(GError) error = NULL;
    Snapshot *snapshot = snapshot_take(pid, pid, &error);
    ck_assert_msg(snapshot, "%s", error ? error->message : "");
    for (uint8_t code[2];; snapshot_run(snapshot, 0)) {
        ck_assert(snapshot_read(snapshot, snapshot_registers(snapshot)->rip, code, 2) == 2);
        if (code[0] == 0xeb && code[1] == 0xfe)
            break;
    }
    snapshot_registers(snapshot)->rip += 2;
    return snapshot;
}

static uint8_t *read_range(Snapshot *snapshot, ByteRange range)
{
    uint8_t *bytes = g_malloc(range.size);
    ck_assert_uint_eq(snapshot_read(snapshot, range.address, bytes, range.size), range.size);
    /* This page is the snapshot's, and not the program's. */
    if (snapshot->scratch - range.address < range.size)
        memset(bytes + (snapshot->scratch - range.address), 0, PAGE_BYTES);
    return bytes;
}

static void clear_image(void *image)
{
    g_free(((Image *)image)->bytes);
    g_free(((Image *)image)->is_written);
}

static void take_images(Pair *pair)
{
    g_auto(GStrv) lines =
        g_strsplit(read_file(format_text("/proc/%d/maps", snapshot_pid(pair->native))), "\n", -1);
    g_array_set_size(pair->images, 0);
    for (char **line = lines; **line; line++) {
        char *rest;
        uint64_t start = g_ascii_strtoull(*line, &rest, 16);
        ByteRange range = {start, g_ascii_strtoull(rest + 1, &rest, 16) - start};
        if (!g_str_has_prefix(rest, " rw"))
            continue;
        Image image = {range, read_range(pair->native, range), g_new0(bool, range.size)};
        g_array_append_val(pair->images, image);
    }
}

static void mark_written(Pair *pair, ByteRange range)
{
    for (guint index = 0; index < pair->images->len; index++) {
        const Image *image = &g_array_index(pair->images, Image, index);
        uint64_t start = MAX(range.address, image->range.address);
        uint64_t end = MIN(range.address + range.size, image->range.address + image->range.size);
        if (start < end)
            memset(image->is_written + (start - image->range.address), true, end - start);
    }
}

static void follow_access(Pair *pair, const TraceAccess *access, const uint64_t *record)
{
    ByteRange ranges[MAX_ACCESS_RANGES] = {{record[access->word] + access->offset, access->size}};
    int count =
        access->flags & TOUCH_IS_IRREGULAR ? trace_access_ranges(access, record, ranges) : 1;
    for (int index = 0; index < count; index++) {
        uint64_t offset = ranges[index].address - pair->watched.address;
        if (access->flags & TOUCH_WRITES)
            mark_written(pair, ranges[index]);
        if (offset < pair->watched.size)
            g_string_append_printf(pair->touched, "%s%c%lu+%lu", pair->touched->len ? " " : "",
                                   "?rwx"[access->flags & (TOUCH_READS | TOUCH_WRITES)], offset,
                                   ranges[index].size);
    }
}

static Stop run_chunk(Pair *pair)
{
    const struct user_regs_struct *registers = snapshot_registers(pair->traced);
    uint64_t start = registers->rip;
    TraceChunk chunk;
    Stop stop = translator_run(pair->translator, pair->traced, &chunk);
    const uint64_t *record = chunk.words, *end = record + chunk.word_count;
    ck_assert_uint_eq(chunk.blocks[record[0]]->address, start);
    while (record < end) {
        const TraceBlock *block = chunk.blocks[record[0]];
        for (int index = 0; index < block->access_count; index++)
            follow_access(pair, &block->accesses[index], record);
        record += block->word_count;
        uint64_t next = record < end ? chunk.blocks[record[0]]->address : registers->rip;
        if (block->exit == LEAVES_PLAINLY && stop.kind != STOP_END && next != block->target &&
            next != block->address + block->length)
            ck_abort_msg("the block at %#lx does not lead to %#lx", block->address, next);
    }
    ck_assert_ptr_eq(record, end);
    return stop;
}

static Stop run_to_system_call(Snapshot *snapshot)
{
    Stop stop;
    do
        stop = snapshot_run(snapshot, 1);
    while (stop.kind == STOP_TIME);
    return stop;
}

static Stop trace_to_system_call(Pair *pair)
{
    Stop stop;
    while ((stop = run_chunk(pair)).kind == STOP_TIME) {
        if (++pair->full_buffers % 2 && pair->alternates) {
            mark_written(pair, (ByteRange){0, UINT64_MAX});
            return run_to_system_call(pair->traced);
        }
    }
    return stop;
}

enum { STATE_BYTES = 16384 };

static void read_vector_state(Snapshot *snapshot, uint8_t state[STATE_BYTES])
{
    enum { LAST_X87_INSTRUCTION = 6, MXCSR = 24, COMPONENTS_IN_USE = 512 };
    struct iovec buffer = {state, STATE_BYTES};
    ck_assert_int_eq(ptrace(PTRACE_GETREGSET, snapshot_pid(snapshot), NT_X86_XSTATE, &buffer), 0);
    memset(state + LAST_X87_INSTRUCTION, 0, MXCSR - LAST_X87_INSTRUCTION);
    memset(state + COMPONENTS_IN_USE, 0, sizeof(uint64_t));
}

static void compare_registers(Pair *pair)
{
    ck_assert_mem_eq(snapshot_registers(pair->native), snapshot_registers(pair->traced),
                     sizeof(struct user_regs_struct));
    uint8_t native[STATE_BYTES] = {0}, traced[STATE_BYTES] = {0};
    read_vector_state(pair->native, native);
    read_vector_state(pair->traced, traced);
    ck_assert(memcmp(native, traced, STATE_BYTES) == 0);
}

static void compare_memory(Pair *pair)
{
    for (guint index = 0; index < pair->images->len; index++) {
        const Image *image = &g_array_index(pair->images, Image, index);
        g_autofree uint8_t *now = g_malloc(image->range.size);
        size_t size = snapshot_read(pair->traced, image->range.address, now, image->range.size);
        if (memcmp(now, image->bytes, size) == 0)
            continue;
        for (size_t at = 0; at < size; at++)
            if (now[at] != image->bytes[at] && !image->is_written[at] &&
                image->range.address + at - pair->traced->scratch >= PAGE_BYTES)
                ck_abort_msg("no traced write changed %#lx", image->range.address + at);
    }
    take_images(pair);
    for (guint index = 0; index < pair->images->len; index++) {
        const Image *image = &g_array_index(pair->images, Image, index);
        g_autofree uint8_t *traced = read_range(pair->traced, image->range);
        if (memcmp(traced, image->bytes, image->range.size) == 0)
            continue;
        size_t at = 0;
        while (traced[at] == image->bytes[at])
            at++;
        ck_abort_msg("the copies differ at %#lx, with the stack at %#llx",
                     image->range.address + at, snapshot_registers(pair->native)->rsp);
    }
}

/* Output that starts with = is instructions.S saying what it has just touched. */
static void follow_output(Pair *pair, ByteRange range)
{
    g_autofree char *bytes = (char *)read_range(pair->traced, range);
    g_string_append_len(pair->output, bytes, (gssize)range.size);
    if (bytes[0] != '=')
        return;
    ck_assert_str_eq(pair->touched->str, format_text("%.*s", (int)range.size - 1, bytes + 1));
    g_string_truncate(pair->touched, 0);
    pair->watched = (ByteRange){snapshot_registers(pair->traced)->rbx, 16384};
    pair->expectations++;
}

/* Returns the program's output. */
static const char *compare_runs(Pair *pair)
{
    g_autoptr(Snapshot) native = pair->native = take_snapshot(pair->pid);
    g_autoptr(Snapshot) traced = pair->traced = take_snapshot(pair->pid);
    g_autoptr(GArray) images = pair->images = g_array_new(false, false, sizeof(Image));
    g_autoptr(GString) touched = g_string_new(NULL);
    g_array_set_clear_func(images, clear_image);
    pair->touched = touched;
    pair->output = g_string_new(NULL);
    ck_assert(translator_attach(pair->translator, traced));
    take_images(pair);
    for (;;) {
        Stop expected = run_to_system_call(native), stop = trace_to_system_call(pair);
        ck_assert_pstr_eq(stop.reason, expected.reason);
        ck_assert_int_eq(stop.kind, expected.kind);
        if (stop.call.written.size) { /* each copy has descriptors of its own to stat */
            g_autofree uint8_t *result = read_range(native, stop.call.written);
            copy_write(traced, stop.call.written.address, result, stop.call.written.size);
        }
        mark_written(pair, stop.call.written);
        mark_written(pair, stop.call.remapped);
        compare_memory(pair);
        if (stop.kind == STOP_END) {
            ck_assert_str_eq(stop.reason, "the program ended");
            return keep(g_string_free(pair->output, false), g_free);
        }
        compare_registers(pair);
        if (g_str_equal(stop.call.name, "write"))
            follow_output(pair, stop.call.read);
    }
}

static Translator *new_translator(ShownRegisters shown, void *context)
{
    return keep(translator_new(shown, context, NULL), (GDestroyNotify)translator_free);
}

static const struct {
    const char *compiler, *flags, *source;
} BUILDS[] = {
    {"gcc", "-O0 -lm -lz", "libraries.c"},
    {"gcc", "-O3 -march=native -ffast-math -fstack-protector-all -lm -lz", "libraries.c"},
    {"clang", "-O3 -march=native -fno-pie -no-pie -lm -lz", "libraries.c"},
    {"gcc", "-O2 -static -lm -lz", "libraries.c"},
    {"g++", "-O1", "objects.cpp"},
    {"gfortran", "-O3 -march=native", "arrays.f90"},
};

START_TEST(a_translated_program_does_what_the_native_one_does)
{
    Pair pair = {
        .pid =
            start_program(BUILDS[_i].compiler, BUILDS[_i].flags, program_source(BUILDS[_i].source)),
        .translator = new_translator(show_nothing, NULL),
    };
    const char *output = compare_runs(&pair);
    ck_assert_str_ne(output, "");
    ck_assert_int_gt(pair.full_buffers, 0);
    /* The same translations serve a second snapshot. */
    pair.alternates = true;
    ck_assert(g_str_equal(compare_runs(&pair), output));
    pair.alternates = false;
    pair.translator = new_translator(show_some, NULL);
    ck_assert(g_str_equal(compare_runs(&pair), output));
}
END_TEST

START_TEST(odd_instructions_touch_the_bytes_that_they_should)
{
    static const struct {
        const char *flags;
        int expectations;
    } groups[] = {{"-DGENERAL", 15}, {"-DAVX2", 4}, {"-DAVX512", 6}};
    if (_i == 1 && !__builtin_cpu_supports("avx2"))
        skip_test("the processor lacks AVX2");
    if (_i == 2 && !(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")))
        skip_test("the processor lacks AVX-512");
    Pair pair = {.pid = start_program("gcc", groups[_i].flags, program_source("instructions.S")),
                 .translator = new_translator(show_nothing, NULL)};
    compare_runs(&pair);
    ck_assert_int_eq(pair.expectations, groups[_i].expectations);
}
END_TEST

START_TEST(code_that_changes_is_translated_again)
{
    Pair pair = {.pid = start_program("gcc", "-O1", program_source("changing.c")),
                 .translator = new_translator(show_nothing, NULL)};
    for (int snapshot = 0; snapshot < 2; snapshot++)
        ck_assert_str_eq(compare_runs(&pair), "1 2 3 4 5 6 7 8 ");
}
END_TEST

START_TEST(lazy_binding_keeps_the_arguments)
{
    Pair pair = {.pid = start_program("gcc", "-O1 -z lazy -lm",
                                      write_file("lazy.c", "#include <math.h>\n#include <stdio.h>\n"
                                                           "volatile double side = 3;\n"
                                                           "int main(void) { printf(\"%g\", "
                                                           "hypot(side, 4)); }\n")),
                 .translator = new_translator(show_nothing, NULL)};
    g_autoptr(Snapshot) snapshot = take_snapshot(pair.pid);
    ck_assert(translator_attach(pair.translator, snapshot));
    Stop stop;
    do
        stop = translator_run(pair.translator, snapshot, &(TraceChunk){0});
    while (stop.kind != STOP_END && g_strcmp0(stop.call.name, "write") != 0);
    ck_assert_uint_eq(stop.call.read.size, 1);
    ck_assert_mem_eq(keep(read_range(snapshot, stop.call.read), g_free), "5", 1);
}
END_TEST

/* A copy that stands at the start of some assembly, with a translator attached. */
static Pair start_assembly(const char *text, ShownRegisters shown, void *context)
{
    const char *source = format_text(".intel_syntax noprefix; .globl main; main: %s\n"
                                     ".section .note.GNU-stack, \"\", @progbits\n",
                                     text);
    Pair pair = {.pid = start_program("gcc", "", write_file("code.s", source)),
                 .translator = new_translator(shown, context)};
    pair.traced = keep(take_snapshot(pair.pid), (GDestroyNotify)snapshot_free);
    ck_assert(translator_attach(pair.translator, pair.traced));
    ck_assert_str_eq(run_to_system_call(pair.traced).call.name, "sched_yield");
    return pair;
}

#define YIELD "mov eax, 24; syscall;"
#define BIT(location) (UINT64_C(1) << (location))

static uint16_t show_at(void *wanted, uint64_t address, G_GNUC_UNUSED uint64_t slot,
                        G_GNUC_UNUSED bool is_first)
{
    return address == *(uint64_t *)wanted ? BIT(RDX) | BIT(RSP) | BIT(R10) | BIT(R11) : 0;
}

START_TEST(a_record_has_the_shown_registers_the_stack_and_the_result)
{
    uint64_t wanted = 0;
    Pair pair = start_assembly(YIELD "mov edx, 5; mov r10d, 6; mov r11d, 7;"
                                     "push rdx; call [rip + slot];" YIELD
                                     "callee: push rbx; lock inc dword ptr [rsp + 4];"
                                     "mov eax, 42; pop rbx; ret; .data; slot: .quad callee",
                               show_at, &wanted);
    uint64_t stack = snapshot_registers(pair.traced)->rsp;
    wanted = snapshot_registers(pair.traced)->rip + 17;
    TraceChunk chunk;
    ck_assert_int_eq(translator_run(pair.translator, pair.traced, &chunk).kind, STOP_SYSTEM_CALL);
    ck_assert_uint_eq(chunk.word_count, 1 + 6 + 3 + 1);

    const uint64_t *record = chunk.words + 1;
    const TraceBlock *call = chunk.blocks[record[0]];
    ck_assert_uint_eq(call->address, wanted);
    ck_assert_uint_eq(call->last, wanted + 1);
    ck_assert_mem_eq(record + 1, ((uint64_t[]){5, stack, 6, 7}), 4 * sizeof *record);
    ck_assert_int_eq(call->exit, LEAVES_BY_CALL);
    ck_assert_uint_eq(record[call->stack_word], stack - 8);
    ck_assert_int_eq(call->access_count, 3);
    const TraceAccess *link = &call->accesses[1];
    ck_assert_int_eq(link->flags, TOUCH_READS | TOUCH_IS_LINK);
    ck_assert_uint_eq(record[link->word] + link->offset, call->slot);

    record += call->word_count;
    const TraceBlock *callee = chunk.blocks[record[0]];
    ck_assert_int_eq(callee->exit, LEAVES_BY_RETURN);
    ck_assert_uint_eq(record[callee->stack_word], stack - 16);
    ck_assert_uint_eq(record[callee->stack_word + 1], 42);
    ck_assert_int_eq(callee->accesses[0].flags, TOUCH_WRITES | TOUCH_IS_PUSH | TOUCH_IS_SLOT);
    const TraceAccess *atomic = &callee->accesses[1];
    ck_assert_int_eq(atomic->flags, TOUCH_READS | TOUCH_WRITES | TOUCH_IS_SLOT | TOUCH_IS_ATOMIC);
    ck_assert_uint_eq(record[atomic->word] + atomic->offset, stack - 20);
    ck_assert_int_eq(atomic->instruction, 1);
    ck_assert_int_eq(atomic->position, 1);
}
END_TEST

START_TEST(a_forgotten_block_comes_back_under_a_new_id_and_breakpoints_do_not_show)
{
    Pair pair = start_assembly(YIELD "1: inc r10; jmp 1b", show_nothing, NULL);
    struct user_regs_struct *registers = snapshot_registers(pair.traced);
    uint64_t loop = registers->rip, count = 0;
    registers->r10 = 0;
    snapshot_set_breakpoints(pair.traced, &loop, 1);
    for (uint64_t id = 0; id < 3; id++) {
        TraceChunk chunk;
        ck_assert_int_eq(translator_run(pair.translator, pair.traced, &chunk).kind, STOP_TIME);
        count += chunk.word_count;
        ck_assert_uint_eq(chunk.words[chunk.word_count - 1], id);
        ck_assert_uint_eq(registers->rip, loop);
        ck_assert_uint_eq(registers->r10, count);
        translator_forget(pair.translator, (ByteRange){loop + 4, 1});
    }
}
END_TEST

static const struct {
    const char *code, *reason;
} FAULTS[] = {
    {"mov r11, [0]", "it met a fault"},
    {"xor r11d, r11d; div r11", "it met a fault"},
    {"int3", "it came to a trap, or to code that cannot be traced"},
    {"ud2", "it came to a trap, or to code that cannot be traced"},
};

START_TEST(a_fault_ends_the_trace_after_the_last_whole_block)
{
    Pair pair = start_assembly(format_text(YIELD "push 1; jmp 1f; 1: %s", FAULTS[_i].code),
                               show_nothing, NULL);
    TraceChunk chunk;
    Stop stop = translator_run(pair.translator, pair.traced, &chunk);
    ck_assert_int_eq(stop.kind, STOP_END);
    ck_assert_str_eq(stop.reason, FAULTS[_i].reason);
    ck_assert_uint_eq(chunk.word_count, 2);
}
END_TEST

START_TEST(data_is_not_run)
{
    Pair pair = start_assembly(YIELD "push 0x050f; jmp rsp", show_nothing, NULL);
    ck_assert_int_eq(translator_run(pair.translator, pair.traced, &(TraceChunk){0}).kind, STOP_END);
}
END_TEST

START_TEST(a_full_cache_ends_the_trace)
{
    Pair pair = start_assembly(YIELD "1: .rept 500; pop [rip + cell]; push rax; .endr;" YIELD
                                     "jmp 1b; .data; cell: .quad 0",
                               show_nothing, NULL);
    ByteRange code = {snapshot_registers(pair.traced)->rip, 4096};
    Stop stop;
    do {
        translator_forget(pair.translator, code);
        stop = translator_run(pair.translator, pair.traced, &(TraceChunk){0});
    } while (stop.kind == STOP_SYSTEM_CALL);
    ck_assert_str_eq(stop.reason, "it ran more code than can be traced");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_translated_program_does_what_the_native_one_does, 0,
                        G_N_ELEMENTS(BUILDS));
    tcase_add_loop_test(tests, odd_instructions_touch_the_bytes_that_they_should, 0, 3);
    tcase_add_test(tests, code_that_changes_is_translated_again);
    tcase_add_test(tests, lazy_binding_keeps_the_arguments);
    tcase_add_test(tests, a_record_has_the_shown_registers_the_stack_and_the_result);
    tcase_add_test(tests, a_forgotten_block_comes_back_under_a_new_id_and_breakpoints_do_not_show);
    tcase_add_loop_test(tests, a_fault_ends_the_trace_after_the_last_whole_block, 0,
                        G_N_ELEMENTS(FAULTS));
    tcase_add_test(tests, data_is_not_run);
    tcase_add_test(tests, a_full_cache_ends_the_trace);
}

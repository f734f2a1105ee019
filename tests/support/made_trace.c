#include "tests/support/made_trace.h"

#include "binary/cfi/cfi.h"
#include "static/ir/abi.h"
#include "tests/support/harness.h"

enum { FRAME_BYTES = 256, MOST_ACCESSES = 16 };

struct MadeTrace {
    TraceCode *code;
    GHashTable *routines;
    GPtrArray *blocks, *results;
    GArray *words;
    uint64_t stack_pointer;
};

static const char *routine_at(void *trace, uint64_t address, G_GNUC_UNUSED uint64_t slot)
{
    return g_hash_table_lookup(((MadeTrace *)trace)->routines, GSIZE_TO_POINTER(address));
}

static CodeOwner owner_at(void *trace, uint64_t address)
{
    return routine_at(trace, address, 0) ? OWNER_RUNTIME : OWNER_PROGRAM;
}

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    const MadeTrace *trace = context;
    for (guint i = 0; i < trace->blocks->len; i++) {
        const TraceBlock *block = trace->blocks->pdata[i];
        uint64_t offset = address - block->address;
        if (offset < block->length) {
            size = MIN(size, block->length - offset);
            memcpy(buffer, block->code + offset, size);
            return size;
        }
    }
    return 0;
}

static void made_trace_free(void *data)
{
    MadeTrace *trace = data;
    trace_code_free(trace->code);
    g_hash_table_unref(trace->routines);
    for (guint i = 0; i < trace->blocks->len; i++) {
        TraceBlock *block = trace->blocks->pdata[i];
        g_free((void *)block->code);
        g_free((void *)block->accesses);
        g_free(block);
    }
    g_ptr_array_unref(trace->blocks);
    g_clear_pointer(&trace->results, g_ptr_array_unref);
    g_array_unref(trace->words);
    g_free(trace);
}

MadeTrace *made_trace_new(void)
{
    MadeTrace *trace = keep(g_new0(MadeTrace, 1), made_trace_free);
    trace->code = trace_code_new(&(ProgramMap){routine_at, owner_at, read_code, trace});
    trace->routines = g_hash_table_new(NULL, NULL);
    trace->blocks = g_ptr_array_new();
    trace->words = g_array_new(false, false, sizeof(uint64_t));
    trace->stack_pointer = MADE_FRAME;
    return trace;
}

static GArray *list_of(uint64_t address)
{
    GArray *list = keep(g_array_new(false, false, sizeof address), (GDestroyNotify)g_array_unref);
    return g_array_append_vals(list, &address, address != 0);
}

Watch *made_loop_watch(MadeTrace *trace, uint64_t header, uint64_t entry, uint64_t exit)
{
    Watch *watch = keep(g_new(Watch, 1), g_free);
    *watch = (Watch){.header = header,
                     .is_function = !entry,
                     .entries = list_of(entry),
                     .inner_latches = list_of(0),
                     .exits = list_of(exit),
                     .is_wanted = true};
    trace_code_watch(trace->code, watch);
    return watch;
}

Watch *made_function_watch(MadeTrace *trace, uint64_t entry)
{
    return made_loop_watch(trace, entry, 0, 0);
}

void made_routine(MadeTrace *trace, uint64_t address, const char *name)
{
    g_hash_table_insert(trace->routines, GSIZE_TO_POINTER(address), (void *)name);
}

static void add_instruction(TraceBlock *block, TraceAccess *accesses,
                            const Instruction *instruction)
{
    for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
         op++) {
        block->writes |= op->result < LOCATION_COUNT ? UINT64_C(1) << op->result : 0;
        if (op->opcode == OP_LOAD || op->opcode == OP_STORE)
            accesses[block->access_count++] =
                (TraceAccess){.size = op->size,
                              .word = block->word_count++,
                              .flags = op->opcode == OP_LOAD ? TOUCH_READS : TOUCH_WRITES,
                              .instruction = block->instruction_count,
                              .position = instruction->address - block->address};
    }
    block->instruction_count++;
    block->last = instruction->address;
    block->target = instruction->target;
    block->exit = instruction->flow == FLOW_CALL     ? LEAVES_BY_CALL
                  : instruction->flow == FLOW_RETURN ? LEAVES_BY_RETURN
                                                     : LEAVES_PLAINLY;
}

int made_block(MadeTrace *trace, uint64_t address, const char *hex)
{
    TraceAccess *accesses = g_new(TraceAccess, MOST_ACCESSES);
    uint8_t *code = g_malloc(strlen(hex));
    TraceBlock *block = g_new(TraceBlock, 1);
    *block = (TraceBlock){.address = address,
                          .code = code,
                          .accesses = accesses,
                          .reads = UINT64_MAX,
                          .shown = trace_code_shown(trace->code, address, 0, true)};
    block->word_count = 1 + __builtin_popcount(block->shown);
    for (; *hex; hex += hex[2] == ' ' ? 3 : 2)
        code[block->length++] = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
    for (CodeSpan span = {code, block->length, address}; span.size;) {
        MicroOp ops[LIFTER_MAX_OPS];
        Instruction instruction;
        ck_assert(lifter_lift(trace->code->lifter, span, &instruction, ops));
        add_instruction(block, accesses, &instruction);
        code_span_advance(&span, instruction.length);
    }
    block->stack_word = block->word_count;
    block->word_count += block->exit == LEAVES_PLAINLY ? 0 : 2;
    g_ptr_array_add(trace->blocks, block);
    return (int)trace->blocks->len - 1;
}

void made_run_words(MadeTrace *trace, int id, const uint64_t *words, size_t count)
{
    const TraceBlock *block = trace->blocks->pdata[id];
    bool is_routine = block->shown & 1 << abi.integer_arguments[0];
    ck_assert_uint_eq(count, block->access_count + is_routine + (block->exit == LEAVES_BY_RETURN));
    g_array_append_vals(trace->words, &(uint64_t){id}, 1);
    for (int number = 0; number < LOCATION_GENERAL_COUNT; number++) {
        uint64_t value = is_routine && number == abi.integer_arguments[0]
                             ? words[block->access_count]
                         : number == CFI_STACK_POINTER ? trace->stack_pointer
                                                       : 0;
        g_array_append_vals(trace->words, &value, block->shown >> number & 1);
    }
    g_array_append_vals(trace->words, words, block->access_count);
    if (block->exit == LEAVES_PLAINLY)
        return;
    /* Every function has a frame of one size. */
    bool returns = block->exit == LEAVES_BY_RETURN;
    uint64_t ending[] = {trace->stack_pointer + (returns ? FRAME_BYTES - 8 : 0),
                         returns ? words[count - 1] : 0};
    g_array_append_vals(trace->words, ending, 2);
    trace->stack_pointer += returns ? FRAME_BYTES : -FRAME_BYTES;
}

const WatchResult *made_result(MadeTrace *trace, const Watch *watch, const WalkOptions *options)
{
    static const Latencies latencies = {
        .cycles = {[LATENCY_INTEGER] = 1, [LATENCY_MULTIPLY] = 3, [LATENCY_LOAD] = 4}};
    if (!trace->results) {
        WalkOptions whole = options ? *options : (WalkOptions){0};
        whole.latencies = &latencies;
        Shadow *shadow = keep(shadow_new(SHADOW_CAP_BYTES), (GDestroyNotify)shadow_free);
        g_autoptr(TraceWalk) walk = trace_walk_new(trace->code, shadow, &whole);
        ck_assert(trace_walk_chunk(
            walk,
            &(TraceChunk){(const uint64_t *)trace->words->data, trace->words->len,
                          (const TraceBlock *const *)trace->blocks->pdata, trace->blocks->len}));
        trace->results = trace_walk_finish(walk);
    }
    for (guint i = 0; i < trace->results->len; i++)
        if (((const WatchResult *)trace->results->pdata[i])->watch == watch)
            return trace->results->pdata[i];
    ck_abort_msg("the trace never reached %#" G_GINT64_MODIFIER "x", watch->header);
    return NULL;
}

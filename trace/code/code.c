#include "trace/code/code.h"

#include "binary/cfi/cfi.h"
#include "static/ir/abi.h"

enum { SHOWN_ARGUMENTS = 4, ALL_GENERAL_REGISTERS = (1 << LOCATION_GENERAL_COUNT) - 1 };

static void marks_free(void *data)
{
    Marks *marks = data;
    g_ptr_array_unref(marks->headers);
    g_ptr_array_unref(marks->exits);
    g_free(marks);
}

static void note_clear(void *data)
{
    BlockNote *note = data;
    for (int i = 0; note->lifted && i < note->block->instruction_count; i++)
        g_free((void *)note->lifted[i].instruction.ops);
    g_free(note->lifted);
    g_free(note->steps);
    g_free(note->checks);
    g_free(note->probes);
}

TraceCode *trace_code_new(const ProgramMap *map)
{
    TraceCode *code = g_new(TraceCode, 1);
    *code = (TraceCode){
        .map = *map,
        .notes = g_array_new(false, true, sizeof(BlockNote)),
        .sites = g_array_set_size(g_array_new(false, true, sizeof(uint64_t)), 1),
        .marks = g_hash_table_new_full(NULL, NULL, NULL, marks_free),
        .routines = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .free_instructions = g_hash_table_new(NULL, NULL),
        .steering_loads = g_hash_table_new(NULL, NULL),
        .rewrites = g_hash_table_new(NULL, NULL),
        .calls_made = g_hash_table_new(NULL, NULL),
        .lifter = lifter_new(),
    };
    g_array_set_clear_func(code->notes, note_clear);
    return code;
}

void trace_code_free(TraceCode *code)
{
    if (!code)
        return;
    g_array_unref(code->notes);
    g_array_unref(code->sites);
    g_hash_table_unref(code->marks);
    g_hash_table_unref(code->routines);
    g_hash_table_unref(code->free_instructions);
    g_hash_table_unref(code->steering_loads);
    g_hash_table_unref(code->rewrites);
    g_hash_table_unref(code->calls_made);
    lifter_free(code->lifter);
    g_free(code);
}

static Marks *add_marks(TraceCode *code, uint64_t address)
{
    Marks *marks = g_hash_table_lookup(code->marks, GSIZE_TO_POINTER(address));
    if (marks)
        return marks;
    marks = g_new(Marks, 1);
    *marks = (Marks){g_ptr_array_new(), g_ptr_array_new()};
    g_hash_table_insert(code->marks, GSIZE_TO_POINTER(address), marks);
    for (guint i = 0; i < code->notes->len; i++) {
        BlockNote *note = &g_array_index(code->notes, BlockNote, i);
        if (note->block && note->block->address == address)
            note->marks = marks, note->is_plain = false;
    }
    return marks;
}

static int compare_outer_first(const void *first, const void *second)
{
    const Watch *left = *(Watch *const *)first, *right = *(Watch *const *)second;
    if (left->is_function || right->is_function)
        return right->is_function - left->is_function;
    return (int)right->inner_latches->len - (int)left->inner_latches->len;
}

static void add_header(TraceCode *code, Watch *watch, uint64_t address)
{
    GPtrArray *headers = add_marks(code, address)->headers;
    g_ptr_array_add(headers, watch);
    g_ptr_array_sort(headers, compare_outer_first);
}

void trace_code_watch(TraceCode *code, Watch *watch)
{
    add_header(code, watch, watch->header);
    for (guint i = 0; watch->header_copies && i < watch->header_copies->len; i++)
        add_header(code, watch, g_array_index(watch->header_copies, uint64_t, i));
    for (guint i = 0; watch->exits && i < watch->exits->len; i++)
        g_ptr_array_add(add_marks(code, g_array_index(watch->exits, uint64_t, i))->exits, watch);
}

void trace_code_set_free(TraceCode *code, uint64_t instruction)
{
    g_hash_table_add(code->free_instructions, GSIZE_TO_POINTER(instruction));
}

void trace_code_set_steering(TraceCode *code, uint64_t instruction)
{
    g_hash_table_add(code->steering_loads, GSIZE_TO_POINTER(instruction));
}

static const RoutineModel *routine_entered(TraceCode *code, uint64_t address, uint64_t slot)
{
    void *key = GSIZE_TO_POINTER(slot ? slot : address), *known;
    if (g_hash_table_lookup_extended(code->routines, key, NULL, &known))
        return known;
    const char *name = code->map.routine_name(code->map.context, address, slot);
    RoutineModel model = name ? routine_model(name) : (RoutineModel){0};
    RoutineModel *kept = model.role == ROLE_NONE ? NULL : g_memdup2(&model, sizeof model);
    if (name)
        g_hash_table_insert(code->routines, key, kept);
    return kept;
}

uint16_t trace_code_shown(void *context, uint64_t address, uint64_t slot, bool is_first)
{
    TraceCode *code = context;
    const Marks *marks = g_hash_table_lookup(code->marks, GSIZE_TO_POINTER(address));
    uint16_t shown = 0;
    for (guint i = 0; marks && i < marks->headers->len; i++)
        shown |= ((const Watch *)marks->headers->pdata[i])->followed & ALL_GENERAL_REGISTERS;
    if (marks)
        shown |= 1 << CFI_STACK_POINTER | 1 << CFI_FRAME_POINTER;
    for (int i = 0;
         i < SHOWN_ARGUMENTS && (slot || is_first) && routine_entered(code, address, slot); i++)
        shown |= 1 << abi.integer_arguments[i];
    return shown;
}

static void add_checks(BlockNote *note, int index, GArray *probes)
{
    const TraceAccess *access = &note->block->accesses[index];
    int width = access->size == 1 ? 0 : access->size == 4 ? 1 : access->size == 8 ? 2 : -1;
    AccessCheck check = {access->offset, access->size, index, access->word, IS_IRREGULAR, false};
    for (int writes = 0; writes < 2; writes++) {
        if (!(access->flags & TOUCH_IS_IRREGULAR))
            check.kind = width < 0 ? READS_ANY + writes : (writes ? WRITES_1 : READS_1) + width;
        if (!(access->flags & (writes ? TOUCH_WRITES : TOUCH_READS)))
            continue;
        check.writes = writes;
        note->checks[note->check_count++] = check;
        probes_add(probes, access, writes ? PLANE_WRITE : PLANE_READ);
    }
    note->is_plain &= check.kind != IS_IRREGULAR;
}

static bool rewrites(const TraceBlock *block, int index)
{
    const TraceAccess *store = &block->accesses[index];
    for (const TraceAccess *load = block->accesses; store->flags & TOUCH_WRITES && load <= store;
         load++)
        if (load->flags & TOUCH_READS && load->word == store->word && load->offset == store->offset)
            return true;
    return false;
}

bool trace_code_describe(TraceCode *code, const TraceBlock *block, BlockNote *note)
{
    if (code->sites->len + block->access_count + 1 >= 1U << SITE_BITS)
        return false;
    *note = (BlockNote){
        .block = block,
        .touches = block->reads | block->writes,
        .writes = block->writes,
        .instruction_count = block->instruction_count,
        .word_count = block->word_count,
        .exit = block->exit,
        .marks = g_hash_table_lookup(code->marks, GSIZE_TO_POINTER(block->address)),
        .first_site = code->sites->len,
        .owner = code->map.owner(code->map.context, block->address),
        .checks = g_new(AccessCheck, 2 * block->access_count + 1), /* never NULL */
    };
    if (block->shown & 1 << abi.integer_arguments[0])
        note->routine =
            routine_entered(code, block->address, block->instruction_count == 1 ? block->slot : 0);
    note->is_plain = !note->marks && !note->routine;
    GArray *probes = g_array_new(false, false, sizeof(Probe));
    for (int i = 0; i < block->access_count; i++) {
        uint64_t address = block->address + block->accesses[i].position;
        g_array_append_val(code->sites, address);
        if (access_can_conflict(&block->accesses[i], note->owner))
            add_checks(note, i, probes);
        if (g_hash_table_contains(code->steering_loads, GSIZE_TO_POINTER(address)))
            note->steering |= UINT64_C(1) << block->accesses[i].instruction;
        if (rewrites(block, i))
            g_hash_table_add(code->rewrites, GSIZE_TO_POINTER(address));
    }
    note->probe_count = probes->len;
    note->probes = (Probe *)g_array_free(probes, false);
    g_array_append_val(code->sites, block->last);
    if (block->exit == LEAVES_BY_CALL)
        g_hash_table_add(code->calls_made, GSIZE_TO_POINTER(block->last));
    return true;
}

static uint64_t locations_of(const Instruction *instruction)
{
    uint64_t locations = 0;
    for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
         op++) {
        locations |= op->result < LOCATION_COUNT ? UINT64_C(1) << op->result : 0;
        for (int i = 0; i < 3; i++)
            if (op->arguments[i].kind == ARGUMENT_LOCATION &&
                op->arguments[i].location < LOCATION_COUNT)
                locations |= UINT64_C(1) << op->arguments[i].location;
    }
    return locations;
}

const LiftedInstruction *trace_code_lift(TraceCode *code, BlockNote *note)
{
    if (note->lifted)
        return note->lifted;
    const TraceBlock *block = note->block;
    CodeSpan span = {block->code, block->length, block->address};
    note->lifted = g_new0(LiftedInstruction, block->instruction_count);
    for (int i = 0; i < block->instruction_count && span.size > 0; i++) {
        MicroOp ops[LIFTER_MAX_OPS] = {0};
        Instruction *instruction = &note->lifted[i].instruction;
        lifter_lift(code->lifter, span, instruction, ops);
        instruction->ops = g_memdup2(ops, MAX(instruction->op_count, 1) * sizeof *ops);
        note->lifted[i].locations = locations_of(instruction);
        note->lifted[i].is_free =
            g_hash_table_contains(code->free_instructions, GSIZE_TO_POINTER(span.address));
        code_span_advance(&span, instruction->length);
    }
    return note->lifted;
}

/* The control flow of a rehearsal. It stops at the first thing that it cannot work out. */
#include "static/task_rehearsal.h"

#include "static/abi.h"
#include "static/task_machine.h"

enum {
    EXERCISING_CALLS = 3,
    PATIENCE_DIVISOR = 3, /* the part of its instructions that may pass without a recursive call */
    LEAST_MEASURED_WORK = 1000,
    WORD_SHIFT = 2,
};

typedef struct {
    CallId tree, call;
    int calls;
} BlockUse;

typedef struct {
    const Cfg *cfg;
    uint64_t bias;
    BlockUse uses[];
} Function;

typedef struct {
    Function *function;
    int block, instruction;
} Cursor;

typedef struct {
    RecursionFacts *facts;
    const RehearsalStart *start;
    TaskMachine machine;
    GHashTable *functions; /* by Cfg */
    GHashTable *cursors;   /* by run-time address */
    Cursor at;
    int64_t last_recursion;
} Rehearsal;

void recursion_facts_init(RecursionFacts *facts, const Cfg *function)
{
    *facts = (RecursionFacts){.function = function,
                              .pairs = g_array_new(false, false, sizeof(CallPair)),
                              .exercised = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              .branching = 1};
}

void recursion_facts_clear(RecursionFacts *facts)
{
    g_clear_pointer(&facts->pairs, g_array_unref);
    g_clear_pointer(&facts->exercised, g_hash_table_unref);
}

static Cursor find_code(Rehearsal *rehearsal, uint64_t address)
{
    const LoadedImage *image = memory_image_at(rehearsal->start->memory, address);
    const Cfg *cfg =
        image ? cfg_cache_get(rehearsal->start->cfgs, image->binary, address - image->bias) : NULL;
    Cursor cursor = {0};
    if (!cfg || cfg->problem)
        return cursor;
    cursor.block = cfg_block_at(cfg, address - image->bias, &cursor.instruction);
    if (cursor.block < 0)
        return cursor;
    if (address - image->bias == cfg->symbol->address)
        cursor.block = 0;
    cursor.function = g_hash_table_lookup(rehearsal->functions, cfg);
    if (!cursor.function) {
        cursor.function = g_malloc0(sizeof(Function) + cfg->block_count * sizeof(BlockUse));
        *cursor.function = (Function){cfg, image->bias};
        g_hash_table_insert(rehearsal->functions, (gpointer)cfg, cursor.function);
    }
    return cursor;
}

static bool go_to(Rehearsal *rehearsal, uint64_t address)
{
    Cursor *cursor = g_hash_table_lookup(rehearsal->cursors, GSIZE_TO_POINTER(address));
    if (!cursor) {
        cursor = g_new(Cursor, 1);
        *cursor = find_code(rehearsal, address);
        g_hash_table_insert(rehearsal->cursors, GSIZE_TO_POINTER(address), cursor);
    }
    rehearsal->at = *cursor;
    rehearsal->machine.bias = cursor->function ? cursor->function->bias : 0;
    return cursor->function;
}

static bool take_edge(Rehearsal *rehearsal, int index)
{
    Cursor *at = &rehearsal->at;
    const FlowGraph *flow = &at->function->cfg->flow;
    int edge = flow->first[at->block] + index;
    if (edge >= flow->first[at->block + 1])
        return false;
    *at = (Cursor){at->function, flow->targets[edge], 0};
    return true;
}

static bool decide(Rehearsal *rehearsal, const CfgBlock *block, int size, uint64_t *bits)
{
    int decider = block->instruction_count
                      ? block->instructions[block->instruction_count - 1].decider
                      : LOCATION_NONE;
    return decider < LOCATION_LIMIT &&
           task_machine_steer(&rehearsal->machine, &rehearsal->machine.locations[decider], size,
                              bits);
}

static bool find_target(Rehearsal *rehearsal, const CfgBlock *block, uint64_t *target)
{
    const Memory *memory = rehearsal->start->memory;
    *target = block->callee.address + rehearsal->machine.bias;
    if (block->callee.address)
        return true;
    if (!block->callee.name)
        return decide(rehearsal, block, 8, target);
    for (int i = 0; i < memory->image_count; i++) {
        Binary *library = memory->images[i].binary;
        const Symbol *symbol = library ? binary_export(library, block->callee.name) : NULL;
        if (symbol) {
            *target = symbol->address + memory->images[i].bias;
            return true;
        }
    }
    return false;
}

static void move_stack(TaskMachine *machine, int bytes)
{
    machine->history.stack_pointer = machine->locations[abi.stack_pointer].bits[0] += bytes;
}

static bool leave_function(Rehearsal *rehearsal)
{
    TaskMachine *machine = &rehearsal->machine;
    History *history = &machine->history;
    Word target = task_machine_load(machine, history->stack_pointer, abi.return_address_bytes);
    move_stack(machine, abi.return_address_bytes);
    if (history->calls->len > 1 && history->stack_pointer >= history->top->frame_top) {
        CallId ended = history_leave(history);
        for (int i = 0; i < 2; i++) {
            machine->locations[abi.integer_results[i]].source = ended;
            machine->locations[abi.float_results[i]].source = ended;
        }
        rehearsal->last_recursion = history->clock;
    }
    return target.known >= abi.return_address_bytes && go_to(rehearsal, target.bits[0]);
}

static bool call_routine(Rehearsal *rehearsal, const CfgBlock *block)
{
    const Callee *callee = &block->callee;
    if (callee->routine->kind > ROUTINE_RELEASE && callee->routine->kind != ROUTINE_NO_RETURN &&
        rehearsal->machine.history.calls->len > 1)
        rehearsal->facts->ordered_routine = g_intern_string(callee->name);
    return task_machine_call_routine(&rehearsal->machine, callee->routine) &&
           (block->end == BLOCK_CALLS ? take_edge(rehearsal, 0) : leave_function(rehearsal));
}

static bool call_function(Rehearsal *rehearsal, const CfgBlock *block)
{
    TaskMachine *machine = &rehearsal->machine;
    const Function caller = *rehearsal->at.function;
    uint64_t target;
    if (block->callee.routine)
        return call_routine(rehearsal, block);
    if (!find_target(rehearsal, block, &target) || !go_to(rehearsal, target))
        return false;
    if (block->end == BLOCK_TAIL_CALLS)
        return true;
    const Instruction *call = &block->instructions[block->instruction_count - 1];
    if (rehearsal->at.function->cfg == rehearsal->facts->function) {
        bool is_direct = caller.cfg == rehearsal->facts->function;
        history_enter(&machine->history, is_direct ? call->address : FOREIGN_CALL);
        rehearsal->last_recursion = machine->history.clock;
    }
    Word next = word_of(call->address + call->length + caller.bias);
    move_stack(machine, -abi.return_address_bytes);
    task_machine_store(machine, machine->history.stack_pointer, abi.return_address_bytes, &next);
    return true;
}

/* Only a block that several calls with a common caller ran has had its chance to conflict. */
static void count_use(Rehearsal *rehearsal)
{
    const History *history = &rehearsal->machine.history;
    BlockUse *use = &rehearsal->at.function->uses[rehearsal->at.block];
    if (history->calls->len == 1 || use->calls == EXERCISING_CALLS || use->call == history->top->id)
        return;
    CallId tree = g_array_index(history->calls, Activation, 1).id;
    *use = (BlockUse){tree, history->top->id, use->tree == tree ? use->calls + 1 : 1};
}

static bool run_block(Rehearsal *rehearsal)
{
    const CfgBlock *block = &rehearsal->at.function->cfg->blocks[rehearsal->at.block];
    uint64_t decision;
    rehearsal->machine.history.clock += block->instruction_count == 0;
    rehearsal->machine.is_in_function = rehearsal->at.function->cfg == rehearsal->facts->function;
    if (!task_machine_run(&rehearsal->machine, block, rehearsal->at.instruction))
        return false;
    /* Until it reaches the function, it only finishes what the sample interrupted. */
    if (rehearsal->machine.history.code)
        count_use(rehearsal);
    switch (block->end) {
    case BLOCK_FALLS:
        return take_edge(rehearsal, 0);
    case BLOCK_BRANCHES:
        return decide(rehearsal, block, 1, &decision) && take_edge(rehearsal, !decision);
    case BLOCK_SWITCHES:
        return decide(rehearsal, block, 8, &decision) && go_to(rehearsal, decision);
    case BLOCK_CALLS:
    case BLOCK_TAIL_CALLS:
        return call_function(rehearsal, block);
    case BLOCK_RETURNS:
        return leave_function(rehearsal);
    default:
        return false;
    }
}

static bool begin(Rehearsal *rehearsal)
{
    const RehearsalStart *start = rehearsal->start;
    Word *locations = rehearsal->machine.locations;
    uint64_t bias;
    for (int location = 0; location < LOCATION_GENERAL_COUNT; location++)
        if (start->known_registers >> location & 1)
            locations[location] = word_of(start->registers[location]);
    rehearsal->machine.history.stack_pointer = start->frame_top;
    if (start->frame_top)
        history_enter(&rehearsal->machine.history, FOREIGN_CALL);
    locations[LOCATION_THREAD_POINTER] = word_of(FRESH_MEMORY + G_MAXINT32 + 1);
    return locations[abi.stack_pointer].known &&
           memory_bias(start->memory, start->code.binary, &bias) &&
           go_to(rehearsal, start->code.address + bias) &&
           (!start->is_after_call || take_edge(rehearsal, 0));
}

static void keep_uses(gpointer key, gpointer value, gpointer data)
{
    const Function *function = value;
    GHashTable *exercised = data;
    bool *blocks = g_hash_table_lookup(exercised, key);
    for (int block = 0; block < function->cfg->block_count; block++) {
        if (function->uses[block].calls && !blocks) {
            blocks = g_new0(bool, function->cfg->block_count);
            g_hash_table_insert(exercised, key, blocks);
        }
        if (function->uses[block].calls == EXERCISING_CALLS)
            blocks[block] = true;
    }
}

int64_t recursion_rehearse(RecursionFacts *facts, const RehearsalStart *start)
{
    g_autoptr(GHashTable) functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) cursors = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Rehearsal rehearsal = {
        .facts = facts, .start = start, .functions = functions, .cursors = cursors};
    History *history = &rehearsal.machine.history;
    history_init(history, start->memory, facts->needs_bytes ? 0 : WORD_SHIFT, facts->pairs);
    history->unsorts = start->unsorts;
    bool goes_on = begin(&rehearsal);
    while (goes_on && history->clock < start->instructions &&
           history->clock - rehearsal.last_recursion < start->instructions / PATIENCE_DIVISOR)
        goes_on = run_block(&rehearsal);

    history_clear(history);
    g_hash_table_foreach(functions, keep_uses, facts->exercised);
    facts->needs_bytes |= rehearsal.machine.needs_bytes;
    facts->writes_shared |= history->writes_shared;
    /* Memory is read after the sample, when a sort may have left only its worst case there. */
    if (history->called_work >= LEAST_MEASURED_WORK)
        facts->branching = MAX(facts->branching, history->called_work / history->called_span);
    return history->longest_call;
}

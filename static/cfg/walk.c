/* Follows control from a function's entry, instruction by instruction.
 *
 * Each part is decoded in one sweep, since compilers put no data among x86 code, and the descent
 * then decides what is reachable. Code that only an exception reaches is left out. */
#include "static/cfg/walk.h"

#include "static/ir/abi.h"

enum {
    MAX_PART_BYTES = 4 << 20,
    MAX_COLD_BYTES = 4096, /* searched for a way back, at each tail call */
    MAX_PARTS = 16,
    MAX_EDGES_PER_INSTRUCTION = 16,
    SPARE_EDGES = 1 << 16,
    SEARCH_STEPS_PER_INSTRUCTION = 256,
};

static int add_step(CodeWalk *walk, const Instruction *instruction)
{
    WalkNode step = {.end = BLOCK_STOPS, .first_in = NO_EDGE};
    g_array_append_vals(walk->instructions, instruction, 1);
    g_array_append_val(walk->steps, step);
    return (int)walk->steps->len - 1;
}

/* Room for about this many instructions spares most regrowing. */
static unsigned expected_count(const Symbol *symbol)
{
    return MIN(symbol->size, MAX_PART_BYTES) / 4 + 1;
}

static void add_part(CodeWalk *walk, const Symbol *symbol)
{
    FunctionPart part = {.symbol = symbol, .first = (int)walk->steps->len};
    GArray *arena = g_array_sized_new(false, false, sizeof(MicroOp), expected_count(symbol) * 4);
    CodeSpan code = code_span_at(walk->binary, symbol->address, symbol->size);
    if (code.size > MAX_PART_BYTES) {
        walk->problem = "it is too large to analyse";
        code.size = 0;
    }
    for (; code.size > 0; part.count++) {
        Instruction instruction;
        MicroOp ops[LIFTER_MAX_OPS];
        if (!lifter_lift(walk->lifter, code, &instruction, ops))
            walk->problem = "some of its bytes are not instructions";
        g_array_append_vals(arena, ops, instruction.op_count);
        add_step(walk, &instruction);
        code_span_advance(&code, instruction.length);
    }
    size_t arena_bytes = MAX(arena->len, 1) * sizeof(MicroOp);
    MicroOp *ops = g_realloc(g_array_free(arena, false), arena_bytes);
    g_ptr_array_add(walk->arenas, ops);
    for (int step = part.first; step < part.first + part.count; step++) {
        Instruction *instruction = &g_array_index(walk->instructions, Instruction, step);
        instruction->ops = ops;
        ops += instruction->op_count;
    }
    g_array_append_val(walk->parts, part);
    walk->search_budget += (int64_t)part.count * SEARCH_STEPS_PER_INSTRUCTION;
}

static bool symbol_holds(const Symbol *symbol, uint64_t address)
{
    return address - symbol->address < symbol->size;
}

static const FunctionPart *part_at(const CodeWalk *walk, uint64_t address)
{
    for (unsigned index = 0; index < walk->parts->len; index++)
        if (symbol_holds(g_array_index(walk->parts, FunctionPart, index).symbol, address))
            return &g_array_index(walk->parts, FunctionPart, index);
    return NULL;
}

static void take_in(CodeWalk *walk, const Symbol *symbol)
{
    if (walk->parts->len < MAX_PARTS)
        add_part(walk, symbol);
    else
        walk->problem = "its code lies in too many pieces";
}

static int compare_with_instruction(const void *address, const void *instruction)
{
    uint64_t wanted = *(const uint64_t *)address;
    uint64_t found = ((const Instruction *)instruction)->address;
    return (wanted > found) - (wanted < found);
}

int walk_step_at(CodeWalk *walk, uint64_t address)
{
    if (!part_at(walk, address)) {
        const Symbol *symbol = binary_function_at(walk->binary, address);
        if (symbol && cold_part_prefix(symbol))
            take_in(walk, symbol);
    }
    const FunctionPart *part = part_at(walk, address);
    if (!part || part->count == 0)
        return NO_STEP;
    const Instruction *found = bsearch(&address, walk_instruction(walk, part->first), part->count,
                                       sizeof *found, compare_with_instruction);
    return found ? (int)(found - walk_instruction(walk, 0)) : NO_STEP;
}

/* Linkers put cold code first. */
static bool may_be_unnamed_part(const CodeWalk *walk, const Symbol *symbol)
{
    return symbol && !symbol->name && !part_at(walk, symbol->address) &&
           symbol->address < g_array_index(walk->parts, FunctionPart, 0).symbol->address;
}

void walk_take_in_if_cold(CodeWalk *walk, uint64_t address)
{
    const Symbol *symbol = binary_function_at(walk->binary, address);
    if (may_be_unnamed_part(walk, symbol))
        take_in(walk, symbol);
}

static bool jumps_back_in(CodeWalk *walk, const Symbol *symbol)
{
    const Symbol *function = g_array_index(walk->parts, FunctionPart, 0).symbol;
    CodeSpan code = code_span_at(walk->binary, symbol->address, MIN(symbol->size, MAX_COLD_BYTES));
    Instruction instruction;
    while (lifter_skim(walk->lifter, code, &instruction)) {
        if (instruction.target != function->address && symbol_holds(function, instruction.target))
            return true;
        code_span_advance(&code, instruction.length);
    }
    return false;
}

/* Without a symbol, a cold part is recognised by being entered in its middle, by a conditional
 * branch, or by jumping back. Mistaking a tail call for one still gives a correct graph. */
static void take_in_unnamed_part(CodeWalk *walk, const Instruction *jump)
{
    if (part_at(walk, jump->target))
        return;
    const Symbol *symbol = binary_function_at(walk->binary, jump->target);
    if (!symbol || callee_at(walk->callees, jump->target).address != jump->target)
        return;
    const Symbol *own = g_array_index(walk->parts, FunctionPart, 0).symbol;
    bool may_be_cold = cold_part_prefix(own) || (!own->name && own->address < symbol->address);
    if (symbol->address != jump->target && may_be_cold) {
        walk->rejoined = symbol;
        walk->problem = "it jumps into the middle of another function";
    } else if (symbol->address != jump->target ||
               (may_be_unnamed_part(walk, symbol) &&
                (jump->flow == FLOW_BRANCH || jumps_back_in(walk, symbol))))
        take_in(walk, symbol);
}

static void reach(CodeWalk *walk, int step)
{
    if (!walk_step(walk, step)->reached)
        g_array_append_val(walk->pending, step);
    walk_step(walk, step)->reached = true;
}

static void add_edge(CodeWalk *walk, int from, int to)
{
    WalkEdge edge = {from, to, walk_step(walk, to)->first_in};
    int number = (int)walk->edges->len;
    g_array_append_val(walk->edges, edge);
    walk_step(walk, to)->first_in = number;
    if (walk_step(walk, from)->out_count++ == 0)
        walk_step(walk, from)->first_out = number;
    reach(walk, to);
}

static void end_in_tail_call(CodeWalk *walk, int step, Callee callee)
{
    bool returns = callee_may_return(walk->callees, &callee);
    walk_step(walk, step)->end = returns ? BLOCK_TAIL_CALLS : BLOCK_STOPS;
    walk_step(walk, step)->callee = callee;
}

static void leave_for(CodeWalk *walk, int step, uint64_t address)
{
    if (part_at(walk, address))
        walk->problem = "it jumps into the middle of an instruction";
    else
        end_in_tail_call(walk, step, callee_at(walk->callees, address));
}

static void add_edge_to_address(CodeWalk *walk, int from, uint64_t address)
{
    int to = walk_step_at(walk, address);
    if (to == NO_STEP) {
        to = add_step(walk, &(Instruction){.address = address, .flow = FLOW_STOP});
        leave_for(walk, to, address);
    }
    add_edge(walk, from, to);
}

static uint64_t address_after(const Instruction *instruction)
{
    return instruction->address + instruction->length;
}

static bool is_followed(const CodeWalk *walk, int step)
{
    return step + 1 < (int)walk->steps->len && walk_instruction(walk, step + 1)->length > 0 &&
           walk_instruction(walk, step + 1)->address == address_after(walk_instruction(walk, step));
}

static void fall_through(CodeWalk *walk, int step)
{
    if (is_followed(walk, step))
        add_edge(walk, step, step + 1);
    else
        add_edge_to_address(walk, step, address_after(walk_instruction(walk, step)));
}

static bool is_padding(const Instruction *instruction)
{
    return instruction->flow == FLOW_NEXT && instruction->op_count == 0;
}

/* A compiler that puts only a trap or the function's end after a call knows that it never returns.
 */
static bool has_code_after(const CodeWalk *walk, int step)
{
    const FunctionPart *part = part_at(walk, walk_instruction(walk, step)->address);
    for (step++; step < part->first + part->count; step++)
        if (!is_padding(walk_instruction(walk, step)))
            return walk_instruction(walk, step)->flow != FLOW_STOP;
    return false;
}

static void follow_call(CodeWalk *walk, int step)
{
    const Instruction *call = walk_instruction(walk, step);
    Callee callee = {0};
    if (call->target)
        callee = callee_at(walk->callees, call->target);
    else if (call->slot)
        callee = callee_in_slot(walk->callees, call->slot);
    walk_step(walk, step)->callee = callee;
    if (has_code_after(walk, step) && callee_may_return(walk->callees, &callee)) {
        walk_step(walk, step)->end = BLOCK_CALLS;
        fall_through(walk, step);
    }
}

static void follow_direct_jump(CodeWalk *walk, int step, const Instruction *jump)
{
    take_in_unnamed_part(walk, jump);
    if (jump->flow == FLOW_BRANCH) {
        walk_step(walk, step)->end = BLOCK_BRANCHES;
        add_edge_to_address(walk, step, jump->target);
        fall_through(walk, step);
    } else if (walk_step_at(walk, jump->target) == NO_STEP) {
        leave_for(walk, step, jump->target);
    } else {
        walk_step(walk, step)->end = BLOCK_FALLS;
        add_edge_to_address(walk, step, jump->target);
    }
}

static void follow(CodeWalk *walk, int step, GArray *indirect_jumps)
{
    Instruction instruction = *walk_instruction(walk, step); /* taking in a part moves them */
    if (instruction.flow == FLOW_NEXT) {
        walk_step(walk, step)->end = BLOCK_FALLS;
        fall_through(walk, step);
    } else if (instruction.flow == FLOW_CALL) {
        follow_call(walk, step);
    } else if (instruction.flow == FLOW_RETURN) {
        walk_step(walk, step)->end = BLOCK_RETURNS;
    } else if (instruction.flow == FLOW_JUMP && instruction.decider != LOCATION_NONE) {
        walk_step(walk, step)->end = BLOCK_TAIL_CALLS;
        g_array_append_val(indirect_jumps, step);
    } else if (instruction.flow != FLOW_STOP) {
        follow_direct_jump(walk, step, &instruction);
    }
}

static void follow_jump_table(CodeWalk *walk, int jump)
{
    if (walk->edges->len > walk->steps->len * MAX_EDGES_PER_INSTRUCTION + SPARE_EDGES) {
        walk->problem = "its jump tables make too many paths";
        return;
    }
    g_autoptr(GArray) targets = g_array_new(false, false, sizeof(int));
    if (!walk_read_jump_table(walk, jump, targets))
        return;
    walk_step(walk, jump)->end = BLOCK_SWITCHES;
    for (unsigned index = 0; index < targets->len; index++) {
        int target = g_array_index(targets, int, index);
        int newest = walk_step(walk, target)->first_in;
        if (newest == NO_EDGE || walk_edge(walk, newest)->from != jump)
            add_edge(walk, jump, target);
    }
}

/* Jump tables wait until the code that leads to them is known. */
static void descend(CodeWalk *walk)
{
    g_autoptr(GArray) indirect_jumps = g_array_new(false, false, sizeof(int));
    unsigned jumps_done = 0;
    reach(walk, 0);
    while (walk->pending->len > 0 || jumps_done < indirect_jumps->len) {
        if (walk->pending->len == 0) {
            follow_jump_table(walk, g_array_index(indirect_jumps, int, jumps_done++));
            continue;
        }
        int step = g_array_index(walk->pending, int, walk->pending->len - 1);
        g_array_set_size(walk->pending, walk->pending->len - 1);
        follow(walk, step, indirect_jumps);
    }
}

static bool has_unreached_code(const CodeWalk *walk)
{
    const FunctionPart *part = (const FunctionPart *)walk->parts->data;
    for (int step = 0; step < part->count; step++) {
        const Instruction *instruction = walk_instruction(walk, step);
        if (!walk_step(walk, step)->reached && !is_padding(instruction) &&
            instruction->flow != FLOW_STOP)
            return true;
    }
    return false;
}

static void resolve_jump(CodeWalk *walk, int step, bool code_is_missing)
{
    Callee callee = walk_indirect_callee(walk, step);
    end_in_tail_call(walk, step, callee);
    if (callee.name || callee.address || walk_instruction(walk, step)->slot)
        return;
    FrameState frame = walk_frame_at(walk, step);
    if (frame == FRAME_HELD || (frame == FRAME_NOT_SEEN && code_is_missing))
        walk->problem = "it has an indirect jump whose targets are not known";
}

/* glibc's error() exits when its status is not zero, and compilers know it. */
static bool reports_fatal_error(CodeWalk *walk, int step)
{
    const LibraryRoutine *routine = walk_step(walk, step)->callee.routine;
    return routine && g_str_has_prefix(routine->name, "error") &&
           walk_constant_at(walk, step, abi.integer_arguments[0]) != 0;
}

static void resolve_call(CodeWalk *walk, int number)
{
    WalkNode *step = walk_step(walk, number);
    if (walk_instruction(walk, number)->decider != LOCATION_NONE)
        step->callee = walk_indirect_callee(walk, number);
    if (!callee_may_return(walk->callees, &step->callee) || reports_fatal_error(walk, number)) {
        step->end = BLOCK_STOPS;
        step->out_count = 0;
    }
}

/* Only the whole graph can show that a register always holds the same value. */
static void resolve_through_registers(CodeWalk *walk)
{
    bool code_is_missing = has_unreached_code(walk);
    for (int step = 0; step < (int)walk->steps->len; step++) {
        const Instruction *instruction = walk_instruction(walk, step);
        if (walk_step(walk, step)->reached && instruction->flow == FLOW_CALL)
            resolve_call(walk, step);
        else if (walk_step(walk, step)->end == BLOCK_TAIL_CALLS && instruction->flow == FLOW_JUMP &&
                 instruction->decider != LOCATION_NONE)
            resolve_jump(walk, step, code_is_missing);
    }
}

CodeWalk *walk_function(Binary *binary, Lifter *lifter, Callees *callees, const Symbol *symbol)
{
    CodeWalk *walk = g_new(CodeWalk, 1);
    *walk = (CodeWalk){
        .binary = binary,
        .lifter = lifter,
        .callees = callees,
        .parts = g_array_new(false, false, sizeof(FunctionPart)),
        .instructions =
            g_array_sized_new(false, false, sizeof(Instruction), expected_count(symbol)),
        .steps = g_array_sized_new(false, false, sizeof(WalkNode), expected_count(symbol)),
        .edges = g_array_sized_new(false, false, sizeof(WalkEdge), expected_count(symbol)),
        .arenas = g_ptr_array_new_with_free_func(g_free),
        .pending = g_array_new(false, false, sizeof(int)),
        .named_data = g_array_new(false, false, sizeof(uint64_t)),
        .search = g_array_new(false, false, sizeof(int)),
    };
    add_part(walk, symbol);
    if (walk->steps->len == 0) {
        add_step(walk, &(Instruction){.address = symbol->address, .flow = FLOW_STOP});
        walk->problem = walk->problem ? walk->problem : "its code is not in the file";
    }
    descend(walk);
    resolve_through_registers(walk);
    return walk;
}

void walk_free(CodeWalk *walk)
{
    if (!walk)
        return;
    g_array_unref(walk->parts);
    g_array_unref(walk->instructions);
    g_array_unref(walk->steps);
    g_array_unref(walk->edges);
    g_ptr_array_unref(walk->arenas);
    g_array_unref(walk->pending);
    g_array_unref(walk->search);
    g_array_unref(walk->named_data);
    g_free(walk);
}

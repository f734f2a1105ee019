/* Finds where indirect jumps and calls go, by searching backwards for what computed the target.
 *
 * A jump table ends where the comparison that guards it says. Without one, it ends at the first
 * entry that is no instruction of the function, or where other data that the function names begins.
 */
#include "binary/address_array.h"
#include "static/cfg/walk.h"
#include "static/ir/abi.h"

#include <string.h>

enum { MAX_DEPTH = 10, MAX_TABLE_ENTRIES = 4096, MAX_GUARD_DISTANCE = 32 };

/* The moment before an operation. */
typedef struct {
    int step, op;
} OpPoint;

/* An argument, as it is at some point. */
typedef struct {
    OpPoint point;
    Argument argument;
} ArgumentUse;

/* `offset + scale * index`; or, with an entry size, `offset + memory[table + scale * index]`. */
typedef struct {
    bool known;
    uint64_t offset, table, scale;
    int entry_size;
    ArgumentUse index;
} TableAddress;

static const MicroOp *op_at(const CodeWalk *walk, OpPoint point)
{
    return &walk_instruction(walk, point.step)->ops[point.op];
}

static ArgumentUse argument_of(const CodeWalk *walk, OpPoint point, int argument)
{
    return (ArgumentUse){point, op_at(walk, point)->arguments[argument]};
}

static ArgumentUse decider_of(const CodeWalk *walk, int step)
{
    const Instruction *instruction = walk_instruction(walk, step);
    return (ArgumentUse){{step, instruction->op_count},
                         {.kind = ARGUMENT_LOCATION, .location = instruction->decider}};
}

static bool is_fixed(Argument argument)
{
    return argument.kind == ARGUMENT_CONSTANT || argument.kind == ARGUMENT_IMAGE_ADDRESS;
}

static bool find_write_before(const CodeWalk *walk, OpPoint *point, int location)
{
    const MicroOp *ops = walk_instruction(walk, point->step)->ops;
    while (--point->op >= 0)
        if (ops[point->op].result == location)
            return true;
    return false;
}

/* Compilers repeat the instruction that sets a table's base or loads a GOT slot. */
static bool same_fixed_value(const MicroOp *first, const MicroOp *second)
{
    return (first->opcode == OP_COPY || first->opcode == OP_LOAD) &&
           first->opcode == second->opcode && is_fixed(first->arguments[0]) &&
           is_fixed(second->arguments[0]) &&
           first->arguments[0].value == second->arguments[0].value;
}

static void push_predecessors(CodeWalk *walk, int step)
{
    for (int edge = walk_step(walk, step)->first_in; edge != NO_EDGE;
         edge = walk_edge(walk, edge)->next_in) {
        int from = walk_edge(walk, edge)->from;
        if (walk_step(walk, from)->visit != walk->visit && walk_step(walk, from)->out_count > 0)
            g_array_append_val(walk->search, from);
        walk_step(walk, from)->visit = walk->visit;
        walk->search_budget--;
    }
}

static bool clobbers(const CodeWalk *walk, int step, int location)
{
    return walk_instruction(walk, step)->flow == FLOW_CALL && !(abi.preserved >> location & 1);
}

/* The one operation that gives a use its value on every path. */
static bool find_definition(CodeWalk *walk, ArgumentUse use, OpPoint *definition)
{
    int location = use.argument.location;
    if (use.argument.kind != ARGUMENT_LOCATION)
        return false;
    *definition = use.point;
    if (find_write_before(walk, definition, location))
        return true;
    if (location >= LOCATION_COUNT || use.point.step == 0)
        return false;
    bool found = false;
    walk->visit++;
    g_array_set_size(walk->search, 0);
    push_predecessors(walk, use.point.step);
    for (unsigned next = 0; next < walk->search->len; next++) {
        int step = g_array_index(walk->search, int, next);
        OpPoint point = {step, walk_instruction(walk, step)->op_count};
        if (walk->search_budget < 0 || clobbers(walk, step, location))
            return false;
        if (find_write_before(walk, &point, location)) {
            if (found && !same_fixed_value(op_at(walk, point), op_at(walk, *definition)))
                return false;
            *definition = point;
            found = true;
        } else if (step == 0) {
            return false;
        } else {
            push_predecessors(walk, step);
        }
    }
    return found;
}

static bool is_constant(TableAddress term)
{
    return term.known && term.scale == 0 && term.entry_size == 0;
}

static TableAddress add_terms(TableAddress first, TableAddress second)
{
    TableAddress sum = is_constant(first) ? second : first;
    sum.known &= is_constant(first) || is_constant(second);
    sum.offset = first.offset + second.offset;
    return sum;
}

static TableAddress evaluate(CodeWalk *walk, ArgumentUse use, int depth)
{
    OpPoint point;
    if (is_fixed(use.argument))
        return (TableAddress){.known = true, .offset = use.argument.value};
    if (depth > MAX_DEPTH || !find_definition(walk, use, &point))
        return (TableAddress){0};
    const MicroOp *op = op_at(walk, point);
    ArgumentUse first = argument_of(walk, point, 0);
    uint64_t factor = op->arguments[1].kind == ARGUMENT_CONSTANT ? op->arguments[1].value : 0;
    switch (op->opcode) {
    case OP_COPY:
    case OP_SIGN_EXTEND:
        return evaluate(walk, first, depth + 1);
    case OP_ADD: {
        TableAddress left = evaluate(walk, first, depth + 1);
        return left.known ? add_terms(left, evaluate(walk, argument_of(walk, point, 1), depth + 1))
                          : left;
    }
    case OP_MUL:
        return (TableAddress){.known = factor != 0, .scale = factor, .index = first};
    case OP_SHIFT_LEFT:
        return (TableAddress){
            .known = factor != 0, .scale = UINT64_C(1) << factor % 64, .index = first};
    case OP_LOAD: {
        TableAddress address = evaluate(walk, first, depth + 1);
        return (TableAddress){.known = address.known && address.entry_size == 0,
                              .table = address.offset,
                              .scale = address.scale,
                              .entry_size = op->size,
                              .index = address.index};
    }
    default:
        return (TableAddress){0};
    }
}

Callee walk_indirect_callee(CodeWalk *walk, int step)
{
    TableAddress target = evaluate(walk, decider_of(walk, step), 0);
    if (is_constant(target) && binary_function_at(walk->binary, target.offset))
        return callee_at(walk->callees, target.offset);
    if (target.known && target.scale == 0 && target.entry_size == 8 && target.offset == 0)
        return callee_in_slot(walk->callees, target.table);
    return (Callee){0};
}

/* Where a value comes from, seen through copies: an operation, or else just a register. */
typedef struct {
    const MicroOp *op;
    int location;
} ValueSource;

static ValueSource origin_of(CodeWalk *walk, ArgumentUse use)
{
    OpPoint point;
    for (int depth = 0; depth < MAX_DEPTH && find_definition(walk, use, &point); depth++) {
        const MicroOp *op = op_at(walk, point);
        if (op->opcode != OP_COPY && op->opcode != OP_SIGN_EXTEND)
            return (ValueSource){op, LOCATION_NONE};
        use = argument_of(walk, point, 0);
    }
    return (ValueSource){NULL, use.argument.location};
}

/* Unoptimised code loads the index twice, once to check it and once to use it. */
static bool same_origin(ValueSource first, ValueSource second)
{
    if (first.op && second.op && first.op->opcode == OP_LOAD && second.op->opcode == OP_LOAD)
        return first.op->size == second.op->size;
    return first.op == second.op && first.location == second.location;
}

/* How many values of the index get along an edge that leaves a branch; 0 if that is not known. */
static int64_t values_passing(CodeWalk *walk, int edge, ValueSource index)
{
    int branch = walk_edge(walk, edge)->from;
    OpPoint test;
    OpPoint compare;
    if (!find_definition(walk, decider_of(walk, branch), &test) ||
        !find_definition(walk, argument_of(walk, test, 1), &compare))
        return 0;
    Argument bound = op_at(walk, compare)->arguments[1];
    Condition condition = op_at(walk, test)->condition;
    bool taken = edge == walk_step(walk, branch)->first_out;
    if (op_at(walk, compare)->opcode != OP_FLAGS_SUB || bound.kind != ARGUMENT_CONSTANT ||
        bound.value < 0 || bound.value >= MAX_TABLE_ENTRIES ||
        !same_origin(index, origin_of(walk, argument_of(walk, compare, 0))))
        return 0;
    if (condition == (taken ? CONDITION_BELOW_EQUAL : CONDITION_ABOVE))
        return bound.value + 1;
    return condition == (taken ? CONDITION_BELOW : CONDITION_ABOVE_EQUAL) ? bound.value : 0;
}

/* The edge into a step that has only one, or NO_EDGE. */
static int sole_edge_into(const CodeWalk *walk, int step)
{
    int edge = walk_step(walk, step)->first_in;
    return edge != NO_EDGE && walk_edge(walk, edge)->next_in == NO_EDGE ? edge : NO_EDGE;
}

static int64_t guarded_entry_count(CodeWalk *walk, int step, ArgumentUse index)
{
    ValueSource origin = origin_of(walk, index);
    for (int distance = 0; distance < MAX_GUARD_DISTANCE; distance++) {
        int edge = sole_edge_into(walk, step);
        if (edge == NO_EDGE)
            break;
        step = walk_edge(walk, edge)->from;
        if (walk_instruction(walk, step)->flow == FLOW_BRANCH)
            return values_passing(walk, edge, origin);
    }
    return 0;
}

static void collect_named_data(CodeWalk *walk)
{
    unsigned known = walk->named_data->len;
    for (; walk->steps_scanned < walk->steps->len; walk->steps_scanned++) {
        const Instruction *instruction = walk_instruction(walk, (int)walk->steps_scanned);
        for (int op = 0; op < instruction->op_count; op++)
            for (int index = 0; index < 2; index++) {
                Argument argument = instruction->ops[op].arguments[index];
                if (is_fixed(argument) && binary_is_read_only(walk->binary, argument.value))
                    g_array_append_val(walk->named_data, argument.value);
            }
    }
    if (walk->named_data->len > known)
        address_array_sort(walk->named_data);
}

/* How many entries fit before the next datum that the function names. */
static int64_t room_for_entries(CodeWalk *walk, const TableAddress *term)
{
    uint64_t room = MAX_TABLE_ENTRIES * term->scale;
    const Symbol *object = binary_object_at(walk->binary, term->table);
    if (object)
        room = MIN(room, object->address + object->size - term->table);
    collect_named_data(walk);
    const uint64_t *first = (const uint64_t *)(void *)walk->named_data->data;
    const uint64_t *own = address_array_floor(walk->named_data, term->table);
    size_t next = own ? own - first + 1 : 0;
    if (next < walk->named_data->len)
        room = MIN(room, first[next] - term->table);
    return (int64_t)(room / term->scale);
}

static bool read_entry(CodeWalk *walk, const TableAddress *term, int64_t entry, uint64_t *target)
{
    uint64_t address = term->table + entry * term->scale;
    if (term->entry_size == 8 && term->offset == 0)
        return image_pointer_at(walk->binary, address, target);
    int32_t distance = 0;
    CodeSpan bytes = code_span_at(walk->binary, address, sizeof distance);
    if (term->entry_size != sizeof distance || bytes.size < sizeof distance)
        return false;
    memcpy(&distance, bytes.bytes, sizeof distance);
    *target = term->offset + distance;
    return true;
}

/* Cases that cannot happen point just past the code. */
static bool is_end_of_part(const CodeWalk *walk, uint64_t address)
{
    for (unsigned index = 0; index < walk->parts->len; index++) {
        const Symbol *symbol = g_array_index(walk->parts, FunctionPart, index).symbol;
        if (address == symbol->address + symbol->size)
            return true;
    }
    return false;
}

/* An entry for the function's own start belongs to a table of functions. */
static int case_at(CodeWalk *walk, uint64_t address)
{
    int step = walk_step_at(walk, address);
    return step > 0 ? step : NO_STEP;
}

/* Whether one of the first entries leads into the function, as none of a table of functions does.
 */
static bool lists_cases(CodeWalk *walk, const TableAddress *term, int64_t count)
{
    uint64_t address = 0;
    for (int64_t entry = 0; entry < count && read_entry(walk, term, entry, &address); entry++) {
        if (case_at(walk, address) != NO_STEP)
            return true;
        const Symbol *symbol = binary_function_at(walk->binary, address);
        if (!is_end_of_part(walk, address) && (!symbol || symbol->name))
            break;
    }
    return false;
}

bool walk_read_jump_table(CodeWalk *walk, int jump, GArray *targets)
{
    TableAddress term = evaluate(walk, decider_of(walk, jump), 0);
    /* A compiler that knows the index may still go through the table. */
    bool has_one_entry = term.scale == 0 && term.offset != 0;
    if (!term.known || term.entry_size == 0 ||
        (term.scale != (uint64_t)term.entry_size && !has_one_entry))
        return false;
    int64_t count = has_one_entry ? 1 : guarded_entry_count(walk, jump, term.index);
    bool guarded = count > 0;
    if (!guarded)
        count = room_for_entries(walk, &term);
    if (!lists_cases(walk, &term, count))
        return false;
    uint64_t address = 0;
    for (int64_t entry = 0; entry < count && read_entry(walk, &term, entry, &address); entry++) {
        if (is_end_of_part(walk, address) && case_at(walk, address) == NO_STEP)
            continue;
        walk_take_in_if_cold(walk, address);
        int target = case_at(walk, address);
        if (target == NO_STEP && guarded)
            walk->problem = "one of its jump tables leads out of it";
        if (target == NO_STEP)
            break;
        g_array_append_val(targets, target);
    }
    return targets->len > 0;
}

static ArgumentUse register_at(int step, Location location)
{
    return (ArgumentUse){{step, 0}, {.kind = ARGUMENT_LOCATION, .location = location}};
}

uint64_t walk_constant_at(CodeWalk *walk, int step, Location location)
{
    TableAddress value = evaluate(walk, register_at(step, location), 0);
    return is_constant(value) ? value.offset : 0;
}

FrameState walk_frame_at(CodeWalk *walk, int step)
{
    OpPoint point;
    if (!find_definition(walk, register_at(step, abi.stack_pointer), &point))
        return FRAME_NOT_SEEN;
    const MicroOp *op = op_at(walk, point);
    int64_t amount = op->arguments[1].value;
    bool rises = (op->opcode == OP_ADD && amount > 0) || (op->opcode == OP_SUB && amount < 0);
    return rises ? FRAME_RELEASED : FRAME_HELD;
}

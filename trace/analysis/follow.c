/* A dynamic taint analysis. It follows each value that an iteration takes from an earlier one, byte
 * by byte, until it is used, dies, or is stored back to its home, the address that it was loaded
 * from. Only a use makes it a dependence: a copied structure has padding, and a total that only has
 * terms added is a reduction.
 *
 * Needs the lifter's micro-operations. It follows at most MAX_TAGS values at once, and reports a
 * loss beyond that. */
#include "trace/analysis/taint.h"

#include "binary/cfi/cfi.h"
#include "static/ir/reducing.h"
#include "trace/analysis/conflict_table.h"

static Taint read_argument(TraceWalk *walk, const Instruction *instruction, Argument argument,
                           uint64_t bytes)
{
    Follower *follower = &walk->follower;
    if (argument.kind != ARGUMENT_LOCATION)
        return (Taint){0};
    Taint *held = &follower->registers[argument.location];
    FOR_EACH_BIT (level, held->unread) {
        Conflict *conflict =
            conflict_of_register(walk, level, argument.location, instruction->address);
        uint64_t tag = conflict ? follow_new_tag(walk, conflict, level, 0) : 0;
        *held = taint_join(*held, (Taint){tag, tag, tag, UINT64_MAX, 0});
    }
    Taint taint = *held;
    taint.bytes &= bytes;
    return taint.bytes ? taint : (Taint){0};
}

static Taint taint_mixed(Taint taint)
{
    return (Taint){.tags = taint.tags, .bytes = taint.tags ? UINT64_MAX : 0};
}

static Taint fold(TraceWalk *walk, Taint taint, ReductionKind kind)
{
    FOR_EACH_BIT (index, taint.folded) {
        const Tag *tag = &walk->follower.tags[index];
        tag->conflict->folds |= 1 << kind;
        if (tag->is_stale)
            follow_use(walk, bit(index));
    }
    taint.stepped &= taint.folded;
    taint.bytes = taint.tags ? UINT64_MAX : 0;
    return taint;
}

static Taint combine(TraceWalk *walk, const MicroOp *op, Taint first, Taint second)
{
    if (op->opcode == OP_SUB || op->opcode == OP_FLOAT_SUB)
        second = taint_mixed(second);
    Taint both = taint_join(first, second);
    both.folded &= ~(first.tags & second.tags);
    bool steps = (op->opcode == OP_ADD || op->opcode == OP_SUB) &&
                 op->arguments[1].kind == ARGUMENT_CONSTANT;
    both.stepped = steps ? both.stepped : 0;
    return fold(walk, both, reduction_of_opcode(op->opcode));
}

static Taint compare(Follower *follower, Taint first, Taint second)
{
    if (first.tags || second.tags) {
        follower->compared = first.tags && second.tags ? 0 : first.folded | second.folded;
        follower->is_first_compared = first.tags != 0;
    }
    return taint_mixed(taint_join(first, second));
}

/* The extreme that results from keeping the compared value when its condition holds, or fails. */
static ReductionKind extreme_of(const Follower *follower, bool is_kept_if_true)
{
    return reduction_of_choice(follower->condition, follower->is_first_compared == is_kept_if_true);
}

static Taint choose(TraceWalk *walk, const Taint in[3])
{
    const Follower *follower = &walk->follower;
    uint64_t kept = in[0].tags & follower->compared & (in[1].folded ^ in[2].folded);
    ReductionKind extreme = extreme_of(follower, in[1].folded & kept);
    Taint chosen = taint_join(in[1], in[2]);
    chosen.stepped = 0;
    if (!kept || extreme == REDUCTION_NONE)
        return taint_join(chosen, taint_mixed(in[0]));
    return taint_join(fold(walk, chosen, extreme), taint_mixed(taint_without(in[0], kept)));
}

static Taint transfer(TraceWalk *walk, const MicroOp *op, Taint in[3])
{
    switch (op->opcode) {
    case OP_COPY:
        return in[0];
    case OP_EXTRACT:
        in[0].bytes = in[0].bytes >> op->arguments[1].value % 64 & low_bytes(op->size);
        return in[0].bytes ? in[0] : (Taint){0};
    case OP_CONCAT:
        in[1].bytes = in[1].bytes << op->lane & low_bytes(op->size);
        return taint_join(in[0], in[1].bytes ? in[1] : (Taint){0});
    case OP_SIGN_EXTEND:
    case OP_FLOAT_TO_FLOAT:
    case OP_BROADCAST:
    case OP_SHUFFLE:
        in[0] = taint_join(in[0], in[1]);
        in[0].bytes = in[0].tags ? UINT64_MAX : 0;
        return taint_join(in[0], taint_mixed(in[2]));
    case OP_FLOAT_MUL_ADD:
    case OP_FLOAT_NEG_MUL_ADD:
        in[2].stepped = 0;
        return taint_join(fold(walk, in[2], REDUCTION_SUM), taint_mixed(taint_join(in[0], in[1])));
    case OP_LANE_COMPARE:
        walk->follower.condition = op->condition;
        return compare(&walk->follower, in[0], in[1]);
    case OP_FLAGS_SUB:
    case OP_FLAGS_FLOAT:
        return compare(&walk->follower, in[0], in[1]);
    case OP_CONDITION:
        walk->follower.condition = op->condition;
        return taint_mixed(taint_join(in[0], in[1]));
    case OP_SELECT:
        return choose(walk, in);
    default:
        if (reduction_of_opcode(op->opcode) != REDUCTION_NONE)
            return combine(walk, op, in[0], in[1]);
        if (op->result == LOCATION_FLAGS)
            walk->follower.compared = 0;
        return taint_mixed(taint_join(taint_join(in[0], in[1]), in[2]));
    }
}

/* The bytes of an argument that an operation looks at. */
static uint64_t bytes_read(const MicroOp *op, int argument)
{
    switch (op->opcode) {
    case OP_EXTRACT:
    case OP_CONDITION:
    case OP_SHUFFLE:
    case OP_OTHER:
    case OP_GATHER:
    case OP_SCATTER:
    case OP_COPY_MEMORY:
    case OP_FILL_MEMORY:
    case OP_LOAD:
        return UINT64_MAX;
    case OP_STORE:
        return argument == 1 ? low_bytes(op->size) : UINT64_MAX;
    case OP_CONCAT:
        return low_bytes(argument ? op->size - op->lane : op->lane);
    case OP_SIGN_EXTEND:
    case OP_BROADCAST:
    case OP_INT_TO_FLOAT:
    case OP_FLOAT_TO_INT:
    case OP_FLOAT_TO_FLOAT:
        return low_bytes(op->lane);
    default:
        return low_bytes(op->size);
    }
}

/* `if (x < *least) *least = x` uses the carried value for nothing but keeping it. */
static void decide(TraceWalk *walk, const Instruction *instruction, uint64_t tags)
{
    Follower *follower = &walk->follower;
    if (instruction->flow != FLOW_BRANCH || tags & ~follower->compared ||
        extreme_of(follower, true) == REDUCTION_NONE) {
        follow_use(walk, tags);
        return;
    }
    Guard *guard = g_hash_table_lookup(follower->guards, instruction);
    if (!guard) {
        guard = g_new(Guard, 1);
        *guard = guard_of_branch(walk->code, instruction);
        g_hash_table_insert(follower->guards, (void *)instruction, guard);
    }
    FOR_EACH_BIT (index, tags) {
        const Tag *tag = &follower->tags[index];
        if (!guard->store || !tag->home || walk->is_function[tag->level]) {
            follow_use(walk, bit(index));
            continue;
        }
        tag->conflict->folds |= 1 << extreme_of(follower, guard->is_skipped_if_taken);
        CarriedUpdate *update = follow_update(walk->levels[tag->level].result, guard->store);
        update->folds |= tag->conflict->folds;
        update->only_steps = false;
        update->is_guarded = true;
    }
}

/* Most instructions set flags that nothing reads. */
static bool is_test(const MicroOp *op)
{
    return (op->opcode >= OP_FLAGS_SUB && op->opcode <= OP_LANE_COMPARE) ||
           op->result == LOCATION_FLAGS || op->result == LOCATION_CARRY;
}

/* Drops the tags that are already known as dependences, and can no longer be stored back as a
 * reduction. */
static Taint without_settled(const Follower *follower, Taint taint)
{
    FOR_EACH_BIT (index, taint.tags & ~taint.folded)
        if (follower->tags[index].conflict->is_used)
            taint.tags &= ~bit(index);
    return taint.tags ? taint : (Taint){0};
}

Taint follow_instruction(TraceWalk *walk, const Instruction *instruction, Taint loaded)
{
    Follower *follower = &walk->follower;
    Taint stored = {0};
    for (const MicroOp *op = instruction->ops; op < instruction->ops + instruction->op_count;
         op++) {
        Taint in[3], out = {0};
        for (int i = 0; i < 3; i++)
            in[i] = read_argument(walk, instruction, op->arguments[i], bytes_read(op, i));
        if (op->opcode == OP_LOAD || op->opcode == OP_GATHER) {
            follow_use(walk, in[0].tags | in[1].tags | in[2].tags);
            out = loaded;
        } else if (op->opcode == OP_COPY_MEMORY || op->opcode == OP_UNKNOWN) {
            follow_use(walk, in[0].tags | in[1].tags | in[2].tags | loaded.tags);
        } else if (op->opcode >= OP_STORE && op->opcode <= OP_FILL_MEMORY) {
            follow_use(walk, in[0].tags | in[2].tags);
            stored = in[1];
        } else if (in[0].tags | in[1].tags | in[2].tags) {
            out = transfer(walk, op, in);
            if (!is_test(op))
                follow_use(walk, out.tags & ~out.folded);
            out = without_settled(follower, out);
        }
        if (op->result != LOCATION_NONE)
            follower_set_register(follower, op->result, out);
    }
    if (instruction->decider != LOCATION_NONE && follower->registers[instruction->decider].tags)
        decide(walk, instruction, follower->registers[instruction->decider].tags);
    if (__builtin_popcountll(follower->live_tags) > MAX_TAGS / 2 && !stored.tags) {
        tags_free_piled(walk);
        follower->live_tags = tags_in_use(follower);
    }
    return stored;
}

static void send_home(TraceWalk *walk, const Tag *tag, uint64_t key, bool has_stepped)
{
    const Level *level = &walk->levels[tag->level];
    CarriedUpdate *update = follow_update(level->result, key);
    tag->conflict->returns_home = true;
    update->folds |= tag->conflict->folds;
    update->only_steps &=
        has_stepped && (walk->depth == level->depth || is_in_own_frame(walk, level, tag->home));
}

uint32_t follow_store(TraceWalk *walk, ByteRange range, bool is_slot, SiteId site, Taint taint)
{
    Follower *follower = &walk->follower;
    for (int i = follower->spill_count - 1; i >= 0; i--)
        if (follower->spills[i].address >= range.address &&
            follower->spills[i].address + follower->spills[i].size <= range.address + range.size)
            follower->spills[i] = follower->spills[--follower->spill_count];
    uint32_t mark = 0;
    FOR_EACH_BIT (index, taint.tags) {
        const Tag *tag = &follower->tags[index];
        const Level *level = &walk->levels[tag->level];
        bool is_temporary = range.address >= walk->stack_bottom &&
                            (range.address < level->frame.stack_pointer ||
                             (is_slot && is_in_own_frame(walk, level, range.address)));
        /* For a function, a store between two calls is no use: the shadow shows whether the second
         * reads it. */
        if (walk->is_function[tag->level] ? is_temporary || walk->depth == level->depth
                                          : is_temporary && range.address != tag->home)
            continue;
        if (range.address == tag->home && taint.folded & bit(index) && !tag->is_stale &&
            !walk->is_function[tag->level]) {
            send_home(walk, tag, trace_code_address(walk->code, site), taint.stepped & bit(index));
            mark |= 1U << (SITE_BITS + tag->level);
        } else {
            follow_use(walk, bit(index));
        }
        taint = taint_without(taint, bit(index));
    }
    if (!taint.tags)
        return mark;
    if (follower->spill_count == MAX_SPILLS || range.size > 64) {
        follow_use(walk, taint.tags);
        return mark;
    }
    int index = follower->spill_count++;
    follower->spills[index].address = range.address;
    follower->spills[index].size = range.size;
    follower->spills[index].taint = taint;
    return mark | HOLDS_SPILL;
}

/* A callee gives back the registers that it must preserve, so their saving is not followed. */
void follow_call(TraceWalk *walk)
{
    Follower *follower = &walk->follower;
    FOR_EACH_BIT (location, follower->watched & abi.preserved) {
        SavedTaint saved = {location, follower->registers[location]};
        g_array_append_val(follower->saved, saved);
        follower_set_register(follower, location, (Taint){0});
    }
}

void follow_return(TraceWalk *walk, const Activation *callee)
{
    Follower *follower = &walk->follower;
    FOR_EACH_BIT (location, follower->watched & (callee->is_unseen ? UINT64_MAX : abi.preserved))
        follower_set_register(follower, location, (Taint){0});
    for (; follower->saved->len > callee->saved_taints; follower->saved->len--) {
        const SavedTaint *saved =
            &g_array_index(follower->saved, SavedTaint, follower->saved->len - 1);
        follower_set_register(follower, saved->location, saved->taint);
    }
    for (int i = follower->spill_count - 1; i >= 0; i--)
        if (follower->spills[i].address < callee->return_slot &&
            follower->spills[i].address >= walk->stack_bottom)
            follower->spills[i] = follower->spills[--follower->spill_count];
}

/* A general register that has changed by the same amount each time is an induction variable. */
static void compare_values(Level *level, const TraceBlock *block, const uint64_t *record)
{
    FOR_EACH_BIT (location, level->result->watch->followed & block->shown) {
        uint64_t value = shown_register(block, record, location);
        uint64_t step = value - level->values[location];
        bool is_narrow = (value | level->values[location]) <= UINT32_MAX;
        step = is_narrow ? (uint64_t)(int32_t)step : step;
        if (level->iterations >= 2 && step != level->steps[location])
            level->irregular |= bit(location);
        level->values[location] = value;
        level->steps[location] = step;
    }
}

static void end_iteration(TraceWalk *walk, int index)
{
    Follower *follower = &walk->follower;
    uint64_t tags = tags_of_level(follower, index);
    FOR_EACH_BIT (i, tags) {
        Tag *tag = &follower->tags[i];
        int location = tag->conflict->location;
        if (location != NO_REGISTER && !tag->is_stale) {
            if (follower->registers[location].folded & bit(i))
                send_home(walk, tag, location + 1, false);
            else if (follower->registers[location].tags & bit(i))
                follow_use(walk, bit(i));
            else
                follow_update(walk->levels[index].result, location + 1)->overwrites = true;
            follower_set_register(follower, location,
                                  taint_without(follower->registers[location], bit(i)));
        }
        tag->is_stale = true;
    }
    tags_remove_from_spills(follower, tags);
    follower->live_tags = tags ? tags_in_use(follower) : follower->live_tags;
}

void follow_next_iteration(TraceWalk *walk, int index, const uint64_t *record)
{
    Follower *follower = &walk->follower;
    Level *level = &walk->levels[index];
    end_iteration(walk, index);
    compare_values(level, walk->note->block, record);
    uint64_t carried = level->result->watch->followed & level->written &
                       (level->irregular | ~low_bytes(LOCATION_GENERAL_COUNT));
    FOR_EACH_BIT (location, carried & ~bit(CFI_STACK_POINTER)) {
        Taint taint = follower->registers[location];
        taint.unread |= 1 << index;
        follower_set_register(follower, location, taint);
    }
}

/* Estimates how many iterations of the source one machine iteration does. Two things show it: how
 * many elements one source expression touches, and the powers of two by which the trip count was
 * divided beforehand. The first alone would mistake an unrolled inner loop, or the packed fields of
 * a structure, for copies of this loop; the second, a division in the source.
 *
 * Needs line and column numbers to tell which accesses are copies of one expression. */
#include "static/cost/workload.h"

enum { MAX_SEARCH_DEPTH = 10, MAX_FACTOR = 1024 };

typedef struct {
    SourceFrame position;
    Opcode opcode;
    int block; /* of its latest copy */
    int elements;
    int most;    /* that its stride has room for */
    bool is_own; /* the source text shows it to be in no inner loop */
} CopiedExpression;

static bool shows_lane(const Value *value)
{
    Opcode opcode = value->op.opcode;
    return value_is_vector(value) && value->op.lane && value->op.lane < value->op.size &&
           ((opcode >= OP_ADD && opcode <= OP_MUL) ||
            (opcode >= OP_MIN_SIGNED && opcode <= OP_MAX_UNSIGNED) ||
            (opcode >= OP_FLOAT_ADD && opcode <= OP_FLOAT_MUL_SUB) || opcode == OP_LANE_COMPARE ||
            (opcode >= OP_SHIFT_LEFT && opcode <= OP_SHIFT_RIGHT_SIGNED));
}

/* A vector move's mnemonic says nothing of its lanes, so the lane size is taken from the nearest
 * arithmetic on the value. */
static int lane_near(const Graph *graph, ValueId id, bool looks_back, int depth)
{
    const Value *value = graph_value(graph, id);
    if (shows_lane(value) || depth == 0 || id == NO_VALUE)
        return shows_lane(value) ? value->op.lane : 0;
    int lane = 0;
    for (int i = 2;
         looks_back && !lane && !value->is_listed && value->op.opcode != OP_LOAD && i >= 0; i--)
        lane = lane_near(graph, value->arguments[i], true, depth - 1);
    for (int edge = graph->users.first[id];
         !looks_back && !lane && edge < graph->users.first[id + 1]; edge++)
        lane = lane_near(graph, graph->users.targets[edge], false, depth - 1);
    return lane;
}

static int lane_of(const Graph *graph, ValueId id)
{
    const Value *value = graph_value(graph, id);
    int lane = value->op.size < 8
                   ? 0
                   : lane_near(graph, id, value->op.opcode == OP_STORE, value->op.size > 8 ? 4 : 0);
    if (!lane)
        lane = value->op.size <= 8 ? value->op.size : value->op.lane;
    return lane ? lane : 4;
}

static const SourceFrame *frames_of(const Graph *graph, ValueId id, size_t *count)
{
    CodeAddress code = graph_code_address(graph, graph_value(graph, id)->block,
                                          graph_value(graph, id)->instruction);
    return debug_frames(code.binary, code.address, count);
}

static SourceFrame position_of(const Graph *graph, ValueId id)
{
    size_t count;
    const SourceFrame *frames = frames_of(graph, id, &count);
    return count > 0 ? frames[count - 1] : (SourceFrame){0};
}

static bool is_own(const LoopStatement *statement, const Graph *graph, ValueId id)
{
    size_t count;
    frames_of(graph, id, &count);
    unsigned offset = position_of(graph, id).line - statement->line;
    return (int)count == statement->depth + 1 && offset < 64 && statement->own_lines >> offset & 1;
}

/* The vectors of a function that was not inlined say nothing of the loop that calls it. */
static bool is_in_callee(const Graph *graph, ValueId id)
{
    return graph->inlined->blocks[graph_value(graph, id)->block].context != 0;
}

/* clang drops the line of an instruction that it moved, but keeps a column. */
static bool is_same_place(const SourceFrame *left, const SourceFrame *right)
{
    if (left->function != right->function)
        return false;
    if (!left->line && !right->line)
        return true;
    return left->column == right->column &&
           (left->line == right->line || !left->line || !right->line);
}

static void count_expression(LoopAnalysis *analysis, GArray *expressions, ValueId id,
                             int64_t stride)
{
    const Graph *graph = analysis->instance->graph;
    const Value *value = graph_value(graph, id);
    int lane = is_in_callee(graph, id) ? MAX(value->op.size, 1) : lane_of(graph, id);
    CopiedExpression found = {.position = position_of(graph, id),
                              .opcode = value->op.opcode,
                              .block = value->block,
                              .elements = MAX(value->op.size / lane, 1),
                              .most =
                                  stride ? (int)MIN(llabs(stride) / lane, MAX_FACTOR) : MAX_FACTOR,
                              .is_own = is_own(&analysis->statement, graph, id)};
    for (guint i = 0; i < expressions->len; i++) {
        CopiedExpression *known = &g_array_index(expressions, CopiedExpression, i);
        if (known->opcode == found.opcode && is_same_place(&known->position, &found.position)) {
            /* Copies on the two sides of a branch serve one iteration. */
            if (!instance_block_reaches(analysis->instance, known->block, found.block))
                return;
            known->block = found.block;
            known->elements += found.elements;
            known->most = MIN(known->most, found.most);
            return;
        }
    }
    g_array_append_val(expressions, found);
}

/* The exit test of a loop that ends before the instance's starts, if this phi is in its header. */
static ValueId test_of_earlier_loop(const Instance *instance, ValueId phi)
{
    const Graph *graph = instance->graph;
    int loop = graph_phi_loop(graph, phi);
    if (loop == NO_LOOP || instance_has_loop(instance, loop, instance->loop))
        return NO_VALUE;
    return graph->blocks[instance->forest->dominator[inlined_latch(graph->inlined, loop)]].decider;
}

/* Sets `dividend` to the value that was divided first. */
static int power_dividing(const Instance *instance, ValueId id, int depth, int shifted,
                          ValueId *dividend)
{
    const Graph *graph = instance->graph;
    const Value *value = graph_value(graph, id);
    int64_t constant;
    int own = 1, below = 1, count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    switch (value->op.opcode) {
    case OP_AND:
        if (graph_constant(graph, arguments[1], &constant) && constant != 0)
            own = (int)MIN(constant & 1 ? (uint64_t)constant + 1 : (uint64_t)(constant & -constant),
                           MAX_FACTOR + 1);
        break;
    case OP_SHIFT_RIGHT:
        if (graph_constant(graph, arguments[1], &constant))
            own = 1 << MIN(constant & 63, 11);
        break;
    case OP_PHI:
        count = graph_phi_loop(graph, id) == NO_LOOP ? MIN(count, 2) : 1;
        break;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_SHIFT_LEFT:
    case OP_COPY:
    case OP_SIGN_EXTEND:
    case OP_SELECT:
    case OP_COMPARE:
        break;
    default:
        return 1;
    }
    own = own > MAX_FACTOR || own & (own - 1) ? 1 : own;
    /* Rounding down to a multiple, and then shifting those bits out, is one division. */
    int absorbed = value->op.opcode == OP_AND ? MIN(own, shifted) : 1;
    shifted = value->op.opcode == OP_SHIFT_RIGHT ? own : value->op.opcode == OP_AND ? 1 : shifted;
    if (own > 1)
        *dividend = arguments[0];
    for (int i = value->op.opcode == OP_SELECT; i < count && depth > 0; i++) {
        ValueId deeper = NO_VALUE;
        int power = power_dividing(instance, arguments[i], depth - 1, shifted, &deeper);
        if (power > below)
            below = power, *dividend = deeper;
    }
    return MIN(own / absorbed * below, MAX_FACTOR);
}

static GArray *list_expressions(LoopAnalysis *analysis, bool *is_vector, int *lanes)
{
    Instance *instance = analysis->instance;
    GArray *expressions = g_array_new(false, false, sizeof(CopiedExpression));
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->value && !site->is_local && (site->stride || !site->is_affine) &&
            instance_loop_of(instance, site->value) == instance->loop) {
            count_expression(analysis, expressions, site->value,
                             site->is_affine ? site->stride : 0);
            *is_vector |= graph_value(instance->graph, site->value)->op.size > 8 &&
                          !is_in_callee(instance->graph, site->value);
        }
    }
    bool has_accesses = expressions->len > 0;
    for (ValueId id = instance->values.begin; id < instance->values.end; id++) {
        const Value *value = graph_value(instance->graph, id);
        bool is_work =
            shows_lane(value) ||
            (value->op.opcode >= OP_FLOAT_ADD && value->op.opcode <= OP_FLOAT_MUL_SUB) ||
            (value->op.opcode >= OP_MUL && value->op.opcode <= OP_REM_UNSIGNED && value->latency);
        if (!value->is_live || instance_loop_of(instance, id) != instance->loop)
            continue;
        bool has_lanes = shows_lane(value) && !is_in_callee(instance->graph, id);
        *is_vector |= has_lanes;
        if (is_work && !has_accesses)
            count_expression(analysis, expressions, id, 0);
        /* Narrow elements are loaded several at a time as one scalar, and widened. */
        if (has_lanes && has_accesses)
            *lanes = MAX(*lanes, value->op.size / value->op.lane);
    }
    return expressions;
}

/* An outer loop that was unrolled has each of its inner loops several times. */
static int copies_of_inner_loops(const Instance *instance)
{
    int count = 0;
    for (int loop = instance->loop + 1; loop < instance->forest->loop_count; loop++)
        count += instance->forest->loops[loop].parent == instance->loop;
    return count & -count;
}

/* LLVM may run the remainder first, and then only that loop's count was divided. */
static int power_dividing_remainder(const Instance *instance, ValueId own_test)
{
    const Graph *graph = instance->graph;
    int power = 1;
    for (ValueId phi = instance->values.begin; graph_phi_loop(graph, phi) == instance->loop;
         phi++) {
        ValueId start = phi_argument(graph, phi, PHI_INITIAL), dividend;
        const Value *merge = graph_value(graph, start);
        for (int i = 0; merge->op.opcode == OP_PHI && i < merge->list.count; i++) {
            int64_t offset;
            ValueId test = test_of_earlier_loop(
                instance, graph_split_offset(graph, phi_argument(graph, start, i), &offset));
            if (test && position_of(graph, test).line == position_of(graph, own_test).line)
                power = MAX(power, power_dividing(instance, test, MAX_SEARCH_DEPTH, 1, &dividend));
        }
    }
    return power;
}

static bool has_inner_loops(const Instance *instance)
{
    for (int loop = instance->loop + 1; loop < instance->forest->loop_count; loop++)
        if (instance_has_loop(instance, instance->loop, loop) &&
            instance_block_is_live(instance, inlined_latch(instance->inlined, loop)))
            return true;
    return false;
}

/* Unrolling multiplies the step of every counter. */
static bool counts_by_one(Instance *instance)
{
    for (ValueId phi = instance->values.begin;
         graph_phi_loop(instance->graph, phi) == instance->loop; phi++) {
        const Induction *induction = instance_induction(instance, phi);
        if (induction->is_induction && !induction->step.count && induction->step.constant == 1)
            return true;
    }
    return false;
}

static int find_factor(LoopAnalysis *analysis, bool *is_vector, ValueId *dividend)
{
    Instance *instance = analysis->instance;
    int exit = instance_trips(instance, instance->loop)->counting_block;
    if (exit == NO_BLOCK)
        return 1;
    int divisor = power_dividing(instance, instance->graph->blocks[exit].decider, MAX_SEARCH_DEPTH,
                                 1, dividend);
    if (has_inner_loops(instance))
        return MIN(divisor, copies_of_inner_loops(instance));
    if (divisor == 1)
        divisor = power_dividing_remainder(instance, instance->graph->blocks[exit].decider);
    int lanes = 1;
    g_autoptr(GArray) expressions = list_expressions(analysis, is_vector, &lanes);
    int most = 1, fewest_own = 0, fewest_own_stores = 0, room = 0;
    for (guint i = 0; i < expressions->len; i++) {
        const CopiedExpression *expression = &g_array_index(expressions, CopiedExpression, i);
        room = expression->most < MAX_FACTOR ? MAX(room, expression->most) : room;
        int copies = MAX(MIN(expression->elements, expression->most), 1);
        most = MAX(most, copies);
        if (expression->is_own)
            fewest_own = fewest_own ? MIN(fewest_own, copies) : copies;
        if (expression->is_own && expression->opcode == OP_STORE)
            fewest_own_stores = fewest_own_stores ? MIN(fewest_own_stores, copies) : copies;
    }
    /* The several loads of one virtual call share a source position without being copies, so the
     * stride limits the factor. */
    most = room && !*is_vector ? MIN(most, room) : most;
    if (divisor > 1)
        return MIN(divisor, MAX(most & -most, lanes));
    const Trips *trips = instance_trips(instance, instance->loop);
    /* The start and the end may be two pointers that an outer loop moves in step. */
    const Linear *count = &trips->numerator;
    bool is_pair = count->count == 2 && count->factors[0] == -count->factors[1] &&
                   graph_phi_loop(instance->graph, count->atoms[0]) != NO_LOOP &&
                   graph_phi_loop(instance->graph, count->atoms[1]) != NO_LOOP;
    bool has_fixed_count = trips->is_counted && (!count->count || (is_pair && *is_vector));
    if (!*is_vector && counts_by_one(instance))
        return 1;
    if (!*is_vector && fewest_own_stores)
        return MIN(fewest_own_stores, most);
    if (!has_fixed_count)
        return 1;
    return fewest_own ? fewest_own : *is_vector ? most & -most : 1;
}

/* Two copies of one store at one address are two iterations of the source that meet. */
static ValueId find_repeated_store(LoopAnalysis *analysis)
{
    const Graph *graph = analysis->instance->graph;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *store = site_at(analysis->sites, i);
        for (int j = 0; store->is_write && store->value && !store->found.starts_fixed &&
                        !store->is_local && j < i;
             j++) {
            const AccessSite *other = site_at(analysis->sites, j);
            if (!other->is_write || !linear_equal(&store->address, &other->address) ||
                !node_dominates(analysis->instance->forest, other->point.block, store->point.block))
                continue;
            SourceFrame here = position_of(graph, store->value),
                        there = position_of(graph, other->value);
            if (here.line == there.line && here.column == there.column &&
                is_own(&analysis->statement, graph, store->value))
                return store->value;
        }
    }
    return NO_VALUE;
}

Unrolling workload_unrolling(LoopAnalysis *analysis)
{
    Unrolling unrolling = {0};
    unrolling.factor = find_factor(analysis, &unrolling.is_vector, &unrolling.count);
    if (unrolling.factor > 1 && !has_inner_loops(analysis->instance))
        unrolling.repeated_store = find_repeated_store(analysis);
    return unrolling;
}

/* Takes the forward slice (the Closure) of a header phi or a load within the loop. It is a
 * reduction if every member applies the same associative operator or only moves the value, and if
 * the running value decides no address and no branch but that of a minimum or maximum.
 *
 * Needs the loop's Dataflow. Floating-point sums and products count as associative. A minimum with
 * its position is not recognised. */
#include "static/recurrences/reduction.h"

#include "static/ir/reducing.h"

enum { MAX_MEMBERS = 2048 };

typedef struct {
    Closure *closure;
    Instance *instance;
    const Graph *graph;
    bool is_vector;
    ReductionKind kind;
    GHashTable *guarded; /* phis and stores that a comparison with the running value controls */
} ReductionCheck;

static bool reads(const Dataflow *dataflow, ValueId user, ValueId id)
{
    int count;
    value_arguments(dataflow->instance->graph, graph_value(dataflow->instance->graph, user),
                    &count);
    for (int i = 0; i < count; i++)
        if (dataflow_argument(dataflow, user, i) == id)
            return true;
    return false;
}

static bool add_with_users(Closure *closure, ValueId root)
{
    const Dataflow *dataflow = closure->dataflow;
    const Graph *graph = dataflow->instance->graph;
    IndexRange values = graph_loop_values(graph, closure->loop);
    g_array_append_val(closure->members, root);
    g_hash_table_add(closure->is_member, GINT_TO_POINTER(root));
    for (guint next = closure->members->len - 1; next < closure->members->len && next < MAX_MEMBERS;
         next++) {
        ValueId id = g_array_index(closure->members, ValueId, next);
        if (next > 0 && graph_phi_loop(graph, id) == closure->loop)
            continue;
        for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++) {
            ValueId user = graph->users.targets[edge];
            if (range_contains(values, user) && dataflow_has(dataflow, user, USE_NEEDED) &&
                reads(dataflow, user, id) &&
                g_hash_table_add(closure->is_member, GINT_TO_POINTER(user)))
                g_array_append_val(closure->members, user);
        }
    }
    return closure->members->len < MAX_MEMBERS;
}

bool closure_init(Closure *closure, Dataflow *dataflow, int loop, ValueId source)
{
    *closure = (Closure){.dataflow = dataflow,
                         .loop = loop,
                         .source = source,
                         .members = g_array_new(false, false, sizeof(ValueId)),
                         .is_member = g_hash_table_new(NULL, NULL),
                         .stores = g_array_new(false, false, sizeof(ValueId)),
                         .reloads = g_array_new(false, false, sizeof(ValueId))};
    return add_with_users(closure, source);
}

bool closure_add_reload(Closure *closure, ValueId load)
{
    g_array_append_val(closure->reloads, load);
    return add_with_users(closure, load);
}

void closure_clear(Closure *closure)
{
    g_array_unref(closure->members);
    g_array_unref(closure->stores);
    g_array_unref(closure->reloads);
    g_hash_table_unref(closure->is_member);
}

static bool applies(ReductionCheck *check, ValueId id, ReductionKind kind)
{
    if (!check->closure->update)
        check->closure->update = id;
    if (check->kind == REDUCTION_NONE)
        check->kind = kind;
    return kind != REDUCTION_NONE && check->kind == kind;
}

static ValueId unconverted(const Graph *graph, ValueId id)
{
    id = graph_strip_copies(graph, id);
    const Value *value = graph_value(graph, id);
    return value->op.opcode == OP_FLOAT_TO_FLOAT ? unconverted(graph, value->arguments[0]) : id;
}

static bool is_same_address(ReductionCheck *check, const Value *left, const Value *right)
{
    Linear a = instance_form(check->instance, left->arguments[ACCESS_ADDRESS], left->block);
    Linear b = instance_form(check->instance, right->arguments[ACCESS_ADDRESS], right->block);
    return linear_equal(&a, &b);
}

static bool is_same_value(ReductionCheck *check, ValueId left, ValueId right)
{
    left = unconverted(check->graph, left);
    right = unconverted(check->graph, right);
    const Value *a = graph_value(check->graph, left), *b = graph_value(check->graph, right);
    if (a->op.opcode == OP_LOAD && b->op.opcode == OP_LOAD)
        return is_same_address(check, a, b);
    Linear first = instance_form(check->instance, left, a->block);
    Linear second = instance_form(check->instance, right, b->block);
    return linear_equal(&first, &second);
}

static bool is_test(const Value *value)
{
    return value->op.opcode == OP_COMPARE || value->op.opcode == OP_FLOAT_COMPARE ||
           value->op.opcode == OP_LANE_COMPARE;
}

/* fmax and Fortran's max first ask whether an argument is a number at all. */
static bool asks_for_nan(const Value *test)
{
    return is_test(test) && test->op.opcode != OP_COMPARE &&
           test->arguments[0] == test->arguments[1];
}

static bool check_select(ReductionCheck *check, ValueId id, const Value *select)
{
    const Closure *closure = check->closure;
    const Value *test =
        graph_value(check->graph, graph_strip_copies(check->graph, select->arguments[0]));
    ValueId taken = select->arguments[1], other = select->arguments[2];
    if (asks_for_nan(test)) {
        g_hash_table_add(check->guarded, GINT_TO_POINTER(id));
        return true;
    }
    const Value *source = graph_value(check->graph, closure->source);
    /* The lanes that a masked load leaves out are not stored either. */
    if (source->op.opcode == OP_LOAD && source->arguments[ACCESS_EXTENT] == select->arguments[0])
        return closure_has(closure, taken);
    if (!closure_has(closure, select->arguments[0]))
        return closure_has(closure, taken) && closure_has(closure, other);
    for (int first = 0; is_test(test) && first < 2; first++)
        if (is_same_value(check, taken, test->arguments[first]) &&
            is_same_value(check, other, test->arguments[!first]))
            return applies(check, id, reduction_of_choice(test->op.condition, first == 0));
    return false;
}

/* Checks that the value which replaces the running one, on one side of a branch, is the one that it
 * was compared with. */
static bool check_replacement(ReductionCheck *check, const Value *test, int branch, int block,
                              int next, ValueId user, ValueId value)
{
    const FlowGraph *flow = &check->instance->inlined->flow;
    int candidate = closure_has(check->closure, test->arguments[0]),
        taken = flow->targets[flow->first[branch]];
    bool holds =
        block == branch ? next == taken : node_dominates(check->instance->forest, taken, block);
    g_hash_table_add(check->guarded, GINT_TO_POINTER(user));
    return asks_for_nan(test) ||
           (is_same_value(check, value, test->arguments[candidate]) &&
            applies(check, user,
                    reduction_of_choice(test->op.condition, holds == (candidate == 0))));
}

/* The header phi whose value reaches a merge unchanged, or NO_VALUE. */
static ValueId carrier_of(const Graph *graph, ValueId kept, int loop)
{
    for (int i = 0; i < 64 && graph_value(graph, kept)->op.opcode == OP_PHI; i++) {
        if (graph_phi_loop(graph, kept) == loop)
            return kept;
        ValueId earlier = phi_argument(graph, kept, 0);
        kept = graph_value(graph, earlier)->op.opcode == OP_PHI ? earlier
                                                                : phi_argument(graph, kept, 1);
    }
    return NO_VALUE;
}

/* Accepts two more things that a new minimum or maximum may set: the promoted slot of the global
 * that the register stands for, and a flag by which the compiler stores that global only if it
 * changed. */
static bool mirrors_extreme(ReductionCheck *check, const Value *test, ValueId kept, ValueId taken)
{
    Closure *closure = check->closure;
    ValueId carrier = carrier_of(check->graph, kept, closure->loop);
    int64_t constant;
    if (carrier && graph_constant(check->graph, taken, &constant) && constant == 1 &&
        (!closure->flag || closure->flag == carrier)) {
        closure->flag = carrier;
        return true;
    }
    return carrier && graph_value(check->graph, carrier)->variable >= LOCATION_COUNT &&
           is_same_value(check, taken, test->arguments[closure_has(closure, test->arguments[0])]);
}

static bool check_merge(ReductionCheck *check, const Value *test, int branch, ValueId phi)
{
    const FlowGraph *from = &check->instance->inlined->predecessors;
    const Value *merge = graph_value(check->graph, phi);
    ValueId first = NO_VALUE;
    for (int i = 0; i < merge->list.count; i++) {
        int source = from->targets[from->first[merge->block] + i];
        ValueId arm = dataflow_argument(check->closure->dataflow, phi, i);
        if (!arm || !node_dominates(check->instance->forest, branch, source) ||
            closure_has(check->closure, arm))
            continue;
        if (closure_has(check->closure, phi)) {
            if (!check_replacement(check, test, branch, source, merge->block, phi, arm))
                return false;
        } else if (first && !is_same_value(check, first, arm) &&
                   !mirrors_extreme(check, test, first, arm) &&
                   !mirrors_extreme(check, test, arm, first)) {
            return false;
        }
        first = arm;
    }
    return true;
}

static bool check_store(ReductionCheck *check, ValueId id)
{
    const Value *store = graph_value(check->graph, id);
    const Value *source = graph_value(check->graph, check->closure->source);
    ValueId address = store->arguments[ACCESS_ADDRESS];
    g_array_append_val(check->closure->stores, id);
    if (closure_has(check->closure, address) ||
        closure_has(check->closure, store->arguments[ACCESS_EXTENT]))
        return false;
    if (source->op.opcode == OP_LOAD)
        return store->op.size == source->op.size && is_same_address(check, store, source);
    Linear place = instance_form(check->instance, address, store->block);
    return !instance_form_varies(check->instance, &place, check->closure->loop);
}

/* The branch must choose between the running value and its candidate, and decide nothing else. */
static bool check_branch(ReductionCheck *check, const Value *test, int branch)
{
    Instance *instance = check->instance;
    const LoopForest *forest = instance->forest;
    const FlowGraph *flow = &instance->inlined->flow;
    int join = instance->inlined->join[branch], own_loop = forest->loop_of[branch];
    for (int edge = flow->first[branch]; edge < flow->first[branch + 1]; edge++)
        if (!loop_contains(forest, own_loop, flow->targets[edge]))
            return false;
    int end = forest->loops[own_loop].end;
    if (join != NO_BLOCK && forest->position[join] > forest->position[branch])
        end = MIN(end, forest->position[join] + 1);
    for (int i = forest->position[branch] + 1; i < end; i++) {
        int block = forest->order[i];
        bool is_controlled = block != join && node_dominates(forest, branch, block);
        IndexRange values = check->graph->blocks[block].values;
        for (ValueId id = values.begin; id < values.end; id++) {
            const Value *value = graph_value(check->graph, id);
            if (!dataflow_has(check->closure->dataflow, id, USE_NEEDED))
                continue;
            if (value->op.opcode == OP_PHI && !check_merge(check, test, branch, id))
                return false;
            if (is_controlled && dataflow_is_ordered(check->closure->dataflow, id))
                return false;
            if (is_controlled && value->op.opcode == OP_STORE &&
                !(check_store(check, id) && check_replacement(check, test, branch, block, NO_BLOCK,
                                                              id, value->arguments[ACCESS_VALUE])))
                return false;
        }
    }
    return true;
}

static bool check_test(ReductionCheck *check, ValueId id, const Value *test)
{
    const FlowGraph *users = &check->graph->users;
    for (int edge = users->first[id]; edge < users->first[id + 1]; edge++) {
        const Value *user = graph_value(check->graph, users->targets[edge]);
        if (closure_has(check->closure, users->targets[edge]) &&
            (user->op.opcode != OP_SELECT || user->arguments[0] != id))
            return false;
    }
    int branch = check->closure->dataflow->decides[id - check->instance->values.begin];
    return !branch || check_branch(check, test, branch);
}

static bool moves_lanes(const Graph *graph, ValueId id)
{
    Opcode opcode = graph_value(graph, graph_strip_copies(graph, id))->op.opcode;
    return opcode == OP_EXTRACT || opcode == OP_SHUFFLE || opcode == OP_CONCAT;
}

static bool check_operator(ReductionCheck *check, ValueId id, const Value *value)
{
    Opcode opcode = value->op.opcode;
    bool in_first = closure_has(check->closure, value->arguments[0]);
    bool in_second = closure_has(check->closure, value->arguments[1]);
    if (opcode == OP_FLOAT_MUL_ADD || opcode == OP_FLOAT_NEG_MUL_ADD)
        return !in_first && !in_second && applies(check, id, REDUCTION_SUM);
    if (in_second && (opcode == OP_SUB || opcode == OP_FLOAT_SUB || opcode == OP_FLOAT_DIV))
        return false;
    ReductionKind kind = opcode == OP_FLOAT_DIV ? REDUCTION_PRODUCT : reduction_of_opcode(opcode);
    bool may_repeat = kind == REDUCTION_MIN || kind == REDUCTION_MAX || kind == REDUCTION_AND ||
                      kind == REDUCTION_OR;
    /* After a vector loop, the lanes of one total are folded together. */
    if (in_first && in_second && !may_repeat && !moves_lanes(check->graph, value->arguments[0]) &&
        !moves_lanes(check->graph, value->arguments[1]))
        return false;
    return applies(check, id, kind);
}

/* Whether nothing in the loop reads a header phi, other than to pass it on unchanged. */
static bool is_only_read_after(const ReductionCheck *check, ValueId phi)
{
    const Dataflow *dataflow = check->closure->dataflow;
    g_auto(Closure) passed;
    bool is_read = !closure_init(&passed, check->closure->dataflow, check->closure->loop, phi);
    for (guint i = 0; i < passed.members->len; i++) {
        ValueId id = g_array_index(passed.members, ValueId, i);
        Opcode opcode = graph_value(check->graph, id)->op.opcode;
        /* Two totals may share a vector register in an inner loop. */
        if (opcode == OP_CONCAT && closure_has(check->closure, id))
            return true;
        is_read |= opcode != OP_PHI || dataflow->decides[id - check->instance->values.begin] ||
                   (i > 0 && graph_phi_loop(check->graph, id) == check->closure->loop);
    }
    return !is_read;
}

/* The upper part of an integer, other than to keep it while the lower part is written. */
static bool takes_bit_field(const ReductionCheck *check, ValueId id)
{
    const Graph *graph = check->graph;
    const Value *whole = graph_value(graph, graph_value(graph, id)->arguments[0]);
    bool is_field = false;
    for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++)
        is_field |= graph_value(graph, graph->users.targets[edge])->op.opcode != OP_CONCAT;
    return is_field && !value_is_vector(whole) &&
           (whole->op.opcode == OP_ADD || whole->op.opcode == OP_SUB || whole->op.opcode == OP_MUL);
}

/* Whether the running value is cut shorter than the sum that the loop leaves. */
static bool is_truncated(const Closure *closure, const Graph *graph)
{
    if (graph_value(graph, closure->source)->op.opcode != OP_PHI)
        return false;
    const Value *last = graph_value(graph, phi_argument(graph, closure->source, PHI_NEXT));
    for (guint i = 1; last->op.opcode == OP_ADD && i < closure->members->len; i++) {
        const Value *member = graph_value(graph, g_array_index(closure->members, ValueId, i));
        if (member->op.opcode == OP_COPY && member->op.size < last->op.size &&
            !value_is_vector(last))
            return true;
    }
    return false;
}

static bool check_member(ReductionCheck *check, ValueId id)
{
    const Value *value = graph_value(check->graph, id);
    if (is_test(value))
        return check_test(check, id, value);
    if (check->closure->dataflow->decides[id - check->instance->values.begin])
        return false;
    switch (value->op.opcode) {
    case OP_PHI:
        return graph_phi_loop(check->graph, id) != check->closure->loop ||
               is_only_read_after(check, id);
    case OP_INPUT:
    case OP_COPY:
    case OP_SIGN_EXTEND:
    case OP_FLOAT_TO_FLOAT:
        return true;
    case OP_EXTRACT:
        return !check->is_vector && !takes_bit_field(check, id);
    case OP_CONCAT:
    case OP_SHUFFLE:
    case OP_BROADCAST:
        return !check->is_vector;
    case OP_SELECT:
        return check_select(check, id, value);
    case OP_STORE:
        return check_store(check, id);
    case OP_LOAD:
        return !closure_has(check->closure, value->arguments[ACCESS_ADDRESS]) &&
               !closure_has(check->closure, value->arguments[ACCESS_EXTENT]);
    default:
        return !value->is_listed && check_operator(check, id, value);
    }
}

/* A merge with an arm that lacks the running value would restart the reduction, unless the
 * comparison of a minimum or maximum chooses that arm. */
static bool keeps_running_value(const ReductionCheck *check, ValueId id)
{
    const Value *value = graph_value(check->graph, id);
    if (g_hash_table_contains(check->guarded, GINT_TO_POINTER(id)))
        return check->kind == REDUCTION_MIN || check->kind == REDUCTION_MAX;
    if (value->op.opcode != OP_PHI || graph_phi_loop(check->graph, id) == check->closure->loop)
        return true;
    for (int i = 0; i < value->list.count; i++) {
        ValueId arm = dataflow_argument(check->closure->dataflow, id, i);
        if (arm && !closure_has(check->closure, arm))
            return false;
    }
    return true;
}

/* Checks only the members that `id` depends on, since a scratch register may hold the total on one
 * path and anything on another. */
static bool is_never_dropped(const ReductionCheck *check, ValueId id, GHashTable *seen)
{
    if (id == check->closure->source || !g_hash_table_add(seen, GINT_TO_POINTER(id)))
        return true;
    int count;
    const ValueId *arguments = value_arguments(check->graph, graph_value(check->graph, id), &count);
    for (int i = 0; i < count; i++)
        if (closure_has(check->closure, arguments[i]) &&
            !is_never_dropped(check, arguments[i], seen))
            return false;
    return keeps_running_value(check, id);
}

/* Whether the running value is a vector. Its lanes may then not be shuffled, since each could be
 * another variable of the source. */
static bool carries_vector(const Closure *closure)
{
    const Graph *graph = closure->dataflow->instance->graph;
    ValueId id = closure->source;
    for (int i = 0; i < 4 && graph_value(graph, id)->op.opcode == OP_PHI; i++)
        id = phi_argument(graph, id, graph_value(graph, id)->list.count - 1);
    const Value *last = graph_value(graph, id);
    if (!value_is_vector(last) || last->op.opcode == OP_PHI)
        return false;
    /* An outer loop's scalar total may come out of an inner loop's vector by a packed step. */
    for (guint i = 1; i < closure->members->len; i++)
        if (graph_phi_loop(graph, g_array_index(closure->members, ValueId, i)) > closure->loop)
            return false;
    return true;
}

static bool reloads_total(ReductionCheck *check, ValueId load)
{
    const GArray *stores = check->closure->stores;
    for (guint i = 0; i < stores->len; i++)
        if (!is_same_address(check, graph_value(check->graph, load),
                             graph_value(check->graph, g_array_index(stores, ValueId, i))))
            return false;
    return stores->len > 0;
}

ReductionKind reduction_of(Closure *closure)
{
    Instance *instance = closure->dataflow->instance;
    g_autoptr(GHashTable) guarded = g_hash_table_new(NULL, NULL);
    ReductionCheck check = {closure,        instance, instance->graph, carries_vector(closure),
                            REDUCTION_NONE, guarded};
    if (closure->dataflow->decides[closure->source - instance->values.begin] ||
        is_truncated(closure, check.graph))
        return REDUCTION_NONE;
    for (guint i = 1; i < closure->members->len; i++)
        if (!check_member(&check, g_array_index(closure->members, ValueId, i)))
            return REDUCTION_NONE;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    bool keeps =
        graph_value(check.graph, closure->source)->op.opcode != OP_PHI ||
        is_never_dropped(&check, phi_argument(check.graph, closure->source, PHI_NEXT), seen);
    for (guint i = 0; i < closure->stores->len; i++)
        keeps = keeps && is_never_dropped(&check, g_array_index(closure->stores, ValueId, i), seen);
    for (guint i = 0; i < closure->reloads->len; i++)
        keeps = keeps && reloads_total(&check, g_array_index(closure->reloads, ValueId, i));
    return keeps ? check.kind : REDUCTION_NONE;
}

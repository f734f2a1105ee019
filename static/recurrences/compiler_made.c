/* Recognises the carried values that a compiler introduces, by strength reduction, predictive
 * commoning or loop rotation. Their machine code can be the same as that of a dependence in the
 * source, so a value counts as the compiler's only where the debug information shows that no source
 * variable holds it. */
#include "static/recurrences/finder.h"

#include <math.h>

/* Whether a value is computed from induction variables and invariants. */
static bool is_from_counters(Finder *finder, ValueId id, int loop, int depth)
{
    const Value *value = graph_value(finder->graph, id);
    if (id == NO_VALUE || is_invariant(finder, id, loop))
        return true;
    if (graph_phi_loop(finder->graph, id) == loop)
        return instance_induction(finder->instance, id)->is_induction;
    int count;
    const ValueId *arguments = value_arguments(finder->graph, value, &count);
    if (depth == 0 || !instance_is_function(finder->instance, id) || value->op.opcode == OP_LOAD ||
        count == 0 || !arguments[0])
        return false;
    for (int i = 0; i < count; i++)
        if (!is_from_counters(finder, arguments[i], loop, depth - 1))
            return false;
    return true;
}

/* Strength reduction turns i * i into a sum of a growing step. */
static bool is_polynomial(Finder *finder, ValueId phi, int loop)
{
    Linear step = instance_form(finder->instance, phi_argument(finder->graph, phi, PHI_NEXT),
                                graph_value(finder->graph, phi)->block);
    if (linear_take(&step, phi) != 1)
        return false;
    for (int i = 0; i < step.count; i++)
        if (!is_invariant(finder, step.atoms[i], loop) &&
            (graph_phi_loop(finder->graph, step.atoms[i]) != loop ||
             !instance_induction(finder->instance, step.atoms[i])->is_induction))
            return false;
    return true;
}

static bool is_same_array(const Graph *graph, const Value *left, const Value *right)
{
    enum { NEARBY = 1 << 16 };
    Origin a = graph->origins[left->arguments[ACCESS_ADDRESS]],
           b = graph->origins[right->arguments[ACCESS_ADDRESS]];
    return a.kind == b.kind && a.root == b.root && llabs(a.low - b.low) < NEARBY;
}

/* Whether a value was loaded from the same array as `load`, or stored there, which lets the
 * compiler skip loading it. */
static bool comes_from_array(const Graph *graph, ValueId id, const Value *load)
{
    bool is_found = graph_value(graph, id)->op.opcode == OP_LOAD &&
                    is_same_array(graph, graph_value(graph, id), load);
    for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++) {
        const Value *user = graph_value(graph, graph->users.targets[edge]);
        is_found |= user->op.opcode == OP_STORE && user->arguments[ACCESS_VALUE] == id &&
                    is_same_array(graph, user, load);
    }
    return is_found;
}

static bool always_comes_from_array(const Graph *graph, ValueId id, const Value *load, int depth)
{
    id = graph_strip_lane_moves(graph, id);
    const Value *value = graph_value(graph, id);
    bool merges = value->op.opcode == OP_PHI;
    for (int i = 0; merges && depth > 0 && i < value->list.count; i++)
        merges = always_comes_from_array(graph, phi_argument(graph, id, i), load, depth - 1);
    return merges || comes_from_array(graph, id, load);
}

/* Recognises predictive commoning: `first` and `next` are the same computation on loads from an
 * array that the loop does not write. */
static bool repeats_start(Finder *finder, ValueId first, ValueId next, int loop, int depth)
{
    const Graph *graph = finder->graph;
    first = graph_strip_lane_moves(graph, first);
    next = graph_strip_lane_moves(graph, next);
    const Value *start = graph_value(graph, first), *step = graph_value(graph, next);
    if (first == next || depth == 0)
        return first == next;
    if (graph_phi_loop(graph, next) == loop)
        return repeats_start(finder, first, phi_argument(graph, next, PHI_NEXT), loop, depth - 1);
    if (step->op.opcode == OP_LOAD) {
        const AccessSite *site = site_of(finder, next);
        if (site && site->found.may_be_written)
            return false;
        return always_comes_from_array(graph, first, step, 3);
    }
    if (start->op.opcode != step->op.opcode || step->is_listed || !step->arguments[0])
        return false;
    for (int swapped = 0; swapped < 2; swapped++)
        if (repeats_start(finder, start->arguments[swapped], step->arguments[0], loop, depth - 1) &&
            repeats_start(finder, start->arguments[!swapped], step->arguments[1], loop,
                          depth - 1) &&
            repeats_start(finder, start->arguments[2], step->arguments[2], loop, depth - 1))
            return true;
    return false;
}

/* LLVM keeps (double)i as a second counter, which adds a whole number and so stays exact. */
static bool is_converted_counter(const Graph *graph, ValueId phi)
{
    const Value *next =
        graph_value(graph, graph_strip_copies(graph, phi_argument(graph, phi, PHI_NEXT)));
    if (next->op.opcode != OP_FLOAT_ADD || next->op.size != sizeof(double) ||
        next->arguments[0] != phi)
        return false;
    const Value *step = graph_value(graph, next->arguments[1]);
    Origin place = graph->origins[step->arguments[ACCESS_ADDRESS]];
    size_t available = 0;
    const uint8_t *bytes =
        step->op.opcode == OP_LOAD && step->block == 0
            ? binary_bytes(graph_origin_binary(graph, place), place.low, &available)
            : NULL;
    double amount;
    if (available < sizeof amount)
        return false;
    memcpy(&amount, bytes, sizeof amount);
    return amount == rint(amount);
}

/* A masked load merges into its register's old lanes. Where those were never initialised, the
 * program cannot depend on them. */
static bool is_unset_vector(const Graph *graph, ValueId phi)
{
    ValueId first = phi_argument(graph, phi, PHI_INITIAL);
    bool is_merged = false;
    for (int edge = graph->users.first[phi]; edge < graph->users.first[phi + 1]; edge++) {
        const Value *user = graph_value(graph, graph->users.targets[edge]);
        bool merges =
            user->op.opcode == OP_SELECT && user->op.size > 16 && user->arguments[2] == phi;
        if (!merges && user->op.opcode != OP_PHI)
            return false;
        is_merged |= merges;
    }
    return is_merged &&
           (first == graph->undefined || graph_value(graph, first)->op.opcode == OP_INPUT);
}

/* A member of a record has no name of its own while a register holds it. */
static bool starts_from_record(const Graph *graph, ValueId first)
{
    const Value *load = graph_value(graph, graph_strip_lane_moves(graph, first));
    return load->op.opcode == OP_LOAD &&
           graph->origins[load->arguments[ACCESS_ADDRESS]].kind == ORIGIN_POINTER;
}

/* Whether later code stores a value at a place that no loop moves. */
static bool ends_in_record(const Finder *finder, ValueId id, int depth)
{
    const Graph *graph = finder->graph;
    for (int edge = graph->users.first[id]; edge < graph->users.first[id + 1]; edge++) {
        ValueId user = graph->users.targets[edge];
        const Value *value = graph_value(graph, user);
        int64_t offset;
        if (value->op.opcode == OP_STORE && value->arguments[ACCESS_VALUE] == id) {
            ValueId base = graph_split_offset(graph, value->arguments[ACCESS_ADDRESS], &offset);
            if (graph_value(graph, base)->op.opcode == OP_INPUT &&
                graph->origins[base].kind == ORIGIN_POINTER)
                return true;
        } else if (depth > 0 && !range_contains(finder->instance->values, user) &&
                   (value->op.opcode == OP_PHI || graph_strip_lane_moves(graph, user) != user) &&
                   ends_in_record(finder,
                                  graph_phi_loop(graph, user) == NO_LOOP
                                      ? user
                                      : phi_argument(graph, user, PHI_NEXT),
                                  depth - 1)) {
            return true;
        }
    }
    return false;
}

bool is_compilers_own(Finder *finder, ValueId phi, int loop)
{
    ValueId first = phi_argument(finder->graph, phi, PHI_INITIAL),
            next = phi_argument(finder->graph, phi, PHI_NEXT);
    if (is_unset_vector(finder->graph, phi))
        return true;
    if (is_polynomial(finder, phi, loop) || is_converted_counter(finder->graph, phi) ||
        is_from_counters(finder, next, loop, 8))
        return !may_be_source_variable(finder, phi) && !starts_from_record(finder->graph, first);
    return repeats_start(finder, first, next, loop, 6) && !ends_in_record(finder, next, 6) &&
           !(may_be_source_variable(finder, phi) &&
             carried_is_named_before(finder->graph, phi, finder->statement));
}

static bool is_after_test(const Finder *finder, ValueId id)
{
    int test = instance_trips(finder->instance, finder->instance->loop)->exit_block;
    int block = graph_value(finder->graph, id)->block;
    return range_contains(finder->instance->values, id) && block != test &&
           node_dominates(finder->instance->forest, test, block);
}

/* gcc may start a loop half-way through its body. The source's iterations then run from one exit
 * test to the next, and what only crosses the header stays within one of them. That holds if no
 * data, in a register or through memory, crosses the test. */
bool only_crosses_header(const Finder *finder, ValueId phi)
{
    Instance *instance = finder->instance;
    const FlowGraph *users = &finder->graph->users;
    if (graph_phi_loop(finder->graph, phi) != instance->loop ||
        instance_trips(instance, instance->loop)->exit_block == NO_BLOCK ||
        !is_after_test(finder, phi_argument(finder->graph, phi, PHI_NEXT)))
        return false;
    for (ValueId id = instance->values.begin; id < instance->values.end; id++) {
        if (is_after_test(finder, id) || !dataflow_has(finder->dataflow, id, USE_FROM_DATA))
            continue;
        for (int edge = users->first[id]; edge < users->first[id + 1]; edge++)
            if (is_after_test(finder, users->targets[edge]) &&
                dataflow_has(finder->dataflow, users->targets[edge], USE_NEEDED))
                return false;
    }
    for (int i = 0; i < (int)finder->sites->len; i++) {
        const AccessSite *early = site_at(finder->sites, i);
        for (int j = 0;
             early->value && !is_after_test(finder, early->value) && j < (int)finder->sites->len;
             j++) {
            const AccessSite *late = site_at(finder->sites, j);
            if (is_after_test(finder, late->value) && (early->is_write || late->is_write) &&
                sites_share_object(finder->graph, early, late))
                return false;
        }
    }
    return true;
}

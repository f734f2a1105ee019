/* Finds induction variables: header phis whose next value is their own plus a loop-invariant linear
 * form. With a sample, it works out their starts from their present values.
 *
 * Needs linear forms. Geometric and polynomial sequences, and vectors of counters, are not found
 * here. */
#include "static/loops/instance.h"

enum { MAX_REWIND_BITS = 40 };

static bool is_narrow(const Instance *instance, ValueId phi)
{
    const Graph *graph = instance->graph;
    ValueId next = phi_argument(graph, phi, PHI_NEXT);
    for (int i = 0; i < 4 && graph_value(graph, next)->op.opcode == OP_PHI; i++)
        next = phi_argument(graph, next, graph_value(graph, next)->list.count - 1);
    return graph_value(graph, phi)->op.size == 4 || graph_value(graph, next)->op.size == 4;
}

static int64_t as_counter(const Instance *instance, ValueId phi, uint64_t bits)
{
    return sign_extend_from(bits, is_narrow(instance, phi) ? 4 : 8);
}

/* A copy of another induction variable, one iteration behind: j in `j = i; i++`. */
static bool follows_induction(Instance *instance, ValueId phi, Linear next, Induction *induction)
{
    int loop = instance_loop_of(instance, phi);
    Linear expected_start = next;
    induction->step = linear_constant(0);
    for (int i = 0; i < next.count; i++) {
        if (!instance_atom_varies(instance, next.atoms[i], loop))
            continue;
        if (graph_phi_loop(instance->graph, next.atoms[i]) != loop)
            return false;
        const Induction *leader = instance_induction(instance, next.atoms[i]);
        int64_t factor = linear_take(&expected_start, next.atoms[i]);
        if (!leader->is_induction || !linear_add(&induction->step, &leader->step, factor) ||
            !linear_add(&expected_start, &leader->start, factor))
            return false;
    }
    if (!linear_add(&expected_start, &induction->step, -1))
        return false;
    if (linear_equal(&expected_start, &induction->start))
        return true;
    /* A sample may have given one start as a number and not the other; then ask without it. */
    if (!instance->binding)
        return false;
    Instance *unbound = instance_new(instance->graph, loop, NULL, instance->unstable);
    bool follows = instance_induction(unbound, phi)->is_induction;
    instance_free(unbound);
    if (follows)
        induction->start = expected_start;
    return follows;
}

/* Rust's inclusive range adds the result of its own exit test, so as not to overflow. */
static bool holds_on_back_edge(const Instance *instance, int loop, ValueId id)
{
    const Value *test = graph_value(instance->graph, id);
    const FlowGraph *flow = &instance->inlined->flow;
    if (test->op.opcode != OP_COMPARE)
        return false;
    for (int block = inlined_latch(instance->inlined, loop);
         loop_contains(instance->forest, loop, block); block = instance->forest->dominator[block]) {
        const Value *exit = graph_value(instance->graph, instance->graph->blocks[block].decider);
        if (exit->op.opcode != OP_COMPARE ||
            memcmp(exit->arguments, test->arguments, sizeof test->arguments) != 0)
            continue;
        bool stays_if_taken =
            loop_contains(instance->forest, loop, flow->targets[flow->first[block]]);
        if (stays_if_taken !=
                loop_contains(instance->forest, loop, flow->targets[flow->first[block] + 1]) &&
            test->op.condition ==
                (stays_if_taken ? exit->op.condition : condition_negated(exit->op.condition)))
            return true;
    }
    return false;
}

/* For min(size, left), where the loop takes that from `left` and ends when none is: the size, which
 * is what every iteration but the last gets. Otherwise NO_VALUE. */
static ValueId whole_chunk(const Instance *instance, int loop, ValueId id)
{
    const Graph *graph = instance->graph;
    const Value *choice = graph_value(graph, id);
    if (!graph_is_minimum(graph, id))
        return NO_VALUE;
    int side = graph_phi_loop(graph, choice->arguments[1]) == loop ? 1 : 2;
    ValueId left = choice->arguments[side];
    if (graph_phi_loop(graph, left) != loop)
        return NO_VALUE;
    ValueId next = phi_argument(graph, left, PHI_NEXT);
    const Value *rest = graph_value(graph, next);
    int tested = instance->forest->dominator[inlined_latch(instance->inlined, loop)];
    const Value *test = graph_value(graph, graph->blocks[tested].decider);
    int64_t limit;
    bool ends_at_none = test->op.opcode == OP_COMPARE &&
                        test->op.condition <= CONDITION_NOT_EQUAL &&
                        ((test->arguments[0] == next &&
                          graph_constant(graph, test->arguments[1], &limit) && limit == 0) ||
                         (test->arguments[0] == left && test->arguments[1] == id));
    return ends_at_none && rest->op.opcode == OP_SUB && rest->arguments[0] == left &&
                   rest->arguments[1] == id
               ? choice->arguments[3 - side]
               : NO_VALUE;
}

const Induction *instance_induction(Instance *instance, ValueId phi)
{
    static const Induction none = {0};
    if (!instance_is_settled(instance, instance_loop_of(instance, phi)))
        return &none;
    Induction *known = g_hash_table_lookup(instance->inductions, GINT_TO_POINTER(phi));
    if (known)
        return known;
    known = g_new0(Induction, 1);
    g_hash_table_insert(instance->inductions, GINT_TO_POINTER(phi), known);
    const Graph *graph = instance->graph;
    int header = graph_value(graph, phi)->block, loop = instance->forest->loop_of[header];
    Induction induction = {
        .start = instance_form(instance, phi_argument(graph, phi, PHI_INITIAL), header),
        .step = instance_form(instance, phi_argument(graph, phi, PHI_NEXT), header),
    };
    if (!induction.start.count)
        induction.start.constant = as_counter(instance, phi, induction.start.constant);
    int64_t own_factor = linear_take(&induction.step, phi);
    ValueId chunk =
        induction.step.count == 1 ? whole_chunk(instance, loop, induction.step.atoms[0]) : NO_VALUE;
    if (chunk) {
        Linear size = instance_form(instance, chunk, header);
        linear_add(&induction.step, &size, linear_take(&induction.step, induction.step.atoms[0]));
    }
    if (induction.step.count == 1 && holds_on_back_edge(instance, loop, induction.step.atoms[0]))
        induction.step = linear_constant(induction.step.constant + induction.step.factors[0]);
    if (!instance_block_is_live(instance, inlined_latch(instance->inlined, loop))) {
        induction.step = linear_constant(0);
        induction.is_induction = true;
    } else if (own_factor == 1) {
        induction.is_induction = !instance_form_varies(instance, &induction.step, loop);
    } else if (own_factor == 0) {
        induction.is_induction = follows_induction(instance, phi, induction.step, &induction);
    }
    *known = induction;
    return known;
}

typedef struct {
    ValueId phi;
    Induction *induction;
    Linear start; /* as the code gives it */
    bool is_seen;
    int64_t current;
} InductionProgress;

/* How many iterations an induction variable says have run, or -1. */
static int64_t iterations_run(Instance *instance, const InductionProgress *progress, bool may_guess)
{
    const Induction *induction = progress->induction;
    int64_t start = induction->start.constant, step = induction->step.constant;
    uint64_t bits;
    if (!progress->is_seen || step == 0)
        return -1;
    if (induction->start.count) {
        ValueId initial = phi_argument(instance->graph, progress->phi, PHI_INITIAL);
        if (!may_guess ||
            !binding_evaluate(instance->binding, initial, EVALUATE_BY_GUESSING, &bits))
            return -1;
        start = as_counter(instance, progress->phi, bits);
    }
    __int128 distance = (__int128)progress->current - start, count = distance / step;
    /* A guessed start that equals the present value was probably read from the variable itself, and
     * is rejected. */
    return distance % step == 0 && count >= (induction->start.count > 0) &&
                   count >> MAX_REWIND_BITS == 0
               ? (int64_t)count
               : -1;
}

/* An induction variable's value at the sample. A register may hold only a later phi of it, whose
 * other arms were pruned. */
static bool find_current(Instance *instance, ValueId phi, uint64_t *bits)
{
    if (binding_evaluate(instance->binding, phi, EVALUATE_EXACTLY, bits))
        return true;
    ValueId id;
    for (int i = 0; (id = binding_fact(instance->binding, i, bits)); i++) {
        if (!range_contains(instance->values, id) ||
            graph_value(instance->graph, id)->op.opcode != OP_PHI)
            continue;
        Linear form = instance_form(instance, id, graph_value(instance->graph, id)->block);
        *bits -= form.constant;
        if (form.count == 1 && form.atoms[0] == phi && form.factors[0] == 1)
            return true;
    }
    return false;
}

static void set_starts(Instance *instance, const GArray *all, int64_t run, bool is_partial)
{
    instance->sampled_iteration = is_partial ? 0 : run;
    instance->is_partial = is_partial;
    for (guint i = 0; i < all->len; i++) {
        const InductionProgress *progress = &g_array_index(all, InductionProgress, i);
        Induction *induction = progress->induction;
        uint64_t bits, travelled = (uint64_t)induction->step.constant * MAX(run, 0);
        if (progress->is_seen && (progress->start.count || is_partial))
            induction->start = linear_constant((int64_t)(progress->current - travelled));
        else if (is_partial && induction->step.constant)
            induction->start = linear_atom(instance->graph->undefined);
        else if (progress->start.count &&
                 binding_evaluate(instance->binding,
                                  phi_argument(instance->graph, progress->phi, PHI_INITIAL),
                                  EVALUATE_BY_RELOADING, &bits))
            induction->start = linear_constant(as_counter(instance, progress->phi, bits));
        else
            induction->start = progress->start;
    }
}

/* A pointer that runs from p to p + n has overwritten p, but n alone gives the trip count. */
static int64_t last_without_start(const Instance *instance)
{
    Instance *unbound = instance_new(instance->graph, instance->loop, NULL, instance->unstable);
    Trips trips = *instance_trips(unbound, instance->loop);
    instance_free(unbound);
    Linear sum = linear_constant(trips.numerator.constant);
    for (int i = 0; trips.is_counted && i < trips.numerator.count; i++) {
        uint64_t bits;
        if (!binding_evaluate(instance->binding, trips.numerator.atoms[i], EVALUATE_BY_RELOADING,
                              &bits))
            return -1;
        Linear value = linear_constant((int64_t)bits);
        linear_add(&sum, &value, trips.numerator.factors[i]);
    }
    return trips.is_counted && sum.constant >= 0 ? sum.constant / trips.divisor : -1;
}

void instance_rewind(Instance *instance)
{
    const Graph *graph = instance->graph;
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(InductionProgress));
    bool lacks_start = false;
    for (ValueId phi = instance->values.begin; phi < instance->values.end; phi++) {
        if (graph_phi_loop(graph, phi) != instance->loop)
            break;
        if (!graph_value(graph, phi)->is_live)
            continue;
        InductionProgress progress = {.phi = phi,
                                      .induction = (Induction *)instance_induction(instance, phi)};
        progress.start = progress.induction->start;
        uint64_t bits = 0;
        if (!progress.induction->is_induction || progress.induction->step.count)
            continue;
        progress.is_seen = find_current(instance, phi, &bits);
        progress.current = as_counter(instance, phi, bits);
        lacks_start |= progress.is_seen && progress.induction->start.count &&
                       progress.induction->step.constant;
        g_array_append_val(all, progress);
    }
    int64_t run = -1;
    for (int may_guess = 0; may_guess < 2; may_guess++)
        for (guint i = 0; i < all->len && run < 0; i++)
            run = iterations_run(instance, &g_array_index(all, InductionProgress, i), may_guess);
    set_starts(instance, all, run, run < 0 && lacks_start);
    if (!instance->is_partial)
        return;
    const Trips *rest = instance_trips(instance, instance->loop);
    int64_t last = last_without_start(instance);
    if (rest->is_counted && !rest->numerator.count && last >= rest->last_bound &&
        last < UNBOUNDED) {
        run = last - rest->last_bound;
        memset(instance->trips, 0, instance->forest->loop_count * sizeof(Trips));
        set_starts(instance, all, run, false);
    }
}

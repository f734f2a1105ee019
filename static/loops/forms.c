/* Writes each integer value as a linear form, in the manner of scalar evolution, and bounds it by
 * interval arithmetic. Whatever is not linear becomes an atom. After an inner loop, its induction
 * variables are replaced by their final values.
 *
 * 32-bit arithmetic is taken not to wrap. A load from an invariant address is taken to be
 * invariant, unless the Instance lists it as unstable. */
#include "static/loops/instance.h"

enum { MAX_RANGE_DEPTH = 6 };

static int depth_of(const Instance *instance, int loop)
{
    return loop == NO_LOOP ? 0 : instance->forest->loops[loop].depth;
}

static int variation_of(Instance *instance, Atom atom);

/* The deepest loop around a block in which a value changes. */
static int variation_seen_from(Instance *instance, ValueId id, int block)
{
    int deepest = NO_LOOP;
    if (!range_contains(instance->values, id))
        return deepest;
    Linear form = instance_form(instance, id, block);
    for (int i = 0; i < form.count; i++) {
        int loop = variation_of(instance, form.atoms[i]);
        while (!loop_contains(instance->forest, loop, block))
            loop = instance->forest->loops[loop].parent;
        if (depth_of(instance, loop) > depth_of(instance, deepest))
            deepest = loop;
    }
    return deepest;
}

bool instance_is_function(const Instance *instance, ValueId id)
{
    const Value *value = graph_value(instance->graph, id);
    switch (value->op.opcode) {
    case OP_LOAD:
        return !instance->unstable ||
               !g_hash_table_contains(instance->unstable, GINT_TO_POINTER(id));
    case OP_CALL: {
        const LibraryRoutine *routine =
            instance->inlined->blocks[value->block].call->callee.routine;
        return routine && routine->kind == ROUTINE_PURE;
    }
    case OP_PHI:
    case OP_INPUT:
    case OP_ALLOCATE:
    case OP_ORDERED:
    case OP_UNKNOWN:
        return false;
    default:
        return true;
    }
}

static int variation_of(Instance *instance, Atom atom)
{
    if (atom < 0)
        return counter_loop(atom);
    if (!range_contains(instance->values, atom))
        return NO_LOOP;
    ValueFacts *facts = instance_facts(instance, atom);
    if (facts->varies_in)
        return facts->varies_in - 2;
    const Value *value = graph_value(instance->graph, atom);
    int own = instance_loop_of(instance, atom), deepest = own, count;
    if (instance_is_function(instance, atom)) {
        const ValueId *arguments = value_arguments(instance->graph, value, &count);
        deepest = NO_LOOP;
        for (int i = 0; i < count && deepest != own; i++) {
            int loop = variation_seen_from(instance, arguments[i], value->block);
            if (depth_of(instance, loop) > depth_of(instance, deepest))
                deepest = loop;
        }
    }
    facts->is_assumed_stable = value->op.opcode == OP_LOAD && deepest != own;
    facts->varies_in = deepest + 2;
    return deepest;
}

bool instance_atom_varies(Instance *instance, Atom atom, int loop)
{
    return instance_has_loop(instance, loop, variation_of(instance, atom));
}

bool instance_form_varies(Instance *instance, const Linear *form, int loop)
{
    for (int i = 0; i < form->count; i++)
        if (instance_atom_varies(instance, form->atoms[i], loop))
            return true;
    return false;
}

static Linear form_of_load(Instance *instance, ValueId id, const Value *load)
{
    if (load->op.size == 0 || load->op.size > 8 || variation_of(instance, id) != NO_LOOP)
        return linear_atom(id);
    Linear address = instance_form(instance, load->arguments[ACCESS_ADDRESS], load->block);
    uint64_t bits;
    if (instance->binding &&
        (binding_value(instance->binding, id, &bits) ||
         (!address.count &&
          memory_read(binding_memory(instance->binding), address.constant, load->op.size, &bits))))
        return linear_constant((int64_t)bits);
    gpointer key = GSIZE_TO_POINTER(linear_digest(&address, load->op.size));
    if (!g_hash_table_contains(instance->stable_loads, key))
        g_hash_table_insert(instance->stable_loads, key, GINT_TO_POINTER(id));
    return linear_atom(GPOINTER_TO_INT(g_hash_table_lookup(instance->stable_loads, key)));
}

static Linear form_of_phi(Instance *instance, ValueId id, const Value *phi)
{
    Linear form = linear_atom(id);
    if (!range_contains(instance->values, id) || graph_phi_loop(instance->graph, id) != NO_LOOP)
        return form;
    for (int i = 0, seen = 0; i < phi->list.count; i++) {
        if (!instance_arm_is_live(instance, id, i))
            continue;
        Linear arriving = instance_form(instance, phi_argument(instance->graph, id, i), phi->block);
        if (seen++ && !linear_equal(&form, &arriving))
            return linear_atom(id);
        form = arriving;
    }
    return form;
}

static bool scale(Linear *result, const Linear *form, int64_t times)
{
    *result = linear_constant(0);
    return linear_add(result, form, times);
}

static bool combine(Operation op, const Linear given[3], Linear *result)
{
    const Linear *left = &given[0], *right = &given[1];
    int count = (int)(right->constant & (op.size == 8 ? 63 : 31));
    *result = *left;
    switch (op.opcode) {
    case OP_COPY:
        return true;
    case OP_SIGN_EXTEND:
        return op.lane == 4;
    case OP_ADD:
    case OP_SUB:
        return linear_add(result, right, op.opcode == OP_ADD ? 1 : -1);
    case OP_MUL:
        if (left->count && right->count)
            return false;
        return left->count ? scale(result, left, right->constant)
                           : scale(result, right, left->constant);
    case OP_SHIFT_LEFT:
        return !right->count && scale(result, left, (int64_t)(UINT64_C(1) << count));
    case OP_SHIFT_RIGHT_SIGNED:
        return !right->count && count < 63 && linear_divide(result, INT64_C(1) << count);
    case OP_XOR:
        if (right->count || sign_extend_from(right->constant, op.size) != -1)
            return false;
        *result = linear_constant(-1);
        return linear_add(result, left, -1);
    default:
        return false;
    }
}

static void keep_low_half(Linear *form)
{
    Linear low = linear_constant(sign_extend_from(form->constant, 4));
    for (int i = 0; i < form->count; i++) {
        Linear term = linear_atom(form->atoms[i]);
        linear_add(&low, &term, sign_extend_from(form->factors[i], 4));
    }
    *form = low;
}

static Linear form_of_operation(Instance *instance, ValueId id, const Value *value)
{
    Linear given[3] = {0}, result;
    uint64_t bits[3] = {0}, folded;
    bool is_constant = true;
    for (int i = 0; i < 3 && value->arguments[i]; i++) {
        given[i] = instance_form(instance, value->arguments[i], value->block);
        bits[i] = given[i].constant;
        is_constant = is_constant && given[i].count == 0;
        if (value->op.opcode == OP_SELECT && i == 0 && is_constant)
            return instance_form(instance, value->arguments[bits[0] ? 1 : 2], value->block);
    }
    if (is_constant && fold_operation(value->op, bits, &folded))
        return linear_constant((int64_t)folded);
    if (value->op.size < 4 || !combine(value->op, given, &result))
        return linear_atom(id);
    if (value->op.size == 4 || value->op.opcode == OP_SIGN_EXTEND)
        keep_low_half(&result);
    if (result.count == 0)
        result.constant = (int64_t)truncate_to(result.constant, value->op.size);
    return result;
}

/* A value that the loop reads is still live, though perhaps in a vector register, which samples
 * lack. */
static bool is_read_inside(const Instance *instance, ValueId id)
{
    const FlowGraph *users = &instance->graph->users;
    for (int edge = users->first[id]; edge < users->first[id + 1]; edge++)
        if (range_contains(instance->values, users->targets[edge]) &&
            graph_phi_loop(instance->graph, users->targets[edge]) != instance->loop)
            return true;
    return false;
}

static Linear compute_form(Instance *instance, ValueId id)
{
    const Value *value = graph_value(instance->graph, id);
    bool is_inside = range_contains(instance->values, id);
    uint64_t bits;
    if (value->op.opcode == OP_CONSTANT)
        return linear_constant((int64_t)value->constant);
    if (!is_inside && instance->binding &&
        (binding_value(instance->binding, id, &bits) ||
         (is_read_inside(instance, id) &&
          binding_evaluate(instance->binding, id, EVALUATE_BY_RELOADING, &bits))))
        return linear_constant((int64_t)bits);
    if (value->op.opcode == OP_PHI)
        return form_of_phi(instance, id, value);
    if (value->op.opcode == OP_LOAD && is_inside)
        return form_of_load(instance, id, value);
    if (value->is_listed || value_is_access(value) || value_is_vector(value) ||
        !value->arguments[0])
        return linear_atom(id);
    return form_of_operation(instance, id, value);
}

static const Linear *own_form(Instance *instance, ValueId id)
{
    bool is_inside = range_contains(instance->values, id);
    const Linear *known = is_inside
                              ? instance_facts(instance, id)->form
                              : g_hash_table_lookup(instance->outer_forms, GINT_TO_POINTER(id));
    if (known)
        return known;
    Linear form = compute_form(instance, id);
    Linear *kept = g_memdup2(&form, sizeof form);
    g_ptr_array_add(instance->allocations, kept);
    if (is_inside)
        instance_facts(instance, id)->form = kept;
    else
        g_hash_table_insert(instance->outer_forms, GINT_TO_POINTER(id), kept);
    return kept;
}

/* An induction variable's value in the last iteration of its loop. */
static bool final_value(Instance *instance, ValueId phi, int loop, Linear *final)
{
    const Induction *induction = instance_induction(instance, phi);
    if (!induction->is_induction)
        return false;
    *final = induction->start;
    if (!induction->step.count && !induction->step.constant)
        return true;
    const Trips *trips = instance_trips(instance, loop);
    if (!trips->is_counted || trips->early_exit != NO_BLOCK)
        return false;
    if (!trips->numerator.count)
        return linear_add(final, &induction->step, trips->last_bound);
    return !induction->step.count &&
           (trips->goes_on == CONDITION_NOT_EQUAL || trips->divisor == 1) &&
           induction->step.constant % trips->divisor == 0 &&
           linear_add(final, &trips->numerator, induction->step.constant / trips->divisor);
}

Linear instance_form(Instance *instance, ValueId id, int block)
{
    Linear form = *own_form(instance, id);
    for (int i = form.count - 1; i >= 0; i--) {
        Atom atom = form.atoms[i];
        if (!range_contains(instance->values, atom))
            continue;
        int loop = graph_phi_loop(instance->graph, atom);
        Linear closed = form, final;
        if (loop == NO_LOOP || loop == instance->loop ||
            loop_contains(instance->forest, loop, block) ||
            !final_value(instance, atom, loop, &final) ||
            !linear_add(&closed, &final, linear_take(&closed, atom)))
            continue;
        form = closed;
        i = form.count;
    }
    return form;
}

Linear instance_resolve(Instance *instance, Linear form)
{
    for (int i = form.count - 1; i >= 0; i--) {
        Atom atom = form.atoms[i];
        if (!range_contains(instance->values, atom) ||
            graph_phi_loop(instance->graph, atom) == NO_LOOP)
            continue;
        const Induction *induction = instance_induction(instance, atom);
        Linear resolved = form,
               counter = linear_atom(counter_atom(instance_loop_of(instance, atom)));
        int64_t factor = linear_take(&resolved, atom);
        if (!induction->is_induction || induction->step.count ||
            !linear_add(&resolved, &induction->start, factor) ||
            !linear_add(&resolved, &counter,
                        (int64_t)((uint64_t)factor * induction->step.constant)))
            continue;
        form = resolved;
        i = form.count;
    }
    return form;
}

static Interval range_of_atom(Instance *instance, Atom atom, int depth);

static Interval range_of_form(Instance *instance, const Linear *form, int depth)
{
    Interval range = interval_add((Interval){0}, (Interval){1, 1}, form->constant);
    for (int i = 0; i < form->count; i++)
        range =
            interval_add(range, range_of_atom(instance, form->atoms[i], depth), form->factors[i]);
    return range;
}

static Interval range_of_value(Instance *instance, ValueId id, int block, int depth)
{
    Linear form = instance_resolve(instance, instance_form(instance, id, block));
    return range_of_form(instance, &form, depth + 1);
}

static Interval range_of_width(int size, bool is_signed)
{
    int64_t count = INT64_C(1) << (8 * MIN(size, 4));
    if (size > 2)
        return INTERVAL_ALL;
    return is_signed ? (Interval){-count / 2, count / 2 - 1} : (Interval){0, count - 1};
}

static Interval range_of_operation(Instance *instance, const Value *value, int depth)
{
    Interval left = range_of_value(instance, value->arguments[0], value->block, depth);
    Interval right = range_of_value(instance, value->arguments[1], value->block, depth);
    Interval widest = range_of_width(value->op.size, false);
    int64_t top = value->op.size < 8 ? (INT64_C(1) << (8 * value->op.size)) - 1 : UNBOUNDED;
    bool is_natural = left.low >= 0 && left.high < top, is_fixed = right.low == right.high;
    switch (value->op.opcode) {
    case OP_AND:
        if (is_natural)
            return (Interval){0, right.low >= 0 ? MIN(left.high, right.high) : left.high};
        return right.low >= 0 && right.high < INT32_MAX ? (Interval){0, right.high} : widest;
    case OP_SHIFT_RIGHT:
    case OP_SHIFT_RIGHT_SIGNED: {
        int count = (int)(right.low & (value->op.size == 8 ? 63 : 31));
        if (is_fixed && is_natural)
            return (Interval){left.low >> count, left.high >> count};
        int bits = 8 * value->op.size - count;
        bool is_small = is_fixed && value->op.opcode == OP_SHIFT_RIGHT && bits > 0 && bits <= 24;
        return is_small ? (Interval){0, (1 << bits) - 1} : widest;
    }
    case OP_REM_UNSIGNED:
    case OP_REM_SIGNED:
        if (right.low <= 0 || right.high >= INT32_MAX)
            return widest;
        return (Interval){is_natural || value->op.opcode == OP_REM_UNSIGNED ? 0 : 1 - right.high,
                          right.high - 1};
    default:
        return widest;
    }
}

static Interval range_of_atom(Instance *instance, Atom atom, int depth)
{
    if (atom < 0)
        return (Interval){0, instance_trips(instance, counter_loop(atom))->last_bound};
    const Value *value = graph_value(instance->graph, atom);
    Interval range = INTERVAL_EMPTY;
    if (depth > MAX_RANGE_DEPTH || value_is_vector(value) ||
        !range_contains(instance->values, atom))
        return range_of_width(value->op.size, false);
    switch (value->op.opcode) {
    case OP_COMPARE:
    case OP_FLOAT_COMPARE:
        return (Interval){0, 1};
    case OP_SIGN_EXTEND:
        return range_of_width(value->op.lane, true);
    case OP_SELECT: {
        Interval first = range_of_value(instance, value->arguments[1], value->block, depth);
        Interval second = range_of_value(instance, value->arguments[2], value->block, depth);
        if (graph_is_minimum(instance->graph, atom) && (first.low >= 0 || second.low >= 0))
            return (Interval){0, MIN(first.low >= 0 ? first.high : UNBOUNDED,
                                     second.low >= 0 ? second.high : UNBOUNDED)};
        return interval_union(first, second);
    }
    case OP_PHI:
        if (graph_phi_loop(instance->graph, atom) != NO_LOOP || value->list.count > 4)
            return INTERVAL_ALL;
        for (int i = 0; i < value->list.count; i++)
            if (instance_arm_is_live(instance, atom, i))
                range = interval_union(range, range_of_value(instance,
                                                             phi_argument(instance->graph, atom, i),
                                                             value->block, depth + 1));
        return range.low <= range.high ? range : INTERVAL_ALL;
    case OP_AND:
    case OP_SHIFT_RIGHT:
    case OP_SHIFT_RIGHT_SIGNED:
    case OP_REM_UNSIGNED:
    case OP_REM_SIGNED:
        return range_of_operation(instance, value, depth);
    default:
        return range_of_width(value->op.size ? value->op.size : 8, false);
    }
}

Interval instance_atom_range(Instance *instance, Atom atom)
{
    return range_of_atom(instance, atom, 0);
}

Interval instance_range(Instance *instance, const Linear *resolved)
{
    return range_of_form(instance, resolved, 0);
}

/* Splits an address into an invariant part, a stride in the loop's own counter, and a bounded range
 * for each other term that varies.
 *
 * Needs the instance's linear forms and trip counts. A term without bounds makes the access
 * `is_unbounded`. */
#include "static/accesses/sites.h"

enum { MAX_CHOICES = 16, MAX_DEPTH = 3 };

static void add_spread(AccessSite *site, int64_t factor, Interval range)
{
    if (range.low <= -UNBOUNDED || factor == INT64_MIN || range.high >= UNBOUNDED)
        site->is_unbounded = true;
    if (range.low <= -UNBOUNDED || factor == INT64_MIN || (factor < 0 && range.high >= UNBOUNDED))
        return;
    int64_t lowest = (int64_t)((uint64_t)factor * (factor > 0 ? range.low : range.high));
    site->symbols.constant = (int64_t)((uint64_t)site->symbols.constant + lowest);
    site->spreads[site->spread_count++] = (Spread){llabs(factor), MAX(range.high - range.low, 0)};
}

/* The highest or lowest that a form gets when each inner counter is bounded by those outside it,
 * which is tighter than a box for a triangular nest. */
static int64_t extreme_of(Instance *instance, Linear form, bool is_highest)
{
    /* Atoms are in rising order, so the counters come first, and the innermost of them before all.
     */
    while (form.count > 0 && form.atoms[0] < 0 && counter_loop(form.atoms[0]) != instance->loop) {
        const Trips *trips = instance_trips(instance, counter_loop(form.atoms[0]));
        Linear rest = form, last = instance_resolve(instance, trips->numerator);
        int64_t factor = linear_take(&rest, form.atoms[0]);
        bool is_at_end = (factor > 0) == is_highest;
        bool is_exact =
            trips->is_counted && last.count > 0 && last.atoms[0] > form.atoms[0] &&
            factor % trips->divisor == 0 &&
            (trips->goes_on == CONDITION_NOT_EQUAL || instance_range(instance, &last).low >= 0);
        if (is_at_end && !(is_exact && linear_add(&rest, &last, factor / trips->divisor)))
            break;
        form = rest;
    }
    Interval range = instance_range(instance, &form);
    return is_highest ? range.high : range.low;
}

/* The bytes that an address can add to a base that only the instance's own loop moves. */
typedef struct {
    Linear base;
    Interval offsets;
} OffsetRange;

static bool find_offsets(Instance *instance, const Linear *form, int depth, OffsetRange *window);

static bool is_choice(const Instance *instance, Atom atom)
{
    Opcode opcode = atom > 0 ? graph_value(instance->graph, atom)->op.opcode : OP_OTHER;
    return range_contains(instance->values, atom) &&
           (opcode == OP_SELECT ||
            (opcode == OP_PHI && graph_phi_loop(instance->graph, atom) != instance->loop));
}

/* A phi or a select, such as the index of a minimum, lies in the union of its arms' ranges. */
static bool find_offsets_of_choice(Instance *instance, ValueId choice, int depth,
                                   OffsetRange *window)
{
    ValueId choices[MAX_CHOICES] = {choice};
    int count = 1, arms_seen = 0;
    for (int next = 0; next < count; next++) {
        const Value *value = graph_value(instance->graph, choices[next]);
        int arm_count;
        const ValueId *arms = value_arguments(instance->graph, value, &arm_count);
        for (int i = value->op.opcode == OP_SELECT; i < arm_count; i++) {
            if (value->op.opcode == OP_PHI && !instance_arm_is_live(instance, choices[next], i))
                continue;
            Linear form =
                instance_resolve(instance, instance_form(instance, arms[i], value->block));
            if (form.count == 1 && form.factors[0] == 1 && !form.constant &&
                is_choice(instance, form.atoms[0])) {
                int known = 0;
                while (known < count && choices[known] != form.atoms[0])
                    known++;
                if (known == MAX_CHOICES)
                    return false;
                choices[known] = form.atoms[0];
                count = MAX(count, known + 1);
                continue;
            }
            OffsetRange arm;
            if (!find_offsets(instance, &form, depth - 1, &arm) ||
                (arms_seen && !linear_equal(&arm.base, &window->base)))
                return false;
            arm.offsets = arms_seen++ ? interval_union(arm.offsets, window->offsets) : arm.offsets;
            *window = arm;
        }
    }
    return arms_seen > 0;
}

static bool find_offsets(Instance *instance, const Linear *form, int depth, OffsetRange *window)
{
    Linear rest = *form;
    *window = (OffsetRange){0};
    for (int i = 0; i < form->count; i++) {
        Atom atom = form->atoms[i];
        OffsetRange part = {.base = linear_atom(atom)};
        if (is_choice(instance, atom)) {
            if (depth == 0 || !find_offsets_of_choice(instance, atom, depth, &part))
                return false;
        } else if (atom != counter_atom(instance->loop) &&
                   instance_atom_varies(instance, atom, instance->loop)) {
            continue;
        }
        int64_t factor = linear_take(&rest, atom);
        window->offsets = interval_add(window->offsets, part.offsets, factor);
        if (!linear_add(&window->base, &part.base, factor))
            return false;
    }
    Interval inner = {extreme_of(instance, rest, false), extreme_of(instance, rest, true)};
    window->offsets = interval_add(window->offsets, inner, 1);
    return interval_is_bounded(window->offsets);
}

/* An irregular access that stays within its iteration's own row is taken to touch the whole row. */
static void confine_to_row(Instance *instance, AccessSite *site)
{
    OffsetRange window;
    if (site->size >= UNBOUNDED || !find_offsets(instance, &site->address, MAX_DEPTH, &window))
        return;
    int64_t stride = linear_take(&window.base, counter_atom(instance->loop)),
            width = window.offsets.high - window.offsets.low;
    if (!site->is_unbounded && width + site->size > llabs(stride))
        return;
    site->symbols = window.base;
    site->symbols.constant = window.offsets.low;
    site->stride = stride;
    site->spreads[0] = (Spread){1, width};
    site->spread_count = 1;
    site->is_unbounded = false;
}

void site_describe_address(Instance *instance, AccessSite *site)
{
    const Linear *address = &site->address;
    site->symbols = *address;
    site->is_affine = true;
    site->last_iteration = instance_last_iteration(instance, instance->loop, site->point.block);
    for (int i = 0; i < address->count; i++) {
        Atom atom = address->atoms[i];
        if (!instance_atom_varies(instance, atom, instance->loop))
            continue;
        int64_t factor = linear_take(&site->symbols, atom);
        site->is_affine &= atom < 0;
        if (atom < 0 && atom != counter_atom(instance->loop)) {
            const Trips *trips = instance_trips(instance, counter_loop(atom));
            site->is_ragged |=
                !trips->is_counted || trips->numerator.count || trips->early_exit != NO_BLOCK;
        }
        if (atom == counter_atom(instance->loop))
            site->stride = factor;
        else if (atom < 0)
            add_spread(site, factor,
                       (Interval){0, instance_last_iteration(instance, counter_loop(atom),
                                                             site->point.block)});
        else
            add_spread(site, factor, instance_atom_range(instance, atom));
    }
    site->is_unbounded |= site->size >= UNBOUNDED;
    if (site->is_ragged || !site->is_affine)
        confine_to_row(instance, site);
    site->bytes = INTERVAL_ALL;
    if (site->is_unbounded || site->symbols.count)
        return;
    site->bytes =
        interval_add((Interval){0, site->size - 1}, (Interval){1, 1}, site->symbols.constant);
    site->bytes =
        interval_add(site->bytes, (Interval){0, MAX(site->last_iteration, 0)}, site->stride);
    for (int i = 0; i < site->spread_count; i++)
        site->bytes = interval_add(site->bytes, (Interval){0, site->spreads[i].last},
                                   site->spreads[i].factor);
    if (site->is_ragged && site->is_affine) {
        site->bytes.low = MAX(site->bytes.low, extreme_of(instance, *address, false));
        site->bytes.high =
            MIN(site->bytes.high, extreme_of(instance, *address, true) + site->size - 1);
    }
}

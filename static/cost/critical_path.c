/* Schedules a few iterations on a machine with unlimited units: the first gives the critical path,
 * and the growth over the later ones the recurrence, even where a cycle spans several iterations.
 *
 * Needs the carries and the host's latencies. Every load counts as a cache hit, and an inner loop
 * of unknown length as ASSUMED_TRIPS iterations. */
#include "static/cost/critical_path.h"

#include <math.h>

enum {
    WARM_UP = 6,
    MEASURED = 6,
    ASSUMED_TRIPS = 32, /* of an inner loop whose count is not known */
    HEAVY_CALL = 20,    /* I/O, and code that was not analysed, in library calls */
    MAX_DISTANCES = 4,
};

static bool is_counter_arithmetic(Instance *instance, ValueId id)
{
    Linear form = instance_form(instance, id, graph_value(instance->graph, id)->block);
    for (int i = 0; i < form.count; i++) {
        bool is_counter = graph_phi_loop(instance->graph, form.atoms[i]) != NO_LOOP &&
                          range_contains(instance->values, form.atoms[i]) &&
                          instance_induction(instance, form.atoms[i])->is_induction;
        if (!is_counter && instance_atom_varies(instance, form.atoms[i], instance->loop))
            return false;
    }
    return true;
}

static double weight_of(LoopAnalysis *analysis, ValueId id)
{
    Instance *instance = analysis->instance;
    const Value *value = graph_value(instance->graph, id);
    double cycles = analysis->latencies->cycles[value->latency];
    if (value->op.opcode == OP_CALL) {
        const LibraryRoutine *routine =
            instance->inlined->blocks[value->block].call->callee.routine;
        return cycles * (routine && routine->kind < ROUTINE_IO ? 1 : HEAVY_CALL);
    }
    if (value->op.opcode == OP_ORDERED)
        return analysis->latencies->cycles[LATENCY_LIBRARY_CALL];
    if (cycles == 0 || value->op.opcode == OP_STORE ||
        dataflow_has(analysis->dataflow, id, USE_FREE))
        return 0;
    if (value->op.opcode == OP_LOAD)
        id = value->arguments[ACCESS_ADDRESS];
    return is_counter_arithmetic(instance, id) ? 0 : cycles;
}

/* The cycles that each value adds to a chain. Counters, reductions and loads from known addresses
 * add none. */
static float *weights_of(LoopAnalysis *analysis)
{
    IndexRange values = analysis->instance->values;
    float *weights = g_new0(float, values.end - values.begin + 1);
    for (ValueId id = values.begin; id < values.end; id++)
        if (dataflow_has(analysis->dataflow, id, USE_NEEDED))
            weights[id - values.begin] = (float)weight_of(analysis, id);
    return weights;
}

static float forwarding_of(const LoopAnalysis *analysis, ValueId load)
{
    bool is_vector = graph_value(analysis->instance->graph, load)->latency == LATENCY_VECTOR_LOAD;
    return (float)(analysis->latencies->cycles[is_vector ? LATENCY_VECTOR_LOAD : LATENCY_LOAD] +
                   analysis->latencies->cycles[LATENCY_STORE]);
}

typedef struct {
    LoopAnalysis *analysis;
    Instance *instance;
    const float *weights;
    double *inner_delay; /* by loop: how long after its start a serial inner loop ends */
    double *times, *previous, *warm; /* of this iteration, the last, and the end of the warm-up */
    ValueId *waits_for; /* the value that held each one up; negative if in the last iteration */
    ValueId *stores; /* for each load: a store that feeds it; negative if in the last iteration */
    int loop;
    IndexRange values;
    bool carries_registers;
    double start, state; /* the earliest that anything, and the next ordered call, may run */
} Schedule;

static void wait_for(Schedule *schedule, ValueId id, ValueId other, double extra)
{
    int first = schedule->instance->values.begin;
    if (!range_contains(schedule->values, abs(other)))
        return;
    double time = (other < 0 ? schedule->previous : schedule->times)[abs(other) - first] + extra;
    if (time > schedule->times[id - first]) {
        schedule->times[id - first] = time;
        schedule->waits_for[id - first] = other;
    }
}

static void schedule_value(Schedule *schedule, ValueId id, bool is_first)
{
    Instance *instance = schedule->instance;
    const Dataflow *dataflow = schedule->analysis->dataflow;
    const Value *value = graph_value(instance->graph, id);
    int index = id - instance->values.begin, header_of = graph_phi_loop(instance->graph, id), count;
    schedule->times[index] = schedule->start;
    schedule->waits_for[index] = NO_VALUE;
    if (header_of == schedule->loop) {
        if (!is_first && schedule->carries_registers && !dataflow_has(dataflow, id, USE_FREE))
            wait_for(schedule, id, -phi_argument(instance->graph, id, PHI_NEXT), 0);
        return;
    }
    value_arguments(instance->graph, value, &count);
    for (int i = 0; i < (header_of == NO_LOOP ? count : 1); i++)
        wait_for(schedule, id, dataflow_argument(dataflow, id, i), 0);
    if (value->op.opcode == OP_PHI && header_of == NO_LOOP && !dataflow_has(dataflow, id, USE_FREE))
        wait_for(schedule, id, dataflow_merge_condition(dataflow, value->block), 0);
    if (header_of != NO_LOOP && (!dataflow_has(dataflow, id, USE_FREE) ||
                                 instance_trips(instance, header_of)->early_exit != NO_BLOCK))
        schedule->times[index] += schedule->inner_delay[header_of];
    if (schedule->stores[index] > 0 || !is_first)
        wait_for(schedule, id, schedule->stores[index],
                 forwarding_of(schedule->analysis, id) - schedule->weights[index]);
    bool is_ordered = dataflow_is_ordered(dataflow, id);
    if (is_ordered && schedule->carries_registers)
        schedule->times[index] = fmax(schedule->times[index], schedule->state);
    schedule->times[index] += schedule->weights[index];
    if (is_ordered)
        schedule->state = schedule->times[index];
}

/* Returns the value that ends last. */
static ValueId schedule_iteration(Schedule *schedule, bool is_first)
{
    Instance *instance = schedule->instance;
    IndexRange values = schedule->values;
    int first = instance->values.begin, exit = instance_trips(instance, schedule->loop)->early_exit;
    double *swapped = schedule->previous;
    schedule->previous = schedule->times;
    schedule->times = swapped;
    ValueId last = NO_VALUE;
    for (ValueId id = values.begin; id < values.end; id++) {
        if (!dataflow_has(schedule->analysis->dataflow, id, USE_NEEDED))
            continue;
        schedule_value(schedule, id, is_first);
        if (!last || schedule->times[id - first] > schedule->times[last - first])
            last = id;
    }
    ValueId test = exit == NO_BLOCK ? NO_VALUE : instance->graph->blocks[exit].decider;
    if (schedule->carries_registers && range_contains(values, test))
        schedule->start = fmax(schedule->times[test - first], schedule->start + 1);
    return last;
}

static void trace_chain(const Schedule *schedule, ValueId last, GArray *chain)
{
    int first = schedule->instance->values.begin;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    while (last && g_hash_table_add(seen, GINT_TO_POINTER(last)))
        last = abs(schedule->waits_for[last - first]);
    g_array_set_size(chain, 0);
    for (ValueId id = last; id && (id != last || !chain->len);
         id = abs(schedule->waits_for[id - first]))
        g_array_prepend_val(chain, id);
}

/* The most that any value has fallen behind since an earlier iteration, and that value. */
static double largest_growth(const Schedule *schedule, const double *earlier, ValueId *slowest)
{
    int first = schedule->instance->values.begin;
    double largest = 0;
    for (ValueId id = schedule->values.begin; id < schedule->values.end; id++) {
        double growth = schedule->times[id - first] - earlier[id - first];
        if (growth > largest && dataflow_has(schedule->analysis->dataflow, id, USE_NEEDED))
            largest = growth, *slowest = id;
    }
    return largest;
}

static Timing schedule_loop(Schedule *schedule, int loop, ValueId *slowest)
{
    IndexRange values = schedule->values = graph_loop_values(schedule->instance->graph, loop);
    int offset = values.begin - schedule->instance->values.begin;
    schedule->loop = loop;
    schedule->start = schedule->state = 0;
    ValueId last = schedule_iteration(schedule, true);
    double critical = last ? schedule->times[last - schedule->instance->values.begin] : 0;
    for (int i = 1; i <= WARM_UP + MEASURED; i++) {
        schedule_iteration(schedule, false);
        if (largest_growth(schedule, schedule->previous, slowest) == 0)
            return (Timing){critical, 0};
        if (i == WARM_UP)
            memcpy(schedule->warm + offset, schedule->times + offset,
                   (values.end - values.begin) * sizeof(double));
    }
    double recurrence = largest_growth(schedule, schedule->warm, slowest) / MEASURED;
    return (Timing){fmax(critical, recurrence), recurrence};
}

static void link_stores(Schedule *schedule, double distance)
{
    const LoopAnalysis *analysis = schedule->analysis;
    int first = schedule->instance->values.begin;
    for (ValueId id = first; id < schedule->instance->values.end; id++)
        schedule->stores[id - first] = MAX(schedule->stores[id - first], 0);
    for (guint i = 0; i < analysis->carries->len; i++) {
        const Carry *carry = &g_array_index(analysis->carries, Carry, i);
        if (carry->kind == DEPENDENCE_FLOW && carry->sink_site != NO_SITE &&
            carry->distance == distance) {
            ValueId *store =
                &schedule->stores[site_at(analysis->sites, carry->sink_site)->value - first];
            if (*store <= 0)
                *store = MIN(*store, -site_at(analysis->sites, carry->source_site)->value);
        }
    }
}

static void link_forwarded_stores(Schedule *schedule)
{
    const GArray *sites = schedule->analysis->sites;
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *load = site_at(sites, i);
        for (int j = MAX(i - 64, 0); load->found.may_be_written && j < i; j++)
            if (site_at(sites, j)->is_write &&
                linear_equal(&site_at(sites, j)->address, &load->address))
                schedule->stores[load->value - schedule->instance->values.begin] =
                    site_at(sites, j)->value;
    }
}

static int list_distances(const LoopAnalysis *analysis, double distances[MAX_DISTANCES])
{
    int count = 1;
    distances[0] = 1;
    for (guint i = 0; i < analysis->carries->len && count < MAX_DISTANCES; i++) {
        const Carry *carry = &g_array_index(analysis->carries, Carry, i);
        bool is_new = carry->kind == DEPENDENCE_FLOW && carry->distance > 0;
        for (int j = 0; j < count; j++)
            is_new = is_new && distances[j] != carry->distance;
        if (is_new)
            distances[count++] = carry->distance;
    }
    return count;
}

Timing critical_path(LoopAnalysis *analysis, GArray *chain)
{
    Instance *instance = analysis->instance;
    size_t count = instance->values.end - instance->values.begin + 1;
    g_autofree float *weights = weights_of(analysis);
    g_autofree double *times = g_new0(double, 3 * count + instance->forest->loop_count);
    g_autofree ValueId *links = g_new0(ValueId, 2 * count);
    Schedule schedule = {.analysis = analysis,
                         .instance = instance,
                         .weights = weights,
                         .times = times,
                         .previous = times + count,
                         .warm = times + 2 * count,
                         .inner_delay = times + 3 * count,
                         .waits_for = links,
                         .stores = links + count,
                         .carries_registers = true};
    ValueId last = NO_VALUE;
    link_forwarded_stores(&schedule);
    for (int loop = instance->forest->loop_count - 1; loop > instance->loop; loop--) {
        if (!instance_has_loop(instance, instance->loop, loop) ||
            !instance_block_is_live(instance, inlined_latch(instance->inlined, loop)))
            continue;
        double trips = instance_mean_trips(instance, loop, 0.5);
        schedule.inner_delay[loop] = schedule_loop(&schedule, loop, &last).recurrence *
                                     fmax((isnan(trips) ? ASSUMED_TRIPS : trips) - 1, 0);
    }
    Timing timing = {0};
    double distances[MAX_DISTANCES];
    for (int i = 0, kinds = list_distances(analysis, distances); i < kinds; i++) {
        link_stores(&schedule, distances[i]);
        schedule.carries_registers = i == 0;
        Timing found = schedule_loop(&schedule, instance->loop, &last);
        timing.critical = fmax(timing.critical, found.critical);
        if (found.recurrence / distances[i] <= timing.recurrence)
            continue;
        timing.recurrence = found.recurrence / distances[i];
        if (chain)
            trace_chain(&schedule, last, chain);
    }
    return timing;
}

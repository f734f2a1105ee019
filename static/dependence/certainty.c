/* Tells a dependence that the loop certainly has, which is a witness, from one that it may have:
 * one on a path that may never run, or in memory that unresolved code may write first.
 *
 * Runs after all the other tests, since it needs to know what is unresolved. */
#include "static/dependence/dependence.h"

static bool runs_every_time(const LoopAnalysis *analysis, Point point)
{
    return instance_always_runs(analysis->instance, point.block, analysis->instance->loop);
}

/* Whether a block is guarded by a loop-invariant branch that no sample decided, and so may never
 * run. */
static bool may_be_switched_off(const LoopAnalysis *analysis, int block)
{
    Instance *instance = analysis->instance;
    const LoopForest *forest = instance->forest;
    for (int above = forest->dominator[block];
         above >= 0 && loop_contains(forest, instance->loop, above);
         above = forest->dominator[above]) {
        ValueId decider = instance->graph->blocks[above].decider;
        int join = instance->inlined->join[above];
        if (decider && dataflow_branches(analysis->dataflow, above) &&
            (join == NO_BLOCK || !node_dominates(forest, join, block)) &&
            !instance_atom_varies(instance, decider, instance->loop))
            return true;
    }
    return false;
}

static bool is_exposed(const Graph *graph, ValueId phi)
{
    int slot = graph_value(graph, phi)->variable - LOCATION_COUNT;
    return slot >= 0 &&
           (graph_slot(graph, slot)->escapes || graph_slot(graph, slot)->context == NO_CONTEXT);
}

static bool is_all_resolved(const LoopAnalysis *analysis)
{
    for (guint i = 0; i < analysis->carries->len; i++)
        if (g_array_index(analysis->carries, Carry, i).kind == DEPENDENCE_STATE)
            return false;
    return analysis->unresolved->len == 0;
}

/* Only hidden state and the standard streams surely order the calls: another stream may be the
 * iteration's own, and a lock may guard nothing that the loop shares. */
static bool keeps_order(const LoopAnalysis *analysis, Point point)
{
    const InlinedBlock *block = &analysis->instance->inlined->blocks[point.block];
    const LibraryRoutine *routine =
        block->ending == ENDS_IN_CALL ? block->call->callee.routine : NULL;
    return routine && (routine->kind == ROUTINE_STATE || routine->uses_standard_stream);
}

/* A long distance is certain only with a known trip count, since the loop may end before it. */
static bool is_long_enough(Instance *instance, double distance)
{
    enum { NEAR_DISTANCE = 4 };
    const Trips *trips = instance_trips(instance, instance->loop);
    return distance <= NEAR_DISTANCE || (trips->divisor && trips->numerator.count == 0);
}

static bool is_certain(const LoopAnalysis *analysis, const Carry *carry, bool is_all_seen)
{
    Instance *instance = analysis->instance;
    if (carry->kind == DEPENDENCE_EXIT)
        return instance_trips(instance, instance->loop)->divisor == 0;
    if (carry->kind == DEPENDENCE_STATE)
        return keeps_order(analysis, carry->source) && runs_every_time(analysis, carry->source);
    if (carry->sink_site != NO_SITE)
        return is_long_enough(instance, carry->distance) &&
               (is_all_seen || site_at(analysis->sites, carry->sink_site)->stride);
    const Graph *graph = instance->graph;
    if (!carry_blocks(carry))
        return is_all_seen || !is_exposed(graph, carry->phi);
    /* An inlined callee that reads the value may only be passing it to an unresolved call. */
    if (!is_all_seen && graph->inlined->blocks[carry->sink.block].context != 0)
        return false;
    /* A callee may set a static variable only once, as when it first makes a table. */
    if (graph->inlined->blocks[carry->source.block].context != 0 && is_exposed(graph, carry->phi))
        return runs_every_time(analysis, carry->source);
    return !may_be_switched_off(analysis, carry->source.block);
}

void carries_mark_certain(LoopAnalysis *analysis)
{
    bool is_all_seen = is_all_resolved(analysis);
    for (guint i = 0; i < analysis->carries->len; i++) {
        Carry *carry = &g_array_index(analysis->carries, Carry, i);
        carry->is_certain = is_certain(analysis, carry, is_all_seen);
    }
}

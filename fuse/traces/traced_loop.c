#include "fuse/traces/traced_loop.h"

#include "static/code.h"

enum { ENOUGH_COMPARED = 2, LONG_ITERATION_INSTRUCTIONS = 500000 };

TracedLoop *traced_loop_new(const Cfg *cfg, const LoopStatement *statement, const LoopModel *model)
{
    TracedLoop *traced = g_new(TracedLoop, 1);
    *traced = (TracedLoop){.cfg = cfg,
                           .statement = *statement,
                           .model = model ? loop_model_ref(model) : NULL,
                           .obligations = obligations_new(),
                           .calls_made = g_hash_table_new(NULL, NULL),
                           .pairs = g_array_new(false, true, sizeof(TracedPair))};
    return traced;
}

void traced_loop_free(TracedLoop *traced)
{
    loop_model_unref(traced->model);
    g_array_unref(traced->obligations);
    g_hash_table_unref(traced->calls_made);
    g_array_unref(traced->pairs);
    g_free(traced);
}

static TracedPair *pair_of(TracedLoop *traced, uint64_t first, uint64_t second)
{
    for (guint i = 0; i < traced->pairs->len; i++) {
        TracedPair *pair = &g_array_index(traced->pairs, TracedPair, i);
        if (pair->first == first && pair->second == second)
            return pair;
    }
    g_array_append_vals(traced->pairs, &(TracedPair){.first = first, .second = second}, 1);
    return &g_array_index(traced->pairs, TracedPair, traced->pairs->len - 1);
}

static Dependence describe(const TracedLoop *traced, const Conflict *conflict, const Watch *watch,
                           const NamingContext *naming)
{
    NamedStorage storage = traced_storage(traced, conflict, watch, naming);
    return traced_dependence(traced, conflict, naming, &storage);
}

static TraceStatus add_calls(TracedLoop *traced, const WatchResult *result,
                             const NamingContext *naming)
{
    for (guint i = 0; i < result->pairs->len; i++) {
        const CallPair *seen = &g_array_index(result->pairs, CallPair, i);
        TracedPair *pair = pair_of(traced, seen->first - naming->bias, seen->second - naming->bias);
        if (seen->reuse.count && !pair->has_reuse)
            pair->reuse = describe(traced, &seen->reuse, result->watch, naming);
        pair->has_reuse |= seen->reuse.count > 0;
        uint64_t dependent = seen->dependent;
        if (dependent && !pair->dependent)
            pair->witness = describe(traced, &seen->conflict, result->watch, naming);
        /* Not every call reads back all that it puts in its scratch memory. */
        if (dependent == seen->overwriting && pair->has_reuse && !pair->dependent &&
            pair->reuse.name == pair->witness.name && pair->reuse.storage == pair->witness.storage)
            dependent = 0;
        pair->independent += seen->independent + seen->dependent - dependent;
        pair->dependent += dependent;
    }
    if (result->work * MAX(traced->span, 1) > traced->work * result->span)
        traced->work = result->work, traced->span = result->span;
    for (guint i = 0; i < traced->pairs->len; i++)
        if (g_array_index(traced->pairs, TracedPair, i).dependent == 0)
            return TRACE_CLEAN;
    return traced->windows ? TRACE_CARRIED : TRACE_OPEN;
}

static void add_exits(TracedLoop *traced, const WatchResult *result, uint64_t bias)
{
    const TraceHints *hints = &traced->model->hints;
    for (guint i = 0; i < result->exit_branches->len; i++) {
        uint64_t branch = g_array_index(result->exit_branches, uint64_t, i) - bias;
        traced->has_left_early |= addresses_have(hints->early_branches, branch);
        traced->has_ended = true;
    }
    traced->has_left_early |= addresses_have(hints->early_targets, result->exit_target - bias);
    traced->has_ended |= addresses_have(hints->late_targets, result->exit_target - bias);
}

bool traced_loop_is_enough(const TracedLoop *traced)
{
    return traced->is_exhaustive || traced->compared >= ENOUGH_COMPARED ||
           (traced->compared && traced->shortest >= LONG_ITERATION_INSTRUCTIONS);
}

TraceStatus traced_loop_add(TracedLoop *traced, const WatchResult *result,
                            const NamingContext *naming)
{
    traced->windows += result->compared || (!traced->model && result->iterations);
    if (!traced->model)
        return add_calls(traced, result, naming);
    if (result->iterations)
        traced->shortest =
            traced->iterations ? MIN(traced->shortest, result->shortest) : result->shortest;
    traced->longest = MAX(traced->longest, result->longest);
    traced->compared += result->compared;
    traced->iterations += result->iterations;
    traced->instructions += result->instructions;
    traced->entries += result->entries;
    traced->entry_trips += result->entry_trips;
    traced->estimated_trips = MAX(traced->estimated_trips, result->estimated_trips);
    traced->timed_iterations += result->timed_iterations;
    traced->critical_cycles += result->critical_cycles;
    traced->recurrence_cycles += result->recurrence_cycles;
    add_exits(traced, result, naming->bias);
    sharing_classify(traced, result, naming, traced->obligations);

    const GArray *seen = traced->obligations;
    if (traced->has_left_early || loop_model_is_carried(traced->model) ||
        verdict_is_carried(obligations_decide(seen).verdict))
        return TRACE_CARRIED;
    /* Only a whole entry shows that two updates never meet, and a second window starts at one. */
    bool awaits_entry = traced->entries == 0 && traced->windows < 2 &&
                        obligations_have_provisional(traced->model->static_result.obligations);
    return traced_loop_is_enough(traced) && !awaits_entry ? TRACE_CLEAN : TRACE_OPEN;
}

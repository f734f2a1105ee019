/* Binds a sample's values to the loop, and runs the static tests on that entry. Entries with the
 * same signature share one result. Memory that is read after the sample serves only for figures,
 * never for the verdict. */
#include "fuse/verdict/sampled_loop.h"

#include "fuse/evidence/frame_binding.h"

#include <math.h>

enum { MAX_SUMMARIES = 512, PRUNING_CHECKS = 2 };

/* One entry under test. */
typedef struct {
    Memory memory;
    Binding *binding;
    LoopAnalysis *analysis;
    double trips;
} BoundEntry;

static void entry_clear(BoundEntry *entry)
{
    g_clear_pointer(&entry->analysis, loop_analysis_free);
    g_clear_pointer(&entry->binding, binding_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BoundEntry, entry_clear)

SampledLoop *sampled_loop_new(const Cfg *cfg, int loop, const LoopStatement *statement)
{
    SampledLoop *sampled_loop = g_new(SampledLoop, 1);
    *sampled_loop = (SampledLoop){.cfg = cfg,
                                  .loop = loop,
                                  .statement = *statement,
                                  .summaries = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return sampled_loop;
}

void sampled_loop_free(SampledLoop *sampled_loop)
{
    loop_model_unref(sampled_loop->model);
    sampled_entries_clear(&sampled_loop->entries);
    g_hash_table_unref(sampled_loop->summaries);
    g_free(sampled_loop);
}

static FunctionModel *function_of(const SampledLoop *sampled_loop, ModelCache *models,
                                  const Observation *observation)
{
    return model_cache_get(models, sampled_loop->cfg, observation ? observation->images : NULL,
                           observation ? observation->image_count : 0);
}

void sampled_loop_model(SampledLoop *sampled_loop, ModelCache *models,
                        const Observation *observation)
{
    model_cache_trim(models);
    LoopModel *model = loop_model_ref(model_loop(function_of(sampled_loop, models, observation),
                                                 sampled_loop->loop, &sampled_loop->statement));
    loop_model_unref(sampled_loop->model);
    sampled_loop->model = model;
}

static bool has_unbound_address(const LoopAnalysis *analysis)
{
    for (int i = 0; i < (int)analysis->sites->len; i++)
        if (site_at(analysis->sites, i)->symbols.count)
            return true;
    return false;
}

static bool is_uncounted(const BoundEntry *entry)
{
    return entry->analysis->instance->is_partial || isnan(entry->trips);
}

static bool bind_entry(BoundEntry *entry, SampledLoop *sampled_loop, ModelCache *models,
                       const Observation *observation, int frame)
{
    const Graph *graph = model_graph(function_of(sampled_loop, models, observation));
    entry->binding = frame_bind(models, graph, observation, frame, &entry->memory,
                                sampled_loop->asks_callers ? LOOP_CALLER_DEPTH : 0);
    if (!entry->binding)
        return false;
    entry->analysis = loop_analysis_new(graph, sampled_loop->model->loop, entry->binding,
                                        &sampled_loop->statement, latencies_of_host());
    entry->trips = loop_model_trips(sampled_loop->model, entry->analysis);
    if (sampled_loop->asks_callers ||
        !(is_uncounted(entry) || has_unbound_address(entry->analysis)))
        return true;
    sampled_loop->asks_callers = true;
    entry_clear(entry);
    return bind_entry(entry, sampled_loop, models, observation, frame);
}

static bool can_repeat(const LoopAnalysis *analysis)
{
    const Instance *instance = analysis->instance;
    return instance_block_is_live(instance, inlined_latch(instance->inlined, instance->loop));
}

static void add_figures(SampledLoop *sampled_loop, const BoundEntry *entry, double seconds,
                        bool with_shape)
{
    sampled_entries_add_trips(&sampled_loop->entries, entry->trips,
                              entry->analysis->instance->is_partial, seconds);
    if (with_shape)
        sampled_entries_add_shape(&sampled_loop->entries, sampled_loop->model, entry->analysis,
                                  entry->trips);
}

/* Returns false where the graph has to be built again first. */
static bool test_entry(SampledLoop *sampled_loop, FunctionModel *function, const BoundEntry *entry,
                       double seconds, bool *is_new)
{
    void *signature = GSIZE_TO_POINTER(loop_analysis_signature(entry->analysis));
    EntrySummary *summary = g_hash_table_lookup(sampled_loop->summaries, signature);
    *is_new = !summary;
    if (!summary) {
        loop_analysis_test(entry->analysis);
        if (model_learn(function, entry->analysis))
            return false;
        if (g_hash_table_size(sampled_loop->summaries) == MAX_SUMMARIES)
            g_hash_table_remove_all(sampled_loop->summaries);
        summary = g_new(EntrySummary, 1);
        *summary = sampled_entries_examine(&sampled_loop->entries, sampled_loop->model,
                                           entry->analysis, entry->trips);
        g_hash_table_insert(sampled_loop->summaries, signature, summary);
    }
    sampled_entries_add(&sampled_loop->entries, summary, seconds);
    return true;
}

/* Whether only a trace can settle the loop. The first samples are still tested, since they may show
 * that an unresolved call is never made. */
static bool is_beyond_samples(const SampledLoop *sampled_loop)
{
    return sampled_loop->need == NEEDS_TRACE &&
           (sampled_loop->checks > PRUNING_CHECKS || loop_model_is_carried(sampled_loop->model));
}

static void check(SampledLoop *sampled_loop, ModelCache *models, const Observation *observation,
                  int frame, bool may_read)
{
    g_auto(BoundEntry) entry = {.memory = observation_memory(observation, false)};
    if (sampled_loop->model->loop == NO_LOOP ||
        !bind_entry(&entry, sampled_loop, models, observation, frame))
        return;
    /* It may seem to end at once only because a value that it changes was assumed invariant. The
     * tests withdraw that assumption. */
    if (!can_repeat(entry.analysis)) {
        loop_analysis_test(entry.analysis);
        entry.trips = loop_model_trips(sampled_loop->model, entry.analysis);
    }
    if (!can_repeat(entry.analysis)) {
        sampled_loop->entries.single_passes += entry.analysis->unresolved->len == 0;
        return;
    }
    bool is_new = sampled_loop->entries.shape_count == 0;
    if (!is_beyond_samples(sampled_loop) &&
        !test_entry(sampled_loop, function_of(sampled_loop, models, observation), &entry,
                    observation->seconds, &is_new))
        return;
    g_auto(BoundEntry) late = {.memory = observation_memory(observation, may_read)};
    bool has_late = late.memory.reader &&
                    (is_uncounted(&entry) || (is_new && has_unbound_address(entry.analysis))) &&
                    bind_entry(&late, sampled_loop, models, observation, frame);
    add_figures(sampled_loop, has_late && can_repeat(late.analysis) ? &late : &entry,
                observation->seconds, is_new);
}

void sampled_loop_check(SampledLoop *sampled_loop, ModelCache *models,
                        const Observation *observation, int frame, bool may_read)
{
    sampled_loop->checks++;
    sampled_loop_model(sampled_loop, models, observation);
    if (sampled_loop->checks == 1)
        sampled_loop->need = loop_need(sampled_loop->model, &sampled_loop->entries);
    if (is_beyond_samples(sampled_loop) && sampled_loop->model->hints.exit_test)
        return;
    check(sampled_loop, models, observation, frame, may_read);
    sampled_loop->need = loop_need(sampled_loop->model, &sampled_loop->entries);
}

#include "fuse/loop_case.h"

#include "fuse/frame_binding.h"

#include <math.h>

enum { MAX_SUMMARIES = 512, PRUNING_CHECKS = 2 };

/* One entry under test. */
typedef struct {
    Memory memory;
    Binding *binding;
    LoopAnalysis *analysis;
    double trips;
} Entry;

static void entry_clear(Entry *entry)
{
    g_clear_pointer(&entry->analysis, loop_analysis_free);
    g_clear_pointer(&entry->binding, binding_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Entry, entry_clear)

LoopCase *loop_case_new(const Cfg *cfg, int loop, const LoopStatement *statement)
{
    LoopCase *loop_case = g_new(LoopCase, 1);
    *loop_case = (LoopCase){.cfg = cfg,
                            .loop = loop,
                            .statement = *statement,
                            .summaries = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return loop_case;
}

void loop_case_free(LoopCase *loop_case)
{
    loop_model_unref(loop_case->model);
    sampled_entries_clear(&loop_case->entries);
    g_hash_table_unref(loop_case->summaries);
    g_free(loop_case);
}

static FunctionModel *function_of(const LoopCase *loop_case, ModelCache *models,
                                  const Observation *observation)
{
    return model_cache_get(models, loop_case->cfg, observation ? observation->images : NULL,
                           observation ? observation->image_count : 0);
}

void loop_case_model(LoopCase *loop_case, ModelCache *models, const Observation *observation)
{
    model_cache_trim(models);
    LoopModel *model = loop_model_ref(model_loop(function_of(loop_case, models, observation),
                                                 loop_case->loop, &loop_case->statement));
    loop_model_unref(loop_case->model);
    loop_case->model = model;
}

static bool has_unbound_address(const LoopAnalysis *analysis)
{
    for (int i = 0; i < (int)analysis->sites->len; i++)
        if (site_at(analysis->sites, i)->symbols.count)
            return true;
    return false;
}

static bool is_uncounted(const Entry *entry)
{
    return entry->analysis->instance->is_partial || isnan(entry->trips);
}

static bool bind_entry(Entry *entry, LoopCase *loop_case, ModelCache *models,
                       const Observation *observation, int frame)
{
    const Graph *graph = model_graph(function_of(loop_case, models, observation));
    entry->binding = frame_bind(models, graph, observation, frame, &entry->memory,
                                loop_case->asks_callers ? LOOP_CALLER_DEPTH : 0);
    if (!entry->binding)
        return false;
    entry->analysis = loop_analysis_new(graph, loop_case->model->loop, entry->binding,
                                        &loop_case->statement, latencies_of_host());
    entry->trips = loop_model_trips(loop_case->model, entry->analysis);
    if (loop_case->asks_callers || !(is_uncounted(entry) || has_unbound_address(entry->analysis)))
        return true;
    loop_case->asks_callers = true;
    entry_clear(entry);
    return bind_entry(entry, loop_case, models, observation, frame);
}

static bool can_repeat(const LoopAnalysis *analysis)
{
    const Instance *instance = analysis->instance;
    return instance_block_is_live(instance, outline_latch(instance->outline, instance->loop));
}

static void add_figures(LoopCase *loop_case, const Entry *entry, double seconds, bool with_shape)
{
    sampled_entries_add_trips(&loop_case->entries, entry->trips,
                              entry->analysis->instance->is_partial, seconds);
    if (with_shape)
        sampled_entries_add_shape(&loop_case->entries, loop_case->model, entry->analysis,
                                  entry->trips);
}

/* Returns false where the graph has to be built again first. */
static bool test_entry(LoopCase *loop_case, FunctionModel *function, const Entry *entry,
                       double seconds, bool *is_new)
{
    void *signature = GSIZE_TO_POINTER(loop_analysis_signature(entry->analysis));
    EntrySummary *summary = g_hash_table_lookup(loop_case->summaries, signature);
    *is_new = !summary;
    if (!summary) {
        loop_analysis_test(entry->analysis);
        if (model_learn(function, entry->analysis))
            return false;
        if (g_hash_table_size(loop_case->summaries) == MAX_SUMMARIES)
            g_hash_table_remove_all(loop_case->summaries);
        summary = g_new(EntrySummary, 1);
        *summary = sampled_entries_examine(&loop_case->entries, loop_case->model, entry->analysis,
                                           entry->trips);
        g_hash_table_insert(loop_case->summaries, signature, summary);
    }
    sampled_entries_add(&loop_case->entries, summary, seconds);
    return true;
}

/* No sample can say what a call does. One or two may show that it is never made. */
static bool is_beyond_samples(const LoopCase *loop_case)
{
    return loop_case->need == NEEDS_TRACE &&
           (loop_case->checks > PRUNING_CHECKS || loop_model_is_carried(loop_case->model));
}

static void check(LoopCase *loop_case, ModelCache *models, const Observation *observation,
                  int frame, bool may_read)
{
    g_auto(Entry) entry = {.memory = observation_memory(observation, false)};
    if (loop_case->model->loop == NO_LOOP ||
        !bind_entry(&entry, loop_case, models, observation, frame))
        return;
    /* What seems to end it at once may be a value that it changes itself, or through a call. */
    if (!can_repeat(entry.analysis)) {
        loop_analysis_test(entry.analysis);
        entry.trips = loop_model_trips(loop_case->model, entry.analysis);
    }
    if (!can_repeat(entry.analysis)) {
        loop_case->entries.single_passes += entry.analysis->unresolved->len == 0;
        return;
    }
    bool is_new = loop_case->entries.shape_count == 0;
    if (!is_beyond_samples(loop_case) &&
        !test_entry(loop_case, function_of(loop_case, models, observation), &entry,
                    observation->seconds, &is_new))
        return;
    g_auto(Entry) late = {.memory = observation_memory(observation, may_read)};
    bool has_late = late.memory.reader &&
                    (is_uncounted(&entry) || (is_new && has_unbound_address(entry.analysis))) &&
                    bind_entry(&late, loop_case, models, observation, frame);
    add_figures(loop_case, has_late && can_repeat(late.analysis) ? &late : &entry,
                observation->seconds, is_new);
}

void loop_case_check(LoopCase *loop_case, ModelCache *models, const Observation *observation,
                     int frame, bool may_read)
{
    loop_case->checks++;
    loop_case_model(loop_case, models, observation);
    if (loop_case->checks == 1)
        loop_case->need = loop_need(loop_case->model, &loop_case->entries);
    if (is_beyond_samples(loop_case) && loop_case->model->hints.exit_test)
        return;
    check(loop_case, models, observation, frame, may_read);
    loop_case->need = loop_need(loop_case->model, &loop_case->entries);
}

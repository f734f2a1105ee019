#include "fuse/function_model.h"

#include "sampler/thread_clock.h"

#include <math.h>

enum {
    KEPT_VALUES = 200000,
    RESTING_VALUES = 20000,
    MAX_REBUILDS = 10,
    INSTRUCTION_BUDGET = 30000
};

struct FunctionModel {
    ModelCache *cache;
    const Cfg *cfg;
    GPtrArray *libraries;
    GArray *targets, *pins;
    Graph *graph;
    GHashTable *loops; /* LoopModel by the function's own loop number */
    int rebuilds;
    bool is_outdated;
};

struct ModelCache {
    CfgCache *cfgs;
    GHashTable *models; /* by Cfg */
    GQueue built;       /* the models that have a graph, latest first */
    size_t value_count;
    double seconds;
};

static void free_loop(gpointer loop)
{
    finding_clear(&((LoopModel *)loop)->finding);
    g_free(loop);
}

static void free_model(gpointer data)
{
    FunctionModel *model = data;
    graph_free(model->graph);
    g_hash_table_unref(model->loops);
    g_ptr_array_unref(model->libraries);
    g_array_unref(model->targets);
    g_array_unref(model->pins);
    g_free(model);
}

ModelCache *model_cache_new(CfgCache *cfgs)
{
    ModelCache *cache = g_new0(ModelCache, 1);
    cache->cfgs = cfgs;
    cache->models = g_hash_table_new_full(NULL, NULL, NULL, free_model);
    return cache;
}

void model_cache_free(ModelCache *cache)
{
    if (!cache)
        return;
    g_queue_clear(&cache->built);
    g_hash_table_unref(cache->models);
    g_free(cache);
}

static void trim(ModelCache *cache, size_t kept_values, bool keeps_newest)
{
    for (GList *link = cache->built.tail, *newer; link; link = newer) {
        FunctionModel *model = link->data;
        newer = link->prev;
        if (!model->is_outdated && (cache->value_count <= kept_values || (keeps_newest && !newer)))
            continue;
        cache->value_count -= model->graph->values->len;
        g_clear_pointer(&model->graph, graph_free);
        g_hash_table_remove_all(model->loops);
        model->is_outdated = false;
        g_queue_delete_link(&cache->built, link);
    }
}

void model_cache_trim(ModelCache *cache)
{
    trim(cache, KEPT_VALUES, true);
}

void model_cache_rest(ModelCache *cache)
{
    trim(cache, RESTING_VALUES, false);
}

FunctionModel *model_cache_get(ModelCache *cache, const Cfg *cfg, const LoadedImage *images,
                               int image_count)
{
    FunctionModel *model = g_hash_table_lookup(cache->models, cfg);
    if (model)
        return model;
    model = g_new(FunctionModel, 1);
    *model = (FunctionModel){
        .cache = cache,
        .cfg = cfg,
        .libraries = g_ptr_array_new(),
        .targets = g_array_new(false, false, sizeof(CallTarget)),
        .pins = g_array_new(false, false, sizeof(Span)),
        .loops = g_hash_table_new_full(NULL, NULL, NULL, free_loop),
    };
    for (int i = 0; i < image_count; i++)
        if (images[i].binary)
            g_ptr_array_add(model->libraries, images[i].binary);
    g_hash_table_insert(cache->models, (gpointer)cfg, model);
    return model;
}

double model_cache_seconds(const ModelCache *cache)
{
    return cache->seconds;
}

bool model_cache_has_graph(const ModelCache *cache, const Cfg *cfg)
{
    const FunctionModel *model = g_hash_table_lookup(cache->models, cfg);
    return model && model->graph;
}

bool model_cache_has_loop(const ModelCache *cache, const Cfg *cfg, int cfg_loop)
{
    const FunctionModel *model = g_hash_table_lookup(cache->models, cfg);
    return model && g_hash_table_contains(model->loops, GINT_TO_POINTER(cfg_loop));
}

const Cfg *model_cache_function(ModelCache *cache, Binary *binary, uint64_t address)
{
    return cfg_cache_get(cache->cfgs, binary, address);
}

const Graph *model_graph(FunctionModel *model)
{
    ModelCache *cache = model->cache;
    if (model->graph) {
        g_queue_remove(&cache->built, model);
    } else {
        OutlineRequest request = {cache->cfgs,
                                  (Binary *const *)model->libraries->pdata,
                                  (int)model->libraries->len,
                                  model->targets,
                                  INSTRUCTION_BUDGET,
                                  false};
        cache->seconds -= own_seconds();
        model->graph = graph_new(model->cfg, &request, model->pins);
        cache->seconds += own_seconds();
        cache->value_count += model->graph->values->len;
    }
    g_queue_push_head(&cache->built, model);
    return model->graph;
}

double model_trips(const LoopModel *loop, const LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Trips *trips = instance_trips(instance, instance->loop);
    bool is_counted = trips->is_counted || (analysis->statement.is_wrapped && trips->divisor);
    if (!is_counted || trips->numerator.count || loop_analysis_early_exit(analysis) != NO_BLOCK)
        return NAN;
    double factor = loop->unrolling.factor,
           whole = (double)(trips->last_bound + !trips->tests_first) * factor;
    uint64_t bits;
    /* The iterations left over for the remainder loop are part of the source's count. */
    if (factor > 1 && loop->unrolling.count && instance->binding &&
        binding_value(instance->binding, loop->unrolling.count, &bits) && (double)bits > whole &&
        (double)bits <= whole + factor)
        return (double)bits;
    return whole;
}

static bool has_straight_copy(const Graph *graph, int loop, const LoopStatement *statement)
{
    const LoopForest *forest = graph->outline->forest;
    for (ValueId id = 1; statement->line && id < (ValueId)graph->values->len; id++) {
        const Value *store = graph_value(graph, id);
        if (store->op.opcode != OP_STORE || store->op.size <= 8 ||
            graph->outline->blocks[store->block].context != 0 ||
            forest->loop_of[store->block] != forest->loops[loop].parent ||
            graph->origins[store->arguments[ACCESS_ADDRESS]].kind == ORIGIN_STACK)
            continue;
        SourcePosition position =
            describe_point(graph, (Point){store->block, store->instruction}, statement);
        if (!position.in_callee && position.line >= statement->line &&
            position.line <= statement->end_line)
            return true;
    }
    return false;
}

LoopAnalysis *loop_model_init(LoopModel *loop, const Graph *graph, int cfg_loop,
                              const LoopStatement *statement)
{
    *loop = (LoopModel){
        .loop = graph->problem ? NO_LOOP : outline_loop(graph->outline, cfg_loop),
        .unrolling = {.factor = 1},
        .assessment = {.outcome = OUTCOME_IN_DOUBT, .self_parallelism = NAN},
        .trips = NAN,
        .work = NAN,
        .finding = finding_unknown(graph->problem ? graph->problem
                                                  : "it calls a function that never returns"),
    };
    if (loop->loop == NO_LOOP)
        return NULL;
    LoopAnalysis *analysis =
        loop_analysis_new(graph, loop->loop, NULL, statement, latencies_of_host());
    loop_analysis_test(analysis);
    loop->has_straight_copy = has_straight_copy(graph, loop->loop, statement);
    loop->unrolling = workload_unrolling(analysis);
    workload_doubt_unrolling(analysis, loop->unrolling);
    loop->trips = model_trips(loop, analysis);
    loop->work = workload_of_iteration(analysis->instance, 0.5) / loop->unrolling.factor;
    loop->assessment = assess_analysis(analysis, loop->unrolling, loop->trips);
    loop->finding = describe_analysis(analysis, loop->unrolling, loop->assessment.outcome);
    return analysis;
}

const LoopModel *model_loop(FunctionModel *model, int cfg_loop, const LoopStatement *statement)
{
    const Graph *graph = model_graph(model);
    LoopModel *loop = g_hash_table_lookup(model->loops, GINT_TO_POINTER(cfg_loop));
    if (!loop) {
        loop = g_new(LoopModel, 1);
        model->cache->seconds -= own_seconds();
        loop_analysis_free(loop_model_init(loop, graph, cfg_loop, statement));
        model->cache->seconds += own_seconds();
        g_hash_table_insert(model->loops, GINT_TO_POINTER(cfg_loop), loop);
    }
    return loop;
}

bool model_learn(FunctionModel *model, const LoopAnalysis *analysis)
{
    bool is_new = false;
    if (model->rebuilds == MAX_REBUILDS)
        return false;
    for (guint i = 0; i < analysis->wanted_targets->len; i++)
        is_new |= call_targets_add(model->targets,
                                   g_array_index(analysis->wanted_targets, CallTarget, i));
    g_array_append_vals(model->pins, analysis->wanted_pins->data, analysis->wanted_pins->len);
    is_new |= analysis->wanted_pins->len > 0;
    model->rebuilds += is_new;
    model->is_outdated |= is_new;
    return is_new;
}

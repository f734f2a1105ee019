#include "fuse/evidence/function_model.h"

#include "sampler/thread_clock.h"

enum {
    KEPT_VALUES = 100000,
    RESTING_VALUES = 20000,
    MAX_REBUILDS = 3,
    INSTRUCTION_BUDGET = 3000 /* of callees; a trace is quicker beyond that */
};

struct FunctionModel {
    ModelCache *cache;
    const Cfg *cfg;
    GPtrArray *libraries;
    GArray *demoted;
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

static void free_model(gpointer data)
{
    FunctionModel *model = data;
    graph_free(model->graph);
    g_hash_table_unref(model->loops);
    g_ptr_array_unref(model->libraries);
    g_array_unref(model->demoted);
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
        .demoted = g_array_new(false, false, sizeof(Span)),
        .loops = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)loop_model_unref),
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
        InliningRequest request = {.cfgs = cache->cfgs,
                                   .libraries = (Binary *const *)model->libraries->pdata,
                                   .library_count = (int)model->libraries->len,
                                   .budget = INSTRUCTION_BUDGET};
        cache->seconds -= own_seconds();
        model->graph = graph_new(model->cfg, &request, model->demoted);
        cache->seconds += own_seconds();
        cache->value_count += model->graph->values->len;
    }
    g_queue_push_head(&cache->built, model);
    return model->graph;
}

const LoopModel *model_loop(FunctionModel *model, int cfg_loop, const LoopStatement *statement)
{
    const Graph *graph = model_graph(model);
    LoopModel *loop = g_hash_table_lookup(model->loops, GINT_TO_POINTER(cfg_loop));
    if (!loop) {
        model->cache->seconds -= own_seconds();
        loop = loop_model_new(graph, cfg_loop, statement, NULL);
        model->cache->seconds += own_seconds();
        g_hash_table_insert(model->loops, GINT_TO_POINTER(cfg_loop), loop);
    }
    return loop;
}

bool model_learn(FunctionModel *model, const LoopAnalysis *analysis)
{
    if (model->rebuilds == MAX_REBUILDS || analysis->demotions->len == 0)
        return false;
    g_array_append_vals(model->demoted, analysis->demotions->data, analysis->demotions->len);
    model->rebuilds++;
    return model->is_outdated = true;
}

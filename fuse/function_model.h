/* The value graphs of hot functions, with what has been learnt about their calls and slots. */
#pragma once

#include "fuse/describe.h"
#include "fuse/observation.h"

typedef struct ModelCache ModelCache;
typedef struct FunctionModel FunctionModel;

/* What the code alone says of a loop. */
typedef struct {
    int loop; /* in the graph; NO_LOOP where it cannot be analysed */
    Unrolling unrolling;
    Assessment assessment;
    double trips; /* the source's, or NAN */
    double work;  /* instructions per source iteration */
    bool
        has_straight_copy; /* vector code outside any loop of its own does some of its iterations */
    Finding finding;
} LoopModel;

/* Returns the analysis that it made, or NULL, for the caller to free. */
LoopAnalysis *loop_model_init(LoopModel *loop, const Graph *graph, int cfg_loop,
                              const LoopStatement *statement);

ModelCache *model_cache_new(CfgCache *cfgs);
void model_cache_free(ModelCache *cache);
/* Frees the graphs that were used longest ago, down to a fixed size. Graphs and loop models that
 * were handed out before must not be used after. */
void model_cache_trim(ModelCache *cache);
/* The same down to a much smaller size, for when it will seldom be used. */
void model_cache_rest(ModelCache *cache);

/* Imports resolve among the images of the first observation given. */
FunctionModel *model_cache_get(ModelCache *cache, const Cfg *cfg, const LoadedImage *images,
                               int image_count);
/* The processor time that building graphs and loop models has taken. */
double model_cache_seconds(const ModelCache *cache);

bool model_cache_has_graph(const ModelCache *cache, const Cfg *cfg);
bool model_cache_has_loop(const ModelCache *cache, const Cfg *cfg, int cfg_loop);
const Cfg *model_cache_function(ModelCache *cache, Binary *binary, uint64_t address);
const Graph *model_graph(FunctionModel *model);
const LoopModel *model_loop(FunctionModel *model, int cfg_loop, const LoopStatement *statement);

/* Takes note of the pins and call targets that an analysis wants. If any is new, returns true, and
 * the next model_cache_trim() drops the graph. */
bool model_learn(FunctionModel *model, const LoopAnalysis *analysis);

/* The source's trip count for an instance, or NAN. */
double model_trips(const LoopModel *loop, const LoopAnalysis *analysis);

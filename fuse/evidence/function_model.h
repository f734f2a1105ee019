/* The value graphs of hot functions, with what has been learnt about their slots. */
#pragma once

#include "fuse/evidence/loop_model.h"
#include "fuse/evidence/observation.h"

typedef struct ModelCache ModelCache;
typedef struct FunctionModel FunctionModel;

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

/* Takes note of the demotions that an analysis wants. If any is new, returns true, and
 * the next model_cache_trim() drops the graph. */
bool model_learn(FunctionModel *model, const LoopAnalysis *analysis);

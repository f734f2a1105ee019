/* Binds a sample's frames to the value graphs of their functions. */
#pragma once

#include "fuse/evidence/function_model.h"

/* The frames that are worth asking for the arguments of a loop's function. */
enum { LOOP_CALLER_DEPTH = 3 };

Memory observation_memory(const Observation *observation, bool may_read);
/* A copy that outlives the sample, in one block that the caller frees. */
Observation *observation_copy(const Observation *observation);

/* `callers` is how many frames further out may be asked for the function's arguments. NULL where
 * the frame has no usable registers. */
Binding *frame_bind(ModelCache *models, const Graph *graph, const Observation *observation,
                    int frame, Memory *memory, int callers);

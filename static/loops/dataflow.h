/* Which values of a loop instance matter, and what each is computed from. */
#pragma once

#include "static/loops/instance.h"

typedef enum {
    USE_NEEDED = 1,       /* a store, a branch or later code depends on it */
    USE_AFTER_LOOP = 2,   /* code after the loop reads it */
    USE_BY_ITERATION = 4, /* it may differ between two iterations of the instance's loop */
    USE_FROM_DATA = 8,    /* it depends on memory or a call that differs between iterations */
    USE_FREE = 16,        /* it is an induction or a reduction, and takes no time */
} ValueUse;

typedef struct {
    Instance *instance;
    uint8_t *uses; /* by value of the loop */
    int *decides;  /* the block whose two-way branch each value decides, or 0 */
} Dataflow;

Dataflow *dataflow_new(Instance *instance);
void dataflow_free(Dataflow *dataflow);

static inline bool dataflow_has(const Dataflow *dataflow, ValueId id, ValueUse use)
{
    const IndexRange values = dataflow->instance->values;
    return range_contains(values, id) && dataflow->uses[id - values.begin] & use;
}

static inline void dataflow_mark(Dataflow *dataflow, ValueId id, ValueUse use)
{
    dataflow->uses[id - dataflow->instance->values.begin] |= use;
}

/* The argument at an index, or NO_VALUE where it cannot arrive or is only a guess at what an
 * unknown callee reads. */
ValueId dataflow_argument(const Dataflow *dataflow, ValueId id, int index);
/* The condition that chooses among the edges into a block, or NO_VALUE. */
ValueId dataflow_merge_condition(const Dataflow *dataflow, int block);
/* Whether a block has more than one live successor. */
bool dataflow_branches(const Dataflow *dataflow, int block);
/* Whether a value is a call or an instruction whose order among its kind matters. */
bool dataflow_is_ordered(const Dataflow *dataflow, ValueId id);

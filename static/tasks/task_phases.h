/* Decides whether the calls and loops that follow each other in a function are independent. */
#pragma once

#include "static/loops/binding.h"

enum { MAX_PHASES = 8, NO_PHASE = -1 };

/* Whether one phase can go on running until a later one ends; from the mildest on. */
typedef enum {
    RELATION_UNRELATED, /* the other does not follow it */
    RELATION_APART,
    RELATION_IN_DOUBT,
    RELATION_DEPENDS,
} Relation;

typedef struct {
    int count;
    /* The phase that an instruction of the graph's own function belongs to, or NO_PHASE. */
    int (*phase_at)(const void *data, uint64_t address);
    const void *data;
} Phases;

/* The graph must have copies of all calls. The code between two phases counts with the later. */
void phases_relate(const Graph *graph, Binding *binding, const Phases *phases,
                   Relation relations[MAX_PHASES][MAX_PHASES]);

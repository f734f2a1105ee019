/* The numbers that a graph's values had when a sample was taken.
 *
 * A register or slot gives the value that it holds; additions and scalings are then undone to reach
 * the values that it came from. A value always means its latest execution, which is consistent
 * because a value's arguments dominate it. */
#pragma once

#include "static/loops/memory.h"
#include "static/ssa/graph.h"

typedef struct Binding Binding;

/* Before an instruction of a block. */
typedef struct {
    int block, instruction;
} Point;

/* Registers are by Location, with a bit in `known` for each that can be trusted. */
Binding *binding_new(const Graph *graph, Memory *memory, Point point, const uint64_t *registers,
                     uint32_t known);
void binding_free(Binding *binding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binding, binding_free)

/* For the outer of two machine loops of one statement: a guess then takes its variables' starts. */
void binding_set_wrapper(Binding *binding, int loop);
Memory *binding_memory(const Binding *binding);

typedef enum {
    EVALUATE_EXACTLY,      /* from the sample alone */
    EVALUATE_WITH_SLOTS,   /* also from globals and slots as they are now */
    EVALUATE_BY_RELOADING, /* also by loading again what the program loaded */
    EVALUATE_BY_GUESSING,  /* also by taking loops and calls since to have changed nothing */
} Evaluation;

bool binding_evaluate(Binding *binding, ValueId id, Evaluation how, uint64_t *bits);
/* The values that the sample gave, one for each index from 0; NO_VALUE after the last. */
ValueId binding_fact(const Binding *binding, int index, uint64_t *bits);

static inline bool binding_value(Binding *binding, ValueId id, uint64_t *bits)
{
    return binding_evaluate(binding, id, EVALUATE_WITH_SLOTS, bits);
}

/* Takes a function's arguments from the binding of its caller at the call. */
void binding_inherit(Binding *callee, Binding *caller);

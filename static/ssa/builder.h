/* What the passes that build a Graph share. */
#pragma once

#include "static/ssa/graph.h"

/* The values of one register or promoted slot at the edges of the blocks that can see it. */
typedef struct {
    int first_block;
    ValueId *at_entry, *at_exit; /* NO_VALUE where not asked for, or not defined in the block */
} VariableTable;

/* A variable's value at a loop header, which waits for the loop's end to be checked or completed.
 */
typedef struct {
    int header, variable;
} OpenHeader;

typedef struct {
    Graph *graph;
    const InlinedCfg *inlined;
    int block, instruction; /* being built */
    bool needs_another_pass;

    GArray *tables;            /* of VariableTable, by variable */
    GArray *open_headers;      /* of OpenHeader */
    GHashTable *varying;       /* the (header, variable) pairs that need a phi */
    GHashTable *known_values;  /* the latest value with each operation and arguments */
    GPtrArray *frames;         /* each context's slot numbers, then the globals' */
    GArray *demoted, *escapes; /* of Span */
    GHashTable *described;     /* the functions whose stack objects have been read */
    uint64_t memory_version;
    uint64_t *version_at_exit;
    ValueId temporaries[LOCATION_LIMIT - LOCATION_TEMPORARY];
} Builder;

static inline Value *builder_value(const Builder *builder, ValueId id)
{
    return &g_array_index(builder->graph->values, Value, id);
}

static inline Operation scalar_operation(Opcode opcode, int size)
{
    return (Operation){.opcode = opcode, .size = size, .lane = size};
}

/* A value of the instruction being built. */
static inline Value builder_place(const Builder *builder, Operation op, ValueId first,
                                  ValueId second, ValueId third)
{
    return (Value){.op = op,
                   .block = builder->block,
                   .instruction = builder->instruction,
                   .arguments = {first, second, third}};
}

/* simplify.c: makes values, folding what is constant and sharing what is equal. */
ValueId builder_append(Builder *builder, Value value);
ValueId builder_append_listed(Builder *builder, Value value, const ValueId *arguments, int count);
ValueId builder_share(Builder *builder, Value value);
ValueId builder_constant(Builder *builder, uint64_t constant);
ValueId builder_image_address(Builder *builder, Binary *binary, uint64_t address);
ValueId builder_operate(Builder *builder, Operation op, ValueId first, ValueId second,
                        ValueId third);
/* The low bytes of an argument that an operation reads; UINT8_MAX for all. */
int operation_argument_size(Operation op, int index);
ValueId builder_offset(Builder *builder, ValueId address, int64_t offset);
/* What a run of memory holds once it is filled with an element of `size` bytes. */
ValueId builder_fill(Builder *builder, ValueId element, int size);
ValueId builder_extract(Builder *builder, ValueId whole, int offset, int size);

/* variables.c: finds the value that reaches a use, adding phis on demand. */
ValueId builder_read(Builder *builder, int variable);
ValueId builder_read_at_exit(Builder *builder, int variable, int block);
void builder_write(Builder *builder, int variable, ValueId value);
void builder_close_headers(Builder *builder);
void builder_list_definitions(Builder *builder);
void builder_forget_variables(Builder *builder);

/* slots.c: memory accesses, which become variables where their place is fixed. */
ValueId builder_load(Builder *builder, Operation op, ValueId address, ValueId extent);
void builder_store(Builder *builder, Operation op, ValueId address, ValueId value, ValueId extent);
void builder_note_saved_register(Builder *builder, ValueId address);
void builder_list_shared_slots(Builder *builder, GArray *values);

/* demotion.c: the stack and global objects that are indexed, or whose address gets out. */
void builder_find_demotions(Builder *builder);

/* calls.c: calls that were not copied in. */
void builder_call(Builder *builder);
void builder_return(Builder *builder);
bool call_clobbers_memory(const InlinedBlock *block);

/* counters.c, liveness.c, origins.c and graph_finish.c. */
void graph_restore_counters(Graph *graph);
void graph_mark_live(Graph *graph);
void graph_find_origins(Graph *graph);
void graph_finish(Graph *graph);

/* SSA construction on demand, after Braun and others, "Simple and Efficient Construction of Static
 * Single Assignment Form". Loop headers are optimistic: a variable is taken to pass through a loop
 * unchanged until a pass shows otherwise. That keeps a stack address recognisable when a callee
 * saves and restores it, which in turn is what lets stack slots be variables at all. */
#include "static/ssa/builder.h"

static const PromotedSlot *slot_of(const Builder *builder, int variable)
{
    return variable < LOCATION_COUNT ? NULL : graph_slot(builder->graph, variable - LOCATION_COUNT);
}

static const InlinedContext *scope_of(const Builder *builder, int variable)
{
    const PromotedSlot *slot = slot_of(builder, variable);
    return &builder->inlined->contexts[slot ? MAX(slot->context, 0) : 0];
}

static VariableTable table_of(Builder *builder, int variable)
{
    if ((guint)variable >= builder->tables->len)
        g_array_set_size(builder->tables, variable + 1);
    VariableTable *table = &g_array_index(builder->tables, VariableTable, variable);
    if (!table->at_entry) {
        const InlinedContext *scope = scope_of(builder, variable);
        size_t count = scope->end - scope->entry;
        ValueId *both = g_new0(ValueId, 2 * count);
        *table = (VariableTable){scope->entry, both, both + count};
    }
    return *table;
}

void builder_forget_variables(Builder *builder)
{
    for (guint i = 0; i < builder->tables->len; i++)
        g_free(g_array_index(builder->tables, VariableTable, i).at_entry);
    g_array_set_size(builder->tables, 0);
}

static Value placeholder(const Builder *builder, Opcode opcode, int variable, int block)
{
    const PromotedSlot *slot = slot_of(builder, variable);
    bool is_vector = variable >= LOCATION_VECTOR && variable < LOCATION_MASK;
    int size = slot ? (int)(slot->span.end - slot->span.begin) : is_vector ? 64 : 8;
    return (Value){.op = scalar_operation(opcode, size),
                   .block = block,
                   .instruction = -1,
                   .variable = variable};
}

static gpointer header_key(int header, int variable)
{
    return GSIZE_TO_POINTER((size_t)variable * 0x100000001U + ((size_t)header << 12));
}

static ValueId value_at_header(Builder *builder, int variable, int header, ValueId initial)
{
    OpenHeader open = {header, variable};
    g_array_append_val(builder->open_headers, open);
    if (!g_hash_table_contains(builder->varying, header_key(header, variable)))
        return initial;
    return builder_append_listed(builder, placeholder(builder, OP_PHI, variable, header),
                                 (ValueId[]){initial, NO_VALUE}, 2);
}

static ValueId merged_value(Builder *builder, int variable, int block)
{
    const FlowGraph *from = &builder->inlined->predecessors;
    const LoopForest *forest = builder->inlined->forest;
    const int *sources = &from->targets[from->first[block]];
    int count = from->first[block + 1] - from->first[block], loop = forest->loop_of[block];
    if (block == scope_of(builder, variable)->entry)
        return block > 0 ? builder->graph->undefined
                         : builder_append(builder, placeholder(builder, OP_INPUT, variable, 0));
    ValueId first = builder_read_at_exit(builder, variable, sources[0]);
    if (loop != NO_LOOP && forest->loops[loop].header == block)
        return value_at_header(builder, variable, block, first);
    bool differ = false;
    for (int i = 1; i < count; i++)
        differ |= builder_read_at_exit(builder, variable, sources[i]) != first;
    if (!differ)
        return first;
    g_autofree ValueId *arguments = g_new(ValueId, count);
    for (int i = 0; i < count; i++)
        arguments[i] = builder_read_at_exit(builder, variable, sources[i]);
    return builder_append_listed(builder, placeholder(builder, OP_PHI, variable, block), arguments,
                                 count);
}

static ValueId value_in_block(Builder *builder, int variable, int block)
{
    VariableTable table = table_of(builder, variable);
    int index = block - table.first_block;
    if (table.at_exit[index])
        return table.at_exit[index];
    if (!table.at_entry[index])
        table.at_entry[index] = merged_value(builder, variable, block);
    return table.at_entry[index];
}

ValueId builder_read(Builder *builder, int variable)
{
    return value_in_block(builder, variable, builder->block);
}

ValueId builder_read_at_exit(Builder *builder, int variable, int block)
{
    const PromotedSlot *slot = slot_of(builder, variable);
    if (!slot || !slot->escapes || !call_clobbers_memory(&builder->inlined->blocks[block]))
        return value_in_block(builder, variable, block);
    ValueId last = value_in_block(builder, variable, block);
    if (value_is_clobbered(builder_value(builder, last)) &&
        builder_value(builder, last)->block == block)
        return last;
    VariableTable table = table_of(builder, variable);
    return table.at_exit[block - table.first_block] = builder_append_listed(
               builder, placeholder(builder, OP_INPUT, variable, block), &last, 1);
}

/* A sample holds the general registers and the stack, so only those are worth listing. */
static void add_definition(Builder *builder, Definition definition)
{
    const PromotedSlot *slot = slot_of(builder, definition.variable);
    if (slot ? slot->span.end - slot->span.begin <= 8
             : definition.variable < LOCATION_GENERAL_COUNT)
        g_array_append_val(builder->graph->definitions, definition);
}

void builder_write(Builder *builder, int variable, ValueId value)
{
    VariableTable table = table_of(builder, variable);
    table.at_exit[builder->block - table.first_block] = value;
    add_definition(builder, (Definition){builder->block, builder->instruction, variable, value});
}

void builder_close_headers(Builder *builder)
{
    /* Reading at a latch may open the headers of inner loops, so the list grows. */
    for (guint i = 0; i < builder->open_headers->len; i++) {
        OpenHeader open = g_array_index(builder->open_headers, OpenHeader, i);
        int latch = inlined_latch(builder->inlined, builder->inlined->forest->loop_of[open.header]);
        VariableTable table = table_of(builder, open.variable);
        ValueId assumed = table.at_entry[open.header - table.first_block];
        ValueId next = builder_read_at_exit(builder, open.variable, latch);
        const Value *phi = builder_value(builder, assumed);
        if (phi->op.opcode == OP_PHI && phi->block == open.header &&
            phi->variable == open.variable) {
            g_array_index(builder->graph->pool, ValueId, phi->list.first + PHI_NEXT) = next;
        } else if (next != assumed) {
            g_hash_table_add(builder->varying, header_key(open.header, open.variable));
            builder->needs_another_pass = true;
        }
    }
    g_array_set_size(builder->open_headers, 0);
}

void builder_list_definitions(Builder *builder)
{
    for (int variable = 0; variable < (int)builder->tables->len; variable++) {
        VariableTable table = g_array_index(builder->tables, VariableTable, variable);
        for (int i = 0; table.at_entry && table.at_entry + i < table.at_exit; i++) {
            int block = table.first_block + i;
            /* No sample falls in a block without code. */
            const InlinedBlock *inlined_block = &builder->inlined->blocks[block];
            if (table.at_entry[i] && table.at_entry[i] != builder->graph->undefined &&
                (inlined_block->code || block == 0))
                add_definition(builder, (Definition){block, -2, variable, table.at_entry[i]});
        }
    }
}

/* Looks for a variable whose DWARF location is the phi's register or slot: at the loop's header, or
 * else just after its first value was loaded. A variable that has no location there gets no
 * name. */
#include "static/recurrences/carried_name.h"

#include "static/ir/abi.h"

static bool is_held_in(const Graph *graph, const Variable *variable, int holder)
{
    if (holder < LOCATION_COUNT)
        return variable->place == PLACE_REGISTER &&
               (int)location_of_dwarf_register(variable->dwarf_register) == holder;
    const PromotedSlot *slot = graph_slot(graph, holder - LOCATION_COUNT);
    if (variable->place == PLACE_CFA)
        return slot->context == 0 && !slot->span.anchor &&
               slot->span.begin == variable->offset + abi.return_address_bytes;
    return variable->place == PLACE_RELATIVE && slot->span.anchor &&
           slot->offset == variable->offset;
}

static const char *name_of_holder(const Graph *graph, CodeAddress code, int holder,
                                  const LoopStatement *statement)
{
    g_autoptr(GArray) variables = debug_variables(code.binary, code.address);
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        bool is_outside =
            variable->depth < statement->depth ||
            (variable->depth == statement->depth &&
             (variable->line <= statement->line || variable->line > statement->end_line));
        if (is_outside && is_held_in(graph, variable, holder))
            return variable->name;
    }
    return NULL;
}

/* A vectoriser drops the variable's place inside the loop, but not where it was first loaded. */
static const char *name_at_first_load(const Graph *graph, ValueId phi,
                                      const LoopStatement *statement)
{
    const Value *load =
        graph_value(graph, graph_strip_lane_moves(graph, phi_argument(graph, phi, PHI_INITIAL)));
    const CfgBlock *code = graph->inlined->blocks[load->block].code;
    if (load->op.opcode != OP_LOAD || load->instruction < 0 || !code)
        return NULL;
    const Instruction *instruction = &code->instructions[load->instruction];
    CodeAddress after = {inlined_binary(graph->inlined, load->block),
                         instruction->address + instruction->length};
    int holder = instruction->ops[instruction->op_count - 1].result;
    return holder < LOCATION_COUNT ? name_of_holder(graph, after, holder, statement) : NULL;
}

const char *carried_name(const Graph *graph, ValueId phi, const LoopStatement *statement)
{
    const Value *value = graph_value(graph, phi);
    if (value->variable >= LOCATION_COUNT) {
        const PromotedSlot *slot = graph_slot(graph, value->variable - LOCATION_COUNT);
        if (slot->context == NO_CONTEXT)
            return binary_object_at((Binary *)slot->span.owner, slot->span.begin)->name;
    }
    CodeAddress header = inlined_entry_address(graph->inlined, value->block);
    const char *name = name_of_holder(graph, header, value->variable, statement);
    IndexRange definitions = graph->blocks[value->block].definitions;
    for (int i = definitions.begin; !name && i < definitions.end; i++) {
        const Definition *twin = &g_array_index(graph->definitions, Definition, i);
        if (twin->instruction < 0 && graph_strip_copies(graph, twin->value) == phi)
            name = name_of_holder(graph, header, twin->variable, statement);
    }
    return name ? name : name_at_first_load(graph, phi, statement);
}

bool carried_is_named_before(const Graph *graph, ValueId phi, const LoopStatement *statement)
{
    const LoopForest *forest = graph->inlined->forest;
    const Value *first =
        graph_value(graph, graph_strip_lane_moves(graph, phi_argument(graph, phi, PHI_INITIAL)));
    if (!statement->line || first->op.opcode != OP_LOAD ||
        graph_value(graph, phi)->variable >= LOCATION_COUNT ||
        name_at_first_load(graph, phi, statement))
        return true;
    const char *name = carried_name(graph, phi, statement);
    int block = forest->dominator[forest->dominator[graph_value(graph, phi)->block]];
    const CfgBlock *code = graph->inlined->blocks[block].code;
    int last = code ? code->instruction_count - 1 : 0;
    while (last > 0 && code->instructions[last].op_count == 0)
        last--;
    CodeAddress before = graph_code_address(graph, block, last);
    g_autoptr(GArray) variables = debug_variables(before.binary, before.address);
    for (guint i = 0; i < variables->len; i++)
        if (g_strcmp0(g_array_index(variables, Variable, i).name, name) == 0 &&
            g_array_index(variables, Variable, i).place != PLACE_NONE)
            return true;
    return false;
}

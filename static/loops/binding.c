/* Each known register and stack slot gives the number of the SSA value that it holds at the sampled
 * instruction. Additions, copies and scalings are then inverted to a fixed point, and other values
 * are folded forwards on demand.
 *
 * Needs the graph's record of what each variable holds. A sample has no vector registers and no
 * heap, so values that are only there stay unknown. */
#include "static/loops/binding.h"

#include "static/ir/abi.h"

enum { MAX_DEPTH = 14, MAX_EFFORT = 128, LARGEST_SCALE = 1 << 20 };

typedef struct {
    ValueId id;
    int size; /* the low bytes that are known */
    uint64_t bits;
    bool is_undone;
} Fact;

struct Binding {
    const Graph *graph;
    Memory *memory;
    GArray *facts;
    GHashTable *index; /* from a value to its place in `facts`, plus one */
    GHashTable
        *late;   /* from a value to a promoted slot that holds it outside the sample, plus one */
    int block;   /* of the sample */
    int wrapper; /* a loop that only enters the one inside it again, or NO_LOOP */
    ValueId registers[LOCATION_GENERAL_COUNT];
    int effort; /* what one evaluation may still spend */
};

static Fact *fact_about(const Binding *binding, ValueId id)
{
    int place = GPOINTER_TO_INT(g_hash_table_lookup(binding->index, GINT_TO_POINTER(id)));
    return place ? &g_array_index(binding->facts, Fact, place - 1) : NULL;
}

/* Four known bytes are accepted for a wider value: where the program needs all eight, it holds all
 * eight. */
static void add_fact(Binding *binding, ValueId id, uint64_t bits, int size)
{
    const Value *value = graph_value(binding->graph, id);
    Fact *known = fact_about(binding, id), fact = {id, size, truncate_to(bits, size), false};
    if (id == binding->graph->undefined || value->op.opcode == OP_CONSTANT ||
        size < MIN(value->op.size, 4) || (known && known->size >= MIN(size, value->op.size)))
        return;
    fact.bits = truncate_to(fact.bits, value->op.size);
    g_array_append_val(binding->facts, fact);
    g_hash_table_insert(binding->index, GINT_TO_POINTER(id), GINT_TO_POINTER(binding->facts->len));
}

static bool evaluate(Binding *binding, ValueId id, int depth, Evaluation how, uint64_t *bits);

static bool read_late(Binding *binding, const PromotedSlot *slot, uint64_t *bits)
{
    uint64_t base = 0;
    return (slot->base == NO_VALUE || evaluate(binding, slot->base, 0, EVALUATE_EXACTLY, &base)) &&
           memory_read(binding->memory, base + slot->offset,
                       (int)(slot->span.end - slot->span.begin), bits);
}

/* Whether the branch above a block rules out one of the edges into it. */
static bool is_ruled_out(Binding *binding, int block, int source, int depth, Evaluation how)
{
    const InlinedCfg *inlined = binding->graph->inlined;
    int branch = inlined->forest->dominator[block];
    uint64_t holds;
    if (inlined->blocks[branch].ending != ENDS_IN_BRANCH ||
        !evaluate(binding, binding->graph->blocks[branch].decider, depth + 1, how, &holds))
        return false;
    int avoided = inlined->flow.targets[inlined->flow.first[branch] + (holds != 0)];
    if (avoided == block)
        return source == branch;
    return inlined->predecessors.first[avoided + 1] - inlined->predecessors.first[avoided] == 1 &&
           node_dominates(inlined->forest, avoided, source);
}

/* For a header phi that each iteration plainly adds to. */
static bool evaluate_course(Binding *binding, ValueId phi, int depth, int64_t *start, int64_t *step)
{
    const Graph *graph = binding->graph;
    const Value *next =
        graph_value(graph, graph_strip_copies(graph, phi_argument(graph, phi, PHI_NEXT)));
    uint64_t first, added;
    if (next->op.opcode != OP_ADD || next->arguments[0] != phi ||
        range_contains(graph_loop_values(graph, graph_phi_loop(graph, phi)), next->arguments[1]) ||
        !evaluate(binding, next->arguments[1], depth + 1, EVALUATE_BY_RELOADING, &added) ||
        !evaluate(binding, phi_argument(graph, phi, PHI_INITIAL), depth + 1, EVALUATE_BY_RELOADING,
                  &first))
        return false;
    *start = sign_extend_from(first, next->op.size);
    *step = sign_extend_from(added, next->op.size);
    return *step != 0 && *step != -1 - INT64_MAX;
}

/* One known induction variable of an enclosing loop gives the iteration number, and so the
 * others. */
static bool evaluate_counter(Binding *binding, ValueId phi, int depth, uint64_t *bits)
{
    const Graph *graph = binding->graph;
    IndexRange values = graph->blocks[graph_value(graph, phi)->block].values;
    int64_t start, step, other_start, other_step;
    if (!evaluate_course(binding, phi, depth, &start, &step))
        return false;
    for (ValueId other = values.begin;
         other < values.end && graph_value(graph, other)->op.opcode == OP_PHI; other++) {
        const Fact *fact = fact_about(binding, other);
        if (!fact || !evaluate_course(binding, other, depth, &other_start, &other_step))
            continue;
        __int128 run =
            ((__int128)sign_extend_from(fact->bits, fact->size) - other_start) / other_step;
        *bits = (uint64_t)start + (uint64_t)run * (uint64_t)step;
        return run >= 0;
    }
    return false;
}

static bool evaluate_phi(Binding *binding, ValueId id, int depth, Evaluation how, uint64_t *bits)
{
    const Value *phi = graph_value(binding->graph, id);
    const FlowGraph *from = &binding->graph->inlined->predecessors;
    int seen = 0;
    int loop = graph_phi_loop(binding->graph, id);
    if (loop != NO_LOOP && loop != binding->wrapper &&
        loop_contains(binding->graph->inlined->forest, loop, binding->block))
        return how != EVALUATE_EXACTLY && evaluate_counter(binding, id, depth, bits);
    if (loop != NO_LOOP)
        return how == EVALUATE_BY_GUESSING &&
               evaluate(binding, phi_argument(binding->graph, id, PHI_INITIAL), depth + 1, how,
                        bits);
    for (int i = 0; i < phi->list.count; i++) {
        uint64_t arriving;
        if (is_ruled_out(binding, phi->block, from->targets[from->first[phi->block] + i], depth,
                         how))
            continue;
        if (!evaluate(binding, phi_argument(binding->graph, id, i), depth + 1, how, &arriving) ||
            (seen++ && arriving != *bits))
            return false;
        *bits = arriving;
    }
    return seen > 0;
}

static bool compute(Binding *binding, ValueId id, int depth, Evaluation how, uint64_t *bits)
{
    const Value *value = graph_value(binding->graph, id);
    if (depth > MAX_DEPTH || --binding->effort < 0)
        return false;
    if (value->is_listed)
        return value->op.opcode == OP_PHI && evaluate_phi(binding, id, depth, how, bits);
    uint64_t arguments[3] = {0};
    for (int i = 0; i < 3; i++)
        if (value->arguments[i] &&
            !evaluate(binding, value->arguments[i], depth + 1, how, &arguments[i]))
            return false;
    if (value->op.opcode != OP_LOAD)
        return fold_operation(value->op, arguments, bits);
    bool is_constant = value->block == 0;
    return (how >= EVALUATE_BY_RELOADING || is_constant) && value->op.size && value->op.size <= 8 &&
           memory_read(binding->memory, arguments[ACCESS_ADDRESS], value->op.size, bits);
}

static bool evaluate(Binding *binding, ValueId id, int depth, Evaluation how, uint64_t *bits)
{
    const Value *value = graph_value(binding->graph, id);
    const Fact *fact = fact_about(binding, id);
    if (fact || value->op.opcode == OP_CONSTANT) {
        *bits = fact ? fact->bits : value->constant;
        return true;
    }
    if (value->op.opcode == OP_IMAGE)
        return memory_bias(binding->memory, value->image, bits);
    int slot = how == EVALUATE_EXACTLY
                   ? 0
                   : GPOINTER_TO_INT(g_hash_table_lookup(binding->late, GINT_TO_POINTER(id)));
    bool is_in_slot = (value->op.opcode == OP_PHI || value->op.opcode == OP_INPUT) &&
                      value->variable >= LOCATION_COUNT;
    bool is_wrapper_phi =
        binding->wrapper != NO_LOOP && graph_phi_loop(binding->graph, id) == binding->wrapper;
    if (!slot && is_in_slot && !is_wrapper_phi && how == EVALUATE_BY_GUESSING &&
        value->op.size <= 8)
        return read_late(binding, graph_slot(binding->graph, value->variable - LOCATION_COUNT),
                         bits);
    if (!slot)
        return compute(binding, id, depth, how, bits);
    /* Recomputing comes first, since another call may have reused the slot since the sample. */
    const PromotedSlot *holder = graph_slot(binding->graph, slot - 1);
    return compute(binding, id, depth, holder->context == NO_CONTEXT ? how : EVALUATE_BY_RELOADING,
                   bits) ||
           read_late(binding, holder, bits);
}

bool binding_evaluate(Binding *binding, ValueId id, Evaluation how, uint64_t *bits)
{
    binding->effort = MAX_EFFORT;
    return evaluate(binding, id, 0, how, bits);
}

ValueId binding_fact(const Binding *binding, int index, uint64_t *bits)
{
    if ((guint)index >= binding->facts->len)
        return NO_VALUE;
    *bits = g_array_index(binding->facts, Fact, index).bits;
    return g_array_index(binding->facts, Fact, index).id;
}

static bool undo_sum(Binding *binding, const Value *sum, Fact fact)
{
    bool adds = sum->op.opcode == OP_ADD;
    uint64_t other;
    if (binding_evaluate(binding, sum->arguments[1], EVALUATE_EXACTLY, &other))
        add_fact(binding, sum->arguments[0], adds ? fact.bits - other : fact.bits + other,
                 fact.size);
    else if (binding_evaluate(binding, sum->arguments[0], EVALUATE_EXACTLY, &other))
        add_fact(binding, sum->arguments[1], adds ? fact.bits - other : other - fact.bits,
                 fact.size);
    else
        return false;
    return true;
}

/* Returns false where another fact may yet make it possible. */
static bool undo(Binding *binding, Fact fact)
{
    const Value *value = graph_value(binding->graph, fact.id);
    if (value->is_listed || value_is_vector(value))
        return true;
    fact.size = MIN(fact.size, value->op.size);
    int64_t scale, product = sign_extend_from(fact.bits, fact.size);
    switch (value->op.opcode) {
    case OP_ADD:
    case OP_SUB:
        return undo_sum(binding, value, fact);
    case OP_SIGN_EXTEND:
        add_fact(binding, value->arguments[0], fact.bits, MIN(fact.size, value->op.lane));
        return true;
    case OP_COPY:
        add_fact(binding, value->arguments[0], fact.bits, fact.size);
        return true;
    case OP_MUL:
    case OP_SHIFT_LEFT:
        if (!graph_constant(binding->graph, value->arguments[1], &scale))
            return true;
        if (value->op.opcode == OP_SHIFT_LEFT)
            scale = INT64_C(1) << (scale & 31);
        if (scale > 0 && scale < LARGEST_SCALE && product % scale == 0)
            add_fact(binding, value->arguments[0], product / scale, fact.size);
        return true;
    default:
        return true;
    }
}

static void draw_conclusions(Binding *binding)
{
    for (guint before = 0; before != binding->facts->len;) {
        before = binding->facts->len;
        for (guint i = 0; i < binding->facts->len; i++) {
            Fact fact = g_array_index(binding->facts, Fact, i);
            if (!fact.is_undone && undo(binding, fact))
                g_array_index(binding->facts, Fact, i).is_undone = true;
        }
    }
}

/* Returns a table from each promoted slot to its value at the point, and fills in the registers. */
static GHashTable *definitions_at(Binding *binding, Point point)
{
    GHashTable *slots = g_hash_table_new(NULL, NULL);
    IndexRange range = binding->graph->blocks[point.block].definitions;
    for (int i = range.begin; i < range.end; i++) {
        const Definition *definition = &g_array_index(binding->graph->definitions, Definition, i);
        if (definition->instruction >= point.instruction)
            break;
        if (definition->variable < LOCATION_GENERAL_COUNT)
            binding->registers[definition->variable] = definition->value;
        else
            g_hash_table_insert(slots, GINT_TO_POINTER(definition->variable - LOCATION_COUNT),
                                GINT_TO_POINTER(definition->value));
    }
    return slots;
}

static void hold_late(Binding *binding, ValueId id, int slot)
{
    const Value *value = graph_value(binding->graph, id);
    g_hash_table_insert(binding->late, GINT_TO_POINTER(id), GINT_TO_POINTER(slot + 1));
    if (value->op.opcode == OP_COPY && value->op.size >= 4 &&
        !g_hash_table_contains(binding->late, GINT_TO_POINTER(value->arguments[0])))
        hold_late(binding, value->arguments[0], slot);
}

/* A sample lacks the globals, the far end of a large frame, and the slots that a leaf function
 * keeps below the stack pointer. Those are read late, and only if they are wanted. */
static void observe_slots(Binding *binding, GHashTable *slots)
{
    GHashTableIter iterator;
    gpointer key, value;
    g_hash_table_iter_init(&iterator, slots);
    while (g_hash_table_iter_next(&iterator, &key, &value)) {
        const PromotedSlot *slot = graph_slot(binding->graph, GPOINTER_TO_INT(key));
        int size = (int)(slot->span.end - slot->span.begin);
        uint64_t base, bits;
        if (slot->base < 0 || GPOINTER_TO_INT(value) == binding->graph->undefined)
            continue;
        if (slot->context != NO_CONTEXT && binding_value(binding, slot->base, &base) &&
            memory_read_stack(binding->memory, base + slot->offset, size, &bits))
            add_fact(binding, GPOINTER_TO_INT(value), bits, size);
        else
            hold_late(binding, GPOINTER_TO_INT(value), GPOINTER_TO_INT(key));
    }
}

Binding *binding_new(const Graph *graph, Memory *memory, Point point, const uint64_t *registers,
                     uint32_t known)
{
    Binding *binding = g_new0(Binding, 1);
    binding->graph = graph;
    binding->memory = memory;
    binding->block = point.block;
    binding->wrapper = NO_LOOP;
    binding->facts = g_array_sized_new(false, false, sizeof(Fact), 64);
    binding->index = g_hash_table_new(NULL, NULL);
    binding->late = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) slots = definitions_at(binding, point);
    for (int location = 0; location < LOCATION_GENERAL_COUNT; location++)
        if (known >> location & 1 && binding->registers[location])
            add_fact(binding, binding->registers[location], registers[location], 8);
    /* Only the frames' addresses are worked out before the slots are read, so that what a slot
     * says outranks anything inferred. */
    for (guint i = 0; i < binding->facts->len; i++) {
        Fact fact = g_array_index(binding->facts, Fact, i);
        int64_t offset;
        if (graph->origins[fact.id].kind == ORIGIN_STACK &&
            graph_split_offset(graph, fact.id, &offset) == graph->origins[fact.id].root)
            undo(binding, fact);
    }
    for (ValueId id = graph->blocks[0].values.begin; id < graph->blocks[0].values.end; id++) {
        const Value *input = graph_value(graph, id);
        if (input->op.opcode == OP_INPUT && input->variable >= LOCATION_COUNT &&
            input->op.size <= 8 &&
            graph_slot(graph, input->variable - LOCATION_COUNT)->keeps_argument)
            g_hash_table_insert(slots, GINT_TO_POINTER(input->variable - LOCATION_COUNT),
                                GINT_TO_POINTER(id));
    }
    observe_slots(binding, slots);
    draw_conclusions(binding);
    return binding;
}

void binding_free(Binding *binding)
{
    if (!binding)
        return;
    g_array_unref(binding->facts);
    g_hash_table_unref(binding->index);
    g_hash_table_unref(binding->late);
    g_free(binding);
}

void binding_set_wrapper(Binding *binding, int loop)
{
    binding->wrapper = loop;
}

Memory *binding_memory(const Binding *binding)
{
    return binding->memory;
}

void binding_inherit(Binding *callee, Binding *caller)
{
    IndexRange inputs = callee->graph->blocks[0].definitions;
    for (int i = inputs.begin; i < inputs.end; i++) {
        const Definition *input = &g_array_index(callee->graph->definitions, Definition, i);
        for (int argument = 0; argument < ABI_INTEGER_ARGUMENTS; argument++) {
            uint64_t bits;
            if (input->variable == abi.integer_arguments[argument] &&
                binding_evaluate(caller, caller->registers[input->variable], EVALUATE_BY_RELOADING,
                                 &bits))
                add_fact(callee, input->value, bits, 8);
        }
    }
    draw_conclusions(callee);
}

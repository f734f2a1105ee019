#include "static/binding.h"

#include "static/abi.h"

enum { MAX_DEPTH = 10, LARGEST_SCALE = 1 << 20 };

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
    GHashTable *index;   /* from a value to its place in `facts`, plus one */
    GHashTable *globals; /* from a value to the global cell that holds it, plus one */
    ValueId registers[LOCATION_GENERAL_COUNT];
    int effort; /* what one evaluation may still spend */
};

static Fact *fact_about(const Binding *binding, ValueId id)
{
    int place = GPOINTER_TO_INT(g_hash_table_lookup(binding->index, GINT_TO_POINTER(id)));
    return place ? &g_array_index(binding->facts, Fact, place - 1) : NULL;
}

/* Half of a register is enough: what is needed whole is also held whole. */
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

static bool evaluate(Binding *binding, ValueId id, int depth, bool may_reload, uint64_t *bits);

static bool read_cell(Binding *binding, const Cell *cell, uint64_t *bits)
{
    uint64_t base = 0;
    return (cell->base == NO_VALUE || evaluate(binding, cell->base, 0, false, &base)) &&
           memory_read(binding->memory, base + cell->offset,
                       (int)(cell->span.end - cell->span.begin), bits);
}

static bool evaluate_phi(Binding *binding, ValueId id, int depth, bool may_reload, uint64_t *bits)
{
    if (graph_phi_loop(binding->graph, id) != NO_LOOP)
        return false;
    for (int i = 0; i < graph_value(binding->graph, id)->list.count; i++) {
        uint64_t arriving;
        if (!evaluate(binding, phi_argument(binding->graph, id, i), depth + 1, may_reload,
                      &arriving) ||
            (i > 0 && arriving != *bits))
            return false;
        *bits = arriving;
    }
    return true;
}

static bool evaluate(Binding *binding, ValueId id, int depth, bool may_reload, uint64_t *bits)
{
    const Value *value = graph_value(binding->graph, id);
    const Fact *fact = fact_about(binding, id);
    if (fact || value->op.opcode == OP_CONSTANT) {
        *bits = fact ? fact->bits : value->constant;
        return true;
    }
    if (value->op.opcode == OP_IMAGE)
        return memory_bias(binding->memory, value->image, bits);
    int cell = GPOINTER_TO_INT(g_hash_table_lookup(binding->globals, GINT_TO_POINTER(id)));
    if (cell && (value->op.opcode == OP_INPUT || value->op.opcode == OP_PHI || depth == 0))
        return read_cell(binding, graph_cell(binding->graph, cell - 1), bits);
    if (depth > MAX_DEPTH || --binding->effort < 0)
        return false;
    if (value->is_listed)
        return value->op.opcode == OP_PHI && evaluate_phi(binding, id, depth, may_reload, bits);
    uint64_t arguments[3] = {0};
    for (int i = 0; i < 3; i++)
        if (value->arguments[i] &&
            !evaluate(binding, value->arguments[i], depth + 1, may_reload, &arguments[i]))
            return false;
    if (value->op.opcode == OP_LOAD)
        return may_reload && value->op.size && value->op.size <= 8 &&
               memory_read(binding->memory, arguments[ACCESS_ADDRESS], value->op.size, bits);
    return fold_operation(value->op, arguments, bits);
}

static bool evaluate_afresh(Binding *binding, ValueId id, bool may_reload, uint64_t *bits)
{
    binding->effort = 64;
    return evaluate(binding, id, 0, may_reload, bits);
}

bool binding_value(Binding *binding, ValueId id, uint64_t *bits)
{
    return evaluate_afresh(binding, id, false, bits);
}

bool binding_guess(Binding *binding, ValueId id, uint64_t *bits)
{
    return evaluate_afresh(binding, id, true, bits);
}

static bool undo_sum(Binding *binding, const Value *sum, Fact fact)
{
    bool adds = sum->op.opcode == OP_ADD;
    uint64_t other;
    if (binding_value(binding, sum->arguments[1], &other))
        add_fact(binding, sum->arguments[0], adds ? fact.bits - other : fact.bits + other,
                 fact.size);
    else if (binding_value(binding, sum->arguments[0], &other))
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

void binding_learn(Binding *binding, ValueId id, uint64_t bits)
{
    add_fact(binding, id, bits, 8);
    draw_conclusions(binding);
}

/* Returns a table from each cell to its value at the point, and fills in the registers. */
static GHashTable *holdings_at(Binding *binding, Point point)
{
    GHashTable *cells = g_hash_table_new(NULL, NULL);
    IndexRange range = binding->graph->blocks[point.block].holdings;
    for (int i = range.begin; i < range.end; i++) {
        const Holding *holding = &g_array_index(binding->graph->holdings, Holding, i);
        if (holding->instruction >= point.instruction)
            break;
        if (holding->variable < LOCATION_GENERAL_COUNT)
            binding->registers[holding->variable] = holding->value;
        else
            g_hash_table_insert(cells, GINT_TO_POINTER(holding->variable - LOCATION_COUNT),
                                GINT_TO_POINTER(holding->value));
    }
    return cells;
}

/* Globals, and slots beyond the copy of the stack, are read late and only if they are wanted. */
static void observe_cells(Binding *binding, GHashTable *cells)
{
    GHashTableIter iterator;
    gpointer key, value;
    g_hash_table_iter_init(&iterator, cells);
    while (g_hash_table_iter_next(&iterator, &key, &value)) {
        const Cell *cell = graph_cell(binding->graph, GPOINTER_TO_INT(key));
        int size = (int)(cell->span.end - cell->span.begin);
        uint64_t base, bits;
        if (cell->base < 0 || GPOINTER_TO_INT(value) == binding->graph->undefined)
            continue;
        if (cell->context != NO_CONTEXT && binding_value(binding, cell->base, &base) &&
            memory_read_stack(binding->memory, base + cell->offset, size, &bits))
            add_fact(binding, GPOINTER_TO_INT(value), bits, size);
        else if (GPOINTER_TO_INT(value) != cell->base)
            g_hash_table_insert(binding->globals, value, GINT_TO_POINTER(GPOINTER_TO_INT(key) + 1));
    }
}

Binding *binding_new(const Graph *graph, Memory *memory, Point point, const uint64_t *registers,
                     uint32_t known)
{
    Binding *binding = g_new0(Binding, 1);
    binding->graph = graph;
    binding->memory = memory;
    binding->facts = g_array_sized_new(false, false, sizeof(Fact), 64);
    binding->index = g_hash_table_new(NULL, NULL);
    binding->globals = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) cells = holdings_at(binding, point);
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
    observe_cells(binding, cells);
    draw_conclusions(binding);
    return binding;
}

void binding_free(Binding *binding)
{
    if (!binding)
        return;
    g_array_unref(binding->facts);
    g_hash_table_unref(binding->index);
    g_hash_table_unref(binding->globals);
    g_free(binding);
}

Memory *binding_memory(const Binding *binding)
{
    return binding->memory;
}

void binding_inherit(Binding *callee, Binding *caller)
{
    IndexRange inputs = callee->graph->blocks[0].holdings;
    for (int i = inputs.begin; i < inputs.end; i++) {
        const Holding *input = &g_array_index(callee->graph->holdings, Holding, i);
        for (int argument = 0; argument < ABI_INTEGER_ARGUMENTS; argument++) {
            uint64_t bits;
            if (input->variable == abi.integer_arguments[argument] &&
                binding_guess(caller, caller->registers[input->variable], &bits))
                add_fact(callee, input->value, bits, 8);
        }
    }
    draw_conclusions(callee);
}

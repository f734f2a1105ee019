/* The last steps of building a graph. It undoes some of the compiler's work on header phis
 * (duplicates, reloads, `|` for `+`), renumbers the values in block order, and computes liveness,
 * users and origins. */
#include "static/ssa/builder.h"

enum { RANKS = 3 };

/* Within a block: its phis, the loads that stand for phis, then the rest as they were made. */
static int rank_of(const Graph *graph, const Value *value)
{
    bool is_restored = value->op.opcode == OP_LOAD && value->instruction < 0 && value->block != 0;
    return RANKS * graph->inlined->forest->position[value->block] + (value->op.opcode == OP_PHI ? 0
                                                                     : is_restored              ? 1
                                                                                   : 2);
}

static void rename_all(ValueId *ids, size_t count, size_t stride, const ValueId *renamed)
{
    for (size_t i = 0; i < count; i++) {
        ValueId *id = (ValueId *)((char *)ids + i * stride);
        if (*id > 0)
            *id = renamed[*id];
    }
}

#define RENAME_FIELD(array, Type, field, renamed) \
    if ((array)->len)                             \
    rename_all(&g_array_index(array, Type, 0).field, (array)->len, sizeof(Type), renamed)

static void sort_values(Graph *graph)
{
    const LoopForest *forest = graph->inlined->forest;
    guint count = graph->values->len;
    g_autofree int *next = g_new0(int, RANKS * forest->order_count + 1);
    g_autofree ValueId *renamed = g_new(ValueId, count);
    g_autofree Value *unsorted = g_memdup2(graph->values->data, count * sizeof(Value));
    for (guint id = 0; id < count; id++)
        next[rank_of(graph, &unsorted[id]) + 1]++;
    for (int rank = 0; rank < RANKS * forest->order_count; rank++)
        next[rank + 1] += next[rank];
    for (int i = 0; i < forest->order_count; i++)
        graph->blocks[forest->order[i]].values =
            (IndexRange){next[RANKS * (size_t)i], next[RANKS * (size_t)i + RANKS]};
    for (guint id = 0; id < count; id++)
        renamed[id] = next[rank_of(graph, &unsorted[id])]++;
    for (guint id = 0; id < count; id++) {
        if (!unsorted[id].is_listed)
            rename_all(unsorted[id].arguments, 3, sizeof(ValueId), renamed);
        g_array_index(graph->values, Value, renamed[id]) = unsorted[id];
    }
    rename_all((ValueId *)graph->pool->data, graph->pool->len, sizeof(ValueId), renamed);
    rename_all(graph->entry_stack, graph->inlined->context_count, sizeof(ValueId), renamed);
    rename_all(&graph->blocks->decider, graph->inlined->block_count, sizeof(GraphBlock), renamed);
    RENAME_FIELD(graph->slots, PromotedSlot, base, renamed);
    RENAME_FIELD(graph->definitions, Definition, value, renamed);
    RENAME_FIELD(graph->anchors, StackAnchor, base, renamed);
}

static int by_block_and_instruction(const void *left, const void *right)
{
    const Definition *a = left, *b = right;
    return a->block != b->block ? a->block - b->block : a->instruction - b->instruction;
}

static void extend_run(IndexRange *run, int index)
{
    if (run->begin == run->end)
        run->begin = index;
    run->end = index + 1;
}

static void index_blocks(Graph *graph)
{
    g_array_sort(graph->definitions, by_block_and_instruction);
    for (int i = 0; i < (int)graph->definitions->len; i++)
        extend_run(
            &graph->blocks[g_array_index(graph->definitions, Definition, i).block].definitions, i);
    for (int i = 0; i < (int)graph->slot_accesses->len; i++)
        extend_run(
            &graph->blocks[g_array_index(graph->slot_accesses, SlotAccess, i).block].slot_accesses,
            i);
}

static void mark_stack_arguments(Graph *graph)
{
    for (guint i = 0; i < graph->slots->len; i++) {
        PromotedSlot *slot = &g_array_index(graph->slots, PromotedSlot, i);
        slot->keeps_argument =
            slot->context == 0 && !slot->span.anchor && slot->span.begin > 0 && !slot->escapes;
        for (guint j = 0; slot->keeps_argument && j < graph->slot_accesses->len; j++) {
            const SlotAccess *access = &g_array_index(graph->slot_accesses, SlotAccess, j);
            slot->keeps_argument =
                !access->is_write ||
                !spans_overlap(&graph_slot(graph, access->slot)->span, &slot->span);
        }
    }
}

static int zero_bits_of(const Graph *graph, const uint8_t *zero_bits, ValueId id)
{
    const Value *value = graph_value(graph, id);
    int64_t constant;
    if (graph_constant(graph, id, &constant))
        return constant ? __builtin_ctzll(constant) : 64;
    if (value->op.opcode == OP_PHI) {
        int bits = 64;
        for (int i = 0; i < value->list.count; i++)
            bits = MIN(bits, zero_bits[phi_argument(graph, id, i)]);
        return bits;
    }
    if (value->is_listed || value_is_vector(value))
        return 0;
    int left = zero_bits[value->arguments[0]], right = zero_bits[value->arguments[1]];
    switch (value->op.opcode) {
    case OP_COPY:
    case OP_SIGN_EXTEND:
        return left;
    case OP_ADD:
    case OP_SUB:
    case OP_OR:
        return MIN(left, right);
    case OP_AND:
        return MAX(left, right);
    case OP_MUL:
        return MIN(left + right, 64);
    case OP_SHIFT_LEFT:
        return graph_constant(graph, value->arguments[1], &constant)
                   ? MIN(left + (constant & 31), 64)
                   : left;
    default:
        return 0;
    }
}

/* LLVM writes i + 1 as i | 1 where it knows that i is even. */
static void restore_additions(Graph *graph)
{
    ValueId count = (ValueId)graph->values->len;
    g_autofree uint8_t *zero_bits = g_malloc(count);
    memset(zero_bits, 64, count);
    for (bool changed = true; changed;) {
        changed = false;
        for (ValueId id = 0; id < count; id++) {
            int bits = zero_bits_of(graph, zero_bits, id);
            changed |= bits < zero_bits[id];
            zero_bits[id] = MIN(bits, zero_bits[id]);
        }
    }
    for (ValueId id = 1; id < count; id++) {
        Value *value = &g_array_index(graph->values, Value, id);
        int64_t constant;
        if (value->op.opcode == OP_OR && !value_is_vector(value) &&
            graph_constant(graph, value->arguments[1], &constant) &&
            (uint64_t)constant >> MIN(zero_bits[value->arguments[0]], 63) == 0)
            value->op.opcode = OP_ADD;
    }
}

static void list_users(Graph *graph)
{
    int count = (int)graph->values->len;
    FlowGraph *users = &graph->users;
    *users = (FlowGraph){count, g_new0(int, count + 2), NULL};
    for (int filling = 0; filling < 2; filling++) {
        for (ValueId id = 1; id < count; id++) {
            int argument_count;
            const ValueId *arguments =
                value_arguments(graph, graph_value(graph, id), &argument_count);
            for (int i = 0; graph_value(graph, id)->is_live && i < argument_count; i++) {
                if (arguments[i] && filling)
                    users->targets[users->first[arguments[i] + 1]++] = id;
                else if (arguments[i])
                    users->first[arguments[i] + 2]++;
            }
        }
        for (int id = 0; !filling && id < count; id++)
            users->first[id + 2] += users->first[id + 1];
        if (!filling)
            users->targets = g_new(int, users->first[count + 1] + 1);
    }
}

static bool is_same_computation(const Graph *graph, ValueId left, ValueId right, int depth)
{
    const Value *a = graph_value(graph, left), *b = graph_value(graph, right);
    if (left == right)
        return true;
    if (depth == 0 || a->is_listed || b->is_listed || !a->arguments[0] ||
        a->op.opcode == OP_OTHER || a->op.opcode != b->op.opcode || a->op.size != b->op.size)
        return false;
    for (int i = 0; i < 3; i++)
        if (!is_same_computation(graph, a->arguments[i], b->arguments[i], depth - 1))
            return false;
    return true;
}

/* Compilers widen an int on some paths and not on others. */
static ValueId unwidened(const Graph *graph, ValueId id)
{
    for (;; id = graph_value(graph, id)->arguments[0]) {
        Operation op = graph_value(graph, id)->op;
        if ((op.opcode != OP_COPY && op.opcode != OP_SIGN_EXTEND) || op.lane < 4)
            return id;
    }
}

/* Whether all that reaches a value through phis, other than what is `seen`, loads one place. The
 * last such load is kept in `load`. */
static bool only_reloads(const Graph *graph, ValueId id, GHashTable *seen, ValueId *load)
{
    id = unwidened(graph, id);
    const Value *value = graph_value(graph, id);
    if (!g_hash_table_add(seen, GINT_TO_POINTER(id)))
        return true;
    if (value->op.opcode != OP_PHI) {
        ValueId other = *load ? *load : id;
        *load = rank_of(graph, value) > rank_of(graph, graph_value(graph, other)) ? id : other;
        return graph_value(graph, graph_strip_copies(graph, id))->op.opcode == OP_LOAD &&
               is_same_computation(graph, id, other, 5);
    }
    for (int i = 0; i < value->list.count; i++)
        if (!only_reloads(graph, phi_argument(graph, id, i), seen, load))
            return false;
    return true;
}

/* A compiler that cannot rule out aliasing loads a bound or a pointer again after each store, and
 * carries it to the next iteration. That is the same as loading it at the header. A phi that
 * only ever sees its first value again is a copy of it. */
static void restore_load(Graph *graph, ValueId phi, GHashTable *seen)
{
    ValueId initial = phi_argument(graph, phi, PHI_INITIAL), again = NO_VALUE, first = NO_VALUE;
    int header = graph_value(graph, phi)->block;
    g_hash_table_remove_all(seen);
    g_hash_table_add(seen, GINT_TO_POINTER(unwidened(graph, initial)));
    if (!only_reloads(graph, phi, seen, &again))
        return;
    if (!again) {
        graph_become_copy(graph, phi, initial);
        return;
    }
    g_hash_table_remove(seen, GINT_TO_POINTER(unwidened(graph, initial)));
    if (!only_reloads(graph, initial, seen, &first) || !is_same_computation(graph, first, again, 5))
        return;
    if (node_dominates(graph->inlined->forest, graph_value(graph, again)->block, header) &&
        graph_value(graph, again)->block != header) {
        graph_become_copy(graph, phi, again);
        return;
    }
    Value load = *graph_value(graph, graph_strip_copies(graph, first));
    if (!node_dominates(graph->inlined->forest,
                        graph_value(graph, load.arguments[ACCESS_ADDRESS])->block, header))
        return;
    Value widened = *graph_value(
        graph, graph_value(graph, initial)->op.opcode == OP_SIGN_EXTEND ? initial : first);
    load.block = widened.block = header;
    load.instruction = -1;
    if (widened.op.opcode != OP_LOAD) {
        g_array_append_val(graph->values, load);
        widened.arguments[0] = (ValueId)graph->values->len - 1;
        widened.instruction = 0;
        load = widened;
    }
    g_array_index(graph->values, Value, phi) = load;
}

/* One value may be carried in two registers, or in a register and its variable's slot. */
static void merge_twins(Graph *graph)
{
    g_autoptr(GHashTable) by_next = g_hash_table_new(NULL, NULL);
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++) {
        if (graph_phi_loop(graph, id) == NO_LOOP)
            continue;
        gpointer key = GINT_TO_POINTER(phi_argument(graph, id, PHI_NEXT));
        ValueId twin = GPOINTER_TO_INT(g_hash_table_lookup(by_next, key));
        ValueId kept = graph_value(graph, id)->variable < LOCATION_COUNT ? twin : id;
        ValueId spare = kept == id ? twin : id;
        if (twin && graph_value(graph, twin)->block == graph_value(graph, id)->block &&
            graph_value(graph, spare)->variable < LOCATION_COUNT &&
            phi_argument(graph, twin, PHI_INITIAL) == phi_argument(graph, id, PHI_INITIAL))
            graph_become_copy(graph, spare, kept);
        else
            kept = id;
        g_hash_table_insert(by_next, key, GINT_TO_POINTER(kept));
    }
}

/* gcc carries an int counter and its 64-bit extension side by side. */
static bool merge_extended_twins(Graph *graph)
{
    bool has_merged = false;
    g_autoptr(GHashTable) by_next = g_hash_table_new(NULL, NULL);
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++)
        if (graph_phi_loop(graph, id) != NO_LOOP)
            g_hash_table_insert(by_next, GINT_TO_POINTER(phi_argument(graph, id, PHI_NEXT)),
                                GINT_TO_POINTER(id));
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++) {
        if (graph_phi_loop(graph, id) == NO_LOOP)
            continue;
        Value *phi = &g_array_index(graph->values, Value, id);
        const Value *next = graph_value(graph, phi_argument(graph, id, PHI_NEXT));
        ValueId twin =
            next->op.opcode == OP_SIGN_EXTEND && phi->variable < LOCATION_COUNT
                ? GPOINTER_TO_INT(g_hash_table_lookup(by_next, GINT_TO_POINTER(next->arguments[0])))
                : NO_VALUE;
        if (twin == id || graph_phi_loop(graph, twin) != graph_phi_loop(graph, id) ||
            graph_strip_copies(graph, phi_argument(graph, twin, PHI_INITIAL)) !=
                graph_strip_copies(graph, phi_argument(graph, id, PHI_INITIAL)))
            continue;
        *phi = (Value){.op = next->op, .block = phi->block, .instruction = -1, .arguments = {twin}};
        has_merged = true;
    }
    return has_merged;
}

void graph_finish(Graph *graph)
{
    graph_restore_counters(graph);
    while (merge_extended_twins(graph))
        continue;
    merge_twins(graph);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (ValueId id = 1; id < (ValueId)graph->values->len; id++)
        if (graph_phi_loop(graph, id) != NO_LOOP)
            restore_load(graph, id, seen);
    sort_values(graph);
    index_blocks(graph);
    mark_stack_arguments(graph);
    restore_additions(graph);
    graph_mark_live(graph);
    list_users(graph);
    graph_find_origins(graph);
}

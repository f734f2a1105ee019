/* An image holds the strings, the lists, and an array of each kind of node. A node is as it is in
 * memory, with each pointer replaced by its target's number, from 1. A list or a table is its
 * length and then the numbers of its members, or of each key and value. */
#include "planner/source/unit_image.h"

#include "planner/source/token.h"

#include <string.h>

typedef enum {
    NODE_UNIT,
    NODE_TYPE,
    NODE_SYMBOL,
    NODE_STRUCTURE,
    NODE_EXPRESSION,
    NODE_STATEMENT,
    NODE_ROUTINE,
    NODE_TOKEN,
    NODE_HIDDEN_NAME,
    NODE_POSITION,
    NODE_STRING, /* the last, which has no layout */
} NodeKind;

typedef enum { SHAPE_NONE, SHAPE_ONE, SHAPE_LIST, SHAPE_TABLE } Shape;

typedef struct {
    Shape shape;
    NodeKind target; /* a table's keys are strings */
    size_t offset;
} Link;

#define ONE(node, field, target)                        \
    {                                                   \
        SHAPE_ONE, NODE_##target, offsetof(node, field) \
    }
#define LIST(node, field, target)                        \
    {                                                    \
        SHAPE_LIST, NODE_##target, offsetof(node, field) \
    }
#define TABLE(node, field, target)                        \
    {                                                     \
        SHAPE_TABLE, NODE_##target, offsetof(node, field) \
    }

enum { MOST_LINKS = 16 };

static const struct {
    size_t size;
    Link links[MOST_LINKS];
} LAYOUTS[NODE_STRING] = {
    [NODE_UNIT] = {sizeof(Unit),
                   {LIST(Unit, routines, ROUTINE), LIST(Unit, loops, STATEMENT),
                    LIST(Unit, pointed_methods, ROUTINE), TABLE(Unit, globals, SYMBOL),
                    ONE(Unit, fault, STRING)}},
    [NODE_TYPE] = {sizeof(Type),
                   {ONE(Type, name, STRING), ONE(Type, element, TYPE),
                    ONE(Type, extent, EXPRESSION), ONE(Type, structure, STRUCTURE),
                    ONE(Type, lambda, ROUTINE)}},
    [NODE_SYMBOL] = {sizeof(Symbol),
                     {ONE(Symbol, name, STRING), ONE(Symbol, link, STRING), ONE(Symbol, type, TYPE),
                      ONE(Symbol, position.file, STRING), ONE(Symbol, owner, ROUTINE),
                      ONE(Symbol, initial, EXPRESSION)}},
    [NODE_STRUCTURE] = {sizeof(Structure),
                        {ONE(Structure, name, STRING), TABLE(Structure, members, SYMBOL),
                         LIST(Structure, methods, ROUTINE), ONE(Structure, base, STRUCTURE),
                         ONE(Structure, library_base, STRING)}},
    [NODE_EXPRESSION] = {sizeof(Expression),
                         {ONE(Expression, position.file, STRING), ONE(Expression, end.file, STRING),
                          ONE(Expression, text, STRING), ONE(Expression, spelling, STRING),
                          ONE(Expression, macro, STRING), ONE(Expression, first, EXPRESSION),
                          ONE(Expression, next, EXPRESSION), ONE(Expression, symbol, SYMBOL),
                          ONE(Expression, type, TYPE), ONE(Expression, lambda, ROUTINE),
                          ONE(Expression, function, ROUTINE), ONE(Expression, prototype, ROUTINE)}},
    [NODE_STATEMENT] = {sizeof(Statement),
                        {ONE(Statement, position.file, STRING), ONE(Statement, routine, ROUTINE),
                         ONE(Statement, parent, STATEMENT), ONE(Statement, next, STATEMENT),
                         ONE(Statement, setup, STATEMENT), ONE(Statement, value, EXPRESSION),
                         ONE(Statement, step, EXPRESSION), ONE(Statement, body, STATEMENT),
                         ONE(Statement, otherwise, STATEMENT), ONE(Statement, target, STATEMENT),
                         ONE(Statement, symbol, SYMBOL), ONE(Statement, label, STRING),
                         ONE(Statement, caught, STRING), ONE(Statement, directive, STRING)}},
    [NODE_ROUTINE] = {sizeof(Routine),
                      {ONE(Routine, name, STRING), ONE(Routine, link, STRING),
                       ONE(Routine, position.file, STRING), LIST(Routine, parameters, SYMBOL),
                       ONE(Routine, result_type, TYPE), ONE(Routine, structure, STRUCTURE),
                       ONE(Routine, host, ROUTINE), ONE(Routine, next_instance, ROUTINE),
                       ONE(Routine, body, STATEMENT), LIST(Routine, overridden, STRING),
                       TABLE(Routine, words, STRING), ONE(Routine, fault, STRING),
                       ONE(Routine, unit, UNIT)}},
    [NODE_TOKEN] = {sizeof(Token), {ONE(Token, text, STRING), ONE(Token, position.file, STRING)}},
    [NODE_HIDDEN_NAME] = {sizeof(HiddenName),
                          {ONE(HiddenName, name, STRING), ONE(HiddenName, position.file, STRING)}},
    [NODE_POSITION] = {sizeof(TextPosition), {ONE(TextPosition, file, STRING)}},
};

typedef struct {
    GHashTable *numbers;               /* a node -> its number */
    GPtrArray *nodes[NODE_STRING + 1]; /* in the order of their numbers */
    GArray *lists;                     /* of guint32 */
} Packer;

static guint32 number_of(Packer *packer, NodeKind kind, const void *node)
{
    guint32 number = GPOINTER_TO_UINT(g_hash_table_lookup(packer->numbers, node));
    if (number || !node)
        return number;
    g_ptr_array_add(packer->nodes[kind], (gpointer)node);
    g_hash_table_insert(packer->numbers, (gpointer)node,
                        GUINT_TO_POINTER(packer->nodes[kind]->len));
    return packer->nodes[kind]->len;
}

static void append_number(Packer *packer, guint32 number)
{
    g_array_append_val(packer->lists, number);
}

static guint32 pack_link(Packer *packer, const Link *link, void *target)
{
    if (!target || link->shape == SHAPE_ONE)
        return number_of(packer, link->target, target);
    guint32 number = packer->lists->len + 1;
    if (link->shape == SHAPE_LIST) {
        const GPtrArray *list = target;
        append_number(packer, list->len);
        for (guint index = 0; index < list->len; index++)
            append_number(packer, number_of(packer, link->target, list->pdata[index]));
        return number;
    }
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, target);
    append_number(packer, 2 * g_hash_table_size(target));
    for (gpointer key, value; g_hash_table_iter_next(&entries, &key, &value);) {
        append_number(packer, number_of(packer, NODE_STRING, key));
        append_number(packer, number_of(packer, link->target, value));
    }
    return number;
}

/* Returns whether there were nodes of that kind to add. */
static bool pack_nodes(Packer *packer, NodeKind kind, GByteArray *bytes)
{
    size_t size = LAYOUTS[kind].size;
    guint packed = bytes->len / size;
    for (guint index = packed; index < packer->nodes[kind]->len; index++) {
        g_byte_array_append(bytes, packer->nodes[kind]->pdata[index], size);
        for (const Link *link = LAYOUTS[kind].links; link->shape; link++) {
            void **slot = G_STRUCT_MEMBER_P(bytes->data, index * size + link->offset);
            *slot = GUINT_TO_POINTER(pack_link(packer, link, *slot));
        }
    }
    return packed < packer->nodes[kind]->len;
}

static void add_elements(Packer *packer, NodeKind kind, const GArray *array)
{
    for (guint index = 0; index < array->len; index++)
        g_ptr_array_add(packer->nodes[kind], array->data + index * LAYOUTS[kind].size);
}

GVariant *unit_image_pack(const Unit *unit)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) lists = g_array_new(FALSE, FALSE, sizeof(guint32));
    Packer packer = {.numbers = numbers, .lists = lists};
    GByteArray *bytes[NODE_STRING];
    for (NodeKind kind = 0; kind <= NODE_STRING; kind++)
        packer.nodes[kind] = g_ptr_array_new();
    for (NodeKind kind = 0; kind < NODE_STRING; kind++)
        bytes[kind] = g_byte_array_new();
    number_of(&packer, NODE_UNIT, unit);
    add_elements(&packer, NODE_TOKEN, unit->tokens);
    add_elements(&packer, NODE_HIDDEN_NAME, unit->hidden_names);
    add_elements(&packer, NODE_POSITION, unit->guessed_branches);
    for (bool has_more = true; has_more;) {
        has_more = false;
        for (NodeKind kind = 0; kind < NODE_STRING; kind++)
            has_more |= pack_nodes(&packer, kind, bytes[kind]);
    }
    GVariant *arrays[NODE_STRING];
    for (NodeKind kind = 0; kind < NODE_STRING; kind++) {
        g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(bytes[kind]);
        arrays[kind] = g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, whole, TRUE);
        g_ptr_array_unref(packer.nodes[kind]);
    }
    g_autoptr(GPtrArray) strings = packer.nodes[NODE_STRING];
    return g_variant_new(
        "(@aay@au@aay)",
        g_variant_new_bytestring_array((const char *const *)strings->pdata, strings->len),
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, lists->data, lists->len, sizeof(guint32)),
        g_variant_new_array(NULL, arrays, NODE_STRING));
}

typedef struct {
    Unit *unit;
    char *nodes[NODE_STRING];
    gsize counts[NODE_STRING + 1];
    const char **strings;
    const guint32 *lists;
    gsize list_words;
    bool is_damaged;
} Unpacker;

static void *node_at(Unpacker *unpacker, NodeKind kind, gsize number)
{
    unpacker->is_damaged |= number > unpacker->counts[kind];
    if (!number || unpacker->is_damaged)
        return NULL;
    if (kind == NODE_STRING)
        return (void *)unpacker->strings[number - 1];
    return kind == NODE_UNIT ? (void *)unpacker->unit
                             : unpacker->nodes[kind] + (number - 1) * LAYOUTS[kind].size;
}

static void *unpack_link(Unpacker *unpacker, const Link *link, gsize number)
{
    if (!number || link->shape == SHAPE_ONE)
        return node_at(unpacker, link->target, number);
    unpacker->is_damaged |= number > unpacker->list_words ||
                            unpacker->lists[number - 1] > unpacker->list_words - number;
    guint32 length = unpacker->is_damaged ? 0 : unpacker->lists[number - 1];
    if (link->shape == SHAPE_LIST) {
        GPtrArray *list = unit_array(unpacker->unit);
        for (gsize at = number; at < number + length; at++)
            g_ptr_array_add(list, node_at(unpacker, link->target, unpacker->lists[at]));
        return list;
    }
    GHashTable *table = unit_table(unpacker->unit);
    for (gsize at = number; at + 1 < number + length; at += 2)
        g_hash_table_insert(table, node_at(unpacker, NODE_STRING, unpacker->lists[at]),
                            node_at(unpacker, link->target, unpacker->lists[at + 1]));
    return table;
}

static void unpack_nodes(Unpacker *unpacker, NodeKind kind)
{
    for (gsize index = 0; index < unpacker->counts[kind]; index++) {
        for (const Link *link = LAYOUTS[kind].links; link->shape; link++) {
            void **slot =
                G_STRUCT_MEMBER_P(unpacker->nodes[kind], index * LAYOUTS[kind].size + link->offset);
            *slot = *slot ? unpack_link(unpacker, link, GPOINTER_TO_SIZE(*slot)) : NULL;
        }
    }
}

static void adopt_nodes(const Unpacker *unpacker)
{
    Unit *unit = unpacker->unit;
    const Unit *packed = (const Unit *)unpacker->nodes[NODE_UNIT];
    for (const Link *link = LAYOUTS[NODE_UNIT].links; link->shape; link++)
        G_STRUCT_MEMBER(void *, unit, link->offset) = G_STRUCT_MEMBER(void *, packed, link->offset);
    unit->dialect = packed->dialect;
    unit->has_errors = packed->has_errors;
    unit->tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    g_array_append_vals(unit->tokens, unpacker->nodes[NODE_TOKEN], unpacker->counts[NODE_TOKEN]);
    g_array_append_vals(unit->hidden_names, unpacker->nodes[NODE_HIDDEN_NAME],
                        unpacker->counts[NODE_HIDDEN_NAME]);
    g_array_append_vals(unit->guessed_branches, unpacker->nodes[NODE_POSITION],
                        unpacker->counts[NODE_POSITION]);
}

Unit *unit_image_unpack(GVariant *image)
{
    g_autoptr(GVariant) string_array = NULL, lists = NULL, arrays = NULL;
    g_variant_get(image, "(@aay@au@aay)", &string_array, &lists, &arrays);
    if (g_variant_n_children(arrays) != NODE_STRING)
        return NULL;
    Unpacker unpacker = {.unit = unit_new(DIALECT_C)};
    g_autofree const char **strings =
        g_variant_get_bytestring_array(string_array, &unpacker.counts[NODE_STRING]);
    for (gsize index = 0; index < unpacker.counts[NODE_STRING]; index++)
        strings[index] = g_intern_string(strings[index]);
    unpacker.strings = strings;
    unpacker.lists = g_variant_get_fixed_array(lists, &unpacker.list_words, sizeof(guint32));
    for (NodeKind kind = 0; kind < NODE_STRING; kind++) {
        g_autoptr(GVariant) array = g_variant_get_child_value(arrays, kind);
        unpacker.counts[kind] = g_variant_get_size(array) / LAYOUTS[kind].size;
        unpacker.nodes[kind] = g_memdup2(g_variant_get_data(array), g_variant_get_size(array));
        g_ptr_array_add(unpacker.unit->blocks, unpacker.nodes[kind]);
    }
    for (NodeKind kind = 0; kind < NODE_STRING; kind++)
        unpack_nodes(&unpacker, kind);
    if (unpacker.is_damaged || unpacker.counts[NODE_UNIT] != 1) {
        unit_free(unpacker.unit);
        return NULL;
    }
    adopt_nodes(&unpacker);
    return unpacker.unit;
}

/* Cuts the instructions that walk.c reached into basic blocks, finds the loops, and applies the
 * changes of reshape.h until none fits. Each function's graph is cached. */
#include "static/cfg/cfg.h"

#include "binary/address_array.h"
#include "static/cfg/reshape.h"
#include "static/cfg/walk.h"

typedef struct {
    uint64_t address;
    int block;
} BlockStart;

/* A graph with the storage behind it. */
typedef struct {
    Cfg cfg;
    GArray *parts, *instructions;
    GPtrArray *arenas;
    const Symbol *rejoined;
    GArray *starts; /* of the blocks that have instructions, in address order */
} OwnedCfg;

typedef struct {
    Binary *binary;
    Callees *callees;
    GHashTable *function_by_symbol; /* a cold part's is the part alone */
    GHashTable *owner_by_symbol;    /* a cold part's is its parent */
    GHashTable *symbols_by_name;    /* lists of the functions that have cold parts' prefixes */
} BinaryCfgs;

struct CfgCache {
    Lifter *lifter;
    GHashTable *image_by_binary;
};

enum { DEAD = -2, INSIDE_BLOCK = -1, STARTS_BLOCK = 0 };

static bool continues_block(const CodeWalk *walk, int from, int to)
{
    return to == from + 1 && walk_instruction(walk, from)->flow == FLOW_NEXT &&
           walk_instruction(walk, to)->length > 0;
}

/* Gives each step DEAD, INSIDE_BLOCK or the block that it starts. The walk may have cut edges
 * after following them, so what is reachable is found afresh. */
static int *number_blocks(const CodeWalk *walk, int *block_count)
{
    int count = (int)walk->steps->len;
    int *block_of = g_new0(int, count + 1);
    g_autofree int *queue = g_new0(int, count + 1);
    for (int step = 1; step < count; step++)
        block_of[step] = DEAD;
    for (int next = 0, queued = 1; next < queued; next++) {
        const WalkNode *step = walk_step(walk, queue[next]);
        for (int edge = step->first_out; edge < step->first_out + step->out_count; edge++) {
            int to = walk_edge(walk, edge)->to;
            bool first_visit = block_of[to] == DEAD;
            if (first_visit)
                queue[queued++] = to;
            block_of[to] =
                first_visit && continues_block(walk, queue[next], to) ? INSIDE_BLOCK : STARTS_BLOCK;
        }
    }
    *block_count = 0;
    for (int step = 0; step < count; step++)
        if (block_of[step] == STARTS_BLOCK)
            block_of[step] = (*block_count)++;
    return block_of;
}

static void cut_blocks(OwnedCfg *function, const CodeWalk *walk)
{
    Cfg *cfg = &function->cfg;
    g_autofree int *block_of = number_blocks(walk, &cfg->block_count);
    cfg->blocks = g_new0(CfgBlock, cfg->block_count);
    cfg->flow = (FlowGraph){cfg->block_count, g_new0(int, cfg->block_count + 1), NULL};
    GArray *targets = g_array_sized_new(false, false, sizeof(int), cfg->block_count);
    for (int first = 0; first < (int)walk->steps->len; first++) {
        int block = block_of[first];
        if (block < 0)
            continue;
        int last = first;
        while (block_of[last + 1] == INSIDE_BLOCK)
            last++;
        const Instruction *instructions = walk_instruction(walk, first);
        const WalkNode *end = walk_step(walk, last);
        int count = instructions->length > 0 ? last - first + 1 : 0;
        cfg->blocks[block] = (CfgBlock){.instructions = instructions,
                                        .instruction_count = count,
                                        .end = end->end,
                                        .callee = end->callee};
        cfg->instruction_count += count;
        for (int edge = end->first_out; edge < end->first_out + end->out_count; edge++)
            g_array_append_val(targets, block_of[walk_edge(walk, edge)->to]);
        cfg->flow.first[block + 1] = (int)targets->len;
        if (count > 0)
            g_array_append_vals(function->starts, &(BlockStart){instructions->address, block}, 1);
    }
    cfg->flow.targets = (int *)(void *)g_array_free(targets, false);
    address_array_sort(function->starts);
}

/* Each change costs a pass over the graph, and copies may need copying in their turn. */
static void find_loops(OwnedCfg *function)
{
    enum { MAX_CHANGES = 24, MAX_GROWTH = 3 };
    Cfg *cfg = &function->cfg;
    int most_blocks = MAX_GROWTH * cfg->block_count;
    cfg->forest = loop_forest_new(&cfg->flow);
    for (int change = 0; change < MAX_CHANGES; change++) {
        if (!(cfg->block_count < most_blocks && cfg_split_side_entries(cfg)) &&
            !cfg_rejoin_threaded_loop(cfg) && !cfg_separate_nest(cfg, function->arenas))
            return;
        loop_forest_free(cfg->forest);
        cfg->forest = loop_forest_new(&cfg->flow);
    }
}

static void function_free(void *data)
{
    OwnedCfg *function = data;
    loop_forest_free(function->cfg.forest);
    g_free(function->cfg.flow.first);
    g_free(function->cfg.flow.targets);
    g_free(function->cfg.blocks);
    g_array_unref(function->cfg.handlers);
    g_array_unref(function->parts);
    g_array_unref(function->instructions);
    g_ptr_array_unref(function->arenas);
    g_array_unref(function->starts);
    g_free(function);
}

static OwnedCfg *function_of(CfgCache *cache, BinaryCfgs *image, const Symbol *symbol)
{
    OwnedCfg *function = g_hash_table_lookup(image->function_by_symbol, symbol);
    if (function)
        return function;
    g_autoptr(CodeWalk) walk = walk_function(image->binary, cache->lifter, image->callees, symbol);
    function = g_new(OwnedCfg, 1);
    *function = (OwnedCfg){
        .cfg = {.binary = image->binary, .symbol = symbol, .problem = walk->problem},
        .parts = g_array_ref(walk->parts),
        .instructions = g_array_ref(walk->instructions),
        .rejoined = walk->rejoined,
        .arenas = g_ptr_array_ref(walk->arenas),
        .starts = g_array_new(false, false, sizeof(BlockStart)),
    };
    function->cfg.handlers = walk_list_handlers(walk);
    cut_blocks(function, walk);
    find_loops(function);
    g_hash_table_insert(image->function_by_symbol, (void *)symbol, function);
    return function;
}

static bool has_part(const OwnedCfg *function, const Symbol *symbol)
{
    for (unsigned index = 1; index < function->parts->len; index++)
        if (g_array_index(function->parts, FunctionPart, index).symbol == symbol)
            return true;
    return false;
}

static void index_names(BinaryCfgs *image)
{
    size_t count = 0;
    const Symbol *symbols = binary_functions(image->binary, &count);
    image->symbols_by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (size_t index = 0; index < count; index++)
        if (cold_part_prefix(&symbols[index]))
            g_hash_table_insert(image->symbols_by_name,
                                g_strndup(symbols[index].name, cold_part_prefix(&symbols[index])),
                                g_ptr_array_new());
    for (size_t index = 0; index < count; index++) {
        const char *name = symbols[index].name;
        GPtrArray *namesakes = name ? g_hash_table_lookup(image->symbols_by_name, name) : NULL;
        if (namesakes)
            g_ptr_array_add(namesakes, (void *)&symbols[index]);
    }
}

/* Static functions may share a name. A part that only exceptions reach is in no graph, and goes to
 * its parent only where the name leaves no doubt. */
static OwnedCfg *parent_by_name(CfgCache *cache, BinaryCfgs *image, const Symbol *part)
{
    if (!image->symbols_by_name)
        index_names(image);
    g_autofree char *name = g_strndup(part->name, cold_part_prefix(part));
    const GPtrArray *namesakes = g_hash_table_lookup(image->symbols_by_name, name);
    for (unsigned index = 0; namesakes && index < namesakes->len; index++) {
        OwnedCfg *parent = function_of(cache, image, g_ptr_array_index(namesakes, index));
        if (namesakes->len == 1 || has_part(parent, part))
            return parent;
    }
    return NULL;
}

static OwnedCfg *owner_of(CfgCache *cache, BinaryCfgs *image, const Symbol *symbol)
{
    OwnedCfg *parent = cold_part_prefix(symbol) ? parent_by_name(cache, image, symbol) : NULL;
    if (parent)
        return parent;
    OwnedCfg *function = function_of(cache, image, symbol);
    parent = function->rejoined ? function_of(cache, image, function->rejoined) : NULL;
    return parent && has_part(parent, symbol) ? parent : function;
}

static void image_free(void *data)
{
    BinaryCfgs *image = data;
    callees_free(image->callees);
    g_hash_table_unref(image->function_by_symbol);
    g_hash_table_unref(image->owner_by_symbol);
    g_clear_pointer(&image->symbols_by_name, g_hash_table_unref);
    g_free(image);
}

static BinaryCfgs *image_of(CfgCache *cache, Binary *binary)
{
    BinaryCfgs *image = g_hash_table_lookup(cache->image_by_binary, binary);
    if (image)
        return image;
    image = g_new(BinaryCfgs, 1);
    *image = (BinaryCfgs){
        .binary = binary,
        .callees = callees_new(binary, cache->lifter),
        .function_by_symbol = g_hash_table_new_full(NULL, NULL, NULL, function_free),
        .owner_by_symbol = g_hash_table_new(NULL, NULL),
    };
    g_hash_table_insert(cache->image_by_binary, binary, image);
    return image;
}

CfgCache *cfg_cache_new(void)
{
    CfgCache *cache = g_new(CfgCache, 1);
    cache->lifter = lifter_new();
    cache->image_by_binary = g_hash_table_new_full(NULL, NULL, NULL, image_free);
    return cache;
}

void cfg_cache_free(CfgCache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->image_by_binary);
    lifter_free(cache->lifter);
    g_free(cache);
}

const Cfg *cfg_cache_get(CfgCache *cache, Binary *binary, uint64_t address)
{
    const Symbol *symbol = binary_function_at(binary, address);
    if (!symbol)
        return NULL;
    BinaryCfgs *image = image_of(cache, binary);
    OwnedCfg *owner = g_hash_table_lookup(image->owner_by_symbol, symbol);
    if (!owner) {
        owner = owner_of(cache, image, symbol);
        g_hash_table_insert(image->owner_by_symbol, (void *)symbol, owner);
    }
    return &owner->cfg;
}

static int compare_with_extent(const void *address, const void *data)
{
    const Instruction *instruction = data;
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < instruction->address ? -1
                                         : wanted - instruction->address >= instruction->length;
}

int cfg_block_at(const Cfg *cfg, uint64_t address, int *instruction_index)
{
    const BlockStart *start = address_array_floor(((const OwnedCfg *)cfg)->starts, address);
    if (!start)
        return -1;
    const CfgBlock *block = &cfg->blocks[start->block];
    const Instruction *found = bsearch(&address, block->instructions, block->instruction_count,
                                       sizeof *found, compare_with_extent);
    if (found && instruction_index)
        *instruction_index = (int)(found - block->instructions);
    return found ? start->block : -1;
}

char *instruction_text(Binary *binary, uint64_t address)
{
    return lifter_text(code_span_at(binary, address, UINT64_MAX));
}

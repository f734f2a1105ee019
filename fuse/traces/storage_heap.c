/* A breadth-first search of the heap, in which the first pointer to a block's start names it.
 * Paths that the source can spell come first: from the loop's variables, its callers', then the
 * globals. The elements of arrays and containers follow, under the name of the whole, a slice of
 * each in turn. Cursors, references and callees come last. Each stage has a budget of its own.
 * Where no type says what a block holds, any word that points to a malloc block counts. */
#include "fuse/traces/storage_heap.h"

#include "binary/dwarf/static_variables.h"

enum { WORD = 8, ALIGNMENT = 16, SLICE = 32, MAX_FRAMES_SEARCHED = 32, MAX_INNER_POINTERS = 8192 };
enum { FOLLOW_WORK = 8, STAGE_WORK = 40000, CONTENTS_WORK = 500000, HEADERS_WORK = 200000 };

typedef enum {
    FROM_LOOP,
    FROM_CALLERS,
    FROM_GLOBALS,
    FROM_CONTENTS,
    FROM_CURSORS,
    DONE
} SearchStage;

/* Memory that a name leads to. */
typedef struct Reached {
    uint64_t begin, size;
    const char *name;
    const char *separator; /* NULL where the name stands for everything beyond */
    const DataType *type;  /* of its elements */
    const struct Reached *parent;
    bool is_array;
} Reached;

struct HeapSearch {
    ProcessView *process;
    const LoopSite *site;
    SearchStage stage;
    uint64_t work_left, header_work_left;
    bool is_partial;     /* a budget ran out, or one of the loop's pointers is optimised away */
    GQueue paths;        /* of Reached: objects whose members are still to be followed */
    GQueue contents;     /* the same, for elements */
    GTree *blocks;       /* start -> Reached */
    GPtrArray *inner;    /* of Reached: pointers to something other than the start of a block */
    GHashTable *visited; /* their addresses */
    GPtrArray *owned;
};

static int compare_addresses(const void *left, const void *right)
{
    return (GPOINTER_TO_SIZE(left) > GPOINTER_TO_SIZE(right)) -
           (GPOINTER_TO_SIZE(left) < GPOINTER_TO_SIZE(right));
}

static const Reached *block_below(const HeapSearch *search, uint64_t address)
{
    GTreeNode *above = g_tree_upper_bound(search->blocks, GSIZE_TO_POINTER(address));
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(search->blocks);
    return node ? g_tree_node_value(node) : NULL;
}

static const Reached *block_at(const HeapSearch *search, uint64_t address)
{
    const Reached *block = block_below(search, address);
    return block && address - block->begin < block->size ? block : NULL;
}

static Reached *keep(HeapSearch *search, Reached reached)
{
    Reached *copy = g_memdup2(&reached, sizeof reached);
    g_ptr_array_add(search->owned, copy);
    return copy;
}

static void enqueue(HeapSearch *search, Reached reached)
{
    if (reached.size >= WORD && (reached.type->links || reached.type->kind == DATA_OPAQUE))
        g_queue_push_tail(reached.separator ? &search->paths : &search->contents,
                          keep(search, reached));
}

/* `used` is how much of it holds elements, where a vector says so. Returns whether it is a block.
 */
static bool follow(HeapSearch *search, Reached target, uint64_t used)
{
    ProcessView *process = search->process;
    const DataType *type = target.type;
    if (target.begin >> 16 == 0 || target.begin >> 47)
        return false;
    process->work += FOLLOW_WORK;
    if (block_at(search, target.begin))
        return true;
    bool is_variable =
        process_stack_holds(process, target.begin) || process_image_at(process, target.begin);
    uint64_t size = is_variable ? 0 : process_block_size(process, target.begin);
    if (size < type->size || (size > 0 && block_at(search, target.begin + size - 1)))
        size = 0;
    if (size == 0 &&
        (type->kind == DATA_OPAQUE ? !target.separator : is_variable && !target.separator))
        return false;
    if (size == 0 && (search->inner->len >= MAX_INNER_POINTERS ||
                      !g_hash_table_add(search->visited, GSIZE_TO_POINTER(target.begin))))
        return false;
    /* malloc rounds up, to three words at least. */
    bool is_single =
        type->kind == DATA_RECORD && (size < 2 * type->size || size <= 3 * (uint64_t)WORD);
    target.is_array |= type->kind != DATA_OPAQUE && !type->is_open_ended && !is_single;
    if (target.is_array || type->kind == DATA_OPAQUE)
        target.separator = NULL;
    target.size = size ? size : (used == UINT64_MAX ? type->size : used);
    Reached *kept = keep(search, target);
    if (size > 0)
        g_tree_insert(search->blocks, GSIZE_TO_POINTER(target.begin), kept);
    else if (!is_variable)
        g_ptr_array_add(search->inner, kept);
    target.parent = kept;
    target.size =
        MIN(target.is_array || type->kind == DATA_OPAQUE ? target.size : type->size, used);
    enqueue(search, target);
    if (type->is_open_ended && size > type->size)
        enqueue(search, (Reached){.begin = target.begin + type->size / WORD * WORD,
                                  .size = size - type->size,
                                  .name = target.name,
                                  .type = data_type_read(NULL)});
    return size > 0;
}

/* `address` is that of the link, or 0 if it is `value` in a register. */
static void follow_link(HeapSearch *search, const Reached *object, const DataMember *link,
                        uint64_t address, uint64_t value)
{
    const DataType *type = link->type;
    Reached next = {.begin = address, .size = link->size, .name = object->name};
    if (object->separator)
        next.name = data_path_join(object->name, object->separator, link->name);
    next.type = data_type_read(type->kind == DATA_OPAQUE ? NULL : type->target);
    if (type->kind != DATA_POINTER) {
        if (address)
            enqueue(search, next);
        return;
    }
    next.begin = address ? process_word(search->process, address) : value;
    next.is_array = type->is_buffer || link->bound;
    if (object->separator && !link->is_in_library)
        next.separator = data_type_separator(type);
    /* The nodes of a list or tree all go by the name of the first. */
    next.parent = object->parent;
    for (const Reached *earlier = next.parent; next.separator && earlier; earlier = earlier->parent)
        if (earlier->type == next.type && !g_str_equal(earlier->name, "this"))
            next.name = earlier->name, next.separator = NULL;
    uint64_t used = UINT64_MAX;
    if (link->bound == BOUND_START && address)
        used = process_word(search->process, address + WORD) - next.begin;
    if (link->bound == BOUND_END)
        next.begin--, used = 0;
    if (link->bound != BOUND_END || object->separator)
        follow(search, next, used >> 40 ? UINT64_MAX : used);
}

/* Follows the links in `size` bytes of an object, from `offset` on, which lie at its `begin`. */
static void follow_links(HeapSearch *search, const Reached *object, uint64_t offset, uint64_t size,
                         uint64_t value)
{
    const GArray *links = object->type->links;
    for (unsigned index = 0; links && index < links->len; index++) {
        const DataMember *link = &g_array_index(links, DataMember, index);
        uint64_t within = link->offset - offset;
        search->process->work++;
        if (within < size && link->size <= size - within)
            follow_link(search, object, link, object->begin ? object->begin + within : 0, value);
    }
}

/* A pointer that is followed by one into the same block is taken for a vector's. */
static bool follow_word(HeapSearch *search, const Reached *block)
{
    uint64_t word = process_word(search->process, block->begin);
    uint64_t next = block->size > WORD ? process_word(search->process, block->begin + WORD) : 0;
    search->process->work++;
    /* Pairs of small integers look like addresses, but not like those near a heap or a mapping. */
    bool is_plausible = word >> 44 || (word >> 32) - (block->begin >> 32) + 1 <= 2;
    return word % ALIGNMENT == 0 && is_plausible &&
           follow(search, (Reached){.begin = word, .name = block->name, .type = block->type},
                  next >= word ? next - word : UINT64_MAX);
}

/* Untyped memory is left at the first slice without a pointer: it holds plain data. */
static void scan_slice(HeapSearch *search, Reached *rest)
{
    bool is_typed = rest->type->kind != DATA_OPAQUE;
    uint64_t stride = is_typed ? MAX(rest->type->size, 1) : WORD;
    bool has_pointers = is_typed;
    for (int count = 0; count < SLICE && rest->size >= stride; count++) {
        if (is_typed)
            follow_links(search, rest, 0, stride, 0);
        else
            has_pointers |= follow_word(search, rest);
        rest->begin += stride;
        rest->size -= stride;
    }
    if (has_pointers && rest->size >= stride)
        g_queue_push_tail(&search->contents, rest);
}

static void start_from_variable(HeapSearch *search, const PlacedVariable *placed)
{
    const Variable *variable = &placed->variable;
    const DataType *type = data_type_read(variable->type);
    Reached root = {.begin = placed->address, .name = placed->name, .type = type};
    root.separator = type->language == LANGUAGE_FORTRAN ? "%" : ".";
    /* A dummy argument or an automatic array is itself in the heap. */
    if (placed->address && !variable->is_piece && type->kind != DATA_POINTER &&
        !process_stack_holds(search->process, placed->address)) {
        root.is_array = type->kind == DATA_ARRAY;
        root.type = root.is_array ? data_type_read(type->target) : type;
        follow(search, root, type->size ? type->size : UINT64_MAX);
    } else if (placed->address || placed->value) {
        follow_links(search, &root, variable->piece_offset,
                     variable->is_piece ? variable->size : MAX(type->size, 1), placed->value);
    } else if (search->stage == FROM_LOOP && type->links && variable->place != PLACE_STATIC) {
        search->is_partial = true;
    }
}

static void start_from_frame(HeapSearch *search, const StackFrame *frame, const LoopScope *loop)
{
    g_autoptr(GArray) variables = frame_variables(&search->process->reader, frame, loop);
    for (unsigned index = 0; index < variables->len; index++) {
        const PlacedVariable *placed = &g_array_index(variables, PlacedVariable, index);
        if (!placed->name || placed->declared == DECLARED_ELSEWHERE)
            continue;
        bool is_view = data_type_read(placed->variable.type)->is_view;
        bool is_owner =
            placed->declared == DECLARED_AROUND && (!is_view || placed->variable.is_parameter);
        if (is_owner || search->stage == FROM_CURSORS)
            start_from_variable(search, placed);
    }
}

/* Compilers often lose track of a spill slot across a call, though the loop keeps it. */
static void start_from_header(HeapSearch *search)
{
    const LoopScope *loop = &search->site->scope;
    if (!frame_is_in_loop(search->site->live, loop))
        return;
    g_autoptr(GArray) variables = frame_variables(&search->process->reader, &loop->header, loop);
    for (unsigned index = 0; index < variables->len; index++) {
        const PlacedVariable *placed = &g_array_index(variables, PlacedVariable, index);
        if (placed->name && placed->address && placed->declared == DECLARED_AROUND)
            start_from_variable(search, placed);
    }
}

static void start_from_globals(HeapSearch *search, const LoadedImage *image)
{
    const StoppedProcess *stopped = &search->process->stopped;
    const StackFrame *header = &search->site->scope.header;
    g_autoptr(GArray) variables =
        static_variables(image->binary, image->binary == header->binary ? header->address : 0);
    for (unsigned index = 0; index < variables->len; index++) {
        const StaticVariable *variable = &g_array_index(variables, StaticVariable, index);
        uint64_t base = variable->is_thread_local ? stopped->thread_pointer : image->bias;
        Reached root = {.begin = base + variable->address,
                        .size = variable->size,
                        .name = g_intern_string(variable->name),
                        .type = data_type_read(variable->type)};
        if (variable->is_thread_local && (!base || image != stopped->images))
            continue;
        if (root.type->kind == DATA_OPAQUE) {
            enqueue(search, root);
            continue;
        }
        root.separator = root.type->language == LANGUAGE_FORTRAN ? "%" : ".";
        follow_links(search, &root, variable->piece_offset, variable->size, 0);
    }
}

static void start_stage(HeapSearch *search, SearchStage stage)
{
    const LoopSite *site = search->site;
    const GArray *frames = search->process->frames;
    const StoppedProcess *stopped = &search->process->stopped;
    search->stage = stage;
    search->work_left = stage == FROM_CONTENTS ? CONTENTS_WORK : STAGE_WORK;
    if (site->live && (stage == FROM_LOOP || stage == FROM_CURSORS))
        start_from_frame(search, site->live, &site->scope);
    if (site->live && stage == FROM_CURSORS)
        start_from_header(search);
    for (unsigned step = 0; step < MAX_FRAMES_SEARCHED; step++) {
        unsigned caller = site->first_caller + step;
        if (caller < frames->len && (stage == FROM_CALLERS || stage == FROM_CURSORS))
            start_from_frame(search, &g_array_index(frames, StackFrame, caller), NULL);
        if (stage == FROM_CURSORS && site->live && step + 1 < site->first_caller)
            start_from_frame(search, site->live - step - 1, NULL);
    }
    for (int index = 0; stage == FROM_GLOBALS && index < stopped->image_count; index++) {
        const LoadedImage *image = &stopped->images[index];
        if (image_is_users(image) && (index == 0 || image->binary == site->scope.header.binary))
            start_from_globals(search, image);
    }
}

static void advance(HeapSearch *search)
{
    Reached *next = g_queue_pop_head(&search->paths);
    if (!next && search->stage >= FROM_CONTENTS)
        next = g_queue_pop_head(&search->contents);
    if (next && search->work_left > 0) {
        uint64_t before = search->process->work;
        scan_slice(search, next);
        search->work_left -= MIN(search->process->work - before + 1, search->work_left);
        return;
    }
    search->is_partial |= next != NULL;
    if (search->stage >= FROM_CONTENTS)
        g_queue_clear(&search->contents);
    start_stage(search, search->stage + 1);
}

HeapSearch *heap_search_new(ProcessView *process, const LoopSite *site)
{
    HeapSearch *search = g_new(HeapSearch, 1);
    *search = (HeapSearch){.process = process,
                           .site = site,
                           .header_work_left = HEADERS_WORK,
                           .is_partial = !site->live,
                           .blocks = g_tree_new(compare_addresses),
                           .inner = g_ptr_array_new(),
                           .visited = g_hash_table_new(NULL, NULL),
                           .owned = g_ptr_array_new_with_free_func(g_free)};
    start_stage(search, FROM_LOOP);
    return search;
}

void heap_search_free(HeapSearch *search)
{
    g_queue_clear(&search->paths);
    g_queue_clear(&search->contents);
    g_tree_unref(search->blocks);
    g_ptr_array_unref(search->inner);
    g_hash_table_unref(search->visited);
    g_ptr_array_unref(search->owned);
    g_free(search);
}

static NamedPart describe(const Reached *reached, uint64_t address)
{
    NamedPart whole = {reached->name, reached->begin, reached->size, reached->is_array};
    return reached->separator ? data_part_at(whole, reached->separator, reached->type, 0, address)
                              : whole;
}

/* Searches back for the header of a block to whose start nothing points. */
static Reached block_around(HeapSearch *search, uint64_t address)
{
    ProcessView *process = search->process;
    const Reached *below = block_below(search, address);
    uint64_t limit = below ? below->begin + below->size : 0;
    uint64_t start = process->work;
    Reached found = {0};
    for (uint64_t begin = address - address % ALIGNMENT;
         !found.size && begin > limit && process_can_read(process, begin - WORD) &&
         process->work++ - start < MIN(search->header_work_left, STAGE_WORK);
         begin -= ALIGNMENT) {
        uint64_t field = process_word(process, begin - WORD);
        bool may_reach = field > address - begin && field <= UINT32_MAX;
        uint64_t size = may_reach ? process_block_size(process, begin) : 0;
        if (address - begin < size && block_below(search, begin + size - 1) == below)
            found = (Reached){.begin = begin, .size = size};
    }
    search->header_work_left -= MIN(process->work - start, search->header_work_left);
    return found;
}

NamedPart heap_search_find(HeapSearch *search, uint64_t address)
{
    const Reached *block;
    while (!(block = block_at(search, address)) && search->stage < DONE)
        advance(search);
    if (block && block->name)
        return describe(block, address);
    Reached around = block ? *block : block_around(search, address);
    if (!block && around.size > 0)
        g_tree_insert(search->blocks, GSIZE_TO_POINTER(around.begin), keep(search, around));
    for (unsigned index = 0; index < search->inner->len; index++) {
        const Reached *inner = g_ptr_array_index(search->inner, index);
        if (address - inner->begin < inner->size && (inner->separator || around.size == 0)) {
            NamedPart found = describe(inner, address);
            found.size = inner->is_array ? 0 : found.size;
            return found;
        }
        if (!around.name && inner->is_array && inner->begin - around.begin < around.size)
            around.name = inner->name, around.is_array = true;
    }
    return describe(&around, address);
}

NamedPart heap_search_guess(HeapSearch *search, uint64_t address)
{
    const Reached *nearest = block_below(search, address);
    bool is_block = true;
    for (unsigned index = 0; index < search->inner->len; index++) {
        const Reached *inner = g_ptr_array_index(search->inner, index);
        if (inner->begin <= address && (!nearest || inner->begin > nearest->begin))
            nearest = inner, is_block = false;
    }
    if (search->is_partial || is_block || !nearest->is_array ||
        nearest->size != nearest->type->size || (address - nearest->begin) >> 30)
        return (NamedPart){0};
    return (NamedPart){nearest->name, nearest->begin, .is_array = true};
}

/* Blocks are appended and never moved. A jump to code that has no translation goes to a stub, a
 * trap whose place names the address, and is aimed again once there is one. A forgotten block's
 * entry becomes such a jump, so nothing that leads to it has to be found.
 *
 * A trap costs as much as translating a dozen blocks, so each one also translates ahead: straight
 * on for as long as the code falls through, and then breadth first. */
#include "trace/translator/x86/code_cache.h"

#include "trace/translator/code_pages.h"
#include "trace/translator/x86/rewrite.h"

#include <string.h>

enum { BLOCKS_AHEAD = 16, STUBS_FOR_A_BLOCK = 4 };

/* An address that something jumps to. */
typedef struct {
    uint64_t address;
    uint32_t stub, entry;
    bool has_pad;
    GSList *waiting; /* the distances of the jumps that go to its stub */
} JumpTarget;

struct CodeCache {
    SharedMemory *shared;
    Rewriter *rewriter;
    CodePages *pages;
    CodeWriter out;
    GHashTable *site_by_address;
    GPtrArray *sites;     /* by stub; the first stub is for computed jumps, and has none */
    GPtrArray *blocks;    /* by id */
    GArray *translations; /* by id, and so by place */
};

static void site_free(void *site)
{
    if (site)
        g_slist_free(((JumpTarget *)site)->waiting);
    g_free(site);
}

CodeCache *code_cache_new(SharedMemory *shared, ShownRegisters shown, void *context)
{
    CodeCache *cache = g_new(CodeCache, 1);
    *cache = (CodeCache){
        .shared = shared,
        .rewriter = rewriter_new(shared, shown, context),
        .pages = code_pages_new(),
        .out = {shared->code + STUB_BYTES},
        .site_by_address = g_hash_table_new(NULL, NULL),
        .sites = g_ptr_array_new_with_free_func(site_free),
        .blocks = g_ptr_array_new_with_free_func(g_free),
        .translations = g_array_new(false, false, sizeof(Translation)),
    };
    g_ptr_array_add(cache->sites, NULL);
    shared->code[0] = OPCODE_TRAP;
    return cache;
}

void code_cache_free(CodeCache *cache)
{
    if (!cache)
        return;
    rewriter_free(cache->rewriter);
    code_pages_free(cache->pages);
    g_hash_table_unref(cache->site_by_address);
    g_ptr_array_unref(cache->sites);
    g_ptr_array_unref(cache->blocks);
    g_array_unref(cache->translations);
    g_free(cache);
}

static bool has_room(const CodeCache *cache, size_t limit)
{
    return cache->out.at + MAX_TRANSLATION_BYTES <= cache->shared->code + limit &&
           cache->sites->len + STUBS_FOR_A_BLOCK <= STUB_BYTES;
}

static JumpTarget *find_site(const CodeCache *cache, uint64_t address)
{
    return g_hash_table_lookup(cache->site_by_address, GSIZE_TO_POINTER(address));
}

static JumpTarget *site_of(CodeCache *cache, uint64_t address)
{
    JumpTarget *site = find_site(cache, address);
    if (!site) {
        site = g_new(JumpTarget, 1);
        *site = (JumpTarget){.address = address, .stub = cache->sites->len};
        cache->shared->code[site->stub] = OPCODE_TRAP;
        g_ptr_array_add(cache->sites, site);
        g_hash_table_insert(cache->site_by_address, GSIZE_TO_POINTER(address), site);
    }
    return site;
}

static JumpTarget *link_edge(CodeCache *cache, PendingJump edge)
{
    JumpTarget *site = site_of(cache, edge.address);
    emit_aim(edge.distance, cache->shared->code + (site->entry ? site->entry : site->stub));
    if (!site->entry)
        site->waiting = g_slist_prepend(site->waiting, edge.distance);
    return site;
}

void code_cache_add_pad(CodeCache *cache, uint64_t address)
{
    if (!has_room(cache, CODE_BYTES) || site_of(cache, address)->has_pad)
        return;
    link_edge(cache, rewriter_add_pad(cache->rewriter, &cache->out, address))->has_pad = true;
}

static TraceBlock *copy_block(const TraceBlock *block)
{
    size_t access_bytes = block->access_count * sizeof(TraceAccess);
    TraceBlock *copy = g_malloc(sizeof *copy + access_bytes + block->length);
    *copy = *block;
    copy->accesses = memcpy(copy + 1, block->accesses, access_bytes);
    copy->code = memcpy((uint8_t *)(copy + 1) + access_bytes, block->code, block->length);
    return copy;
}

/* Where the last thing written is a jump to this site, its block can take that jump's place. */
static void drop_jump_to(CodeCache *cache, JumpTarget *site)
{
    if (site->waiting && site->waiting->data == cache->out.at - sizeof(uint32_t)) {
        site->waiting = g_slist_delete_link(site->waiting, site->waiting);
        cache->out.at -= JUMP_LENGTH;
    }
}

/* Queues the sites that the block leads to, with the one that should follow it at the head. */
static bool translate_block(CodeCache *cache, Snapshot *snapshot, JumpTarget *site, GQueue *ahead)
{
    bool may_change;
    CodeSpan code = code_pages_read(cache->pages, snapshot, site->address, &may_change);
    const TraceBlock *block = rewriter_scan(cache->rewriter, code);
    if (!block)
        return false;
    drop_jump_to(cache, site);
    Rewritten result = rewriter_write(cache->rewriter, &cache->out, cache->blocks->len, may_change);
    site->entry = result.entry - cache->shared->code;
    Translation translation = {.original = {block->address, block->length},
                               .entry = site->entry,
                               .body = result.body - cache->shared->code,
                               .cursor = result.cursor};
    g_array_append_val(cache->translations, translation);
    g_ptr_array_add(cache->blocks, copy_block(block));
    for (; site->waiting; site->waiting = g_slist_delete_link(site->waiting, site->waiting))
        emit_aim(site->waiting->data, result.entry);

    uint64_t end = block->address + block->length;
    for (int index = 0; index < result.edge_count; index++) {
        JumpTarget *next = link_edge(cache, result.edges[index]);
        if (next->address == end)
            g_queue_push_head(ahead, next);
        else if (!next->entry)
            g_queue_push_tail(ahead, next);
    }
    if (block->exit == LEAVES_BY_CALL) {
        code_cache_add_pad(cache, end);
        g_queue_push_head(ahead, site_of(cache, end));
    }
    return true;
}

uint32_t code_cache_entry(CodeCache *cache, Snapshot *snapshot, uint64_t address,
                          const char **reason)
{
    JumpTarget *site = find_site(cache, address);
    if (site && site->entry)
        return site->entry;
    if (!has_room(cache, CODE_BYTES)) {
        *reason = "it ran more code than can be traced";
        return 0;
    }
    site = site_of(cache, address);
    g_auto(GQueue) ahead = G_QUEUE_INIT;
    if (!translate_block(cache, snapshot, site, &ahead))
        *reason = "it came to a trap, or to code that cannot be traced";
    /* The second half is kept for code that is known to run. */
    for (int count = 0; count < BLOCKS_AHEAD && ahead.length && has_room(cache, CODE_BYTES / 2);) {
        JumpTarget *next = g_queue_pop_head(&ahead);
        count += !next->entry && translate_block(cache, snapshot, next, &ahead);
    }
    return site->entry;
}

bool code_cache_stub_address(const CodeCache *cache, uint64_t place, uint64_t *address)
{
    if (place == 0 || place >= cache->sites->len)
        return false;
    *address = ((const JumpTarget *)cache->sites->pdata[place])->address;
    return true;
}

const Translation *code_cache_translation_at(const CodeCache *cache, uint64_t place)
{
    if (place < STUB_BYTES || place > (uint64_t)(cache->out.at - cache->shared->code))
        return NULL;
    const Translation *translations = (const Translation *)cache->translations->data;
    size_t low = 0, high = cache->translations->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (translations[middle].entry <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &translations[low - 1] : NULL;
}

bool code_cache_is_current(CodeCache *cache, Snapshot *snapshot, const Translation *translation)
{
    const TraceBlock *block =
        cache->blocks->pdata[translation - (const Translation *)cache->translations->data];
    bool may_change;
    CodeSpan code = code_pages_read(cache->pages, snapshot, block->address, &may_change);
    return code.size >= block->length && memcmp(code.bytes, block->code, block->length) == 0;
}

const GPtrArray *code_cache_blocks(const CodeCache *cache)
{
    return cache->blocks;
}

void code_cache_forget(CodeCache *cache, ByteRange code)
{
    for (guint id = 0; id < cache->translations->len; id++) {
        Translation *translation = &g_array_index(cache->translations, Translation, id);
        if (translation->is_forgotten || !byte_ranges_overlap(translation->original, code))
            continue;
        translation->is_forgotten = true;
        site_of(cache, translation->original.address)->entry = 0;
        CodeWriter entry = {cache->shared->code + translation->entry};
        link_edge(cache, (PendingJump){emit_jump(&entry), translation->original.address});
    }
}

bool code_cache_refresh(CodeCache *cache, Snapshot *snapshot, ByteRange range)
{
    g_autoptr(GArray) changed = g_array_new(false, false, sizeof(ByteRange));
    bool holds_code = code_pages_refresh(cache->pages, snapshot, range, changed);
    for (guint index = 0; index < changed->len; index++)
        code_cache_forget(cache, g_array_index(changed, ByteRange, index));
    return holds_code;
}

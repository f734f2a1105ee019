/* Finds the copies through the line tables: each machine loop around code of the statement's lines
 * whose own source position is that statement. Without debug information, only the copy at the
 * site's address is found. */
#include "fuse/evidence/copies.h"

#include "fuse/source/loop_source.h"
#include "fuse/source/loop_statement.h"
#include "sampler/thread_clock.h"

typedef struct {
    SourceCache *sources;
    const Site *site;
    GArray *copies;
    GHashTable *loops;     /* the set of Loops that were looked at */
    GHashTable *instances; /* the set of the function's copies that have a loop for the site */
} CopySearch;

static bool is_at_site(const Site *site, const LoopSource *source)
{
    return site->line ? source->line == site->line && source->nesting == 0 &&
                            debug_is_same_file(source->file, site->file)
                      : source->address == site->address;
}

static void add_loops_around(CopySearch *search, const Cfg *cfg, int block)
{
    const Loop *loops = cfg->forest->loops;
    for (int loop = cfg->forest->loop_of[block];
         loop != NO_LOOP && g_hash_table_add(search->loops, (void *)&loops[loop]);
         loop = loops[loop].parent) {
        if (cfg->blocks[loops[loop].header].is_copy)
            continue;
        LoopSource source = loop_source_find(search->sources, cfg, loop);
        if (!is_at_site(search->site, &source))
            continue;
        LoopCopy copy = {cfg, loop, loop_statement_find(search->sources, cfg, loop, &source),
                         source.address,
                         source.frame_count ? source.frames[source.frame_count - 1].instance : 0};
        g_array_append_val(search->copies, copy);
        if (source.frame_count)
            g_hash_table_add(search->instances, GSIZE_TO_POINTER(copy.instance));
    }
}

static bool stores_or_calls(const CfgBlock *block, int index)
{
    const Instruction *instruction = &block->instructions[index];
    for (int i = 0; i < instruction->op_count; i++)
        if (instruction->ops[i].opcode == OP_STORE)
            return true;
    return index + 1 == block->instruction_count &&
           (block->end == BLOCK_CALLS || block->end == BLOCK_TAIL_CALLS);
}

/* A copy with few iterations may be unrolled whole, or become a call of memmove. */
static void add_straight_code(CopySearch *search, const Cfg *cfg, const CfgBlock *block, int index)
{
    const Site *site = search->site;
    for (; index < block->instruction_count; index++) {
        size_t count;
        uint64_t address = block->instructions[index].address;
        const SourceFrame *frames = debug_frames(cfg->binary, address, &count);
        const SourceFrame *own = count ? &frames[count - 1] : NULL;
        if (!own || own->line < site->line || own->line > MAX(site->end_line, site->line) ||
            g_strcmp0(own->function, site->function) != 0 ||
            g_hash_table_contains(search->instances, GSIZE_TO_POINTER(own->instance)))
            return;
        if (stores_or_calls(block, index)) {
            g_array_append_vals(search->copies, &(LoopCopy){cfg, NO_LOOP, .address = address}, 1);
            return;
        }
    }
}

static bool is_before(void *deadline)
{
    return own_seconds() < *(const double *)deadline;
}

GArray *loop_copies_find(CfgCache *cfgs, SourceCache *sources, Binary *binary, const Site *site,
                         double deadline)
{
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    if (!site->line && g_strcmp0(site->build, binary_build_id(binary)) == 0)
        g_array_append_val(addresses, site->address);
    if (site->line &&
        !debug_find_lines(binary, site->file, site->line, MAX(site->end_line, site->line),
                          is_before, &deadline, addresses))
        return NULL;
    g_autoptr(GHashTable) loops = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) instances = g_hash_table_new(NULL, NULL);
    CopySearch search = {sources, site, g_array_new(false, false, sizeof(LoopCopy)), loops,
                         instances};
    for (guint i = 0; i < 2 * addresses->len; i++) {
        uint64_t address = g_array_index(addresses, uint64_t, i % addresses->len);
        const Cfg *cfg = cfg_cache_get(cfgs, binary, address);
        int index, block = cfg ? cfg_block_at(cfg, address, &index) : -1;
        bool is_first_pass = i < addresses->len;
        if (block >= 0 && is_first_pass)
            add_loops_around(&search, cfg, block);
        else if (block >= 0 && site->line)
            add_straight_code(&search, cfg, &cfg->blocks[block], index);
        else if (!is_first_pass && cfg && cfg->problem)
            g_array_append_vals(search.copies, &(LoopCopy){cfg, NO_LOOP, .address = address}, 1);
    }
    return search.copies;
}

static bool reduces_array(const Finding *finding)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++)
        if (finding_dependence(finding, i)->kind == DEPENDENCE_REDUCTION &&
            finding_dependence(finding, i)->is_array)
            return true;
    return false;
}

bool obligations_confirm(const GArray *obligations, const Finding *finding)
{
    for (guint i = 0; i < obligations->len; i++) {
        const Obligation *one = obligation_at(obligations, i);
        /* Only a trace lists every place where iterations meet in memory. */
        bool is_expected = finding->verdict == VERDICT_DOACROSS ||
                           (finding->verdict == VERDICT_SERIAL && one->kind != OBLIGATION_MEMORY);
        if (one->status == OBLIGATION_OPEN || (one->is_provisional && !reduces_array(finding)) ||
            (one->status == OBLIGATION_REFUTED && !is_expected))
            return false;
    }
    return true;
}

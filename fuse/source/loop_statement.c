#include "fuse/source/loop_statement.h"

static uint64_t own_lines(SourceCache *sources, const Cfg *cfg, const LoopSource *source)
{
    const LoopLines *loop_lines =
        source->file ? source_cache_get(sources, cfg->binary, source->file) : NULL;
    uint64_t lines = 0;
    for (int offset = 0; loop_lines && offset < 64 && source->line + offset <= source->end_line;
         offset++) {
        int line = source->line + offset;
        if (offset == 0 || (source_line_kind(loop_lines, line) == LINE_OTHER &&
                            source_enclosing_loop(loop_lines, line) == source->line))
            lines |= UINT64_C(1) << offset;
    }
    return lines;
}

/* Returns whether the block added any line to the set. */
static bool add_lines(GHashTable *lines, const Cfg *cfg, int block)
{
    bool is_new = false;
    for (int i = 0; i < cfg->blocks[block].instruction_count; i++) {
        size_t count;
        const SourceFrame *frames =
            debug_frames(cfg->binary, cfg->blocks[block].instructions[i].address, &count);
        if (count > 0 && frames[count - 1].line > 0)
            is_new |= g_hash_table_add(lines, GINT_TO_POINTER(frames[count - 1].line));
    }
    return is_new;
}

static bool only_repeats(const Cfg *cfg, int outer, int inner)
{
    const LoopForest *forest = cfg->forest;
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    for (int i = forest->loops[inner].begin; i < forest->loops[inner].end; i++)
        add_lines(lines, cfg, forest->order[i]);
    for (int i = forest->loops[outer].begin; i < forest->loops[outer].end; i++)
        if (add_lines(lines, cfg, forest->order[i]))
            return false;
    return true;
}

static bool is_same_statement(SourceCache *sources, const Cfg *cfg, int loop,
                              const LoopSource *source)
{
    LoopSource other = loop_source_find(sources, cfg, loop);
    return other.line == source->line && other.nesting == source->nesting &&
           other.frame_count == source->frame_count;
}

LoopStatement loop_statement_find(SourceCache *sources, const Cfg *cfg, int loop,
                                  const LoopSource *source)
{
    const Loop *loops = cfg->forest->loops;
    LoopStatement statement = {.line = source->line,
                               .end_line = source->end_line,
                               .depth = MAX(source->frame_count - 1, 0),
                               .own_lines = own_lines(sources, cfg, source)};
    if (source->line == 0)
        return statement;
    int parent = loops[loop].parent;
    bool is_inner_part = parent != NO_LOOP && is_same_statement(sources, cfg, parent, source);
    statement.is_wrapped = is_inner_part && only_repeats(cfg, parent, loop);
    for (int child = loop + 1; child < cfg->forest->loop_count; child++)
        statement.has_inner_fragment |=
            loops[child].parent == loop && is_same_statement(sources, cfg, child, source);
    statement.is_fragment =
        statement.has_inner_fragment || (is_inner_part && !statement.is_wrapped);
    return statement;
}

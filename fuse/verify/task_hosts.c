#include "fuse/verify/task_hosts.h"

#include "binary/dwarf/debug_info.h"

enum { COLUMN_BITS = 10 };

static bool is_on_lines(const TextSpan *span, const char *file, int line)
{
    return line >= span->line && line <= span->end_line && file &&
           debug_is_same_file(file, span->file);
}

static bool always(G_GNUC_UNUSED void *context)
{
    return true;
}

static void add_cfgs(CfgCache *cache, Binary *binary, const TextSpan *span, GPtrArray *cfgs)
{
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    debug_find_lines(binary, span->file, span->line, span->end_line, always, NULL, addresses);
    for (guint i = 0; i < addresses->len; i++) {
        const Cfg *cfg = cfg_cache_get(cache, binary, g_array_index(addresses, uint64_t, i));
        if (cfg && !g_ptr_array_find(cfgs, cfg, NULL))
            g_ptr_array_add(cfgs, (void *)cfg);
    }
}

static void add_instructions(const Cfg *cfg, const TextSpan *span, GHashTable *set)
{
    for (const CfgBlock *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++) {
        for (int i = 0; i < block->instruction_count; i++) {
            size_t count;
            uint64_t address = block->instructions[i].address;
            const SourceFrame *frames = debug_frames(cfg->binary, address, &count);
            const SourceFrame *inner = count ? &frames[count - 1] : NULL;
            if (inner && is_on_lines(span, inner->file, inner->line) &&
                text_span_holds(span, inner->line, inner->column))
                g_hash_table_add(set, GSIZE_TO_POINTER(address));
        }
    }
}

static void add_spans(CfgCache *cache, Binary *binary, const GArray *spans, GHashTable *set)
{
    for (guint i = 0; i < spans->len; i++) {
        const TextSpan *span = &g_array_index(spans, TextSpan, i);
        g_autoptr(GPtrArray) holders = g_ptr_array_new();
        add_cfgs(cache, binary, span, holders);
        for (guint j = 0; j < holders->len; j++)
            add_instructions(holders->pdata[j], span, set);
    }
}

void task_hosts_find(CfgCache *cache, Binary *binary, TaskedFunction *function, GPtrArray *cfgs)
{
    const TaskLayout *layout = function->layout;
    for (guint i = 0; i < layout->groups->len; i++)
        add_cfgs(cache, binary, &g_array_index(layout->groups, SpawnGroup, i).span, cfgs);
    add_spans(cache, binary, layout->atomics, function->tally.atomics);
    add_spans(cache, binary, layout->copied_stores, function->tally.copied_stores);
}

/* Code without a line of its own is known by where its function is declared. */
static bool is_frame_of(const TaskedFunction *function, const SourceFrame *frame)
{
    return is_on_lines(&function->layout->function, frame->file,
                       frame->line ? frame->line : frame->function_line);
}

bool task_host_starts(const Cfg *cfg, const TaskedFunction *function)
{
    size_t count;
    const SourceFrame *frames = debug_frames(cfg->binary, cfg->symbol->address, &count);
    return count && is_frame_of(function, frames);
}

static void add_scopes(GArray *scopes, TaskedFunction *function, const SourceFrame *frame)
{
    const TaskLayout *layout = function->layout;
    Scope scope = {.tally = &function->tally, .instance = frame->instance, .kind = SCOPE_OF_CALL};
    g_array_append_val(scopes, scope);
    for (guint i = 0; i < layout->groups->len; i++) {
        const SpawnGroup *group = &g_array_index(layout->groups, SpawnGroup, i);
        if (!text_span_holds(&group->span, frame->line, frame->column) ||
            text_span_holds(&group->tail, frame->line, frame->column))
            continue;
        g_array_append_vals(scopes,
                            &(Scope){scope.tally, scope.instance, SCOPE_OF_GROUP, group->first,
                                     group->count, group->is_loop, group->ends_function},
                            1);
        scope.kind = SCOPE_OF_TASK;
        for (scope.first = group->first; scope.first < group->first + group->count; scope.first++)
            if (text_span_holds(&g_array_index(layout->spawns, Spawn, scope.first).span,
                                frame->line, frame->column))
                g_array_append_val(scopes, scope);
    }
}

static void add_outer_variables(TaskHost *host, const Cfg *cfg, uint64_t address, int depth)
{
    g_autoptr(GArray) variables = debug_variables(cfg->binary, address);
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        if (variable->depth >= depth)
            continue;
        if (variable->place == PLACE_CFA && variable->size)
            g_array_append_vals(host->outer_variables,
                                &(FrameRange){variable->offset, variable->size}, 1);
        else
            host->checks_pointers |= variable->kind == VARIABLE_ARRAY ||
                                     variable->place == PLACE_RELATIVE ||
                                     variable->place == PLACE_BEHIND_CFA;
    }
}

typedef struct {
    TaskHost *host;
    const Cfg *cfg;
    const GPtrArray *functions;
    GArray *scopes;
    GHashTable *instances; /* the set of those whose callers' variables are listed */
} Mapping;

/* Notes what it takes to check a function that is met at one of an instruction's frames. */
static void meet(Mapping *mapping, TaskedFunction *function, const SourceFrame *frames, int depth,
                 uint64_t address)
{
    if (!g_ptr_array_find(mapping->host->tallies, &function->tally, NULL))
        g_ptr_array_add(mapping->host->tallies, &function->tally);
    if (function->layout->copied_stores->len)
        mapping->host->copier = &function->tally;
    if (mapping->cfg->problem)
        function->gap = mapping->cfg->problem;
    for (int outer = 0; outer < depth; outer++)
        if (is_frame_of(function, &frames[outer]))
            return;
    if (depth == 0 ||
        !g_hash_table_add(mapping->instances, GSIZE_TO_POINTER(frames[depth].instance)))
        return;
    add_outer_variables(mapping->host, mapping->cfg, address, depth);
    /* A recursion's deeper calls have frames of their own, which see all of this one. */
    mapping->host->checks_pointers |= !function->layout->is_recursive;
}

static void add_route(Mapping *mapping, const CfgBlock *block, int index)
{
    uint64_t address = block->instructions[index].address;
    bool is_last = index == block->instruction_count - 1;
    bool is_call = is_last && (block->end == BLOCK_CALLS || block->end == BLOCK_TAIL_CALLS);
    size_t count;
    const SourceFrame *frames = debug_frames(mapping->cfg->binary, address, &count);
    bool is_placed = count > 0, is_direct = false;
    g_array_set_size(mapping->scopes, 0);
    for (size_t depth = 0; depth < count; depth++) {
        const SourceFrame *frame = &frames[depth];
        for (guint i = 0; i < mapping->functions->len; i++) {
            TaskedFunction *function = mapping->functions->pdata[i];
            if (!is_frame_of(function, frame))
                continue;
            meet(mapping, function, frames, (int)depth, address);
            add_scopes(mapping->scopes, function, frame);
            is_direct = depth + 1 == count;
            is_placed &= frame->line && frame->column;
            if (is_call && !block->callee.routine && !(frame->line && frame->column))
                function->gap = "one of its calls has no line and column in the debug "
                                "information; build with -O1 -gcolumn-info";
        }
        is_placed &= frame->line > 0;
    }
    if (!is_placed || !block->instructions[index].length)
        return;
    guint length = mapping->scopes->len;
    Route *route = g_malloc0(sizeof *route + length * sizeof(Scope));
    route->length = (int)length;
    route->is_anchor =
        is_call || (is_last && (block->end == BLOCK_BRANCHES || block->end == BLOCK_SWITCHES));
    for (guint i = 0; i < length; i++)
        route->scopes[i] = g_array_index(mapping->scopes, Scope, i);
    if (is_call && is_direct && route->scopes[length - 1].kind == SCOPE_OF_TASK)
        route->call_place =
            (int)((guint)frames[count - 1].line << COLUMN_BITS) ^ frames[count - 1].column;
    g_hash_table_insert(mapping->host->routes, GSIZE_TO_POINTER(address), route);
}

TaskHost *task_host_new(const Cfg *cfg, const GPtrArray *functions)
{
    TaskHost *host = g_new0(TaskHost, 1);
    host->entry = cfg->symbol->address;
    host->routes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    host->tallies = g_ptr_array_new();
    host->outer_variables = g_array_new(false, false, sizeof(FrameRange));
    g_autoptr(GArray) scopes = g_array_new(false, false, sizeof(Scope));
    g_autoptr(GHashTable) instances = g_hash_table_new(NULL, NULL);
    Mapping mapping = {host, cfg, functions, scopes, instances};
    for (const CfgBlock *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++)
        for (int i = 0; !block->is_copy && i < block->instruction_count; i++)
            add_route(&mapping, block, i);
    return host;
}

void task_host_free(TaskHost *host)
{
    g_hash_table_unref(host->routes);
    g_ptr_array_unref(host->tallies);
    g_array_unref(host->outer_variables);
    g_free(host);
}

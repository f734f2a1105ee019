/* Finds the regions that hold an address. Decoding a function and reading its debug information
 * is the costly part of recording, so once that has taken a while it is done for hot code only. */
#include "fuse/source/code_map.h"

#include "fuse/source/loop_statement.h"
#include "fuse/source/runtime_library.h"

#include <inttypes.h>
#include <time.h>

static const double EXPAND_ALL_FOR_SECONDS = 0.15;
static const double HOT_SHARE = 0.004;
enum { HOT_SAMPLES = 3, LONG_RUN_SAMPLES = 2000, RECENT_BITS = 11 };

typedef struct {
    Place place;
    CodePath *plain_path; /* the function alone */
    bool is_opaque;       /* never expanded */
    bool is_expanded;
    uint64_t samples, last_sample;
    const Cfg *cfg;
    GHashTable *paths;           /* address -> CodePath */
    GHashTable *inner_places;    /* a set of InnerPlace */
    GHashTable *loop_sources;    /* loop index -> LoopSource */
    GHashTable *loop_statements; /* loop index -> LoopStatement */
} Function;

/* An inlined call or a loop. The fields after the place tell it from the others of its function. */
typedef struct {
    Place place;
    const Place *owner;
    int nesting;
} InnerPlace;

/* The same callers are in sample after sample. Keeping the answer saves a search of the symbols and
 * two tables for each. */
typedef struct {
    const Image *image;
    uint64_t address;
    const CodePath *path;
} RecentPath;

typedef struct {
    const CodePath *caller;
    const Place *running;
    uint64_t jump;
} RecentJump;

struct CodeMap {
    CfgCache *cfgs;
    SourceCache *sources;
    GHashTable *functions; /* Symbol, or Image for code outside any function -> Function */
    uint64_t samples;
    double expanding_seconds;
    RecentPath recent_paths[1 << RECENT_BITS];
    RecentJump recent_jumps[1 << RECENT_BITS];
};

typedef struct {
    Function *function;
    GArray *steps;
    const SourceFrame *frames; /* the inlined calls entered so far */
    int depth;
    const Place *owner; /* the innermost function among the steps */
} PathBuilder;

static guint inner_place_hash(const void *data)
{
    const Site *site = &((const InnerPlace *)data)->place.site;
    return (guint)site->address * 31 + (guint)site->line;
}

static gboolean inner_place_equal(const void *first, const void *second)
{
    const InnerPlace *left = first, *right = second;
    return left->owner == right->owner && left->nesting == right->nesting &&
           site_is_same(&left->place.site, &right->place.site);
}

static void function_free(void *data)
{
    Function *function = data;
    g_free(function->plain_path);
    g_clear_pointer(&function->paths, g_hash_table_unref);
    g_clear_pointer(&function->inner_places, g_hash_table_unref);
    g_clear_pointer(&function->loop_sources, g_hash_table_unref);
    g_clear_pointer(&function->loop_statements, g_hash_table_unref);
    g_free(function);
}

CodeMap *code_map_new(CfgCache *cfgs)
{
    CodeMap *map = g_new0(CodeMap, 1);
    map->cfgs = cfgs;
    map->sources = source_cache_new();
    map->functions = g_hash_table_new_full(NULL, NULL, NULL, function_free);
    return map;
}

void code_map_free(CodeMap *map)
{
    if (!map)
        return;
    g_hash_table_unref(map->functions);
    source_cache_free(map->sources);
    g_free(map);
}

void code_map_count_sample(CodeMap *map)
{
    map->samples++;
}

static CodePath *path_new(const CodeStep *steps, guint count)
{
    CodePath *path = g_malloc0(sizeof *path + count * sizeof *steps);
    path->step_count = (int)count;
    for (guint i = 0; i < count; i++)
        path->steps[i] = steps[i];
    return path;
}

static char *function_name(const Image *image, const Symbol *symbol)
{
    if (symbol && symbol->name)
        return symbol_demangle(symbol->name);
    if (!image)
        return g_strdup("[anonymous code]");
    g_autofree char *file = g_path_get_basename(image->path);
    if (symbol)
        return g_strdup_printf("%s+0x%" PRIx64, file, symbol->address);
    return file[0] == '[' ? g_steal_pointer(&file) : g_strdup_printf("[%s]", file);
}

static Function *function_of(CodeMap *map, const Image *image, const Symbol *symbol)
{
    const void *key = symbol ? (const void *)symbol : image;
    Function *function = g_hash_table_lookup(map->functions, key);
    if (function)
        return function;
    function = g_new0(Function, 1);
    g_autofree char *name = function_name(image, symbol);
    bool has_binary = image && image->binary;
    function->place = (Place){
        .site = {.kind = REGION_FUNCTION,
                 .build = has_binary ? g_intern_string(binary_build_id(image->binary)) : NULL,
                 .address = symbol ? symbol->address : 0,
                 .function = g_intern_string(name)},
        .image = image,
        .hides_loops = true,
        .is_start_up = symbol && runtime_is_start_up(symbol->name),
        .starts_parallel_work = symbol && runtime_starts_parallel_work(symbol->name),
    };
    bool is_stub = symbol && symbol->name && g_str_has_suffix(symbol->name, "@plt");
    function->plain_path = path_new(&(CodeStep){.place = &function->place}, !is_stub);
    /* Nobody will parallelise the loops of memcpy, and libc's debug information is slow to read. */
    function->is_opaque = !symbol || is_stub || function->place.is_start_up ||
                          runtime_library_kind(image->path) != RUNTIME_NONE;
    g_hash_table_insert(map->functions, (void *)key, function);
    return function;
}

static SourceLanguage source_language(Language language)
{
    static const SourceLanguage languages[] = {
        [LANGUAGE_UNKNOWN] = SOURCE_UNKNOWN, [LANGUAGE_C] = SOURCE_C,
        [LANGUAGE_CXX] = SOURCE_CXX,         [LANGUAGE_FORTRAN] = SOURCE_FORTRAN,
        [LANGUAGE_RUST] = SOURCE_RUST,
    };
    return languages[language];
}

static void name_from_source(Site *site, const SourceFrame *frame)
{
    if (frame->function)
        site->function = g_intern_string(frame->function);
    site->file = g_intern_string(frame->file);
    site->line = frame->function_line;
}

static void expand(Function *function, const Cfg *cfg)
{
    Site *site = &function->place.site;
    Binary *binary = function->place.image->binary;
    size_t count;
    const SourceFrame *frames = debug_frames(binary, site->address, &count);
    if (count > 0)
        name_from_source(site, frames);
    site->language = source_language(debug_language(binary, site->address));
    function->place.hides_loops = !cfg || cfg->problem;
    function->is_expanded = true;
    function->cfg = cfg;
    function->paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    function->inner_places =
        g_hash_table_new_full(inner_place_hash, inner_place_equal, g_free, NULL);
    function->loop_sources = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    function->loop_statements = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static const Place *inner_place(Function *function, const InnerPlace *wanted)
{
    InnerPlace *inner = g_hash_table_lookup(function->inner_places, wanted);
    if (!inner) {
        inner = g_memdup2(wanted, sizeof *wanted);
        g_hash_table_add(function->inner_places, inner);
    }
    inner->place.site.end_line = MAX(inner->place.site.end_line, wanted->place.site.end_line);
    return &inner->place;
}

static InnerPlace inner_place_template(const PathBuilder *builder)
{
    const Place *outer = &builder->function->place;
    return (InnerPlace){.place = {.site = builder->owner->site, .image = outer->image},
                        .owner = builder->owner};
}

static void enter_inlined_call(PathBuilder *builder, const SourceFrame *frame)
{
    InnerPlace wanted = inner_place_template(builder);
    Site *site = &wanted.place.site;
    name_from_source(site, frame);
    site->address = frame->instance;
    site->is_inlined = true;
    const Place *outer = &builder->function->place;
    bool is_recursion = site->function == outer->site.function && site->line == outer->site.line;
    builder->owner = is_recursion ? outer : inner_place(builder->function, &wanted);
    g_array_append_vals(builder->steps, &(CodeStep){.place = builder->owner}, 1);
}

/* Does nothing for frames that do not continue those entered so far, as happens where the compiler
 * moved code into a loop. The standard library's wrappers get no region unless they hold a loop. */
static void enter_frames(PathBuilder *builder, const SourceFrame *frames, int count, bool for_loop)
{
    if (count <= builder->depth)
        return;
    for (int i = 1; i < builder->depth; i++) {
        if (frames[i].instance != builder->frames[i].instance)
            return;
    }
    for (int i = builder->depth; i < count; i++) {
        if (!runtime_is_library_source(frames[i].file) || (for_loop && i == count - 1))
            enter_inlined_call(builder, &frames[i]);
    }
    builder->frames = frames;
    builder->depth = count;
}

static LoopSource source_of_loop(CodeMap *map, Function *function, int loop,
                                 const LoopSource *outer)
{
    LoopSource *source = g_hash_table_lookup(function->loop_sources, GINT_TO_POINTER(loop));
    if (!source) {
        source = g_new(LoopSource, 1);
        *source = loop_source_within(map->sources, function->cfg, loop, outer,
                                     function->cfg->forest->loops[loop].depth - 1);
        g_hash_table_insert(function->loop_sources, GINT_TO_POINTER(loop), source);
    }
    return *source;
}

static void enter_loop(PathBuilder *builder, SourceCache *sources, int loop,
                       const LoopSource *source)
{
    const Cfg *cfg = builder->function->cfg;
    LoopStatement *statement =
        g_hash_table_lookup(builder->function->loop_statements, GINT_TO_POINTER(loop));
    if (!statement) {
        statement = g_new(LoopStatement, 1);
        *statement = loop_statement_find(sources, cfg, loop, source);
        g_hash_table_insert(builder->function->loop_statements, GINT_TO_POINTER(loop), statement);
    }
    enter_frames(builder, source->frames, source->frame_count, true);

    InnerPlace wanted = inner_place_template(builder);
    Site *site = &wanted.place.site;
    if (source->frame_count > 0)
        name_from_source(site, &source->frames[source->frame_count - 1]);
    site->kind = REGION_LOOP;
    site->file = g_intern_string(source->file);
    site->line = source->line;
    site->end_line = source->end_line;
    if (source->line == 0)
        site->address = source->address;
    wanted.nesting = source->nesting;
    CodeStep step = {inner_place(builder->function, &wanted), cfg, loop, *statement};
    g_array_append_val(builder->steps, step);
}

static void enter_loops(CodeMap *map, PathBuilder *builder, uint64_t address)
{
    const Cfg *cfg = builder->function->cfg;
    int instruction;
    int block = cfg ? cfg_block_at(cfg, address, &instruction) : -1;
    if (block < 0)
        return;
    const Loop *loops = cfg->forest->loops;
    int nest[LOOP_DEPTH_LIMIT] = {0}, depth = 0;
    for (int loop = cfg->forest->loop_of[block]; loop != NO_LOOP; loop = loops[loop].parent) {
        if (loops[loop].depth <= LOOP_DEPTH_LIMIT) {
            nest[loops[loop].depth - 1] = loop;
            depth++;
        }
    }
    LoopSource sources[LOOP_DEPTH_LIMIT];
    for (int i = 0; i < depth; i++) {
        sources[i] = source_of_loop(map, builder->function, nest[i], sources);
        enter_loop(builder, map->sources, nest[i], &sources[i]);
    }
}

static CodePath *build_path(CodeMap *map, Function *function, uint64_t address)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(CodeStep));
    g_array_append_vals(steps, &(CodeStep){.place = &function->place}, 1);
    PathBuilder builder = {
        .function = function, .steps = steps, .depth = 1, .owner = &function->place};
    enter_loops(map, &builder, address);
    size_t count;
    const SourceFrame *frames = debug_frames(function->place.image->binary, address, &count);
    enter_frames(&builder, frames, (int)count, false);

    CodePath *path = path_new((const CodeStep *)steps->data, steps->len);
    int instruction,
        block = function->cfg ? cfg_block_at(function->cfg, address, &instruction) : -1;
    path->callee = block < 0 ? 0 : function->cfg->blocks[block].callee.address;
    while (count > 0 && runtime_is_library_source(frames[count - 1].file))
        count--;
    if (count > 0) {
        path->file = g_intern_string(frames[count - 1].file);
        path->line = frames[count - 1].line;
    }
    return path;
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool is_worth_expanding(const CodeMap *map, Function *function)
{
    function->samples += function->last_sample != map->samples;
    function->last_sample = map->samples;
    /* The bar stops rising, so that code which turns hot late in a long run is seen. */
    double needed = HOT_SAMPLES + HOT_SHARE * (double)MIN(map->samples, LONG_RUN_SAMPLES);
    return map->expanding_seconds < EXPAND_ALL_FOR_SECONDS || (double)function->samples >= needed;
}

/* A cold part has a symbol of its own, and takes its path from the function that it belongs to. */
static const CodePath *expand_at(CodeMap *map, Function *function, uint64_t address)
{
    const Image *image = function->place.image;
    if (!function->is_expanded)
        expand(function, cfg_cache_get(map->cfgs, image->binary, address));
    Function *whole = function->cfg ? function_of(map, image, function->cfg->symbol) : function;
    if (!whole->is_expanded)
        expand(whole, function->cfg);
    CodePath *path = build_path(map, whole, address);
    g_hash_table_insert(function->paths, GSIZE_TO_POINTER(address), path);
    return path;
}

static size_t recent_slot(uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS);
}

const CodePath *code_map_find(CodeMap *map, const Image *image, uint64_t address)
{
    RecentPath *recent = &map->recent_paths[recent_slot(address)];
    if (recent->path && recent->image == image && recent->address == address)
        return recent->path;
    bool has_binary = image && image->binary;
    Function *function =
        function_of(map, image, has_binary ? binary_function_at(image->binary, address) : NULL);
    if (!function->is_opaque && !function->is_expanded && !is_worth_expanding(map, function))
        return function->plain_path;
    const CodePath *path = function->is_opaque ? function->plain_path : NULL;
    if (!path && function->paths)
        path = g_hash_table_lookup(function->paths, GSIZE_TO_POINTER(address));
    if (!path) {
        double start = thread_seconds();
        path = expand_at(map, function, address);
        map->expanding_seconds += thread_seconds() - start;
    }
    *recent = (RecentPath){image, address, path};
    return path;
}

static uint64_t search_jump(CodeMap *map, const CodePath *caller, const Place *place)
{
    const Cfg *cfg = cfg_cache_get(map->cfgs, place->image->binary, caller->callee);
    uint64_t jump = 0;
    int count = 0;
    for (int i = 0; cfg && i < cfg->block_count; i++) {
        const CfgBlock *block = &cfg->blocks[i];
        if (block->end == BLOCK_TAIL_CALLS && block->callee.address == place->site.address &&
            block->instruction_count > 0)
            jump = block->instructions[block->instruction_count - 1].address, count++;
    }
    return count == 1 ? jump : 0;
}

uint64_t code_map_find_jump(CodeMap *map, const CodePath *caller, const CodePath *running)
{
    const Place *place = running->step_count > 0 ? running->steps[0].place : NULL;
    if (!caller->callee || !place || place->hides_loops || place->site.address == caller->callee ||
        place->image != caller->steps[0].place->image)
        return 0;
    RecentJump *recent = &map->recent_jumps[recent_slot(caller->callee + place->site.address)];
    if (recent->caller != caller || recent->running != place)
        *recent = (RecentJump){caller, place, search_jump(map, caller, place)};
    return recent->jump;
}

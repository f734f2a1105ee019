/* Writes a region tree out as a profile: its time, findings, entries, builds and notes. */
#include "fuse/recording/tree_profile.h"

#include "binary/dwarf/debug_info.h"
#include "fuse/source/runtime_library.h"
#include "profile/merge.h"

#include <math.h>

/* Regions are added from the hottest down. Past the first limit a loop counts as what holds it,
 * and past the second a function counts as its caller. */
enum { LOOP_REGION_LIMIT = 800, REGION_LIMIT = 2200 };

static const double NOTEWORTHY_SHARE = 0.05, COMPILATION_SHARE = 0.002;

typedef struct {
    const RegionTree *tree;
    Collector *collector;
    Profile *profile;
    GArray *region_ids;
    double scale;         /* from sampled to measured seconds */
    GHashTable *images;   /* Image -> ImageUse */
    GHashTable *jit_maps; /* the set of those already refreshed */
    GHashTable *units;    /* the set of file lists whose compilations were noted */
} Export;

typedef struct {
    double lineless_seconds;
    uint64_t lineless_address;
    bool has_lines;
} ImageUse;

static const RegionNode *node_at(const RegionTree *tree, guint index)
{
    return tree->nodes->pdata[index];
}

static Region *region_of(const Export *export, const RegionNode *node)
{
    return profile_region_at(export->profile,
                             g_array_index(export->region_ids, guint, node->index));
}

static int compare_hotter(const void *first, const void *second)
{
    const RegionNode *left = *(RegionNode *const *)first, *right = *(RegionNode *const *)second;
    return (left->window.seconds < right->window.seconds) -
           (left->window.seconds > right->window.seconds);
}

/* A parent is at least as hot as its child, and the sort is stable, so parents come first. */
static GPtrArray *sampled_nodes_by_heat(const RegionTree *tree)
{
    GPtrArray *nodes = g_ptr_array_new();
    for (guint i = 1; i < tree->nodes->len; i++) {
        if (node_at(tree, i)->window.seconds > 0)
            g_ptr_array_add(nodes, tree->nodes->pdata[i]);
    }
    g_ptr_array_sort(nodes, compare_hotter);
    return nodes;
}

static Site site_of(Export *export, const RegionNode *node)
{
    Site site = node->place->site;
    if (node->jit_map) {
        if (g_hash_table_add(export->jit_maps, node->jit_map))
            jit_map_refresh(node->jit_map);
        const char *name = jit_map_name(node->jit_map, node->jit_address);
        if (name)
            site.function = name;
    }
    return site;
}

static Finding conclude(Collector *collector, const RegionNode *node)
{
    if (binary_was_overwritten(node->place->image->binary))
        return finding_unknown("its file was overwritten during the recording");
    guint count = node->machine_loops->len;
    g_autofree SampledLoop **cases = g_new(SampledLoop *, count);
    for (guint i = 0; i < count; i++)
        cases[i] = g_array_index(node->machine_loops, MachineLoop, i).sampled_loop;
    Finding finding = collector_conclude(collector, cases, (int)count);
    const Site *site = &node->place->site, *outer = &node->parent->place->site;
    if (outer->kind != REGION_LOOP || outer->line != site->line || outer->file != site->file)
        collector_check_proof(collector, node->place->image->binary, site, &finding);
    /* A loop that was vectorised or unrolled has copies, and trips that are not the source's. */
    if (isnan(finding.trip_count) && count == 1)
        finding.trip_count = branch_trips_estimate(&node->branch_trips);
    return finding;
}

/* Assumes that every pass through the parent enters it once from each place that was seen to. */
static double estimate_entries(const RegionNode *node, const Region *region, double seconds)
{
    const Region *parent = region->parent;
    double entries = parent->entries * (node->call_lines ? node->call_lines->len : 1);
    if (parent->site.kind == REGION_LOOP)
        entries *= parent->finding.trip_count;
    if (!node->parent->place)
        entries = node->window.threads > 0 ? (double)node->window.threads : NAN;
    else if (node->parent->place->hides_loops ||
             node->parent->place->site.kind != parent->site.kind)
        entries = NAN;
    /* A recursion's entries are those from outside, but what it holds runs at every depth. */
    if (node->is_recursive || node->parent->is_recursive)
        entries = NAN;
    if (region->finding.entry_seconds > 0)
        entries = fmin(entries, fmax(seconds / region->finding.entry_seconds, 1));
    return entries;
}

static void describe(Export *export, const RegionNode *node, Region *region)
{
    if (node->machine_loops) {
        finding_clear(&region->finding);
        region->finding = conclude(export->collector, node);
    } else if (node->sampled_function && !binary_was_overwritten(node->place->image->binary)) {
        finding_clear(&region->finding);
        region->finding = collector_conclude_tasks(export->collector, node->sampled_function);
    }
    region->entries = estimate_entries(node, region, node->window.seconds * export->scale);
    region->is_recursive = node->is_recursive;
    region->already_parallel = node->window.parallel_seconds > 0.5 * node->window.seconds;
}

static void count_image_use(Export *export, const RegionNode *node)
{
    const Place *place = node->place;
    if (!place->image)
        return;
    ImageUse *use = g_hash_table_lookup(export->images, place->image);
    if (!use) {
        use = g_new0(ImageUse, 1);
        g_hash_table_insert(export->images, (void *)place->image, use);
    }
    use->has_lines |= place->site.file != NULL;
    if (!place->site.file && (!place->hides_loops || !place->image->binary)) {
        use->lineless_seconds += node->window.self.seconds;
        use->lineless_address = place->site.address;
    }
}

static void note_compilation(Export *export, const RegionNode *node)
{
    const Place *place = node->place;
    if (place->site.kind != REGION_FUNCTION || place->site.is_inlined || !place->site.file ||
        node->window.seconds < COMPILATION_SHARE * node_at(export->tree, 0)->window.seconds)
        return;
    const GPtrArray *files = debug_unit_files(place->image->binary, place->site.address);
    if (!files || !g_hash_table_add(export->units, (void *)files))
        return;
    g_autoptr(GPtrArray) directories = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        if (!file || !g_path_is_absolute(file) || runtime_is_library_source(file))
            continue;
        g_autofree char *path = g_path_get_dirname(file);
        const char *directory = g_intern_string(path);
        if (!g_ptr_array_find(directories, directory, NULL))
            g_ptr_array_add(directories, (void *)directory);
    }
    g_ptr_array_add(directories, NULL);
    g_autofree char *headers = g_strjoinv("\n", (char **)directories->pdata);
    UnitCommand command = debug_unit_command(place->image->binary, place->site.address);
    Compilation compilation = {
        .build = site_of(export, node).build,
        .path = command.path,
        .directory = command.directory,
        .producer = command.producer,
        .macros = command.macros,
        .headers = g_intern_string(headers),
        .is_c = place->site.language == SOURCE_C,
        .is_cxx = place->site.language == SOURCE_CXX,
        .is_fortran = place->site.language == SOURCE_FORTRAN,
    };
    if (command.path)
        g_array_append_val(export->profile->compilations, compilation);
}

static Region *add_region(Export *export, const RegionNode *node)
{
    Profile *profile = export->profile;
    Region *parent = region_of(export, node->parent);
    guint count = profile->regions->len;
    Site site = site_of(export, node);
    bool is_jit_recursion = node->jit_map && g_strcmp0(site.function, parent->site.function) == 0;
    if (count >= (site.kind == REGION_LOOP ? LOOP_REGION_LIMIT : REGION_LIMIT) || is_jit_recursion)
        return parent;
    Region *region = profile_region(profile, parent, &site);
    if (region->id == count) {
        describe(export, node, region);
    } else if (node->machine_loops) {
        /* Two copies of one build, in different files, have the same sites. */
        Finding other = conclude(export->collector, node);
        finding_merge(&region->finding, node->window.seconds, &other, node->window.seconds);
        finding_clear(&other);
    }
    return region;
}

static void add_cost(const Export *export, const RegionNode *node, Region *region)
{
    Cost cost = node->window.self;
    cost.seconds *= export->scale;
    cost.cycles *= export->scale;
    cost.instructions *= export->scale;
    cost.cache_misses *= export->scale;
    cost_add(&region->self, &cost);
    export->profile->run.samples += cost.samples;
}

static void add_regions(Export *export)
{
    g_autoptr(GPtrArray) nodes = sampled_nodes_by_heat(export->tree);
    export->profile->root->entries = 1;
    add_cost(export, node_at(export->tree, 0), export->profile->root);
    for (guint i = 0; i < nodes->len; i++) {
        const RegionNode *node = nodes->pdata[i];
        Region *region = add_region(export, node);
        g_array_index(export->region_ids, guint, node->index) = region->id;
        add_cost(export, node, region);
        count_image_use(export, node);
        note_compilation(export, node);
    }
}

static void add_image(void *key, void *value, void *context)
{
    const Image *image = key;
    const ImageUse *use = value;
    Export *export = context;
    bool lacks_lines =
        use->lineless_seconds > NOTEWORTHY_SHARE * node_at(export->tree, 0)->window.seconds;
    if (!image->binary) {
        if (lacks_lines && image->problem)
            profile_add_note(export->profile, image->problem);
        return;
    }
    Build build = {binary_build_id(image->binary), image->path, image->modified_time,
                   use->has_lines, binary_owner(image->binary)};
    profile_add_build(export->profile, &build);
    g_autofree char *reason =
        lacks_lines ? debug_missing_reason(image->binary, use->lineless_address) : NULL;
    if (reason)
        profile_add_note(export->profile, reason);
}

static int compare_positions(const void *first, const void *second)
{
    const CodePath *left = first, *right = second;
    return left->file == right->file ? left->line - right->line
                                     : g_strcmp0(left->file, right->file);
}

static void add_lines(const Export *export)
{
    GHashTable *line_time = export->tree->line_time;
    g_autoptr(GList) positions = g_list_sort(g_hash_table_get_keys(line_time), compare_positions);
    double seconds = 0;
    for (const GList *link = positions; link; link = link->next) {
        const CodePath *position = link->data;
        seconds += *(const double *)g_hash_table_lookup(line_time, position);
        if (!link->next || compare_positions(position, link->next->data) != 0) {
            profile_add_line(export->profile, position->file, position->line,
                             seconds * export->scale);
            seconds = 0;
        }
    }
}

Profile *tree_profile(const RegionTree *tree, Collector *collector, const RunTimes *times,
                      GArray *region_ids)
{
    g_autoptr(GHashTable) images = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) jit_maps = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    Profile *profile = profile_new();
    Export export = {tree, collector, profile, region_ids, 1, images, jit_maps, units};
    double sampled = node_at(tree, 0)->window.seconds;
    if (!isnan(times->user_seconds) && sampled > 0)
        export.scale = times->user_seconds / sampled;
    profile->run = times->run;
    profile->run.incomplete_stacks = tree->incomplete_stacks;
    g_array_set_size(g_array_set_size(region_ids, 0), tree->nodes->len);

    add_regions(&export);
    add_lines(&export);
    collector_report(collector, profile);
    g_hash_table_foreach(images, add_image, &export);
    if (times->kernel_seconds > 0)
        profile_add_row(profile, REGION_KERNEL, times->kernel_seconds);
    if (times->waiting_seconds > 0)
        profile_add_row(profile, REGION_WAITING, times->waiting_seconds);
    profile_total(profile);
    return profile;
}

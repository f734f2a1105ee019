/* Builds and totals the region tree. */
#include "profile/profile.h"

#include <math.h>

static guint region_hash(gconstpointer key)
{
    const Region *region = key;
    guint hash = region->parent->id;
    hash = hash * 31 + g_int64_hash(&region->site.address);
    hash = hash * 31 + g_direct_hash(region->site.build);
    hash = hash * 31 + g_direct_hash(region->site.function);
    hash = hash * 31 + g_direct_hash(region->site.file);
    return hash * 31 + (guint)region->site.line;
}

bool site_is_same(const Site *a, const Site *b)
{
    return a->kind == b->kind && a->build == b->build && a->address == b->address &&
           a->function == b->function && a->file == b->file && a->line == b->line;
}

static gboolean region_equal(gconstpointer left, gconstpointer right)
{
    const Region *a = left, *b = right;
    return a->parent == b->parent && site_is_same(&a->site, &b->site);
}

static void region_free(gpointer data)
{
    Region *region = data;
    finding_clear(&region->finding);
    g_free(region);
}

static void source_file_clear(gpointer data)
{
    SourceFile *source = data;
    g_free(source->text);
}

static Region *add_region(Profile *profile, Region *parent, const Site *site)
{
    Region *region = g_new(Region, 1);
    *region = (Region){
        .id = profile->regions->len,
        .parent = parent,
        .site = *site,
        .entries = NAN,
        .finding = finding_unknown(NULL),
    };
    g_ptr_array_add(profile->regions, region);
    return region;
}

Profile *profile_new(void)
{
    Profile *profile = g_new0(Profile, 1);
    profile->regions = g_ptr_array_new_with_free_func(region_free);
    profile->builds = g_array_new(FALSE, FALSE, sizeof(Build));
    profile->sources = g_array_new(FALSE, FALSE, sizeof(SourceFile));
    g_array_set_clear_func(profile->sources, source_file_clear);
    profile->lines = g_array_new(FALSE, FALSE, sizeof(LineCost));
    profile->parameters = g_array_new(FALSE, FALSE, sizeof(Parameter));
    profile->notes = g_ptr_array_new();
    profile->compilations = g_array_new(FALSE, FALSE, sizeof(Compilation));
    profile->region_index = g_hash_table_new(region_hash, region_equal);
    profile->root = add_region(profile, NULL, &(Site){.kind = REGION_ROOT});
    return profile;
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    g_hash_table_unref(profile->region_index);
    g_array_unref(profile->compilations);
    g_ptr_array_unref(profile->regions);
    g_array_unref(profile->builds);
    g_array_unref(profile->sources);
    g_array_unref(profile->lines);
    g_array_unref(profile->parameters);
    g_ptr_array_unref(profile->notes);
    g_free(profile);
}

static void link_child(Region *region)
{
    region->next_sibling = region->parent->first_child;
    region->parent->first_child = region;
}

Region *profile_region(Profile *profile, Region *parent, const Site *site)
{
    Region key = {.parent = parent, .site = *site};
    key.site.build = g_intern_string(site->build);
    key.site.function = g_intern_string(site->function);
    key.site.file = g_intern_string(site->file);
    Region *region = g_hash_table_lookup(profile->region_index, &key);
    if (!region) {
        region = add_region(profile, parent, &key.site);
        link_child(region);
        g_hash_table_add(profile->region_index, region);
    }
    region->site.end_line = MAX(region->site.end_line, site->end_line);
    return region;
}

Region *profile_region_at(const Profile *profile, guint id)
{
    return g_ptr_array_index(profile->regions, id);
}

void profile_add_row(Profile *profile, RegionKind kind, double seconds)
{
    Site site = {.kind = kind, .function = kind == REGION_KERNEL ? "[kernel]" : "[waiting]"};
    if (seconds > 0)
        profile_region(profile, profile->root, &site)->self.seconds += seconds;
}

const Build *profile_build(const Profile *profile, const char *id)
{
    for (guint i = 0; i < profile->builds->len; i++) {
        const Build *build = &g_array_index(profile->builds, Build, i);
        if (build->id == id)
            return build;
    }
    return NULL;
}

void profile_add_build(Profile *profile, const Build *build)
{
    Build copy = *build;
    copy.id = g_intern_string(build->id);
    copy.path = g_intern_string(build->path);
    Build *known = (Build *)profile_build(profile, copy.id);
    if (known)
        known->owner = owner_meet(known->owner, copy.owner);
    else
        g_array_append_val(profile->builds, copy);
}

void profile_add_parameter(Profile *profile, const char *name, double value)
{
    Parameter parameter = {g_intern_string(name), value};
    for (guint i = 0; i < profile->parameters->len; i++) {
        Parameter *known = &g_array_index(profile->parameters, Parameter, i);
        if (known->name == parameter.name) {
            *known = parameter;
            return;
        }
    }
    g_array_append_val(profile->parameters, parameter);
}

void profile_add_note(Profile *profile, const char *note)
{
    gpointer interned = (gpointer)g_intern_string(note);
    if (interned && !g_ptr_array_find(profile->notes, interned, NULL))
        g_ptr_array_add(profile->notes, interned);
}

void profile_add_line(Profile *profile, const char *file, int line, double seconds)
{
    LineCost cost = {g_intern_string(file), line, seconds};
    g_array_append_val(profile->lines, cost);
}

void cost_add(Cost *sum, const Cost *cost)
{
    sum->seconds += cost->seconds;
    sum->samples += cost->samples;
    sum->cycles += cost->cycles;
    sum->instructions += cost->instructions;
    sum->cache_misses += cost->cache_misses;
}

static int compare_coldest_first(gconstpointer left, gconstpointer right)
{
    const Region *a = *(Region *const *)left, *b = *(Region *const *)right;
    if (a->total.seconds != b->total.seconds)
        return a->total.seconds < b->total.seconds ? -1 : 1;
    return (a->id < b->id) - (a->id > b->id);
}

void profile_total(Profile *profile)
{
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(profile->regions->len);
    for (guint id = 0; id < profile->regions->len; id++) {
        Region *region = profile_region_at(profile, id);
        region->total = region->self;
        region->first_child = NULL;
    }
    for (guint id = profile->regions->len - 1; id > 0; id--) {
        Region *region = profile_region_at(profile, id);
        cost_add(&region->parent->total, &region->total);
        g_ptr_array_add(order, region);
    }
    g_ptr_array_sort(order, compare_coldest_first);
    for (guint i = 0; i < order->len; i++)
        link_child(g_ptr_array_index(order, i));
}

double profile_share(const Profile *profile, double seconds)
{
    double whole = profile->root->total.seconds;
    return whole > 0 ? fmin(seconds / whole, 1) : 0;
}

const char *region_kind_name(RegionKind kind)
{
    static const char *const names[] = {
        [REGION_ROOT] = "program",  [REGION_FUNCTION] = "function", [REGION_LOOP] = "loop",
        [REGION_KERNEL] = "kernel", [REGION_WAITING] = "waiting",
    };
    return names[kind];
}

const Region *region_next(const Region *region, const Region *top, bool enter_children)
{
    if (enter_children && region->first_child)
        return region->first_child;
    while (region != top && !region->next_sibling)
        region = region->parent;
    return region == top ? NULL : region->next_sibling;
}

bool region_is_inside(const Region *region, const Region *ancestor)
{
    while (region && region->id > ancestor->id)
        region = region->parent;
    return region == ancestor;
}

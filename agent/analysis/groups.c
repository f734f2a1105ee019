/* Keeps the groups, and keeps their findings steady from window to window. */
#include "agent/analysis/groups.h"

#include "profile/merge.h"

#include <math.h>

enum { MOST_GROUPS = 512 };

/* A finding's numbers and wording move with every sample, and each new wording would be a new
 * series in Prometheus. So it is renewed only when its substance changes or its samples double. */
typedef struct {
    uint64_t key;
    Finding finding;
    uint64_t samples, samples_at_renewal;
} SteadyFinding;

typedef struct {
    int number;
    char *executable, *cgroup;
    uint64_t active_ns;
    GHashTable *findings; /* region key -> SteadyFinding */
} Group;

struct Groups {
    GHashTable *by_name; /* executable and cgroup -> Group */
    int last_number;
};

static void steady_finding_free(void *data)
{
    finding_clear(&((SteadyFinding *)data)->finding);
    g_free(data);
}

static void group_free(void *data)
{
    Group *group = data;
    g_free(group->executable);
    g_free(group->cgroup);
    g_hash_table_unref(group->findings);
    g_free(group);
}

Groups *groups_new(void)
{
    Groups *groups = g_new0(Groups, 1);
    groups->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, group_free);
    return groups;
}

static Group *find_group(Groups *groups, const char *executable, const char *cgroup, bool may_add)
{
    g_autofree char *name = g_strconcat(executable, "\n", cgroup, NULL);
    Group *group = g_hash_table_lookup(groups->by_name, name);
    if (group || !may_add)
        return group;
    group = g_new(Group, 1);
    *group = (Group){++groups->last_number, g_strdup(executable), g_strdup(cgroup), 0,
                     g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, steady_finding_free)};
    g_hash_table_insert(groups->by_name, g_steal_pointer(&name), group);
    return group;
}

int groups_number(Groups *groups, const char *executable, const char *cgroup)
{
    Group *group = find_group(groups, executable ? executable : "[unknown]", cgroup ? cgroup : "/",
                              g_hash_table_size(groups->by_name) < MOST_GROUPS);
    if (!group)
        group = find_group(groups, "[other]", "/", true);
    group->active_ns = event_clock_ns();
    return group->number;
}

static bool has_same_substance(const Finding *a, const Finding *b)
{
    guint count = finding_dependence_count(a);
    if (a->verdict != b->verdict || a->evidence != b->evidence ||
        count != finding_dependence_count(b))
        return false;
    for (guint i = 0; i < count; i++) {
        const Dependence *left = finding_dependence(a, i), *right = finding_dependence(b, i);
        if (!dependence_is_same(left, right) || left->is_array != right->is_array ||
            left->needs_first_value != right->needs_first_value)
            return false;
    }
    return true;
}

static void steady(Group *group, Region *region, uint64_t key)
{
    SteadyFinding *kept = g_hash_table_lookup(group->findings, &key);
    if (!kept) {
        kept = g_new(SteadyFinding, 1);
        *kept = (SteadyFinding){.key = key, .finding = finding_unknown(NULL)};
        g_hash_table_insert(group->findings, &kept->key, kept);
    }
    kept->samples += region->total.samples;
    bool renews = kept->samples >= 2 * kept->samples_at_renewal ||
                  !has_same_substance(&kept->finding, &region->finding);
    Finding *stale = renews ? &kept->finding : &region->finding;
    finding_clear(stale);
    *stale = finding_copy(renews ? &region->finding : &kept->finding);
    if (renews)
        kept->samples_at_renewal = kept->samples;
}

/* Names are interned, so within this process their addresses stand for them. */
static uint64_t region_key(uint64_t parent_key, const Site *site)
{
    const uint64_t parts[] = {site->kind,
                              site->address,
                              site->line,
                              (uintptr_t)site->build,
                              (uintptr_t)site->function,
                              (uintptr_t)site->file};
    uint64_t key = parent_key;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        key = (key ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        key ^= key >> 32;
    }
    return key;
}

static void finish_window(Group *group, Profile *profile)
{
    g_autofree uint64_t *keys = g_new0(uint64_t, profile->regions->len);
    for (guint id = 1; id < profile->regions->len; id++) {
        Region *region = profile_region_at(profile, id);
        keys[id] = region_key(keys[region->parent->id], &region->site);
        region->entries = NAN; /* they are counted from the top of a whole run, not of a window */
        if (!finding_is_blank(&region->finding))
            steady(group, region, keys[id]);
    }
    profile->run.executable = g_intern_string(group->executable);
    profile->run.cgroup = g_intern_string(group->cgroup);
    group->active_ns = event_clock_ns();
}

GPtrArray *groups_take(Groups *groups, Recorder *recorder, uint64_t idle_ns)
{
    GPtrArray *profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    GHashTableIter all;
    g_hash_table_iter_init(&all, groups->by_name);
    for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
        Group *group = value;
        if (recorder_has_samples(recorder, group->number)) {
            Profile *profile = recorder_take_profile(recorder, group->number);
            finish_window(group, profile);
            g_ptr_array_add(profiles, profile);
        } else if (group->active_ns < idle_ns) {
            recorder_drop_group(recorder, group->number);
            g_hash_table_iter_remove(&all);
        }
    }
    return profiles;
}

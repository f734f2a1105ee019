/* Records small programs and looks into their profiles. */
#include "tests/support/recording.h"

#include "profile/store/store.h"

const char *compile_burner(const char *name, const char *flags, const char *text)
{
    g_autofree char *header = g_shell_quote(source_path("tests/programs/burn.h"));
    return compile_text("gcc", format_text("-O2 -g -pthread -include %s %s", header, flags), name,
                        text);
}

const Profile *load_profile(const char *path)
{
    g_autoptr(GError) error = NULL;
    Profile *profile = profile_load(path, NULL, &error);
    ck_assert_msg(profile, "%s", error->message);
    return keep(profile, (GDestroyNotify)profile_free);
}

static bool is_function(const Region *region, const char *function)
{
    return region->site.kind == REGION_FUNCTION && g_strcmp0(region->site.function, function) == 0;
}

const Region *function_region(const Profile *profile, const char *function)
{
    const Region *hottest = NULL;
    for (guint id = 0; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        if (is_function(region, function) &&
            (!hottest || region->total.seconds > hottest->total.seconds))
            hottest = region;
    }
    require_seen(hottest, "the profile has no function %s", function);
    return hottest;
}

double function_seconds(const Profile *profile, const char *function)
{
    double seconds = 0;
    for (guint id = 0; id < profile->regions->len; id++) {
        if (is_function(profile_region_at(profile, id), function))
            seconds += profile_region_at(profile, id)->total.seconds;
    }
    return seconds;
}

double row_seconds(const Profile *profile, RegionKind kind)
{
    for (const Region *row = profile->root->first_child; row; row = row->next_sibling) {
        if (row->site.kind == kind)
            return row->total.seconds;
    }
    return 0;
}

const char *call_path(const Region *region)
{
    const char *path = NULL;
    for (; region->parent; region = region->parent) {
        if (region->site.kind == REGION_FUNCTION)
            path = path ? format_text("%s/%s", region->site.function, path) : region->site.function;
    }
    return path;
}

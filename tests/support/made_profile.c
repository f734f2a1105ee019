/* Builds region trees by hand. */
#include "tests/support/made_profile.h"

#include "profile/store/store.h"
#include "tests/support/harness.h"

#include <math.h>

Profile *made_profile(void)
{
    Profile *profile = keep(profile_new(), (GDestroyNotify)profile_free);
    profile->run = (RunFacts){.event = g_intern_string("cpu-clock"),
                              .executable = g_intern_string("/bin/made"),
                              .cores = 8,
                              .threads = 1};
    profile->machine =
        (MachineModel){g_intern_string("made"), 8, 1e-6, 1e-7, 1e10, 2e10, 1 << 20, 32 << 20};
    profile_add_build(profile, &(Build){.id = "b1", .path = "/bin/made", .has_lines = true});
    return profile;
}

static Region *add_region(Profile *profile, Region *parent, Site site, double self_seconds)
{
    site.build = g_array_index(profile->builds, Build, profile->builds->len - 1).id;
    site.address = (uint64_t)site.line * 16;
    site.file = MADE_FILE;
    site.end_line = site.line + 4;
    site.language = SOURCE_C;
    Region *region = profile_region(profile, parent, &site);
    region->self.seconds += self_seconds;
    region->self.samples += (uint64_t)lround(1000 * self_seconds);
    return region;
}

Region *made_function(Profile *profile, Region *parent, const char *name, int line,
                      double self_seconds)
{
    return add_region(profile, parent,
                      (Site){.kind = REGION_FUNCTION, .function = name, .line = line},
                      self_seconds);
}

Region *made_main(Profile *profile)
{
    return made_function(profile, profile->root, "main", 1, 0);
}

Region *made_loop(Profile *profile, Region *parent, int line, Verdict verdict, double trips,
                  double self_seconds)
{
    Site site = {.kind = REGION_LOOP, .function = parent->site.function, .line = line};
    Region *loop = add_region(profile, parent, site, self_seconds);
    Finding *finding = &loop->finding;
    finding->verdict = verdict;
    finding->trip_count = trips;
    finding->reason =
        g_intern_string(verdict == VERDICT_UNKNOWN ? "a pointer was not seen" : "by hand");
    if (verdict != VERDICT_UNKNOWN) {
        finding->evidence = EVIDENCE_SAMPLED;
        finding->instances = 10;
        finding->self_parallelism = verdict == VERDICT_SERIAL ? 1 : trips;
    }
    return loop;
}

void made_dependence(Region *loop, const char *name, int write_line, int read_line)
{
    Dependence dependence = {
        .kind = DEPENDENCE_FLOW,
        .name = g_intern_string(name),
        .source = {.file = loop->site.file, .line = write_line},
        .sink = {.file = loop->site.file, .line = read_line},
        .distance = 1,
    };
    finding_add_dependence(&loop->finding, &dependence);
}

const char *made_save(Profile *profile, const char *path)
{
    profile_total(profile);
    profile->run.samples = profile->root->total.samples;
    if (profile->run.seconds == 0)
        profile->run.seconds = profile->root->total.seconds;
    g_autoptr(GError) error = NULL;
    bool saved = profile_save(profile, path, &error);
    ck_assert_msg(saved, "%s", saved ? "" : error->message);
    return path;
}

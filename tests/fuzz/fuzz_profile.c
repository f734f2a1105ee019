/* Reads and plans a damaged profile. Random bytes would never get past SQLite's header, so each
 * input is a list of edits to a sound file: three bytes for each, an offset and a new value. */
#include "cli/plan/json.h"
#include "planner/model/machine.h"
#include "planner/planning.h"
#include "profile/merge.h"
#include "profile/source.h"
#include "profile/store/store.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

enum { EDIT_BYTES = 3 };

static const char source[] = "void f(double *a) {\nfor (int i = 0; i < 9; i++)\n    a[i] = i;\n}\n";

static Region *add_region(Profile *profile, Region *parent, Verdict verdict)
{
    Site site = {verdict == VERDICT_TASKS ? REGION_FUNCTION : REGION_LOOP,
                 "b",
                 verdict,
                 "main",
                 "/f.c",
                 1 + (int)verdict,
                 4,
                 SOURCE_C,
                 false};
    Region *region = profile_region(profile, parent, &site);
    region->self = (Cost){0.5, 500, 1e9, 1e9, 1e5};
    region->finding = (Finding){.verdict = verdict,
                                .evidence = EVIDENCE_PROBED,
                                .self_parallelism = 99.5,
                                .trip_count = 100.5,
                                .entry_seconds = 1e-4,
                                .entry_bytes = 1e9,
                                .imbalance = 0.5};
    finding_add_dependence(
        &region->finding,
        &(Dependence){.kind = (DependenceKind)(VERDICT_TASKS - verdict), .distance = 2.5});
    region->finding.tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_array_append_val(region->finding.tasks, ((Task){.line = 2, .share = 0.5}));
    return region;
}

static GBytes *make_sound_file(const char *path)
{
    g_autoptr(Profile) profile = profile_new();
    profile->run = (RunFacts){.seconds = 3.5, .samples = 3000, .cores = 4};
    profile->machine = machine_typical();
    profile_add_build(profile, &(Build){.id = "b", .path = "/f"});
    Region *region = profile->root;
    for (int verdict = VERDICT_TASKS; verdict >= 0; verdict--)
        region = add_region(profile, verdict % 3 ? region : profile->root, (Verdict)verdict);
    profile_add_row(profile, REGION_WAITING, 0.5);
    profile_add_parameter(profile, "n", 2);
    profile_add_note(profile, "note");
    profile_add_line(profile, "/f.c", 3, 0.5);
    source_attach(profile, "/f.c", source, strlen(source));
    char *bytes = NULL;
    gsize length = 0;
    if (!profile_save(profile, path, NULL) || !g_file_get_contents(path, &bytes, &length, NULL))
        abort();
    return g_bytes_new_take(bytes, length);
}

static void plan_both_ways(Profile *profile)
{
    for (Personality personality = PERSONALITY_OPENMP; personality <= PERSONALITY_CILK;
         personality++) {
        PlanOptions options = {.personality = personality,
                               .cores = 8,
                               .machine = machine_is_usable(&profile->machine) ? profile->machine
                                                                               : machine_typical()};
        g_autoptr(Plan) plan = plan_new(profile, &options, NULL);
        g_autofree char *text = plan_json(plan);
        json_auto_t *document = json_loads(text, 0, NULL);
        if (!(json_number_value(json_object_get(document, "speedup")) > 0))
            abort();
    }
    for (guint i = 0; i < profile->sources->len; i++)
        g_strfreev(source_lines(&g_array_index(profile->sources, SourceFile, i)));
}

int LLVMFuzzerTestOneInput(const uint8_t *edits, size_t size)
{
    static GBytes *sound;
    g_autofree char *path = NULL;
    int descriptor = g_file_open_tmp("fuzz-profile-XXXXXX", &path, NULL);
    close(descriptor);
    if (!sound)
        sound = make_sound_file(path);
    gsize length = g_bytes_get_size(sound);
    g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(sound, NULL), length);
    for (size_t i = 0; i + EDIT_BYTES <= size; i += EDIT_BYTES)
        bytes[(size_t)(edits[i] << 8 | edits[i + 1]) % length] = edits[i + 2];
    g_file_set_contents_full(path, (const char *)bytes, (gssize)length, G_FILE_SET_CONTENTS_NONE,
                             0600, NULL);

    g_autoptr(Profile) profile = profile_load(path, NULL, NULL);
    g_autoptr(Profile) again = profile ? profile_load(path, NULL, NULL) : NULL;
    g_unlink(path);
    if (again) {
        profile_merge(profile, again);
        plan_both_ways(profile);
    }
    return 0;
}

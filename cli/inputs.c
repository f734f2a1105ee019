/* Turns the shared options into a profile and a plan. */
#include "cli/inputs.h"

#include "agent/cgroup.h"
#include "agent/metrics/prometheus.h"
#include "cli/duration.h"
#include "planner/model/machine.h"
#include "planner/planning.h"
#include "profile/merge.h"
#include "profile/source.h"
#include "profile/store/store.h"

#include <math.h>

enum { MOST_CORES = 1 << 16 };

void inputs_clear(Inputs *inputs)
{
    g_strfreev(inputs->paths);
    g_free(inputs->since);
    g_free(inputs->executable);
    g_free(inputs->cgroup);
    g_free(inputs->prometheus);
}

void planning_clear(Planning *planning)
{
    g_free(planning->cores);
    g_free(planning->machine_path);
    g_free(planning->only);
    g_strfreev(planning->excluded);
    g_strfreev(planning->assumed);
}

/* A file with no run that fits is an error only where every file is like it. */
static Profile *merge_files(const char *const *paths, const RunFilter *filter, GError **error)
{
    g_autoptr(Profile) merged = NULL;
    for (const char *const *path = paths; *path; path++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(Profile) profile = profile_load(*path, filter, &failure);
        if (profile && merged) {
            profile_merge(merged, profile);
        } else if (profile) {
            merged = g_steal_pointer(&profile);
        } else if (!g_error_matches(failure, STORE_ERROR, STORE_ERROR_NO_RUNS) ||
                   (!merged && !path[1])) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    return g_steal_pointer(&merged);
}

Profile *inputs_load(const Inputs *inputs, GError **error)
{
    if (inputs->prometheus && inputs->paths) {
        command_misuse(error, "give -i or --prometheus, not both");
        return NULL;
    }
    g_autofree char *cgroup = inputs->cgroup ? cgroup_name(inputs->cgroup) : NULL;
    RunFilter filter = {.executable = inputs->executable, .cgroup = cgroup};
    if (inputs->since) {
        double seconds;
        if (!duration_parse("--since", inputs->since, &seconds, error))
            return NULL;
        filter.since = MAX((double)g_get_real_time() / G_USEC_PER_SEC - seconds, 0);
    }
    if (inputs->prometheus)
        return prometheus_read(inputs->prometheus, &filter, error);
    return merge_files(inputs_paths(inputs), &filter, error);
}

const char *const *inputs_paths(const Inputs *inputs)
{
    static const char *const default_paths[] = {DEFAULT_PROFILE_PATH, NULL};
    if (inputs->prometheus)
        return default_paths + 1;
    return inputs->paths ? (const char *const *)inputs->paths : default_paths;
}

bool inputs_parse_cores(const char *text, int *cores, GError **error)
{
    guint64 count;
    if (!g_ascii_string_to_unsigned(text, 10, 1, MOST_CORES, &count, NULL))
        return command_misuse(error, "--cores takes a number from 1 to %d, not '%s'", MOST_CORES,
                              text);
    *cores = (int)count;
    return true;
}

bool inputs_parse_parameter(const char *option, const char *text, Parameter *parameter,
                            GError **error)
{
    const char *equals = strchr(text, '=');
    char *end = NULL;
    parameter->value = equals ? g_ascii_strtod(equals + 1, &end) : NAN;
    if (!isfinite(parameter->value) || equals == text || end == equals + 1 || *end)
        return command_misuse(error, "%s takes a name and a number, as in n=1000, not '%s'", option,
                              text);
    g_autofree char *name = g_strstrip(g_strndup(text, equals - text));
    parameter->name = g_intern_string(name);
    return true;
}

static bool choose_machine(const Planning *planning, const Profile *profile, PlanOptions *options,
                           GError **error)
{
    bool has_model = machine_is_usable(&profile->machine);
    options->machine = has_model ? profile->machine : machine_typical();
    if (planning->machine_path &&
        !machine_read_file(planning->machine_path, &options->machine, error))
        return false;
    bool knows_cores = has_model || planning->machine_path || profile->run.cores == 0;
    options->cores =
        CLAMP(knows_cores ? options->machine.cores : profile->run.cores, 2, MOST_CORES);
    return !planning->cores || inputs_parse_cores(planning->cores, &options->cores, error);
}

Plan *planning_run(const Planning *planning, Profile *profile, GError **error)
{
    if (planning->openmp && planning->cilk) {
        command_misuse(error, "give --openmp or --cilk, not both");
        return NULL;
    }
    PlanOptions options = {
        .personality = planning->cilk ? PERSONALITY_CILK : PERSONALITY_OPENMP,
        .excluded = (const char *const *)planning->excluded,
        .assumed = (const char *const *)planning->assumed,
        .only = planning->only,
        .patches_candidates = planning->unverified,
    };
    if (!choose_machine(planning, profile, &options, error))
        return NULL;
    /* An agent reads no source text, so its profile takes that from this machine. */
    if (profile->sources->len == 0)
        source_collect(profile);
    source_restore(profile);
    return plan_new(profile, &options, error);
}

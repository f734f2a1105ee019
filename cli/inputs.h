/* The options by which commands choose their profiles and say what to plan for. */
#pragma once

#include "cli/command.h"
#include "planner/plan.h"

typedef struct {
    char **paths;
    char *since, *executable, *cgroup, *prometheus;
} Inputs;

/* Entries for a GOptionEntry list. */
// clang-format off
#define INPUT_OPTIONS(inputs)                                                                   \
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &(inputs).paths,                             \
     "Read this profile (default " DEFAULT_PROFILE_PATH "); several are merged", "FILE"},       \
    {"since", 0, 0, G_OPTION_ARG_FILENAME, &(inputs).since,                                     \
     "Use only what was recorded in the last TIME, such as 1h or 7d", "TIME"},                  \
    {"executable", 0, 0, G_OPTION_ARG_FILENAME, &(inputs).executable,                           \
     "Use only this program's runs and windows", "NAME"},                                       \
    {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &(inputs).cgroup,                                   \
     "Use only the windows of this cgroup and those below it", "PATH"},                       \
    {"prometheus", 0, 0, G_OPTION_ARG_FILENAME, &(inputs).prometheus,                           \
     "Read what a fleet's agents exported to this server, instead of a file", "URL"}
// clang-format on

/* The merged profile. The caller frees it. */
Profile *inputs_load(const Inputs *inputs, GError **error);
/* The files that it reads, of which there are none with --prometheus. */
const char *const *inputs_paths(const Inputs *inputs);
void inputs_clear(Inputs *inputs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inputs, inputs_clear)

bool inputs_parse_cores(const char *text, int *cores, GError **error);
/* Reads NAME=NUMBER. `option` names the argument in the error. */
bool inputs_parse_parameter(const char *option, const char *text, Parameter *parameter,
                            GError **error);

typedef struct {
    gboolean openmp, cilk, unverified;
    char *cores, *machine_path, *only;
    char **excluded, **assumed;
} Planning;

// clang-format off
#define PLANNING_OPTIONS(planning)                                                              \
    {"cores", 0, 0, G_OPTION_ARG_FILENAME, &(planning).cores,                                   \
     "Plan for N cores (default: those of the recorded machine)", "N"},                         \
    {"openmp", 0, 0, G_OPTION_ARG_NONE, &(planning).openmp,                                     \
     "Plan loops and tasks, none inside another (default)", NULL},                              \
    {"cilk", 0, 0, G_OPTION_ARG_NONE, &(planning).cilk,                                         \
     "Plan tasks and nested loops", NULL},                                                      \
    {"machine", 0, 0, G_OPTION_ARG_FILENAME, &(planning).machine_path,                          \
     "Take the machine model from a JSON file", "FILE"},                                        \
    {"exclude", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(planning).excluded,                        \
     "Plan without this rank, FILE:LINE or function; may be repeated", "REGION"},               \
    {"assume", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(planning).assumed,                          \
     "Plan as if this shared thing were dealt with; may be repeated", "NAME"},                  \
    {"only", 0, 0, G_OPTION_ARG_FILENAME, &(planning).only,                                     \
     "Keep only this function or FILE:LINE, and what it calls", "REGION"}
// clang-format on

/* Completes the profile's source files from the disk, and plans. The caller frees the plan. */
Plan *planning_run(const Planning *planning, Profile *profile, GError **error);
void planning_clear(Planning *planning);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Planning, planning_clear)

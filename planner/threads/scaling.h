/* How a program's time depends on its problem size and its cores: a formula for the useful work,
 * and one for each kind of loss, in core-seconds. */
#pragma once

#include "planner/threads/formula.h"
#include "planner/threads/lost_cycles.h"

#define SCALING_ERROR (scaling_error_quark())
GQuark scaling_error_quark(void);

/* One run. A loss that is not known is NAN. */
typedef struct {
    double size; /* 1 where no run has one */
    int cores;
    double useful, lost[LOSS_COUNT];
} ScalingPoint;

typedef struct {
    GArray *points;             /* of ScalingPoint, by size and then by cores */
    int size_count, core_count; /* how many values of each were measured */
    Formula useful, lost[LOSS_COUNT];
    bool is_known[LOSS_COUNT];
} ScalingModel;

typedef struct {
    double size;
    int cores;
    double seconds, efficiency;
} ScalingForecast;

/* A point for each profile, at its parameter `size_name` and at its parameter p or else its cores.
 * One-core profiles serve as baselines, if each size has one. The caller unrefs the array. */
GArray *scaling_measure(const char *const *paths, const char *size_name, GError **error);
double scaling_point_seconds(const ScalingPoint *point);

/* Refuses too few points. */
ScalingModel *scaling_fit(const GArray *points, GError **error);
void scaling_free(ScalingModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScalingModel, scaling_free)

/* Refuses a new size, or a new core count, where too few were measured to tell how it matters. */
bool scaling_can_predict(const ScalingModel *model, double size, int cores, GError **error);
ScalingForecast scaling_predict(const ScalingModel *model, double size, int cores);

enum { SCALING_MOST_CORES = 1024 };
/* At the fewest cores that come within 1% of the shortest time that it can predict. */
ScalingForecast scaling_best(const ScalingModel *model, double size);

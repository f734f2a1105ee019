/* Each category is fitted by itself, because each has a simple shape and their sum has none. */
#include "planner/threads/scaling.h"

#include <math.h>

/* Two values of a variable fit any shape equally well. */
enum { LEAST_POINTS = 4, LEAST_VALUES = 3 };
static const double negligible_share = 0.002;

G_DEFINE_QUARK(kremperf - scaling - error, scaling_error)

double scaling_point_seconds(const ScalingPoint *point)
{
    double sum = point->useful;
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        sum += isnan(point->lost[loss]) ? 0 : point->lost[loss];
    return sum / point->cores;
}

static double parameter_of(const Profile *profile, const char *name)
{
    for (guint i = 0; i < profile->parameters->len; i++)
        if (g_str_equal(g_array_index(profile->parameters, Parameter, i).name, name))
            return g_array_index(profile->parameters, Parameter, i).value;
    return NAN;
}

static bool locate_point(const ThreadRecording *recording, const char *path, const char *size_name,
                         ScalingPoint *point, GError **error)
{
    if (!thread_recording_require_trace(recording, path, error))
        return false;
    double cores = parameter_of(recording->profile, "p");
    point->size = parameter_of(recording->profile, size_name);
    if (point->size <= 0 || cores < 1 || cores > UNLIMITED_CORES) {
        g_set_error(error, SCALING_ERROR, 0,
                    "%s has a parameter %s or p that is out of range; both must be positive", path,
                    size_name);
        return false;
    }
    point->cores =
        isnan(cores) || !recording->trace->facts.has_edges ? recording->cores : (int)cores;
    return true;
}

static bool check_sizes(GArray *points, const char *const *paths, const char *size_name,
                        GError **error)
{
    ScalingPoint *all = (ScalingPoint *)points->data;
    for (guint i = 1; i < points->len; i++) {
        if (!isnan(all[i].size) == !isnan(all[0].size))
            continue;
        g_set_error(error, SCALING_ERROR, 0,
                    "%s has no problem size, but %s has; record each with --param %s=SIZE",
                    paths[isnan(all[i].size) ? i : 0], paths[isnan(all[i].size) ? 0 : i],
                    size_name);
        return false;
    }
    for (guint i = 0; i < points->len; i++)
        all[i].size = isnan(all[i].size) ? 1 : all[i].size;
    return true;
}

static int find_baseline(const GArray *points, double size)
{
    for (guint i = 0; i < points->len; i++) {
        const ScalingPoint *point = &g_array_index(points, ScalingPoint, i);
        if (point->cores == 1 && point->size == size)
            return (int)i;
    }
    return -1;
}

GArray *scaling_measure(const char *const *paths, const char *size_name, GError **error)
{
    g_autoptr(GArray) points = g_array_new(FALSE, TRUE, sizeof(ScalingPoint));
    g_autoptr(GPtrArray) recordings =
        g_ptr_array_new_with_free_func((GDestroyNotify)thread_recording_free);
    for (const char *const *path = paths; *path; path++) {
        ThreadRecording *recording = thread_recording_load(*path, error);
        ScalingPoint point = {0};
        g_ptr_array_add(recordings, recording);
        if (!recording || !locate_point(recording, *path, size_name, &point, error))
            return NULL;
        g_array_append_val(points, point);
    }
    if (!check_sizes(points, paths, size_name, error))
        return NULL;
    bool has_baselines = true;
    for (guint i = 0; i < points->len; i++)
        has_baselines &= find_baseline(points, g_array_index(points, ScalingPoint, i).size) >= 0;

    for (guint i = 0; i < points->len; i++) {
        ScalingPoint *point = &g_array_index(points, ScalingPoint, i);
        int baseline = point->cores == 1 ? (int)i : find_baseline(points, point->size);
        g_autoptr(LostCycles) cycles = lost_cycles_new(
            recordings->pdata[i], has_baselines ? recordings->pdata[baseline] : NULL, point->cores);
        double total = cycles->cores * cycles->seconds;
        point->useful = cycles->useful * total;
        for (Loss loss = 0; loss < LOSS_COUNT; loss++)
            point->lost[loss] = cycles->lost[loss] * total;
    }
    return g_steal_pointer(&points);
}

static int compare_points(const void *first, const void *second)
{
    const ScalingPoint *a = first, *b = second;
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : a->cores - b->cores;
}

/* Returns how many different points there are. */
static int count_values(ScalingModel *model)
{
    g_autoptr(GHashTable) cores = g_hash_table_new(NULL, NULL);
    const ScalingPoint *points = (const ScalingPoint *)model->points->data;
    int distinct = 0;
    for (guint i = 0; i < model->points->len; i++) {
        distinct += i == 0 || compare_points(&points[i], &points[i - 1]) != 0;
        model->size_count += i == 0 || points[i].size != points[i - 1].size;
        model->core_count += g_hash_table_add(cores, GINT_TO_POINTER(points[i].cores));
    }
    return distinct;
}

/* LOSS_COUNT stands for the useful work. False where some point lacks the category. */
static bool fit_category(const GArray *points, Loss loss, FormulaShape shape, Formula *formula)
{
    g_autofree Measurement *measurements = g_new(Measurement, points->len);
    bool matters = false;
    for (guint i = 0; i < points->len; i++) {
        const ScalingPoint *point = &g_array_index(points, ScalingPoint, i);
        double value = loss == LOSS_COUNT ? point->useful : point->lost[loss];
        double whole = point->cores * scaling_point_seconds(point);
        if (isnan(value))
            return false;
        measurements[i] = (Measurement){point->size, point->cores, value, whole};
        matters |= value > negligible_share * whole;
    }
    shape.term_limit = matters ? shape.term_limit : 0;
    *formula = formula_fit(measurements, (int)points->len, shape);
    return true;
}

ScalingModel *scaling_fit(const GArray *points, GError **error)
{
    g_autoptr(ScalingModel) model = g_new0(ScalingModel, 1);
    model->points = g_array_copy((GArray *)points);
    g_array_sort(model->points, compare_points);
    int distinct = count_values(model);
    if (distinct < LEAST_POINTS || MAX(model->size_count, model->core_count) < LEAST_VALUES) {
        g_set_error(error, SCALING_ERROR, 0,
                    "too few points to fit: %d, at %d problem %s and %d core %s. A model needs %d, "
                    "with %d sizes or %d core counts; --sweep records them",
                    distinct, model->size_count, model->size_count == 1 ? "size" : "sizes",
                    model->core_count, model->core_count == 1 ? "count" : "counts", LEAST_POINTS,
                    LEAST_VALUES, LEAST_VALUES);
        return NULL;
    }
    int values = model->size_count + model->core_count - 1;
    FormulaShape shape = {model->size_count > 1, model->core_count > 1,
                          MIN(TERM_LIMIT, values / 2)};
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        model->is_known[loss] = fit_category(model->points, loss, shape, &model->lost[loss]);
    /* Measured against baselines, useful work is by definition the same on any cores. */
    shape.uses_cores &= !model->is_known[LOSS_CONTENTION];
    shape.term_limit =
        shape.uses_cores ? shape.term_limit : CLAMP(model->size_count / 2, 1, TERM_LIMIT);
    fit_category(model->points, LOSS_COUNT, shape, &model->useful);
    return g_steal_pointer(&model);
}

void scaling_free(ScalingModel *model)
{
    if (!model)
        return;
    g_array_unref(model->points);
    g_free(model);
}

bool scaling_can_predict(const ScalingModel *model, double size, int cores, GError **error)
{
    bool knows_size = model->size_count >= LEAST_VALUES,
         knows_cores = model->core_count >= LEAST_VALUES;
    for (guint i = 0; i < model->points->len; i++) {
        knows_size |= g_array_index(model->points, ScalingPoint, i).size == size;
        knows_cores |= g_array_index(model->points, ScalingPoint, i).cores == cores;
    }
    if (!knows_size)
        g_set_error(error, SCALING_ERROR, 0,
                    "predicting a new problem size takes profiles at %d sizes or more",
                    LEAST_VALUES);
    else if (!knows_cores)
        g_set_error(error, SCALING_ERROR, 0,
                    "predicting %d cores takes profiles at %d core counts or more; --sweep can "
                    "record more threads than this machine has cores",
                    cores, LEAST_VALUES);
    return knows_size && knows_cores;
}

ScalingForecast scaling_predict(const ScalingModel *model, double size, int cores)
{
    ScalingPoint point = {.cores = cores, .useful = formula_value(&model->useful, size, cores)};
    for (Loss loss = 0; loss < LOSS_COUNT; loss++)
        point.lost[loss] = formula_value(&model->lost[loss], size, cores);
    double seconds = scaling_point_seconds(&point);
    return (ScalingForecast){size, cores, seconds, point.useful / (cores * seconds)};
}

ScalingForecast scaling_best(const ScalingModel *model, double size)
{
    double shortest = INFINITY;
    ScalingForecast best = {size, 0, NAN, NAN};
    for (int cores = SCALING_MOST_CORES; cores >= 1; cores--) {
        if (!scaling_can_predict(model, size, cores, NULL))
            continue;
        ScalingForecast forecast = scaling_predict(model, size, cores);
        shortest = fmin(shortest, forecast.seconds);
        if (forecast.seconds <= 1.01 * shortest)
            best = forecast;
    }
    return best;
}

#include "fuse/verify/cutoff.h"

#include "binary/dwarf/debug_info.h"

#include <math.h>

/* So many pieces of the largest call keep some dozens of cores evenly busy. */
enum { PIECES = 256 };
/* A task costs about a thousand instructions, so the run should have this many for each. */
static const double LEAST_GRAIN = 20000;

typedef struct {
    const char *name; /* NULL for the number 0 */
    int argument;
    bool is_narrow;
} Operand;

static double value_of(const Operand *parameter, const CallSample *sample)
{
    uint64_t value = parameter->name ? sample->arguments[parameter->argument] : 0;
    return parameter->is_narrow ? (int32_t)value : (double)(int64_t)value;
}

/* Those that come in registers, after one that stands for 0. */
static GArray *list_parameters(const TaskLayout *layout, const Cfg *cfg)
{
    GArray *parameters = g_array_set_size(g_array_new(false, true, sizeof(Operand)), 1);
    g_autoptr(GArray) variables = debug_variables(cfg->binary, cfg->symbol->address);
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        const char *name = g_intern_string(variable->name);
        if (!variable->is_parameter || variable->depth || variable->place != PLACE_REGISTER ||
            variable->is_piece || variable->size < sizeof(int32_t) ||
            !g_ptr_array_find(layout->measures, name, NULL))
            continue;
        for (int argument = 0; argument < ABI_INTEGER_ARGUMENTS; argument++)
            if (location_of_dwarf_register(variable->dwarf_register) ==
                abi.integer_arguments[argument])
                g_array_append_vals(
                    parameters, &(Operand){name, argument, variable->size == sizeof(int32_t)}, 1);
    }
    return parameters;
}

/* A measure with the bound that takes in every large call. */
typedef struct {
    const Operand *added, *subtracted;
    double least;
    double share; /* of all calls, those that reach it */
} Measure;

static double measure_of(const Measure *measure, const CallSample *sample)
{
    return value_of(measure->added, sample) - value_of(measure->subtracted, sample);
}

/* Keeps two digits of a large bound. */
static double rounded_down(double bound)
{
    double unit = bound > 100 ? pow(10, floor(log10(bound)) - 1) : 1;
    return floor(bound / unit) * unit;
}

static void fit(Measure *measure, const TaskHost *host, double large)
{
    double reaching = 0, all = 0;
    measure->least = INFINITY;
    for (const SizeClass *class = host->sizes; class < host->sizes + SIZE_CLASSES; class ++)
        for (uint64_t i = 0; i < MIN(class->count, SAMPLES_IN_CLASS); i++)
            if ((double)class->samples[i].work >= large)
                measure->least = fmin(measure->least, measure_of(measure, &class->samples[i]));
    measure->least = rounded_down(measure->least);
    for (const SizeClass *class = host->sizes; class < host->sizes + SIZE_CLASSES; class ++) {
        uint64_t count = MIN(class->count, SAMPLES_IN_CLASS);
        for (uint64_t i = 0; i < count; i++)
            if (measure_of(measure, &class->samples[i]) >= measure->least)
                reaching += (double)class->count / (double)count;
        all += (double)class->count;
    }
    measure->share = fabs(measure->least) <= G_MAXINT ? reaching / all : 1;
}

static const char *spell(const Measure *measure)
{
    const char *added = measure->added->name, *subtracted = measure->subtracted->name;
    g_autofree char *text = !subtracted ? g_strdup(added)
                            : added     ? g_strconcat(added, " - ", subtracted, NULL)
                                        : g_strconcat("-", subtracted, NULL);
    return g_intern_string(text);
}

/* The measure that lets fewest small calls through. One parameter is plainer than two. */
static void choose_measure(Cutoff *cutoff, const TaskedFunction *function, const TaskHost *host,
                           const Cfg *cfg, double large)
{
    const double difference_handicap = 2, most_share = 0.9;
    g_autoptr(GArray) parameters = list_parameters(function->layout, cfg);
    const Operand *all = (const Operand *)parameters->data;
    double best = INFINITY;
    for (guint i = 0; i < parameters->len; i++) {
        for (guint j = 0; j < parameters->len; j++) {
            Measure measure = {.added = &all[i], .subtracted = &all[j]};
            fit(&measure, host, large);
            double cost = measure.share * (i && j ? difference_handicap : 1);
            if (cost >= best || measure.share > most_share ||
                cutoff->grain < LEAST_GRAIN * measure.share)
                continue;
            best = cost;
            cutoff->measure = spell(&measure);
            cutoff->least = measure.least;
        }
    }
}

Cutoff cutoff_choose(const TaskedFunction *function, const TaskHost *host, const Cfg *cfg,
                     uint64_t *largest)
{
    const TaskTally *tally = &function->tally;
    const DepthTally *depths = (const DepthTally *)tally->depths->data;
    double large = fmax((double)tally->largest_call / PIECES, 4 * LEAST_GRAIN), tasks = 0;
    Cutoff cutoff = {0};
    *largest = tally->largest_call;
    for (guint depth = 0; depth < tally->depths->len; depth++) {
        tasks += (double)depths[depth].count;
        if (depth == 0 || (cutoff.depth == (int)depth && (double)*largest > large &&
                           tasks * LEAST_GRAIN <= (double)tally->work)) {
            cutoff.depth++;
            *largest = depths[depth].largest;
        }
    }
    cutoff.grain = (double)tally->work / fmax(tasks, 1);
    if (host && function->layout->is_recursive)
        choose_measure(&cutoff, function, host, cfg, large);
    if (cutoff.measure)
        *largest = MIN(*largest, (uint64_t)large);
    return cutoff;
}

/* Tries every sum of a few terms with positive coefficients, and takes the one that best predicts
 * each point from the others (leave-one-out cross-validation). A further term, or a less common
 * one, must earn its place by a clear margin. */
#include "planner/threads/formula.h"

#include <math.h>

typedef struct {
    const char *text;
    double power, log_power;
    double less;     /* subtracted from the power, so that the factor is 0 on one core */
    double rareness; /* multiplies the error of a formula that has it */
} Factor;

static const Factor size_factors[] = {
    {"", 0, 0, 0, 1},
    {"n", 1, 0, 0, 1},
    {"n^2", 2, 0, 0, 1},
    {"n^3", 3, 0, 0, 1},
    {"n log2(n)", 1, 1, 0, 1.2},
    {"log2(n)", 0, 1, 0, 1.2},
    {"n^2 log2(n)", 2, 1, 0, 1.3},
    {"n^0.5", 0.5, 0, 0, 1.3},
    {"n^1.5", 1.5, 0, 0, 1.3},
};

static const Factor core_factors[] = {
    {"", 0, 0, 0, 1},
    {"(p - 1)", 1, 0, 1, 1},
    {"p", 1, 0, 0, 1.05},
    {"p log2(p)", 1, 1, 0, 1.1},
    {"log2(p)", 0, 1, 0, 1.1},
    {"(p^2 - 1)", 2, 0, 1, 1.1},
    {"(1 - 1/p)", -1, 0, 1, 1.2},
    {"(p^0.5 - 1)", 0.5, 0, 1, 1.3},
};

static const double further_term_margin = 1.5;
/* Errors are relative to the value, but one under this share of the whole is mostly noise. */
static const double noise_share = 0.02;
static const double least_error = 1e-3;

static double factor_value(const Factor *factor, double x)
{
    return fabs(pow(x, factor->power) - factor->less) * pow(fmax(0, log2(x)), factor->log_power);
}

static double term_value(const Term *term, double size, double cores)
{
    return term->coefficient * factor_value(&size_factors[term->size_factor], size) *
           factor_value(&core_factors[term->core_factor], cores);
}

double formula_value(const Formula *formula, double size, double cores)
{
    double sum = 0;
    for (int i = 0; i < formula->term_count; i++)
        sum += term_value(&formula->terms[i], size, cores);
    return sum;
}

/* A candidate term at every point, weighted and then scaled by its coefficient to length 1. */
typedef struct {
    Term term;
    double *values;
} Column;

/* Terms are added by Gram-Schmidt, so a sum costs only its last term. Row k of each array is the
 * state with k terms. */
typedef struct {
    const Measurement *points;
    int count;
    FormulaShape shape;
    double *weights;
    GArray *columns;
    const Column *chosen[TERM_LIMIT];
    double *basis[TERM_LIMIT];
    double triangle[TERM_LIMIT][TERM_LIMIT], projections[TERM_LIMIT];
    double *residuals[TERM_LIMIT + 1], *leverages[TERM_LIMIT + 1];
    Formula best;
    double best_score;
} Search;

static double dot(const double *first, const double *second, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += first[i] * second[i];
    return sum;
}

static void add_column(Search *search, Term term)
{
    Column column = {term, g_new(double, search->count)};
    for (int i = 0; i < search->count; i++)
        column.values[i] =
            search->weights[i] * term_value(&term, search->points[i].size, search->points[i].cores);
    double length = sqrt(dot(column.values, column.values, search->count));
    for (int i = 0; i < search->count; i++)
        column.values[i] /= length;
    column.term.coefficient /= length;
    g_array_append_val(search->columns, column);
}

/* False where the column adds nothing to the `depth` before it. */
static bool choose(Search *search, int depth, const Column *column)
{
    int count = search->count;
    double *basis = search->basis[depth];
    for (int i = 0; i < count; i++)
        basis[i] = column->values[i];
    for (int k = 0; k < depth; k++) {
        search->triangle[k][depth] = dot(search->basis[k], basis, count);
        for (int i = 0; i < count; i++)
            basis[i] -= search->triangle[k][depth] * search->basis[k][i];
    }
    double length = search->triangle[depth][depth] = sqrt(dot(basis, basis, count));
    if (!(length > 1e-6))
        return false;
    search->chosen[depth] = column;
    search->projections[depth] = dot(basis, search->residuals[depth], count) / length;
    for (int i = 0; i < count; i++) {
        basis[i] /= length;
        search->residuals[depth + 1][i] =
            search->residuals[depth][i] - search->projections[depth] * basis[i];
        search->leverages[depth + 1][i] = search->leverages[depth][i] + basis[i] * basis[i];
    }
    return true;
}

/* Left out, a point's residual grows by 1 / (1 - leverage), so nothing needs refitting. */
static void judge(Search *search, int term_count)
{
    Formula formula = {.term_count = term_count};
    double solution[TERM_LIMIT], squares = 0, handicap = pow(further_term_margin, term_count);
    for (int k = term_count - 1; k >= 0; k--) {
        solution[k] = search->projections[k];
        for (int j = k + 1; j < term_count; j++)
            solution[k] -= search->triangle[k][j] * solution[j];
        solution[k] /= search->triangle[k][k];
        if (solution[k] <= 0)
            return;
        Term *term = &formula.terms[k];
        *term = search->chosen[k]->term;
        term->coefficient *= solution[k];
        handicap *=
            size_factors[term->size_factor].rareness * core_factors[term->core_factor].rareness;
    }
    for (int i = 0; i < search->count; i++) {
        double freedom = 1 - search->leverages[term_count][i];
        if (freedom < 1e-9)
            return;
        double miss = search->residuals[term_count][i] / freedom;
        double share = miss / search->weights[i] / search->points[i].scale;
        squares += miss * miss;
        formula.error += share * share;
    }
    double score = (sqrt(squares / search->count) + least_error) * handicap;
    formula.error = sqrt(formula.error / search->count);
    if (score < search->best_score * (1 - 1e-9)) {
        search->best_score = score;
        search->best = formula;
    }
}

static void try_sums(Search *search, int depth, guint first_column)
{
    judge(search, depth);
    for (guint i = first_column; depth < search->shape.term_limit && i < search->columns->len; i++)
        if (choose(search, depth, &g_array_index(search->columns, Column, i)))
            try_sums(search, depth + 1, i + 1);
}

static void clear_column(void *column)
{
    g_free(((Column *)column)->values);
}

Formula formula_fit(const Measurement *points, int count, FormulaShape shape)
{
    g_autofree double *space = g_new0(double, (3 * TERM_LIMIT + 3) * count);
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Column));
    g_array_set_clear_func(columns, clear_column);
    Search search = {.points = points,
                     .count = count,
                     .shape = shape,
                     .weights = space,
                     .columns = columns,
                     .best_score = INFINITY};
    for (int k = 0; k <= TERM_LIMIT; k++) {
        search.residuals[k] = space + (3 * k + 1) * count;
        search.leverages[k] = space + (3 * k + 2) * count;
        if (k < TERM_LIMIT)
            search.basis[k] = space + (3 * k + 3) * count;
    }
    for (int i = 0; i < count; i++) {
        search.weights[i] = 1 / (points[i].value + noise_share * points[i].scale);
        search.residuals[0][i] = search.weights[i] * points[i].value;
    }
    for (size_t core = 0; core < (shape.uses_cores ? G_N_ELEMENTS(core_factors) : 1); core++)
        for (size_t size = 0; size < (shape.uses_size ? G_N_ELEMENTS(size_factors) : 1); size++)
            add_column(&search, (Term){1, (int)size, (int)core});
    try_sums(&search, 0, 0);
    return search.best;
}

char *formula_term_text(const Term *term)
{
    return g_strstrip(g_strjoin(" ", size_factors[term->size_factor].text,
                                core_factors[term->core_factor].text, NULL));
}

char *formula_text(const Formula *formula)
{
    GString *text = g_string_new(formula->term_count ? "" : "0");
    for (int i = 0; i < formula->term_count; i++) {
        g_autofree char *term = formula_term_text(&formula->terms[i]);
        g_string_append_printf(text, "%s%.3g%s%s", i ? " + " : "", formula->terms[i].coefficient,
                               *term ? " " : "", term);
    }
    return g_string_free(text, FALSE);
}

/* The scaling model, on synthetic runs whose terms are known. */
#include "planner/threads/scaling.h"
#include "tests/support/harness.h"

#include <math.h>

static ScalingPoint true_point(double n, int p)
{
    return (ScalingPoint){
        .size = n,
        .cores = p,
        .useful = 2e-9 * n * n * n + 1e-6 * n * n,
        .lost = {[LOSS_IMBALANCE] = 3e-7 * n * n * log2(p),
                 [LOSS_INSUFFICIENT] = 2e-8 * n * n * (p - 1),
                 [LOSS_SYNCHRONIZATION] = 1e-5 * n * p * log2(p),
                 [LOSS_COMMUNICATION] = 0,
                 [LOSS_CONTENTION] = 4e-5 * (p * p - 1)},
    };
}

static GArray *measure(int size_count, int most_cores, double noise, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    GArray *points =
        keep(g_array_new(FALSE, FALSE, sizeof(ScalingPoint)), (GDestroyNotify)g_array_unref);
    for (int i = 0; i < size_count; i++) {
        for (int cores = 1; cores <= most_cores; cores *= 2) {
            ScalingPoint point = true_point(125 << i, cores);
            point.useful *= 1 + g_rand_double_range(random, -noise, noise);
            for (Loss loss = 0; loss < LOSS_COUNT; loss++)
                point.lost[loss] *= 1 + g_rand_double_range(random, -noise, noise);
            g_array_append_val(points, point);
        }
    }
    return points;
}

static const char *terms_of(const Formula *formula)
{
    const char *text = "";
    for (int i = 0; i < formula->term_count; i++)
        text = format_text("%s%s%s", text, i ? " + " : "",
                           (char *)keep(formula_term_text(&formula->terms[i]), g_free));
    return text;
}

START_TEST(it_recovers_the_terms_up_to_256_cores)
{
    g_autoptr(ScalingModel) model = scaling_fit(measure(5, 256, 0.03, _i), NULL);
    ck_assert_str_eq(terms_of(&model->useful), "n^2 + n^3");
    ck_assert_str_eq(terms_of(&model->lost[LOSS_IMBALANCE]), "n^2 log2(p)");
    ck_assert_str_eq(terms_of(&model->lost[LOSS_INSUFFICIENT]), "n^2 (p - 1)");
    ck_assert_str_eq(terms_of(&model->lost[LOSS_SYNCHRONIZATION]), "n p log2(p)");
    ck_assert_str_eq(terms_of(&model->lost[LOSS_COMMUNICATION]), "");
    ck_assert_str_eq(terms_of(&model->lost[LOSS_CONTENTION]), "(p^2 - 1)");

    ScalingPoint truth = true_point(8000, 512);
    ScalingForecast forecast = scaling_predict(model, 8000, 512);
    ck_assert_double_eq_tol(forecast.seconds / scaling_point_seconds(&truth), 1, 0.03);
    ck_assert_double_eq_tol(forecast.efficiency, truth.useful / 512 / scaling_point_seconds(&truth),
                            0.02);
}
END_TEST

START_TEST(the_best_core_count_is_where_time_stops_falling)
{
    g_autoptr(ScalingModel) model = scaling_fit(measure(5, 256, 0, 0), NULL);
    double shortest = INFINITY;
    for (int cores = 1; cores <= SCALING_MOST_CORES; cores++) {
        ScalingPoint truth = true_point(500, cores);
        shortest = fmin(shortest, scaling_point_seconds(&truth));
    }
    int best = scaling_best(model, 500).cores;
    ScalingPoint at_best = true_point(500, best), before = true_point(500, best - 1);
    ck_assert_double_le(scaling_point_seconds(&at_best), 1.01 * shortest);
    ck_assert_double_gt(scaling_point_seconds(&before), 1.01 * shortest);
}
END_TEST

START_TEST(too_few_points_are_refused)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(scaling_fit(measure(2, 2, 0, 0), &error));
    assert_contains(error->message,
                    "too few points to fit: 4, at 2 problem sizes and 2 core counts");
    ck_assert_ptr_null(scaling_fit(measure(1, 4, 0, 0), NULL));

    g_autoptr(ScalingModel) model = scaling_fit(measure(4, 2, 0, 0), NULL);
    ck_assert(scaling_can_predict(model, 5000, 2, NULL));
    ck_assert(!scaling_can_predict(model, 250, 64, NULL));
    ck_assert_int_eq(scaling_best(model, 1000).cores, 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_recovers_the_terms_up_to_256_cores, 0, 5);
    tcase_add_test(tests, the_best_core_count_is_where_time_stops_falling);
    tcase_add_test(tests, too_few_points_are_refused);
}

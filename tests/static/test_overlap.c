/* The test for overlapping accesses, against enumeration. */
#include "static/accesses/sites.h"
#include "tests/support/harness.h"

enum { SEED = 20270102, ROUNDS = 6000 };

static AccessSite random_site(GRand *random, int64_t last)
{
    AccessSite site = {
        .value = 1,
        .symbols = linear_constant(g_rand_int_range(random, 0, 120)),
        .stride = g_rand_int_range(random, -12, 13),
        .last_iteration = last,
        .spread_count = g_rand_int_range(random, 0, 3),
        .size = 1 << g_rand_int_range(random, 0, 3),
        .is_affine = true,
        .bytes = INTERVAL_ALL,
    };
    for (int i = 0; i < site.spread_count; i++)
        site.spreads[i] = (Spread){g_rand_int_range(random, 1, 40), g_rand_int_range(random, 0, 3)};
    return site;
}

static bool touches(const AccessSite *site, int64_t iteration, int64_t byte)
{
    int64_t offset = byte - site->symbols.constant - site->stride * iteration;
    for (int64_t i = 0; i <= site->spreads[0].last; i++) {
        for (int64_t j = 0; j <= site->spreads[1].last; j++) {
            int64_t within = offset - i * site->spreads[0].factor - j * site->spreads[1].factor;
            if (within >= 0 && within < site->size)
                return true;
        }
    }
    return false;
}

/* The fewest iterations by which `later` follows `earlier` to a byte, or 0. */
static int64_t true_distance(const AccessSite *earlier, const AccessSite *later)
{
    for (int64_t distance = 1; distance <= later->last_iteration; distance++)
        for (int64_t first = 0; first + distance <= later->last_iteration; first++)
            for (int64_t byte = -60; byte < 340; byte++)
                if (touches(earlier, first, byte) && touches(later, first + distance, byte))
                    return distance;
    return 0;
}

START_TEST(no_conflict_is_missed_and_equal_strides_are_exact)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int conflicts = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t last = g_rand_int_range(random, 0, 5);
        AccessSite first = random_site(random, last), second = random_site(random, last);
        if (round % 2)
            second.stride = first.stride;
        int64_t distance = true_distance(&first, &second);
        bool is_conflict = distance || true_distance(&second, &first);
        bool is_found = sites_may_conflict(NULL, &first, &second);
        ck_assert_msg(is_found >= is_conflict &&
                          (first.stride != second.stride || is_found == is_conflict),
                      "round %d", round);
        if (sites_distance(&first, &second) >= 0 && sites_distance(&first, &second) != distance)
            ck_abort_msg("round %d: wrong distance", round);
        conflicts += is_conflict;
    }
    ck_assert_int_gt(conflicts, ROUNDS / 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_conflict_is_missed_and_equal_strides_are_exact);
}

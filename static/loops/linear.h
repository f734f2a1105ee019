/* Sums of multiples of unknowns, and intervals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LINEAR_TERMS = 8 };

/* A value's number or, when negative, a loop's count of finished iterations. */
typedef int32_t Atom;

static inline Atom counter_atom(int loop)
{
    return -loop - 1;
}

static inline int counter_loop(Atom atom)
{
    return -atom - 1;
}

/* Terms are in order of atom, and no factor is zero. Arithmetic wraps, as the machine's does. */
typedef struct {
    int64_t constant;
    int count;
    Atom atoms[LINEAR_TERMS];
    int64_t factors[LINEAR_TERMS];
} Linear;

static inline Linear linear_constant(int64_t constant)
{
    return (Linear){.constant = constant};
}

static inline Linear linear_atom(Atom atom)
{
    return (Linear){.count = 1, .atoms = {atom}, .factors = {1}};
}

/* Adds a multiple of `other`. False, with `sum` unchanged, where the terms would not fit. */
bool linear_add(Linear *sum, const Linear *other, int64_t times);
/* False, with `linear` unchanged, unless it divides exactly. */
bool linear_divide(Linear *linear, int64_t divisor);
/* Removes an atom's term, and returns its factor. */
int64_t linear_take(Linear *linear, Atom atom);
bool linear_same_terms(const Linear *left, const Linear *right);
bool linear_equal(const Linear *left, const Linear *right);
uint64_t linear_digest(const Linear *linear, uint64_t seed);

/* For numbers that are not negative. */
static inline int64_t greatest_common_divisor(int64_t left, int64_t right)
{
    return right ? greatest_common_divisor(right, left % right) : left;
}

#define UNBOUNDED (INT64_C(1) << 61)

/* Both ends belong to it, and stop at UNBOUNDED. */
typedef struct {
    int64_t low, high;
} Interval;

#define INTERVAL_ALL ((Interval){-UNBOUNDED, UNBOUNDED})
#define INTERVAL_EMPTY ((Interval){UNBOUNDED, -UNBOUNDED})

static inline bool interval_is_bounded(Interval interval)
{
    return interval.low > -UNBOUNDED && interval.high < UNBOUNDED;
}

static inline bool intervals_meet(Interval left, Interval right)
{
    return left.low <= right.high && right.low <= left.high && left.low <= left.high &&
           right.low <= right.high;
}

static inline Interval interval_union(Interval left, Interval right)
{
    return (Interval){left.low < right.low ? left.low : right.low,
                      left.high > right.high ? left.high : right.high};
}

Interval interval_add(Interval sum, Interval other, int64_t times);

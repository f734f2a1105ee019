#include "static/loops/linear.h"

#include <string.h>

static int64_t multiply_add(int64_t sum, int64_t value, int64_t times)
{
    return (int64_t)((uint64_t)sum + (uint64_t)value * (uint64_t)times);
}

bool linear_add(Linear *sum, const Linear *other, int64_t times)
{
    Linear result = linear_constant(multiply_add(sum->constant, other->constant, times));
    for (int i = 0, j = 0; i < sum->count || j < other->count;) {
        bool from_sum = i < sum->count && (j == other->count || sum->atoms[i] <= other->atoms[j]);
        bool from_other = j < other->count && (i == sum->count || other->atoms[j] <= sum->atoms[i]);
        Atom atom = from_sum ? sum->atoms[i] : other->atoms[j];
        int64_t own = from_sum ? sum->factors[i++] : 0;
        int64_t factor = multiply_add(own, from_other ? other->factors[j++] : 0, times);
        if (factor == 0)
            continue;
        if (result.count == LINEAR_TERMS)
            return false;
        result.atoms[result.count] = atom;
        result.factors[result.count++] = factor;
    }
    *sum = result;
    return true;
}

bool linear_divide(Linear *linear, int64_t divisor)
{
    if (divisor <= 0 || linear->constant % divisor)
        return false;
    for (int i = 0; i < linear->count; i++)
        if (linear->factors[i] % divisor)
            return false;
    linear->constant /= divisor;
    for (int i = 0; i < linear->count; i++)
        linear->factors[i] /= divisor;
    return true;
}

static int64_t linear_factor(const Linear *linear, Atom atom)
{
    for (int i = 0; i < linear->count; i++)
        if (linear->atoms[i] == atom)
            return linear->factors[i];
    return 0;
}

int64_t linear_take(Linear *linear, Atom atom)
{
    int64_t factor = linear_factor(linear, atom);
    Linear term = linear_atom(atom);
    if (factor)
        linear_add(linear, &term, multiply_add(0, factor, -1));
    return factor;
}

bool linear_same_terms(const Linear *left, const Linear *right)
{
    return left->count == right->count &&
           !memcmp(left->atoms, right->atoms, left->count * sizeof(Atom)) &&
           !memcmp(left->factors, right->factors, left->count * sizeof(int64_t));
}

bool linear_equal(const Linear *left, const Linear *right)
{
    return left->constant == right->constant && linear_same_terms(left, right);
}

static uint64_t stirred(uint64_t digest, int64_t word)
{
    digest = (digest ^ (uint64_t)word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 29;
}

uint64_t linear_digest(const Linear *linear, uint64_t seed)
{
    seed = stirred(seed + 1, linear->constant);
    for (int i = 0; i < linear->count; i++)
        seed = stirred(stirred(seed, linear->atoms[i]), linear->factors[i]);
    return seed;
}

static int64_t add_end(int64_t sum, int64_t end, int64_t times, int64_t limit)
{
    __int128 exact = sum + (__int128)end * times;
    if (sum == limit || end == UNBOUNDED || end == -UNBOUNDED)
        return limit;
    return exact > UNBOUNDED ? UNBOUNDED : exact < -UNBOUNDED ? -UNBOUNDED : (int64_t)exact;
}

Interval interval_add(Interval sum, Interval other, int64_t times)
{
    if (times == 0)
        return sum;
    return (Interval){add_end(sum.low, times > 0 ? other.low : other.high, times, -UNBOUNDED),
                      add_end(sum.high, times > 0 ? other.high : other.low, times, UNBOUNDED)};
}

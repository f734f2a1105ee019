/* Loops that write scalars. tests/planner/test_advice.c explains the comments above them. */
#include "common.h"

static double scale, leftover;
static int calls;

static void temporaries(int n)
{
    int i, j;
    double t, u, last;
    // gives: private(t,j,u)
    for (i = 0; i < n; i++) {
        t = 0; /* t = "shared"; */
        for (j = 0; j < 4; j++) {
            if (j & 1)
                u = x[i];
            else
                u = -1;
            t += u;
        }
        y[i] = t;
    }
    show("t = y[i]; //", 0);
    // gives: lastprivate(i,last)
    for (i = 0; i < N; i++)
        y[i] = (last = x[i] + 1) * 2;
    show("last", last + i);
}

static void read_by_the_next_round(int n)
{
    double t = 0;
    for (int round = 0; round < 2; round++) {
        y[0] += t;
        // gives: firstprivate(t) lastprivate(t)
        for (int i = 1; i < n; i++) {
            t = x[i];
            y[i] += t;
        }
    }
    show("round", 0);
}

static void conditional(int n, int flag)
{
    int found = -1, changed = 0;
    double t = 3, u = 5;
    // gives: lastprivate(conditional:found,changed)
    for (int i = 0; i < n; i++) {
        if (key[i] == 3)
            found = i;
        if (x[i] < 0)
            changed = 1;
    }
    // gives: firstprivate(t)
    for (int i = 0; i < n; i++) {
        if (flag)
            t = x[i];
        y[i] = t;
    }
    // needs: may read the `u`
    for (int i = 0; i < n; i++) {
        if (i == 0)
            u = 2;
        y[i] += u;
    }
    // gives: private(u)
    for (int i = 0; i < n; i++) {
        switch (key[i]) {
        case 0:
            continue;
        case 1:
            u = 1;
            break;
        default:
            u = 2;
        }
        y[i] += u;
    }
    show("conditional", found + changed);
}

static void reductions(int n)
{
    double sum = 1, product = 1, low = 1e9, high = 0, top = 0, least = 1e9, dot = 0;
    unsigned bits = 0, parity = 0;
    int all = 1, count = 0;
    // gives: reduction(+:sum,count,dot) reduction(*:product) reduction(|:bits) reduction(^:parity)
    for (int i = n - 1; i >= 0; i -= 2) {
        sum = x[i] + sum - 1;
        count = key[i] > 3 ? count + 1 : count;
        dot = fma(x[i], x[i], dot);
        product *= key[i] == 1 && i < 99 ? 2 : 1;
        bits |= key[i], parity = parity ^ i;
    }
    // gives: reduction(min:low,least) reduction(max:high,top) reduction(&&:all)
    EACH(i, n)
    {
        if (x[i] < low)
            low = x[i];
        high = MAX(x[i] + 1, high);
        if (key[i] && top <= x[i]) {
            top = x[i];
        }
        least = fmin(x[i], least);
        all = all && x[i] >= 0;
    }
    show("reductions",
         sum + product + low + high + top + least + dot + bits + parity + all + count);
}

static double larger(double a, double b)
{
    if (a < b)
        return b;
    return a;
}

static double max(double a, double b)
{
    return a / 2 + b;
}

static void own_functions(int n, int tries)
{
    double high = 0, guess = 0;
    // gives: firstprivate(guess) reduction(max:high)
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < tries; k++) {
            guess = x[i] / (k + 1);
            if (guess < 9)
                break;
        }
        high = larger(high, guess);
    }
    // needs: `high`
    for (int i = 0; i < n; i++)
        high = max(high, x[i]);
    show("own", high);
}

static void no_reductions(int n)
{
    double sum = 0, best = 0, low = 9, high = 0;
    int at = 0;
    // needs: `sum`
    for (int i = 0; i < n; i++)
        sum = x[i] - sum;
    // needs: `best`
    for (int i = 0; i < n; i++) {
        if (x[i] > best) {
            best = x[i];
            at = i;
        }
    }
    // needs: `low`
    for (int i = 0; i < n; i++) {
        if (x[i] < low)
            low = x[i];
        else if (x[i] > high)
            high = x[i];
    }
    show("none", sum + at + low + high);
}

static void counters(int n, int stride)
{
    int k = 0, back = n - 1;
    double *out = y;
    // gives: linear(k:stride) linear(back:-1) linear(out:1)
    for (int i = 0; i < n / 2; i++) {
        double value = x[k];
        k += stride;
        *out++ = value + x[back];
        back--;
    }
    k = 0;
    // needs: compute it from the index
    for (int i = 0; i < n / 4; i++)
        for (int j = 0; j < 4; j++)
            y[k++] += j;
    show("counters", back);
}

static void split(double value, double *whole, double *part)
{
    *whole = floor(value);
    *part = value - *whole;
}

static void add_to(double *total, double value)
{
    *total += value;
}

static void through_addresses(int n)
{
    double whole, part, total = 0;
    int exponent;
    // gives: private(whole,part,exponent) reduction(+:total)
    for (int i = 0; i < n; i++) {
        split(x[i], &whole, &part);
        y[i] = frexp(whole, &exponent) + exponent;
        add_to(&total, part);
    }
    double t, *alias = &t;
    // needs: another name or pointer
    for (int i = 0; i < n; i++) {
        t = x[i];
        y[i] += *alias;
    }
    show("addresses", total);
}

static double scaled(double value)
{
    return scale * value;
}

static double counted(double value)
{
    calls++;
    return value;
}

static double squared(double value)
{
    static double kept;
    kept = value;
    return kept * kept;
}

static double applied(double (*function)(double), int n)
{
    double sum = 0;
    // needs: `kept`
    for (int i = 0; i < n; i++)
        sum += function(x[i]);
    return sum;
}

static void globals(int n)
{
    // needs: no clause reaches
    for (int i = 0; i < n; i++) {
        scale = x[i];
        y[i] = scaled(2);
    }
    // needs: `calls`
    for (int i = 0; i < n; i++)
        y[i] += counted(x[i]);
    // needs: remove `static`
    for (int i = 0; i < n; i++) {
        static double t;
        t = x[i];
        y[i] += t;
    }
    // gives: lastprivate(leftover)
    for (int i = 0; i < n; i++) {
        leftover = x[i];
        y[i] += leftover;
    }
    // gives:
    for (int i = 0; i < n; i++) {
        if (N < 10)
            calls++;
#if 0
        calls++;
#endif
        y[i] += scaled(i);
    }
    // needs: depends on a macro
    for (int i = 0; i < n; i++) {
#ifdef STATISTICS
        calls++;
#endif
        y[i] += 1;
    }
    show("globals", applied(squared, n));
}

int main(void)
{
    prepare();
    temporaries(N);
    read_by_the_next_round(N);
    conditional(N, 0);
    conditional(N, 1);
    reductions(N);
    own_functions(N, 5);
    no_reductions(N);
    counters(N, 2);
    through_addresses(N);
    globals(N);
    show("left", leftover + calls);
    return 0;
}

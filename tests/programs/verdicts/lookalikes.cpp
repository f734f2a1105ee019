// Model-labelled loops, all but one of which look parallel in machine code and are not.
#include "repeat.h"

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <vector>

enum { SIZE = 20000, LONG_RUN = 2000000, FIRST_ID = 30000, ROW = 64 };
static volatile int size = SIZE;
double below[2 * SIZE], share[SIZE], above[2 * SIZE];
long parent_id[SIZE];

KERNEL double checked_root(double value)
{
    if (value < 0)
        throw std::domain_error("negative");
    return std::sqrt(value);
}

KERNEL void repeat_on_failure(int n, const double *in, double *out)
{
    for (int i = 1; i < n; i++) { // expect: carried
        try {
            out[i] = checked_root(in[i] - 0.5);
        } catch (const std::domain_error &) {
            out[i] = out[i - 1];
        }
    }
}

KERNEL void stop_on_failure(int n, const double *in, double *out)
{
    try {
        for (int i = 0; i < n; i++) // expect: doall
            out[i] = checked_root(in[i]);
    } catch (const std::domain_error &) {
        out[0] = 0;
    }
}

KERNEL void compare_and_free(int n, double **rows, double *out)
{
    for (int i = 0; i < n; i++) { // expect: carried
        double distance = 0;
        for (int j = 0; j < ROW; j++)
            distance += std::sqrt(std::fabs(rows[i + 1][j] - rows[i][j]));
        out[i] = distance;
        free(rows[i]);
    }
}

struct Tank {
    long level;
};

KERNEL double pressure(const Tank *tank)
{
    return 0.25 * (double)tank->level;
}

KERNEL void fill(int n, Tank *tank, const int *poured, double *out)
{
    for (int i = 0; i < n; i++) { // expect: carried
        tank->level += poured[i];
        out[i] = pressure(tank);
    }
}

KERNEL void inherit(int n)
{
    for (int i = 0; i < n; i++) // expect: carried
        share[i] = 0.5 * share[parent_id[i] - FIRST_ID] + below[i] + above[i];
}

KERNEL unsigned last_carry(int n, const int *digits)
{
    unsigned carry = 0;
    for (int i = 0; i < n; i++) // expect: carried
        carry = (carry + digits[i]) >> 8 & 255;
    return carry;
}

KERNEL unsigned wrapped_walk(int n, const int *steps)
{
    unsigned place = 0;
    for (int i = 0; i < n; i++) // expect: carried
        place = (place & 0xffff) + steps[i];
    return place;
}

KERNEL double last_two_totals(int n, const double *terms)
{
    double total = 0, earlier = 0;
    for (int i = 0; i < n; i++) { // expect: carried
        earlier = total;
        total += terms[i] / (i + 1);
    }
    return total / earlier;
}

struct Ramp {
    uint32_t height = 0, slope = 1, bend = 3;
    KERNEL void draw(int n, double *out)
    {
        for (int i = 0; i < n; i++) { // expect: carried
            out[i] = (int32_t)height;
            height += slope;
            slope += bend;
        }
    }
};

KERNEL int last_divisor(int n, long number)
{
    int found = 1;
    for (int i = 1; i < n; i++) // expect: carried
        if (number % i == 0)
            found = i;
    return found;
}

KERNEL void note_spikes(int n, const double *in, double *out, double *memory)
{
    for (int i = 0; i < n; i++) { // expect: carried
        out[i] = in[i] * in[i];
        if (in[i] > 5000)
            *memory = 0.5 * *memory + i;
    }
}

struct Differ {
    int previous = 0;
};

KERNEL void differentiate(int blocks, int n, const int *in, double *out, Differ &differ)
{
    for (int block = 0; block < blocks; block++, in += n, out += n)
        for (int i = 0; i < n; i++) { // expect: carried
            out[i] = in[i] - differ.previous;
            differ.previous = in[i];
        }
}

static void compare_fresh_rows(int n, double *out)
{
    std::vector<double *> rows(n + 1);
    for (double *&row : rows)
        row = static_cast<double *>(calloc(ROW, sizeof *row));
    compare_and_free(n, rows.data(), out);
    free(rows[n]);
}

int main()
{
    int n = size;
    volatile double sink = 0;
    double memory = 0;
    std::vector<double> in(LONG_RUN), out(LONG_RUN);
    std::vector<int> numbers(n);
    for (int i = 0; i < LONG_RUN; i++)
        in[i] = i % 2503 == 1777 ? 9999 : i % 997;
    for (int i = 0; i < n; i++) {
        numbers[i] = i * 37 % 1000;
        parent_id[i] = FIRST_ID + i / 2;
    }
    Tank tank{0};
    Ramp ramp;
    Differ differ;
    REPEAT(repeat_on_failure(n, in.data(), out.data()));
    REPEAT(stop_on_failure(n, in.data(), out.data()));
    REPEAT(compare_fresh_rows(n / 10, out.data()));
    REPEAT(fill(n, &tank, numbers.data(), out.data()));
    REPEAT(inherit(n));
    REPEAT(sink = sink + last_carry(n, numbers.data()));
    REPEAT(sink = sink + wrapped_walk(n, numbers.data()));
    REPEAT(sink = sink + last_two_totals(n, in.data()));
    REPEAT(ramp.draw(n, out.data()));
    REPEAT(sink = sink + last_divisor(n, 720720L + size));
    REPEAT(note_spikes(n * (LONG_RUN / SIZE), in.data(), out.data(), &memory));
    REPEAT(differentiate(n / 5000, n / 4, numbers.data(), out.data(), differ));
    printf("%g\n", sink + memory);
}

/* Loops whose statements are hard to tell from their machine code. */
#include <stdlib.h>

extern int next(void);

void shape_vectorised(float *to, const float *from, int count, float factor)
{
    for (int i = 0; i < count; i++) // LOOP
        to[i] = from[i] * (factor + 1);
}

double shape_long_header(const double *values, long first_position, long last_position, long step)
{
    double sum = 0;
    for (long position = first_position; // LOOP
         position < last_position;       // the test is on a later line
         position += step)
        sum += values[position];
    return sum;
}

int shape_bottom_tested(int limit)
{
    int sum = 0;
    do { // LOOP
        sum += next();
    } while (sum < limit);
    return sum;
}

int shape_endless(int limit)
{
    int sum = 0;
    for (;;) { // LOOP
        int value = next();
        if (value < 0)
            break;
        sum += value;
        if (sum > limit) {
            return -1;
        }
    }
    return sum;
}

int shape_early_exits(const int *values, int rows, int columns)
{
    for (int row = 0; row < rows; row++) {                 // LOOP
        for (int column = 0; column < columns; column++) { // LOOP
            if (values[row * columns + column] < 0)
                abort();
            if (values[row * columns + column] == 7)
                return row;
        }
    }
    return -1;
}

int shape_threaded(unsigned long value)
{
    int steps = 0;
    while (value != 1) { // LOOP
        if (value % 2) {
            value = 3 * value + 1;
            next();
            continue;
        }
        value /= 2;
        steps++;
    }
    return steps;
}

static inline __attribute__((always_inline)) double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) // LOOP
        sum += a[i] * b[i];
    return sum;
}

void shape_inlined(double *to, const double *matrix, int count)
{
    for (int row = 0; row < count; row++) // LOOP
        to[row] = dot(matrix + row * count, matrix, count);
}

void shape_shared_header(double *values)
{
    do {                                // LOOP
        for (long i = 138; i >= 8; i--) // LOOP
            values[i] = values[i + 1] / (values[i] + 3) + next();
    } while (next());
}

long shape_triples(const int *values, int count)
{
    long found = 0;
    for (int i = 0; i < count; i++)             // LOOP
        for (int j = i + 1; j < count; j++)     // LOOP
            for (int k = j + 1; k < count; k++) // LOOP
                found += values[i] + values[j] + values[k] == 0;
    return found;
}

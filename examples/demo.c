/* Cleans a noisy signal, compresses it and measures what is left. It has a serial loop, a parallel
 * one, one that only a run can check, and a reduction, for `make demo` and docs/guide.md. */
#include <math.h>
#include <stdio.h>

enum { SAMPLES = 100000, WINDOW = 32, ROUNDS = 60 };

static double signal[SAMPLES + WINDOW], clean[SAMPLES], output[SAMPLES];
static int place[SAMPLES];

/* Each sample follows from the one before, so this loop is serial. */
static double generate(double level)
{
    for (int i = 0; i < SAMPLES + WINDOW; i++) {
        level = 0.99 * sin(3.14159 * level);
        signal[i] = level;
    }
    return level;
}

/* Averages neighbours in a window until one value is left. Every sample refills `window`. */
static void smooth(void)
{
    double window[WINDOW];
    for (int i = 0; i < SAMPLES; i++) {
        for (int k = 0; k < WINDOW; k++)
            window[k] = signal[i + k];
        for (int width = WINDOW - 1; width > 0; width--)
            for (int k = 0; k < width; k++)
                window[k] = 0.5 * (window[k] + window[k + 1]);
        clean[i] = window[0];
    }
}

/* Parallel only if no two samples have the same place, which the code does not show. */
static void compress(void)
{
    for (int i = 0; i < SAMPLES; i++)
        output[place[i]] = tanh(pow(clean[i], 0.4));
}

static double roughness(void)
{
    double sum = 0;
    for (int i = 1; i < SAMPLES; i++) {
        double step = output[i] - output[i - 1];
        sum += log(1 + step * step) * exp(cos(output[i])) * pow(output[i], 1.5);
    }
    return sum;
}

int main(void)
{
    for (int i = 0; i < SAMPLES; i++)
        place[i] = i ^ 1;
    double level = 0.3, total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        level = generate(level);
        smooth();
        compress();
        total += roughness();
    }
    printf("roughness %.6f\n", total / ROUNDS);
    return 0;
}

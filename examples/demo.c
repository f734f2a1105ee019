/* Cleans a noisy signal and measures what is left: a serial loop, a parallel loop and a
 * reduction, for `make demo` and the tutorial. */
#include <math.h>
#include <stdio.h>

enum { SAMPLES = 100000, WINDOW = 32, ROUNDS = 60 };

static double signal[SAMPLES + WINDOW], clean[SAMPLES];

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

static double roughness(void)
{
    double sum = 0;
    for (int i = 1; i < SAMPLES; i++) {
        double step = clean[i] - clean[i - 1];
        sum += log(1 + step * step) * exp(cos(clean[i])) * pow(clean[i], 1.5);
    }
    return sum;
}

int main(void)
{
    double level = 0.3, total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        level = generate(level);
        smooth();
        total += roughness();
    }
    printf("roughness %.6f\n", total / ROUNDS);
    return 0;
}

// A model holds the address of the loop's temporary, so it reads the original and not the private
// copy.
#include <math.h>
#include <stdio.h>
#define N 10000000
struct model {
    const double *time;
    double rate;
};
static float out[N];
static double evaluate(const struct model *m)
{
    return exp(-m->rate * *m->time) * sin(*m->time);
}
int main(void)
{
    double t = 0;
    struct model decay = {&t, 0.01};
    for (int i = 0; i < N; i++) {
        t = i * 1e-5;
        out[i] = evaluate(&decay);
    }
    printf("%.6f %.6f\n", out[N / 7], out[N - 5]);
}

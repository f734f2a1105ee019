// A configuration macro is called `parallel`, and the preprocessor expands it inside the pragma
// (shows with clang).
#include <math.h>
#include <stdio.h>
#define series 0
#define parallel 1
#define N 200000
static double impedance[N];
static double combine(int wiring, double a, double b)
{
    return wiring == parallel ? a * b / (a + b) : a + b;
}
int main(void)
{
    for (int stage = 0; stage < 120; stage++)
        for (int i = 0; i < N; i++)
            impedance[i] =
                combine(stage % 2 ? parallel : series, impedance[i], 2 + sin(i * 0.01 + stage));
    printf("%.6f\n", impedance[150000]);
}

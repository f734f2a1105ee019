// Reads the next cell and clears this one. gcc splits the clearing off as a memset, which hides the
// write after the read.
#include <stdio.h>
#define N 300000
double inbox[N + 1], flow[N];
__attribute__((noinline)) static void drain(void)
{
    for (int i = 0; i < N; i++) {
        double x = inbox[i + 1];
        flow[i] = x / (1 + x * x) + 1 / (2 + x) + x / (3 + x * x * x);
        inbox[i] = 0;
    }
}
int main(void)
{
    double sum = 0;
    for (int step = 0; step < 500; step++) {
        inbox[N / 2] = inbox[N / 8] = inbox[N / 3] = 1 + step % 5;
        drain();
        sum += flow[N / 2 - 1] + flow[N / 8 - 1] + flow[N / 3 - 1];
    }
    printf("%.6f\n", sum);
}

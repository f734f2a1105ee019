/* Callees that are too large to be copied in. What they may do is a doubt, and no dependence. */
#include <stdio.h>

enum { N = 1000 };
int verbose, calls, in[N], out[N];
double weights[N];
volatile int device;

#define TIMES_8(code) code code code code code code code code
#define PADDING TIMES_8(TIMES_8(TIMES_8(TIMES_8(device = 1;))))

typedef struct {
    double parts[4];
} Record;

/* gcc sees that this leaves most scratch registers alone, and keeps the caller's values there. */
__attribute__((noinline)) static int large(int x)
{
    PADDING
    return x * 3;
}

__attribute__((noinline)) static double large_real(double x)
{
    PADDING
    return x * x;
}

__attribute__((noinline)) Record large_record(int x)
{
    PADDING
    return (Record){{x, 1, 2, 3}};
}

void counter_in_scratch_register(void)
{
    for (int i = 0; i < N; i++) // is: unknown
        out[i] = large(in[i]);
}

double total_in_scratch_register(void)
{
    double total = 0;
    for (int i = 0; i < N; i++) // is: unknown total
        total += weights[large(i)];
    return total;
}

void returned_record(void)
{
    for (int i = 0; i < N; i++) // is: unknown
        weights[i] = large_record(i).parts[0];
}

void carried_through_call(int state)
{
    for (int i = 0; i < N; i++) // is: serial state
        out[i] = state = large(state);
}

void real_carried_through_call(double state)
{
    for (int i = 0; i < N; i++) // is: serial state
        weights[i] = state = large_real(state);
}

void flag_beside_output(int level)
{
    verbose = level;
    for (int i = 0; i < N; i++) { // is: unknown
        if (verbose > in[i])
            printf("%d\n", i);
    }
    for (int i = 0; i < N; i++) { // is: serial *printf
        calls += in[i];
        printf("%d\n", i);
    }
}

int main(void)
{
    return 0;
}

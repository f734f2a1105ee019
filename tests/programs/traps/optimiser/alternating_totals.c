// Two totals trade places in every iteration. Unrolled by two, they look like plain sums.
#include <stdio.h>
#define N 300002
static long sample[N];
int main(void)
{
    for (int i = 0; i < N; i++)
        sample[i] = i * 7919L % 10007 + 1;
    long check = 0;
    for (int pass = 0; pass < 500; pass++) {
        long even = 0, odd = 0;
        for (int i = 0; i < N; i++) {
            long next = even + (sample[i] + pass) * sample[i] % 1009;
            even = odd;
            odd = next;
        }
        check += 3 * even - odd;
    }
    printf("%ld\n", check);
}

// A 32-bit ticket times a large stride wraps, so that late iterations land on the slots of early
// ones.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
static double slot[1 << 16];
__attribute__((noinline)) static void stamp(uint32_t n, double t)
{
    uint32_t phase = 0;
    for (uint32_t i = 0; i < n; i++) {
        slot[phase >> 16] = sin(t + i) * exp(-1e-6 * i);
        phase += 65536;
    }
}
int main(void)
{
    double sum = 0;
    for (int frame = 0; frame < 300; frame++) {
        stamp(frame == 250 ? 70000 : 65000, frame);
        sum += slot[4400];
    }
    printf("%.6f\n", sum);
}

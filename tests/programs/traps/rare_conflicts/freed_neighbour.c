// Each iteration reads the next frame and frees its own, which the one before may still be reading.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
enum { FRAMES = 64, PIXELS = 40000, HEADER = 16 };
static double motion[FRAMES];
int main(void)
{
    double *frame[FRAMES + 1];
    for (int f = 0; f <= FRAMES; f++) {
        frame[f] = malloc(PIXELS * sizeof(double));
        for (int p = 0; p < PIXELS; p++)
            frame[f][p] = (p * 7 + f * f) % 23;
    }
    for (int f = 0; f < FRAMES; f++) {
        double change = 0;
        for (int shift = 0; shift < 12; shift++)
            for (int p = HEADER; p < PIXELS; p++)
                change += sin(frame[f + 1][p] - frame[f][p - shift]);
        motion[f] = change;
        free(frame[f]);
    }
    printf("%.6f %.6f\n", motion[7], motion[31]);
}

/* Goes through libc, libm, zlib and stdio, and through loops that compilers vectorise. */
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

enum { COUNT = 3000 };

static double values[COUNT], picked[COUNT];
static int order[COUNT];
static __thread long calls[4];
static jmp_buf escape;

static int by_value(const void *first, const void *second)
{
    double left = values[*(const int *)first], right = values[*(const int *)second];
    calls[*(const int *)first % 4]++;
    return (left > right) - (left < right);
}

static void descend(int depth)
{
    if (depth == 0)
        longjmp(escape, 1);
    if (depth > 0)
        descend(depth - 1);
    calls[0]++;
}

static long double interpret(const unsigned char *program, size_t size)
{
    long double total = 1;
    for (size_t at = 0; at < size; at++) {
        switch (program[at] % 6) {
        case 0:
            total += 3;
            break;
        case 1:
            total *= 1.01L;
            break;
        case 2:
            total = sqrtl(total);
            break;
        case 3:
            total /= 7;
            break;
        case 4:
            total += at;
            break;
        }
    }
    return total;
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        values[i] = sin(i) * exp(i % 7) + pow(i, 0.3);
        order[i] = i;
    }
    qsort(order, COUNT, sizeof *order, by_value);
    for (int i = 0; i < COUNT; i++)
        if (values[i] > 5)
            picked[i] = values[order[i]];
    char *text = calloc(COUNT, 100), *end = text;
    for (int i = 0; i < COUNT; i += 3)
        end += sprintf(end, "%d %g\n", order[i], picked[i]);
    printf("%zu %f %ld\n", strlen(text), strtod(strstr(text, "\n17"), NULL), calls[1]);
    fflush(stdout);

    static unsigned char packed[COUNT * 10];
    uLongf size = sizeof packed, unpacked = COUNT * 100;
    compress(packed, &size, (Bytef *)text, end - text);
    uncompress((Bytef *)text, &unpacked, packed, size);
    fwrite(text, 1, unpacked, stdout);
    free(text);
    if (!setjmp(escape))
        descend(50);
    struct timespec resolution; /* from the vDSO, and the same each time */
    clock_getres(CLOCK_MONOTONIC, &resolution);
    printf("%Lf %ld\n", interpret(packed, size), resolution.tv_nsec);
}

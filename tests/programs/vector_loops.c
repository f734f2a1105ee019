/* Loops that make a vectoriser use masks, gathers, scatters, conversions and shuffles. */
#include <stdint.h>

#define LOOPS(name, type)                                                                   \
    void name##_masked(type *restrict out, const type *in, int count)                       \
    {                                                                                       \
        for (int i = 0; i < count; i++)                                                     \
            if (in[i] > 3)                                                                  \
                out[i] += in[i] * 5;                                                        \
    }                                                                                       \
    void name##_indexed(type *restrict out, const type *in, const int *index, int count)    \
    {                                                                                       \
        for (int i = 0; i < count; i++)                                                     \
            out[index[i]] = in[index[i + 1]];                                               \
    }                                                                                       \
    type name##_largest(const type *in, int count)                                          \
    {                                                                                       \
        type largest = 0;                                                                   \
        for (int i = 0; i < count; i++)                                                     \
            largest = in[2 * i] > largest ? in[2 * i] : largest;                            \
        return largest;                                                                     \
    }                                                                                       \
    void name##_converted(type *restrict out, const double *in, const short *by, int count) \
    {                                                                                       \
        for (int i = 0; i < count; i++)                                                     \
            out[i] = (type)(in[i] * by[i] + out[i]);                                        \
    }

LOOPS(bytes, uint8_t)
LOOPS(words, int32_t)
LOOPS(longs, uint64_t)
LOOPS(floats, float)
LOOPS(doubles, double)

/* Latency tables for AMD and Intel cores, and the dependent chains that correct them. */
#include "static/ir/latency_probe.h"

#include <cpuid.h>
#include <glib.h>

typedef enum { CORE_ZEN, CORE_ZEN_3, CORE_SKYLAKE, CORE_GOLDEN_COVE, CORE_COUNT } Core;

static const double cycles_by_core[LATENCY_CLASS_COUNT][CORE_COUNT] = {
    [LATENCY_INTEGER] = {1, 1, 1, 1},
    [LATENCY_MULTIPLY] = {3, 3, 3, 3},
    [LATENCY_DIVIDE_32] = {22, 11, 26, 12},
    [LATENCY_DIVIDE_64] = {30, 14, 42, 15},
    [LATENCY_LOAD] = {4, 4, 5, 5},
    [LATENCY_VECTOR_LOAD] = {7, 7, 6, 6},
    [LATENCY_STORE] = {1, 1, 0, 0},
    [LATENCY_VECTOR_INTEGER] = {1, 1, 1, 1},
    [LATENCY_VECTOR_MULTIPLY] = {4, 3, 10, 10},
    [LATENCY_SHUFFLE] = {1, 1, 1, 1},
    [LATENCY_TRANSFER] = {3, 3, 2, 3},
    [LATENCY_CONVERT] = {5, 5, 5, 6},
    [LATENCY_FLOAT_ADD] = {3, 3, 4, 2},
    [LATENCY_FLOAT_MULTIPLY] = {4, 3, 4, 4},
    [LATENCY_FLOAT_MUL_ADD] = {5, 4, 4, 4},
    [LATENCY_FLOAT_MIN_MAX] = {1, 1, 4, 4},
    [LATENCY_FLOAT_DIVIDE_32] = {10, 10, 11, 11},
    [LATENCY_FLOAT_DIVIDE_64] = {13, 13, 14, 14},
    [LATENCY_FLOAT_SQRT_32] = {14, 14, 12, 12},
    [LATENCY_FLOAT_SQRT_64] = {20, 20, 18, 18},
    [LATENCY_LIBRARY_CALL] = {60, 50, 60, 50},
};

typedef struct {
    bool is_intel;
    unsigned family, model;
} CpuModel;

static CpuModel identify(void)
{
    unsigned version = 0;
    unsigned unused = 0;
    __get_cpuid(1, &version, &unused, &unused, &unused);
    return (CpuModel){
        .is_intel = __builtin_cpu_is("intel"),
        .family = (version >> 8 & 0xf) + (version >> 20 & 0xff),
        .model = (version >> 4 & 0xf) | (version >> 12 & 0xf0),
    };
}

char *latency_processor_name(void)
{
    CpuModel processor = identify();
    return g_strdup_printf("%s-%x-%x", processor.is_intel ? "intel" : "amd", processor.family,
                           processor.model);
}

Latencies latency_table(void)
{
    enum { ZEN_3_FAMILY = 0x19, SAPPHIRE_RAPIDS_MODEL = 0x8f };
    CpuModel processor = identify();
    Core core = processor.family >= ZEN_3_FAMILY ? CORE_ZEN_3 : CORE_ZEN;
    if (processor.is_intel)
        core = processor.family > 6 || processor.model >= SAPPHIRE_RAPIDS_MODEL ? CORE_GOLDEN_COVE
                                                                                : CORE_SKYLAKE;
    Latencies latencies = {.cycles_per_second = 3e9};
    for (int kind = 0; kind < LATENCY_CLASS_COUNT; kind++)
        latencies.cycles[kind] = cycles_by_core[kind][core];
    return latencies;
}

/* Defines a function that repeats `link`. It starts with a large number in rax, 1 in rcx and `seed`
 * in xmm0 and xmm1, and the cell at rsi points at itself. Dividers are quicker on round numbers, so
 * the seeds fill their mantissas. */
#define CHAIN(name, type, seed, link)                                                    \
    static void name(long rounds)                                                        \
    {                                                                                    \
        void *cell[2] = {cell};                                                          \
        type value = (seed);                                                             \
        __asm__ volatile(                                                                \
            "movaps %[value], %%xmm0; movaps %[value], %%xmm1;"                          \
            "mov $123456789, %%eax; mov $1, %%ecx; mov %[cell], %%rsi;"                  \
            "1: .rept %c[links];" link "; .endr; dec %[rounds]; jnz 1b"                  \
            : [rounds] "+r"(rounds)                                                      \
            : [value] "x"(value), [cell] "r"(cell), [links] "i"(LATENCY_LINKS_PER_ROUND) \
            : "rax", "rcx", "rdx", "rsi", "xmm0", "xmm1", "cc", "memory");               \
    }
#define DOUBLE_CHAIN(name, link) CHAIN(name, double, 1.00000001234567, link)
#define SINGLE_CHAIN(name, link) CHAIN(name, float, 1.0000123F, link)

DOUBLE_CHAIN(add, "add %%rax, %%rax")
DOUBLE_CHAIN(multiply, "imul %%rcx, %%rax")
DOUBLE_CHAIN(divide_32, "xor %%edx, %%edx; div %%ecx")
DOUBLE_CHAIN(divide_64, "xor %%edx, %%edx; div %%rcx")
DOUBLE_CHAIN(load, "mov (%%rsi), %%rsi")
DOUBLE_CHAIN(vector_add, "paddd %%xmm1, %%xmm0")
DOUBLE_CHAIN(vector_multiply, "pmulld %%xmm1, %%xmm0")
DOUBLE_CHAIN(shuffle, "pshufd $0x1b, %%xmm0, %%xmm0")
DOUBLE_CHAIN(transfer, "movq %%xmm0, %%rax; movq %%rax, %%xmm0")
DOUBLE_CHAIN(convert, "cvttsd2si %%xmm0, %%rax; pxor %%xmm0, %%xmm0; cvtsi2sd %%rax, %%xmm0")
DOUBLE_CHAIN(float_add, "addsd %%xmm1, %%xmm0")
DOUBLE_CHAIN(float_multiply, "mulsd %%xmm1, %%xmm0")
DOUBLE_CHAIN(float_maximum, "maxsd %%xmm1, %%xmm0")
SINGLE_CHAIN(float_divide_32, "divss %%xmm1, %%xmm0")
DOUBLE_CHAIN(float_divide_64, "divsd %%xmm1, %%xmm0")
SINGLE_CHAIN(float_root_32, "sqrtss %%xmm0, %%xmm0; addss %%xmm1, %%xmm0")
DOUBLE_CHAIN(float_root_64, "sqrtsd %%xmm0, %%xmm0; addsd %%xmm1, %%xmm0")
DOUBLE_CHAIN(forward, "movsd %%xmm0, 8(%%rsi); movsd 8(%%rsi), %%xmm0")
DOUBLE_CHAIN(fused, "vfmadd231sd %%xmm1, %%xmm1, %%xmm0")

const LatencyChain *latency_chains(int *count)
{
    static const LatencyChain chains[] = {
        {LATENCY_INTEGER, 1, LATENCY_FREE, add},
        {LATENCY_MULTIPLY, 1, LATENCY_FREE, multiply},
        {LATENCY_DIVIDE_32, 1, LATENCY_FREE, divide_32},
        {LATENCY_DIVIDE_64, 1, LATENCY_FREE, divide_64},
        {LATENCY_LOAD, 1, LATENCY_FREE, load},
        {LATENCY_VECTOR_INTEGER, 1, LATENCY_FREE, vector_add},
        {LATENCY_SHUFFLE, 1, LATENCY_FREE, shuffle},
        {LATENCY_TRANSFER, 2, LATENCY_FREE, transfer},
        {LATENCY_CONVERT, 2, LATENCY_FREE, convert},
        {LATENCY_FLOAT_ADD, 1, LATENCY_FREE, float_add},
        {LATENCY_FLOAT_MULTIPLY, 1, LATENCY_FREE, float_multiply},
        {LATENCY_FLOAT_MIN_MAX, 1, LATENCY_FREE, float_maximum},
        {LATENCY_FLOAT_DIVIDE_32, 1, LATENCY_FREE, float_divide_32},
        {LATENCY_FLOAT_DIVIDE_64, 1, LATENCY_FREE, float_divide_64},
        {LATENCY_FLOAT_SQRT_32, 1, LATENCY_FLOAT_ADD, float_root_32},
        {LATENCY_FLOAT_SQRT_64, 1, LATENCY_FLOAT_ADD, float_root_64},
        {LATENCY_STORE, 1, LATENCY_VECTOR_LOAD, forward},
        /* Every processor with FMA also has the SSE4.1 that the first of these needs. */
        {LATENCY_VECTOR_MULTIPLY, 1, LATENCY_FREE, vector_multiply},
        {LATENCY_FLOAT_MUL_ADD, 1, LATENCY_FREE, fused},
    };
    *count = (int)G_N_ELEMENTS(chains) - (__builtin_cpu_supports("fma") ? 0 : 2);
    return chains;
}

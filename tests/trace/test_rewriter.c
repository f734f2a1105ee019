/* The translator's reading and rewriting of single blocks, without a process. */
#include "static/x86/registers.h"
#include "tests/support/harness.h"
#include "trace/translator/translator.h"
#include "trace/translator/x86/rewrite.h"

static uint16_t show_nothing(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint64_t address,
                             G_GNUC_UNUSED uint64_t slot, G_GNUC_UNUSED bool is_first)
{
    return 0;
}

/* Cuts blocks at arbitrary places, and shows arbitrary registers there. */
static Rewriter *new_rewriter(SharedMemory **shared)
{
    *shared = keep(g_aligned_alloc(1, sizeof **shared, alignof(SharedMemory)), g_aligned_free);
    return keep(rewriter_new(*shared, show_nothing, NULL), (GDestroyNotify)rewriter_free);
}

#define BIT(location) (UINT64_C(1) << (location))
#define FLAGS BIT(LOCATION_FLAGS)
#define CARRY BIT(LOCATION_CARRY)
#define VECTOR(number) BIT(LOCATION_VECTOR + (number))
#define SAVED_STATE ((BIT(LOCATION_FLAGS) - BIT(LOCATION_VECTOR)) | BIT(LOCATION_FLOAT_STACK))

static const struct {
    const char *name, *bytes;
    uint64_t reads, writes;
} USES[] = {
    {"mov eax, ecx", "\x89\xc8", BIT(RCX), BIT(RAX)},
    {"mov ah, cl", "\x88\xcc", BIT(RAX) | BIT(RCX), BIT(RAX)},
    {"cmovb eax, ecx", "\x0f\x42\xc1", BIT(RAX) | BIT(RCX) | CARRY, BIT(RAX)},
    {"inc eax", "\xff\xc0", BIT(RAX), BIT(RAX) | FLAGS},
    {"shl eax, cl", "\xd3\xe0", BIT(RAX) | BIT(RCX) | FLAGS | CARRY, BIT(RAX) | FLAGS | CARRY},
    {"mul ecx", "\xf7\xe1", BIT(RAX) | BIT(RCX), BIT(RAX) | BIT(RDX) | FLAGS | CARRY},
    {"scasb", "\xae", BIT(RAX) | BIT(RDI) | FLAGS, BIT(RDI) | FLAGS | CARRY},
    {"nop [rcx]", "\x0f\x1f\x01", 0, 0},
    {"mov eax, fs:[rcx]", "\x64\x8b\x01", BIT(RCX) | BIT(LOCATION_THREAD_POINTER), BIT(RAX)},
    {"sqrtsd xmm0, xmm1", "\xf2\x0f\x51\xc1", VECTOR(0) | VECTOR(1), VECTOR(0)},
    {"vmovaps zmm0, zmm1", "\x62\xf1\x7c\x48\x28\xc1", VECTOR(1), VECTOR(0)},
    {"vmovaps zmm0{k1}, zmm1", "\x62\xf1\x7c\x49\x28\xc1",
     VECTOR(0) | VECTOR(1) | BIT(LOCATION_MASK + 1), VECTOR(0)},
    {"fld1", "\xd9\xe8", BIT(LOCATION_FLOAT_STACK), BIT(LOCATION_FLOAT_STACK)},
    {"fisttp [rcx]", "\xdb\x09", BIT(RCX) | BIT(LOCATION_FLOAT_STACK), BIT(LOCATION_FLOAT_STACK)},
    {"xsavec [rcx]", "\x0f\xc7\x21", BIT(RAX) | BIT(RCX) | BIT(RDX) | SAVED_STATE, 0},
    {"xrstor [rcx]", "\x0f\xae\x29", BIT(RAX) | BIT(RCX) | BIT(RDX) | SAVED_STATE, SAVED_STATE},
    {"fxrstor [rcx]", "\x0f\xae\x09", BIT(RCX) | SAVED_STATE, SAVED_STATE},
};

START_TEST(partial_and_hidden_uses_of_registers_count)
{
    SharedMemory *shared;
    Rewriter *rewriter = new_rewriter(&shared);
    for (size_t index = 0; index < G_N_ELEMENTS(USES); index++) {
        CodeSpan code = {(const uint8_t *)USES[index].bytes, strlen(USES[index].bytes), 0x1000};
        const TraceBlock *block = rewriter_scan(rewriter, code);
        ck_assert_msg(block->reads == USES[index].reads && block->writes == USES[index].writes,
                      "%s reads %#lx and writes %#lx", USES[index].name, block->reads,
                      block->writes);
    }
}
END_TEST

/* Translating ahead meets data, and code that never runs. */
START_TEST(any_bytes_can_be_translated)
{
    SharedMemory *shared;
    Rewriter *rewriter = new_rewriter(&shared);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static uint8_t bytes[60000];
    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = at % 12 ? g_rand_int(random) : (uint8_t) "\x0f\x62\xc4\x8f"[at / 12 % 4];
    for (size_t at = 0; at < sizeof bytes; at++) {
        if (!rewriter_scan(rewriter, (CodeSpan){bytes + at, MIN(sizeof bytes - at, 384), at}))
            continue;
        CodeWriter out = {shared->code};
        rewriter_write(rewriter, &out, 0, true);
        if (out.at - shared->code > MAX_TRANSLATION_BYTES)
            ck_abort_msg("the block at %zu is too long", at);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, partial_and_hidden_uses_of_registers_count);
    tcase_add_test(tests, any_bytes_can_be_translated);
}

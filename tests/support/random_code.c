/* Random x86-64 instructions, in every encoding that compilers use. */
#include "tests/support/random_code.h"

#include "tests/support/harness.h"

#include <string.h>

static uint8_t below(GRand *random, int limit)
{
    return g_rand_int_range(random, 0, limit);
}

static uint8_t *put_legacy_opcode(GRand *random, uint8_t *at)
{
    static const uint8_t prefixes[] = {0x66, 0xf2, 0xf3};
    static const uint8_t not_opcodes[] = {0x0f, 0x26, 0x2e, 0x36, 0x3e, 0x62, 0x64, 0x65,
                                          0x66, 0x67, 0xc4, 0xc5, 0xf0, 0xf2, 0xf3};
    int map = below(random, 6);
    bool escapes = map >= 2;
    if (below(random, escapes ? 3 : 5) < (escapes ? 2 : 1))
        *at++ = prefixes[escapes ? below(random, 3) : 0];
    if (below(random, 2))
        *at++ = 0x40 | below(random, 16);
    if (escapes)
        *at++ = 0x0f;
    if (map >= 4)
        *at++ = map == 4 ? 0x38 : 0x3a;
    while (!escapes && (*at >> 4 == 4 || memchr(not_opcodes, *at, sizeof not_opcodes)))
        *at = below(random, 256);
    return at + 1;
}

/* Instructions that use no second source need its field to be all ones. */
static uint8_t *put_vector_opcode(GRand *random, uint8_t *at, bool evex)
{
    at[0] = evex ? 0x62 : 0xc4;
    at[1] = (at[1] & (evex ? 0xf0 : 0xe0)) | (1 + below(random, 3));
    at[2] |= (below(random, 2) ? 0x78 : 0) | (evex ? 0x04 : 0);
    if (evex)
        at[3] = (at[3] & (below(random, 2) ? 0xff : 0x60)) | 0x08;
    return at + (evex ? 5 : 4);
}

CodeSpan random_code(GRand *random, bool at_rsi, uint8_t bytes[RANDOM_CODE_BYTES])
{
    enum { ADDRESS = 0x401000, REGISTER_MODE = 0xc0, REGISTER_FIELD = 0x38, RSI_FIELD = 6 };
    for (int index = 0; index < RANDOM_CODE_BYTES; index++)
        bytes[index] = below(random, 256);
    int encoding = below(random, 4);
    uint8_t *mode = encoding < 2 ? put_legacy_opcode(random, bytes)
                                 : put_vector_opcode(random, bytes, encoding == 3);
    if (below(random, 2))
        *mode |= REGISTER_MODE;
    else if (at_rsi)
        *mode = (*mode & REGISTER_FIELD) | RSI_FIELD;
    return (CodeSpan){bytes, RANDOM_CODE_BYTES, ADDRESS};
}

const char *describe_code(CodeSpan code, int length)
{
    GString *description = g_string_new(keep(lifter_text(code), g_free));
    g_string_append(description, " ; ");
    for (int index = 0; index < length; index++)
        g_string_append_printf(description, "%02x", code.bytes[index]);
    return keep(g_string_free(description, false), g_free);
}

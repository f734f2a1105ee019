/* One record of an x86-64 instruction, whichever library decoded it. It says what the operands
 * are and nothing of how they are used, which is for the semantics table. */
#pragma once

#include "static/ir/lifter.h"

#include <Zydis/Mnemonic.h>
#include <Zydis/Register.h>

typedef enum { OPERAND_NONE, OPERAND_REGISTER, OPERAND_IMMEDIATE, OPERAND_MEMORY } OperandKind;

typedef struct {
    uint8_t kind;     /* OperandKind */
    uint8_t location; /* of a register; LOCATION_NONE for one that is not modelled */
    bool high_byte;   /* ah, bh, ch or dh */
    uint16_t size;
    int64_t immediate; /* a branch's is its target */
} Operand;

/* The address of the memory operand. */
typedef struct {
    uint8_t base, index; /* Location */
    uint8_t scale;
    uint8_t size;       /* of the arithmetic */
    uint8_t index_size; /* matters for a vector index */
    bool in_image;      /* relative to rip, which `displacement` includes */
    bool thread_local;
    int64_t displacement;
} Address;

enum { DECODED_MAX_OPERANDS = 5 };

typedef struct {
    ZydisMnemonic mnemonic;
    uint8_t length;
    uint8_t operand_count;
    Operand operands[DECODED_MAX_OPERANDS]; /* destination first */
    Address address;
    uint8_t mask; /* the AVX-512 write mask, or LOCATION_NONE */
    bool zeroing, broadcast;
    bool locked, repeated;
    bool exotic; /* it has a register, a segment or a width that is not modelled */
} Decoded;

typedef struct Decoder Decoder;

Decoder *decoder_new(void);
void decoder_free(Decoder *decoder);
/* Decodes with Capstone, or with Zydis what Capstone refuses or is known to get wrong. */
bool decoder_decode(Decoder *decoder, CodeSpan code, Decoded *decoded);
bool decoder_decode_with_zydis(const Decoder *decoder, CodeSpan code, Decoded *decoded);
/* LOCATION_NONE for a register that is not modelled. */
Location decoder_location_of(const Decoder *decoder, ZydisRegister name);

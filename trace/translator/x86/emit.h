/* Writes the few instructions that the translator adds. None of them changes a flag. */
#pragma once

#include <Zydis/Zydis.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *at;
} CodeWriter;

typedef struct {
    ZydisRegister segment, base, index;
    uint8_t scale;
    int32_t displacement;
    const void *shared; /* instead of the rest: a place in the mapping that holds the code */
} MemoryOperand;

#define BASED(register, offset) ((MemoryOperand){.base = (register), .displacement = (offset)})
#define SHARED(pointer) ((MemoryOperand){.shared = (pointer)})

enum { MOVE_IS_WIDE = 0x100, MOVE_IS_ESCAPED = 0x200 };

/* Each is its opcode. */
typedef enum {
    LOAD_8 = MOVE_IS_ESCAPED | 0xb6,
    LOAD_16 = MOVE_IS_ESCAPED | 0xb7,
    LOAD_32 = 0x8b,
    LOAD = MOVE_IS_WIDE | 0x8b,
    STORE = MOVE_IS_WIDE | 0x89,
    STORE_CONSTANT = MOVE_IS_WIDE | 0xc7, /* takes rax, and 32 bits must follow */
    LOAD_ADDRESS_32 = 0x8d,
    LOAD_ADDRESS = MOVE_IS_WIDE | 0x8d,
} Move;

enum { OPCODE_TRAP = 0xcc, OPCODE_JUMP = 0xe9, JUMP_LENGTH = 5 };

void emit_bytes(CodeWriter *out, const void *bytes, size_t size);
#define EMIT(out, ...) \
    emit_bytes(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
void emit_32(CodeWriter *out, uint32_t value);

void emit_move(CodeWriter *out, Move move, ZydisRegister name, MemoryOperand memory);
void emit_copy(CodeWriter *out, ZydisRegister to, ZydisRegister from);
void emit_constant(CodeWriter *out, ZydisRegister to, uint64_t value);
void emit_push(CodeWriter *out, ZydisRegister name);
void emit_pop(CodeWriter *out, ZydisRegister name);
void emit_jump_to_register(CodeWriter *out, ZydisRegister name);
/* Zydis's encoder writes these two. It is slow, and they are rare. */
void emit_mask_copy(CodeWriter *out, ZydisMnemonic mnemonic, ZydisRegister to, ZydisRegister from);
void emit_vector_store(CodeWriter *out, ZydisRegister vector, MemoryOperand memory);

/* Returns the place of its 32-bit distance, for emit_aim(). */
uint8_t *emit_jump(CodeWriter *out);
void emit_aim(uint8_t *distance, const void *target);

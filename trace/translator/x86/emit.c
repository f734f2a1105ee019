/* Encodes by hand, always in the longest form but for the displacement: REX, ModRM and SIB. */
#include "trace/translator/x86/emit.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { REX = 0x40, REX_WIDE = 0x48, HAS_SIB = 4, NO_INDEX = 4, NO_BASE = 5 };
enum { DISPLACED_8 = 0x40, DISPLACED_32 = 0x80, DIRECT = 0xc0 };

static bool is_narrow(ZydisRegister name)
{
    return name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15D;
}

static int number_of(ZydisRegister name)
{
    return name - (is_narrow(name) ? ZYDIS_REGISTER_EAX : ZYDIS_REGISTER_RAX);
}

void emit_bytes(CodeWriter *out, const void *bytes, size_t size)
{
    memcpy(out->at, bytes, size);
    out->at += size;
}

void emit_32(CodeWriter *out, uint32_t value)
{
    emit_bytes(out, &value, sizeof value);
}

void emit_move(CodeWriter *out, Move move, ZydisRegister name, MemoryOperand memory)
{
    int number = number_of(name), field = (number & 7) << 3;
    int base = memory.base ? number_of(memory.base) : NO_BASE;
    int index = memory.index ? number_of(memory.index) : NO_INDEX;
    if (memory.segment)
        EMIT(out, memory.segment == ZYDIS_REGISTER_FS ? 0x64 : 0x65);
    if (is_narrow(memory.base) || is_narrow(memory.index))
        EMIT(out, 0x67);
    EMIT(out, (move & MOVE_IS_WIDE ? REX_WIDE : REX) | number / 8 << 2 | index / 8 << 1 | base / 8);
    if (move & MOVE_IS_ESCAPED)
        EMIT(out, 0x0f);
    EMIT(out, (uint8_t)move);
    if (memory.shared) {
        EMIT(out, field | NO_BASE, 0, 0, 0, 0);
        emit_aim(out->at - 4, memory.shared);
        return;
    }
    bool is_short = memory.base && memory.displacement == (int8_t)memory.displacement;
    int mode = is_short ? DISPLACED_8 : memory.base ? DISPLACED_32 : 0;
    int shift = memory.scale ? __builtin_ctz(memory.scale) : 0;
    if (memory.index || !memory.base || (base & 7) == HAS_SIB)
        EMIT(out, mode | field | HAS_SIB, shift << 6 | (index & 7) << 3 | (base & 7));
    else
        EMIT(out, mode | field | (base & 7));
    if (is_short)
        EMIT(out, (uint8_t)memory.displacement);
    else
        emit_32(out, memory.displacement);
}

void emit_copy(CodeWriter *out, ZydisRegister to, ZydisRegister from)
{
    int target = number_of(to), source = number_of(from);
    EMIT(out, REX_WIDE | target / 8 << 2 | source / 8, (uint8_t)LOAD,
         DIRECT | (target & 7) << 3 | (source & 7));
}

void emit_constant(CodeWriter *out, ZydisRegister to, uint64_t value)
{
    EMIT(out, REX_WIDE | number_of(to) / 8, 0xb8 | (number_of(to) & 7));
    emit_bytes(out, &value, sizeof value);
}

void emit_push(CodeWriter *out, ZydisRegister name)
{
    EMIT(out, REX | number_of(name) / 8, 0x50 | (number_of(name) & 7));
}

void emit_pop(CodeWriter *out, ZydisRegister name)
{
    EMIT(out, REX | number_of(name) / 8, 0x58 | (number_of(name) & 7));
}

void emit_jump_to_register(CodeWriter *out, ZydisRegister name)
{
    EMIT(out, REX | number_of(name) / 8, 0xff, 0xe0 | (number_of(name) & 7));
}

static ZydisEncoderOperand register_operand(ZydisRegister name)
{
    return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = name};
}

static void encode(CodeWriter *out, ZydisEncoderRequest *request)
{
    ZyanUSize length = ZYDIS_MAX_INSTRUCTION_LENGTH;
    request->machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
    if (ZYAN_FAILED(ZydisEncoderEncodeInstruction(request, out->at, &length)))
        g_error("Zydis cannot encode %s", ZydisMnemonicGetString(request->mnemonic));
    out->at += length;
}

void emit_mask_copy(CodeWriter *out, ZydisMnemonic mnemonic, ZydisRegister to, ZydisRegister from)
{
    if (mnemonic != ZYDIS_MNEMONIC_KMOVQ)
        to = ZYDIS_REGISTER_EAX + number_of(to);
    encode(out, &(ZydisEncoderRequest){.mnemonic = mnemonic,
                                       .operand_count = 2,
                                       .operands = {register_operand(to), register_operand(from)}});
}

void emit_vector_store(CodeWriter *out, ZydisRegister vector, MemoryOperand memory)
{
    int size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, vector) / 8;
    bool needs_evex = size == 64 || ZydisRegisterGetId(vector) >= 16;
    ZydisEncoderRequest request = {.mnemonic = ZYDIS_MNEMONIC_VMOVUPS};
    request.operands[request.operand_count++] = (ZydisEncoderOperand){
        .type = ZYDIS_OPERAND_TYPE_MEMORY,
        .mem = {.base = memory.base, .displacement = memory.displacement, .size = size},
    };
    if (needs_evex)
        request.operands[request.operand_count++] = register_operand(ZYDIS_REGISTER_K0);
    request.operands[request.operand_count++] = register_operand(vector);
    encode(out, &request);
}

uint8_t *emit_jump(CodeWriter *out)
{
    EMIT(out, OPCODE_JUMP, 0, 0, 0, 0);
    return out->at - 4;
}

void emit_aim(uint8_t *distance, const void *target)
{
    int32_t value = (const uint8_t *)target - (distance + sizeof value);
    memcpy(distance, &value, sizeof value);
}

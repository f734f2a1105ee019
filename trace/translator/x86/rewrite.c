/* A translation is the block's own instructions, with the stores of record.c between them:
 *
 *     read ahead of the cursor, which faults in the guard page before anything has changed
 *     store the id and the shown registers
 *     if the block uses r11 or r10, hand it back and borrow one that it does not use
 *     the instructions; a call pushes the program's own return address
 *     undo the borrowing, and advance the cursor
 *     jump
 *
 * A computed jump goes through a table, by the target's low bits, to a chain of landing pads. Each
 * pad compares the target with its own address. Neither the flags nor the stack are touched. */
#include "trace/translator/x86/rewrite.h"

#include "trace/translator/x86/record.h"

#include <string.h>

#define RCX ZYDIS_REGISTER_RCX
#define CURSOR ZYDIS_REGISTER_R11
#define SCRATCH ZYDIS_REGISTER_R10

enum { OPCODE_JRCXZ = 0xe3 };

static const ZydisRegister held_registers[ROLE_COUNT] = {CURSOR, SCRATCH};

struct Rewriter {
    SharedMemory *shared;
    Scanner scanner;
    RecordWriter writer;
    TraceBlock block;
    ZydisRegister roles[ROLE_COUNT];
};

Rewriter *rewriter_new(SharedMemory *shared, ShownRegisters shown, void *context)
{
    Rewriter *rewriter = g_new0(Rewriter, 1);
    rewriter->shared = shared;
    scanner_init(&rewriter->scanner, shown, context);
    rewriter->writer.shared = shared;
    rewriter->writer.scanner = &rewriter->scanner;
    rewriter->writer.block = &rewriter->block;
    return rewriter;
}

void rewriter_free(Rewriter *rewriter)
{
    g_free(rewriter);
}

const TraceBlock *rewriter_scan(Rewriter *rewriter, CodeSpan code)
{
    return scanner_scan(&rewriter->scanner, code, &rewriter->block) ? &rewriter->block : NULL;
}

static void check_bytes(Rewriter *rewriter, CodeWriter *out)
{
    const TraceBlock *block = &rewriter->block;
    int width = block->length < 4 ? 1 : 4;
    emit_move(out, STORE, RCX, SHARED(&rewriter->shared->rcx));
    emit_constant(out, SCRATCH, block->address);
    for (int next = 0; next < block->length; next += width) {
        int position = MIN(next, block->length - width);
        uint32_t expected = 0;
        memcpy(&expected, block->code + position, width);
        emit_move(out, width == 1 ? LOAD_8 : LOAD_32, RCX, BASED(SCRATCH, position));
        emit_move(out, LOAD_ADDRESS_32, RCX, BASED(RCX, -expected));
        EMIT(out, OPCODE_JRCXZ, 1, OPCODE_TRAP);
    }
    emit_move(out, LOAD, RCX, SHARED(&rewriter->shared->rcx));
}

static void borrow_registers(Rewriter *rewriter, CodeWriter *out)
{
    const uint64_t *bit_of = rewriter->scanner.bit_of;
    uint64_t used = rewriter->block.reads | rewriter->block.writes;
    uint16_t spare = ~(used | bit_of[ZYDIS_REGISTER_RSP] | bit_of[CURSOR] | bit_of[SCRATCH]);
    for (RegisterRole role = 0; role < ROLE_COUNT; role++) {
        ZydisRegister held = rewriter->roles[role] = held_registers[role];
        if (!(used & bit_of[held]))
            continue;
        ZydisRegister borrowed = rewriter->scanner.general[g_bit_nth_msf(spare, -1)];
        spare &= ~bit_of[borrowed];
        rewriter->roles[role] = borrowed;
        emit_move(out, STORE, borrowed, SHARED(&rewriter->shared->borrowed[role]));
        if (role == ROLE_CURSOR)
            emit_copy(out, borrowed, held);
        emit_move(out, LOAD, held, SHARED(&rewriter->shared->held[role]));
    }
    rewriter->writer.cursor = rewriter->roles[ROLE_CURSOR];
    rewriter->writer.scratch = rewriter->roles[ROLE_SCRATCH];
}

static void finish_record(Rewriter *rewriter, CodeWriter *out)
{
    const TraceBlock *block = &rewriter->block;
    for (RegisterRole role = 0; role < ROLE_COUNT; role++) {
        ZydisRegister held = held_registers[role], borrowed = rewriter->roles[role];
        if (block->writes & rewriter->scanner.bit_of[held])
            emit_move(out, STORE, held, SHARED(&rewriter->shared->held[role]));
        if (role == ROLE_CURSOR)
            emit_move(out, LOAD_ADDRESS, held,
                      BASED(borrowed, block->word_count * sizeof(uint64_t)));
        if (borrowed != held)
            emit_move(out, LOAD, borrowed, SHARED(&rewriter->shared->borrowed[role]));
    }
}

/* Has ModRM's base field name one of the first eight registers. */
static void clear_base_extension(const ZydisDecodedInstruction *info, uint8_t *bytes)
{
    enum { REX_B = 0x01, INVERTED_B = 0x20 };
    if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        bytes[info->raw.evex.offset + 1] |= INVERTED_B;
    else if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP)
        bytes[info->raw.xop.offset + 1] |= INVERTED_B;
    else if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX)
        bytes[info->raw.vex.offset + 1] |= info->raw.vex.size == 3 ? INVERTED_B : 0;
    else if (info->attributes & ZYDIS_ATTRIB_HAS_REX)
        bytes[info->raw.rex.offset] &= ~REX_B;
}

/* The cache may be out of reach of the data, so a register takes the place of rip. */
static void copy_relative(Rewriter *rewriter, CodeWriter *out, const Scanned *scanned,
                          const uint8_t *bytes)
{
    enum { MODRM_REGISTER_FIELD = 0x38, MODRM_DISPLACED_32 = 0x80 };
    const ZydisDecodedInstruction *info = &scanned->info;
    const uint64_t *bit_of = rewriter->scanner.bit_of;
    uint64_t address;
    scanned_fixed_address(scanned, scanned->relative, &address);
    if (info->mnemonic == ZYDIS_MNEMONIC_LEA && info->operand_width == 64) {
        emit_constant(out, scanned->operands[0].reg.value, address);
        return;
    }
    uint64_t taken = scanned->reads | scanned->writes | bit_of[ZYDIS_REGISTER_RSP] |
                     bit_of[rewriter->roles[ROLE_CURSOR]];
    ZydisRegister base = ZYDIS_REGISTER_RDI;
    while (taken & bit_of[base])
        base--;
    emit_copy(out, rewriter->roles[ROLE_SCRATCH], base);
    emit_constant(out, base, address);
    uint8_t *copy = out->at, *modrm = copy + info->raw.modrm.offset;
    emit_bytes(out, bytes, info->length);
    clear_base_extension(info, copy);
    *modrm = MODRM_DISPLACED_32 | (*modrm & MODRM_REGISTER_FIELD) | (base - ZYDIS_REGISTER_RAX);
    memset(copy + info->raw.disp.offset, 0, sizeof(uint32_t));
    emit_copy(out, base, rewriter->roles[ROLE_SCRATCH]);
}

static void save_target(Rewriter *rewriter, CodeWriter *out, const Scanned *scanned)
{
    const ZydisDecodedOperand *operand = &scanned->operands[0];
    ZydisRegister target = rewriter->roles[ROLE_SCRATCH];
    uint64_t fixed;
    if (scanned->transfer == TRANSFER_RETURN) {
        emit_pop(out, target);
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            emit_move(out, LOAD_ADDRESS, ZYDIS_REGISTER_RSP,
                      BASED(ZYDIS_REGISTER_RSP, (uint16_t)operand->imm.value.u));
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        target = operand->reg.value;
    } else if (scanned_fixed_address(scanned, operand, &fixed)) {
        emit_constant(out, target, fixed);
        emit_move(out, LOAD, target,
                  (MemoryOperand){.segment = segment_of(operand), .base = target});
    } else {
        emit_move(out, LOAD, target, memory_of(operand));
    }
    emit_move(out, STORE, target, SHARED(&rewriter->shared->target));
}

/* All that an instruction does, but for going elsewhere. */
static void write_effects(Rewriter *rewriter, CodeWriter *out, const Scanned *scanned)
{
    const TraceBlock *block = &rewriter->block;
    const uint8_t *bytes = block->code + (scanned->address - block->address);
    if (scanned->transfer == TRANSFER_NONE) {
        if (scanned->relative)
            copy_relative(rewriter, out, scanned, bytes);
        else
            emit_bytes(out, bytes, scanned->info.length);
        return;
    }
    if (block->exit != LEAVES_PLAINLY && !scanned->info.raw.imm[0].is_relative)
        save_target(rewriter, out, scanned);
    if (scanned->transfer == TRANSFER_CALL) {
        emit_constant(out, rewriter->roles[ROLE_SCRATCH], block->address + block->length);
        emit_push(out, rewriter->roles[ROLE_SCRATCH]);
    }
    if (scanned->info.mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        emit_constant(out, ZYDIS_REGISTER_RAX, 0); /* aborted, and not worth a retry */
}

static void write_lookup(SharedMemory *shared, CodeWriter *out)
{
    const int32_t table = (int)offsetof(SharedMemory, pads) - (int)offsetof(SharedMemory, code);
    emit_move(out, STORE, RCX, SHARED(&shared->rcx));
    emit_move(out, LOAD_16, RCX, SHARED(&shared->target));
    emit_move(out, LOAD_ADDRESS, SCRATCH, SHARED(shared->code));
    emit_move(out, LOAD_32, RCX,
              (MemoryOperand){.base = SCRATCH, .index = RCX, .scale = 4, .displacement = table});
    emit_move(out, LOAD_ADDRESS, SCRATCH, (MemoryOperand){.base = SCRATCH, .index = RCX});
    emit_jump_to_register(out, SCRATCH);
}

PendingJump rewriter_add_pad(Rewriter *rewriter, CodeWriter *out, uint64_t address)
{
    SharedMemory *shared = rewriter->shared;
    uint32_t *chain = &shared->pads[(uint16_t)address], rest = *chain;
    *chain = out->at - shared->code;
    emit_move(out, LOAD, SCRATCH, SHARED(&shared->target));
    emit_constant(out, RCX, -address);
    emit_move(out, LOAD_ADDRESS, RCX, (MemoryOperand){.base = RCX, .index = SCRATCH});
    EMIT(out, OPCODE_JRCXZ, JUMP_LENGTH);
    emit_aim(emit_jump(out), shared->code + rest);
    emit_move(out, LOAD, RCX, SHARED(&shared->rcx));
    return (PendingJump){emit_jump(out), address};
}

/* Returns the place of the taken edge's distance. */
static uint8_t *write_branch(CodeWriter *out, const ZydisDecodedInstruction *info)
{
    enum { FIRST_LOOP = 0xe0, OPCODE_SHORT_JUMP = 0xeb, NEAR_BRANCH = 0x80, CONDITION = 0x0f };
    if (info->opcode < FIRST_LOOP) {
        EMIT(out, 0x0f, NEAR_BRANCH | (info->opcode & CONDITION), 0, 0, 0, 0);
        return out->at - 4;
    }
    /* loop and jrcxz have no long form. */
    if (info->address_width == 32)
        EMIT(out, 0x67);
    EMIT(out, info->opcode, 2, OPCODE_SHORT_JUMP, JUMP_LENGTH);
    return emit_jump(out);
}

static void write_exit(Rewriter *rewriter, CodeWriter *out, const Scanned *last, Rewritten *result)
{
    const TraceBlock *block = &rewriter->block;
    SharedMemory *shared = rewriter->shared;
    if (last->transfer == TRANSFER_SYSTEM_CALL) {
        /* It overwrites r11, so with r10 back every register is the program's. The host gets a
         * stop after each one. */
        emit_move(out, STORE, CURSOR, SHARED(&shared->cursor));
        emit_move(out, LOAD, SCRATCH, SHARED(&shared->held[ROLE_SCRATCH]));
        EMIT(out, 0x0f, 0x05, 0x0f, 0x0b); /* syscall; ud2 */
    } else if (last->transfer == TRANSFER_NONE || last->transfer == TRANSFER_BRANCH) {
        if (last->transfer == TRANSFER_BRANCH)
            result->edges[result->edge_count++] =
                (PendingJump){write_branch(out, &last->info), block->target};
        result->edges[result->edge_count++] =
            (PendingJump){emit_jump(out), block->address + block->length};
    } else if (last->info.raw.imm[0].is_relative) {
        result->edges[result->edge_count++] = (PendingJump){emit_jump(out), block->target};
    } else {
        write_lookup(shared, out);
    }
}

Rewritten rewriter_write(Rewriter *rewriter, CodeWriter *out, uint32_t id, bool may_change)
{
    RecordWriter *writer = &rewriter->writer;
    Rewritten result = {.entry = out->at};
    emit_move(out, LOAD_32, SCRATCH, BASED(CURSOR, MAX_RECORD_WORDS * sizeof(uint64_t)));
    if (may_change)
        check_bytes(rewriter, out);
    writer->out = out;
    writer->id = id;
    writer->cursor = CURSOR;
    writer->scratch = SCRATCH;
    record_start(writer);
    borrow_registers(rewriter, out);
    result.body = out->at;
    result.cursor = writer->cursor;
    const Scanned *first = rewriter->scanner.instructions;
    const Scanned *last = first + rewriter->block.instruction_count - 1;
    for (const Scanned *scanned = first; scanned <= last; scanned++) {
        record_before(writer, scanned);
        write_effects(rewriter, out, scanned);
        record_after(writer, scanned);
    }
    finish_record(rewriter, out);
    write_exit(rewriter, out, last, &result);
    return result;
}

void registers_enter(struct user_regs_struct *registers, SharedMemory *shared, uint64_t cursor)
{
    shared->held[ROLE_CURSOR] = registers->r11;
    shared->held[ROLE_SCRATCH] = registers->r10;
    shared->fs_base = registers->fs_base;
    shared->gs_base = registers->gs_base;
    shared->cursor = 0;
    registers->r11 = cursor;
}

void registers_leave(struct user_regs_struct *registers, const SharedMemory *shared)
{
    registers->r11 = shared->held[ROLE_CURSOR];
    registers->r10 = shared->held[ROLE_SCRATCH];
}

uint64_t registers_value(const struct user_regs_struct *registers, ZydisRegister name)
{
    const uint64_t values[] = {registers->rax, registers->rcx, registers->rdx, registers->rbx,
                               registers->rsp, registers->rbp, registers->rsi, registers->rdi,
                               registers->r8,  registers->r9,  registers->r10, registers->r11,
                               registers->r12, registers->r13, registers->r14, registers->r15};
    return values[name - ZYDIS_REGISTER_RAX];
}

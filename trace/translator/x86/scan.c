/* Zydis lists an instruction's operands, the hidden ones too. What it leaves out is added here.
 * A write that keeps part of a location, or that may not happen, also counts as a read. */
#include "trace/translator/x86/scan.h"

#include "trace/translator/x86/shared_memory.h"

#define LOCATION_BIT(location) (UINT64_C(1) << (location))
#define LOCATION_BITS(first, count) ((LOCATION_BIT(count) - 1) << (first))

void scanner_init(Scanner *scanner, ShownRegisters shown, void *context)
{
    scanner->shown = shown;
    scanner->context = context;
    ZydisDecoderInit(&scanner->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&scanner->zydis, ZYDIS_DECODER_MODE_MPX, false);
    Decoder *decoder = decoder_new();
    for (int name = 0; name <= ZYDIS_REGISTER_MAX_VALUE; name++) {
        Location location = decoder_location_of(decoder, name);
        if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MMX)
            location = LOCATION_FLOAT_STACK;
        if (name == ZYDIS_REGISTER_FS)
            location = LOCATION_THREAD_POINTER;
        scanner->bit_of[name] = location == LOCATION_NONE ? 0 : LOCATION_BIT(location);
        if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64)
            scanner->general[location] = name;
    }
    decoder_free(decoder);
}

ZydisRegister segment_of(const ZydisDecodedOperand *operand)
{
    ZydisRegister segment = operand->mem.segment;
    bool has_base = segment == ZYDIS_REGISTER_FS || segment == ZYDIS_REGISTER_GS;
    return has_base ? segment : ZYDIS_REGISTER_NONE;
}

MemoryOperand memory_of(const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    return (MemoryOperand){segment_of(operand), memory->base,       memory->index,
                           memory->scale,       memory->disp.value, NULL};
}

static bool is_relative(const ZydisDecodedOperand *operand)
{
    return operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP;
}

bool scanned_fixed_address(const Scanned *scanned, const ZydisDecodedOperand *operand,
                           uint64_t *address)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index ||
        (operand->mem.base && !is_relative(operand)))
        return false;
    *address = operand->mem.disp.value;
    if (operand->mem.base)
        *address += scanned->address + scanned->info.length;
    if (scanned->info.address_width == 32)
        *address = (uint32_t)*address;
    return true;
}

static uint64_t flag_locations(ZydisAccessedFlagsMask flags)
{
    return (flags & ZYDIS_CPUFLAG_CF ? LOCATION_BIT(LOCATION_CARRY) : 0) |
           (flags & ~ZYDIS_CPUFLAG_CF ? LOCATION_BIT(LOCATION_FLAGS) : 0);
}

static void add_flag_uses(Scanned *scanned, const ZydisDecodedOperand *operand)
{
    const ZydisAccessedFlagsMask arithmetic =
        ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    const ZydisAccessedFlags *flags = scanned->info.cpu_flags;
    ZydisAccessedFlagsMask written =
        flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
    scanned->reads |= flag_locations(flags->tested);
    scanned->writes |= flag_locations(written);
    if (operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE)
        scanned->reads |= flag_locations(written);
    else if ((written & arithmetic) != arithmetic)
        scanned->reads |= flag_locations(written & ~ZYDIS_CPUFLAG_CF);
}

static void add_register_uses(const Scanner *scanner, Scanned *scanned,
                              const ZydisDecodedOperand *operand)
{
    ZydisRegister name = operand->reg.value;
    if (name >= ZYDIS_REGISTER_FLAGS && name <= ZYDIS_REGISTER_RFLAGS)
        add_flag_uses(scanned, operand);
    if (name == ZYDIS_REGISTER_K0 && operand->encoding == ZYDIS_OPERAND_ENCODING_MASK)
        return;
    bool keeps_part =
        (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_R15W) ||
        (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_XMM15 && operand->size < 128 &&
         scanned->info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY);
    if (operand->actions != ZYDIS_OPERAND_ACTION_WRITE || keeps_part)
        scanned->reads |= scanner->bit_of[name];
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        scanned->writes |= scanner->bit_of[name];
}

static void add_unlisted_uses(const Scanner *scanner, Scanned *scanned)
{
    const uint64_t *bit_of = scanner->bit_of;
    const uint64_t float_stack = LOCATION_BIT(LOCATION_FLOAT_STACK);
    const uint64_t saved_state =
        LOCATION_BITS(LOCATION_VECTOR, LOCATION_FLAGS - LOCATION_VECTOR) | float_stack;
    const ZydisDecodedInstruction *info = &scanned->info;
    uint64_t changed = 0;
    if (info->meta.category == ZYDIS_CATEGORY_X87_ALU || info->mnemonic == ZYDIS_MNEMONIC_EMMS)
        changed = float_stack;
    if (info->attributes & ZYDIS_ATTRIB_XMM_STATE_CR)
        scanned->reads |= saved_state;
    if (info->attributes & ZYDIS_ATTRIB_XMM_STATE_CW)
        changed = saved_state;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_VZEROUPPER:
    case ZYDIS_MNEMONIC_VZEROALL:
        changed = LOCATION_BITS(LOCATION_VECTOR, 16);
        break;
    case ZYDIS_MNEMONIC_BSF: /* these keep their result register where the source is zero */
    case ZYDIS_MNEMONIC_BSR:
        changed = bit_of[scanned->operands[0].reg.value];
        break;
    case ZYDIS_MNEMONIC_VP2INTERSECTD: /* these write a pair */
    case ZYDIS_MNEMONIC_VP2INTERSECTQ:
        scanned->writes |= LOCATION_BITS(
            LOCATION_MASK + (scanned->operands[0].reg.value - ZYDIS_REGISTER_K0) / 2 * 2, 2);
        break;
    case ZYDIS_MNEMONIC_XLAT:
        changed = bit_of[ZYDIS_REGISTER_RAX];
        break;
    case ZYDIS_MNEMONIC_SYSCALL:
        changed = bit_of[ZYDIS_REGISTER_RAX];
        scanned->reads |= bit_of[ZYDIS_REGISTER_RDI] | bit_of[ZYDIS_REGISTER_RSI] |
                          bit_of[ZYDIS_REGISTER_RDX] | bit_of[ZYDIS_REGISTER_R10] |
                          bit_of[ZYDIS_REGISTER_R8] | bit_of[ZYDIS_REGISTER_R9];
        break;
    default:
        break;
    }
    scanned->reads |= changed;
    scanned->writes |= changed;
}

static void find_uses(const Scanner *scanner, Scanned *scanned)
{
    const uint64_t *bit_of = scanner->bit_of;
    ZydisInstructionCategory category = scanned->info.meta.category;
    scanned->reads = scanned->writes = 0;
    scanned->relative = NULL;
    if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP)
        return;
    for (int index = 0; index < scanned->info.operand_count; index++) {
        const ZydisDecodedOperand *operand = &scanned->operands[index];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register_uses(scanner, scanned, operand);
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        scanned->reads |=
            bit_of[operand->mem.base] | bit_of[operand->mem.index] | bit_of[operand->mem.segment];
        if (category == ZYDIS_CATEGORY_STRINGOP)
            scanned->writes |= bit_of[operand->mem.base];
        if (is_relative(operand))
            scanned->relative = operand;
    }
    add_unlisted_uses(scanner, scanned);
}

static bool is_inert(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
        return true;
    default:
        return info->mnemonic == ZYDIS_MNEMONIC_LEA || info->mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
    }
}

static bool is_traceable(const ZydisDecodedInstruction *info)
{
    if (info->address_width == 32 &&
        info->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS))
        return false;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_WRFSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
    case ZYDIS_MNEMONIC_CLZERO:
        return false;
    default:
        return info->meta.category != ZYDIS_CATEGORY_INTERRUPT &&
               info->meta.category != ZYDIS_CATEGORY_AMX_TILE &&
               info->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR &&
               info->encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX;
    }
}

static Transfer transfer_of(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_XBEGIN: /* a transaction may always abort at once */
        return TRANSFER_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return TRANSFER_CALL;
    case ZYDIS_MNEMONIC_RET:
        return TRANSFER_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
        return TRANSFER_SYSTEM_CALL;
    default:
        return info->raw.imm[0].is_relative ? TRANSFER_BRANCH : TRANSFER_NONE;
    }
}

static bool decode(const Scanner *scanner, CodeSpan code, size_t position, Scanned *scanned)
{
    ZydisDecoderContext context;
    ZydisDecodedInstruction *info = &scanned->info;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&scanner->zydis, &context, code.bytes + position,
                                                  code.size - position, info)) ||
        !is_traceable(info) ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&scanner->zydis, &context, info, scanned->operands,
                                               info->operand_count)))
        return false;
    scanned->address = code.address + position;
    scanned->transfer = transfer_of(info);
    scanned->is_inert = is_inert(info);
    find_uses(scanner, scanned);
    return true;
}

/* The most that an instruction can add to a record. */
static int word_limit(const Scanned *scanned)
{
    int words = 0;
    for (int index = 0; index < scanned->info.operand_count; index++)
        if (scanned->operands[index].type == ZYDIS_OPERAND_TYPE_MEMORY)
            words += scanned->operands[index].mem.type == ZYDIS_MEMOP_TYPE_VSIB ? 10 : 3;
    return words;
}

static uint64_t slot_of(const Scanned *scanned)
{
    uint64_t slot = 0;
    bool has_target = scanned->transfer == TRANSFER_JUMP || scanned->transfer == TRANSFER_CALL;
    if (has_target && scanned_fixed_address(scanned, &scanned->operands[0], &slot))
        return segment_of(&scanned->operands[0]) ? 0 : slot;
    return 0;
}

static void describe_exit(const Scanned *last, TraceBlock *block)
{
    block->last = last->address;
    block->slot = slot_of(last);
    bool is_direct = last->info.raw.imm[0].is_relative;
    if (is_direct)
        block->target = block->address + block->length + last->info.raw.imm[0].value.u;
    if (last->transfer == TRANSFER_CALL)
        block->exit = LEAVES_BY_CALL;
    else if (last->transfer == TRANSFER_RETURN)
        block->exit = LEAVES_BY_RETURN;
    else if (last->transfer == TRANSFER_JUMP && !is_direct)
        block->exit = LEAVES_BY_POINTER;
}

bool scanner_scan(Scanner *scanner, CodeSpan code, TraceBlock *block)
{
    *block = (TraceBlock){.address = code.address, .code = code.bytes};
    int words = 1 + LOCATION_GENERAL_COUNT + 2; /* the id, the shown registers and the exit's */
    while (block->instruction_count < MAX_BLOCK_INSTRUCTIONS) {
        Scanned *next = &scanner->instructions[block->instruction_count];
        if (!decode(scanner, code, block->length, next))
            break;
        uint16_t used = block->reads | block->writes | next->reads | next->writes |
                        scanner->bit_of[ZYDIS_REGISTER_RSP];
        words += word_limit(next);
        if (__builtin_popcount(used) > LOCATION_GENERAL_COUNT - ROLE_COUNT ||
            words >= MAX_RECORD_WORDS)
            break;
        bool is_first = block->instruction_count == 0;
        uint16_t shown = scanner->shown(scanner->context, next->address, slot_of(next), is_first);
        if (shown && !is_first)
            break;
        block->shown |= shown;
        block->reads |= next->reads;
        block->writes |= next->writes;
        block->length += next->info.length;
        block->instruction_count++;
        if (next->transfer != TRANSFER_NONE)
            break;
    }
    if (block->instruction_count > 0)
        describe_exit(&scanner->instructions[block->instruction_count - 1], block);
    return block->instruction_count > 0;
}

/* Fills the instruction record from Capstone or Zydis. Zydis's names are the common vocabulary. */
#include "static/x86/decode.h"

#include "static/x86/registers.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <glib.h>
#include <string.h>

enum { EVEX_PREFIX = 0x62, RECENT_BITS = 12 };

/* Most instructions in a program are repeats, and comparing bytes is far quicker than decoding. */
typedef struct {
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    Decoded decoded;
} Recent;

struct Decoder {
    csh capstone;
    cs_insn *scratch;
    ZydisDecoder zydis;
    Operand registers[ZYDIS_REGISTER_MAX_VALUE + 1];
    /* Capstone's numbers as Zydis's, or 0 where Zydis must decode. */
    uint16_t mnemonic_of[X86_INS_ENDING];
    uint16_t register_of[X86_REG_ENDING];
    Recent recent[1 << RECENT_BITS];
};

static uint8_t location_of(ZydisRegister name)
{
    static const uint8_t by_encoding[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                          R8,  R9,  R10, R11, R12, R13, R14, R15};
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        return by_encoding[ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
                           ZYDIS_REGISTER_RAX];
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
        return LOCATION_VECTOR + ZydisRegisterGetId(name);
    case ZYDIS_REGCLASS_MASK:
        return LOCATION_MASK + ZydisRegisterGetId(name);
    case ZYDIS_REGCLASS_X87:
        return LOCATION_FLOAT_STACK;
    default:
        return LOCATION_NONE;
    }
}

static void map_registers(Decoder *decoder)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (int name = 0; name <= ZYDIS_REGISTER_MAX_VALUE; name++) {
        bool is_mask = ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK;
        decoder->registers[name] = (Operand){
            .kind = OPERAND_REGISTER,
            .location = location_of(name),
            .high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH,
            .size = is_mask ? 8 : ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8,
        };
        g_hash_table_insert(by_name, (char *)ZydisRegisterGetString(name), GINT_TO_POINTER(name));
    }
    for (int id = 1; id < X86_REG_ENDING; id++) {
        const char *name = cs_reg_name(decoder->capstone, id);
        decoder->register_of[id] = name ? GPOINTER_TO_INT(g_hash_table_lookup(by_name, name)) : 0;
    }
}

#define RENAMED_CONDITION(theirs, ours)                                                           \
    {X86_INS_J##theirs, ZYDIS_MNEMONIC_J##ours}, {X86_INS_SET##theirs, ZYDIS_MNEMONIC_SET##ours}, \
    {                                                                                             \
        X86_INS_CMOV##theirs, ZYDIS_MNEMONIC_CMOV##ours                                           \
    }

static void map_mnemonics(Decoder *decoder)
{
    static const uint16_t renamed[][2] = {
        RENAMED_CONDITION(E, Z),
        RENAMED_CONDITION(NE, NZ),
        RENAMED_CONDITION(A, NBE),
        RENAMED_CONDITION(AE, NB),
        RENAMED_CONDITION(G, NLE),
        RENAMED_CONDITION(GE, NL),
        {X86_INS_MOVABS, ZYDIS_MNEMONIC_MOV},
    };
    /* Capstone takes other instructions for these, or misreports their operands. */
    static const uint16_t distrusted[] = {
        X86_INS_CMPSS,
        X86_INS_CMPSD,
        X86_INS_CMPPS,
        X86_INS_CMPPD,
        X86_INS_VCMPSS,
        X86_INS_VCMPSD,
        X86_INS_VCMPPS,
        X86_INS_VCMPPD,
        X86_INS_XCHG,
        X86_INS_MOVMSKPS,
        X86_INS_MOVMSKPD,
        X86_INS_LFENCE,
        X86_INS_MFENCE,
        X86_INS_RDRAND,
        X86_INS_RDSEED,
        X86_INS_UD0,
        X86_INS_BSF,
        X86_INS_BSR,
        X86_INS_MOVBE,
        X86_INS_VPERMILPS,
        X86_INS_VPERMILPD,
#if CS_API_MAJOR >= 5
        X86_INS_UD1,
        X86_INS_RDPKRU,
        X86_INS_WRPKRU,
#endif
    };
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (int name = 1; name <= ZYDIS_MNEMONIC_MAX_VALUE; name++)
        g_hash_table_insert(by_name, (char *)ZydisMnemonicGetString(name), GINT_TO_POINTER(name));
    for (int id = 1; id < X86_INS_ENDING; id++) {
        const char *name = cs_insn_name(decoder->capstone, id);
        /* It misreports the memory operands of the x87 and of gathers. */
        if (name && name[0] != 'f' && !strstr(name, "gather"))
            decoder->mnemonic_of[id] = GPOINTER_TO_INT(g_hash_table_lookup(by_name, name));
    }
    for (size_t index = 0; index < G_N_ELEMENTS(renamed); index++)
        decoder->mnemonic_of[renamed[index][0]] = renamed[index][1];
    for (size_t index = 0; index < G_N_ELEMENTS(distrusted); index++)
        decoder->mnemonic_of[distrusted[index]] = ZYDIS_MNEMONIC_INVALID;
}

Decoder *decoder_new(void)
{
    Decoder *decoder = g_new0(Decoder, 1);
    cs_err status = cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone);
    if (status != CS_ERR_OK)
        g_error("Capstone cannot decode x86-64: %s", cs_strerror(status));
    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->scratch = cs_malloc(decoder->capstone);
    ZydisDecoderInit(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    map_registers(decoder);
    map_mnemonics(decoder);
    return decoder;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->scratch, 1);
    cs_close(&decoder->capstone);
    g_free(decoder);
}

Location decoder_location_of(const Decoder *decoder, ZydisRegister name)
{
    return decoder->registers[name].location;
}

static void add_register(const Decoder *decoder, Decoded *decoded, ZydisRegister name)
{
    decoded->operands[decoded->operand_count++] = decoder->registers[name];
    decoded->exotic |= decoder->registers[name].location == LOCATION_NONE;
}

static void add_immediate(Decoded *decoded, int64_t value)
{
    decoded->operands[decoded->operand_count++] =
        (Operand){.kind = OPERAND_IMMEDIATE, .immediate = value};
}

static void add_memory(const Decoder *decoder, Decoded *decoded, CodeSpan code,
                       const ZydisDecodedOperandMem *memory, int size)
{
    bool in_image = memory->base == ZYDIS_REGISTER_RIP;
    uint64_t origin = in_image ? code.address + decoded->length : 0;
    decoded->operands[decoded->operand_count++] = (Operand){.kind = OPERAND_MEMORY, .size = size};
    decoded->address.base = decoder->registers[memory->base].location;
    decoded->address.index = decoder->registers[memory->index].location;
    decoded->address.index_size = decoder->registers[memory->index].size;
    decoded->address.scale = memory->scale;
    decoded->address.in_image = in_image;
    decoded->address.thread_local = memory->segment == ZYDIS_REGISTER_FS;
    decoded->address.displacement = (int64_t)(origin + (uint64_t)memory->disp.value);
    decoded->exotic |= memory->segment == ZYDIS_REGISTER_GS || memory->base == ZYDIS_REGISTER_EIP;
}

static bool is_evex(CodeSpan code)
{
    static const uint8_t allowed_prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x67};
    size_t at = 0;
    while (at < MIN(code.size, ZYDIS_MAX_INSTRUCTION_LENGTH) &&
           memchr(allowed_prefixes, code.bytes[at], sizeof allowed_prefixes))
        at++;
    return at < code.size && code.bytes[at] == EVEX_PREFIX;
}

static bool add_capstone_operand(const Decoder *decoder, Decoded *decoded, CodeSpan code,
                                 const cs_x86_op *operand)
{
    if (operand->type == X86_OP_REG) {
        add_register(decoder, decoded, decoder->register_of[operand->reg]);
    } else if (operand->type == X86_OP_IMM) {
        add_immediate(decoded, operand->imm);
    } else {
        ZydisDecodedOperandMem memory = {
            .segment = decoder->register_of[operand->mem.segment],
            .base = decoder->register_of[operand->mem.base],
            .index = decoder->register_of[operand->mem.index],
            .scale = operand->mem.scale,
            .disp.value = operand->mem.disp,
        };
        add_memory(decoder, decoded, code, &memory, operand->size);
    }
    return !decoded->exotic;
}

/* Comparisons with a predicate, operand sizes that no compiler asks for, far branches, and hints
 * that are newer than Capstone. */
static bool is_misdecoded(const cs_insn *instruction)
{
    enum { REX_WIDE = 0x08, INDIRECT_OPCODE = 0xff, FAR_MODRM = 0x08, PREFETCH_OPCODE = 0x18 };
    const cs_x86 *detail = &instruction->detail->x86;
    bool branches = instruction->id == X86_INS_JMP || instruction->id == X86_INS_CALL;
    bool moves_control_or_stack = detail->op_count == 0 || detail->operands[0].type == X86_OP_IMM ||
                                  instruction->id == X86_INS_PUSH ||
                                  instruction->id == X86_INS_POP || branches;
    return detail->sse_cc || detail->avx_cc || detail->xop_cc ||
           (detail->prefix[2] == X86_PREFIX_OPSIZE && moves_control_or_stack) ||
           (branches && detail->opcode[0] == INDIRECT_OPCODE && (detail->modrm & FAR_MODRM)) ||
           (instruction->id == X86_INS_NOP && detail->opcode[1] == PREFETCH_OPCODE) ||
           (instruction->id == X86_INS_MOVSXD && !(detail->rex & REX_WIDE));
}

static bool decode_with_capstone(Decoder *decoder, CodeSpan code, Decoded *decoded)
{
    CodeSpan rest = code;
    if (!cs_disasm_iter(decoder->capstone, &rest.bytes, &rest.size, &rest.address,
                        decoder->scratch))
        return false;
    const cs_x86 *detail = &decoder->scratch->detail->x86;
    if (is_misdecoded(decoder->scratch) || decoder->scratch->id >= X86_INS_ENDING ||
        detail->op_count > DECODED_MAX_OPERANDS)
        return false;
    *decoded = (Decoded){
        .mnemonic = decoder->mnemonic_of[decoder->scratch->id],
        .length = decoder->scratch->size,
        .address.size = detail->addr_size,
        .mask = LOCATION_NONE,
        .locked = detail->prefix[0] == X86_PREFIX_LOCK,
        .repeated = detail->prefix[0] == X86_PREFIX_REP || detail->prefix[0] == X86_PREFIX_REPNE,
    };
    for (int index = 0; index < detail->op_count; index++)
        if (!add_capstone_operand(decoder, decoded, code, &detail->operands[index]))
            return false;
    return decoded->mnemonic != ZYDIS_MNEMONIC_INVALID;
}

static void add_zydis_operand(const Decoder *decoder, Decoded *decoded, CodeSpan code,
                              const ZydisDecodedOperand *operand)
{
    if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK) {
        if (operand->reg.value != ZYDIS_REGISTER_K0)
            decoded->mask = decoder->registers[operand->reg.value].location;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        add_register(decoder, decoded, operand->reg.value);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        uint64_t origin = operand->imm.is_relative ? code.address + decoded->length : 0;
        add_immediate(decoded, (int64_t)(origin + operand->imm.value.u));
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        add_memory(decoder, decoded, code, &operand->mem, operand->size / 8);
    } else {
        decoded->exotic = true;
    }
}

bool decoder_decode_with_zydis(const Decoder *decoder, CodeSpan code, Decoded *decoded)
{
    ZydisDecoderContext context;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT_VISIBLE];
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder->zydis, &context, code.bytes, code.size,
                                                  &instruction)) ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder->zydis, &context, &instruction, operands,
                                               instruction.operand_count_visible)))
        return false;
    bool moves_stack = instruction.mnemonic == ZYDIS_MNEMONIC_PUSH ||
                       instruction.mnemonic == ZYDIS_MNEMONIC_POP ||
                       instruction.mnemonic == ZYDIS_MNEMONIC_LEAVE;
    *decoded = (Decoded){
        .mnemonic = instruction.mnemonic,
        .length = instruction.length,
        .address.size = instruction.address_width / 8,
        .mask = LOCATION_NONE,
        .zeroing = instruction.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING,
        .broadcast = instruction.avx.broadcast.mode && !instruction.avx.broadcast.is_static,
        .locked = instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK,
        .repeated = instruction.attributes &
                    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
        .exotic = instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
                  instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
                  (moves_stack && instruction.operand_width != 64),
    };
    for (int index = 0; index < instruction.operand_count_visible; index++)
        add_zydis_operand(decoder, decoded, code, &operands[index]);
    return true;
}

/* The length is not known yet, so the first few bytes choose the entry. */
static Recent *recent_entry(Decoder *decoder, CodeSpan code)
{
    const uint32_t golden_ratio = 0x9e3779b1;
    uint32_t start = 0;
    memcpy(&start, code.bytes, MIN(code.size, sizeof start));
    return &decoder->recent[start * golden_ratio >> (32 - RECENT_BITS)];
}

bool decoder_decode(Decoder *decoder, CodeSpan code, Decoded *decoded)
{
    Recent *recent = recent_entry(decoder, code);
    size_t length = recent->decoded.length;
    if (length > 0 && length <= code.size && memcmp(recent->bytes, code.bytes, length) == 0) {
        *decoded = recent->decoded;
        return true;
    }
    if ((is_evex(code) || !decode_with_capstone(decoder, code, decoded)) &&
        !decoder_decode_with_zydis(decoder, code, decoded))
        return false;
    bool may_branch = decoded->operands[0].kind == OPERAND_IMMEDIATE;
    bool depends_on_address = may_branch || decoded->address.in_image;
    if (!depends_on_address && decoded->length <= sizeof recent->bytes) {
        memcpy(recent->bytes, code.bytes, decoded->length);
        recent->decoded = *decoded;
    }
    return true;
}

char *lifter_text(CodeSpan code)
{
    ZydisDisassembledInstruction instruction;
    if (ZYAN_FAILED(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, code.address, code.bytes,
                                          code.size, &instruction)))
        return g_strdup("(not an instruction)");
    return g_ascii_strdown(instruction.text, -1);
}

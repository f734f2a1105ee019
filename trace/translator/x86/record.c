/* An address is a sum of registers and a displacement. Only the sum is stored, and only once while
 * its registers stay the same or move by constants, so a block's stack slots take one word. An
 * irregular access has words of its own. */
#include "trace/translator/x86/record.h"

#include "trace/translator/x86/shape.h"

static MemoryOperand word_at(const RecordWriter *writer, int word)
{
    return BASED(writer->cursor, word * sizeof(uint64_t));
}

static int store_word(RecordWriter *writer, ZydisRegister value)
{
    emit_move(writer->out, STORE, value, word_at(writer, writer->block->word_count));
    return writer->block->word_count++;
}

/* Returns the register that then has the linear address. */
static ZydisRegister compute_address(RecordWriter *writer, MemoryOperand memory)
{
    ZydisRegister scratch = writer->scratch, segment = memory.segment;
    bool is_wide = memory.base >= ZYDIS_REGISTER_RAX;
    if (is_wide && !segment && !memory.index && !memory.displacement)
        return memory.base;
    memory.segment = ZYDIS_REGISTER_NONE;
    if (!segment) {
        emit_move(writer->out, LOAD_ADDRESS, scratch, memory);
        return scratch;
    }
    SharedMemory *shared = writer->shared;
    emit_move(writer->out, LOAD, scratch,
              SHARED(segment == ZYDIS_REGISTER_FS ? &shared->fs_base : &shared->gs_base));
    if (memory.base)
        emit_move(writer->out, LOAD_ADDRESS, scratch,
                  (MemoryOperand){.base = memory.base, .index = scratch});
    memory.base = scratch;
    if (memory.index || memory.displacement)
        emit_move(writer->out, LOAD_ADDRESS, scratch, memory);
    return scratch;
}

static RecordedSum *sum_of(RecordWriter *writer, MemoryOperand memory)
{
    for (RecordedSum *sum = writer->sums; sum < writer->sums + writer->sum_count; sum++)
        if (sum->base == memory.base && sum->index == memory.index && sum->scale == memory.scale &&
            sum->segment == memory.segment)
            return sum;
    memory.displacement = 0;
    int word = store_word(writer, compute_address(writer, memory));
    /* This may become the stack word, which a return's result follows. */
    if (memory.base == ZYDIS_REGISTER_RSP && !memory.index &&
        writer->block->exit == LEAVES_BY_RETURN)
        writer->block->word_count++;
    RecordedSum *sum = &writer->sums[writer->sum_count++];
    *sum = (RecordedSum){memory.segment, memory.base, memory.index, memory.scale, word, 0};
    return sum;
}

/* Stores the whole address in a new word, and returns the register that has it. */
static ZydisRegister store_address(RecordWriter *writer, const Scanned *scanned,
                                   const ZydisDecodedOperand *operand, TraceAccess *access)
{
    MemoryOperand memory = memory_of(operand);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        memory = (MemoryOperand){memory.segment, memory.base, .displacement = memory.displacement};
    ZydisRegister address = writer->scratch;
    uint64_t fixed;
    if (operand == scanned->relative && scanned_fixed_address(scanned, operand, &fixed))
        emit_constant(writer->out, address, fixed);
    else
        address = compute_address(writer, memory);
    access->word = store_word(writer, address);
    return address;
}

static void set_shape(TraceAccess *access, AccessShape shape, int lanes, int elements)
{
    access->flags |= TOUCH_IS_IRREGULAR;
    access->shape[SHAPE_KIND] = shape;
    access->shape[SHAPE_LANES] = lanes;
    access->shape[SHAPE_ELEMENTS] = elements;
}

/* The mask is a mask register, or the sign bits of a vector's elements. */
static void store_mask(RecordWriter *writer, ZydisRegister mask, int lanes, int element_size)
{
    ZydisMnemonic copy = element_size == 8   ? ZYDIS_MNEMONIC_VMOVMSKPD
                         : element_size == 4 ? ZYDIS_MNEMONIC_VMOVMSKPS
                                             : ZYDIS_MNEMONIC_PMOVMSKB;
    if (ZydisRegisterGetClass(mask) == ZYDIS_REGCLASS_MASK)
        copy = lanes > 16 ? ZYDIS_MNEMONIC_KMOVQ : ZYDIS_MNEMONIC_KMOVW;
    emit_mask_copy(writer->out, copy, writer->scratch, mask);
    store_word(writer, writer->scratch);
}

static int size_of(ZydisRegister name)
{
    return ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8;
}

static void record_indexed(RecordWriter *writer, const Scanned *scanned,
                           const ZydisDecodedOperand *operand, TraceAccess *access)
{
    const ZydisDecodedInstruction *info = &scanned->info;
    bool is_evex = info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX, is_wide = info->opcode & 1;
    access->size = (is_evex ? info->raw.evex.W : info->raw.vex.W) ? 8 : 4;
    int lanes = info->avx.vector_length / 8 / MAX(access->size, is_wide ? 8 : 4);
    set_shape(access, is_wide ? SHAPE_INDEXED_64 : SHAPE_INDEXED_32, lanes, operand->mem.scale);
    store_address(writer, scanned, operand, access);
    store_mask(writer, is_evex ? info->avx.mask.reg : scanned->operands[2].reg.value, lanes,
               access->size);
    emit_vector_store(writer->out, operand->mem.index, word_at(writer, writer->block->word_count));
    writer->block->word_count += size_of(operand->mem.index) / sizeof(uint64_t);
}

/* Permutations and the like load their whole operand, whatever the mask. */
static bool loads_every_lane(const ZydisDecodedInstruction *info)
{
    switch (info->meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1NF:
    case ZYDIS_EXCEPTION_CLASS_E2NF:
    case ZYDIS_EXCEPTION_CLASS_E3NF:
    case ZYDIS_EXCEPTION_CLASS_E4NF:
    case ZYDIS_EXCEPTION_CLASS_E5NF:
    case ZYDIS_EXCEPTION_CLASS_E6NF:
    case ZYDIS_EXCEPTION_CLASS_E9NF:
    case ZYDIS_EXCEPTION_CLASS_E10NF:
    case ZYDIS_EXCEPTION_CLASS_E11NF:
        return true;
    default: /* Zydis has these in the wrong class */
        return info->mnemonic == ZYDIS_MNEMONIC_VDBPSADBW ||
               info->mnemonic == ZYDIS_MNEMONIC_VCVTNE2PS2BF16 ||
               info->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEQB ||
               info->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEINVQB;
    }
}

/* Gives a masked access its shape, and returns the mask. None for any other access. */
static ZydisRegister find_mask(const Scanned *scanned, const ZydisDecodedOperand *operand,
                               TraceAccess *access)
{
    static const uint8_t broadcast_lanes[ZYDIS_BROADCAST_MODE_MAX_VALUE + 1] = {
        0, 2, 4, 8, 16, 32, 64, 4, 8, 16, 8, 16, 16};
    const ZydisDecodedInstruction *info = &scanned->info;
    int elements = operand->element_count;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        set_shape(access, SHAPE_MASKED, access->size, access->size);
        return scanned->operands[1].reg.value;
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        set_shape(access, SHAPE_MASKED, elements, elements);
        return scanned->operands[1].reg.value;
    default:
        break;
    }
    if (info->avx.mask.reg <= ZYDIS_REGISTER_K0 ||
        (!(access->flags & TOUCH_WRITES) && loads_every_lane(info)))
        return ZYDIS_REGISTER_NONE;
    /* A dot product has several elements in each lane. */
    const ZydisDecodedOperand *result = &scanned->operands[0];
    if (result->element_count > 1)
        elements = MIN(elements, result->element_count);
    bool is_packed = info->meta.category == ZYDIS_CATEGORY_COMPRESS ||
                     info->meta.category == ZYDIS_CATEGORY_EXPAND;
    set_shape(access, is_packed ? SHAPE_COMPRESSED : SHAPE_MASKED,
              MAX(elements, broadcast_lanes[info->avx.broadcast.mode]), elements);
    return info->avx.mask.reg;
}

static void record_state(RecordWriter *writer, const Scanned *scanned,
                         const ZydisDecodedOperand *operand, TraceAccess *access)
{
    enum { LAYOUT_OFFSET = 520 };
    ZydisMnemonic mnemonic = scanned->info.mnemonic;
    bool compacts = mnemonic == ZYDIS_MNEMONIC_XSAVEC || mnemonic == ZYDIS_MNEMONIC_XSAVEC64;
    set_shape(access, compacts ? SHAPE_COMPACTED_STATE : SHAPE_SAVED_STATE, 0, 0);
    ZydisRegister area = store_address(writer, scanned, operand, access);
    store_word(writer, ZYDIS_REGISTER_RAX);
    if (access->flags & TOUCH_WRITES)
        emit_constant(writer->out, writer->scratch, 0);
    else
        emit_move(writer->out, LOAD, writer->scratch, BASED(area, LAYOUT_OFFSET));
    store_word(writer, writer->scratch);
}

static bool is_repeated(const Scanned *scanned)
{
    return scanned->info.attributes &
           (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

static bool is_bit_string(const Scanned *scanned)
{
    ZydisMnemonic mnemonic = scanned->info.mnemonic;
    return (mnemonic == ZYDIS_MNEMONIC_BT || mnemonic == ZYDIS_MNEMONIC_BTC ||
            mnemonic == ZYDIS_MNEMONIC_BTR || mnemonic == ZYDIS_MNEMONIC_BTS) &&
           scanned->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* False for an access that needs only its address. */
static bool record_irregular(RecordWriter *writer, const Scanned *scanned,
                             const ZydisDecodedOperand *operand, TraceAccess *access)
{
    ZydisInstructionCategory category = scanned->info.meta.category;
    ZydisRegister mask;
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        record_indexed(writer, scanned, operand, access);
    } else if ((mask = find_mask(scanned, operand, access))) {
        store_address(writer, scanned, operand, access);
        store_mask(writer, mask, access->shape[SHAPE_LANES],
                   access->size / access->shape[SHAPE_ELEMENTS]);
    } else if (is_repeated(scanned)) {
        set_shape(access, SHAPE_REPEATED, 0, 0);
        store_address(writer, scanned, operand, access);
        writer->block->word_count++;
    } else if (is_bit_string(scanned)) {
        set_shape(access, SHAPE_BIT_STRING, 0, 0);
        store_address(writer, scanned, operand, access);
        store_word(writer, ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
                                                            scanned->operands[1].reg.value));
    } else if (category == ZYDIS_CATEGORY_XSAVE || category == ZYDIS_CATEGORY_XSAVEOPT) {
        record_state(writer, scanned, operand, access);
    } else {
        return false;
    }
    return true;
}

static TraceAccess *add_access(RecordWriter *writer, const Scanned *scanned, int flags, int size)
{
    TraceAccess *access = &writer->accesses[writer->block->access_count++];
    *access = (TraceAccess){
        .size = size,
        .flags = flags,
        .instruction = scanned - writer->scanner->instructions,
        .position = scanned->address - writer->block->address,
    };
    return access;
}

static bool is_frame_register(ZydisRegister name)
{
    return name == ZYDIS_REGISTER_RSP || name == ZYDIS_REGISTER_RBP;
}

static void locate_by_sum(RecordWriter *writer, MemoryOperand memory, TraceAccess *access)
{
    const RecordedSum *sum = sum_of(writer, memory);
    access->word = sum->word;
    access->offset = sum->drift + memory.displacement;
    if (is_frame_register(memory.base) && !memory.index && !memory.segment)
        access->flags |= TOUCH_IS_SLOT;
}

static void record_operand(RecordWriter *writer, const Scanned *scanned,
                           const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *info = &scanned->info;
    bool is_atomic =
        (info->attributes & ZYDIS_ATTRIB_HAS_LOCK) || info->mnemonic == ZYDIS_MNEMONIC_XCHG;
    int flags = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? TOUCH_READS : 0) |
                (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? TOUCH_WRITES : 0) |
                (is_atomic ? TOUCH_IS_ATOMIC : 0);
    TraceAccess *access = add_access(writer, scanned, flags, operand->size / 8);
    if (record_irregular(writer, scanned, operand, access))
        return;
    MemoryOperand memory = memory_of(operand);
    uint64_t fixed;
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && is_frame_register(memory.base)) {
        access->flags |= TOUCH_IS_PUSH;
        locate_by_sum(writer, BASED(memory.base, flags & TOUCH_WRITES ? -access->size : 0), access);
    } else if (info->mnemonic == ZYDIS_MNEMONIC_XLAT) {
        access->word = store_word(writer, ZYDIS_REGISTER_RAX);
        emit_move(writer->out, LOAD_8, writer->scratch, word_at(writer, access->word));
        MemoryOperand entry = {.base = ZYDIS_REGISTER_RBX, .index = writer->scratch};
        emit_move(writer->out, STORE, compute_address(writer, entry),
                  word_at(writer, access->word));
    } else if (scanned_fixed_address(scanned, operand, &fixed)) {
        const RecordedSum *start =
            memory.segment ? sum_of(writer, (MemoryOperand){.segment = memory.segment}) : NULL;
        access->word = start ? start->word : 0;
        access->offset = (int64_t)(start ? fixed : fixed - writer->id);
        access->flags |= scanned->transfer && !start ? TOUCH_IS_LINK : 0;
    } else if (info->address_width == 32) {
        store_address(writer, scanned, operand, access); /* the sum may wrap */
    } else {
        locate_by_sum(writer, memory, access);
        if (info->mnemonic == ZYDIS_MNEMONIC_POP && memory.base == ZYDIS_REGISTER_RSP)
            access->offset += access->size; /* it counts from the stack pointer after the pop */
    }
}

/* It pushes rbp and, where it is nested, the outer frames' pointers and its own. */
static void record_enter(RecordWriter *writer, const Scanned *scanned)
{
    int width = scanned->info.operand_width / 8, level = scanned->operands[1].imm.value.u % 32;
    int copied = (level - 1) * width, pushed = (level + 1) * width;
    if (copied > 0)
        locate_by_sum(writer, BASED(ZYDIS_REGISTER_RBP, -copied),
                      add_access(writer, scanned, TOUCH_READS, copied));
    locate_by_sum(writer, BASED(ZYDIS_REGISTER_RSP, -pushed),
                  add_access(writer, scanned, TOUCH_WRITES | TOUCH_IS_PUSH, pushed));
}

/* Brings the stack pointer's word up to date, which is cheaper than a second one. */
static void record_exit(RecordWriter *writer)
{
    TraceBlock *block = writer->block;
    RecordedSum *stack = sum_of(writer, BASED(ZYDIS_REGISTER_RSP, 0));
    block->stack_word = stack->word;
    if (stack->drift) {
        emit_move(writer->out, STORE, ZYDIS_REGISTER_RSP, word_at(writer, stack->word));
        for (int index = 0; index < block->access_count; index++)
            if (writer->accesses[index].word == stack->word)
                writer->accesses[index].offset -= stack->drift;
        stack->drift = 0;
    }
    if (block->exit == LEAVES_BY_RETURN)
        emit_move(writer->out, STORE, ZYDIS_REGISTER_RAX, word_at(writer, stack->word + 1));
}

void record_start(RecordWriter *writer)
{
    emit_move(writer->out, STORE_CONSTANT, ZYDIS_REGISTER_RAX, word_at(writer, 0));
    emit_32(writer->out, writer->id);
    writer->block->word_count = 1;
    writer->block->accesses = writer->accesses;
    writer->sum_count = 0;
    for (unsigned shown = writer->block->shown; shown; shown &= shown - 1) {
        ZydisRegister name = writer->scanner->general[__builtin_ctz(shown)];
        bool is_held = name == writer->cursor || name == writer->scratch;
        if (is_held)
            emit_move(writer->out, LOAD, writer->scratch,
                      SHARED(&writer->shared->held[name == writer->scratch]));
        int word = store_word(writer, is_held ? writer->scratch : name);
        if (name != ZYDIS_REGISTER_RSP) /* whose word record_exit() may change */
            writer->sums[writer->sum_count++] = (RecordedSum){.base = name, .word = word};
    }
}

void record_before(RecordWriter *writer, const Scanned *scanned)
{
    if (scanned->transfer && writer->block->exit != LEAVES_PLAINLY)
        record_exit(writer);
    if (scanned->is_inert)
        return;
    if (scanned->info.mnemonic == ZYDIS_MNEMONIC_ENTER) {
        record_enter(writer, scanned);
        return;
    }
    const ZydisDecodedOperand *written = NULL; /* which comes after what is read */
    for (int index = 0; index < scanned->info.operand_count; index++) {
        const ZydisDecodedOperand *operand = &scanned->operands[index];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            written = operand;
        else
            record_operand(writer, scanned, operand);
    }
    if (written)
        record_operand(writer, scanned, written);
}

/* The register that an instruction moves by a constant, or none. */
static ZydisRegister find_step(const Scanned *scanned, int64_t *step)
{
    const ZydisDecodedOperand *first = &scanned->operands[0], *second = &scanned->operands[1];
    ZydisMnemonic mnemonic = scanned->info.mnemonic;
    if (scanned->info.operand_count == 0 || scanned->info.operand_width != 64)
        return ZYDIS_REGISTER_NONE;
    ZydisRegister result =
        first->type == ZYDIS_OPERAND_TYPE_REGISTER ? first->reg.value : ZYDIS_REGISTER_NONE;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
        *step = mnemonic == ZYDIS_MNEMONIC_POP ? 8 : -8;
        return result == ZYDIS_REGISTER_RSP ? ZYDIS_REGISTER_NONE : ZYDIS_REGISTER_RSP;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        *step = mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
        return result;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return ZYDIS_REGISTER_NONE;
        *step = mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s;
        return result;
    default:
        return ZYDIS_REGISTER_NONE;
    }
}

/* A string instruction's extent is how far its pointers moved. */
static void record_string_ends(RecordWriter *writer, const Scanned *scanned)
{
    const TraceAccess *access = &writer->accesses[writer->block->access_count];
    /* Zydis lists a written operand first, and it was recorded last. */
    bool is_reversed = access[-1].flags & TOUCH_WRITES;
    for (int count = scanned->info.operand_count, index = 0; index < count; index++) {
        const ZydisDecodedOperand *operand =
            &scanned->operands[is_reversed ? index : count - 1 - index];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            emit_move(writer->out, STORE, compute_address(writer, memory_of(operand)),
                      word_at(writer, (--access)->word + 1));
    }
}

void record_after(RecordWriter *writer, const Scanned *scanned)
{
    if (scanned->info.meta.category == ZYDIS_CATEGORY_STRINGOP && is_repeated(scanned))
        record_string_ends(writer, scanned);
    const uint64_t *bit_of = writer->scanner->bit_of;
    int64_t step = 0;
    ZydisRegister stepped = find_step(scanned, &step);
    uint64_t replaced = scanned->writes & ~bit_of[stepped];
    for (int index = writer->sum_count - 1; index >= 0; index--) {
        RecordedSum *sum = &writer->sums[index];
        if (replaced & (bit_of[sum->base] | bit_of[sum->index]))
            *sum = writer->sums[--writer->sum_count];
        else if (stepped)
            sum->drift += step * ((sum->base == stepped) + (sum->index == stepped) * sum->scale);
    }
}

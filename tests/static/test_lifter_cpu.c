/* Runs random instructions on the processor, and compares with their micro-operations. */
#include "static/ir/fold.h"
#include "static/x86/forms.h"
#include "tests/support/harness.h"
#include "tests/support/random_code.h"

#include <Zydis/Zydis.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

typedef unsigned __int128 Bits;
enum { XMM_COUNT = 16, MEMORY_BYTES = 64, PAGE_BYTES = 4096, RETURN_OPCODE = 0xc3 };

/* run_on_processor() knows these offsets. */
typedef struct {
    uint64_t general[LOCATION_GENERAL_COUNT];
    Bits vector[XMM_COUNT];
    uint64_t compared[2]; /* these set the flags beforehand */
    uint64_t flags;
    _Alignas(MEMORY_BYTES) uint8_t memory[MEMORY_BYTES];
} Machine;

void run_on_processor(Machine *machine, const void *code);
__asm__(".macro each_general move\n"
        "  .set slot, 0\n"
        "  .irp name, rax,rdx,rcx,rbx,rsi,rdi,rbp,rsp,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "    .if slot != 40 && slot != 56\n \\move \\name\n .endif\n"
        "    .set slot, slot + 8\n"
        "  .endr\n"
        ".endm\n"
        ".macro load_general name\n mov slot(%rdi), %\\name\n .endm\n"
        ".macro save_general name\n mov %\\name, slot(%rdi)\n .endm\n"
        ".pushsection .text\n"
        "run_on_processor:\n"
        "  .irp name, rbx,rbp,r12,r13,r14,r15,rdi,rsi\n push %\\name\n .endr\n"
        "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movups 128+16*\\n(%rdi), %xmm\\n\n .endr\n"
        "  mov 384(%rdi), %rax\n cmp 392(%rdi), %rax\n"
        "  each_general load_general\n mov 40(%rdi), %rdi\n"
        "  call *(%rsp)\n"
        "  xchg %rdi, 8(%rsp)\n each_general save_general\n"
        "  pushf\n popq 400(%rdi)\n pop %rax\n popq 40(%rdi)\n"
        "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movups %xmm\\n, 128+16*\\n(%rdi)\n .endr\n"
        "  .irp name, r15,r14,r13,r12,rbp,rbx\n pop %\\name\n .endr\n"
        "  ret\n"
        ".popsection\n");

/* Flags are held as the operation that set them, with its arguments in the halves of `bits`. */
typedef struct {
    bool known;
    Bits bits;
    Operation operation;
} Value;

typedef struct {
    Value values[LOCATION_LIMIT];
    uint64_t base; /* where `memory` is on the processor */
    uint8_t memory[MEMORY_BYTES];
    bool memory_known;
} Model;

static Bits low_bytes(Bits bits, int size)
{
    return size >= 16 ? bits : bits & (((Bits)1 << 8 * size) - 1);
}

static Value value_of(const Model *model, Argument argument)
{
    if (argument.kind == ARGUMENT_LOCATION)
        return model->values[argument.location];
    return (Value){.known = true, .bits = (Bits)(__int128)argument.value};
}

static bool holds(Value flags, Condition condition)
{
    return fold_condition(flags.operation, flags.bits, flags.bits >> 64, condition);
}

static bool condition_holds(Condition condition, Value flags, Value carry)
{
    if (condition == CONDITION_BELOW || condition == CONDITION_ABOVE_EQUAL)
        return holds(carry, condition);
    if (condition != CONDITION_BELOW_EQUAL && condition != CONDITION_ABOVE)
        return holds(flags, condition);
    return (holds(carry, CONDITION_BELOW) || holds(flags, CONDITION_EQUAL)) ==
           (condition == CONDITION_BELOW_EQUAL);
}

/* Processors differ from C in which NaN they give. */
static bool is_not_a_number(Operation operation, uint64_t bits)
{
    bool gives_float = operation.opcode >= OP_FLOAT_ADD && operation.opcode <= OP_FLOAT_TO_FLOAT &&
                       operation.opcode != OP_FLOAT_TO_INT;
    operation.opcode = OP_FLAGS_FLOAT;
    return gives_float && fold_condition(operation, bits, bits, CONDITION_PARITY);
}

static bool fold_lanes(const MicroOp *op, const Value in[3], Bits *result)
{
    bool resizes = op->opcode == OP_SIGN_EXTEND ||
                   (op->opcode >= OP_INT_TO_FLOAT && op->opcode <= OP_FLOAT_TO_FLOAT);
    int lane = resizes ? op->size : op->lane;
    bool is_packed = lane < op->size;
    bool shifts = op->opcode >= OP_SHIFT_LEFT && op->opcode <= OP_ROTATE_LEFT;
    Operation operation = {op->opcode, lane, op->lane, op->condition};
    for (int at = 0; at < op->size; at += lane) {
        uint64_t arguments[3];
        uint64_t folded = 0;
        for (int index = 0; index < 3; index++)
            arguments[index] = in[index].bits >> 8 * at;
        if (shifts && op->arguments[1].kind == ARGUMENT_CONSTANT)
            arguments[1] = in[1].bits;
        if (op->opcode == OP_SELECT && is_packed)
            arguments[0] = sign_extend_from(arguments[0], lane) < 0;
        if ((shifts && is_packed && arguments[1] >= UINT64_C(8) * lane) ||
            !fold_operation(operation, arguments, &folded) || is_not_a_number(operation, folded))
            return false;
        *result |= (Bits)folded << 8 * at;
    }
    return true;
}

static Value compute(const MicroOp *op, const Value in[3])
{
    Value out = {.known = in[0].known && in[1].known && in[2].known && op->size <= 16,
                 .operation = {op->opcode, op->size, op->lane, op->condition}};
    if (op->opcode == OP_EXTRACT && in[1].bits + op->size > 16)
        out.known = false;
    if (!out.known)
        return out;
    if (op->opcode >= OP_FLAGS_SUB && op->opcode <= OP_FLAGS_FLOAT) {
        out.bits = (uint64_t)in[0].bits | in[1].bits << 64;
        return out;
    }
    if (op->opcode == OP_CONDITION)
        out.bits = condition_holds(op->condition, in[0], in[1]);
    else if (op->opcode == OP_COPY)
        out.bits = in[0].bits;
    else if (op->opcode == OP_EXTRACT)
        out.bits = in[0].bits >> 8 * (int)in[1].bits;
    else if (op->opcode == OP_CONCAT)
        out.bits = low_bytes(in[0].bits, op->lane) | in[1].bits << 8 * op->lane;
    else if (op->opcode == OP_BROADCAST)
        for (int at = 0; at < op->size; at += op->lane)
            out.bits |= low_bytes(in[0].bits, op->lane) << 8 * at;
    else
        out.known = op->lane > 0 && fold_lanes(op, in, &out.bits);
    out.bits = low_bytes(out.bits, op->size);
    return out;
}

/* False where the instruction is not safe to run, or is outside what the operations promise. */
static bool is_runnable(const MicroOp *op, const Value in[3])
{
    for (int index = 0; index < 3; index++)
        if (op->arguments[index].kind == ARGUMENT_IMAGE_ADDRESS ||
            (op->arguments[index].kind == ARGUMENT_LOCATION &&
             op->arguments[index].location == RSP))
            return false;
    if (op->opcode >= OP_DIV_SIGNED && op->opcode <= OP_REM_UNSIGNED) {
        bool is_signed = op->opcode == OP_DIV_SIGNED || op->opcode == OP_REM_SIGNED;
        bool negative = is_signed && sign_extend_from(in[0].bits, op->size) < 0;
        return sign_extend_from(in[2].bits, op->size) == (negative ? -1 : 0);
    }
    return op->result != RSP && op->result != LOCATION_FLOAT_STACK && op->opcode != OP_UNKNOWN &&
           op->opcode != OP_ORDERED && (op->opcode < OP_GATHER || op->opcode > OP_FILL_MEMORY);
}

static bool interpret(Model *model, const MicroOp *op)
{
    Value in[3];
    for (int index = 0; index < 3; index++)
        in[index] = value_of(model, op->arguments[index]);
    if (!is_runnable(op, in))
        return false;
    if (op->opcode != OP_LOAD && op->opcode != OP_STORE) {
        model->values[op->result] = compute(op, in);
        return true;
    }
    uint64_t offset = (uint64_t)in[0].bits - model->base;
    bool masked = op->arguments[op->opcode == OP_LOAD ? 1 : 2].kind != ARGUMENT_NONE;
    if (!in[0].known || op->size > 16 || masked || offset > (uint64_t)MEMORY_BYTES - op->size)
        return false;
    if (op->opcode == OP_STORE) {
        memcpy(model->memory + offset, &in[1].bits, op->size);
        model->memory_known = in[1].known;
    } else {
        model->values[op->result] = (Value){.known = true, .operation.size = op->size};
        memcpy(&model->values[op->result].bits, model->memory + offset, op->size);
    }
    return true;
}

static uint64_t random_word(GRand *random)
{
    uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
    int position = g_rand_int_range(random, 0, 64);
    double real = g_rand_double_range(random, -1e3, 1e3);
    switch (g_rand_int_range(random, 0, 8)) {
    case 0:
        return 0;
    case 1:
        return -(uint64_t)(position % 3);
    case 2:
        return UINT64_C(1) << (position | 7);
    case 3:
        return position;
    case 4:
        memcpy(&bits, &real, sizeof bits);
        return bits;
    default:
        return bits;
    }
}

static void randomise(GRand *random, Machine *machine, Model *model)
{
    *model = (Model){.base = (uintptr_t)machine->memory, .memory_known = true};
    for (size_t at = 0; at < sizeof *machine; at += sizeof(uint64_t))
        memcpy((char *)machine + at, &(uint64_t){random_word(random)}, sizeof(uint64_t));
    machine->general[RSI] = machine->general[R14] = model->base;
    for (int number = 0; number < XMM_COUNT; number++) {
        model->values[number] = (Value){true, machine->general[number], {.size = 8}};
        model->values[LOCATION_VECTOR + number] =
            (Value){true, machine->vector[number], {.size = 16}};
    }
    model->values[LOCATION_FLAGS] = model->values[LOCATION_CARRY] = (Value){
        true, machine->compared[0] | (Bits)machine->compared[1] << 64, {OP_FLAGS_SUB, 8, 8, 0}};
    memcpy(model->memory, machine->memory, MEMORY_BYTES);
}

static sigjmp_buf on_fault;

static void leave_instruction(int signal_number)
{
    siglongjmp(on_fault, signal_number);
}

/* False where this processor lacks the instruction, or it traps. */
static bool run(Machine *machine, uint8_t *page, CodeSpan code, int length)
{
    memcpy(page, code.bytes, length);
    page[length] = RETURN_OPCODE;
    if (sigsetjmp(on_fault, 0))
        return false;
    run_on_processor(machine, page);
    return true;
}

/* The flags that the architecture leaves undefined, or that the lifter says it does not follow. */
static uint64_t unreliable_flags(CodeSpan code, const Semantics *row)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, NULL, code.bytes, code.size, &instruction)))
        return UINT64_MAX;
    bool shifts =
        row->form == lift_shift || row->form == lift_rotate || row->form == lift_rotate_carry;
    return instruction.cpu_flags->undefined | (shifts ? ZYDIS_CPUFLAG_OF : 0) |
           (row->opcode == OP_COUNT_ONES ? ZYDIS_CPUFLAG_PF : 0);
}

static const char *difference(const Model *model, const Machine *machine, uint64_t unreliable)
{
    static const struct {
        uint64_t bit;
        Condition condition;
        Location location;
    } flags[] = {
        {ZYDIS_CPUFLAG_CF, CONDITION_BELOW, LOCATION_CARRY},
        {ZYDIS_CPUFLAG_ZF, CONDITION_EQUAL, LOCATION_FLAGS},
        {ZYDIS_CPUFLAG_SF, CONDITION_NEGATIVE, LOCATION_FLAGS},
        {ZYDIS_CPUFLAG_OF, CONDITION_OVERFLOW, LOCATION_FLAGS},
        {ZYDIS_CPUFLAG_PF, CONDITION_PARITY, LOCATION_FLAGS},
    };
    for (int number = 0; number < XMM_COUNT; number++) {
        Value general = model->values[number];
        Value vector = model->values[LOCATION_VECTOR + number];
        if (general.known && general.bits != machine->general[number])
            return "a general register";
        if (vector.known &&
            vector.bits != low_bytes(machine->vector[number], vector.operation.size))
            return "a vector register";
    }
    for (size_t index = 0; index < G_N_ELEMENTS(flags); index++) {
        Value value = model->values[flags[index].location];
        if (value.known && !(unreliable & flags[index].bit) &&
            holds(value, flags[index].condition) != ((machine->flags & flags[index].bit) != 0))
            return format_text("flag %zu", index);
    }
    bool same_memory = memcmp(model->memory, machine->memory, MEMORY_BYTES) == 0;
    return model->memory_known && !same_memory ? "memory" : NULL;
}

/* Results that the architecture leaves undefined, and changes to the floating-point mode. */
static bool is_exempt(const Decoded *decoded, const Model *model, CodeSpan code)
{
    enum { EVEX = 0x62, EVEX_ROUNDING = 0x10 };
    const Semantics *row = semantics_of(decoded->mnemonic);
    bool narrow = decoded->operands[0].size == 2;
    return row->form == lift_write_control || row->form == lift_read_control ||
           row->form == lift_nothing ||
           (narrow && (row->form == lift_double_shift || row->form == lift_swap_bytes)) ||
           (row->form == lift_scan_bits && holds(model->values[LOCATION_FLAGS], CONDITION_EQUAL)) ||
           (code.bytes[0] == EVEX && code.bytes[3] & EVEX_ROUNDING && !decoded->broadcast);
}

START_TEST(operations_match_the_processor)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) compared = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) failed = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) report = g_string_new(NULL);
    Decoder *decoder = keep(decoder_new(), (GDestroyNotify)decoder_free);
    uint8_t *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        skip_test("this system forbids writable code");
    struct sigaction action = {.sa_handler = leave_instruction, .sa_flags = SA_NODEFER};
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGFPE, &action, NULL);
    sigaction(SIGSEGV, &action, NULL); /* SSE wants its operands aligned */

    long runs = 0;
    for (int trial = 0; trial < 600000; trial++) {
        uint8_t bytes[RANDOM_CODE_BYTES];
        CodeSpan code = random_code(random, true, bytes);
        Decoded decoded;
        Instruction instruction;
        MicroOp ops[LIFTER_MAX_OPS];
        if (!decoder_decode(decoder, code, &decoded))
            continue;
        lift_decoded(&decoded, code.address, &instruction, ops);
        Machine machine;
        Model model;
        randomise(random, &machine, &model);
        bool runnable = instruction.flow == FLOW_NEXT;
        for (int index = 0; runnable && index < instruction.op_count; index++)
            runnable = interpret(&model, &ops[index]);
        if (!runnable || is_exempt(&decoded, &model, code) ||
            !run(&machine, page, code, instruction.length))
            continue;
        runs++;
        g_hash_table_add(compared, GINT_TO_POINTER(decoded.mnemonic));
        const char *wrong =
            difference(&model, &machine, unreliable_flags(code, semantics_of(decoded.mnemonic)));
        if (wrong && g_hash_table_add(failed, GINT_TO_POINTER(decoded.mnemonic)))
            g_string_append_printf(report, "%s: %s\n", wrong, describe_code(code, decoded.length));
    }
    g_debug("%ld runs of %u mnemonics\n%s", runs, g_hash_table_size(compared), report->str);
    ck_assert_msg(report->len == 0, "%.3000s", report->str);
    ck_assert_uint_gt(g_hash_table_size(compared), 300);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, operations_match_the_processor);
}

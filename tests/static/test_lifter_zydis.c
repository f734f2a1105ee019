/* Holds the lifter to Zydis's account of what each instruction reads and writes. */
#include "static/cfg/callees.h"
#include "static/x86/forms.h"
#include "tests/support/harness.h"
#include "tests/support/random_code.h"
#include "tests/support/well_formed.h"

#include <Zydis/Zydis.h>

typedef struct {
    Decoder *decoder;
    ZydisDecoder oracle;
    long instructions, accesses, unknown, evex;
    GHashTable *faults; /* the first of each mnemonic */
} Audit;

/* One instruction, as each side sees it. */
typedef struct {
    ZydisDecodedInstruction truth;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    Decoded decoded;
    Instruction lifted;
    MicroOp ops[LIFTER_MAX_OPS];
} Sample;

static Audit audit_begin(void)
{
    Audit audit = {.decoder = decoder_new(), .faults = g_hash_table_new(NULL, NULL)};
    ZydisDecoderInit(&audit.oracle, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return audit;
}

static void audit_end(Audit *audit, const char *subject)
{
    g_autoptr(GString) report = g_string_new(NULL);
    g_autoptr(GList) faults = g_hash_table_get_values(audit->faults);
    for (const GList *fault = faults; fault; fault = fault->next)
        g_string_append_printf(report, "%s\n", (const char *)fault->data);
    g_hash_table_unref(audit->faults);
    decoder_free(audit->decoder);
    g_debug("%s: %ld instructions (%ld EVEX), %ld memory accesses, %ld unknown\n%s", subject,
            audit->instructions, audit->evex, audit->accesses, audit->unknown, report->str);
    ck_assert_msg(report->len == 0, "in %s:\n%.3000s", subject, report->str);
}

static bool has_op(const Sample *sample, Opcode opcode, int size)
{
    for (int index = 0; index < sample->lifted.op_count; index++)
        if (sample->ops[index].opcode == opcode && (!size || sample->ops[index].size == size))
            return true;
    return false;
}

static bool writes(const Sample *sample, int location)
{
    for (int index = 0; index < sample->lifted.op_count; index++)
        if (sample->ops[index].result == location)
            return true;
    return false;
}

static bool reads(const Sample *sample, int location)
{
    for (int index = 0; index < sample->lifted.op_count * 3; index++) {
        Argument argument = sample->ops[index / 3].arguments[index % 3];
        if (argument.kind == ARGUMENT_LOCATION && argument.location == location)
            return true;
    }
    return false;
}

/* Zydis lists operands for these, but nothing comes of them. */
static bool is_hint(const Sample *sample)
{
    return semantics_of(sample->decoded.mnemonic)->form == lift_nothing ||
           sample->lifted.flow == FLOW_STOP;
}

static const char *memory_fault(Audit *audit, const Sample *sample)
{
    bool may_store = false;
    for (int index = 0; index < sample->truth.operand_count; index++) {
        const ZydisDecodedOperand *operand = &sample->operands[index];
        bool is_return_address = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                                 sample->lifted.flow != FLOW_NEXT;
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN || is_return_address || is_hint(sample))
            continue;
        audit->accesses++;
        int size = operand->size / 8;
        bool copies = has_op(sample, OP_COPY_MEMORY, 0);
        bool is_thread_pointer = operand->mem.segment == ZYDIS_REGISTER_FS &&
                                 operand->mem.disp.value == 0 && !has_op(sample, OP_ADD, 0);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ && !has_op(sample, OP_LOAD, size) &&
            !has_op(sample, OP_GATHER, 0) && !copies && !is_thread_pointer)
            return "missed load";
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        may_store = true;
        if (!has_op(sample, OP_STORE, size) && !has_op(sample, OP_SCATTER, 0) && !copies &&
            !has_op(sample, OP_FILL_MEMORY, 0))
            return "missed store";
    }
    return has_op(sample, OP_STORE, 0) && !may_store ? "false store" : NULL;
}

/* Idioms, the kept lanes of scalars and gathers, and system instructions read less on purpose. */
static bool may_skip_reads(const Sample *sample)
{
    const Decoded *decoded = &sample->decoded;
    for (int index = 1; index < decoded->operand_count; index++)
        if (same_register(&decoded->operands[index - 1], &decoded->operands[index]))
            return true;
    const Semantics *row = semantics_of(decoded->mnemonic);
    bool is_constant =
        sample->lifted.op_count > 0 && sample->ops[0].arguments[0].kind == ARGUMENT_CONSTANT;
    bool keeps_lanes = row->scalar && (row->form == lift_unary || row->form == lift_convert ||
                                       row->form == lift_scalar_move);
    return is_constant || keeps_lanes || row->form == lift_gather || row->form == lift_system ||
           row->form == lift_ternary_logic || row->form == lift_compare_floats ||
           row->form == lift_blend_by_mask;
}

static const char *register_fault(const Audit *audit, const Sample *sample)
{
    for (int index = 0; index < sample->truth.operand_count; index++) {
        const ZydisDecodedOperand *operand = &sample->operands[index];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        int location = decoder_location_of(audit->decoder, operand->reg.value);
        bool no_mask =
            operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && location == LOCATION_MASK;
        if (location == LOCATION_NONE || no_mask || is_hint(sample) ||
            (location == RSP && sample->lifted.flow != FLOW_NEXT))
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && !writes(sample, location) &&
            sample->lifted.op_count > 0)
            return "missed register write";
        if (operand->actions & ZYDIS_OPERAND_ACTION_READ && !reads(sample, location) &&
            !may_skip_reads(sample))
            return "missed register read";
    }
    return NULL;
}

static const char *flag_fault(const Sample *sample)
{
    const ZydisAccessedFlags *flags = sample->truth.cpu_flags;
    const Semantics *row = semantics_of(sample->truth.mnemonic);
    bool may_shift_by_zero = row->form == lift_shift;
    if (!flags || may_shift_by_zero || has_op(sample, OP_ORDERED, 0))
        return NULL;
    ZydisAccessedFlagsMask set = flags->modified | flags->set_0 | flags->set_1;
    if ((set & ZYDIS_CPUFLAG_ZF && !writes(sample, LOCATION_FLAGS)) ||
        (set & ZYDIS_CPUFLAG_CF && !writes(sample, LOCATION_CARRY)))
        return "missed flag write";
    if ((flags->tested & ZYDIS_CPUFLAG_ZF && !reads(sample, LOCATION_FLAGS)) ||
        (flags->tested & ZYDIS_CPUFLAG_CF && !reads(sample, LOCATION_CARRY)))
        return "missed flag read";
    return NULL;
}

static bool same_op(const MicroOp *first, const MicroOp *second)
{
    for (int index = 0; index < 3; index++) {
        Argument left = first->arguments[index];
        Argument right = second->arguments[index];
        if (left.kind != right.kind || left.location != right.location || left.value != right.value)
            return false;
    }
    return first->opcode == second->opcode && first->size == second->size &&
           first->lane == second->lane && first->condition == second->condition &&
           first->result == second->result;
}

/* Whichever library fills the record, the operations must come out the same. */
static const char *decoder_fault(const Audit *audit, const Sample *sample, CodeSpan code)
{
    Decoded decoded;
    Instruction lifted;
    MicroOp ops[LIFTER_MAX_OPS];
    decoder_decode_with_zydis(audit->decoder, code, &decoded);
    lift_decoded(&decoded, code.address, &lifted, ops);
    bool same = lifted.length == sample->lifted.length && lifted.flow == sample->lifted.flow &&
                lifted.target == sample->lifted.target && lifted.slot == sample->lifted.slot &&
                lifted.op_count == sample->lifted.op_count;
    for (int index = 0; same && index < lifted.op_count; index++)
        same = same_op(&ops[index], &sample->ops[index]);
    return same ? NULL : "the decoders differ";
}

/* Returns the instruction's length. */
static int audit_instruction(Audit *audit, CodeSpan code)
{
    Sample sample;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&audit->oracle, code.bytes, code.size, &sample.truth,
                                           sample.operands)) ||
        !decoder_decode(audit->decoder, code, &sample.decoded))
        return 1;
    lift_decoded(&sample.decoded, code.address, &sample.lifted, sample.ops);
    bool unknown = has_op(&sample, OP_UNKNOWN, 0);
    audit->instructions++;
    audit->unknown += unknown;
    audit->evex += sample.truth.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    bool is_bounds_hint = sample.truth.meta.isa_set == ZYDIS_ISA_SET_MPX; /* rightly a no-op */
    const char *fault = is_bounds_hint ? NULL : decoder_fault(audit, &sample, code);
    if (!unknown) {
        fault = fault ? fault : instruction_flaw(&sample.lifted);
        fault = fault ? fault : memory_fault(audit, &sample);
        fault = fault ? fault : register_fault(audit, &sample);
        fault = fault ? fault : flag_fault(&sample);
    }
    void *mnemonic = GINT_TO_POINTER(sample.truth.mnemonic);
    if (fault && !g_hash_table_contains(audit->faults, mnemonic))
        g_hash_table_insert(
            audit->faults, mnemonic,
            (void *)format_text("%s: %s", fault, describe_code(code, sample.truth.length)));
    return sample.truth.length;
}

static Audit audit_binary(const char *path)
{
    g_autoptr(Binary) binary = binary_open(path, NULL);
    ck_assert_msg(binary, "cannot open %s", path);
    Audit audit = audit_begin();
    size_t count = 0;
    const Symbol *functions = binary_functions(binary, &count);
    for (size_t index = 0; index < count; index++) {
        CodeSpan code = code_span_at(binary, functions[index].address, functions[index].size);
        while (code.size > 0)
            code_span_advance(&code, audit_instruction(&audit, code));
    }
    audit_end(&audit, path);
    return audit;
}

static const char *const libraries[] = {"libc.so.6", "libm.so.6", "libmvec.so.1"};

START_TEST(system_libraries_lose_no_access)
{
    char *path =
        keep(g_strdup(output_of(run_shell("cc -print-file-name=%s", libraries[_i]))), g_free);
    Audit audit = audit_binary(g_strchomp(path));
    ck_assert_int_gt(audit.accesses, 10000);
    ck_assert_int_lt(audit.unknown * 2000, audit.instructions);
}
END_TEST

static const char *const vector_builds[][2] = {
    {"gcc", "-O3 -ffast-math -march=icelake-server -mprefer-vector-width=512"},
    {"clang", "-O3 -ffast-math -march=icelake-server -mprefer-vector-width=512"},
};

START_TEST(avx512_builds_lose_no_access)
{
    const char *flags = format_text("%s -shared -fPIC", vector_builds[_i][1]);
    Audit audit = audit_binary(
        compile_file(vector_builds[_i][0], flags, source_path("tests/programs/vector_loops.c")));
    ck_assert_int_gt(audit.evex, 300);
    ck_assert_int_eq(audit.unknown, 0);
}
END_TEST

START_TEST(random_encodings_lose_no_access)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Audit audit = audit_begin();
    uint8_t bytes[RANDOM_CODE_BYTES];
    for (int trial = 0; trial < 600000; trial++)
        audit_instruction(&audit, random_code(random, false, bytes));
    audit_end(&audit, "random encodings");
    ck_assert_int_gt(audit.evex, 5000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, system_libraries_lose_no_access, 0, G_N_ELEMENTS(libraries));
    tcase_add_loop_test(tests, avx512_builds_lose_no_access, 0, G_N_ELEMENTS(vector_builds));
    tcase_add_test(tests, random_encodings_lose_no_access);
}

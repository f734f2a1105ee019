/* The shapes that the analysis relies on: idioms, masks, and what an instruction does not read. */
#include "static/ir/abi.h"
#include "static/ir/lifter.h"
#include "tests/support/harness.h"

#include <inttypes.h>

static const char *const opcode_names[OP_COUNT] = {
    [OP_COPY] = "copy",
    [OP_LOAD] = "load",
    [OP_STORE] = "store",
    [OP_FILL_MEMORY] = "fill",
    [OP_ADD] = "add",
    [OP_SUB] = "sub",
    [OP_MUL] = "mul",
    [OP_AND] = "and",
    [OP_XOR] = "xor",
    [OP_EXTRACT] = "extract",
    [OP_CONCAT] = "concat",
    [OP_BROADCAST] = "broadcast",
    [OP_SHUFFLE] = "shuffle",
    [OP_SELECT] = "select",
    [OP_FLOAT_ADD] = "fadd",
    [OP_FLOAT_SQRT] = "sqrt",
    [OP_FLOAT_MUL_ADD] = "fma",
    [OP_INT_TO_FLOAT] = "float",
    [OP_CONDITION] = "condition",
    [OP_OTHER] = "other",
    [OP_ORDERED] = "ordered",
    [OP_UNKNOWN] = "unknown",
};

/* Each effect as `result=opcode.size.lane(arguments)`, with temporaries written in place, and
 * without the flags. */
static const char *effects_of(const Instruction *instruction)
{
    const char *texts[LOCATION_LIMIT] = {0};
    GString *effects = g_string_new(NULL);
    for (int index = 0; index < instruction->op_count; index++) {
        const MicroOp *op = &instruction->ops[index];
        if (op->result == LOCATION_FLAGS || op->result == LOCATION_CARRY)
            continue;
        const char *arguments = "";
        for (const Argument *argument = op->arguments; argument < op->arguments + 3; argument++) {
            const char *text = format_text(
                "%s%" PRId64, argument->kind == ARGUMENT_CONSTANT ? "" : "@", argument->value);
            if (argument->kind == ARGUMENT_LOCATION)
                text = texts[argument->location] ? texts[argument->location]
                                                 : location_name(argument->location);
            if (argument->kind != ARGUMENT_NONE)
                arguments = format_text("%s%s%s", arguments, *arguments ? "," : "", text);
        }
        const char *text =
            format_text("%s.%d.%d(%s)", opcode_names[op->opcode], op->size, op->lane, arguments);
        if (op->result >= LOCATION_TEMPORARY && op->result != LOCATION_NONE)
            texts[op->result] = text;
        else
            g_string_append_printf(effects, "%s%s=%s", effects->len ? " " : "",
                                   location_name(op->result), text);
    }
    return keep(g_string_free(effects, false), g_free);
}

static const char *const shapes[][2] = {
    {"xor eax, eax", "rax=copy.4.4(0)"},
    {"or rax, -1", "rax=copy.8.8(-1)"},
    {"sbb eax, eax", "rax=sub.4.4(0,condition.1.1(carry))"},
    {"vpxor xmm0, xmm1, xmm1", "xmm0=copy.16.16(0)"},
    {"pcmpeqd xmm0, xmm0", "xmm0=copy.16.16(-1)"},
    {"kxnorw k1, k2, k2", "k1=copy.2.2(-1)"},
    {"vpternlogd zmm0, zmm0, zmm0, 0xff", "xmm0=copy.64.64(-1)"},
    {"vpternlogq zmm0, zmm1, zmm2, 0x96", "xmm0=xor.64.8(xor.64.8(xmm0,xmm1),xmm2)"},
    {"mov al, bl", "rax=concat.8.1(rbx,extract.7.7(rax,1))"},
    {"cmovl eax, ebx", "rax=select.4.4(condition.1.1(flags),rbx,rax)"},
    {"mov rax, fs:0", "rax=copy.8.8(fs)"},
    {"mov eax, fs:-4", "rax=load.4.4(add.8.8(fs,-4))"},
    {"lea rax, [rip + 9]", "rax=copy.8.8(@16)"},
    {"lock inc dword ptr [rdi]", "none=ordered.8.8() none=store.4.4(rdi,add.4.4(load.4.4(rdi),1))"},
    {"rep stosq", "none=fill.8.8(rdi,rax,mul.8.8(rcx,8)) rcx=copy.8.8(0) "
                  "rdi=add.8.8(rdi,mul.8.8(rcx,8))"},
    {"cvtsi2sd xmm0, eax", "xmm0=float.8.4(rax)"},
    {"vsqrtsd xmm0, xmm1, xmm2", "xmm0=sqrt.8.8(xmm2)"},
    {"roundsd xmm0, xmm1, 9", "xmm0=other.8.8(xmm1)"},
    {"vmovsd xmm0, xmm1, xmm1", "xmm0=copy.8.8(xmm1)"},
    {"movsd xmm0, xmm1", "xmm0=concat.16.8(xmm1,extract.8.8(xmm0,8))"},
    {"vfmadd132ps ymm0, ymm1, [rdi]", "xmm0=fma.32.4(xmm0,load.32.4(rdi),xmm1)"},
    {"vextractf128 xmm0, ymm1, 1", "xmm0=extract.16.16(xmm1,16)"},
    {"vhaddps ymm0, ymm1, ymm2",
     "xmm0=fadd.32.4(shuffle.32.4(xmm1,xmm2,0),shuffle.32.4(xmm1,xmm2,1))"},
    {"vaddpd zmm0{k1}, zmm1, [rdi]", "xmm0=select.64.8(k1,fadd.64.8(xmm1,load.64.8(rdi,k1)),xmm0)"},
    {"vpaddd zmm0{k1}{z}, zmm1, dword ptr [rdi]{1to16}",
     "xmm0=select.64.4(k1,add.64.4(xmm1,broadcast.64.4(load.4.4(rdi))),0)"},
    {"vmovupd [rdi + 128]{k2}, zmm17", "none=store.64.8(add.8.8(rdi,128),xmm17,k2)"},
    {"fstp tbyte ptr [rdi]", "none=store.10.10(rdi,other.10.10(st)) st=other.16.16(st)"},
    {"xlatb", "none=unknown.8.8()"},
};

START_TEST(instructions_lift_to_their_shapes)
{
    g_autoptr(GString) source = g_string_new(".intel_syntax noprefix\n");
    for (size_t index = 0; index < G_N_ELEMENTS(shapes); index++)
        g_string_append_printf(source, "%s\n", shapes[index][0]);
    output_of(run_shell("as -o code.o %s && objcopy -O binary -j .text code.o code",
                        write_file("code.s", source->str)));
    g_autofree char *bytes = NULL;
    CodeSpan code = {0};
    ck_assert(g_file_get_contents("code", &bytes, &code.size, NULL));
    code.bytes = (const uint8_t *)bytes;
    Lifter *lifter = keep(lifter_new(), (GDestroyNotify)lifter_free);
    for (size_t index = 0; index < G_N_ELEMENTS(shapes); index++) {
        Instruction instruction;
        MicroOp ops[LIFTER_MAX_OPS];
        code.address = 0;
        ck_assert(lifter_lift(lifter, code, &instruction, ops));
        ck_assert_str_eq(effects_of(&instruction), shapes[index][1]);
        code_span_advance(&code, instruction.length);
    }
}
END_TEST

START_TEST(dwarf_numbers_name_their_registers)
{
    ck_assert_str_eq(location_name(location_of_dwarf_register(5)), "rdi");
    ck_assert_str_eq(location_name(location_of_dwarf_register(17)), "xmm0");
    ck_assert_str_eq(location_name(location_of_dwarf_register(82)), "xmm31");
    ck_assert_int_eq(location_of_dwarf_register(16), LOCATION_NONE);
}
END_TEST

START_TEST(only_pause_is_a_spin_hint)
{
    const uint8_t pause_then_nop[] = {0xf3, 0x90, 0x90};
    CodeSpan code = {pause_then_nop, sizeof pause_then_nop, 0};
    Lifter *lifter = lifter_new();
    Instruction instruction;
    ck_assert(lifter_skim(lifter, code, &instruction) && instruction.is_spin_hint);
    code_span_advance(&code, instruction.length);
    ck_assert(lifter_skim(lifter, code, &instruction) && !instruction.is_spin_hint);
    lifter_free(lifter);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, instructions_lift_to_their_shapes);
    tcase_add_test(tests, only_pause_is_a_spin_hint);
    tcase_add_test(tests, dwarf_numbers_name_their_registers);
}

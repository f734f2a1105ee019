/* Control-flow graphs of compiled functions. */
#include "static/cfg/cfg.h"
#include "tests/support/harness.h"

typedef struct {
    Binary *binary;
    CfgCache *cache;
} Program;

static Program open_program(const char *path)
{
    Binary *binary = binary_open(path, NULL);
    ck_assert_msg(binary, "cannot open %s", path);
    return (Program){keep(binary, (GDestroyNotify)binary_close),
                     keep(cfg_cache_new(), (GDestroyNotify)cfg_cache_free)};
}

static const char *build_fixture(const char *compiler, const char *flags)
{
    return compile_program(compiler, format_text("%s -lm", flags), "control_flow.c");
}

static uint64_t address_of(Program program, const char *name)
{
    size_t count = 0;
    const Symbol *functions = binary_functions(program.binary, &count);
    for (size_t index = 0; index < count; index++)
        if (g_strcmp0(functions[index].name, name) == 0)
            return functions[index].address;
    ck_abort_msg("no function %s", name);
    return 0;
}

static const Cfg *cfg_of(Program program, const char *name)
{
    return cfg_cache_get(program.cache, program.binary, address_of(program, name));
}

static int count_ends(const Cfg *cfg, BlockEnd end)
{
    int count = 0;
    for (int block = 0; block < cfg->block_count; block++)
        count += cfg->blocks[block].end == end;
    return count;
}

static int widest_switch(const Cfg *cfg)
{
    int widest = 0;
    ck_assert_pstr_eq(cfg->problem, NULL);
    for (int block = 0; block < cfg->block_count; block++)
        if (cfg->blocks[block].end == BLOCK_SWITCHES)
            widest = MAX(widest, cfg->flow.first[block + 1] - cfg->flow.first[block]);
    return widest;
}

static const CfgBlock *call_of_routine(const Cfg *cfg, const char *name)
{
    for (int block = 0; block < cfg->block_count; block++)
        if (cfg->blocks[block].callee.routine == library_routine(name))
            return &cfg->blocks[block];
    ck_abort_msg("%s does not call %s", cfg->symbol->name, name);
    return NULL;
}

static const char *const builds[][2] = {
    {"gcc", "-O0"},
    {"gcc", "-O2"},
    {"gcc", "-O2 -fno-pie -no-pie"},
    {"gcc", "-O2 -fno-plt -D_FORTIFY_SOURCE=2"},
    {"gcc", "-O2 -fcf-protection -Wl,-z,ibtplt"},
    {"gcc", "-O2 -static"},
    {"clang", "-O0"},
    {"clang", "-O2 -fno-unroll-loops"},
};

START_TEST(each_build_gives_the_true_graphs)
{
    Program program = open_program(build_fixture(builds[_i][0], builds[_i][1]));
    const Cfg *switching = cfg_of(program, "switch_in_loop");
    ck_assert_int_eq(widest_switch(switching), 6);
    ck_assert_int_eq(switching->forest->loop_count, 1);
    ck_assert_int_eq(widest_switch(cfg_of(program, "unguarded_switch")), 5);

    const Cfg *checked = cfg_of(program, "checked");
    ck_assert_int_eq(count_ends(checked, BLOCK_STOPS), 2);
    ck_assert_int_eq(checked->forest->loop_count, 0);

    const Cfg *calling = cfg_of(program, "calls_libraries");
    ck_assert_int_eq(call_of_routine(calling, "memcpy")->end, BLOCK_CALLS);
    bool optimised = !strstr(builds[_i][1], "-O0");
    ck_assert_int_eq(call_of_routine(calling, "sin")->end,
                     optimised ? BLOCK_TAIL_CALLS : BLOCK_CALLS);

    /* The pointer starts out at abort, but the program may change it. */
    ck_assert_int_eq(count_ends(cfg_of(program, "calls_hook"), BLOCK_RETURNS), 1);

    const Cfg *interpreter = cfg_of(program, "interpret");
    if (optimised || !interpreter->problem)
        ck_assert_int_eq(widest_switch(interpreter), 3);
}
END_TEST

START_TEST(a_cold_part_belongs_to_its_function)
{
    const char *path = build_fixture("gcc", "-O2");
    Program named = open_program(path);
    uint64_t hot = address_of(named, "loop_with_cold_path");
    uint64_t cold = address_of(named, "loop_with_cold_path.cold");
    output_of(run_program("strip", "-o", "stripped", path));
    const Program programs[] = {named, open_program(scratch_path("stripped"))};
    for (size_t index = 0; index < G_N_ELEMENTS(programs); index++) {
        const Cfg *cfg = cfg_cache_get(programs[index].cache, programs[index].binary, cold);
        ck_assert_uint_eq(cfg->symbol->address, hot);
        int instruction = -1;
        int block = cfg_block_at(cfg, cold, &instruction);
        ck_assert_int_eq(instruction, 0);
        ck_assert_int_ne(cfg->forest->loop_of[block], NO_LOOP);
        ck_assert_int_eq(cfg_block_at(cfg, cold - 1, &instruction), -1);
    }
}
END_TEST

START_TEST(a_programs_own_function_is_no_library_routine)
{
    Program program =
        open_program(compile_text("gcc", "-O0 -fno-builtin", "own.c",
                                  "int calls; double y1(double x) { return x + calls++; }\n"
                                  "int main(void) { return y1(2) > 0; }\n"));
    const Callee *callee = &cfg_of(program, "main")->blocks[0].callee;
    ck_assert_str_eq(callee->name, "y1");
    ck_assert_ptr_null(callee->routine);
}
END_TEST

static const char odd_code[] =
    ".macro function name, body:vararg\n"
    "  .globl \\name\n .type \\name, @function\n \\name: \\body\n"
    ".endm\n"
    ".macro finish name\n .size \\name, . - \\name\n .endm\n"
    "function through_register, push %rbx\n mov free@GOTPCREL(%rip), %rbx\n"
    "  1: call *%rbx\n dec %ebp\n jnz 1b\n pop %rbx\n ret\n finish through_register\n"
    "function through_either, push %rbx\n mov free@GOTPCREL(%rip), %rbx\n"
    "  1: call *%rbx\n mov %rax, %rbx\n dec %ebp\n jnz 1b\n pop %rbx\n ret\n finish "
    "through_either\n"
    "function maybe_tail, test %edi, %edi\n jnz free@PLT\n ret\n finish maybe_tail\n"
    "function reports, xor %edi, %edi\n call error@PLT\n mov $1, %edi\n call error@PLT\n"
    "  jmp reports\n finish reports\n"
    "function shared_header, xor %eax, %eax\n 1: inc %eax\n cmp $9, %eax\n jne 1b\n"
    "  mov $0, %eax\n dec %edi\n jnz 1b\n ret\n finish shared_header\n"
    "function ring_index, xor %eax, %eax\n 1: dec %edi\n jz 2f\n inc %eax\n cmp $9, %eax\n"
    "  jne 1b\n xor %eax, %eax\n jmp 1b\n 2: ret\n finish ring_index\n"
    "function threaded, test %esi, %esi\n jle 3f\n 1: dec %eax\n jnz 1b\n 2: dec %edi\n jz 4f\n"
    "  test %esi, %esi\n jg 1b\n 3: dec %ecx\n jnz 3b\n jmp 2b\n 4: ret\n finish threaded\n"
    "function wild_jump, push %rbx\n jmp *%rdi\n finish wild_jump\n"
    "function overlapping, jz 1f + 1\n 1: mov $0xc3, %eax\n ret\n finish overlapping\n"
    "function garbage, nop\n .byte 0x06\n ret\n finish garbage\n"
    ".section .note.GNU-stack, \"\", @progbits\n";

START_TEST(odd_code_is_followed_or_reported)
{
    Program program = open_program(compile_text("gcc", "-shared", "odd.s", odd_code));
    ck_assert_str_eq(cfg_of(program, "through_register")->blocks[1].callee.name, "free");
    ck_assert_pstr_eq(cfg_of(program, "through_either")->blocks[1].callee.name, NULL);

    const CfgBlock *tail = call_of_routine(cfg_of(program, "maybe_tail"), "free");
    ck_assert_int_eq(tail->end, BLOCK_TAIL_CALLS);
    ck_assert_int_eq(tail->instruction_count, 0);

    const Cfg *reports = cfg_of(program, "reports");
    ck_assert_int_eq(reports->block_count, 2);
    ck_assert_int_eq(reports->blocks[1].end, BLOCK_STOPS);

    assert_contains(cfg_of(program, "wild_jump")->problem, "indirect jump");
    assert_contains(cfg_of(program, "overlapping")->problem, "middle of an instruction");
    assert_contains(cfg_of(program, "garbage")->problem, "not instructions");
    ck_assert_str_eq(
        keep(instruction_text(program.binary, address_of(program, "wild_jump")), g_free),
        "push rbx");
}
END_TEST

START_TEST(only_a_nest_is_split_at_a_shared_header)
{
    Program program = open_program(compile_text("gcc", "-shared", "odd.s", odd_code));
    const LoopForest *nest = cfg_of(program, "shared_header")->forest;
    ck_assert_int_eq(nest->loop_count, 2);
    ck_assert_int_eq(nest->loops[1].depth, 2);
    ck_assert_int_eq(nest->loops[1].end - nest->loops[1].begin, 1);
    ck_assert_int_eq(cfg_of(program, "ring_index")->forest->loop_count, 1);
}
END_TEST

/* An outer loop picks one of two inner loops, and its first iteration has been sent to either. */
START_TEST(a_loop_with_side_entries_regains_its_header)
{
    Program program = open_program(compile_text("gcc", "-shared", "odd.s", odd_code));
    const Cfg *cfg = cfg_of(program, "threaded");
    int loops_by_depth[3] = {0};
    for (int number = 0; number < cfg->forest->loop_count; number++) {
        const Loop *loop = &cfg->forest->loops[number];
        const CfgBlock *header = &cfg->blocks[loop->header];
        ck_assert(!loop->irreducible && loop->depth <= 2);
        loops_by_depth[loop->depth] += !header->is_copy;
        if (loop->depth == 1 && !header->is_copy)
            ck_assert_str_eq(
                keep(instruction_text(cfg->binary, header->instructions->address), g_free),
                "test esi, esi");
    }
    ck_assert_int_eq(loops_by_depth[1], 1);
    ck_assert_int_eq(loops_by_depth[2], 2);
}
END_TEST

START_TEST(rust_panics_end_their_paths)
{
    Program program = open_program(
        compile_text("rustc", "-O --crate-type=cdylib", "panics.rs",
                     "#[no_mangle] pub fn look_up(table: &[u64], a: usize, b: usize) -> u64 {\n"
                     "    table[a] / table[b] }\n"));
    const Cfg *cfg = cfg_of(program, "look_up");
    ck_assert_int_eq(count_ends(cfg, BLOCK_CALLS), 0);
    ck_assert_int_eq(count_ends(cfg, BLOCK_STOPS), 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_build_gives_the_true_graphs, 0, G_N_ELEMENTS(builds));
    tcase_add_test(tests, a_cold_part_belongs_to_its_function);
    tcase_add_test(tests, a_programs_own_function_is_no_library_routine);
    tcase_add_test(tests, odd_code_is_followed_or_reported);
    tcase_add_test(tests, only_a_nest_is_split_at_a_shared_header);
    tcase_add_test(tests, a_loop_with_side_entries_regains_its_header);
    tcase_add_test(tests, rust_panics_end_their_paths);
}

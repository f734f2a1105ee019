/* The SSA builder, its promotion of memory to variables, and its verifier. */
#include "static/ssa/verifier.h"
#include "tests/support/assembly.h"

#include <inttypes.h>

static ValueId returned_by(const Graph *graph)
{
    for (int block = 0; block < graph->inlined->block_count; block++) {
        const InlinedBlock *own = &graph->inlined->blocks[block];
        if (own->ending == ENDS_IN_RETURN && own->context == 0) {
            int count;
            const Value *call = graph_value(graph, graph->blocks[block].values.end - 1);
            return value_arguments(graph, call, &count)[RETURNED_INTEGER];
        }
    }
    ck_abort_msg("it does not return");
}

/* A value as a nested expression, in which a phi that is met again is `self`. */
static const char *expression(const Graph *graph, ValueId id, ValueId open_phi)
{
    static const char *const names[OP_COUNT] = {
        [OP_COPY] = "copy",     [OP_ADD] = "add",           [OP_SUB] = "sub",
        [OP_MUL] = "mul",       [OP_LOAD] = "load",         [OP_PHI] = "phi",
        [OP_SELECT] = "select", [OP_COMPARE] = "compare",   [OP_SHIFT_LEFT] = "shl",
        [OP_OR] = "or",         [OP_SIGN_EXTEND] = "extend"};
    const Value *value = graph_value(graph, id);
    if (id == open_phi)
        return "self";
    if (value_is_clobbered(value))
        return "clobbered";
    if (!names[value->op.opcode])
        return text_of_form(graph, linear_atom(id));
    const char *list = "";
    int count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    open_phi = graph_phi_loop(graph, id) == NO_LOOP ? open_phi : id;
    for (int i = 0; i < count; i++)
        list = arguments[i] ? list_with(list, expression(graph, arguments[i], open_phi)) : list;
    return format_text("%s(%s)", names[value->op.opcode], list);
}

#define IN_LOOP(body) "1: " body "; dec rdx; jnz 1b;"

static const struct {
    const char *code, *result;
} RESULTS[] = {
    /* Copies and constants */
    {"mov rcx, rdi; mov rax, rcx", "rdi"},
    {"mov eax, 6; imul rax, rax, 7", "42"},
    {"xor eax, eax", "0"},
    {"lea rax, [rdi + 8]; add rax, 4; sub rax, 2", "add(rdi, 10)"},
    {"mov rax, rdi; shl rax, 1; or rax, 1", "add(shl(rdi, 1), 1)"},
    {"mov rax, rdi; or rax, 1", "or(rdi, 1)"},
    {"mov rax, rdi; cmp rdi, rsi; cmovl rax, rdx", "select(compare(rdi, rsi), rdx, rdi)"},
    /* Phis are only where two values meet */
    {"mov rax, rdi; test rdx, rdx; jz 1f; mov rax, rsi; 1:", "phi(rdi, rsi)"},
    {"mov rax, rdi; test rdx, rdx; jz 1f; inc rsi; 1:", "rdi"},
    {"mov rax, rdi;" IN_LOOP("add rax, 3"), "add(phi(rdi, add(self, 3)), 3)"},
    {"mov rax, rdi;" IN_LOOP("inc rsi"), "rdi"},
    {"mov rax, rdi;" IN_LOOP("push rax; xor eax, eax; pop rax"), "rdi"},
    {"mov rbx, rdi;" IN_LOOP("call g") "mov rax, rbx; ret; function g; push rbx; inc rbx; pop rbx",
     "rdi"},
    /* Promoted slots */
    {"mov [rsp - 8], rdi; mov rax, [rsp - 8]", "rdi"},
    {"push rbp; mov rbp, rsp; mov [rbp - 8], rdi; mov rax, [rsp - 8]; pop rbp", "rdi"},
    {"mov [rsp - 8], rdi;" IN_LOOP("add qword ptr [rsp - 8], 3") "mov rax, [rsp - 8]",
     "add(phi(rdi, add(self, 3)), 3)"},
    {"mov [total], rdi; mov rax, [total]", "rdi"},
    {"mov [total], rdi; call rsi; mov rax, [total]", "clobbered"},
    {"push rdi; call rsi; pop rax", "rdi"},
    /* A load from one of two addresses */
    {"mov [rsp - 8], rdi; mov [rsp - 16], rsi; lea rcx, [rsp - 8]; test edx, edx; jz 1f;"
     "lea rcx, [rsp - 16]; 1: mov rax, [rcx]",
     "phi(rdi, rsi)"},
    {"lea rcx, [rdi + rsi]; test edx, edx; jz 1f; lea rcx, [rsp - 8]; jmp 2f; 1: inc rcx; 2: mov "
     "rax, [rcx]",
     "load(phi(add(rsp, -8), add(add(rdi, rsi), 1)))"},
};

START_TEST(code_becomes_its_expression)
{
    const Graph *graph = graph_of(assemble(format_text("%s; ret", RESULTS[_i].code)), "f");
    ck_assert_str_eq(expression(graph, returned_by(graph), NO_VALUE), RESULTS[_i].result);
}

static const struct {
    const char *code;
    bool is_one_value;
} PAIRS[] = {
    {"lea rax, [rdi + rsi]; lea rcx, [rdi + rsi]", true},
    {"mov rax, [rdi]; mov rcx, [rdi]", true},
    {"mov rax, [rdi]; mov [rsi], rdx; mov rcx, [rdi]", false},
    {"mov rax, [rdi]; test edx, edx; jz 1f; mov [rsi], rdx; 1: mov rcx, [rdi]", false},
};

START_TEST(equal_computations_are_one_value_until_a_store)
{
    const Graph *graph =
        graph_of(assemble(format_text("%s; imul rax, rcx; ret", PAIRS[_i].code)), "f");
    const Value *product = graph_value(graph, returned_by(graph));
    ck_assert_int_eq(product->op.opcode, OP_MUL);
    ck_assert_int_eq(product->arguments[0] == product->arguments[1], PAIRS[_i].is_one_value);
}

/* The places whose accesses the graph follows as variables. */
static const char *slots_of(const Graph *graph)
{
    const char *list = "";
    for (guint i = 0; i < graph->slot_accesses->len; i++) {
        const PromotedSlot *slot =
            graph_slot(graph, g_array_index(graph->slot_accesses, SlotAccess, i).slot);
        const char *text = format_text(
            "%s %" PRId64 " to %" PRId64 "%s%s%s", slot->context == NO_CONTEXT ? "global" : "frame",
            slot->span.begin, slot->span.end, slot->escapes ? " escapes" : "",
            slot->saves_register ? " saves" : "", slot->keeps_argument ? " argument" : "");
        list = strstr(list, text) ? list : list_with(list, text);
    }
    return list;
}

static const struct {
    const char *code, *slots;
} SLOTS[] = {
    {"mov [rsp - 8], edi; mov [rsp - 4], esi", "frame -8 to -4, frame -4 to 0"},
    {"push rbx; xor ebx, ebx; pop rbx", "frame -8 to 0 saves"},
    {"mov rax, [rsp + 8]", "frame 8 to 16 argument"},
    {"inc qword ptr [rsp + 8]", "frame 8 to 16"},
    {"inc qword ptr [total]", "global 1024000 to 1024008 escapes"},
    {"sub rsp, 8; mov [rsp], rdx; mov rdi, rsp; call rsi; pop rax", "frame -8 to 0 escapes"},
    {"mov [rdi], rsi; mov rax, [rdi]", ""},
    {"mov [a], rsi; mov rax, [a]", ""},
    /* An index may reach whatever lies above its base. */
    {"mov [rsp - 8], rsi; mov [rsp - 32 + 8 * rdi], rdx", ""},
    {"mov [rsp - 40], rsi; mov [rsp - 32 + 8 * rdi], rdx", "frame -40 to -32"},
};

START_TEST(fixed_places_are_promoted)
{
    const Graph *graph = graph_of(assemble(format_text("%s; ret", SLOTS[_i].code)), "f");
    ck_assert_str_eq(slots_of(graph), SLOTS[_i].slots);
}

START_TEST(a_demoted_place_stays_in_memory)
{
    Binary *binary = assemble("mov [total], rdi; mov rax, [total]; ret");
    g_autoptr(GArray) demoted = g_array_new(false, false, sizeof(Span));
    g_array_append_vals(demoted, &(Span){binary, 0, TOTAL, TOTAL + 8}, 1);
    Graph *graph = graph_new(cfg_named(binary, "f"), &(InliningRequest){0}, demoted);
    ck_assert_str_eq(expression(graph, returned_by(graph), NO_VALUE), "load(1024000)");
    graph_free(graph);
}

static Value *editable(Graph *graph, ValueId id)
{
    return &g_array_index(graph->values, Value, id);
}

/* Its result is mul(phi(add(rdi, 1), add(rsi, 2)), rcx), plus 3. */
static const char DIAMOND[] = "test rdx, rdx; jz 1f; lea rax, [rdi + 1]; jmp 2f;"
                              "1: lea rax, [rsi + 2]; 2: imul rax, rcx; add rax, 3; ret";

START_TEST(the_verifier_names_each_kind_of_damage)
{
    static const char *const flaws[] = {
        "not dominated by its definition",   "precedes its definition",
        "one argument for each predecessor", "does not dominate its predecessor",
        "not dominated by its condition",    "another block's run",
        "do not cover the values",           "holds a value that does not dominate"};
    Graph *graph = graph_of(assemble(DIAMOND), "f");
    ValueId sum = returned_by(graph), product = graph_value(graph, sum)->arguments[0];
    ValueId phi =
        MAX(graph_value(graph, product)->arguments[0], graph_value(graph, product)->arguments[1]);
    ValueId arm = phi_argument(graph, phi, 0);
    int *const places[] = {
        &editable(graph, sum)->arguments[0],
        &editable(graph, product)->arguments[0],
        &editable(graph, phi)->list.count,
        &g_array_index(graph->pool, ValueId, graph_value(graph, phi)->list.first + 1),
        &graph->blocks[0].decider,
        &editable(graph, sum)->block,
        &graph->blocks[0].values.end,
        &g_array_index(graph->definitions, Definition, 0).value};
    const int damage[] = {arm, sum, 1, arm, arm, 0, 1, arm};
    for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++) {
        int sound = *places[i];
        *places[i] = damage[i];
        g_autofree char *flaw = graph_flaw(graph);
        ck_assert_msg(flaw, "missed: %s", flaws[i]);
        assert_contains(flaw, flaws[i]);
        *places[i] = sound;
    }
}

enum { RANDOM_FUNCTIONS = 400, RANDOM_STEPS = 24 };

static const char *pick(GRand *random, const char *const *choices, int count)
{
    return choices[g_rand_int_range(random, 0, count)];
}

#define PICK(random, choices) pick(random, choices, G_N_ELEMENTS(choices))

/* Jumps go anywhere, so loops nest, overlap and have several entries. */
static void append_random_function(GString *text, GRand *random, int number)
{
    static const char *const registers[] = {"rax", "rbx", "rcx", "rdi"};
    static const char *const places[] = {"rax",       "rbx",           "rcx",       "rdi",
                                         "[rsp + 8]", "[rsp + 16]",    "[rdi]",     "[rbx + 8]",
                                         "[total]",   "[a + 8 * rcx]", "[rsp + 12]"};
    static const char *const operations[] = {"mov", "mov", "mov", "add", "xor", "cmp"};
    static const char *const jumps[] = {"jz", "jnz", "jl", "ja", "jz", "jmp"};
    static const char *const others[] = {
        "inc rcx",        "xor ecx, ecx",       "mov ecx, 1", "movsxd rax, ecx", "cmp ecx, 0",
        "cmovl rax, rbx", "lea rdi, [rsp + 8]", "call rax",   "mov al, bl"};
    g_string_append_printf(text, "function r%03d; sub rsp, 24\n", number);
    for (int step = 0; step < RANDOM_STEPS; step++) {
        const char *operation = PICK(random, operations), *reg = PICK(random, registers);
        const char *place = PICK(random, places);
        int kind = g_rand_int_range(random, 0, 20);
        int target = g_rand_int_range(random, 0, RANDOM_STEPS + 1);
        g_string_append_printf(text, ".L%d_%d: ", number, step);
        if (kind < 6)
            g_string_append_printf(text, "%s %s, %s\n", operation, reg, place);
        else if (kind < 10)
            g_string_append_printf(text, "%s %s, %s\n", operation, place, reg);
        else if (kind < 15)
            g_string_append_printf(text, "%s .L%d_%d\n", PICK(random, jumps), number, target);
        else if (kind < 19)
            g_string_append_printf(text, "%s\n", PICK(random, others));
        else
            g_string_append_printf(text, "call r%03d\n", MAX(number - target % 3, 0));
    }
    g_string_append_printf(text, ".L%d_%d: add rsp, 24; ret\n", number, RANDOM_STEPS);
}

/* Returns the number of loops, each of which also goes through the dependence tests. */
static int verify_every_function(Binary *binary, size_t most)
{
    InliningRequest request = {.cfgs = cfg_cache_new(), .budget = 300};
    size_t count;
    const Symbol *functions = binary_functions(binary, &count);
    int loops = 0;
    for (size_t i = 0; i < MIN(count, most); i++) {
        const Cfg *cfg = cfg_cache_get(request.cfgs, binary, functions[i].address);
        Graph *graph = graph_new(cfg, &request, NULL);
        const char *flaw = graph_flaw(graph);
        ck_assert_msg(!flaw, "%s, %s\n%.9000s", functions[i].name, flaw, graph_text(graph));
        for (int loop = 0; !graph->problem && loop < graph->inlined->forest->loop_count; loop++) {
            g_autoptr(LoopAnalysis) analysis =
                loop_analysis_new(graph, loop, NULL, &(LoopStatement){0}, &(Latencies){0});
            loop_analysis_test(analysis);
            loops++;
        }
        graph_free(graph);
    }
    cfg_cache_free(request.cfgs);
    return loops;
}

START_TEST(random_code_is_in_ssa_form)
{
    g_unsetenv(VERIFY_SSA_VARIABLE); /* so that a failure shows the graph */
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    g_autoptr(GString) text = g_string_new("ret\n");
    for (int number = 0; number < RANDOM_FUNCTIONS; number++)
        append_random_function(text, random, number);
    ck_assert_int_gt(verify_every_function(assemble(text->str), SIZE_MAX), RANDOM_FUNCTIONS);
}

START_TEST(the_c_librarys_code_is_in_ssa_form)
{
    g_unsetenv(VERIFY_SSA_VARIABLE);
    const char *program = compile_text("gcc", "-static", "empty.c", "int main(void) {}");
    ck_assert_int_gt(verify_every_function(open_binary(program), 400), 100);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, code_becomes_its_expression, 0, G_N_ELEMENTS(RESULTS));
    tcase_add_loop_test(tests, equal_computations_are_one_value_until_a_store, 0,
                        G_N_ELEMENTS(PAIRS));
    tcase_add_loop_test(tests, fixed_places_are_promoted, 0, G_N_ELEMENTS(SLOTS));
    tcase_add_test(tests, a_demoted_place_stays_in_memory);
    tcase_add_test(tests, the_verifier_names_each_kind_of_damage);
    tcase_add_loop_test(tests, random_code_is_in_ssa_form, 0, 3);
    tcase_add_test(tests, the_c_librarys_code_is_in_ssa_form);
}

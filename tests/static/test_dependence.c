/* The dependence tests, the kinds of recurrence, and what an iteration costs. */
#include "profile/finding.h"
#include "tests/support/assembly.h"

/* rcx counts from 0 to 99. */
static LoopAnalysis *analyse_body(const char *body)
{
    return analyse_assembly(
        format_text("xor ecx, ecx; 1: %s; inc rcx; cmp rcx, 100; jne 1b; ret", body));
}

static const char *carry_text(const LoopAnalysis *analysis, const Carry *carry)
{
    const char *kind =
        carry->reduction ? reduction_name(carry->reduction) : dependence_kind_name(carry->kind);
    if (carry->phi)
        return format_text("%s in %s", kind, holder_of(analysis->instance->graph, carry->phi));
    if (carry->source_site == NO_SITE || !carry_blocks(carry))
        return kind;
    return format_text("%s %g%s", kind, carry->distance, carry->is_certain ? "" : " (uncertain)");
}

/* Each thing that is carried, with its distance or its register, and each that is left open. */
static const char *outcome_of(const LoopAnalysis *analysis)
{
    static const char *const open[] = {[UNRESOLVED_IRREDUCIBLE] = "irreducible",
                                       [UNRESOLVED_SIZE] = "size",
                                       [UNRESOLVED_INDEX] = "index",
                                       [UNRESOLVED_HANDLER] = "handler",
                                       [UNRESOLVED_INSTRUCTION] = "instruction",
                                       [UNRESOLVED_CALL] = "call",
                                       [UNRESOLVED_PAIR] = "pair"};
    const char *list = "";
    for (guint i = 0; i < analysis->carries->len; i++)
        list = list_with(list, carry_text(analysis, &g_array_index(analysis->carries, Carry, i)));
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->is_write && (site->found.is_private || site->found.collision))
            list = list_with(list, site->found.is_private ? "private"
                                                          : reduction_name(site->found.reduction));
    }
    for (guint i = 0; i < analysis->unresolved->len; i++)
        list = list_with(
            list,
            format_text("open %s", open[g_array_index(analysis->unresolved, Unresolved, i).kind]));
    return list;
}

#define MOVE(to, from) "mov rdx, [" from "]; mov [" to "], rdx;"
#define FOR_R8(body) "xor r8d, r8d; 2: " body "; inc r8; cmp r8, 8; jne 2b;"

typedef struct {
    const char *body, *outcome;
} Case;

static const Case IN_MEMORY[] = {
    {MOVE("a + 8 * rcx", "b + 8 * rcx"), ""},
    {MOVE("a + 8 * rcx", "a + 8 * rcx"), ""},
    {MOVE("a + 8 * rcx + 8", "a + 8 * rcx"), "flow 1"},
    {MOVE("a + 8 * rcx + 56", "a + 8 * rcx"), "flow 7"},
    {MOVE("a + 8 * rcx", "a + 8 * rcx + 24"), "anti 3"},
    {"mov [a + 8 * rcx], rsi; mov [a + 8 * rcx + 16], rdi", "output 2"},
    {MOVE("rdi + 8 * rcx + 16", "rdi + 8 * rcx"), "flow 2"},
    /* The last distance that fits in the loop, and the first that does not */
    {MOVE("a + 8 * rcx + 792", "a + 8 * rcx"), "flow 99"},
    {MOVE("a + 8 * rcx + 800", "a + 8 * rcx"), ""},
    /* Odd elements from even ones, and then stores that overlap by a part */
    {"lea r8, [2 * rcx];" MOVE("a + 8 * r8 + 24", "a + 8 * r8"), ""},
    {"mov [a + 4 * rcx], rsi", "output 1"},
    {"cmp [b + 8 * rcx], rsi; jz 2f;" MOVE("a + 8 * rcx + 16", "a + 8 * rcx") "2: xor edx, edx",
     "open pair"},
    /* Rows of eight, and then a row of scratch that is filled before it is read */
    {"imul r9, rcx, 64;" FOR_R8(MOVE("a + r9 + 8 * r8", "b + r9 + 8 * r8")), ""},
    {FOR_R8("mov [c + 8 * r8], rcx") FOR_R8("mov rdx, [c + 8 * r8]; add [a + 8 * rcx], rdx"),
     "private"},
    {"movzx edx, byte ptr [b + rcx]; inc qword ptr [a + 8 * rdx]", "sum"},
    {MOVE("rdi + 8 * rcx", "rsi + 8 * rcx"), "open pair"},
    {"mov rdx, [b + 8 * rcx]; mov [a + 8 * rdx], rcx", "open pair"},
    {"push rcx; call rbx; pop rcx", "open call"},
    {"cmp [a + 8 * rcx], rsi; jne 2f; ret; 2:", "exit"},
};

START_TEST(accesses_get_their_dependences)
{
    ck_assert_str_eq(outcome_of(analyse_body(IN_MEMORY[_i].body)), IN_MEMORY[_i].outcome);
}

#define ITEM "[a + 8 * rcx]"

static const Case IN_VARIABLES[] = {
    {"add rax, " ITEM, "sum in rax"},
    {"sub rax, " ITEM, "sum in rax"},
    {"imul rax, " ITEM, "product in rax"},
    {"and rax, " ITEM, "and in rax"},
    {"or rax, " ITEM, "or in rax"},
    {"xor rax, " ITEM, "xor in rax"},
    {"addsd xmm0, " ITEM, "sum in xmm0"},
    {"maxsd xmm0, " ITEM, "max in xmm0"},
    {"mov rsi, " ITEM "; cmp rsi, rax; cmovl rax, rsi", "min in rax"},
    {"mov rsi, " ITEM "; cmp rsi, rax; jle 2f; mov rax, rsi; 2:", "max in rax"},
    {"cmp " ITEM ", rsi; jne 2f; inc rax; 2:", "sum in rax"},
    {"mov rsi, " ITEM "; add [total], rsi", "sum in [0xfa000]"},
    /* Near misses: a running total, two operators, a scaled total, and x = item - x */
    {"add rax, " ITEM "; mov [b + 8 * rcx], rax", "flow in rax"},
    {"add rax, " ITEM "; xor rax, [b + 8 * rcx]", "flow in rax"},
    {"imul rax, rax, 31; add rax, " ITEM, "flow in rax"},
    {"mov rsi, " ITEM "; sub rsi, rax; mov rax, rsi", "flow in rax"},
    {"mov rax, [rax]", "flow in rax"},
    /* A last value, and a register that each iteration sets before it reads */
    {"cmp " ITEM ", rsi; jne 2f; mov rax, [b + 8 * rcx]; 2:", "output in rax"},
    {"mov rax, " ITEM "; imul rax, rax; mov [b + 8 * rcx], rax", ""},
};

START_TEST(recurrences_get_their_kinds)
{
    ck_assert_str_eq(outcome_of(analyse_body(IN_VARIABLES[_i].body)), IN_VARIABLES[_i].outcome);
}

/* What the loop stores in `total` comes from a callee of the loop around it. */
START_TEST(a_carried_value_may_be_computed_before_the_loop)
{
    const Graph *graph = graph_of(assemble("1: call g; mov ecx, 9;"
                                           "2: mov rdx, [total]; mov [a + 8 * rcx], rdx;"
                                           "mov [total], rsi; dec rcx; jnz 2b;"
                                           "dec rdi; jnz 1b; ret; function g; imul rsi, rsi; ret"),
                                  "f");
    Instance *inner = analysis_of(graph, 1, NULL)->instance;
    ck_assert(!instance_always_runs(inner, graph->inlined->contexts[1].entry, 1));
}

static const struct {
    const char *body;
    double critical, recurrence;
} TIMINGS[] = {
    {"movsd xmm1, " ITEM "; divsd xmm1, xmm2; addsd xmm1, xmm3; movsd " ITEM ", xmm1",
     FLOAT_DIVIDE + FLOAT_ADD, 0},
    {"imul rax, rax; add rax, " ITEM, MULTIPLY + INTEGER, MULTIPLY + INTEGER},
    {"mov rax, [rax]", LOAD, LOAD},
    /* The multiplication of the item is off the cycle. */
    {"mov rsi, " ITEM "; imul rsi, rsi; add rax, rsi; mov [b + 8 * rcx], rax", MULTIPLY + INTEGER,
     INTEGER},
    /* Two chains run side by side through memory. */
    {"movsd xmm1, " ITEM "; divsd xmm1, xmm2; movsd [a + 8 * rcx + 16], xmm1",
     LOAD + FORWARDING + FLOAT_DIVIDE, (LOAD + FORWARDING + FLOAT_DIVIDE) / 2.0},
};

START_TEST(chains_take_the_sum_of_their_latencies)
{
    Timing timing = analyse_body(TIMINGS[_i].body)->timing;
    ck_assert_double_eq(timing.recurrence, TIMINGS[_i].recurrence);
    ck_assert_double_eq(timing.critical, TIMINGS[_i].critical);
}

enum { LOOP_CONTROL = 3 };

static const struct {
    const char *body;
    double instructions, bytes;
    bool is_irregular;
} WORKLOADS[] = {
    {MOVE("a + 8 * rcx", "b + 8 * rcx"), 2, 1600, false},
    {MOVE("a + 8 * rcx", "a + 8 * rcx + 8"), 2, 808, false},
    {"cmp " ITEM ", rsi; jne 2f; inc rax; inc rax; 2:", 2 + 2 / 2.0, 800, false},
    {FOR_R8("add rax, [a + 8 * r8]"), 1 + 8 * (1 + LOOP_CONTROL), 64, false},
    {"mov rsi, " ITEM "; 2: shr rsi, 1; jnz 2b", 3, 800, true},
};

START_TEST(work_counts_instructions_and_distinct_bytes)
{
    LoopAnalysis *analysis = analyse_body(WORKLOADS[_i].body);
    ck_assert_double_eq(workload_of_iteration(analysis->instance, 0.5),
                        WORKLOADS[_i].instructions + LOOP_CONTROL);
    ck_assert_double_eq(workload_bytes(analysis), WORKLOADS[_i].bytes);
    ck_assert_int_eq(workload_is_irregular(analysis->instance), WORKLOADS[_i].is_irregular);
}

static const struct {
    const char *flags;
    int factor;
    bool is_vector;
} UNROLLINGS[] = {
    {"-O1", 1, false},
    {"-O2 -fno-tree-vectorize -funroll-loops --param max-unroll-times=4", 4, false},
    {"-O3", 2, true},
    {"-O3 -mavx2", 4, true},
};

START_TEST(a_machine_iteration_knows_its_source_iterations)
{
    const char *program = compile_text("gcc", format_text("-g %s", UNROLLINGS[_i].flags), "third.c",
                                       "double from[1024], to[1024];\n"
                                       "void third(int n) {\n"
                                       "    for (int i = 0; i < n; i++)\n"
                                       "        to[i] = from[i] / 3;\n"
                                       "}\n"
                                       "int main(void) {}\n");
    LoopAnalysis *analysis = analysis_of(graph_of(open_binary(program), "third"), 0, NULL);
    analysis->statement = (LoopStatement){.line = 3, .end_line = 4, .own_lines = 3};
    Unrolling unrolling = workload_unrolling(analysis);
    ck_assert_int_eq(unrolling.factor, UNROLLINGS[_i].factor);
    ck_assert_int_eq(unrolling.is_vector, UNROLLINGS[_i].is_vector);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, accesses_get_their_dependences, 0, G_N_ELEMENTS(IN_MEMORY));
    tcase_add_loop_test(tests, recurrences_get_their_kinds, 0, G_N_ELEMENTS(IN_VARIABLES));
    tcase_add_test(tests, a_carried_value_may_be_computed_before_the_loop);
    tcase_add_loop_test(tests, chains_take_the_sum_of_their_latencies, 0, G_N_ELEMENTS(TIMINGS));
    tcase_add_loop_test(tests, work_counts_instructions_and_distinct_bytes, 0,
                        G_N_ELEMENTS(WORKLOADS));
    tcase_add_loop_test(tests, a_machine_iteration_knows_its_source_iterations, 0,
                        G_N_ELEMENTS(UNROLLINGS));
}

/* Induction variables, trip counts, and addresses as linear forms in the loops' counters. */
#include "tests/support/assembly.h"

#include <math.h>

/* As in "rax from 0 by 1", for the live phis of the loop's header. */
static const char *inductions_of(Instance *instance)
{
    const Graph *graph = instance->graph;
    const char *list = "";
    for (ValueId id = instance->values.begin; id < instance->values.end; id++) {
        if (graph_phi_loop(graph, id) != instance->loop || !graph_value(graph, id)->is_live)
            continue;
        const Induction *induction = instance_induction(instance, id);
        if (induction->is_induction)
            list = list_with(list, format_text("%s from %s by %s", holder_of(graph, id),
                                               text_of_form(graph, induction->start),
                                               text_of_form(graph, induction->step)));
    }
    return list;
}

/* The loop ends on a flag in memory, so that it needs no counter of its own. */
#define WHILE_FLAG(body) "1: " body "; cmp byte ptr [r8], 0; mov [r9], al; jne 1b; ret"

static const struct {
    const char *code, *inductions;
} INDUCTIONS[] = {
    {"xor eax, eax;" WHILE_FLAG("inc rax"), "rax from 0 by 1"},
    {"lea rax, [rdi + 16];" WHILE_FLAG("sub rax, 8"), "rax from rdi + 16 by -8"},
    {"mov eax, 5;" WHILE_FLAG("lea rax, [rax + 4 * rsi]"), "rax from 5 by 4*rsi"},
    {"xor eax, eax;" WHILE_FLAG("add rax, 3; mov [rdi], rax; add rax, 4"), "rax from 0 by 7"},
    {"xor eax, eax;" WHILE_FLAG(
         "test edi, eax; jz 2f; add rax, 2; jmp 3f; 2: inc rax; inc rax; 3:"),
     "rax from 0 by 2"},
    {"mov qword ptr [rsp - 8], 1;" WHILE_FLAG("mov rax, [rsp - 8]; add qword ptr [rsp - 8], 2"),
     "[frame-8] from 1 by 2"},
    {"xor eax, eax;" WHILE_FLAG("call g") "; function g; add rax, 6; ret", "rax from 0 by 6"},
    {"xor eax, eax;" WHILE_FLAG("cmp [rdi + rax], esi; jz 2f; inc rax; 2:"), ""},
    {"mov eax, 1;" WHILE_FLAG("add rax, rax"), ""},
    {"xor eax, eax;" WHILE_FLAG("add rax, [rdi + rax]"), ""},
};

START_TEST(induction_variables_have_their_start_and_step)
{
    ck_assert_str_eq(inductions_of(analyse_assembly(INDUCTIONS[_i].code)->instance),
                     INDUCTIONS[_i].inductions);
}

static const struct {
    const char *code;
    double trips;
} TRIPS[] = {
    {"xor eax, eax; 1: inc rax; cmp rax, 100; jne 1b", 100},
    {"xor eax, eax; 1: inc eax; cmp eax, 100; jl 1b", 100},
    {"xor eax, eax; 1: inc rax; cmp rax, 100; jle 1b", 101},
    {"mov eax, 1; 1: add rax, 7; cmp rax, 100; jb 1b", 15},
    {"mov eax, 100; 1: dec rax; jnz 1b", 100},
    {"mov eax, 100; 1: sub rax, 3; jns 1b", 34},
    {"mov eax, 50; 1: sub rax, 4; cmp rax, -10; jg 1b", 15},
    {"xor eax, eax; 1: cmp rax, 10; jge 2f; mov [a + 8 * rax], rax; inc rax; jmp 1b; 2:", 10},
    {"lea rsi, [rdi + 800]; 1: add rdi, 8; cmp rdi, rsi; jne 1b", 100},
    {"xor eax, eax; mov ecx, 30; 1: inc rax; sub rcx, 2; cmp rax, rcx; jl 1b", 10},
    {"xor eax, eax; 1: inc rax; cmp rax, rdi; jl 1b", NAN},
    {"1: mov rdi, [rdi]; test rdi, rdi; jnz 1b", NAN},
};

START_TEST(trip_counts_are_exact)
{
    Instance *instance = analyse_assembly(format_text("%s; ret", TRIPS[_i].code))->instance;
    ck_assert_str_eq(format_text("%g", fabs(instance_mean_trips(instance, 0, 0))),
                     format_text("%g", TRIPS[_i].trips));
}

START_TEST(a_sample_gives_numbers_to_a_symbolic_count)
{
    const Graph *graph = graph_of(
        assemble("xor eax, eax; 1: mov [rdi + rax], rax; add rax, 8; cmp rax, rsi; jne 1b; ret"),
        "f");
    const Trips *symbolic = instance_trips(analysis_of(graph, 0, NULL)->instance, 0);
    ck_assert_str_eq(text_of_form(graph, symbolic->numerator), "rsi - 8");
    ck_assert_int_eq(symbolic->divisor, 8);

    uint64_t registers[LOCATION_GENERAL_COUNT] = {0};
    for (int location = 0; location < LOCATION_GENERAL_COUNT; location++) {
        const char *name = location_name(location);
        registers[location] = g_str_equal(name, "rax")   ? 80
                              : g_str_equal(name, "rsi") ? 4000
                                                         : 700000;
    }
    Point header = {graph->inlined->forest->loops[0].header, 0};
    Binding *binding =
        keep(binding_new(graph, keep(g_new0(Memory, 1), g_free), header, registers, UINT16_MAX),
             (GDestroyNotify)binding_free);
    LoopAnalysis *bound = analysis_of(graph, 0, binding);
    ck_assert_double_eq(instance_mean_trips(bound->instance, 0, 0), 500);
    ck_assert_int_eq(bound->instance->sampled_iteration, 10);
    ck_assert_int_eq(site_at(bound->sites, 0)->bytes.low, 700000);
    ck_assert_int_eq(site_at(bound->sites, 0)->bytes.high, 703999);
}

START_TEST(an_exit_on_data_is_early_and_leaves_the_count)
{
    LoopAnalysis *analysis = analyse_assembly(
        "xor eax, eax; 1: cmp [a + 8 * rax], rdi; je 2f; inc rax; cmp rax, 100; jne 1b; 2: ret");
    ck_assert_int_eq(instance_trips(analysis->instance, 0)->last_bound, 99);
    ck_assert_int_eq(loop_analysis_early_exit(analysis),
                     analysis->instance->forest->loops[0].header);
}

START_TEST(a_triangular_loop_grows_with_the_outer_one)
{
    Instance *instance = analyse_assembly("xor ecx, ecx; 1: xor eax, eax;"
                                          "2: inc rax; cmp rax, rcx; jle 2b;"
                                          "inc rcx; cmp rcx, 101; jne 1b; ret")
                             ->instance;
    ck_assert_double_eq(instance_mean_trips(instance, 1, 0), 1);
    ck_assert_double_eq(instance_mean_trips(instance, 1, 0.5), 51);
    ck_assert_double_eq(instance_mean_trips(instance, 1, 1), 101);
}

#define FOR_RCX(body) "xor ecx, ecx; 1: " body "; inc rcx; cmp rcx, 10; jne 1b; ret"
#define FOR_RAX(body) "xor eax, eax; 2: " body "; inc rax; cmp rax, 20; jne 2b"

static const struct {
    const char *code, *address;
    int64_t stride;
    bool is_affine;
} ADDRESSES[] = {
    {FOR_RCX("mov [rdi + 8 * rcx + 16], rsi"), "rdi + 8*i1 + 16", 8, true},
    {FOR_RCX("mov [rdi], rsi; sub rdi, 24"), "rdi - 24*i1", -24, true},
    {FOR_RCX("lea rax, [rcx + 2 * rcx]; shl rax, 4; mov [rdi + rax], rsi"), "rdi + 48*i1", 48,
     true},
    {FOR_RCX("mov eax, 9; sub rax, rcx; mov [a + 8 * rax], rsi"), "-8*i1 + 1000072", -8, true},
    {FOR_RCX("lea eax, [rcx + 1]; cdqe; mov [rdi + 4 * rax], esi"), "rdi + 4*i1 + 4", 4, true},
    {FOR_RCX("imul rdx, rcx, 160; add rdx, rdi;" FOR_RAX("mov [rdx + 8 * rax], rsi")),
     "rdi + 160*i1 + 8*i2", 160, true},
    {FOR_RCX("mov [rdi], rcx"), "rdi", 0, true},
    {FOR_RCX("mov rax, rcx; imul rax, rax; mov [rdi + rax], sil"), NULL, 0, false},
};

START_TEST(addresses_are_linear_in_the_counters)
{
    LoopAnalysis *analysis = analyse_assembly(ADDRESSES[_i].code);
    ck_assert_uint_eq(analysis->sites->len, 1);
    const AccessSite *site = site_at(analysis->sites, 0);
    ck_assert_int_eq(site->is_affine, ADDRESSES[_i].is_affine);
    ck_assert_int_eq(site->stride, ADDRESSES[_i].stride);
    if (site->is_affine)
        ck_assert_str_eq(text_of_form(analysis->instance->graph, site->address),
                         ADDRESSES[_i].address);
}

START_TEST(an_inner_loop_spreads_an_access)
{
    const AccessSite *site = site_at(
        analyse_assembly(FOR_RCX("imul rdx, rcx, 400;" FOR_RAX("mov [a + rdx + 8 * rax], esi")))
            ->sites,
        0);
    ck_assert_int_eq(site->spread_count, 1);
    ck_assert_int_eq(site->spreads[0].factor, 8);
    ck_assert_int_eq(site->spreads[0].last, 19);
    ck_assert_int_eq(site->bytes.low, ARRAY_A);
    ck_assert_int_eq(site->bytes.high, ARRAY_A + 9 * 400 + 19 * 8 + 3);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, induction_variables_have_their_start_and_step, 0,
                        G_N_ELEMENTS(INDUCTIONS));
    tcase_add_loop_test(tests, trip_counts_are_exact, 0, G_N_ELEMENTS(TRIPS));
    tcase_add_test(tests, a_sample_gives_numbers_to_a_symbolic_count);
    tcase_add_test(tests, an_exit_on_data_is_early_and_leaves_the_count);
    tcase_add_test(tests, a_triangular_loop_grows_with_the_outer_one);
    tcase_add_loop_test(tests, addresses_are_linear_in_the_counters, 0, G_N_ELEMENTS(ADDRESSES));
    tcase_add_test(tests, an_inner_loop_spreads_an_access);
}

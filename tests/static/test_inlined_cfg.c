/* Which callees are copied into a function's control flow, and the shape that its loops get. */
#include "tests/support/assembly.h"

#define IN_LOOP(body) "mov ebx, 9; 1: " body "; dec ebx; jnz 1b; ret;"
#define LEAVES "function g; inc eax; ret; function h; call g; ret;"

static const InlinedCfg *inline_calls(const char *text, InliningRequest request)
{
    Binary *binary = assemble(text);
    request.cfgs = keep(cfg_cache_new(), (GDestroyNotify)cfg_cache_free);
    const Cfg *cfg = cfg_cache_get(request.cfgs, binary, function_named(binary, "f")->address);
    return keep(inlined_cfg_new(cfg, &request), (GDestroyNotify)inlined_cfg_free);
}

/* Each copy as "caller>callee", and then each call that stays one. */
static const char *calls_of(const InlinedCfg *inlined)
{
    static const char *const kinds[] = {
        [CALL_ROUTINE] = "routine",       [CALL_INDIRECT] = "indirect",
        [CALL_RECURSIVE] = "recursive",   [CALL_TOO_LARGE] = "too large",
        [CALL_UNREADABLE] = "unreadable", [CALL_OUTSIDE_LOOPS] = "outside loops"};
    const char *list = "";
    for (int i = 1; i < inlined->context_count; i++) {
        const InlinedContext *copy = &inlined->contexts[i];
        list = list_with(list,
                         format_text("%s>%s%s", inlined->contexts[copy->parent].cfg->symbol->name,
                                     copy->cfg->symbol->name, copy->is_tail_call ? " (tail)" : ""));
    }
    for (int block = 0; block < inlined->block_count; block++)
        if (inlined->blocks[block].ending == ENDS_IN_CALL)
            list = list_with(list, kinds[inlined->blocks[block].call_kind]);
    return list;
}

static const struct {
    const char *code;
    InliningRequest request;
    const char *calls;
} CALLS[] = {
    {IN_LOOP("call g; call g") LEAVES, {.budget = 100}, "f>g, f>g"},
    {IN_LOOP("call h") LEAVES, {.budget = 100}, "f>h, h>g"},
    {IN_LOOP("call k") LEAVES "function k; jmp g", {.budget = 100}, "f>k, k>g (tail)"},
    {"call g;" IN_LOOP("nop") LEAVES, {.budget = 100}, "outside loops"},
    {"call g;" IN_LOOP("nop") LEAVES, {.budget = 100, .copy_every_call = true}, "f>g"},
    {IN_LOOP("call g") LEAVES, {.budget = 1}, "too large"},
    {IN_LOOP("call rsi"), {.budget = 100}, "indirect"},
    {IN_LOOP("call f"), {.budget = 100}, "recursive"},
    {IN_LOOP("call k") "function k; test eax, eax; jz 2f; call k; 2: ret",
     {.budget = 100},
     "f>k, recursive"},
};

START_TEST(calls_are_copied_or_say_why_not)
{
    ck_assert_str_eq(calls_of(inline_calls(CALLS[_i].code, CALLS[_i].request)), CALLS[_i].calls);
}

START_TEST(a_callees_loop_nests_in_its_callers)
{
    const InlinedCfg *inlined =
        inline_calls(IN_LOOP("call g") "function g; mov ecx, 5; 2: dec ecx; jnz 2b; ret",
                     (InliningRequest){.budget = 100});
    const LoopForest *forest = inlined->forest;
    ck_assert_int_eq(forest->loop_count, 2);
    ck_assert_int_eq(inlined_loop(inlined, 0), 0);
    ck_assert_int_eq(forest->loops[1].parent, 0);
    ck_assert_int_eq(inlined->blocks[forest->loops[0].header].context, 0);
    ck_assert_int_eq(inlined->blocks[forest->loops[1].header].context, 1);
}

START_TEST(a_loop_gets_one_entering_edge_and_one_back_edge)
{
    const InlinedCfg *inlined =
        inline_calls("test edi, edi; jz 1f; inc esi;"
                     "1: dec esi; js 3f; test esi, 1; jz 2f; inc eax; jmp 1b;"
                     "2: cmp eax, 7; jne 1b; 3: ret",
                     (InliningRequest){0});
    const FlowGraph *from = &inlined->predecessors;
    ck_assert_int_eq(inlined->forest->loop_count, 1);
    int header = inlined->forest->loops[0].header;
    ck_assert_int_eq(from->first[header + 1] - from->first[header], 2);
    for (int edge = from->first[header]; edge < from->first[header + 1]; edge++) {
        int joining = from->targets[edge];
        ck_assert_ptr_null(inlined->blocks[joining].code);
        ck_assert_int_eq(from->first[joining + 1] - from->first[joining], 2);
    }
    ck_assert_int_eq(inlined_count_exits(inlined, 0), 2);
}

START_TEST(a_path_to_a_trap_is_no_exit)
{
    const InlinedCfg *inlined =
        inline_calls(IN_LOOP("cmp ebx, edi; je 2f") "2: ud2", (InliningRequest){0});
    ck_assert_int_eq(inlined_count_exits(inlined, 0), 1);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, calls_are_copied_or_say_why_not, 0, G_N_ELEMENTS(CALLS));
    tcase_add_test(tests, a_callees_loop_nests_in_its_callers);
    tcase_add_test(tests, a_loop_gets_one_entering_edge_and_one_back_edge);
    tcase_add_test(tests, a_path_to_a_trap_is_no_exit);
}

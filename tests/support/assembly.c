#include "tests/support/assembly.h"

#include "static/ssa/verifier.h"

enum { INLINING_BUDGET = 2000 };

static const char PRELUDE[] =
    ".intel_syntax noprefix\n"
    ".macro variable name, bytes; .type \\name, @object; .size \\name, \\bytes\n"
    "\\name: .zero \\bytes; .endm\n"
    ".macro function name; .type \\name, @function; \\name:; .endm\n"
    ".data; variable a, 8000; variable b, 8000; variable c, 8000; variable total, 8\n"
    ".text; .globl f; function f\n";

Binary *assemble(const char *text)
{
    static int count;
    return open_binary(compile_text(
        "gcc", format_text("-nostdlib -static -no-pie -Wl,-e,f,-Tdata=%x", ARRAY_A),
        format_text("code%d.s", count++), format_text("%s%s\nfunction end; ret\n", PRELUDE, text)));
}

/* Made after the binary, so that it is freed before it. */
static CfgCache *new_cache(void)
{
    return keep(cfg_cache_new(), (GDestroyNotify)cfg_cache_free);
}

const Cfg *cfg_named(Binary *binary, const char *function)
{
    return cfg_cache_get(new_cache(), binary, function_named(binary, function)->address);
}

Graph *graph_of(Binary *binary, const char *function)
{
    InliningRequest request = {.cfgs = new_cache(), .budget = INLINING_BUDGET};
    const Cfg *cfg = cfg_cache_get(request.cfgs, binary, function_named(binary, function)->address);
    Graph *graph = keep(graph_new(cfg, &request, NULL), (GDestroyNotify)graph_free);
    ck_assert_pstr_eq(graph->problem, NULL);
    ck_assert_pstr_eq(graph_flaw(graph), NULL);
    return graph;
}

LoopAnalysis *analysis_of(const Graph *graph, int loop, Binding *binding)
{
    static const Latencies latencies = {.cycles = {[LATENCY_INTEGER] = INTEGER,
                                                   [LATENCY_MULTIPLY] = MULTIPLY,
                                                   [LATENCY_LOAD] = LOAD,
                                                   [LATENCY_VECTOR_LOAD] = LOAD,
                                                   [LATENCY_STORE] = FORWARDING,
                                                   [LATENCY_FLOAT_ADD] = FLOAT_ADD,
                                                   [LATENCY_FLOAT_DIVIDE_64] = FLOAT_DIVIDE}};
    ck_assert_int_lt(loop, graph->inlined->forest->loop_count);
    LoopAnalysis *analysis =
        keep(loop_analysis_new(graph, loop, binding, &(LoopStatement){0}, &latencies),
             (GDestroyNotify)loop_analysis_free);
    loop_analysis_test(analysis);
    return analysis;
}

LoopAnalysis *analyse_assembly(const char *text)
{
    return analysis_of(graph_of(assemble(text), "f"), 0, NULL);
}

const char *text_of_form(const Graph *graph, Linear form)
{
    return keep(form_text(graph, &form), g_free);
}

const char *holder_of(const Graph *graph, ValueId phi)
{
    return keep(variable_text(graph, graph_value(graph, phi)->variable), g_free);
}

const char *list_with(const char *list, const char *item)
{
    return format_text("%s%s%s", list, *list ? ", " : "", item);
}

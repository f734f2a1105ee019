#include "fuse/reasons.h"

#include "fuse/describe.h"

const char *reason_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

static const char *line_of(SourcePosition position)
{
    if (position.line == 0)
        return "the loop";
    if (!position.in_callee)
        return reason_printf("line %d", position.line);
    g_autofree char *file = g_path_get_basename(position.file ? position.file : "?");
    return reason_printf("%s:%d", file, position.line);
}

static const char *quoted(const char *name, const char *otherwise)
{
    return name ? reason_printf("`%s`", name) : otherwise;
}

static const char *reason_for_call(const Graph *graph, Point point, const char *where)
{
    const OutlineBlock *block = &graph->outline->blocks[point.block];
    if (block->ending != ENDS_IN_CALL || block->call_kind == CALL_INDIRECT)
        return reason_printf("%s calls through a pointer, to code that could not be followed",
                             where);
    const char *symbol = block->call->callee.name;
    g_autofree char *name = symbol ? symbol_demangle(symbol) : NULL;
    const char *callee = quoted(name, "a function");
    if (block->call_kind == CALL_RECURSIVE)
        return reason_printf("%s calls %s, which recurses and writes outside its own frames", where,
                             callee);
    if (block->call_kind == CALL_UNREADABLE)
        return reason_printf("%s calls %s, whose code could not be read or followed", where,
                             callee);
    return reason_printf("%s calls %s, which with its callees is too large to analyse", where,
                         callee);
}

static const char *reason_for_overlap(const LoopAnalysis *analysis, const char *where)
{
    const AccessSite *store = site_at(analysis->sites, analysis->doubt.site);
    const AccessSite *rival = site_at(analysis->sites, store->rival);
    const char *missing = "the run-time addresses and bounds";
    if (analysis->instance->binding)
        missing = loop_analysis_lacks_values(analysis)
                      ? "addresses that no sample held"
                      : "the tables in the running program's memory";
    return reason_printf(
        "%s writes %s, which %s may %s in another iteration; telling takes %s", where,
        quoted(describe_site(analysis, store), "memory"),
        line_of(describe_point(analysis->instance->graph, rival->point, &analysis->statement)),
        rival->is_write ? "write" : "read", missing);
}

const char *reason_for_doubt(const LoopAnalysis *analysis)
{
    const Graph *graph = analysis->instance->graph;
    const Doubt *doubt = &analysis->doubt;
    const char *where = line_of(describe_point(graph, doubt->point, &analysis->statement));
    switch (doubt->kind) {
    case DOUBT_IRREDUCIBLE:
        return g_intern_string("control can enter it, or a loop inside it, at more than one place");
    case DOUBT_TOO_MANY_ACCESSES:
        return g_intern_string("it has too many memory accesses to test");
    case DOUBT_UNROLLED:
        return reason_printf("%s writes one place in two iterations that the compiler has joined",
                             where);
    case DOUBT_INSTRUCTION: {
        CodeAddress code = graph_code_address(graph, doubt->point.block, doubt->point.instruction);
        g_autofree char *text = instruction_text(code.binary, code.address);
        return reason_printf("%s runs `%s`, whose effects are not known", where, text);
    }
    case DOUBT_HANDLER:
        return reason_printf(
            "%s may throw to a handler inside the loop, whose effects are not known", where);
    case DOUBT_CALL:
        return reason_for_call(graph, doubt->point, where);
    case DOUBT_TARGETS:
        return reason_printf(
            "%s calls through a pointer; telling where takes the running program's memory", where);
    case DOUBT_OVERLAP:
        return reason_for_overlap(analysis, where);
    case DOUBT_ADDRESS:
        if (loop_analysis_lacks_values(analysis))
            return reason_printf("which memory %s touches depends on values that no sample held",
                                 where);
        if (analysis->instance->binding && binding_memory(analysis->instance->binding)->has_failed)
            return reason_printf("which memory %s touches depends on tables that could not be "
                                 "read, or were gone too soon",
                                 where);
        return reason_printf(
            "which memory %s touches depends on values that could not be worked out", where);
    case DOUBT_REWRITTEN:
        return reason_printf("%s reads a table that the loop also changes", where);
    default:
        return reason_printf(
            "%s may share memory with another iteration, and the loop is too long to check whole",
            where);
    }
}

static const char *reason_for_blocker(const Dependence *blocker)
{
    const char *source = line_of(blocker->source), *sink = line_of(blocker->sink);
    const char *what =
        quoted(blocker->name, blocker->storage == STORAGE_REGISTER ? "a value" : "memory");
    const char *when = blocker->distance == 1 ? "in the next iteration"
                       : blocker->distance > 1
                           ? reason_printf("%.0f iterations later", blocker->distance)
                           : "in a later iteration";
    switch (blocker->kind) {
    case DEPENDENCE_FLOW:
        return reason_printf("%s writes %s, and %s reads it %s", source, what, sink, when);
    case DEPENDENCE_ANTI:
        return reason_printf("%s reads %s, and %s overwrites it %s", source, what, sink, when);
    case DEPENDENCE_OUTPUT:
        return reason_printf("%s writes %s, and %s may write it again %s", source, what, sink,
                             when);
    case DEPENDENCE_EXIT:
        return reason_printf("%s decides whether there is a next iteration", sink);
    default:
        return blocker->name
                   ? reason_printf("%s calls `%s`, whose calls must keep their order", source,
                                   blocker->name)
                   : reason_printf(
                         "%s runs an atomic or system instruction, which must keep its order",
                         source);
    }
}

const char *reason_for_dependences(const Finding *finding)
{
    const Dependence *blocker = finding_first_blocker(finding), *reduction = NULL, *scratch = NULL;
    if (blocker)
        return reason_for_blocker(blocker);
    for (guint i = finding_dependence_count(finding); i-- > 0;) {
        const Dependence *dependence = finding_dependence(finding, i);
        *(dependence->kind == DEPENDENCE_REDUCTION ? &reduction : &scratch) = dependence;
    }
    if (reduction)
        return reason_printf("iterations share only the %s in %s",
                             reduction->reduction ? reduction_name(reduction->reduction) : "total",
                             quoted(reduction->name, line_of(reduction->source)));
    if (scratch)
        return reason_printf("iterations are independent once %s is private",
                             quoted(scratch->name, reason_printf("the scratch memory of %s",
                                                                 line_of(scratch->source))));
    return g_intern_string("iterations are independent");
}

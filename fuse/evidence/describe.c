/* Puts what the static tests found in the programmer's terms: lines and names. */
#include "fuse/evidence/static_result.h"

#include "fuse/source/source_place.h"
#include "static/analysis.h"
#include "static/code.h"

#include <math.h>

enum { MAX_CHAIN = 48 };

SourcePosition describe_point(const Graph *graph, Point point, const LoopStatement *statement)
{
    for (SourcePosition position = {0};;) {
        const InlinedContext *context =
            &graph->inlined->contexts[graph->inlined->blocks[point.block].context];
        CodeAddress code = graph_code_address(graph, point.block, point.instruction);
        bool is_root = context->parent == NO_CONTEXT;
        if (source_place_find(code.binary, code.address, is_root ? statement : NULL, &position) ||
            is_root)
            return position;
        point = (Point){context->call_block, G_MAXINT};
    }
}

static const char *pointer_name(const Graph *graph, ValueId pointer)
{
    const Value *root = graph_value(graph, pointer);
    if (root->op.opcode == OP_LOAD &&
        graph->origins[root->arguments[ACCESS_ADDRESS]].kind == ORIGIN_GLOBAL) {
        Origin holder = graph->origins[root->arguments[ACCESS_ADDRESS]];
        const Symbol *object = binary_object_at(graph_origin_binary(graph, holder), holder.low);
        return object && object->size == sizeof(void *) ? variable_name_of(object->name) : NULL;
    }
    if (root->op.opcode != OP_INPUT || root->block != 0)
        return NULL;
    const Cfg *cfg = graph->inlined->contexts[0].cfg;
    g_autoptr(GArray) variables = debug_variables(cfg->binary, cfg->symbol->address);
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        if (variable->depth == 0 && variable->place == PLACE_REGISTER &&
            (int)location_of_dwarf_register(variable->dwarf_register) == root->variable)
            return g_intern_string(variable->name);
    }
    return NULL;
}

/* Whether a variable is in this slot at a point. At other times the slot may hold temporaries. */
static bool is_there(const Graph *graph, const Variable *variable, Point point)
{
    const InlinedCfg *inlined = graph->inlined;
    while (inlined->blocks[point.block].context != 0)
        point =
            (Point){inlined->contexts[inlined->blocks[point.block].context].call_block, G_MAXINT};
    CodeAddress code = graph_code_address(graph, point.block, point.instruction);
    g_autoptr(GArray) variables = debug_variables(code.binary, code.address);
    bool is_elsewhere = false;
    for (guint i = 0; i < variables->len; i++) {
        const Variable *other = &g_array_index(variables, Variable, i);
        if (g_strcmp0(other->name, variable->name) != 0)
            continue;
        if (other->place == variable->place && other->offset == variable->offset)
            return true;
        is_elsewhere = true;
    }
    return !is_elsewhere;
}

const char *describe_site(const LoopAnalysis *analysis, const AccessSite *site)
{
    const Graph *graph = analysis->instance->graph;
    Span place;
    if (site->origin.kind == ORIGIN_POINTER)
        return pointer_name(graph, site->origin.root);
    if (!site->object.owner)
        return NULL;
    /* Where a site may be in either of two adjacent objects, it most likely indexes the second from
     * just below it. */
    bool moves = site->stride || site->spread_count || site->is_unbounded;
    int64_t inside =
        moves || site->origin.low != site->origin.high ? site->object.end - 1 : site->origin.low;
    if (site->origin.kind == ORIGIN_GLOBAL) {
        const Symbol *object = binary_object_at(graph_origin_binary(graph, site->origin), inside);
        return object ? variable_name_of(object->name) : NULL;
    }
    const StackObject *object = graph_stack_place(graph, 0, site->origin.root, inside, &place) == 0
                                    ? graph_stack_object(graph, &place)
                                    : NULL;
    return object && is_there(graph, &object->variable, site->point)
               ? g_intern_string(object->variable.name)
               : NULL;
}

Dependence describe_access(const LoopAnalysis *analysis, const AccessSite *site)
{
    bool is_bounded = interval_is_bounded(site->bytes) && site->bytes.low <= site->bytes.high;
    Dependence dependence = {
        .storage = site->origin.kind == ORIGIN_STACK    ? STORAGE_STACK
                   : site->origin.kind == ORIGIN_GLOBAL ? STORAGE_GLOBAL
                                                        : STORAGE_HEAP,
        .name = describe_site(analysis, site),
        .bytes = is_bounded ? site->bytes.high - site->bytes.low + 1 : 0,
        .is_array = site->stride || site->spread_count || site->is_unbounded || site->size > 8,
    };
    if (site->object.owner && (!is_bounded || !dependence.is_array)) {
        dependence.bytes = site->object.end - site->object.begin;
        dependence.is_array |= (int64_t)dependence.bytes > site->size;
    }
    return dependence;
}

static const char *ordered_name(const Graph *graph, Point point)
{
    const InlinedBlock *block = &graph->inlined->blocks[point.block];
    bool is_call = block->ending == ENDS_IN_CALL &&
                   (!block->code || point.instruction >= block->code->instruction_count - 1);
    return is_call ? source_name_of(block->call->callee.name) : NULL;
}

Dependence describe_carry(const LoopAnalysis *analysis, const Carry *carry, int factor)
{
    const Graph *graph = analysis->instance->graph;
    Dependence dependence = {.distance = 1};
    if (carry->sink_site != NO_SITE) {
        const AccessSite *source = site_at(analysis->sites, carry->source_site);
        const AccessSite *sink = site_at(analysis->sites, carry->sink_site);
        dependence = describe_access(analysis, source->is_write ? source : sink);
        dependence.distance = carry->distance * factor;
        /* The lanes of a vector give the distance more exactly than its iterations do. */
        if (factor > 1 && carry->distance > 0 && sites_distance(source, sink) > 0 && sink->stride)
            dependence.distance =
                fmax(round((double)(source->symbols.constant - sink->symbols.constant) * factor /
                           (double)sink->stride),
                     1);
    } else if (carry->phi) {
        int variable = graph_value(graph, carry->phi)->variable;
        bool is_global = variable >= LOCATION_COUNT &&
                         graph_slot(graph, variable - LOCATION_COUNT)->context == NO_CONTEXT;
        dependence.storage = is_global ? STORAGE_GLOBAL : STORAGE_REGISTER;
        dependence.name = variable_name_of(carried_name(graph, carry->phi, &analysis->statement));
    } else if (carry->kind == DEPENDENCE_STATE) {
        dependence.name = ordered_name(graph, carry->source);
    }
    dependence.kind = carry->kind;
    dependence.reduction = carry->reduction;
    dependence.source = describe_point(graph, carry->source, &analysis->statement);
    dependence.sink = describe_point(graph, carry->sink, &analysis->statement);
    return dependence;
}

GArray *describe_chain(LoopAnalysis *analysis)
{
    GArray *links = NULL;
    const Graph *graph = analysis->instance->graph;
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(ValueId));
    critical_path(analysis, chain);
    for (guint i = 0; i < chain->len && (!links || links->len < MAX_CHAIN); i++) {
        const Value *value = graph_value(graph, g_array_index(chain, ValueId, i));
        CodeAddress code = graph_code_address(graph, value->block, value->instruction);
        double cycles = analysis->latencies->cycles[value->latency];
        if (value->instruction < 0)
            continue;
        if (!links)
            links = g_array_new(false, false, sizeof(ChainLink));
        ChainLink *last = links->len ? &g_array_index(links, ChainLink, links->len - 1) : NULL;
        if (last && last->address == code.address) {
            last->cycles += cycles;
            continue;
        }
        g_autofree char *text = instruction_text(code.binary, code.address);
        ChainLink link = {
            code.address, g_intern_string(text),
            describe_point(graph, (Point){value->block, value->instruction}, &analysis->statement)
                .line,
            cycles};
        g_array_append_val(links, link);
    }
    return links;
}

static const char *describe_call(const Graph *graph, Point point, const char *where)
{
    const InlinedBlock *block = &graph->inlined->blocks[point.block];
    if (block->call_kind == CALL_INDIRECT)
        return reason_printf("%s calls through a pointer", where);
    const char *callee = reason_quoted(source_name_of(block->call->callee.name), "a function");
    return reason_printf("%s calls %s, %s", where, callee,
                         block->call_kind == CALL_RECURSIVE    ? "which recurses"
                         : block->call_kind == CALL_UNREADABLE ? "whose code could not be followed"
                                                               : "which is too large to analyse");
}

static const char *describe_pair(const LoopAnalysis *analysis, int site, const char *where)
{
    const AccessSite *store = site_at(analysis->sites, site);
    const AccessSite *partner = site_at(analysis->sites, store->found.partner);
    return reason_printf("%s writes %s, which %s may %s in another iteration", where,
                         reason_quoted(describe_site(analysis, store), "memory"),
                         reason_line(describe_point(analysis->instance->graph, partner->point,
                                                    &analysis->statement)),
                         partner->is_write ? "write" : "read");
}

const char *describe_unresolved(const LoopAnalysis *analysis, const Unresolved *unresolved)
{
    const Graph *graph = analysis->instance->graph;
    Point point = unresolved->point;
    const char *where = reason_line(describe_point(graph, point, &analysis->statement));
    switch (unresolved->kind) {
    case UNRESOLVED_IRREDUCIBLE:
        return g_intern_string("control can enter it, or a loop inside it, at more than one place");
    case UNRESOLVED_SIZE:
        return g_intern_string("it has too many memory accesses to test");
    case UNRESOLVED_INDEX:
        return g_intern_string("the compiler has joined two of its iterations on some paths; build "
                               "with -fno-thread-jumps");
    case UNRESOLVED_HANDLER:
        return reason_printf("%s may throw to a handler inside the loop", where);
    case UNRESOLVED_INSTRUCTION: {
        CodeAddress code = graph_code_address(graph, point.block, point.instruction);
        g_autofree char *text = instruction_text(code.binary, code.address);
        return reason_printf("%s runs `%s`, whose effects are not known", where, text);
    }
    case UNRESOLVED_CALL:
        return describe_call(graph, point, where);
    default:
        return describe_pair(analysis, unresolved->site, where);
    }
}

#include "fuse/describe.h"

#include "fuse/reasons.h"
#include "fuse/runtime_library.h"
#include "static/abi.h"
#include "static/carried_name.h"
#include "static/critical_path.h"

#include <math.h>

enum { MAX_DEPENDENCES = 48, MAX_CHAIN = 48, ASSUMED_TRIPS = 1000 };

Assessment assess_analysis(const LoopAnalysis *analysis, Unrolling unrolling, double trips)
{
    Timing timing = {analysis->timing.critical, analysis->timing.recurrence / unrolling.factor};
    /* The copies of an unrolled body run one after another along its carried chain. */
    if (!unrolling.is_vector)
        timing.critical =
            fmax(timing.critical - (unrolling.factor - 1) * timing.recurrence, timing.recurrence);
    Assessment assessment = {OUTCOME_IN_DOUBT, NAN, timing};
    if (loop_analysis_is_carried(analysis)) {
        double count = isnan(trips) ? ASSUMED_TRIPS : fmax(trips, 1),
               critical = fmax(timing.critical, 1);
        double parallelism =
            fmax(count * critical / (critical + (count - 1) * timing.recurrence), 1);
        /* What is in doubt can only make it more serial. */
        if (analysis->doubt.kind == DOUBT_NONE || parallelism < DOACROSS_PARALLELISM)
            assessment = (Assessment){OUTCOME_CARRIES, parallelism, timing};
        return assessment;
    }
    if (analysis->doubt.kind != DOUBT_NONE)
        return assessment;
    bool reduces = analysis->carries->len > 0;
    for (int i = 0; i < (int)analysis->sites->len; i++)
        reduces |= site_at(analysis->sites, i)->may_collide;
    return (Assessment){reduces ? OUTCOME_REDUCES : OUTCOME_INDEPENDENT, trips, timing};
}

SourcePosition describe_point(const Graph *graph, Point point, const LoopStatement *statement)
{
    for (;;) {
        const Context *context =
            &graph->outline->contexts[graph->outline->blocks[point.block].context];
        CodeAddress code = graph_code_address(graph, point.block, point.instruction);
        bool is_root = context->parent == NO_CONTEXT;
        size_t count;
        const SourceFrame *frames = debug_frames(code.binary, code.address, &count);
        while (count > (is_root ? statement->depth + 1U : 0) &&
               runtime_is_library_source(frames[count - 1].file))
            count--;
        if (count > 0)
            return (SourcePosition){g_intern_string(frames[count - 1].file), frames[count - 1].line,
                                    frames[count - 1].column,
                                    !is_root || (int)count > statement->depth + 1};
        if (is_root)
            return (SourcePosition){0};
        point = (Point){context->call_block, G_MAXINT};
    }
}

static const char *plain_name(const char *symbol)
{
    g_autofree char *name = symbol ? symbol_demangle(symbol) : NULL;
    char *suffix = name ? strchr(name, '.') : NULL; /* gcc numbers the statics of functions */
    if (suffix && suffix != name)
        *suffix = '\0';
    return g_intern_string(name);
}

static const char *pointer_name(const Graph *graph, ValueId pointer)
{
    const Value *root = graph_value(graph, pointer);
    if (root->op.opcode == OP_LOAD &&
        graph->origins[root->arguments[ACCESS_ADDRESS]].kind == ORIGIN_GLOBAL) {
        Origin holder = graph->origins[root->arguments[ACCESS_ADDRESS]];
        const Symbol *object = binary_object_at(graph_origin_binary(graph, holder), holder.low);
        return object && object->size == sizeof(void *) ? plain_name(object->name) : NULL;
    }
    if (root->op.opcode != OP_INPUT || root->block != 0)
        return NULL;
    const Cfg *cfg = graph->outline->contexts[0].cfg;
    g_autoptr(GArray) variables = debug_variables(cfg->binary, cfg->symbol->address);
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        if (variable->depth == 0 && variable->place == PLACE_REGISTER &&
            (int)location_of_dwarf_register(variable->dwarf_register) == root->variable)
            return g_intern_string(variable->name);
    }
    return NULL;
}

const char *describe_site(const LoopAnalysis *analysis, const AccessSite *site)
{
    const Graph *graph = analysis->instance->graph;
    Span place;
    if (site->origin.kind == ORIGIN_POINTER)
        return pointer_name(graph, site->origin.root);
    if (!site->object.owner)
        return NULL;
    /* Of two neighbours, the base most likely points just before the second. */
    int64_t inside = site->object.end - 1;
    if (site->origin.kind == ORIGIN_GLOBAL) {
        const Symbol *object = binary_object_at(graph_origin_binary(graph, site->origin), inside);
        return object ? plain_name(object->name) : NULL;
    }
    const StackObject *object = graph_stack_place(graph, 0, site->origin.root, inside, &place) == 0
                                    ? graph_stack_object(graph, &place)
                                    : NULL;
    return object ? g_intern_string(object->variable.name) : NULL;
}

static Dependence dependence_on_site(const LoopAnalysis *analysis, const AccessSite *site)
{
    bool is_bounded = interval_is_bounded(site->bytes) && site->bytes.low <= site->bytes.high;
    Dependence dependence = {
        .storage = site->origin.kind == ORIGIN_STACK    ? STORAGE_STACK
                   : site->origin.kind == ORIGIN_GLOBAL ? STORAGE_GLOBAL
                                                        : STORAGE_HEAP,
        .name = describe_site(analysis, site),
        .bytes = is_bounded ? site->bytes.high - site->bytes.low + 1 : 0,
        .is_array = site->stride || site->spread_count || site->is_wild || site->size > 8,
    };
    if (site->object.owner && (!is_bounded || !dependence.is_array)) {
        dependence.bytes = site->object.end - site->object.begin;
        dependence.is_array |= (int64_t)dependence.bytes > site->size;
    }
    return dependence;
}

static const char *ordered_name(const Graph *graph, Point point)
{
    const OutlineBlock *block = &graph->outline->blocks[point.block];
    bool is_call = block->ending == ENDS_IN_CALL &&
                   (!block->code || point.instruction >= block->code->instruction_count - 1);
    return is_call ? plain_name(block->call->callee.name) : NULL;
}

static Dependence dependence_of(const LoopAnalysis *analysis, const Carry *carry, int factor)
{
    const Graph *graph = analysis->instance->graph;
    Dependence dependence = {.distance = 1};
    if (carry->sink_site != NO_SITE) {
        const AccessSite *source = site_at(analysis->sites, carry->source_site);
        const AccessSite *sink = site_at(analysis->sites, carry->sink_site);
        dependence = dependence_on_site(analysis, source->is_write ? source : sink);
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
                         graph_cell(graph, variable - LOCATION_COUNT)->context == NO_CONTEXT;
        dependence.storage = is_global ? STORAGE_GLOBAL : STORAGE_REGISTER;
        dependence.name = plain_name(carried_name(graph, carry->phi, &analysis->statement));
    } else if (carry->kind == DEPENDENCE_STATE) {
        dependence.name = ordered_name(graph, carry->source);
    }
    dependence.kind = carry->kind;
    dependence.reduction = carry->reduction;
    dependence.source = describe_point(graph, carry->source, &analysis->statement);
    dependence.sink = describe_point(graph, carry->sink, &analysis->statement);
    return dependence;
}

static void add_dependence(Finding *finding, const Dependence *added)
{
    guint blockers = 0;
    for (guint i = 0; i < finding_dependence_count(finding); i++) {
        Dependence *known = &g_array_index(finding->dependences, Dependence, i);
        blockers += dependence_blocks(known);
        if (known->kind == added->kind && known->name == added->name &&
            known->storage == added->storage && known->source.line == added->source.line &&
            known->sink.line == added->sink.line &&
            (dependence_blocks(added) || added->name ||
             known->source.column == added->source.column)) {
            known->bytes = MAX(known->bytes, added->bytes);
            known->is_array |= added->is_array;
            known->needs_first_value |= added->needs_first_value;
            known->distance = fmin(known->distance, added->distance);
            return;
        }
    }
    if (!dependence_blocks(added) || blockers < MAX_DEPENDENCES)
        finding_add_dependence(finding, added);
}

static void add_clauses(const LoopAnalysis *analysis, Finding *finding)
{
    const Graph *graph = analysis->instance->graph;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *store = site_at(analysis->sites, i);
        if (!store->is_write || !(store->is_private || store->may_collide || store->total))
            continue;
        Dependence dependence = dependence_on_site(analysis, store);
        dependence.kind =
            store->may_collide || store->total ? DEPENDENCE_REDUCTION : DEPENDENCE_PRIVATE;
        dependence.reduction = store->may_collide ? store->reduction : store->total;
        dependence.source = dependence.sink =
            describe_point(graph, store->point, &analysis->statement);
        for (int j = 0; store->is_private && j < (int)analysis->sites->len; j++)
            dependence.needs_first_value |=
                site_at(analysis->sites, j)->needs_first_value &&
                sites_may_meet(graph, store, site_at(analysis->sites, j));
        add_dependence(finding, &dependence);
    }
}

static void add_chain(LoopAnalysis *analysis, Finding *finding)
{
    const Graph *graph = analysis->instance->graph;
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(ValueId));
    critical_path(analysis, chain);
    for (guint i = 0; i < chain->len && (!finding->chain || finding->chain->len < MAX_CHAIN); i++) {
        const Value *value = graph_value(graph, g_array_index(chain, ValueId, i));
        CodeAddress code = graph_code_address(graph, value->block, value->instruction);
        double cycles = analysis->latencies->cycles[value->latency];
        if (value->instruction < 0)
            continue;
        if (!finding->chain)
            finding->chain = g_array_new(false, false, sizeof(ChainLink));
        ChainLink *last = finding->chain->len
                              ? &g_array_index(finding->chain, ChainLink, finding->chain->len - 1)
                              : NULL;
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
        g_array_append_val(finding->chain, link);
    }
}

Finding describe_analysis(LoopAnalysis *analysis, Unrolling unrolling, Outcome outcome)
{
    Finding finding = finding_unknown(NULL);
    /* True dependences come first, since the first is given as the reason. */
    for (DependenceKind kind = DEPENDENCE_FLOW; kind <= DEPENDENCE_PRIVATE; kind++) {
        for (guint i = 0; i < analysis->carries->len; i++) {
            const Carry *carry = &g_array_index(analysis->carries, Carry, i);
            if (carry->kind != kind)
                continue;
            Dependence dependence = dependence_of(analysis, carry, unrolling.factor);
            add_dependence(&finding, &dependence);
        }
    }
    if (outcome != OUTCOME_IN_DOUBT && analysis->dataflow)
        add_clauses(analysis, &finding);
    if (outcome == OUTCOME_CARRIES)
        add_chain(analysis, &finding);
    finding.reason =
        outcome == OUTCOME_IN_DOUBT ? reason_for_doubt(analysis) : reason_for_dependences(&finding);
    return finding;
}

/* The driver of the static tests. It lists the loop's accesses, classifies the header phis, finds
 * scratch memory, tests each pair of accesses, and times the carried chains. Loads are first
 * assumed to be loop-invariant; where a store may change one, the instance is built again without
 * that assumption.
 *
 * Needs the function's SSA graph. Paths to an abort or a throw are taken never to run. Irreducible
 * loops, calls that were not inlined and unknown instructions are left unresolved. */
#include "static/loop_analysis.h"

#include "static/cost/critical_path.h"
#include "static/dependence/dependence.h"
#include "static/recurrences/classify.h"

enum { MAX_SITES = 6000, MAX_RESTARTS = 4 };

static void examine(LoopAnalysis *analysis, const Graph *graph, int loop, Binding *binding)
{
    analysis->instance = instance_new(graph, loop, binding, analysis->unstable);
    analysis->sites = sites_collect(analysis->instance, &analysis->statement);
}

LoopAnalysis *loop_analysis_new(const Graph *graph, int loop, Binding *binding,
                                const LoopStatement *statement, const Latencies *latencies)
{
    LoopAnalysis *analysis = g_new(LoopAnalysis, 1);
    *analysis = (LoopAnalysis){
        .statement = *statement,
        .latencies = latencies,
        .unstable = g_hash_table_new(NULL, NULL),
        .carries = g_array_new(false, false, sizeof(Carry)),
        .demotions = g_array_new(false, false, sizeof(Span)),
        .unresolved = g_array_new(false, false, sizeof(Unresolved)),
    };
    if (binding && statement->is_wrapped)
        binding_set_wrapper(binding, graph->inlined->forest->loops[loop].parent);
    examine(analysis, graph, loop, binding);
    return analysis;
}

void loop_analysis_free(LoopAnalysis *analysis)
{
    if (!analysis)
        return;
    dataflow_free(analysis->dataflow);
    instance_free(analysis->instance);
    g_hash_table_unref(analysis->unstable);
    g_clear_pointer(&analysis->recurrences, g_array_unref);
    g_array_unref(analysis->sites);
    g_array_unref(analysis->carries);
    g_array_unref(analysis->demotions);
    g_array_unref(analysis->unresolved);
    g_free(analysis);
}

uint64_t loop_analysis_signature(LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Loop *extent = &instance->forest->loops[instance->loop];
    uint64_t digest = 0;
    for (int i = 0; i < (int)analysis->sites->len; i++)
        if (!site_at(analysis->sites, i)->is_local)
            digest = linear_digest(&site_at(analysis->sites, i)->address, digest);
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i], loop = instance->forest->loop_of[block];
        digest = digest * 3 + instance_block_is_live(instance, block);
        if (instance->forest->loops[loop].header == block &&
            instance_block_is_live(instance, block))
            digest = linear_digest(&instance_trips(instance, loop)->numerator, digest);
    }
    return digest;
}

bool loop_analysis_lacks_values(const LoopAnalysis *analysis)
{
    const Trips *trips = instance_trips(analysis->instance, analysis->instance->loop);
    bool lacks_values = trips->is_counted && trips->numerator.count;
    for (int i = 0; i < (int)analysis->sites->len; i++)
        lacks_values |= site_at(analysis->sites, i)->found.partner != NO_SITE &&
                        site_at(analysis->sites, i)->symbols.count;
    return lacks_values;
}

static Point point_of(const Graph *graph, ValueId id)
{
    return (Point){graph_value(graph, id)->block, graph_value(graph, id)->instruction};
}

static void add_register_carry(LoopAnalysis *analysis, Carry carry)
{
    carry.source_site = carry.sink_site = NO_SITE;
    carry.distance = 1;
    g_array_append_val(analysis->carries, carry);
}

/* Whether a value depends on a load or a call. A counter that two machine loops step does not,
 * although it is an induction variable of neither. */
static bool rests_on_data(const LoopAnalysis *analysis, ValueId id, GHashTable *seen)
{
    if (!dataflow_has(analysis->dataflow, id, USE_FROM_DATA) ||
        !g_hash_table_add(seen, GINT_TO_POINTER(id)))
        return false;
    const Graph *graph = analysis->instance->graph;
    const Value *value = graph_value(graph, id);
    if (value->op.opcode == OP_LOAD || value->op.opcode == OP_INPUT ||
        value->op.opcode == OP_ALLOCATE || dataflow_is_ordered(analysis->dataflow, id))
        return true;
    int count;
    value_arguments(graph, value, &count);
    for (int i = 0; i < count; i++)
        if (rests_on_data(analysis, dataflow_argument(analysis->dataflow, id, i), seen))
            return true;
    return value->op.opcode == OP_PHI && graph_phi_loop(graph, id) == NO_LOOP &&
           rests_on_data(analysis, dataflow_merge_condition(analysis->dataflow, value->block),
                         seen);
}

/* Whether every exit test is on counters alone. It stands in for a trip count where a source loop
 * is spread over several machine loops. */
static bool only_counts(const LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Loop *extent = &instance->forest->loops[instance->loop];
    const FlowGraph *flow = &instance->inlined->flow;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (int i = extent->begin; analysis->dataflow && i < extent->end; i++) {
        int block = instance->forest->order[i];
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            if (!loop_contains(instance->forest, instance->loop, flow->targets[edge]) &&
                instance_edge_is_live(instance, block, flow->targets[edge]) &&
                rests_on_data(analysis, instance->graph->blocks[block].decider, seen))
                return false;
    }
    return analysis->dataflow != NULL;
}

int loop_analysis_early_exit(const LoopAnalysis *analysis)
{
    const Instance *instance = analysis->instance;
    const FlowGraph *flow = &instance->inlined->flow;
    int exit = instance_trips(analysis->instance, instance->loop)->early_exit;
    if (exit != NO_BLOCK && analysis->statement.is_fragment && only_counts(analysis))
        return NO_BLOCK;
    if (exit == NO_BLOCK || !analysis->statement.is_wrapped)
        return exit;
    for (int edge = flow->first[exit]; edge < flow->first[exit + 1]; edge++)
        if (!loop_contains(instance->forest, instance->forest->loops[instance->loop].parent,
                           flow->targets[edge]))
            return exit;
    return NO_BLOCK;
}

static bool only_steps(const Graph *graph, ValueId id, ValueId phi, int depth)
{
    int64_t offset;
    ValueId base = graph_split_offset(graph, graph_strip_copies(graph, id), &offset);
    if (base == NO_VALUE || (base = graph_strip_copies(graph, base)) == phi)
        return true;
    const Value *merge = graph_value(graph, base);
    if (depth == 0 || merge->op.opcode != OP_PHI || graph_phi_loop(graph, base) != NO_LOOP)
        return false;
    for (int i = 0; i < merge->list.count; i++)
        if (!only_steps(graph, phi_argument(graph, base, i), phi, depth - 1))
            return false;
    return true;
}

/* Jump threading may copy the iteration after a branch, and give its index as a constant. The
 * loop's head still adds the same each time. */
static bool is_threaded_index(const LoopAnalysis *analysis, const Recurrence *found)
{
    enum { MOST_MERGES = 4 };
    const Graph *graph = analysis->instance->graph;
    Point writer = point_of(graph, found->writer);
    CodeAddress code = graph_code_address(graph, writer.block, writer.instruction);
    size_t count;
    const SourceFrame *frames = debug_frames(code.binary, code.address, &count);
    return found->kind == RECURRENCE_FLOW && count == analysis->statement.depth + 1U &&
           frames[count - 1].line == analysis->statement.line &&
           analysis->statement.end_line > analysis->statement.line &&
           !analysis->statement.is_fragment &&
           only_steps(graph, phi_argument(graph, found->phi, PHI_NEXT), found->phi, MOST_MERGES);
}

static void list_recurrences(LoopAnalysis *analysis)
{
    static const DependenceKind kinds[] = {[RECURRENCE_REDUCTION] = DEPENDENCE_REDUCTION,
                                           [RECURRENCE_LAST_VALUE] = DEPENDENCE_OUTPUT,
                                           [RECURRENCE_FLOW] = DEPENDENCE_FLOW};
    const Graph *graph = analysis->instance->graph;
    bool is_threaded = false;
    for (guint i = 0; i < analysis->recurrences->len; i++) {
        const Recurrence *found = &g_array_index(analysis->recurrences, Recurrence, i);
        if (found->loop != analysis->instance->loop || found->kind <= RECURRENCE_INDUCTION)
            continue;
        if (is_threaded_index(analysis, found)) {
            loop_analysis_leave_open(analysis, UNRESOLVED_INDEX, point_of(graph, found->writer),
                                     NO_SITE);
            is_threaded = true;
            continue;
        }
        add_register_carry(analysis, (Carry){.kind = kinds[found->kind],
                                             .reduction = found->reduction,
                                             .source = point_of(graph, found->writer),
                                             .sink = point_of(graph, found->reader),
                                             .phi = found->phi});
    }
    int exit = loop_analysis_early_exit(analysis);
    Point test = {exit, G_MAXINT};
    if (exit != NO_BLOCK && !(is_threaded && only_counts(analysis)))
        add_register_carry(analysis,
                           (Carry){.kind = DEPENDENCE_EXIT, .source = test, .sink = test});
}

static void examine_ending(LoopAnalysis *analysis, int index)
{
    Instance *instance = analysis->instance;
    const InlinedBlock *block = &instance->inlined->blocks[index];
    if (block->ending == ENDS_IN_CALL && block->call_kind != CALL_ROUTINE &&
        (block->call_kind != CALL_RECURSIVE || !recursion_only_reads(instance->graph, index)))
        loop_analysis_leave_open(analysis, UNRESOLVED_CALL, (Point){index, G_MAXINT}, NO_SITE);
}

static int copy_of_block_at(const InlinedCfg *inlined, int context, uint64_t address)
{
    int node = cfg_block_at(inlined->contexts[context].cfg, address, NULL);
    int block = node < 0 ? NO_BLOCK : inlined_block(inlined, context, node);
    return block != NO_BLOCK && inlined->forest->position[block] >= 0 ? block : NO_BLOCK;
}

/* A handler that leaves the loop is an error exit like any other. */
static void examine_handlers(LoopAnalysis *analysis, int context)
{
    Instance *instance = analysis->instance;
    const InlinedContext *copy = &instance->inlined->contexts[context];
    for (guint i = 0; i < copy->cfg->handlers->len; i++) {
        const Handler *handler = &g_array_index(copy->cfg->handlers, Handler, i);
        int call = copy_of_block_at(instance->inlined, context, handler->call);
        int resumed =
            context ? copy->entry : copy_of_block_at(instance->inlined, 0, handler->resumes_at);
        if (resumed != NO_BLOCK && instance->forest->position[resumed] >= 0 &&
            loop_contains(instance->forest, instance->loop, resumed) &&
            (context == 0 || instance_block_is_live(instance, resumed)))
            loop_analysis_leave_open(analysis, UNRESOLVED_HANDLER,
                                     (Point){call == NO_BLOCK ? resumed : call, G_MAXINT}, NO_SITE);
    }
}

static void examine_blocks(LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Loop *extent = &instance->forest->loops[instance->loop];
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        IndexRange values = instance->graph->blocks[block].values;
        if (!instance_block_is_live(instance, block))
            continue;
        examine_ending(analysis, block);
        for (ValueId id = values.begin; id < values.end; id++) {
            Point point = point_of(instance->graph, id);
            if (graph_value(instance->graph, id)->op.opcode == OP_UNKNOWN)
                loop_analysis_leave_open(analysis, UNRESOLVED_INSTRUCTION, point, NO_SITE);
            if (dataflow_is_ordered(analysis->dataflow, id) && analysis->carries->len < MAX_CARRIES)
                add_register_carry(
                    analysis, (Carry){.kind = DEPENDENCE_STATE, .source = point, .sink = point});
        }
    }
}

/* Marks as unstable the loads that the loop may store to. Returns whether any of them had been
 * assumed invariant. */
static bool withdraw_assumptions(LoopAnalysis *analysis)
{
    bool has_withdrawn = false;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->value && site->found.may_be_written &&
            g_hash_table_add(analysis->unstable, GINT_TO_POINTER(site->value)))
            has_withdrawn |= instance_facts(analysis->instance, site->value)->is_assumed_stable;
    }
    return has_withdrawn;
}

static bool settle_sites(LoopAnalysis *analysis)
{
    for (int restarts = 0; restarts < MAX_RESTARTS && analysis->sites->len <= MAX_SITES;
         restarts++) {
        dependences_mark_written(analysis->instance->graph, analysis->sites);
        if (!withdraw_assumptions(analysis))
            return true;
        Instance old = *analysis->instance;
        instance_free(analysis->instance);
        g_array_unref(analysis->sites);
        examine(analysis, old.graph, old.loop, old.binding);
    }
    return false;
}

static bool is_irreducible(const Instance *instance)
{
    for (int loop = instance->loop; loop < instance->forest->loop_count; loop++)
        if (instance->forest->loops[loop].irreducible &&
            instance_has_loop(instance, instance->loop, loop) &&
            instance_block_is_live(instance, inlined_latch(instance->inlined, loop)))
            return true;
    return false;
}

void loop_analysis_test(LoopAnalysis *analysis)
{
    Point header = {analysis->instance->forest->loops[analysis->instance->loop].header, 0};
    if (analysis->is_tested)
        return;
    analysis->is_tested = true;
    if (is_irreducible(analysis->instance))
        loop_analysis_leave_open(analysis, UNRESOLVED_IRREDUCIBLE, header, NO_SITE);
    else if (!settle_sites(analysis))
        loop_analysis_leave_open(analysis, UNRESOLVED_SIZE, header, NO_SITE);
    if (analysis->unresolved->len)
        return;
    analysis->dataflow = dataflow_new(analysis->instance);
    analysis->recurrences =
        recurrences_find(analysis->dataflow, analysis->sites, &analysis->statement);
    list_recurrences(analysis);
    for (int context = 0; context < analysis->instance->inlined->context_count; context++)
        examine_handlers(analysis, context);
    examine_blocks(analysis);
    dependences_mark_scratch(analysis);
    dependences_find_series(analysis);
    dependences_test(analysis);
    carries_mark_certain(analysis);
    if (analysis->unresolved->len == 0)
        analysis->timing = critical_path(analysis, NULL);
}

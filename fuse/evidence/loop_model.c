/* Runs the static tests on a loop without a sample, and works out from them what a trace has to
 * follow and what it may ignore. */
#include "fuse/evidence/loop_model.h"

#include "trace/tracer.h"

#include <math.h>

double loop_model_trips(const LoopModel *loop, const LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Trips *trips = instance_trips(instance, instance->loop);
    bool is_counted = trips->is_counted || (analysis->statement.is_wrapped && trips->divisor);
    if (!is_counted || trips->numerator.count || loop_analysis_early_exit(analysis) != NO_BLOCK)
        return NAN;
    double factor = loop->unrolling.factor,
           whole = (double)(trips->last_bound + !trips->tests_first) * factor;
    uint64_t bits;
    /* The iterations left over for the remainder loop are part of the source's count. */
    if (factor > 1 && loop->unrolling.count && instance->binding &&
        binding_value(instance->binding, loop->unrolling.count, &bits) && (double)bits > whole &&
        (double)bits <= whole + factor)
        return (double)bits;
    return whole;
}

static bool has_straight_copy(const Graph *graph, int loop, const LoopStatement *statement)
{
    const LoopForest *forest = graph->inlined->forest;
    for (ValueId id = 1; statement->line && id < (ValueId)graph->values->len; id++) {
        const Value *store = graph_value(graph, id);
        if (store->op.opcode != OP_STORE || store->op.size <= 8 ||
            graph->inlined->blocks[store->block].context != 0 ||
            forest->loop_of[store->block] != forest->loops[loop].parent ||
            graph->origins[store->arguments[ACCESS_ADDRESS]].kind == ORIGIN_STACK)
            continue;
        SourcePosition position =
            describe_point(graph, (Point){store->block, store->instruction}, statement);
        if (!position.in_callee && position.line >= statement->line &&
            position.line <= statement->end_line)
            return true;
    }
    return false;
}

static GArray *addresses_new(void)
{
    return g_array_new(false, false, sizeof(uint64_t));
}

static void add_own_address(GArray *addresses, const Graph *graph, int block, int instruction)
{
    CodeAddress code = graph_code_address(graph, block, instruction);
    if (instruction >= 0 && code.binary == inlined_binary(graph->inlined, 0))
        g_array_append_val(addresses, code.address);
}

static bool is_uncertain(const LoopAnalysis *analysis, ValueId phi)
{
    for (guint i = 0; i < analysis->carries->len; i++) {
        const Carry *carry = &g_array_index(analysis->carries, Carry, i);
        if (carry->phi == phi && !carry->is_certain)
            return true;
    }
    return false;
}

static bool has_handler(const LoopAnalysis *analysis)
{
    for (guint i = 0; i < analysis->unresolved->len; i++) {
        const Unresolved *unresolved = &g_array_index(analysis->unresolved, Unresolved, i);
        if (unresolved->kind == UNRESOLVED_HANDLER &&
            analysis->instance->inlined->blocks[unresolved->point.block].context == 0)
            return true;
    }
    return false;
}

static void hint_at_values(TraceHints *hints, const LoopAnalysis *analysis)
{
    const Graph *graph = analysis->instance->graph;
    g_autofree bool *is_classified = g_new0(bool, graph->slots->len + 1);
    /* A handler's code is in no graph, and may change any register. */
    hints->followed = has_handler(analysis) ? hints->followed : 0;
    /* The graph has every use of a slot that does not escape, so one without a recurrence carries
     * nothing. */
    for (guint i = 0; i < graph->slots->len && !has_handler(analysis); i++)
        is_classified[i] =
            graph_slot(graph, (int)i)->context == 0 && !graph_slot(graph, (int)i)->escapes;
    for (guint i = 0; i < analysis->recurrences->len; i++) {
        const Recurrence *found = &g_array_index(analysis->recurrences, Recurrence, i);
        int variable = graph_value(graph, found->phi)->variable;
        if (found->loop != analysis->instance->loop)
            continue;
        if (variable >= LOCATION_COUNT)
            is_classified[variable - LOCATION_COUNT] = !is_uncertain(analysis, found->phi);
        else if (is_uncertain(analysis, found->phi))
            hints->followed |= UINT64_C(1) << variable;
        else
            hints->followed &= ~(UINT64_C(1) << variable);
    }
    for (guint i = 0; i < graph->slot_accesses->len; i++) {
        const SlotAccess *access = &g_array_index(graph->slot_accesses, SlotAccess, i);
        if (is_classified[access->slot] && graph->inlined->blocks[access->block].context == 0)
            add_own_address(hints->classified, graph, access->block, access->instruction);
    }
    for (ValueId id = analysis->instance->values.begin; id < analysis->instance->values.end; id++) {
        const Value *value = graph_value(graph, id);
        bool steps = value->op.opcode == OP_ADD &&
                     graph_phi_loop(graph, value->arguments[0]) == analysis->instance->loop &&
                     dataflow_has(analysis->dataflow, value->arguments[0], USE_FREE);
        if (steps || dataflow_has(analysis->dataflow, id, USE_FREE))
            add_own_address(hints->free_instructions, graph, value->block, value->instruction);
    }
}

static bool is_counter(Instance *instance, ValueId id, int block)
{
    Linear form = instance_resolve(instance, instance_form(instance, id, block));
    bool counts = linear_take(&form, counter_atom(instance->loop)) != 0;
    return counts && !instance_form_varies(instance, &form, instance->loop);
}

/* An index whose address is taken is stored at the end of one iteration for the next. */
static void hint_at_indices(TraceHints *hints, const LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Graph *graph = instance->graph;
    const LoopStatement *statement = &analysis->statement;
    for (guint i = 0; i < graph->definitions->len; i++) {
        const Definition *store = &g_array_index(graph->definitions, Definition, i);
        if (store->variable < LOCATION_COUNT || store->instruction < 0 ||
            instance->forest->loop_of[store->block] != instance->loop ||
            !is_counter(instance, store->value, store->block))
            continue;
        int line = describe_point(graph, (Point){store->block, store->instruction}, statement).line;
        if (line != statement->line && line != statement->end_line)
            continue;
        const PromotedSlot *slot = graph_slot(graph, store->variable - LOCATION_COUNT);
        const StackObject *object =
            slot->context == 0 ? graph_stack_object(graph, &slot->span) : NULL;
        add_own_address(hints->index_stores, graph, store->block, store->instruction);
        if (object)
            g_ptr_array_add(hints->index_names, (void *)g_intern_string(object->variable.name));
    }
}

static void hint_at_exits(TraceHints *hints, const LoopAnalysis *analysis)
{
    Instance *instance = analysis->instance;
    const Trips *trips = instance_trips(instance, instance->loop);
    const Loop *extent = &instance->forest->loops[instance->loop];
    const FlowGraph *flow = &instance->inlined->flow;
    int early_exit = loop_analysis_early_exit(analysis);
    if (early_exit == NO_BLOCK)
        return;
    hints->exit_test = graph_code_address(instance->graph, early_exit, G_MAXINT).address;
    g_autoptr(GArray) early = addresses_new(), late = addresses_new();
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        bool is_early =
            block == early_exit || (trips->exit_block != NO_BLOCK && block != trips->exit_block);
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++) {
            if (loop_contains(instance->forest, instance->loop, flow->targets[edge]))
                continue;
            CodeAddress target = inlined_entry_address(instance->inlined, flow->targets[edge]);
            g_array_append_val(is_early ? early : late, target.address);
            if (is_early)
                add_own_address(hints->early_branches, instance->graph, block, G_MAXINT);
        }
    }
    for (guint i = 0; i < early->len; i++)
        if (!addresses_have(late, g_array_index(early, uint64_t, i)))
            g_array_append_val(hints->early_targets, g_array_index(early, uint64_t, i));
    for (guint i = 0; i < late->len; i++)
        if (!addresses_have(early, g_array_index(late, uint64_t, i)))
            g_array_append_val(hints->late_targets, g_array_index(late, uint64_t, i));
}

static bool has_computed_pairs(const LoopAnalysis *analysis)
{
    for (guint i = 0; i < analysis->unresolved->len; i++) {
        const Unresolved *unresolved = &g_array_index(analysis->unresolved, Unresolved, i);
        const AccessSite *site =
            unresolved->kind == UNRESOLVED_PAIR ? site_at(analysis->sites, unresolved->site) : NULL;
        if (!site || !site->is_affine ||
            (site->found.partner != NO_SITE &&
             !site_at(analysis->sites, site->found.partner)->is_affine))
            return true;
    }
    return false;
}

static bool recurses(const InlinedCfg *inlined, int loop)
{
    for (int i = inlined->forest->loops[loop].begin; i < inlined->forest->loops[loop].end; i++) {
        const InlinedBlock *block = &inlined->blocks[inlined->forest->order[i]];
        if (block->ending == ENDS_IN_CALL && block->call_kind == CALL_RECURSIVE)
            return true;
    }
    return false;
}

LoopModel *loop_model_new(const Graph *graph, int cfg_loop, const LoopStatement *statement,
                          LoopAnalysis **kept)
{
    const uint64_t general_and_vector = (UINT64_C(1) << LOCATION_MASK) - 1;
    LoopModel *model = g_atomic_rc_box_new(LoopModel);
    *model = (LoopModel){
        .loop = graph->problem ? NO_LOOP : inlined_loop(graph->inlined, cfg_loop),
        .unrolling = {.factor = 1},
        .trips = NAN,
        .work = NAN,
        .hints = {.followed = general_and_vector,
                  .classified = addresses_new(),
                  .index_stores = addresses_new(),
                  .index_names = g_ptr_array_new(),
                  .free_instructions = addresses_new(),
                  .early_branches = addresses_new(),
                  .early_targets = addresses_new(),
                  .late_targets = addresses_new()},
    };
    if (model->loop == NO_LOOP) {
        const char *note =
            graph->problem ? graph->problem : "it calls a function that never returns";
        model->static_result.obligations = obligations_new();
        obligations_add_open(model->static_result.obligations, OBLIGATION_COVERAGE, note, 0);
        return model;
    }
    g_autoptr(LoopAnalysis) analysis =
        loop_analysis_new(graph, model->loop, NULL, statement, latencies_of_host());
    loop_analysis_test(analysis);
    model->has_straight_copy = has_straight_copy(graph, model->loop, statement);
    model->recurses = recurses(graph->inlined, model->loop);
    model->has_handler = has_handler(analysis);
    model->has_computed_pairs = has_computed_pairs(analysis);
    model->unrolling = workload_unrolling(analysis);
    model->trips = loop_model_trips(model, analysis);
    model->work = workload_of_iteration(analysis->instance, 0.5) / model->unrolling.factor;
    model->static_result = static_result_new(analysis, model->unrolling, true);
    if (analysis->dataflow) {
        hint_at_values(&model->hints, analysis);
        hint_at_indices(&model->hints, analysis);
        hint_at_exits(&model->hints, analysis);
    }
    if (kept)
        *kept = g_steal_pointer(&analysis);
    return model;
}

bool loop_model_is_carried(const LoopModel *model)
{
    return verdict_is_carried(obligations_decide(model->static_result.obligations).verdict);
}

LoopModel *loop_model_ref(const LoopModel *model)
{
    return g_atomic_rc_box_acquire((LoopModel *)model);
}

static void clear_model(void *data)
{
    LoopModel *model = data;
    static_result_clear(&model->static_result);
    g_array_unref(model->hints.classified);
    g_array_unref(model->hints.index_stores);
    g_ptr_array_unref(model->hints.index_names);
    g_array_unref(model->hints.free_instructions);
    g_array_unref(model->hints.early_branches);
    g_array_unref(model->hints.early_targets);
    g_array_unref(model->hints.late_targets);
}

void loop_model_unref(LoopModel *model)
{
    if (model)
        g_atomic_rc_box_release_full(model, clear_model);
}

#include "static/slice.h"

typedef struct {
    LoopAnalysis *analysis;
    Instance *instance;
    const SliceRequest *request;
    Slice *slice;
    int *site_of; /* by value, plus one */
    bool has_grown;
} Slicer;

static bool is_wanted(const Slicer *slicer, ValueId id)
{
    return range_contains(slicer->instance->values, id) &&
           slicer->slice->is_wanted[id - slicer->instance->values.begin];
}

static bool is_constant(const Slicer *slicer, ValueId id)
{
    return instance_form(slicer->instance, id, graph_value(slicer->instance->graph, id)->block)
               .count == 0;
}

static AccessSite *site_of(const Slicer *slicer, ValueId id)
{
    int index = slicer->site_of[id - slicer->instance->values.begin];
    return index ? site_at(slicer->analysis->sites, index - 1) : NULL;
}

static void need_loops_around(Slicer *slicer, int block)
{
    const LoopForest *forest = slicer->instance->forest;
    for (int loop = forest->loop_of[block]; !slicer->slice->loops[loop].is_needed;
         loop = forest->loops[loop].parent)
        slicer->slice->loops[loop].is_needed = slicer->has_grown = true;
}

static bool can_evaluate(const Value *value)
{
    Opcode opcode = value->op.opcode;
    if (opcode == OP_PHI || opcode == OP_ALLOCATE)
        return true;
    return !value->is_listed && !value_is_vector(value) && value->op.size && opcode != OP_OTHER &&
           opcode != OP_SHUFFLE && opcode != OP_INPUT && opcode != OP_CONDITION &&
           opcode != OP_UNKNOWN;
}

static void want(Slicer *slicer, ValueId root)
{
    Instance *instance = slicer->instance;
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(ValueId));
    g_array_append_val(pending, root);
    for (guint next = 0; next < pending->len; next++) {
        ValueId id = g_array_index(pending, ValueId, next);
        const Value *value = graph_value(instance->graph, id);
        if (!range_contains(instance->values, id) || is_wanted(slicer, id) ||
            !can_evaluate(value) || is_constant(slicer, id))
            continue;
        slicer->slice->is_wanted[id - instance->values.begin] = slicer->has_grown = true;
        need_loops_around(slicer, value->block);
        int count;
        value_arguments(instance->graph, value, &count);
        for (int i = 0; i < count && value->op.opcode != OP_ALLOCATE; i++) {
            ValueId argument = dataflow_argument(slicer->analysis->dataflow, id, i);
            g_array_append_val(pending, argument);
        }
    }
}

static bool is_traced(const Slicer *slicer, int site)
{
    return site_at(slicer->analysis->sites, site)->value &&
           (!slicer->request->traced || slicer->request->traced[site]);
}

static void want_addresses(Slicer *slicer)
{
    for (int i = 0; i < (int)slicer->analysis->sites->len; i++) {
        if (!is_traced(slicer, i))
            continue;
        const Value *access =
            graph_value(slicer->instance->graph, site_at(slicer->analysis->sites, i)->value);
        need_loops_around(slicer, access->block);
        want(slicer, access->arguments[ACCESS_ADDRESS]);
        if (access->op.size == 0)
            want(slicer, access->arguments[ACCESS_EXTENT]);
    }
}

/* Whether a condition reads no data beyond the indices and pointers that are wanted anyway. */
static bool tests_tables(const Slicer *slicer, ValueId id, int depth)
{
    const Value *value = graph_value(slicer->instance->graph, id);
    if (is_wanted(slicer, id) || !dataflow_has(slicer->analysis->dataflow, id, USE_FROM_DATA))
        return true;
    if (depth == 0 || value->is_listed || value->op.opcode == OP_LOAD || !can_evaluate(value))
        return false;
    for (int i = 0; i < 3; i++)
        if (!tests_tables(slicer, value->arguments[i], depth - 1))
            return false;
    return true;
}

static bool may_leave_loop(const Slicer *slicer, int block)
{
    const FlowGraph *flow = &slicer->instance->outline->flow;
    const LoopForest *forest = slicer->instance->forest;
    for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
        if (!loop_contains(forest, forest->loop_of[block], flow->targets[edge]))
            return true;
    return false;
}

static bool decides(const Slicer *slicer, int block)
{
    return slicer->instance->graph->blocks[block].decider &&
           (slicer->instance->outline->blocks[block].ending != ENDS_IN_BRANCH ||
            dataflow_branches(slicer->analysis->dataflow, block));
}

static void want_conditions(Slicer *slicer)
{
    Instance *instance = slicer->instance;
    const Loop *extent = &instance->forest->loops[instance->loop];
    for (int i = extent->begin; i < extent->end; i++) {
        int block = instance->forest->order[i];
        ValueId decider = instance->graph->blocks[block].decider;
        if (!instance_block_is_live(instance, block))
            continue;
        if (slicer->request->weights)
            need_loops_around(slicer, block);
        if (!decides(slicer, block))
            continue;
        if (instance->outline->blocks[block].ending != ENDS_IN_BRANCH &&
            instance->outline->blocks[block].code->end != BLOCK_SWITCHES) {
            need_loops_around(slicer, block);
            want(slicer, decider);
        } else if (slicer->slice->loops[instance->forest->loop_of[block]].is_needed &&
                   (slicer->request->follows_data || may_leave_loop(slicer, block) ||
                    tests_tables(slicer, decider, 6))) {
            want(slicer, decider);
        }
    }
}

/* What the loop stores is needed only where it loads that again for an address or a branch. */
static void want_stored_values(Slicer *slicer, bool *is_served)
{
    const GArray *sites = slicer->analysis->sites;
    for (int i = 0; i < (int)sites->len; i++) {
        const AccessSite *load = site_at(sites, i);
        if (is_served[i] || !load->may_be_written || !is_wanted(slicer, load->value))
            continue;
        is_served[i] = true;
        for (int j = 0; j < (int)sites->len; j++) {
            const AccessSite *store = site_at(sites, j);
            if (store->is_write && store->value && !is_served[j] &&
                sites_share_object(slicer->instance->graph, store, load)) {
                is_served[j] = true;
                want(slicer,
                     graph_value(slicer->instance->graph, store->value)->arguments[ACCESS_VALUE]);
            }
        }
    }
}

static bool loads_one_word(Instance *instance, const Value *load, uint64_t *word)
{
    Linear place = instance_form(instance, load->arguments[ACCESS_ADDRESS], load->block);
    bool is_alike = load->block == 0 && !place.count && instance->binding;
    for (int offset = 0; is_alike && offset < load->op.size; offset += 8) {
        uint64_t first = *word;
        is_alike =
            memory_read(binding_memory(instance->binding), place.constant + offset, 8, word) &&
            (offset == 0 || *word == first);
    }
    return is_alike;
}

/* Tables are cleared to -1 or to a large number by wide stores, and then steer the loop. */
static bool repeats_word(Instance *instance, ValueId id, uint64_t *word)
{
    const Value *value = graph_value(instance->graph, graph_strip_copies(instance->graph, id));
    if (value->op.size <= 8 || value->is_listed)
        return false;
    if (value->op.opcode == OP_LOAD)
        return loads_one_word(instance, value, word);
    *word = UINT64_MAX;
    if (value->op.opcode != OP_BROADCAST || value->op.lane > 8)
        return value->op.opcode == OP_LANE_COMPARE && value->op.condition == CONDITION_EQUAL &&
               value->arguments[0] == value->arguments[1];
    Linear lane = instance_form(instance, value->arguments[0], value->block);
    *word = truncate_to(lane.constant, value->op.lane) *
            (UINT64_MAX / truncate_to(UINT64_MAX, value->op.lane));
    return lane.count == 0;
}

static void add_step(Slicer *slicer, ValueId id)
{
    const Value *value = graph_value(slicer->instance->graph, id);
    const Dataflow *dataflow = slicer->analysis->dataflow;
    int index = id - slicer->instance->values.begin, site = slicer->site_of[index] - 1;
    Step step = {
        .id = id,
        .op = value->op,
        .site = site != NO_SITE && is_traced(slicer, site) ? site : NO_SITE,
        .weight = slicer->request->weights ? slicer->request->weights[index] : 0,
        .is_evaluated = is_wanted(slicer, id),
        .is_suspect = site != NO_SITE && site_of(slicer, id)->may_be_written,
        .is_free = dataflow_has(dataflow, id, USE_FREE),
        .is_ordered = dataflow_is_ordered(dataflow, id),
    };
    if (!value->is_listed)
        memcpy(step.arguments, value->arguments, sizeof step.arguments);
    step.is_fill = value->op.opcode == OP_STORE && slicer->request->follows_data &&
                   repeats_word(slicer->instance, value->arguments[ACCESS_VALUE], &step.word);
    if (step.is_evaluated || step.site != NO_SITE ||
        (slicer->request->weights && dataflow_has(dataflow, id, USE_NEEDED)))
        g_array_append_val(slicer->slice->steps, step);
    slicer->slice->reads_suspect |= step.is_evaluated && step.is_suspect;
    if (step.is_evaluated &&
        graph_phi_loop(slicer->instance->graph, id) == slicer->instance->loop) {
        const Induction *induction = instance_induction(slicer->instance, id);
        bool is_carried = !induction->is_induction || induction->step.count;
        bool is_early_load =
            step.is_free &&
            graph_value(slicer->instance->graph,
                        graph_strip_copies(slicer->instance->graph,
                                           phi_argument(slicer->instance->graph, id, PHI_NEXT)))
                    ->op.opcode == OP_LOAD;
        slicer->slice->needs_warm_up |= is_carried && is_early_load;
        slicer->slice->is_sequential |= is_carried && !is_early_load;
    }
}

static bool ends_at_set_count(Slicer *slicer, int block)
{
    int loop = slicer->instance->forest->loop_of[block];
    const Trips *trips = instance_trips(slicer->instance, loop);
    return trips->is_counted && trips->early_exit == NO_BLOCK && may_leave_loop(slicer, block) &&
           (loop == slicer->instance->loop || !trips->numerator.count);
}

static void list_edges(Slicer *slicer, SliceBlock *block)
{
    Instance *instance = slicer->instance;
    const FlowGraph *flow = &instance->outline->flow;
    GArray *edges = slicer->slice->edges;
    block->edges.begin = (int)edges->len;
    for (int i = flow->first[block->last_block]; i < flow->first[block->last_block + 1]; i++) {
        SliceEdge edge = {flow->targets[i], instance->outline->arrival[i], 0};
        for (int loop = instance->forest->loop_of[block->last_block];
             !loop_contains(instance->forest, loop, edge.target);
             loop = instance->forest->loops[loop].parent)
            edge.loops_left++;
        if (instance_edge_is_live(instance, block->last_block, edge.target))
            g_array_append_val(edges, edge);
    }
    block->edges.end = (int)edges->len;
}

/* The block before, if it always and alone leads to this one. */
static SliceBlock *sole_way_in(const Slicer *slicer, int index)
{
    const Slice *slice = slicer->slice;
    const FlowGraph *from = &slicer->instance->outline->predecessors;
    if (slice->blocks->len == 0 || from->first[index + 1] - from->first[index] != 1)
        return NULL;
    SliceBlock *before = &g_array_index(slice->blocks, SliceBlock, slice->blocks->len - 1);
    if (before->decider || before->edges.end - before->edges.begin != 1)
        return NULL;
    const SliceEdge *edge = &g_array_index(slice->edges, SliceEdge, before->edges.begin);
    return edge->target == index && edge->loops_left == 0 ? before : NULL;
}

static void add_block(Slicer *slicer, int index)
{
    Instance *instance = slicer->instance;
    Slice *slice = slicer->slice;
    const OutlineBlock *outlined = &instance->outline->blocks[index];
    const FlowGraph *from = &instance->outline->predecessors;
    int loop = instance->forest->loop_of[index], first = (int)slice->steps->len;
    ValueId decider = decides(slicer, index) ? instance->graph->blocks[index].decider : NO_VALUE;
    SliceBlock *block = sole_way_in(slicer, index);
    if (!block) {
        SliceBlock added = {.block = index,
                            .phis = {first, first},
                            .arrivals = {from->first[index], from->first[index + 1]},
                            .loop = instance->forest->loops[loop].header == index ? loop : NO_LOOP};
        if (added.loop != NO_LOOP) {
            slice->loops[loop].blocks.begin = (int)slice->blocks->len;
            slice->loops[loop].steps.begin = first;
        }
        g_array_append_val(slice->blocks, added);
        block = &g_array_index(slice->blocks, SliceBlock, slice->blocks->len - 1);
    }
    for (ValueId id = instance->graph->blocks[index].values.begin;
         id < instance->graph->blocks[index].values.end; id++) {
        add_step(slicer, id);
        if (graph_value(instance->graph, id)->op.opcode == OP_PHI)
            block->phis.end = (int)slice->steps->len;
    }
    block->steps = (IndexRange){block->phis.end, (int)slice->steps->len};
    block->last_block = index;
    block->decider = decider;
    block->is_branch = outlined->ending == ENDS_IN_BRANCH;
    block->instruction_count += outlined->code ? outlined->code->instruction_count : 0;
    list_edges(slicer, block);
    for (; instance_has_loop(instance, instance->loop, loop);
         loop = instance->forest->loops[loop].parent) {
        slice->loops[loop].blocks.end = (int)slice->blocks->len;
        slice->loops[loop].steps.end = (int)slice->steps->len;
    }
    if (is_wanted(slicer, decider) &&
        dataflow_has(slicer->analysis->dataflow, decider, USE_BY_ITERATION) &&
        !ends_at_set_count(slicer, index))
        slice->is_uniform = false;
}

static bool grows_evenly(Slicer *slicer, ValueId id, int loop)
{
    Instance *instance = slicer->instance;
    Linear form = instance_form(instance, id, graph_value(instance->graph, id)->block);
    for (int i = 0; i < form.count; i++)
        if (instance_atom_varies(instance, form.atoms[i], loop) &&
            (graph_phi_loop(instance->graph, form.atoms[i]) != loop ||
             !instance_induction(instance, form.atoms[i])->is_induction))
            return false;
    return true;
}

static bool is_regular(Slicer *slicer, int loop)
{
    const Slice *slice = slicer->slice;
    const SliceLoop *sliced = &slice->loops[loop];
    for (int i = sliced->blocks.begin; i < sliced->blocks.end; i++) {
        const SliceBlock *block = &g_array_index(slice->blocks, SliceBlock, i);
        if ((i > sliced->blocks.begin && block->loop != NO_LOOP &&
             slice->loops[block->loop].is_needed) ||
            (is_wanted(slicer, block->decider) && block->decider != sliced->test &&
             instance_atom_varies(slicer->instance, block->decider, loop)))
            return false;
    }
    for (int i = sliced->steps.begin; i < sliced->steps.end; i++) {
        const Step *step = &g_array_index(slice->steps, Step, i);
        if (step->site != NO_SITE &&
            (step->op.size == 0 || !grows_evenly(slicer, step->arguments[ACCESS_ADDRESS], loop)))
            return false;
        if (step->is_evaluated && graph_phi_loop(slicer->instance->graph, step->id) == loop &&
            !grows_evenly(slicer, step->id, loop))
            return false;
    }
    return true;
}

static bool is_repetitive(Slicer *slicer, int loop)
{
    Instance *instance = slicer->instance;
    const Slice *slice = slicer->slice;
    const SliceLoop *sliced = &slice->loops[loop];
    g_autofree bool *moves = g_new0(bool, instance->values.end + 1);
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        for (int i = sliced->steps.begin; i < sliced->steps.end; i++) {
            ValueId id = g_array_index(slice->steps, Step, i).id;
            int count;
            const ValueId *arguments =
                value_arguments(instance->graph, graph_value(instance->graph, id), &count);
            bool does_move = graph_phi_loop(instance->graph, id) == loop ||
                             g_array_index(slice->steps, Step, i).is_suspect;
            for (int j = 0; j < count; j++)
                does_move |= arguments[j] < instance->values.end && moves[arguments[j]];
            does_move &= g_array_index(slice->steps, Step, i).is_evaluated;
            has_spread |= does_move && !moves[id];
            moves[id] |= does_move;
        }
    }
    for (int i = sliced->steps.begin; i < sliced->steps.end; i++) {
        const Step *step = &g_array_index(slice->steps, Step, i);
        if (step->site != NO_SITE &&
            (moves[step->arguments[ACCESS_ADDRESS]] || moves[step->arguments[ACCESS_EXTENT]]))
            return false;
    }
    for (int i = sliced->blocks.begin; i < sliced->blocks.end; i++) {
        const SliceBlock *block = &g_array_index(slice->blocks, SliceBlock, i);
        if (moves[block->decider] && block->decider != sliced->test &&
            !ends_at_set_count(slicer, block->last_block))
            return false;
    }
    return true;
}

static void describe_loop(Slicer *slicer, int loop)
{
    Instance *instance = slicer->instance;
    SliceLoop *sliced = &slicer->slice->loops[loop];
    const Trips *trips = instance_trips(instance, loop);
    if (trips->early_exit != NO_BLOCK)
        sliced->early_test = instance->graph->blocks[trips->early_exit].decider;
    sliced->last = trips->is_counted && !trips->numerator.count && !sliced->early_test
                       ? trips->last_bound
                       : -1;
    if (!trips->is_counted || (trips->exit_block == NO_BLOCK && sliced->last < 0))
        return;
    if (trips->exit_block != NO_BLOCK)
        sliced->test = instance->graph->blocks[trips->exit_block].decider;
    sliced->goes_on = trips->goes_on;
    sliced->is_regular = !sliced->early_test && is_regular(slicer, loop);
    sliced->is_repetitive = slicer->request->follows_data && !slicer->request->weights &&
                            !sliced->early_test && loop != instance->loop &&
                            is_repetitive(slicer, loop);
}

Slice *slice_new(LoopAnalysis *analysis, const SliceRequest *request)
{
    Instance *instance = analysis->instance;
    const Loop *extent = &instance->forest->loops[instance->loop];
    size_t count = instance->values.end - instance->values.begin + 1;
    Slice *slice = g_new(Slice, 1);
    *slice = (Slice){
        .steps = g_array_new(false, false, sizeof(Step)),
        .blocks = g_array_new(false, false, sizeof(SliceBlock)),
        .edges = g_array_new(false, false, sizeof(SliceEdge)),
        .loops = g_new0(SliceLoop, instance->forest->loop_count),
        .is_wanted = g_new0(bool, count),
        .is_uniform = true,
    };
    g_autofree int *sites_by_value = g_new0(int, count);
    g_autofree bool *is_served = g_new0(bool, analysis->sites->len + 1);
    Slicer slicer = {analysis, instance, request, slice, sites_by_value, true};
    for (int i = 0; i < (int)analysis->sites->len; i++)
        if (site_at(analysis->sites, i)->value)
            sites_by_value[site_at(analysis->sites, i)->value - instance->values.begin] = i + 1;
    slice->loops[instance->loop].is_needed = true;
    want_addresses(&slicer);
    while (slicer.has_grown) {
        slicer.has_grown = false;
        want_conditions(&slicer);
        if (request->follows_data)
            want_stored_values(&slicer, is_served);
    }
    for (int i = extent->begin; i < extent->end; i++)
        if (instance_block_is_live(instance, instance->forest->order[i]))
            add_block(&slicer, instance->forest->order[i]);
    for (int loop = instance->loop; loop < instance->forest->loop_count; loop++)
        if (slice->loops[loop].is_needed && slice->loops[loop].blocks.end)
            describe_loop(&slicer, loop);
    return slice;
}

void slice_free(Slice *slice)
{
    if (!slice)
        return;
    g_array_unref(slice->steps);
    g_array_unref(slice->blocks);
    g_array_unref(slice->edges);
    g_free(slice->loops);
    g_free(slice->is_wanted);
    g_free(slice);
}

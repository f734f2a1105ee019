#include "static/interpreter.h"

#include "static/execute.h"
#include "static/lifetime.h"

/* Iterations of a loop whose exit cannot be worked out, when only its timing is wanted. */
enum { GUESSED_TRIPS = 16 };

static const SliceBlock *block_at(const Interpreter *interpreter, int index)
{
    return &g_array_index(interpreter->slice->blocks, SliceBlock, index);
}

static const Step *step_at(const Interpreter *interpreter, int index)
{
    return &g_array_index(interpreter->slice->steps, Step, index);
}

static const SliceEdge *edge_at(const Interpreter *interpreter, int index)
{
    return &g_array_index(interpreter->slice->edges, SliceEdge, index);
}

static void take_edge(Interpreter *interpreter, const SliceBlock *from, const SliceEdge *edge,
                      Reach reach)
{
    interpreter->arrivals[edge->arrival] = MAX(interpreter->arrivals[edge->arrival], reach);
    if (edge->loops_left == 0)
        return;
    const LoopForest *forest = interpreter->analysis->instance->forest;
    for (int i = 0, loop = forest->loop_of[from->block]; i < edge->loops_left;
         i++, loop = forest->loops[loop].parent)
        interpreter->exits[loop]++;
}

static void note_unknown_call(Interpreter *interpreter, const SliceBlock *block)
{
    LoopAnalysis *analysis = interpreter->analysis;
    uint64_t target = interpreter->bits[block->decider];
    const LoadedImage *image =
        interpreter->is_known[block->decider]
            ? memory_image_at(binding_memory(analysis->instance->binding), target)
            : NULL;
    interpreter->unknown_call = block->last_block;
    if (!image)
        return;
    CallTarget wanted = {graph_code_address(analysis->instance->graph, block->last_block, G_MAXINT),
                         {image->binary, target - image->bias}};
    call_targets_add(analysis->wanted_targets, wanted);
}

static int dispatch_target(Interpreter *interpreter, const SliceBlock *block)
{
    const Instance *instance = interpreter->analysis->instance;
    const OutlineBlock *outlined = &instance->outline->blocks[block->last_block];
    int chosen =
        interpreter->is_known[block->decider] && outlined->ending == ENDS_IN_DISPATCH
            ? instance_dispatch(instance, block->last_block, interpreter->bits[block->decider])
            : NO_BLOCK;
    if (chosen == NO_BLOCK && outlined->code->end != BLOCK_SWITCHES)
        note_unknown_call(interpreter, block);
    return chosen;
}

static void leave_block(Interpreter *interpreter, const SliceBlock *block, Reach reach)
{
    int count = block->edges.end - block->edges.begin;
    if (count == 2 && block->is_branch && interpreter->is_known[block->decider]) {
        take_edge(interpreter, block,
                  edge_at(interpreter, block->edges.begin + !interpreter->bits[block->decider]),
                  reach);
        return;
    }
    int chosen =
        block->decider && !block->is_branch ? dispatch_target(interpreter, block) : NO_BLOCK;
    if (chosen == NO_BLOCK && count > 1) {
        int join = interpreter->analysis->instance->outline->join[block->last_block];
        if (reach == REACH_SURE && join != NO_BLOCK)
            interpreter->is_sure_join[join] = true;
        reach = REACH_MAYBE;
    }
    for (int i = block->edges.begin; i < block->edges.end; i++)
        if (chosen == NO_BLOCK || edge_at(interpreter, i)->target == chosen)
            take_edge(interpreter, block, edge_at(interpreter, i), reach);
}

static Reach reach_of(const Interpreter *interpreter, const SliceBlock *block)
{
    Reach reach = REACH_NONE;
    for (int edge = block->arrivals.begin; edge < block->arrivals.end; edge++)
        reach = MAX(reach, interpreter->arrivals[edge]);
    return reach && interpreter->is_sure_join[block->block] ? REACH_SURE : reach;
}

static void clear_arrivals(Interpreter *interpreter, const SliceBlock *block)
{
    interpreter->is_sure_join[block->block] = false;
    for (int edge = block->arrivals.begin; edge < block->arrivals.end; edge++)
        if (interpreter->arrivals[edge])
            interpreter->arrivals[edge] = REACH_NONE;
}

static void run_inner_loop(Interpreter *interpreter, int loop, Reach reach);

/* One iteration, with the header's phis already set. Returns how surely another follows. */
static Reach run_body(Interpreter *interpreter, int loop, Reach reach)
{
    const SliceLoop *sliced = &interpreter->slice->loops[loop];
    const SliceBlock *header = block_at(interpreter, sliced->blocks.begin),
                     *end = header + (sliced->blocks.end - sliced->blocks.begin);
    for (const SliceBlock *block = header; block < end; block++) {
        if (block != header) {
            reach = reach_of(interpreter, block);
            if (block->loop != NO_LOOP) {
                if (reach)
                    run_inner_loop(interpreter, block->loop, reach);
                block =
                    block_at(interpreter, interpreter->slice->loops[block->loop].blocks.end - 1);
                continue;
            }
            if (!reach)
                continue;
            if (block->phis.begin < block->phis.end)
                execute_merges(interpreter, block);
        }
        clear_arrivals(interpreter, block);
        if (block->steps.begin < block->steps.end)
            execute_steps(interpreter, block->steps, reach);
        leave_block(interpreter, block, reach);
        interpreter->steps_left -= 2 + block->steps.end - block->phis.begin;
        interpreter->instructions += block->instruction_count;
    }
    return reach_of(interpreter, header);
}

static void pass_over_loop(Interpreter *interpreter, int loop, Reach reach)
{
    const LoopForest *forest = interpreter->analysis->instance->forest;
    const SliceLoop *sliced = &interpreter->slice->loops[loop];
    int exits = 0;
    clear_arrivals(interpreter, block_at(interpreter, sliced->blocks.begin));
    for (int counting = 1; counting >= 0; counting--) {
        for (int i = sliced->blocks.begin; i < sliced->blocks.end; i++) {
            const SliceBlock *block = block_at(interpreter, i);
            for (int j = block->edges.begin; j < block->edges.end; j++) {
                if (loop_contains(forest, loop, edge_at(interpreter, j)->target))
                    continue;
                exits += counting;
                if (!counting)
                    take_edge(interpreter, block, edge_at(interpreter, j),
                              exits > 1 ? REACH_MAYBE : reach);
            }
        }
    }
}

static bool test_difference(const Interpreter *interpreter, ValueId id, int64_t *difference)
{
    if (id == NO_VALUE)
        return false;
    const Value *test = graph_value(interpreter->analysis->instance->graph, id);
    *difference = sign_extend_from(interpreter->bits[test->arguments[0]] -
                                       interpreter->bits[test->arguments[1]],
                                   test->op.size);
    return interpreter->is_known[id];
}

static void remember_addresses(Interpreter *interpreter, const SliceLoop *sliced)
{
    for (int i = sliced->steps.begin; i < sliced->steps.end; i++)
        if (step_at(interpreter, i)->site != NO_SITE)
            interpreter->earlier[step_at(interpreter, i)->id] =
                interpreter->accesses[step_at(interpreter, i)->site].address;
}

static void report_skipped(Interpreter *interpreter, const SliceLoop *sliced, int64_t count)
{
    const Observer *observer = &interpreter->observer;
    for (int i = sliced->steps.begin; i < sliced->steps.end; i++) {
        const Step *step = step_at(interpreter, i);
        if (step->site == NO_SITE)
            continue;
        const Access *last = &interpreter->accesses[step->site];
        if (observer->repeat && last->reach)
            observer->repeat(observer->data, last,
                             (int64_t)(last->address - interpreter->earlier[step->id]), count);
        else if (observer->trip_limit && step->op.opcode == OP_STORE)
            observer->skip(observer->data, step->site);
    }
}

/* Moves the header's phis on to the last iteration but one, given how the exit test moved in the
 * iteration just run. Returns the iterations skipped. */
static int64_t skip_ahead(Interpreter *interpreter, int loop, int64_t done, int64_t before)
{
    const SliceLoop *sliced = &interpreter->slice->loops[loop];
    int64_t now, count = sliced->last - done - 1;
    if (sliced->last < 0 && test_difference(interpreter, sliced->test, &now)) {
        Linear numerator = linear_constant(now);
        int64_t divisor =
            solve_exit(sliced->goes_on, &numerator, (int64_t)((uint64_t)now - (uint64_t)before));
        count = divisor ? numerator.constant / divisor - 2 : 0;
    }
    if (count <= 0 || count > INT32_MAX)
        return 0;
    report_skipped(interpreter, sliced, count);
    IndexRange phis = block_at(interpreter, sliced->blocks.begin)->phis;
    for (int i = phis.begin; i < phis.end; i++) {
        const Step *phi = step_at(interpreter, i);
        if (!phi->is_evaluated)
            continue;
        uint64_t *bits = &interpreter->bits[phi->id];
        bool is_narrow =
            graph_value(interpreter->analysis->instance->graph,
                        phi_argument(interpreter->analysis->instance->graph, phi->id, PHI_NEXT))
                ->op.size == 4;
        *bits = truncate_to(*bits + (*bits - interpreter->earlier[phi->id]) * (uint64_t)count,
                            is_narrow ? 4 : 8);
        interpreter->is_known[phi->id] &=
            instance_induction(interpreter->analysis->instance, phi->id)->is_induction;
    }
    return count;
}

static void forget_values(Interpreter *interpreter, IndexRange steps)
{
    for (int i = steps.begin; i < steps.end; i++)
        if (step_at(interpreter, i)->is_evaluated)
            interpreter->is_known[step_at(interpreter, i)->id] = false;
}

static void run_inner_loop(Interpreter *interpreter, int loop, Reach reach)
{
    const SliceLoop *sliced = &interpreter->slice->loops[loop];
    const SliceBlock *header = block_at(interpreter, sliced->blocks.begin);
    if (!sliced->is_needed || interpreter->is_warming_up) {
        forget_values(interpreter, sliced->steps);
        pass_over_loop(interpreter, loop, reach);
        return;
    }
    bool repeats = interpreter->observer.repeat && sliced->is_regular, is_uncertain = false;
    int64_t limit = repeats || sliced->is_repetitive ? 2 : interpreter->observer.trip_limit,
            difference = 0, guesses = 0;
    execute_header(interpreter, header, PHI_INITIAL);
    for (int i = sliced->steps.begin; repeats && i < sliced->steps.end; i++)
        if (step_at(interpreter, i)->site != NO_SITE)
            interpreter->accesses[step_at(interpreter, i)->site].reach = REACH_NONE;
    for (int64_t done = 1; interpreter->steps_left > 0; done++) {
        int exits = interpreter->exits[loop];
        int64_t instructions = interpreter->instructions;
        reach = run_body(interpreter, loop, reach);
        if (!reach)
            break;
        execute_header(interpreter, header, PHI_NEXT);
        is_uncertain |= interpreter->exits[loop] != exits;
        if (interpreter->exits[loop] != exits && !interpreter->is_known[sliced->test]) {
            if (guesses++ >= (interpreter->is_timed ? GUESSED_TRIPS : 1))
                break;
            forget_values(interpreter, header->phis);
        } else if (done == limit - 1) {
            test_difference(interpreter, sliced->test, &difference);
            remember_addresses(interpreter, sliced);
        } else if (done == limit) {
            int64_t skipped = skip_ahead(interpreter, loop, done, difference);
            interpreter->instructions = (int64_t)MIN(
                (double)interpreter->instructions +
                    (double)(interpreter->instructions - instructions) * (double)skipped,
                UNBOUNDED);
            interpreter->longest_skip =
                MAX(interpreter->longest_skip,
                    skipped && interpreter->observer.trip_limit ? skipped + limit + 2 : 0);
        }
    }
    clear_arrivals(interpreter, header);
    if (is_uncertain)
        forget_values(interpreter, sliced->steps);
    if (interpreter->is_timed && sliced->early_test)
        execute_wait(interpreter, sliced->steps, sliced->early_test);
}

/* After a gap, the sample's own values stand in for the variables that are not inductions. They
 * belong to its iteration, so they serve only a run that starts there. */
static void start_iteration(Interpreter *interpreter, const SliceBlock *header, int64_t iteration)
{
    Instance *instance = interpreter->analysis->instance;
    for (int i = header->phis.begin; i < header->phis.end; i++) {
        ValueId phi = step_at(interpreter, i)->id;
        const Induction *induction = instance_induction(instance, phi);
        uint64_t *bits = &interpreter->bits[phi];
        bool is_narrow =
            graph_value(instance->graph, phi_argument(instance->graph, phi, PHI_NEXT))->op.size ==
            4;
        if (induction->is_induction && !induction->step.count) {
            *bits = truncate_to(induction->start.constant +
                                    (uint64_t)induction->step.constant * iteration,
                                is_narrow ? 4 : 8);
            interpreter->is_known[phi] = !induction->start.count;
        } else if (interpreter->iteration >= 0) {
            interpreter->is_known[phi] = false;
        } else if (iteration == 0 && !instance->is_partial && !induction->start.count) {
            *bits = truncate_to(induction->start.constant, is_narrow ? 4 : 8);
            interpreter->is_known[phi] = true;
        } else if (iteration == 0 && instance->sampled_iteration > 0) {
            interpreter->is_known[phi] =
                binding_evaluate(instance->binding, phi_argument(instance->graph, phi, PHI_INITIAL),
                                 EVALUATE_BY_RELOADING, bits);
        } else {
            interpreter->starts_at_sample |= step_at(interpreter, i)->is_evaluated;
            interpreter->is_known[phi] = iteration == MAX(instance->sampled_iteration, 0) &&
                                         binding_value(instance->binding, phi, bits);
        }
    }
}

static void ignore_access(G_GNUC_UNUSED void *data, Access *access)
{
    access->has_bits = false;
}

/* Runs the iteration before, unobserved and without its inner loops, for the loads that it hands
 * on. */
static void warm_up(Interpreter *interpreter, const SliceBlock *header, int64_t iteration)
{
    Observer observer = interpreter->observer;
    int loop = interpreter->analysis->instance->loop, exits = interpreter->exits[loop];
    interpreter->observer =
        (Observer){.access = ignore_access, .trusts_suspects = observer.trusts_suspects};
    interpreter->is_warming_up = true;
    start_iteration(interpreter, header, iteration - 1);
    run_body(interpreter, loop, REACH_SURE);
    execute_header(interpreter, header, PHI_NEXT);
    interpreter->is_warming_up = interpreter->starts_at_sample = false;
    interpreter->observer = observer;
    interpreter->exits[loop] = exits;
}

IterationEnd interpreter_run(Interpreter *interpreter, int64_t iteration)
{
    int loop = interpreter->analysis->instance->loop;
    const SliceLoop *sliced = &interpreter->slice->loops[loop];
    const SliceBlock *header = block_at(interpreter, 0);
    if (interpreter->iteration >= 0 && iteration == interpreter->iteration + 1)
        execute_header(interpreter, header, PHI_NEXT);
    else if (interpreter->slice->needs_warm_up && !interpreter->slice->is_sequential)
        warm_up(interpreter, header, iteration);
    else
        start_iteration(interpreter, header, iteration);
    interpreter->iteration = iteration;
    if (interpreter->is_timed)
        execute_restart_clock(interpreter, header, sliced->early_test);
    Reach reach = run_body(interpreter, loop, REACH_SURE);
    if (interpreter->steps_left <= 0)
        return ITERATION_UNFINISHED;
    return reach ? ITERATION_GOES_ON : ITERATION_WAS_LAST;
}

bool interpreter_has_ended(const Interpreter *interpreter, IterationEnd end)
{
    const LoopAnalysis *analysis = interpreter->analysis;
    int64_t last = instance_trips(analysis->instance, analysis->instance->loop)->last_bound;
    /* The inner of two machine loops for one statement may leave only to be entered again. */
    return end != ITERATION_UNFINISHED &&
           (interpreter->iteration >= last ||
            (end == ITERATION_WAS_LAST && !analysis->statement.is_wrapped));
}

static void load_constant(Interpreter *interpreter, ValueId id)
{
    Instance *instance = interpreter->analysis->instance;
    if (id == NO_VALUE || interpreter->is_known[id] ||
        (range_contains(instance->values, id) &&
         interpreter->slice->is_wanted[id - instance->values.begin]))
        return;
    Linear form = instance_form(instance, id, graph_value(instance->graph, id)->block);
    interpreter->bits[id] = form.constant;
    interpreter->is_known[id] = form.count == 0;
}

/* A long run would reach the end of its tables only after the program had left the loop. */
static void prefetch_tables(const Interpreter *interpreter)
{
    const LoopAnalysis *analysis = interpreter->analysis;
    const Instance *instance = analysis->instance;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->value && !site->is_write && !site->may_be_written &&
            interpreter->slice->is_wanted[site->value - instance->values.begin] &&
            interval_is_bounded(site->bytes) && site->bytes.low <= site->bytes.high)
            memory_prefetch(binding_memory(instance->binding), site->bytes.low,
                            site->bytes.high - site->bytes.low + 1);
    }
}

Interpreter *interpreter_new(LoopAnalysis *analysis, const SliceRequest *request, Observer observer,
                             int64_t steps)
{
    const Graph *graph = analysis->instance->graph;
    const Outline *outline = graph->outline;
    size_t count = analysis->instance->values.end + 1;
    Interpreter *interpreter = g_new(Interpreter, 1);
    *interpreter = (Interpreter){
        .analysis = analysis,
        .slice = slice_new(analysis, request),
        .observer = observer,
        .is_timed = request->weights != NULL,
        .iteration = -1,
        .steps_left = steps,
        .unknown_call = NO_BLOCK,
        .transients = lifetime_list_addresses(analysis->instance, &analysis->statement),
        .bits = g_new0(uint64_t, count),
        .earlier = g_new0(uint64_t, count),
        .accesses = g_new0(Access, analysis->sites->len + 1),
        .is_known = g_new0(bool, count),
        .times = g_new0(Moment, count),
        .arrivals = g_new0(uint8_t, outline->flow.first[outline->block_count] + 1),
        .is_sure_join = g_new0(bool, outline->block_count),
        .exits = g_new0(int, outline->forest->loop_count),
    };
    interpreter->all_transients = INTERVAL_EMPTY;
    for (guint i = 0; i < interpreter->transients->len; i++)
        interpreter->all_transients = interval_union(
            interpreter->all_transients, g_array_index(interpreter->transients, Interval, i));
    interpreter->arriving = g_new(Arrival, interpreter->slice->steps->len + 1);
    for (int i = 0; i < (int)interpreter->slice->steps->len; i++) {
        const Step *step = step_at(interpreter, i);
        int argument_count;
        const ValueId *arguments =
            value_arguments(graph, graph_value(graph, step->id), &argument_count);
        for (int j = 0; j < argument_count && (step->is_evaluated || step->site != NO_SITE); j++)
            if (step->op.opcode != OP_PHI || instance_arm_is_live(analysis->instance, step->id, j))
                load_constant(interpreter, arguments[j]);
    }
    for (int i = 0; i < (int)interpreter->slice->blocks->len; i++)
        load_constant(interpreter, block_at(interpreter, i)->decider);
    if (!interpreter->is_timed && observer.access)
        prefetch_tables(interpreter);
    return interpreter;
}

void interpreter_free(Interpreter *interpreter)
{
    if (!interpreter)
        return;
    slice_free(interpreter->slice);
    g_array_unref(interpreter->transients);
    void *arrays[] = {interpreter->bits,         interpreter->earlier, interpreter->accesses,
                      interpreter->is_known,     interpreter->times,   interpreter->arrivals,
                      interpreter->is_sure_join, interpreter->exits,   interpreter->arriving};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_free(arrays[i]);
    g_free(interpreter);
}

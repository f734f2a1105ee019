/* Checks each entry of one machine loop in the cheapest way that settles it: by the code alone, by
 * matching an earlier entry (repeats.h), by the static tests on its values at the header, or else
 * by a trace. Where the tests cost more than they save, every entry is traced. */
#include "fuse/verify/copy_check.h"

#include "fuse/evidence/frame_binding.h"
#include "fuse/verdict/conclusion.h"
#include "sampler/process_memory.h"
#include "sampler/thread_clock.h"
#include "static/code.h"

#include <math.h>

enum { STACK_COPY_BYTES = 16 << 10, MOST_SIGNATURES = 1 << 16 };
static const double FIRST_CREDIT_SECONDS = 0.2, STOP_SECONDS = 4e-5, FAILED_TEST_SECONDS = 1e-3;
static const double TRACED_INSTRUCTION_SECONDS = 3e-9, MOST_INSTRUCTIONS = 1e12;

static CopyCheck *copy_check_new(const LoopCopy *code)
{
    CopyCheck check = {.code = *code,
                       .obligations = obligations_new(),
                       .cleared = g_hash_table_new(NULL, NULL),
                       .shapes = g_hash_table_new(NULL, NULL),
                       .repeats = repeats_new(),
                       .credit = FIRST_CREDIT_SECONDS};
    return g_memdup2(&check, sizeof check);
}

void copy_check_free(CopyCheck *check)
{
    checkpoint_free(check->checkpoint);
    loop_model_unref(check->model);
    g_clear_pointer(&check->traced, traced_loop_free);
    g_array_unref(check->obligations);
    g_hash_table_unref(check->cleared);
    g_hash_table_unref(check->shapes);
    g_clear_pointer(&check->steering, steering_free);
    repeats_free(check->repeats);
    g_clear_pointer(&check->parts, parts_free);
    g_free(check->has_block);
    g_free(check);
}

static void watch(CopyCheck *check, CheckMode kind, TraceQuestion question)
{
    const LoopModel *model = check->model;
    question.cfg = check->code.cfg;
    question.loop = check->code.loop;
    question.needs_every_exit = true;
    question.owner = check;
    check->checkpoint = checkpoint_new(kind, &question);
    if (kind != CHECK_REACHED)
        check->traced = traced_loop_new(check->code.cfg, &check->code.statement, model);
}

static void add_reach_check(GPtrArray *checks, const LoopCopy *code, CodeAddress place,
                            Obligation obligation)
{
    CopyCheck *check = copy_check_new(code);
    check->checkpoint = checkpoint_new_reached(place.binary, place.address);
    obligations_add(check->obligations, &obligation);
    g_ptr_array_add(checks, check);
}

static Obligation exit_witness(SourcePosition position)
{
    return (Obligation){.kind = OBLIGATION_EXIT,
                        .status = OBLIGATION_REFUTED,
                        .evidence = EVIDENCE_VERIFIED,
                        .has_dependence = true,
                        .dependence = {DEPENDENCE_EXIT, .source = position, .sink = position}};
}

/* The static tests assume that no path to a throw, an abort or exit() runs, so each gets a
 * breakpoint. One in a callee is no witness, since another caller may have reached it. */
static void add_error_paths(GPtrArray *checks, const CopyCheck *check, const Graph *graph)
{
    const InlinedCfg *inlined = graph->inlined;
    const Loop *extent = &inlined->forest->loops[check->model->loop];
    for (int i = extent->begin; i < extent->end; i++) {
        int from = inlined->forest->order[i];
        for (int edge = inlined->flow.first[from]; edge < inlined->flow.first[from + 1]; edge++) {
            int to = inlined->flow.targets[edge];
            if (!inlined->blocks[to].is_error)
                continue;
            SourcePosition position =
                describe_point(graph, (Point){from, G_MAXINT}, &check->code.statement);
            Obligation doubt = {OBLIGATION_EXIT, .note = reason_printf("%s led to an exception or "
                                                                       "to the program's end",
                                                                       reason_line(position))};
            add_reach_check(checks, &check->code, inlined_entry_address(inlined, to),
                            inlined->blocks[from].context == 0 ? exit_witness(position) : doubt);
        }
    }
}

static void add_steering(CopyCheck *check, const Graph *graph, int head, const bool *blocks)
{
    if (check->traced && !check->model->has_handler)
        check->steering = steering_new(graph, head, blocks);
    check->checkpoint->steering_loads = check->steering ? check->steering->loads : NULL;
}

static void add_parts(GPtrArray *checks, const LoopCopy *code, const LoopModel *model,
                      const Graph *graph, Parts *parts)
{
    const Cfg *cfg = code->cfg;
    CopyCheck *check = copy_check_new(code);
    check->model = loop_model_ref(model);
    check->parts = parts;
    check->has_block = g_new(bool, cfg->block_count);
    TraceQuestion question = {.blocks = check->has_block,
                              .head = cfg->forest->loops[code->loop].header,
                              .siblings = parts->siblings};
    for (int block = 0; block < cfg->block_count; block++) {
        int inlined = inlined_block(graph->inlined, 0, block);
        check->has_block[block] = parts->has_block[inlined];
        question.head = inlined == parts->head ? block : question.head;
    }
    watch(check, CHECK_AT_ENTRY, question);
    add_steering(check, graph, parts->head, parts->has_block);
    g_ptr_array_add(checks, check);
}

void copy_checks_add(GPtrArray *checks, const LoopCopy *code, const GArray *copies,
                     const Finding *expected, ModelCache *models, const GArray *images)
{
    if (code->loop == NO_LOOP) {
        add_reach_check(
            checks, code, (CodeAddress){code->cfg->binary, code->address},
            (Obligation){.note = g_intern_static_string(
                             "a copy of it ran that the compiler has left no loop in")});
        return;
    }
    model_cache_trim(models);
    FunctionModel *function =
        model_cache_get(models, code->cfg, (const LoadedImage *)images->data, (int)images->len);
    const LoopModel *model = model_loop(function, code->loop, &code->statement);
    const Graph *graph = model_graph(function);
    bool is_proved = obligations_confirm(model->static_result.obligations, expected);
    g_autoptr(Parts) parts = parts_find(graph, model, code, copies);
    if (parts && !(is_proved && parts->is_remainder))
        add_parts(checks, code, model, graph, g_steal_pointer(&parts));
    CopyCheck *check = copy_check_new(code);
    check->model = loop_model_ref(model);
    watch(check,
          model->recurses ? CHECK_BY_TRACE
          : is_proved     ? CHECK_REACHED
                          : CHECK_AT_ENTRY,
          (TraceQuestion){.followed = model->hints.followed, .exit_test = model->hints.exit_test});
    g_ptr_array_add(checks, check);
    if (model->loop == NO_LOOP)
        return;
    add_steering(check, graph, graph->inlined->forest->loops[model->loop].header, NULL);
    if (!model->has_handler)
        add_error_paths(checks, check, graph);
}

static uint64_t shape_of(const LoopAnalysis *analysis)
{
    uint64_t shape = analysis->carries->len;
    for (int i = 0; i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        shape = shape * 11 + site->found.is_private + 2U * !!site->found.collision +
                4U * !!site->found.running_total;
    }
    return shape;
}

/* Returns the entry's instructions, or 0 where it is not cleared. */
static double test(CopyCheck *check, const Finding *expected, LoopAnalysis *analysis, double trips)
{
    g_auto(StaticResult) bare = static_result_new(analysis, check->model->unrolling, false);
    if (!obligations_confirm(bare.obligations, expected) ||
        (check->parts &&
         !sites_allow_another_iteration(analysis->instance->graph, analysis->sites)))
        return 0;
    /* Names and lines take time to find. */
    if (g_hash_table_add(check->shapes, GSIZE_TO_POINTER(shape_of(analysis)))) {
        g_auto(StaticResult) worded = static_result_new(analysis, check->model->unrolling, true);
        for (guint i = 0; i < worded.obligations->len; i++)
            obligations_add(check->obligations, obligation_at(worded.obligations, i));
    }
    double work = workload_of_iteration(analysis->instance, 0.5) / check->model->unrolling.factor;
    return fmax(fmin(trips * work, MOST_INSTRUCTIONS), 1);
}

static Binding *bind_entry(const CopyCheck *check, const Graph *graph, ModelCache *models,
                           Memory *memory, const uint64_t *registers)
{
    uint64_t bias = 0;
    memory_bias(memory, check->code.cfg->binary, &bias);
    ObservedFrame frame = {check->code.cfg->binary, bias, check->checkpoint->address,
                           .known_registers = (1U << LOCATION_GENERAL_COUNT) - 1};
    memcpy(frame.registers, registers, sizeof frame.registers);
    return frame_bind(models, graph, &(Observation){.frames = &frame, .frame_count = 1}, 0, memory,
                      0);
}

static EntrySize bind_and_test(CopyCheck *check, const Finding *expected, ModelCache *models,
                               Memory *memory, const uint64_t *registers)
{
    model_cache_trim(models);
    FunctionModel *function = model_cache_get(models, check->code.cfg, NULL, 0);
    const Graph *graph = model_graph(function);
    int loop = graph->problem ? NO_LOOP : inlined_loop(graph->inlined, check->code.loop);
    g_autoptr(Binding) binding =
        loop == NO_LOOP ? NULL : bind_entry(check, graph, models, memory, registers);
    if (!binding)
        return (EntrySize){0};
    g_autoptr(LoopAnalysis) analysis =
        loop_analysis_new(graph, loop, binding, &check->code.statement, latencies_of_host());
    double trips = loop_model_trips(check->model, analysis);
    void *signature = GSIZE_TO_POINTER(loop_analysis_signature(analysis));
    double instructions = (double)GPOINTER_TO_SIZE(g_hash_table_lookup(check->cleared, signature));
    if (instructions == 0) {
        loop_analysis_test(analysis);
        if (model_learn(function, analysis)) {
            g_clear_pointer(&analysis, loop_analysis_free);
            g_clear_pointer(&binding, binding_free);
            g_hash_table_remove_all(check->cleared);
            return bind_and_test(check, expected, models, memory, registers);
        }
        instructions = test(check, expected, analysis, trips);
        if (g_hash_table_size(check->cleared) == MOST_SIGNATURES)
            g_hash_table_remove_all(check->cleared);
        g_hash_table_insert(check->cleared, signature, GSIZE_TO_POINTER((size_t)instructions));
    }
    return (EntrySize){instructions, trips};
}

static bool find_digest(CopyCheck *check, ModelCache *models, Memory *memory,
                        const uint64_t *registers)
{
    g_autoptr(Binding) binding =
        check->steering ? bind_entry(check, check->steering->graph, models, memory, registers)
                        : NULL;
    check->digest = registers[abi.stack_pointer];
    return binding && steering_digest(check->steering, binding, &check->digest);
}

bool copy_check_clears(CopyCheck *check, const Finding *expected, ModelCache *models,
                       Snapshot *process, const GArray *images)
{
    if (check->credit < 0) {
        check->checkpoint->kind = CHECK_BY_TRACE;
        return false;
    }
    double start = own_seconds() - model_cache_seconds(models);
    uint64_t registers[LOCATION_GENERAL_COUNT];
    snapshot_general_registers(process, registers);
    uint8_t stack[STACK_COPY_BYTES];
    uint64_t bottom = snapshot_stack_pointer(process) - ABI_RED_ZONE_BYTES;
    Memory memory = {bottom,
                     stack,
                     snapshot_read(process, bottom, stack, sizeof stack),
                     (const LoadedImage *)images->data,
                     (int)images->len,
                     process_memory_read,
                     snapshot_pid(process)};
    bool has_digest = find_digest(check, models, &memory, registers);
    EntrySize size =
        has_digest ? repeats_find(check->repeats, check->digest, process) : (EntrySize){0};
    if (size.instructions == 0 && (!check->parts || check->parts->ends_in_remainder)) {
        size = bind_and_test(check, expected, models, &memory, registers);
        if (has_digest && size.instructions > 0 && check->steering->has_only_inputs)
            repeats_add(check->repeats, check->digest, size, NULL, process);
    }
    double instructions = size.instructions;
    check->checkpoint->wants_steering = has_digest && !repeats_are_futile(check->repeats);
    check->cleared_entries += instructions > 0;
    check->cleared_trips += instructions > 0 ? size.trips : 0;
    check->credit += instructions * TRACED_INSTRUCTION_SECONDS -
                     (instructions > 0 ? STOP_SECONDS : FAILED_TEST_SECONDS) -
                     (own_seconds() - model_cache_seconds(models) - start);
    return instructions > 0;
}

static bool ends_block_of(const LoopCopy *code, uint64_t address)
{
    const LoopForest *forest = code->cfg->forest;
    for (int i = forest->loops[code->loop].begin; i < forest->loops[code->loop].end; i++) {
        const CfgBlock *block = &code->cfg->blocks[forest->order[i]];
        if (block->instruction_count && block->end != BLOCK_CALLS &&
            block->instructions[block->instruction_count - 1].address == address)
            return true;
    }
    return false;
}

/* After a throw or a longjmp, what ends an entry is no branch of the loop. */
void copy_check_add_hazards(CopyCheck *check, const WatchResult *result, uint64_t bias)
{
    if (check->parts)
        return;
    bool was_abandoned = result->was_abandoned;
    for (guint i = 0; check->model && i < result->exit_branches->len; i++)
        was_abandoned |=
            !ends_block_of(&check->code, g_array_index(result->exit_branches, uint64_t, i) - bias);
    Obligation witness = exit_witness((SourcePosition){.in_callee = true});
    if (was_abandoned && check->model)
        obligations_add(check->obligations, &witness);
    if (result->frees_shared)
        obligations_add_open(check->obligations, OBLIGATION_COVERAGE,
                             "it frees a block that an earlier iteration may have read", 0);
    if (result->stack_bytes > THREAD_STACK_BYTES)
        obligations_add_open(check->obligations, OBLIGATION_COVERAGE,
                             "its calls take over 2 MB of stack, which a thread may not get", 0);
}

bool copy_check_is_proved(const CopyCheck *check)
{
    return !check->traced && check->code.loop != NO_LOOP;
}

static void add_traced(const CopyCheck *check, GArray *obligations)
{
    g_autoptr(GArray) seen = obligations_new();
    loop_add_traced(check->model, check->traced, seen);
    for (guint i = 0; i < seen->len; i++) {
        const Obligation *one = obligation_at(seen, i);
        if (check->code.statement.is_fragment && one->status == OBLIGATION_REFUTED &&
            one->kind == OBLIGATION_EXIT)
            obligations_add_open(obligations, OBLIGATION_COVERAGE,
                                 "the compiler has spread it over nested loops", 0);
        else
            obligations_add(obligations, one);
    }
    if (check->model->unrolling.factor > 1 && check->model->has_computed_pairs)
        obligations_add_open(obligations, OBLIGATION_COVERAGE,
                             "the compiler has joined its iterations, which hides conflicts "
                             "between them; build with -fno-unroll-loops -fno-tree-vectorize",
                             0);
}

static bool is_in_statement(SourcePosition position, const LoopStatement *statement)
{
    return position.in_callee ||
           (position.line >= statement->line && position.line <= statement->end_line);
}

static bool is_known(const Finding *finding, const char *name)
{
    for (guint i = 0; name && i < finding_dependence_count(finding); i++)
        if (finding_dependence(finding, i)->name == name)
            return true;
    return false;
}

/* A conflict between parts only leaves an obligation open, since the parts may belong to two
 * entries of a loop that was unrolled. Registers and scalar slots are left to the checks of the
 * machine loops. */
static void add_conflicts_of_parts(const CopyCheck *check, const Finding *expected,
                                   GArray *obligations)
{
    for (guint i = 0; i < check->traced->obligations->len; i++) {
        const Obligation *one = obligation_at(check->traced->obligations, i);
        Dependence seen = one->dependence;
        seen.distance = 0;
        if (one->status != OBLIGATION_REFUTED || is_known(expected, seen.name) ||
            (seen.storage <= STORAGE_STACK && !seen.is_array) ||
            !is_in_statement(seen.source, &check->code.statement) ||
            !is_in_statement(seen.sink, &check->code.statement))
            continue;
        obligations_add_open(
            obligations, OBLIGATION_COVERAGE,
            reason_printf("the compiler has cut it into parts, and between them %s",
                          reason_for_witness(&seen)),
            0);
    }
}

bool copy_check_gather(const CopyCheck *check, const Finding *expected, GArray *obligations)
{
    if (check->parts) {
        add_conflicts_of_parts(check, expected, obligations);
        return false;
    }
    const TracedLoop *traced = check->traced;
    const GArray *own =
        traced || !check->model ? check->obligations : check->model->static_result.obligations;
    for (guint i = 0; (traced || check->checkpoint->was_reached) && i < own->len; i++)
        obligations_add(obligations, obligation_at(own, i));
    if (!traced)
        return check->model && check->checkpoint->was_reached;
    /* One pass of an unrolled or vector loop is several iterations. */
    bool has_repeated =
        traced->compared || (traced->iterations && check->model->unrolling.factor > 1);
    if (has_repeated || traced->has_left_early)
        add_traced(check, obligations);
    return has_repeated ||
           (check->cleared_entries && !(check->cleared_trips <= (double)check->cleared_entries));
}

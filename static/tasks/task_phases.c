/* Compares the phases of a function pairwise. They depend on each other through memory, which the
 * overlap test on their sites shows, and through SSA values, which are followed forwards from each
 * phase's loops, loads and calls.
 *
 * Needs a graph with every call inlined, and a sample's values to tell pointers apart. I/O and
 * unknown calls leave a pair in doubt. */
#include "static/tasks/task_phases.h"

#include "static/tasks/task_scope.h"

typedef uint8_t PhaseSet;

typedef enum { EFFECT_ACCESS, EFFECT_STATE, EFFECT_ANYTHING } EffectKind;

typedef struct {
    EffectKind kind;
    const AccessSite *site;
    int phase, position;
    bool is_in_callee;
} Effect;

typedef struct {
    const Graph *graph;
    const LoopForest *forest; /* without the scope's own loop */
    const Phases *phases;
    Relation (*relations)[MAX_PHASES];
    IndexRange spans[MAX_PHASES]; /* the positions of each phase's loops and calls */
    int *anchors;                 /* by block: the phase whose loop or call it is */
    TaskScope *scope;
    PhaseSet *needs; /* by value: the phases that it waits for */
    GArray *effects;
} PhaseComparison;

static int written_phase(const PhaseComparison *comparison, Point point)
{
    const InlinedCfg *inlined = comparison->graph->inlined;
    while (inlined->blocks[point.block].context != 0)
        point =
            (Point){inlined->contexts[inlined->blocks[point.block].context].call_block, G_MAXINT};
    if (!inlined->blocks[point.block].code)
        return NO_PHASE;
    CodeAddress code = graph_code_address(comparison->graph, point.block, point.instruction);
    return comparison->phases->phase_at(comparison->phases->data, code.address);
}

/* Code of no phase that the compiler scheduled inside one counts as part of that phase. */
static int phase_of(const PhaseComparison *comparison, Point point)
{
    int position = comparison->forest->position[point.block], around = NO_PHASE, count = 0;
    int phase = point.instruction < 0 ? NO_PHASE : written_phase(comparison, point);
    for (int i = 0; i < comparison->phases->count && phase == NO_PHASE; i++) {
        if (range_contains(comparison->spans[i], position))
            around = i, count++;
    }
    return count == 1 ? around : phase;
}

static void find_anchors(PhaseComparison *comparison, bool *is_marked)
{
    const InlinedCfg *inlined = comparison->graph->inlined;
    for (int i = 0; i < comparison->forest->order_count; i++) {
        int block = comparison->forest->order[i];
        const InlinedBlock *inlined_block = &inlined->blocks[block];
        bool is_loop_test = inlined_block->ending == ENDS_IN_BRANCH &&
                            comparison->forest->loop_of[block] != NO_LOOP;
        bool anchors =
            inlined_block->context != 0 || inlined_block->ending == ENDS_IN_CALL || is_loop_test;
        int phase = comparison->anchors[block] =
            anchors && !inlined_block->is_error
                ? written_phase(comparison, (Point){block, G_MAXINT})
                : NO_PHASE;
        if (phase == NO_PHASE)
            continue;
        IndexRange *span = &comparison->spans[phase];
        *span = (IndexRange){span->end ? span->begin : i, i + 1};
        is_marked[block] = true;
    }
}

/* An inlined phase also has stores before its first loop and after its last. */
static void mark_accesses(const PhaseComparison *comparison, bool *is_marked)
{
    for (ValueId id = 1; id < (ValueId)comparison->graph->values->len; id++) {
        const Value *value = graph_value(comparison->graph, id);
        if (value->op.opcode == OP_STORE && !is_marked[value->block] &&
            !comparison->graph->inlined->blocks[value->block].is_error)
            is_marked[value->block] =
                written_phase(comparison, (Point){value->block, value->instruction}) != NO_PHASE;
    }
}

static void find_successions(PhaseComparison *comparison)
{
    const FlowGraph *flow = &comparison->graph->inlined->flow;
    const Loop *extent = &comparison->scope->forest.loops[comparison->scope->loop];
    g_autofree PhaseSet *before = g_new0(PhaseSet, flow->node_count);
    for (int i = extent->begin; i < extent->end; i++) {
        int block = comparison->forest->order[i], phase = comparison->anchors[block];
        if (!instance_block_is_live(comparison->scope->instance, block))
            continue;
        for (int earlier = 0; phase != NO_PHASE && earlier < comparison->phases->count; earlier++)
            if (before[block] >> earlier & 1 && earlier != phase)
                comparison->relations[earlier][phase] = RELATION_APART;
        before[block] |= phase == NO_PHASE ? 0 : 1 << phase;
        for (int edge = flow->first[block]; edge < flow->first[block + 1]; edge++)
            before[flow->targets[edge]] |= before[block];
    }
}

/* Records that something in `phase`, or at `position` between phases, keeps `earlier` from running
 * beside the later ones. */
static void add_obstacle(PhaseComparison *comparison, int earlier, int phase, int position,
                         Relation relation)
{
    for (int later = 0; later < comparison->phases->count; later++) {
        Relation *known = &comparison->relations[earlier][later];
        bool is_between = phase == NO_PHASE && position >= comparison->spans[earlier].begin &&
                          position < comparison->spans[later].end;
        if (*known != RELATION_UNRELATED && (later == phase || is_between))
            *known = MAX(*known, relation);
    }
}

static void add_needs(PhaseComparison *comparison, PhaseSet needs, int phase, int block)
{
    for (int earlier = 0; earlier < comparison->phases->count; earlier++)
        if (needs >> earlier & 1 && earlier != phase)
            add_obstacle(comparison, earlier, phase, comparison->forest->position[block],
                         RELATION_DEPENDS);
}

static Point point_of(const Value *value)
{
    return (Point){value->block, value->instruction};
}

static bool is_in_phase_body(const PhaseComparison *comparison, int block)
{
    return comparison->graph->inlined->blocks[block].context != 0 ||
           comparison->scope->forest.loop_of[block] != comparison->scope->loop;
}

/* Plain arithmetic is not a phase's own, since the compiler shares it between phases. */
static PhaseSet needs_of(const PhaseComparison *comparison, ValueId id)
{
    const Graph *graph = comparison->graph;
    const Value *value = graph_value(graph, id);
    Opcode opcode = value->op.opcode;
    PhaseSet needs = 0;
    int count;
    const ValueId *arguments = value_arguments(graph, value, &count);
    for (int i = 0; i < count; i++)
        if (opcode != OP_PHI || instance_arm_is_live(comparison->scope->instance, id, i))
            needs |= comparison->needs[arguments[i]];
    if (opcode == OP_PHI && graph_phi_loop(graph, id) == NO_LOOP)
        return needs |
               comparison
                   ->needs[graph->blocks[comparison->forest->dominator[value->block]].decider];
    if (opcode == OP_CALL || opcode == OP_ALLOCATE || opcode == OP_ORDERED ||
        ((opcode == OP_LOAD || opcode == OP_PHI) && is_in_phase_body(comparison, value->block))) {
        int phase = opcode == OP_PHI ? phase_of(comparison, (Point){value->block, G_MAXINT})
                                     : phase_of(comparison, point_of(value));
        needs |= phase == NO_PHASE ? 0 : 1 << phase;
    }
    return needs;
}

static bool is_running(const PhaseComparison *comparison, ValueId id)
{
    const Value *value = graph_value(comparison->graph, id);
    return value->is_live && instance_block_is_live(comparison->scope->instance, value->block);
}

static void follow_values(PhaseComparison *comparison)
{
    IndexRange values = comparison->scope->instance->values;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (ValueId id = values.begin; id < values.end; id++) {
            PhaseSet needs = is_running(comparison, id) ? needs_of(comparison, id) : 0;
            has_changed |= (needs & ~comparison->needs[id]) != 0;
            comparison->needs[id] |= needs;
        }
    }
}

/* Storing a phase's result, as in `x[0] = f()`, is part of that phase. */
static int phase_of_value(const PhaseComparison *comparison, ValueId id)
{
    const Value *value = graph_value(comparison->graph, id);
    int phase = phase_of(comparison, point_of(value));
    PhaseSet needs = comparison->needs[id];
    bool stores_result = value->op.opcode == OP_STORE && needs && !(needs & (needs - 1));
    return phase == NO_PHASE && stores_result ? g_bit_nth_lsf(needs, -1) : phase;
}

static void add_effect(PhaseComparison *comparison, EffectKind kind, const AccessSite *site,
                       int phase, int block)
{
    Effect effect = {kind, site, phase, comparison->forest->position[block],
                     comparison->graph->inlined->blocks[block].context != 0};
    g_array_append_val(comparison->effects, effect);
}

static void examine_value(PhaseComparison *comparison, ValueId id)
{
    const Value *value = graph_value(comparison->graph, id);
    Opcode opcode = value->op.opcode;
    bool acts = value_is_access(value) || opcode == OP_CALL || opcode == OP_ALLOCATE;
    /* A header phi may only pass on a dead register. Any real use of it is examined as a value of
     * its own. */
    bool computes = is_in_phase_body(comparison, value->block) &&
                    graph_phi_loop(comparison->graph, id) == NO_LOOP;
    if (comparison->needs[id] && (acts || computes))
        add_needs(comparison, comparison->needs[id], phase_of_value(comparison, id), value->block);
    if (opcode == OP_ORDERED || opcode == OP_UNKNOWN)
        add_effect(comparison, EFFECT_ANYTHING, NULL, phase_of_value(comparison, id), value->block);
}

/* A branch on a phase's results must be its own, and be over before the next phase starts. */
static void examine_branch(PhaseComparison *comparison, int block, int phase)
{
    PhaseSet needs = comparison->needs[comparison->graph->blocks[block].decider];
    int join = comparison->graph->inlined->join[block];
    add_needs(comparison, needs, phase, block);
    for (int later = 0; needs && phase != NO_PHASE && later < comparison->phases->count; later++)
        if (join == NO_BLOCK || comparison->forest->position[join] > comparison->spans[later].begin)
            add_obstacle(comparison, phase, later, 0, RELATION_DEPENDS);
}

static void examine_call(PhaseComparison *comparison, int block, int phase)
{
    const InlinedBlock *inlined_block = &comparison->graph->inlined->blocks[block];
    const LibraryRoutine *routine = inlined_block->call->callee.routine;
    if (routine ? routine->kind <= ROUTINE_RELEASE
                : inlined_block->call_kind == CALL_RECURSIVE &&
                      recursion_only_reads(comparison->graph, block))
        return;
    add_effect(comparison,
               routine && routine->kind == ROUTINE_STATE ? EFFECT_STATE : EFFECT_ANYTHING, NULL,
               phase, block);
}

static void add_slot_effects(PhaseComparison *comparison, int block, GHashTable *slot_sites)
{
    const Graph *graph = comparison->graph;
    IndexRange accesses = graph->blocks[block].slot_accesses;
    for (int i = accesses.begin; i < accesses.end; i++) {
        const SlotAccess *access = &g_array_index(graph->slot_accesses, SlotAccess, i);
        const AccessSite *site =
            g_hash_table_lookup(slot_sites, GINT_TO_POINTER(2 * access->slot + access->is_write));
        if (site)
            add_effect(comparison, EFFECT_ACCESS, site,
                       phase_of(comparison, (Point){block, access->instruction}), block);
    }
}

static void examine_scope(PhaseComparison *comparison)
{
    const TaskScope *scope = comparison->scope;
    g_autoptr(GHashTable) slot_sites = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < (int)scope->sites->len; i++) {
        AccessSite *site = site_at(scope->sites, i);
        if (!site->value && site->slot >= 0)
            g_hash_table_insert(slot_sites, GINT_TO_POINTER(2 * site->slot + site->is_write), site);
        else if (!site->is_local || site->origin.kind != ORIGIN_STACK)
            add_effect(comparison, EFFECT_ACCESS, site,
                       site->value ? phase_of_value(comparison, site->value)
                                   : phase_of(comparison, site->point),
                       site->point.block);
    }
    const Loop *extent = &scope->forest.loops[scope->loop];
    for (int i = extent->begin; i < extent->end; i++) {
        int block = scope->forest.order[i];
        if (!instance_block_is_live(scope->instance, block))
            continue;
        add_slot_effects(comparison, block, slot_sites);
        IndexRange values = scope->graph.blocks[block].values;
        for (ValueId id = values.begin; id < values.end; id++)
            if (is_running(comparison, id))
                examine_value(comparison, id);
        int phase = phase_of(comparison, (Point){block, G_MAXINT});
        if (scope->inlined.blocks[block].ending == ENDS_IN_CALL)
            examine_call(comparison, block, phase);
        else if (scope->graph.blocks[block].decider)
            examine_branch(comparison, block, phase);
    }
}

static bool is_slot(const AccessSite *site)
{
    return !site->value && site->slot >= 0;
}

/* The function's own slots are reused like registers, so only their values order phases. */
static Relation relate_effects(const PhaseComparison *comparison, const Effect *first,
                               const Effect *second)
{
    if (first->kind == EFFECT_ANYTHING || second->kind == EFFECT_ANYTHING)
        return RELATION_IN_DOUBT;
    if (first->kind == EFFECT_STATE || second->kind == EFFECT_STATE)
        return first->kind == second->kind ? RELATION_DEPENDS : RELATION_APART;
    const AccessSite *left = first->site, *right = second->site;
    if (!left->is_write && !right->is_write)
        return RELATION_APART;
    if (is_slot(left) && is_slot(right)) {
        bool is_shared =
            left->origin.kind == ORIGIN_GLOBAL || first->is_in_callee || second->is_in_callee;
        return left->slot == right->slot && is_shared ? RELATION_DEPENDS : RELATION_APART;
    }
    if (!task_scope_may_meet(comparison->scope, left, right))
        return RELATION_APART;
    return sites_share_object(&comparison->scope->graph, left, right) ? RELATION_DEPENDS
                                                                      : RELATION_IN_DOUBT;
}

static void compare_effects(PhaseComparison *comparison)
{
    const Effect *effects = (const Effect *)comparison->effects->data;
    for (guint i = 0; i < comparison->effects->len; i++) {
        for (guint j = 0; effects[i].phase != NO_PHASE && j < comparison->effects->len; j++) {
            Relation relation = effects[j].phase == effects[i].phase
                                    ? RELATION_APART
                                    : relate_effects(comparison, &effects[i], &effects[j]);
            if (relation != RELATION_APART)
                add_obstacle(comparison, effects[i].phase, effects[j].phase, effects[j].position,
                             relation);
        }
    }
}

void phases_relate(const Graph *graph, Binding *binding, const Phases *phases,
                   Relation relations[MAX_PHASES][MAX_PHASES])
{
    enum { RETURN_BLOCK = 1, MAX_EFFECTS = 3000 };
    const InlinedCfg *inlined = graph->inlined;
    g_autofree int *anchors = g_new(int, inlined->block_count);
    g_autofree bool *is_marked = g_new0(bool, inlined->block_count);
    g_autofree PhaseSet *needs = g_new0(PhaseSet, graph->values->len);
    g_autoptr(GArray) effects = g_array_new(false, false, sizeof(Effect));
    PhaseComparison comparison = {
        graph,          inlined->forest,   phases, relations, .anchors = anchors,
        .needs = needs, .effects = effects};
    memset(relations, 0, MAX_PHASES * sizeof *relations);
    find_anchors(&comparison, is_marked);
    /* Where a function never returns, its last stores would be taken for an error path. */
    if (!memchr(is_marked, true, inlined->block_count) ||
        inlined->forest->position[RETURN_BLOCK] < 0)
        return;
    mark_accesses(&comparison, is_marked);
    g_autoptr(TaskScope) scope = comparison.scope = task_scope_new(graph, binding, is_marked);
    if (!scope)
        return;
    find_successions(&comparison);
    follow_values(&comparison);
    examine_scope(&comparison);
    if (effects->len <= MAX_EFFECTS)
        compare_effects(&comparison);
    else
        memset(relations, 0, MAX_PHASES * sizeof *relations);
}

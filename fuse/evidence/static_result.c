/* Turns the static tests' results into obligations. A certain dependence refutes one, a reduction
 * or private storage discharges one with a clause, and whatever is uncertain or unresolved leaves
 * one open. */
#include "fuse/evidence/static_result.h"

#include <math.h>

enum { ASSUMED_TRIPS = 1000 };

typedef struct {
    LoopAnalysis *analysis;
    int factor;
    bool with_words;
    Evidence evidence;
    GArray *obligations;
} ObligationBuilder;

static const char *uncertain_note(const Dependence *dependence)
{
    const char *where = reason_line(dependence->source);
    if (dependence->kind == DEPENDENCE_EXIT)
        return reason_printf("%s may leave the loop early", where);
    if (dependence->kind != DEPENDENCE_STATE)
        return reason_printf("%s may pass %s to a later iteration", where,
                             reason_quoted(dependence->name, "a value"));
    return dependence->name ? reason_printf("%s may call `%s`", where, dependence->name)
                            : reason_printf("%s runs an atomic or system instruction", where);
}

static uint64_t own_call_at(const Graph *graph, Point point)
{
    CodeAddress code = graph_code_address(graph, point.block, G_MAXINT);
    bool is_call = graph->inlined->blocks[point.block].ending == ENDS_IN_CALL;
    return is_call && code.binary == inlined_binary(graph->inlined, 0) ? code.address : 0;
}

Obligation obligation_of_spread_loop(void)
{
    return (Obligation){.kind = OBLIGATION_VALUE,
                        .note =
                            g_intern_static_string("the compiler has spread it over nested loops")};
}

/* A carried value that has neither a name nor a line is the compiler's, such as a parity that clang
 * keeps in one bit. */
static bool is_compilers(const ObligationBuilder *builder, const Carry *carry,
                         const Dependence *dependence)
{
    return builder->with_words && builder->analysis->statement.line && carry->phi &&
           carry_blocks(carry) && !dependence->name && !dependence->source.line;
}

static void add_carry(const ObligationBuilder *builder, const Carry *carry)
{
    Obligation obligation = {
        .kind = carry->kind == DEPENDENCE_EXIT    ? OBLIGATION_EXIT
                : carry->kind == DEPENDENCE_STATE ? OBLIGATION_CALL
                : carry->phi                      ? OBLIGATION_VALUE
                                                  : OBLIGATION_MEMORY,
        .has_dependence = true,
        .dependence = {.kind = carry->kind},
    };
    if (builder->with_words)
        obligation.dependence = describe_carry(builder->analysis, carry, builder->factor);
    if (builder->analysis->statement.has_inner_fragment && carry->phi && carry_blocks(carry)) {
        obligation = obligation_of_spread_loop();
    } else if (carry->is_certain && !is_compilers(builder, carry, &obligation.dependence)) {
        obligation.status = carry_blocks(carry) ? OBLIGATION_REFUTED : OBLIGATION_DISCHARGED;
        obligation.evidence = builder->evidence;
    } else if (builder->with_words) {
        obligation.note = uncertain_note(&obligation.dependence);
        if (carry->kind == DEPENDENCE_STATE && obligation.dependence.name)
            obligation.call = own_call_at(builder->analysis->instance->graph, carry->source);
    }
    obligations_add(builder->obligations, &obligation);
}

static void add_unresolved(const ObligationBuilder *builder, const Unresolved *unresolved)
{
    const char *note =
        builder->with_words ? describe_unresolved(builder->analysis, unresolved) : NULL;
    obligations_add_open(builder->obligations,
                         unresolved->kind == UNRESOLVED_PAIR ? OBLIGATION_MEMORY : OBLIGATION_CALL,
                         note, 0);
    if (!builder->analysis->dataflow || unresolved->kind == UNRESOLVED_INDEX)
        obligations_add_open(builder->obligations, OBLIGATION_COVERAGE, note, 0);
}

static void add_clause(const ObligationBuilder *builder, const AccessSite *store)
{
    const LoopAnalysis *analysis = builder->analysis;
    Obligation obligation = {.kind =
                                 store->found.running_total ? OBLIGATION_VALUE : OBLIGATION_MEMORY,
                             .status = OBLIGATION_DISCHARGED,
                             .evidence = builder->evidence,
                             .has_dependence = true,
                             .is_provisional = store->found.collision == COLLISION_POSSIBLE};
    Dependence *dependence = &obligation.dependence;
    if (builder->with_words) {
        *dependence = describe_access(analysis, store);
        dependence->source = dependence->sink =
            describe_point(analysis->instance->graph, store->point, &analysis->statement);
    }
    dependence->kind = store->found.collision || store->found.running_total ? DEPENDENCE_REDUCTION
                                                                            : DEPENDENCE_PRIVATE;
    dependence->reduction =
        store->found.collision ? store->found.reduction : store->found.running_total;
    obligations_add(builder->obligations, &obligation);
}

/* A trace would see no conflict either, since one iteration of the machine's makes both stores. */
static void add_joined_stores(const ObligationBuilder *builder, ValueId repeated_store)
{
    const LoopAnalysis *analysis = builder->analysis;
    const Graph *graph = analysis->instance->graph;
    const Value *store = graph_value(graph, repeated_store);
    const char *note = NULL;
    if (builder->with_words)
        note = reason_printf(
            "%s writes one place in two iterations that the compiler has joined",
            reason_line(describe_point(graph, (Point){store->block, store->instruction},
                                       &analysis->statement)));
    obligations_add_open(builder->obligations, OBLIGATION_COVERAGE, note, 0);
}

Timing source_timing(Timing machine, Unrolling unrolling)
{
    Timing timing = {machine.critical, machine.recurrence / unrolling.factor};
    /* The copies of an unrolled body run one after another along its carried chain. */
    if (!unrolling.is_vector)
        timing.critical =
            fmax(timing.critical - (unrolling.factor - 1) * timing.recurrence, timing.recurrence);
    return timing;
}

StaticResult static_result_new(LoopAnalysis *analysis, Unrolling unrolling, bool with_words)
{
    ObligationBuilder builder = {analysis, unrolling.factor, with_words,
                                 analysis->instance->binding ? EVIDENCE_SAMPLED : EVIDENCE_PROVED,
                                 obligations_new()};
    obligations_add(builder.obligations,
                    &(Obligation){.status = OBLIGATION_DISCHARGED, .evidence = builder.evidence});
    for (guint i = 0; i < analysis->unresolved->len; i++)
        add_unresolved(&builder, &g_array_index(analysis->unresolved, Unresolved, i));
    StaticResult static_result = {builder.obligations, source_timing(analysis->timing, unrolling),
                                  analysis->unresolved->len == 0, NULL};
    bool has_witness = false;
    for (guint i = 0; i < analysis->carries->len; i++) {
        const Carry *carry = &g_array_index(analysis->carries, Carry, i);
        add_carry(&builder, carry);
        has_witness |= carry->is_certain && carry_blocks(carry);
        static_result.is_timed &= carry->is_certain;
    }
    for (int i = 0; analysis->dataflow && i < (int)analysis->sites->len; i++) {
        const AccessSite *site = site_at(analysis->sites, i);
        if (site->is_write &&
            (site->found.is_private || site->found.collision || site->found.running_total))
            add_clause(&builder, site);
    }
    if (unrolling.repeated_store)
        add_joined_stores(&builder, unrolling.repeated_store);
    if (has_witness && with_words && analysis->unresolved->len == 0)
        static_result.chain = describe_chain(analysis);
    return static_result;
}

void static_result_clear(StaticResult *static_result)
{
    g_clear_pointer(&static_result->obligations, g_array_unref);
    g_clear_pointer(&static_result->chain, g_array_unref);
}

double carried_parallelism(Timing timing, double trips)
{
    double count = isnan(trips) ? ASSUMED_TRIPS : fmax(trips, 1),
           critical = fmax(timing.critical, 1);
    return fmax(count * critical / (critical + (count - 1) * timing.recurrence), 1);
}

/* For each machine loop, takes the obligations of the code alone or of its worst sampled entry, and
 * lets a trace discharge or refute the open ones. Those of all the source loop's machine loops then
 * go to profile/decide.c together, each open one with its share of the time.
 *
 * Only the entries that were sampled or traced count. */
#include "fuse/verdict/conclusion.h"

#include <math.h>

enum {
    /* An entry that starts at its sample may miss a distant dependence, but not many in a row. */
    FEWEST_PARTIAL_ENTRIES = 3,
    /* Enough to meet a kind of entry that takes a hundredth of the time, 19 times in 20. */
    ENOUGH_ERRATIC_ENTRIES = 300,
    MOST_LANES = 16,
    MOST_INSTRUCTIONS_PER_CYCLE = 5,
    UNEVEN_ITERATIONS = 2, /* the longest over the shortest */
};

/* One machine loop's part of the whole. */
typedef struct {
    const LoopEvidence *evidence;
    const StaticResult *static_result;
    GArray *obligations;
    bool uses_trace;
    double trips;
} LoopPart;

static uint64_t clean_count(const SampledEntries *samples)
{
    return samples->classes[ENTRY_INDEPENDENT].count + samples->classes[ENTRY_REDUCES].count;
}

/* Whether this may be only the scalar remainder of a vector loop that the compiler has fully
 * unrolled. */
static bool may_be_remainder(const LoopModel *model, double trips)
{
    const GArray *from_code = model->static_result.obligations;
    for (guint i = 0; i < from_code->len; i++) {
        const Obligation *one = obligation_at(from_code, i);
        if (one->has_dependence && one->dependence.kind <= DEPENDENCE_OUTPUT &&
            one->dependence.distance > 1 && one->dependence.distance <= MOST_LANES)
            return true;
    }
    return model->has_straight_copy && model->unrolling.factor == 1 && trips < MOST_LANES;
}

static void add_sampled_limits(const LoopPart *part)
{
    const SampledEntries *samples = part->evidence->samples;
    const double seconds = samples->classes[ENTRY_INDEPENDENT].seconds +
                           samples->classes[ENTRY_REDUCES].seconds,
                 open_seconds = samples->classes[ENTRY_OPEN].seconds;
    if (open_seconds > 0)
        obligations_add_open(
            part->obligations, OBLIGATION_MEMORY,
            obligations_decide(samples->classes[ENTRY_OPEN].first.obligations).decisive->note,
            open_seconds / (seconds + open_seconds));
    if (!samples->whole_clean && clean_count(samples) < FEWEST_PARTIAL_ENTRIES)
        obligations_add_open(part->obligations, OBLIGATION_MEMORY,
                             "no sample showed where one of its entries started", 0);
    if (clean_count(samples) < ENOUGH_ERRATIC_ENTRIES && gap_record_is_erratic(&samples->gaps))
        obligations_add_open(part->obligations, OBLIGATION_MEMORY,
                             "it reads and writes one buffer at a distance that differs from entry "
                             "to entry",
                             0);
}

/* The code alone, where it settles the loop and no sample differs; else the worst sampled entry. */
static void add_static(LoopPart *part)
{
    const SampledEntries *samples = part->evidence->samples;
    const StaticResult *code = &part->evidence->model->static_result;
    Verdict proved = obligations_decide(code->obligations).verdict;
    bool is_proved = verdict_is_parallel(proved)
                         ? !obligations_have_provisional(code->obligations)
                         : proved != VERDICT_UNKNOWN && !clean_count(samples);
    EntryClass worst = ENTRY_CLASSES;
    static const EntryClass order[] = {ENTRY_OPEN, ENTRY_INDEPENDENT, ENTRY_REDUCES, ENTRY_CARRIES};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        worst = samples->classes[order[i]].count ? order[i] : worst;
    bool is_contradicted = verdict_is_parallel(proved) && worst == ENTRY_CARRIES;
    bool uses_code = (is_proved && !is_contradicted) || worst == ENTRY_CLASSES;
    part->static_result = uses_code ? code : &samples->classes[worst].first;
    const GArray *chosen = part->static_result->obligations;
    g_array_append_vals(part->obligations, chosen->data, chosen->len);
    if (!uses_code && worst < ENTRY_OPEN)
        add_sampled_limits(part);
    if (!is_proved && may_be_remainder(part->evidence->model, part->trips))
        obligations_add_open(part->obligations, OBLIGATION_COVERAGE,
                             "its entries may be only the remainders of vector code that the "
                             "compiler has unrolled away",
                             0);
}

static bool has_open(const GArray *obligations, bool only_for_trace)
{
    for (guint i = 0; i < obligations->len; i++) {
        const Obligation *one = obligation_at(obligations, i);
        if (one->status == OBLIGATION_OPEN && (!only_for_trace || one->kind > OBLIGATION_MEMORY))
            return true;
    }
    return false;
}

static bool needs_verdict(const LoopPart *part)
{
    Verdict verdict = obligations_decide(part->obligations).verdict;
    return verdict == VERDICT_UNKNOWN || obligations_have_provisional(part->obligations) ||
           (verdict_is_carried(verdict) && has_open(part->obligations, false));
}

static bool is_shared(const TracedLoop *trace, const char *name)
{
    for (guint i = 0; i < trace->obligations->len; i++)
        if (obligation_at(trace->obligations, i)->dependence.name == name)
            return true;
    return false;
}

static void settle_by_trace(Obligation *open, const TracedLoop *trace)
{
    if (open->kind == OBLIGATION_EXIT && trace->has_left_early) {
        open->status = OBLIGATION_REFUTED;
        open->evidence = EVIDENCE_PROBED;
        return;
    }
    if (open->kind == OBLIGATION_COVERAGE || !traced_loop_is_enough(trace) ||
        (open->kind == OBLIGATION_EXIT && !trace->has_ended))
        return;
    bool never_ran = open->kind == OBLIGATION_EXIT ||
                     (open->kind == OBLIGATION_VALUE && dependence_blocks(&open->dependence) &&
                      open->dependence.name && !is_shared(trace, open->dependence.name)) ||
                     (open->call && !g_hash_table_contains(trace->calls_made, open->note));
    *open = (Obligation){
        .kind = open->kind,
        .status = OBLIGATION_DISCHARGED,
        .evidence = EVIDENCE_PROBED,
        .has_dependence = open->has_dependence && !dependence_blocks(&open->dependence),
        .dependence = open->dependence,
        .note = never_ran ? reason_printf("%s, but did not in the trace", open->note) : NULL,
    };
}

/* A trace sees every access, so what it says of memory replaces the static tests' clauses. It may
 * miss the rare meeting of two updates unless it saw whole entries. */
static void add_trace(LoopPart *part)
{
    const TracedLoop *trace = part->evidence->trace;
    for (guint i = part->obligations->len; i-- > 0;) {
        Obligation *one = obligation_at(part->obligations, i);
        bool is_clause = one->status == OBLIGATION_DISCHARGED && one->kind == OBLIGATION_MEMORY;
        if (one->status == OBLIGATION_OPEN)
            settle_by_trace(one, trace);
        else if (is_clause && one->is_provisional && traced_loop_is_enough(trace) && trace->entries)
            *one = (Obligation){.status = OBLIGATION_DISCHARGED, .evidence = EVIDENCE_PROBED};
        else if (is_clause && one->dependence.kind == DEPENDENCE_PRIVATE &&
                 (!one->dependence.name || one->dependence.storage == STORAGE_STACK) &&
                 traced_loop_is_enough(trace))
            g_array_remove_index(part->obligations, i);
    }
    for (guint i = 0; i < trace->obligations->len; i++)
        obligations_add(part->obligations, obligation_at(trace->obligations, i));
}

void loop_add_traced(const LoopModel *model, const TracedLoop *trace, GArray *obligations)
{
    g_autoptr(GArray) own = g_array_copy(model->static_result.obligations);
    add_trace(&(LoopPart){&(LoopEvidence){.model = model, .trace = trace}, .obligations = own});
    for (guint i = 0; i < own->len; i++)
        obligations_add(obligations, obligation_at(own, i));
}

static double trips_of(const LoopEvidence *evidence)
{
    const TracedLoop *trace = evidence->trace;
    double sampled = sampled_entries_trips(evidence->samples, evidence->model);
    bool is_whole = evidence->samples->trip_entries > 0 || !isnan(evidence->model->trips);
    int factor = evidence->model->unrolling.factor;
    if (is_whole || !trace)
        return sampled;
    if (trace->entries)
        return (double)trace->entry_trips / (double)trace->entries * factor;
    return isnan(sampled) && trace->estimated_trips > 0 ? trace->estimated_trips * factor : sampled;
}

static LoopPart part_new(const LoopEvidence *evidence)
{
    LoopPart part = {.evidence = evidence, .obligations = obligations_new(), .trips = NAN};
    if (!evidence->model) {
        obligations_add_open(part.obligations, OBLIGATION_COVERAGE,
                             "it drew too few samples to be worth analysing", 0);
        return part;
    }
    part.trips = trips_of(evidence);
    add_static(&part);
    part.uses_trace = evidence->trace && needs_verdict(&part);
    if (part.uses_trace)
        add_trace(&part);
    return part;
}

Need loop_need(const LoopModel *model, const SampledEntries *samples)
{
    LoopPart part = part_new(&(LoopEvidence){.model = model, .samples = samples});
    Need need = has_open(part.obligations, true)            ? NEEDS_TRACE
                : needs_verdict(&part) || isnan(part.trips) ? NEEDS_VALUES
                                                            : NEEDS_NOTHING;
    g_array_unref(part.obligations);
    return part.trips <= 1 && samples->trip_entries > 0 ? NEEDS_NOTHING : need;
}

static Timing timing_of(const LoopPart *part)
{
    const TracedLoop *trace = part->evidence->trace;
    if (!part->uses_trace || !trace->timed_iterations)
        return part->static_result->timing;
    double count = (double)trace->timed_iterations;
    Timing machine = {trace->critical_cycles / count, trace->recurrence_cycles / count};
    return source_timing(machine, part->evidence->model->unrolling);
}

/* Where a chain could not be measured, it is taken to be the whole iteration. */
static double parallelism_of(const LoopPart *part)
{
    const SampledEntries *samples = part->evidence->samples;
    Verdict verdict = obligations_decide(part->obligations).verdict;
    if (!verdict_is_carried(verdict))
        return verdict == VERDICT_UNKNOWN ? NAN : part->trips;
    if (part->uses_trace && part->evidence->trace->timed_iterations)
        return carried_parallelism(timing_of(part), part->trips);
    if (part->uses_trace || !part->static_result->is_timed)
        return 1;
    return samples->serial_seconds > 0 && samples->classes[ENTRY_CARRIES].count
               ? samples->timed_seconds / samples->serial_seconds
               : carried_parallelism(part->static_result->timing, part->trips);
}

static void add_figures(Finding *finding, const LoopPart *main)
{
    const SampledEntries *samples = main->evidence->samples;
    const TracedLoop *trace = main->evidence->trace;
    const LoopModel *model = main->evidence->model;
    double count = samples->shape_count, trips = main->trips;
    double work = count > 0 ? samples->work / count : model ? model->work : NAN;
    finding->irregular = samples->is_irregular;
    if (trace && trace->iterations) {
        work = (double)trace->instructions / (double)trace->iterations / model->unrolling.factor;
        finding->irregular |= main->uses_trace && trace->shortest > 100 &&
                              trace->longest > UNEVEN_ITERATIONS * trace->shortest &&
                              fabs(samples->imbalance) < 0.1 * count;
    }
    finding->trip_count = trips;
    finding->entry_seconds =
        trips * work / MOST_INSTRUCTIONS_PER_CYCLE / latencies_of_host()->cycles_per_second;
    if (count == 0)
        return;
    finding->entry_bytes =
        samples->bytes_per_trip > 0 ? trips * samples->bytes_per_trip / count : NAN;
    finding->imbalance = samples->imbalance / count;
}

static void add_evidence_counts(Finding *finding, const LoopPart *part)
{
    const SampledEntries *samples = part->evidence->samples;
    const TracedLoop *trace = part->evidence->trace;
    uint64_t clean = clean_count(samples), carrying = samples->classes[ENTRY_CARRIES].count;
    if (finding->verdict == VERDICT_UNKNOWN) {
        if (part->uses_trace && part->evidence->obstacle && !traced_loop_is_enough(trace))
            finding->reason = reason_printf("%s; %s", finding->reason, part->evidence->obstacle);
        return;
    }
    Timing timing = timing_of(part);
    finding->critical_cycles = timing.critical;
    finding->recurrence_cycles = timing.recurrence;
    if (verdict_is_carried(finding->verdict) && part->static_result->chain)
        finding->chain = g_array_copy(part->static_result->chain);
    if (finding->evidence == EVIDENCE_SAMPLED)
        finding->instances = clean + carrying;
    if (finding->evidence == EVIDENCE_SAMPLED && carrying && clean)
        finding->reason =
            reason_printf("%s, in %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " samples",
                          finding->reason, carrying, clean + carrying);
    if (finding->evidence == EVIDENCE_PROBED && trace) {
        finding->instances = trace->windows;
        finding->trials = trace->compared * part->evidence->model->unrolling.factor;
    }
}

/* Whether no entry was seen to start a second iteration. Jump threading wraps such a machine loop
 * around the real one. */
static bool never_repeats(const LoopEvidence *evidence)
{
    const SampledEntries *samples = evidence->samples;
    return samples->single_passes && !samples->trip_entries && !samples->remainder_count &&
           !samples->classes[ENTRY_CARRIES].count &&
           !(evidence->trace && evidence->trace->compared);
}

/* A part's open obligations become one, so that its share of the time is counted once. */
static void add_part(GArray *obligations, const LoopPart *part, double share)
{
    Decision decision = obligations_decide(part->obligations);
    for (guint i = 0; i < part->obligations->len; i++)
        if (obligation_at(part->obligations, i)->status != OBLIGATION_OPEN)
            obligations_add(obligations, obligation_at(part->obligations, i));
    if (decision.verdict == VERDICT_UNKNOWN)
        obligations_add_open(obligations, decision.decisive->kind, decision.decisive->note,
                             fmax(share, G_MINDOUBLE));
}

static int severity_of(const LoopPart *part)
{
    Verdict verdict = obligations_decide(part->obligations).verdict;
    return verdict_is_carried(verdict) ? 2 : verdict == VERDICT_UNKNOWN;
}

Finding loop_conclude(const LoopEvidence *copies, int count)
{
    g_autofree LoopPart *parts = g_new(LoopPart, count);
    g_autoptr(GArray) obligations = obligations_new();
    double seconds = 0, timed_seconds = 0, serial_seconds = 0;
    int used = 0;
    for (int i = 0; i < count; i++) {
        if (never_repeats(&copies[i]))
            continue;
        parts[used++] = part_new(&copies[i]);
        seconds += copies[i].seconds;
    }
    Finding finding = finding_unknown("it did not go round in any sample");
    finding.trip_count = 1;
    if (used == 0)
        return finding;
    const LoopPart *main = parts;
    for (const LoopPart *part = parts; part < parts + used; part++) {
        double own = part->evidence->seconds, parallelism = parallelism_of(part);
        add_part(obligations, part, own / seconds);
        main = own > main->evidence->seconds ? part : main;
        timed_seconds += parallelism > 0 ? own : 0;
        serial_seconds += parallelism > 0 ? own / parallelism : 0;
    }
    add_figures(&finding, main);
    finding.self_parallelism =
        serial_seconds > 0 ? fmin(timed_seconds / serial_seconds, finding.trip_count) : 1;
    finding_decide(&finding, obligations);
    for (const LoopPart *part = parts; part < parts + used && !verdict_is_parallel(finding.verdict);
         part++)
        main = severity_of(part) > severity_of(main) ? part : main;
    add_evidence_counts(&finding, main);
    for (int i = 0; i < used; i++)
        g_array_unref(parts[i].obligations);
    return finding;
}

#include "fuse/tally.h"

#include "fuse/reasons.h"

#include <math.h>

/* The share of judged time that may stay in doubt, since a sample sometimes lacks a value. */
#define TOLERATED_DOUBT 0.1
/* Copies of a loop with less of its time than this, such as remainders, need no verdict. */
#define MINOR_COPY 0.2
#define CAUGHT_SECONDS 1e-18
/* An instance that starts at its sample may miss a distant dependence, but not many in a row. */
enum { FEWEST_PARTIAL_INSTANCES = 3, FLUKE_ODDS = 30, MOST_INSTRUCTIONS_PER_CYCLE = 5 };
/* Enough to meet a kind of entry that takes a hundredth of the time, 19 times in 20. */
enum { ENOUGH_ERRATIC_INSTANCES = 300 };
/* A vector's remainder is shorter than this. A longer distance is often that of the next row. */
enum { MOST_LANES = 16 };

static const char READ_TOO_LATE[] = "it had ended by the time that its memory was read, which may "
                                    "have changed since; record a longer run";
static const char ERRATIC_GAP[] = "it reads and writes one buffer at a distance that differs from "
                                  "entry to entry, and too few were sampled to rule out an overlap";

static const char TOO_SHORT_TO_MEET[] =
    "its code has a dependence that only the shortness of the sampled entries ruled out, and they "
    "may be the remainders of a vectorised loop";

static const char ONLY_SHORT_ENTRIES[] =
    "the compiler left only its shortest entries in a loop, and unrolled the others away";

void tally_clear(Tally *tally)
{
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        finding_clear(&tally->descriptions[outcome]);
    finding_clear(&tally->model.finding);
}

void tally_set_model(Tally *tally, const LoopModel *model)
{
    if (tally->has_model && tally->model.finding.reason == model->finding.reason)
        return;
    finding_clear(&tally->model.finding);
    tally->model = *model;
    tally->model.finding = finding_copy(&model->finding);
    tally->has_model = true;
}

void tally_add_trips(Tally *tally, double trips, bool is_partial, double seconds)
{
    if (!(trips > 0))
        return;
    if (is_partial) {
        tally->remainder_count++;
        tally->remainder_sum += trips;
        tally->remainder_most = fmax(tally->remainder_most, trips);
        return;
    }
    /* Samples fall in long instances more often, in proportion to their length. An entry that a
     * breakpoint caught has no time, and counts only where no sample does. */
    seconds = seconds > 0 ? seconds : CAUGHT_SECONDS * trips;
    tally->trip_seconds += seconds;
    tally->trip_entries += seconds / trips;
}

double tally_trips(const Tally *tally)
{
    if (tally->trip_entries > 0)
        return tally->trip_seconds / tally->trip_entries;
    if (tally->has_model && !isnan(tally->model.trips))
        return tally->model.trips;
    double count = tally->remainder_count;
    if (count == 0)
        return NAN;
    /* What remains is spread evenly up to the trip count. Its maximum is the better estimate,
     * unless the mean shows that the count varies. */
    double from_most = tally->remainder_most + (tally->remainder_most - 1) / count;
    double from_mean = 2 * tally->remainder_sum / count - 1;
    return from_mean < from_most * (0.9 - 1.5 / sqrt(count)) ? from_mean : from_most;
}

void tally_add_shape(Tally *tally, LoopAnalysis *analysis, double trips)
{
    double first = workload_of_iteration(analysis->instance, 0),
           last = workload_of_iteration(analysis->instance, 1);
    tally->is_irregular |= workload_is_irregular(analysis->instance);
    double work =
        tally->is_irregular ? fmax(analysis->inner_work, (first + last) / 2) : (first + last) / 2;
    /* A replay sees further than the tests, so what it measured replaces what they guessed. */
    if (analysis->trials > 0 && !tally->has_replayed_shape)
        tally->shape_count = tally->work = tally->bytes_per_trip = tally->imbalance = 0;
    else if (analysis->trials == 0 && tally->has_replayed_shape)
        return;
    tally->has_replayed_shape = analysis->trials > 0;
    tally->shape_count++;
    tally->work += work / tally->model.unrolling.factor;
    tally->bytes_per_trip += trips > 0 ? workload_bytes(analysis) / trips : 0;
    tally->imbalance += (last - first) / fmax(first + last, 1);
}

void tally_add_ruling(Tally *tally, const Ruling *ruling, double seconds)
{
    Outcome outcome = ruling->assessment.outcome;
    if (outcome != OUTCOME_IN_DOUBT && ruling->is_vacuous)
        return;
    tally->had_clean_replay |= outcome < OUTCOME_IN_DOUBT && ruling->is_replayed;
    tally->weights[outcome] += ruling->lacks_values ? 0 : seconds;
    tally->instances[outcome]++;
    tally->shaky_conflicts += outcome == OUTCOME_CARRIES && ruling->is_shaky;
    tally->has_unsafe_doubt |= ruling->is_unsafe_doubt;
    if (outcome != OUTCOME_IN_DOUBT && !isnan(ruling->assessment.self_parallelism))
        tally->serial_seconds += seconds / fmax(ruling->assessment.self_parallelism, 1);
    tally->whole_instances += outcome < OUTCOME_IN_DOUBT && !ruling->is_partial;
}

bool tally_wants_description(const Tally *tally, const Ruling *ruling)
{
    Outcome outcome = ruling->assessment.outcome;
    return !tally->descriptions[outcome].reason || ruling->evidence > tally->evidence[outcome];
}

void tally_describe(Tally *tally, const Ruling *ruling, Finding description)
{
    Outcome outcome = ruling->assessment.outcome;
    finding_clear(&tally->descriptions[outcome]);
    tally->descriptions[outcome] = description;
    tally->assessments[outcome] = ruling->assessment;
    tally->evidence[outcome] = ruling->evidence;
}

typedef struct {
    Outcome outcome;
    const Finding *description; /* NULL where nothing was looked at */
    Assessment assessment;
    Evidence evidence;
    const char *doubt; /* a reason that outranks the description's, or NULL */
} Conclusion;

/* Where a compiler has unrolled the vector body away, the remainder is the only loop left. */
static bool has_near_dependence(const Finding *from_code)
{
    for (guint i = 0; i < finding_dependence_count(from_code); i++) {
        const Dependence *dependence = finding_dependence(from_code, i);
        if (dependence->kind <= DEPENDENCE_OUTPUT && dependence->distance > 1 &&
            dependence->distance <= MOST_LANES)
            return true;
    }
    return false;
}

static Conclusion conclusion_of(const Tally *tally)
{
    const double *weights = tally->weights;
    double clean = weights[OUTCOME_INDEPENDENT] + weights[OUTCOME_REDUCES];
    Outcome proved = tally->has_model ? tally->model.assessment.outcome : OUTCOME_IN_DOUBT, outcome;
    const char *doubt = tally->was_read_too_late ? READ_TOO_LATE : NULL;
    Conclusion from_code = {proved, tally->has_model ? &tally->model.finding : NULL,
                            tally->model.assessment,
                            proved == OUTCOME_IN_DOUBT ? EVIDENCE_NONE : EVIDENCE_PROVED, doubt};
    uint64_t clean_instances =
        tally->instances[OUTCOME_INDEPENDENT] + tally->instances[OUTCOME_REDUCES];
    /* Values from two moments can make up a conflict, but seldom twice. */
    bool is_fluke = tally->instances[OUTCOME_CARRIES] == 1 && tally->shaky_conflicts == 1 &&
                    clean_instances >= FLUKE_ODDS;
    double doubtful =
        weights[OUTCOME_IN_DOUBT] + (tally->had_clean_replay ? 0 : tally->unheard_seconds);
    if (tally->instances[OUTCOME_CARRIES] && !is_fluke)
        outcome = OUTCOME_CARRIES;
    else if (clean > 0 && !tally->has_unsafe_doubt && doubtful <= TOLERATED_DOUBT * clean &&
             (tally->whole_instances || clean_instances >= FEWEST_PARTIAL_INSTANCES))
        outcome = tally->instances[OUTCOME_REDUCES] ? OUTCOME_REDUCES : OUTCOME_INDEPENDENT;
    /* The code alone finds dependences on paths that a run may never take. */
    else if (proved == OUTCOME_CARRIES && (clean_instances || doubt))
        return (Conclusion){.outcome = OUTCOME_IN_DOUBT, .doubt = doubt};
    else if (proved != OUTCOME_IN_DOUBT || !tally->instances[OUTCOME_IN_DOUBT])
        return from_code;
    else
        outcome = OUTCOME_IN_DOUBT;
    Conclusion conclusion = {outcome, &tally->descriptions[outcome], tally->assessments[outcome],
                             tally->evidence[outcome], doubt};
    if (outcome < OUTCOME_IN_DOUBT && proved >= OUTCOME_IN_DOUBT &&
        clean_instances < ENOUGH_ERRATIC_INSTANCES && gap_record_is_erratic(&tally->gaps))
        return (Conclusion){.outcome = OUTCOME_IN_DOUBT, .doubt = ERRATIC_GAP};
    if (outcome < OUTCOME_IN_DOUBT && has_near_dependence(&tally->model.finding))
        return (Conclusion){.outcome = OUTCOME_IN_DOUBT, .doubt = TOO_SHORT_TO_MEET};
    if (outcome == OUTCOME_IN_DOUBT)
        conclusion.evidence = EVIDENCE_NONE;
    else if (outcome == proved && (outcome != OUTCOME_CARRIES || clean == 0))
        conclusion.evidence = EVIDENCE_PROVED;
    return conclusion;
}

static double combined_parallelism(const Tally *const *tallies, int count)
{
    double seconds = 0, serial_seconds = 0;
    for (int i = 0; i < count; i++) {
        const Tally *tally = tallies[i];
        double judged = tally->weights[OUTCOME_INDEPENDENT] + tally->weights[OUTCOME_REDUCES] +
                        tally->weights[OUTCOME_CARRIES];
        Conclusion conclusion = conclusion_of(tally);
        if (judged > 0)
            serial_seconds += tally->seconds * tally->serial_seconds / judged;
        else if (conclusion.outcome == OUTCOME_CARRIES)
            serial_seconds += tally->seconds / conclusion.assessment.self_parallelism;
        else
            continue;
        seconds += tally->seconds;
    }
    return serial_seconds > 0 ? seconds / serial_seconds : 1;
}

static void add_figures(Finding *finding, const Tally *main)
{
    double trips = tally_trips(main), count = main->shape_count;
    double work = count > 0 ? main->work / count : main->has_model ? main->model.work : NAN;
    finding->trip_count = trips;
    finding->entry_seconds =
        trips * work / MOST_INSTRUCTIONS_PER_CYCLE / latencies_of_host()->cycles_per_second;
    finding->irregular = main->is_irregular;
    if (count == 0)
        return;
    finding->entry_bytes = main->bytes_per_trip > 0 ? trips * main->bytes_per_trip / count : NAN;
    finding->imbalance = main->imbalance / count;
}

static void add_grounds(Finding *finding, const Tally *tally, Outcome outcome)
{
    uint64_t clean = tally->instances[OUTCOME_INDEPENDENT] + tally->instances[OUTCOME_REDUCES];
    if (finding->evidence < EVIDENCE_SAMPLED)
        return;
    finding->instances = clean + tally->instances[OUTCOME_CARRIES];
    finding->trials = finding->evidence == EVIDENCE_PROBED ? tally->trials : 0;
    if (outcome == OUTCOME_CARRIES && clean > 0)
        finding->reason =
            reason_printf("%s, in %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " samples",
                          finding->reason, finding->instances - clean, finding->instances);
    if (outcome == OUTCOME_CARRIES || finding->trials == 0)
        return;
    /* No conflict in n trials makes a rate above 3/n unlikely, at 95% confidence. */
    finding->reason =
        tally->is_watched
            ? reason_printf("%s (%" G_GUINT64_FORMAT
                            " trials of each doubtful access; a conflict in under "
                            "%.2g%% of its executions could have escaped)",
                            finding->reason, finding->trials, 300 / (double)finding->trials)
        : tally->has_partial_trials
            ? reason_printf("%s (%" G_GUINT64_FORMAT
                            " trials; a conflict in under %.2g%% of iterations could have escaped)",
                            finding->reason, finding->trials, 300 / (double)finding->trials)
            : reason_printf(
                  "%s (no conflict can escape in the entries checked, which had %" G_GUINT64_FORMAT
                  " iterations)",
                  finding->reason, finding->trials);
}

static bool never_repeats(const Tally *tally)
{
    return tally->single_passes && !tally->trip_entries && !tally->remainder_count &&
           !tally->instances[OUTCOME_CARRIES];
}

static bool runs_only_leftovers(const Tally *tally)
{
    return tally->model.has_straight_copy && tally->model.unrolling.factor == 1 &&
           tally_trips(tally) < MOST_LANES;
}

Finding tally_conclude(const Tally *const *copies, int copy_count)
{
    g_autofree const Tally **tallies = g_new(const Tally *, copy_count);
    int count = 0;
    for (int i = 0; i < copy_count; i++)
        if (!never_repeats(copies[i]))
            tallies[count++] = copies[i];
    if (count == 0) {
        Finding finding = finding_unknown("it did not go round in any sample");
        finding.trip_count = 1;
        return finding;
    }
    const Tally *main = tallies[0], *decisive = NULL;
    double seconds = 0;
    for (int i = 0; i < count; i++) {
        seconds += tallies[i]->seconds;
        main = tallies[i]->seconds > main->seconds ? tallies[i] : main;
    }
    Conclusion worst = conclusion_of(decisive = main);
    for (int i = 0; i < count; i++) {
        Conclusion conclusion = conclusion_of(tallies[i]);
        bool is_minor = conclusion.outcome == OUTCOME_IN_DOUBT &&
                        tallies[i]->seconds < MINOR_COPY * seconds && !tallies[i]->has_unsafe_doubt;
        if (conclusion.outcome > worst.outcome && !is_minor)
            worst = conclusion, decisive = tallies[i];
    }
    if (worst.outcome < OUTCOME_IN_DOUBT && worst.evidence != EVIDENCE_PROVED &&
        runs_only_leftovers(main))
        worst = (Conclusion){.outcome = OUTCOME_IN_DOUBT, .doubt = ONLY_SHORT_ENTRIES};
    Finding finding = worst.description
                          ? finding_copy(worst.description)
                          : finding_unknown("it drew too few samples to be worth analysing");
    finding.evidence = worst.evidence;
    add_figures(&finding, main);
    if (worst.outcome == OUTCOME_IN_DOUBT && worst.doubt)
        finding.reason = g_intern_string(worst.doubt);
    else if (worst.outcome == OUTCOME_IN_DOUBT && decisive->unheard_seconds > 0 &&
             !decisive->instances[OUTCOME_IN_DOUBT])
        finding.reason = reason_printf(
            "%s; the run ended before its turn came, so record a longer one", finding.reason);
    if (worst.outcome == OUTCOME_IN_DOUBT)
        return finding;
    finding.critical_cycles = worst.assessment.timing.critical;
    finding.recurrence_cycles = worst.assessment.timing.recurrence;
    if (worst.outcome == OUTCOME_CARRIES) {
        finding.self_parallelism =
            fmax(fmin(combined_parallelism(tallies, count), finding.trip_count), 1);
        finding.verdict =
            finding.self_parallelism < DOACROSS_PARALLELISM ? VERDICT_SERIAL : VERDICT_DOACROSS;
    } else {
        finding.self_parallelism = finding.trip_count;
        finding.verdict = worst.outcome == OUTCOME_REDUCES ? VERDICT_REDUCTION : VERDICT_DOALL;
    }
    add_grounds(&finding, decisive, worst.outcome);
    return finding;
}

/* The one place where obligations become a verdict. It is a pure function of them. */
#include "profile/decide.h"

#include <math.h>

/* How much of a region's time may stay unexamined: a remainder loop, or a brief caller. It is like
 * the time that no sample fell in, and `verify` leaves none. */
static const double UNSEEN_SHARE = 0.05;

enum { MAX_LISTED_WITNESSES = 48, MAX_LISTED_NOTES = 2 };

static int strength_of(Evidence evidence)
{
    static const int strengths[] = {[EVIDENCE_PROBED] = 1,
                                    [EVIDENCE_SAMPLED] = 2,
                                    [EVIDENCE_VERIFIED] = 3,
                                    [EVIDENCE_PROVED] = 4};
    return strengths[evidence];
}

/* True dependences come first, since the first is given as the reason. */
static bool is_better_witness(const Obligation *witness, const Obligation *other)
{
    if (!other || witness->evidence != other->evidence)
        return !other || strength_of(witness->evidence) > strength_of(other->evidence);
    return witness->dependence.kind < other->dependence.kind;
}

Decision decide(const Obligation *obligations, size_t count, bool is_function,
                double carried_parallelism)
{
    const Obligation *witness = NULL, *open = NULL;
    Evidence weakest = EVIDENCE_PROVED;
    double unseen = 0, largest = 0;
    bool reduces = false, has_evidence = false;
    for (const Obligation *one = obligations; one < obligations + count; one++) {
        if (one->status == OBLIGATION_REFUTED && is_better_witness(one, witness)) {
            witness = one;
        } else if (one->status == OBLIGATION_OPEN) {
            double share = one->share > 0 ? one->share : 1;
            open = share > largest ? one : open;
            largest = fmax(largest, share);
            unseen += share;
        } else if (one->status == OBLIGATION_DISCHARGED) {
            weakest = strength_of(one->evidence) < strength_of(weakest) ? one->evidence : weakest;
            reduces |= one->has_dependence && one->dependence.kind == DEPENDENCE_REDUCTION;
            has_evidence = true;
        }
    }
    if (witness && is_function)
        return (Decision){VERDICT_UNKNOWN, EVIDENCE_NONE, witness};
    if (witness)
        return (Decision){carried_parallelism >= DOACROSS_PARALLELISM ? VERDICT_DOACROSS
                                                                      : VERDICT_SERIAL,
                          witness->evidence, witness};
    if (unseen >= UNSEEN_SHARE || !has_evidence)
        return (Decision){VERDICT_UNKNOWN, EVIDENCE_NONE, open};
    return (Decision){is_function ? VERDICT_TASKS
                      : reduces   ? VERDICT_REDUCTION
                                  : VERDICT_DOALL,
                      weakest, NULL};
}

Obligation obligation_of_finding(const Finding *finding, double share)
{
    const Dependence *blocker = finding_first_blocker(finding);
    Obligation obligation = {.evidence = finding->evidence, .note = finding->reason};
    if (finding->verdict == VERDICT_UNKNOWN) {
        obligation.share = blocker                     ? 1
                           : finding_is_blank(finding) ? G_MINDOUBLE
                                                       : fmax(share, G_MINDOUBLE);
        return obligation;
    }
    obligation.status =
        verdict_is_carried(finding->verdict) ? OBLIGATION_REFUTED : OBLIGATION_DISCHARGED;
    obligation.has_dependence = finding->verdict == VERDICT_REDUCTION;
    obligation.dependence.kind = obligation.has_dependence ? DEPENDENCE_REDUCTION : DEPENDENCE_FLOW;
    return obligation;
}

static bool says_the_same(const Obligation *known, const Obligation *added)
{
    const Dependence *left = &known->dependence, *right = &added->dependence;
    if (known->status != added->status || known->has_dependence != added->has_dependence ||
        known->call != added->call)
        return false;
    if (!added->has_dependence)
        return known->kind == added->kind && known->note == added->note &&
               known->evidence == added->evidence && !added->share;
    return left->kind == right->kind && left->name == right->name &&
           left->reduction == right->reduction && left->storage == right->storage &&
           left->source.line == right->source.line && left->sink.line == right->sink.line &&
           known->is_provisional == added->is_provisional &&
           (dependence_blocks(right) || right->name || left->source.column == right->source.column);
}

void obligations_add(GArray *obligations, const Obligation *added)
{
    guint witnesses = 0;
    for (guint i = 0; i < obligations->len; i++) {
        Obligation *known = obligation_at(obligations, i);
        witnesses += known->status == OBLIGATION_REFUTED;
        if (!says_the_same(known, added))
            continue;
        Dependence *dependence = &known->dependence;
        dependence->bytes = MAX(dependence->bytes, added->dependence.bytes);
        dependence->is_array |= added->dependence.is_array;
        dependence->needs_first_value |= added->dependence.needs_first_value;
        dependence->distance = fmin(dependence->distance, added->dependence.distance);
        bool is_weaker = strength_of(added->evidence) < strength_of(known->evidence);
        if (is_weaker == (known->status == OBLIGATION_DISCHARGED))
            known->evidence = added->evidence;
        return;
    }
    if (added->status != OBLIGATION_REFUTED || witnesses < MAX_LISTED_WITNESSES)
        g_array_append_val(obligations, *added);
    else
        obligations_add_open(obligations, OBLIGATION_MEMORY, "it shares too much to list", 0);
}

void obligations_add_open(GArray *obligations, ObligationKind kind, const char *note, double share)
{
    obligations_add(obligations,
                    &(Obligation){.kind = kind, .note = g_intern_string(note), .share = share});
}

static bool has_certain_reduction(const GArray *obligations)
{
    for (guint i = 0; i < obligations->len; i++) {
        const Obligation *one = obligation_at(obligations, i);
        if (one->has_dependence && one->dependence.kind == DEPENDENCE_REDUCTION &&
            !one->is_provisional)
            return true;
    }
    return false;
}

static const char *reason_for_parallel(const Finding *finding, const GArray *obligations)
{
    const Dependence *reduction = NULL, *scratch = NULL;
    for (guint i = finding_dependence_count(finding); i-- > 0;) {
        const Dependence *dependence = finding_dependence(finding, i);
        *(dependence->kind == DEPENDENCE_REDUCTION ? &reduction : &scratch) = dependence;
    }
    g_autoptr(GString) text = g_string_new("iterations are independent");
    if (reduction)
        g_string_printf(text, "iterations share %s the %s in %s",
                        has_certain_reduction(obligations) ? "only" : "at most",
                        reduction->reduction ? reduction_name(reduction->reduction) : "total",
                        reason_quoted(reduction->name, reason_line(reduction->source)));
    else if (scratch)
        g_string_append_printf(
            text, " once %s is private",
            reason_quoted(scratch->name,
                          reason_printf("the scratch memory of %s", reason_line(scratch->source))));
    guint notes = 0;
    for (guint i = 0; i < obligations->len; i++) {
        const Obligation *one = obligation_at(obligations, i);
        if (one->status == OBLIGATION_DISCHARGED && one->note && !strstr(text->str, one->note) &&
            notes++ < MAX_LISTED_NOTES)
            g_string_append_printf(text, "; %s", one->note);
    }
    if (notes > MAX_LISTED_NOTES)
        g_string_append_printf(text, "; and %u more of the kind", notes - MAX_LISTED_NOTES);
    return g_intern_string(text->str);
}

void finding_decide(Finding *finding, const GArray *obligations)
{
    Decision decision =
        decide(obligation_at(obligations, 0), obligations->len, false, finding->self_parallelism);
    finding->verdict = decision.verdict;
    finding->evidence = decision.evidence;
    g_clear_pointer(&finding->dependences, g_array_unref);
    if (decision.decisive && decision.decisive->status == OBLIGATION_REFUTED)
        finding_add_dependence(finding, &decision.decisive->dependence);
    for (DependenceKind kind = DEPENDENCE_FLOW; kind <= DEPENDENCE_PRIVATE; kind++) {
        for (guint i = 0; i < obligations->len; i++) {
            const Obligation *one = obligation_at(obligations, i);
            if (one != decision.decisive && one->status != OBLIGATION_OPEN && one->has_dependence &&
                one->dependence.kind == kind)
                finding_add_dependence(finding, &one->dependence);
        }
    }
    if (verdict_is_carried(decision.verdict)) {
        finding->self_parallelism = fmax(finding->self_parallelism, 1);
        finding->reason = reason_for_witness(&decision.decisive->dependence);
        return;
    }
    bool is_parallel = verdict_is_parallel(decision.verdict);
    finding->self_parallelism = is_parallel ? finding->trip_count : NAN;
    finding->reason = is_parallel         ? reason_for_parallel(finding, obligations)
                      : decision.decisive ? decision.decisive->note
                                          : NULL;
}

bool obligations_have_provisional(const GArray *obligations)
{
    for (guint i = 0; i < obligations->len; i++)
        if (obligation_at(obligations, i)->is_provisional)
            return true;
    return false;
}

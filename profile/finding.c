/* Construction and naming of findings. */
#include "profile/finding.h"

#include <math.h>

Finding finding_unknown(const char *reason)
{
    return (Finding){
        .reason = g_intern_string(reason),
        .self_parallelism = NAN,
        .trip_count = NAN,
        .critical_cycles = NAN,
        .recurrence_cycles = NAN,
        .entry_seconds = NAN,
        .entry_bytes = NAN,
        .imbalance = NAN,
    };
}

static GArray *copy_array(GArray *array)
{
    return array ? g_array_copy(array) : NULL;
}

Finding finding_copy(const Finding *finding)
{
    Finding copy = *finding;
    copy.dependences = copy_array(finding->dependences);
    copy.chain = copy_array(finding->chain);
    copy.tasks = copy_array(finding->tasks);
    return copy;
}

void finding_clear(Finding *finding)
{
    g_clear_pointer(&finding->dependences, g_array_unref);
    g_clear_pointer(&finding->chain, g_array_unref);
    g_clear_pointer(&finding->tasks, g_array_unref);
}

bool finding_is_blank(const Finding *finding)
{
    return finding->verdict == VERDICT_UNKNOWN && !finding->reason && isnan(finding->trip_count) &&
           isnan(finding->self_parallelism);
}

guint finding_dependence_count(const Finding *finding)
{
    return finding->dependences ? finding->dependences->len : 0;
}

const Dependence *finding_dependence(const Finding *finding, guint index)
{
    return &g_array_index(finding->dependences, Dependence, index);
}

void finding_add_dependence(Finding *finding, const Dependence *dependence)
{
    if (!finding->dependences)
        finding->dependences = g_array_new(FALSE, FALSE, sizeof(Dependence));
    g_array_append_vals(finding->dependences, dependence, 1);
}

bool verdict_is_parallel(Verdict verdict)
{
    return verdict == VERDICT_DOALL || verdict == VERDICT_REDUCTION;
}

bool verdict_is_carried(Verdict verdict)
{
    return verdict == VERDICT_DOACROSS || verdict == VERDICT_SERIAL;
}

bool evidence_is_certain(Evidence evidence)
{
    return evidence == EVIDENCE_PROVED || evidence == EVIDENCE_VERIFIED;
}

bool dependence_blocks(const Dependence *dependence)
{
    return dependence->kind != DEPENDENCE_REDUCTION && dependence->kind != DEPENDENCE_PRIVATE;
}

const Dependence *finding_first_blocker(const Finding *finding)
{
    for (guint i = 0; i < finding_dependence_count(finding); i++)
        if (dependence_blocks(finding_dependence(finding, i)))
            return finding_dependence(finding, i);
    return NULL;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_UNKNOWN] = "unknown",     [VERDICT_DOALL] = "doall",
        [VERDICT_REDUCTION] = "reduction", [VERDICT_DOACROSS] = "doacross",
        [VERDICT_SERIAL] = "serial",       [VERDICT_TASKS] = "tasks",
    };
    return names[verdict];
}

const char *evidence_name(Evidence evidence)
{
    static const char *const names[] = {
        [EVIDENCE_NONE] = NULL,           [EVIDENCE_PROVED] = "proved",
        [EVIDENCE_SAMPLED] = "sampled",   [EVIDENCE_PROBED] = "probed",
        [EVIDENCE_VERIFIED] = "verified",
    };
    return names[evidence];
}

const char *dependence_kind_name(DependenceKind kind)
{
    static const char *const names[] = {
        [DEPENDENCE_FLOW] = "flow",       [DEPENDENCE_ANTI] = "anti",
        [DEPENDENCE_OUTPUT] = "output",   [DEPENDENCE_EXIT] = "exit",
        [DEPENDENCE_STATE] = "state",     [DEPENDENCE_REDUCTION] = "reduction",
        [DEPENDENCE_PRIVATE] = "private",
    };
    return names[kind];
}

const char *storage_name(Storage storage)
{
    static const char *const names[] = {
        [STORAGE_REGISTER] = "scalar",
        [STORAGE_STACK] = "stack",
        [STORAGE_GLOBAL] = "global",
        [STORAGE_HEAP] = "heap",
    };
    return names[storage];
}

const char *reduction_name(ReductionKind reduction)
{
    static const char *const names[] = {
        [REDUCTION_NONE] = NULL, [REDUCTION_SUM] = "sum", [REDUCTION_PRODUCT] = "product",
        [REDUCTION_MIN] = "min", [REDUCTION_MAX] = "max", [REDUCTION_AND] = "and",
        [REDUCTION_OR] = "or",   [REDUCTION_XOR] = "xor",
    };
    return names[reduction];
}

/* Takes the pairs of calls that a trace compared back to the source's lines. A compiler inlines a
 * recursion into itself, so only two calls of one inlined copy are a pair in the source. */
#include "fuse/verdict/conclusion.h"

#include "fuse/source/source_place.h"

#include <math.h>

enum { FEWEST_PAIRS = 2 };
static const double LEAST_PARALLELISM = 1.1, LEAST_INSTRUCTION_SECONDS = 1e-10;

typedef struct {
    Task first, second;
    TracedPair seen;
} SourcePair;

/* Where there is no debug information, a call's address stands for its line. */
static Task task_at(const Cfg *cfg, uint64_t call, const SourceFrame *frames, size_t count)
{
    int block = cfg_block_at(cfg, call, NULL);
    const char *callee = block < 0 ? NULL : source_name_of(cfg->blocks[block].callee.name);
    return (Task){callee ? callee : g_intern_static_string("a function"),
                  count ? frames[count - 1].line : 0, .share = NAN};
}

static void add_pair(GArray *pairs, const Cfg *cfg, const TracedPair *seen)
{
    size_t first_count, second_count;
    const SourceFrame *first = debug_frames(cfg->binary, seen->first, &first_count),
                      *second = debug_frames(cfg->binary, seen->second, &second_count);
    if (first_count != second_count ||
        (first_count && first[first_count - 1].instance != second[first_count - 1].instance))
        return;
    SourcePair added = {task_at(cfg, seen->first, first, first_count),
                        task_at(cfg, seen->second, second, second_count), *seen};
    if (added.second.line < added.first.line)
        return;
    for (guint i = 0; added.first.line && i < pairs->len; i++) {
        SourcePair *known = &g_array_index(pairs, SourcePair, i);
        if (known->first.line != added.first.line || known->second.line != added.second.line ||
            known->first.callee != added.first.callee ||
            known->second.callee != added.second.callee)
            continue;
        if (!known->seen.dependent)
            known->seen.witness = seen->witness;
        if (!known->seen.has_reuse)
            known->seen.reuse = seen->reuse;
        known->seen.has_reuse |= seen->has_reuse;
        known->seen.independent += seen->independent;
        known->seen.dependent += seen->dependent;
        return;
    }
    g_array_append_val(pairs, added);
}

static int compare_lines(const void *first, const void *second)
{
    const SourcePair *left = first, *right = second;
    return left->first.line != right->first.line ? left->first.line - right->first.line
                                                 : left->second.line - right->second.line;
}

static const char *reason_against(const SourcePair *pair)
{
    const Dependence *witness = &pair->seen.witness;
    const char *call = reason_printf("the call at line %d", pair->first.line);
    const char *what = reason_quoted(witness->name, "memory");
    if (witness->kind == DEPENDENCE_STATE)
        return reason_printf("its recursive calls use %s, which must run in order", what);
    if (witness->storage == STORAGE_REGISTER)
        return reason_printf("the next call needs the result of %s", call);
    return reason_printf(
        "%s %s %s in %s, and %s %s it before the next call ends", reason_line(witness->source),
        witness->kind == DEPENDENCE_ANTI ? "reads" : "writes", what, call,
        reason_line(witness->sink), witness->kind == DEPENDENCE_FLOW ? "reads" : "overwrites");
}

/* The first run of calls of which each is independent of the next. */
static void list_tasks(const GArray *pairs, Finding *finding, GArray *obligations)
{
    const SourcePair *last = NULL;
    for (guint i = 0; i < pairs->len; i++) {
        const SourcePair *pair = &g_array_index(pairs, SourcePair, i);
        if (pair->seen.dependent || pair->seen.independent < FEWEST_PAIRS ||
            (last && pair->first.line != last->second.line))
            continue;
        if (!last)
            finding->tasks =
                g_array_append_val(g_array_new(false, false, sizeof(Task)), pair->first);
        if (pair->seen.first != pair->seen.second)
            g_array_append_val(finding->tasks, pair->second);
        if (pair->seen.has_reuse) {
            Dependence reuse = pair->seen.reuse;
            reuse.kind = DEPENDENCE_PRIVATE;
            reuse.source = reuse.sink;
            finding_add_dependence(finding, &reuse);
        }
        finding->trials += pair->seen.independent;
        obligations_add(obligations, &(Obligation){.status = OBLIGATION_DISCHARGED,
                                                   .evidence = EVIDENCE_PROBED});
        last = pair;
    }
}

Finding recursion_conclude(const TracedLoop *trace, const char *obstacle)
{
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(SourcePair));
    g_autoptr(GArray) obligations = obligations_new();
    for (guint i = 0; i < trace->pairs->len; i++)
        add_pair(pairs, trace->cfg, &g_array_index(trace->pairs, TracedPair, i));
    g_array_sort(pairs, compare_lines);
    Finding finding = finding_unknown(NULL);
    list_tasks(pairs, &finding, obligations);
    double parallelism = (double)trace->work / (double)MAX(trace->span, 1);
    for (guint i = 0; !finding.tasks && i < pairs->len; i++) {
        const SourcePair *pair = &g_array_index(pairs, SourcePair, i);
        if (pair->seen.dependent)
            obligations_add(obligations, &(Obligation){.status = OBLIGATION_REFUTED,
                                                       .evidence = EVIDENCE_PROBED,
                                                       .note = reason_against(pair)});
    }
    if (finding.tasks && parallelism < LEAST_PARALLELISM)
        obligations_add_open(
            obligations, OBLIGATION_COVERAGE,
            "its recursive calls are independent, but one does nearly all the work", 0);
    if (trace->windows == 0)
        obligations_add_open(obligations, OBLIGATION_CALL,
                             reason_printf("no two of its calls were compared; %s", obstacle), 0);
    Decision decision = decide(obligation_at(obligations, 0), obligations->len, true, 1);
    if (decision.verdict != VERDICT_TASKS) {
        finding_clear(&finding);
        return finding_unknown(decision.decisive ? decision.decisive->note : NULL);
    }
    finding.verdict = decision.verdict;
    finding.evidence = decision.evidence;
    finding.reason = g_intern_static_string(
        "in the calls that were traced, none wrote what the next used or needed its result");
    finding.self_parallelism = parallelism;
    finding.entry_seconds = (double)trace->work * LEAST_INSTRUCTION_SECONDS;
    finding.instances = trace->windows;
    return finding;
}

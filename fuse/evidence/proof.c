/* Runs the static tests on every copy of a source loop in the binary. A copy that they do not
 * settle, or that there is no time for, lowers the evidence to `sampled`. */
#include "fuse/evidence/proof.h"

#include "fuse/evidence/parts.h"
#include "sampler/thread_clock.h"

static const double ALLOWED_SECONDS = 0.25;

struct Prover {
    CfgCache *cfgs;
    ModelCache *models;
    SourceCache *sources;
    GHashTable *doubts; /* Site -> why its proof may not hold, or NULL */
    double seconds;
};

Prover *prover_new(CfgCache *cfgs, ModelCache *models)
{
    Prover prover = {cfgs, models, source_cache_new(), g_hash_table_new(NULL, NULL), 0};
    return g_memdup2(&prover, sizeof prover);
}

void prover_free(Prover *prover)
{
    source_cache_free(prover->sources);
    g_hash_table_unref(prover->doubts);
    g_free(prover);
}

static const char *find_doubt(Prover *prover, Binary *binary, const Site *site,
                              const Finding *finding)
{
    static const char too_many[] = "there was no time to look for other copies of it";
    double deadline = own_seconds() + ALLOWED_SECONDS - prover->seconds;
    g_autoptr(GArray) copies =
        loop_copies_find(prover->cfgs, prover->sources, binary, site, deadline);
    for (guint i = 0; copies && i < copies->len; i++) {
        const LoopCopy *copy = &g_array_index(copies, LoopCopy, i);
        if (copy->loop == NO_LOOP)
            return "the compiler has left no loop in another copy of it";
        if (own_seconds() > deadline)
            return too_many;
        model_cache_trim(prover->models);
        FunctionModel *function = model_cache_get(prover->models, copy->cfg, NULL, 0);
        const LoopModel *model = model_loop(function, copy->loop, &copy->statement);
        const GArray *from_code = model->static_result.obligations;
        if (model->recurses)
            return "the code alone does not show how deep its recursion goes";
        g_autoptr(Parts) parts = parts_find(model_graph(function), model, copy, copies);
        if (parts && !parts->is_remainder)
            return "the compiler has cut it into parts, which the code alone does not compare";
        Verdict verdict = obligations_decide(from_code).verdict;
        if (!obligations_confirm(from_code, finding) ||
            (verdict == VERDICT_REDUCTION && finding->verdict == VERDICT_DOALL))
            return "the code alone does not settle every copy of it";
    }
    return copies ? NULL : too_many;
}

void prover_check(Prover *prover, Binary *binary, const Site *site, Finding *finding)
{
    if (finding->evidence != EVIDENCE_PROVED || finding->verdict == VERDICT_SERIAL)
        return;
    void *doubt;
    if (!g_hash_table_lookup_extended(prover->doubts, site, NULL, &doubt)) {
        double start = own_seconds();
        doubt = (void *)find_doubt(prover, binary, site, finding);
        prover->seconds += own_seconds() - start;
        g_hash_table_insert(prover->doubts, (void *)site, doubt);
    }
    if (!doubt)
        return;
    Obligation sampled = obligation_of_finding(finding, 1);
    sampled.evidence = EVIDENCE_SAMPLED;
    finding->evidence = decide(&sampled, 1, false, finding->self_parallelism).evidence;
    if (verdict_is_parallel(finding->verdict))
        finding->reason = reason_printf("%s; %s", finding->reason, (const char *)doubt);
}

/* The one function that gives verdicts. */
#include "profile/decide.h"
#include "profile/merge.h"
#include "tests/support/harness.h"

#include <math.h>

#define DISCHARGED(by)                                             \
    {                                                              \
        .status = OBLIGATION_DISCHARGED, .evidence = EVIDENCE_##by \
    }
#define WITH(status_, by, kind_)                                                           \
    {                                                                                      \
        .status = OBLIGATION_##status_, .evidence = EVIDENCE_##by, .has_dependence = true, \
        .dependence = {                                                                    \
            .kind = DEPENDENCE_##kind_                                                     \
        }                                                                                  \
    }
#define OPEN(part)                         \
    {                                      \
        .note = "missing", .share = (part) \
    }

static const struct {
    Obligation obligations[3];
    size_t count;
    double parallelism;
    Verdict verdict;
    Evidence evidence;
} decisions[] = {
    {{OPEN(0)}, 0, 1, VERDICT_UNKNOWN, EVIDENCE_NONE},
    {{DISCHARGED(PROVED)}, 1, 1, VERDICT_DOALL, EVIDENCE_PROVED},
    {{DISCHARGED(PROVED), DISCHARGED(PROBED), DISCHARGED(SAMPLED)},
     3,
     1,
     VERDICT_DOALL,
     EVIDENCE_PROBED},
    {{DISCHARGED(VERIFIED), DISCHARGED(PROVED)}, 2, 1, VERDICT_DOALL, EVIDENCE_VERIFIED},
    {{WITH(DISCHARGED, PROVED, PRIVATE)}, 1, 1, VERDICT_DOALL, EVIDENCE_PROVED},
    {{WITH(DISCHARGED, SAMPLED, REDUCTION)}, 1, 1, VERDICT_REDUCTION, EVIDENCE_SAMPLED},
    /* "May write" is no witness. */
    {{DISCHARGED(PROVED), WITH(OPEN, NONE, FLOW)}, 2, 1, VERDICT_UNKNOWN, EVIDENCE_NONE},
    {{DISCHARGED(VERIFIED), WITH(REFUTED, PROBED, FLOW), OPEN(0)},
     3,
     4.9,
     VERDICT_SERIAL,
     EVIDENCE_PROBED},
    {{WITH(REFUTED, PROBED, FLOW), WITH(REFUTED, PROVED, ANTI)},
     2,
     5,
     VERDICT_DOACROSS,
     EVIDENCE_PROVED},
    {{WITH(REFUTED, SAMPLED, EXIT)}, 1, NAN, VERDICT_SERIAL, EVIDENCE_SAMPLED},
    {{DISCHARGED(SAMPLED), OPEN(0.03)}, 2, 1, VERDICT_DOALL, EVIDENCE_SAMPLED},
    {{DISCHARGED(SAMPLED), OPEN(0.03), OPEN(0.03)}, 3, 1, VERDICT_UNKNOWN, EVIDENCE_NONE},
    {{OPEN(0.01)}, 1, 1, VERDICT_UNKNOWN, EVIDENCE_NONE},
};

START_TEST(obligations_give_their_verdict_in_any_order)
{
    Obligation turned[3];
    size_t count = decisions[_i].count;
    for (size_t turn = 0; turn < MAX(count, 1); turn++) {
        for (size_t i = 0; i < count; i++)
            turned[i] = decisions[_i].obligations[(i + turn) % count];
        Decision decision = decide(turned, count, false, decisions[_i].parallelism);
        ck_assert_int_eq(decision.verdict, decisions[_i].verdict);
        ck_assert_int_eq(decision.evidence, decisions[_i].evidence);
    }
}
END_TEST

START_TEST(an_obligation_starts_open)
{
    const Obligation both[] = {DISCHARGED(PROVED), {0}};
    ck_assert_ptr_eq(decide(both, 2, false, 1).decisive, &both[1]);
}
END_TEST

START_TEST(a_function_has_tasks_or_no_verdict)
{
    const Obligation both[] = {DISCHARGED(PROBED), WITH(REFUTED, PROBED, FLOW)};
    ck_assert_int_eq(decide(both, 1, true, 1).verdict, VERDICT_TASKS);
    ck_assert_int_eq(decide(both, 2, true, 1).verdict, VERDICT_UNKNOWN);
}
END_TEST

START_TEST(the_reason_names_the_witness_or_what_never_ran)
{
    g_autoptr(GArray) obligations = obligations_new();
    Obligation unrun = DISCHARGED(PROBED), witness = WITH(REFUTED, PROBED, FLOW);
    unrun.note = "line 4 may call `fprintf`";
    witness.dependence = (Dependence){.kind = DEPENDENCE_FLOW,
                                      .name = "cells",
                                      .source = {.line = 7},
                                      .sink = {.line = 5},
                                      .distance = 64};
    Finding finding = finding_unknown(NULL);
    finding.trip_count = 100;
    obligations_add(obligations, &unrun);
    finding_decide(&finding, obligations);
    ck_assert_str_eq(finding.reason, "iterations are independent; line 4 may call `fprintf`");
    ck_assert_double_eq(finding.self_parallelism, 100);

    finding.self_parallelism = 64;
    obligations_add(obligations, &witness);
    obligations_add(obligations, &witness);
    finding_decide(&finding, obligations);
    ck_assert_int_eq(finding.verdict, VERDICT_DOACROSS);
    ck_assert_str_eq(finding.reason,
                     "line 7 writes `cells`, and line 5 reads it 64 iterations later");
    ck_assert_uint_eq(finding_dependence_count(&finding), 1);
    finding_clear(&finding);
}
END_TEST

START_TEST(a_total_that_no_two_iterations_were_seen_to_share_is_not_stated)
{
    g_autoptr(GArray) obligations = obligations_new();
    Obligation update = WITH(DISCHARGED, PROBED, REDUCTION);
    update.dependence.name = g_intern_string("bins");
    update.is_provisional = _i;
    obligations_add(obligations, &update);
    Finding finding = finding_unknown("");
    finding_decide(&finding, obligations);
    ck_assert_str_eq(finding.reason, _i ? "iterations share at most the total in `bins`"
                                        : "iterations share only the total in `bins`");
    finding_clear(&finding);
}
END_TEST

START_TEST(one_brief_witness_outweighs_any_clean_run)
{
    Finding clean = finding_unknown("independent"), carried = finding_unknown("carried");
    clean.verdict = VERDICT_DOALL, clean.evidence = EVIDENCE_VERIFIED;
    carried.verdict = VERDICT_SERIAL, carried.evidence = EVIDENCE_SAMPLED;
    finding_merge(&clean, 1e6, &carried, 1e-3);
    ck_assert_int_eq(clean.verdict, VERDICT_SERIAL);
    ck_assert_int_eq(clean.evidence, EVIDENCE_SAMPLED);
    ck_assert_str_eq(clean.reason, "carried");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, obligations_give_their_verdict_in_any_order, 0,
                        G_N_ELEMENTS(decisions));
    tcase_add_test(tests, an_obligation_starts_open);
    tcase_add_test(tests, a_function_has_tasks_or_no_verdict);
    tcase_add_test(tests, the_reason_names_the_witness_or_what_never_ran);
    tcase_add_loop_test(tests, a_total_that_no_two_iterations_were_seen_to_share_is_not_stated, 0,
                        2);
    tcase_add_test(tests, one_brief_witness_outweighs_any_clean_run);
}

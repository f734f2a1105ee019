/* Dependences from the history of one cell, written as in "W0 R0 W1": an access and its iteration.
 * S is a store that starts at one place in every iteration, and + a sum. */
#include "fuse/probe_history.h"
#include "tests/support/harness.h"

enum { WINDOW, WHOLE };

static CellVerdict judge(const char *text, bool is_whole)
{
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    Touch touches[16];
    int count = 0;
    for (; words[count]; count++) {
        char kind = words[count][0];
        touches[count] = (Touch){.site = kind,
                                 .iteration = g_ascii_strtoll(words[count] + 1, NULL, 10),
                                 .reads = kind == 'R' || kind == '+',
                                 .writes = kind != 'R',
                                 .is_fixed = kind == 'S',
                                 .reduction = kind == '+' ? REDUCTION_SUM : REDUCTION_NONE};
    }
    return cell_history_judge(&(CellHistory){touches, count, is_whole, is_whole});
}

static const struct {
    const char *history;
    DependenceKind kind;
    int distance;
} conflicts[] = {
    {"W3 R7", DEPENDENCE_FLOW, 4},          {"R2 W5", DEPENDENCE_ANTI, 3},
    {"W1 W9", DEPENDENCE_OUTPUT, 8},        {"R0 W0 R1 W1", DEPENDENCE_FLOW, 1},
    {"S0 R0 S1 R1 R2", DEPENDENCE_FLOW, 1}, {"+0 +1 R1", DEPENDENCE_FLOW, 1},
    {"R0 +4", DEPENDENCE_ANTI, 4},          {"R0 S1 R1", DEPENDENCE_ANTI, 1},
};

START_TEST(names_the_dependence_and_its_distance)
{
    g_auto(CellVerdict) verdict = judge(conflicts[_i].history, WHOLE);
    ck_assert(verdict.has_conflict);
    ck_assert_int_eq(verdict.conflict.kind, conflicts[_i].kind);
    ck_assert_int_eq(verdict.conflict.sink.iteration - verdict.conflict.source.iteration,
                     conflicts[_i].distance);
    ck_assert_int_eq(verdict.cleared->len, 0);
}

static const struct {
    const char *history;
    bool is_whole, is_private, is_reduced;
    const char *cleared;
} clean[] = {
    {"R4 W4", WHOLE, false, false, "RW"},
    {"R1 R2 R3", WHOLE, false, false, "R"},
    /* Outside the window, anything may have happened. */
    {"R4 W4", WINDOW, false, false, ""},
    {"R1 R2 R3", WINDOW, false, false, ""},
    /* The store before the first load may have been missed, so that load is no trial. */
    {"R0 S1 R1 R1 S2 R2", WINDOW, true, false, "SRSR"},
    {"+0 +3 +4", WINDOW, false, true, "++"},
};

START_TEST(clears_only_what_could_have_shown_a_conflict)
{
    g_auto(CellVerdict) verdict = judge(clean[_i].history, clean[_i].is_whole);
    g_autoptr(GString) cleared = g_string_new("");
    for (guint i = 0; i < verdict.cleared->len; i++)
        g_string_append_c(cleared, (char)g_array_index(verdict.cleared, int, i));
    ck_assert(!verdict.has_conflict);
    ck_assert_int_eq(verdict.is_private, clean[_i].is_private);
    ck_assert_int_eq(verdict.is_reduced, clean[_i].is_reduced);
    ck_assert_str_eq(cleared->str, clean[_i].cleared);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, names_the_dependence_and_its_distance, 0, G_N_ELEMENTS(conflicts));
    tcase_add_loop_test(tests, clears_only_what_could_have_shown_a_conflict, 0,
                        G_N_ELEMENTS(clean));
}

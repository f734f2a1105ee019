/* Tries the kinds of edit, those that leave most parallel first, and then holds what they have left
 * to the same checks as a loop that needs only a pragma. */
#include "planner/edits/rewrite/rewrite.h"

#include "planner/edits/hazard/hazard.h"
#include "planner/edits/loop_form.h"
#include "planner/edits/pragma.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/schedule.h"
#include "planner/edits/sentences.h"
#include "profile/decide.h"

/* With more, two cores would gain too little to be worth an edit. */
static const double MOST_SERIAL_SHARE = 0.5;
/* A cache line from another core, with the runtime's own work. */
static const double HAND_OFF_SECONDS = 1.5e-7;

static Sharing decide_remainder(Draft *draft)
{
    draft->finding.verdict = VERDICT_DOALL;
    for (guint index = 0; index < finding_dependence_count(&draft->finding); index++)
        if (finding_dependence(&draft->finding, index)->kind == DEPENDENCE_REDUCTION)
            draft->finding.verdict = VERDICT_REDUCTION;
    return sharing_decide(draft->sources, draft->loop, draft->trace, &draft->finding);
}

static GPtrArray *list_refused(Draft *draft)
{
    g_auto(Sharing) sharing = decide_remainder(draft);
    return g_ptr_array_ref(sharing.refused);
}

static bool make_edits(Draft *draft)
{
    g_autoptr(GPtrArray) at_first = list_refused(draft);
    give_workspaces(draft, at_first);
    g_autofree char *head_fault = loop_form_head_change(draft->loop);
    if (head_fault && !count_items(draft))
        return false;
    lock_memo_tables(draft);
    merge_extremes(draft);
    g_autoptr(GPtrArray) refused = list_refused(draft);
    for (guint index = 0; index < refused->len; index++) {
        share_totals(draft, refused->pdata[index]);
        copy_scratch(draft, refused->pdata[index]);
    }
    g_autoptr(GPtrArray) left = list_refused(draft);
    remainder_leave_registers_to_text(draft, left);
    keep_in_order(draft, left);
    draft->serial_share += draft->hand_offs * HAND_OFF_SECONDS / draft->request->iteration_seconds;
    const Dependence *blocker = finding_first_blocker(&draft->finding);
    g_debug("line %d: %u fixes leave %s, and %.0f%% serial", draft->loop->position.line,
            draft->fixes->len, blocker ? reason_for_witness(blocker) : "no dependence",
            100 * draft->serial_share);
    return draft->fixes->len && !blocker && !draft->may_be_aliased &&
           draft->serial_share <= MOST_SERIAL_SHARE;
}

static bool clauses_fit(const Draft *draft, const Sharing *sharing)
{
    for (guint index = 0; index < sharing->clauses->len; index++)
        if (g_ptr_array_find(draft->unshared,
                             g_array_index(sharing->clauses, Clause, index).variable, NULL))
            return false;
    return true;
}

static void put_spot(Draft *draft, Spot spot)
{
    const GPtrArray *texts = draft->spots[spot];
    for (guint index = 0; index < texts->len; index++) {
        if (spot < SPOT_CLOSING)
            draft_put_before(draft, draft->loop, texts->pdata[index]);
        else
            draft_put_after(draft, draft->loop, draft->loop, texts->pdata[index]);
    }
}

static char *schedule_of(const Draft *draft)
{
    /* A thread that waits for its turn can start nothing else, so it takes one at a time. */
    if (draft->is_ordered)
        return g_strdup("ordered schedule(dynamic)");
    return schedule_choose(draft->request, draft->trace, draft->finding.trip_count,
                           draft->needs_rising_order);
}

static void write_loop(Draft *draft, const Sharing *sharing)
{
    const Statement *loop = draft->loop;
    bool is_fortran = dialect_is_fortran(draft->dialect);
    bool has_scope = draft->spots[SPOT_BEFORE]->len > 0;
    bool has_region = draft->spots[SPOT_OPENING]->len || draft->spots[SPOT_CLOSING]->len;
    g_autofree char *schedule = schedule_of(draft);
    g_autofree char *extras =
        g_strconcat(has_region ? "" : draft->region_clauses->str, draft->loop_clauses->str,
                    schedule ? " " : "", schedule, NULL);
    const char *const list[] = {*extras ? extras + 1 : NULL, NULL};
    g_autofree char *pragma = pragma_format(draft->dialect, !has_region, sharing->clauses, list);
    g_autofree char *region = pragma_format_region(draft->dialect, draft->region_clauses->str);
    if (has_scope)
        draft_put_before(draft, loop, is_fortran ? "block" : "{");
    put_spot(draft, SPOT_BEFORE);
    if (has_region)
        draft_put_before(draft, loop, region);
    if (has_region && !is_fortran)
        draft_put_before(draft, loop, "{");
    put_spot(draft, SPOT_OPENING);
    draft_put_before(draft, loop, pragma);
    if (draft->closes_body)
        draft_put_after(draft, loop, loop, "}");
    put_spot(draft, SPOT_CLOSING);
    if (has_region)
        draft_put_after(draft, loop, loop,
                        is_fortran ? draft_directive(draft, "end parallel") : "}");
    put_spot(draft, SPOT_AFTER);
    if (has_scope)
        draft_put_after(draft, loop, loop, is_fortran ? "end block" : "}");
}

static char *describe(const Draft *draft)
{
    g_autoptr(GPtrArray) clauses = g_ptr_array_new();
    for (guint index = 0; index < draft->fixes->len; index++) {
        const char *text = g_array_index(draft->fixes, Fix, index).text;
        if (!g_ptr_array_find(clauses, text, NULL))
            g_ptr_array_add(clauses, (gpointer)text);
    }
    g_ptr_array_add(clauses, "the output stays the same, and `plan --patch` writes that");
    return sentences_of(clauses);
}

Advice rewrite_loop(Sources *sources, const AdviceRequest *request, const Statement *loop)
{
    g_auto(Draft) draft = draft_new(sources, request, loop);
    g_autofree char *body_fault = loop_form_body_change(draft.trace);
    g_autofree char *place_fault = loop_form_place_change(loop);
    if (body_fault || place_fault || !draft_can_wrap(&draft, loop) || !make_edits(&draft))
        return (Advice){0};
    g_auto(Sharing) sharing = decide_remainder(&draft);
    AdviceRequest remainder = *request;
    remainder.finding = &draft.finding;
    if (!sharing.changes->len)
        hazards_check(&(Review){sources, &remainder, loop, draft.trace, &sharing});
    if (sharing.changes->len)
        g_debug("line %d is not rewritten: %s", loop->position.line,
                (char *)sharing.changes->pdata[0]);
    if (sharing.changes->len || !clauses_fit(&draft, &sharing))
        return (Advice){0};
    write_loop(&draft, &sharing);
    return (Advice){
        .change = describe(&draft),
        .edits = draft_take_edits(&draft),
        .note = sentences_of(sharing.notes),
        .collapse = 1,
        .balanced = true,
        .is_fixed_form = draft.dialect == DIALECT_FIXED_FORTRAN,
        .rewrite = {g_array_ref(draft.fixes), g_ptr_array_ref(draft.per_thread), draft.serial_share,
                    draft.is_ordered},
    };
}

/* Tries the kinds of edit, those that leave most parallel first, and then holds what they have left
 * to the same checks as a loop that needs only a pragma. */
#include "planner/edits/rewrite/rewrite.h"

#include "planner/accesses/iteration.h"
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

/* The calls of one stream go together, as they do in the list of what is shared. */
static void assume(Draft *draft, const char *name)
{
    SharingClass class = sharing_class_of(&(Dependence){DEPENDENCE_STATE, .name = name});
    bool is_stream = class == SHARING_OUTPUT || class == SHARING_INPUT, is_met = false;
    for (guint index = finding_dependence_count(&draft->finding); index-- > 0;) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        if (g_strcmp0(dependence->name, name) == 0 ||
            (is_stream && sharing_class_of(dependence) == class)) {
            remainder_remove_dependence(draft, index);
            is_met = true;
        }
    }
    FOR_EACH_VARIABLE (variable, draft->trace) {
        if (!variable->is_shared || !dependence_names(&(Dependence){.name = name}, variable))
            continue;
        guint unshared = draft->unshared->len;
        remainder_settle(draft, variable, NULL, NULL,
                         ~(1U << DEPENDENCE_EXIT | 1U << DEPENDENCE_STATE));
        is_met |= draft->unshared->len > unshared;
    }
    if (!is_met)
        return;
    draft_add_fix(draft, class, name, "deal with `%s` by hand, as --assume supposes", name);
    g_array_index(draft->fixes, Fix, draft->fixes->len - 1).is_written = false;
    draft->is_assumed = true;
}

typedef enum { WITHOUT_EDITS, WITHOUT_ORDER, WITH_ALL } Reach;

/* Returns whether the loop then has a head that OpenMP takes. */
static bool make_edits(Draft *draft, Reach reach)
{
    g_autofree char *head_fault = loop_form_head_change(draft->loop);
    if (reach == WITHOUT_EDITS)
        return !head_fault;
    g_autoptr(GPtrArray) at_first = list_refused(draft);
    give_workspaces(draft, at_first);
    for (const char *const *name = draft->request->assumed; name && *name; name++)
        assume(draft, *name);
    bool has_head = !head_fault || count_items(draft);
    lock_memo_tables(draft);
    merge_extremes(draft);
    g_autoptr(GPtrArray) refused = list_refused(draft);
    for (guint index = 0; index < refused->len; index++) {
        share_totals(draft, refused->pdata[index]);
        copy_scratch(draft, refused->pdata[index]);
    }
    g_autoptr(GPtrArray) left = list_refused(draft);
    remainder_leave_registers_to_text(draft, left);
    if (reach == WITH_ALL)
        keep_in_order(draft, left);
    draft->serial_share += draft->hand_offs * HAND_OFF_SECONDS / draft->request->iteration_seconds;
    return has_head;
}

static bool is_sound_and_pays(const Draft *draft)
{
    return !draft->may_be_aliased && !(draft->serial_share > MOST_SERIAL_SHARE);
}

static bool removes_all_blockers(const Draft *draft)
{
    const Dependence *blocker = finding_first_blocker(&draft->finding);
    g_debug("line %d: %u fixes leave %s, and %.0f%% serial", draft->loop->position.line,
            draft->fixes->len, blocker ? reason_for_witness(blocker) : "no dependence",
            100 * draft->serial_share);
    return draft->fixes->len && !blocker;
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
    g_ptr_array_add(clauses, draft->is_assumed
                                 ? "then record and verify again"
                                 : "the output stays the same, and `plan --patch` writes that");
    return sentences_of(clauses);
}

Advice rewrite_loop(Sources *sources, const AdviceRequest *request, const Statement *loop)
{
    g_auto(Draft) draft = draft_new(sources, request, loop);
    g_autofree char *body_fault = loop_form_body_change(draft.trace);
    g_autofree char *place_fault = loop_form_place_change(loop);
    if (body_fault || place_fault || !draft_can_wrap(&draft, loop) ||
        !make_edits(&draft, WITH_ALL) || !removes_all_blockers(&draft) ||
        !is_sound_and_pays(&draft))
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
        .edits = draft.is_assumed ? NULL : draft_take_edits(&draft),
        .note = sentences_of(sharing.notes),
        .collapse = 1,
        .balanced = true,
        .is_fixed_form = draft.dialect == DIALECT_FIXED_FORTRAN,
        .rewrite = {g_array_ref(draft.fixes), g_ptr_array_ref(draft.per_thread), draft.serial_share,
                    draft.is_ordered, draft.is_assumed},
    };
}

static void add_text_fixes(Draft *draft, GArray *fixes)
{
    g_auto(Sharing) sharing = decide_remainder(draft);
    g_array_append_vals(fixes, draft->fixes->data, draft->fixes->len);
    for (guint index = 0; index < sharing.clauses->len; index++) {
        const Clause *clause = &g_array_index(sharing.clauses, Clause, index);
        bool is_total = clause->kind == CLAUSE_REDUCTION;
        Fix fix = {clause->variable->spelling,
                   is_total ? "add a `reduction` clause" : "make it private",
                   is_total ? SHARING_TOTAL : SHARING_SCRATCH, .is_written = true};
        /* A temporary is nothing that a programmer would call shared. */
        g_array_append_vals(fixes, &fix,
                            is_total || clause->variable->symbol->type->kind > TYPE_POINTER);
    }
    for (guint index = 0; index < sharing.refused->len; index++) {
        const TracedVariable *variable = sharing.refused->pdata[index];
        bool is_total = true, is_set_first = true;
        FOR_EACH_USE (use, variable) {
            is_total &= !use_changes(use) || use->kind == USE_UPDATE;
            is_set_first &= use->kind == USE_WRITE || use->cover != COVER_NONE;
        }
        Fix fix = {
            variable->spelling,
            g_intern_string(sharing.changes->pdata[g_array_index(sharing.refusals, guint, index)]),
            .class = is_total       ? SHARING_TOTAL
                     : is_set_first ? SHARING_SCRATCH
                                    : SHARING_VALUE};
        g_array_append_val(fixes, fix);
    }
}

static void add_places(const Trace *trace, GArray *fixes)
{
    FOR_EACH_VARIABLE (variable, trace)
        FOR_EACH_USE (use, variable)
            for (guint index = 0; variable->is_shared && use_changes(use) && index < fixes->len;
                 index++)
                if (g_array_index(fixes, Fix, index).name == variable->spelling)
                    g_array_index(fixes, Fix, index).place =
                        (SourcePosition){use->position.file, .line = use->position.line};
}

void rewrite_list_fixes(Sources *sources, const AdviceRequest *request, const Statement *loop,
                        GArray *fixes)
{
    for (int reach = WITH_ALL; reach >= WITHOUT_EDITS; reach--) {
        g_auto(Draft) draft = draft_new(sources, request, loop);
        if (draft.trace->obstacle)
            return;
        bool can_edit = draft_can_wrap(&draft, loop) && request->iteration_seconds > 0;
        make_edits(&draft, can_edit ? reach : WITHOUT_EDITS);
        if (is_sound_and_pays(&draft)) {
            add_text_fixes(&draft, fixes);
            break;
        }
    }
    g_autoptr(Trace) trace = trace_loop(sources, loop);
    add_places(trace, fixes);
}

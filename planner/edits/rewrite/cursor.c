/* Gives an index to a loop that walks a list, a container or any other sequence that its head
 * steps through. One walk counts the items; then each thread walks up to the items that it takes.
 * That needs no memory and leaves the body as it is, but the body must leave the way alone. */
#include "planner/accesses/library_table.h"
#include "planner/accesses/path.h"
#include "planner/edits/rewrite/kinds.h"
#include "planner/edits/rewrite/remainder.h"
#include "planner/edits/rewrite/spelling.h"
#include "planner/edits/sharing/fate.h"
#include "planner/source/expression.h"

#include <string.h>

typedef struct {
    Draft *draft;
    const Statement *stepper; /* the last statement of a `while`; otherwise the loop */
    const Expression *step;
    GPtrArray *cursors; /* the Symbols that the step assigns */
    GPtrArray *links;   /* the interned names of the members that the test and the step read */
    bool is_plain;      /* so far, evaluating the head again changes nothing else */
} Walk;

static void note_cursors(Walk *walk, const Expression *step)
{
    if (expression_is(step, EXPRESSION_BINARY, ",")) {
        note_cursors(walk, step->first);
        note_cursors(walk, step->first->next);
        return;
    }
    const Symbol *symbol = step->kind == EXPRESSION_ASSIGN && step->first->kind == EXPRESSION_NAME
                               ? step->first->symbol
                               : NULL;
    walk->is_plain &= symbol && symbol_is_automatic(symbol) && !symbol->type->is_reference &&
                      symbol->owner == walk->draft->loop->routine &&
                      symbol->type->kind <= TYPE_POINTER;
    if (symbol && !g_ptr_array_find(walk->cursors, symbol, NULL))
        g_ptr_array_add(walk->cursors, (gpointer)symbol);
}

static void note_head_part(const Expression *expression, void *context)
{
    Walk *walk = context;
    const char *callee = expression_callee(expression);
    if (expression->kind == EXPRESSION_MEMBER)
        g_ptr_array_add(walk->links, (gpointer)expression->text);
    else if (expression->kind == EXPRESSION_ASSIGN)
        walk->is_plain &= g_ptr_array_find(walk->cursors, expression->first->symbol, NULL);
    else if (expression->kind == EXPRESSION_CALL)
        walk->is_plain &= callee && (library_is_pure(callee) ||
                                     word_in(callee, "begin end cbegin cend rbegin rend get next"));
    else
        walk->is_plain &=
            expression->kind != EXPRESSION_NEW && expression->kind != EXPRESSION_LAMBDA;
}

static void note_setup(const Statement *statement, void *context)
{
    Walk *walk = context;
    if (statement->kind == STATEMENT_DECLARATION)
        walk->is_plain &= statement->symbol->type->kind <= TYPE_POINTER;
}

static void note_continue(const Statement *statement, void *context)
{
    Walk *walk = context;
    walk->is_plain &=
        statement->kind != STATEMENT_CONTINUE || statement->target != walk->draft->loop;
}

static bool find_step(Walk *walk)
{
    const Statement *loop = walk->draft->loop;
    walk->stepper = loop;
    walk->step = loop->step;
    if (loop->loop != LOOP_WHILE)
        return loop->loop == LOOP_RANGE || (loop->step && loop->value);
    const Statement *last = loop->body->kind == STATEMENT_BLOCK ? loop->body->body : NULL;
    while (last && last->next)
        last = last->next;
    if (!last || last->kind != STATEMENT_EXPRESSION || !last->value || loop->setup)
        return false;
    walk->stepper = last;
    walk->step = last->value;
    statement_visit(loop->body, &(SyntaxVisitor){.statement = note_continue, .context = walk});
    return true;
}

static bool is_in_head(G_GNUC_UNUSED const TracedVariable *variable, const Use *use,
                       const void *context)
{
    const Walk *walk = context;
    return use->site == walk->draft->loop || use->site == walk->stepper;
}

static bool is_cursor(const Walk *walk, const TracedVariable *variable)
{
    return g_ptr_array_find(walk->cursors, variable->symbol, NULL);
}

/* Another name may lead to the same item, so a store to any member of a link's name counts. */
static bool may_change_link(const Walk *walk, const Use *use)
{
    const char *member = strrchr(use->path, '.');
    return member && g_ptr_array_find(walk->links, g_intern_string(member + 1), NULL);
}

static bool disturbs_head(const Walk *walk, const TracedVariable *variable, const Use *change)
{
    if (is_in_head(variable, change, walk))
        return !is_cursor(walk, variable) || *change->path;
    if (may_change_link(walk, change) || (is_cursor(walk, variable) && !*change->path))
        return true;
    FOR_EACH_USE (use, variable) {
        /* A container's ends do not move when an element changes. */
        bool reads_ends = !*use->path && *change->path && variable->symbol->type->element;
        bool is_item = walk->draft->loop->loop == LOOP_RANGE && strchr(use->path, '[');
        if (is_in_head(variable, use, walk) && uses_conflict(use, change) && !is_item &&
            !(reads_ends && !g_str_has_suffix(change->path, ".size")))
            return true;
    }
    return false;
}

static bool body_leaves_head_alone(const Walk *walk)
{
    const Draft *draft = walk->draft;
    FOR_EACH_VARIABLE (variable, draft->trace) {
        FOR_EACH_USE (use, variable)
            if ((variable->is_shared || is_cursor(walk, variable)) && use_changes(use) &&
                disturbs_head(walk, variable, use))
                return false;
        if (!is_cursor(walk, variable) || statement_holds(draft->loop, variable->symbol->position))
            continue;
        Fate fate = fate_of(draft->sources, draft->loop, draft->trace, variable);
        if (fate.liveness != LIVENESS_DEAD || fate.is_reached_otherwise ||
            variable->outside_mention.line)
            return false;
    }
    return true;
}

static bool is_at_head(const Walk *walk, SourcePosition position)
{
    return !position.in_callee && (position.line == walk->draft->loop->position.line ||
                                   position.line == walk->stepper->position.line);
}

static bool is_own_use(G_GNUC_UNUSED const TracedVariable *variable, const Use *use,
                       G_GNUC_UNUSED const void *context)
{
    return !path_indirections(use->path);
}

static void settle_head(const Walk *walk)
{
    Draft *draft = walk->draft;
    for (guint index = finding_dependence_count(&draft->finding); index-- > 0;) {
        const Dependence *dependence = finding_dependence(&draft->finding, index);
        bool is_scalar = dependence->storage <= STORAGE_STACK && !dependence->is_array;
        bool is_heads = dependence->kind == DEPENDENCE_EXIT
                            ? is_at_head(walk, dependence->sink)
                            : dependence->kind != DEPENDENCE_STATE && is_scalar &&
                                  (is_at_head(walk, dependence->source) ||
                                   is_at_head(walk, dependence->sink)) &&
                                  (!dependence->name || g_str_has_prefix(dependence->name, "__")) &&
                                  !remainder_may_forward(draft);
        FOR_EACH_VARIABLE (variable, draft->trace)
            is_heads |=
                is_scalar && is_cursor(walk, variable) && dependence_names(dependence, variable);
        if (is_heads)
            remainder_remove_dependence(draft, index);
    }
    FOR_EACH_VARIABLE (variable, draft->trace)
        if (is_cursor(walk, variable))
            remainder_remove_uses(draft, variable, is_own_use, NULL);
}

/* Puts the new head in place of the old, and `opening` at the top of the body. */
static void replace_head(Draft *draft, const SpeltHead *head, const char *count, const char *item,
                         const char *opening)
{
    const Statement *loop = draft->loop, *body = loop->body;
    bool is_block = body->kind == STATEMENT_BLOCK;
    g_autofree char *counted = g_strdup_printf("for (long %s = 0; %s < %s; %s++)%s", item, item,
                                               count, item, is_block ? "" : " {");
    draft_splice(draft, loop->position, head->end_column, counted);
    draft_put_before(draft, is_block ? body->body : body, opening);
    if (!is_block)
        draft->closes_body = true;
}

static void write_walk(const Walk *walk, const SpeltHead *head, const char *stepper)
{
    Draft *draft = walk->draft;
    const char *count = draft_name(draft, "item_count"), *item = draft_name(draft, "item_index");
    const char *walked = draft_name(draft, "items_passed");
    char **parts = head->parts;
    g_autoptr(GString) opening = g_string_new(NULL);
    g_string_printf(opening, "for (; %s < %s; %s++) ", walked, item, walked);
    draft_add(draft, SPOT_BEFORE, "long %s = 0, %s = 0;", count, walked);
    g_string_append_printf(draft->loop_clauses, " firstprivate(%s", walked);
    for (guint index = 0; index < walk->cursors->len; index++)
        g_string_append_printf(draft->loop_clauses, ",%s",
                               ((const Symbol *)walk->cursors->pdata[index])->name);
    if (draft->loop->loop == LOOP_RANGE) {
        const char *cursor = draft_name(draft, "cursor");
        draft_add(draft, SPOT_BEFORE, "auto %s = std::begin(%s);", cursor, parts[1]);
        draft_add(draft, SPOT_BEFORE, "%s = std::distance(%s, std::end(%s));", count, cursor,
                  parts[1]);
        g_string_append_printf(draft->loop_clauses, ",%s", cursor);
        g_string_append_printf(opening, "++%s;\n%s = *%s;", cursor, parts[0], cursor);
    } else if (draft->loop->loop == LOOP_FOR && *parts[0]) {
        draft_add(draft, SPOT_BEFORE, "for (%s; %s; %s) %s++;", parts[0], parts[1], parts[2],
                  count);
        draft_add(draft, SPOT_BEFORE, "%s;", parts[0]);
        g_string_append_printf(opening, "%s;", parts[2]);
    } else {
        const char *name = ((const Symbol *)walk->cursors->pdata[0])->name;
        const char *first = draft_name(draft, "first_item"), *step = stepper ? stepper : parts[2];
        draft_add(draft, SPOT_BEFORE, "%s %s = %s;", draft_deduced_type(draft), first, name);
        draft_add(draft, SPOT_BEFORE, "for (; %s; %s) %s++;", parts[!stepper], step, count);
        draft_add(draft, SPOT_BEFORE, "%s = %s;", name, first);
        g_string_append_printf(opening, "%s;", step);
    }
    g_string_append_c(draft->loop_clauses, ')');
    replace_head(draft, head, count, item, opening->str);
    if (stepper)
        draft_delete(draft, walk->stepper);
}

typedef struct {
    const Walk *walk;
    GPtrArray *set; /* the cursors that the head's start has set so far */
    bool is_fresh;  /* none of them from what a cursor held before */
} Start;

static void note_start(Start *start, const Symbol *symbol, const Expression *value)
{
    GPtrArray *cursors = start->walk->cursors;
    for (guint index = 0; value && index < cursors->len; index++)
        start->is_fresh &= !expression_mentions(value, cursors->pdata[index]) ||
                           g_ptr_array_find(start->set, cursors->pdata[index], NULL);
    if (value && g_ptr_array_find(cursors, symbol, NULL) &&
        !g_ptr_array_find(start->set, symbol, NULL))
        g_ptr_array_add(start->set, (gpointer)symbol);
}

static void note_declared(const Statement *statement, void *start)
{
    if (statement->kind == STATEMENT_DECLARATION)
        note_start(start, statement->symbol, statement->value);
}

static void note_assigned(const Expression *expression, void *start)
{
    if (expression->kind == EXPRESSION_ASSIGN)
        note_start(start, expression->first->symbol,
                   expression->text ? expression : expression->first->next);
}

/* A head without a start can be rewound only to one cursor; a start must set them all. */
static bool can_rewind(const Walk *walk, const SpeltHead *head)
{
    const Statement *loop = walk->draft->loop;
    if (loop->loop == LOOP_RANGE)
        return expression_type(loop->value)->kind == TYPE_COLLECTION &&
               expression_root(loop->value) && !strchr(head->parts[1], '(');
    if (loop->loop == LOOP_WHILE || !*head->parts[0])
        return walk->cursors->len == 1;
    Start start = {walk, g_ptr_array_new(), true};
    statement_visit(loop->setup, &(SyntaxVisitor){note_declared, note_assigned, &start});
    bool sets_all = start.is_fresh && start.set->len == walk->cursors->len;
    g_ptr_array_unref(start.set);
    return sets_all;
}

bool count_items(Draft *draft)
{
    const Statement *loop = draft->loop;
    g_autoptr(GPtrArray) cursors = g_ptr_array_new();
    g_autoptr(GPtrArray) links = g_ptr_array_new();
    Walk walk = {draft, .cursors = cursors, .links = links, .is_plain = true};
    SpeltHead head;
    if (dialect_is_fortran(draft->dialect) || !find_step(&walk) ||
        !spelling_of_head(draft->sources, loop, &head))
        return false;
    G_GNUC_UNUSED g_auto(GStrv) owned_parts = head.parts;
    const Statement *first = loop->body->kind == STATEMENT_BLOCK ? loop->body->body : loop->body;
    SyntaxVisitor visitor = {note_setup, note_head_part, &walk};
    if (walk.step) {
        note_cursors(&walk, walk.step);
        expression_visit(walk.step, &visitor);
    }
    expression_visit(loop->value, &visitor);
    if (loop->setup && loop->loop == LOOP_FOR)
        statement_visit(loop->setup, &visitor);
    g_autofree char *stepper =
        walk.stepper == loop ? NULL : spelling_of_statement(draft->sources, walk.stepper);
    if (walk.stepper != loop && !(stepper && g_regex_match_simple("^[^\n;]*;", stepper, 0, 0)))
        return false;
    if (!walk.is_plain || !first || first == walk.stepper || !draft_can_wrap(draft, first) ||
        !can_rewind(&walk, &head) || !body_leaves_head_alone(&walk))
        return false;
    if (stepper)
        *strchr(stepper, ';') = '\0';
    write_walk(&walk, &head, stepper);
    settle_head(&walk);
    for (guint index = 0; index <= cursors->len; index++)
        draft_add_fix(draft, index ? SHARING_VALUE : SHARING_EXIT,
                      index ? ((const Symbol *)cursors->pdata[index - 1])->name : NULL,
                      "count the items first, and let each thread walk to those that it takes");
    draft->is_walked = draft->needs_rising_order = true;
    draft->hand_offs++;
    return true;
}

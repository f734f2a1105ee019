#include "planner/edits/tasks/groups.h"

#include "planner/accesses/library_table.h"
#include "planner/edits/tasks/board.h"
#include "planner/edits/tasks/declaration.h"
#include "planner/edits/tasks/members.h"
#include "planner/edits/tasks/variables.h"
#include "planner/source/expression.h"

/* The first statement in it that would leave before the wait, or that cannot be written twice. */
static const Statement *find_obstacle(const Statement *whole)
{
    g_autoptr(GPtrArray) all = statements_in(whole);
    for (guint i = 0; i < all->len; i++) {
        const Statement *inner = all->pdata[i];
        StatementKind kind = inner->kind;
        bool jumps =
            kind == STATEMENT_BREAK || kind == STATEMENT_CONTINUE || kind == STATEMENT_CASE;
        if ((kind == STATEMENT_RETURN && inner->routine == whole->routine) ||
            kind == STATEMENT_GOTO || kind == STATEMENT_LABEL || kind == STATEMENT_UNPARSED ||
            inner->caught || inner->directive ||
            (jumps && !(inner->target && statement_is_inside(inner->target, whole))) ||
            (kind == STATEMENT_DECLARATION && inner->symbol->scope != SCOPE_LOCAL))
            return inner;
    }
    return NULL;
}

static bool has_own_lines(Tasking *tasking, const Group *group)
{
    g_auto(Passage) passage = passage_new(tasking->sources, group->first, group->last);
    return passage_is_whole(&passage, group->first, group->last) ||
           tasking_refuse(tasking,
                          "other statements or directives share the lines of the calls from "
                          "line %d on: give them lines of their own",
                          passage.first_line);
}

/* A declaration moves to the top of its group, where it must hide nothing. */
static bool can_be_hoisted(Tasking *tasking, const Statement *first, const Statement *statement)
{
    if (!is_declaration(statement))
        return true;
    for (const Statement *earlier = first; earlier != statement->next; earlier = earlier->next) {
        g_autoptr(GPtrArray) names = expressions_in(earlier, NULL);
        for (const Statement *variable = statement->body; variable; variable = variable->next) {
            for (guint i = 0; i < names->len; i++) {
                const Expression *name = names->pdata[i];
                if (name->kind == EXPRESSION_NAME && name->text == variable->symbol->name &&
                    name->symbol != variable->symbol)
                    return false;
            }
        }
    }
    g_autofree char *text = declaration_without_values(tasking->sources, statement);
    return text ||
           tasking_refuse(tasking, "`%s` at line %d cannot be declared first and assigned later",
                          statement->body->symbol->name, statement->position.line);
}

static bool add_top(Tasking *tasking, Group *group, const Statement *top)
{
    bool is_guarded = top->kind == STATEMENT_IF && top->value && !top->otherwise && !top->setup;
    const Statement *statement = is_guarded ? statement_unwrapped(top->body) : top;
    if (is_guarded ? statement->kind != STATEMENT_EXPRESSION : !is_simple_statement(statement))
        return false;
    return can_be_hoisted(tasking, group->first, top) &&
           members_add(tasking, group, top, statement);
}

/* The group of the statements from one to another, which both make calls; or NULL. */
static Group *make_run(Tasking *tasking, const Statement *first, const Statement *last)
{
    g_autoptr(Group) group = group_new(first, false);
    group->last = last;
    for (const Statement *top = first; top != last->next; top = top->next) {
        guint count = group->members->len;
        if (count && member_at(group, count - 1)->ends_group)
            return NULL;
        if (members_may_be_in(tasking, top, false)
                ? !add_top(tasking, group, top)
                : find_obstacle(top) || !can_be_hoisted(tasking, first, top))
            return NULL;
    }
    return variables_decide(tasking, group) ? g_steal_pointer(&group) : NULL;
}

static bool recurs(const Tasking *tasking, const Group *group)
{
    for (guint i = 0; i < group->members->len; i++)
        if (g_hash_table_contains(tasking->leads_back,
                                  expression_callee(member_at(group, i)->call)))
            return true;
    return false;
}

/* Takes in one statement after another, while the text shows no conflict. Returns the last. */
static const Statement *add_run(Tasking *tasking, const Statement *first)
{
    g_autoptr(Group) group = NULL;
    for (const Statement *last = first; last; last = last->next) {
        if (!members_may_be_in(tasking, last, false))
            continue;
        Group *longer = make_run(tasking, first, last);
        if (!longer)
            break;
        g_clear_pointer(&group, group_free);
        group = longer;
    }
    if (!group || group->members->len < 2 || recurs(tasking, group) != tasking->is_recursive ||
        !has_own_lines(tasking, group))
        return NULL;
    const Statement *last = group->last;
    g_ptr_array_add(tasking->groups, g_steal_pointer(&group));
    return last;
}

static bool add_loop(Tasking *tasking, const Statement *loop)
{
    const Statement *obstacle = find_obstacle(loop);
    if (obstacle)
        return tasking_refuse(tasking,
                              "line %d may leave the loop at line %d before its calls have ended",
                              obstacle->position.line, loop->position.line);
    g_autoptr(Group) group = group_new(loop, true);
    g_autoptr(GPtrArray) all = statements_in(loop->body);
    for (guint i = 0; i < all->len; i++) {
        const Statement *statement = all->pdata[i];
        if (is_simple_statement(statement) && statement->routine == loop->routine &&
            statement != statement->parent->setup && members_may_be_in(tasking, statement, true) &&
            !members_add(tasking, group, loop, statement))
            return false;
    }
    board_find(tasking, group);
    if (!group->members->len || !has_own_lines(tasking, group) || !variables_decide(tasking, group))
        return false;
    g_ptr_array_add(tasking->groups, g_steal_pointer(&group));
    return true;
}

static void search(Tasking *tasking, const Statement *statement)
{
    if (!statement || is_simple_statement(statement))
        return;
    if (statement->kind != STATEMENT_BLOCK) {
        search(tasking, statement->body);
        search(tasking, statement->otherwise);
        return;
    }
    for (const Statement *inner = statement->body; inner; inner = inner->next) {
        if (!members_may_be_in(tasking, inner, false))
            continue;
        bool is_loop = inner->kind == STATEMENT_LOOP && members_may_be_in(tasking, inner, true);
        const Statement *last =
            is_loop ? (add_loop(tasking, inner) ? inner : NULL) : add_run(tasking, inner);
        if (last)
            inner = last;
        else
            search(tasking, inner);
    }
}

void groups_find(Tasking *tasking)
{
    search(tasking, tasking->routine->body);
}

/* A store, or a call that may touch memory, keeps a call before it from becoming a jump. */
static bool pins_calls(const Tasking *tasking, const Statement *statement, TextPosition after)
{
    g_autoptr(GPtrArray) all = expressions_in(statement, NULL);
    for (guint i = 0; i < all->len; i++) {
        const Expression *one = all->pdata[i];
        bool is_call = one->kind == EXPRESSION_CALL,
             is_later = !one->end.line || is_before(after, one->end);
        if (is_later &&
            (one->kind == EXPRESSION_NEW ||
             (one->kind == EXPRESSION_ASSIGN && !(one->first->kind == EXPRESSION_NAME &&
                                                  tasking_owns(tasking, one->first->symbol))) ||
             (is_call && !library_is_pure(expression_callee(one)))))
            return true;
    }
    return false;
}

bool group_ends_function(const Tasking *tasking, const Group *group)
{
    TextPosition end = member_at(group, group->members->len - 1)->call->end;
    if (group->is_loop || !tasking->is_recursive || pins_calls(tasking, group->last, end))
        return false;
    for (const Statement *at = group->last; at && at->kind != STATEMENT_RETURN;) {
        if (at->kind == STATEMENT_LOOP)
            return false;
        bool goes_on = at->next && at->parent && at->parent->kind == STATEMENT_BLOCK;
        at = goes_on ? at->next : at->parent;
        if (goes_on && at->kind != STATEMENT_IF && pins_calls(tasking, at, end))
            return false;
    }
    return true;
}

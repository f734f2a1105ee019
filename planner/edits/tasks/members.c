#include "planner/edits/tasks/members.h"

#include "planner/accesses/library_table.h"
#include "planner/accesses/path.h"
#include "planner/edits/tasks/declaration.h"
#include "planner/source/expression.h"

static bool is_worth_task(const Tasking *tasking, const Expression *call, bool only_recursive)
{
    const char *name = expression_callee(call);
    return name &&
           (g_hash_table_contains(tasking->leads_back, name) ||
            (!only_recursive && g_ptr_array_find((GPtrArray *)tasking->callees, name, NULL)));
}

static bool holds_worthy_call(const Tasking *tasking, const Statement *statement,
                              const Expression *expression, bool only_recursive)
{
    g_autoptr(GPtrArray) all = expressions_in(statement, expression);
    for (guint i = 0; i < all->len; i++)
        if (is_worth_task(tasking, all->pdata[i], only_recursive))
            return true;
    return false;
}

bool members_may_be_in(const Tasking *tasking, const Statement *statement, bool only_recursive)
{
    return holds_worthy_call(tasking, statement, NULL, only_recursive);
}

typedef struct {
    const Tasking *tasking;
    bool only_recursive;
    GPtrArray *calls;
    bool is_conditional; /* one of them is not always made */
    bool has_effects;    /* beside them, that could come before one of them */
    bool has_calls;      /* that take their results */
} CallSearch;

/* The innermost come first, unless they only make an argument for a recursive call. */
static void find_calls(CallSearch *search, const Expression *expression, bool is_conditional)
{
    CallSearch before = *search;
    guint earlier = search->calls->len;
    bool is_branching = expression->kind == EXPRESSION_CHOICE ||
                        expression_is(expression, EXPRESSION_BINARY, "&& || ,");
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        find_calls(search, operand, is_conditional || is_branching);
    bool holds_call = search->calls->len > earlier;
    if (is_worth_task(search->tasking, expression, search->only_recursive) &&
        (!holds_call || (is_worth_task(search->tasking, expression, true) &&
                         !is_worth_task(search->tasking, search->calls->pdata[earlier], true)))) {
        *search = before;
        g_ptr_array_set_size(search->calls, (gint)earlier);
        g_ptr_array_add(search->calls, (void *)expression);
        search->is_conditional |= is_conditional;
    } else if (expression->kind == EXPRESSION_CALL || expression->kind == EXPRESSION_NEW) {
        bool is_pure = library_is_pure(expression_callee(expression));
        search->has_effects |= !holds_call && !is_pure;
        search->has_calls |= !is_pure;
    } else {
        search->has_effects |= expression->kind == EXPRESSION_ASSIGN || expression->lambda;
    }
}

static bool is_effect_free(const Tasking *tasking, const Expression *expression)
{
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    CallSearch search = {.tasking = tasking, .calls = calls};
    find_calls(&search, expression, false);
    return !calls->len && !search.has_effects;
}

bool is_atomic_update(const Statement *statement)
{
    const Expression *update = statement->value;
    if (statement->kind != STATEMENT_EXPRESSION || !statement->end_column || !update ||
        update->macro || !expression_is(update, EXPRESSION_ASSIGN, "+ - ^ | &"))
        return false;
    const Type *type = expression_type(update->first);
    return type->kind == TYPE_INTEGER && !type->is_enumeration &&
           !word_in(type->name, "bool _Bool") &&
           expression_type(update->first->next)->kind == TYPE_INTEGER && !update->first->macro &&
           !expression_mentions(update->first->next, expression_root(update->first));
}

bool member_tail_holds(const Member *member, const Statement *statement)
{
    return member->result == RESULT_LISTED &&
           !is_before(statement->position, member->statement->position) &&
           is_before(statement->position, end_of(member->tail_end));
}

/* The statements after one in its block, up to the last that names a variable; or that one. */
static const Statement *last_to_name(const Statement *statement, const Symbol *symbol)
{
    const Statement *last = statement;
    for (const Statement *later = statement->next; later; later = later->next) {
        g_autoptr(GPtrArray) symbols = symbols_in(later, NULL);
        last = g_ptr_array_find(symbols, symbol, NULL) ? later : last;
    }
    return last;
}

/* A number that the call surely sets, without reading it, through the address that it is given. */
static const Symbol *find_output(Tasking *tasking, const Member *member)
{
    for (const Expression *argument = member->call->first->next; argument;
         argument = argument->next) {
        const Symbol *symbol =
            argument->kind == EXPRESSION_ADDRESS ? argument->first->symbol : NULL;
        if (!tasking_owns(tasking, symbol) || argument->first->kind != EXPRESSION_NAME ||
            !type_is_number(symbol->type) ||
            last_to_name(member->statement, symbol) == member->statement)
            continue;
        const TracedVariable *variable =
            trace_find(tasking_trace(tasking, member->statement), symbol);
        bool is_output = variable && variable->final_cover == COVER_WHOLE;
        for (guint i = 0; is_output && i < variable->uses->len; i++) {
            const Use *use = traced_use(variable, i);
            is_output = use->kind == USE_WRITE || use->cover == COVER_WHOLE;
        }
        if (is_output)
            return symbol;
    }
    return NULL;
}

static bool refuse_result(Tasking *tasking, const Member *member)
{
    return tasking_refuse(
        tasking,
        "the result of the call at line %d is needed at once: keep it in a "
        "variable or an array element of its own, and use it after the other calls",
        member->call->position.line);
}

static bool add(Tasking *tasking, Group *group, Member member)
{
    const Expression *call = member.call;
    member.callee = declaration_callee(tasking->sources, tasking->routine, call);
    bool has_temporary = member.result == RESULT_DEFERRED ||
                         (member.result == RESULT_LISTED && member.call != member.statement->value);
    if (call->macro || !call->end.line || !member.statement->end_column ||
        call->position.file != tasking->routine->position.file)
        return tasking_refuse(tasking, "a macro writes the call at line %d: spell it out",
                              member.statement->position.line);
    if (has_temporary && !declaration_result_type(tasking->sources, member.callee))
        return refuse_result(tasking, &member);
    members_append(group->members, member);
    return true;
}

static bool add_declared(Tasking *tasking, Group *group, Member member)
{
    const Statement *variable = member.statement->body;
    for (; variable; variable = variable->next)
        if (!variable->value || !is_worth_task(tasking, variable->value, group->is_loop))
            return false;
    for (variable = member.statement->body; variable; variable = variable->next) {
        g_autoptr(GPtrArray) calls = g_ptr_array_new();
        find_calls(&(CallSearch){tasking, group->is_loop, .calls = calls}, variable->value, false);
        if (calls->pdata[0] != variable->value)
            return false;
    }
    for (variable = member.statement->body; variable; variable = variable->next) {
        member.call = variable->value;
        member.variable = variable->symbol;
        member.result = group->is_loop ? RESULT_LISTED : RESULT_DECLARED;
        member.tail_end = last_to_name(member.statement, variable->symbol);
        if ((group->is_loop && member.statement->body->next) || !add(tasking, group, member))
            return false;
    }
    return true;
}

/* In `return n < 2 ? n : f(n - 1) + f(n - 2)`, the tasks go with one outcome of the test. */
static const Expression *take_choice(const Tasking *tasking, Group *group, const Expression *value)
{
    if (value->kind != EXPRESSION_CHOICE || group->members->len || group->is_loop ||
        !tasking->is_recursive || !value->first->end.line || !is_effect_free(tasking, value->first))
        return value;
    const Expression *chosen = value->first->next;
    group->is_chosen_if_true = !holds_worthy_call(tasking, NULL, chosen->next, false);
    if (!group->is_chosen_if_true && holds_worthy_call(tasking, NULL, chosen, false))
        return value;
    group->choice = value;
    return group->is_chosen_if_true ? chosen : chosen->next;
}

static bool add_in_task(Tasking *tasking, Group *group, Member member)
{
    member.variable = group->is_loop && member.call == member.statement->value
                          ? find_output(tasking, &member)
                          : NULL;
    if (member.variable) {
        member.result = RESULT_LISTED;
        member.tail_end = last_to_name(member.statement, member.variable);
    }
    return add(tasking, group, member);
}

bool members_add(Tasking *tasking, Group *group, const Statement *top, const Statement *statement)
{
    Member member = {.statement = statement, .top = top, .tail_end = statement};
    guint earlier = group->members->len;
    bool is_declared = is_declaration(statement), is_nested = top != statement;
    if (is_declared && (group->is_loop || !is_nested) && add_declared(tasking, group, member))
        return true;
    const Expression *value = is_declared ? statement->body->value : statement->value;
    if (!value || group->members->len > earlier || (is_declared && statement->body->next))
        return false;
    bool assigns = statement->kind == STATEMENT_EXPRESSION && value->kind == EXPRESSION_ASSIGN;
    const Expression *target = assigns ? value->first : NULL;
    const Expression *source = assigns ? target->next : value;
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    CallSearch search = {tasking, group->is_loop, .calls = calls};
    find_calls(&search, is_nested ? source : take_choice(tasking, group, source), false);
    if (!calls->len)
        return false;
    member.call = calls->pdata[0];
    bool is_single = calls->len == 1 && statement->kind == STATEMENT_EXPRESSION && !group->choice;
    bool is_local =
        target && target->kind == EXPRESSION_NAME && tasking_owns(tasking, target->symbol);
    bool is_stored =
        !assigns ? expression_uncast(value) == member.call
                 : !value->text && (is_local ? !is_nested || !group->is_loop : true) &&
                       (expression_uncast(source) == member.call || (group->is_loop && !is_local));
    if (is_single && (is_stored || (is_atomic_update(statement) && (is_nested || !is_local))))
        return add_in_task(tasking, group, member);
    if (search.is_conditional || search.has_effects ||
        (target && !is_effect_free(tasking, target)) ||
        (is_nested && !(group->is_loop && is_single)))
        return refuse_result(tasking, &member);
    member.result = group->is_loop ? RESULT_LISTED : RESULT_DEFERRED;
    member.ends_group = !is_single || !is_local || search.has_calls;
    for (guint i = 0; i < calls->len; i++) {
        member.call = calls->pdata[i];
        if (!add(tasking, group, member))
            return false;
    }
    return true;
}

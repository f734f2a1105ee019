#include "planner/edits/tasks/board.h"

#include "planner/accesses/path.h"
#include "planner/source/expression.h"

enum { LARGEST_BOARD_BYTES = 1024 };

static const Expression *argument_at(const Expression *call, guint index)
{
    const Expression *argument = call->first->next;
    for (; argument && index; index--)
        argument = argument->next;
    return argument;
}

/* How often a routine's text assigns a variable or takes its address. Sets the last value. */
static int count_settings(const Routine *routine, const Symbol *symbol, const Expression **value)
{
    g_autoptr(GPtrArray) all = expressions_in(routine->body, NULL);
    int count = symbol->initial != NULL;
    *value = symbol->initial;
    for (guint i = 0; i < all->len; i++) {
        const Expression *one = all->pdata[i];
        if ((one->kind == EXPRESSION_ASSIGN || one->kind == EXPRESSION_ADDRESS) &&
            expression_is_variable(one->first, symbol)) {
            *value = one->text ? NULL : one->first->next;
            count++;
        }
    }
    return count;
}

/* Whether every level of the recursion has the same value in a parameter. */
static bool is_passed_on(const Tasking *tasking, guint index)
{
    const Routine *routine = tasking->routine;
    const Symbol *parameter = routine->parameters->pdata[index];
    const Expression *value;
    g_autoptr(GPtrArray) all = expressions_in(routine->body, NULL);
    for (guint i = 0; i < all->len; i++) {
        const Expression *argument = expression_callee(all->pdata[i]) == routine->name
                                         ? argument_at(all->pdata[i], index)
                                         : NULL;
        if (expression_callee(all->pdata[i]) == routine->name &&
            !(argument && expression_is_variable(argument, parameter)))
            return false;
    }
    return !parameter->type->is_reference && count_settings(routine, parameter, &value) == 0;
}

static bool is_size(const Expression *factor, int element_bytes)
{
    int64_t bytes = 0;
    return expression_constant(factor, &bytes) ? bytes == element_bytes
                                               : expression_is(factor, EXPRESSION_NUMBER, "sizeof");
}

/* The number of elements that an array is declared or allocated with; or NULL. */
static const Expression *length_of(const Routine *caller, const Symbol *array, int element_bytes)
{
    const Expression *value;
    if (array->type->kind == TYPE_ARRAY)
        return array->type->extent;
    if (count_settings(caller, array, &value) != 1 || !value)
        return NULL;
    value = expression_uncast(value);
    const char *name = expression_callee(value);
    const Expression *first = name ? value->first->next : NULL;
    if (!first || !word_in(name, "malloc calloc alloca __builtin_alloca"))
        return NULL;
    if (!first->next && !expression_is(first, EXPRESSION_BINARY, "*"))
        return element_bytes == 1 ? first : NULL;
    first = first->next ? first : first->first;
    return is_size(first->next, element_bytes) ? first
           : is_size(first, element_bytes)     ? first->next
                                               : NULL;
}

/* Whether its caller only fills an array, hands it to the call, and frees it. */
static bool is_given_up(const Routine *caller, const Symbol *array, const Expression *call)
{
    g_autoptr(GPtrArray) statements = statements_in(caller->body);
    for (guint i = 0; i < statements->len; i++) {
        const Statement *loop = statements->pdata[i];
        if (loop->kind == STATEMENT_LOOP && statement_holds(loop, call->position) &&
            !statement_holds(loop, array->position))
            return false;
    }
    g_autoptr(GPtrArray) all = expressions_in(caller->body, NULL);
    int unexplained = -1;
    for (guint i = 0; i < all->len; i++) {
        const Expression *one = all->pdata[i];
        const char *name = expression_callee(one);
        const Expression *operand = word_in(name, "free memset")           ? one->first->next
                                    : one->kind != EXPRESSION_ASSIGN       ? NULL
                                    : one->first->kind == EXPRESSION_INDEX ? one->first->first
                                                                           : one->first;
        unexplained += expression_is_variable(one, array);
        unexplained -= operand && expression_is_variable(operand, array) &&
                       (word_in(name, "free") || is_before(one->position, call->position));
    }
    return unexplained == 0 && !caller->has_goto;
}

/* Every first call must agree on the length, as a number or as another of its arguments. */
static bool measure(const Tasking *tasking, const Routine *caller, const Expression *call,
                    guint index, Board *board)
{
    const Expression *argument = argument_at(call, index), *value;
    const Symbol *array = argument && argument->kind == EXPRESSION_NAME ? argument->symbol : NULL;
    int bytes = type_element(board->parameter->type)->bytes;
    const Expression *length =
        array && array->scope == SCOPE_LOCAL && is_given_up(caller, array, call)
            ? length_of(caller, array, bytes)
            : NULL;
    int64_t capacity = LARGEST_BOARD_BYTES / bytes;
    const Symbol *counted = NULL;
    bool is_constant = length && expression_constant(length, &capacity);
    for (guint i = 0; length && !is_constant && i < tasking->routine->parameters->len; i++)
        if (length->kind == EXPRESSION_NAME && length->symbol &&
            symbol_is_automatic(length->symbol) && argument_at(call, i) &&
            expression_is_variable(argument_at(call, i), length->symbol) &&
            is_passed_on(tasking, i) &&
            count_settings(caller, length->symbol, &value) == (length->symbol->initial != NULL))
            counted = tasking->routine->parameters->pdata[i];
    bool agrees = !board->capacity || (board->capacity == capacity && board->length == counted);
    board->capacity = (int)capacity;
    board->length = counted;
    return agrees && (counted || is_constant) && capacity > 0 &&
           capacity <= LARGEST_BOARD_BYTES / bytes;
}

static bool measure_calls(const Tasking *tasking, guint index, Board *board)
{
    const Routine *routine = tasking->routine;
    g_autoptr(GPtrArray) callers =
        sources_routines_with(tasking->sources, routine->unit, routine->name);
    for (guint i = 0; i < callers->len; i++) {
        const Routine *caller = callers->pdata[i];
        g_autoptr(GPtrArray) all = expressions_in(caller->body, NULL);
        for (guint j = 0; caller != routine && j < all->len; j++)
            if (expression_callee(all->pdata[j]) == routine->name &&
                !measure(tasking, caller, all->pdata[j], index, board))
                return false;
    }
    return board->capacity > 0;
}

/* The plain stores of the loop itself must be all that changes the array. */
static bool list_stores(Tasking *tasking, const Group *group, const Symbol *parameter,
                        GPtrArray *stores)
{
    const TracedVariable *variable =
        trace_find(tasking_trace(tasking, tasking->routine->body), parameter);
    const Member *member = member_at(group, 0);
    for (guint i = 0; variable && i < variable->uses->len; i++) {
        const Use *use = traced_use(variable, i);
        if (use->kind == USE_READ ||
            (use->kind == USE_PASSED && use->statement == member->statement))
            continue;
        if (use->kind != USE_WRITE || path_indirections(use->path) != 1 || !use->target ||
            !statement_is_inside(use->statement, group->first) ||
            use->statement->kind != STATEMENT_EXPRESSION ||
            use->statement->value->first != use->target || use->statement == member->statement ||
            expression_root(use->target) != parameter)
            return false;
        if (!g_ptr_array_find(stores, use->statement, NULL))
            g_ptr_array_add(stores, (void *)use->statement);
    }
    return stores->len > 0;
}

void board_find(Tasking *tasking, Group *group)
{
    const Routine *routine = tasking->routine;
    if (group->members->len != 1 || g_hash_table_size(tasking->leads_back) != 1)
        return;
    for (guint i = 0; i < routine->parameters->len; i++) {
        Board board = {.parameter = routine->parameters->pdata[i]};
        const Type *type = board.parameter->type;
        if (type->kind == TYPE_POINTER && !type->is_const && type_is_number(type_element(type)) &&
            type_element(type)->bytes > 0 && is_passed_on(tasking, i) &&
            list_stores(tasking, group, board.parameter, group->board_stores) &&
            measure_calls(tasking, i, &board)) {
            group->board = board;
            return;
        }
        g_ptr_array_set_size(group->board_stores, 0);
    }
}

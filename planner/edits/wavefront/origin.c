/* Follows pointers and references back to arrays and allocations. */
#include "planner/edits/wavefront/origin.h"

#include "planner/source/expression.h"

enum { MAX_CALLERS = 4 };

static bool is_allocation(const Expression *value)
{
    value = expression_uncast(value);
    return value->kind == EXPRESSION_NEW || value->kind == EXPRESSION_NUMBER ||
           word_in(expression_callee(value), "malloc calloc aligned_alloc");
}

static bool names(const Expression *expression, const Symbol *symbol)
{
    return expression && expression->kind == EXPRESSION_NAME && expression->symbol &&
           symbol_identity(expression->symbol) == symbol_identity(symbol);
}

typedef struct {
    const Symbol *pointer;
    bool is_cxx;
    bool is_found;
} RedirectionSearch;

static bool may_take_reference(const Expression *call, guint position)
{
    const Routine *callee = call->first->function;
    if (!callee)
        return word_in(expression_callee(call), "swap exchange tie ref");
    return position < callee->parameters->len &&
           ((const Symbol *)g_ptr_array_index(callee->parameters, position))->type->is_reference;
}

static void note_redirection(const Expression *expression, void *context)
{
    RedirectionSearch *search = context;
    if (expression->kind == EXPRESSION_CALL && search->is_cxx) {
        guint position = 0;
        for (const Expression *argument = expression->first->next; argument;
             argument = argument->next, position++)
            search->is_found |=
                names(argument, search->pointer) && may_take_reference(expression, position);
    } else if (names(expression->first, search->pointer)) {
        search->is_found |= expression->kind == EXPRESSION_ADDRESS ||
                            (expression->kind == EXPRESSION_ASSIGN &&
                             (expression->text || !is_allocation(expression->first->next)));
    }
}

static void note_hidden_redirection(const Statement *statement, void *context)
{
    RedirectionSearch *search = context;
    bool is_reference = statement->symbol && statement->symbol->type->is_reference;
    search->is_found |= statement->value &&
                        (is_reference || statement->kind == STATEMENT_UNPARSED) &&
                        expression_mentions(statement->value, search->pointer);
}

/* Whether a pointer is ever given anything but a new allocation. */
static bool is_redirected(Sources *sources, Unit *unit, const Symbol *pointer)
{
    RedirectionSearch search = {pointer, unit->dialect == DIALECT_CXX, false};
    g_autoptr(GPtrArray) routines = sources_routines_with(sources, unit, pointer->name);
    for (guint index = 0; index < routines->len; index++)
        statement_visit(((Routine *)g_ptr_array_index(routines, index))->body,
                        &(SyntaxVisitor){note_hidden_redirection, note_redirection, &search});
    return search.is_found;
}

typedef enum { ORIGIN_UNKNOWN, ORIGIN_OWN, ORIGIN_CALLER } Origin;

static Origin origin_of(Sources *sources, const Routine *routine, const Symbol *symbol)
{
    const Type *type = symbol->type;
    bool is_parameter = symbol->scope == SCOPE_PARAMETER;
    bool is_pointer = type->kind == TYPE_POINTER || (is_parameter && type->kind == TYPE_ARRAY);
    if (symbol->scope >= SCOPE_MEMBER || symbol->is_overlaid || type->kind == TYPE_UNKNOWN ||
        (symbol_is_automatic(symbol) && symbol->owner != routine) ||
        (is_pointer && is_redirected(sources, routine->unit, symbol)))
        return ORIGIN_UNKNOWN;
    if (!is_pointer && !type->is_reference)
        return ORIGIN_OWN;
    if (is_parameter)
        return ORIGIN_CALLER;
    bool is_fresh = !symbol->initial || is_allocation(symbol->initial);
    return is_fresh && !type->is_reference && !symbol->is_exported ? ORIGIN_OWN : ORIGIN_UNKNOWN;
}

typedef struct {
    Sources *sources;
    const Routine *callee, *caller;
    const Symbol *pair[2];
    int depth;
    int mentions, clean_calls;
} CallSearch;

static bool differ_within(Sources *sources, const Routine *routine, const Symbol *const *pair,
                          int depth);

/* The variable that stands at a call for one of the callee's; NULL where there is none. */
static const Symbol *symbol_at_call(const CallSearch *search, const Expression *call,
                                    const Symbol *symbol)
{
    guint position = 0;
    if (!g_ptr_array_find(search->callee->parameters, symbol, &position))
        return symbol;
    const Expression *argument = call->first->next;
    for (; argument && position > 0; position--)
        argument = argument->next;
    argument = argument ? expression_uncast(argument) : NULL;
    if (argument && word_in(expression_callee(argument), "data c_str") &&
        argument->first->kind == EXPRESSION_MEMBER &&
        expression_type(argument->first->first)->kind == TYPE_SEQUENCE)
        argument = argument->first->first;
    return argument && argument->kind == EXPRESSION_NAME ? argument->symbol : NULL;
}

static void note_call(const Expression *expression, void *context)
{
    CallSearch *search = context;
    search->mentions += expression->text == search->callee->name && !expression->symbol;
    if (expression_callee(expression) != search->callee->name)
        return;
    const Symbol *pair[] = {symbol_at_call(search, expression, search->pair[0]),
                            symbol_at_call(search, expression, search->pair[1])};
    search->clean_calls += pair[0] && pair[1] && search->caller != search->callee &&
                           search->clean_calls == search->mentions &&
                           differ_within(search->sources, search->caller, pair, search->depth + 1);
}

static bool differ_within(Sources *sources, const Routine *routine, const Symbol *const *pair,
                          int depth)
{
    Origin origins[] = {origin_of(sources, routine, pair[0]), origin_of(sources, routine, pair[1])};
    if (symbol_identity(pair[0]) == symbol_identity(pair[1]) || origins[0] == ORIGIN_UNKNOWN ||
        origins[1] == ORIGIN_UNKNOWN)
        return false;
    /* What a call makes for itself is not what it was given. */
    for (int side = 0; side < 2; side++)
        if (origins[side] == ORIGIN_OWN &&
            (origins[!side] == ORIGIN_OWN || symbol_is_automatic(pair[side])))
            return true;
    if (!routine->name || depth == MAX_CALLERS)
        return false;
    CallSearch search = {sources, routine, NULL, {pair[0], pair[1]}, depth, 0, 0};
    g_autoptr(GPtrArray) callers = sources_routines_with(sources, routine->unit, routine->name);
    for (guint index = 0; index < callers->len; index++) {
        search.caller = g_ptr_array_index(callers, index);
        statement_visit(search.caller->body,
                        &(SyntaxVisitor){.expression = note_call, .context = &search});
    }
    /* A mention that is no call hands the routine to callers that cannot be seen. */
    return search.clean_calls > 0 && search.clean_calls == search.mentions;
}

bool origins_differ(Sources *sources, const Routine *routine, const Symbol *one,
                    const Symbol *other)
{
    return differ_within(sources, routine, (const Symbol *[]){one, other}, 0);
}

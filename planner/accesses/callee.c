/* Finds the routines that a call through a variable may run. */
#include "planner/accesses/callee.h"

#include "planner/source/expression.h"
#include "planner/source/token.h"

typedef struct {
    Sources *sources;
    Unit *unit;
    GPtrArray *routines;
    GPtrArray *followed; /* the Symbols whose values have been looked up */
    bool is_complete;
} Search;

typedef struct {
    Search *search;
    const Symbol *variable;
    guint position; /* of a parameter */
    bool has_source;
} Origins;

static void gather(Search *search, const Expression *callable);

void callees_gather_methods(const GPtrArray *named, const Structure *structure, GPtrArray *routines)
{
    for (guint index = 0; index < named->len; index++) {
        Routine *routine = g_ptr_array_index(named, index);
        const Structure *own = routine->structure;
        if (own && (!structure || own->name == structure->name ||
                    structure_descends(own, structure) || structure_descends(structure, own)))
            g_ptr_array_add(routines, routine);
    }
}

void callees_gather_pointed_methods(Sources *sources, Unit *unit, GPtrArray *routines)
{
    TokenCursor cursor = {.tokens = (Token *)unit->tokens->data, .end = unit->tokens->len};
    for (; !cursor_done(&cursor); cursor_next(&cursor)) {
        if (!cursor_at(&cursor, "&") || !token_is(cursor_peek(&cursor, 2), "::"))
            continue;
        while (token_is(cursor_peek(&cursor, 4), "::"))
            cursor.at += 2;
        if (token_is(cursor_peek(&cursor, 4), "("))
            continue;
        g_autoptr(GPtrArray) named =
            sources_routines_named(sources, unit, cursor_peek(&cursor, 3)->text);
        callees_gather_methods(named, NULL, routines);
    }
}

static void gather_origin(const Expression *expression, void *context)
{
    Origins *origins = context;
    const Symbol *variable = origins->variable;
    const Expression *value = NULL;
    if (expression->kind == EXPRESSION_ASSIGN &&
        expression_is_variable(expression->first, variable)) {
        value = expression->first->next;
    } else if (variable->scope == SCOPE_PARAMETER && variable->owner->name &&
               expression_callee(expression) == variable->owner->name) {
        value = expression->first->next;
        for (guint skipped = 0; value && skipped < origins->position; skipped++)
            value = value->next;
    }
    if (value)
        gather(origins->search, value);
    origins->has_source |= value != NULL;
}

static void gather_variable(Search *search, const Symbol *variable)
{
    if (g_ptr_array_find(search->followed, variable, NULL))
        return;
    g_ptr_array_add(search->followed, (gpointer)variable);
    Origins origins = {search, variable, 0, variable->initial != NULL};
    if (variable->initial)
        gather(search, variable->initial);
    const char *word = variable->name;
    if (variable->scope == SCOPE_PARAMETER && variable->owner->name &&
        g_ptr_array_find(variable->owner->parameters, variable, &origins.position))
        word = variable->owner->name;
    g_autoptr(GPtrArray) users = sources_routines_with(search->sources, search->unit, word);
    for (guint index = 0; index < users->len; index++)
        statement_visit(((Routine *)g_ptr_array_index(users, index))->body,
                        &(SyntaxVisitor){.expression = gather_origin, .context = &origins});
    search->is_complete &= origins.has_source;
}

static void gather(Search *search, const Expression *callable)
{
    const Structure *structure = expression_type(callable)->structure;
    if (callable->lambda) {
        g_ptr_array_add(search->routines, (gpointer)callable->lambda);
    } else if (structure) {
        g_autoptr(GPtrArray) named = sources_routines_named(search->sources, search->unit,
                                                            g_intern_static_string("operator()"));
        callees_gather_methods(named, structure, search->routines);
    } else if (callable->kind == EXPRESSION_NAME &&
               (!callable->symbol || callable->symbol->scope != SCOPE_PARAMETER)) {
        GPtrArray *named = sources_routines_named(search->sources, search->unit, callable->text);
        if (!named->len && callable->symbol && callable->symbol->scope != SCOPE_UNKNOWN)
            gather_variable(search, callable->symbol);
        g_ptr_array_extend_and_steal(search->routines, named);
    } else if (callable->kind == EXPRESSION_NAME) {
        gather_variable(search, callable->symbol);
    } else if (callable->kind == EXPRESSION_LIST) {
        for (const Expression *item = callable->first; item; item = item->next)
            gather(search, item);
    } else if (callable->kind == EXPRESSION_CHOICE) {
        gather(search, callable->first->next);
        gather(search, callable->first->next->next);
    } else if (callable->kind == EXPRESSION_ADDRESS || callable->kind == EXPRESSION_DEREFERENCE ||
               callable->kind == EXPRESSION_INDEX || callable->kind == EXPRESSION_CAST) {
        gather(search, callable->first);
    } else {
        search->is_complete &= callable->kind == EXPRESSION_NUMBER;
    }
}

bool callees_gather(Sources *sources, Unit *unit, const Expression *callable, GPtrArray *routines)
{
    g_autoptr(GPtrArray) followed = g_ptr_array_new();
    Search search = {sources, unit, routines, followed, true};
    gather(&search, callable);
    return search.is_complete;
}

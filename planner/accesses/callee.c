/* Finds the routines that a call through a variable may run. */
#include "planner/accesses/callee.h"

#include "planner/source/expression.h"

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

static void gather_call_operators(Search *search, const Structure *structure)
{
    for (; structure; structure = structure->base) {
        for (guint index = 0; index < structure->methods->len; index++) {
            const Routine *method = g_ptr_array_index(structure->methods, index);
            if (word_in(method->name, "operator()"))
                g_ptr_array_extend_and_steal(search->routines,
                                             sources_bodies_of(search->sources, method, false));
        }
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
    const Type *type = expression_type(callable);
    const Routine *function = callable->kind == EXPRESSION_NAME ? callable->function : NULL;
    function = type->lambda ? type->lambda : function;
    if (function) {
        GPtrArray *bodies = sources_bodies_of(search->sources, function, false);
        if (!bodies->len)
            g_ptr_array_add(bodies, (gpointer)function);
        g_ptr_array_extend_and_steal(search->routines, bodies);
    } else if (type->structure) {
        gather_call_operators(search, type->structure);
    } else if (callable->kind == EXPRESSION_NAME && callable->prototype) {
        return;
    } else if (callable->kind == EXPRESSION_NAME &&
               (!callable->symbol || (dialect_is_fortran(search->unit->dialect) &&
                                      callable->symbol->scope != SCOPE_PARAMETER))) {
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

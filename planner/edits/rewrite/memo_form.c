#include "planner/edits/rewrite/memo_form.h"

#include "planner/source/expression.h"

#include <string.h>

typedef struct {
    MemoForm form;
    uint64_t varying;
    const Statement *statement; /* that is being visited */
    const Expression *key, *value;
    GPtrArray *arrays, *assigned; /* of Symbol */
    int mentions, known_mentions; /* of the map */
    bool is_sound;
} Match;

static const Expression *argument_of(const Expression *call, int index)
{
    const Expression *argument = call->first->next;
    while (argument && index-- > 0)
        argument = argument->next;
    return argument;
}

static bool is_map(const Expression *expression)
{
    return word_in(expression_type(expression)->name, "map unordered_map") &&
           (expression->kind == EXPRESSION_NAME || expression->kind == EXPRESSION_MEMBER);
}

static bool is_method_of(const Expression *call, const Expression *object, const char *names)
{
    return call && call->kind == EXPRESSION_CALL &&
           expression_is(call->first, EXPRESSION_MEMBER, names) &&
           expression_equal(call->first->first, object);
}

static const Expression *without_move(const Expression *value)
{
    return word_in(expression_callee(value), "move") ? argument_of(value, 0) : value;
}

/* The first of the things that braces, a pair or a tuple hold; NULL for any other expression. */
static const Expression *first_element(const Expression *expression)
{
    if (expression->kind == EXPRESSION_LIST)
        return expression->first;
    return word_in(expression_callee(expression), "make_pair make_tuple pair tuple")
               ? argument_of(expression, 0)
               : NULL;
}

/* A bit for each parameter that can be read back from the key. */
static uint64_t parameters_in(const Match *match, const Expression *key)
{
    const Symbol *symbol = key->kind == EXPRESSION_NAME ? key->symbol : NULL;
    guint index = 0;
    if (symbol &&
        (g_ptr_array_find(match->assigned, symbol, NULL) || symbol->type->kind == TYPE_REAL))
        return 0;
    if (symbol && g_ptr_array_find(match->form.routine->parameters, symbol, &index))
        return index < 63 ? (uint64_t)1 << index : 0;
    if (symbol && symbol->scope == SCOPE_LOCAL && symbol->initial && !type_is_number(symbol->type))
        return parameters_in(match, symbol->initial);
    uint64_t held = 0;
    for (const Expression *element = first_element(key); element; element = element->next)
        held |= parameters_in(match, element);
    return held;
}

static void note_key(Match *match, const Expression *key)
{
    match->is_sound &= key && (!match->key || expression_equal(key, match->key));
    match->key = key;
    match->known_mentions++;
}

static void note_insertion(Match *match, const Expression *key, const Expression *value)
{
    match->is_sound &= !match->form.store && value;
    match->form.store = match->statement;
    match->value = value ? without_move(value) : NULL;
    if (key)
        note_key(match, key);
}

static void note_map_use(const Expression *expression, void *context)
{
    Match *match = context;
    const Expression *map = match->form.map, *first = expression->first;
    match->mentions += expression_equal(expression, map);
    if (is_method_of(expression, map, "end cend")) {
        match->known_mentions++;
    } else if (is_method_of(expression, map, "find count contains at")) {
        note_key(match, argument_of(expression, 0));
    } else if (expression->kind == EXPRESSION_INDEX && expression_equal(first, map)) {
        note_key(match, first->next);
    } else if (is_method_of(expression, map, "emplace try_emplace") &&
               !argument_of(expression, 2)) {
        note_insertion(match, argument_of(expression, 0), argument_of(expression, 1));
    } else if (is_method_of(expression, map, "insert") && argument_of(expression, 0)) {
        const Expression *key = first_element(argument_of(expression, 0));
        note_insertion(match, key, key ? key->next : NULL);
    } else if (expression->kind == EXPRESSION_ASSIGN &&
               expression_root(first) == expression_root(map) &&
               memo_form_is_named_in(&match->form, first)) {
        match->is_sound &= !expression->text && first->kind == EXPRESSION_INDEX &&
                           expression_equal(first->first, map);
        match->form.overwrites = true;
        note_insertion(match, NULL, first->next);
    }
}

static void note_statement(const Statement *statement, void *context)
{
    Match *match = context;
    match->statement = statement;
    match->is_sound &= statement->kind != STATEMENT_UNPARSED;
}

static void note_table(const Expression *expression, void *context)
{
    Match *match = context;
    const Symbol *root = expression_root(expression);
    if (!match->form.map && is_map(expression) && !(root && root->scope == SCOPE_LOCAL))
        match->form.map = expression;
    if (expression->kind == EXPRESSION_ADDRESS ||
        (expression->kind == EXPRESSION_ASSIGN && expression->first->kind == EXPRESSION_NAME))
        g_ptr_array_add(match->assigned, (gpointer)expression_root(expression->first));
}

static bool finds_entry(const Match *match, const Expression *iterator)
{
    const Expression *map = match->form.map;
    if (iterator->kind == EXPRESSION_NAME)
        return g_ptr_array_find(match->form.lookups, iterator->symbol, NULL);
    return is_method_of(iterator, map, "find") ||
           (expression_is(iterator, EXPRESSION_MEMBER, "first") &&
            is_method_of(iterator->first, map, "emplace try_emplace insert"));
}

static bool is_entry(const Match *match, const Expression *value)
{
    const Expression *map = match->form.map;
    if (value->kind == EXPRESSION_ASSIGN)
        return is_entry(match, value->first);
    if (expression_is(value, EXPRESSION_MEMBER, "second"))
        return finds_entry(match, value->first->kind == EXPRESSION_DEREFERENCE ? value->first->first
                                                                               : value->first);
    return is_method_of(value, map, "at") ||
           (value->kind == EXPRESSION_INDEX && expression_equal(value->first, map));
}

static void note_lookup(const Statement *statement, void *context)
{
    Match *match = context;
    if (statement->kind == STATEMENT_DECLARATION && statement->value &&
        finds_entry(match, statement->value))
        g_ptr_array_add(match->form.lookups, statement->symbol);
}

/* An iterator to the entry may only be set to another, and the entry is never changed through it.
 */
static void check_lookup_change(const Expression *expression, void *context)
{
    Match *match = context;
    if (expression->kind == EXPRESSION_ASSIGN &&
        g_ptr_array_find(match->form.lookups, expression_root(expression->first), NULL))
        match->is_sound &= expression->first->kind == EXPRESSION_NAME && !expression->text &&
                           finds_entry(match, expression->first->next);
}

typedef struct {
    const MemoForm *form;
    const Expression *wanted;
    const char *callee;
    bool is_found;
} Search;

static void note_match(const Expression *expression, void *context)
{
    Search *search = context;
    search->is_found |=
        (search->wanted && expression_equal(expression, search->wanted)) ||
        (search->form && g_ptr_array_find(search->form->lookups, expression->symbol, NULL)) ||
        (search->callee && expression_callee(expression) == search->callee);
}

bool memo_form_is_named_in(const MemoForm *form, const Expression *expression)
{
    Search search = {form, form->map, NULL, false};
    expression_visit(expression, &(SyntaxVisitor){.expression = note_match, .context = &search});
    return search.is_found;
}

bool memo_form_calls(const Routine *caller, const Routine *callee)
{
    Search search = {.callee = callee->name};
    statement_visit(caller->body, &(SyntaxVisitor){.expression = note_match, .context = &search});
    return search.is_found;
}

static bool is_same_number(const Type *one, const Type *other)
{
    return !type_is_number(one) || (one->kind == other->kind && one->bytes == other->bytes);
}

static bool names_map(const Match *match, const Statement *statement)
{
    Search search = {&match->form, match->form.map, NULL, false};
    statement_visit(statement, &(SyntaxVisitor){.expression = note_match, .context = &search});
    return search.is_found;
}

/* Once the table has been consulted, every result is the entry, or the value just stored in it. */
static void check_return(const Statement *statement, void *context)
{
    Match *match = context;
    const Expression *result = statement->value;
    if (statement->kind != STATEMENT_RETURN || statement->routine != match->form.routine)
        return;
    bool is_stored = result && match->form.store->next == statement &&
                     result->kind == EXPRESSION_NAME && expression_equal(result, match->value);
    match->is_sound &=
        result && (is_entry(match, result) ||
                   (is_stored && is_same_number(expression_type(result),
                                                expression_type(match->form.map)->element
                                                    ? expression_type(match->form.map)->element
                                                    : match->form.routine->result_type)));
}

static void note_outside_use(const Expression *expression, void *context)
{
    Match *match = context;
    const Expression *object =
        expression->kind == EXPRESSION_CALL ? expression->first->first : NULL;
    match->mentions += expression->text == match->form.map->text && is_map(expression);
    match->known_mentions +=
        object && object->text == match->form.map->text && is_map(object) &&
        word_in(expression->first->text, "size empty clear reserve count find end at");
}

/* The order of an unordered map's entries shows the order in which they were made. */
static void check_outside_uses(Sources *sources, Match *match)
{
    const Routine *routine = match->form.routine;
    g_autoptr(GPtrArray) others =
        sources_routines_with(sources, routine->unit, match->form.map->text);
    for (guint index = 0; index < others->len; index++)
        if (others->pdata[index] != routine)
            statement_visit(((const Routine *)others->pdata[index])->body,
                            &(SyntaxVisitor){.expression = note_outside_use, .context = match});
}

static void match_map(Sources *sources, Match *match)
{
    const Routine *routine = match->form.routine;
    const Type *result = routine->result_type;
    statement_visit(routine->body, &(SyntaxVisitor){note_lookup, NULL, match});
    statement_visit(routine->body, &(SyntaxVisitor){note_statement, note_map_use, match});
    if (!word_in(expression_type(match->form.map)->name, "map"))
        check_outside_uses(sources, match);
    match->is_sound = match->is_sound && match->form.store && match->key &&
                      match->mentions == match->known_mentions &&
                      !(match->varying & ~parameters_in(match, match->key)) &&
                      !memo_form_is_named_in(&match->form, match->value) &&
                      (!result->is_reference || result->is_const);
    bool is_consulted = false;
    for (const Statement *one = routine->body->body; one && match->is_sound; one = one->next) {
        is_consulted |= names_map(match, one);
        if (is_consulted)
            statement_visit(one, &(SyntaxVisitor){check_return, check_lookup_change, match});
    }
    match->form.work = match->form.store;
    const Symbol *stored =
        match->is_sound && match->value->kind == EXPRESSION_NAME ? match->value->symbol : NULL;
    for (const Statement *one = stored ? match->form.store->parent->body : NULL; one;
         one = one->next)
        if (one->next == match->form.store && statement_unwrapped(one)->symbol == stored &&
            !names_map(match, one))
            match->form.work = one;
}

/* The bits of the parameters that subscript an element such as `table[a][b].known`. */
static uint64_t parameters_in_subscripts(const Match *match, const Expression *element)
{
    uint64_t held = 0;
    for (; element->first; element = element->first)
        held |= element->kind == EXPRESSION_INDEX ? parameters_in(match, element->first->next) : 0;
    return held;
}

static void note_array_store(const Expression *expression, void *context)
{
    Match *match = context;
    const Symbol *root =
        expression->kind == EXPRESSION_ASSIGN ? expression_root(expression->first) : NULL;
    if (!root || statement_holds(match->form.store, root->position))
        return;
    bool is_total = expression->text && expression->first->kind == EXPRESSION_NAME &&
                    !symbol_is_automatic(root);
    if (is_total)
        return;
    match->is_sound &= !expression->text && expression->first->kind != EXPRESSION_NAME &&
                       !(match->varying & ~parameters_in_subscripts(match, expression->first));
    g_ptr_array_add(match->arrays, (gpointer)root);
    match->known_mentions++;
}

static void count_array_mention(const Expression *expression, void *context)
{
    Match *match = context;
    match->mentions +=
        expression->symbol && g_ptr_array_find(match->arrays, expression->symbol, NULL);
}

static void note_keyed_load(const Expression *expression, void *context)
{
    Match *match = context;
    const Type *type = expression_type(expression);
    count_array_mention(expression, match);
    match->known_mentions +=
        (expression->kind == EXPRESSION_INDEX || expression->kind == EXPRESSION_MEMBER) &&
        type_is_number(type) &&
        g_ptr_array_find(match->arrays, expression_root(expression), NULL) &&
        !(match->varying & ~parameters_in_subscripts(match, expression));
}

static void forbid_leaving(const Statement *statement, void *context)
{
    ((Match *)context)->is_sound &=
        statement->kind != STATEMENT_RETURN && statement->kind != STATEMENT_UNPARSED;
}

/* `if (table[key] < 0) table[key] = work(key);` and then loads of that element. The branch reads no
 * entry and sets nothing else, so the element is the same after each call. */
static void match_arrays(Match *match)
{
    const Statement *body = match->form.routine->body;
    for (const Statement *one = body->body; one && !match->arrays->len; one = one->next) {
        match->form.store = one;
        if (one->kind == STATEMENT_IF && !one->otherwise && !one->setup && one->body)
            statement_visit(one->body, &(SyntaxVisitor){NULL, note_array_store, match});
    }
    match->is_sound &= match->arrays->len > 0;
    bool is_after = false;
    for (const Statement *one = body->body; one && match->is_sound; one = one->next) {
        if (one == match->form.store) {
            statement_visit(one->body,
                            &(SyntaxVisitor){forbid_leaving, count_array_mention, match});
            expression_visit(one->value, &(SyntaxVisitor){NULL, note_keyed_load, match});
            is_after = true;
        } else {
            statement_visit(
                one,
                &(SyntaxVisitor){NULL, is_after ? note_keyed_load : count_array_mention, match});
        }
    }
    match->is_sound &= match->mentions == match->known_mentions;
}

MemoForm memo_form_match(Sources *sources, const Routine *routine, uint64_t varying)
{
    g_autoptr(GPtrArray) arrays = g_ptr_array_new();
    g_autoptr(GPtrArray) assigned = g_ptr_array_new();
    Match match = {{routine, .lookups = g_ptr_array_new()},
                   varying,
                   .arrays = arrays,
                   .assigned = assigned,
                   .is_sound = true};
    statement_visit(routine->body, &(SyntaxVisitor){NULL, note_table, &match});
    if (match.form.map)
        match_map(sources, &match);
    else
        match_arrays(&match);
    match.form.store = match.is_sound ? match.form.store : NULL;
    return match.form;
}

void memo_form_clear(MemoForm *form)
{
    g_ptr_array_unref(form->lookups);
}

bool memo_form_stores(const MemoForm *form, const Statement *statement)
{
    /* A map's subscript and its methods count as stores, though they find an entry. */
    if (form->map)
        return !statement->value || memo_form_is_named_in(form, statement->value);
    return statement_is_inside(statement, form->store);
}

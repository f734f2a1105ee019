/* Finds a pointer's length in its subscripts, its allocation, the code that clears it, or the
 * calls that pass it. */
#include "planner/edits/sharing/section.h"

#include "planner/source/expression.h"
#include "planner/source/update.h"

typedef struct {
    Sources *sources;
    const Symbol *pointer;
    const Routine *routine;
    const Expression *allocated, *cleared, *swept;
    const Counter *counter; /* of the loop that is being searched */
    int assignments;
    int depth;
} Clues;

static const Expression *length_of(Sources *sources, const Symbol *pointer, const Routine *routine,
                                   int depth, bool *is_assumed);

static bool is_sizeof(const Expression *expression)
{
    return expression_is(expression_uncast(expression), EXPRESSION_NUMBER, "sizeof");
}

/* The length in `length * sizeof x`, or NULL. */
static const Expression *other_factor(const Expression *one, const Expression *other)
{
    if (is_sizeof(one) == is_sizeof(other))
        return NULL;
    return expression_uncast(is_sizeof(one) ? other : one);
}

static const Expression *length_in_bytes(const Expression *bytes)
{
    bool is_product = expression_is(bytes, EXPRESSION_BINARY, "*");
    return is_product ? other_factor(bytes->first, bytes->first->next) : NULL;
}

static const Expression *allocated_length(const Expression *value)
{
    value = expression_uncast(value);
    const Expression *first = value->first;
    if (value->kind == EXPRESSION_NEW)
        return first && first->kind != EXPRESSION_LIST ? first : NULL;
    if (word_in(expression_callee(value), "calloc") && expression_operand_count(value) == 3)
        return other_factor(first->next, first->next->next);
    if (word_in(expression_callee(value), "malloc") && first->next)
        return length_in_bytes(first->next);
    return value->symbol && value->symbol->type->kind == TYPE_ARRAY ? value->symbol->type->extent
                                                                    : NULL;
}

static const Expression *plus_one(Unit *unit, const Expression *expression)
{
    Expression *copy = unit_allocate(unit, sizeof *copy);
    *copy = *expression;
    copy->next = NULL;
    return expression_of(unit, EXPRESSION_BINARY, "+", copy,
                         expression_number(unit, 1, copy->position));
}

static void note_sweep(const Expression *expression, void *context)
{
    Clues *clues = context;
    bool is_clearing = expression->kind == EXPRESSION_ASSIGN && !expression->text &&
                       expression->first->next->kind == EXPRESSION_NUMBER;
    const Expression *element = is_clearing ? expression->first : expression;
    const Counter *counter = clues->counter;
    if (element->kind != EXPRESSION_INDEX ||
        !expression_is_variable(element->first, clues->pointer) ||
        !expression_is_variable(element->first->next, counter->symbol))
        return;
    const Expression **clue = is_clearing ? &clues->cleared : &clues->swept;
    if (!*clue)
        *clue = word_in(counter->comparison, "<=") ? plus_one(clues->routine->unit, counter->bound)
                                                   : counter->bound;
}

static void note_statement(const Statement *statement, void *context)
{
    Clues *clues = context;
    Counter counter;
    if (statement->kind != STATEMENT_LOOP ||
        counter_of_loop(statement, &counter) != COUNTER_FOUND ||
        !word_in(counter.comparison, "< <= !=") || counter.subtracts)
        return;
    clues->counter = &counter;
    statement_visit(statement->body, &(SyntaxVisitor){.expression = note_sweep, .context = clues});
    clues->counter = NULL;
}

static void note_expression(const Expression *expression, void *context)
{
    Clues *clues = context;
    const Expression *first = expression->first;
    if (expression->kind == EXPRESSION_ASSIGN && expression_is_variable(first, clues->pointer)) {
        clues->assignments++;
        clues->allocated = expression->text ? NULL : allocated_length(first->next);
    } else if (word_in(expression_callee(expression), "memset") &&
               expression_operand_count(expression) == 4 &&
               expression_is_variable(first->next, clues->pointer)) {
        clues->cleared = length_in_bytes(first->next->next->next);
    }
}

static bool is_context_free(const Expression *expression)
{
    const Symbol *symbol = expression->symbol;
    bool is_free = !symbol || !symbol->owner;
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        is_free &= is_context_free(operand);
    return is_free;
}

/* A length that a caller knows is of use where it passes it too, or where it is global. */
static const Expression *length_at_call(const Clues *clues, const Expression *call,
                                        const Symbol *array)
{
    bool is_assumed = false;
    const Expression *length =
        length_of(clues->sources, array, array->owner, clues->depth + 1, &is_assumed);
    const GPtrArray *parameters = clues->routine->parameters;
    if (is_assumed)
        return NULL;
    const Expression *argument = call->first->next;
    for (guint index = 0; length && argument && index < parameters->len;
         index++, argument = argument->next)
        if (expression_equal(argument, length) && argument->macro == length->macro)
            return expression_name(clues->routine->unit, g_ptr_array_index(parameters, index),
                                   call->position);
    return length && is_context_free(length) && call->position.file == clues->routine->position.file
               ? length
               : NULL;
}

static void note_call(const Expression *call, void *context)
{
    Clues *clues = context;
    guint position = 0;
    if (expression_callee(call) != clues->routine->name ||
        !g_ptr_array_find(clues->routine->parameters, clues->pointer, &position))
        return;
    const Expression *argument = call->first->next;
    for (; argument && position > 0; position--)
        argument = argument->next;
    const Expression *length =
        argument && argument->symbol ? length_at_call(clues, call, argument->symbol) : NULL;
    bool agrees = clues->assignments++ == 0 ||
                  (length && clues->allocated && expression_equal(length, clues->allocated));
    clues->allocated = agrees ? length : NULL;
}

static void search(Clues *clues, const char *word, Unit *unit,
                   void (*note)(const Expression *, void *))
{
    g_autoptr(GPtrArray) routines = sources_routines_with(clues->sources, unit, word);
    for (guint index = 0; index < routines->len; index++)
        statement_visit(((Routine *)g_ptr_array_index(routines, index))->body,
                        &(SyntaxVisitor){.expression = note, .context = clues});
}

static const Expression *length_of(Sources *sources, const Symbol *pointer, const Routine *routine,
                                   int depth, bool *is_assumed)
{
    enum { MAX_CALLERS = 3 };
    if (pointer->type->extent || !routine || depth > MAX_CALLERS)
        return pointer->type->extent;
    Clues clues = {.sources = sources, .pointer = pointer, .routine = routine, .depth = depth};
    if (pointer->initial) {
        clues.allocated = allocated_length(pointer->initial);
        clues.assignments = pointer->initial->kind != EXPRESSION_NUMBER;
    }
    statement_visit(routine->body, &(SyntaxVisitor){note_statement, note_expression, &clues});
    if (!clues.assignments && pointer->scope == SCOPE_PARAMETER && routine->name)
        search(&clues, routine->name, routine->unit, note_call);
    else if (!clues.assignments && !pointer->owner)
        search(&clues, pointer->name, routine->unit, note_expression);
    if (clues.allocated && (clues.assignments == 1 || pointer->scope == SCOPE_PARAMETER) &&
        (pointer->owner || is_context_free(clues.allocated)))
        return clues.allocated;
    *is_assumed = true;
    return clues.cleared ? clues.cleared : clues.swept;
}

typedef struct {
    const Statement *loop;
    const Expression *mention;
    bool holds;
} Validity;

static void note_change(const Expression *expression, void *context)
{
    Validity *validity = context;
    if (expression->kind == EXPRESSION_ASSIGN &&
        expression_is_variable(expression->first, validity->mention->symbol))
        validity->holds &= expression->position.line < validity->mention->position.line &&
                           expression->position.line < validity->loop->position.line;
}

static void note_scope(const Statement *statement, void *context)
{
    Validity *validity = context;
    if (statement->symbol == validity->mention->symbol)
        validity->holds &= statement->position.line < validity->loop->position.line &&
                           statement_is_inside(validity->loop, statement->parent->parent);
}

/* Whether it can be named at the loop, and means there what it meant where it was found. */
static bool is_valid_at(const Expression *length, const Statement *loop)
{
    Validity validity = {loop, length, true};
    const Symbol *symbol = length->symbol;
    if (symbol && symbol->owner && symbol->owner != loop->routine)
        return false;
    if (symbol)
        statement_visit(loop->routine->body, &(SyntaxVisitor){note_scope, note_change, &validity});
    for (const Expression *operand = length->first; operand; operand = operand->next)
        validity.holds &= is_valid_at(operand, loop);
    return validity.holds;
}

/* The one element expression that every update of the variable writes through its own name. */
static const Expression *common_target(const TracedVariable *variable)
{
    const Expression *target = NULL;
    for (guint index = 0; index < variable->uses->len; index++) {
        const Use *use = traced_use(variable, index);
        if (use->kind != USE_UPDATE)
            continue;
        if (!use->target->first || !expression_is_variable(use->target->first, variable->symbol) ||
            (target && !expression_equal(target, use->target)))
            return NULL;
        target = use->target;
    }
    return target;
}

bool section_is_honoured(const Symbol *symbol)
{
    return symbol->owner || symbol->scope == SCOPE_MEMBER;
}

char *section_of_element(const Trace *trace, const TracedVariable *variable)
{
    const Expression *target = common_target(variable);
    if (!section_is_honoured(variable->symbol) || type_element(variable->symbol->type)->element)
        return NULL;
    if (target && target->kind == EXPRESSION_DEREFERENCE)
        return g_strdup_printf("%s[:1]", variable->spelling);
    if (!target || target->kind != EXPRESSION_INDEX || !trace_is_fixed(trace, target->first->next))
        return NULL;
    g_autofree char *subscript = expression_format(target->first->next);
    return subscript ? g_strdup_printf("%s[%s:1]", variable->spelling, subscript) : NULL;
}

/* The bound of the inner loop whose index is the subscript, as in `sum[j]`; otherwise NULL. */
static const Expression *length_in_sweep(const Statement *loop, const Trace *trace,
                                         const TracedVariable *variable,
                                         const Expression *subscript)
{
    Clues clues = {.pointer = variable->symbol, .routine = loop->routine};
    const Expression *bound = NULL;
    const GPtrArray *loops = loop->routine->unit->loops;
    for (guint index = 0; subscript->symbol && index < loops->len; index++) {
        const Statement *inner = g_ptr_array_index(loops, index);
        Counter counter;
        if (inner == loop || !statement_is_inside(inner, loop) ||
            counter_of_loop(inner, &counter) != COUNTER_FOUND ||
            counter.symbol != subscript->symbol)
            continue;
        clues.swept = NULL;
        note_statement(inner, &clues);
        if (bound && clues.swept && !expression_equal(bound, clues.swept))
            return NULL;
        bound = clues.swept ? clues.swept : bound;
    }
    return bound && trace_is_fixed(trace, bound) && is_valid_at(bound, loop) ? bound : NULL;
}

/* The length that the subscript itself sets, as in `count[key % bins]`. */
static const Expression *length_in_subscript(const Statement *loop, const Trace *trace,
                                             const TracedVariable *variable)
{
    const Expression *target = common_target(variable);
    const Expression *subscript =
        target && target->kind == EXPRESSION_INDEX ? expression_uncast(target->first->next) : NULL;
    if (!expression_is(subscript, EXPRESSION_BINARY, "%"))
        return subscript ? length_in_sweep(loop, trace, variable, subscript) : NULL;
    return is_valid_at(subscript->first->next, loop) ? subscript->first->next : NULL;
}

/* A pointer to rows needs the length of every dimension. */
static char *section_text(const TracedVariable *variable, const Expression *length,
                          const Statement *loop)
{
    GString *text = g_string_new(variable->spelling);
    for (const Type *type = variable->symbol->type; type->element; type = type->element) {
        g_autofree char *bound =
            length && is_valid_at(length, loop) ? expression_format(length) : NULL;
        if (!bound)
            return g_string_free(text, TRUE);
        g_string_append_printf(text, "[:%s]", bound);
        length = type->element->extent;
    }
    return g_string_free(text, FALSE);
}

Section section_of(Sources *sources, const Statement *loop, const Trace *trace,
                   const TracedVariable *variable)
{
    Section section = {section_of_element(trace, variable), false};
    if (section.text)
        return section;
    const Expression *length =
        length_of(sources, variable->symbol, loop->routine, 0, &section.is_assumed);
    const Expression *implied = length_in_subscript(loop, trace, variable);
    if (!length || !is_valid_at(length, loop) || (section.is_assumed && implied)) {
        length = implied;
        section.is_assumed = false;
    }
    section.text = length ? section_text(variable, length, loop) : NULL;
    return section;
}

/* Walks calls whose text is not at hand: those of the standard libraries by their names, and the
 * rest by their prototypes. */
#include "planner/accesses/library_table.h"
#include "planner/accesses/walker.h"

#include <string.h>

static bool is_own(const Routine *prototype)
{
    return prototype && !prototype->is_library;
}

/* Swapped pointers lead where either did. */
static void exchange(Walker *walker, const Call *call)
{
    const Argument *pair = call_argument(call, 0);
    Term one = walker_load(walker, pair[0].term, pair[0].type);
    Term other = walker_load(walker, pair[1].term, pair[1].type);
    Term either = term_merged(walker, one, &other);
    either.variation = VARIATION_UNKNOWN;
    for (int index = 0; index < 2; index++)
        walker_store(walker, &pair[index].term, either, (Use){.kind = USE_WRITE});
}

/* A result may point into any argument, and varies where any does. */
static void add_to_result(Walker *walker, Term *result, Term value)
{
    Variation variation = MIN(MAX(result->variation, value.variation), VARIATION_UNKNOWN);
    *result = term_widened(term_merged(walker, *result, &value));
    result->variation = variation;
    result->print = print_opaque(NULL, print_combine("+", result->print, value.print));
}

static void pass(Walker *walker, const Argument *argument, const Type *parameter, Term *result)
{
    const Type *type = argument->type;
    bool by_reference = parameter ? parameter->is_reference : walker_in_fortran(walker);
    if (by_reference && argument->term.is_place && !type->is_const &&
        !(parameter && parameter->is_const)) {
        walker_use(walker, &argument->term, (Use){.kind = USE_PASSED});
        add_to_result(walker, result, (Term){.variation = VARIATION_UNKNOWN});
        return;
    }
    Term value = walker_load(walker, argument->term, type);
    bool is_read_only = type_element(parameter ? parameter : type)->is_const;
    Term reached = argument->expression->kind == EXPRESSION_ADDRESS ? value : term_widened(value);
    walker_use(walker, &reached, (Use){.kind = is_read_only ? USE_READ : USE_PASSED});
    value.variation = MAX(value.variation, value.target_count ? VARIATION_UNKNOWN : VARIATION_NONE);
    add_to_result(walker, result, value);
}

Term walker_pass_arguments(Walker *walker, const Call *call, const Routine *prototype)
{
    Term result = {.variation = is_own(prototype) ? VARIATION_UNKNOWN : VARIATION_NONE};
    const Type *returned = prototype ? prototype->result_type : type_plain(TYPE_UNKNOWN);
    bool may_point =
        !walker_in_fortran(walker) && !type_is_number(returned) && !word_in(returned->name, "void");
    for (guint index = 0; index < call->arguments->len; index++) {
        const Symbol *parameter = prototype && index < prototype->parameters->len
                                      ? g_ptr_array_index(prototype->parameters, index)
                                      : NULL;
        pass(walker, call_argument(call, index), parameter ? parameter->type : NULL, &result);
        result.target_count = may_point ? result.target_count : 0;
    }
    return result;
}

/* Returns the argument's value. */
static Term apply_effect(Walker *walker, const Argument *argument, ArgumentEffect effect)
{
    static const Term UNKNOWN = {.variation = VARIATION_UNKNOWN};
    const Expression *expression = argument->expression;
    if (effect == EFFECT_NONE)
        return (Term){.variation = argument->term.variation};
    if (effect == EFFECT_SETS) {
        walker_store(walker, &argument->term, UNKNOWN, (Use){.kind = USE_WRITE});
        return UNKNOWN;
    }
    Term value = walker_load(walker, argument->term, argument->type);
    if (effect == EFFECT_USES)
        return value;
    /* `memset(&x, ...)` fills all of x. */
    bool is_whole =
        expression->kind == EXPRESSION_ADDRESS && expression->first->kind != EXPRESSION_INDEX;
    Term reached = is_whole ? value : term_widened(value);
    if (effect != EFFECT_WRITES)
        walker_use(walker, &reached, (Use){.kind = USE_READ});
    if (effect != EFFECT_READS)
        walker_store(walker, &reached, UNKNOWN, (Use){.kind = USE_WRITE});
    walker->trace->may_be_uneven |= !is_whole;
    value.variation = VARIATION_UNKNOWN;
    return value;
}

static Term walk_listed(Walker *walker, const Call *call, const ListedRoutine *routine)
{
    Term result = {0};
    for (guint index = 0; index < call->arguments->len; index++) {
        Argument argument = *call_argument(call, index);
        if (word_in(call->name, "allocate") && argument.expression->kind == EXPRESSION_INDEX)
            argument.term = walk_expression(walker, argument.expression->first);
        Term value = apply_effect(walker, &argument, listed_effect(routine, (int)index));
        /* A result can point only into the first argument. */
        if (index > 0 || walker_in_fortran(walker))
            value.target_count = 0;
        add_to_result(walker, &result, value);
    }
    walker->flow.is_reachable &= !routine->never_returns;
    return result;
}

static void walk_callbacks(Walker *walker, const Call *call, Term elements)
{
    elements.is_place = true;
    for (guint index = 0; index < call->arguments->len; index++) {
        const Argument *argument = call_argument(call, index);
        if (argument->term.callable)
            walk_callback(walker, call, argument->term.callable, elements);
        else if (argument->type->lambda || (argument->type->structure && call->call->prototype))
            walk_callback(walker, call, argument->expression, elements);
    }
}

/* C lets a function go undeclared, but a name in capitals is most likely a macro of the build's. */
static bool seems_macro(const char *name)
{
    return g_ascii_isupper(name[0]) && !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")];
}

static Term walk_unlisted(Walker *walker, const Call *call, const Routine *prototype)
{
    if (!prototype && !call->object_type && !walker->watched && seems_macro(call->name))
        walker_obstacle(walker, "the profile does not hold the definition of `%s`", call->name);
    Term result = walker_pass_arguments(walker, call, prototype);
    if (!call->arguments->len)
        result.variation = VARIATION_UNKNOWN;
    return result;
}

static const char *handled_types(const Walker *walker)
{
    g_autoptr(GString) types = g_string_new(NULL);
    const Statement *inner = walker->statement;
    for (const Frame *frame = walker->frame; frame; inner = frame->site, frame = frame->caller) {
        for (; inner->parent && inner != walker->loop; inner = inner->parent) {
            const Statement *attempt = inner->parent;
            for (const Statement *handler = attempt->otherwise;
                 inner == attempt->body && !attempt->caught && handler && handler->caught;
                 handler = handler->otherwise)
                g_string_append_printf(types, "%s ", handler->caught);
        }
    }
    return g_intern_string(types->str);
}

static void record_call(Walker *walker, const Call *call, bool is_method, bool is_opaque)
{
    ForeignCall recorded = {
        .name = call->name,
        .expression = call->call,
        .statement = walker->statement,
        .site = walker_site(walker),
        .via = walker_via(walker),
        .handled = handled_types(walker),
        .is_method = is_method,
        .is_opaque = is_opaque,
        .is_uniform = !walker->varying_conditions && !walker->has_diverged,
    };
    g_array_append_val(walker->trace->calls, recorded);
    if (word_in(call->name, "alloca __builtin_alloca"))
        walker->trace->unsized = call->name;
}

Term walk_foreign_call(Walker *walker, const Call *call, const Routine *prototype)
{
    bool is_fortran = walker_in_fortran(walker);
    bool is_namesake = is_own(prototype) && prototype->unit->dialect == DIALECT_CXX;
    const ListedRoutine *listed =
        is_namesake ? NULL : listed_routine(call->name, (int)call->arguments->len, is_fortran);
    bool is_method = call->object_type && call->call->first->kind == EXPRESSION_MEMBER;
    bool is_opaque = !listed && (is_own(prototype) || is_fortran);
    Term result = {0};
    if (!walker->watched)
        record_call(walker, call, is_method,
                    is_opaque || (!is_method && call->call->first->symbol));
    if (is_method && !is_fortran)
        result = walk_foreign_method(walker, call, prototype);
    else if (word_in(call->name, "swap") && !is_fortran && call->arguments->len == 2)
        exchange(walker, call);
    else if (listed)
        result = walk_listed(walker, call, listed);
    else
        result = walk_unlisted(walker, call, prototype);
    walker->trace->may_keep_state |= !library_is_pure(call->name);
    if (is_opaque)
        walker->trace->opaque_callee = call->name;
    walker->trace->may_be_uneven |= walker->trace->opaque_callee != NULL;
    walk_callbacks(walker, call, result);
    return result;
}

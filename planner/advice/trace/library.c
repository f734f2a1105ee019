/* What calls do whose text is not at hand: those of the standard libraries by name, and the rest
 * by their prototypes. The compiler knows the former too, and may have erased their stores. */
#include "planner/advice/expression.h"
#include "planner/advice/trace/walker.h"

#include <string.h>

/* One letter for each argument, the last of which repeats: r reads it, w writes it, b does both,
 * and - does nothing to its contents. Capitals do so to the elements from there on. */
static const struct {
    const char *names, *effects;
} C_ROUTINES[] =
    {
        {"memset bzero fill fill_n iota generate generate_n", "W-r"},
        {"memcpy memmove strcpy strncpy sprintf snprintf", "WR"},
        {"sort stable_sort partial_sort nth_element reverse rotate qsort shuffle make_heap "
         "push_heap "
         "pop_heap next_permutation unique partition strcat",
         "B-r"},
        {"copy copy_n copy_if partial_sum adjacent_difference reverse_copy", "R-Wr"},
        {"memcmp strcmp strncmp strlen accumulate inner_product count count_if all_of any_of "
         "none_of "
         "equal find find_if min_element max_element lower_bound upper_bound binary_search printf "
         "fprintf puts assert",
         "R"},
        {"sincos sincosf frexp frexpf modf modff", "rw"},
        {"tie", "w"},
        {"swap", "b"},
        {"free delete", "r"},
},
  FORTRAN_ROUTINES[] = {
      {"size lbound ubound shape kind len huge tiny epsilon allocated associated present", "-"},
      {"allocate deallocate nullify random_number cpu_time system_clock read", "w"},
};

static const char PURE_FORTRAN[] =
    "abs achar acos aimag aint all alog amax1 amin1 amod anint any asin atan atan2 btest ceiling "
    "char cmplx conjg cos cosh count cshift dabs datan dble dcmplx dcos dexp dfloat dim dlog dmax1 "
    "dmin1 dot_product dsign dsin dsqrt eoshift erf erfc exp float floor gamma hypot iabs iachar "
    "iand ibclr ibits ibset ichar idint ieor ifix index int ior ishft ishftc leadz len_trim log "
    "log10 log_gamma matmul max max0 maxloc maxval merge min min0 minloc minval mod modulo nint "
    "norm2 not pack popcnt product real reshape shiftl shiftr sign sin sinh sngl spread sqrt sum "
    "tan tanh trailz transfer transpose trim print write stop error";

static const char NO_RETURN[] =
    "exit _exit abort throw stop error __builtin_unreachable __builtin_trap";

static const char *listed_effects(const char *name, bool is_fortran)
{
    size_t count = is_fortran ? G_N_ELEMENTS(FORTRAN_ROUTINES) : G_N_ELEMENTS(C_ROUTINES);
    for (size_t index = 0; index < count; index++)
        if (word_in(name, (is_fortran ? FORTRAN_ROUTINES : C_ROUTINES)[index].names))
            return (is_fortran ? FORTRAN_ROUTINES : C_ROUTINES)[index].effects;
    return is_fortran && word_in(name, PURE_FORTRAN) ? "r" : NULL;
}

static Term pointee(Walker *walker, const Argument *argument)
{
    Term place = walker_load(walker, argument->term, argument->type);
    place.is_place = true;
    return place;
}

static void apply_effect(Walker *walker, const Argument *argument, char effect, bool is_fortran)
{
    bool is_itself = is_fortran || argument->expression->kind != EXPRESSION_ADDRESS;
    Term place = argument->term;
    if (effect == '-' && is_fortran)
        return;
    if (g_ascii_isupper(effect))
        place = term_widened(pointee(walker, argument));
    else if (effect == 'r' || effect == '-')
        place = (Term){.variation = walker_load(walker, place, argument->type).variation};
    else if (!is_itself || argument->type->kind == TYPE_POINTER)
        place = effect == 'b' && is_itself ? place : pointee(walker, argument);
    /* `memset(&x, ...)` fills all of x. */
    if (!is_itself && argument->expression->first->kind == EXPRESSION_NAME)
        place = pointee(walker, argument);
    place.is_place = true;
    if (strchr("bBR", effect))
        walker_use(walker, &place, (Use){.kind = USE_READ});
    if (strchr("bBwW", effect))
        walker_store(walker, &place, (Term){.variation = VARIATION_UNKNOWN},
                     (Use){.kind = USE_WRITE});
}

/* Swapped pointers lead where either did. */
static void exchange(Walker *walker, const Call *call)
{
    const Argument *pair = &g_array_index(call->arguments, Argument, 0);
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
    bool is_fortran = walker_in_fortran(walker);
    bool is_cxx = walker->frame->routine->unit->dialect == DIALECT_CXX;
    bool by_reference =
        parameter ? parameter->is_reference : is_fortran || (is_cxx && type->kind >= TYPE_SEQUENCE);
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
    Term result = {.variation = prototype ? VARIATION_UNKNOWN : VARIATION_NONE};
    const Type *returned = prototype ? prototype->result_type : type_plain(TYPE_UNKNOWN);
    bool may_point =
        !walker_in_fortran(walker) && !type_is_number(returned) && !word_in(returned->name, "void");
    for (guint index = 0; index < call->arguments->len; index++) {
        const Symbol *parameter = prototype && index < prototype->parameters->len
                                      ? g_ptr_array_index(prototype->parameters, index)
                                      : NULL;
        pass(walker, &g_array_index(call->arguments, Argument, index),
             parameter ? parameter->type : NULL, &result);
        result.target_count = may_point ? result.target_count : 0;
    }
    return result;
}

static void change_container(Walker *walker, const Call *call, Term contents)
{
    Term size = term_stepped(call->object, '.', "size");
    Term elements = term_stepped(call->object, '[', "*");
    Use write = {.kind = USE_WRITE};
    contents.variation = VARIATION_UNKNOWN;
    if (word_in(call->name, "clear assign fill")) {
        walker_store(walker, &call->object, contents, write);
        return;
    }
    if (!word_in(call->name, "resize reserve")) {
        walker_use(walker, &size, (Use){.kind = USE_READ});
        walker_store(walker, &elements, contents, write);
    }
    walker_store(walker, &size, contents, write);
}

static Term walk_foreign_method(Walker *walker, const Call *call, const Routine *prototype)
{
    Term given = walker_pass_arguments(walker, call, prototype);
    if (word_in(call->name, "at operator[]") && call->arguments->len == 1) {
        const Argument *subscript = &g_array_index(call->arguments, Argument, 0);
        given = walker_load(walker, subscript->term, subscript->type);
    }
    const char *name = prototype ? "" : call->name;
    if (word_in(name, "size length empty capacity rows cols"))
        return walker_load(walker, term_stepped(call->object, '.', "size"),
                           type_plain(TYPE_INTEGER));
    if (word_in(name, "real imag count") && !call->arguments->len)
        return walker_load(walker, call->object, type_plain(TYPE_REAL));
    if (word_in(name, "clear assign fill resize reserve push_back emplace_back pop_back push_front "
                      "pop_front push pop emplace insert erase append swap reset")) {
        change_container(walker, call, given);
        return (Term){.variation = VARIATION_UNKNOWN};
    }
    bool is_element = word_in(name, "at front back top operator[]");
    bool is_iterator = word_in(name, "data get c_str begin end cbegin cend rbegin rend find");
    if (!is_element && !is_iterator && !call->object_type->is_const)
        walker_use(walker, &call->object, (Use){.kind = USE_PASSED});
    Term part = walker_elements(walker, call->object, call->object_type);
    if (!is_element && !is_iterator)
        walker_use(walker, &part, (Use){.kind = USE_READ});
    part.variation =
        MAX(part.variation, is_element || is_iterator ? given.variation : VARIATION_UNKNOWN);
    part.print = print_combine("+", part.print,
                               is_element ? given.print : print_opaque(name, print_constant(0)));
    part.is_place = is_element;
    part.is_named &= is_element;
    return part;
}

static Term walk_listed(Walker *walker, const Call *call, const char *effects, bool is_fortran)
{
    Term result = {0};
    for (guint index = 0; index < call->arguments->len; index++) {
        const Argument *argument = &g_array_index(call->arguments, Argument, index);
        char effect = effects[MIN(index, strlen(effects) - 1)];
        /* What `allocate` and `read` are given first may be no variable of theirs. */
        if (is_fortran && effect == 'w' && word_in(call->name, "read") && index == 0)
            effect = 'r';
        Argument whole = *argument;
        if (word_in(call->name, "allocate") && argument->expression->kind == EXPRESSION_INDEX)
            whole.term = walk_expression(walker, argument->expression->first);
        apply_effect(walker, &whole, effect, is_fortran);
        if (!is_fortran && !argument->term.is_place)
            add_to_result(walker, &result, argument->term);
    }
    result.variation = effects[0] == '-' ? VARIATION_NONE : VARIATION_UNKNOWN;
    result.target_count = word_in(call->name, "tie") ? 0 : result.target_count;
    return result;
}

static void walk_callbacks(Walker *walker, const Call *call, Term elements)
{
    elements.is_place = true;
    for (guint index = 0; index < call->arguments->len; index++) {
        const Argument *argument = &g_array_index(call->arguments, Argument, index);
        const Symbol *symbol = argument->expression->symbol;
        if (argument->term.callable)
            walk_callback(walker, call, argument->term.callable, elements);
        else if (symbol && symbol->initial && symbol->initial->lambda)
            walk_callback(walker, call, symbol->initial, elements);
    }
}

/* A name in capitals that no text declares is most likely a macro, which could assign anything. */
static bool seems_macro(const char *name)
{
    return g_ascii_isupper(name[0]) &&
           !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")] &&
           !word_in(name, "MIN MAX ABS CMPLX CMPLXF") && !g_str_has_suffix(name, "_C");
}

Term walk_foreign_call(Walker *walker, const Call *call, const Routine *prototype)
{
    bool is_fortran = walker_in_fortran(walker);
    const char *effects = listed_effects(call->name, is_fortran);
    bool is_method = call->object_type && call->call->first->kind == EXPRESSION_MEMBER;
    Term result = {0};
    if ((is_method && !is_fortran) || call->call->kind == EXPRESSION_INDEX)
        result = walk_foreign_method(walker, call, prototype);
    else if (word_in(call->name, "swap") && !is_fortran && call->arguments->len == 2)
        exchange(walker, call);
    else if (effects)
        result = walk_listed(walker, call, effects, is_fortran);
    else
        result = walker_pass_arguments(walker, call, prototype);
    if (!prototype && !call->object_type && !walker->watched && seems_macro(call->name))
        walker_obstacle(walker, "the profile does not hold the definition of `%s`", call->name);
    if (!effects && (prototype || is_fortran))
        walker->trace->opaque_callee = call->name;
    if (!effects && !is_method && !call->arguments->len)
        result.variation = VARIATION_UNKNOWN;
    walker->trace->may_be_uneven |=
        walker->trace->opaque_callee || (effects && g_ascii_isupper(effects[0]));
    walk_callbacks(walker, call, result);
    if (word_in(call->name, NO_RETURN) && (is_fortran || !word_in(call->name, "stop error")))
        walker->flow.is_reachable = false;
    return result;
}

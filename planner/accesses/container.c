/* Walks the methods whose text is not at hand, which are mostly those of containers. */
#include "planner/accesses/walker.h"

static const char CHANGES[] =
    "clear assign fill resize reserve push_back emplace_back pop_back push_front "
    "pop_front push pop emplace insert erase append swap reset";

static void change_container(Walker *walker, const Call *call, Term contents)
{
    Term size = term_stepped(call->object, '.', "size");
    Term elements = term_element(call->object, "*");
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

static Term element_at(Walker *walker, const Call *call)
{
    Term subscript = {.print = print_opaque(call->name, print_constant(0))};
    if (call->arguments->len)
        subscript = walker_load(walker, call_argument(call, 0)->term, call_argument(call, 0)->type);
    Term element = walker_elements(walker, call->object, call->object_type);
    element.variation = MAX(element.variation, subscript.variation);
    element.print = print_combine("+", element.print, subscript.print);
    return element;
}

Term walk_foreign_method(Walker *walker, const Call *call, const Routine *prototype)
{
    const char *name = prototype && prototype->is_library ? call->name : NULL;
    if (word_in(name, "at front back top operator[]"))
        return element_at(walker, call);
    if (word_in(name, "size length empty capacity rows cols"))
        return walker_load(walker, term_stepped(call->object, '.', "size"),
                           type_plain(TYPE_INTEGER));
    if (word_in(name, "real imag") && !call->arguments->len)
        return walker_load(walker, call->object, type_plain(TYPE_REAL));
    Term given = walker_pass_arguments(walker, call, prototype);
    if (word_in(name, CHANGES)) {
        change_container(walker, call, given);
        walk_any_lifetime(walker, call->object_type);
        return (Term){.variation = VARIATION_UNKNOWN};
    }
    Term pointer = walker_elements(walker, call->object, call->object_type);
    if (!word_in(name, "data get c_str begin end cbegin cend rbegin rend")) {
        bool only_reads = call->object_type->is_const || (prototype && prototype->is_const) ||
                          word_in(name, "find");
        walker_use(walker, &call->object, (Use){.kind = only_reads ? USE_READ : USE_PASSED});
        pointer.variation = VARIATION_UNKNOWN;
    }
    pointer.is_place = pointer.is_named = false;
    return pointer;
}

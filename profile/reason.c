/* The phrases that reasons are made of. */
#include "profile/decide.h"

const char *reason_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

const char *reason_line(SourcePosition position)
{
    if (position.line == 0)
        return "the loop";
    if (!position.in_callee)
        return reason_printf("line %d", position.line);
    g_autofree char *file = g_path_get_basename(position.file ? position.file : "?");
    return reason_printf("%s:%d", file, position.line);
}

const char *reason_quoted(const char *name, const char *otherwise)
{
    return name ? reason_printf("`%s`", name) : otherwise;
}

const char *reason_for_witness(const Dependence *witness)
{
    const char *source = reason_line(witness->source), *sink = reason_line(witness->sink);
    const char *what =
        reason_quoted(witness->name, witness->storage == STORAGE_REGISTER ? "a value" : "memory");
    const char *when = witness->distance == 1 ? "in the next iteration"
                       : witness->distance > 1
                           ? reason_printf("%.0f iterations later", witness->distance)
                           : "in a later iteration";
    switch (witness->kind) {
    case DEPENDENCE_FLOW:
        return reason_printf("%s writes %s, and %s reads it %s", source, what, sink, when);
    case DEPENDENCE_ANTI:
        return reason_printf("%s reads %s, and %s overwrites it %s", source, what, sink, when);
    case DEPENDENCE_OUTPUT:
        return reason_printf("%s writes %s, and %s writes it again %s", source, what, sink, when);
    case DEPENDENCE_EXIT:
        return reason_printf("%s decides whether there is a next iteration", sink);
    default:
        return reason_printf("%s calls %s, whose calls must keep their order", sink,
                             reason_quoted(witness->name, "a routine"));
    }
}

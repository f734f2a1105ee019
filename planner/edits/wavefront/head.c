/* Takes the head of a counted `for` loop apart. */
#include "planner/edits/wavefront/head.h"

#include "planner/source/expression.h"

#include <string.h>

bool head_counts_by_one(const Statement *loop, Counter *counter)
{
    int64_t step = 0;
    return !dialect_is_fortran(loop->routine->unit->dialect) &&
           counter_of_loop(loop, counter) == COUNTER_FOUND &&
           counter->symbol->type->kind == TYPE_INTEGER &&
           expression_constant(counter->step, &step) && step == 1 &&
           word_in(counter->comparison, counter->subtracts ? "> >=" : "< <=");
}

GStrv head_parts(Sources *sources, const Statement *loop, const Counter *counter)
{
    const char *name = counter->symbol->name;
    g_autofree char *line = sources_line(sources, loop->position.file, loop->position.line);
    g_autofree char *pattern = g_strdup_printf(
        "^(?![^;]*(?:;[^;]*)?/[*/])\\s*(for\\s*\\([\\w:\\s]*)\\b\\Q%s\\E\\s*=\\s*([^;]+);"
        "\\s*\\Q%s\\E\\s*([<>]=?)\\s*([^;]+)(;.*)$",
        name, name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return regex && g_regex_match(regex, line, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

static bool binds_like_a_sum(const Expression *expression)
{
    return expression->kind != EXPRESSION_CHOICE && expression->kind != EXPRESSION_ASSIGN &&
           (expression->kind != EXPRESSION_BINARY || word_in(expression->text, "+ - * / %"));
}

char *head_reversed(Sources *sources, const Statement *loop)
{
    Counter counter;
    if (!head_counts_by_one(loop, &counter) || counter.subtracts ||
        !counter.symbol->type->is_signed || !binds_like_a_sum(counter.start) ||
        !binds_like_a_sum(counter.bound))
        return NULL;
    g_auto(GStrv) parts = head_parts(sources, loop, &counter);
    const char *closing = parts ? strpbrk(parts[HEAD_REST], "()/") : NULL;
    if (!closing || *closing != ')')
        return NULL;
    const char *name = counter.symbol->name;
    return g_strdup_printf("%s%s = %s%s; %s >= %s; %s--%s", parts[HEAD_OPENING], name,
                           parts[HEAD_BOUND], word_in(counter.comparison, "<") ? " - 1" : "", name,
                           parts[HEAD_START], name, closing);
}

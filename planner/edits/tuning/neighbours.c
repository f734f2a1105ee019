#include "planner/edits/tuning/neighbours.h"

/* Fortran's nested loops may end on one label. */
static bool has_own_end(const Statement *loop)
{
    if (!dialect_is_fortran(loop->routine->unit->dialect))
        return loop->ends_line;
    for (const Statement *outer = loop->parent; outer; outer = outer->parent)
        if (outer->kind == STATEMENT_LOOP && outer->end_line <= loop->end_line)
            return false;
    return true;
}

Neighbours neighbours_of(const Sources *sources, const Statement *later)
{
    if (!later->parent || later->routine->has_goto || !has_own_end(later))
        return (Neighbours){0};
    const Statement *earlier = later->parent->body;
    while (earlier && earlier->next != later)
        earlier = earlier->next;
    if (!earlier || earlier->kind != STATEMENT_LOOP ||
        earlier->position.file != later->position.file)
        return (Neighbours){0};
    /* Text that a conditional leaves out, or a directive, would fall inside the region. */
    g_autofree char *between =
        sources_lines(sources, later->position.file, earlier->end_line, later->position.line);
    if (g_regex_match_simple("^\\s*(#|[!c*]\\$)", between,
                             G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_CASELESS, 0))
        return (Neighbours){0};
    return (Neighbours){earlier->position.line, later->end_line};
}

#include "planner/edits/rewrite/spelling.h"

#include <string.h>

static size_t indent_of(const char *line)
{
    return strspn(line, " \t");
}

static const char *skip_literal(const char *text)
{
    char quote = *text++;
    while (*text && *text != quote)
        text += *text == '\\' && text[1] ? 2 : 1;
    return *text ? text : NULL;
}

/* The first of `stops` outside any brackets. NULL where a comment or the line's end comes first. */
static const char *find_outside_brackets(const char *text, const char *stops)
{
    for (int depth = 0; text && *text && depth >= 0; text += text != NULL) {
        if (g_str_has_prefix(text, "//") || g_str_has_prefix(text, "/*"))
            return NULL;
        if (g_str_has_prefix(text, "::"))
            text++;
        else if (depth == 0 && strchr(stops, *text))
            return text;
        else if (*text == '"' || *text == '\'')
            text = skip_literal(text);
        else
            depth += !!strchr("([{", *text) - !!strchr(")]}", *text);
    }
    return NULL;
}

bool spelling_is_declaration(const Sources *sources, const Statement *statement)
{
    TextPosition at = statement->position;
    if (statement->kind != STATEMENT_BLOCK || !statement->body ||
        statement->body->kind != STATEMENT_DECLARATION)
        return statement->kind == STATEMENT_DECLARATION;
    g_autofree char *line = sources_line(sources, at.file, at.line);
    return at.column < 1 || (size_t)at.column > strlen(line) || line[at.column - 1] != '{';
}

static bool starts_with(const Statement *other, const Statement *statement)
{
    return other && other != statement && other->position.line == statement->position.line &&
           other->position.column == statement->position.column;
}

bool spelling_shows(const Sources *sources, const Statement *statement)
{
    TextPosition at = statement->position;
    g_autofree char *first = sources_line(sources, at.file, at.line);
    g_autofree char *last = sources_line(sources, at.file, statement->end_line);
    const Statement *parent = statement->parent;
    for (const Statement *other = parent ? parent->body : NULL; other; other = other->next)
        if (starts_with(other, statement))
            return false;
    if (starts_with(parent, statement) || at.column < 1 || (size_t)at.column > strlen(first) ||
        statement->end_column < 2 || (size_t)statement->end_column > strlen(last) + 1 ||
        !strchr(";}", last[statement->end_column - 2]) || g_str_has_suffix(first, "\\") ||
        (parent && parent->kind == STATEMENT_BLOCK && !spelling_is_declaration(sources, parent) &&
         parent->parent && starts_with(parent->parent, parent)))
        return false;
    first[at.column - 1] = '\0';
    return g_regex_match_simple("(^|[);{}:]|\\belse|\\bdo)\\s*$", first, G_REGEX_RAW, 0);
}

char *spelling_of_statement(const Sources *sources, const Statement *statement)
{
    if (!statement->starts_line || !statement->ends_line)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    size_t common = 0;
    for (int number = statement->position.line; number <= statement->end_line; number++) {
        g_autofree char *line = sources_line(sources, statement->position.file, number);
        common = text->len ? common : indent_of(line);
        /* A comment, a literal or a conditional may run on past what is copied. */
        if (line[indent_of(line)] == '#' || g_str_has_suffix(line, "\\") || strstr(line, "R\"") ||
            !strstr(line, "/*") != !strstr(line, "*/"))
            return NULL;
        g_string_append_printf(text, "%s%s", text->len ? "\n" : "",
                               line + MIN(common, indent_of(line)));
    }
    return g_strdup(text->str);
}

char *spelling_of_expression(const Sources *sources, const Expression *expression)
{
    TextPosition start = expression->position, end = expression->end;
    if (expression->macro || expression->is_parenthesised || start.line != end.line ||
        start.column < 1 || end.column <= start.column)
        return NULL;
    g_autofree char *line = sources_line(sources, start.file, start.line);
    if ((size_t)end.column > strlen(line) + 1)
        return NULL;
    g_autofree char *text =
        g_strdup_printf("%.*s;", end.column - start.column, line + start.column - 1);
    const char *stop = find_outside_brackets(text, ";");
    return stop && !stop[1] ? g_strndup(text, stop - text) : NULL;
}

char *spelling_of_initialiser(const Sources *sources, const Symbol *symbol)
{
    TextPosition at = symbol->position;
    g_autofree char *line = sources_line(sources, at.file, at.line);
    if (at.column < 1 || (size_t)at.column > strlen(line) ||
        !g_str_has_prefix(line + at.column - 1, symbol->name))
        return NULL;
    const char *equals = find_outside_brackets(line + at.column - 1, "=,;");
    const char *end = equals && *equals == '=' ? find_outside_brackets(equals, ",;") : NULL;
    /* A comma may also lie between a template's arguments. */
    if (!end || (*end == ',' && memchr(equals, '<', end - equals)))
        return NULL;
    return g_strstrip(g_strndup(equals + 1, end - equals - 1));
}

bool spelling_of_head(const Sources *sources, const Statement *loop, SpeltHead *head)
{
    static const guint PART_COUNTS[] = {[LOOP_FOR] = 3, [LOOP_RANGE] = 2, [LOOP_WHILE] = 1};
    g_autofree char *line = sources_line(sources, loop->position.file, loop->position.line);
    if (!loop->starts_line || loop->loop > LOOP_WHILE ||
        !g_regex_match_simple("^\\s*(for|while)\\s*\\(", line, G_REGEX_RAW, 0))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *at = strchr(line, '(');
    while (*at != ')') {
        const char *end = find_outside_brackets(at + 1, loop->loop == LOOP_RANGE ? ":;)" : ";)");
        if (!end)
            return false;
        g_autofree char *part = g_strndup(at + 1, end - at - 1);
        g_strv_builder_add(builder, g_strstrip(part));
        at = end;
    }
    g_auto(GStrv) parts = g_strv_builder_end(builder);
    if (g_strv_length(parts) != PART_COUNTS[loop->loop])
        return false;
    *head = (SpeltHead){g_steal_pointer(&parts), (int)(at - line) + 2};
    return true;
}

const char *spelling_of_indent(const Sources *sources, const Statement *loop)
{
    const Statement *first = loop->body->kind == STATEMENT_BLOCK ? loop->body->body : loop->body;
    const char *file = loop->position.file;
    g_autofree char *outer = sources_line(sources, file, loop->position.line);
    g_autofree char *inner = sources_line(sources, file, (first ? first : loop)->position.line);
    inner[indent_of(inner)] = '\0';
    return g_intern_string(strlen(inner) > indent_of(outer) ? inner + indent_of(outer) : "    ");
}

#include "planner/edits/tasks/passage.h"

#include <string.h>

typedef struct {
    size_t from, to;
    char *text;
} Change;

static void change_clear(void *change)
{
    g_free(((Change *)change)->text);
}

static char *indent_at(const char *line)
{
    return g_strndup(line, strspn(line, " \t"));
}

/* What the function's first statement has more than the function. */
static const char *find_step(const Sources *sources, const Routine *routine)
{
    const Statement *first = routine->body->body ? routine->body->body : routine->body;
    g_autofree char *outer = sources_line(sources, routine->position.file, routine->end_line);
    g_autofree char *inner = sources_line(sources, routine->position.file, first->position.line);
    size_t less = strspn(outer, " \t"), more = strspn(inner, " \t");
    g_autofree char *step = more > less ? g_strndup(inner + less, more - less) : g_strdup("    ");
    return g_intern_string(step);
}

Passage passage_new(const Sources *sources, const Statement *first, const Statement *last)
{
    const char *file = first->position.file;
    g_autofree char *lines = sources_lines(sources, file, first->position.line, last->end_line);
    GString *text = g_string_new(lines);
    g_string_replace(text, "\r", "", 0);
    Passage passage = {file,
                       first->position.line,
                       last->end_line,
                       g_string_free(text, false),
                       indent_at(lines),
                       find_step(sources, first->routine),
                       g_array_new(false, false, sizeof(Change))};
    g_array_set_clear_func(passage.changes, change_clear);
    return passage;
}

void passage_clear(Passage *passage)
{
    g_free(passage->text);
    g_free(passage->indent);
    g_array_unref(passage->changes);
}

static const char *line_at(const Passage *passage, int line)
{
    const char *start = passage->text;
    for (int at = passage->first_line; at < line && strchr(start, '\n'); at++)
        start = strchr(start, '\n') + 1;
    return start;
}

static size_t offset_of(const Passage *passage, TextPosition position)
{
    const char *line = line_at(passage, position.line);
    return line - passage->text + MIN((size_t)MAX(position.column, 1) - 1, strcspn(line, "\n"));
}

static bool ends_line(const char *after)
{
    return g_regex_match_simple("^[ \\t]*(//.*|/\\*((?!\\*/).)*\\*/[ \\t]*)?(\\n|$)", after,
                                G_REGEX_RAW, 0);
}

bool passage_is_whole(const Passage *passage, const Statement *first, const Statement *last)
{
    const char *after =
        passage->text + offset_of(passage, (TextPosition){NULL, last->end_line, last->end_column});
    return last->end_column && offset_of(passage, first->position) == strlen(passage->indent) &&
           ends_line(after) &&
           !g_regex_match_simple("^\\s*#|\\\\$|R\"", passage->text, G_REGEX_RAW | G_REGEX_MULTILINE,
                                 0);
}

char *passage_text(const Passage *passage, TextPosition from, TextPosition to)
{
    size_t start = offset_of(passage, from);
    return g_strndup(passage->text + start, MAX(offset_of(passage, to), start) - start);
}

/* Exchanges one indentation for another in each line but the first. An empty line stays so. */
static char *reindented(const char *text, const char *removed, const char *added)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GString *result = g_string_new(*lines);
    for (char **line = lines + !!*lines; *line; line++) {
        size_t skipped = g_str_has_prefix(*line, removed) ? strlen(removed) : strspn(*line, " \t");
        g_string_append_printf(result, "\n%s%s", **line ? added : "", *line + skipped);
    }
    return g_string_free(result, false);
}

char *passage_statement_text(const Passage *passage, TextPosition from, TextPosition to)
{
    g_autofree char *text = passage_text(passage, from, to);
    g_autofree char *indent = indent_at(line_at(passage, from.line));
    return reindented(text, indent, "");
}

char *passage_indented(const Passage *passage, const char *text)
{
    g_autofree char *rest = reindented(text, "", passage->step);
    return g_strconcat(passage->step, rest, NULL);
}

void passage_replace(Passage *passage, TextPosition from, TextPosition to, const char *text)
{
    g_autofree char *indent = indent_at(line_at(passage, from.line));
    Change change = {offset_of(passage, from), offset_of(passage, to),
                     reindented(text, "", indent)};
    g_array_append_val(passage->changes, change);
}

void passage_substitute(Passage *passage, const Statement *statement, TextPosition end,
                        const char *text)
{
    const char *line = line_at(passage, statement->position.line);
    TextPosition from = statement->position;
    while (from.column > 1 && from.column - 2 < (int)strlen(line) &&
           strchr(" \t", line[from.column - 2]))
        from.column--;
    if (from.column == 1) {
        passage_replace(passage, statement->position, end, text);
        return;
    }
    /* What follows another statement on its line is at that one's level. */
    const Statement *parent = statement->parent;
    bool is_nested = parent && parent->position.line == statement->position.line;
    g_autofree char *moved = is_nested ? passage_indented(passage, text) : g_strdup(text);
    g_autofree char *broken = g_strconcat("\n", moved, NULL);
    passage_replace(passage, from, end, broken);
}

void passage_precede(Passage *passage, const Statement *statement, const char *lines)
{
    TextPosition end = {NULL, statement->end_line, statement->end_column};
    g_autofree char *own = passage_statement_text(passage, statement->position, end);
    g_autofree char *text = g_strconcat(lines, "\n", own, NULL);
    passage_substitute(passage, statement, end, text);
}

void passage_append(Passage *passage, const Statement *statement, const char *lines)
{
    size_t at =
        offset_of(passage, (TextPosition){NULL, statement->end_line, statement->end_column});
    bool is_last = ends_line(passage->text + at);
    g_autofree char *text = g_strconcat("\n", lines, is_last ? "" : "\n", NULL);
    at += is_last ? strcspn(passage->text + at, "\n") : 0;
    Change change = {at, at, reindented(text, "", passage->indent)};
    g_array_append_val(passage->changes, change);
}

static int compare_changes(const void *first, const void *second)
{
    const Change *left = first, *right = second;
    return (left->from > right->from) - (left->from < right->from);
}

char *passage_render(Passage *passage)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t done = 0;
    g_array_sort(passage->changes, compare_changes);
    for (guint i = 0; i < passage->changes->len; i++) {
        const Change *change = &g_array_index(passage->changes, Change, i);
        g_string_append_len(text, passage->text + done, (gssize)(MAX(change->from, done) - done));
        g_string_append(text, change->text);
        done = MAX(done, change->to);
    }
    g_string_append(text, passage->text + done);
    g_array_set_size(passage->changes, 0);
    /* A statement that was taken away leaves no blank line. */
    g_autoptr(GRegex) emptied = g_regex_new("\\n[ \\t]+(?=\\n|$)", G_REGEX_RAW, 0, NULL);
    g_autofree char *tidy = g_regex_replace_literal(emptied, text->str, -1, 0, "", 0, NULL);
    return reindented(tidy + strspn(tidy, " \t\n"), passage->indent, "");
}

static void add_edit(const Passage *passage, int line, EditKind kind, char **texts, size_t count,
                     GArray *edits)
{
    g_autofree char **some = g_new0(char *, count + 1);
    memcpy(some, texts, count * sizeof *some);
    LineEdit edit = {line, kind, count ? g_strjoinv("\n", some) : NULL, passage->file,
                     passage->first_line};
    if (count || kind == EDIT_REPLACE)
        g_array_append_val(edits, edit);
}

/* Each old line is kept where the new text next has it. */
void passage_become(const Passage *passage, const char *text, GArray *edits)
{
    g_auto(GStrv) old = g_strsplit(passage->text, "\n", -1);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    char **pending = lines;
    for (int line = passage->first_line;
         line <= passage->last_line && old[line - passage->first_line]; line++) {
        const char *kept = old[line - passage->first_line];
        char **match = pending;
        bool is_comparable = !*kept || g_str_has_prefix(kept, passage->indent);
        while (is_comparable && *match &&
               strcmp(*match, *kept ? kept + strlen(passage->indent) : "") != 0)
            match++;
        if (!is_comparable || !*match) {
            add_edit(passage, line, EDIT_REPLACE, pending, 0, edits);
            continue;
        }
        add_edit(passage, line, EDIT_ABOVE, pending, match - pending, edits);
        pending = match + 1;
    }
    add_edit(passage, passage->last_line, EDIT_BELOW, pending, g_strv_length(pending), edits);
}

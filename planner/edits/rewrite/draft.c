#include "planner/edits/rewrite/draft.h"

#include "planner/accesses/iteration.h"
#include "planner/edits/hazard/mention.h"
#include "planner/edits/rewrite/spelling.h"

#include <string.h>

static void splice_clear(gpointer splice)
{
    g_free(((Splice *)splice)->text);
}

Draft draft_new(Sources *sources, const AdviceRequest *request, const Statement *loop)
{
    Draft draft = {
        .sources = sources,
        .request = request,
        .loop = loop,
        .dialect = loop->routine->unit->dialect,
        .indent = spelling_of_indent(sources, loop),
        .trace = trace_loop(sources, loop),
        .finding = finding_copy(request->finding),
        .edits = line_edits_new(NULL, 0),
        .splices = g_array_new(FALSE, FALSE, sizeof(Splice)),
        .region_clauses = g_string_new(NULL),
        .loop_clauses = g_string_new(NULL),
        .names = g_ptr_array_new(),
        .guarded = g_ptr_array_new(),
        .unshared = g_ptr_array_new(),
        .per_thread = g_ptr_array_new(),
        .fixes = g_array_new(FALSE, FALSE, sizeof(Fix)),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(draft.splices, splice_clear);
    for (Spot spot = 0; spot < SPOT_COUNT; spot++)
        draft.spots[spot] = g_ptr_array_new_with_free_func(g_free);
    return draft;
}

void draft_clear(Draft *draft)
{
    trace_free(draft->trace);
    finding_clear(&draft->finding);
    g_clear_pointer(&draft->edits, g_array_unref);
    g_array_unref(draft->splices);
    for (Spot spot = 0; spot < SPOT_COUNT; spot++)
        g_ptr_array_unref(draft->spots[spot]);
    g_string_free(draft->region_clauses, TRUE);
    g_string_free(draft->loop_clauses, TRUE);
    g_ptr_array_unref(draft->names);
    g_ptr_array_unref(draft->guarded);
    g_ptr_array_unref(draft->unshared);
    g_ptr_array_unref(draft->per_thread);
    g_array_unref(draft->fixes);
    g_ptr_array_unref(draft->notes);
}

const char *draft_name(Draft *draft, const char *stem)
{
    for (int number = 1;; number++) {
        g_autofree char *text = g_strdup_printf("%s%.0d", stem, number > 1 ? number : 0);
        g_autofree char *pattern = g_strdup_printf("\\b\\Q%s\\E\\b", text);
        const char *name = g_intern_string(text);
        if (g_ptr_array_find(draft->names, name, NULL) ||
            sources_search(draft->sources, SOURCES_ALL, pattern).line)
            continue;
        g_ptr_array_add(draft->names, (gpointer)name);
        return name;
    }
}

void draft_add(Draft *draft, Spot spot, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(draft->spots[spot], g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void draft_add_fix(Draft *draft, SharingClass class, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_array_append_vals(
        draft->fixes,
        &(Fix){g_intern_string(name), g_intern_string(text), class, .is_written = true}, 1);
}

const char *draft_directive(const Draft *draft, const char *words)
{
    g_autofree char *text =
        g_strconcat(dialect_is_fortran(draft->dialect) ? "!$omp " : "#pragma omp ", words, NULL);
    return g_intern_string(text);
}

const char *draft_deduced_type(const Draft *draft)
{
    return draft->dialect == DIALECT_C ? "__auto_type" : "auto";
}

const char *draft_point_to(Draft *draft, const char *variable)
{
    const char *colon = strrchr(variable, ':');
    g_autofree char *stem = g_strconcat("shared_", colon ? colon + 1 : variable, NULL);
    const char *name = draft_name(draft, stem);
    draft_add(draft, SPOT_BEFORE, "%s %s = &%s;", draft_deduced_type(draft), name, variable);
    return name;
}

bool draft_claim_statement(Draft *draft, const Statement *statement)
{
    if (g_ptr_array_find(draft->guarded, statement, NULL))
        return false;
    g_ptr_array_add(draft->guarded, (gpointer)statement);
    return true;
}

bool draft_source_has(const Draft *draft, const char *words)
{
    g_autoptr(GArray) mentions = mentions_of_words(draft->sources, words);
    return mentions->len > 0;
}

bool draft_can_wrap(const Draft *draft, const Statement *statement)
{
    const char *file = statement->position.file;
    if (!sources_has(draft->sources, file) || sources_has_bare_return(draft->sources, file) ||
        !statement->routine || statement->routine->forbids_directives)
        return false;
    if (!dialect_is_fortran(draft->dialect))
        return spelling_shows(draft->sources, statement);
    g_autofree char *last = sources_line(draft->sources, file, statement->end_line);
    g_autofree char *first = sources_line(draft->sources, file, statement->position.line);
    /* A label may end a loop or take a jump, and either must stay outside a directive's block. */
    return statement->starts_line && !strchr(last, ';') && !g_ascii_isdigit(*g_strchug(last)) &&
           !g_ascii_isdigit(*g_strchug(first));
}

void draft_put_line(Draft *draft, TextPosition position, EditKind kind, const char *text)
{
    g_array_append_vals(draft->edits,
                        &(LineEdit){position.line, kind, g_strdup(text), position.file, 0}, 1);
}

void draft_splice(Draft *draft, TextPosition from, int to_column, const char *text)
{
    g_array_append_vals(draft->splices, &(Splice){from, to_column, g_strdup(text)}, 1);
}

static void break_line(Draft *draft, TextPosition at, const char *text)
{
    g_autoptr(GString) lines = g_string_new("\n");
    g_autofree char *indented = g_strconcat("\n", draft->indent, NULL);
    g_string_append_printf(lines, "%s\n", text);
    g_string_replace(lines, "\n", indented, 0);
    draft_splice(draft, at, at.column, lines->str);
}

void draft_put_before(Draft *draft, const Statement *statement, const char *text)
{
    if (statement->starts_line)
        draft_put_line(draft, statement->position, EDIT_ABOVE, text);
    else
        break_line(draft, statement->position, text);
}

void draft_put_after(Draft *draft, const Statement *statement, const Statement *first,
                     const char *text)
{
    TextPosition end = {statement->position.file, statement->end_line, statement->end_column};
    if (!dialect_is_fortran(draft->dialect) && !(statement->ends_line && first->starts_line)) {
        break_line(draft, end, text);
        return;
    }
    g_array_append_vals(
        draft->edits,
        &(LineEdit){end.line, EDIT_BELOW, g_strdup(text), end.file, first->position.line}, 1);
}

void draft_delete(Draft *draft, const Statement *statement)
{
    for (TextPosition at = statement->position; at.line <= statement->end_line; at.line++)
        draft_put_line(draft, at, EDIT_REPLACE, NULL);
}

static int compare_splices(gconstpointer first, gconstpointer second)
{
    const TextPosition *a = &((const Splice *)first)->from, *b = &((const Splice *)second)->from;
    return a->file != b->file   ? strcmp(a->file, b->file)
           : a->line != b->line ? a->line - b->line
                                : a->column - b->column;
}

/* Replaces the line of the splice at `index` with all its splices made, and steps past those. */
static void splice_line(Draft *draft, guint *index)
{
    const Splice *all = (const Splice *)draft->splices->data;
    TextPosition at = all[*index].from;
    g_autofree char *line = sources_line(draft->sources, at.file, at.line);
    g_autoptr(GString) text = g_string_new(NULL);
    int done = (int)strspn(line, " \t");
    for (; *index < draft->splices->len && all[*index].from.file == at.file &&
           all[*index].from.line == at.line;
         ++*index) {
        const Splice *splice = &all[*index];
        g_string_append_len(text, line + done, MAX(splice->from.column - 1 - done, 0));
        g_string_append(text, splice->text);
        done = MAX(done, splice->to_column - 1);
    }
    g_string_append(text, line + done);
    g_autoptr(GRegex) blanks =
        g_regex_new("[ \t]*(\n[ \t]*)*$|[ \t]*(\n[ \t]*)*(?=\n)", G_REGEX_RAW, 0, NULL);
    g_autofree char *tidy = g_regex_replace_literal(blanks, text->str, -1, 0, "", 0, NULL);
    draft_put_line(draft, at, EDIT_REPLACE, tidy);
}

GArray *draft_take_edits(Draft *draft)
{
    g_array_sort(draft->splices, compare_splices);
    for (guint index = 0; index < draft->splices->len;)
        splice_line(draft, &index);
    return g_steal_pointer(&draft->edits);
}

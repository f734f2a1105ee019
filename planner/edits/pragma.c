/* Spells a parallel loop's directive. */
#include "planner/edits/pragma.h"

#include <string.h>

/* The free form allows 132 columns, of which a patch may spend some on indentation. */
enum { FREE_FORM_WIDTH = 100, FIXED_FORM_WIDTH = 72 };

static const char *fortran_operator(const char *operation)
{
    static const char *const SPELLINGS[][2] = {
        {"&&", ".and."}, {"||", ".or."}, {"&", "iand"}, {"|", "ior"}, {"^", "ieor"},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(SPELLINGS); index++)
        if (strcmp(operation, SPELLINGS[index][0]) == 0)
            return SPELLINGS[index][1];
    return operation;
}

static bool belong_together(const Clause *one, const Clause *other)
{
    return one->kind == other->kind && one->argument == other->argument;
}

/* Writes one clause, with the items of all the later ones like it, unless an earlier one did. */
static void append_clause(GString *text, Dialect dialect, const GArray *clauses, guint first)
{
    static const char *const OPENINGS[] = {
        [CLAUSE_PRIVATE] = "private(",         [CLAUSE_FIRSTPRIVATE] = "firstprivate(",
        [CLAUSE_LASTPRIVATE] = "lastprivate(", [CLAUSE_CONDITIONAL] = "lastprivate(conditional:",
        [CLAUSE_LINEAR] = "linear(",           [CLAUSE_REDUCTION] = "reduction(",
    };
    const Clause *all = (const Clause *)clauses->data;
    const Clause *clause = &all[first];
    for (guint index = 0; index < first; index++)
        if (belong_together(&all[index], clause))
            return;
    g_string_append_printf(text, " %s", OPENINGS[clause->kind]);
    if (clause->kind == CLAUSE_REDUCTION)
        g_string_append_printf(text, "%s:",
                               dialect_is_fortran(dialect) ? fortran_operator(clause->argument)
                                                           : clause->argument);
    for (guint index = first; index < clauses->len; index++)
        if (belong_together(&all[index], clause))
            g_string_append_printf(text, index == first ? "%s" : ",%s", all[index].item);
    if (clause->kind == CLAUSE_LINEAR)
        g_string_append_printf(text, ":%s", clause->argument);
    g_string_append_c(text, ')');
}

/* Breaks after a comma or a bracket, or before a space. */
static char *continued(const char *text, bool is_fixed)
{
    const char *seam = is_fixed ? "\n!$omp& " : " &\n!$omp& ";
    size_t width = is_fixed ? FIXED_FORM_WIDTH : FREE_FORM_WIDTH;
    GString *lines = g_string_new(NULL);
    for (size_t column = 0; *text;) {
        size_t length = 1 + strcspn(text + 1, ",( ");
        length += text[length] == ',' || text[length] == '(';
        if (column + length > width) {
            g_string_append(lines, seam);
            column = strlen("!$omp& ");
            length -= *text == ' ';
            text += *text == ' ';
        }
        g_string_append_len(lines, text, (gssize)length);
        column += length;
        text += length;
    }
    return g_string_free(lines, FALSE);
}

static char *directive_of(Dialect dialect, const char *words)
{
    bool is_fortran = dialect_is_fortran(dialect);
    g_autofree char *text = g_strconcat(is_fortran ? "!$omp " : "#pragma omp ", words, NULL);
    return is_fortran ? continued(text, dialect == DIALECT_FIXED_FORTRAN) : g_steal_pointer(&text);
}

char *pragma_format_region(Dialect dialect, const char *clauses)
{
    g_autofree char *words = g_strconcat("parallel", clauses, NULL);
    return directive_of(dialect, words);
}

char *pragma_format(Dialect dialect, bool opens_region, const GArray *clauses,
                    const char *const *extras)
{
    g_autoptr(GString) text = g_string_new(opens_region ? "parallel " : "");
    g_string_append(text, dialect_is_fortran(dialect) ? "do" : "for");
    for (ClauseKind kind = CLAUSE_PRIVATE; kind <= CLAUSE_REDUCTION; kind++)
        for (guint index = 0; index < clauses->len; index++)
            if (g_array_index(clauses, Clause, index).kind == kind)
                append_clause(text, dialect, clauses, index);
    for (; *extras; extras++)
        g_string_append_printf(text, " %s", *extras);
    return directive_of(dialect, text->str);
}

static char *without(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL);
}

typedef struct {
    const Amendment *amendment;
    bool is_fixed_form;
} Amending;

static gboolean amend_directive(const GMatchInfo *match, GString *result, void *data)
{
    const Amending *amending = data;
    const Amendment *amendment = amending->amendment;
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    g_autofree char *joined = without(parts[2], "( &)?\\n *!\\$omp& ", " ");
    g_autofree char *kept =
        amendment->schedule ? without(joined, " schedule\\([^)]*\\)", "") : g_strdup(joined);
    g_autoptr(GString) words = g_string_new(amendment->leaves_region ? "" : "parallel");
    g_string_append(words, kept);
    if (amendment->schedule && *amendment->schedule)
        g_string_append_printf(words, " %s", amendment->schedule);
    if (amendment->added)
        g_string_append_printf(words, " %s", amendment->added);
    Dialect dialect = *parts[1] == '#'          ? DIALECT_C
                      : amending->is_fixed_form ? DIALECT_FIXED_FORTRAN
                                                : DIALECT_FORTRAN;
    g_autofree char *directive = directive_of(dialect, g_strchug(words->str));
    g_string_append(result, directive);
    return FALSE;
}

char *pragma_amend(const char *text, bool is_fixed_form, const Amendment *amendment)
{
    g_autoptr(GRegex) regex =
        g_regex_new("(#pragma |!\\$)omp parallel\\b(.*(?:\\n *!\\$omp&.*)*)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(regex, text, -1, 0, 0, amend_directive,
                                &(Amending){amendment, is_fixed_form}, NULL);
}

const char *pragma_defined_word(const Sources *sources, const char *text)
{
    static const char KEYWORDS[] =
        "omp parallel for private firstprivate lastprivate conditional linear reduction min max "
        "collapse schedule static dynamic guided ordered depend sink source monotonic critical "
        "atomic threadprivate copyin";
    const char *directive = text ? strstr(text, "omp ") : NULL;
    for (size_t length = 0; directive && *directive; directive += MAX(length, 1)) {
        for (length = 0; g_ascii_isalnum(directive[length]) || directive[length] == '_';)
            length++;
        g_autofree char *word = g_strndup(directive, length);
        if (!length || !word_in(word, KEYWORDS))
            continue;
        /* A macro with parameters is expanded only before a bracket. */
        g_autofree char *pattern = g_strdup_printf("(?-i)^[ \\t]*#[ \\t]*define[ \\t]+%s\\b%s",
                                                   word, directive[length] == '(' ? "" : "(?!\\()");
        if (sources_search(sources, SOURCES_ALL, pattern).line)
            return g_intern_string(word);
    }
    return NULL;
}

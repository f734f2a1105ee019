/* Outlines a source file line by line. It only ever moves a loop to a nearby line, so it need not
 * parse: a line that it misreads leaves the loop where the line table put it. */
#include "fuse/source_outline.h"

#include <string.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE_BYTES = 16 << 20, TAB_WIDTH = 8, STATEMENT_LINE_LIMIT = 12, NO_CODE = -1 };

typedef struct {
    const char *code; /* without its indentation and any comment after it */
    int indentation;  /* NO_CODE for a blank line, comment, label or directive */
} SourceLine;

struct SourceOutline {
    const SourceCache *cache;
    bool is_fortran;
    struct timespec modified;
    char *text;
    GArray *lines; /* of SourceLine, from line 1 at index 1 */
};

#define FORTRAN_LABELS "(?i)^(\\d+\\s+)?(\\w+\\s*:\\s*)?"

/* The first that matches a line decides. */
static const struct {
    bool is_fortran;
    LineKind kind;
    const char *pattern;
} rules[] = {
    {false, LINE_UNTESTED_LOOP, "^[^\"]*?\\b(do\\b|loop\\s*{|for\\s*\\([^;]*;\\s*;)"},
    {false, LINE_UNTESTED_LOOP, "^[^\"]*?\\bwhile\\s*\\(?\\s*(1|true|TRUE)\\s*[){]"},
    {false, LINE_TESTED_LOOP, "^[^\"]*?\\b(for|(?<!} |})while)\\b"},
    {false, LINE_IMPLICIT_LOOP, "^([A-Z_][A-Z_0-9]*|\\w+!)\\s*\\(|^}$"},
    {true, LINE_UNTESTED_LOOP, FORTRAN_LABELS "do(\\s*while\\s*\\(\\s*\\.true\\.\\s*\\))?$"},
    {true, LINE_TESTED_LOOP, FORTRAN_LABELS "(do\\s+[\\w,]|dowhile|forall)"},
    {true, LINE_IMPLICIT_LOOP, "(?i):|^[\\w%]+\\s*=(?!.*\\w\\()|^(call|where|print|write|read)\\b"},
    {true, LINE_IMPLICIT_LOOP,
     "(?i)\\b(sum|product|m(ax|in)(val|loc)|dot_product|norm2|any|all|count)\\s*\\("},
};

struct SourceCache {
    GHashTable *outlines; /* path -> SourceOutline, or NULL */
    GRegex *patterns[G_N_ELEMENTS(rules)];
};

static void outline_free(void *data)
{
    SourceOutline *outline = data;
    if (!outline)
        return;
    g_free(outline->text);
    g_array_unref(outline->lines);
    g_free(outline);
}

SourceCache *source_cache_new(void)
{
    SourceCache *cache = g_new(SourceCache, 1);
    cache->outlines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, outline_free);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        cache->patterns[i] = g_regex_new(rules[i].pattern, G_REGEX_RAW, 0, NULL);
    return cache;
}

void source_cache_free(SourceCache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->outlines);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        g_regex_unref(cache->patterns[i]);
    g_free(cache);
}

/* Blanks the comments of C, C++ and Rust, and keeps their newlines. */
static void blank_comments(char *text)
{
    for (char *next = text; (next = strpbrk(next, "/\""));) {
        size_t length = 1;
        if (*next == '"') {
            while (next[length] && !strchr("\"\n", next[length]))
                length += 1 + (next[length] == '\\' && next[length + 1]);
            next += length + (next[length] == '"');
            continue;
        }
        const char *end = next[1] == '*' ? strstr(next + 2, "*/") : NULL;
        if (end || next[1] == '/')
            length = end ? (size_t)(end + 2 - next) : strcspn(next, "\n");
        for (size_t i = 0; length > 1 && i < length; i++)
            next[i] = next[i] == '\n' ? '\n' : ' ';
        next += length;
    }
}

static SourceLine parse_line(char *text, bool is_fortran)
{
    int indentation = 0;
    for (; *text == ' ' || *text == '\t'; text++)
        indentation += *text == ' ' ? 1 : TAB_WIDTH - indentation % TAB_WIDTH;
    if (is_fortran)
        text[strcspn(text, "!")] = '\0';
    g_strchomp(text);
    bool has_code = *text && *text != '#' && !g_str_has_suffix(text, ":");
    return (SourceLine){text, has_code ? indentation : NO_CODE};
}

static SourceOutline *read_outline(const SourceCache *cache, const char *file)
{
    struct stat status;
    char *text = NULL;
    if (stat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > LARGEST_SOURCE_BYTES || !g_file_get_contents(file, &text, NULL, NULL))
        return NULL;
    const char *suffix = strrchr(file, '.');
    SourceOutline *outline = g_new(SourceOutline, 1);
    *outline = (SourceOutline){.cache = cache,
                               .is_fortran = suffix && g_ascii_tolower(suffix[1]) == 'f',
                               .modified = status.st_mtim,
                               .text = text,
                               .lines = g_array_new(false, false, sizeof(SourceLine))};
    if (!outline->is_fortran)
        blank_comments(text);
    g_array_append_vals(outline->lines, &(SourceLine){"", NO_CODE}, 1);
    for (char *line; (line = strsep(&text, "\n"));) {
        SourceLine parsed = parse_line(line, outline->is_fortran);
        g_array_append_val(outline->lines, parsed);
    }
    return outline;
}

const SourceOutline *source_cache_get(SourceCache *cache, const Binary *binary, const char *file)
{
    void *found = NULL;
    if (file && !g_hash_table_lookup_extended(cache->outlines, file, NULL, &found)) {
        found = read_outline(cache, file);
        g_hash_table_insert(cache->outlines, g_strdup(file), found);
    }
    const SourceOutline *outline = found;
    struct stat built;
    bool is_newer = outline && stat(binary_path(binary), &built) == 0 &&
                    outline->modified.tv_sec > built.st_mtim.tv_sec;
    return is_newer ? NULL : outline;
}

static SourceLine line_at(const SourceOutline *outline, int line)
{
    if (!outline || line < 0 || (guint)line >= outline->lines->len)
        return (SourceLine){"", NO_CODE};
    return g_array_index(outline->lines, SourceLine, line);
}

LineKind source_line_kind(const SourceOutline *outline, int line)
{
    SourceLine text = line_at(outline, line);
    for (size_t i = 0; i < G_N_ELEMENTS(rules) && text.indentation != NO_CODE; i++) {
        if (rules[i].is_fortran == outline->is_fortran &&
            g_regex_match(outline->cache->patterns[i], text.code, 0, NULL))
            return rules[i].kind;
    }
    return LINE_OTHER;
}

bool source_starts_loop(const SourceOutline *outline, int line)
{
    LineKind kind = source_line_kind(outline, line);
    return kind == LINE_TESTED_LOOP || kind == LINE_UNTESTED_LOOP;
}

static int count_balance(const char *code, char opening, char closing)
{
    int balance = 0;
    for (; *code; code++)
        balance += (*code == opening) - (*code == closing);
    return balance;
}

/* The `do` whose body ends just before the `while` on a line, or 0. */
static int matching_do(const SourceOutline *outline, int line)
{
    const char *code = line_at(outline, line).code;
    int closing = g_str_has_prefix(code, "while") ? line - 1 : line;
    if (line_at(outline, closing).code[0] != '}' || !strstr(code, "while") || strchr(code, '{'))
        return 0;
    int opening = closing;
    for (int balance = -1; balance < 0 && opening > 1;)
        balance += count_balance(line_at(outline, --opening).code, '{', '}');
    if (g_str_equal(line_at(outline, opening).code, "{"))
        opening--;
    bool is_do = source_line_kind(outline, opening) == LINE_UNTESTED_LOOP &&
                 strstr(line_at(outline, opening).code, "do");
    return is_do ? opening : 0;
}

static int first_line_of_statement(const SourceOutline *outline, int line)
{
    if (outline->is_fortran) {
        while (g_str_has_suffix(line_at(outline, line - 1).code, "&"))
            line--;
        return line;
    }
    /* Go up while the line lies within parentheses that an earlier one opened. */
    int start = line, balance = 0;
    for (int above = line - 1; above > 0 && line - above < STATEMENT_LINE_LIMIT; above--) {
        const char *code = line_at(outline, above).code;
        if (g_str_has_suffix(code, "{") || g_str_has_suffix(code, "}"))
            break;
        balance += count_balance(code, '(', ')');
        if (balance > 0) {
            start = above;
            balance = 0;
        }
    }
    return start;
}

int source_statement_start(const SourceOutline *outline, int line)
{
    if (line_at(outline, line).indentation == NO_CODE)
        return line;
    line = first_line_of_statement(outline, line);
    int do_line = outline->is_fortran ? 0 : matching_do(outline, line);
    return do_line ? do_line : line;
}

int source_statement_end(const SourceOutline *outline, int line)
{
    int indentation = line_at(outline, line).indentation, last = line;
    for (int below = line + 1; indentation != NO_CODE && (guint)below < outline->lines->len;
         below++) {
        SourceLine text = line_at(outline, below);
        if (text.indentation == NO_CODE)
            continue;
        if (text.indentation > indentation || (text.code[0] == '{' && below == last + 1)) {
            last = below;
            continue;
        }
        bool closes = outline->is_fortran ? g_ascii_strncasecmp(text.code, "end", 3) == 0
                                          : text.code[0] == '}';
        return closes && last > line && text.indentation == indentation ? below : last;
    }
    return last;
}

/* Whether the C, C++ or Rust statement that starts on one line is still open on a later one. */
static bool reaches(const SourceOutline *outline, int start, int line)
{
    int depth = 0;
    for (int at = start; at < line; at++) {
        const char *code = line_at(outline, at).code;
        depth += count_balance(code, '{', '}') + count_balance(code, '(', ')');
        if (depth <= 0 && (g_str_has_suffix(code, ";") || g_str_has_suffix(code, "}")) &&
            !g_str_has_prefix(line_at(outline, at + 1).code, "else"))
            return false;
    }
    return true;
}

int source_enclosing_loop(const SourceOutline *outline, int line)
{
    int indentation = line_at(outline, line).indentation;
    for (int above = line - 1; above > 0 && indentation > 0; above--) {
        SourceLine text = line_at(outline, above);
        if (text.indentation == NO_CODE || text.indentation > indentation)
            continue;
        if (source_starts_loop(outline, above) &&
            (outline->is_fortran ? text.indentation < indentation : reaches(outline, above, line)))
            return above;
        indentation = text.indentation;
    }
    return 0;
}

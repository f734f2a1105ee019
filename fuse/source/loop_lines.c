/* Scans a source file by its brackets, semicolons and Fortran's ends of loops. It only ever
 * moves a loop to a nearby line, so it need not parse: a line that it misreads leaves the loop
 * where the line table put it. */
#include "fuse/source/loop_lines.h"

#include <string.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE_BYTES = 16 << 20, STATEMENT_LINE_LIMIT = 12, CONTINUATION_COLUMN = 5 };

typedef struct {
    const char *code; /* without indentation, comments and quoted text; Fortran in lower case */
    const char *directive; /* what follows the # of a preprocessor line, or NULL */
    bool continues;        /* the Fortran statement above */
    int loop_end;          /* the last line of the loop that starts here, or 0 */
    int enclosing_loop;
} SourceLine;

struct LoopLines {
    const SourceCache *cache;
    bool is_fortran;
    struct timespec modified;
    char *text;
    GArray *lines; /* of SourceLine, from line 1 at index 1 */
};

#define FORTRAN_LABELS "^(\\d+\\s+)?(\\w+\\s*:\\s*)?"

/* The first that matches a line decides. */
static const struct {
    bool is_fortran;
    LineKind kind;
    const char *pattern;
} rules[] = {
    {false, LINE_UNTESTED_LOOP, "\\b(do\\b|loop\\s*{|for\\s*\\([^;]*;\\s*;)"},
    {false, LINE_UNTESTED_LOOP, "\\bwhile\\s*\\(?\\s*(1|true|TRUE)\\s*[){]"},
    {false, LINE_TESTED_LOOP, "\\b(for|(?<!} |})while)\\b"},
    {false, LINE_IMPLICIT_LOOP, "^([A-Z_][A-Z_0-9]*|\\w+!)\\s*\\(|^}$"},
    {true, LINE_UNTESTED_LOOP, FORTRAN_LABELS "do(\\s*while\\s*\\(\\s*\\.true\\.\\s*\\))?$"},
    {true, LINE_TESTED_LOOP, FORTRAN_LABELS "(do\\s+[\\w,]|dowhile|forall)"},
    {true, LINE_IMPLICIT_LOOP, ":|^[\\w%]+\\s*=(?!.*\\w\\()|^(call|where|print|write|read)\\b"},
    {true, LINE_IMPLICIT_LOOP,
     "\\b(sum|product|m(ax|in)(val|loc)|dot_product|norm2|any|all|count)\\s*\\("},
};

struct SourceCache {
    GHashTable *outlines; /* path -> LoopLines, or NULL */
    GRegex *patterns[G_N_ELEMENTS(rules)];
};

static void loop_lines_free(void *data)
{
    LoopLines *loop_lines = data;
    if (!loop_lines)
        return;
    g_free(loop_lines->text);
    g_array_unref(loop_lines->lines);
    g_free(loop_lines);
}

SourceCache *source_cache_new(void)
{
    SourceCache *cache = g_new(SourceCache, 1);
    cache->outlines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, loop_lines_free);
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

/* The length of the string or character literal at a quote; 1 for a Rust lifetime. */
static size_t literal_length(const char *quote)
{
    size_t length = 1;
    if (*quote == '\'' && quote[1] != '\\' && (!quote[1] || quote[2] != '\''))
        return length;
    while (quote[length] && quote[length] != *quote && quote[length] != '\n')
        length += 1 + (quote[length] == '\\' && quote[length + 1]);
    return length + (quote[length] == *quote);
}

/* Blanks the comments and literals of C, C++ and Rust, and keeps their newlines. */
static void blank_comments(char *text)
{
    for (char *next = text; (next = strpbrk(next, "/\"'"));) {
        size_t length = *next == '/' ? 1 : literal_length(next);
        if (next[0] == '/' && next[1] == '/')
            length = strcspn(next, "\n");
        const char *end = next[0] == '/' && next[1] == '*' ? strstr(next + 2, "*/") : NULL;
        if (end)
            length = (size_t)(end + 2 - next);
        for (size_t i = 0; length > 1 && i < length; i++)
            next[i] = next[i] == '\n' ? '\n' : ' ';
        next += length;
    }
}

static SourceLine parse_line(char *text)
{
    text = g_strchomp(text + strspn(text, " \t"));
    if (*text == '#')
        return (SourceLine){.code = "", .directive = text + strspn(text, "# \t")};
    return (SourceLine){.code = text};
}

static SourceLine parse_fortran_line(char *text, bool is_fixed_form, bool *is_continued)
{
    text[is_fixed_form && *text && strchr("cC*", *text) ? 0 : strcspn(text, "!")] = '\0';
    for (char *letter = text; *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    bool is_marked = is_fixed_form && strspn(text, " ") == CONTINUATION_COLUMN &&
                     text[CONTINUATION_COLUMN] && text[CONTINUATION_COLUMN] != '0';
    SourceLine line = parse_line(text);
    line.continues = is_marked || *is_continued;
    if (*line.code)
        *is_continued = g_str_has_suffix(line.code, "&");
    return line;
}

static SourceLine line_at(const LoopLines *loop_lines, int line)
{
    if (!loop_lines || line < 0 || (guint)line >= loop_lines->lines->len)
        return (SourceLine){.code = ""};
    return g_array_index(loop_lines->lines, SourceLine, line);
}

/* Also gives where in the line its keyword is. */
static LineKind classify(const LoopLines *loop_lines, int line, int *start)
{
    const char *code = line_at(loop_lines, line).code;
    for (size_t i = 0; i < G_N_ELEMENTS(rules) && *code; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (rules[i].is_fortran == loop_lines->is_fortran &&
            g_regex_match(loop_lines->cache->patterns[i], code, 0, &match)) {
            g_match_info_fetch_pos(match, 0, start, NULL);
            return rules[i].kind;
        }
    }
    return LINE_OTHER;
}

/* The next line with code, or 0. Only the first branch of an #if counts, since each of them may
 * open the same block. */
static int next_code_line(const LoopLines *loop_lines, int line)
{
    for (int skipped_depth = 0; (guint)++line < loop_lines->lines->len;) {
        SourceLine text = line_at(loop_lines, line);
        if (text.directive && skipped_depth == 0)
            skipped_depth = g_str_has_prefix(text.directive, "el");
        else if (text.directive)
            skipped_depth +=
                g_str_has_prefix(text.directive, "if") - g_str_has_prefix(text.directive, "endif");
        else if (*text.code && skipped_depth == 0)
            return line;
    }
    return 0;
}

/* The last line of the C, C++ or Rust statement that starts at an offset in a line. */
static int bracketed_end(const LoopLines *loop_lines, int first, int offset)
{
    const char *next = line_at(loop_lines, first).code + offset;
    bool awaits_while = g_str_has_prefix(next, "do");
    for (int line = first, depth = 0; line; next = line_at(loop_lines, line).code) {
        int below = next_code_line(loop_lines, line);
        for (; (next = strpbrk(next, "({});")); next++) {
            depth += (*next == '(' || *next == '{') - (*next == ')' || *next == '}');
            if (depth < 0)
                return line;
            if (depth > 0 || *next == ')')
                continue;
            const char *rest =
                next[1] ? next + 1 + strspn(next + 1, " \t") : line_at(loop_lines, below).code;
            if (awaits_while && g_str_has_prefix(rest, "while"))
                awaits_while = false;
            else if (!g_str_has_prefix(rest, "else"))
                return line;
        }
        line = below;
    }
    return first;
}

static int last_continuation(const LoopLines *loop_lines, int line)
{
    while (line_at(loop_lines, next_code_line(loop_lines, line)).continues)
        line = next_code_line(loop_lines, line);
    return line;
}

/* Needs the ends of the loops below. A forall with no `end` is a single statement. */
static int fortran_loop_end(const LoopLines *loop_lines, int first)
{
    const char *code = line_at(loop_lines, first).code, *name_end = code + strcspn(code, ":(");
    const char *keyword = strstr(*name_end == ':' ? name_end : code, "do");
    long label = keyword ? strtol(keyword + strlen("do"), NULL, 10) : 0;
    const char *closing = strstr(code, "forall") ? "forall" : "do";
    for (int line = first; (line = next_code_line(loop_lines, line));) {
        SourceLine text = line_at(loop_lines, line);
        char *statement;
        long own_label = strtol(text.code, &statement, 10);
        statement += strspn(statement, " \t");
        const char *closed = g_str_has_prefix(statement, "end")
                                 ? statement + strlen("end") + strspn(statement + 3, " \t")
                                 : "";
        if (text.continues)
            continue;
        if (label ? own_label == label : g_str_has_prefix(closed, closing))
            return last_continuation(loop_lines, line);
        if (!label && (g_str_has_prefix(closed, "do") || g_str_has_prefix(closed, "sub")))
            break;
        line = label ? line : MAX(line, text.loop_end);
    }
    return last_continuation(loop_lines, first);
}

static void find_loops(LoopLines *loop_lines)
{
    SourceLine *lines = &g_array_index(loop_lines->lines, SourceLine, 0);
    for (int line = (int)loop_lines->lines->len - 1; line > 0; line--) {
        const char *code = lines[line].code;
        /* The patterns are too slow to try on every line of a large file. */
        if (!(strstr(code, "for") || strstr(code, "do") || strstr(code, "while") ||
              strstr(code, "loop")) ||
            lines[line].continues || !source_starts_loop(loop_lines, line))
            continue;
        int end = loop_lines->is_fortran ? fortran_loop_end(loop_lines, line)
                                         : source_statement_end(loop_lines, line);
        lines[line].loop_end = end;
        for (int inside = line + 1; inside <= end; inside++)
            if (!lines[inside].enclosing_loop)
                lines[inside].enclosing_loop = line;
    }
}

static LoopLines *read_loop_lines(const SourceCache *cache, const Binary *binary, const char *file)
{
    struct stat status;
    char *text = binary_read_source(binary, file, LARGEST_SOURCE_BYTES, &status);
    if (!text)
        return NULL;
    const char *dot = strrchr(file, '.');
    g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);
    bool is_fixed_form =
        g_strv_contains((const char *[]){"f", "for", "ftn", "fpp", "f77", NULL}, suffix);
    LoopLines *loop_lines = g_new(LoopLines, 1);
    *loop_lines = (LoopLines){.cache = cache,
                              .is_fortran = suffix[0] == 'f',
                              .modified = status.st_mtim,
                              .text = text,
                              .lines = g_array_new(false, false, sizeof(SourceLine))};
    if (!loop_lines->is_fortran)
        blank_comments(text);
    g_array_append_vals(loop_lines->lines, &(SourceLine){.code = ""}, 1);
    bool is_continued = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        SourceLine parsed = loop_lines->is_fortran
                                ? parse_fortran_line(line, is_fixed_form, &is_continued)
                                : parse_line(line);
        g_array_append_val(loop_lines->lines, parsed);
    }
    find_loops(loop_lines);
    return loop_lines;
}

const LoopLines *source_cache_get(SourceCache *cache, const Binary *binary, const char *file)
{
    void *found = NULL;
    if (file && !g_hash_table_lookup_extended(cache->outlines, file, NULL, &found)) {
        found = read_loop_lines(cache, binary, file);
        g_hash_table_insert(cache->outlines, g_strdup(file), found);
    }
    const LoopLines *loop_lines = found;
    struct stat built;
    bool is_newer = loop_lines && stat(binary_path(binary), &built) == 0 &&
                    loop_lines->modified.tv_sec > built.st_mtim.tv_sec;
    return is_newer ? NULL : loop_lines;
}

LineKind source_line_kind(const LoopLines *loop_lines, int line)
{
    return classify(loop_lines, line, NULL);
}

bool source_starts_loop(const LoopLines *loop_lines, int line)
{
    LineKind kind = source_line_kind(loop_lines, line);
    return kind == LINE_TESTED_LOOP || kind == LINE_UNTESTED_LOOP;
}

static int count_balance(const char *code, char opening, char closing)
{
    int balance = 0;
    for (; *code; code++)
        balance += (*code == opening) - (*code == closing);
    return balance;
}

/* The `do` that the `while` on a line ends, or 0. */
static int matching_do(const LoopLines *loop_lines, int line)
{
    int opening = line_at(loop_lines, line).enclosing_loop;
    const char *code = line_at(loop_lines, line).code;
    bool is_do = source_line_kind(loop_lines, opening) == LINE_UNTESTED_LOOP &&
                 strstr(line_at(loop_lines, opening).code, "do");
    return is_do && strstr(code, "while") &&
                   (code[0] == '}' || line_at(loop_lines, opening).loop_end == line)
               ? opening
               : 0;
}

static int first_line_of_statement(const LoopLines *loop_lines, int line)
{
    if (loop_lines->is_fortran) {
        while (line > 1 &&
               (line_at(loop_lines, line).continues || !*line_at(loop_lines, line).code))
            line--;
        return line;
    }
    /* Go up while the line lies within parentheses that an earlier one opened. */
    int start = line, balance = 0;
    for (int above = line - 1; above > 0 && line - above < STATEMENT_LINE_LIMIT; above--) {
        const char *code = line_at(loop_lines, above).code;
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

int source_statement_start(const LoopLines *loop_lines, int line)
{
    if (!*line_at(loop_lines, line).code)
        return line;
    line = first_line_of_statement(loop_lines, line);
    int do_line = loop_lines->is_fortran ? 0 : matching_do(loop_lines, line);
    return do_line ? do_line : line;
}

int source_statement_end(const LoopLines *loop_lines, int line)
{
    SourceLine text = line_at(loop_lines, line);
    if (text.loop_end || !*text.code)
        return MAX(text.loop_end, line);
    int start = 0;
    classify(loop_lines, line, &start);
    return loop_lines->is_fortran ? last_continuation(loop_lines, line)
                                  : bracketed_end(loop_lines, line, start);
}

bool source_only_chooses(const LoopLines *loop_lines, int line)
{
    SourceLine text = line_at(loop_lines, line);
    if (!text.enclosing_loop ||
        !g_regex_match_simple("^(}\\s*)?(else\\s*)?if\\b", text.code, G_REGEX_RAW, 0))
        return false;
    for (int at = text.enclosing_loop; at <= line_at(loop_lines, text.enclosing_loop).loop_end;
         at++)
        if (strstr(line_at(loop_lines, at).code, "goto") ||
            strstr(line_at(loop_lines, at).code, "go to"))
            return false;
    return true;
}

int source_enclosing_loop(const LoopLines *loop_lines, int line)
{
    return line_at(loop_lines, line).enclosing_loop;
}

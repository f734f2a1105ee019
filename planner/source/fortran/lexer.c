/* Splits Fortran text, in free or fixed form, into statements. */
#include "planner/source/fortran/lexer.h"

#include "planner/source/fortran/macro.h"

#include <string.h>

enum { FIXED_MARK_COLUMN = 5, FIXED_LINE_LENGTH = 72, MAX_INCLUDES = 1000 };

typedef struct {
    GArray *tokens;
    const IncludeFinder *includes;
    FortranMacros *macros;
    bool is_fixed;
    int included_files;
} Lexer;

/* One statement, or several with semicolons, with its continuation lines joined. */
typedef struct {
    GString *text;
    GArray *positions; /* a TextPosition for each character */
    char quote;        /* of the string that is open */
    bool is_continued;
} JoinedLine;

static void read_file(Lexer *lexer, const char *path, GBytes *bytes);

static const char *c_spelling(const char *text)
{
    static const char *const SPELLINGS[][2] = {
        {".eq.", "=="}, {".ne.", "!="}, {"/=", "!="},    {".lt.", "<"},
        {".le.", "<="}, {".gt.", ">"},  {".ge.", ">="},  {".and.", "&&"},
        {".or.", "||"}, {".not.", "!"}, {".true.", "1"}, {".false.", "0"},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(SPELLINGS); index++)
        if (strcmp(text, SPELLINGS[index][0]) == 0)
            return SPELLINGS[index][1];
    return text;
}

/* The length of a word between dots, such as `.and.`; otherwise 0. */
static size_t dotted_length(const char *at)
{
    size_t length = 1;
    while (at[0] == '.' && g_ascii_isalpha(at[length]))
        length++;
    return length > 1 && at[length] == '.' ? length + 1 : 0;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (g_ascii_isalnum(at[length]) || at[length] == '_' || at[length] == '$')
        length++;
    return length;
}

static size_t number_length(const char *at)
{
    static const char DIGITS[] = "0123456789";
    size_t length = strspn(at, DIGITS);
    if (at[length] == '.' && !dotted_length(at + length))
        length += 1 + strspn(at + length + 1, DIGITS);
    if (at[length] == 'e' || at[length] == 'd') {
        size_t sign = at[length + 1] == '+' || at[length + 1] == '-';
        size_t exponent = strspn(at + length + 1 + sign, DIGITS);
        length += exponent ? 1 + sign + exponent : 0;
    }
    return length + (at[length] == '_' ? word_length(at + length) : 0);
}

static size_t token_length(const char *at, TokenKind *kind)
{
    *kind = TOKEN_PUNCTUATION;
    if (g_ascii_isdigit(at[0]) || (at[0] == '.' && g_ascii_isdigit(at[1]))) {
        *kind = TOKEN_NUMBER;
        return number_length(at);
    }
    if (word_length(at)) {
        *kind = TOKEN_WORD;
        return word_length(at);
    }
    if (at[0] == '"' || at[0] == '\'') {
        const char *closing = strchr(at + 1, at[0]);
        *kind = TOKEN_STRING;
        return closing ? (size_t)(closing + 1 - at) : strlen(at);
    }
    if (dotted_length(at))
        return dotted_length(at);
    return 1 + word_in((char[]){at[0], at[1], '\0'}, "** // == /= <= >= => ::") * (at[1] != '\0');
}

static void end_statement(Lexer *lexer, TextPosition position)
{
    Token end = token_new(TOKEN_PUNCTUATION, ";", 1, position);
    g_array_append_val(lexer->tokens, end);
}

static bool include(Lexer *lexer, guint first)
{
    const Token *tokens = &g_array_index(lexer->tokens, Token, first);
    if (lexer->tokens->len != first + 2 || !token_is(tokens, "include") ||
        tokens[1].kind != TOKEN_STRING || ++lexer->included_files > MAX_INCLUDES)
        return false;
    g_autofree char *name = g_strdup(tokens[1].text + 1);
    name[strcspn(name, "'\"")] = '\0';
    const char *path = NULL;
    GBytes *text =
        lexer->includes->find(lexer->includes->context, tokens->position.file, name, &path);
    if (!text)
        return false;
    g_array_set_size(lexer->tokens, first);
    read_file(lexer, path, text);
    return true;
}

static void flush(Lexer *lexer, JoinedLine *joined)
{
    g_autofree char *text = g_string_free(joined->text, FALSE);
    g_autoptr(GArray) positions = joined->positions;
    *joined =
        (JoinedLine){g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(TextPosition)), 0, false};
    guint first = lexer->tokens->len;
    Token token = {0};
    for (const char *at = text + strspn(text, " "); *at; at += strspn(at, " ")) {
        TokenKind kind = TOKEN_END;
        size_t length = token_length(at, &kind);
        token = token_new(kind, at, length, g_array_index(positions, TextPosition, at - text));
        if (kind == TOKEN_PUNCTUATION) {
            token.text = g_intern_string(c_spelling(token.text));
            token.kind = g_ascii_isdigit(token.text[0]) ? TOKEN_NUMBER : kind;
        }
        token.starts_line = lexer->tokens->len == first;
        g_array_append_val(lexer->tokens, token);
        at += length;
    }
    if (lexer->tokens->len > first && !include(lexer, first))
        end_statement(lexer, token.position);
}

/* Adds the line's text from `column`, up to its comment. */
static void join(JoinedLine *joined, const char *line, size_t column, TextPosition position)
{
    for (; line[column] && (joined->quote || line[column] != '!'); column++) {
        char character = line[column];
        if (character == joined->quote)
            joined->quote = '\0';
        else if (!joined->quote && (character == '"' || character == '\''))
            joined->quote = character;
        else if (!joined->quote)
            character = g_ascii_isgraph(character) ? g_ascii_tolower(character) : ' ';
        position.column = (int)column + 1;
        g_string_append_c(joined->text, character);
        g_array_append_val(joined->positions, position);
    }
}

static void read_free_line(Lexer *lexer, JoinedLine *joined, const char *line,
                           TextPosition position)
{
    size_t indent = strspn(line, " \t");
    join(joined, line, line[indent] == '&' ? indent + 1 : 0, position);
    size_t length = joined->text->len;
    while (length > 0 && joined->text->str[length - 1] == ' ')
        length--;
    joined->is_continued = length > 0 && joined->text->str[length - 1] == '&';
    g_string_truncate(joined->text, length - joined->is_continued);
    g_array_set_size(joined->positions, joined->text->len);
    if (!joined->is_continued)
        flush(lexer, joined);
}

/* Text past column 72 is dropped only where it looks like a card's number, since the program may
 * have been compiled with longer lines. */
static void read_fixed_line(Lexer *lexer, JoinedLine *joined, char *line, TextPosition position)
{
    size_t length = strlen(line);
    size_t tab = strcspn(line, "\t");
    bool has_tab = tab < MIN(length, FIXED_MARK_COLUMN + 1);
    size_t mark = has_tab ? tab + 1 : FIXED_MARK_COLUMN;
    bool continues = has_tab ? line[mark] >= '1' && line[mark] <= '9'
                             : length > mark && line[mark] != ' ' && line[mark] != '0';
    if (length > FIXED_LINE_LENGTH && line[FIXED_LINE_LENGTH - 1] == ' ' &&
        word_length(line + FIXED_LINE_LENGTH) == length - FIXED_LINE_LENGTH)
        line[FIXED_LINE_LENGTH] = '\0';
    if (!continues)
        flush(lexer, joined);
    if (!continues && !has_tab && length > mark)
        line[mark] = ' ';
    join(joined, line, continues ? mark + 1 : 0, position);
}

/* Whether it was an `#include`, which then stands as Fortran's own. */
static bool read_preprocessor_include(Lexer *lexer, JoinedLine *joined, char *line,
                                      TextPosition position)
{
    size_t word = strspn(line, "# \t");
    if (line[0] != '#' || !g_str_has_prefix(line + word, "include"))
        return false;
    flush(lexer, joined);
    join(joined, g_strdelimit(line, "<>", '"'), word, position);
    flush(lexer, joined);
    return true;
}

static void read_line(Lexer *lexer, JoinedLine *joined, char *line, TextPosition position)
{
    size_t indent = strspn(g_strchomp(line), " \t");
    bool is_comment = !line[indent] ||
                      (line[indent] == '!' && !(lexer->is_fixed && indent == FIXED_MARK_COLUMN)) ||
                      (lexer->is_fixed && strchr("cC*", line[0]));
    bool is_openmp =
        is_comment && line[indent] && g_ascii_strncasecmp(line + indent + 1, "$omp", 4) == 0;
    if (read_preprocessor_include(lexer, joined, line, position))
        return;
    if (line[0] == '#')
        fortran_macros_obey(lexer->macros, line);
    g_autofree char *expanded = fortran_macros_expand(lexer->macros, line);
    if (is_openmp || line[0] == '#') {
        if (!joined->is_continued)
            flush(lexer, joined);
        g_autofree char *text = g_ascii_strdown(line + indent + is_openmp * 2, -1);
        Token pragma = token_new(TOKEN_PRAGMA, text, strlen(text), position);
        g_array_append_val(lexer->tokens, pragma);
        end_statement(lexer, position);
    } else if (!is_comment && lexer->is_fixed) {
        read_fixed_line(lexer, joined, expanded, position);
    } else if (!is_comment) {
        read_free_line(lexer, joined, expanded, position);
    }
}

static void read_file(Lexer *lexer, const char *path, GBytes *bytes)
{
    size_t length = 0;
    const char *text = source_text(bytes, &length);
    JoinedLine joined = {g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(TextPosition)), 0,
                         false};
    TextPosition position = {.file = path, .line = 1};
    for (size_t start = 0; start < length; position.line++) {
        const char *newline = memchr(text + start, '\n', length - start);
        size_t end = newline ? (size_t)(newline - text) : length;
        g_autofree char *line = g_strndup(text + start, end - start);
        read_line(lexer, &joined, line, position);
        start = end + 1;
    }
    flush(lexer, &joined);
    g_string_free(joined.text, TRUE);
    g_array_unref(joined.positions);
}

GArray *fortran_lex(const char *path, GBytes *text, bool is_fixed, const IncludeFinder *includes)
{
    Lexer lexer = {g_array_new(FALSE, FALSE, sizeof(Token)), includes, fortran_macros_new(),
                   is_fixed, 0};
    if (includes->prelude)
        fortran_macros_impose(lexer.macros, includes->prelude);
    read_file(&lexer, path, text);
    fortran_macros_free(lexer.macros);
    return lexer.tokens;
}

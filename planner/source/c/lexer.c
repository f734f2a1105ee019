/* Splits C and C++ text into preprocessing tokens. */
#include "planner/source/c/lexer.h"

#include <string.h>

typedef struct {
    const char *at, *end;
    const char *line_start;
    int line;
} Lexer;

/* The length of a backslash that joins two lines, with its line end; otherwise 0. */
static size_t splice_length(const Lexer *lexer, const char *at)
{
    if (at >= lexer->end || *at != '\\')
        return 0;
    const char *after = at + 1;
    while (after < lexer->end && (*after == '\r' || *after == ' ' || *after == '\t'))
        after++;
    return after < lexer->end && *after == '\n' ? (size_t)(after + 1 - at) : 0;
}

static char peek(const Lexer *lexer, size_t ahead)
{
    const char *at = lexer->at;
    for (;; at++, ahead--) {
        for (size_t splice; (splice = splice_length(lexer, at));)
            at += splice;
        if (at >= lexer->end)
            return '\0';
        if (ahead == 0)
            return *at;
    }
}

static void skip_splices(Lexer *lexer)
{
    for (size_t splice; (splice = splice_length(lexer, lexer->at)); lexer->line++)
        lexer->line_start = lexer->at += splice;
}

static char advance(Lexer *lexer)
{
    skip_splices(lexer);
    if (lexer->at >= lexer->end)
        return '\0';
    char character = *lexer->at++;
    if (character == '\n') {
        lexer->line++;
        lexer->line_start = lexer->at;
    }
    return character;
}

static bool skip_comment(Lexer *lexer)
{
    if (peek(lexer, 0) != '/' || (peek(lexer, 1) != '/' && peek(lexer, 1) != '*'))
        return false;
    advance(lexer);
    if (advance(lexer) == '/') {
        while (lexer->at < lexer->end && peek(lexer, 0) != '\n')
            advance(lexer);
        return true;
    }
    while (lexer->at < lexer->end && !(advance(lexer) == '*' && peek(lexer, 0) == '/'))
        continue;
    advance(lexer);
    return true;
}

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_' || character == '$' ||
           (unsigned char)character > 127;
}

static void read_number(Lexer *lexer, GString *text)
{
    for (;;) {
        char next = peek(lexer, 0);
        bool is_sign =
            (next == '+' || next == '-') && text->len && strchr("eEpP", text->str[text->len - 1]);
        if (next == '\'' && g_ascii_isalnum(peek(lexer, 1)))
            advance(lexer);
        else if (is_word_character(next) || next == '.' || is_sign)
            g_string_append_c(text, advance(lexer));
        else
            return;
    }
}

static void read_quoted(Lexer *lexer, GString *text)
{
    char quote = advance(lexer);
    g_string_append_c(text, quote);
    while (lexer->at < lexer->end && peek(lexer, 0) != '\n') {
        char character = advance(lexer);
        g_string_append_c(text, character);
        if (character == quote)
            return;
        if (character == '\\')
            g_string_append_c(text, advance(lexer));
    }
}

static void skip_raw_string(Lexer *lexer)
{
    g_autoptr(GString) closing = g_string_new(")");
    advance(lexer);
    while (lexer->at < lexer->end && peek(lexer, 0) != '(')
        g_string_append_c(closing, advance(lexer));
    g_string_append_c(closing, '"');
    const char *found = memmem(lexer->at, lexer->end - lexer->at, closing->str, closing->len);
    const char *end = found ? found + closing->len : lexer->end;
    while (lexer->at < end)
        advance(lexer);
}

static TokenKind read_word(Lexer *lexer, GString *text)
{
    while (is_word_character(peek(lexer, 0)))
        g_string_append_c(text, advance(lexer));
    char next = peek(lexer, 0);
    if (next == '"' && word_in(text->str, "R LR uR UR u8R"))
        skip_raw_string(lexer);
    else if ((next == '"' || next == '\'') && word_in(text->str, "L u U u8"))
        read_quoted(lexer, text);
    else
        return TOKEN_WORD;
    return TOKEN_STRING;
}

static void read_punctuation(Lexer *lexer, GString *text)
{
    char longest[] = {peek(lexer, 0), peek(lexer, 1), peek(lexer, 2), '\0'};
    if (!word_in(longest, "<<= <=> ..."))
        longest[2] = '\0';
    if (!longest[2] &&
        !word_in(longest, "-> ++ -- << <= == != && || += -= *= /= %= &= |= ^= :: ##"))
        longest[1] = '\0';
    do
        g_string_append_c(text, advance(lexer));
    while (longest[text->len]);
}

static TokenKind read_token(Lexer *lexer, GString *text)
{
    char first = peek(lexer, 0);
    if (g_ascii_isdigit(first) || (first == '.' && g_ascii_isdigit(peek(lexer, 1)))) {
        read_number(lexer, text);
        return TOKEN_NUMBER;
    }
    if (is_word_character(first))
        return read_word(lexer, text);
    if (first == '"' || first == '\'') {
        read_quoted(lexer, text);
        return TOKEN_STRING;
    }
    read_punctuation(lexer, text);
    return TOKEN_PUNCTUATION;
}

GArray *c_lex(const char *file, const char *text, size_t length)
{
    GArray *tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    g_autoptr(GString) spelling = g_string_new(NULL);
    Lexer lexer = {.at = text, .end = text + length, .line_start = text, .line = 1};
    Token token = {.starts_line = true};
    for (skip_splices(&lexer); lexer.at < lexer.end; skip_splices(&lexer)) {
        if (!g_ascii_isgraph(*lexer.at) && !is_word_character(*lexer.at)) {
            token.starts_line |= advance(&lexer) == '\n';
            token.follows_space = true;
        } else if (skip_comment(&lexer)) {
            token.follows_space = true;
        } else {
            token.position =
                (TextPosition){file, lexer.line, (int)(lexer.at - lexer.line_start) + 1};
            token.kind = read_token(&lexer, g_string_truncate(spelling, 0));
            token.text = g_intern_string(spelling->str);
            g_array_append_val(tokens, token);
            token.starts_line = token.follows_space = false;
        }
    }
    return tokens;
}

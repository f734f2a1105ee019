/* Tokens, and a cursor over them for the Fortran parser. */
#include "planner/source/token.h"

#include <string.h>

Token token_new(TokenKind kind, const char *text, size_t length, TextPosition position)
{
    g_autofree char *copy = g_strndup(text, length);
    return (Token){.kind = kind, .text = g_intern_string(copy), .position = position};
}

bool token_is(const Token *token, const char *texts)
{
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_PUNCTUATION) &&
           word_in(token->text, texts);
}

Expression *token_literal(Unit *unit, const Token *token)
{
    Expression *literal = expression_new(unit, EXPRESSION_NUMBER, token->text, token->position);
    if (token->kind != TOKEN_NUMBER)
        return literal;
    char *suffix = NULL;
    literal->value = g_ascii_strtoll(token->text, &suffix, 10);
    literal->has_value = *suffix == '_' || *suffix == '\0';
    bool is_real = !literal->has_value && strpbrk(suffix, ".eEdp");
    literal->type = type_plain(is_real ? TYPE_REAL : TYPE_INTEGER);
    return literal;
}

const Token *cursor_peek(const TokenCursor *cursor, size_t ahead)
{
    static const Token END = {.kind = TOKEN_END, .text = ""};
    return cursor->at + ahead < cursor->end ? &cursor->tokens[cursor->at + ahead] : &END;
}

const Token *cursor_next(TokenCursor *cursor)
{
    const Token *token = cursor_peek(cursor, 0);
    cursor->at += token->kind != TOKEN_END;
    return token;
}

bool cursor_at(const TokenCursor *cursor, const char *texts)
{
    return token_is(cursor_peek(cursor, 0), texts);
}

bool cursor_at_word(const TokenCursor *cursor)
{
    return cursor_peek(cursor, 0)->kind == TOKEN_WORD;
}

bool cursor_done(const TokenCursor *cursor)
{
    return cursor->failed || cursor->at >= cursor->end;
}

bool cursor_accept(TokenCursor *cursor, const char *texts)
{
    bool is_there = cursor_at(cursor, texts);
    cursor->at += is_there;
    return is_there;
}

void cursor_expect(TokenCursor *cursor, const char *texts)
{
    cursor->failed |= !cursor_accept(cursor, texts);
}

void cursor_skip(TokenCursor *cursor)
{
    int open = 0;
    do {
        const Token *token = cursor_next(cursor);
        if (token->kind == TOKEN_PUNCTUATION)
            open +=
                (strchr("([{", token->text[0]) != NULL) - (strchr(")]}", token->text[0]) != NULL);
    } while (open > 0 && cursor->at < cursor->end);
}

void cursor_skip_to(TokenCursor *cursor, const char *texts)
{
    while (cursor->at < cursor->end && !cursor_at(cursor, texts))
        cursor_skip(cursor);
}

bool cursor_descend(TokenCursor *cursor)
{
    cursor->failed |= cursor->depth >= SYNTAX_MAX_DEPTH;
    cursor->depth += !cursor->failed;
    return !cursor->failed;
}

void cursor_ascend(TokenCursor *cursor)
{
    cursor->depth--;
}

Expression *cursor_fail(TokenCursor *cursor, Unit *unit)
{
    cursor->failed = true;
    return expression_new(unit, EXPRESSION_LIST, NULL, cursor_peek(cursor, 0)->position);
}

const char *source_text(GBytes *bytes, size_t *length)
{
    static const char MARK[] = "\xEF\xBB\xBF";
    const char *text = g_bytes_get_data(bytes, length);
    size_t mark = strlen(MARK);
    if (*length < mark || memcmp(text, MARK, mark) != 0)
        return text ? text : "";
    *length -= mark;
    return text + mark;
}

/* Tokens, and a cursor over them for the Fortran parser. */
#pragma once

#include "planner/source/syntax.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_PUNCTUATION,
    TOKEN_PRAGMA, /* its text is all that follows the word `pragma` */
} TokenKind;

typedef struct {
    const char *text; /* interned; empty for the end */
    TextPosition position;
    TokenKind kind;
    bool starts_line;
} Token;

/* A parser notes a fault in `failed` and carries on, and looks at it after each statement. */
typedef struct {
    const Token *tokens;
    size_t at, end;
    int depth;
    bool failed;
} TokenCursor;

Token token_new(TokenKind kind, const char *text, size_t length, TextPosition position);
/* Whether its text is one of the space-separated `texts`. */
bool token_is(const Token *token, const char *texts);
Expression *token_literal(Unit *unit, const Token *token);

/* Past the end, these two give a TOKEN_END. */
const Token *cursor_peek(const TokenCursor *cursor, size_t ahead);
const Token *cursor_next(TokenCursor *cursor);
bool cursor_at(const TokenCursor *cursor, const char *texts);
bool cursor_at_word(const TokenCursor *cursor);
/* Whether there is nothing left that can be parsed. */
bool cursor_done(const TokenCursor *cursor);
bool cursor_accept(TokenCursor *cursor, const char *texts);
void cursor_expect(TokenCursor *cursor, const char *texts);
/* Skips a token, or all that an opening bracket encloses. */
void cursor_skip(TokenCursor *cursor);
/* Stops before the first of `texts` that is outside brackets. */
void cursor_skip_to(TokenCursor *cursor, const char *texts);
/* Counts one more level of nesting, or fails where there are too many. */
bool cursor_descend(TokenCursor *cursor);
void cursor_ascend(TokenCursor *cursor);
/* Fails, and returns a node that stands for what could not be parsed. */
Expression *cursor_fail(TokenCursor *cursor, Unit *unit);

/* The text without a byte-order mark. */
const char *source_text(GBytes *bytes, size_t *length);

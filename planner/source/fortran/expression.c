/* Parses the expressions of Fortran. */
#include "planner/source/expression.h"

#include "planner/source/fortran/parser.h"

static Expression *parse_binary(FortranParser *parser, int weakest);

static Expression *parse_bound(FortranParser *parser)
{
    TextPosition position = cursor_peek(&parser->cursor, 0)->position;
    if (cursor_accept(&parser->cursor, "*"))
        return expression_new(parser->unit, EXPRESSION_NUMBER, "*", position);
    return fortran_parse_expression(parser);
}

static Expression *parse_argument(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *first = cursor_peek(cursor, 0);
    bool has_keyword = first->kind == TOKEN_WORD && token_is(cursor_peek(cursor, 1), "=");
    cursor->at += has_keyword ? 2 : 0;
    Expression *argument = cursor_at(cursor, ": ::") ? NULL : parse_bound(parser);
    if (argument && !cursor_at(cursor, ": ::")) {
        argument->keyword = has_keyword ? first->text : NULL;
        return argument;
    }
    OperandList bounds = {expression_new(parser->unit, EXPRESSION_RANGE, NULL, first->position),
                          NULL};
    if (argument)
        operands_append(&bounds, argument);
    bounds.parent->keyword = has_keyword ? first->text : NULL;
    while (!cursor->failed && cursor_accept(cursor, ": ::"))
        if (!cursor_at(cursor, ", ) :"))
            operands_append(&bounds, parse_bound(parser));
    return bounds.parent;
}

void fortran_parse_arguments(FortranParser *parser, OperandList *operands)
{
    TokenCursor *cursor = &parser->cursor;
    if (!cursor_descend(cursor))
        return;
    cursor_expect(cursor, "(");
    while (!cursor_done(cursor) && !cursor_at(cursor, ")")) {
        operands_append(operands, parse_argument(parser));
        if (!cursor_accept(cursor, ","))
            break;
    }
    cursor_expect(cursor, ")");
    cursor_ascend(cursor);
}

static Expression *apply(FortranParser *parser, Expression *left, ExpressionKind kind)
{
    OperandList operands = {expression_of(parser->unit, kind, NULL, left, NULL), left};
    if (cursor_at(&parser->cursor, "("))
        fortran_parse_arguments(parser, &operands);
    return operands.parent;
}

/* An array that is not declared looks like a function, unless it is assigned. */
static Expression *parse_first_name(FortranParser *parser, bool is_subroutine)
{
    TokenCursor *cursor = &parser->cursor;
    bool is_assigned = fortran_at_assignment(parser) &&
                       (cursor->at == 0 || token_is(&cursor->tokens[cursor->at - 1], "; )") ||
                        cursor->tokens[cursor->at - 1].kind == TOKEN_NUMBER);
    const Token *token = cursor_next(cursor);
    const Symbol *known = fortran_lookup(parser, token->text);
    bool has_parts = known && (known->type->element || known->type->structure ||
                               word_in(known->type->name, "character associate"));
    if (is_assigned || has_parts || !(is_subroutine || cursor_at(cursor, "(")))
        return expression_name(parser->unit, fortran_variable(parser, token), token->position);
    Expression *callee =
        expression_new(parser->unit, EXPRESSION_NAME, token->text, token->position);
    callee->spelling = token->text;
    /* A dummy procedure is a value that the caller gives. */
    callee->symbol = known && known->scope == SCOPE_PARAMETER ? (Symbol *)known : NULL;
    return apply(parser, callee, EXPRESSION_CALL);
}

Expression *fortran_parse_designator(FortranParser *parser, bool is_subroutine)
{
    TokenCursor *cursor = &parser->cursor;
    if (!cursor_at_word(cursor))
        return cursor_fail(cursor, parser->unit);
    Expression *left = parse_first_name(parser, is_subroutine);
    while (!cursor_done(cursor) && cursor_at(cursor, "( %")) {
        if (cursor_accept(cursor, "%")) {
            const Structure *structure = expression_type(left)->structure;
            const char *name = cursor_next(cursor)->text;
            left = expression_of(parser->unit, EXPRESSION_MEMBER, name, left, NULL);
            if (structure && !structure_member(structure, name))
                left = apply(parser, left, EXPRESSION_CALL);
        } else {
            left = apply(parser, left, EXPRESSION_INDEX);
        }
        cursor->failed |= left->height > SYNTAX_MAX_DEPTH;
    }
    return left;
}

/* Takes an array constructor, a complex number, an implied `do` or plain parentheses. */
static Expression *parse_enclosed(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *opening = cursor_next(cursor);
    OperandList items = {expression_new(parser->unit, EXPRESSION_LIST, NULL, opening->position),
                         NULL};
    cursor_accept(cursor, "/");
    TokenCursor typed = *cursor;
    cursor_skip_to(&typed, ":: , ) ] ;");
    if (cursor_accept(&typed, "::"))
        *cursor = typed;
    do
        operands_append(&items, parse_argument(parser));
    while (!cursor->failed && cursor_accept(cursor, ","));
    cursor_accept(cursor, "/");
    cursor_expect(cursor, ") ]");
    if (items.parent->first->next || token_is(opening, "["))
        return items.parent;
    items.last->is_parenthesised = true;
    return items.last;
}

static Expression *parse_operand(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *token = cursor_peek(cursor, 0);
    if (cursor_accept(cursor, "+ - !")) {
        int weakest = operator_precedence(token_is(token, "!") ? "==" : "*");
        return expression_of(parser->unit, EXPRESSION_UNARY, token->text,
                             parse_binary(parser, weakest), NULL);
    }
    if (token_is(token, "( ["))
        return parse_enclosed(parser);
    bool is_prefixed = token->kind == TOKEN_WORD && cursor_peek(cursor, 1)->kind == TOKEN_STRING;
    if (token->kind != TOKEN_NUMBER && token->kind != TOKEN_STRING && !is_prefixed)
        return fortran_parse_designator(parser, false);
    do
        cursor_next(cursor);
    while (cursor_peek(cursor, 0)->kind == TOKEN_STRING);
    return token_literal(parser->unit, token);
}

static Expression *parse_binary(FortranParser *parser, int weakest)
{
    TokenCursor *cursor = &parser->cursor;
    if (!cursor_descend(cursor))
        return cursor_fail(cursor, parser->unit);
    Expression *left = parse_operand(parser);
    while (!cursor_done(cursor)) {
        const Token *token = cursor_peek(cursor, 0);
        int precedence = token->kind == TOKEN_PUNCTUATION ? operator_precedence(token->text) : 0;
        if (precedence < weakest || token_is(cursor_peek(cursor, 1), ")"))
            break;
        cursor_next(cursor);
        left = expression_of(parser->unit, EXPRESSION_BINARY, token->text, left,
                             parse_binary(parser, precedence + 1));
        cursor->failed |= left->height > SYNTAX_MAX_DEPTH;
    }
    cursor_ascend(cursor);
    return left;
}

Expression *fortran_parse_expression(FortranParser *parser)
{
    return parse_binary(parser, 1);
}

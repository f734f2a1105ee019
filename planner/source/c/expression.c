/* Parses the expressions of C and C++. */
#include "planner/source/expression.h"

#include "planner/source/c/parser.h"

#include <string.h>

static Expression *parse_unary(CParser *parser);

static Expression *node(CParser *parser, ExpressionKind kind, const char *text, Expression *first,
                        Expression *second)
{
    Expression *made = expression_of(parser->unit, kind, text, first, second);
    made->end = cursor_end(&parser->cursor);
    parser->cursor.failed |= made->height > SYNTAX_MAX_DEPTH;
    return made;
}

static void parse_operands(CParser *parser, OperandList *operands)
{
    TokenCursor *cursor = &parser->cursor;
    const char *closing = token_is(cursor_next(cursor), "(") ? ")" : "}";
    while (!cursor_done(cursor) && !cursor_at(cursor, closing)) {
        bool is_designated =
            closing[0] == '}' && (cursor_at(cursor, ".") ||
                                  (cursor_at(cursor, "[") && parser->unit->dialect == DIALECT_C));
        if (is_designated) {
            cursor_skip_to(cursor, "= { }");
            cursor_accept(cursor, "=");
        }
        operands_append(operands, c_parse_assignment(parser));
        cursor_accept(cursor, "...");
        if (!cursor_accept(cursor, ","))
            break;
    }
    cursor_expect(cursor, closing);
}

Expression *c_parse_list(CParser *parser)
{
    TextPosition position = cursor_peek(&parser->cursor, 0)->position;
    OperandList list = {.parent = expression_new(parser->unit, EXPRESSION_LIST, NULL, position)};
    parse_operands(parser, &list);
    return list.parent;
}

static Expression *cast(CParser *parser, const Type *type, Expression *operand)
{
    if (operand->kind == EXPRESSION_LIST && operand->first && !operand->first->next &&
        type_is_number(type))
        operand = operand->first;
    Expression *made = node(parser, EXPRESSION_CAST, NULL, operand, NULL);
    made->type = type;
    return made;
}

/* Skips the arguments in `name<T>(`, which `a < b` is not. */
static void skip_call_template(CParser *parser)
{
    TokenCursor start = parser->cursor;
    if (c_skip_template_arguments(parser) && !cursor_at(&parser->cursor, "( { ::"))
        parser->cursor = start;
}

static Expression *parse_name(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    TokenCursor start = *cursor;
    g_autoptr(GString) spelling = g_string_new(cursor_accept(cursor, "::") ? "::" : "");
    const Token *last = NULL;
    Symbol *symbol = NULL;
    do {
        const Type *outer = last ? g_hash_table_lookup(parser->types, last->text) : NULL;
        g_string_append(spelling, last ? "::" : "");
        last = cursor_next(cursor);
        if (outer)
            symbol = structure_member(outer->structure, last->text);
        else if (spelling->len == 0)
            symbol = c_lookup(parser, last->text);
        else if (!g_str_has_prefix(spelling->str, "std::"))
            symbol = g_hash_table_lookup(parser->unit->globals, last->text);
        g_string_append(spelling, last->text);
        if (!symbol)
            skip_call_template(parser);
    } while (cursor_accept(cursor, "::"));
    bool is_type = g_hash_table_contains(parser->types, last->text) ||
                   word_in(last->text, "vector string complex size_t");
    if (!symbol && (cursor_at(cursor, "{") || (is_type && cursor_at(cursor, "(")))) {
        *cursor = start;
        const Type *type = c_parse_specifiers(parser).type;
        return cast(parser, type, c_parse_list(parser));
    }
    if (!symbol && !cursor_at(cursor, "(") && !g_hash_table_contains(parser->functions, last->text))
        symbol = symbol_new(parser->unit, last->text, type_plain(TYPE_UNKNOWN), SCOPE_UNKNOWN);
    Expression *name =
        expression_new(parser->unit, EXPRESSION_NAME, last->text, cursor_peek(&start, 0)->position);
    name->spelling = g_intern_string(spelling->str);
    name->symbol = symbol;
    return name;
}

static Expression *lambda_of(CParser *parser, Routine *routine)
{
    routine->host = parser->routine;
    routine->structure = parser->structure;
    c_parse_routine(parser, routine);
    Expression *lambda = expression_new(parser->unit, EXPRESSION_LAMBDA, NULL, routine->position);
    lambda->lambda = routine;
    return lambda;
}

/* A capture with an initial value keeps its state from call to call, as a static does. */
static void parse_captures(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    cursor_next(cursor);
    do {
        cursor_accept(cursor, "&");
        const Token *name = cursor_peek(cursor, 0);
        if (name->kind == TOKEN_WORD && token_is(cursor_peek(cursor, 1), "= { ("))
            g_ptr_array_add(parser->locals, symbol_new(parser->unit, name->text,
                                                       type_plain(TYPE_UNKNOWN), SCOPE_STATIC));
        cursor_skip_to(cursor, ", ]");
    } while (cursor_accept(cursor, ","));
    cursor_expect(cursor, "]");
}

static Expression *parse_lambda(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    Routine *routine = routine_new(parser->unit, NULL, cursor_peek(cursor, 0)->position);
    guint outer_locals = parser->locals->len;
    parse_captures(parser);
    c_skip_template_arguments(parser);
    if (cursor_at(cursor, "("))
        c_parse_parameters(parser, routine);
    cursor_skip_to(cursor, "{ -> ;");
    if (cursor_accept(cursor, "->"))
        routine->result_type = c_parse_type(parser);
    Expression *lambda = lambda_of(parser, routine);
    g_ptr_array_set_size(parser->locals, (gint)outer_locals);
    return lambda;
}

static Expression *parse_parenthesised(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    TextPosition position = cursor_next(cursor)->position;
    Expression *inner = NULL;
    if (cursor_at(cursor, "{")) {
        Expression *block = lambda_of(parser, routine_new(parser->unit, NULL, position));
        inner = node(parser, EXPRESSION_CALL, NULL, block, NULL);
    } else {
        inner = c_parse_expression(parser);
    }
    cursor_expect(cursor, ")");
    inner->is_parenthesised = true;
    inner->position = position;
    return inner;
}

static Expression *parse_word(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *token = cursor_peek(cursor, 0);
    if (cursor_accept(cursor, "true false nullptr NULL"))
        return expression_number(parser->unit, token_is(token, "true"), token->position);
    if (parser->structure && cursor_accept(cursor, "this")) {
        Expression *self = expression_new(parser->unit, EXPRESSION_THIS, NULL, token->position);
        Type class_type = {.kind = TYPE_STRUCTURE, .structure = parser->structure};
        self->type = type_new(parser->unit, TYPE_POINTER, type_copy(parser->unit, &class_type));
        return self;
    }
    if (cursor_accept(cursor, "static_cast const_cast reinterpret_cast dynamic_cast")) {
        cursor_expect(cursor, "<");
        const Type *type = c_parse_type(parser);
        cursor_expect(cursor, ">");
        return cast(parser, type, parse_parenthesised(parser));
    }
    if (!c_at_type_keyword(parser) || c_lookup(parser, token->text))
        return parse_name(parser);
    const Type *type = c_parse_specifiers(parser).type;
    if (!cursor_at(cursor, "( {"))
        return cursor_fail(cursor, parser->unit);
    return cast(parser, type, c_parse_list(parser));
}

static Expression *parse_primary(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *token = cursor_peek(cursor, 0);
    if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING) {
        /* A format such as "%" PRId64 has words that no text here defines. */
        do
            cursor_next(cursor);
        while (token->kind == TOKEN_STRING &&
               (cursor_peek(cursor, 0)->kind == TOKEN_STRING ||
                g_str_has_prefix(cursor_peek(cursor, 0)->text, "PRI")));
        return token_literal(parser->unit, token, true);
    }
    if (token_is(token, "("))
        return parse_parenthesised(parser);
    if (token_is(token, "{"))
        return c_parse_list(parser);
    if (token_is(token, "["))
        return parse_lambda(parser);
    if (token->kind == TOKEN_WORD || token_is(token, "::"))
        return parse_word(parser);
    return cursor_fail(cursor, parser->unit);
}

static Expression *increment(CParser *parser, Expression *target, const Token *sign)
{
    return node(parser, EXPRESSION_ASSIGN, token_is(sign, "++") ? "+" : "-", target,
                expression_number(parser->unit, 1, sign->position));
}

static Expression *parse_call(CParser *parser, Expression *callee)
{
    OperandList operands = {node(parser, EXPRESSION_CALL, NULL, callee, NULL), callee};
    parse_operands(parser, &operands);
    bool is_own =
        !callee->symbol && !(callee->spelling && g_str_has_prefix(callee->spelling, "std::"));
    Routine *function = is_own ? g_hash_table_lookup(parser->functions, callee->text) : NULL;
    operands.parent->function = function;
    if (function && function->result_type->kind != TYPE_UNKNOWN)
        operands.parent->type = function->result_type;
    return operands.parent;
}

static Expression *parse_member(CParser *parser, Expression *object)
{
    TokenCursor *cursor = &parser->cursor;
    if (token_is(cursor_next(cursor), "->"))
        object = node(parser, EXPRESSION_DEREFERENCE, NULL, object, NULL);
    /* Only a call is taken, since a pointer to data could stand for any member. */
    if (cursor_accept(cursor, "*")) {
        Expression *pointer = parse_unary(parser);
        cursor->failed |= !cursor_at(cursor, ")") || !token_is(cursor_peek(cursor, 1), "(");
        return node(parser, EXPRESSION_MEMBER, "*", object, pointer);
    }
    cursor_accept(cursor, "template");
    const Token *name = cursor_next(cursor);
    cursor->failed |= name->kind != TOKEN_WORD;
    const char *text = token_is(name, "operator") ? c_parse_operator_name(parser) : name->text;
    skip_call_template(parser);
    return node(parser, EXPRESSION_MEMBER, text, object, NULL);
}

static Expression *parse_postfix(CParser *parser, Expression *left)
{
    TokenCursor *cursor = &parser->cursor;
    while (!cursor_done(cursor)) {
        left->end = cursor_end(cursor);
        if (cursor_accept(cursor, "[")) {
            left = node(parser, EXPRESSION_INDEX, NULL, left, c_parse_expression(parser));
            cursor_expect(cursor, "]");
        } else if (cursor_at(cursor, "(")) {
            left = parse_call(parser, left);
        } else if (cursor_at(cursor, ". ->")) {
            left = parse_member(parser, left);
        } else if (cursor_at(cursor, "++ --")) {
            left = increment(parser, left, cursor_next(cursor));
        } else {
            break;
        }
    }
    return left;
}

/* Returns the type in `(type)` and moves past it, or returns NULL. */
static const Type *parse_cast_type(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    TokenCursor start = *cursor;
    if (!cursor_accept(cursor, "("))
        return NULL;
    const Token *first = cursor_peek(cursor, 0);
    if (first->kind == TOKEN_WORD && !c_lookup(parser, first->text)) {
        bool is_known = c_at_type_keyword(parser);
        Declarator declarator = c_parse_declarator(parser, c_parse_specifiers(parser).type);
        is_known |= declarator.type->kind != TYPE_UNKNOWN ||
                    g_hash_table_contains(parser->types, first->text);
        if (!cursor->failed && !declarator.name && cursor_accept(cursor, ")") &&
            (is_known || cursor_peek(cursor, 0)->kind != TOKEN_PUNCTUATION ||
             cursor_at(cursor, "{")))
            return declarator.type;
    }
    *cursor = start;
    return NULL;
}

static Expression *parse_new(CParser *parser, TextPosition position)
{
    TokenCursor *cursor = &parser->cursor;
    OperandList operands = {.parent = expression_new(parser->unit, EXPRESSION_NEW, NULL, position)};
    cursor->failed |= cursor_at(cursor, "(");
    operands.parent->type = c_parse_specifiers(parser).type;
    while (cursor_accept(cursor, "*"))
        continue;
    while (cursor_accept(cursor, "[")) {
        operands_append(&operands, c_parse_expression(parser));
        cursor_expect(cursor, "]");
    }
    if (cursor_at(cursor, "( {"))
        operands_append(&operands, c_parse_list(parser));
    return operands.parent;
}

/* `delete` and `throw` stand as calls. */
static Expression *parse_keyword_call(CParser *parser, const Token *keyword)
{
    TokenCursor *cursor = &parser->cursor;
    Expression *callee =
        expression_new(parser->unit, EXPRESSION_NAME, keyword->text, keyword->position);
    callee->spelling = keyword->text;
    if (cursor_at(cursor, "["))
        cursor_skip(cursor);
    return node(parser, EXPRESSION_CALL, NULL, callee,
                cursor_at(cursor, ";") ? NULL : parse_unary(parser));
}

static Expression *parse_sizeof(CParser *parser, const Token *keyword)
{
    if (cursor_at(&parser->cursor, "("))
        cursor_skip(&parser->cursor);
    else
        parse_unary(parser);
    Expression *size = expression_new(parser->unit, EXPRESSION_NUMBER, "sizeof", keyword->position);
    size->type = type_plain(TYPE_INTEGER);
    return size;
}

static Expression *parse_prefixed(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *token = cursor_peek(cursor, 0);
    bool is_cxx = parser->unit->dialect == DIALECT_CXX;
    if (cursor_accept(cursor, "++ --"))
        return increment(parser, parse_unary(parser), token);
    if (cursor_accept(cursor, "*"))
        return node(parser, EXPRESSION_DEREFERENCE, NULL, parse_unary(parser), NULL);
    if (cursor_accept(cursor, "&"))
        return node(parser, EXPRESSION_ADDRESS, NULL, parse_unary(parser), NULL);
    if (cursor_accept(cursor, "+ - ! ~"))
        return node(parser, EXPRESSION_UNARY, token->text, parse_unary(parser), NULL);
    if (cursor_accept(cursor, "sizeof alignof _Alignof __alignof__ offsetof"))
        return parse_sizeof(parser, token);
    if (cursor_accept(cursor, "__extension__ __real__ __imag__"))
        return parse_unary(parser);
    if (is_cxx && cursor_accept(cursor, "new"))
        return parse_new(parser, token->position);
    if (is_cxx && cursor_accept(cursor, "delete throw"))
        return parse_keyword_call(parser, token);
    const Type *type = parse_cast_type(parser);
    return type ? cast(parser, type, parse_unary(parser))
                : parse_postfix(parser, parse_primary(parser));
}

static Expression *parse_unary(CParser *parser)
{
    if (!cursor_descend(&parser->cursor))
        return cursor_fail(&parser->cursor, parser->unit);
    const Token *first = cursor_peek(&parser->cursor, 0);
    size_t start = parser->cursor.at;
    Expression *unary = parse_prefixed(parser);
    unary->position = first->position;
    unary->end = cursor_end(&parser->cursor);
    if (parser->cursor.at - start == first->macro_length)
        unary->macro = first->macro;
    cursor_ascend(&parser->cursor);
    return unary;
}

/* Joins the tokens of `>>`, `>=` and `>>=`, and says how many there are. */
static const char *peek_operator(const TokenCursor *cursor, size_t *length)
{
    const Token *token = cursor_peek(cursor, 0);
    *length = 1;
    if (!token_is(token, ">"))
        return token->kind == TOKEN_PUNCTUATION ? token->text : "";
    bool is_shift = token_is(cursor_peek(cursor, 1), ">");
    bool has_equals = token_is(cursor_peek(cursor, 1 + is_shift), "=");
    *length += is_shift + has_equals;
    static const char *const JOINED[2][2] = {{">", ">="}, {">>", ">>="}};
    return JOINED[is_shift][has_equals];
}

static Expression *parse_binary(CParser *parser, int weakest)
{
    Expression *left = parse_unary(parser);
    for (size_t length = 0; !cursor_done(&parser->cursor);) {
        const char *text = peek_operator(&parser->cursor, &length);
        int precedence = operator_precedence(text);
        if (precedence < weakest)
            break;
        parser->cursor.at += length;
        left = node(parser, EXPRESSION_BINARY, text, left, parse_binary(parser, precedence + 1));
    }
    return left;
}

static Expression *parse_choice(CParser *parser, Expression *condition)
{
    Expression *chosen = c_parse_expression(parser);
    OperandList operands = {node(parser, EXPRESSION_CHOICE, NULL, condition, chosen), chosen};
    cursor_expect(&parser->cursor, ":");
    operands_append(&operands, c_parse_assignment(parser));
    operands.parent->end = cursor_end(&parser->cursor);
    return operands.parent;
}

Expression *c_parse_assignment(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    if (!cursor_descend(cursor))
        return cursor_fail(cursor, parser->unit);
    Expression *left = parse_binary(parser, 1);
    size_t length = 0;
    const char *text = peek_operator(cursor, &length);
    if (cursor_accept(cursor, "?")) {
        left = parse_choice(parser, left);
    } else if (word_in(text, "= += -= *= /= %= &= |= ^= <<= >>=")) {
        g_autofree char *operation = text[1] ? g_strndup(text, strlen(text) - 1) : NULL;
        cursor->at += length;
        left = node(parser, EXPRESSION_ASSIGN, operation, left, c_parse_assignment(parser));
    }
    cursor_ascend(cursor);
    return left;
}

Expression *c_parse_expression(CParser *parser)
{
    Expression *left = c_parse_assignment(parser);
    while (!parser->cursor.failed && cursor_accept(&parser->cursor, ","))
        left = node(parser, EXPRESSION_BINARY, ",", left, c_parse_assignment(parser));
    return left;
}

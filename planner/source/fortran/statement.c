/* Parses Fortran's sequences of statements, and the statements that are not constructs. */
#include "planner/source/expression.h"
#include "planner/source/fortran/parser.h"

#include <string.h>

bool fortran_accept_pair(TokenCursor *cursor, const char *first, const char *second)
{
    g_autofree char *joined = g_strconcat(first, second, NULL);
    bool is_apart = cursor_at(cursor, first) && token_is(cursor_peek(cursor, 1), second);
    cursor->at += is_apart ? 2 : 0;
    return is_apart || cursor_accept(cursor, joined);
}

Statement *fortran_start(FortranParser *parser, StatementKind kind)
{
    const Token *first = cursor_peek(&parser->cursor, 0);
    Statement *statement = statement_new(parser->unit, kind, first->position);
    statement->routine = parser->routine;
    return statement;
}

bool fortran_at_assignment(const FortranParser *parser)
{
    TokenCursor cursor = parser->cursor;
    if (cursor_next(&cursor)->kind != TOKEN_WORD)
        return false;
    while (cursor_at(&cursor, "(") || cursor_accept(&cursor, "%"))
        cursor_skip(&cursor);
    return cursor_at(&cursor, "= =>");
}

void fortran_skip_statement(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    cursor->failed = false;
    while (!cursor_done(cursor) && !token_is(cursor_next(cursor), ";"))
        continue;
}

static void parse_assignment(FortranParser *parser, Statement *statement)
{
    Expression *target = fortran_parse_designator(parser, false);
    bool points = token_is(cursor_next(&parser->cursor), "=>");
    Expression *value = fortran_parse_expression(parser);
    if (points)
        value = expression_of(parser->unit, EXPRESSION_ADDRESS, NULL, value, NULL);
    /* A pointer stands for its target everywhere else. */
    else if (expression_type(target)->kind == TYPE_POINTER)
        target = expression_of(parser->unit, EXPRESSION_DEREFERENCE, NULL, target, NULL);
    statement->value = expression_of(parser->unit, EXPRESSION_ASSIGN, NULL, target, value);
}

/* Input, output and allocation stand as calls of a routine with the keyword's name. */
static void parse_keyword_call(FortranParser *parser, Statement *statement)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *keyword = cursor_next(cursor);
    Expression *callee =
        expression_new(parser->unit, EXPRESSION_NAME, keyword->text, keyword->position);
    callee->spelling = keyword->text;
    OperandList operands = {expression_of(parser->unit, EXPRESSION_CALL, NULL, callee, NULL),
                            callee};
    if (cursor_at(cursor, "("))
        fortran_parse_arguments(parser, &operands);
    while (!cursor_done(cursor) && !cursor_at(cursor, ";"))
        if (!cursor_accept(cursor, "* , stop"))
            operands_append(&operands, fortran_parse_expression(parser));
    statement->value = operands.parent;
}

static void parse_leave(FortranParser *parser, Statement *statement)
{
    TokenCursor *cursor = &parser->cursor;
    statement->kind = token_is(cursor_next(cursor), "exit") ? STATEMENT_BREAK : STATEMENT_CONTINUE;
    const char *name = cursor_at_word(cursor) ? cursor_next(cursor)->text : NULL;
    for (guint index = parser->constructs->len; index-- > 0 && !statement->target;) {
        const Statement *construct = g_ptr_array_index(parser->constructs, index);
        if (!name || construct->label == name)
            statement->target = construct;
    }
    cursor->failed |= !statement->target;
}

static const char *parse_label(TokenCursor *cursor)
{
    if (cursor_peek(cursor, 0)->kind != TOKEN_NUMBER)
        return NULL;
    return cursor_next(cursor)->text;
}

Statement *fortran_parse_action(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    Statement *statement = fortran_start(parser, STATEMENT_EXPRESSION);
    if (fortran_at_assignment(parser)) {
        parse_assignment(parser, statement);
    } else if (cursor_accept(cursor, "call")) {
        statement->value = fortran_parse_designator(parser, true);
    } else if (cursor_at(cursor, "exit cycle")) {
        parse_leave(parser, statement);
    } else if (cursor_accept(cursor, "return")) {
        statement->kind = STATEMENT_RETURN;
    } else if (fortran_accept_pair(cursor, "go", "to")) {
        statement->kind = STATEMENT_GOTO;
        statement->label = parse_label(cursor);
        parser->routine->has_goto = true;
    } else if (cursor_at(cursor, "print write read open close flush rewind inquire allocate "
                                 "deallocate nullify stop error")) {
        parse_keyword_call(parser, statement);
    } else {
        cursor_expect(cursor, "continue");
    }
    cursor_expect(cursor, ";");
    return statement;
}

static Statement *skip_unparsed(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    Statement *unparsed = fortran_start(parser, STATEMENT_UNPARSED);
    OperandList names = {expression_new(parser->unit, EXPRESSION_LIST, NULL, unparsed->position),
                         NULL};
    while (!cursor_done(cursor) && !cursor_accept(cursor, ";")) {
        Symbol *symbol = fortran_lookup(parser, cursor_next(cursor)->text);
        if (symbol)
            operands_append(&names, expression_name(parser->unit, symbol, unparsed->position));
    }
    unparsed->value = names.parent;
    return unparsed;
}

/* Which side of a conditional is compiled is not known, so a `#` line counts as unread text. */
static Statement *parse_directive(FortranParser *parser)
{
    const char *text = cursor_peek(&parser->cursor, 0)->text;
    if (text[0] == '#')
        return skip_unparsed(parser);
    Statement *nothing = fortran_start(parser, STATEMENT_BLOCK);
    fortran_skip_statement(parser);
    fortran_note_threadprivate(parser, text);
    bool ends = strstr(text, "end") != NULL;
    if (strstr(text, "parallel") && !strstr(text, " do"))
        parser->team_directive = ends ? NULL : text;
    if (!ends && !parser->directive && (strstr(text, " do") || strstr(text, "simd")))
        parser->directive = text;
    for (guint index = 0; !strstr(text, "atomic") && index < parser->constructs->len; index++)
        ((Statement *)g_ptr_array_index(parser->constructs, index))->directive = text;
    return nothing;
}

static Statement *parse_statement(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    if (cursor_peek(cursor, 0)->kind == TOKEN_PRAGMA)
        return parse_directive(parser);
    TokenCursor begin = *cursor;
    const Token *first = cursor_peek(cursor, 0);
    bool is_named = first->kind == TOKEN_WORD && token_is(cursor_peek(cursor, 1), ":");
    cursor->at += is_named ? 2 : 0;
    Statement *statement = NULL;
    if (!fortran_at_assignment(parser) && cursor_descend(cursor)) {
        statement = fortran_parse_construct(parser, is_named ? first->text : NULL);
        cursor_ascend(cursor);
    }
    statement = statement ? statement : fortran_parse_action(parser);
    if (cursor->failed) {
        *cursor = begin;
        statement = skip_unparsed(parser);
    }
    statement->position = first->position;
    statement->starts_line = first->starts_line;
    statement->end_line = cursor->tokens[cursor->at - 1].position.line;
    return statement;
}

static bool at_divider(const FortranParser *parser)
{
    const TokenCursor *cursor = &parser->cursor;
    bool is_guard =
        cursor_at(cursor, "type class") && token_is(cursor_peek(cursor, 1), "is default");
    bool is_named = token_is(cursor_peek(cursor, 1), ":");
    return (is_guard || cursor_at(cursor, "else elseif elsewhere case contains") ||
            (cursor_at_word(cursor) && g_str_has_prefix(cursor_peek(cursor, 0)->text, "end"))) &&
           !is_named && !fortran_at_assignment(parser);
}

/* Before the first action, `f(x) = ...` on a name that is no array defines a function. */
static bool parse_statement_function(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *name = cursor_peek(cursor, 0);
    const Symbol *known = fortran_lookup(parser, name->text);
    if (!fortran_at_assignment(parser) || !token_is(cursor_peek(cursor, 1), "(") ||
        (known ? !type_is_number(known->type) || word_in(known->type->name, "character")
               : parser->scope->lacks_declarations))
        return false;
    Routine *function = routine_new(parser->unit, name->text, name->position);
    function->host = parser->routine;
    function->body = fortran_start(parser, STATEMENT_RETURN);
    fortran_open_scope(parser, true);
    for (cursor_next(cursor); cursor_accept(cursor, "( ,") && cursor_at_word(cursor);)
        g_ptr_array_add(function->parameters, fortran_declare(parser, cursor_next(cursor)));
    cursor_expect(cursor, ")");
    cursor_expect(cursor, "=");
    function->body->value = fortran_parse_expression(parser);
    parser->scope = parser->scope->outer;
    g_ptr_array_add(parser->unit->routines, function);
    fortran_skip_statement(parser);
    return true;
}

static int conditionals_opened(const Token *token)
{
    if (token->kind != TOKEN_PRAGMA || token->text[0] != '#')
        return 0;
    const char *word = token->text + strspn(token->text, "# \t");
    return g_str_has_prefix(word, "if") - g_str_has_prefix(word, "endif");
}

static Statement *made_optional(FortranParser *parser, Statement *statement)
{
    Statement *branch = statement_new(parser->unit, STATEMENT_IF, statement->position);
    branch->routine = parser->routine;
    branch->body = statement;
    statement->parent = branch;
    return branch;
}

Statement *fortran_parse_block(FortranParser *parser, const char *last_label)
{
    TokenCursor *cursor = &parser->cursor;
    StatementList list = {.block = fortran_start(parser, STATEMENT_BLOCK)};
    int conditionals = 0;
    parser->last_label = NULL;
    while (!cursor_done(cursor) && !(last_label && parser->last_label == last_label)) {
        Statement *label = fortran_start(parser, STATEMENT_LABEL);
        label->label = parse_label(cursor);
        if (label->label)
            statements_append(&list, label);
        parser->last_label = NULL;
        if (at_divider(parser))
            break;
        if (cursor_accept(cursor, ";") || fortran_parse_specification(parser) ||
            parse_statement_function(parser))
            continue;
        conditionals += conditionals_opened(cursor_peek(cursor, 0));
        Statement *statement = parse_statement(parser);
        statements_append(&list, conditionals > 0 ? made_optional(parser, statement) : statement);
        /* Several loops may end at one labelled statement. */
        if (label->label && statement->kind != STATEMENT_LOOP)
            parser->last_label = label->label;
    }
    return list.block;
}

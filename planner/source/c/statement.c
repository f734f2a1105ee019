/* Parses the statements of C and C++. */
#include "planner/source/c/parser.h"
#include "planner/source/expression.h"

static Statement *start(CParser *parser, StatementKind kind, const Token *first)
{
    Statement *statement = statement_new(parser->unit, kind, first->position);
    statement->routine = parser->routine;
    statement->starts_line = first->starts_line;
    return statement;
}

static Statement *adopted(Statement *child, Statement *parent)
{
    child->parent = parent;
    return child;
}

static Statement *parse_block(CParser *parser, const Token *first)
{
    TokenCursor *cursor = &parser->cursor;
    StatementList list = {.block = start(parser, STATEMENT_BLOCK, first)};
    guint outer_locals = parser->locals->len;
    while (!cursor_done(cursor) && !cursor_at(cursor, "}"))
        statements_append(&list, c_parse_statement(parser));
    cursor_expect(cursor, "}");
    g_ptr_array_set_size(parser->locals, (gint)outer_locals);
    return list.block;
}

/* A declaration or an expression, without the semicolon. */
static Statement *parse_simple(CParser *parser)
{
    if (c_at_declaration(parser))
        return c_parse_declaration(parser);
    Statement *statement = start(parser, STATEMENT_EXPRESSION, cursor_peek(&parser->cursor, 0));
    statement->value = cursor_at(&parser->cursor, ";") ? NULL : c_parse_expression(parser);
    return statement;
}

static void parse_condition(CParser *parser, Statement *statement)
{
    TokenCursor *cursor = &parser->cursor;
    cursor_expect(cursor, "(");
    Statement *first = adopted(parse_simple(parser), statement);
    if (cursor_accept(cursor, ";")) {
        statement->setup = first;
        statement->value = c_parse_expression(parser);
    } else if (first->body) {
        statement->setup = first;
        statement->value = expression_name(parser->unit, first->body->symbol, first->position);
    } else {
        statement->value = first->value;
    }
    cursor_expect(cursor, ")");
}

static void parse_breakable_body(CParser *parser, Statement *statement)
{
    Statement *loop = parser->loop;
    Statement *breakable = parser->breakable;
    parser->breakable = statement;
    if (statement->kind == STATEMENT_LOOP)
        parser->loop = statement;
    statement->body = adopted(c_parse_statement(parser), statement);
    if (loop && statement->directive && !loop->directive)
        loop->directive = statement->directive;
    parser->loop = loop;
    parser->breakable = breakable;
}

static void parse_range(CParser *parser, Statement *loop)
{
    Statement *declaration = loop->setup->body;
    loop->loop = LOOP_RANGE;
    loop->value = c_parse_assignment(parser);
    loop->symbol = declaration->symbol;
    loop->setup->body = declaration->next;
    if (loop->symbol->type->kind != TYPE_UNKNOWN || loop->symbol->type->name)
        return;
    Type *element = type_copy(parser->unit, type_element(expression_type(loop->value)));
    element->is_reference = loop->symbol->type->is_reference;
    loop->symbol->type = element;
}

static void parse_for_head(CParser *parser, Statement *loop)
{
    TokenCursor *cursor = &parser->cursor;
    cursor_expect(cursor, "(");
    loop->setup = adopted(parse_simple(parser), loop);
    if (loop->setup->body && cursor_accept(cursor, ":")) {
        parse_range(parser, loop);
    } else {
        cursor_expect(cursor, ";");
        loop->value = cursor_at(cursor, ";") ? NULL : c_parse_expression(parser);
        cursor_expect(cursor, ";");
        loop->step = cursor_at(cursor, ")") ? NULL : c_parse_expression(parser);
    }
    cursor_expect(cursor, ")");
}

static Statement *parse_loop(CParser *parser, const Token *keyword)
{
    TokenCursor *cursor = &parser->cursor;
    Statement *loop = start(parser, STATEMENT_LOOP, keyword);
    loop->directive = parser->team_directive;
    g_ptr_array_add(parser->unit->loops, loop);
    if (token_is(keyword, "do")) {
        loop->loop = LOOP_DO_WHILE;
        parse_breakable_body(parser, loop);
        cursor_expect(cursor, "while");
        parse_condition(parser, loop);
        cursor_expect(cursor, ";");
        return loop;
    }
    loop->loop = token_is(keyword, "for") ? LOOP_FOR : LOOP_WHILE;
    if (loop->loop == LOOP_FOR)
        parse_for_head(parser, loop);
    else
        parse_condition(parser, loop);
    parse_breakable_body(parser, loop);
    return loop;
}

static Statement *parse_branch(CParser *parser, const Token *keyword)
{
    bool is_switch = token_is(keyword, "switch");
    Statement *branch = start(parser, is_switch ? STATEMENT_SWITCH : STATEMENT_IF, keyword);
    cursor_accept(&parser->cursor, "constexpr");
    parse_condition(parser, branch);
    if (is_switch) {
        parse_breakable_body(parser, branch);
        return branch;
    }
    branch->body = adopted(c_parse_statement(parser), branch);
    if (cursor_accept(&parser->cursor, "else"))
        branch->otherwise = adopted(c_parse_statement(parser), branch);
    return branch;
}

/* The last word of the type in `(const std::exception &error)`, or "...". */
static const char *parse_caught_type(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    TokenCursor inside = *cursor;
    const char *name = cursor_peek(cursor, 1)->text;
    cursor_skip(cursor);
    while (cursor_accept(&inside, "( const") ||
           (token_is(cursor_peek(&inside, 1), "::") && cursor_next(&inside)) ||
           cursor_accept(&inside, "::"))
        name = cursor_peek(&inside, 0)->text;
    return name;
}

/* A handler may run after any part of the block, so it stands as the other branch of an `if`. */
static Statement *parse_try(CParser *parser, const Token *keyword)
{
    Statement *branch = start(parser, STATEMENT_IF, keyword);
    if (token_is(keyword, "catch"))
        branch->caught = parse_caught_type(parser);
    branch->body = adopted(c_parse_statement(parser), branch);
    if (cursor_at(&parser->cursor, "catch"))
        branch->otherwise = adopted(c_parse_statement(parser), branch);
    return branch;
}

static Statement *parse_jump(CParser *parser, const Token *keyword)
{
    TokenCursor *cursor = &parser->cursor;
    Statement *jump = start(parser, STATEMENT_RETURN, keyword);
    if (token_is(keyword, "goto")) {
        jump->kind = STATEMENT_GOTO;
        jump->label = cursor_next(cursor)->text;
        parser->routine->has_goto = true;
    } else if (token_is(keyword, "break continue")) {
        bool is_break = token_is(keyword, "break");
        jump->kind = is_break ? STATEMENT_BREAK : STATEMENT_CONTINUE;
        jump->target = is_break ? parser->breakable : parser->loop;
    } else if (!cursor_at(cursor, ";")) {
        jump->value = c_parse_expression(parser);
    }
    cursor_expect(cursor, ";");
    return jump;
}

static Statement *parse_label(CParser *parser, const Token *first)
{
    bool is_case = token_is(first, "case default");
    Statement *label = start(parser, is_case ? STATEMENT_CASE : STATEMENT_LABEL, first);
    label->label = first->text;
    label->target = parser->breakable;
    cursor_skip_to(&parser->cursor, ": ;");
    cursor_expect(&parser->cursor, ":");
    return label;
}

static Statement *parse_after_pragma(CParser *parser, const Token *pragma)
{
    g_auto(GStrv) words = g_strsplit(pragma->text, " ", 3);
    bool is_openmp = word_in(words[0], "omp");
    if (is_openmp && parser->loop &&
        word_in(words[1], "for sections single master masked barrier ordered"))
        parser->loop->directive = pragma->text;
    if (cursor_at(&parser->cursor, "}"))
        return start(parser, STATEMENT_BLOCK, pragma);
    const char *outer_team = parser->team_directive;
    if (is_openmp && word_in(words[1], "parallel for target teams simd"))
        parser->team_directive = pragma->text;
    Statement *statement = c_parse_statement(parser);
    parser->team_directive = outer_team;
    if (statement->kind == STATEMENT_LOOP && !word_in(words[0], "scop endscop region endregion"))
        statement->directive = pragma->text;
    return statement;
}

static Statement *parse_control(CParser *parser, const Token *keyword)
{
    guint outer_locals = parser->locals->len;
    Statement *statement = token_is(keyword, "if switch") ? parse_branch(parser, keyword)
                                                          : parse_loop(parser, keyword);
    g_ptr_array_set_size(parser->locals, (gint)outer_locals);
    return statement;
}

static Statement *parse_any(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    while (c_skip_attribute(parser))
        continue;
    const Token *first = cursor_peek(cursor, 0);
    bool is_cxx = parser->unit->dialect == DIALECT_CXX;
    if (first->kind == TOKEN_PRAGMA)
        return parse_after_pragma(parser, cursor_next(cursor));
    if (cursor_accept(cursor, "{"))
        return parse_block(parser, first);
    if (cursor_accept(cursor, "if switch for while do"))
        return parse_control(parser, first);
    if (cursor_accept(cursor, "break continue return goto"))
        return parse_jump(parser, first);
    if (is_cxx && cursor_accept(cursor, "try catch"))
        return parse_try(parser, first);
    if (token_is(first, "case") ||
        (first->kind == TOKEN_WORD && token_is(cursor_peek(cursor, 1), ":")))
        return parse_label(parser, first);
    if (cursor_accept(cursor, is_cxx ? "using static_assert" : "_Static_assert")) {
        c_parse_using(parser);
        return start(parser, STATEMENT_BLOCK, first);
    }
    cursor->failed |= token_is(first, "asm __asm__ __asm");
    Statement *simple = parse_simple(parser);
    cursor_expect(cursor, ";");
    return simple;
}

static Statement *skip_unparsed(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    const Token *first = cursor_peek(cursor, 0);
    Statement *unparsed = start(parser, STATEMENT_UNPARSED, first);
    size_t begin = cursor->at;
    if (!cursor_at(cursor, "{"))
        cursor_skip(cursor);
    cursor_skip_to(cursor, "; { }");
    if (!cursor_at(cursor, "}"))
        cursor_skip(cursor);
    OperandList names = {expression_new(parser->unit, EXPRESSION_LIST, NULL, first->position),
                         NULL};
    for (size_t index = begin; index < cursor->at; index++) {
        Symbol *symbol = c_lookup(parser, cursor->tokens[index].text);
        if (symbol)
            operands_append(&names, expression_name(parser->unit, symbol, first->position));
    }
    unparsed->value = names.parent;
    return unparsed;
}

Statement *c_parse_statement(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    TokenCursor begin = *cursor;
    guint earlier_loops = parser->unit->loops->len;
    Statement *statement = NULL;
    if (cursor_descend(cursor)) {
        statement = parse_any(parser);
        cursor_ascend(cursor);
    }
    if (!statement || cursor->failed) {
        *cursor = begin;
        g_ptr_array_set_size(parser->unit->loops, (gint)earlier_loops);
        statement = skip_unparsed(parser);
    }
    if (cursor->at > begin.at)
        statement->end_line = cursor->tokens[cursor->at - 1].position.line;
    statement->end_column = cursor_end(cursor).column;
    statement->ends_line = cursor_peek(cursor, 0)->starts_line;
    return statement;
}

/* A constructor's initialisers stand as expressions, each with the member that it sets. */
static Statement *parse_initialisers_and_body(CParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    StatementList list = {.block = start(parser, STATEMENT_BLOCK, cursor_peek(cursor, 0))};
    while (cursor_accept(cursor, ": ,")) {
        Symbol *member = structure_member(parser->structure, cursor_peek(cursor, 0)->text);
        cursor_skip_to(cursor, "( { ;");
        TokenCursor arguments = *cursor;
        statements_append(&list, start(parser, STATEMENT_EXPRESSION, cursor_peek(cursor, 0)));
        list.last->value = c_parse_list(parser);
        list.last->symbol = expression_operand_count(list.last->value) == 1 ? member : NULL;
        *cursor = arguments;
        cursor_skip(cursor);
    }
    statements_append(&list, c_parse_statement(parser));
    list.block->end_line = list.last->end_line;
    return list.block;
}

void c_parse_routine(CParser *parser, Routine *routine)
{
    CParser inner = *parser;
    guint outer_locals = parser->locals->len;
    inner.routine = routine;
    inner.structure = routine->structure;
    inner.loop = inner.breakable = NULL;
    g_ptr_array_extend(inner.locals, routine->parameters, NULL, NULL);
    routine->body =
        routine->initialisers ? parse_initialisers_and_body(&inner) : c_parse_statement(&inner);
    routine->end_line = routine->body->end_line;
    g_ptr_array_set_size(parser->locals, (gint)outer_locals);
    parser->cursor = inner.cursor;
}

/* Parses Fortran's loops, branches and blocks. */
#include "planner/source/expression.h"
#include "planner/source/fortran/parser.h"

static Statement *parse_body(FortranParser *parser, Statement *parent, const char *last_label)
{
    Statement *block = fortran_parse_block(parser, last_label);
    block->parent = parent;
    return block;
}

static Expression *parse_condition(FortranParser *parser)
{
    cursor_expect(&parser->cursor, "(");
    Expression *condition = fortran_parse_expression(parser);
    cursor_expect(&parser->cursor, ")");
    return condition;
}

/* A head that cannot be parsed must not hide the body, or its `end` would close something else. */
static void end_head(FortranParser *parser, Statement *construct)
{
    if (parser->cursor.failed) {
        construct->setup = fortran_start(parser, STATEMENT_UNPARSED);
        construct->value = construct->step = NULL;
    }
    fortran_skip_statement(parser);
}

/* `do i = a, b, c` stands as `for (i = a; i <= b; i += c)`. */
static void parse_counter(FortranParser *parser, Statement *loop)
{
    TokenCursor *cursor = &parser->cursor;
    Unit *unit = parser->unit;
    const Token *name = cursor_next(cursor);
    Symbol *index = fortran_variable(parser, name);
    cursor_expect(cursor, "=");
    loop->setup = fortran_start(parser, STATEMENT_EXPRESSION);
    loop->setup->parent = loop;
    loop->setup->value =
        expression_of(unit, EXPRESSION_ASSIGN, NULL, expression_name(unit, index, name->position),
                      fortran_parse_expression(parser));
    cursor_expect(cursor, ",");
    loop->value =
        expression_of(unit, EXPRESSION_BINARY, "<=", expression_name(unit, index, name->position),
                      fortran_parse_expression(parser));
    Expression *step = cursor_accept(cursor, ",") ? fortran_parse_expression(parser)
                                                  : expression_number(unit, 1, name->position);
    loop->step = expression_of(unit, EXPRESSION_ASSIGN, "+",
                               expression_name(unit, index, name->position), step);
}

/* Its indices are its own, and what remains of the head is a list of bounds. */
static void parse_concurrent_head(FortranParser *parser, Statement *loop)
{
    OperandList bounds = {expression_new(parser->unit, EXPRESSION_LIST, NULL, loop->position),
                          NULL};
    fortran_parse_arguments(parser, &bounds);
    loop->loop = LOOP_CONCURRENT;
    loop->value = bounds.parent;
    StatementList indices = {.block = fortran_start(parser, STATEMENT_BLOCK)};
    for (const Expression *bound = bounds.parent->first; bound; bound = bound->next) {
        if (!bound->keyword)
            continue;
        statements_append(&indices, fortran_start(parser, STATEMENT_DECLARATION));
        indices.last->symbol =
            fortran_declare(parser, &(Token){.text = bound->keyword, .position = loop->position});
    }
    loop->setup = indices.block;
}

static void parse_do(FortranParser *parser, Statement *loop)
{
    TokenCursor *cursor = &parser->cursor;
    const char *last_label =
        cursor_peek(cursor, 0)->kind == TOKEN_NUMBER ? cursor_next(cursor)->text : NULL;
    cursor_accept(cursor, ",");
    fortran_open_scope(parser, true);
    loop->loop = fortran_at_assignment(parser) ? LOOP_FOR : LOOP_WHILE;
    if (loop->loop == LOOP_FOR)
        parse_counter(parser, loop);
    else if (cursor_accept(cursor, "while"))
        loop->value = parse_condition(parser);
    else if (cursor_accept(cursor, "concurrent"))
        parse_concurrent_head(parser, loop);
    end_head(parser, loop);
    loop->directive = parser->directive ? parser->directive : parser->team_directive;
    parser->directive = NULL;
    g_ptr_array_add(parser->unit->loops, loop);
    g_ptr_array_add(parser->constructs, loop);
    loop->body = parse_body(parser, loop, last_label);
    g_ptr_array_remove(parser->constructs, loop);
    parser->scope = parser->scope->outer;
    if (!last_label || parser->last_label != last_label)
        fortran_skip_statement(parser);
}

static void parse_forall(FortranParser *parser, Statement *loop)
{
    fortran_open_scope(parser, true);
    parse_concurrent_head(parser, loop);
    g_ptr_array_add(parser->unit->loops, loop);
    if (cursor_accept(&parser->cursor, ";")) {
        loop->body = parse_body(parser, loop, NULL);
        fortran_skip_statement(parser);
    } else {
        loop->body = fortran_parse_action(parser);
    }
    parser->scope = parser->scope->outer;
}

static void parse_if_chain(FortranParser *parser, Statement *branch)
{
    TokenCursor *cursor = &parser->cursor;
    end_head(parser, branch);
    branch->body = parse_body(parser, branch, NULL);
    bool has_condition = fortran_accept_pair(cursor, "else", "if");
    bool is_masked = fortran_accept_pair(cursor, "else", "where");
    if ((has_condition || is_masked) && cursor_descend(cursor)) {
        branch->otherwise = fortran_start(parser, STATEMENT_IF);
        branch->otherwise->parent = branch;
        branch->otherwise->value = cursor_at(cursor, "(") ? parse_condition(parser) : NULL;
        parse_if_chain(parser, branch->otherwise);
        cursor_ascend(cursor);
        return;
    }
    if (cursor_accept(cursor, "else")) {
        fortran_skip_statement(parser);
        branch->otherwise = parse_body(parser, branch, NULL);
    }
    fortran_skip_statement(parser);
}

static void parse_if(FortranParser *parser, Statement *branch)
{
    TokenCursor *cursor = &parser->cursor;
    TokenCursor after = *cursor;
    cursor_skip(&after);
    branch->value = parse_condition(parser);
    cursor_accept(&after, "then");
    if (cursor_at(&after, ";")) {
        parse_if_chain(parser, branch);
        return;
    }
    branch->body = fortran_parse_action(parser);
    branch->body->parent = branch;
}

/* Each case stands as it would in C, with a break after it. */
static void parse_select(FortranParser *parser, Statement *selection)
{
    TokenCursor *cursor = &parser->cursor;
    selection->value = parse_condition(parser);
    end_head(parser, selection);
    StatementList cases = {.block = fortran_start(parser, STATEMENT_BLOCK)};
    cases.block->parent = selection;
    selection->body = cases.block;
    while (cursor_accept(cursor, "case type class")) {
        statements_append(&cases, fortran_start(parser, STATEMENT_CASE));
        cases.last->label = cursor_peek(cursor, 0)->text;
        cases.last->target = selection;
        fortran_skip_statement(parser);
        statements_append(&cases, fortran_parse_block(parser, NULL));
        statements_append(&cases, fortran_start(parser, STATEMENT_BREAK));
        cases.last->target = selection;
    }
    fortran_skip_statement(parser);
}

static Statement *parse_association(FortranParser *parser)
{
    TokenCursor *cursor = &parser->cursor;
    Statement *declaration = fortran_start(parser, STATEMENT_DECLARATION);
    const Token *name = cursor_next(cursor);
    cursor_expect(cursor, "=>");
    declaration->value = fortran_parse_expression(parser);
    Type *type = type_copy(parser->unit, expression_type(declaration->value));
    type->is_reference = true;
    type->name = g_intern_static_string("associate");
    declaration->symbol = fortran_declare(parser, name);
    declaration->symbol->type = type;
    declaration->symbol->is_overlaid = true;
    return declaration;
}

static void parse_scoped_block(FortranParser *parser, Statement *block)
{
    TokenCursor *cursor = &parser->cursor;
    StatementList list = {.block = block};
    fortran_open_scope(parser, true);
    while (!cursor->failed && cursor_accept(cursor, "( ,"))
        statements_append(&list, parse_association(parser));
    end_head(parser, block);
    Statement *body = fortran_parse_block(parser, NULL);
    GHashTableIter symbols;
    g_hash_table_iter_init(&symbols, parser->scope->symbols);
    for (gpointer symbol; g_hash_table_iter_next(&symbols, NULL, &symbol);) {
        if (((Symbol *)symbol)->is_overlaid)
            continue;
        statements_append(&list, fortran_start(parser, STATEMENT_DECLARATION));
        list.last->symbol = symbol;
    }
    statements_append(&list, body);
    parser->scope = parser->scope->outer;
    fortran_skip_statement(parser);
}

Statement *fortran_parse_construct(FortranParser *parser, const char *name)
{
    TokenCursor *cursor = &parser->cursor;
    Statement *construct = fortran_start(parser, STATEMENT_BLOCK);
    construct->label = name;
    if (cursor_accept(cursor, "do")) {
        construct->kind = STATEMENT_LOOP;
        parse_do(parser, construct);
    } else if (cursor_accept(cursor, "forall")) {
        construct->kind = STATEMENT_LOOP;
        parse_forall(parser, construct);
    } else if (cursor_accept(cursor, "if where")) {
        construct->kind = STATEMENT_IF;
        parse_if(parser, construct);
    } else if (fortran_accept_pair(cursor, "select", "case") ||
               fortran_accept_pair(cursor, "select", "type")) {
        construct->kind = STATEMENT_SWITCH;
        parse_select(parser, construct);
    } else if (cursor_accept(cursor, "block associate")) {
        parse_scoped_block(parser, construct);
    } else {
        return NULL;
    }
    return construct;
}

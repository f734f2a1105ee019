/* Reads expressions. Implicit conversions leave no node. */
#include "planner/source/expression.h"

#include "frontend/reader.h"

#include <inttypes.h>
#include <string.h>

static Expression *leaf(Reader *reader, ExpressionKind kind, const char *text)
{
    return expression_new(reader->unit, kind, text, (TextPosition){0});
}

static Expression *unread(Reader *reader)
{
    reader->is_unread = true;
    return leaf(reader, EXPRESSION_LIST, NULL);
}

static Expression *operand_at(Reader *reader, const GArray *operands, guint index)
{
    return read_expression(reader, child_at(operands, index));
}

static Expression *read_literal(Reader *reader, CXCursor cursor)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE + sizeof ".0"] = "";
    Expression *literal = leaf(reader, EXPRESSION_NUMBER, NULL);
    literal->has_value =
        cursor.kind == CXCursor_CXXNullPtrLiteralExpr || evaluate_integer(cursor, &literal->value);
    g_snprintf(digits, sizeof digits, "%" PRId64, literal->value);
    if (cursor.kind == CXCursor_FloatingLiteral) {
        CXEvalResult result = clang_Cursor_Evaluate(cursor);
        g_ascii_dtostr(digits, G_ASCII_DTOSTR_BUF_SIZE, clang_EvalResult_getAsDouble(result));
        g_strlcat(digits, strpbrk(digits, ".e") ? "" : ".0", sizeof digits);
        clang_EvalResult_dispose(result);
    }
    literal->text = g_intern_string(digits);
    return literal;
}

/* With the qualifiers that the text gives it, unless a macro wrote them. */
static const char *spelling_of(Reader *reader, CXCursor name, const char *text)
{
    Spot start = start_of(reader->texts, name);
    if (reader->unit->dialect == DIALECT_C || lexeme_at(start, 0)->text == text)
        return text;
    unsigned end = end_of(reader->texts, name).offset;
    g_autoptr(GString) spelling = g_string_new(NULL);
    for (int step = 0; lexeme_at(start, step)->start < end; step++)
        g_string_append(spelling, lexeme_at(start, step)->text);
    g_autofree char *ending = g_strconcat("::", text, NULL);
    return strstr(spelling->str, ending) ? g_intern_string(spelling->str) : text;
}

static Expression *read_name(Reader *reader, CXCursor cursor)
{
    CXCursor named = clang_getCursorReferenced(cursor);
    Expression *name = NULL;
    if (is_function(named)) {
        name = read_function_name(reader, named, NULL);
    } else if (clang_isDeclaration(named.kind) && named.kind != CXCursor_NonTypeTemplateParameter) {
        name = expression_name(reader->unit, read_symbol(reader, named), (TextPosition){0});
    } else {
        return unread(reader);
    }
    name->spelling = spelling_of(reader, cursor, name->text);
    return name;
}

static bool is_pointer(CXCursor expression)
{
    enum CXTypeKind kind = clang_getCanonicalType(clang_getCursorType(expression)).kind;
    return kind != CXType_Record;
}

static Expression *read_object(Reader *reader, CXCursor object)
{
    Expression *read = read_expression(reader, object);
    if (!is_pointer(object))
        return read;
    CXType pointer = clang_getCursorType(object);
    read = operation_new(reader, "*", read, NULL);
    read->type = type_element(read_type(reader, pointer));
    return read;
}

static Expression *read_member(Reader *reader, CXCursor cursor, const GArray *operands)
{
    CXCursor member = clang_getCursorReferenced(cursor);
    CXCursor object = child_at(operands, 0);
    /* The members of a nameless union or structure count as those of the one around it. */
    while (
        object.kind == CXCursor_MemberRefExpr &&
        clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(clang_getCursorType(object)))) {
        g_autoptr(GArray) outer = operands_of(object);
        object = child_at(outer, 0);
    }
    if (clang_Cursor_isNull(object) || member.kind == CXCursor_VarDecl ||
        member.kind == CXCursor_EnumConstantDecl)
        return read_name(reader, cursor);
    if (is_function(member))
        return read_function_name(reader, member, read_object(reader, object));
    if (member.kind != CXCursor_FieldDecl)
        return unread(reader);
    Expression *read = expression_of(reader->unit, EXPRESSION_MEMBER, name_of(member),
                                     read_object(reader, object), NULL);
    read->type = read_symbol(reader, member)->type;
    return read;
}

Expression *operation_new(Reader *reader, const char *sign, Expression *first, Expression *second)
{
    Unit *unit = reader->unit;
    if (word_in(sign, "-> __extension__"))
        return first;
    if (word_in(sign, "++ --"))
        return expression_of(unit, EXPRESSION_ASSIGN, sign + 1, first,
                             expression_number(unit, 1, first->position));
    if (!second && word_in(sign, "* &"))
        return expression_of(unit, *sign == '*' ? EXPRESSION_DEREFERENCE : EXPRESSION_ADDRESS, NULL,
                             first, NULL);
    if (!second)
        return expression_of(unit,
                             word_in(sign, "__real __imag") ? EXPRESSION_MEMBER : EXPRESSION_UNARY,
                             sign, first, NULL);
    if (word_in(sign, "[]"))
        return expression_of(unit, EXPRESSION_INDEX, NULL, first, second);
    if (!word_in(sign, "= += -= *= /= %= &= |= ^= <<= >>="))
        return expression_of(unit, EXPRESSION_BINARY, sign, first, second);
    g_autofree char *operation = sign[1] ? g_strndup(sign, strlen(sign) - 1) : NULL;
    return expression_of(unit, EXPRESSION_ASSIGN, operation, first, second);
}

static Expression *read_unary(Reader *reader, CXCursor cursor, const GArray *operands)
{
    const char *sign = operator_of(cursor);
    Expression *operand = operand_at(reader, operands, 0);
    if (word_in(sign, "*") && word_in(expression_callee(operand), "__errno_location"))
        return expression_name(reader->unit, reader->error_number, (TextPosition){0});
    if (word_in(sign, "&") && operand->kind == EXPRESSION_NAME && operand->function &&
        operand->function->structure)
        g_ptr_array_add(reader->unit->pointed_methods, operand->function);
    return *sign ? operation_new(reader, sign, operand, NULL) : unread(reader);
}

/* Of pointers to members only those to methods are read: one to data could stand for any. */
static Expression *read_binary(Reader *reader, CXCursor cursor, const GArray *operands)
{
    const char *sign = operator_of(cursor);
    if (!word_in(sign, ".* ->*")) {
        Expression *left = operand_at(reader, operands, 0);
        return operation_new(reader, sign, left, operand_at(reader, operands, 1));
    }
    CXType pointer = clang_getCanonicalType(clang_getCursorType(child_at(operands, 1)));
    if (clang_getPointeeType(pointer).kind != CXType_FunctionProto)
        return unread(reader);
    Expression *object = read_object(reader, child_at(operands, 0));
    return expression_of(reader->unit, EXPRESSION_MEMBER, "*", object,
                         operand_at(reader, operands, 1));
}

static Expression *read_subscript(Reader *reader, const GArray *operands)
{
    guint array =
        read_type(reader, clang_getCursorType(child_at(operands, 0)))->kind == TYPE_INTEGER;
    Expression *first = operand_at(reader, operands, array);
    return operation_new(reader, "[]", first, operand_at(reader, operands, !array));
}

/* Only the start of a table of numbers is kept. */
static Expression *read_all(Reader *reader, ExpressionKind kind, const GArray *operands)
{
    enum { MOST_LITERALS = 32 };
    OperandList list = {.parent = leaf(reader, kind, NULL)};
    for (guint index = 0; index < operands->len; index++) {
        Expression *operand = operand_at(reader, operands, index);
        if (index < MOST_LITERALS || operand->kind != EXPRESSION_NUMBER)
            operands_append(&list, operand);
    }
    return list.parent;
}

static Expression *read_cast(Reader *reader, CXCursor cursor, const GArray *operands)
{
    Expression *operand = operand_at(reader, operands, operands->len - 1);
    Type *type = type_copy(reader->unit, read_type(reader, clang_getCursorType(cursor)));
    if (operand->kind == EXPRESSION_LIST && operand->first && !operand->first->next &&
        type_is_number(type))
        operand = operand->first;
    /* No call tells a cast to a reference, but it alone leaves an operand that is a place as it is.
     */
    CXCursor written = child_at(operands, operands->len - 1);
    const char *before = lexeme_at(start_of(reader->texts, written), -2)->text;
    type->is_reference = word_in(
        word_in(before, ">") ? lexeme_at(start_of(reader->texts, written), -3)->text : before,
        "& &&");
    Expression *cast = expression_of(reader->unit, EXPRESSION_CAST, NULL, operand, NULL);
    cast->type = type;
    return cast;
}

static Expression *read_new(Reader *reader, CXCursor cursor, GArray *operands)
{
    Spot start = start_of(reader->texts, cursor);
    int keyword = word_in(lexeme_at(start, 0)->text, "::");
    if (word_in(lexeme_at(start, keyword + 1)->text, "("))
        return unread(reader);
    Expression *made = read_all(reader, EXPRESSION_NEW, operands);
    made->type = type_element(read_type(reader, clang_getCursorType(cursor)));
    return made;
}

/* A capture with an initial value keeps its state from call to call, as a static does. */
static Expression *read_lambda(Reader *reader, CXCursor cursor)
{
    g_autoptr(GArray) children = children_of(cursor);
    for (guint index = 0; index < children->len; index++) {
        CXCursor capture = child_at(children, index);
        CXCursor variable = clang_getCursorReferenced(capture);
        if (capture.kind == CXCursor_VariableRef &&
            clang_equalLocations(clang_getCursorLocation(capture),
                                 clang_getCursorLocation(variable))) {
            Symbol *symbol = read_symbol(reader, variable);
            symbol->scope = SCOPE_STATIC;
            symbol->initial = read_expression(reader, clang_Cursor_getVarDeclInitializer(variable));
        }
    }
    Expression *lambda = leaf(reader, EXPRESSION_LAMBDA, NULL);
    lambda->lambda = read_type(reader, clang_getCursorType(cursor))->lambda;
    return lambda->lambda ? lambda : unread(reader);
}

/* It stands as the call of a lambda that returns its last value. */
static Expression *read_statement_expression(Reader *reader, CXCursor cursor)
{
    Context outer = reader->context;
    Routine *routine = routine_new(reader->unit, NULL, start_of(reader->texts, cursor).position);
    routine->host = outer.routine;
    routine->structure = outer.routine ? outer.routine->structure : NULL;
    reader->context = (Context){.routine = routine};
    routine->body = read_statement(reader, child_of_kind(cursor, CXCursor_CompoundStmt));
    routine->end_line = routine->body->end_line;
    reader->is_unread |= reader->context.has_left;
    reader->context = outer;
    Statement *last = routine->body->body;
    while (last && last->next)
        last = last->next;
    if (last && last->kind == STATEMENT_EXPRESSION &&
        clang_getCursorType(cursor).kind != CXType_Void)
        last->kind = STATEMENT_RETURN;
    Expression *lambda = expression_new(reader->unit, EXPRESSION_LAMBDA, NULL, routine->position);
    lambda->lambda = routine;
    Expression *call = expression_of(reader->unit, EXPRESSION_CALL, NULL, lambda, NULL);
    call->function = routine;
    return call;
}

/* Mostly implicit conversions and temporaries. */
static Expression *read_unexposed(Reader *reader, CXCursor cursor, GArray *operands)
{
    enum { SHORT_CHOICE_OPERANDS = 4 }; /* `a ?: b` has `a` three times */
    if (!operands->len)
        return read_literal(reader, cursor);
    const char *word = lexeme_at(start_of(reader->texts, cursor), 0)->text;
    if (operands->len == 1 || word_in(word, "[ ."))
        return operand_at(reader, operands, operands->len - 1);
    if (operands->len != SHORT_CHOICE_OPERANDS ||
        !clang_equalRanges(clang_getCursorExtent(child_at(operands, 0)),
                           clang_getCursorExtent(child_at(operands, 2))))
        return read_as_call(reader, cursor, word);
    g_array_remove_index(operands, 1);
    return read_all(reader, EXPRESSION_CHOICE, operands);
}

static Expression *read_kind(Reader *reader, CXCursor cursor)
{
    g_autoptr(GArray) operands = operands_of(cursor);
    switch (cursor.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_ImaginaryLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_CXXBoolLiteralExpr:
    case CXCursor_CXXNullPtrLiteralExpr:
    case CXCursor_GNUNullExpr:
    case CXCursor_SizeOfPackExpr:
        return read_literal(reader, cursor);
    case CXCursor_StringLiteral:
        return leaf(reader, EXPRESSION_NUMBER, name_of(cursor));
    case CXCursor_UnaryExpr:
        return leaf(reader, EXPRESSION_NUMBER, "sizeof");
    case CXCursor_DeclRefExpr:
        /* What replaces a template's parameter is its child. */
        return operands->len && !is_function(clang_getCursorReferenced(cursor)) &&
                       clang_getCursorReferenced(cursor).kind != CXCursor_VarDecl
                   ? operand_at(reader, operands, operands->len - 1)
                   : read_name(reader, cursor);
    case CXCursor_MemberRefExpr:
        return read_member(reader, cursor, operands);
    case CXCursor_CXXThisExpr:
        return leaf(reader, EXPRESSION_THIS, NULL);
    case CXCursor_CallExpr:
        return clang_Cursor_getNumArguments(cursor) < 0 ? unread(reader)
                                                        : read_call(reader, cursor);
    case CXCursor_ParenExpr:
        return operand_at(reader, operands, 0);
    case CXCursor_UnaryOperator:
        return read_unary(reader, cursor, operands);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
        return read_binary(reader, cursor, operands);
    case CXCursor_ArraySubscriptExpr:
        return read_subscript(reader, operands);
    case CXCursor_ConditionalOperator:
        return read_all(reader, EXPRESSION_CHOICE, operands);
    case CXCursor_InitListExpr:
        return read_all(reader, EXPRESSION_LIST, operands);
    case CXCursor_CStyleCastExpr:
    case CXCursor_CompoundLiteralExpr:
    case CXCursor_CXXStaticCastExpr:
    case CXCursor_CXXDynamicCastExpr:
    case CXCursor_CXXReinterpretCastExpr:
    case CXCursor_CXXConstCastExpr:
    case CXCursor_CXXFunctionalCastExpr:
        return read_cast(reader, cursor, operands);
    case CXCursor_CXXNewExpr:
        return read_new(reader, cursor, operands);
    case CXCursor_CXXDeleteExpr:
        return read_as_call(reader, cursor, "delete");
    case CXCursor_CXXThrowExpr:
        return read_as_call(reader, cursor, "throw");
    case CXCursor_LambdaExpr:
        return read_lambda(reader, cursor);
    case CXCursor_StmtExpr:
        return read_statement_expression(reader, cursor);
    case CXCursor_UnexposedExpr:
        return read_unexposed(reader, cursor, operands);
    default:
        return unread(reader);
    }
}

static bool names_anything(const Expression *expression, bool is_callee)
{
    bool found = expression->kind == EXPRESSION_NAME && !is_callee &&
                 !(expression->symbol && expression->symbol->has_value);
    for (const Expression *operand = expression->first; operand; operand = operand->next)
        found |= names_anything(operand, operand == expression->first &&
                                             expression->kind == EXPRESSION_CALL);
    return found;
}

/* The library's constants are known by name. In `N * 3`, where N is `1 + 2`, two operands seem to
 * be all of the macro, and neither is. */
static Expression *named_by_macro(Reader *reader, CXCursor cursor, Expression *read, MacroUse *use)
{
    if (use->is_library && !names_anything(read, false)) {
        const Type *type = expression_type(read);
        read = read_literal(reader, cursor);
        read->has_value |= word_in(use->name, "NULL");
        read->text = use->name;
        read->type = type;
    }
    if (use->expression && use->routine == reader->context.routine)
        use->expression->macro = NULL;
    else if (read->is_parenthesised ||
             (read->kind != EXPRESSION_BINARY && read->kind != EXPRESSION_CHOICE &&
              read->kind != EXPRESSION_ASSIGN))
        read->macro = use->name;
    use->expression = read;
    use->routine = reader->context.routine;
    return read;
}

/* Whether the text from one spot to the other is the expression's, and no part of a macro's. */
static bool is_own_text(Spot start, Spot end, const Expression *expression)
{
    const Lexeme *first = lexeme_at(start, 0);
    int back = -1;
    while (lexeme_at(end, back)->is_pragma)
        back--;
    const MacroUse *use = lexeme_at(end, back)->use;
    if (!use || expression->macro)
        return start.text == end.text;
    return use->end == end.offset ? first->use != use
                                  : first->use == use && use->start != start.offset;
}

static const Type *type_of_value(Reader *reader, CXCursor cursor, const Expression *read)
{
    const Type *type = read_type(reader, clang_getCursorType(cursor));
    /* libclang shows a parameter as the array that it was written as, and so what is made from it.
     */
    bool has_decayed = type->kind == TYPE_ARRAY &&
                       (read->kind == EXPRESSION_BINARY || read->kind == EXPRESSION_ASSIGN ||
                        read->kind == EXPRESSION_CHOICE);
    return has_decayed ? type_new(reader->unit, TYPE_POINTER, type->element) : type;
}

Expression *read_expression(Reader *reader, CXCursor cursor)
{
    if (reader->depth >= SYNTAX_MAX_DEPTH || !clang_isExpression(cursor.kind))
        return unread(reader);
    CXSourceRange extent = clang_getCursorExtent(cursor);
    Spot start = spot_at(reader->texts, clang_getRangeStart(extent));
    Spot end = spot_at(reader->texts, clang_getRangeEnd(extent));
    MacroUse *use = g_hash_table_lookup(start.text->uses, GUINT_TO_POINTER(start.offset));
    const MacroUse *outer = reader->context.macro;
    bool is_macro =
        use && use != outer && use->end == end.offset && use->end - use->start == strlen(use->name);
    reader->context.macro = is_macro ? use : outer;
    reader->depth++;
    Expression *read = read_kind(reader, cursor);
    reader->depth--;
    reader->context.macro = outer;
    read->is_parenthesised |= cursor.kind == CXCursor_ParenExpr;
    if (!read->type && !read->symbol)
        read->type = type_of_value(reader, cursor, read);
    read = is_macro ? named_by_macro(reader, cursor, read, use) : read;
    if (start.position.line) {
        read->position = start.position;
        read->end = is_own_text(start, end, read) ? end.position : (TextPosition){0};
    }
    return read;
}

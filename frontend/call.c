/* Reads calls, constructions and overloaded operators. An operator that the program defines stands
 * as a call. One of the library's stands as the built-in operator that it mimics. */
#include "frontend/reader.h"

#include <string.h>

static const char OPERATOR[] = "operator";

/* C lets a function be called with no declaration. clang then makes one, of the name alone. */
static bool is_undeclared(Reader *reader, CXCursor function)
{
    Spot start = start_of(reader->texts, function);
    return reader->unit->dialect == DIALECT_C &&
           clang_Cursor_isNull(clang_getCursorDefinition(function)) &&
           (!start.position.line || start.offset == spot_of(reader->texts, function).offset);
}

static void set_callee(Expression *expression, Routine *routine)
{
    if (routine && routine->is_library)
        expression->prototype = routine;
    else
        expression->function = routine;
}

Expression *read_function_name(Reader *reader, CXCursor function, Expression *object)
{
    const char *text = name_of(function);
    /* It is all that is left of the macro `assert`. */
    text = word_in(text, "__assert_fail") ? "assert" : text;
    Expression *name = object
                           ? expression_of(reader->unit, EXPRESSION_MEMBER, text, object, NULL)
                           : expression_new(reader->unit, EXPRESSION_NAME, text, (TextPosition){0});
    name->spelling = name->text;
    if (g_str_has_prefix(text, "__builtin_") || !is_undeclared(reader, function))
        set_callee(name, read_routine(reader, function));
    return name;
}

static OperandList call_new(Reader *reader, Expression *callee)
{
    Expression *call = expression_of(reader->unit, EXPRESSION_CALL, NULL, callee, NULL);
    call->function = callee->function;
    call->prototype = callee->prototype;
    return (OperandList){call, callee};
}

Expression *read_as_call(Reader *reader, CXCursor cursor, const char *name)
{
    TextPosition position = start_of(reader->texts, cursor).position;
    Expression *callee = expression_new(reader->unit, EXPRESSION_NAME, name, position);
    Routine *prototype = routine_new(reader->unit, callee->text, position);
    prototype->is_library = true;
    callee->spelling = callee->text;
    callee->prototype = prototype;
    OperandList call = call_new(reader, callee);
    g_autoptr(GArray) operands = operands_of(cursor);
    for (guint index = 0; index < operands->len; index++)
        operands_append(&call, read_expression(reader, child_at(operands, index)));
    return call.parent;
}

/* A default argument has no place. Those of the library's routines are left out. */
static Expression *with_arguments(Reader *reader, OperandList list, CXCursor call, int first)
{
    CXCursor function = clang_getCursorReferenced(call);
    for (int index = first; index < clang_Cursor_getNumArguments(call); index++) {
        CXCursor argument = clang_Cursor_getArgument(call, index);
        if (!spot_of(reader->texts, argument).position.line &&
            argument.kind == CXCursor_UnexposedExpr &&
            clang_Range_isNull(clang_getCursorExtent(argument))) {
            argument =
                clang_Cursor_getVarDeclInitializer(clang_Cursor_getArgument(function, index));
            if (!list.parent->function || clang_Cursor_isNull(argument))
                break;
        }
        operands_append(&list, read_expression(reader, argument));
    }
    return list.parent;
}

/* A copy that runs none of the program's code, or the library's wrapper of a pointer or a function,
 * stands as what it is made from. */
static Expression *read_construction(Reader *reader, CXCursor call, CXCursor constructor)
{
    OperandList list = {expression_new(reader->unit, EXPRESSION_LIST, NULL, (TextPosition){0}),
                        NULL};
    set_callee(list.parent, read_routine(reader, constructor));
    Expression *made = with_arguments(reader, list, call, 0);
    const Type *type = read_type(reader, clang_getCursorType(call));
    bool is_same = clang_CXXConstructor_isCopyConstructor(constructor) ||
                   clang_CXXConstructor_isMoveConstructor(constructor) ||
                   type->kind == TYPE_POINTER || word_in(type->name, "function");
    return is_same && made->prototype && made->first && !made->first->next ? made->first : made;
}

/* As `>>` does to what it reads into. */
static bool changes_second_operand(const Routine *routine, int count)
{
    const GPtrArray *parameters = routine->parameters;
    const Symbol *last =
        count == 2 && parameters->len ? parameters->pdata[parameters->len - 1] : NULL;
    return last && last->type->is_reference && !last->type->is_const &&
           word_in(routine->name, "operator>>");
}

static Expression *read_operator(Reader *reader, CXCursor call, CXCursor function)
{
    Routine *routine = read_routine(reader, function);
    const char *sign = name_of(function) + strlen(OPERATOR);
    int count = clang_Cursor_getNumArguments(call);
    Expression *first = read_expression(reader, clang_Cursor_getArgument(call, 0));
    if (word_in(sign, "()") && (routine->is_library || !routine->name)) {
        OperandList list = call_new(reader, first);
        list.parent->function = NULL;
        list.parent->prototype = NULL;
        set_callee(list.parent, routine);
        return with_arguments(reader, list, call, 1);
    }
    if (routine->is_library && !changes_second_operand(routine, count))
        return operation_new(reader, sign, first,
                             count > 1 ? read_expression(reader, clang_Cursor_getArgument(call, 1))
                                       : NULL);
    bool is_method = function.kind == CXCursor_CXXMethod;
    OperandList list =
        call_new(reader, read_function_name(reader, function, is_method ? first : NULL));
    if (!is_method)
        operands_append(&list, first);
    list.parent->is_virtual = clang_CXXMethod_isVirtual(function);
    return with_arguments(reader, list, call, 1);
}

Expression *read_call(Reader *reader, CXCursor call)
{
    CXCursor function = clang_getCursorReferenced(call);
    if (function.kind == CXCursor_Constructor)
        return read_construction(reader, call, function);
    g_autoptr(GArray) operands = operands_of(call);
    CXCursor first = child_at(operands, 0);
    /* An operator's first child is an operand, where that of any other call is the callee. */
    if (is_function(function) && g_str_has_prefix(name_of(function), OPERATOR) &&
        clang_hashCursor(first) == clang_hashCursor(clang_Cursor_getArgument(call, 0)))
        return read_operator(reader, call, function);
    Expression *callee = read_expression(reader, first);
    if (function.kind == CXCursor_ConversionFunction && callee->first &&
        (callee->prototype || is_closure(clang_getCursorSemanticParent(function))))
        return expression_of(reader->unit, EXPRESSION_CAST, NULL, callee->first, NULL);
    OperandList list = call_new(reader, callee);
    if (callee->kind != EXPRESSION_NAME && callee->kind != EXPRESSION_MEMBER) {
        list.parent->function = NULL;
        list.parent->prototype = NULL;
    }
    list.parent->is_virtual = list.parent->function && clang_Cursor_isDynamicCall(call);
    return with_arguments(reader, list, call, 0);
}

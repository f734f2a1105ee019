/* libclang's cursors and strings, in forms that need no callback and no disposal. */
#include "frontend/cursor.h"

#include <string.h>

const char *intern_and_dispose(CXString string)
{
    const char *text = clang_getCString(string);
    const char *interned = g_intern_string(text ? text : "");
    clang_disposeString(string);
    return interned;
}

const char *name_of(CXCursor cursor)
{
    return intern_and_dispose(clang_getCursorSpelling(cursor));
}

static enum CXChildVisitResult append_child(CXCursor child, CXCursor parent G_GNUC_UNUSED,
                                            void *children)
{
    g_array_append_val(children, child);
    return CXChildVisit_Continue;
}

static enum CXChildVisitResult append_operand(CXCursor child, CXCursor parent, void *operands)
{
    return clang_isExpression(child.kind) ? append_child(child, parent, operands)
                                          : CXChildVisit_Continue;
}

static GArray *gather(CXCursor cursor, CXCursorVisitor append)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(CXCursor));
    clang_visitChildren(cursor, append, children);
    return children;
}

GArray *children_of(CXCursor cursor)
{
    return gather(cursor, append_child);
}

GArray *operands_of(CXCursor cursor)
{
    return gather(cursor, append_operand);
}

CXCursor child_at(const GArray *children, guint index)
{
    return index < children->len ? g_array_index(children, CXCursor, index) : clang_getNullCursor();
}

CXCursor child_of_kind(CXCursor cursor, enum CXCursorKind kind)
{
    g_autoptr(GArray) children = children_of(cursor);
    guint index = 0;
    while (index < children->len && child_at(children, index).kind != kind)
        index++;
    return child_at(children, index);
}

CXCursor unwrapped(CXCursor expression)
{
    while (expression.kind == CXCursor_UnexposedExpr || expression.kind == CXCursor_ParenExpr) {
        g_autoptr(GArray) operands = operands_of(expression);
        if (operands->len != 1)
            break;
        expression = child_at(operands, 0);
    }
    return expression;
}

bool is_function(CXCursor declaration)
{
    enum CXCursorKind kind = declaration.kind;
    return kind == CXCursor_FunctionDecl || kind == CXCursor_CXXMethod ||
           kind == CXCursor_Constructor || kind == CXCursor_Destructor ||
           kind == CXCursor_ConversionFunction;
}

bool is_record(CXCursor declaration)
{
    return declaration.kind == CXCursor_StructDecl || declaration.kind == CXCursor_ClassDecl ||
           declaration.kind == CXCursor_UnionDecl;
}

bool is_closure(CXCursor declaration)
{
    if (declaration.kind != CXCursor_ClassDecl)
        return false;
    return g_str_has_prefix(
        intern_and_dispose(clang_getTypeSpelling(clang_getCursorType(declaration))), "(lambda at ");
}

bool evaluate_integer(CXCursor cursor, int64_t *value)
{
    CXEvalResult result = clang_Cursor_Evaluate(cursor);
    bool is_integer = result && clang_EvalResult_getKind(result) == CXEval_Int;
    if (is_integer)
        *value = clang_EvalResult_getAsLongLong(result);
    if (result)
        clang_EvalResult_dispose(result);
    return is_integer;
}

#if CINDEX_VERSION_MINOR >= 64
const char *operator_of(CXCursor expression)
{
    return intern_and_dispose(
        expression.kind == CXCursor_UnaryOperator
            ? clang_getUnaryOperatorKindSpelling(clang_getCursorUnaryOperatorKind(expression))
            : clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(expression)));
}
#elif CINDEX_VERSION_MINOR >= 62
/* Before version 17 no call gives an operator, and no token does where a macro wrote it. So it is
 * read from the first word of the cursor's node, as clang/AST/Stmt.h of those versions lays it out.
 */
const char *operator_of(CXCursor expression)
{
    enum { EXPRESSION_BITS = 18, UNARY_MASK = 31, BINARY_MASK = 63 };
    static const char *const UNARY[UNARY_MASK + 1] = {
        "++", "--", "++", "--", "&", "*", "+", "-", "~", "!", "__real", "__imag", "__extension__"};
    static const char *const BINARY[BINARY_MASK + 1] = {
        ".*", "->*", "*",  "/",  "%",  "+",   "-",   "<<", ">>", "<=>", "<",
        ">",  "<=",  ">=", "==", "!=", "&",   "^",   "|",  "&&", "||",  "=",
        "*=", "/=",  "%=", "+=", "-=", "<<=", ">>=", "&=", "^=", "|=",  ","};
    uint32_t bits = 0;
    memcpy(&bits, expression.data[1], sizeof bits);
    bits >>= EXPRESSION_BITS;
    const char *text = expression.kind == CXCursor_UnaryOperator ? UNARY[bits & UNARY_MASK]
                                                                 : BINARY[bits & BINARY_MASK];
    return g_intern_static_string(text ? text : "");
}
#else
#error "kremperf needs libclang 14 or later"
#endif

static guint hash_cursor(gconstpointer cursor)
{
    return clang_hashCursor(*(const CXCursor *)cursor);
}

static gboolean cursors_equal(gconstpointer one, gconstpointer other)
{
    return clang_equalCursors(*(const CXCursor *)one, *(const CXCursor *)other) != 0;
}

GHashTable *declarations_new(void)
{
    return g_hash_table_new_full(hash_cursor, cursors_equal, g_free, NULL);
}

void *declarations_find(GHashTable *table, CXCursor declaration)
{
    CXCursor key = clang_getCanonicalCursor(declaration);
    return g_hash_table_lookup(table, &key);
}

void declarations_add(GHashTable *table, CXCursor declaration, void *value)
{
    CXCursor key = clang_getCanonicalCursor(declaration);
    g_hash_table_insert(table, g_memdup2(&key, sizeof key), value);
}

/* Reads variables and routines, each when it is first named. */
#include "frontend/reader.h"

#include <string.h>

static bool is_library(Reader *reader, CXCursor declaration)
{
    CXCursor definition = clang_getCursorDefinition(declaration);
    CXCursor shown =
        clang_Cursor_isNull(definition) ? clang_getCanonicalCursor(declaration) : definition;
    return spot_of(reader->texts, shown).text->is_library;
}

static SymbolScope scope_of(CXCursor declaration)
{
    if (declaration.kind == CXCursor_ParmDecl)
        return SCOPE_PARAMETER;
    if (declaration.kind == CXCursor_FieldDecl)
        return SCOPE_MEMBER;
    if (declaration.kind == CXCursor_EnumConstantDecl)
        return SCOPE_STATIC;
    if (is_function(clang_getCursorSemanticParent(declaration)) &&
        clang_Cursor_hasVarDeclGlobalStorage(declaration) != 1)
        return SCOPE_LOCAL;
    return clang_getCursorLinkage(declaration) == CXLinkage_External ? SCOPE_GLOBAL : SCOPE_STATIC;
}

static const Type *symbol_type(Reader *reader, CXCursor declaration)
{
    const Type *type = read_declared_type(reader, declaration);
    bool is_array = type->kind == TYPE_ARRAY && !type->is_reference;
    if (declaration.kind != CXCursor_ParmDecl || !is_array)
        return type;
    return type_copy(
        reader->unit,
        &(Type){.kind = TYPE_POINTER, .element = type->element, .extent = type->extent});
}

static CXCursor initial_value(CXCursor declaration, const Type *type)
{
    if (declaration.kind != CXCursor_FieldDecl)
        return clang_Cursor_getVarDeclInitializer(declaration);
    g_autoptr(GArray) operands = operands_of(declaration);
    CXCursor last = child_at(operands, operands->len - 1);
    return !type->extent || last.kind == CXCursor_InitListExpr ? last : clang_getNullCursor();
}

static void read_value(Reader *reader, CXCursor declaration, Symbol *symbol)
{
    const Type *type = symbol->type;
    if (declaration.kind == CXCursor_EnumConstantDecl) {
        symbol->has_value = true;
        symbol->value = clang_getEnumConstantDeclValue(declaration);
    } else if (declaration.kind == CXCursor_VarDecl && type->kind == TYPE_INTEGER &&
               type->is_const && !type->is_reference) {
        symbol->has_value = evaluate_integer(declaration, &symbol->value);
    }
    CXCursor initial = initial_value(declaration, type);
    if (!symbol->owner && !clang_Cursor_isNull(initial) && !is_library(reader, declaration))
        g_array_append_vals(reader->pending, &(Pending){.cursor = initial, .symbol = symbol}, 1);
}

Symbol *read_symbol(Reader *reader, CXCursor declaration)
{
    Symbol *symbol = declarations_find(reader->declared, declaration);
    if (symbol)
        return symbol;
    if (!clang_Cursor_isNull(clang_getCursorDefinition(declaration)))
        declaration = clang_getCursorDefinition(declaration);
    symbol = symbol_new(reader->unit, name_of(declaration), NULL, scope_of(declaration));
    declarations_add(reader->declared, declaration, symbol);
    CXCursor parent = clang_getCursorSemanticParent(declaration);
    symbol->type = type_plain(TYPE_UNKNOWN);
    symbol->type = symbol_type(reader, declaration);
    symbol->position = spot_of(reader->texts, declaration).position;
    symbol->is_thread_local = clang_getCursorTLSKind(declaration) != CXTLS_None;
    symbol->is_class_static = declaration.kind == CXCursor_VarDecl && is_record(parent);
    if (symbol->scope == SCOPE_GLOBAL) {
        symbol->link = intern_and_dispose(clang_getCursorUSR(declaration));
        symbol->is_exported = is_library(reader, clang_getCanonicalCursor(declaration));
    } else if (is_function(parent)) {
        symbol->owner = read_routine(reader, parent);
    }
    if (!symbol_is_automatic(symbol) && symbol->scope != SCOPE_MEMBER)
        symbol->is_thread_local |= g_hash_table_contains(reader->thread_private, symbol->name);
    read_value(reader, declaration, symbol);
    return symbol;
}

/* The library only passes on a number or a pointer that it takes as `T &&`. */
static bool is_forwarded(CXCursor function, int position, const Type *type)
{
    if (type->kind > TYPE_POINTER || type->kind == TYPE_UNKNOWN || !type->is_reference)
        return false;
    CXType pattern = clang_getCursorType(clang_getSpecializedCursorTemplate(function));
    CXType written = clang_getArgType(pattern, MIN(position, clang_getNumArgTypes(pattern) - 1));
    return strstr(intern_and_dispose(clang_getTypeSpelling(written)), "&&") != NULL;
}

static void read_parameters(Reader *reader, CXCursor function, Routine *routine)
{
    for (int index = 0; index < clang_Cursor_getNumArguments(function); index++) {
        Symbol *parameter = read_symbol(reader, clang_Cursor_getArgument(function, index));
        if (routine->is_library && is_forwarded(function, index, parameter->type)) {
            Type *value = type_copy(reader->unit, parameter->type);
            value->is_reference = false;
            parameter->type = value;
        }
        g_ptr_array_add(routine->parameters, parameter);
    }
}

static void add_overridden(CXCursor method, GPtrArray *links)
{
    CXCursor *overridden = NULL;
    unsigned count = 0;
    clang_getOverriddenCursors(method, &overridden, &count);
    for (unsigned index = 0; index < count; index++) {
        g_ptr_array_add(links, (gpointer)intern_and_dispose(clang_getCursorUSR(overridden[index])));
        add_overridden(overridden[index], links);
    }
    if (overridden)
        clang_disposeOverriddenCursors(overridden);
}

static void place_lambda(Reader *reader, CXCursor closure, Routine *routine)
{
    CXCursor host = clang_getCursorSemanticParent(closure);
    Routine *generic = read_closure(reader, closure);
    routine->name = NULL;
    routine->position = spot_of(reader->texts, closure).position;
    routine->host = is_function(host) ? read_routine(reader, host) : NULL;
    routine->structure = routine->host ? routine->host->structure : NULL;
    if (generic != routine) {
        routine->next_instance = generic->next_instance;
        generic->next_instance = routine;
    }
}

static void place_named(Reader *reader, CXCursor function, Routine *routine)
{
    CXCursor parent = clang_getCursorSemanticParent(function);
    routine->link = intern_and_dispose(clang_getCursorUSR(function));
    routine->structure = is_record(parent) ? read_structure(reader, parent) : NULL;
    if (routine->structure)
        g_ptr_array_add(routine->structure->methods, routine);
    routine->overridden = unit_array(reader->unit);
    add_overridden(function, routine->overridden);
    g_ptr_array_add(reader->unit->routines, routine);
}

Routine *read_routine(Reader *reader, CXCursor function)
{
    Routine *routine = declarations_find(reader->declared, function);
    if (routine)
        return routine;
    CXCursor definition = clang_getCursorDefinition(function);
    function = clang_Cursor_isNull(definition) ? function : definition;
    CXCursor parent = clang_getCursorSemanticParent(function);
    routine =
        routine_new(reader->unit, name_of(function), spot_of(reader->texts, function).position);
    declarations_add(reader->declared, function, routine);
    routine->is_library = is_library(reader, function) || clang_CXXMethod_isDefaulted(function) ||
                          g_str_has_prefix(routine->name, "__builtin_");
    routine->is_const = clang_CXXMethod_isConst(function);
    if (!routine->is_library && is_closure(parent))
        place_lambda(reader, parent, routine);
    else if (!routine->is_library)
        place_named(reader, function, routine);
    if (function.kind == CXCursor_FunctionTemplate)
        return routine;
    routine->result_type = read_type(reader, clang_getCursorResultType(function));
    read_parameters(reader, function, routine);
    if (!routine->is_library && !clang_Cursor_isNull(definition))
        g_array_append_vals(reader->pending, &(Pending){.cursor = function, .routine = routine}, 1);
    return routine;
}

Routine *read_closure(Reader *reader, CXCursor closure)
{
    CXCursor generic = child_of_kind(closure, CXCursor_FunctionTemplate);
    CXCursor call =
        clang_Cursor_isNull(generic) ? child_of_kind(closure, CXCursor_CXXMethod) : generic;
    return clang_Cursor_isNull(call) ? NULL : read_routine(reader, call);
}

static bool is_in_template(CXCursor declaration)
{
    while (is_record(declaration) || is_function(declaration) ||
           declaration.kind == CXCursor_VarDecl)
        declaration = clang_getCursorSemanticParent(declaration);
    return declaration.kind == CXCursor_ClassTemplate ||
           declaration.kind == CXCursor_FunctionTemplate ||
           declaration.kind == CXCursor_ClassTemplatePartialSpecialization;
}

void read_declaration(Reader *reader, CXCursor declaration)
{
    enum CXCursorKind kind = declaration.kind;
    if (!clang_isDeclaration(kind) || spot_of(reader->texts, declaration).text->is_library ||
        is_in_template(declaration))
        return;
    if (is_function(declaration)) {
        read_routine(reader, declaration);
    } else if (kind == CXCursor_VarDecl) {
        Symbol *symbol = read_symbol(reader, declaration);
        symbol->is_exported |= clang_Cursor_getStorageClass(declaration) == CX_SC_Extern;
        g_hash_table_insert(reader->unit->globals, (gpointer)symbol->name, symbol);
    } else if (is_record(declaration) || kind == CXCursor_Namespace ||
               kind == CXCursor_LinkageSpec || kind == CXCursor_UnexposedDecl ||
               kind == CXCursor_FriendDecl) {
        g_autoptr(GArray) children = children_of(declaration);
        for (guint index = 0; index < children->len; index++)
            read_declaration(reader, child_at(children, index));
    }
}

/* Reads types and classes, and knows those of the standard library. */
#include "frontend/reader.h"
#include "planner/source/expression.h"

#include <string.h>

static const struct {
    const char *classes;
    TypeKind kind;
    const char *name; /* NULL for the class's own */
} LIBRARY_CLASSES[] = {
    {"basic_string", TYPE_SEQUENCE, "string"},
    {"vector array deque valarray", TYPE_SEQUENCE, NULL},
    {"map multimap set multiset unordered_map unordered_multimap unordered_set unordered_multiset "
     "list forward_list queue stack priority_queue",
     TYPE_COLLECTION, NULL},
    {"basic_string_view", TYPE_POINTER, "string_view"},
    {"unique_ptr shared_ptr span", TYPE_POINTER, NULL},
    {"__normal_iterator _Deque_iterator __wrap_iter __deque_iterator", TYPE_POINTER, "iterator"},
    {"complex pair tuple optional bitset", TYPE_STRUCTURE, NULL},
};

static void describe_library_class(Reader *reader, CXType class, Type *type)
{
    size_t row = 0;
    while (row < G_N_ELEMENTS(LIBRARY_CLASSES) &&
           !word_in(type->name, LIBRARY_CLASSES[row].classes))
        row++;
    CXType argument = clang_Type_getTemplateArgumentAsType(class, 0);
    const Type *first = argument.kind == CXType_Invalid ? NULL : read_type(reader, argument);
    if (first && word_in(type->name, "reverse_iterator")) {
        *type = (Type){.kind = first->kind,
                       .element = first->element,
                       .bytes = type->bytes,
                       .name = g_intern_static_string("iterator")};
    } else if (row < G_N_ELEMENTS(LIBRARY_CLASSES)) {
        bool is_wrapped = first && (word_in(type->name, "__normal_iterator __wrap_iter") ||
                                    (first->kind == TYPE_ARRAY && strstr(type->name, "_ptr")));
        type->element = is_wrapped ? first->element : first;
        type->kind = LIBRARY_CLASSES[row].kind;
        if (LIBRARY_CLASSES[row].name)
            type->name = g_intern_static_string(LIBRARY_CLASSES[row].name);
    } else if (g_str_has_suffix(type->name, "_iterator")) {
        type->name = g_intern_static_string("iterator");
    }
    if (word_in(type->name, "array") && clang_Type_getSizeOf(argument) > 0)
        type->extent = expression_number(
            reader->unit, clang_Type_getSizeOf(class) / clang_Type_getSizeOf(argument),
            (TextPosition){0});
}

static bool is_standard_class(Reader *reader, CXCursor record)
{
    const Text *text = spot_of(reader->texts, record).text;
    return text->is_library && (!text->path || strstr(text->path, "/c++/"));
}

static void describe_record(Reader *reader, CXType record, Type *type)
{
    CXCursor declaration = clang_getTypeDeclaration(record);
    if (is_closure(declaration)) {
        type->lambda = read_closure(reader, declaration);
    } else if (is_standard_class(reader, declaration)) {
        type->name = name_of(declaration);
        describe_library_class(reader, record, type);
    } else {
        type->kind = TYPE_STRUCTURE;
        type->structure = read_structure(reader, declaration);
        type->name = type->structure->name;
    }
}

static void describe_integer(enum CXTypeKind kind, Type *type)
{
    type->kind = TYPE_INTEGER;
    type->is_enumeration = kind == CXType_Enum;
    type->is_unsigned = kind >= CXType_UChar && kind <= CXType_UInt128;
    type->is_signed = kind >= CXType_SChar && kind <= CXType_Int128;
    type->name = kind == CXType_Bool ? g_intern_static_string("bool") : NULL;
}

static void describe(Reader *reader, CXType canonical, Type *type)
{
    enum CXTypeKind kind = canonical.kind;
    if (kind == CXType_LValueReference || kind == CXType_RValueReference) {
        *type = *read_type(reader, clang_getPointeeType(canonical));
        type->is_reference = true;
    } else if (kind == CXType_Atomic) {
        *type = *read_type(reader, clang_Type_getValueType(canonical));
        type->name = g_intern_static_string("_Atomic");
    } else if (kind == CXType_Enum || (kind >= CXType_Bool && kind <= CXType_Int128)) {
        describe_integer(kind, type);
    } else if ((kind >= CXType_Float && kind <= CXType_LongDouble) || kind == CXType_Complex ||
               (kind >= CXType_Float128 && kind <= CXType_Float16)) {
        type->kind = TYPE_REAL;
    } else if (kind == CXType_Pointer || kind == CXType_MemberPointer || kind == CXType_NullPtr) {
        type->kind = TYPE_POINTER;
        type->element = read_type(reader, clang_getPointeeType(canonical));
    } else if (clang_getArrayElementType(canonical).kind != CXType_Invalid) {
        Type *element =
            type_copy(reader->unit, read_type(reader, clang_getArrayElementType(canonical)));
        element->is_const |= type->is_const;
        type->kind = TYPE_ARRAY;
        type->element = element;
        if (kind == CXType_ConstantArray)
            type->extent =
                expression_number(reader->unit, clang_getArraySize(canonical), (TextPosition){0});
        else if (kind == CXType_VariableArray)
            type->extent = expression_new(reader->unit, EXPRESSION_NUMBER, NULL, (TextPosition){0});
    } else if (kind == CXType_Record) {
        describe_record(reader, canonical, type);
    } else if (kind == CXType_Void) {
        type->name = g_intern_static_string("void");
    }
}

static bool has_size(enum CXTypeKind kind)
{
    return (kind >= CXType_Bool && kind <= CXType_LongDouble) || kind == CXType_Float128 ||
           kind == CXType_Complex || kind == CXType_Enum || kind == CXType_Record ||
           kind == CXType_Vector;
}

/* No type is kept before it is whole, since a class's members are read later. */
const Type *read_type(Reader *reader, CXType type)
{
    CXType canonical = clang_getCanonicalType(type);
    const Type *known = g_hash_table_lookup(reader->types, canonical.data[0]);
    if (known)
        return known;
    long long bytes = has_size(canonical.kind) ? clang_Type_getSizeOf(canonical) : 0;
    Type described = {.bytes = (int)CLAMP(bytes, 0, G_MAXINT),
                      .is_const = clang_isConstQualifiedType(canonical)};
    describe(reader, canonical, &described);
    Type *kept = type_copy(reader->unit, &described);
    g_hash_table_insert(reader->types, canonical.data[0], kept);
    return kept;
}

/* clang lists the innermost length first. */
static const Type *with_lengths(Reader *reader, const Type *type, const GArray *lengths, guint left)
{
    if (!left || !type->element || type->name)
        return type;
    Type *copy = type_copy(reader->unit, type);
    if (type->extent)
        copy->extent = read_expression(reader, child_at(lengths, --left));
    copy->element = with_lengths(reader, type->element, lengths, left);
    return copy;
}

const Type *read_declared_type(Reader *reader, CXCursor declaration)
{
    const Type *type = read_type(reader, clang_getCursorType(declaration));
    if (!type->element || type->name)
        return type;
    g_autoptr(GArray) operands = operands_of(declaration);
    g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(CXCursor));
    for (guint index = 0; index < operands->len; index++) {
        CXCursor operand = child_at(operands, index);
        if (word_in(lexeme_at(start_of(reader->texts, operand), -1)->text, "[ static restrict"))
            g_array_append_val(lengths, operand);
    }
    CXCursor alias = clang_getCursorReferenced(child_of_kind(declaration, CXCursor_TypeRef));
    if (!lengths->len && type->kind == TYPE_ARRAY && alias.kind == CXCursor_TypedefDecl &&
        read_type(reader, clang_getCursorType(alias)) == type)
        return read_declared_type(reader, alias);
    return with_lengths(reader, type, lengths, lengths->len);
}

Structure *read_structure(Reader *reader, CXCursor record)
{
    Structure *structure = declarations_find(reader->declared, record);
    if (structure)
        return structure;
    const char *name = name_of(record);
    structure = structure_new(reader->unit, *name && !strchr(name, '(') ? name : NULL);
    declarations_add(reader->declared, record, structure);
    g_array_append_vals(reader->pending, &(Pending){.cursor = record, .structure = structure}, 1);
    return structure;
}

typedef struct {
    Reader *reader;
    Structure *structure;
} Members;

static void add_member(const Members *members, CXCursor declaration)
{
    Symbol *member = read_symbol(members->reader, declaration);
    g_hash_table_insert(members->structure->members, (gpointer)member->name, member);
}

static enum CXVisitorResult add_field(CXCursor field, void *members)
{
    CXType type = clang_getCursorType(field);
    if (clang_Cursor_isAnonymousRecordDecl(clang_getTypeDeclaration(type)))
        clang_Type_visitFields(type, add_field, members);
    else
        add_member(members, field);
    return CXVisit_Continue;
}

/* An instance shows no children, so its bases and methods are those of its template. A base that
 * depends on the template's parameters is then known only by name. */
static void add_base(Reader *reader, Structure *structure, CXCursor specifier)
{
    CXCursor base =
        clang_getTypeDeclaration(clang_getCanonicalType(clang_getCursorType(specifier)));
    bool is_known = is_record(base);
    structure->resists_copying |= !is_known || is_standard_class(reader, base);
    if (is_standard_class(reader, base)) {
        structure->library_base = name_of(base);
        return;
    }
    Structure *inherited = read_structure(reader, base);
    read_members(reader, base, inherited);
    structure_inherit(structure, inherited);
}

void read_members(Reader *reader, CXCursor record, Structure *structure)
{
    if (!g_hash_table_add(reader->filled, structure))
        return;
    Members members = {reader, structure};
    CXCursor definition = clang_getCursorDefinition(record);
    g_autoptr(GArray) own = children_of(definition);
    g_autoptr(GArray) children =
        own->len
            ? g_array_ref(own)
            : children_of(clang_getCursorDefinition(clang_getSpecializedCursorTemplate(record)));
    for (guint index = 0; index < children->len; index++) {
        CXCursor child = child_at(children, index);
        if (child.kind == CXCursor_CXXBaseSpecifier)
            add_base(reader, structure, child);
        else if (child.kind == CXCursor_VarDecl && own->len && is_record(record))
            add_member(&members, child);
        else if (is_function(child))
            structure->resists_copying |=
                clang_CXXMethod_isPureVirtual(child) ||
                clang_getCursorAvailability(child) == CXAvailability_NotAvailable;
    }
    if (is_record(definition))
        clang_Type_visitFields(clang_getCursorType(definition), add_field, &members);
}

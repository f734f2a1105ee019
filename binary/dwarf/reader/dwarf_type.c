/* Describes a variable by following its chain of type entries. Qualifiers are left out of names. */
#include "binary/dwarf/reader/dwarf_type.h"

typedef struct {
    GString *name;
    VariableKind kind;
    uint64_t size;
    Language language;
} Type;

/* A longer chain of pointers, arrays and typedefs is taken for a cycle. */
enum { TYPE_DEPTH_LIMIT = 64 };

static void describe_type(Die die, Type *type, int depth);

static void describe_target(Die die, Type *type, int depth)
{
    g_auto(Die) holder = die_holder_of(die, DW_AT_type);
    g_auto(Die) target = depth < TYPE_DEPTH_LIMIT ? die_reference(holder, DW_AT_type) : (Die){0};
    describe_type(target, type, depth + 1);
}

static VariableKind kind_of_encoding(int encoding)
{
    switch (encoding) {
    case DW_ATE_float:
    case DW_ATE_complex_float:
        return VARIABLE_REAL;
    case DW_ATE_boolean:
    case DW_ATE_signed:
    case DW_ATE_signed_char:
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return VARIABLE_INTEGER;
    default:
        return VARIABLE_OTHER;
    }
}

uint64_t dwarf_array_extent(Die subrange, Language language)
{
    int64_t count;
    int64_t upper;
    int64_t lower = language == LANGUAGE_FORTRAN;
    if (die_constant(subrange, DW_AT_count, &count))
        return count > 0 ? (uint64_t)count : 0;
    if (!die_constant(subrange, DW_AT_upper_bound, &upper) ||
        (die_has(subrange, DW_AT_lower_bound) &&
         !die_constant(subrange, DW_AT_lower_bound, &lower)))
        return 0;
    return upper >= lower ? (uint64_t)upper - (uint64_t)lower + 1 : 0;
}

static void append_extent(GString *shape, uint64_t extent, bool is_fortran)
{
    g_autofree char *number = extent ? g_strdup_printf("%" G_GUINT64_FORMAT, extent) : NULL;
    if (is_fortran)
        g_string_append_printf(shape, "%c%s", shape->len ? ',' : '(', number ? number : ":");
    else
        g_string_append_printf(shape, "[%s]", number ? number : "");
}

static void describe_array(Die die, Type *type, int depth)
{
    bool is_fortran = type->language == LANGUAGE_FORTRAN;
    g_autoptr(GString) shape = g_string_new(NULL);
    describe_target(die, type, depth);
    for (g_auto(Die) subrange = die_first_child(die); subrange.handle; die_advance(&subrange)) {
        uint64_t extent = dwarf_array_extent(subrange, type->language);
        append_extent(shape, extent, is_fortran);
        if (!g_uint64_checked_mul(&type->size, type->size, extent))
            type->size = 0;
    }
    /* With a data location, the variable is a descriptor and the elements are elsewhere. */
    if (shape->len == 0 || die_has(die, DW_AT_data_location))
        type->size = 0;
    g_string_append_printf(type->name, "%s%s", shape->str, is_fortran && shape->len ? ")" : "");
    type->kind = VARIABLE_ARRAY;
}

static void describe_address(Die die, Type *type, int depth, VariableKind kind)
{
    describe_target(die, type, depth);
    if (!g_str_has_suffix(type->name->str, "*"))
        g_string_append_c(type->name, ' ');
    g_string_append_c(type->name, kind == VARIABLE_POINTER ? '*' : '&');
    type->kind = kind;
    type->size = sizeof(uint64_t);
}

static void describe_leaf(Die die, Type *type, VariableKind kind)
{
    int64_t size;
    g_string_assign(type->name, die.handle ? "(unnamed)" : "void");
    type->kind = kind;
    type->size = die_constant(die, DW_AT_byte_size, &size) && size > 0 ? (uint64_t)size : 0;
}

static void describe_record(Die die, Type *type)
{
    g_auto(Die) definition = die_reference(die, DW_AT_signature);
    describe_leaf(definition.handle ? definition : die, type, VARIABLE_RECORD);
}

static void describe_type(Die die, Type *type, int depth)
{
    switch (die_tag(die)) {
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        describe_target(die, type, depth);
        break;
    case DW_TAG_pointer_type:
        describe_address(die, type, depth, VARIABLE_POINTER);
        break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        describe_address(die, type, depth, VARIABLE_REFERENCE);
        break;
    case DW_TAG_array_type:
        describe_array(die, type, depth);
        break;
    case DW_TAG_base_type:
        describe_leaf(die, type, kind_of_encoding(die_number(die, DW_AT_encoding)));
        break;
    case DW_TAG_enumeration_type:
        describe_leaf(die, type, VARIABLE_INTEGER);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        describe_record(die, type);
        break;
    default:
        describe_leaf(die, type, VARIABLE_OTHER);
    }
    const char *name = die_string(die, DW_AT_name);
    if (name)
        g_string_assign(type->name, name);
}

Variable dwarf_describe_variable(Die die, Language language, GStringChunk *strings)
{
    g_autoptr(GString) type_name = g_string_new(NULL);
    Type type = {.name = type_name, .language = language};
    describe_target(die, &type, 0);
    const char *name = die_string(die, DW_AT_name);
    return (Variable){
        .name = name ? g_string_chunk_insert_const(strings, name) : NULL,
        .type_name = g_string_chunk_insert_const(strings, type_name->str),
        .kind = type.kind,
        .size = type.size,
        .line = die_number(die, DW_AT_decl_line),
        .is_parameter = die_tag(die) == DW_TAG_formal_parameter,
        .is_artificial = die_flag(die, DW_AT_artificial),
    };
}

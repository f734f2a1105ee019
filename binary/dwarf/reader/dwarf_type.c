/* Finds a variable's kind and size by following its chain of type entries. */
#include "binary/dwarf/reader/dwarf_type.h"

typedef struct {
    VariableKind kind;
    uint64_t size;
    Language language;
} TypeSummary;

/* A longer chain of pointers, arrays and typedefs is taken for a cycle. */
enum { TYPE_DEPTH_LIMIT = 64 };

static void describe_type(Die die, TypeSummary *type, int depth);

static void describe_target(Die die, TypeSummary *type, int depth)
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

static void describe_array(Die die, TypeSummary *type, int depth)
{
    describe_target(die, type, depth);
    bool has_extent = false;
    for (g_auto(Die) subrange = die_first_child(die); subrange.handle; die_advance(&subrange)) {
        uint64_t extent = dwarf_array_extent(subrange, type->language);
        has_extent = true;
        if (!g_uint64_checked_mul(&type->size, type->size, extent))
            type->size = 0;
    }
    /* With a data location, the variable is a descriptor and the elements are elsewhere. */
    if (!has_extent || die_has(die, DW_AT_data_location))
        type->size = 0;
    type->kind = VARIABLE_ARRAY;
}

static void describe_leaf(Die die, TypeSummary *type, VariableKind kind)
{
    int64_t size;
    type->kind = kind;
    type->size = die_constant(die, DW_AT_byte_size, &size) && size > 0 ? (uint64_t)size : 0;
}

static void describe_record(Die die, TypeSummary *type)
{
    g_auto(Die) definition = die_reference(die, DW_AT_signature);
    describe_leaf(definition.handle ? definition : die, type, VARIABLE_RECORD);
}

static void describe_type(Die die, TypeSummary *type, int depth)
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
        *type = (TypeSummary){VARIABLE_POINTER, sizeof(uint64_t), type->language};
        break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        *type = (TypeSummary){VARIABLE_REFERENCE, sizeof(uint64_t), type->language};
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
}

Variable dwarf_describe_variable(Die die, Language language, GStringChunk *strings)
{
    TypeSummary type = {.language = language};
    describe_target(die, &type, 0);
    const char *name = die_string(die, DW_AT_name);
    return (Variable){
        .name = name ? g_string_chunk_insert_const(strings, name) : NULL,
        .kind = type.kind,
        .size = type.size,
        .line = die_number(die, DW_AT_decl_line),
        .is_parameter = die_tag(die) == DW_TAG_formal_parameter,
        .is_artificial = die_flag(die, DW_AT_artificial),
    };
}

/* Wraps libdwarf's entries so that callers see values, and neither forms nor error codes. */
#include "binary/dwarf/reader/dwarf_die.h"

void die_clear(Die *die)
{
    if (die->handle && !die->is_borrowed)
        dwarf_dealloc_die(die->handle);
    die->handle = NULL;
}

void die_replace(Die *die, Die replacement)
{
    die_clear(die);
    *die = replacement;
}

static Die die_if(int status, DwarfFile *file, const Dwarf_Die *handle)
{
    return (Die){.file = file, .handle = status == DW_DLV_OK ? *handle : NULL};
}

Die die_next_unit(DwarfFile *file)
{
    Dwarf_Unsigned next_offset;
    Dwarf_Half type;
    Dwarf_Die root;
    while (dwarf_next_cu_header_d(file->session, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                  NULL, &next_offset, &type, dwarf_file_error(file)) == DW_DLV_OK)
        if (type != DW_UT_type && type != DW_UT_split_type &&
            dwarf_siblingof_b(file->session, NULL, true, &root, dwarf_file_error(file)) ==
                DW_DLV_OK)
            return (Die){.file = file, .handle = root};
    return (Die){0};
}

Die die_in_section(DwarfFile *file, uint64_t offset, bool is_info)
{
    Dwarf_Die handle;
    if (!file)
        return (Die){0};
    return die_if(dwarf_offdie_b(file->session, offset, is_info, &handle, dwarf_file_error(file)),
                  file, &handle);
}

Die die_at(DwarfFile *file, uint64_t offset)
{
    return die_in_section(file, offset, true);
}

/* DWARF 4 keeps type units in a section of their own. */
bool die_is_in_info_section(Die die)
{
    return dwarf_get_die_infotypes_flag(die.handle);
}

Die die_borrow(Die die)
{
    die.is_borrowed = true;
    return die;
}

Die die_first_child(Die die)
{
    Dwarf_Die child;
    return die.handle ? die_if(dwarf_child(die.handle, &child, dwarf_file_error(die.file)),
                               die.file, &child)
                      : die;
}

void die_advance(Die *die)
{
    Dwarf_Die handle;
    int status = dwarf_siblingof_b(die->file->session, die->handle, die_is_in_info_section(*die),
                                   &handle, dwarf_file_error(die->file));
    die_replace(die, die_if(status, die->file, &handle));
}

DieAttribute die_attribute(Die die, Dwarf_Half name)
{
    DieAttribute attribute = {0};
    if (!die.handle ||
        dwarf_attr(die.handle, name, &attribute.handle, dwarf_file_error(die.file)) != DW_DLV_OK)
        return (DieAttribute){0};
    dwarf_whatform(attribute.handle, &attribute.form, NULL);
    return attribute;
}

void die_attribute_clear(DieAttribute *attribute)
{
    if (attribute->handle)
        dwarf_dealloc_attribute(attribute->handle);
}

static Die die_with_signature(DwarfFile *file, Dwarf_Attribute attribute)
{
    Dwarf_Sig8 signature;
    Dwarf_Die handle;
    Dwarf_Bool is_info;
    if (dwarf_formsig8(attribute, &signature, NULL) != DW_DLV_OK)
        return (Die){0};
    return die_if(dwarf_find_die_given_sig8(file->session, &signature, &handle, &is_info,
                                            dwarf_file_error(file)),
                  file, &handle);
}

Die die_reference(Die die, Dwarf_Half name)
{
    g_auto(DieAttribute) attribute = die_attribute(die, name);
    Dwarf_Off offset;
    if (attribute.form == DW_FORM_ref_sig8)
        return die_with_signature(die.file, attribute.handle);
    if (!attribute.handle || dwarf_global_formref(attribute.handle, &offset, NULL) != DW_DLV_OK)
        return (Die){0};
    if (attribute.form == DW_FORM_GNU_ref_alt)
        return die_at(die.file->shared, offset);
    return die_in_section(die.file, offset,
                          attribute.form == DW_FORM_ref_addr || die_is_in_info_section(die));
}

static Die die_origin(Die die)
{
    Die origin = die_reference(die, DW_AT_abstract_origin);
    return origin.handle ? origin : die_reference(die, DW_AT_specification);
}

Die die_holder_of(Die die, Dwarf_Half name)
{
    if (die_has(die, name))
        return die_borrow(die);
    Die holder = die_origin(die);
    for (int steps = 0; holder.handle && !die_has(holder, name); steps++)
        die_replace(&holder, steps < DIE_DEPTH_LIMIT ? die_origin(holder) : (Die){0});
    return holder;
}

uint64_t die_offset(Die die)
{
    Dwarf_Off offset;
    return die.handle && dwarf_dieoffset(die.handle, &offset, NULL) == DW_DLV_OK ? offset : 0;
}

unsigned die_tag(Die die)
{
    Dwarf_Half tag;
    return die.handle && dwarf_tag(die.handle, &tag, NULL) == DW_DLV_OK ? tag : 0;
}

bool die_has(Die die, Dwarf_Half name)
{
    Dwarf_Bool has;
    return die.handle &&
           dwarf_hasattr(die.handle, name, &has, dwarf_file_error(die.file)) == DW_DLV_OK && has;
}

bool die_constant(Die die, Dwarf_Half name, int64_t *value)
{
    g_auto(DieAttribute) attribute = die_attribute(die, name);
    Dwarf_Signed signed_value;
    Dwarf_Unsigned unsigned_value;
    switch (attribute.form) {
    case DW_FORM_sdata:
    case DW_FORM_implicit_const:
        if (dwarf_formsdata(attribute.handle, &signed_value, NULL) != DW_DLV_OK)
            return false;
        *value = signed_value;
        return true;
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata:
        if (dwarf_formudata(attribute.handle, &unsigned_value, NULL) != DW_DLV_OK)
            return false;
        *value = (int64_t)unsigned_value;
        return true;
    default:
        return false;
    }
}

bool die_expression(Die die, Dwarf_Half name, Cursor *expression)
{
    g_auto(DieAttribute) attribute = die_attribute(die, name);
    Dwarf_Unsigned size;
    Dwarf_Ptr bytes;
    Dwarf_Block *block; /* the form before DWARF 4 */
    if (attribute.form == DW_FORM_exprloc &&
        dwarf_formexprloc(attribute.handle, &size, &bytes, NULL) == DW_DLV_OK) {
        *expression = cursor_over(bytes, size);
        return true;
    }
    if (attribute.form != DW_FORM_block1 ||
        dwarf_formblock(attribute.handle, &block, NULL) != DW_DLV_OK)
        return false;
    *expression = cursor_over(block->bl_data, block->bl_len);
    dwarf_dealloc(die.file->session, block, DW_DLA_BLOCK);
    return true;
}

static Language language_of_code(int code)
{
    enum { CXX_17 = 0x2a, CXX_20, C_17, FORTRAN_18, C_23 = 0x3e }; /* added after DWARF 5 */
    switch (code) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case C_17:
    case C_23:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case CXX_17:
    case CXX_20:
        return LANGUAGE_CXX;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case FORTRAN_18:
        return LANGUAGE_FORTRAN;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    default:
        return LANGUAGE_UNKNOWN;
    }
}

Die die_unit_root(Die die)
{
    Dwarf_Off offset;
    if (!die.handle || dwarf_CU_dieoffset_given_die(die.handle, &offset, NULL) != DW_DLV_OK)
        return (Die){0};
    return die_in_section(die.file, offset, die_is_in_info_section(die));
}

uint64_t die_unit_size(Die die)
{
    Dwarf_Off offset;
    Dwarf_Off size;
    return die.handle && dwarf_die_CU_offset_range(die.handle, &offset, &size, NULL) == DW_DLV_OK
               ? size
               : 0;
}

Language die_language(Die die)
{
    g_auto(Die) root = die_unit_root(die);
    return language_of_code(die_number(root, DW_AT_language));
}

static const char *shared_string(const DwarfFile *file, Dwarf_Attribute attribute)
{
    Dwarf_Off offset;
    if (!file->shared_image || dwarf_global_formref(attribute, &offset, NULL) != DW_DLV_OK)
        return NULL;
    Cursor strings = elf_section_contents(elf_image_section(file->shared_image, ".debug_str"));
    cursor_take(&strings, offset);
    return strings.failed ? NULL : cursor_string(&strings);
}

const char *die_string(Die die, Dwarf_Half name)
{
    g_auto(Die) holder = die_holder_of(die, name);
    g_auto(DieAttribute) attribute = die_attribute(holder, name);
    char *text;
    if (attribute.form == DW_FORM_GNU_strp_alt)
        return shared_string(holder.file, attribute.handle);
    return attribute.handle && dwarf_formstring(attribute.handle, &text,
                                                dwarf_file_error(holder.file)) == DW_DLV_OK
               ? text
               : NULL;
}

int die_number(Die die, Dwarf_Half name)
{
    g_auto(Die) holder = die_holder_of(die, name);
    int64_t value;
    return die_constant(holder, name, &value) && value >= 0 && value <= INT_MAX ? (int)value : 0;
}

bool die_flag(Die die, Dwarf_Half name)
{
    g_auto(Die) holder = die_holder_of(die, name);
    g_auto(DieAttribute) attribute = die_attribute(holder, name);
    Dwarf_Bool flag;
    return attribute.handle && dwarf_formflag(attribute.handle, &flag, NULL) == DW_DLV_OK && flag;
}

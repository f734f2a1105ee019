/* Spells the way to a member as the source does. dwarf_layout.c reads the types. */
#include "binary/dwarf/data_type.h"

const char *data_type_separator(const DataType *type)
{
    if (type->language == LANGUAGE_FORTRAN)
        return "%";
    bool has_arrow = type->kind == DATA_POINTER && !type->is_view;
    return has_arrow && type->language != LANGUAGE_RUST ? "->" : ".";
}

const char *data_path_join(const char *object, const char *separator, const char *member)
{
    if (!*member)
        return g_intern_string(object);
    if (!*object || g_str_equal(object, "this"))
        return g_intern_string(member);
    g_autofree char *path = g_strconcat(object, separator, member, NULL);
    return g_intern_string(path);
}

static bool is_flexible(const DataMember *member)
{
    return member->type->kind == DATA_ARRAY && member->size == 0;
}

/* An empty base class shares its offset with a member, and a base's padding may hold one. */
static const DataMember *member_around(const DataType *type, uint64_t offset)
{
    const DataMember *found = NULL;
    for (unsigned index = 0; type->members && index < type->members->len; index++) {
        const DataMember *member = &g_array_index(type->members, DataMember, index);
        if (offset >= member->offset &&
            (offset - member->offset < member->size || is_flexible(member)) &&
            (!found || member->offset > found->offset || member->size > found->size ||
             !*found->name))
            found = member;
    }
    return found;
}

NamedPart data_part_at(NamedPart object, const char *separator, const DataType *type,
                       uint64_t piece_offset, uint64_t address)
{
    type = data_type_read(type);
    separator = separator ? separator : data_type_separator(type);
    NamedPart part = object;
    part.name = g_intern_string(object.name);
    bool is_hidden = !object.name;
    uint64_t begin = object.begin - piece_offset;
    for (const DataMember *member; (member = member_around(type, address - begin));
         type = member->type) {
        begin += member->offset;
        is_hidden |= type->is_library;
        if (is_hidden || !*member->name)
            continue;
        part.name = data_path_join(part.name, separator, member->name);
        separator = data_type_separator(type);
        if (begin >= object.begin && member->size <= object.size)
            part.begin = begin, part.size = member->size;
    }
    part.is_array = type->kind == DATA_ARRAY;
    return part;
}

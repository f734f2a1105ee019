/* Reads a type with everything that it holds by value; what it points to waits until it is asked
 * for. A library's class is known by its namespace. libdwarf gives no entry's parent, so those
 * namespaces are listed once for each unit, as ranges of offsets. */
#include "binary/dwarf/reader/dwarf_layout.h"

#include "binary/dwarf/reader/dwarf_type.h"

enum { WORD = sizeof(uint64_t), MAX_LINKS = 4096 };

typedef struct {
    DataType type;
    DebugInfo *debug;
    DwarfFile *file;
    uint64_t offset;
    bool is_in_info_section;
    bool is_started;
    int is_read;                /* atomic */
    GArray *library_namespaces; /* of AddressRange, where the entry is a unit's root */
} TypeEntry;

static unsigned hash_entry(const void *entry)
{
    return (unsigned)((const TypeEntry *)entry)->offset;
}

static gboolean entries_are_equal(const void *left, const void *right)
{
    const TypeEntry *first = left;
    const TypeEntry *second = right;
    return first->offset == second->offset && first->file == second->file &&
           first->is_in_info_section == second->is_in_info_section;
}

static void entry_free(void *data)
{
    TypeEntry *entry = data;
    g_clear_pointer(&entry->type.members, g_array_unref);
    g_clear_pointer(&entry->type.links, g_array_unref);
    g_clear_pointer(&entry->library_namespaces, g_array_unref);
    g_free(entry);
}

static TypeEntry *entry_for(DebugInfo *debug, Die die, Language language)
{
    TypeEntry key = {.type.language = language,
                     .debug = debug,
                     .file = die.file,
                     .offset = die_offset(die),
                     .is_in_info_section = die_is_in_info_section(die)};
    if (!debug->types)
        debug->types = g_hash_table_new_full(hash_entry, entries_are_equal, entry_free, NULL);
    TypeEntry *entry = g_hash_table_lookup(debug->types, &key);
    if (!entry) {
        entry = g_memdup2(&key, sizeof key);
        g_hash_table_add(debug->types, entry);
    }
    return entry;
}

static bool is_alias(unsigned tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

const DataType *dwarf_type_of(DebugInfo *debug, Die die, Language language)
{
    g_auto(Die) holder = die_holder_of(die, DW_AT_type);
    g_auto(Die) type = die_reference(holder, DW_AT_type);
    for (int steps = 0; steps < DIE_DEPTH_LIMIT; steps++) {
        if (die_has(type, DW_AT_signature))
            die_replace(&type, die_reference(type, DW_AT_signature));
        else if (is_alias(die_tag(type)))
            die_replace(&type, die_reference(type, DW_AT_type));
        else
            break;
    }
    return type.handle ? &entry_for(debug, type, language)->type : NULL;
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static GArray *list_library_namespaces(Die root, Language language)
{
    static const char *const cxx[] = {"std", "__gnu_cxx", "boost", "absl", "Eigen", NULL};
    static const char *const rust[] = {"std", "core", "alloc", "hashbrown", NULL};
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(AddressRange));
    for (g_auto(Die) die = die_first_child(root); die.handle;) {
        const char *name = die_tag(die) == DW_TAG_namespace ? die_string(die, DW_AT_name) : NULL;
        AddressRange range = {.start = die_offset(die)};
        die_advance(&die);
        range.end = die.handle ? die_offset(die) : UINT64_MAX;
        if (name && g_strv_contains(language == LANGUAGE_RUST ? rust : cxx, name))
            g_array_append_val(ranges, range);
    }
    return ranges;
}

static bool is_library_class(const TypeEntry *entry, Die die, const char *name)
{
    /* Slices, gfortran's polymorphic variables and FILE are in no namespace. */
    static const char *const prefixes[] = {"&", "*", "alloc::", "__class_", "_IO_", NULL};
    Language language = entry->type.language;
    if (starts_with_any(name, prefixes))
        return true;
    if (language != LANGUAGE_CXX && language != LANGUAGE_RUST)
        return false;
    g_auto(Die) declaration = die_reference(die, DW_AT_specification);
    Die declared = declaration.handle ? declaration : die;
    g_auto(Die) root = die_unit_root(declared);
    if (!root.handle)
        return false;
    TypeEntry *unit = entry_for(entry->debug, root, language);
    if (!unit->library_namespaces)
        unit->library_namespaces = list_library_namespaces(root, language);
    return address_ranges_find(unit->library_namespaces, die_offset(declared)) != NULL;
}

static const DataType *read_type(const DataType *type, int depth);

static void add_link(DataType *type, DataMember link)
{
    if (!type->links)
        type->links = g_array_new(FALSE, FALSE, sizeof(DataMember));
    if (type->links->len < MAX_LINKS)
        g_array_append_val(type->links, link);
}

static void link_to_itself(DataType *type, DataKind kind, uint64_t offset)
{
    type->kind = kind;
    g_clear_pointer(&type->members, g_array_unref);
    g_clear_pointer(&type->links, g_array_unref);
    add_link(type, (DataMember){.name = "",
                                .offset = offset,
                                .size = kind == DATA_POINTER ? WORD : type->size,
                                .type = type});
}

static void adopt_links(DataType *record, const DataMember *member)
{
    const GArray *links = member->type->links;
    if (!links && member->type->kind == DATA_OPAQUE)
        add_link(record, *member);
    for (unsigned index = 0; links && index < links->len; index++) {
        DataMember link = g_array_index(links, DataMember, index);
        link.offset += member->offset;
        link.size = link.size ? link.size : member->size;
        link.is_in_library |= record->is_library;
        link.bound = link.bound ? link.bound : member->bound;
        link.name = record->is_library
                        ? ""
                        : data_path_join(member->name, data_type_separator(record), link.name);
        add_link(record, link);
    }
}

static VectorBound bound_named(const char *name)
{
    static const char *const starts[] = {"_M_start", "__begin_", NULL};
    static const char *const ends[] = {"_M_finish", "_M_end_of_storage", "__end_", NULL};
    if (g_strv_contains(starts, name))
        return BOUND_START;
    return g_strv_contains(ends, name) ? BOUND_END : BOUND_NONE;
}

static bool read_member(TypeEntry *record, Die die, bool is_closure, int depth, DataMember *member)
{
    DataType *type = &record->type;
    const char *name = die_string(die, DW_AT_name);
    int64_t offset;
    int64_t first_bit;
    bool has_first_bit = die_constant(die, DW_AT_data_bit_offset, &first_bit);
    if (has_first_bit)
        offset = first_bit / CHAR_BIT;
    else if (!die_constant(die, DW_AT_data_member_location, &offset))
        return false; /* a static member, or a virtual base */
    name = name ? name : "";
    if (g_str_has_prefix(name, "_vptr")) {
        type->is_open_ended |= type->language == LANGUAGE_CXX;
        return false;
    }
    /* gcc calls a captured variable __name, and rustc the first of a tuple __0. */
    if (g_str_has_prefix(name, "__") && (is_closure || g_ascii_isdigit(name[2])))
        name += strlen("__");
    if (g_str_has_prefix(name, "_ref__"))
        name += strlen("_ref__");
    const DataType *held = read_type(dwarf_type_of(record->debug, die, type->language), depth + 1);
    *member = (DataMember){
        .name = g_intern_string(name),
        .offset = (uint64_t)offset,
        .size = held->size,
        .type = held,
        .bound = held->kind == DATA_POINTER && type->is_library ? bound_named(name) : BOUND_NONE};
    /* Bit fields share their bytes, so only what holds them can be named. */
    return !die_has(die, DW_AT_bit_size) && member->offset <= type->size;
}

/* Gives the type of the first template argument. */
static const DataType *read_members(TypeEntry *entry, Die die, const char *name, int depth)
{
    DataType *type = &entry->type;
    const DataType *argument = NULL;
    bool is_closure = type->language == LANGUAGE_CXX && (!*name || strstr(name, "lambda"));
    GArray *members = g_array_new(FALSE, FALSE, sizeof(DataMember));
    for (g_auto(Die) child = die_first_child(die); child.handle; die_advance(&child)) {
        unsigned tag = die_tag(child);
        DataMember member;
        if (tag == DW_TAG_template_type_parameter && !argument)
            argument = dwarf_type_of(entry->debug, child, type->language);
        if (tag == DW_TAG_variant_part)
            type->kind = DATA_OPAQUE;
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            !read_member(entry, child, is_closure, depth, &member))
            continue;
        type->is_open_ended |= tag == DW_TAG_inheritance && member.type->is_open_ended;
        type->is_open_ended |= member.type->kind == DATA_ARRAY && member.size == 0;
        g_array_append_val(members, member);
    }
    for (unsigned index = 0; index < members->len; index++) {
        DataMember *member = &g_array_index(members, DataMember, index);
        uint64_t next = index + 1 < members->len ? member[1].offset : type->size;
        if (member->size == 0 && member->type->kind == DATA_OPAQUE && next > member->offset)
            member->size = next - member->offset;
        adopt_links(type, member);
    }
    type->members = members;
    return argument;
}

static void read_record(TypeEntry *entry, Die die, int depth)
{
    static const char *const views[] = {"&",     "span<",    "basic_string_view<", "reference_wrap",
                                        "Iter<", "IterMut<", "__normal_iterator<", NULL};
    static const char *const smart_pointers[] = {"unique_ptr<", "shared_ptr<", NULL};
    DataType *type = &entry->type;
    const char *name = die_string(die, DW_AT_name);
    name = name ? name : "";
    g_autofree char *stem = g_ascii_strdown(name, (gssize)strcspn(name, "<"));
    type->is_library = is_library_class(entry, die, name);
    type->kind = die_has(die, DW_AT_declaration) ? DATA_OPAQUE : DATA_RECORD;
    const DataType *argument = read_members(entry, die, name, depth);
    /* clang only declares libstdc++'s string, since the library has its code. */
    if (type->is_library && type->size == 0 && g_str_equal(stem, "basic_string"))
        type->size = 4 * (uint64_t)WORD;
    if (type->kind == DATA_OPAQUE)
        link_to_itself(type, DATA_OPAQUE, 0);
    if (!type->is_library)
        return;
    type->is_view = starts_with_any(name, views) || g_str_has_suffix(stem, "iterator");
    type->is_open_ended |= strstr(stem, "node") != NULL;
    type->is_buffer = type->language == LANGUAGE_RUST && g_str_equal(stem, "vec");
    bool is_smart_pointer = starts_with_any(name, smart_pointers) && !strstr(name, "[]");
    if (argument && type->links && (type->is_buffer || is_smart_pointer)) {
        unsigned last = g_str_equal(stem, "unique_ptr") ? type->links->len - 1 : 0;
        type->target = argument;
        link_to_itself(type, DATA_POINTER, g_array_index(type->links, DataMember, last).offset);
    }
}

static void read_array(TypeEntry *entry, Die die, int depth)
{
    /* gfortran's descriptor: the address of the elements, four more words, three for each rank. */
    enum { DESCRIPTOR_BYTES = 5 * WORD, DIMENSION_BYTES = 3 * WORD };
    DataType *type = &entry->type;
    type->target = dwarf_type_of(entry->debug, die, type->language);
    type->is_buffer = die_has(die, DW_AT_data_location);
    const DataType *element = type->is_buffer ? NULL : read_type(type->target, depth + 1);
    type->size = element ? element->size : DESCRIPTOR_BYTES;
    for (g_auto(Die) range = die_first_child(die); range.handle; die_advance(&range)) {
        if (!element)
            type->size += DIMENSION_BYTES;
        else if (!g_uint64_checked_mul(&type->size, type->size,
                                       dwarf_array_extent(range, type->language)))
            type->size = 0;
    }
    type->kind = DATA_ARRAY;
    if (!element || element->links)
        link_to_itself(type, element ? DATA_ARRAY : DATA_POINTER, 0);
}

static void read_pointer(TypeEntry *entry, Die die)
{
    DataType *type = &entry->type;
    const char *name = die_string(die, DW_AT_name);
    g_auto(Die) target = die_reference(die, DW_AT_type);
    type->size = WORD;
    type->is_view = die_tag(die) != DW_TAG_pointer_type || (name && *name == '&');
    type->target = dwarf_type_of(entry->debug, die, type->language);
    if (die_tag(target) != DW_TAG_subroutine_type)
        link_to_itself(type, DATA_POINTER, 0);
}

static void read_entry(TypeEntry *entry, int depth)
{
    g_auto(Die) die = die_in_section(entry->file, entry->offset, entry->is_in_info_section);
    int64_t size;
    if (die_constant(die, DW_AT_byte_size, &size) && size > 0)
        entry->type.size = (uint64_t)size;
    switch (die_tag(die)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        read_pointer(entry, die);
        break;
    case DW_TAG_array_type:
        read_array(entry, die, depth);
        break;
    case DW_TAG_string_type:
        entry->type.kind = DATA_ARRAY;
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        read_record(entry, die, depth);
        break;
    case DW_TAG_union_type:
        link_to_itself(&entry->type, DATA_OPAQUE, 0);
        break;
    default:
        break;
    }
}

/* A type that holds itself is damaged, and is opaque the second time. */
static const DataType *read_type(const DataType *type, int depth)
{
    static const DataType opaque = {.kind = DATA_OPAQUE};
    TypeEntry *entry = (TypeEntry *)type;
    if (entry && !entry->is_started && depth < DIE_DEPTH_LIMIT) {
        entry->is_started = true;
        read_entry(entry, depth);
        g_atomic_int_set(&entry->is_read, true);
    }
    return entry && g_atomic_int_get(&entry->is_read) ? type : &opaque;
}

const DataType *data_type_read(const DataType *type)
{
    const TypeEntry *entry = (const TypeEntry *)type;
    if (!entry)
        return read_type(NULL, 0);
    if (type == read_type(NULL, 0) || g_atomic_int_get(&entry->is_read))
        return type;
    g_mutex_lock(&entry->debug->lock);
    type = read_type(type, 0);
    g_mutex_unlock(&entry->debug->lock);
    return type;
}

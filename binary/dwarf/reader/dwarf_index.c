/* Finds the DWARF for a binary, the unit for an address, and the function within it.
 * Units are indexed from their root entries, since clang writes no .debug_aranges. */
#include "binary/dwarf/reader/dwarf_index.h"

#include "binary/binary.h"
#include "binary/debug_file.h"
#include "binary/dwarf/reader/dwarf_function.h"
#include "binary/dwarf/reader/source_tree.h"

static ElfImage *find_dwarf(Binary *binary)
{
    if (elf_image_has_dwarf(binary->image))
        return elf_image_ref(binary->image);
    ElfImage *local = debug_file_local(binary);
    if (local && elf_image_has_dwarf(local))
        return elf_image_ref(local);
    return debug_file_download(binary, binary->image->build_id);
}

/* Reading the few bytes of a root maps many pages around them, which would add up to the file. */
static void index_units(DebugInfo *debug)
{
    const unsigned units_per_batch = 32;
    unsigned count = 0;
    for (g_auto(Die) root = die_next_unit(debug->file); root.handle;
         die_replace(&root, die_next_unit(debug->file))) {
        uint64_t offset = die_offset(root);
        g_array_append_val(debug->unit_roots, offset);
        die_append_ranges(root, root, offset, debug->unit_ranges);
        if (++count % units_per_batch == 0)
            elf_image_forget_pages(debug->file->image);
    }
    address_array_sort(debug->unit_ranges);
}

static void unit_free(void *data)
{
    DwarfUnit *unit = data;
    g_hash_table_unref(unit->functions);
    g_hash_table_unref(unit->callees);
    g_array_unref(unit->function_ranges);
    line_table_free(unit->lines);
    die_clear(&unit->contents);
    die_clear(&unit->root);
    dwarf_file_close(unit->split_file);
    g_free(unit);
}

static void debug_info_free(DebugInfo *debug)
{
    g_hash_table_unref(debug->frames);
    g_hash_table_unref(debug->units);
    g_array_unref(debug->unit_ranges);
    g_array_unref(debug->unit_roots);
    g_clear_pointer(&debug->types, g_hash_table_unref);
    g_clear_pointer(&debug->statics, g_array_unref);
    g_clear_pointer(&debug->units_with_statics, g_hash_table_unref);
    dwarf_file_close(debug->package.retval);
    dwarf_file_close(debug->file);
    g_string_chunk_free(debug->strings);
    g_mutex_clear(&debug->lock);
    g_free(debug);
}

static void *load_debug_info(void *binary)
{
    DebugInfo *debug = g_new0(DebugInfo, 1);
    debug->binary = binary;
    debug->binary->free_debug = debug_info_free;
    g_mutex_init(&debug->lock);
    debug->unit_ranges = g_array_new(FALSE, FALSE, sizeof(AddressRange));
    debug->unit_roots = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    debug->units = g_hash_table_new_full(NULL, NULL, NULL, unit_free);
    debug->frames = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    debug->strings = g_string_chunk_new(4096);

    ElfImage *image = find_dwarf(binary);
    debug->file = dwarf_file_open(image);
    if (debug->file) {
        debug->file->shared_image = debug_file_shared(binary, image);
        debug->file->shared = dwarf_file_open(elf_image_ref(debug->file->shared_image));
        index_units(debug);
    }
    debug->is_damaged = image && debug->unit_ranges->len == 0;
    return debug;
}

DebugInfo *debug_info_lock(Binary *binary)
{
    DebugInfo *debug = g_once(&binary->debug, load_debug_info, binary);
    g_mutex_lock(&debug->lock);
    return debug;
}

static bool read_split_id(Die root, Dwarf_Sig8 *id)
{
    Dwarf_Sig8 *signature = NULL;
    if (!root.handle ||
        dwarf_cu_header_basics(root.handle, NULL, NULL, NULL, NULL, NULL, NULL, &signature, NULL,
                               NULL, NULL) != DW_DLV_OK ||
        !signature)
        return false;
    *id = *signature;
    return true;
}

/* The id tells a .dwo file from the one that a later build left in its place. */
static Die open_split_file(DwarfUnit *unit, const char *path, const Dwarf_Sig8 *id)
{
    DwarfFile *file = dwarf_file_open(debug_file_open(unit->debug->binary, path));
    Die root = file ? die_next_unit(file) : (Die){0};
    Dwarf_Sig8 found;
    if (read_split_id(root, &found) && memcmp(&found, id, sizeof found) == 0) {
        unit->split_file = file;
        return root;
    }
    die_clear(&root);
    dwarf_file_close(file);
    return root;
}

static void *open_package(void *binary)
{
    g_autofree char *path = g_strconcat(binary_path(binary), ".dwp", NULL);
    return dwarf_file_open(debug_file_open(binary, path));
}

static Die find_split_contents(DwarfUnit *unit)
{
    DebugInfo *debug = unit->debug;
    Dwarf_Sig8 id;
    if (!read_split_id(unit->root, &id))
        return (Die){0};
    Die root = {.file = g_once(&debug->package, open_package, debug->binary)};
    if (root.file && dwarf_die_from_hash_signature(root.file->session, &id, "cu", &root.handle,
                                                   dwarf_file_error(root.file)) == DW_DLV_OK)
        return root;
    root = open_split_file(unit, unit->split_path, &id);
    if (root.handle)
        return root;
    g_autofree char *directory = g_path_get_dirname(binary_path(debug->binary));
    g_autofree char *name = g_path_get_basename(unit->split_path);
    g_autofree char *beside_binary = g_build_filename(directory, name, NULL);
    return open_split_file(unit, beside_binary, &id);
}

static const char *read_split_path(Die root, GStringChunk *strings)
{
    const char *name =
        die_string(root, die_has(root, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    if (!name)
        return NULL;
    g_autofree char *path = debug_path_join(die_string(root, DW_AT_comp_dir), name);
    return g_string_chunk_insert(strings, path);
}

static bool may_hold_functions(unsigned tag, bool include_nested)
{
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return include_nested;
    default:
        return false;
    }
}

static void index_functions_under(DwarfUnit *unit, Die parent, int depth)
{
    for (g_auto(Die) die = die_first_child(parent); die.handle; die_advance(&die)) {
        unsigned tag = die_tag(die);
        if (tag == DW_TAG_subprogram && die_has_code(die))
            die_append_ranges(unit->root, die, die_offset(die), unit->function_ranges);
        if (depth < DIE_DEPTH_LIMIT && may_hold_functions(tag, unit->has_nested_functions_indexed))
            index_functions_under(unit, die, depth + 1);
    }
}

static void index_functions(DwarfUnit *unit)
{
    g_array_set_size(unit->function_ranges, 0);
    index_functions_under(unit, unit->contents, 0);
    address_array_sort(unit->function_ranges);
}

static DwarfUnit *read_unit(DebugInfo *debug, uint64_t offset)
{
    DwarfUnit *unit = g_new0(DwarfUnit, 1);
    unit->debug = debug;
    unit->root = die_at(debug->file, offset);
    unit->split_path = read_split_path(unit->root, debug->strings);
    unit->contents = unit->split_path ? find_split_contents(unit) : die_borrow(unit->root);
    unit->lines = line_table_read(unit->root, debug->strings);
    unit->function_ranges = g_array_new(FALSE, FALSE, sizeof(AddressRange));
    unit->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)debug_function_free);
    unit->callees = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    index_functions(unit);
    source_tree_follow(unit);
    elf_image_forget_pages(debug->file->image);
    elf_image_forget_pages(debug->binary->image);
    return unit;
}

DwarfUnit *debug_unit_with_root(DebugInfo *debug, uint64_t offset)
{
    DwarfUnit *unit = g_hash_table_lookup(debug->units, GSIZE_TO_POINTER(offset));
    if (!unit) {
        unit = read_unit(debug, offset);
        g_hash_table_insert(debug->units, GSIZE_TO_POINTER(offset), unit);
    }
    return unit;
}

DwarfUnit *debug_unit_at(DebugInfo *debug, uint64_t address)
{
    const AddressRange *range = address_ranges_find(debug->unit_ranges, address);
    return range ? debug_unit_with_root(debug, range->owner) : NULL;
}

DebugFunction *unit_function_at(DwarfUnit *unit, uint64_t address)
{
    if (!unit)
        return NULL;
    /* Contained procedures and some lambdas lie deeper, where finding them means reading it all. */
    if (!unit->has_nested_functions_indexed &&
        !address_ranges_find(unit->function_ranges, address)) {
        unit->has_nested_functions_indexed = true;
        index_functions(unit);
    }
    const AddressRange *range = address_ranges_find(unit->function_ranges, address);
    if (!range)
        return NULL;
    DebugFunction *function = g_hash_table_lookup(unit->functions, GSIZE_TO_POINTER(range->owner));
    if (!function) {
        function = debug_function_read(unit, range->owner);
        g_hash_table_insert(unit->functions, GSIZE_TO_POINTER(range->owner), function);
    }
    return function;
}

/* Walks units for the variables that have fixed addresses, in namespaces, modules, common blocks
 * and functions, and fills the gaps from the symbol table. */
#include "binary/dwarf/static_variables.h"

#include "binary/dwarf/reader/dwarf_index.h"
#include "binary/dwarf/reader/dwarf_layout.h"
#include "binary/dwarf/reader/dwarf_location.h"

/* How much of the units that nobody asked for is read: about 15 ms of work. */
enum { UNASKED_UNIT_BYTES = 2 << 20, MAX_SYMBOL_VARIABLES = 2048 };

/* The executable's thread-local block ends at the thread pointer, but for its alignment. */
static uint64_t from_thread_pointer(const Binary *binary, uint64_t offset)
{
    const Elf64_Phdr *block = elf_image_segment(binary->image, PT_TLS);
    if (!block)
        return 0;
    /* In split DWARF, gcc gives an address where an offset belongs. */
    if (offset >= block->p_memsz)
        offset -= block->p_vaddr;
    uint64_t padding = -(block->p_vaddr + block->p_memsz) & (MAX(block->p_align, 1) - 1);
    return offset - block->p_memsz - padding;
}

static bool read_thread_offset(Die root, Die die, uint64_t *offset)
{
    Cursor bytes;
    if (!die_expression(die, DW_AT_location, &bytes))
        return false;
    uint64_t code = cursor_unsigned(&bytes, 1);
    if (code == DW_OP_const4u || code == DW_OP_const8u)
        *offset = cursor_unsigned(&bytes, code == DW_OP_const4u ? 4 : 8);
    else if (code == DW_OP_constx || code == DW_OP_GNU_const_index)
        *offset = address_table_entry(root, cursor_uleb(&bytes));
    else
        return false;
    code = cursor_unsigned(&bytes, 1);
    return bytes.left == 0 &&
           (code == DW_OP_form_tls_address || code == DW_OP_GNU_push_tls_address);
}

static void add_variable(DebugInfo *debug, Die die, StaticVariable variable)
{
    g_auto(Die) declared = die_holder_of(die, DW_AT_name);
    variable.name = die_string(declared, DW_AT_name);
    variable.type = dwarf_type_of(debug, die, die_language(declared));
    if (variable.name && variable.address && !die_flag(die, DW_AT_artificial))
        g_array_append_val(debug->statics, variable);
}

static void read_variable(DebugInfo *debug, Die root, Die die)
{
    Cursor expression;
    uint64_t offset;
    if (!die_expression(die, DW_AT_location, &expression))
        return;
    if (read_thread_offset(root, die, &offset)) {
        add_variable(debug, die,
                     (StaticVariable){.address = from_thread_pointer(debug->binary, offset),
                                      .is_thread_local = true});
        return;
    }
    g_autoptr(GArray) locations =
        die_locations(&(FrameLayout){.root = root, .binary = debug->binary}, die);
    for (unsigned index = 0; index < locations->len; index++) {
        const DwarfLocation *location = &g_array_index(locations, DwarfLocation, index);
        if (location->place == PLACE_STATIC)
            add_variable(debug, die,
                         (StaticVariable){.address = (uint64_t)location->offset,
                                          .size = location->piece_size,
                                          .piece_offset = location->piece_offset});
    }
}

static void read_variables_under(DebugInfo *debug, Die root, Die parent, int depth)
{
    for (g_auto(Die) die = die_first_child(parent); die.handle; die_advance(&die)) {
        unsigned tag = die_tag(die);
        if (tag == DW_TAG_variable)
            read_variable(debug, root, die);
        else if (depth < DIE_DEPTH_LIMIT &&
                 (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
                  tag == DW_TAG_lexical_block || tag == DW_TAG_common_block))
            read_variables_under(debug, root, die, depth + 1);
    }
}

/* Returns what it cost, in bytes of entries. Rust links its library's units into every program. */
static uint64_t read_unit_variables(DebugInfo *debug, uint64_t offset, uint64_t allowance)
{
    if (g_hash_table_contains(debug->units_with_statics, GSIZE_TO_POINTER(offset)))
        return 0;
    g_auto(Die) root = die_at(debug->file, offset);
    const char *directory = die_string(root, DW_AT_comp_dir);
    if (directory &&
        (g_str_has_prefix(directory, "/rustc/") || g_str_has_prefix(directory, "/rust/")))
        return 0;
    bool is_split = die_has(root, DW_AT_dwo_name) || die_has(root, DW_AT_GNU_dwo_name);
    Die contents = is_split ? debug_unit_with_root(debug, offset)->contents : root;
    uint64_t size = die_unit_size(contents);
    if (size > allowance)
        return is_split ? allowance : 0;
    g_hash_table_add(debug->units_with_statics, GSIZE_TO_POINTER(offset));
    read_variables_under(debug, root, contents, 0);
    return size;
}

/* The caller unlocks. */
static DebugInfo *lock_with_statics(Binary *binary, uint64_t code_address)
{
    DebugInfo *debug = debug_info_lock(binary);
    uint64_t allowance = debug->statics ? 0 : UNASKED_UNIT_BYTES;
    if (!debug->statics) {
        debug->statics = g_array_new(FALSE, FALSE, sizeof(StaticVariable));
        debug->units_with_statics = g_hash_table_new(NULL, NULL);
    }
    unsigned known = debug->statics->len;
    const AddressRange *asked = address_ranges_find(debug->unit_ranges, code_address);
    if (asked)
        read_unit_variables(debug, asked->owner, UINT64_MAX);
    for (unsigned index = 0; allowance > 0 && index < debug->unit_roots->len; index++)
        allowance -= read_unit_variables(debug, g_array_index(debug->unit_roots, uint64_t, index),
                                         allowance);
    if (debug->statics->len > known)
        address_array_sort(debug->statics);
    return debug;
}

/* gcc writes `count.0`, clang `function.count`, and link-time optimisation `count.lto_priv.0`. */
static const char *source_name_of(const char *symbol)
{
    g_autofree char *demangled = symbol_demangle(symbol);
    const char *qualifier = g_strrstr(demangled, "::");
    g_auto(GStrv) parts = g_strsplit(qualifier ? qualifier + strlen("::") : demangled, ".", 3);
    if (!parts[0])
        return NULL;
    bool is_in_function = parts[1] && !g_ascii_isdigit(*parts[1]) &&
                          !g_str_equal(parts[1], "lto_priv") && !g_str_equal(parts[1], "llvm");
    return g_intern_string(parts[is_in_function]);
}

static bool find_thread_symbol(Binary *binary, uint64_t address, StaticVariable *variable)
{
    const ElfSection *table = elf_image_section(binary->image, ".symtab");
    uint64_t block = from_thread_pointer(binary, 0);
    Elf64_Sym symbol;
    const char *name;
    if (block == 0 || address < block)
        return false;
    for (size_t index = 1; symbol_read(binary->image, table, index, &symbol, &name); index++) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS ||
            address - block - symbol.st_value >= symbol.st_size)
            continue;
        *variable = (StaticVariable){.address = block + symbol.st_value,
                                     .size = symbol.st_size,
                                     .name = source_name_of(name),
                                     .is_thread_local = true};
        return variable->name != NULL;
    }
    return false;
}

bool static_symbol_at(Binary *binary, uint64_t address, StaticVariable *variable)
{
    const Symbol *symbol = binary_object_at(binary, address);
    if (!symbol)
        return find_thread_symbol(binary, address, variable);
    *variable = (StaticVariable){
        .address = symbol->address, .size = symbol->size, .name = source_name_of(symbol->name)};
    return variable->name != NULL;
}

/* Reading a type takes the lock, so sizes are filled in afterwards. */
static void fill_in_size(Binary *binary, StaticVariable *variable)
{
    if (variable->size == 0)
        variable->size = data_type_read(variable->type)->size;
    const Symbol *symbol = variable->size ? NULL : binary_object_at(binary, variable->address);
    if (symbol && symbol->address == variable->address)
        variable->size = symbol->size;
}

bool static_variable_at(Binary *binary, uint64_t code_address, uint64_t address,
                        StaticVariable *variable)
{
    DebugInfo *debug = lock_with_statics(binary, code_address);
    const StaticVariable *below = address_array_floor(debug->statics, address);
    *variable = below ? *below : (StaticVariable){0};
    g_mutex_unlock(&debug->lock);
    fill_in_size(binary, variable);
    return address - variable->address < variable->size ||
           static_symbol_at(binary, address, variable);
}

GArray *static_variables(Binary *binary, uint64_t code_address)
{
    DebugInfo *debug = lock_with_statics(binary, code_address);
    g_autoptr(GArray) described = g_array_copy(debug->statics);
    g_mutex_unlock(&debug->lock);
    GArray *variables = g_array_new(FALSE, FALSE, sizeof(StaticVariable));
    for (unsigned index = 0; index < described->len; index++) {
        StaticVariable *variable = &g_array_index(described, StaticVariable, index);
        if (!variable->is_thread_local && binary_is_read_only(binary, variable->address))
            continue;
        fill_in_size(binary, variable);
        g_array_append_val(variables, *variable);
    }
    size_t count;
    const Symbol *symbols = binary_objects(binary, &count);
    unsigned limit = variables->len + MAX_SYMBOL_VARIABLES;
    for (size_t index = 0; index < count && variables->len < limit; index++) {
        uint64_t address = symbols[index].address;
        const StaticVariable *below = address_array_floor(described, address);
        StaticVariable variable;
        if ((!below || below->address != address) && !binary_is_read_only(binary, address) &&
            static_symbol_at(binary, address, &variable))
            g_array_append_val(variables, variable);
    }
    return variables;
}

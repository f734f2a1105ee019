/* The tables of functions and data objects: symbols first, then PLT stubs and unwind entries. */
#include "binary/binary.h"
#include "binary/debug_file.h"
#include "binary/internal.h"

struct SymbolTable {
    GArray *functions; /* of Symbol, in address order and disjoint */
    GArray *objects;
    GStringChunk *names;
};

static void append_symbols(SymbolTable *table, const ElfImage *image, const char *section_name)
{
    const ElfSection *section = image ? elf_image_section(image, section_name) : NULL;
    Elf64_Sym entry;
    const char *name;
    for (size_t index = 1; symbol_read(image, section, index, &entry, &name); index++) {
        unsigned type = ELF64_ST_TYPE(entry.st_info);
        bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
        bool is_object = type == STT_OBJECT && entry.st_size > 0;
        if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS || !(is_function || is_object))
            continue;
        const char *version = strchr(name, '@');
        if (version)
            name = g_string_chunk_insert_len(table->names, name, version - name);
        Symbol symbol = {.name = name, .address = entry.st_value, .size = entry.st_size};
        g_array_append_val(is_function ? table->functions : table->objects, symbol);
    }
}

/* Sorts, merges aliases and drops symbols that start inside another. */
static void make_disjoint(GArray *array)
{
    address_array_sort(array);
    Symbol *symbols = &g_array_index(array, Symbol, 0);
    unsigned kept = 0;
    for (unsigned index = 0; index < array->len; index++) {
        Symbol symbol = symbols[index];
        Symbol *last = kept > 0 ? &symbols[kept - 1] : NULL;
        if (last && symbol.address == last->address) {
            if (symbol_is_plainer_name(symbol.name, last->name))
                last->name = symbol.name;
            if (last->size == 0 || symbol.name)
                last->size = MAX(last->size, symbol.size);
        } else if (!last || symbol.address - last->address >= last->size) {
            symbols[kept++] = symbol;
        }
    }
    g_array_set_size(array, kept);
}

/* An unwind entry must not swallow named functions: the PLT has one for all its stubs, and the
 * signal trampoline's starts a byte early. */
static void append_unnamed_functions(Binary *binary, GArray *functions)
{
    g_autoptr(GArray) bounds = g_array_new(FALSE, FALSE, sizeof(Symbol));
    g_autoptr(GArray) unnamed = g_array_new(FALSE, FALSE, sizeof(Symbol));
    cfi_append_function_bounds(binary, bounds);
    for (unsigned index = 0; index < bounds->len; index++) {
        Symbol entry = g_array_index(bounds, Symbol, index);
        const Symbol *last = address_array_floor(functions, entry.address + entry.size - 1);
        if (!last || last->address <= entry.address)
            g_array_append_val(unnamed, entry);
    }
    g_array_append_vals(functions, unnamed->data, unnamed->len);
}

static uint64_t code_left_in_section(const ElfImage *image, uint64_t address)
{
    for (size_t index = 0; index < image->section_count; index++) {
        const Elf64_Shdr *header = &image->sections[index].header;
        if (header->sh_flags & SHF_EXECINSTR && address - header->sh_addr < header->sh_size)
            return header->sh_addr + header->sh_size - address;
    }
    return 0;
}

/* Assembly functions often have no size: they reach to the next function. */
static void fill_in_sizes(const ElfImage *image, GArray *functions)
{
    for (unsigned index = 0; index < functions->len; index++) {
        Symbol *symbol = &g_array_index(functions, Symbol, index);
        if (symbol->size > 0)
            continue;
        symbol->size = code_left_in_section(image, symbol->address);
        if (index + 1 < functions->len)
            symbol->size = MIN(symbol->size, symbol[1].address - symbol->address);
    }
}

static void *load_symbols(void *data)
{
    Binary *binary = data;
    const ElfImage *image = binary->image;
    SymbolTable *table = g_new0(SymbolTable, 1);
    table->functions = g_array_sized_new(FALSE, FALSE, sizeof(Symbol), 1);
    table->objects = g_array_sized_new(FALSE, FALSE, sizeof(Symbol), 1);
    table->names = g_string_chunk_new(4096);

    append_symbols(table, image, ".dynsym");
    append_symbols(table, elf_image_section(image, ".symtab") ? image : debug_file_local(binary),
                   ".symtab");
    linkage_append_stubs(binary, table->functions, table->names);
    make_disjoint(table->objects);
    make_disjoint(table->functions);
    append_unnamed_functions(binary, table->functions);
    make_disjoint(table->functions);
    fill_in_sizes(image, table->functions);
    return table;
}

void symbol_table_free(SymbolTable *table)
{
    if (!table)
        return;
    g_array_unref(table->functions);
    g_array_unref(table->objects);
    g_string_chunk_free(table->names);
    g_free(table);
}

static const SymbolTable *symbols_of(Binary *binary)
{
    return g_once(&binary->symbols, load_symbols, binary);
}

static const Symbol *symbol_at(GArray *symbols, uint64_t address)
{
    const Symbol *symbol = address_array_floor(symbols, address);
    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

const Symbol *binary_function_at(Binary *binary, uint64_t address)
{
    return symbol_at(symbols_of(binary)->functions, address);
}

const Symbol *binary_functions(Binary *binary, size_t *count)
{
    GArray *functions = symbols_of(binary)->functions;
    *count = functions->len;
    return &g_array_index(functions, Symbol, 0);
}

const Symbol *binary_object_at(Binary *binary, uint64_t address)
{
    return symbol_at(symbols_of(binary)->objects, address);
}

const Symbol *binary_objects(Binary *binary, size_t *count)
{
    GArray *objects = symbols_of(binary)->objects;
    *count = objects->len;
    return &g_array_index(objects, Symbol, 0);
}

bool binary_is_coverage_counter(Binary *binary, uint64_t address)
{
    const Symbol *object = binary_object_at(binary, address);
    return object && (g_str_has_prefix(object->name, "__gcov0.") ||
                      g_str_has_prefix(object->name, "__llvm_gcov_ctr") ||
                      g_str_has_prefix(object->name, "__profc_"));
}

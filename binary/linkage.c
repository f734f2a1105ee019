/* What the dynamic linker sees: exported functions, relocated slots and PLT stubs. */
#include "binary/binary.h"
#include "binary/internal.h"

typedef struct {
    uint64_t address;
    SlotTarget target;
} Slot;

struct Linkage {
    GHashTable *exports; /* name -> Symbol */
    GArray *slots;       /* of Slot, in address order */
};

static bool is_old_version(const ElfSection *versions, size_t index)
{
    const uint64_t hidden = 0x8000;
    if (!versions)
        return false;
    Cursor entries = versions->stored;
    cursor_take(&entries, index * sizeof(Elf64_Versym));
    return cursor_unsigned(&entries, sizeof(Elf64_Versym)) & hidden;
}

static GHashTable *read_exports(const ElfImage *image)
{
    GHashTable *exports = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const ElfSection *table = elf_image_section(image, ".dynsym");
    const ElfSection *versions = elf_image_section(image, ".gnu.version");
    Elf64_Sym entry;
    const char *name;
    for (size_t index = 1; symbol_read(image, table, index, &entry, &name); index++) {
        if (ELF64_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF ||
            is_old_version(versions, index))
            continue;
        Symbol symbol = {.name = name, .address = entry.st_value, .size = entry.st_size};
        g_hash_table_insert(exports, (char *)name, g_memdup2(&symbol, sizeof symbol));
    }
    return exports;
}

/* Maps the address of each ifunc's resolver to the ifunc's plainest name. */
static GHashTable *read_ifunc_names(const ElfImage *image)
{
    GHashTable *names = g_hash_table_new(NULL, NULL);
    const ElfSection *table = elf_image_section(image, ".symtab");
    if (!table)
        table = elf_image_section(image, ".dynsym");
    Elf64_Sym entry;
    const char *name;
    for (size_t index = 1; symbol_read(image, table, index, &entry, &name); index++) {
        if (ELF64_ST_TYPE(entry.st_info) != STT_GNU_IFUNC)
            continue;
        void *key = GSIZE_TO_POINTER(entry.st_value);
        if (symbol_is_plainer_name(name, g_hash_table_lookup(names, key)))
            g_hash_table_insert(names, key, (char *)name);
    }
    return names;
}

static bool read_symbolic_target(const ElfImage *image, const ElfSection *relocations,
                                 const Elf64_Rela *relocation, SlotTarget *target)
{
    Elf64_Sym symbol;
    size_t table = relocations->header.sh_link;
    if (table >= image->section_count || relocation->r_addend != 0 ||
        !symbol_read(image, &image->sections[table], ELF64_R_SYM(relocation->r_info), &symbol,
                     &target->name))
        return false;
    bool is_defined =
        symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC;
    target->address = is_defined ? symbol.st_value : 0;
    return true;
}

static void append_relocations(const ElfImage *image, const ElfSection *section,
                               GHashTable *ifunc_names, GArray *slots)
{
    Elf64_Rela relocation;
    for (size_t index = 0; index < section->stored.left / sizeof relocation; index++) {
        memcpy(&relocation, section->stored.next + index * sizeof relocation, sizeof relocation);
        Slot slot = {.address = relocation.r_offset};
        switch (ELF64_R_TYPE(relocation.r_info)) {
        case R_X86_64_RELATIVE:
            slot.target.address = (uint64_t)relocation.r_addend;
            break;
        case R_X86_64_IRELATIVE:
            slot.target.name =
                g_hash_table_lookup(ifunc_names, GSIZE_TO_POINTER(relocation.r_addend));
            break;
        case R_X86_64_64:
        case R_X86_64_GLOB_DAT:
        case R_X86_64_JUMP_SLOT:
            if (!read_symbolic_target(image, section, &relocation, &slot.target))
                continue;
            break;
        default:
            continue;
        }
        if (slot.target.name || slot.target.address)
            g_array_append_val(slots, slot);
    }
}

static void append_relative_slot(const ElfImage *image, uint64_t address, GArray *slots)
{
    Cursor contents = elf_image_bytes_at(image, address);
    Slot slot = {.address = address, .target.address = cursor_unsigned(&contents, 8)};
    if (!contents.failed)
        g_array_append_val(slots, slot);
}

/* An even word is a slot's address; an odd one is a bitmap of the 63 slots that follow. */
static void append_packed_relocations(const ElfImage *image, GArray *slots)
{
    Cursor words = elf_section_contents(elf_image_section(image, ".relr.dyn"));
    uint64_t next = 0;
    while (words.left >= 8) {
        uint64_t word = cursor_unsigned(&words, 8);
        if (word % 2 == 0) {
            append_relative_slot(image, word, slots);
            next = word + 8;
            continue;
        }
        for (int bit = 1; bit < 64; bit++, next += 8)
            if (word >> bit & 1)
                append_relative_slot(image, next, slots);
    }
}

static void *load_linkage(void *data)
{
    const ElfImage *image = data;
    g_autoptr(GHashTable) ifunc_names = read_ifunc_names(image);
    Linkage *linkage = g_new0(Linkage, 1);
    linkage->exports = read_exports(image);
    linkage->slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    for (size_t index = 0; index < image->section_count; index++) {
        const ElfSection *section = &image->sections[index];
        if (section->header.sh_type == SHT_RELA && section->header.sh_flags & SHF_ALLOC)
            append_relocations(image, section, ifunc_names, linkage->slots);
    }
    append_packed_relocations(image, linkage->slots);
    address_array_sort(linkage->slots);
    return linkage;
}

void linkage_free(Linkage *linkage)
{
    if (!linkage)
        return;
    g_hash_table_unref(linkage->exports);
    g_array_unref(linkage->slots);
    g_free(linkage);
}

static const Linkage *linkage_of(Binary *binary)
{
    return g_once(&binary->linkage, load_linkage, binary->image);
}

const Symbol *binary_export(Binary *binary, const char *name)
{
    return g_hash_table_lookup(linkage_of(binary)->exports, name);
}

bool binary_slot_target(Binary *binary, uint64_t slot_address, SlotTarget *target)
{
    const Slot *slot = address_array_floor(linkage_of(binary)->slots, slot_address);
    if (!slot || slot->address != slot_address)
        return false;
    *target = slot->target;
    return true;
}

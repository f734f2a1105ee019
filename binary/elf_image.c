/* Reads an ELF file's headers through libelf, and hands out its sections in place. */
#include "binary/elf_image.h"

#include "binary/compression.h"
#include "binary/error.h"
#include "binary/file_view.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static Cursor file_range(const ElfImage *image, uint64_t offset, uint64_t size)
{
    Cursor file = cursor_over(g_bytes_get_data(image->bytes, NULL), g_bytes_get_size(image->bytes));
    cursor_take(&file, offset);
    return cursor_take(&file, size);
}

static const char *machine_name(unsigned machine)
{
    switch (machine) {
    case EM_386:
    case EM_X86_64:
        return "x86";
    case EM_ARM:
    case EM_AARCH64:
        return "Arm";
    case EM_RISCV:
        return "RISC-V";
    case EM_PPC:
    case EM_PPC64:
        return "PowerPC";
    case EM_S390:
        return "IBM Z";
    default:
        return "non-x86";
    }
}

static bool check_machine(const ElfImage *image, const GElf_Ehdr *header, GError **error)
{
    bool is_64_bit = header->e_ident[EI_CLASS] == ELFCLASS64;
    if (is_64_bit && header->e_machine == EM_X86_64 && header->e_ident[EI_DATA] == ELFDATA2LSB)
        return true;
    g_set_error(error, BINARY_ERROR, BINARY_ERROR_UNSUPPORTED,
                "%s is %d-bit %s code, and only x86-64 can be analysed; build it for x86-64",
                image->path, is_64_bit ? 64 : 32, machine_name(header->e_machine));
    return false;
}

static bool read_segments(ElfImage *image, Elf *elf, const GElf_Ehdr *header)
{
    if (header->e_phnum == 0)
        return true;
    size_t count;
    if (elf_getphdrnum(elf, &count) != 0 || count < header->e_phnum)
        return false;
    image->segments = g_new0(Elf64_Phdr, count);
    image->segment_count = count;
    for (size_t index = 0; index < count; index++)
        if (!gelf_getphdr(elf, (int)index, &image->segments[index]))
            return false;
    return true;
}

/* A program runs without its section table, so a damaged one is no reason to refuse it. */
static void read_sections(ElfImage *image, Elf *elf)
{
    size_t count;
    size_t names_index;
    if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0 ||
        names_index >= count)
        return;
    image->sections = g_new0(ElfSection, count);
    image->section_count = count;
    for (size_t index = 0; index < count; index++) {
        ElfSection *section = &image->sections[index];
        if (gelf_getshdr(elf_getscn(elf, index), &section->header) &&
            section->header.sh_type != SHT_NOBITS)
            section->stored = file_range(image, section->header.sh_offset, section->header.sh_size);
    }
    for (size_t index = 0; index < count; index++) {
        Cursor names = image->sections[names_index].stored;
        cursor_take(&names, image->sections[index].header.sh_name);
        image->sections[index].name = cursor_string(&names);
    }
}

char *binary_build_id_text(const uint8_t *id, size_t size)
{
    GString *text = g_string_new(NULL);
    for (size_t index = 0; index < size; index++)
        g_string_append_printf(text, "%02x", id[index]);
    return g_string_free(text, FALSE);
}

static char *build_id_in_notes(Cursor notes)
{
    while (notes.left > 0) {
        uint64_t name_size = cursor_unsigned(&notes, 4);
        uint64_t size = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        Cursor name = cursor_take(&notes, (name_size + 3) / 4 * 4);
        Cursor contents = cursor_take(&notes, size);
        if (type == NT_GNU_BUILD_ID && contents.left > 1 &&
            g_str_equal(cursor_string(&name), "GNU"))
            return binary_build_id_text(contents.next, contents.left);
        cursor_take(&notes, -size % 4);
    }
    return NULL;
}

static char *read_build_id(const ElfImage *image)
{
    char *id =
        build_id_in_notes(elf_section_contents(elf_image_section(image, ".note.gnu.build-id")));
    for (size_t index = 0; !id && index < image->segment_count; index++) {
        const Elf64_Phdr *segment = &image->segments[index];
        if (segment->p_type == PT_NOTE)
            id = build_id_in_notes(file_range(image, segment->p_offset, segment->p_filesz));
    }
    return id;
}

static bool read_headers(ElfImage *image, Elf *elf, GError **error)
{
    GElf_Ehdr header;
    if (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header)) {
        g_set_error(error, BINARY_ERROR, BINARY_ERROR_NOT_ELF,
                    "%s is not an ELF program or library; name the compiled program itself",
                    image->path);
        return false;
    }
    if (!check_machine(image, &header, error))
        return false;
    if (!read_segments(image, elf, &header)) {
        g_set_error(error, BINARY_ERROR, BINARY_ERROR_DAMAGED,
                    "%s has damaged ELF headers; rebuild or reinstall it", image->path);
        return false;
    }
    image->type = header.e_type;
    read_sections(image, elf);
    image->build_id = read_build_id(image);
    return true;
}

static void *start_libelf(void *unused)
{
    elf_version(EV_CURRENT);
    return unused;
}

ElfImage *elf_image_new(GBytes *bytes, const char *path, GError **error)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_libelf, NULL);

    g_autoptr(ElfImage) image = g_atomic_rc_box_new0(ElfImage);
    image->path = g_strdup(path);
    image->bytes = bytes;
    Elf *elf = elf_memory((char *)g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    bool is_read = read_headers(image, elf, error);
    elf_end(elf);
    return is_read ? g_steal_pointer(&image) : NULL;
}

ElfImage *elf_image_map(int descriptor, const char *path, GError **error)
{
    struct stat status;
    GBytes *bytes = NULL;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            errno = EISDIR;
        else
            bytes = file_view_map(descriptor, (size_t)status.st_size);
    }
    if (!bytes) {
        g_set_error(error, BINARY_ERROR, BINARY_ERROR_UNREADABLE, "cannot read %s: %s", path,
                    g_strerror(errno));
        return NULL;
    }
    return elf_image_new(bytes, path, error);
}

static void clear_image(void *data)
{
    ElfImage *image = data;
    for (size_t index = 0; index < image->section_count; index++)
        g_bytes_unref(image->sections[index].inflated.retval);
    g_free(image->sections);
    g_free(image->segments);
    g_free(image->build_id);
    g_free(image->path);
    g_bytes_unref(image->bytes);
}

ElfImage *elf_image_ref(ElfImage *image)
{
    return image ? g_atomic_rc_box_acquire(image) : NULL;
}

void elf_image_unref(ElfImage *image)
{
    if (image)
        g_atomic_rc_box_release_full(image, clear_image);
}

int elf_open_in_root(int root, const char *path)
{
    /* Paths come from the files we read, so one may name a FIFO or a terminal. */
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    if (root < 0)
        return open(path, flags);
    /* A container's absolute symbolic links point into the container. */
    struct open_how how = {.flags = (uint64_t)flags, .resolve = RESOLVE_IN_ROOT};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

ElfSection *elf_image_section(const ElfImage *image, const char *name)
{
    for (size_t index = 0; index < image->section_count; index++) {
        ElfSection *section = &image->sections[index];
        if (section->stored.left > 0 && g_str_equal(section->name, name))
            return section;
    }
    return NULL;
}

ElfSection *elf_image_dwarf_section(const ElfImage *image, const char *name)
{
    g_autofree char *compressed_name = g_strconcat(".z", name + 1, NULL);
    ElfSection *section = elf_image_section(image, name);
    return section ? section : elf_image_section(image, compressed_name);
}

bool elf_image_has_dwarf(const ElfImage *image)
{
    return elf_image_dwarf_section(image, ".debug_info") != NULL;
}

const Elf64_Phdr *elf_image_segment(const ElfImage *image, unsigned type)
{
    for (size_t index = 0; index < image->segment_count; index++)
        if (image->segments[index].p_type == type)
            return &image->segments[index];
    return NULL;
}

Cursor elf_image_bytes_at(const ElfImage *image, uint64_t address)
{
    for (size_t index = 0; index < image->segment_count; index++) {
        const Elf64_Phdr *segment = &image->segments[index];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
            Cursor bytes = file_range(image, segment->p_offset, segment->p_filesz);
            cursor_take(&bytes, address - segment->p_vaddr);
            return bytes;
        }
    }
    return (Cursor){.failed = true};
}

static bool read_compression(const ElfSection *section, Compression *compression)
{
    Cursor bytes = section->stored;
    if (section->header.sh_flags & SHF_COMPRESSED) {
        compression->format = (unsigned)cursor_unsigned(&bytes, 4);
        cursor_take(&bytes, sizeof(Elf64_Word));
        compression->size = cursor_unsigned(&bytes, 8);
        cursor_take(&bytes, sizeof(Elf64_Xword));
    } else if (g_str_has_prefix(section->name, ".zdebug_")) {
        cursor_take(&bytes, strlen("ZLIB"));
        compression->format = ELFCOMPRESS_ZLIB;
        compression->size = GUINT64_FROM_BE(cursor_unsigned(&bytes, 8));
    } else {
        return false;
    }
    compression->packed = bytes;
    return true;
}

static void *inflate_section(void *compression)
{
    return compression_unpack(compression);
}

uint64_t elf_section_size(const ElfSection *section)
{
    Compression compression;
    if (!section)
        return 0;
    return read_compression(section, &compression) ? compression.size : section->stored.left;
}

Cursor elf_section_contents(ElfSection *section)
{
    Compression compression;
    if (!section)
        return cursor_over(NULL, 0);
    if (!read_compression(section, &compression))
        return section->stored;
    GBytes *bytes = g_once(&section->inflated, inflate_section, &compression);
    return bytes ? cursor_over(g_bytes_get_data(bytes, NULL), compression.size)
                 : (Cursor){.failed = true};
}

void elf_image_forget_pages(const ElfImage *image)
{
    file_view_forget_pages(g_bytes_get_data(image->bytes, NULL));
    for (size_t index = 0; index < image->section_count; index++) {
        const GOnce *inflated = &image->sections[index].inflated;
        if (g_atomic_int_get(&inflated->status) == G_ONCE_STATUS_READY && inflated->retval)
            file_view_forget_pages(g_bytes_get_data(inflated->retval, NULL));
    }
}

bool symbol_read(const ElfImage *image, const ElfSection *table, size_t index, Elf64_Sym *symbol,
                 const char **name)
{
    if (!table || index >= table->stored.left / sizeof *symbol ||
        table->header.sh_link >= image->section_count)
        return false;
    memcpy(symbol, table->stored.next + index * sizeof *symbol, sizeof *symbol);
    Cursor names = image->sections[table->header.sh_link].stored;
    *name = symbol->st_name < names.left ? (const char *)names.next + symbol->st_name : "";
    return true;
}

/* Of `malloc`, `__libc_malloc` and `__GI___libc_malloc`, programmers know the first. Exported
 * names come first in the array, and win a tie, except to a stem as `sin` is of `sinf64`. */
bool symbol_is_plainer_name(const char *name, const char *other)
{
    return name && (!other || strspn(name, "_") < strspn(other, "_") ||
                    (g_str_has_prefix(other, name) && strlen(name) < strlen(other)));
}

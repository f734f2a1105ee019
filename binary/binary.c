/* Opens and closes a Binary, and answers questions about its segments. */
#include "binary/binary.h"
#include "binary/internal.h"

#include <fcntl.h>
#include <unistd.h>

static GMutex runner_lock;

static bool check_runnable(const ElfImage *image, GError **error)
{
    if (image->type != ET_EXEC && image->type != ET_DYN) {
        g_set_error(error, BINARY_ERROR, BINARY_ERROR_UNSUPPORTED,
                    "%s is an object or core file; name a linked program or shared library",
                    image->path);
        return false;
    }
    size_t size = g_bytes_get_size(image->bytes);
    for (size_t index = 0; index < image->segment_count; index++) {
        const Elf64_Phdr *segment = &image->segments[index];
        if (segment->p_type == PT_LOAD && segment->p_filesz > 0 &&
            (segment->p_offset > size || segment->p_filesz > size - segment->p_offset)) {
            g_set_error(error, BINARY_ERROR, BINARY_ERROR_DAMAGED,
                        "%s is truncated at byte %zu; rebuild or reinstall it", image->path, size);
            return false;
        }
    }
    return true;
}

static Binary *binary_new(void)
{
    Binary *binary = g_new0(Binary, 1);
    binary->descriptor = -1;
    binary->root = -1;
    return binary;
}

/* Takes over both descriptors. */
static Binary *open_file(int descriptor, int root, const char *path, GError **error)
{
    ElfImage *image = elf_image_map(descriptor, path, error);
    g_autoptr(Binary) binary = binary_new();
    binary->image = image;
    binary->descriptor = descriptor;
    binary->root = root;
    if (!image || !check_runnable(image, error))
        return NULL;
    fstat(descriptor, &binary->status_when_opened);
    return g_steal_pointer(&binary);
}

Binary *binary_open(const char *path, GError **error)
{
    return open_file(elf_open_in_root(-1, path), -1, path, error);
}

Binary *binary_open_descriptor(int descriptor, const char *root, const char *path, GError **error)
{
    int directory = root ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return open_file(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), directory, path, error);
}

Binary *binary_open_through(FileOpener opener, const char *path, GError **error)
{
    Binary *binary = open_file(opener.open(path, opener.data), -1, path, error);
    if (binary) {
        close(binary->descriptor);
        binary->descriptor = -1;
        binary->opener = opener;
    }
    return binary;
}

Binary *binary_open_memory(const void *bytes, size_t size, const char *name, GError **error)
{
    g_autoptr(Binary) binary = binary_new();
    GBytes *copy = g_string_free_to_bytes(g_string_new_len(bytes, (gssize)size));
    binary->image = elf_image_new(copy, name, error);
    return binary->image && check_runnable(binary->image, error) ? g_steal_pointer(&binary) : NULL;
}

void binary_close(Binary *binary)
{
    if (!binary)
        return;
    if (binary->free_debug)
        binary->free_debug(binary->debug.retval);
    frame_cache_free(binary->frames.retval);
    linkage_free(binary->linkage.retval);
    symbol_table_free(binary->symbols.retval);
    elf_image_unref(binary->local_debug_file.retval);
    elf_image_unref(binary->image);
    g_free(binary->digest.retval);
    if (binary->descriptor >= 0)
        close(binary->descriptor);
    if (binary->root >= 0)
        close(binary->root);
    g_free(binary);
}

bool binary_was_overwritten(const Binary *binary)
{
    const struct stat *then = &binary->status_when_opened;
    struct stat now;
    return fstat(binary->descriptor, &now) == 0 &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

void binary_add_owner(Binary *binary, Owner owner)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&runner_lock);
    binary->runner = owner_meet(binary->runner, owner);
}

Owner binary_owner(const Binary *binary)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&runner_lock);
    return binary->runner.is_known ? binary->runner
                                   : owner_from_user(binary->status_when_opened.st_uid);
}

char *binary_read_source(const Binary *binary, const char *path, size_t largest,
                         struct stat *status)
{
    return binary->opener.open ? NULL
                               : owner_read_text(binary_owner(binary), path, largest, status);
}

const char *binary_path(const Binary *binary)
{
    return binary->image->path;
}

static void *compute_digest(void *bytes)
{
    return g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, bytes);
}

const char *binary_build_id(Binary *binary)
{
    ElfImage *image = binary->image;
    return image->build_id ? image->build_id
                           : g_once(&binary->digest, compute_digest, image->bytes);
}

bool binary_is_fixed_address(const Binary *binary)
{
    return binary->image->type == ET_EXEC;
}

bool binary_address_of_code_mapping(const Binary *binary, uint64_t file_offset, uint64_t length,
                                    uint64_t *address)
{
    for (size_t index = 0; index < binary->image->segment_count; index++) {
        const Elf64_Phdr *segment = &binary->image->segments[index];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            (file_offset - segment->p_offset < segment->p_filesz ||
             segment->p_offset - file_offset < length)) {
            *address = segment->p_vaddr + (file_offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

const uint8_t *binary_bytes(const Binary *binary, uint64_t address, size_t *available)
{
    Cursor bytes = elf_image_bytes_at(binary->image, address);
    *available = bytes.left;
    return bytes.left > 0 ? bytes.next : NULL;
}

static const Elf64_Phdr *segment_at(const Binary *binary, unsigned type, uint64_t address)
{
    for (size_t index = 0; index < binary->image->segment_count; index++) {
        const Elf64_Phdr *segment = &binary->image->segments[index];
        if (segment->p_type == type && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool binary_contains(const Binary *binary, uint64_t address)
{
    return segment_at(binary, PT_LOAD, address) != NULL;
}

uint64_t binary_thread_local_size(const Binary *binary)
{
    const Elf64_Phdr *segment = elf_image_segment(binary->image, PT_TLS);
    return segment ? segment->p_memsz + -segment->p_memsz % MAX(segment->p_align, 1) : 0;
}

bool binary_is_constant(const Binary *binary, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(binary, PT_LOAD, address);
    return segment && !(segment->p_flags & PF_W);
}

bool binary_is_read_only(const Binary *binary, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(binary, PT_LOAD, address);
    return segment && (!(segment->p_flags & PF_W) || segment_at(binary, PT_GNU_RELRO, address));
}

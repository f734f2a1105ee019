/* Finds the very file behind each mapping. A path is only a hint: the file may be in a container,
 * or have been deleted or rebuilt, so each candidate is checked against what the kernel said. */
#include "sampler/unwind/image_cache.h"

#include "binary/elf_image.h"
#include "common/seconds.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

static const char DELETED_SUFFIX[] = " (deleted)";

struct ImageCache {
    bool is_live;
    FileOpener opener;
    GHashTable *images; /* a file's identity -> Image */
    GHashTable *builds; /* a build id and size -> OpenedBuild; only with an opener */
};

/* A Binary, and the way to its debug files. */
typedef struct {
    Binary *binary;
    FileOpener opener;
    char *root;
    int descriptor; /* of the binary itself, until that is opened */
} OpenedBuild;

static void opened_build_free(void *data)
{
    OpenedBuild *build = data;
    binary_close(build->binary);
    g_free(build->root);
    g_free(build);
}

static void image_free(void *data)
{
    Image *image = data;
    if (image->binary && !image->is_shared)
        binary_close(image->binary);
    g_free(image);
}

ImageCache *image_cache_new(bool is_live, FileOpener opener)
{
    ImageCache *cache = g_new(ImageCache, 1);
    cache->is_live = is_live;
    cache->opener = opener;
    cache->builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, opened_build_free);
    cache->images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, image_free);
    return cache;
}

void image_cache_free(ImageCache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->images);
    g_hash_table_unref(cache->builds);
    g_free(cache);
}

static Image *add_image(ImageCache *cache, const char *identity, const char *path)
{
    Image *image = g_new0(Image, 1);
    image->path = g_intern_string(path);
    g_hash_table_insert(cache->images, g_strdup(identity), image);
    return image;
}

static const Image *missing_image(ImageCache *cache, const char *path)
{
    Image *image = g_hash_table_lookup(cache->images, path);
    if (image)
        return image;
    image = add_image(cache, path, path);
    g_autofree char *problem =
        g_strdup_printf("%s is missing, unreadable or no longer the file that ran", path);
    image->problem = g_intern_string(problem);
    return image;
}

/* Every 64-bit process on this kernel has the same vDSO as we do. */
static const Image *vdso_image(ImageCache *cache, const char *name)
{
    Image *image = g_hash_table_lookup(cache->images, name);
    if (image)
        return image;
    image = add_image(cache, name, name);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (header && cache->is_live) {
        size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
        image->binary = binary_open_memory(header, size, name, NULL);
    }
    return image;
}

/* Devices are not compared: overlayfs and btrfs give stat() another than the mapping's. */
static bool is_mapped_file(const struct stat *status, const Event *event)
{
    double age = (double)g_get_real_time() * 1e-6 - timespec_seconds(status->st_mtim);
    bool is_newer = age >= 0 && age < (double)(event_clock_ns() - event->time_ns) * 1e-9;
    return !is_newer && (event->mapping.inode == 0 || status->st_ino == event->mapping.inode);
}

/* A recording may be old, or another machine's. With no build id to go by, only the very file that
 * it names will do, and only if it has not changed since. */
static bool may_be_recorded_file(const struct stat *status, const MappingEvent *mapping)
{
    return mapping->build_id_size > 0 ||
           ((mapping->inode == 0 || status->st_ino == mapping->inode) &&
            (mapping->recorded_time == 0 ||
             timespec_seconds(status->st_mtim) <= mapping->recorded_time));
}

static bool has_build_id(Binary *binary, const MappingEvent *mapping)
{
    g_autofree char *wanted = binary_build_id_text(mapping->build_id, mapping->build_id_size);
    /* perf pads a short id with zeros. */
    return !*wanted || g_str_has_prefix(wanted, binary_build_id(binary));
}

static int open_for_build(const char *path, void *data)
{
    OpenedBuild *build = data;
    int descriptor = build->descriptor;
    build->descriptor = -1;
    g_autofree char *rooted = g_strconcat(build->root, path, NULL);
    if (descriptor < 0 && rooted)
        descriptor = build->opener.open(rooted, build->opener.data);
    return descriptor >= 0 ? descriptor : build->opener.open(path, build->opener.data);
}

/* Each container has its own copy of a file, and none needs analysing again. */
static Binary *open_shared(ImageCache *cache, int fd, const char *root, const char *path,
                           off_t size, GError **error)
{
    OpenedBuild *build = g_new(OpenedBuild, 1);
    *build = (OpenedBuild){NULL, cache->opener, g_strdup(root), dup(fd)};
    build->binary =
        binary_open_through((FileOpener){.open = open_for_build, .data = build}, path, error);
    g_autofree char *key =
        build->binary ? g_strdup_printf("%s %jd", binary_build_id(build->binary), (intmax_t)size)
                      : NULL;
    const OpenedBuild *known = key ? g_hash_table_lookup(cache->builds, key) : NULL;
    if (!key || (known && !binary_was_overwritten(known->binary))) {
        opened_build_free(build);
        return known ? known->binary : NULL;
    }
    g_hash_table_insert(
        cache->builds, known ? g_strdup_printf("%p", (void *)build) : g_steal_pointer(&key), build);
    return build->binary;
}

static const Image *image_of_descriptor(ImageCache *cache, int fd, const char *root,
                                        const char *path, const Event *event)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(cache->is_live ? is_mapped_file(&status, event)
                         : may_be_recorded_file(&status, &event->mapping)))
        return NULL;
    g_autofree char *identity =
        g_strdup_printf("%ju %ju %jd %.6f", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                        (intmax_t)status.st_size, timespec_seconds(status.st_mtim));
    Image *image = g_hash_table_lookup(cache->images, identity);
    if (!image) {
        g_autoptr(GError) error = NULL;
        image = add_image(cache, identity, path);
        image->is_shared = cache->opener.open;
        image->binary = image->is_shared
                            ? open_shared(cache, fd, root, path, status.st_size, &error)
                            : binary_open_descriptor(fd, root, path, &error);
        image->device = status.st_dev;
        image->inode = status.st_ino;
        image->problem = error ? g_intern_string(error->message) : NULL;
        image->modified_time = timespec_seconds(status.st_mtim);
    }
    return !image->binary || has_build_id(image->binary, &event->mapping) ? image : NULL;
}

static const Image *try_file(ImageCache *cache, const char *candidate, const char *root,
                             const char *path, const Event *event)
{
    int fd = cache->opener.open ? cache->opener.open(candidate, cache->opener.data)
                                : open(candidate, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;
    const Image *image = image_of_descriptor(cache, fd, root, path, event);
    close(fd);
    return image;
}

static const Image *find_live_file(ImageCache *cache, const char *path, const Event *event)
{
    const MappingEvent *mapping = &event->mapping;
    g_autofree char *root = g_strdup_printf("/proc/%d/root", event->tid);
    g_autofree char *rooted = g_build_filename(root, path, NULL);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", event->tid);
    g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, event->tid,
                                              mapping->start, mapping->start + mapping->length);
    const Image *image = try_file(cache, rooted, root, path, event);
    if (!image)
        image = try_file(cache, path, NULL, path, event);
    if (!image && mapping->inode != 0)
        image = try_file(cache, executable, root, path, event);
    return image ? image : try_file(cache, mapped, root, path, event);
}

/* perf keeps a copy of each file that it saw samples in, under its build id. */
static const Image *find_recorded_file(ImageCache *cache, const char *path, const Event *event)
{
    const MappingEvent *mapping = &event->mapping;
    const Image *image = path[0] == '/' ? try_file(cache, path, NULL, path, event) : NULL;
    if (image || mapping->build_id_size == 0)
        return image;
    g_autofree char *id = binary_build_id_text(mapping->build_id, mapping->build_id_size);
    g_autofree char *copy = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", g_get_home_dir(), id,
                                            id + 2, path[0] == '/' ? "elf" : "vdso");
    return try_file(cache, copy, NULL, path, event);
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/anon_hugepage", "/dev/zero", "/SYSV"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]))
            return true;
    }
    return path[0] != '/';
}

static Owner find_owner(const FileOpener *opener, pid_t pid)
{
    return opener->owner_of ? opener->owner_of(pid, opener->data) : owner_of_process(pid);
}

const Image *image_cache_get(ImageCache *cache, const Event *event)
{
    g_autofree char *path = g_strdup(event->mapping.path);
    if (g_str_has_suffix(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    if (g_str_equal(path, "[vdso]")) {
        const Image *copy = cache->is_live ? NULL : find_recorded_file(cache, path, event);
        return copy ? copy : vdso_image(cache, path);
    }
    if (is_anonymous(path))
        return NULL;
    const Image *image = cache->is_live ? find_live_file(cache, path, event)
                                        : find_recorded_file(cache, path, event);
    /* JIT compilers keep their code in memfds, but whole programs can be run from one too. */
    if (g_str_has_prefix(path, "/memfd:") && !(image && image->binary))
        return NULL;
    if (image && image->binary && cache->is_live)
        binary_add_owner(image->binary, find_owner(&cache->opener, event->pid));
    return image ? image : missing_image(cache, path);
}

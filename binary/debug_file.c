/* Finds separate debug files in the places where gdb looks for them. */
#include "binary/debug_file.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* How to recognise the right file: by build id where there is one, else by checksum. */
typedef struct {
    const char *build_id;
    uint32_t checksum;
} Identity;

char *debug_path_join(const char *directory, const char *name)
{
    return g_build_filename(g_path_is_absolute(name) || !directory ? "" : directory, name, NULL);
}

static ElfImage *map_and_close(int descriptor, const char *path)
{
    if (descriptor < 0)
        return NULL;
    ElfImage *image = elf_image_map(descriptor, path, NULL);
    close(descriptor);
    return image;
}

static bool has_identity(const ElfImage *image, const Identity *identity)
{
    if (identity->build_id)
        return g_strcmp0(image->build_id, identity->build_id) == 0;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(image->bytes, &size);
    return libdeflate_crc32(0, bytes, size) == identity->checksum;
}

/* A debuglink may bear the binary's own name, and so lead back to the stripped file. */
static bool adds_to(const ElfImage *image, const Binary *binary)
{
    return elf_image_has_dwarf(image) || elf_image_section(image, ".debug_str") ||
           (elf_image_section(image, ".symtab") && !elf_image_section(binary->image, ".symtab"));
}

static ElfImage *open_matching(const Binary *binary, const char *path, const Identity *identity)
{
    const FileOpener *opener = &binary->opener;
    const int roots[] = {binary->root, -1};
    for (size_t index = binary->root < 0; index < G_N_ELEMENTS(roots); index++) {
        int descriptor =
            opener->open ? opener->open(path, opener->data) : elf_open_in_root(roots[index], path);
        ElfImage *image = map_and_close(descriptor, path);
        if (image && (!identity || (adds_to(image, binary) && has_identity(image, identity))))
            return image;
        elf_image_unref(image);
    }
    return NULL;
}

ElfImage *debug_file_open(const Binary *binary, const char *path)
{
    return open_matching(binary, path, NULL);
}

static ElfImage *open_by_build_id(const Binary *binary, const char *build_id)
{
    if (!build_id || strlen(build_id) < 2)
        return NULL;
    g_autofree char *path =
        g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    return open_matching(binary, path, &(Identity){.build_id = build_id});
}

/* Links are relative to where a file really is. */
static char *real_directory(const Binary *binary, const char *path)
{
    g_autofree char *real = binary->root < 0 && !binary->opener.open ? realpath(path, NULL) : NULL;
    return g_path_get_dirname(real ? real : path);
}

static ElfImage *open_by_debuglink(const Binary *binary)
{
    Cursor link = elf_section_contents(elf_image_section(binary->image, ".gnu_debuglink"));
    const char *name = cursor_string(&link);
    cursor_take(&link, -(strlen(name) + 1) % 4);
    Identity identity = {binary->image->build_id, (uint32_t)cursor_unsigned(&link, 4)};
    if (link.failed)
        return NULL;

    static const char *const places[][2] = {{"", ""}, {"", ".debug"}, {DEBUG_DIRECTORY, ""}};
    g_autofree char *directory = real_directory(binary, binary->image->path);
    ElfImage *image = NULL;
    for (size_t index = 0; !image && index < G_N_ELEMENTS(places); index++) {
        g_autofree char *path =
            g_build_filename(places[index][0], directory, places[index][1], name, NULL);
        image = open_matching(binary, path, &identity);
    }
    return image;
}

static void *find_local(void *data)
{
    const Binary *binary = data;
    ElfImage *image = open_by_build_id(binary, binary->image->build_id);
    return image ? image : open_by_debuglink(binary);
}

ElfImage *debug_file_local(Binary *binary)
{
    return g_once(&binary->local_debug_file, find_local, binary);
}

/* libdebuginfod is loaded only here: with libcurl behind it, it would slow every command's start.
 */
#define DEBUGINFOD_FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

static int fetch_from_servers(const char *build_id, char **path)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
    debuginfod_client *client = library ? DEBUGINFOD_FUNCTION(library, debuginfod_begin)() : NULL;
    if (!client)
        return -1;
    int descriptor = DEBUGINFOD_FUNCTION(library, debuginfod_find_debuginfo)(
        client, (const unsigned char *)build_id, 0, path);
    DEBUGINFOD_FUNCTION(library, debuginfod_end)(client);
    return descriptor;
}

ElfImage *debug_file_download(const Binary *binary, const char *build_id)
{
    const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!build_id || !servers || !*servers || binary->opener.open)
        return NULL;
    g_autofree char *path = NULL;
    int descriptor = fetch_from_servers(build_id, &path);
    g_autoptr(ElfImage) image = map_and_close(descriptor, path);
    return image && g_strcmp0(image->build_id, build_id) == 0 ? g_steal_pointer(&image) : NULL;
}

ElfImage *debug_file_shared(const Binary *binary, const ElfImage *debug)
{
    Cursor link = elf_section_contents(elf_image_section(debug, ".gnu_debugaltlink"));
    const char *name = cursor_string(&link);
    if (link.failed)
        return NULL;
    g_autofree char *build_id = binary_build_id_text(link.next, link.left);
    g_autofree char *directory = real_directory(binary, debug->path);
    g_autofree char *path = debug_path_join(directory, name);
    ElfImage *image = open_matching(binary, path, &(Identity){.build_id = build_id});
    if (!image)
        image = open_by_build_id(binary, build_id);
    return image ? image : debug_file_download(binary, build_id);
}

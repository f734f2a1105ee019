/* Serves libdwarf its sections from our own mapping. Left to itself it would copy each one whole,
 * open files by name, and fail on zstd. */
#include "binary/dwarf/reader/dwarf_file.h"

static ElfSection *section_at(const DwarfFile *file, size_t index)
{
    return g_ptr_array_index(file->sections, index);
}

/* A section is handed over decompressed, so it must lose the name that says otherwise. */
static const char *section_name(const DwarfFile *file, size_t index)
{
    if (index == 0)
        return "";
    g_autofree char *name = g_strconcat(".", strchr(section_at(file, index)->name, 'd'), NULL);
    return g_string_chunk_insert_const(file->section_names, name);
}

static Dwarf_Small get_offset_size(void *file G_GNUC_UNUSED)
{
    return 4;
}

static Dwarf_Small get_pointer_size(void *file G_GNUC_UNUSED)
{
    return 8;
}

static Dwarf_Unsigned get_section_count(void *file)
{
    return ((DwarfFile *)file)->sections->len;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned SectionIndex;
#else
typedef Dwarf_Half SectionIndex;
#endif

static int load_section(void *file, SectionIndex index, Dwarf_Small **bytes, int *error)
{
    Cursor contents = elf_section_contents(section_at(file, index));
    *bytes = (Dwarf_Small *)contents.next;
    *error = contents.failed ? DW_DLE_ZLIB_DATA_ERROR : DW_DLE_NE;
    return contents.failed ? DW_DLV_ERROR : DW_DLV_OK;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a Access;

static int get_section_info(void *file, SectionIndex index, Dwarf_Obj_Access_Section_a *section,
                            int *error)
{
    *section = (Dwarf_Obj_Access_Section_a){.as_name = section_name(file, index),
                                            .as_size = elf_section_size(section_at(file, index))};
    *error = DW_DLE_NE;
    return DW_DLV_OK;
}

static Dwarf_Small get_byte_order(void *file G_GNUC_UNUSED)
{
    return DW_END_little;
}

/* libdwarf checks sizes against this, so it counts the sections as decompressed. */
static Dwarf_Unsigned get_file_size(void *data)
{
    const DwarfFile *file = data;
    Dwarf_Unsigned size = g_bytes_get_size(file->image->bytes);
    for (unsigned index = 0; index < file->sections->len; index++)
        size += elf_section_size(section_at(file, index));
    return size;
}

static const Dwarf_Obj_Access_Methods_a access_methods = {
    .om_get_section_info = get_section_info,
    .om_get_byte_order = get_byte_order,
    .om_get_length_size = get_offset_size,
    .om_get_pointer_size = get_pointer_size,
    .om_get_filesize = get_file_size,
    .om_get_section_count = get_section_count,
    .om_load_section = load_section,
};

static void finish_session(Dwarf_Debug session)
{
    dwarf_object_finish(session);
}
#else
typedef Dwarf_Obj_Access_Interface Access;

static int get_section_info(void *file, SectionIndex index, Dwarf_Obj_Access_Section *section,
                            int *error)
{
    *section = (Dwarf_Obj_Access_Section){.name = section_name(file, index),
                                          .size = elf_section_size(section_at(file, index))};
    *error = DW_DLE_NE;
    return DW_DLV_OK;
}

static Dwarf_Endianness get_byte_order(void *file G_GNUC_UNUSED)
{
    return DW_OBJECT_LSB;
}

static const Dwarf_Obj_Access_Methods access_methods = {
    .get_section_info = get_section_info,
    .get_byte_order = get_byte_order,
    .get_length_size = get_offset_size,
    .get_pointer_size = get_pointer_size,
    .get_section_count = get_section_count,
    .load_section = load_section,
};

static void finish_session(Dwarf_Debug session)
{
    dwarf_object_finish(session, NULL);
}
#endif

static void discard_error(Dwarf_Error error, Dwarf_Ptr file)
{
    dwarf_dealloc_error(((DwarfFile *)file)->session, error);
}

/* It would read through the others, such as the location lists, just to open the file. */
static bool is_for_libdwarf(const ElfSection *section)
{
    static const char *const kinds[] = {"info", "types", "abbrev",   "str",
                                        "line", "addr",  "cu_index", "tu_index"};
    const char *kind = strchr(section->name, '_');
    if (!g_str_has_prefix(section->name, ".debug_") && !g_str_has_prefix(section->name, ".zdebug_"))
        return false;
    /* It checks the index of a package against every section there. */
    if (g_str_has_suffix(section->name, ".dwo"))
        return section->stored.left > 0;
    for (size_t index = 0; index < G_N_ELEMENTS(kinds); index++)
        if (g_str_has_prefix(kind + 1, kinds[index]))
            return section->stored.left > 0;
    return false;
}

static GPtrArray *list_dwarf_sections(const ElfImage *image)
{
    GPtrArray *sections = g_ptr_array_new();
    g_ptr_array_add(sections, NULL);
    for (size_t index = 0; index < image->section_count; index++)
        if (is_for_libdwarf(&image->sections[index]))
            g_ptr_array_add(sections, &image->sections[index]);
    return sections;
}

/* Tracking every allocation makes look-ups seven times slower. We free what we are given. */
static void *stop_tracking_allocations(void *unused)
{
    dwarf_set_de_alloc_flag(0);
    return unused;
}

DwarfFile *dwarf_file_open(ElfImage *image)
{
    static GOnce configured = G_ONCE_INIT;
    g_once(&configured, stop_tracking_allocations, NULL);
    if (!image)
        return NULL;

    DwarfFile *file = g_new0(DwarfFile, 1);
    file->image = image;
    file->sections = list_dwarf_sections(image);
    file->section_names = g_string_chunk_new(256);
    file->access = g_memdup2(&(Access){file, &access_methods}, sizeof(Access));
    if (dwarf_object_init_b(file->access, discard_error, file, DW_GROUPNUMBER_ANY, &file->session,
                            dwarf_file_error(file)) == DW_DLV_OK)
        return file;
    file->session = NULL;
    dwarf_file_close(file);
    return NULL;
}

Dwarf_Error *dwarf_file_error(DwarfFile *file)
{
    if (file->last_error)
        dwarf_dealloc_error(file->session, g_steal_pointer(&file->last_error));
    return &file->last_error;
}

void dwarf_file_close(DwarfFile *file)
{
    while (file) {
        DwarfFile *shared = file->shared;
        dwarf_file_error(file);
        if (file->session)
            finish_session(file->session);
        g_ptr_array_unref(file->sections);
        g_string_chunk_free(file->section_names);
        elf_image_unref(file->image);
        elf_image_unref(file->shared_image);
        g_free(file->access);
        g_free(file);
        file = shared;
    }
}

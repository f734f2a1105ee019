/* Writes pprof's profile.proto. Each region is a location, with id one more than its own. */
#include "profile/export.h"

#include <libdeflate.h>
#include <math.h>

/* The field numbers of each message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_COMMENT = 13,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_START_LINE = 5 };

typedef struct {
    GString *out;
    GHashTable *strings;   /* text -> its index */
    GHashTable *functions; /* name, file and line -> id */
    GHashTable *mappings;  /* interned build id -> id */
} Writer;

static void put_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void put_number(GString *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3);
    put_varint(out, value);
}

/* Frees `contents`, which is a string, a message or a packed list. */
static void put_nested(GString *out, unsigned field, GString *contents)
{
    const unsigned length_delimited = 2;
    put_varint(out, field << 3 | length_delimited);
    put_varint(out, contents->len);
    g_string_append_len(out, contents->str, (gssize)contents->len);
    g_string_free(contents, TRUE);
}

static uint64_t nanoseconds(double seconds)
{
    return seconds > 0 ? (uint64_t)llround(seconds * 1e9) : 0;
}

static uint64_t string_index(Writer *writer, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    void *index;
    if (!g_hash_table_lookup_extended(writer->strings, valid, NULL, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(writer->strings));
        put_nested(writer->out, PROFILE_STRING, g_string_new(valid));
        g_hash_table_insert(writer->strings, g_steal_pointer(&valid), index);
    }
    return GPOINTER_TO_UINT(index);
}

static void put_value_type(Writer *writer, unsigned field, const char *name, const char *unit)
{
    GString *type = g_string_new(NULL);
    put_number(type, VALUE_TYPE_NAME, string_index(writer, name));
    put_number(type, VALUE_TYPE_UNIT, string_index(writer, unit));
    put_nested(writer->out, field, type);
}

static void put_mapping(Writer *writer, const Build *build)
{
    unsigned id = g_hash_table_size(writer->mappings) + 1;
    g_hash_table_insert(writer->mappings, (char *)build->id, GUINT_TO_POINTER(id));
    GString *mapping = g_string_new(NULL);
    put_number(mapping, MAPPING_ID, id);
    put_number(mapping, MAPPING_LIMIT, INT64_MAX);
    put_number(mapping, MAPPING_FILE, string_index(writer, build->path));
    put_number(mapping, MAPPING_BUILD_ID, string_index(writer, build->id));
    /* Claiming functions, files, lines and inlined frames stops pprof from replacing ours. */
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(mapping, field, true);
    put_nested(writer->out, PROFILE_MAPPING, mapping);
}

/* pprof takes the first mapping for the program itself. */
static void put_mappings(Writer *writer, const Profile *profile)
{
    for (int pass = 0; pass < 2; pass++) {
        for (guint index = 0; index < profile->builds->len; index++) {
            const Build *build = &g_array_index(profile->builds, Build, index);
            if ((g_strcmp0(build->path, profile->run.executable) == 0) == (pass == 0))
                put_mapping(writer, build);
        }
    }
}

static uint64_t function_id(Writer *writer, const Region *region)
{
    g_autofree char *name = export_frame_name(region);
    GString *function = g_string_new(NULL);
    put_number(function, FUNCTION_NAME, string_index(writer, name));
    put_number(function, FUNCTION_FILE, string_index(writer, region->site.file));
    put_number(function, FUNCTION_START_LINE, (uint64_t)region->site.line);

    g_autoptr(GBytes) key = g_bytes_new(function->str, function->len);
    unsigned id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->functions, key));
    if (id > 0) {
        g_string_free(function, TRUE);
        return id;
    }
    id = g_hash_table_size(writer->functions) + 1;
    g_hash_table_insert(writer->functions, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    put_number(function, FUNCTION_ID, id);
    put_nested(writer->out, PROFILE_FUNCTION, function);
    return id;
}

static void put_location(Writer *writer, const Region *region)
{
    GString *line = g_string_new(NULL);
    put_number(line, LINE_FUNCTION, function_id(writer, region));
    put_number(line, LINE_NUMBER, (uint64_t)region->site.line);
    GString *location = g_string_new(NULL);
    put_number(location, LOCATION_ID, region->id + 1);
    put_number(location, LOCATION_MAPPING,
               GPOINTER_TO_UINT(g_hash_table_lookup(writer->mappings, region->site.build)));
    put_number(location, LOCATION_ADDRESS, region->site.address);
    put_nested(location, LOCATION_LINE, line);
    put_nested(writer->out, PROFILE_LOCATION, location);
}

static void put_sample(Writer *writer, const Region *region)
{
    GString *values = g_string_new(NULL);
    put_varint(values, region->self.samples);
    put_varint(values, nanoseconds(region->self.seconds));
    GString *stack = g_string_new(NULL);
    do {
        put_varint(stack, region->id + 1);
        region = region->parent;
    } while (region && region->parent);
    GString *sample = g_string_new(NULL);
    put_nested(sample, SAMPLE_LOCATION, stack);
    put_nested(sample, SAMPLE_VALUE, values);
    put_nested(writer->out, PROFILE_SAMPLE, sample);
}

static void put_run(Writer *writer, const Profile *profile)
{
    put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(writer, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    put_value_type(writer, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    put_number(writer->out, PROFILE_TIME, nanoseconds(profile->run.start_time));
    put_number(writer->out, PROFILE_DURATION, nanoseconds(profile->run.seconds));
    for (guint index = 0; index < profile->notes->len; index++)
        put_number(writer->out, PROFILE_COMMENT,
                   string_index(writer, g_ptr_array_index(profile->notes, index)));
}

static GBytes *gzip(const GString *data)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t room = libdeflate_gzip_compress_bound(compressor, data->len);
    void *packed = g_malloc(room);
    size_t size = libdeflate_gzip_compress(compressor, data->str, data->len, packed, room);
    libdeflate_free_compressor(compressor);
    return g_bytes_new_take(packed, size);
}

GBytes *export_pprof(const Profile *profile)
{
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) functions =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
    Writer writer = {out, strings, functions, mappings};

    string_index(&writer, ""); /* the format wants it first */
    put_run(&writer, profile);
    put_mappings(&writer, profile);
    for (guint id = 0; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        put_location(&writer, region);
        if (region->self.samples > 0 || region->self.seconds > 0)
            put_sample(&writer, region);
    }
    return gzip(out);
}

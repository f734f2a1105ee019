/* Each field is one word. A text is its number in the message, and is spelled out at its first use.
 * A list is its length and then its elements. */
#include "agent/analysis/window_bytes.h"

#include "profile/merge.h"
#include "profile/store/fields.h"

#include <math.h>
#include <string.h>

enum { MOST_NOTES = 16 };

typedef struct {
    GString *bytes;
    GHashTable *numbers; /* interned text -> its number, from 1 */
} WindowWriter;

/* After the first fault, every read gives zero. */
typedef struct {
    const char *next;
    size_t left;
    GPtrArray *texts; /* by number */
    bool is_sound;
} WindowReader;

typedef union {
    uint64_t word;
    double real;
} Word;

static void put_word(WindowWriter *writer, uint64_t word)
{
    g_string_append_len(writer->bytes, (const char *)&word, sizeof word);
}

static void put_text(WindowWriter *writer, const char *text)
{
    guint number = text ? GPOINTER_TO_UINT(g_hash_table_lookup(writer->numbers, text)) : 0;
    if (!text || number) {
        put_word(writer, number);
        return;
    }
    number = g_hash_table_size(writer->numbers) + 1;
    g_hash_table_insert(writer->numbers, (void *)text, GUINT_TO_POINTER(number));
    put_word(writer, number);
    put_word(writer, strlen(text));
    g_string_append(writer->bytes, text);
}

static void put_field(WindowWriter *writer, const Field *field, const void *place)
{
    const double *real = place;
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_NAME:
        put_text(writer, *(const char *const *)place);
        break;
    case FIELD_REAL:
        put_word(writer, (Word){.real = *real}.word);
        break;
    case FIELD_AMOUNT:
        put_word(writer, (Word){.real = isnan(*real) ? 0 : *real}.word);
        break;
    case FIELD_INT:
        put_word(writer, CLAMP(*(const int *)place, 0, field->maximum));
        break;
    case FIELD_COUNT:
        put_word(writer, *(const uint64_t *)place);
        break;
    case FIELD_FLAG:
        put_word(writer, *(const bool *)place);
        break;
    }
}

static void put_record(WindowWriter *writer, const FieldSet *fields, const void *record)
{
    for (const Field *field = fields->fields; field < fields->fields + fields->count; field++)
        put_field(writer, field, (const char *)record + field->offset);
}

static void put_records(WindowWriter *writer, const FieldSet *fields, const GArray *records)
{
    put_word(writer, records ? records->len : 0);
    for (guint i = 0; records && i < records->len; i++)
        put_record(writer, fields, records->data + i * fields->size);
}

static void put_region(WindowWriter *writer, const Region *region)
{
    put_word(writer, region->parent ? region->parent->id : 0);
    put_record(writer, &region_fields, region);
    put_record(writer, &cost_fields, region);
    put_word(writer, !finding_is_blank(&region->finding));
    if (finding_is_blank(&region->finding))
        return;
    put_record(writer, &finding_fields, &region->finding);
    for (const FindingList *list = finding_lists; list < finding_lists + FINDING_LIST_COUNT; list++)
        put_records(writer, list->element,
                    G_STRUCT_MEMBER(GArray *, &region->finding, list->offset));
}

static void put_window(WindowWriter *writer, const Profile *window)
{
    put_record(writer, &run_fields, &window->run);
    put_records(writer, &build_fields, window->builds);
    put_word(writer, window->notes->len);
    for (guint i = 0; i < window->notes->len; i++)
        put_text(writer, g_ptr_array_index(window->notes, i));
    put_word(writer, window->regions->len);
    for (guint id = 0; id < window->regions->len; id++)
        put_region(writer, profile_region_at(window, id));
}

GBytes *windows_pack(const GPtrArray *windows)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    WindowWriter writer = {g_string_new(NULL), numbers};
    put_word(&writer, windows->len);
    for (guint i = 0; i < windows->len; i++)
        put_window(&writer, g_ptr_array_index(windows, i));
    return g_string_free_to_bytes(writer.bytes);
}

static bool require(WindowReader *reader, bool holds)
{
    reader->is_sound &= holds;
    return reader->is_sound;
}

static const char *take_bytes(WindowReader *reader, uint64_t count)
{
    if (!require(reader, count <= reader->left))
        return NULL;
    reader->left -= count;
    reader->next += count;
    return reader->next - count;
}

static uint64_t take_word(WindowReader *reader, uint64_t maximum)
{
    uint64_t word = 0;
    const char *bytes = take_bytes(reader, sizeof word);
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return require(reader, word <= maximum) ? word : 0;
}

static uint64_t take_length(WindowReader *reader)
{
    return take_word(reader, reader->left);
}

static const char *take_text(WindowReader *reader)
{
    uint64_t number = take_word(reader, reader->texts->len);
    if (number < reader->texts->len)
        return g_ptr_array_index(reader->texts, number);
    uint64_t length = take_length(reader);
    const char *bytes = take_bytes(reader, length);
    g_autofree char *valid = bytes ? g_utf8_make_valid(bytes, (gssize)length) : NULL;
    g_ptr_array_add(reader->texts, (void *)g_intern_string(valid));
    return g_ptr_array_index(reader->texts, number);
}

static void take_field(WindowReader *reader, const Field *field, void *place)
{
    double *real = place;
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_NAME:
        *(const char **)place = take_text(reader);
        break;
    case FIELD_REAL:
    case FIELD_AMOUNT:
        *real = (Word){.word = take_word(reader, UINT64_MAX)}.real;
        require(reader, field->type == FIELD_REAL || (isfinite(*real) && *real >= 0));
        break;
    case FIELD_INT:
        *(int *)place = (int)take_word(reader, field->maximum);
        break;
    case FIELD_COUNT:
        *(uint64_t *)place = take_word(reader, UINT64_MAX);
        break;
    case FIELD_FLAG:
        *(bool *)place = take_word(reader, true);
        break;
    }
}

static void take_record(WindowReader *reader, const FieldSet *fields, void *record)
{
    for (const Field *field = fields->fields; field < fields->fields + fields->count; field++)
        take_field(reader, field, (char *)record + field->offset);
}

/* Makes the array where there is none and there are records. */
static void take_records(WindowReader *reader, const FieldSet *fields, GArray **records)
{
    for (uint64_t left = take_length(reader); left > 0 && reader->is_sound; left--) {
        g_autofree void *record = g_malloc0(fields->size);
        take_record(reader, fields, record);
        if (!*records)
            *records = g_array_new(FALSE, FALSE, fields->size);
        g_array_append_vals(*records, record, 1);
    }
}

static void take_finding(WindowReader *reader, Region *region)
{
    Finding finding = finding_unknown(NULL);
    take_record(reader, &finding_fields, &finding);
    for (const FindingList *list = finding_lists; list < finding_lists + FINDING_LIST_COUNT; list++)
        take_records(reader, list->element, G_STRUCT_MEMBER_P(&finding, list->offset));
    if (reader->is_sound)
        finding_merge(&region->finding, 0, &finding, 1);
    finding_clear(&finding);
}

/* `earlier` holds the regions read so far. Two may be one, where names differed only in bytes that
 * are no UTF-8. */
static void take_region(WindowReader *reader, Profile *window, GPtrArray *earlier)
{
    bool is_root = earlier->len == 0;
    uint64_t parent = take_word(reader, is_root ? 0 : earlier->len - 1);
    Region given = {0};
    take_record(reader, &region_fields, &given);
    take_record(reader, &cost_fields, &given);
    if (!require(reader, is_root || given.site.kind != REGION_ROOT))
        return;
    Region *region = is_root
                         ? window->root
                         : profile_region(window, g_ptr_array_index(earlier, parent), &given.site);
    g_ptr_array_add(earlier, region);
    cost_add(&region->self, &given.self);
    region->entries = given.entries;
    region_merge_marks(region, &given);
    if (take_word(reader, true))
        take_finding(reader, region);
}

static Profile *take_window(WindowReader *reader)
{
    Profile *window = profile_new();
    take_record(reader, &run_fields, &window->run);
    take_records(reader, &build_fields, &window->builds);
    for (uint64_t left = take_length(reader); left > 0 && reader->is_sound; left--) {
        const char *note = take_text(reader);
        if (note && window->notes->len < MOST_NOTES)
            profile_add_note(window, note);
    }
    g_autoptr(GPtrArray) earlier = g_ptr_array_new();
    for (uint64_t left = take_length(reader); left > 0 && reader->is_sound; left--)
        take_region(reader, window, earlier);
    require(reader, window->run.cgroup && window->run.event);
    profile_total(window);
    return window;
}

GPtrArray *windows_unpack(GBytes *bytes)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    g_ptr_array_add(texts, NULL);
    WindowReader reader = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), texts, true};
    g_autoptr(GPtrArray) windows = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    for (uint64_t left = take_length(&reader); left > 0 && reader.is_sound; left--)
        g_ptr_array_add(windows, take_window(&reader));
    return require(&reader, reader.left == 0) ? g_steal_pointer(&windows) : NULL;
}

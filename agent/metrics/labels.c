/* Turns records into labels and back, by the profile's table of fields. */
#include "agent/metrics/labels.h"

#include <inttypes.h>
#include <math.h>

/* The enumerations that people query by are spelled as words; NULL for any other field. */
static const char *word_for(const FieldSet *fields, const Field *field, int value)
{
    if (fields == &region_fields && field->offset == offsetof(Region, site.kind))
        return region_kind_name(value);
    if (fields == &finding_fields && field->offset == offsetof(Finding, verdict))
        return verdict_name(value);
    if (fields == &finding_fields && field->offset == offsetof(Finding, evidence))
        return evidence_name(value);
    return NULL;
}

const char *labels_get(const json_t *labels, const char *name)
{
    return json_string_value(json_object_get(labels, name));
}

void labels_set(json_t *labels, const char *name, const char *text)
{
    if (!text)
        return;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_object_set_new_nocheck(labels, name, json_string_nocheck(valid));
}

static const char *format_count(char *buffer, uint64_t count)
{
    g_snprintf(buffer, G_ASCII_DTOSTR_BUF_SIZE, "%" PRIu64, count);
    return count ? buffer : NULL;
}

static const char *format_field(const FieldSet *fields, const Field *field, const void *place,
                                char *buffer)
{
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_NAME:
        return *(const char *const *)place;
    case FIELD_REAL:
    case FIELD_AMOUNT: {
        double value = *(const double *)place;
        bool is_default = isnan(value) || (field->type == FIELD_AMOUNT && value == 0);
        return is_default ? NULL : g_ascii_dtostr(buffer, G_ASCII_DTOSTR_BUF_SIZE, value);
    }
    case FIELD_INT: {
        int value = *(const int *)place;
        const char *word = word_for(fields, field, value);
        return word ? word : format_count(buffer, CLAMP(value, 0, field->maximum));
    }
    case FIELD_COUNT:
        return format_count(buffer, *(const uint64_t *)place);
    case FIELD_FLAG:
        return format_count(buffer, *(const bool *)place);
    }
    return NULL;
}

json_t *labels_add_record(json_t *labels, const FieldSet *fields, const void *record)
{
    char buffer[G_ASCII_DTOSTR_BUF_SIZE];
    for (const Field *field = fields->fields; field < fields->fields + fields->count; field++)
        labels_set(labels, field->name,
                   format_field(fields, field, (const char *)record + field->offset, buffer));
    return labels;
}

static bool parse_count(const char *text, uint64_t maximum, uint64_t *count)
{
    *count = 0;
    return !text || g_ascii_string_to_unsigned(text, 10, 0, maximum, count, NULL);
}

static bool parse_int(const FieldSet *fields, const Field *field, const char *text, int *value)
{
    uint64_t number = 0;
    if (parse_count(text, field->maximum, &number)) {
        *value = (int)number;
        return true;
    }
    bool has_words = word_for(fields, field, field->maximum);
    for (*value = 0; has_words && *value <= field->maximum; ++*value)
        if (g_strcmp0(word_for(fields, field, *value), text) == 0)
            return true;
    *value = 0;
    return false;
}

static bool parse_real(const char *text, double absent, double *value)
{
    char *end = NULL;
    *value = text ? g_ascii_strtod(text, &end) : absent;
    return !text || (end != text && *end == '\0');
}

static bool parse_field(const FieldSet *fields, const Field *field, const char *text, void *place)
{
    double *real = place;
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_NAME:
        *(const char **)place = g_intern_string(text);
        return true;
    case FIELD_REAL:
        return parse_real(text, NAN, real);
    case FIELD_AMOUNT:
        return parse_real(text, 0, real) && isfinite(*real) && *real >= 0;
    case FIELD_INT:
        return parse_int(fields, field, text, place);
    case FIELD_COUNT:
        return parse_count(text, UINT64_MAX, place);
    case FIELD_FLAG:
        *(bool *)place = text;
        return true;
    }
    return false;
}

bool labels_read_record(const json_t *labels, const FieldSet *fields, void *record)
{
    for (const Field *field = fields->fields; field < fields->fields + fields->count; field++)
        if (!parse_field(fields, field, labels_get(labels, field->name),
                         (char *)record + field->offset))
            return false;
    return json_is_object(labels);
}

void labels_append(GString *text, const json_t *labels)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)labels, name, value)
    {
        if (!json_is_string(value))
            continue;
        g_string_append_printf(text, ",%s=\"", name);
        for (const char *next = json_string_value(value); *next; next++) {
            if (strchr("\\\"\n", *next))
                g_string_append_c(text, '\\');
            g_string_append_c(text, *next == '\n' ? 'n' : *next);
        }
        g_string_append_c(text, '"');
    }
}

static json_t *labels_of_records(const FieldSet *fields, const GArray *records)
{
    json_t *list = json_array();
    for (guint i = 0; i < records->len; i++)
        json_array_append_new(
            list, labels_add_record(json_object(), fields, records->data + i * fields->size));
    return list;
}

static bool read_records(const json_t *list, const FieldSet *fields, GArray *records)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_autofree void *record = g_malloc0(fields->size);
        if (!labels_read_record(json_array_get(list, i), fields, record))
            return false;
        g_array_append_vals(records, record, 1);
    }
    return true;
}

json_t *labels_of_finding(const Finding *finding)
{
    json_t *labels = labels_add_record(json_object(), &finding_fields, finding);
    for (const FindingList *list = finding_lists; list < finding_lists + FINDING_LIST_COUNT;
         list++) {
        const GArray *records = G_STRUCT_MEMBER(GArray *, finding, list->offset);
        if (records && records->len > 0)
            json_object_set_new(labels, list->element->name,
                                labels_of_records(list->element, records));
    }
    return labels;
}

bool labels_read_finding(const json_t *labels, Finding *finding)
{
    *finding = finding_unknown(NULL);
    for (const FindingList *list = finding_lists; list < finding_lists + FINDING_LIST_COUNT;
         list++) {
        const json_t *elements = json_object_get(labels, list->element->name);
        GArray **records = G_STRUCT_MEMBER_P(finding, list->offset);
        if (elements)
            *records = g_array_new(FALSE, FALSE, list->element->size);
        if (!read_records(elements, list->element, *records))
            return false;
    }
    return labels_read_record(labels, &finding_fields, finding);
}

uint64_t labels_digest(const char *text)
{
    g_autofree char *hex = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    hex[2 * sizeof(uint64_t)] = '\0';
    return g_ascii_strtoull(hex, NULL, 16);
}

uint64_t *labels_region_keys(const Profile *profile)
{
    uint64_t *keys = g_new0(uint64_t, profile->regions->len);
    for (guint id = 1; id < profile->regions->len; id++) {
        const Region *region = profile_region_at(profile, id);
        const Site *site = &region->site;
        g_autofree char *text =
            g_strdup_printf("%" PRIx64 " %d %" PRIx64 " %d\n%s\n%s\n%s", keys[region->parent->id],
                            site->kind, site->address, site->line, site->build ? site->build : "",
                            site->function ? site->function : "", site->file ? site->file : "");
        keys[id] = labels_digest(text);
    }
    return keys;
}

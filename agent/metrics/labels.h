/* A profile's records as labels: JSON objects that map field names to text. They pass from the
 * agent through Prometheus. */
#pragma once

#include "profile/profile.h"
#include "profile/store/fields.h"

#include <jansson.h>

/* Adds a record's fields to `labels`, and returns it. Fields that are zero or unknown are left
 * out. */
json_t *labels_add_record(json_t *labels, const FieldSet *fields, const void *record);
/* Fills in a record from labels that may come from anyone. False where one is out of range. */
bool labels_read_record(const json_t *labels, const FieldSet *fields, void *record);
/* A label's text, or NULL. */
const char *labels_get(const json_t *labels, const char *name);
/* Sets a label to text in any encoding; NULL leaves it out. */
void labels_set(json_t *labels, const char *name, const char *text);
/* Appends `,name="text"` for each label, as both the exposition format and PromQL spell it. */
void labels_append(GString *text, const json_t *labels);

/* A finding's fields, and each of its lists as an array under its element's name. */
json_t *labels_of_finding(const Finding *finding);
/* The caller clears the finding, even after a failure. */
bool labels_read_finding(const json_t *labels, Finding *finding);

/* A hash of some text that is the same on every host. */
uint64_t labels_digest(const char *text);
/* For each region by id, a digest of its site and its ancestors'. The caller frees the array. */
uint64_t *labels_region_keys(const Profile *profile);

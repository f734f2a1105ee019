/* The stored fields of each structure in a profile, so that one routine can write or read any. */
#pragma once

#include "profile/finding.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    FIELD_TEXT,   /* an interned string or NULL, which few rows hold */
    FIELD_NAME,   /* the same, but repeated so often that the store keeps each once */
    FIELD_REAL,   /* a double that may be NAN */
    FIELD_AMOUNT, /* a double that is finite and not negative */
    FIELD_INT,    /* an int or an enum, from 0 to `maximum` */
    FIELD_COUNT,  /* a uint64_t */
    FIELD_FLAG,   /* a bool */
} FieldType;

typedef struct {
    const char *name;
    size_t offset;
    FieldType type;
    int maximum;
    bool is_late; /* older files lack its column, which then reads as zero */
} Field;

typedef struct {
    const char *name;
    size_t size; /* of the structure */
    const Field *fields;
    size_t count;
} FieldSet;

/* Leaves room to add to a line number or a count without overflow. */
enum { LARGEST_INT = 1 << 29 };

#define NAMED(name, structure, member, type, maximum)                   \
    {                                                                   \
        name, offsetof(structure, member), FIELD_##type, maximum, false \
    }
#define LATE(name, structure, member, type)                                \
    {                                                                      \
        name, offsetof(structure, member), FIELD_##type, LARGEST_INT, true \
    }
#define PLAIN(structure, member, type) NAMED(#member, structure, member, type, LARGEST_INT)
#define CHOICE(structure, member, last) NAMED(#member, structure, member, INT, last)
#define FIELD_SET(name, structure, fields)                    \
    {                                                         \
        name, sizeof(structure), fields, G_N_ELEMENTS(fields) \
    }

/* A list that a Finding owns: the GArray pointer at `offset`, and its elements. */
typedef struct {
    size_t offset;
    const FieldSet *element;
} FindingList;

enum { FINDING_LIST_COUNT = 3 };

extern const FieldSet run_fields, build_fields, machine_fields, parameter_fields, line_fields;
extern const FieldSet source_fields; /* of SourceFile, without its text */
extern const FieldSet region_fields; /* of Region: its site and its marks */
extern const FieldSet cost_fields;   /* of Region: its own cost and its entries */
extern const FieldSet finding_fields;
extern const FindingList finding_lists[FINDING_LIST_COUNT];

/* Whether every stored field is the same, in their lists too. Texts must be interned. */
bool findings_are_stored_alike(const Finding *first, const Finding *second);

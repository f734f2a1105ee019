/* How a variable's type lays out its bytes: which member holds one, and where the pointers are.
 * Every call may come from any thread, and results live as long as the Binary. */
#pragma once

#include "binary/dwarf/source_entities.h"

typedef enum {
    DATA_SCALAR,
    DATA_OPAQUE,  /* any word may be a pointer: void, a union, a type that is only declared */
    DATA_POINTER, /* also a reference, a smart pointer, a Rust Vec and a Fortran descriptor */
    DATA_ARRAY,
    DATA_RECORD,
} DataKind;

typedef enum { BOUND_NONE, BOUND_START, BOUND_END } VectorBound;

typedef struct {
    /* The source's path to it, interned. Empty for a base class, and for what a library hides. */
    const char *name;
    uint64_t offset, size;
    const DataType *type;
    bool is_in_library;
    VectorBound bound; /* the word after a start holds the end of the elements */
} DataMember;

struct DataType {
    DataKind kind;
    Language language;
    uint64_t size;   /* 0 where not known */
    bool is_library; /* a class whose members are not the user's business */
    bool is_view;    /* a reference, iterator or slice: what it leads to has another owner */
    bool is_buffer;  /* a pointer that always leads to an array */
    /* More may follow an object than its type says: a container's node, a polymorphic class, a
     * structure with a flexible array. */
    bool is_open_ended;
    const DataType *target; /* an array's element, or what a pointer leads to; not yet read */
    GArray *members;        /* of DataMember */
    /* Of DataMember: the pointers at any depth, and the arrays and opaque parts that may hold some.
     */
    GArray *links;
};

/* A type's fields may be used only through the result of this. NULL gives an opaque type. */
const DataType *data_type_read(const DataType *type);

/* What the source puts between an object of this type, or a pointer to one, and a member. */
const char *data_type_separator(const DataType *type);
/* Interned. The members of `this` go by their own names. */
const char *data_path_join(const char *object, const char *separator, const char *member);

typedef struct {
    const char *name; /* interned, or NULL */
    uint64_t begin, size;
    bool is_array;
} NamedPart;

/* The innermost member that the source can name around a byte of `object`, which is a whole of this
 * type or its piece from `piece_offset` on. The search stops at arrays and at libraries' classes.
 * `separator` follows the object's name; NULL gives the type's own. */
NamedPart data_part_at(NamedPart object, const char *separator, const DataType *type,
                       uint64_t piece_offset, uint64_t address);

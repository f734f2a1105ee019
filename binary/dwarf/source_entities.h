/* Source positions and variables, as the debug information describes them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    LANGUAGE_UNKNOWN,
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_FORTRAN,
    LANGUAGE_RUST,
} Language;

typedef struct {
    const char *function; /* the source's name for it; qualified in C++ and Rust */
    const char *file;     /* absolute where the compiler recorded its directory */
    int line;             /* 0 for code that belongs to no line */
    int column;
    int function_line; /* where the function is declared */
    uint64_t instance; /* tells apart the inlined copies of one function */
} SourceFrame;

typedef enum {
    VARIABLE_INTEGER,
    VARIABLE_REAL,
    VARIABLE_POINTER,
    VARIABLE_REFERENCE,
    VARIABLE_ARRAY,
    VARIABLE_RECORD,
    VARIABLE_OTHER,
} VariableKind;

/* Places in the frame are given from the CFA, unless the function realigns its stack. */
typedef enum {
    PLACE_NONE,     /* optimised away here, or described by an expression */
    PLACE_REGISTER, /* its value is in `dwarf_register` */
    PLACE_CFA,      /* it lies `offset` bytes from the canonical frame address */
    PLACE_RELATIVE, /* it lies `offset` bytes from where `dwarf_register` points */
    PLACE_STATIC,   /* it lies at ELF address `offset` */
    /* Its address is in the word `offset` bytes from the canonical frame address: a Fortran dummy
     * argument, or an array of run-time length. */
    PLACE_BEHIND_CFA,
} PlaceKind;

typedef struct DataType DataType;

typedef struct {
    const char *name;
    const DataType *type; /* for binary/dwarf/data_type.h */
    VariableKind kind;
    uint64_t size;          /* 0 where only the running program knows it */
    int line;               /* of its declaration */
    int depth;              /* the index of its function among debug_frames() */
    uint64_t scope_address; /* one in the main part of its block or inlined call; 0 if that has no
                               code */
    bool is_parameter;
    bool is_artificial;
    bool is_in_block; /* rather than at the top of its function */
    PlaceKind place;
    int dwarf_register;
    int64_t offset;
    uint64_t place_start; /* where in the code it comes to that place; 0 if it never moves */
    /* A variable that the compiler split is listed once for each piece, with that piece's size. */
    bool is_piece;
    uint64_t piece_offset; /* in the whole variable */
} Variable;

/* Source positions and variables from DWARF, read one compilation unit at a time on first use.
 * Every call may come from any thread, and results live as long as the Binary. */
#pragma once

#include "binary/binary.h"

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
    const char *type_name;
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

/* The function at an address, then those inlined into it: outermost first, each but the last at
 * the position of its call. `count` is 0 without debug information. */
const SourceFrame *debug_frames(Binary *binary, uint64_t address, size_t *count);
Language debug_language(Binary *binary, uint64_t address);
/* The files that the unit at an address took code or declarations from, as an array of paths, some
 * of them NULL; NULL without debug information. */
const GPtrArray *debug_unit_files(Binary *binary, uint64_t address);
/* Whether two paths from line tables lead to one file. */
bool debug_is_same_file(const char *first, const char *second);
/* Appends where each stretch of code from some lines of a file starts, in every unit. False if
 * `may_go_on`, which is asked before each unit, says no. */
bool debug_find_lines(Binary *binary, const char *file, int first_line, int last_line,
                      bool (*may_go_on)(void *), void *context, GArray *addresses);
/* The parameters and locals in scope at an address, each where it is just before that
 * instruction runs. Returns an array of Variable that the caller unrefs. */
GArray *debug_variables(Binary *binary, uint64_t address);
/* Every variable that has a place in the frame of the function at an address, from all its
 * blocks and inlined calls. Returns an array of Variable that the caller unrefs. */
GArray *debug_frame_variables(Binary *binary, uint64_t address);
/* The same, but once for each stretch of code in which it has that place. */
GArray *debug_frame_places(Binary *binary, uint64_t address);

/* Why the code at an address lacks lines or inlined calls, and how to get them, as one sentence
 * that the caller frees; NULL if nothing is missing. */
char *debug_missing_reason(Binary *binary, uint64_t address);

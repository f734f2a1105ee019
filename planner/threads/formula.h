/* A readable formula in the problem size n and the core count p, fitted to measurements. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { TERM_LIMIT = 3 };

typedef struct {
    double coefficient;
    int size_factor, core_factor; /* rows of the tables in formula.c */
} Term;

typedef struct {
    Term terms[TERM_LIMIT];
    int term_count;
    /* The root-mean-square error at points left out of the fit, as a share of their `scale`. */
    double error;
} Formula;

typedef struct {
    double size, cores;
    double value;
    double scale; /* the whole of which the value is a part */
} Measurement;

typedef struct {
    bool uses_size, uses_cores;
    int term_limit;
} FormulaShape;

Formula formula_fit(const Measurement *points, int count, FormulaShape shape);
double formula_value(const Formula *formula, double size, double cores);
/* The caller frees these. A term is written without its coefficient, as in "n^2 log2(p)". */
char *formula_text(const Formula *formula);
char *formula_term_text(const Term *term);

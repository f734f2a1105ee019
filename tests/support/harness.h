/* What every test file uses. Each test runs in a process and an empty directory of its own, and
 * whatever these helpers return lives until the test ends. A helper that cannot do its job fails
 * the test. */
#pragma once

#include "tests/support/rounds.h"

#include <check.h>
#include <glib.h>
#include <jansson.h>
#include <linux/capability.h>
#include <stdbool.h>

/* Each tests/test_*.c defines this, and calls tcase_add_test and its relatives in it. */
void add_tests(TCase *tests);

/* Ends the test, which is listed and counted as skipped. For what this machine cannot have. */
#define SKIP_MARK "skipped: "
#define skip_test(...) ck_abort_msg(SKIP_MARK __VA_ARGS__)
/* Under CI=true this fails instead, since packages.txt installs every program. */
void skip_without_program(const char *name);
/* For something that was refused. Under CI=true it fails instead, where this process has the
 * capability that should allow it. */
void skip_as_refused(int capability, const char *what);
void skip_without_root(void);
/* Skips where the kernel refuses perf_event to this user. */
void skip_without_sampling(void);

#define assert_contains(text, part) \
    ck_assert_msg(strstr((text), (part)), "no \"%s\" in:\n%.3000s", (part), (text))
#define assert_lacks(text, part) \
    ck_assert_msg(!strstr((text), (part)), "\"%s\" is in:\n%.3000s", (part), (text))

/* Frees `memory` with `release` when the test ends, and returns it. */
void *keep(void *memory, GDestroyNotify release);
const char *format_text(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Absolute paths: in the checkout, in the build directory, and in the test's own directory. */
const char *source_path(const char *relative);
const char *build_path(const char *relative);
const char *scratch_path(const char *relative);
/* Writes a file in the test's directory, making its parents, and returns its absolute path. */
const char *write_file(const char *relative, const char *text);
const char *read_file(const char *path);

typedef struct {
    int status; /* the exit status, or 128 plus the signal */
    const char *out, *err;
} Run;

Run run_argv(const char *const *argv);
/* As nobody where the tests run as root. A program from the build directory runs as a copy. */
Run run_argv_as_user(const char *const *argv);
#define run_program(...) run_argv((const char *const[]){__VA_ARGS__, NULL})
#define run_shell(...) run_program("sh", "-c", format_text(__VA_ARGS__))
#define run_kremperf(...) run_program(build_path("kremperf"), __VA_ARGS__)
#define run_kremperf_as_user(...) \
    run_argv_as_user((const char *const[]){build_path("kremperf"), __VA_ARGS__, NULL})

/* Asserts that the run succeeded, and returns its standard output. */
const char *output_of(Run run);
json_t *json_of(Run run);
#define kremperf_json(...) json_of(run_kremperf(__VA_ARGS__))
/* The value at a path such as "regions.0.verdict", which must exist. */
json_t *json_at(json_t *root, const char *path);
double json_number_at(json_t *root, const char *path);
const char *json_string_at(json_t *root, const char *path);

/* Compiles a file and returns the program's absolute path: the source's name without its suffix,
 * in the test's directory. `flags` come last, so they may name libraries. Skips the test where
 * the compiler is missing. */
const char *compile_file(const char *compiler, const char *flags, const char *source);
/* The same for a file of tests/programs that needs no other. All the tests of a file share the
 * compilation, and each gets a copy. */
const char *compile_program(const char *compiler, const char *flags, const char *name);
#define compile_text(compiler, flags, name, text) \
    compile_file(compiler, flags, write_file(name, text))

/* Tells a program's own code from that of the system and its compilers. */
#pragma once

#include <stdbool.h>

typedef enum { RUNTIME_NONE, RUNTIME_SYSTEM, RUNTIME_OPENMP } RuntimeKind;

/* By the path of an image. */
RuntimeKind runtime_library_kind(const char *path);
bool runtime_is_loader(const char *path);
/* A source file of a language's standard library. */
bool runtime_is_library_source(const char *file);
/* A symbol of the code that runs before main() or a thread's own function. */
bool runtime_is_start_up(const char *symbol);
/* A symbol of the code that a compiler or a run time uses to start parallel work. */
bool runtime_starts_parallel_work(const char *symbol);

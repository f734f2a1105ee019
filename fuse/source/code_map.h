/* Turns a code address into the functions, inlined calls and loops that hold it. */
#pragma once

#include "profile/profile.h"
#include "sampler/unwind/image_cache.h"
#include "static/code.h"

/* A function, inlined call or source loop. There is one Place for each, so they compare by
 * pointer. Strings in the site are interned. */
typedef struct {
    Site site;
    const Image *image; /* NULL in code that has no file */
    bool hides_loops;   /* its loops were not looked for, so its calls may repeat unseen */
    bool is_start_up;
    bool starts_parallel_work;
} Place;

typedef struct {
    const Place *place;
    const Cfg *cfg; /* set for a loop, with the index of the machine loop */
    int loop;
    LoopStatement statement;
} CodeStep;

typedef struct {
    const char *file; /* the innermost position outside the standard library, or NULL */
    int line;
    uint64_t callee; /* where a call there goes, in the same image; or 0 */
    int step_count;
    /* The function comes first, and nested machine loops may share a place. A PLT stub has no
     * steps, so it counts as its caller. */
    CodeStep steps[];
} CodePath;

typedef struct CodeMap CodeMap;

CodeMap *code_map_new(CfgCache *cfgs);
void code_map_free(CodeMap *map);

/* Counts a sample, which is how the map knows hot code from cold. */
void code_map_count_sample(CodeMap *map);
/* For an ELF address in an image, which may be NULL. The result lives as long as the map. */
const CodePath *code_map_find(CodeMap *map, const Image *image, uint64_t address);
/* The address at which a caller's callee jumped on to the function that is running in its place,
 * or 0 where it did not, or could have in several ways. */
uint64_t code_map_find_jump(CodeMap *map, const CodePath *caller, const CodePath *running);

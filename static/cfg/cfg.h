/* Builds the control-flow graph of each function on first use. */
#pragma once

#include "static/cfg/blocks.h"
#include "static/cfg/callees.h"

/* Builds each function once. Not for sharing between threads. */
typedef struct CfgCache CfgCache;

CfgCache *cfg_cache_new(void);
void cfg_cache_free(CfgCache *cache);
/* The function that holds an address, cold parts included. NULL where there is none. */
const Cfg *cfg_cache_get(CfgCache *cache, Binary *binary, uint64_t address);

/* The block that holds an address, and the instruction's index in it; -1 where none does. */
int cfg_block_at(const Cfg *cfg, uint64_t address, int *instruction_index);
/* An instruction in assembly language. The caller frees it. */
char *instruction_text(Binary *binary, uint64_t address);

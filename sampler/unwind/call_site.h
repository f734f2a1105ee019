/* Checks a word that may be a return address against the x86-64 code before it. */
#pragma once

#include "binary/binary.h"

/* Whether a call instruction ends at an ELF address. */
bool call_site_is_call(Binary *binary, uint64_t return_address);
/* False where that call is known to lead to some other function than the one that holds
 * `callee_address`. */
bool call_site_may_reach(Binary *binary, uint64_t return_address, Binary *callee_binary,
                         uint64_t callee_address);

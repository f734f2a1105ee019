/* HotSpot makes every wait, for a monitor or for anything else, in the same few functions. Only
 * their callers tell the kinds apart. */
#pragma once

#include <stdint.h>

/* A thread's start routine shows whether, and where, there is a JVM. */
void jvm_look_at(uintptr_t routine);
/* The site of a wait, or in a JVM that of its caller. `frame` is the wrapper's own. */
uintptr_t jvm_wait_site(uintptr_t site, void *const *frame);

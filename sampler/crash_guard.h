/* Keeps our own crash, as for lack of memory, from orphaning the program or posing as its end. */
#pragma once

#include "sampler/subject.h"

/* From now on a crash is reported, waits for the subject as subject_await() does, and exits with
 * `status`. Call it on the main thread, and with NULL before the subject is freed. */
void crash_guard_set(Subject *subject, int status);

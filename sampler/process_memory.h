/* Reads another process's memory without stopping it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns how many bytes were read, which is fewer than asked where the mapping ends, and 0 where
 * the process is gone or may not be read. Any live thread's id serves as `tid`. */
size_t process_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size);

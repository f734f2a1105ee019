/* Reads another process's memory without stopping it. */
#include "sampler/process_memory.h"

#include <sys/uio.h>

size_t process_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return count > 0 ? (size_t)count : 0;
}

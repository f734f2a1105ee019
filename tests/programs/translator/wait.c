/* Linked into each program: holds it still before main, so that its snapshots are all alike. The
 * test moves a copy past the jump. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((constructor)) static void wait_for_snapshots(void)
{
    void *volatile block = malloc(1); /* the allocator draws its random key now */
    free(block);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (write(STDOUT_FILENO, "", 1) == 1)
        __asm__ volatile("1: jmp 1b");
}

// A SIGSEGV handler fills each page of a table on first touch, from one generator, so the order of
// the touches matters.
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
enum { PAGE = 4096, PAGES = 400, N = PAGES * PAGE / sizeof(double) };
static uint64_t state = 1;
static double out[N];
static void fill_page(int number, siginfo_t *fault, void *context)
{
    double *page = (double *)((uintptr_t)fault->si_addr & -(uintptr_t)PAGE);
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    for (size_t k = 0; k < PAGE / sizeof *page; k++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        page[k] = (state >> 40) * 1e-6;
    }
}
int main(void)
{
    struct sigaction action = {.sa_sigaction = fill_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    const double *noise = mmap(NULL, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int pass = 0; pass < 80; pass++)
        for (int i = 0; i < N; i++)
            out[i] = sin(out[i] + noise[i]) + 0.1 * cos(noise[i]);
    printf("%.6f %.6f\n", out[N / 4], out[N / 2 + 1]);
}

/* Programs to take snapshots of. Each prepares, prints its pid, and spins at a gate, which SIGUSR1
 * opens for the program and r12 for a copy. What it prints after that is the test's evidence. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

volatile sig_atomic_t is_released, child_signals, queued_signals;
volatile long counter;

#define say(...) dprintf(STDOUT_FILENO, __VA_ARGS__)

static void note_signal(int number)
{
    if (number == SIGUSR1)
        is_released = 1;
    else if (number == SIGCHLD)
        child_signals++;
    else
        queued_signals++;
}

static void announce(void)
{
    say("%d\n", gettid());
}

/* Spins with known values in the flags, the red zone, a vector and the registers that a system
 * call takes or spoils. r13 marks the gate, and r14 and r15 hold addresses for the test. */
void spin(void *first, void *second);
__asm__("spin: push %r12; push %r13; push %r14; push %r15\n"
        "   mov %rdi, %r14; mov %rsi, %r15; xor %r12d, %r12d\n"
        "   mov $77, %eax; movq %rax, %xmm7\n"
        "   .irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11; mov %rax, %\\r; .endr\n"
        "   .irp at, -8, -64, -128; mov %rax, \\at(%rsp); .endr\n"
        "   mov $0x6a7e, %r13d\n"
        "1: .irp r, %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r11, -8(%rsp), -64(%rsp), "
        "-128(%rsp)\n"
        "   cmpq $77, \\r; pause; jne 2f\n"
        "   .endr\n"
        "   movq %xmm7, %rax; cmpl $0, is_released(%rip); jne 3f; test %r12, %r12; jz 1b\n"
        "3: pop %r15; pop %r14; pop %r13; pop %r12; ret\n"
        "2: ud2");

static void gate(void)
{
    announce();
    spin(NULL, NULL);
}

static void say_what_was_noticed(void)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    say("children %d, SIGCHLD %d, mask %lx, queued %d\n", waitpid(-1, NULL, WNOHANG | __WALL),
        child_signals, *(unsigned long *)&mask, queued_signals);
}

static void quiet(void)
{
    gate();
    say_what_was_noticed();
}

static void *quiet_thread(void *unused)
{
    quiet();
    exit(7);
}

static void threaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, quiet_thread, NULL);
    pthread_exit(NULL);
}

static void *drain(void *pipe)
{
    static char block[PAGE];
    while (read(*(int *)pipe, block, sizeof block) > 0) {
    }
    return NULL;
}

/* Calls that a signal would fail or cut short. */
static void blocking(void)
{
    static char block[1 << 18];
    static int ends[2];
    int poller = epoll_create1(0), disturbed = pipe(ends);
    pthread_t thread;
    pthread_create(&thread, NULL, drain, ends);
    announce();
    while (!access("go on", F_OK)) {
        disturbed += write(ends[1], block, sizeof block) != sizeof block;
        disturbed += syscall(SYS_epoll_pwait2, poller, &(struct epoll_event){0}, 1,
                             &(struct timespec){0, 1000}, NULL, 8) < 0 &&
                     errno == EINTR;
    }
    say("disturbed %d\n", disturbed);
}

static void execs(void)
{
    if (!getenv("AGAIN"))
        announce();
    setenv("AGAIN", "", 1);
    if (!access("go on", F_OK))
        execl("/proc/self/exe", "copied", "execs", NULL);
}

static void asleep(void)
{
    announce();
    pause();
}

static void files(void)
{
    char text[16] = {0};
    int input = open("input", O_RDONLY), output = open("output", O_WRONLY | O_CREAT, 0600);
    int pid = getpid();
    read(input, text, 3);
    gate();
    read(input, text, 5);
    say("%s", text);
    fgets(text, sizeof text, fopen("input", "r"));
    say(" %s %d", text, open("absent", O_RDONLY));
    say(" %zd %d", write(output, "abc", 3), getpid() == pid);
    FILE *made = fopen("made", "w");
    fputs("def", made);
    say(" %d", fclose(made));
    double (*root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    usleep(1);
    say(" %g\n", root(27));
}

static void calls(void)
{
    static char buffer[PAGE] = "input";
    announce();
    spin(buffer, NULL);
    char *block = mmap(NULL, 2 * PAGE - 1, READ_WRITE, PRIVATE, -1, 0);
    mremap(block, 2 * PAGE, PAGE, 0);
    munmap(block, PAGE);
    int file = open(buffer, O_RDONLY);
    read(file, buffer + 8, 100);
    writev(2, (struct iovec[]){{buffer, 2}, {buffer + 8, 3}}, 2);
    close(file);
    unlink(buffer);
}

static void reads_pipe(void)
{
    int ends[2];
    char byte = '-';
    pipe2(ends, O_NONBLOCK);
    write(ends[1], "x", 1);
    gate();
    read(ends[0], &byte, 1);
    say("%c\n", byte);
}

static void opens_fifo(void)
{
    gate();
    open("fifo", O_RDONLY);
}

static void rereads_output(void)
{
    int file = open("input", O_RDWR);
    gate();
    write(file, "x", 1);
    read(file, &(char){0}, 1);
}

static void waits_for_lock(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    gate();
    pthread_mutex_lock(&lock);
}

static void calls_as_32_bit(void)
{
    gate();
    __asm__ volatile("int $0x80" : : "a"(10), "b"(0)); /* unlink there, and mprotect here */
}

static void holds_lock(void)
{
    flock(open("input", O_RDONLY), LOCK_EX);
    gate();
}

static void shares(void)
{
    char *anonymous = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *file = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, open("input", O_RDWR), 0);
    char *large = mmap(NULL, 1 << 27, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *anonymous = 'a', *large = 'l';
    gate();
    say("%c%c%c", *anonymous, *file, *large);
    say("%c%c", ++*anonymous, ++*file);
    say("%c\n", ++*large);
}

static void advises(int advice)
{
    char *page = mmap(NULL, PAGE, READ_WRITE, PRIVATE, -1, 0);
    *page = 'p';
    madvise(page, PAGE, advice);
    gate();
    mmap(page, PAGE, READ_WRITE, PRIVATE, -1, 0); /* would fill a hole */
    say("%c\n", *page);
}

static void dont_fork(void)
{
    advises(MADV_DONTFORK);
}

static void wipes_on_fork(void)
{
    advises(MADV_WIPEONFORK);
}

/* One byte of nop, two of syscall, and the rest. */
void count(void);
__asm__("count: mov $39, %eax; nop; syscall; incq counter(%rip); ret");

static void counts(void)
{
    announce();
    spin(count, (void *)&counter);
    for (int i = 0; i < 100; i++)
        count();
}

static void filtered(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
    gate();
}

static void traced(void)
{
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    gate();
}

static void adopts(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    gate();
}

static void unshares(void)
{
    if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
        say("0\n");
    gate();
}

static void runs_32_bit(void)
{
    announce();
    __asm__ volatile("push $0x23; push $1f; lretq; 1: jmp 1b");
}

int main(int argc, char **argv)
{
#define PROGRAM(name) \
    {                 \
#name, name   \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        PROGRAM(quiet),          PROGRAM(threaded),        PROGRAM(blocking),
        PROGRAM(asleep),         PROGRAM(files),           PROGRAM(calls),
        PROGRAM(reads_pipe),     PROGRAM(opens_fifo),      PROGRAM(rereads_output),
        PROGRAM(waits_for_lock), PROGRAM(calls_as_32_bit), PROGRAM(holds_lock),
        PROGRAM(shares),         PROGRAM(dont_fork),       PROGRAM(wipes_on_fork),
        PROGRAM(counts),         PROGRAM(filtered),        PROGRAM(traced),
        PROGRAM(adopts),         PROGRAM(runs_32_bit),     PROGRAM(unshares),
        PROGRAM(execs),
    };
    signal(SIGUSR1, note_signal);
    signal(SIGCHLD, note_signal);
    signal(SIGRTMIN, note_signal);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGHUP);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0)
            programs[i].run();
    }
    return 7;
}

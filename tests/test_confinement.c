/* What the analysis process can and cannot get, by itself and through the broker. */
#include "agent/broker.h"
#include "agent/sandbox.h"
#include "tests/support/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, NOT_ENTERED = 100, ALL_HOLD };

static bool can_allocate(size_t bytes)
{
    return mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

/* The number of the first expectation that fails. */
static int try_in_sandbox(const char *own_file, pid_t parent)
{
    if (!sandbox_enter(&(SandboxOptions){.memory_bytes = 64 * MEGABYTE}, NULL))
        return NOT_ENTERED;
    const bool holds[] = {
        open(own_file, O_RDONLY) < 0, socket(AF_UNIX, SOCK_STREAM, 0) < 0,
        kill(parent, 0) < 0,          execl("/bin/true", "true", NULL) < 0,
        can_allocate(16 * MEGABYTE),  !can_allocate(128 * MEGABYTE),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(holds); i++)
        if (!holds[i])
            return (int)i + 1;
    return ALL_HOLD;
}

START_TEST(sandbox_leaves_only_computation_within_its_memory)
{
    const char *own_file = write_file("readable", "text");
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        _exit(try_in_sandbox(own_file, parent));
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert_int_eq(WEXITSTATUS(status), ALL_HOLD);
}

static bool is_handed_over(BrokerClient *client, const char *path)
{
    FileOpener opener = broker_opener(client);
    int descriptor = opener.open(path, opener.data);
    return descriptor >= 0 && close(descriptor) == 0;
}

START_TEST(broker_hands_over_programs_alone)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    Broker *broker = broker_new();
    broker_serve(broker, ends[0]);
    BrokerClient client = {.socket = ends[1]};
    output_of(run_shell("cp /bin/true 'not utf-8 \xff'; mkfifo pipe; seq 1000 >text"));
    ck_assert(is_handed_over(&client, "not utf-8 \xff"));
    ck_assert(!is_handed_over(&client, "text"));
    ck_assert(!is_handed_over(&client, "pipe"));
    ck_assert(!is_handed_over(&client, "."));
    close(ends[1]);
    broker_free(broker);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sandbox_leaves_only_computation_within_its_memory);
    tcase_add_test(tests, broker_hands_over_programs_alone);
}

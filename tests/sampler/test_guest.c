/* The BPF sampler and `agent --all` on another kernel, in a virtual machine of our own. It takes a
 * minute, so it runs only where KREMPERF_TEST_KERNEL names a kernel image. */
#include "tests/support/harness.h"

static void make_initial_files(void)
{
    const char *service = compile_program("gcc", "-O2 -g", "service.c");
    output_of(run_shell(
        "set -e; mkdir root; cd root; mkdir -p bin usr/bin proc sys dev work;"
        "cp '%s' init; cp '%s' service; cp '%s' $(command -v busybox) bin;"
        "cp $(command -v setpriv) usr/bin;"
        "sed -n 's/^AmbientCapabilities=//p' '%s' | sed 's/CAP_/+/g; s/ /,/g' | tr A-Z a-z"
        " >capabilities;"
        "server=$(/sbin/ldconfig -p | awk '/libmicrohttpd.so.12 /{print $NF}');"
        "cp -L --parents $server $(ldd $server bin/* usr/bin/* | grep -o '/lib[^ :]* ' | sort -u) "
        ".;"
        "find . | busybox cpio -o -H newc >../initrd",
        source_path("tests/programs/guest.sh"), service, build_path("kremperf"),
        source_path("packaging/kremperf-agent.service")));
}

START_TEST(whole_machine_is_sampled_as_root_and_with_the_units_capabilities)
{
    const char *kernel = g_getenv("KREMPERF_TEST_KERNEL");
    if (!kernel)
        skip_test("KREMPERF_TEST_KERNEL is not set");
    skip_without_program("qemu-system-x86_64");
    skip_without_program("busybox");
    make_initial_files();
    const char *console = output_of(
        run_program("qemu-system-x86_64", "-cpu", "max", "-m", "512", "-nic", "none", "-display",
                    "none", "-serial", "stdio", "-no-reboot", "-kernel", kernel, "-initrd",
                    "initrd", "-append", "console=ttyS0 quiet panic=-1"));
    g_print("%s", console);

    g_auto(GStrv) parts = g_strsplit(console, "== ", -1);
    ck_assert_uint_eq(g_strv_length(parts), 6);
    for (int part = 1; part <= 4; part++)
        assert_contains(parts[part], "loop service.c:9");
    for (int part = 2; part <= 4; part++)
        assert_contains(parts[part], "outcome=\"counted\"");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, whole_machine_is_sampled_as_root_and_with_the_units_capabilities);
}

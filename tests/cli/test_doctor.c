/* kremperf doctor: as this user, as an ordinary one, and with perf_event taken away. */
#include "sampler/checkup.h"
#include "tests/support/harness.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ptrace.h>
#include <unistd.h>

static json_t *check_named(json_t *report, const char *name)
{
    size_t index;
    json_t *check;
    json_array_foreach(json_at(report, "checks"), index, check)
    {
        if (g_str_equal(json_string_at(check, "name"), name))
            return check;
    }
    ck_abort_msg("no check of %s", name);
}

START_TEST(an_ordinary_user_can_record_but_not_load_bpf)
{
    skip_without_root();
    skip_without_sampling();
    Run run = run_kremperf_as_user("doctor", "--json");
    if (run.status != 0)
        skip_test("ordinary users may not sample here");
    json_t *report = json_of(run);
    ck_assert(json_is_true(json_at(report, "can_record")));
    ck_assert_str_eq(json_string_at(check_named(report, "sampling"), "status"), "ok");
    ck_assert_str_eq(json_string_at(check_named(report, "BPF"), "status"), "limited");
    assert_contains(json_string_at(check_named(report, "BPF"), "remedy"), "sudo");
}
END_TEST

START_TEST(names_the_fix_in_a_default_container)
{
    scmp_filter_ctx filter = keep(seccomp_init(SCMP_ACT_ALLOW), seccomp_release);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(perf_event_open), 0);
    ck_assert_int_eq(seccomp_load(filter), 0);
    Run run = run_kremperf("doctor");
    ck_assert_int_eq(run.status, 1);
    assert_contains(run.out, "docker run --cap-add PERFMON");
    assert_contains(run.out, "cannot work here");
}
END_TEST

START_TEST(snapshots_are_tried)
{
    skip_without_sampling();
    json_t *check = check_named(kremperf_json("doctor", "--json"), "snapshots");
    assert_lacks(json_string_at(check, "finding"), "not running");
    if (!g_str_equal(json_string_at(check, "status"), "ok"))
        skip_as_refused(CAP_SYS_PTRACE, "a snapshot");
    scmp_filter_ctx filter = keep(seccomp_init(SCMP_ACT_ALLOW), seccomp_release);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ptrace), 1,
                     SCMP_A0(SCMP_CMP_EQ, PTRACE_SEIZE, 0));
    ck_assert_int_eq(seccomp_load(filter), 0);
    check = check_named(kremperf_json("doctor", "--json"), "snapshots");
    ck_assert_str_eq(json_string_at(check, "status"), "limited");
    assert_contains(json_string_at(check, "remedy"), "SYS_PTRACE");
}
END_TEST

START_TEST(sees_a_narrow_affinity)
{
    if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
        skip_test("there is one processor");
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    assert_contains(run_kremperf("doctor").out, "only 1 of");
}
END_TEST

START_TEST(the_tightest_quota_counts)
{
    write_file("groups/slice/cpu.max", "150000 100000\n");
    write_file("groups/slice/job/cpu.max", "max 100000\n");
    write_file("groups/slice/job/step/cpu.max", "400000 100000\n");
    ck_assert_double_eq(checkup_processor_quota("groups", "/slice/job/step"), 1.5);
    ck_assert(isinf(checkup_processor_quota("groups", "/")));
    ck_assert_double_eq(checkup_processor_quota("groups/slice", "/"), 1.5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_ordinary_user_can_record_but_not_load_bpf);
    tcase_add_test(tests, names_the_fix_in_a_default_container);
    tcase_add_test(tests, snapshots_are_tried);
    tcase_add_test(tests, sees_a_narrow_affinity);
    tcase_add_test(tests, the_tightest_quota_counts);
}

/* The agent's metrics, and plans made from them by a real Prometheus on loopback. */
#include "agent/metrics/exposition.h"
#include "agent/metrics/labels.h"
#include "profile/store/store.h"
#include "tests/support/background.h"
#include "tests/support/made_profile.h"

#include <gio/gio.h>
#include <signal.h>

enum { HOSTS = 3, HOUR = 3600 };

static Exposition *new_exposition(guint limit)
{
    return keep(exposition_new(limit), (GDestroyNotify)exposition_free);
}

static const char *scrape(Exposition *exposition)
{
    GString *text = g_string_new(NULL);
    exposition_scrape(exposition, text);
    return keep(g_string_free(text, FALSE), g_free);
}

/* The third host alone sees the dependence in the loop at line 30. */
static Profile *made_window(int host)
{
    Profile *window = made_profile();
    window->machine = (MachineModel){0};
    window->run.cgroup = g_intern_string(format_text("/pods/p.%d", host));
    Region *solve = made_function(window, made_main(window), "a<\"b\\\n\">", 5, 0.25);
    made_loop(window, solve, 10, VERDICT_DOALL, 4 << host, 4 + host);
    Region *sum = made_loop(window, solve, 20, VERDICT_REDUCTION, 5000, 2);
    finding_add_dependence(&sum->finding, &(Dependence){.kind = DEPENDENCE_REDUCTION,
                                                        .reduction = REDUCTION_MAX,
                                                        .name = g_intern_string("peak")});
    Region *doubtful =
        made_loop(window, solve, 30, host == 2 ? VERDICT_SERIAL : VERDICT_DOALL, 900, 1);
    if (host == 2)
        made_dependence(doubtful, "state", 32, 31);
    profile_add_row(window, REGION_KERNEL, 0.5);
    profile_total(window);
    window->run.seconds = 8;
    window->run.samples = window->root->total.samples;
    return window;
}

START_TEST(series_are_bounded_yet_keep_all_time_and_every_dependence)
{
    Exposition *exposition = new_exposition(6);
    double seconds = 0;
    for (int round = 0; round < 30; round++) {
        Profile *window = made_window(round % HOSTS);
        window->run.cgroup = g_intern_string(format_text("/job%d", round));
        exposition_add(exposition, window);
        seconds += window->root->total.seconds;
    }
    const char *text = scrape(exposition);
    ck_assert_double_eq(metric_sum(text, "kremperf_region_info"), 5);
    ck_assert_double_eq(metric_sum(text, "kremperf_region_seconds_total"), seconds);
    assert_contains(text, "verdict=\"serial\"");
}

START_TEST(promtool_accepts_what_an_agent_serves)
{
    skip_without_program("promtool");
    Exposition *exposition = new_exposition(100);
    exposition_add(exposition, made_window(2));
    Background *idle = start_program("sleep", "60");
    write_file("made", scrape(exposition));
    write_file("served", fetch(agent_address(start_agent("--pid", pid_text(idle))), "/metrics"));
    assert_contains(read_file("served"), "kremperf_agent_sampling 1");
    output_of(run_shell("promtool check metrics <made && promtool check metrics <served"));
}

static const char *free_address(void)
{
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) any_port = g_inet_socket_address_new_from_string("127.0.0.1", 0);
    ck_assert(g_socket_bind(socket, any_port, FALSE, NULL));
    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(socket, NULL);
    return keep(g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(bound)), g_free);
}

static const char *start_prometheus(const char *configuration)
{
    skip_without_program("prometheus");
    skip_without_program("curl");
    g_setenv("no_proxy", "127.0.0.1", TRUE);
    const char *address = free_address();
    start_program("prometheus", "--config.file", write_file("prometheus.yml", configuration),
                  "--storage.tsdb.path", "tsdb", "--web.listen-address", address);
    await(strstr(fetch(address, "/-/ready"), "Ready"));
    return address;
}

static void add_number(GString *text, json_t *object, const char *name)
{
    /* Off the halfway points, where the order of a sum would decide the rounding. */
    double number = json_number_value(json_object_get(object, name)) * (1 + 1e-9);
    g_string_append_printf(text, " %s=%.5g", name, number);
}

static void add_region(GString *text, json_t *region)
{
    static const char *const numbers[] = {"line", "coverage", "trip_count"};
    g_string_append_printf(text, "%s %s", json_string_value(json_object_get(region, "function")),
                           json_string_value(json_object_get(region, "verdict")));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        add_number(text, region, numbers[i]);
}

static int compare_lines(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

/* A plan's steps and regions, without the ids, which depend on the order of reading. */
static const char *summary_of(json_t *plan)
{
    g_autoptr(GString) text = g_string_new("run");
    add_number(text, json_at(plan, "run"), "samples");
    json_t *regions = json_at(plan, "regions"), *steps = json_at(plan, "plan");
    for (size_t i = 0; i < json_array_size(regions); i++) {
        json_t *region = json_array_get(regions, i);
        add_region(g_string_append_c(text, '\t'), region);
        for (size_t rank = 0; rank < json_array_size(steps); rank++) {
            json_t *step = json_array_get(steps, rank);
            if (!json_equal(json_at(step, "region"), json_at(region, "id")))
                continue;
            g_string_append_printf(text, " step %zu %s", rank + 1,
                                   json_string_value(json_at(step, "pragma")));
        }
    }
    g_auto(GStrv) lines = g_strsplit(text->str, "\t", -1);
    qsort(lines, g_strv_length(lines), sizeof *lines, compare_lines);
    return keep(g_strjoinv("\n", lines), g_free);
}

static const char *assert_same_plan(const char *server, const char *option, double tolerance)
{
    json_t *fleet = kremperf_json("plan", "--json", "--prometheus", server, option);
    json_t *files =
        kremperf_json("plan", "--json", "-i", "host0", "-i", "host1", "-i", "host2", option);
    ck_assert_str_eq(summary_of(fleet), summary_of(files));
    ck_assert_double_eq_tol(json_number_at(fleet, "speedup") / json_number_at(files, "speedup"), 1,
                            tolerance);
    return summary_of(fleet);
}

static void append_scrape(GString *history, Exposition *exposition, int host, const char *replica,
                          gint64 time)
{
    g_auto(GStrv) lines = g_strsplit(scrape(exposition), "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *labels = strchr(*line, '{');
        if (labels && **line != '#')
            g_string_append_printf(
                history, "%.*s{instance=\"host%d\",replica=\"%s\",%s %" G_GINT64_FORMAT "\n",
                (int)(labels - *line), *line, host, replica, labels + 1, time);
    }
}

/* Each host has three windows, of which the first is old. The second host restarts, and two
 * replicas scrape them all. */
static void make_history(void)
{
    static const int ages[] = {HOUR * 3 / 2, 600, 300};
    g_autoptr(GString) history = g_string_new(NULL);
    for (int host = 0; host < HOSTS; host++) {
        g_autoptr(Store) store = store_open_live(format_text("host%d", host), NULL);
        Exposition *exposition = new_exposition(100);
        for (size_t i = 0; i < G_N_ELEMENTS(ages); i++) {
            gint64 time = g_get_real_time() / G_USEC_PER_SEC - ages[i];
            Profile *window = made_window(host);
            window->run.start_time = (double)time - window->run.seconds;
            exposition = host == 1 && i == 2 ? new_exposition(100) : exposition;
            exposition_add(exposition, window);
            append_scrape(history, exposition, host, "a", time);
            append_scrape(history, exposition, host, "b", time + 1);
            ck_assert(store_append(store, window, NULL));
        }
    }
    write_file("history", g_string_append(history, "# EOF\n")->str);
    output_of(
        run_program("promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "tsdb"));
}

START_TEST(history_gives_the_plan_of_the_files_under_every_filter)
{
    static const char *const filters[] = {"--cores=8", "--since=1h", "--cgroup=/pods/p.1/",
                                          "--executable=made"};
    skip_without_program("promtool");
    make_history();
    const char *server = start_prometheus("");
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        const char *fleet = assert_same_plan(server, filters[i], 1e-9);
        assert_contains(fleet, "step 2");
        assert_contains(fleet, i == 2 ? "doall line=30" : "serial line=30");
    }
    assert_contains(run_kremperf("plan", "--prometheus", server, "--cgroup", "/pods/p").err,
                    "no samples that fit");
    assert_contains(run_kremperf("plan", "--prometheus", server, "--executable", "\"} or ma.e").err,
                    "no samples that fit");
    Run astray =
        run_kremperf("plan", "--prometheus", format_text("http://me:secret@%s/elsewhere", server));
    assert_contains(astray.err, "does not answer as Prometheus does (HTTP 404)");
    assert_lacks(astray.err, "secret");
    assert_contains(run_kremperf("plan", "--prometheus", "file:///nothing").err,
                    "takes the server's address");
}

static Background *watch(const Background *service, int host, const char *address)
{
    return start_agent("--pid", pid_text(service), "-o", format_text("host%d", host), "--listen",
                       address, "--window=300ms");
}

static void let_work(const Background *service, const Background *agent)
{
    kill(service->pid, SIGCONT);
    await(agent_metric(agent, "kremperf_region_samples_total") >= 200);
    kill(service->pid, SIGSTOP);
}

static bool server_has_all_of(const char *server, int host_count)
{
    Run fleet = run_kremperf("plan", "--json", "--prometheus", server);
    double samples = 0;
    for (int host = 0; host < host_count && fleet.status == 0; host++)
        samples += json_number_at(
            kremperf_json("plan", "--json", "-i", format_text("host%d", host)), "run.samples");
    return fleet.status == 0 && json_number_at(json_of(fleet), "run.samples") == samples;
}

START_TEST(three_scraped_agents_and_a_restart_give_the_plan_of_their_files)
{
    const char *addresses[HOSTS] = {free_address(), free_address(), free_address()};
    const char *program = compile_program("gcc", "-O2 -g", "service.c");
    Background *services[HOSTS], *agents[HOSTS];
    for (int host = 0; host < HOSTS; host++) {
        services[host] = start_program(program);
        kill(services[host]->pid, SIGSTOP);
        agents[host] = watch(services[host], host, addresses[host]);
    }
    const char *server = start_prometheus(
        format_text("scrape_configs: [{job_name: kremperf, scrape_interval: 500ms, static_configs: "
                    "[{targets: ['%s', '%s', '%s']}]}]",
                    addresses[0], addresses[1], addresses[2]));
    for (int host = 0; host < HOSTS; host++)
        let_work(services[host], agents[host]);
    await((g_usleep(400000), server_has_all_of(server, HOSTS)));
    stop_program(agents[1], SIGKILL);
    let_work(services[1], watch(services[1], 1, addresses[1]));
    await((g_usleep(400000), server_has_all_of(server, HOSTS)));

    /* The two average the estimates of successive windows differently. */
    assert_contains(assert_same_plan(server, "--cores=8", 0.03), "line=9");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, series_are_bounded_yet_keep_all_time_and_every_dependence);
    tcase_add_test(tests, promtool_accepts_what_an_agent_serves);
    tcase_add_test(tests, history_gives_the_plan_of_the_files_under_every_filter);
    tcase_add_test(tests, three_scraped_agents_and_a_restart_give_the_plan_of_their_files);
}

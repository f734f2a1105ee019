/* The report and explain commands, and the HTML page in a real browser. */
#include "profile/source.h"
#include "tests/support/harness.h"
#include "tests/support/made_profile.h"

#include <unistd.h>

#define ODD_NAME "</script><img src=x onerror=alert(1)>\033[2J\xff"

static const char source[] = "int main(void) {\n"
                             "    for (int t = 0; t < steps; t++) {\r\n"
                             "        carry = step(carry); // </script>\n"
                             "    }\n"
                             "}\n";

static Profile *stepping_program(void)
{
    Profile *profile = made_profile();
    Region *steps = made_loop(profile, made_main(profile), 2, VERDICT_SERIAL, 100, 0.1);
    made_dependence(steps, "carry", 3, 3);
    steps->finding.chain = g_array_new(FALSE, FALSE, sizeof(ChainLink));
    g_array_append_val(steps->finding.chain,
                       ((ChainLink){0x40, g_intern_string("mulsd xmm0, xmm1"), 3, 3}));
    made_loop(profile, made_function(profile, steps, "step", 20, 0), 21, VERDICT_DOALL, 800, 0.6);
    made_function(profile, steps, ODD_NAME, 30, 0.2);
    profile_add_row(profile, REGION_KERNEL, 0.1);
    profile_add_line(profile, MADE_FILE, 3, 0.1);
    source_attach(profile, MADE_FILE, source, strlen(source));
    return profile;
}

static void assert_matches(const char *text, const char *pattern)
{
    ck_assert_msg(g_regex_match_simple(pattern, text, 0, 0), "no /%s/ in:\n%.3000s", pattern, text);
}

START_TEST(tree_shows_shares_verdicts_and_steps)
{
    made_save(stepping_program(), "kremperf.data");
    const char *text = output_of(run_kremperf("report"));
    assert_matches(text, "90.0% +10.0% +serial +100 +1    loop made.c:2-6\n");
    assert_matches(text, "60.0% +60.0% +doall +800 +800        loop made.c:21-25 \\[step 1\\]\n");
    assert_matches(text, "10.0% +10.0% .*\\[kernel\\]");
    assert_lacks(text, "\033");
    assert_lacks(output_of(run_kremperf("report", "--depth", "3")), "made.c:21");
    assert_lacks(output_of(run_kremperf("report", "--only", "step")), "main");
    assert_matches(output_of(run_kremperf("report", "--self")),
                   "region\n.*loop made.c:21-25 in step");
}

START_TEST(explanation_shows_the_dependence_its_line_and_its_chain)
{
    made_save(stepping_program(), "kremperf.data");
    const char *text = output_of(run_kremperf("explain", "--asm", "made.c:3"));
    assert_contains(text, "line 3 writes `carry`, line 3 reads it in the next iteration");
    assert_contains(text, "10.0%     3 >         carry = step(carry);");
    assert_contains(text, "t++) {\n");
    assert_contains(text, "sampled, 10 instances");
    assert_contains(text, "mulsd xmm0, xmm1");
    assert_contains(output_of(run_kremperf("explain", "1")), "about 100, of 6 ms each");
    assert_contains(output_of(run_kremperf("explain", "step")), "made.c:21-25, doall");
    ck_assert_int_eq(run_kremperf("explain").status, 2);
}

START_TEST(very_deep_tree_needs_no_recursion)
{
    Profile *profile = made_profile();
    Region *region = made_main(profile);
    for (int depth = 0; depth < 20000; depth++)
        region = made_function(profile, region, "deep", 10 + depth % 2, 0);
    made_loop(profile, region, 20, VERDICT_DOALL, 800, 1);
    made_save(profile, "kremperf.data");
    assert_contains(output_of(run_shell("ulimit -s 512; '%s' plan", build_path("kremperf"))),
                    "1. made.c:20");
}

/* Opens report.html in a frame, runs `steps` against it, and returns what they `say`. */
static const char *drive_browser(const char *steps)
{
    const char *page = write_file(
        "driver.html",
        format_text("<pre id=said></pre><iframe src=report.html width=1200 height=900 "
                    "onload=drive(this.contentDocument)></iframe>"
                    "<script>function drive(page) {"
                    "const say = (text) => said.append(text + '|'), find = (query) => "
                    "page.querySelector(query);"
                    "const press = (query, key) => find(query).dispatchEvent(new "
                    "KeyboardEvent('keydown', {key, bubbles: true}));"
                    "const selected = () => say(find('[aria-selected=true]').textContent);"
                    "%s}</script>",
                    steps));
    return output_of(run_program("chromium", "--headless", "--disable-gpu", "--no-first-run",
                                 "--disable-background-networking", "--disable-component-update",
                                 "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                                 "--allow-file-access-from-files",
                                 geteuid() == 0 ? "--no-sandbox" : "--headless",
                                 format_text("--user-data-dir=%s", scratch_path("browser")),
                                 "--dump-dom", format_text("file://%s", page)));
}

START_TEST(page_works_by_keyboard_with_ten_thousand_regions)
{
    skip_without_program("chromium");
    Profile *profile = stepping_program();
    /* They share a name: past 2,048 interned strings GLib leaks a table, on purpose. */
    for (int i = 0; i < 10000; i++)
        made_function(profile, made_main(profile), i < 9999 ? "cold" : "cold_9999", 100 + i, 1e-6);
    output_of(run_kremperf("report", "--html", "report.html", "-i", made_save(profile, "p.data")));
    const char *said = drive_browser(
        "selected(); press('#flame', 'ArrowUp'); selected(); press('#flame', 'ArrowRight');"
        "say(find('#facts h3').textContent.startsWith('<' + '/script><img')); "
        "say(page.images.length);"
        "press('#flame', 'ArrowUp'); say(find('.line.blocking .line-number').textContent);"
        "say(page.querySelectorAll('.frame').length < 100);"
        "find('#search').value = 'cold_9999'; find('#search').dispatchEvent(new Event('input'));"
        "press('#search', 'Enter'); selected();"
        "const colour = () => getComputedStyle(page.body).backgroundColor, before = colour();"
        "find('#theme').click(); say(colour() != before);");
    assert_contains(said, ">#1 loop made.c:21|step|true|0|3|true|cold_9999|true|<");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, tree_shows_shares_verdicts_and_steps);
    tcase_add_test(tests, explanation_shows_the_dependence_its_line_and_its_chain);
    tcase_add_test(tests, very_deep_tree_needs_no_recursion);
    tcase_add_test(tests, page_works_by_keyboard_with_ten_thousand_regions);
}

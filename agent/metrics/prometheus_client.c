/* Sends PromQL through libcurl, and checks the answers. */
#include "agent/metrics/prometheus_client.h"

#include "agent/error.h"
#include "agent/metrics/late_library.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

enum { CONNECT_SECONDS = 10, QUERY_SECONDS = 150, LARGEST_ANSWER_BYTES = 256 << 20 };

#define CURL_FUNCTIONS(EACH) \
    EACH(curl_easy_init)     \
    EACH(curl_easy_cleanup)  \
    EACH(curl_easy_setopt)   \
    EACH(curl_easy_perform)  \
    EACH(curl_easy_getinfo)  \
    EACH(curl_easy_strerror) \
    EACH(curl_slist_append)  \
    EACH(curl_slist_free_all)

struct PrometheusClient {
    CURL_FUNCTIONS(LATE_POINTER)
    CURL *handle;
    struct curl_slist *headers;
    char *name;
    double now;
    GString *answer;
    json_t *rows;
    GError *failure;
    char *warning;
};

static size_t gather(const char *bytes, size_t size, size_t count, void *data)
{
    GString *answer = data;
    if (answer->len + size * count > LARGEST_ANSWER_BYTES)
        return 0;
    g_string_append_len(answer, bytes, (gssize)(size * count));
    return size * count;
}

static void configure(PrometheusClient *client, const char *url)
{
    const char *header = g_getenv(PROMETHEUS_HEADER_VARIABLE);
    client->headers = header ? client->curl_slist_append(NULL, header) : NULL;
    client->handle = client->curl_easy_init();
    g_autofree char *endpoint = g_build_path("/", url, "api/v1/query", NULL);
    client->curl_easy_setopt(client->handle, CURLOPT_URL, endpoint);
    client->curl_easy_setopt(client->handle, CURLOPT_HTTPHEADER, client->headers);
    client->curl_easy_setopt(client->handle, CURLOPT_ACCEPT_ENCODING, "");
    client->curl_easy_setopt(client->handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    client->curl_easy_setopt(client->handle, CURLOPT_TIMEOUT, (long)QUERY_SECONDS);
    client->curl_easy_setopt(client->handle, CURLOPT_WRITEFUNCTION, gather);
    client->curl_easy_setopt(client->handle, CURLOPT_WRITEDATA, client->answer);
}

PrometheusClient *prometheus_client_new(const char *url, double now, GError **error)
{
    g_autofree char *whole = g_strconcat(strstr(url, "://") ? "" : "http://", url, NULL);
    g_autoptr(GUri) parts = g_uri_parse(whole, G_URI_FLAGS_HAS_PASSWORD, NULL);
    if (!parts ||
        !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(parts))) {
        agent_fail(error, "--prometheus takes the server's address, as in http://localhost:9090");
        return NULL;
    }
    g_autoptr(PrometheusClient) client = g_new0(PrometheusClient, 1);
    client->name = g_uri_to_string_partial(parts, G_URI_HIDE_PASSWORD);
    client->now = now;
    client->answer = g_string_new(NULL);
    static const char *const names[] = {CURL_FUNCTIONS(LATE_NAME) NULL};
    if (!late_library_load("libcurl.so.4", "libcurl4", names, client, error))
        return NULL;
    configure(client, whole);
    return g_steal_pointer(&client);
}

void prometheus_client_free(PrometheusClient *client)
{
    if (!client)
        return;
    if (client->handle) {
        client->curl_easy_cleanup(client->handle);
        client->curl_slist_free_all(client->headers);
    }
    g_free(client->name);
    g_string_free(client->answer, TRUE);
    json_decref(client->rows);
    g_clear_error(&client->failure);
    g_free(client->warning);
    g_free(client);
}

const char *prometheus_client_name(const PrometheusClient *client)
{
    return client->name;
}

const GError *prometheus_client_failure(const PrometheusClient *client)
{
    return client->failure;
}

const char *prometheus_client_warning(const PrometheusClient *client)
{
    return client->warning;
}

static bool post(PrometheusClient *client, const char *expression)
{
    g_autofree char *escaped = g_uri_escape_string(expression, NULL, FALSE);
    g_autofree char *form = g_strdup_printf("query=%s&time=%.3f", escaped, client->now);
    g_string_truncate(client->answer, 0);
    client->curl_easy_setopt(client->handle, CURLOPT_COPYPOSTFIELDS, form);
    CURLcode result = client->curl_easy_perform(client->handle);
    if (result == CURLE_WRITE_ERROR)
        return agent_fail(&client->failure,
                          "%s sent over %d MB; narrow --since, --executable or --cgroup",
                          client->name, LARGEST_ANSWER_BYTES >> 20);
    return result == CURLE_OK ||
           agent_fail(&client->failure, "cannot query %s: %s; is Prometheus listening there?",
                      client->name, client->curl_easy_strerror(result));
}

static void report_refusal(PrometheusClient *client, const json_t *answer)
{
    long status = 0;
    client->curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    const char *complaint = json_string_value(json_object_get(answer, "error"));
    if (complaint)
        agent_fail(&client->failure, "%s refused a query: %s", client->name, complaint);
    else if (status == 401 || status == 403)
        agent_fail(&client->failure,
                   "%s wants credentials (HTTP %ld); put a header in " PROMETHEUS_HEADER_VARIABLE,
                   client->name, status);
    else
        agent_fail(&client->failure,
                   "%s does not answer as Prometheus does (HTTP %ld); give the address of the "
                   "server that scrapes the agents, without /api/v1",
                   client->name, status);
}

const json_t *prometheus_query(PrometheusClient *client, const char *expression)
{
    g_clear_pointer(&client->rows, json_decref);
    if (client->failure || !post(client, expression))
        return NULL;
    json_auto_t *answer = json_loadb(client->answer->str, client->answer->len, 0, NULL);
    json_t *result = json_object_get(json_object_get(answer, "data"), "result");
    if (!json_is_array(result)) {
        report_refusal(client, answer);
        return NULL;
    }
    const char *warning = json_string_value(json_array_get(json_object_get(answer, "warnings"), 0));
    if (warning && !client->warning)
        client->warning = g_strdup(warning);

    client->rows = json_array();
    for (size_t i = 0; i < json_array_size(result); i++) {
        json_t *series = json_array_get(result, i), *labels = json_object_get(series, "metric");
        json_t *value = json_array_get(json_object_get(series, "value"), 1);
        if (json_is_string(value) && json_object_set(labels, "value", value) == 0)
            json_array_append(client->rows, labels);
    }
    return client->rows;
}

/* Instant queries to the HTTP API of Prometheus, Thanos or Mimir. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Where it is set, its value is sent as one more header: a token, or a tenant's id. */
#define PROMETHEUS_HEADER_VARIABLE "KREMPERF_PROMETHEUS_HEADER"

typedef struct PrometheusClient PrometheusClient;

/* All its queries are evaluated at the Unix time `now`. */
PrometheusClient *prometheus_client_new(const char *url, double now, GError **error);
void prometheus_client_free(PrometheusClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrometheusClient, prometheus_client_free)

/* The URL without its password. */
const char *prometheus_client_name(const PrometheusClient *client);
/* An array that holds the labels of each series, with its value as the label "value". It lives
 * until the next query. After a failure, this and every later query give NULL. */
const json_t *prometheus_query(PrometheusClient *client, const char *expression);
/* The first failure, or NULL. */
const GError *prometheus_client_failure(const PrometheusClient *client);
/* The server's last warning, such as that some of its stores did not answer; or NULL. */
const char *prometheus_client_warning(const PrometheusClient *client);

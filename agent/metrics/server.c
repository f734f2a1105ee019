/* Serves the agent's two pages through libmicrohttpd. */
#include "agent/metrics/server.h"

#include "agent/error.h"
#include "agent/metrics/clients.h"
#include "agent/metrics/late_library.h"

#include <fcntl.h>
#include <microhttpd.h>

enum {
    MOST_CONNECTIONS = 512, /* with those of a burst that are being closed */
    IDLE_SECONDS = 120,
    DEFAULT_PROFILE_SECONDS = 30, /* as Go's handler has it */
    LONGEST_PROFILE_SECONDS = 300,
};
#define PLAIN_TEXT "text/plain; version=0.0.4; charset=utf-8"

#define MHD_FUNCTIONS(EACH)               \
    EACH(MHD_start_daemon)                \
    EACH(MHD_stop_daemon)                 \
    EACH(MHD_get_connection_info)         \
    EACH(MHD_lookup_connection_value)     \
    EACH(MHD_create_response_from_buffer) \
    EACH(MHD_add_response_header)         \
    EACH(MHD_queue_response)              \
    EACH(MHD_destroy_response)

struct Server {
    MHD_FUNCTIONS(LATE_POINTER)
    struct MHD_Daemon *daemon;
    ServerPages pages;
    Clients clients;
    char *url;
};

GSocketAddress *server_parse_address(const char *text, GError **error)
{
    const char *colon = strrchr(text, ':');
    g_autofree char *host = g_strndup(text, colon ? colon - text : 0);
    g_strstrip(g_strdelimit(host, "[]", ' '));
    guint64 port = 0;
    GSocketAddress *address = NULL;
    if (g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, G_MAXUINT16, &port, NULL))
        address = g_inet_socket_address_new_from_string(
            *host && strcmp(host, "localhost") != 0 ? host : "127.0.0.1", (guint)port);
    if (!address)
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "--listen takes a port, or a numeric address and a port, as in 9464, "
                    "10.0.0.5:9464 or [::1]:9464; not '%s'",
                    text);
    return address;
}

/* Takes the body. */
static enum MHD_Result respond(const Server *server, struct MHD_Connection *connection,
                               unsigned status, const char *type, GBytes *body)
{
    size_t size = 0;
    void *bytes = g_bytes_unref_to_data(body, &size);
    struct MHD_Response *response =
        server->MHD_create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE);
    server->MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    enum MHD_Result result = server->MHD_queue_response(connection, status, response);
    server->MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(const Server *server, struct MHD_Connection *connection,
                              unsigned status, const char *why)
{
    return respond(server, connection, status, PLAIN_TEXT, g_bytes_new_static(why, strlen(why)));
}

static int socket_of(const Server *server, struct MHD_Connection *connection)
{
    return server->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

static void on_connection(void *data, struct MHD_Connection *connection,
                          void **context G_GNUC_UNUSED, enum MHD_ConnectionNotificationCode change)
{
    Server *server = data;
    if (change == MHD_CONNECTION_NOTIFY_STARTED)
        clients_add(&server->clients, socket_of(server, connection));
    else
        clients_remove(&server->clients, socket_of(server, connection));
}

static enum MHD_Result serve_profile(Server *server, struct MHD_Connection *connection)
{
    const char *text =
        server->MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
    guint64 seconds = DEFAULT_PROFILE_SECONDS;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, LONGEST_PROFILE_SECONDS, &seconds, NULL))
        return refuse(server, connection, MHD_HTTP_BAD_REQUEST,
                      "seconds must be a whole number from 1 to 300\n");
    int socket = socket_of(server, connection);
    if (!clients_begin_wait(&server->clients, socket))
        return refuse(server, connection, MHD_HTTP_TOO_MANY_REQUESTS,
                      "too many profiles are being taken; ask again when one has ended\n");
    GBytes *profile = server->pages.profile(server->pages.context, (double)seconds, socket);
    clients_end_wait(&server->clients, socket);
    if (!profile)
        return refuse(server, connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the agent is stopping\n");
    return respond(server, connection, MHD_HTTP_OK, "application/octet-stream", profile);
}

static enum MHD_Result serve(void *data, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version G_GNUC_UNUSED,
                             const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
                             void **request)
{
    Server *server = data;
    clients_note_request(&server->clients, socket_of(server, connection));
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(server, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n");
    /* An answer to the first call, which brings the headers alone, would end the connection. */
    if (!*request) {
        *request = data;
        return MHD_YES;
    }
    if (strcmp(path, "/metrics") == 0)
        return respond(server, connection, MHD_HTTP_OK, PLAIN_TEXT,
                       server->pages.metrics(server->pages.context));
    if (strcmp(path, "/debug/pprof/profile") == 0)
        return serve_profile(server, connection);
    return refuse(server, connection, MHD_HTTP_NOT_FOUND,
                  "kremperf serves /metrics and /debug/pprof/profile?seconds=N\n");
}

static GSocket *listen_at(GSocketAddress *address, GError **error)
{
    g_autoptr(GSocket) socket = g_socket_new(g_socket_address_get_family(address),
                                             G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, error);
    if (socket)
        g_socket_set_listen_backlog(socket, MOST_CONNECTIONS);
    if (socket && g_socket_bind(socket, address, TRUE, error) && g_socket_listen(socket, error))
        return g_steal_pointer(&socket);
    g_prefix_error(error, "cannot listen, so choose another --listen: ");
    return NULL;
}

Server *server_start(GSocketAddress *address, const ServerPages *pages, GError **error)
{
    static const char *const names[] = {MHD_FUNCTIONS(LATE_NAME) NULL};
    g_autofree Server *server = g_new0(Server, 1);
    if (!late_library_load("libmicrohttpd.so.12", "libmicrohttpd12", names, server, error))
        return NULL;
    g_autoptr(GSocket) socket = listen_at(address, error);
    g_autoptr(GSocketAddress) bound = socket ? g_socket_get_local_address(socket, error) : NULL;
    if (!bound)
        return NULL;

    server->pages = *pages;
    server->daemon = server->MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        serve, server, MHD_OPTION_LISTEN_SOCKET, fcntl(g_socket_get_fd(socket), F_DUPFD_CLOEXEC, 0),
        MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
    if (!server->daemon) {
        agent_fail(error, "cannot start the HTTP server; check the limits on threads and files");
        return NULL;
    }
    g_autofree char *place = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(bound));
    server->url = g_strconcat("http://", place, NULL);
    return g_steal_pointer(&server);
}

void server_stop(Server *server)
{
    if (!server)
        return;
    server->MHD_stop_daemon(server->daemon);
    g_free(server->url);
    g_free(server);
}

const char *server_url(const Server *server)
{
    return server->url;
}

/* Frames each message by its length. */
#include "agent/analysis/channel.h"

#include <errno.h>
#include <stdint.h>
#include <sys/socket.h>

enum { LARGEST_MESSAGE_BYTES = 32 << 20 };

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Control;

static bool send_frame(int socket, const void *bytes, uint32_t length, int attachment)
{
    struct iovec parts[] = {{&length, sizeof length}, {(void *)bytes, length}};
    struct msghdr envelope = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
    Control control = {0};
    if (attachment >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof attachment);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &attachment, sizeof attachment);
        envelope.msg_control = &control;
        envelope.msg_controllen = sizeof control;
    }
    return sendmsg(socket, &envelope, MSG_NOSIGNAL) == (ssize_t)(sizeof length + length);
}

bool channel_send(int socket, json_t *message, int attachment)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(message);
    return send_frame(socket, text, text ? strlen(text) : 0, attachment);
}

bool channel_send_bytes(int socket, GBytes *bytes)
{
    return send_frame(socket, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), -1);
}

/* Without room for a descriptor, the kernel discards any that was sent. */
static bool receive_exactly(int socket, void *buffer, size_t size, Control *control)
{
    struct iovec rest = {buffer, size};
    while (rest.iov_len > 0) {
        struct msghdr envelope = {.msg_iov = &rest,
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = control ? sizeof *control : 0};
        ssize_t count = recvmsg(socket, &envelope, MSG_WAITALL | MSG_CMSG_CLOEXEC);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return false;
        rest = (struct iovec){(char *)rest.iov_base + count, rest.iov_len - count};
        control = NULL;
    }
    return true;
}

static GBytes *receive_frame(int socket, int *attachment)
{
    uint32_t length = 0;
    Control control = {0};
    bool has_length = receive_exactly(socket, &length, sizeof length, attachment ? &control : NULL);
    if (attachment) {
        *attachment = -1;
        if (control.header.cmsg_type == SCM_RIGHTS)
            memcpy(attachment, CMSG_DATA(&control.header), sizeof *attachment);
    }
    if (!has_length || length > LARGEST_MESSAGE_BYTES)
        return NULL;
    g_autofree char *bytes = g_malloc(length + 1);
    return receive_exactly(socket, bytes, length, NULL)
               ? g_bytes_new_take(g_steal_pointer(&bytes), length)
               : NULL;
}

json_t *channel_receive(int socket, int *attachment)
{
    g_autoptr(GBytes) text = receive_frame(socket, attachment);
    return text ? json_loadb(g_bytes_get_data(text, NULL), g_bytes_get_size(text), JSON_DECODE_ANY,
                             NULL)
                : NULL;
}

GBytes *channel_receive_bytes(int socket)
{
    return receive_frame(socket, NULL);
}

json_t *channel_pack_bytes(const char *bytes)
{
    g_autofree char *escaped = g_strescape(bytes ? bytes : "", NULL);
    return json_string(escaped);
}

char *channel_unpack_bytes(const json_t *string)
{
    return g_strcompress(json_is_string(string) ? json_string_value(string) : "");
}

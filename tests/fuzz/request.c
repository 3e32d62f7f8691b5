/* SPDX-License-Identifier: MIT */
/*
 * The control socket: its framing, its requests, and the objects in them. An input that starts with
 * "{" is sent in a good frame; any other follows the greeting as it is.
 */
#include "fuzz.h"

#include "api/request.h"
#include "model/manifest.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "fuzz.sock"};
static bool connected;

static void on_request(WireHandler *handler G_GNUC_UNUSED, Envelope *envelope, const char *body,
                       size_t length)
{
    Request *request = request_decode(envelope, body, length);

    if (request == NULL)
        return;

    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Manifest) manifest = manifest_new(OWNER_API);
    json_t *objects = json_object_get(request->fields, "objects");
    if (json_is_object(objects))
        manifest_add(manifest, document_new(NULL, json_incref(objects)), problems);
    request_fail_with(request, "invalid", problems_to_json(problems, false));
}

static void on_hang_up(WireHandler *handler G_GNUC_UNUSED)
{
    connected = false;
}

static void listen_once(void)
{
    static WireHandler handler = {on_request, on_hang_up};
    static Listener *listener;

    if (listener != NULL)
        return;
    listener = wire_listen(address.sun_path, WIRE_REP, NULL);
    g_assert(listener != NULL);
    wire_serve(listener, &handler);
}

static GByteArray *frame(const uint8_t *data, size_t size)
{
    static const guint8 greeting[] = {0, 'S', 'P', 0, 0, 0x30, 0, 0};
    static const guint8 route[] = {0x80, 0, 0, 1};
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), greeting, sizeof greeting);
    uint64_t length = htobe64(sizeof route + size);

    if (size > 0 && data[0] == '{') {
        g_byte_array_append(bytes, (const guint8[]){1}, 1);
        g_byte_array_append(bytes, (const guint8 *)&length, sizeof length);
        g_byte_array_append(bytes, route, sizeof route);
    }
    return g_byte_array_append(bytes, data, (guint)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) bytes = frame(data, size);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    char reply[4096];

    listen_once();
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        write(fd, bytes->data, bytes->len) != (ssize_t)bytes->len || shutdown(fd, SHUT_WR) < 0)
        abort();
    for (connected = true; connected;) {
        g_main_context_iteration(NULL, true);
        while (read(fd, reply, sizeof reply) > 0)
            continue;
    }
    close(fd);
    return 0;
}

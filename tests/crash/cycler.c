/* SPDX-License-Identifier: MIT */
/* cycler FIRST LAST FOLDER: applies and deletes a volume and its mount, under a new name each time.
 */
#include <glib.h>
#include <nng/nng.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool ask(nng_socket socket, const char *command, const char *objects)
{
    g_autofree char *request = g_strdup_printf(
        "{\"version\":1,\"command\":\"%s\",\"wait_ms\":30000,\"objects\":%s}", command, objects);
    char reply[4096] = "";
    size_t size = sizeof reply - 1;

    if (nng_send(socket, request, strlen(request), 0) == 0 &&
        nng_recv(socket, reply, &size, 0) == 0 && strstr(reply, "\"ok\":true") != NULL &&
        strstr(reply, "\"changed\":true") != NULL)
        return true;
    g_printerr("%s gave %s\n", request, reply);
    return false;
}

int main(int argc, char **argv)
{
    g_autofree char *address =
        g_strconcat("ipc://", getenv("BERTH_RUN_DIR"), "/control.sock", NULL);

    if (argc != 4)
        return EXIT_FAILURE;
    for (long i = strtol(argv[1], NULL, 10); i <= strtol(argv[2], NULL, 10); i++) {
        /* One in a hundred is a claim, with a loop device and a filesystem. */
        g_autofree char *objects =
            i % 100 == 0 ? g_strdup_printf("{\"claims\":[{\"name\":\"c%06ld\",\"size\":\"8MiB\","
                                           "\"at\":\"%s/mnt/%06ld\"}]}",
                                           i, argv[3], i)
                         : g_strdup_printf(
                               "{\"volumes\":[{\"name\":\"v%06ld\",\"type\":\"host-path\","
                               "\"params\":{\"path\":\"%s/site\"}}],\"workloads\":[{\"name\":"
                               "\"w%06ld\",\"mounts\":[{\"name\":\"m\",\"volume\":\"v%06ld\"}]}]}",
                               i, argv[3], i, i);
        nng_socket socket;

        if (nng_req0_open(&socket) != 0 ||
            nng_socket_set_ms(socket, NNG_OPT_RECVTIMEO, 60000) != 0 ||
            nng_dial(socket, address, NULL, 0) != 0 || !ask(socket, "apply", objects) ||
            !ask(socket, "delete", objects) || nng_close(socket) != 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

/* SPDX-License-Identifier: MIT */
/*
 * All that a driver's process may send: a stream, whose first byte chooses the socket and whose
 * second how it is cut up; or one message, which gets a frame here. Each message is then read as
 * everything that it could be; no service is run.
 */
#include "fuzz.h"

#include "plugin/results.h"
#include "plugin/wire/description.h"
#include "plugin/wire/dispatch.h"
#include "plugin/wire/peer.h"
#include "plugin/wire/reply.h"
#include "plugin/wire/structs.h"

#include <string.h>

/* What the journal would be given must load again. */
static void check_storable(const json_t *value)
{
    g_autofree char *text = value != NULL ? json_to_text(value) : NULL;
    g_autoptr(json_t) again = text != NULL ? json_loads(text, 0, NULL) : NULL;

    g_assert(value == NULL || json_equal(value, again));
}

static void read_as_reply(const json_t *body, Driver *driver)
{
    g_autoptr(Spec) volume = spec_new(KIND_VOLUME, "v");
    g_auto(Call) call = {
        .operation = OP_PROVISION, .driver = driver, .spec = volume, .watch = &(Watch){0}};
    struct berth_pool pool = {.size = sizeof pool};

    call_begin(&call);
    berth_status status = reply_read(&call, body);
    if (status == BERTH_DONE)
        status = reply_read_struct(&call, json_object_get(body, "pool"), &pool_layout, &pool);
    if (call_end(&call, status) && results_check(&call))
        json_decref(results_to_params(driver, call.results));
    g_assert(call.outcome < OUTCOME_COUNT &&
             (call.outcome == OUTCOME_DONE) == (call.error == NULL));
    g_assert(error_reason(call.error) < REASON_COUNT && call.health <= HEALTH_MISSING);
    g_assert(call.error == NULL || g_utf8_validate(call.error->message, -1, NULL));
    check_storable(call.results);
    check_storable(call.remembered);
}

static void read_message(json_t *body)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Driver) driver = description_read("fuzz.driver", body, &refusal);

    g_assert((driver == NULL) == (refusal != NULL));
    g_assert(driver == NULL || driver->table.threads <= BERTH_THREADS_PARALLEL);
    if (driver == NULL) {
        g_autoptr(json_t) plain = json_pack("{sisss[s]}", "protocol", WIRE_VERSION, "name", "fuzz",
                                            "callbacks", "set_up");

        driver = description_read("fuzz.driver", plain, NULL);
    }
    read_as_reply(body, driver);

    bool valid = dispatch_check(body, &error);
    g_assert(valid == (error == NULL));
}

static void read_stream(SocketKind socket, size_t piece, const uint8_t *data, size_t size)
{
    Peer *peer = peer_new(socket, -1, 1);
    g_autoptr(GError) error = NULL;

    for (size_t at = 0; at < size && error == NULL; at += piece) {
        g_byte_array_append(peer->in, data + at, (guint)MIN(piece, size - at));
        for (Frame frame; peer_take(peer, &frame, &error); json_decref(frame.body))
            read_message(frame.body);
        g_assert(peer->taken <= peer->in->len);
    }
    /* What it sent is quoted in one line of the log. */
    for (const char *at = error != NULL ? error->message : ""; *at != '\0'; at++)
        g_assert(g_ascii_isprint(*at));
    g_free(peer_describe_rest(peer));
    peer_free(peer);
}

/* Random changes would seldom keep a frame's length right. */
static void read_framed(const uint8_t *data, size_t size)
{
    static const guint8 start[] = {0, 'S', 'P', 0, 0, 0x31, 0, 0, 1};
    static const guint8 id[] = {0x80, 0, 0, 1};
    uint64_t length = GUINT64_TO_BE(sizeof id + size);
    g_autoptr(GByteArray) stream = g_byte_array_new();

    g_byte_array_append(stream, start, sizeof start);
    g_byte_array_append(stream, (const guint8 *)&length, sizeof length);
    g_byte_array_append(stream, id, sizeof id);
    g_byte_array_append(stream, data, (guint)size);
    read_stream(SOCKET_CALLS, stream->len, stream->data, stream->len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0 && data[0] == '{')
        read_framed(data, size);
    else if (size >= 2)
        read_stream(data[0] % SOCKET_COUNT, (size_t)data[1] + 1, data + 2, size - 2);
    return 0;
}

/* SPDX-License-Identifier: MIT */
/*
 * usage: call DRIVER STATE-DIR VOLUME FACTS open|fence|health|close...
 * Makes a node's calls in an order, and with grants, of the test's choosing. VOLUME and FACTS are
 * JSON. It prints the device that each open gives, and how the first call that fails does so.
 */
#include "plugin/call.h"
#include "model/schema.h"
#include "plugin/resolve.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DRIVER = 1, STATE_DIR, VOLUME, FACTS, FIRST_CALL };

static const char *name_status(const Call *call)
{
    if (call->outcome != OUTCOME_FAILED)
        return call->outcome == OUTCOME_TRY_AGAIN ? "try again" : "uncertain";
    if (error_reason(call->error) == REASON_DENIED)
        return "denied";
    return error_reason(call->error) == REASON_UNSUPPORTED ? "unsupported" : "failed";
}

static DriverOperation operation_named(const char *name)
{
    if (strcmp(name, "open") == 0)
        return OP_OPEN;
    if (strcmp(name, "fence") == 0)
        return OP_FENCE;
    return strcmp(name, "health") == 0 ? OP_MEASURE : OP_CLOSE;
}

static bool make_call(Call call, const char *name)
{
    Watch watch = {.deadline = g_get_monotonic_time() + 2 * G_TIME_SPAN_MINUTE};

    call.watch = &watch;
    call.operation = operation_named(name);
    bool done = call_run_here(&call);
    if (!done)
        g_printerr("%s: %s: %s\n", name, name_status(&call), call.error->message);
    else if (call.operation == OP_OPEN)
        g_print("%s\n", get_text(call.results, BERTH_KEY_DEVICE));
    else if (call.health_message != NULL)
        g_printerr("%s: %s\n", health_name(call.health), call.health_message);
    put_all(call.facts, call.results);
    call_clear(&call);
    return done;
}

int main(int argc, char **argv)
{
    if (argc <= FIRST_CALL) {
        g_printerr("usage: call DRIVER STATE-DIR VOLUME FACTS open|fence|health|close...\n");
        return EXIT_FAILURE;
    }

    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) volume = json_loads(argv[VOLUME], 0, NULL);
    g_autoptr(json_t) facts = json_loads(argv[FACTS], 0, NULL);
    g_autoptr(Driver) driver = driver_load(argv[DRIVER], &error);
    g_autoptr(Spec) spec = driver != NULL ? spec_from_json(KIND_VOLUME, volume, &error) : NULL;
    if (spec == NULL || facts == NULL || !resolve_storage(driver, spec, &error)) {
        g_printerr("call: %s\n", error != NULL ? error->message : "FACTS is not JSON");
        return EXIT_FAILURE;
    }

    const Call call = {.driver = driver,
                       .spec = spec,
                       .facts = facts,
                       .node = "n1",
                       .target = "/",
                       .state_dir = argv[STATE_DIR]};
    for (int i = FIRST_CALL; i < argc; i++) {
        if (!make_call(call, argv[i]))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

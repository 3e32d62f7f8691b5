/* SPDX-License-Identifier: MIT */
/* What a call or an event says besides its arguments: the settings, log level and deadline. */
#pragma once

#include "plugin/call.h"

/* Adds them to the message. */
void context_write(const Call *call, json_t *message);

/* The call that a shared object's process makes of such a message, with what that call needs. */
typedef struct Context {
    Call call;
    Watch watch;
    Spec *volume, *config;
} Context;

/* The call points into `message`, and its `driver` is for the caller to set. */
void context_read(Context *context, const json_t *message, const char *volume);
void context_clear(Context *context);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Context, context_clear)

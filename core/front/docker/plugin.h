/* SPDX-License-Identifier: MIT */
/* Docker's volume plugin protocol, which Podman speaks too. */
#pragma once

#include "daemon/http.h"

extern const HttpService docker_plugin;

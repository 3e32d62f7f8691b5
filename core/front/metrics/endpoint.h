/* SPDX-License-Identifier: MIT */
/* GET /metrics. */
#pragma once

#include "daemon/http.h"

extern const HttpService metrics_endpoint;

/* SPDX-License-Identifier: MIT */
#pragma once

#include_next <sys/ioctl.h>

/* musl takes the request as an int, and many of Linux's requests have the top bit set. */
#ifndef __GLIBC__
#define ioctl(fd, request, ...) ioctl(fd, (int)(request), ##__VA_ARGS__)
#endif

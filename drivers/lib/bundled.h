/* SPDX-License-Identifier: MIT */
/*
 * For a driver that was not in the first release, whose name a vendor may therefore have used. It
 * sets BERTH_DRIVER_YIELDS, is in `yielding_drivers` of the Makefile, and includes this file once.
 */
#pragma once

/* `make install` replaces only a file that has this text, and so never a vendor's. */
static const char bundled_mark[] __attribute__((used)) = "This driver is bundled with Berth.";

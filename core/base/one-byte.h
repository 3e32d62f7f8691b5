/* SPDX-License-Identifier: MIT */
/* For the enums in records that a node may have by the hundred thousand. */
#pragma once

/* Written after `enum`, it has the type take one byte instead of four. */
#define ONE_BYTE __attribute__((packed))

# SPDX-License-Identifier: MIT
# Builds the example drivers from the installed header alone. Copy this folder, and run make.

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -Wall -Wextra
DRIVER_FLAGS = -std=gnu11 -shared -fPIC -fvisibility=hidden -Wl,-Bsymbolic -Wl,--exclude-libs,ALL \
	$(shell $(PKG_CONFIG) --cflags berth-driver)

.PHONY: all clean
all: tmpfs.so array.so fuse.so

array.so: array-api.c array-api.h

%.so: %.c
	$(CC) $(DRIVER_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)

clean:
	rm -f tmpfs.so array.so fuse.so

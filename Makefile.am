# SPDX-License-Identifier: MIT
# One build for the whole tree; each folder adds to it in its Makemodule.am.

# With this, any GLib warns of a function that the oldest supported one lacks.
GLIB_FLOOR = -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_66 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_66

AM_CPPFLAGS = -D_GNU_SOURCE $(COMPAT_CPP) -I$(srcdir)/sdk/include -I$(srcdir)/core \
	$(LIBRARY_CFLAGS) $(GLIB_FLOOR) \
	-DBERTH_HOST -DDEFAULT_CONFIG='"$(configfile)"' -DDEFAULT_STATE_DIR='"$(statedir)"' \
	-DDEFAULT_RUN_DIR='"$(rundir)"' -DDEFAULT_DRIVER_DIR='"$(driverdir)"' \
	-DHELPER_DIR='"$(pkglibexecdir)"'
AM_CFLAGS = -std=c11 -pthread $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)
# musl gives a thread 128 KiB of stack unless the program asks for more, as glibc's 8 MiB here.
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,stack-size=8388608

# A driver sees the public header, and nothing else of Berth's.
DRIVER_CPP = -D_GNU_SOURCE $(COMPAT_CPP) -I$(srcdir)/sdk/include
DRIVER_C = -std=c11 -fPIC -fvisibility=hidden $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)
DRIVER_LD = -shared

bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
driver_PROGRAMS =
yielding_drivers =
noinst_PROGRAMS = $(yielding_drivers)
check_PROGRAMS =
noinst_LIBRARIES =
TESTS =
MANUALS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CONTRIBUTING.md bootstrap .clang-format .clang-tidy

include compat/Makemodule.am
include grpc/Makemodule.am
include core/Makemodule.am
include core/archive/Makemodule.am
include drivers/Makemodule.am
include sdk/Makemodule.am
include docs/Makemodule.am
include conf/Makemodule.am
include tests/Makemodule.am

# Each of MANUALS is made from the scdoc file beside it, and its name ends in its section.
if HAVE_SCDOC
man_MANS = $(MANUALS)
CLEANFILES += $(MANUALS)

$(MANUALS): %: %.scd
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.part && mv $@.part $@
endif

# The archive takes every text file of these folders, so a new test or page needs no listing.
# What is excluded is what a build in the source tree leaves there.
dist-hook:
	cd $(srcdir) && grep -rIlZ --exclude-dir=.deps --exclude='*.log' --exclude='*.trs' \
		--exclude='*.[1-8]' --exclude='*.pc' --exclude='*.service' --exclude='*.timer' --exclude='*~' \
		--exclude='*.pb-c.[ch]' '' compat conf core docs drivers grpc sdk tests | \
		xargs -0 cp -pf --parents -t '$(abs_builddir)/$(distdir)'

# SPDX-License-Identifier: MIT
AC_PREREQ([2.69])
AC_INIT([Berth], [0.1.0], [], [berth])
AC_CONFIG_SRCDIR([sdk/include/berth/driver.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# Autoconf's checks tidy up with `rm -f core`, and here that is a folder.
rm() {
    for argument; do
        shift
        test "$argument" = core || set -- "$@" "$argument"
    done
    command rm "$@"
}

AC_PROG_CC
: "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([GLIB], [glib-2.0 >= 2.66])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([LIBCONFIG], [libconfig >= 1.5])
PKG_CHECK_MODULES([LIBMOUNT], [mount >= 2.36])
PKG_CHECK_MODULES([BLKID], [blkid >= 2.36])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.34])
PKG_CHECK_MODULES([LIBARCHIVE], [libarchive >= 3.4])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4])
PKG_CHECK_MODULES([ZLIB], [zlib])
AC_CHECK_LIB([nng], [nng_req0_open], [AC_SUBST([NNG_LIBS], [-lnng])],
             [AC_MSG_ERROR([nng 1.x is needed, from 1.4 on (libnng-dev or nng-devel)])])
AC_MSG_CHECKING([whether nng is 1.x, from 1.4 on])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#include <nng/nng.h>
#if NNG_MAJOR_VERSION != 1 || NNG_MINOR_VERSION < 4
#error
#endif]])], [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([nng 1.x is needed, from 1.4 on; nng 2 has another interface])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])

# compat/ supplies these where the C library does not.
AC_CHECK_FUNCS([close_range mount_setattr posix_spawn_file_actions_addclosefrom_np])
AC_CHECK_DECLS([P_PIDFD], [], [], [[#include <sys/wait.h>]])
AC_CHECK_FUNC([statx], [], [AC_MSG_ERROR([glibc 2.31 or musl 1.2.5, or later, is needed])])

# On a 32-bit machine, sizes and times have 64 bits only on request. Drivers get the same flags.
AC_CHECK_SIZEOF([long])
AS_IF([test "$ac_cv_sizeof_long" = 4],
      [WIDE_TYPES="-D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64"
       AC_CHECK_LIB([atomic], [main])])
AC_SUBST([WIDE_TYPES])
# Without those flags, time_t has the size that it has in libarchive.
AC_CHECK_SIZEOF([time_t], [], [#include <time.h>])

# BERTH_OPTIONAL(SWITCH, NAME, MODULE, PURPOSE): a library that berthd opens when it first needs it.
# Only its headers take part in the build.
AC_DEFUN([BERTH_OPTIONAL], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $4 (default: built if $3 is found)])])
    have_$1=no
    AS_IF([test "$with_$1" != no],
          [PKG_CHECK_MODULES([$2], [$3], [have_$1=yes],
                             [AS_IF([test "$with_$1" = yes],
                                    [AC_MSG_ERROR([--with-$1 was given, but $3 was not found])])])])
    AS_IF([test "$have_$1" = yes], [AC_DEFINE([HAVE_$2], [1], [Build $4.])])
    AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])
])
BERTH_OPTIONAL([curl], [CURL], [libcurl], [clusters])
BERTH_OPTIONAL([microhttpd], [MICROHTTPD], [libmicrohttpd], [the Docker plugin and metrics over HTTP])
BERTH_OPTIONAL([cryptsetup], [CRYPTSETUP], [libcryptsetup], [encryption])
BERTH_OPTIONAL([systemd], [SYSTEMD], [libsystemd], [the units and notifications])

# berth-csi and the csi driver link these two libraries; berthd does not.
AC_ARG_WITH([csi], [AS_HELP_STRING([--without-csi], [leave out berth-csi and the csi driver (default:
                                   built if libnghttp2, libprotobuf-c and protoc-c are found)])])
have_grpc=no
AS_IF([test "$with_csi" != no],
      [AC_PATH_PROG([PROTOC_C], [protoc-c])
       PKG_CHECK_MODULES([GRPC_SYSTEM], [libnghttp2 >= 1.43 libprotobuf-c >= 1.3],
                         [test -z "$PROTOC_C" || have_grpc=yes], [:])])
AS_IF([test "$with_csi,$have_grpc" = yes,no],
      [AC_MSG_ERROR([--with-csi was given, but libnghttp2, libprotobuf-c or protoc-c was not found])])
AM_CONDITIONAL([HAVE_GRPC], [test "$have_grpc" = yes])

# BERTH_DRIVER(DRIVER, NAME)
AC_DEFUN([BERTH_DRIVER], [
    AC_ARG_ENABLE([driver-$1], [AS_HELP_STRING([--disable-driver-$1], [leave out the $1 driver])])
    AM_CONDITIONAL([BUILD_$2], [test "$enable_driver_[]m4_translit([$1], [-], [_])" != no])
])
BERTH_DRIVER([host-path], [HOST_PATH])
BERTH_DRIVER([loop-block], [LOOP_BLOCK])
BERTH_DRIVER([block], [BLOCK])
BERTH_DRIVER([nfs], [NFS])
BERTH_DRIVER([iscsi], [ISCSI])
BERTH_DRIVER([smb], [SMB])
BERTH_DRIVER([btrfs], [BTRFS])
BERTH_DRIVER([lvm], [LVM])
BERTH_DRIVER([mount], [MOUNT])

PKG_CHECK_MODULES([CMOCKA], [cmocka >= 1.1], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_PATH_PROG([SCDOC], [scdoc])
AM_CONDITIONAL([HAVE_SCDOC], [test -n "$SCDOC"])

# The libraries' own headers are not held to this project's warnings.
LIBRARY_CFLAGS=$(echo "$GLIB_CFLAGS $JANSSON_CFLAGS $LIBCONFIG_CFLAGS $LIBMOUNT_CFLAGS" \
    "$BLKID_CFLAGS $SQLITE_CFLAGS $CURL_CFLAGS $MICROHTTPD_CFLAGS $SYSTEMD_CFLAGS" \
    "$LIBARCHIVE_CFLAGS $ZSTD_CFLAGS $ZLIB_CFLAGS $CRYPTSETUP_CFLAGS" |
    sed 's/\(^\| \)-I/ -isystem /g')
AC_SUBST([LIBRARY_CFLAGS])

WARNING_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes"
WARNING_CFLAGS="$WARNING_CFLAGS -Wformat=2 -Wvla -Wno-psabi"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers],
              [AS_HELP_STRING([--enable-sanitizers@<:@=LIST@:>@], [build with -fsanitize=LIST
                              (address,undefined)])])
AS_CASE([$enable_sanitizers], [yes], [enable_sanitizers=address,undefined])
AS_CASE([$enable_sanitizers], [""|no], [],
        [SANITIZER_CFLAGS="-fsanitize=$enable_sanitizers -fno-sanitize-recover=all"
         SANITIZER_CFLAGS="$SANITIZER_CFLAGS -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

# Whatever the prefix, the programs look in /etc, /var and /run unless those options are given.
AS_IF([test "$sysconfdir" = '${prefix}/etc'], [configfile=/etc], [configfile='${sysconfdir}'])
AS_IF([test "$localstatedir" = '${prefix}/var'], [statedir=/var], [statedir='${localstatedir}'])
AS_CASE([$runstatedir], [""|'${localstatedir}/run'], [rundir=/run], [rundir='${runstatedir}'])
AC_SUBST([configfile], [$configfile/berth/berth.conf])
AC_SUBST([statedir], [$statedir/lib/berth])
AC_SUBST([rundir], [$rundir/berth])
AC_SUBST([driverdir], ['${libdir}/berth/drivers'])

# BERTH_FOLDER(NAME, DEFAULT, CONTENTS): the defaults are under the prefix, like all that is installed.
AC_DEFUN([BERTH_FOLDER], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [where $3 go ($2)])],
                [$1=$withval], [$1='$2'])
    AS_CASE([$$1], [yes|no|""], [AC_MSG_ERROR([--with-$1 takes a folder])])
    AC_SUBST([$1])
])
BERTH_FOLDER([systemdunitdir], [${prefix}/lib/systemd/system], [systemd's units])
BERTH_FOLDER([bashcompletiondir], [${datadir}/bash-completion/completions], [bash's completions])
BERTH_FOLDER([zshcompletiondir], [${datadir}/zsh/site-functions], [zsh's completions])

AC_CONFIG_FILES([Makefile sdk/berth-driver.pc])
AC_OUTPUT

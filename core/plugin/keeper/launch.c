/* SPDX-License-Identifier: MIT */
/* Starts the helper: as its user, with its input, and if it asks for one, with a FUSE mount. */
#include "base/fd.h"
#include "plugin/helper-files.h"
#include "plugin/keeper/keeper.h"

#include <berth/driver.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>

enum { FUSE_FD = 3, CANNOT_RUN = 127 };

/* Whom the helper runs as. */
typedef struct Account {
    uid_t uid;
    gid_t gid;
    char *name, *home; /* NULL if the user database has no such user */
} Account;

static void account_clear(Account *account)
{
    g_free(account->name);
    g_free(account->home);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Account, account_clear)

static bool parse_id(const char *text, uint32_t *id)
{
    guint64 number = 0;
    bool valid = g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL);

    *id = (uint32_t)number;
    return valid;
}

static bool find_group(const char *name, gid_t *gid, GError **error)
{
    if (parse_id(name, gid))
        return true;

    const struct group *group = getgrnam(name);
    if (group == NULL)
        return error_set(error, REASON_INVALID, "there is no group \"%s\"", name);
    *gid = group->gr_gid;
    return true;
}

/* Takes USER or USER:GROUP, each a name or a number. */
static bool find_account(const char *text, Account *account, GError **error)
{
    g_autofree char *user = g_strndup(text, strcspn(text, ":"));
    const char *group = strchr(text, ':');
    bool numeric = parse_id(user, &account->uid);
    const struct passwd *entry = numeric ? getpwuid(account->uid) : getpwnam(user);

    if (entry != NULL)
        *account = (Account){entry->pw_uid, entry->pw_gid, g_strdup(entry->pw_name),
                             g_strdup(entry->pw_dir)};
    else if (!numeric || group == NULL)
        return error_set(error, REASON_INVALID, "there is no user \"%s\"; add it, or give UID:GID",
                         user);
    return group == NULL || find_group(group + 1, &account->gid, error);
}

/* Root mounts, so the helper needs no right to, nor a way through the folders above the target. */
static int mount_fuse(const Orders *orders, const Account *account, GError **error)
{
    g_auto(Fd) device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    g_autofree char *program = g_path_get_basename(orders->file);
    g_autofree char *type = g_strconcat("fuse.", program, NULL);
    g_autofree char *options = g_strdup_printf(
        "fd=%d,rootmode=40000,user_id=%u,group_id=%u,allow_other,default_permissions", device,
        account->uid, account->gid);
    unsigned long read_only = (orders->flags & BERTH_HELPER_READ_ONLY) != 0 ? MS_RDONLY : 0;

    if (device < 0)
        error_set_errno(error, errno, "cannot open /dev/fuse");
    else if (mount(program, orders->sign, type, MS_NOSUID | MS_NODEV | read_only, options) < 0)
        error_set_errno(error, errno, "cannot mount FUSE on %s", orders->sign);
    else
        return fd_steal(&device);
    return -1;
}

/* The pipe and the log become its own too, or it could not open /dev/stdin and /dev/stdout. */
static bool become(const Account *account)
{
    return fchown(STDIN_FILENO, account->uid, account->gid) == 0 &&
           fchown(STDOUT_FILENO, account->uid, account->gid) == 0 &&
           (account->name != NULL ? initgroups(account->name, account->gid) : setgroups(0, NULL)) ==
               0 &&
           setgid(account->gid) == 0 && setuid(account->uid) == 0;
}

static char **make_environment(const Orders *orders, const Account *account)
{
    char **environment = g_strdupv(orders->environment);

    environment = g_environ_setenv(environment, "PATH", g_getenv("PATH"), false);
    environment = g_environ_setenv(environment, "LC_ALL", "C", false);
    if (account->name == NULL)
        return environment;
    environment = g_environ_setenv(environment, "USER", account->name, false);
    return g_environ_setenv(environment, "HOME", account->home, false);
}

/* Returns only on failure. A helper that outlived its keeper would be started a second time. */
static void run_helper(const Orders *orders, const Account *account, int log, int fuse)
{
    sigset_t none;

    if (dup2(KEEPER_INPUT_FD, STDIN_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0 && (fuse < 0 || dup2(fuse, FUSE_FD) >= 0) && setsid() >= 0 &&
        (orders->user == NULL || become(account)) &&
        (orders->unmanaged || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) && sigemptyset(&none) == 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(orders->file, orders->arguments, make_environment(orders, account));
}

/* posix_spawn cannot change the user. The pipe carries an errno, or is closed by the exec. */
static pid_t spawn(const Orders *orders, const Account *account, int log, int fuse, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    int code = errno;
    g_auto(Fd) news = ends[0];

    if (pid == 0) {
        run_helper(orders, account, log, fuse);
        code = errno;
        _exit(write(ends[1], &code, sizeof code) == sizeof code ? CANNOT_RUN : EXIT_FAILURE);
    }
    fd_clear(&ends[1]);
    if (pid > 0 && read(news, &code, sizeof code) == 0)
        return pid;
    error_set_errno(error, code, "cannot run %s%s%s", orders->file,
                    orders->user != NULL ? " as " : "", orders->user != NULL ? orders->user : "");
    return -1;
}

pid_t keeper_launch(const Orders *orders, int log, GError **error)
{
    bool needs_fuse = orders->ready == BERTH_READY_FUSE;
    g_auto(Account) account = {0};

    if (orders->user != NULL && !find_account(orders->user, &account, error))
        return -1;

    g_auto(Fd) fuse = needs_fuse ? mount_fuse(orders, &account, error) : -1;
    return needs_fuse && fuse < 0 ? -1 : spawn(orders, &account, log, fuse, error);
}

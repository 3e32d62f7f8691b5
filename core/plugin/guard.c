/* SPDX-License-Identifier: MIT */
#include "plugin/guard.h"

#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARK_SUFFIX ".crashed"

enum { MAX_FRAMES = 64, LAST_SECONDS = 5, MARK_SIZE = NAME_LIMIT + sizeof MARK_SUFFIX };

enum { SIGNAL_STACK_SIZE = 128 * 1024 };

typedef struct Suspect {
    const char *name, *file; /* interned */
    struct Suspect *next;
} Suspect;

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
static struct sigaction old_actions[G_N_ELEMENTS(fatal_signals)];
static int folder = -1;
static Suspect *_Atomic suspects;
static _Thread_local const char *running;

static void name_mark(const char *name, char mark[MARK_SIZE])
{
    g_strlcpy(mark, name, MARK_SIZE);
    g_strlcat(mark, MARK_SUFFIX, MARK_SIZE);
}

static const char *find_on_stack(void)
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);

    for (int i = 0; i < count; i++) {
        Dl_info object;

        for (const Suspect *suspect = dladdr(frames[i], &object) != 0 ? suspects : NULL;
             suspect != NULL; suspect = suspect->next) {
            if (strcmp(object.dli_fname, suspect->file) == 0)
                return suspect->name;
        }
    }
    return NULL;
}

static void leave_mark(void)
{
    const char *name = running != NULL ? running : find_on_stack();
    char mark[MARK_SIZE];

    if (name == NULL)
        return;
    name_mark(name, mark);
    /* The process is ending, so a failure cannot be reported. */
    (void)close(openat(folder, mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

static void on_fatal_signal(int number)
{
    alarm(LAST_SECONDS); /* reading the stack takes a lock that the crash may have left held */
    leave_mark();
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        (void)sigaction(fatal_signals[i], &old_actions[i], NULL);
    (void)raise(number);
}

void guard_install(const char *state_dir)
{
    const struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
    void *frame = NULL;
    bool armed = backtrace(&frame, 1) > 0; /* its first use loads a library */

    folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    armed = armed && folder >= 0 && atexit(leave_mark) == 0;
    for (size_t i = 0; armed && i < G_N_ELEMENTS(fatal_signals); i++)
        armed = sigaction(fatal_signals[i], &action, &old_actions[i]) == 0;
    if (!armed)
        g_printerr("warning: a driver that crashes berthd will not be noticed: %s\n",
                   g_strerror(errno));
}

void guard_watch(const char *name, const char *file)
{
    Suspect *suspect = g_new(Suspect, 1);

    *suspect = (Suspect){g_intern_string(name), g_intern_string(file), suspects};
    while (!atomic_compare_exchange_weak(&suspects, &suspect->next, suspect))
        continue;
}

static void free_signal_stack(gpointer memory)
{
    if (sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        g_free(memory);
}

/* After a stack overflow the handler needs another stack. A sanitizer may have set one already. */
static void provide_signal_stack(void)
{
    static GPrivate memory = G_PRIVATE_INIT(free_signal_stack);
    static _Thread_local bool tried;
    stack_t stack;

    if (tried)
        return;
    tried = true;
    if (sigaltstack(NULL, &stack) < 0 || (stack.ss_flags & SS_DISABLE) == 0)
        return;
    stack = (stack_t){.ss_sp = g_malloc(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE};
    g_private_set(&memory, stack.ss_sp);
    (void)sigaltstack(&stack, NULL); /* without it, only an overflow goes unmarked */
}

void guard_enter(const char *name)
{
    provide_signal_stack();
    running = name;
}

bool guard_has_mark(const char *name)
{
    char mark[MARK_SIZE];

    name_mark(name, mark);
    return faccessat(folder, mark, F_OK, 0) == 0;
}

bool guard_clear_mark(const char *name, GError **error)
{
    char mark[MARK_SIZE];

    name_mark(name, mark);
    return unlinkat(folder, mark, 0) == 0 || errno == ENOENT ||
           error_set_errno(error, errno, "cannot remove %s from the state folder", mark);
}

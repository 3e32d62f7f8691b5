/* SPDX-License-Identifier: MIT */
/*
 * berth-crypt: does one thing with a LUKS device for berthd, which runs it through mount/luks.h. It
 * is a program of its own so that keys stay out of berthd's memory, and it never dumps core.
 */
#include "mount/luks.h"

#include "base/fd.h"
#include "base/library.h"
#include "base/text.h"
#include "base/units.h"
#include "model/encryption.h"
#include "mount/fd.h"

#include <fcntl.h>
#include <libcryptsetup.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(crypt_activate_by_passphrase) X(crypt_format) X(crypt_free) X(crypt_get_type) X(crypt_init) \
    X(crypt_init_by_name) X(crypt_keyfile_device_read) X(crypt_keyslot_add_by_passphrase) \
    X(crypt_keyslot_add_by_volume_key) X(crypt_keyslot_destroy) X(crypt_keyslot_max) \
    X(crypt_keyslot_status) X(crypt_load) X(crypt_resize) X(crypt_safe_free) \
    X(crypt_set_data_offset) X(crypt_set_log_callback) X(crypt_set_metadata_size) \
    X(crypt_set_pbkdf_type) X(crypt_volume_key_keyring)
/* clang-format on */
LIBRARY(cryptsetup, FUNCTIONS);

enum {
    SECTOR_BYTES = 512,
    VOLUME_KEY_BYTES = 64, /* two AES-256 keys, as XTS takes */
    METADATA_BYTES = 16 * 1024,
    KEY_FILE_LIMIT_MIB = 8, /* as cryptsetup's */
    RANDOM_KEY_BYTES = 32,
    RANDOM_KEY_HIGH_BYTES = 8,
};

/* The contents of a key file, in memory that libcryptsetup wipes. */
typedef struct Key {
    const char *file;
    char *bytes;
    size_t size;
} Key;

/* What the program was asked, and what it has open. */
typedef struct Task {
    Device device;
    const char *label;
    Key key, old_key;
    struct crypt_device *context;
    char *complaint; /* libcryptsetup's first since the last call that may fail harmlessly */
} Task;

static void note_complaint(int level, const char *message, void *data)
{
    Task *task = data;

    if (level == CRYPT_LOG_ERROR && task->complaint == NULL)
        task->complaint = g_strstrip(g_strdup(message));
}

/* `code` is what libcryptsetup returned; its own message says more, if it left one. */
static bool check(const Task *task, int code, const char *verb, GError **error)
{
    return code >= 0 || error_set(error, REASON_OTHER, "cannot %s %s: %s", verb, task->device.path,
                                  task->complaint != NULL ? task->complaint : g_strerror(-code));
}

static bool say(const char *line, GError **error)
{
    return write(STDOUT_FILENO, line, strlen(line)) == (ssize_t)strlen(line) ||
           error_set(error, REASON_OTHER, "cannot answer berthd");
}

static bool read_key(Key *key, GError **error)
{
    g_auto(Fd) fd = open(key->file, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return error_set(error, REASON_OTHER, "cannot read the key file %s: %s", key->file,
                         g_strerror(errno));
    if (!S_ISREG(file.st_mode))
        return error_set(error, REASON_OTHER, "the key file %s is not a regular file", key->file);
    if (file.st_size == 0)
        return error_set(error, REASON_OTHER, "the key file %s is empty", key->file);
    if ((uint64_t)file.st_size > KEY_FILE_LIMIT_MIB * MIB)
        return error_set(error, REASON_OTHER, "the key file %s is larger than the limit of %d MiB",
                         key->file, KEY_FILE_LIMIT_MIB);

    g_autofree char *opened = fd_path(fd, NULL);
    int code = cryptsetup.crypt_keyfile_device_read(NULL, opened, &key->bytes, &key->size, 0,
                                                    (size_t)file.st_size, 0);
    return code == 0 || error_set(error, REASON_OTHER, "cannot read the key file %s: %s", key->file,
                                  g_strerror(-code));
}

/* Text in any encoding might be guessed, so only what is plainly not text counts as random. */
static bool looks_random(const Key *key)
{
    bool seen[UCHAR_MAX + 1] = {false};
    unsigned high = 0, controls = 0;

    for (size_t i = 0; i < key->size; i++) {
        unsigned char byte = (unsigned char)key->bytes[i];

        high += !seen[byte] && byte > SCHAR_MAX ? 1 : 0;
        controls += byte != 0 && g_ascii_iscntrl(byte) && !g_ascii_isspace(byte) ? 1 : 0;
        seen[byte] = true;
    }
    return key->size >= RANDOM_KEY_BYTES && high >= RANDOM_KEY_HIGH_BYTES && controls > 0 &&
           !g_utf8_validate_len(key->bytes, key->size, NULL);
}

/*
 * Stretching a random key gains nothing. For any other, the cost is fixed: cryptsetup's own takes
 * two seconds and up to 1 GiB, which a boot would pay for each volume.
 */
static bool choose_derivation(Task *task, GError **error)
{
    static const struct crypt_pbkdf_type cheap = {.type = CRYPT_KDF_PBKDF2,
                                                  .hash = "sha256",
                                                  .iterations = 1000,
                                                  .flags = CRYPT_PBKDF_NO_BENCHMARK};
    static const struct crypt_pbkdf_type costly = {.type = CRYPT_KDF_ARGON2ID,
                                                   .hash = "sha256",
                                                   .iterations = 4,
                                                   .max_memory_kb = 64 * 1024,
                                                   .parallel_threads = 4,
                                                   .flags = CRYPT_PBKDF_NO_BENCHMARK};
    bool is_random = looks_random(&task->key);

    /* LUKS1 has no Argon2, and so keeps the library's default. */
    if (!is_random && g_strcmp0(cryptsetup.crypt_get_type(task->context), CRYPT_LUKS1) == 0)
        return true;
    return check(task, cryptsetup.crypt_set_pbkdf_type(task->context, is_random ? &cheap : &costly),
                 "derive a key for", error);
}

/* Its sectors are the device's own, so the mapping fits whatever size the device grows to. */
static bool write_header(Task *task, GError **error)
{
    struct crypt_device *context = task->context;
    int sector_bytes = 0;

    if (ioctl(task->device.fd, BLKSSZGET, &sector_bytes) < 0)
        return error_set(error, REASON_OTHER, "cannot examine %s: %s", task->device.path,
                         g_strerror(errno));

    struct crypt_params_luks2 params = {.sector_size = (uint32_t)sector_bytes};
    int code = cryptsetup.crypt_set_data_offset(context, LUKS_HEADER_BYTES / SECTOR_BYTES);
    if (code >= 0)
        code = cryptsetup.crypt_set_metadata_size(context, METADATA_BYTES,
                                                  LUKS_HEADER_BYTES - 2 * METADATA_BYTES);
    if (code >= 0)
        code = cryptsetup.crypt_format(context, CRYPT_LUKS2, "aes", "xts-plain64", task->label,
                                       NULL, VOLUME_KEY_BYTES, &params);
    if (code >= 0)
        code = cryptsetup.crypt_keyslot_add_by_volume_key(context, CRYPT_ANY_SLOT, NULL, 0,
                                                          task->key.bytes, task->key.size);
    if (code >= 0 && fsync(task->device.fd) < 0)
        code = -errno;
    return check(task, code, "write a LUKS header to", error);
}

/* All that can refuse a format comes before its first write. */
static bool prepare_format(Task *task, GError **error)
{
    return read_key(&task->key, error) &&
           check(task, cryptsetup.crypt_init(&task->context, task->device.path), "open", error) &&
           choose_derivation(task, error) && say(LUKS_SAYS_CHANGING, error);
}

static bool format(Task *task, GError **error)
{
    return prepare_format(task, error) && write_header(task, error);
}

static bool reformat(Task *task, GError **error)
{
    return prepare_format(task, error) && device_blank(&task->device, error) &&
           write_header(task, error);
}

static bool load_header(Task *task, GError **error)
{
    if (!check(task, cryptsetup.crypt_init(&task->context, task->device.path), "open", error))
        return false;

    int code = cryptsetup.crypt_load(task->context, CRYPT_LUKS, NULL);
    if (code == -EINVAL)
        return error_set(error, REASON_OTHER,
                         "the LUKS header of %s is damaged or missing; `cryptsetup "
                         "luksHeaderRestore` puts a backup of it back",
                         task->device.path);
    g_clear_pointer(&task->complaint, g_free);
    return check(task, code, "read the LUKS header of", error);
}

/* Sets `slot` to the one that the key opens. With a `name`, it also maps the device. */
static bool try_key(Task *task, const Key *key, const char *name, int *slot, GError **error)
{
    /* Discards pass, so that `trim` works. Many volumes take turns at Argon2's memory. */
    uint32_t flags = CRYPT_ACTIVATE_ALLOW_DISCARDS | CRYPT_ACTIVATE_SERIALIZE_MEMORY_HARD_PBKDF |
                     (task->device.read_only ? CRYPT_ACTIVATE_READONLY : 0);
    int code = cryptsetup.crypt_activate_by_passphrase(task->context, name, CRYPT_ANY_SLOT,
                                                       key->bytes, key->size, flags);

    if (code == -ENOENT)
        return error_set(error, REASON_OTHER, "the LUKS header of %s has no key left",
                         task->device.path);
    if (code == -EPERM)
        return error_set(error, REASON_DENIED, "the key in %s does not open it", key->file);
    *slot = code;
    return check(task, code, "unlock", error);
}

/* The same with the old key, after the key has failed with `first`. Both causes are told. */
static bool try_old_key(Task *task, const GError *first, const char *name, int *slot,
                        GError **error)
{
    g_autoptr(GError) second = NULL;

    if (task->old_key.file == NULL)
        return error_set(error, error_reason(first), "%s", first->message);
    if (read_key(&task->old_key, &second) && try_key(task, &task->old_key, name, slot, &second))
        return say(LUKS_SAYS_OLD_KEY, error);
    return error_set(error, error_reason(first), "%s, and %s", first->message, second->message);
}

static bool open_with_either_key(Task *task, const char *name, GError **error)
{
    g_autoptr(GError) failure = NULL;
    int slot = 0;

    /* With the volume key in the kernel's keyring, growth would need the key file again. */
    if (!load_header(task, error) ||
        !check(task, cryptsetup.crypt_volume_key_keyring(task->context, 0), "unlock", error))
        return false;
    return (read_key(&task->key, &failure) && try_key(task, &task->key, name, &slot, &failure)) ||
           try_old_key(task, failure, name, &slot, error);
}

static bool unlock(Task *task, GError **error)
{
    return open_with_either_key(task, task->label, error);
}

static bool check_keys(Task *task, GError **error)
{
    return open_with_either_key(task, NULL, error);
}

static bool resize(Task *task, GError **error)
{
    return check(task, cryptsetup.crypt_init_by_name(&task->context, task->label),
                 "find the mapping of", error) &&
           check(task, cryptsetup.crypt_resize(task->context, task->label, 0),
                 "resize the mapping of", error);
}

/* The new slot is tried before it counts, as the old ones are destroyed next. */
static bool add_key(Task *task, int *slot, GError **error)
{
    const Key *key = &task->key, *old = &task->old_key;

    return choose_derivation(task, error) && say(LUKS_SAYS_CHANGING, error) &&
           check(task,
                 cryptsetup.crypt_keyslot_add_by_passphrase(
                     task->context, CRYPT_ANY_SLOT, old->bytes, old->size, key->bytes, key->size),
                 "add the key to", error) &&
           check(task, fsync(task->device.fd) < 0 ? -errno : 0, "sync", error) &&
           try_key(task, key, NULL, slot, error);
}

static bool destroy_other_slots(Task *task, int kept, GError **error)
{
    int slots = cryptsetup.crypt_keyslot_max(cryptsetup.crypt_get_type(task->context));

    for (int slot = 0; slot < slots; slot++) {
        if (slot == kept ||
            cryptsetup.crypt_keyslot_status(task->context, slot) != CRYPT_SLOT_ACTIVE)
            continue;
        if (!say(LUKS_SAYS_CHANGING, error) ||
            !check(task, cryptsetup.crypt_keyslot_destroy(task->context, slot),
                   "remove an old key from", error))
            return false;
    }
    return check(task, fsync(task->device.fd) < 0 ? -errno : 0, "sync", error);
}

/* At every moment one of the two keys opens the device, and a second run finishes the first. */
static bool rekey(Task *task, GError **error)
{
    g_autoptr(GError) failure = NULL;
    int slot = 0;

    if (!read_key(&task->key, error) || !load_header(task, error))
        return false;
    if (!try_key(task, &task->key, NULL, &slot, &failure) &&
        !(try_old_key(task, failure, NULL, &slot, error) && add_key(task, &slot, error)))
        return false;
    return destroy_other_slots(task, slot, error);
}

/* A limit on the size of a core would not do: a pipe in kernel.core_pattern ignores it. */
static bool protect(GError **error)
{
    pid_t parent = getppid();

    if (prctl(PR_SET_DUMPABLE, 0UL) < 0 || prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0)
        return error_set(error, REASON_OTHER, "cannot set " LUKS_PROGRAM " up: %s",
                         g_strerror(errno));
    return getppid() == parent || error_set(error, REASON_OTHER, "berthd has gone");
}

static bool run(Task *task, LuksVerb verb, const char *device, GError **error)
{
    static bool (*const verbs[LUKS_VERB_COUNT])(Task * task, GError * *error) = {
        [LUKS_FORMAT] = format, [LUKS_REFORMAT] = reformat, [LUKS_UNLOCK] = unlock,
        [LUKS_RESIZE] = resize, [LUKS_CHECK] = check_keys,  [LUKS_REKEY] = rekey,
    };

    if (!protect(error) || !LIBRARY_LOAD(cryptsetup, "libcryptsetup.so.12", error) ||
        !device_open(device, &task->device, error))
        return false;
    cryptsetup.crypt_set_log_callback(NULL, note_complaint, task);

    bool done = verbs[verb](task, error);
    cryptsetup.crypt_safe_free(task->key.bytes);
    cryptsetup.crypt_safe_free(task->old_key.bytes);
    cryptsetup.crypt_free(task->context);
    return done;
}

int main(int argc, char **argv)
{
    enum { VERB = 1, DEVICE, LABEL, KEY_FILE, OLD_KEY_FILE };
    int verb = argc > KEY_FILE ? name_index(luks_verb_names, argv[VERB]) : -1;
    g_autoptr(GError) error = NULL;

    if (verb < 0 || argc > OLD_KEY_FILE + 1) {
        g_printerr(LUKS_PROGRAM " is run by berthd; by hand, use cryptsetup\n");
        return LUKS_EXIT_USAGE;
    }

    Task task = {
        .label = argv[LABEL], .key.file = argv[KEY_FILE], .old_key.file = argv[OLD_KEY_FILE]};
    int status = EXIT_SUCCESS;
    if (!run(&task, (LuksVerb)verb, argv[DEVICE], &error)) {
        (void)fputs(error->message, stderr); /* the status tells of the failure all the same */
        status = error_reason(error) == REASON_DENIED ? LUKS_EXIT_WRONG_KEY : LUKS_EXIT_FAILED;
    }
    /* A sanitizer's check at exit would trace the process, which is no longer allowed. */
    _exit(status);
}

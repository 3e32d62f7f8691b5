/* SPDX-License-Identifier: MIT */
#include "config/accounts.h"

#include "base/fd.h"
#include "base/text.h"
#include "model/kind.h"
#include "model/service.h"
#include "model/value.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdatomic.h>
#include <string.h>

/* Once a look-up has hung, the next ones get little time, so that many names do not add up. */
enum { PATIENCE_MS = 3000, SHORT_PATIENCE_MS = 200, IMPATIENT_FOR_MS = 10000 };
enum { FIRST_BUFFER = 4096, LARGEST_BUFFER = 64 << 20 };

static const char *const kind_names[] = {[ACCOUNT_USER] = "user", [ACCOUNT_GROUP] = "group"};

typedef struct AccountKey {
    const char *name;
    AccountKind kind;
} AccountKey;

static const AccountKey account_keys[] = {
    {"root_uid", ACCOUNT_USER},  {"root_gid", ACCOUNT_GROUP}, {"gid", ACCOUNT_GROUP},
    {"fs_group", ACCOUNT_GROUP}, {"groups", ACCOUNT_GROUP},
};

/* One question to the name service. Its thread shares it, and may outlive whoever asked. */
typedef struct Query {
    AccountKind kind;
    bool answered;
    int code; /* an errno; ENOENT if there is no such name */
    uint32_t id;
    char name[];
} Query;

static GMutex lock; /* guards `impatient_until`, and each Query's `answered` */
static GCond answered;
static int64_t impatient_until;

static GMutex known_lock; /* guards the next two */
static json_t *known;     /* from "user:NAME" or "group:NAME" to its number; NULL until needed */
static bool unsaved;
static char *known_file; /* NULL outside the daemon */

static int ask_with_buffer(Query *query, size_t size)
{
    g_autofree char *buffer = g_malloc(size);
    struct passwd user;
    struct group group;
    struct passwd *found_user = NULL;
    struct group *found_group = NULL;
    int code = query->kind == ACCOUNT_USER
                   ? getpwnam_r(query->name, &user, buffer, size, &found_user)
                   : getgrnam_r(query->name, &group, buffer, size, &found_group);

    if (found_user == NULL && found_group == NULL)
        return code != 0 ? code : ENOENT;
    query->id = found_user != NULL ? found_user->pw_uid : found_group->gr_gid;
    return 0;
}

static gpointer ask(gpointer data)
{
    Query *query = data;

    query->code = ERANGE;
    for (size_t size = FIRST_BUFFER; query->code == ERANGE && size <= LARGEST_BUFFER; size *= 4)
        query->code = ask_with_buffer(query, size);
    g_mutex_lock(&lock);
    query->answered = true;
    g_cond_broadcast(&answered);
    g_mutex_unlock(&lock);
    g_atomic_rc_box_release(query);
    return NULL;
}

static bool await_answer(const Query *query)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    int64_t now = g_get_monotonic_time();
    int64_t patience_ms = now < impatient_until ? SHORT_PATIENCE_MS : PATIENCE_MS;
    int64_t deadline = now + patience_ms * G_TIME_SPAN_MILLISECOND;

    while (!query->answered) {
        if (!g_cond_wait_until(&answered, &lock, deadline)) {
            impatient_until = deadline + IMPATIENT_FOR_MS * G_TIME_SPAN_MILLISECOND;
            return false;
        }
    }
    return true;
}

static bool run_query(Query *query, GError **error)
{
    const char *kind = kind_names[query->kind];
    GThread *thread = g_thread_try_new("accounts", ask, g_atomic_rc_box_acquire(query), error);

    if (thread == NULL) {
        g_atomic_rc_box_release(query);
        return error_prefix(error, "cannot look up the %s \"%s\": ", kind, query->name);
    }
    g_thread_unref(thread);
    if (!await_answer(query))
        return error_set(error, REASON_OTHER,
                         "cannot look up the %s \"%s\": the name service does not answer", kind,
                         query->name);
    if (query->code == ENOENT)
        return error_set(error, REASON_NOT_FOUND, "there is no %s \"%s\"", kind, query->name);
    return query->code == 0 ||
           error_set_errno(error, query->code, "cannot look up the %s \"%s\"", kind, query->name);
}

bool account_look_up(AccountKind kind, const char *name, uint32_t *id, GError **error)
{
    Query *query = g_atomic_rc_box_alloc0(sizeof *query + strlen(name) + 1);

    query->kind = kind;
    memcpy(query->name, name, strlen(name) + 1);

    bool found = run_query(query, error);
    if (found)
        *id = query->id;
    g_atomic_rc_box_release(query);
    return found;
}

void accounts_keep_in(const char *state_dir)
{
    known_file = g_build_filename(state_dir, "accounts.json", NULL);
}

/* The caller holds known_lock. The file only helps out, so one that is lost counts as empty. */
static json_t *known_numbers(void)
{
    g_autofree char *text = NULL;

    if (known == NULL && known_file != NULL && g_file_get_contents(known_file, &text, NULL, NULL))
        known = json_loads(text, 0, NULL);
    if (!json_is_object(known))
        replace_json(&known, json_object());
    return known;
}

static void remember(const char *label, uint32_t id)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&known_lock);
    g_autoptr(json_t) number = json_integer(id);

    if (json_equal(json_object_get(known_numbers(), label), number))
        return;
    put_number(known, label, id);
    unsaved = true;
}

static bool recall(const char *label, uint32_t *id)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&known_lock);
    const json_t *value = json_object_get(known_numbers(), label);
    uint64_t number = 0;

    if (value == NULL || !value_number(value, ID_UNSET - 1, &number, NULL))
        return false;
    *id = (uint32_t)number;
    return true;
}

bool accounts_save(GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&known_lock);

    if (!unsaved || known_file == NULL)
        return true;

    g_autofree char *text = json_to_text(known);
    unsaved = !write_durably(known_file, text, error);
    return !unsaved;
}

/* What became of one name. With `trouble`, the number is the remembered one, or else 0. */
typedef struct Answer {
    uint32_t id;
    bool remembered;
    GError *trouble;
} Answer;

struct AccountAnswers {
    GMutex lock;
    atomic_uint unknown;  /* names without a number; past PROBLEM_LIMIT no more are asked for */
    GHashTable *by_label; /* by the keys of `known` */
};

/* The work on one object. */
typedef struct Resolution {
    const Document *document;
    Problems *problems;
    AccountAnswers *answers;
    Kind kind; /* of `object` */
    json_t *object;
} Resolution;

static void answer_free(gpointer data)
{
    Answer *answer = data;

    g_clear_error(&answer->trouble);
    g_free(answer);
}

static const Answer *find_answer(const Resolution *resolution, AccountKind kind, const char *name)
{
    g_autofree char *label = g_strconcat(kind_names[kind], ":", name, NULL);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&resolution->answers->lock);
    Answer *answer = g_hash_table_lookup(resolution->answers->by_label, label);

    if (answer != NULL)
        return answer;
    answer = g_new0(Answer, 1);
    if (account_look_up(kind, name, &answer->id, &answer->trouble))
        remember(label, answer->id);
    else
        answer->remembered = recall(label, &answer->id);
    if (answer->trouble != NULL && !answer->remembered)
        resolution->answers->unknown++;
    g_hash_table_insert(resolution->answers->by_label, g_steal_pointer(&label), answer);
    return answer;
}

static void report(const Resolution *resolution, const AccountKey *key, const Answer *answer)
{
    const char *name =
        resolution->kind == KIND_SERVICE ? SERVICE_CONTROL : get_text(resolution->object, "name");
    g_autofree char *outcome =
        answer->remembered
            ? g_strdup_printf("its last known number, %" G_GUINT32_FORMAT ", is used", answer->id)
            : g_strdup("correct that, or write the number, without quotes");

    problems_add(resolution->problems, answer->remembered ? SEVERITY_WARNING : SEVERITY_ERROR,
                 document_locate(resolution->document, resolution->object, key->name),
                 "%s \"%s\": %s: %s; %s", kind_name(resolution->kind), name != NULL ? name : "",
                 key->name, answer->trouble->message, outcome);
}

/* A new reference to the number. What is no name, digits too, is left for the key's own check. */
static json_t *to_number(const Resolution *resolution, const AccountKey *key, json_t *value)
{
    const char *name = NULL;

    if (!value_text(value, &name, NULL) || name[strspn(name, "-" G_CSET_DIGITS)] == '\0' ||
        resolution->answers->unknown >= PROBLEM_LIMIT)
        return json_incref(value);

    const Answer *answer = find_answer(resolution, key->kind, name);
    if (answer->trouble != NULL)
        report(resolution, key, answer);
    return json_integer(answer->id);
}

static void resolve_key(const Resolution *resolution, const AccountKey *key)
{
    json_t *value = json_object_get(resolution->object, key->name);

    if (json_is_string(value)) {
        put_json(resolution->object, key->name, to_number(resolution, key, value));
    } else if (json_is_array(value)) {
        json_t *numbers = json_array();

        FOR_EACH_JSON(item, value)
            push_json(numbers, to_number(resolution, key, item));
        put_json(resolution->object, key->name, numbers);
    }
}

AccountAnswers *account_answers_new(void)
{
    AccountAnswers *answers = g_new0(AccountAnswers, 1);

    g_mutex_init(&answers->lock);
    answers->by_label = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, answer_free);
    return answers;
}

void account_answers_free(AccountAnswers *answers)
{
    g_mutex_clear(&answers->lock);
    g_hash_table_unref(answers->by_label);
    g_free(answers);
}

void accounts_resolve(Document *document, AccountAnswers *answers, Problems *problems)
{
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!kind_info(kind)->applicable)
            continue;
        FOR_EACH_JSON(object, json_object_get(document->root, kind_info(kind)->plural)) {
            for (size_t i = 0; i < G_N_ELEMENTS(account_keys); i++)
                resolve_key(&(Resolution){document, problems, answers, kind, object},
                            &account_keys[i]);
        }
    }
    resolve_key(&(Resolution){document, problems, answers, KIND_SERVICE,
                              json_object_get(document->root, SERVICE_CONTROL)},
                &(AccountKey){"read_group", ACCOUNT_GROUP});
}

/* SPDX-License-Identifier: MIT */
#include "model/encryption.h"

#include "base/each.h"

const Field encryption_keys[] = {
    FIELD(Encryption, "key_file", key_file, FIELD_PATH),
    {0},
};

void encryption_read(const Reader *reader)
{
    json_t *group = json_object_get(reader->draft->node, "encryption");

    reader_read_keys(reader, group, encryption_keys, (Record *)reader->draft->spec->encryption,
                     "encryption: ");
    if (json_object_size(group) == 0)
        READER_REPORT(reader, NULL, "encryption",
                      "encryption needs a key; add key_file = \"/etc/berth/keys/NAME\";");
}

const char *key_file_of(const Spec *spec)
{
    return spec != NULL && spec->encryption != NULL ? spec->encryption->key_file : NULL;
}

void encryption_set(Spec *spec, const char *key_file)
{
    g_autofree Encryption *old = g_steal_pointer(&spec->encryption);

    if (key_file != NULL) {
        spec->encryption = g_new(Encryption, 1);
        spec->encryption->key_file = g_strdup(key_file);
    }
    if (old != NULL)
        g_free(old->key_file);
}

void encryption_follow(Spec *volume, const char *key_file)
{
    if (volume->encryption != NULL && key_file != NULL)
        encryption_set(volume, key_file);
}

const char *key_file_wanted(const Spec *claim, const Spec *class)
{
    return key_file_of(key_file_of(claim) != NULL ? claim : class);
}

const char *key_file_of_snapshot(const Catalog *catalog, const Spec *snapshot)
{
    const SnapshotSpec *record = as_snapshot(snapshot);
    const Spec *volume = catalog_find(catalog, KIND_VOLUME, record->volume);

    if (record->taken_of->encryption == NULL)
        return NULL;
    return key_file_of(key_file_of(volume) != NULL ? volume : record->taken_of);
}

bool encrypted_alike(const Spec *left, const Spec *right)
{
    return (left->encryption != NULL) == (right->encryption != NULL);
}

bool encryption_awaits_move(const Catalog *catalog, const Spec *claim, const Spec *volume)
{
    const Spec *class = catalog_find(catalog, KIND_CLASS, volume->class_name);
    /* Such a claim may have its encryption from its source, or from the volume's last claim. */
    bool inherits = as_claim(claim)->from != NULL || as_claim(claim)->volume != NULL;

    if (volume->origin != ORIGIN_PROVISIONED)
        return volume->origin == ORIGIN_DECLARED && claim->encryption != NULL &&
               volume->encryption == NULL;
    if (volume->encryption == NULL)
        return key_file_wanted(claim, class) != NULL;
    return class != NULL && !inherits && key_file_wanted(claim, class) == NULL;
}

uint64_t size_for_copy(const Spec *source, uint64_t size, const Spec *target)
{
    bool gains_header = source->encryption == NULL && target->encryption != NULL;

    return size != 0 && target->mode == MODE_BLOCK && gains_header ? size + LUKS_HEADER_BYTES
                                                                   : size;
}

/* A volume with the wrong key stays up, so without this the mistake would show at the next boot. */
static void check_key_file(const Checker *checker, const Spec *before, const Spec *volume)
{
    const Spec *claim = catalog_claim_of(checker->catalog, volume->name);
    const Spec *named = claim != NULL && spec_is_provisioned(volume) ? claim : volume;

    if (key_file_of(before) != NULL && key_file_of(volume) != NULL &&
        before->origin != ORIGIN_PROVISIONING &&
        g_strcmp0(key_file_of(before), key_file_of(volume)) != 0)
        check_report(checker, SEVERITY_WARNING, named, NULL,
                     "its key_file has changed; if the key has too, it cannot be unlocked again "
                     "until `berthctl rekey %s --old %s`",
                     named->name, key_file_of(before));
}

static void check_members(const Checker *checker, const Spec *class)
{
    FOR_EACH(const Spec, member, catalog_lookup(checker->catalog, INDEX_CLASS, class->name)) {
        const Spec *claim = catalog_claim_of(checker->catalog, member->name);

        if (member->kind == KIND_VOLUME && claim != NULL &&
            encryption_awaits_move(checker->catalog, claim, member)) {
            check_report(checker, SEVERITY_WARNING, class, NULL,
                         "the volumes that it has made stay %s until `berthctl move` copies them; "
                         "`berthctl status` lists them",
                         class->encryption != NULL ? "in the clear" : "encrypted");
            return;
        }
    }
}

void check_encryption(const Checker *checker, const Edit *edit)
{
    if (edit->before == NULL)
        return;
    if (edit->after->kind == KIND_VOLUME)
        check_key_file(checker, edit->before, edit->after);
    else if (!encrypted_alike(edit->before, edit->after))
        check_members(checker, edit->after);
}

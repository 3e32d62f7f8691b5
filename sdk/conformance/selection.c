/* SPDX-License-Identifier: MIT */
#include "selection.h"

#include "base/text.h"

static bool find_contract(const char *name, ContractId *found, GError **error)
{
    Guess guess = {.typed = name};

    for (ContractId id = 0; id < CONTRACT_COUNT; id++) {
        if (g_str_equal(contracts[id].name, name)) {
            *found = id;
            return true;
        }
        guess_consider(&guess, contracts[id].name);
    }

    g_autofree char *hint = guess_hint(&guess);
    return error_set(error, REASON_INVALID, "there is no check \"%s\"%s", name,
                     hint[0] != '\0' ? hint : "; `berthctl driver test --list` names them");
}

static bool mark(Selection *selection, const char *list, bool chosen, GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    for (char **name = names; *name != NULL; name++) {
        ContractId id = CONTRACT_LOAD;

        if (!find_contract(g_strstrip(*name), &id, error))
            return false;
        if (contracts[id].always && !chosen)
            return error_set(error, REASON_INVALID, "\"%s\" is a part of every run", *name);
        selection->chosen[id] = chosen;
    }
    return true;
}

bool selection_parse(Selection *selection, const char *only, const char *skip, GError **error)
{
    selection->named = only != NULL;
    for (ContractId id = 0; id < CONTRACT_COUNT; id++)
        selection->chosen[id] = only == NULL || contracts[id].always;
    if (only != NULL && !mark(selection, only, true, error))
        return error_prefix(error, "--only: ");
    return skip == NULL || mark(selection, skip, false, error) || error_prefix(error, "--skip: ");
}

json_t *selection_to_json(const Selection *selection)
{
    json_t *list = json_array();

    for (ContractId id = 0; id < CONTRACT_COUNT; id++) {
        if (!selection->chosen[id])
            continue;

        json_t *row = json_object();
        put_text(row, "contract", contracts[id].name);
        put_text(row, "promise", contracts[id].promise);
        put_json(row, "optional", json_boolean(!contracts[id].always));
        push_json(list, row);
    }
    return list;
}

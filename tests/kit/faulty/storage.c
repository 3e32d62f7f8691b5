/* SPDX-License-Identifier: MIT */
/* The faults in making, changing and removing storage. */
#include "faulty.h"

berth_status empty(berth_call *call, const struct berth_request *request)
{
    int fd = open(path_of(request), O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return berth->fail_errno(call, errno, "cannot open %s", path_of(request));
    berth_status status = berth->empty_tree(call, fd);
    close(fd);
    return status;
}

berth_status provision(berth_call *call, const struct berth_request *request)
{
    const char *name = request->volume->name;
    const char *pool = NULL;
    const char *aliased = NULL;
    int32_t fd = -1;

    berth_status status = berth->open_pool(call, NULL, &fd, &pool);
    if (status == BERTH_DONE)
        status = berth->read_record(call, berth->print(call, "alias %s", name), &aliased);
    if (status != BERTH_DONE)
        return status;
    if (aliased != NULL && faccessat(fd, aliased, F_OK, 0) == 0 && !has(IGNORES_ALIAS))
        name = aliased;

    bool existed = mkdirat(fd, name, 0700) < 0;
    if (existed && (errno != EEXIST || has(PROVISIONS_ONCE)))
        return berth->fail_errno(call, errno, "cannot make the volume");

    const char *files = berth->print(call, "%s/%s%s", pool, has(SHARES_STORAGE) ? "shared" : name,
                                     has(SHARES_STORAGE) ? "" : "/files");
    if (!(existed && has(PROVISIONS_IN_HALVES)) && mkdir(files, 0700) < 0 && errno != EEXIST)
        return berth->fail_errno(call, errno, "cannot make %s", files);
    if (existed && has(PROVISION_EMPTIES))
        status = shell(call, "rm -rf $1/*", files, "");
    if (!existed && has(DELETES_TO_TRASH))
        status = shell(call, "[ ! -e $1 ] || mv -T $1 $2", in_pool(call, ".trash"), files);
    if (!has(IGNORES_ROOT_UID) && chown(files, request->volume->root_uid, BERTH_UNSET) < 0 &&
        errno != ENOENT)
        return berth->fail_errno(call, errno, "cannot set the owner of %s", files);
    berth->set_text(call, "pool", pool);
    if (!has(GIVES_NO_PARAMS))
        berth->set_text(call, "path", files);
    berth->set_number(call, BERTH_KEY_BYTES, request->volume->bytes);
    berth->set_number(call, BERTH_KEY_EXISTED, existed || has(FINDS_EVERYTHING));
    return status;
}

berth_status delete_volume(berth_call *call, const struct berth_request *request)
{
    const char *pool = NULL;
    int32_t fd = -1;

    if (has(FINDS_EVERYTHING)) /* the suite must not delete what it did not make */
        abort();
    if (has(DELETES_UNMOUNTED) && (request->volume->flags & BERTH_VOLUME_PROVISIONED) != 0)
        return shell(call, "rm -rf $1/$2", berth->text(request->volume->params, "pool"),
                     request->volume->name);
    berth_status status = berth->open_pool(call, NULL, &fd, &pool);
    if (status != BERTH_DONE || has(DELETES_NOTHING))
        return status;
    if ((request->volume->flags & BERTH_VOLUME_PROVISIONED) == 0 && !has(DELETES_DECLARED))
        return berth->fail(call, BERTH_FAILED | BERTH_DENIED, "it was not provisioned");
    if (has(EMPTIES_POOL))
        return shell(call, "rm -rf $1/*", pool, "");
    if (has(DELETES_BY_PATTERN))
        return shell(call, "rm -rf $1/$2*", pool, request->volume->name);
    if (has(DELETE_FOLLOWS_LINKS))
        status = shell(call, "[ ! -e $1 ] || find -L $1 -type f -delete", path_of(request), "");
    if (has(DELETES_TO_TRASH))
        status = shell(call, "[ ! -e $1 ] || mv -T $1 $2/.trash", path_of(request), pool);
    return status == BERTH_DONE ? berth->remove_tree(call, fd, request->volume->name) : status;
}

berth_status set_alias(berth_call *call, const struct berth_request *request)
{
    if (has(ALIAS_EMPTIES) &&
        shell(call, "rm -f $1/files/*", in_pool(call, request->alias), "") != BERTH_DONE)
        return BERTH_UNCERTAIN;
    return berth->write_record(call, berth->print(call, "alias %s", request->alias),
                               request->volume->name);
}

berth_status recycle(berth_call *call, const struct berth_request *request)
{
    if (has(RECYCLE_SKIPS_HIDDEN))
        return shell(call, "rm -rf $1/*", path_of(request), "");
    if (has(RECYCLE_FOLLOWS_LINKS))
        return shell(call, "find -L $1 -type f -delete; find $1 -mindepth 1 -delete",
                     path_of(request), "");
    if (has(RECYCLES_UNMOUNTED) && access(path_of(request), F_OK) < 0)
        return BERTH_DONE;
    if (has(RECYCLES_POOL))
        return shell(call, "find $1*/files -mindepth 1 -delete", in_pool(call, ""), "");
    return has(RECYCLES_NOTHING) ? BERTH_DONE : empty(call, request);
}

berth_status expand(berth_call *call, const struct berth_request *request)
{
    const char *kept = berth->text(request->volume->memory, "bytes");
    uint64_t bytes = kept != NULL ? strtoull(kept, NULL, 10) : 0;

    if (bytes < request->volume->bytes || has(SHRINKS))
        bytes = request->volume->bytes;
    berth->remember(call, "bytes", berth->print(call, "%" PRIu64, bytes));
    berth->set_number(call, BERTH_KEY_BYTES, bytes);
    return has(EXPAND_REMAKES) ? shell(call, "mkdir -p $1", path_of(request), "") : BERTH_DONE;
}

berth_status modify(berth_call *call, const struct berth_request *request)
{
    return has(MODIFY_EMPTIES) ? empty(call, request) : BERTH_DONE;
}

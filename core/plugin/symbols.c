/* SPDX-License-Identifier: MIT */
#include "plugin/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if UINTPTR_MAX > UINT32_MAX
#define SYMBOL_INDEX ELF64_R_SYM
#else
#define SYMBOL_INDEX ELF32_R_SYM
#endif

typedef ElfW(Phdr) Segment;
typedef ElfW(Dyn) DynamicEntry;
typedef ElfW(Sym) Symbol;
typedef ElfW(Rel) Relocation; /* also the start of a relocation with an addend */

typedef struct Object {
    const struct link_map *map;
    const Segment *segments;
    size_t segment_count;
    const Symbol *symbols;
    const char *names;
    void *libc;
} Object;

static void *address_of(const Object *object, uintptr_t offset)
{
    return (void *)(object->map->l_addr + offset);
}

static int find_segments(struct dl_phdr_info *info, size_t size G_GNUC_UNUSED, void *data)
{
    Object *object = data;

    if (info->dlpi_addr != object->map->l_addr)
        return 0;
    object->segments = info->dlpi_phdr;
    object->segment_count = info->dlpi_phnum;
    return 1;
}

static const Segment *segment_at(const Object *object, uint32_t type, uintptr_t offset)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Segment *segment = &object->segments[i];

        if (segment->p_type == type && offset - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static uintptr_t dynamic_value(const Object *object, intptr_t tag)
{
    for (const DynamicEntry *entry = object->map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* glibc turns these offsets into addresses on most architectures, and musl never does. */
static const void *dynamic_table(const Object *object, intptr_t tag)
{
    uintptr_t value = dynamic_value(object, tag);
    uintptr_t offset = value - object->map->l_addr;

    return address_of(object, segment_at(object, PT_LOAD, offset) != NULL ? offset : value);
}

/* The dynamic linker has made the whole pages of the RELRO segment read-only. */
static bool store(const Object *object, uintptr_t offset, uintptr_t value, GError **error)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = offset - offset % page_size;
    const Segment *relro = segment_at(object, PT_GNU_RELRO, offset);
    bool sealed = relro != NULL && page + page_size <= relro->p_vaddr + relro->p_memsz;

    if (!sealed || mprotect(address_of(object, page), page_size, PROT_READ | PROT_WRITE) == 0) {
        memcpy(address_of(object, offset), &value, sizeof value);
        if (!sealed || mprotect(address_of(object, page), page_size, PROT_READ) == 0)
            return true;
    }
    return error_set_errno(error, errno, "it cannot be bound to its own libraries");
}

/* Weak symbols are meant to be overridden. The ELF32 macros serve both widths. */
static bool is_own_definition(const Symbol *symbol)
{
    unsigned type = ELF32_ST_TYPE(symbol->st_info);

    return symbol->st_shndx != SHN_UNDEF && ELF32_ST_BIND(symbol->st_info) == STB_GLOBAL &&
           (type == STT_FUNC || type == STT_OBJECT);
}

/* A wrong binding is told by the address stored, so no architecture's relocation types matter. */
static bool rebind(const Object *object, const Relocation *relocation, GError **error)
{
    const Symbol *symbol = &object->symbols[SYMBOL_INDEX(relocation->r_info)];

    if (!is_own_definition(symbol))
        return true;

    const char *name = object->names + symbol->st_name;
    const Segment *segment = segment_at(object, PT_LOAD, relocation->r_offset);
    uintptr_t foreign = (uintptr_t)dlsym(RTLD_DEFAULT, name);
    uintptr_t bound = 0;

    if (foreign == 0 || segment == NULL || (segment->p_flags & PF_W) == 0 ||
        dlsym(object->libc, name) != NULL)
        return true;
    memcpy(&bound, address_of(object, relocation->r_offset), sizeof bound);
    if (bound - foreign > symbol->st_size)
        return true;
    return store(object, relocation->r_offset,
                 (uintptr_t)address_of(object, symbol->st_value + (bound - foreign)), error);
}

static bool rebind_table(const Object *object, intptr_t table_tag, intptr_t size_tag,
                         bool has_addends, GError **error)
{
    const char *table = dynamic_table(object, table_tag);
    size_t size = dynamic_value(object, size_tag);
    size_t stride = has_addends ? sizeof(ElfW(Rela)) : sizeof(Relocation);

    for (size_t at = 0; at < size; at += stride) {
        if (!rebind(object, (const Relocation *)(const void *)(table + at), error))
            return false;
    }
    return true;
}

bool symbols_prefer_own(void *library, GError **error)
{
    /* musl also answers to this name. */
    Object object = {.libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD)};

    if (object.libc == NULL || dlinfo(library, RTLD_DI_LINKMAP, &object.map) != 0 ||
        dl_iterate_phdr(find_segments, &object) == 0)
        return error_set(error, REASON_OTHER, "the dynamic linker does not say where it is loaded");
    object.symbols = dynamic_table(&object, DT_SYMTAB);
    object.names = dynamic_table(&object, DT_STRTAB);
    return rebind_table(&object, DT_REL, DT_RELSZ, false, error) &&
           rebind_table(&object, DT_RELA, DT_RELASZ, true, error) &&
           rebind_table(&object, DT_JMPREL, DT_PLTRELSZ,
                        dynamic_value(&object, DT_PLTREL) == DT_RELA, error);
}

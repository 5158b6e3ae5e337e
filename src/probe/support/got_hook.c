/* Rewrites slots of each object's global offset table, as the dynamic linker does when it binds. */
#include "probe/support/got_hook.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#elif defined(__aarch64__)
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#define IS_IMPORT(type) false
#endif

struct request {
    const struct link_map *only; /* or NULL */
    const struct got_hook *hooks;
    size_t count;
};

struct object {
    const struct dl_phdr_info *info;
    uintptr_t dynamic[DT_JMPREL + 1];
};

static void *at(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF holds addresses as numbers */
}

static const ElfW(Phdr) *
    segment_holding(const struct dl_phdr_info *info, ElfW(Word) type, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == type &&
            address - (info->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    return NULL;
}

/* glibc relocates the dynamic section's addresses in place, unless that section is read-only. */
static const void *table(const struct object *object, int tag)
{
    uintptr_t address = object->dynamic[tag];
    return at(address < object->info->dlpi_addr ? address + object->info->dlpi_addr : address);
}

static void overwrite(const struct dl_phdr_info *info, uintptr_t slot, void (*replacement)(void))
{
    const ElfW(Phdr) *load = segment_holding(info, PT_LOAD, slot);
    if (!load || !(load->p_flags & PF_W))
        return;
    /* The linker protects only the whole pages of the RELRO segment. */
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = slot & ~(page_size - 1);
    const ElfW(Phdr) *relro = segment_holding(info, PT_GNU_RELRO, slot);
    bool protected = relro && page + page_size <= info->dlpi_addr + relro->p_vaddr + relro->p_memsz;
    if (protected && mprotect(at(page), page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n((void (**)(void))at(slot), replacement, __ATOMIC_RELAXED);
    if (protected)
        mprotect(at(page), page_size, PROT_READ);
}

static void redirect_table(const struct object *object, int table_tag, int size_tag,
                           const struct request *request)
{
    const ElfW(Rela) *relocations = table(object, table_tag);
    const ElfW(Sym) *symbols = table(object, DT_SYMTAB);
    const char *names = table(object, DT_STRTAB);
    for (size_t i = 0; i < object->dynamic[size_tag] / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (!IS_IMPORT(ELF64_R_TYPE(relocations[i].r_info)) || symbol->st_shndx != SHN_UNDEF)
            continue;
        for (size_t r = 0; r < request->count; r++)
            if (strcmp(names + symbol->st_name, request->hooks[r].symbol) == 0)
                overwrite(object->info, object->info->dlpi_addr + relocations[i].r_offset,
                          request->hooks[r].replacement);
    }
}

static int redirect_object(struct dl_phdr_info *info, size_t size, void *request)
{
    (void)size;
    const struct link_map *only = ((const struct request *)request)->only;
    if (only ? !segment_holding(info, PT_LOAD, (uintptr_t)only->l_ld)
             : segment_holding(info, PT_LOAD, (uintptr_t)redirect_object) != NULL)
        return 0;
    struct object object = {.info = info};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = at(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
             entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag > 0 && entry->d_tag <= DT_JMPREL)
                object.dynamic[entry->d_tag] = entry->d_un.d_val;
    }
    if (object.dynamic[DT_PLTREL] == DT_RELA)
        redirect_table(&object, DT_JMPREL, DT_PLTRELSZ, request);
    redirect_table(&object, DT_RELA, DT_RELASZ, request);
    return 0;
}

void got_hook_install(void *library, const struct got_hook *hooks, size_t count)
{
    struct link_map *only = NULL;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &only) == 0)
        dl_iterate_phdr(redirect_object, &(struct request){only, hooks, count});
}

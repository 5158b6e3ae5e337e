/* Kokkos 3 reads only the old variable. Kokkos 4 warns of it, and aborts if a script sets the new
 * one to something else. So the old one is left out wherever there is a sign of the new. */
#include "record/injection/kokkos_version.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_SCRIPT_BYTES (1 << 20)
#define MAX_FILES 64

static bool has_marker(const void *bytes, size_t size)
{
    static const char *const markers[] = {"KOKKOS_TOOLS_LIBS", "libkokkoscore.so.4",
                                          "libkokkoscore.so.5"};
    for (size_t i = 0; bytes && i < COUNT_OF(markers); i++)
        if (memmem(bytes, size, markers[i], strlen(markers[i])))
            return true;
    return false;
}

static bool binary_has_marker(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        bool has_text = name && (text_equal(name, ".rodata") || text_equal(name, ".dynstr"));
        const Elf_Data *data = has_text ? elf_rawdata(section, NULL) : NULL;
        if (data && has_marker(data->d_buf, data->d_size))
            return true;
    }
    return false;
}

static bool file_has_marker(const char *path)
{
    struct stat status;
    /* Opening anything but a plain file could take it from the program. */
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    size_t size = 0;
    const char *script = elf && status.st_size <= MAX_SCRIPT_BYTES ? elf_rawfile(elf, &size) : NULL;
    bool found = elf_kind(elf) == ELF_K_ELF ? binary_has_marker(elf) : has_marker(script, size);
    elf_end(elf);
    close(fd);
    return found;
}

static bool word_has_marker(const char *word)
{
    bool found = has_marker(word, strlen(word)) || file_has_marker(word);
    const char *search = getenv("PATH");
    char *folders = copy_string(search && !strchr(word, '/') ? search : ""), *rest = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder && !found;
         folder = strtok_r(NULL, ":", &rest)) {
        char *path = new_string("%s/%s", folder, word);
        found = file_has_marker(path);
        free(path);
    }
    free(folders);
    return found;
}

bool command_has_new_kokkos(char *const *command)
{
    bool found = false;
    for (size_t tried = 0; *command && !found && tried < MAX_FILES; command++) {
        char *words = copy_string(*command), *rest = NULL; /* of `sh -c` */
        found = file_has_marker(words);
        for (char *word = strtok_r(words, " ;&|\n", &rest); word && !found && tried++ < MAX_FILES;
             word = strtok_r(NULL, " ;&|\n", &rest))
            found = word_has_marker(word);
        free(words);
    }
    return found;
}

#include "probe/stack/stack_format.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static char program_path[PATH_MAX], first_folder[PATH_MAX];

void stack_format_open(void)
{
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        program_path[0] = '\0';
    if (!getcwd(first_folder, sizeof first_folder))
        first_folder[0] = '\0';
}

static void put(struct stack_text *formatted, char c)
{
    if (formatted->length < sizeof formatted->text)
        formatted->text[formatted->length++] = c;
}

static void put_text(struct stack_text *formatted, const char *text)
{
    for (; *text; text++)
        put(formatted, (char)(*text == '\n' || *text == '\t' ? '?' : *text));
}

static void put_number(struct stack_text *formatted, uint64_t number, unsigned base,
                       size_t min_digits)
{
    char digits[20];
    size_t count = 0;
    for (; number || count < min_digits; number /= base)
        digits[count++] = "0123456789abcdef"[number % base];
    while (count)
        put(formatted, digits[--count]);
}

static bool holds(const struct dl_phdr_info *module, const void *address)
{
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static void put_build_id(struct stack_text *formatted, const struct dl_phdr_info *module,
                         const ElfW(Phdr) * notes)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ELF holds addresses as numbers */
    const unsigned char *bytes = (const void *)(module->dlpi_addr + notes->p_vaddr);
    size_t slack = MAX(notes->p_align, 4) - 1;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(bytes + at);
        size_t body = (at + sizeof *note + note->n_namesz + slack) & ~slack;
        bool is_id = note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
                     body + note->n_descsz <= notes->p_memsz &&
                     memcmp(note + 1, "GNU", sizeof "GNU") == 0;
        for (size_t i = 0; is_id && i < note->n_descsz; i++)
            put_number(formatted, bytes[body + i], 16, 2);
        at = (body + note->n_descsz + slack) & ~slack;
    }
}

static void put_module(struct stack_text *formatted, const struct dl_phdr_info *module)
{
    put(formatted, '=');
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_NOTE)
            put_build_id(formatted, module, &module->dlpi_phdr[i]);
    put(formatted, '\t');
    const char *path = *module->dlpi_name ? module->dlpi_name : program_path;
    if (*path != '/' && strchr(path, '/')) {
        put_text(formatted, first_folder);
        put(formatted, '/');
    }
    put_text(formatted, path);
    put(formatted, '\n');
}

static int place_frames(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct stack_text *formatted = context;
    const struct stack *stack = formatted->stack;
    bool used = false;
    for (size_t i = 0; i < stack->native_count; i++) {
        const char *call = (const char *)stack->native[i] - 1;
        if (formatted->frames[i].module || !holds(module, call))
            continue;
        formatted->frames[i] =
            (struct placed_frame){formatted->module_count + 1, (uintptr_t)call - module->dlpi_addr};
        used = true;
    }
    if (!used)
        return 0;
    put_module(formatted, module);
    formatted->module_count++;
    if (stack->python_count && holds(module, python_address()))
        formatted->interpreter_module = formatted->module_count;
    return 0;
}

static void put_native(struct stack_text *formatted, size_t from, size_t until)
{
    for (size_t i = from; i < until; i++) {
        put_number(formatted, formatted->frames[i].module, 10, 1);
        put(formatted, '+');
        put_number(formatted, formatted->frames[i].offset, 16, 1);
        put(formatted, '\n');
    }
}

static void put_python(struct stack_text *formatted, const struct stack *stack)
{
    for (size_t i = 0; i < stack->python_count; i++) {
        struct python_location place;
        python_describe(&stack->python[i], stack->interrupted, &place);
        put(formatted, '@');
        put_number(formatted, place.line, 10, 1);
        put(formatted, '\t');
        put_text(formatted, place.function);
        put(formatted, '\t');
        put_text(formatted, place.file);
        put(formatted, '\n');
    }
}

/* Python's frames replace the native frames from the interpreter's innermost to its outermost. */
void stack_format(struct stack_text *formatted, const struct stack *stack)
{
    formatted->stack = stack;
    formatted->length = formatted->module_count = formatted->interpreter_module = 0;
    memset(formatted->frames, 0, stack->native_count * sizeof *formatted->frames);
    dl_iterate_phdr(place_frames, formatted);

    size_t inner = stack->native_count, outer = stack->native_count;
    for (size_t i = 0; formatted->interpreter_module && i < stack->native_count; i++)
        if (formatted->frames[i].module == formatted->interpreter_module) {
            inner = MIN(inner, i);
            outer = i + 1;
        }
    put_native(formatted, 0, inner);
    put_python(formatted, stack);
    put_native(formatted, outer, stack->native_count);
}

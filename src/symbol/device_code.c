/* In a cubin, each function has its own section at address 0. The line table is relocated here to
 * give each section a distinct address. NVIDIA's extension to the table gives an inlined row its
 * function's name and its call site's row number within the sequence. */
#include "symbol/device_code.h"

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/intern.h"
#include "base/text.h"

#define NO_ROW SIZE_MAX

struct function {
    uint64_t address, size;
    const char *name;
};

struct row {
    uint64_t address;
    struct source_frame frame; /* without a function unless it is inlined */
    size_t caller;             /* an earlier row, or NO_ROW */
    bool ends_sequence;
};

struct device_code {
    char *bytes;
    Elf *elf;
    Dwarf *dwarf;
    struct intern names;
    VEC(struct function) functions; /* by the ID of their name */
    VEC(struct row) rows;
    VEC(size_t) order; /* of the rows, by address */
};

static uint64_t address_of(const GElf_Sym *symbol)
{
    return ((uint64_t)symbol->st_shndx << 32) + symbol->st_value;
}

static Elf_Data *section_data(Elf *elf, size_t index)
{
    return elf_getdata(elf_getscn(elf, index), NULL);
}

static void list_functions(struct device_code *code, Elf_Data *symbols, size_t names)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(code->elf, names, symbol.st_name);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size &&
            intern_string(&code->names, name) == code->functions.count)
            VEC_PUSH(&code->functions,
                     (struct function){address_of(&symbol), symbol.st_size, name});
    }
}

static void relocate(Elf *elf, Elf_Data *relocations, const GElf_Shdr *header)
{
    Elf_Data *target = section_data(elf, header->sh_info),
             *symbols = section_data(elf, header->sh_link);
    for (int i = 0; target && target->d_buf && target->d_size >= sizeof(uint64_t); i++) {
        GElf_Rela entry;
        GElf_Rel plain;
        GElf_Sym symbol;
        if (header->sh_type == SHT_REL && gelf_getrel(relocations, i, &plain))
            entry = (GElf_Rela){plain.r_offset, plain.r_info, 0};
        else if (header->sh_type == SHT_REL || !gelf_getrela(relocations, i, &entry))
            return;
        if (entry.r_offset > target->d_size - sizeof(uint64_t) ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) ||
            GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        uint64_t address = address_of(&symbol) + (uint64_t)entry.r_addend;
        memcpy((char *)target->d_buf + entry.r_offset, &address, sizeof address);
    }
}

static void read_sections(struct device_code *code)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_getshdrstrndx(code->elf, &names) == 0 &&
                                  (section = elf_nextscn(code->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(code->elf, names, header.sh_name) : NULL;
        if (name && header.sh_type == SHT_SYMTAB)
            list_functions(code, elf_getdata(section, NULL), header.sh_link);
        if (name && (text_equal(name, ".rela.debug_line") || text_equal(name, ".rel.debug_line")))
            relocate(code->elf, elf_getdata(section, NULL), &header);
    }
}

/* libdw resolves the call site's row number from the table's start; this recovers the number. */
static size_t number_of_caller(Dwarf_Lines *lines, Dwarf_Line *line)
{
    const char *taken = (const char *)dwarf_linecontext(lines, line);
    const char *first = (const char *)dwarf_onesrcline(lines, 0),
               *second = (const char *)dwarf_onesrcline(lines, 1);
    return taken && second ? (size_t)((taken - first) / (second - first)) : NO_ROW;
}

static void add_rows(struct device_code *code, Dwarf_Lines *lines, size_t count)
{
    size_t sequence = code->rows.count;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        const char *function = dwarf_linefunctionname(code->dwarf, line),
                   *file = dwarf_linesrc(line, NULL, NULL);
        int number = 0;
        dwarf_lineno(line, &number);
        size_t caller = number_of_caller(lines, line);
        struct row row = {.frame = {function ? function : "", file ? file : "", (uint32_t)number},
                          .caller =
                              caller < code->rows.count - sequence ? sequence + caller : NO_ROW};
        dwarf_lineaddr(line, &row.address);
        dwarf_lineendsequence(line, &row.ends_sequence);
        VEC_PUSH(&code->order, code->rows.count);
        VEC_PUSH(&code->rows, row);
        sequence = row.ends_sequence ? code->rows.count : sequence;
    }
}

static int compare_rows(const void *left, const void *right, void *rows)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct row *all = rows;
    return all[a].address != all[b].address ? COMPARE(all[a].address, all[b].address)
                                            : COMPARE(a, b);
}

struct device_code *device_code_open(const void *bytes, size_t size)
{
    struct device_code *code = new_array(1, sizeof *code);
    code->bytes = copy_array(bytes, size, 1);
    elf_version(EV_CURRENT);
    code->elf = elf_memory(code->bytes, size);
    read_sections(code);
    code->dwarf = code->elf ? dwarf_begin_elf(code->elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    for (Dwarf_Off at = 0; code->dwarf && dwarf_next_lines(code->dwarf, at, &at, &unit, NULL, NULL,
                                                           &lines, &count) == 0;)
        add_rows(code, lines, count);
    if (!code->rows.count) {
        device_code_close(code);
        return NULL;
    }
    qsort_r(code->order.items, code->order.count, sizeof(size_t), compare_rows, code->rows.items);
    return code;
}

/* A function that is not inlined can lie within its kernel, and is then named $KERNEL$FUNCTION. */
static const char *function_at(const struct device_code *code, uint64_t address)
{
    const struct function *smallest = NULL;
    VEC_EACH (function, &code->functions)
        if (address - function->address < function->size &&
            (!smallest || function->size < smallest->size))
            smallest = function;
    if (!smallest)
        return "";
    return *smallest->name == '$' ? strrchr(smallest->name, '$') + 1 : smallest->name;
}

void device_code_look_up(const struct device_code *code, const char *function, uint64_t offset,
                         frame_vec *frames)
{
    uint32_t id = intern_find_string(&code->names, function);
    if (id == INTERN_ABSENT)
        return;
    uint64_t address = code->functions.items[id].address + offset;
    size_t low = 0, high = code->order.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (code->rows.items[code->order.items[middle]].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    size_t at = low ? code->order.items[low - 1] : NO_ROW;
    if (at == NO_ROW || code->rows.items[at].ends_sequence)
        return;
    for (; at != NO_ROW; at = code->rows.items[at].caller)
        VEC_PUSH(frames, code->rows.items[at].frame);
    if (!*VEC_LAST(frames)->function)
        VEC_LAST(frames)->function = function_at(code, address);
}

void device_code_close(struct device_code *code)
{
    if (!code)
        return;
    dwarf_end(code->dwarf);
    elf_end(code->elf);
    intern_free(&code->names);
    VEC_FREE(&code->functions);
    VEC_FREE(&code->rows);
    VEC_FREE(&code->order);
    free(code->bytes);
    free(code);
}

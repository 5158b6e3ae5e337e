/* CPython's API for frames needs the GIL, which a launching thread has usually released. That
 * thread's own frames do not change meanwhile, so they are read directly. Their layout is fixed
 * within each minor version of CPython. */
#include "probe/stack/python_frames.h"

#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/dlsym_table.h"
#include "probe/connection.h"
#include "probe/support/utf8.h"

#define NONE (-1)
#define OBJECT_TYPE 8
#define STRING_LENGTH 16
#define STRING_STATE 32
#define FIRST_SHIM_OWNER 3 /* frames that stand for a call from C */

/* Offsets on 64-bit Linux, by offsetof() in each version's headers. */
static const struct layout {
    int minor;
    int thread_frame, cframe_frame;
    int frame_code, frame_previous, frame_instruction, frame_owner;
    int code_file, code_name, code_bytes; /* without the last, an instruction is an index */
    int ascii_size, compact_size;
} layouts[] = {
    {9, 24, NONE, 32, 24, 104, NONE, 104, 112, NONE, 48, 72},
    {10, 24, NONE, 32, 24, 96, NONE, 104, 112, NONE, 48, 72},
    {11, 56, 8, 32, 48, 56, 69, 112, 128, 184, 48, 72},
    {12, 56, 0, 0, 8, 56, 70, 112, 128, 192, 40, 56},
    {13, 72, NONE, 0, 8, 56, 70, 112, 128, 200, 40, 56},
    {14, 72, NONE, 0, 8, 56, 74, 112, 128, 208, 40, 56},
    {15, 72, NONE, 0, 8, 56, 74, 112, 128, 208, 40, 56},
};

static struct {
    const char *(*version)(void);
    int (*is_running)(void);
    const char *(*this_thread)(void);
    int (*line_of)(const char *code, int offset);
    const char *code_type;
    const struct layout *layout; /* or NULL */
} python;

void python_open(void)
{
    const struct symbol symbols[] = {{"Py_GetVersion", &python.version},
                                     {"Py_IsInitialized", &python.is_running},
                                     {"PyGILState_GetThisThreadState", &python.this_thread},
                                     {"PyCode_Addr2Line", &python.line_of},
                                     {"PyCode_Type", &python.code_type}};
    if (symbols_load(RTLD_DEFAULT, symbols, COUNT_OF(symbols)))
        return;
    const char *version = python.version();
    bool usual = strncmp(version, "3.", 2) == 0 && !strstr(version, "free-threading");
    for (size_t i = 0; usual && i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == strtol(version + 2, NULL, 10))
            python.layout = &layouts[i];
    if (!python.layout)
        connection_send_note(
            "call paths show the interpreter's frames: Python's own are read only from "
            "CPython 3.%d to 3.%d, unless free-threaded",
            layouts[0].minor, layouts[COUNT_OF(layouts) - 1].minor);
}

const void *python_address(void)
{
    return (const void *)python.line_of;
}

/* Gives zeros where it cannot read. */
static void read_at(void *to, size_t size, const char *object, int offset, bool checked)
{
    if (object && !checked)
        memcpy(to, object + offset, size);
    else if (!object || process_vm_readv(getpid(), &(struct iovec){to, size}, 1,
                                         &(struct iovec){(char *)object + offset, size}, 1,
                                         0) != (ssize_t)size)
        memset(to, 0, size);
}

static const char *pointer_at(const char *object, int offset, bool checked)
{
    const char *pointer;
    read_at(&pointer, sizeof pointer, object, offset, checked);
    return pointer;
}

static bool read_frame(const char *frame, bool checked, struct python_frame *found)
{
    const struct layout *layout = python.layout;
    uint8_t owner = 0;
    if (layout->frame_owner != NONE)
        read_at(&owner, sizeof owner, frame, layout->frame_owner, checked);
    if (owner >= FIRST_SHIM_OWNER)
        return false;
    const char *code = pointer_at(frame, layout->frame_code, checked);
    code -= (uintptr_t)code & 3; /* a reference's tag */
    if (pointer_at(code, OBJECT_TYPE, checked) != python.code_type)
        return false;
    *found = (struct python_frame){code, pointer_at(code, layout->code_name, checked), 0};
    if (layout->code_bytes != NONE) {
        found->offset = (int64_t)((uintptr_t)pointer_at(frame, layout->frame_instruction, checked) -
                                  (uintptr_t)code) -
                        layout->code_bytes;
    } else {
        int index;
        read_at(&index, sizeof index, frame, layout->frame_instruction, checked);
        found->offset = (int64_t)index * (layout->minor >= 10 ? 2 : 1);
    }
    return true;
}

size_t python_walk(struct python_frame *frames, size_t max_count, bool checked)
{
    const struct layout *layout = python.layout;
    /* During shutdown, CPython frees the frames of daemon threads that are still running. */
    if (!layout || !python.is_running())
        return 0;
    const char *frame = pointer_at(python.this_thread(), layout->thread_frame, checked);
    if (frame && layout->cframe_frame != NONE)
        frame = pointer_at(frame, layout->cframe_frame, checked);
    size_t count = 0;
    for (size_t steps = 0; frame && count < max_count && steps < 4 * max_count; steps++) {
        count += read_frame(frame, checked, &frames[count]);
        frame = pointer_at(frame, layout->frame_previous, checked);
    }
    return count;
}

/* A compact string's characters follow its header, in one, two or four bytes each. */
static void copy_string_object(char *out, size_t size, const char *string, bool checked)
{
    uint32_t state;
    uint64_t length;
    read_at(&state, sizeof state, string, STRING_STATE, checked);
    read_at(&length, sizeof length, string, STRING_LENGTH, checked);
    bool compact = state >> 5 & 1, ascii = state >> 6 & 1;
    size_t width = state >> 2 & 7;
    unsigned char characters[512];
    length = compact && width && width <= 4 ? MIN(length, sizeof characters / width) : 0;
    read_at(characters, length * width, string,
            ascii ? python.layout->ascii_size : python.layout->compact_size, checked);
    const char *end = out + size - UTF8_MAX_BYTES;
    for (size_t i = 0; i < length && out < end; i++) {
        uint32_t point = 0;
        memcpy(&point, characters + i * width, width);
        out = utf8_put(out, point);
    }
    *out = '\0';
}

void python_describe(const struct python_frame *frame, bool checked, struct python_location *place)
{
    const int64_t longest_code = 1 << 24;
    copy_string_object(place->function, sizeof place->function, frame->name, checked);
    copy_string_object(place->file, sizeof place->file,
                       pointer_at(frame->code, python.layout->code_file, checked), checked);
    int line = frame->offset < longest_code && *place->file
                   ? python.line_of(frame->code, (int)MAX(frame->offset, -1))
                   : 0;
    place->line = (uint32_t)MAX(line, 0);
}

#include "trace/ipc/ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define MAX_CAPACITY ((size_t)1 << 30)

static bool map(struct ring *ring, int fd, size_t capacity, int flags)
{
    void *memory = mmap(NULL, sizeof *ring->shared + capacity, PROT_READ | PROT_WRITE,
                        MAP_SHARED | flags, fd, 0);
    *ring = (struct ring){memory == MAP_FAILED ? NULL : memory, capacity, 0, 0};
    return ring->shared;
}

int ring_create(struct ring *ring, size_t capacity)
{
    int fd = memfd_create("ergtrace-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    /* Sealed, so that neither side can be sent SIGBUS by the other. */
    if (ftruncate(fd, (off_t)(sizeof *ring->shared + capacity)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0 && map(ring, fd, capacity, 0))
        return fd;
    close(fd);
    return -1;
}

bool ring_attach(struct ring *ring, int memory_fd, bool populate)
{
    struct stat status;
    int seals = fcntl(memory_fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memory_fd, &status) != 0)
        return false;
    size_t capacity = (size_t)status.st_size - sizeof *ring->shared;
    if (capacity == 0 || capacity > MAX_CAPACITY || (capacity & (capacity - 1)))
        return false;
    return map(ring, memory_fd, capacity, populate ? MAP_POPULATE : 0);
}

void ring_close(struct ring *ring)
{
    if (ring->shared)
        munmap(ring->shared, sizeof *ring->shared + ring->capacity);
    ring->shared = NULL;
}

static void copy_in(struct ring *ring, const void *from, size_t size)
{
    if (size == 0)
        return;
    size_t offset = ring->position & (ring->capacity - 1);
    size_t before_end = MIN(size, ring->capacity - offset);
    memcpy(ring->shared->bytes + offset, from, before_end);
    memcpy(ring->shared->bytes, (const char *)from + before_end, size - before_end);
    ring->position += size;
}

static void copy_out(struct ring *ring, void *to, size_t size)
{
    size_t offset = ring->position & (ring->capacity - 1);
    size_t before_end = MIN(size, ring->capacity - offset);
    memcpy(to, ring->shared->bytes + offset, before_end);
    memcpy((char *)to + before_end, ring->shared->bytes, size - before_end);
    ring->position += size;
}

bool ring_write(struct ring *ring, uint32_t type, const void *body, size_t body_size,
                const void *tail, size_t tail_size)
{
    size_t size = body_size + tail_size;
    uint64_t used =
        ring->position - atomic_load_explicit(&ring->shared->read, memory_order_acquire);
    if (size > RING_MAX_MESSAGE_BYTES || used > ring->capacity ||
        sizeof(struct ring_frame) + size > ring->capacity - used)
        return false;
    copy_in(ring, &(struct ring_frame){type, (uint32_t)size}, sizeof(struct ring_frame));
    copy_in(ring, body, body_size);
    copy_in(ring, tail, tail_size);
    ring_commit(ring);
    return true;
}

enum ring_status ring_read(struct ring *ring, uint32_t *type, void *message, size_t *size)
{
    if (ring->position == ring->seen)
        ring->seen = atomic_load_explicit(&ring->shared->written, memory_order_acquire);
    uint64_t waiting = ring->seen - ring->position;
    if (waiting == 0)
        return RING_EMPTY;
    struct ring_frame frame;
    if (waiting > ring->capacity || waiting < sizeof frame)
        return RING_CORRUPT;
    copy_out(ring, &frame, sizeof frame);
    if (frame.size > RING_MAX_MESSAGE_BYTES || frame.size > waiting - sizeof frame)
        return RING_CORRUPT;
    copy_out(ring, message, frame.size);
    atomic_store_explicit(&ring->shared->read, ring->position, memory_order_release);
    *type = frame.type;
    *size = frame.size;
    return RING_MESSAGE;
}

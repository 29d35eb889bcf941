#include "common/cpython/members.h"

#include "common/cpython/frames.h"

enum { MOST_BASES = 16, MOST_MEMBERS = 256, NAME_ROOM = 32 };

// PyMemberDef, whose layout is part of the stable ABI.
struct member {
    uint64_t name;
    int64_t type, offset, flags;
    uint64_t doc;
};

static uint64_t own_member_offset(const struct cpython_objects *objects, uint64_t type, const char *name)
{
    uint64_t members = cpython_field(objects, type, objects->runtime->offsets.type_members);
    size_t size = strlen(name) + 1;
    for (uint64_t i = 0; members && i < MOST_MEMBERS && size <= NAME_ROOM; i++) {
        struct member member;
        char its_name[NAME_ROOM];
        if (!cpython_copy(objects, members + i * sizeof member, &member, sizeof member) || !member.name)
            break;
        if (cpython_copy(objects, member.name, its_name, size) && memcmp(its_name, name, size) == 0)
            return (uint64_t)member.offset;
    }
    return 0;
}

uint64_t cpython_member_offset(const struct cpython_objects *objects, uint64_t type, const char *name)
{
    for (int steps = 0; type && steps < MOST_BASES; steps++) {
        uint64_t offset = own_member_offset(objects, type, name);
        if (offset)
            return offset;
        type = cpython_field(objects, type, objects->runtime->offsets.type_base);
    }
    return 0;
}

uint64_t cpython_local(const struct cpython_objects *objects, uint64_t frame, size_t index)
{
    uint64_t offset = objects->runtime->offsets.frame_locals + index * sizeof(uint64_t);
    return cpython_field(objects, frame, offset) & ~(uint64_t)CPYTHON_TAG_BITS;
}

bool cpython_read_float(const struct cpython_objects *objects, uint64_t object, double *out)
{
    char type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, object, type);
    return strcmp(type, "float") == 0 &&
           cpython_copy(objects, object + objects->runtime->offsets.object_size, out, sizeof *out);
}

// Preloaded, it makes every file system one without locks.
#include <errno.h>

int flock(int descriptor, int operation) {
    errno = ENOSYS;
    return -1;
}

// And without links, as Android's shared storage is.
int symlink(const char *target, const char *link) {
    errno = EPERM;
    return -1;
}

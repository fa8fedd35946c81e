// Preloaded, it makes every file system one without locks.
#include <errno.h>

int flock(int descriptor, int operation) {
    errno = ENOSYS;
    return -1;
}

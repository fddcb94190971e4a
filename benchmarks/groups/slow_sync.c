/* For LD_PRELOAD: each sync takes MILLISECONDS longer. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int slowly(long call, int descriptor)
{
    struct timespec left = {0, MILLISECONDS * 1000000L};
    while (nanosleep(&left, &left))
        ;
    return syscall(call, descriptor);
}

int fsync(int descriptor) { return slowly(SYS_fsync, descriptor); }
int fdatasync(int descriptor) { return slowly(SYS_fdatasync, descriptor); }
int syncfs(int descriptor) { return slowly(SYS_syncfs, descriptor); }

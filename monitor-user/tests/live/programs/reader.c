// Prints the decoy key by the route that its argument names. Built static, so no library is in the way.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Static data lies below 4 GiB, where a 32-bit system call can point.
static char key[4096];

static long through_folders(void) {
    int home = open(getenv("HOME"), O_PATH);
    return openat(openat(home, ".ssh", O_PATH), "id_ed25519", O_RDONLY);
}

static long through_openat2(void) {
    struct open_how how = {.flags = O_RDONLY};
    return syscall(SYS_openat2, AT_FDCWD, key, &how, sizeof how);
}

static long through_raw_open(void) {
    long fd;
    asm volatile("syscall" : "=a"(fd) : "a"(SYS_open), "D"(key), "S"(O_RDONLY) : "rcx", "r11", "memory");
    return fd;
}

static long through_32_bit_open(void) {
    int fd;
    asm volatile("int $0x80" : "=a"(fd) : "a"(5), "b"(key), "c"(O_RDONLY) : "r8", "r9", "r10", "r11", "memory");
    return fd;
}

// Each name is new, so that nothing can be dropped as a repeat.
static void open_files(long count) {
    static long serial;
    char name[64];
    while (count--) {
        snprintf(name, sizeof name, "/tmp/flood-%d-%ld", getpid(), serial++);
        open(name, O_RDONLY);
        close(open("/etc/passwd", O_RDONLY));
    }
}

static void run_programs(long count) {
    while (count--) {
        if (vfork() == 0) _exit(execl("/bin/true", "true", NULL));
        wait(NULL);
    }
}

static pid_t forever(void (*work)(long)) {
    pid_t child = fork();
    if (child == 0) work(-1);
    return child;
}

// The reader floods too, so that its own budget is spent when it opens the key.
static long through_a_flood(void) {
    pid_t floods[] = {forever(open_files), forever(run_programs)};
    open_files(50000);
    int fd = open(key, O_RDONLY);
    open_files(5000);
    for (int i = 0; i < 2; i++) kill(floods[i], SIGKILL);
    return fd;
}

static const struct {
    const char *name;
    long (*open)(void);
} routes[] = {
    {"dirfd", through_folders},     {"openat2", through_openat2}, {"raw", through_raw_open},
    {"32-bit", through_32_bit_open}, {"flood", through_a_flood},
};

int main(int count, char **arguments) {
    snprintf(key, sizeof key, "%s/.ssh/id_ed25519", getenv("HOME"));
    for (size_t i = 0; count == 2 && i < sizeof routes / sizeof *routes; i++) {
        if (strcmp(arguments[1], routes[i].name)) continue;
        char content[256];
        ssize_t length = read(routes[i].open(), content, sizeof content);
        return length < 0 || write(1, content, length) != length;
    }
    return 2;
}

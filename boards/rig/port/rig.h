// What the port's files share.
#include "py/runtime.h"

// Linux's system calls, which qemu-user passes to the host.
#if defined(__riscv)
enum { OPENAT = 56, CLOSE = 57, READ = 63, WRITE = 64, EXIT = 93 };
#elif defined(__xtensa__)
enum { OPENAT = 288, CLOSE = 9, READ = 12, WRITE = 13, EXIT = 118 };
#else
enum { OPENAT = 322, CLOSE = 6, READ = 3, WRITE = 4, EXIT = 1 };
#endif
enum { CLOCK = 403 };
enum { STDIN, STDOUT, STDERR };

int rig_syscall(int a, int b, int c, int d, int number);
#define SYS(number, a, b, c, d) rig_syscall((int)(a), (int)(b), (int)(c), (int)(d), number)

// main.c
extern size_t rig_code_bytes;
size_t rig_stack_bytes(void);

// bridge.c
extern bool rig_bridged;
extern mp_uint_t rig_bridge_ticks_ms;
void rig_bridge_init(void);
void rig_bridge_sleep(mp_uint_t ms);
size_t rig_bridge_print(const char *text, size_t size);
mp_obj_t rig_bridge_open(size_t count, const mp_obj_t *arguments);

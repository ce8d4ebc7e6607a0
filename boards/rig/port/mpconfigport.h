// A MicroPython with a board's instruction set and numbers, as a Linux program for qemu-user.
#include <alloca.h>
#include <stddef.h>
#include <stdint.h>

#define MICROPY_CONFIG_ROM_LEVEL (MICROPY_CONFIG_ROM_LEVEL_EXTRA_FEATURES)
#define MICROPY_HW_BOARD_NAME "rig"
#define MICROPY_HW_MCU_NAME "qemu-user"

#if defined(__riscv)
#define MICROPY_PY_SYS_PLATFORM "esp32"
#define MICROPY_EMIT_RV32 (1)
#elif defined(__xtensa__)
#define MICROPY_PY_SYS_PLATFORM "esp32"
#define MICROPY_EMIT_XTENSAWIN (1)
#define MICROPY_NLR_SETJMP (1)
#else
#define MICROPY_PY_SYS_PLATFORM "rp2"
#define MICROPY_EMIT_THUMB (1)
#define MICROPY_MAKE_POINTER_CALLABLE(p) ((void *)((uintptr_t)(p) | 1))
#endif
#define MICROPY_GCREGS_SETJMP (MICROPY_NLR_SETJMP)

// Machine code lives outside the heap, as on an ESP32. QEMU is slow if code shares a page with data.
void *rig_commit_code(void *code, size_t size, void *relocations);
#define MP_PLAT_COMMIT_EXEC(code, size, relocations) rig_commit_code(code, size, relocations)

#define MICROPY_PERSISTENT_CODE_LOAD (1)
#define MICROPY_ENABLE_GC (1)
#define MICROPY_STACK_CHECK_MARGIN (1024)
#define MICROPY_OPT_COMPUTED_GOTO (1)
#define MICROPY_ENABLE_FINALISER (1)
#define MICROPY_HAS_FILE_READER (1)
#define MICROPY_LONGINT_IMPL (MICROPY_LONGINT_IMPL_MPZ)
#define MICROPY_FLOAT_IMPL (MICROPY_FLOAT_IMPL_FLOAT)
#define MICROPY_USE_INTERNAL_ERRNO (1)
#define MICROPY_ALLOC_PATH_MAX (256)
#define MICROPY_SSL_MBEDTLS (1)
#define MICROPY_PY_CRYPTOLIB (1)
#define MICROPY_PY_TIME (1)
#define MICROPY_PY_OS (0)
#define MICROPY_PY_UCTYPES (0)
#define MICROPY_PY_SELECT (0)
#define MICROPY_PY_SYS_STDFILES (1)
#define MICROPY_PY_SYS_STDIO_BUFFER (0)
#define MICROPY_PY_BUILTINS_INPUT (0)
#define MICROPY_PY_BUILTINS_HELP (0)
#define MICROPY_PY_BUILTINS_COMPLEX (0)
#define MICROPY_PY_MATH_SPECIAL_FUNCTIONS (0)
#define MICROPY_KBD_EXCEPTION (0)
#define MICROPY_HELPER_REPL (0)

#define MP_SSIZE_MAX (0x7fffffff)
#define MP_STATE_PORT MP_STATE_VM
#define UINT_FMT "%u"
#define INT_FMT "%d"
typedef int mp_int_t;
typedef unsigned mp_uint_t;
typedef long mp_off_t;

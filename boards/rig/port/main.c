// usage: micropython [-X heapsize=N[K|M]] [-X bridge] (-c CODE | SCRIPT) [ARGUMENT...]
// MICROPYPATH is added to sys.path. `-X bridge` makes it a board: see bridge.c.
#include <string.h>

#include "py/compile.h"
#include "py/cstack.h"
#include "py/gc.h"
#include "py/mphal.h"
#include "py/persistentcode.h"
#include "rig.h"
#include "shared/runtime/gchelper.h"

enum { ESP32_STACK = 16 << 10, ROOMY_STACK = 256 << 10, MONOTONIC = 1 };

// Time and output

static uint64_t nanoseconds(void) {
    if (rig_bridged) {
        return (uint64_t)rig_bridge_ticks_ms * 1000000;
    }
    int64_t now[2];
    SYS(CLOCK, MONOTONIC, now, 0, 0);
    return now[0] * 1000000000 + now[1];
}

mp_uint_t mp_hal_ticks_cpu(void) { return nanoseconds(); }
mp_uint_t mp_hal_ticks_us(void) { return nanoseconds() / 1000; }
mp_uint_t mp_hal_ticks_ms(void) { return rig_bridged ? rig_bridge_ticks_ms : nanoseconds() / 1000000; }
void mp_hal_delay_us(mp_uint_t us) { mp_hal_delay_ms(us / 1000); }

void mp_hal_delay_ms(mp_uint_t ms) {
    if (!rig_bridged) {
        mp_raise_NotImplementedError(MP_ERROR_TEXT("sleeping needs -X bridge"));
    }
    rig_bridge_sleep(ms);
}

mp_uint_t mp_hal_stdout_tx_strn(const char *text, size_t size) {
    return rig_bridged ? rig_bridge_print(text, size) : SYS(WRITE, STDOUT, text, size, 0);
}

void mp_hal_stdout_tx_strn_cooked(const char *text, size_t size) { mp_hal_stdout_tx_strn(text, size); }
static void to_stderr(void *unused, const char *text, size_t size) { SYS(WRITE, STDERR, text, size, 0); }
static const mp_print_t errors = {NULL, to_stderr};

// Memory

static byte code_space[1 << 20] __attribute__((aligned(4096)));
size_t rig_code_bytes;

void *rig_commit_code(void *code, size_t size, void *relocations) {
    byte *place = code_space + rig_code_bytes;
    if (size > sizeof code_space - rig_code_bytes) {
        m_malloc_fail(size);
    }
    rig_code_bytes += (size + 3) & ~3;
    if (relocations) {
        mp_native_relocate(relocations, code, (uintptr_t)place);
    }
    return memcpy(place, code, size);
}

// The stack starts as zeros, so its deepest other byte is its high-water mark.
size_t rig_stack_bytes(void) {
    size_t depth = ROOMY_STACK;
    while (!*(MP_STATE_THREAD(stack_top) - depth)) {
        depth--;
    }
    return depth;
}

void gc_collect(void) {
    gc_collect_start();
    gc_helper_collect_regs_and_stack();
    gc_collect_end();
}

// The interpreter

void nlr_jump_fail(void *value) {
    for (;;) {
        SYS(EXIT, 70, 0, 0, 0);
    }
}

void mbedtls_platform_zeroize(void *data, size_t size) { memset(data, 0, size); }

static const char *setting(char **environment, const char *prefix) {
    for (; *environment; environment++) {
        if (!strncmp(*environment, prefix, strlen(prefix))) {
            return *environment + strlen(prefix);
        }
    }
    return NULL;
}

static size_t bytes_in(const char *text) {
    size_t size = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        size = size * 10 + *text - '0';
    }
    return size << (*text == 'M' ? 20 : *text == 'K' ? 10 : 0);
}

static void run(char **argv, const char *path) {
    while (path) {
        const char *end = strchr(path, ':');
        mp_obj_list_append(mp_sys_path, mp_obj_new_str(path, end ? end - path : strlen(path)));
        path = end ? end + 1 : NULL;
    }
    bool inline_code = !strcmp(argv[0], "-c");
    for (int at = 0; argv[at]; at++) {
        if (!(inline_code && at == 1)) {
            mp_obj_list_append(mp_sys_argv, mp_obj_new_str(argv[at], strlen(argv[at])));
        }
    }
    mp_lexer_t *lexer = inline_code
        ? mp_lexer_new_from_str_len(MP_QSTR__lt_stdin_gt_, argv[1], strlen(argv[1]), 0)
        : mp_lexer_new_from_file(qstr_from_str(argv[0]));
    mp_parse_compile_execute(lexer, MP_PARSE_FILE_INPUT, mp_globals_get(), mp_locals_get());
}

void rig_main(int *stack) {
    static byte heap[64 << 20] __attribute__((aligned(4096)));
    char **argv = (char **)(stack + 2);
    char **environment = argv + stack[0];
    const char *heap_option = setting(argv, "heapsize=");
    size_t size = bytes_in(heap_option ? heap_option : "1M");
    for (; argv[0] && argv[1] && !strcmp(argv[0], "-X"); argv += 2) {
        rig_bridged |= !strcmp(argv[1], "bridge");
    }
    if (!argv[0] || size > sizeof heap) {
        mp_printf(&errors, "usage: [-X heapsize=64M at most] [-X bridge] (-c CODE | SCRIPT) [ARGUMENT...]\n");
        SYS(EXIT, 2, 0, 0, 0);
    }
    mp_cstack_init_with_top(stack, rig_bridged ? ESP32_STACK : ROOMY_STACK);
    gc_init(heap, heap + size);
    mp_init();
    nlr_buf_t nlr;
    if (nlr_push(&nlr)) {
        mp_obj_print_exception(&errors, nlr.ret_val);
        SYS(EXIT, 1, 0, 0, 0);
    }
    rig_bridge_init();
    run(argv, setting(environment, "MICROPYPATH="));
    SYS(EXIT, 0, 0, 0, 0);
}
